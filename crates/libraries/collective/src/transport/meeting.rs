//! How ranks that share only a unique id learn each other's cards.
//!
//! The process that makes the id holds the meeting. Its own ranks walk in, and a thread listens for the others.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr, Shutdown, SocketAddr, TcpListener};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use socket2::Socket;
use warpline_system::sync::Mutex;

use super::network::GRACE;
use super::ucx::{self, Endpoint, Listener, Request, Target, Worker};
use super::{Card, MOST_RANKS, Port, lost, this_process, timeout};
use crate::types::*;
use crate::{Error, Result, require};

/// Names the layout of ids and of all messages between processes.
const MAGIC: [u8; 8] = *b"warpncc1";

const PAUSE: Duration = Duration::from_millis(1);
/// How long a rank keeps calling the process that made the id.
const CALLING: Duration = Duration::from_secs(5);

/// The tags of what the listener sends. A guest's own tag is the number that it is greeted with.
const GREETING: u64 = 0;
const VERDICT: u64 = 1;
const CARDS: u64 = 2;

static MEETINGS: Mutex<BTreeMap<[u64; 2], Arc<Mutex<Meeting>>>> = Mutex::new(BTreeMap::new());

/// What a unique id holds.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Invitation {
    magic: [u8; 8],
    secret: [u64; 2],
    host: [u64; 2],
    address: [u8; 16],
    /// Zero if nothing listens.
    port: u64,
    unused: [u64; 8],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arrival {
    secret: [u64; 2],
    rank: u64,
    size: u64,
    card: Card,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Verdict {
    status: u32,
    cause: [u8; 252],
}

#[derive(Default)]
struct Meeting {
    size: u64,
    cards: BTreeMap<u64, Card>,
    outcome: Option<Result<Vec<Card>>>,
    /// The host's own ranks wait for the listener, since their process may end as soon as they leave.
    is_listening: bool,
}

impl Meeting {
    fn admit(&mut self, &Arrival { rank, size, card, .. }: &Arrival) {
        let misuse = |cause: String| Err(Error::new(ncclInvalidUsage, cause));
        if rank >= size || size > MOST_RANKS as u64 || self.size != 0 && self.size != size {
            self.end(misuse(format!("rank {rank} expects {size} ranks, and another {}", self.size)));
        } else if self.cards.insert(rank, card).is_some() {
            self.end(misuse(format!("two ranks have the number {rank}")));
        } else if self.cards.len() as u64 == size {
            self.end(Ok(self.cards.values().copied().collect()));
        }
        self.size = size;
    }

    fn end(&mut self, outcome: Result<Vec<Card>>) {
        self.outcome.get_or_insert(outcome);
    }
}

/// Polls until there is an answer, the port is aborted or the time is up.
fn wait<T>(port: &Port, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let (since, timeout) = (Instant::now(), timeout()?);
    loop {
        if let Some(answer) = poll()? {
            return Ok(answer);
        }
        port.failure().map_or(Ok(()), Err)?;
        if since.elapsed() > timeout {
            return Err(Error::new(ncclRemoteError, format_args!("some ranks did not come within {timeout:?}")));
        }
        std::thread::sleep(PAUSE);
    }
}

impl Invitation {
    pub fn new() -> Result<Self> {
        let mut it = Self { magic: MAGIC, host: this_process(), ..Self::zeroed() };
        getrandom::fill(bytemuck::bytes_of_mut(&mut it.secret)).map_err(|error| Error::new(ncclSystemError, error))?;
        let meeting = Arc::new(Mutex::new(Meeting::default()));
        // Ranks in this process need no network.
        if let Some(address) = own_address()? {
            let (bell, meeting) = (TcpListener::bind((address, 0))?, meeting.clone());
            it.port = bell.local_addr()?.port().into();
            it.address = match address {
                IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
                IpAddr::V6(address) => address.octets(),
            };
            std::thread::Builder::new().name("nccl-meeting".into()).spawn(move || {
                if let Err(error) = Door::open_when_rung(bell.into(), it.secret, &meeting) {
                    meeting.lock().end(Err(error));
                }
            })?;
        }
        let mut meetings = MEETINGS.lock();
        meetings.retain(|_, meeting| meeting.lock().outcome.is_none());
        meetings.insert(it.secret, meeting);
        Ok(it)
    }

    pub fn to_id(self) -> ncclUniqueId {
        ncclUniqueId { internal: bytemuck::cast(self) }
    }

    pub fn from_id(id: &ncclUniqueId) -> Result<Self> {
        let it: Self = bytemuck::cast(id.internal);
        require(it.magic == MAGIC, "the id is not from this library's ncclGetUniqueId").map(|()| it)
    }

    /// Returns every rank's card.
    pub fn attend(&self, rank: usize, size: usize, card: Card, port: &Port) -> Result<Vec<Card>> {
        let arrival = Arrival { secret: self.secret, rank: rank as u64, size: size as u64, card };
        if self.host != this_process() {
            return self.visit(arrival, port);
        }
        let meeting = MEETINGS.lock().get(&self.secret).filter(|it| it.lock().outcome.is_none()).cloned();
        let meeting = meeting.ok_or_else(|| Error::new(ncclInvalidUsage, "the id has been used already"))?;
        meeting.lock().admit(&arrival);
        let outcome = wait(port, || {
            let meeting = meeting.lock();
            meeting.outcome.as_ref().filter(|_| !meeting.is_listening).cloned().transpose()
        });
        outcome.inspect_err(|error| meeting.lock().end(Err(lost(rank, format_args!("gave up: {}", error.cause)))))
    }

    fn visit(&self, arrival: Arrival, port: &Port) -> Result<Vec<Card>> {
        // Before the worker, which may use them until it goes.
        let (mut number, mut verdict, mut cards) =
            (0u64, Verdict::zeroed(), vec![Card::zeroed(); arrival.size as usize]);
        let worker = Worker::new()?;
        if self.port == 0 {
            return Err(Error::new(ncclSystemError, "the process that made the id has no network interface"));
        }
        let address = SocketAddr::new(Ipv6Addr::from(self.address).to_canonical(), self.port as u16);
        let unreachable =
            || Error::new(ncclRemoteError, format_args!("the id's process, at {address}, does not answer"));
        let finish = |host: &Endpoint, request: Request| {
            wait(port, || {
                let _running = ucx::until_exit();
                worker.progress();
                match request.outcome() {
                    None if !host.is_broken() => Ok(None),
                    Some(Ok(())) => Ok(Some(())),
                    _ => Err(unreachable()),
                }
            })
        };
        // SAFETY: the memory outlasts the worker, and is only read once its request has finished.
        unsafe {
            let since = Instant::now();
            let host = loop {
                let greeted = worker.connect(Target::Listener(address)).map_err(|_| unreachable()).and_then(|host| {
                    finish(&host, worker.receive(GREETING, (&raw mut number).cast(), size_of_val(&number)))?;
                    Ok(host)
                });
                match greeted {
                    Err(_) if since.elapsed() < CALLING && port.failure().is_none() => std::thread::sleep(20 * PAUSE),
                    _ => break greeted?,
                }
            };
            finish(&host, host.send(number, (&raw const arrival).cast(), size_of_val(&arrival)))?;
            finish(&host, worker.receive(VERDICT, (&raw mut verdict).cast(), size_of_val(&verdict)))?;
            if verdict.status != 0 {
                let cause = String::from_utf8_lossy(&verdict.cause);
                return Err(Error::new(ncclResult_t(verdict.status), cause.trim_end_matches('\0')));
            }
            finish(&host, worker.receive(CARDS, cards.as_mut_ptr().cast(), size_of_val(&cards[..])))?;
        }
        Ok(cards)
    }
}

/// The address that other hosts most likely reach, among the interfaces that `NCCL_SOCKET_IFNAME` allows.
fn own_address() -> Result<Option<IpAddr>> {
    const VARIABLE: &str = "NCCL_SOCKET_IFNAME";
    let wanted = std::env::var(VARIABLE).unwrap_or_default();
    let (is_excluding, names) = wanted.strip_prefix('^').map_or((false, &*wanted), |rest| (true, rest));
    let (is_exact, names) = names.strip_prefix('=').map_or((false, names), |rest| (true, rest));
    let is_named = |it: &str| names.split(',').any(|name| if is_exact { it == name } else { it.starts_with(name) });
    let mut interfaces = if_addrs::get_if_addrs()?;
    interfaces.retain(|it| is_named(&it.name) != is_excluding && !it.is_link_local());
    if interfaces.is_empty() && !wanted.is_empty() {
        return Err(Error::new(
            ncclInvalidUsage,
            format_args!("no interface with an address matches {VARIABLE}={wanted}"),
        ));
    }
    let is_bridge = |name: &str| ["docker", "virbr", "br-"].iter().any(|prefix| name.starts_with(prefix));
    let best = interfaces.iter().min_by_key(|it| {
        (!it.is_oper_up() && !it.is_loopback(), it.is_loopback(), is_bridge(&it.name), it.ip().is_ipv6())
    });
    Ok(best.map(if_addrs::Interface::ip))
}

/// Lets in the ranks of other processes.
struct Door {
    guests: Vec<Guest>,
    listener: Listener,
    worker: Worker,
    secret: [u64; 2],
    meeting: Arc<Mutex<Meeting>>,
}

struct Guest {
    /// Until it has said who it is.
    hearing: Option<Request>,
    is_admitted: bool,
    endpoint: Endpoint,
    memory: Box<(u64, Arrival)>,
}

impl Door {
    /// A plain socket holds the port until a rank calls, and then hangs up and gives it to UCX. So a process can fork
    /// its ranks after it has made their id.
    fn open_when_rung(bell: Socket, secret: [u64; 2], meeting: &Arc<Mutex<Meeting>>) -> Result {
        let address = bell.local_addr()?.as_socket().expect("the socket has an IP address");
        let mut wanted = libc::pollfd { fd: bell.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry.
        while unsafe { libc::poll(&raw mut wanted, 1, 1000) } <= 0 {
            if meeting.lock().outcome.is_some() {
                return Ok(());
            }
        }
        let worker = Worker::new();
        // Unlike closing it, this reaches the copies that children have inherited.
        bell.shutdown(Shutdown::Both)?;
        let worker = worker?;
        let listener = worker.listen(address)?;
        meeting.lock().is_listening = true;
        Self { guests: Vec::new(), listener, worker, secret, meeting: meeting.clone() }.serve();
        Ok(())
    }

    fn serve(mut self) {
        let outcome = loop {
            let running = ucx::until_exit();
            self.answer();
            drop(running);
            if let Some(outcome) = &self.meeting.lock().outcome {
                break outcome.clone();
            }
            std::thread::sleep(PAUSE);
        };
        let (_running, meeting, mut verdict) = (ucx::until_exit(), self.meeting.clone(), Verdict::zeroed());
        if let Err(error) = &outcome {
            verdict.status = error.status.0;
            verdict.cause.iter_mut().zip(error.cause.bytes()).for_each(|(to, byte)| *to = byte);
        }
        self.tell(&verdict, outcome.as_deref().unwrap_or_default());
        drop(self);
        meeting.lock().is_listening = false;
    }

    fn answer(&mut self) {
        self.worker.progress();
        for endpoint in self.listener.knocks().into_iter().filter_map(|it| self.worker.connect(it).ok()) {
            let mut memory = Box::new((CARDS + 1 + self.guests.len() as u64, Arrival::zeroed()));
            // SAFETY: the memory outlasts the endpoint.
            let hearing = unsafe {
                drop(endpoint.send(GREETING, (&raw const memory.0).cast(), size_of::<u64>()));
                self.worker.receive(memory.0, (&raw mut memory.1).cast(), size_of::<Arrival>())
            };
            self.guests.push(Guest { hearing: Some(hearing), is_admitted: false, endpoint, memory });
        }
        for guest in &mut self.guests {
            let heard = guest.hearing.take_if(|request| request.outcome().is_some());
            if heard.is_some_and(|request| request.outcome() == Some(Ok(()))) && guest.memory.1.secret == self.secret {
                guest.is_admitted = true;
                self.meeting.lock().admit(&guest.memory.1);
            }
            if guest.is_admitted && guest.endpoint.is_broken() {
                self.meeting.lock().end(Err(lost(guest.memory.1.rank as usize, "left before the others had come")));
            }
        }
    }

    /// Returns when the guests have hung up, or have had the time to.
    fn tell(&self, verdict: &Verdict, cards: &[Card]) {
        let admitted = || self.guests.iter().filter(|guest| guest.is_admitted).map(|guest| &guest.endpoint);
        for endpoint in admitted() {
            // SAFETY: the memory outlasts the door.
            unsafe {
                drop(endpoint.send(VERDICT, std::ptr::from_ref(verdict).cast(), size_of_val(verdict)));
                drop(endpoint.send(CARDS, cards.as_ptr().cast(), size_of_val(cards)));
            }
        }
        let mut moved = Instant::now();
        while !admitted().all(Endpoint::is_broken) && moved.elapsed() < 20 * GRACE {
            if self.worker.progress() { moved = Instant::now() } else { std::thread::sleep(PAUSE) }
        }
    }
}
