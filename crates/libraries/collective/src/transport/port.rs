//! One rank's end of its communicator. Whichever thread has news for it moves its exchanges on.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use warpline_system::sync::{Condvar, Mutex, spin_until};

use super::network::{GRACE, Network};
use super::ucx::{self, Request};
use super::{Card, Channel, Exchange, Health, Message, Signal, aborted, lost, this_process, timeout};
use crate::types::*;
use crate::{Error, Result};

/// The network is watched closely for this long after it last moved, and then with pauses.
const EAGER_WATCH: Duration = Duration::from_millis(2);
const WATCH_PAUSE: Duration = Duration::from_micros(100);
/// With no exchange under way, it only needs keeping alive.
const IDLE_PAUSE: Duration = Duration::from_millis(100);

static PORTS: Mutex<BTreeMap<u64, Weak<Port>>> = Mutex::new(BTreeMap::new());

pub struct Port {
    number: u64,
    /// Its rank, and the ports of the ranks that are in this process.
    place: OnceLock<(usize, Vec<Option<Weak<Port>>>)>,
    /// Peers lock this while they hold their own state, so nothing is locked under it.
    inbox: Mutex<Inbox>,
    state: Mutex<State>,
    /// Wakes the thread that watches the network.
    posted: Condvar,
}

#[derive(Default)]
struct Inbox {
    letters: HashMap<(usize, Channel), VecDeque<Letter>>,
    health: Health,
    failure: Option<Error>,
}

/// A message from this process, and the size of what it holds or refers to.
struct Letter(Vec<u8>, u64);

#[derive(Default)]
struct State {
    active: Vec<Active>,
    network: Option<Network>,
}

/// What an exchange still waits for.
struct Active {
    channel: Channel,
    signal: u64,
    letters: Vec<Message>,
    sends: Vec<(usize, Request)>,
    receives: Vec<(usize, Request)>,
    since: Instant,
    /// When it was given up.
    failed: Option<Instant>,
}

impl Port {
    pub fn new() -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (number, place) = (NEXT.fetch_add(1, Ordering::Relaxed), OnceLock::new());
        let port =
            Arc::new(Self { number, place, inbox: Mutex::default(), state: Mutex::default(), posted: Condvar::new() });
        let mut ports = PORTS.lock();
        ports.retain(|_, port| port.strong_count() > 0);
        ports.insert(number, Arc::downgrade(&port));
        port
    }

    /// Without UCX a card has no address, which only matters once a peer turns out to be remote.
    pub fn card(&self, may_have_remote_peers: bool) -> Result<Card> {
        let mut card = Card { process: this_process(), port: self.number, ..Card::zeroed() };
        if may_have_remote_peers && ucx::load().is_ok() {
            self.state.lock().network = Some(Network::new(&mut card)?);
        }
        Ok(card)
    }

    /// Returns once every rank has connected.
    pub fn connect(self: &Arc<Self>, rank: usize, cards: &[Card]) -> Result {
        let find = |card: &Card| card.is_local().then(|| PORTS.lock().get(&card.port).cloned().unwrap_or_default());
        self.place.get_or_init(|| (rank, cards.iter().map(find).collect()));
        if self.has_remote_peers() {
            ucx::load()?;
            self.state.lock().network.as_mut().ok_or_else(aborted)?.connect(rank, cards)?;
            let port = self.clone();
            std::thread::Builder::new().name("nccl-network".into()).spawn(move || port.watch())?;
        } else {
            self.state.lock().network = None;
        }
        self.gather(&Vec::from_iter(0..cards.len()), 0u8).wait(self).map(drop)
    }

    pub fn has_remote_peers(&self) -> bool {
        self.place.get().is_some_and(|(_, peers)| peers.iter().any(Option::is_none))
    }

    fn place(&self) -> (usize, &[Option<Weak<Self>>]) {
        self.place.get().map_or((0, &[]), |(rank, peers)| (*rank, peers))
    }

    pub fn failure(&self) -> Option<Error> {
        self.inbox.lock().failure.clone()
    }

    /// Starts an exchange. If it `may_linger`, this thread drives the network for as long as that is moving.
    ///
    /// # Safety
    /// The memory that it names is the transport's until its signal is raised or the port is closed.
    pub unsafe fn post(&self, exchange: &Exchange, may_linger: bool) {
        let (&Exchange { channel, signal, .. }, (rank, peers)) = (exchange, self.place());
        let (mut state, mut written) = (self.state.lock(), Vec::new());
        let health = self.inbox.lock().health;
        if health == Health::Gone {
            return;
        }
        let (letters, sends, receives) = Default::default();
        let mut active = Active { channel, signal, letters, sends, receives, since: Instant::now(), failed: None };
        // SAFETY: the caller's promise.
        unsafe {
            for (index, &word) in exchange.table.iter().enumerate() {
                (exchange.table_address as *mut u64).add(index).write(word);
            }
            for message in exchange.receives.iter().filter(|_| health.serves(channel)) {
                match (&peers[message.peer], &mut state.network) {
                    (None, Some(network)) => active.receives.push((message.peer, network.receive(channel, message))),
                    _ => active.letters.push(*message),
                }
            }
            for message in exchange.sends.iter().filter(|_| health.serves(channel)) {
                if let (None, Some(network)) = (&peers[message.peer], &mut state.network) {
                    active.sends.push((message.peer, network.send(channel, message)));
                } else if let Some(peer) = peers[message.peer].as_ref().and_then(Weak::upgrade) {
                    let letter = Letter::write(message);
                    peer.inbox.lock().letters.entry((rank, channel)).or_default().push_back(letter);
                    written.push(peer);
                }
            }
        }
        let is_remote = !(active.sends.is_empty() && active.receives.is_empty());
        state.active.push(active);
        self.advance(state);
        written.iter().for_each(|peer| _ = peer.advance(peer.state.lock()));
        if is_remote && may_linger {
            self.drive();
        }
        if is_remote && !self.state.lock().active.is_empty() {
            self.posted.notify_one();
        }
    }

    /// Moves the exchanges on until they end, or nothing has happened for a while.
    fn drive(&self) {
        let is_over = Cell::new(false);
        let moves = || {
            let state = self.state.lock();
            is_over.set(state.active.is_empty());
            is_over.get() || self.advance(state)
        };
        while spin_until(EAGER_WATCH, moves) && !is_over.get() {}
    }

    fn watch(&self) {
        loop {
            let state = self.state.lock();
            if state.network.is_none() {
                return;
            }
            let was_idle = state.active.is_empty();
            let waited = self.posted.wait_timeout(state, if was_idle { IDLE_PAUSE } else { WATCH_PAUSE });
            drop(waited);
            let _running = ucx::until_exit();
            let mut state = self.state.lock();
            state.network.iter_mut().for_each(Network::keep_alive);
            if self.advance(state) {
                self.drive();
            }
        }
    }

    /// Does what can be done now. Returns whether the network moved.
    fn advance(&self, mut state: MutexGuard<State>) -> bool {
        let State { active, network } = &mut *state;
        let moved = network.as_mut().is_some_and(Network::progress);
        let (health, mut failure) = (self.inbox.lock().health, None);
        active.retain_mut(|it| {
            if it.failed.is_none() {
                let outcome =
                    if health.serves(it.channel) { self.collect(it, network.as_ref()) } else { Err(aborted()) };
                if let Err(error) = outcome {
                    // Before the signal, so that whoever sees the stream finish sees the error too.
                    failure = failure.take().or(self.record(error));
                    it.give_up();
                }
            }
            let is_over = match it.failed {
                None => it.letters.is_empty() && it.sends.is_empty() && it.receives.is_empty(),
                // A receive that has begun cannot be cancelled, and may still be writing.
                Some(when) => {
                    it.receives.iter().all(|(_, request)| request.outcome().is_some()) || when.elapsed() > GRACE
                }
            };
            if is_over {
                // SAFETY: the poster keeps the signal until now.
                unsafe { &*(it.signal as *const Signal) }.raise(it.failed.is_some());
            }
            !is_over
        });
        drop(state);
        if let Some(error) = failure {
            error.report(format_args!("NCCL rank {}", self.place().0));
            self.announce(Health::Failed);
        }
        moved
    }

    /// Takes what has arrived for an exchange.
    fn collect(&self, active: &mut Active, network: Option<&Network>) -> Result {
        let (mut missing, channel) = (Vec::<Message>::new(), active.channel);
        for message in std::mem::take(&mut active.letters) {
            // Before its letters, since a rank writes those before it goes.
            let peer = self.place().1[message.peer].as_ref().and_then(Weak::upgrade);
            let health = peer.map_or(Health::Gone, |peer| peer.inbox.lock().health);
            let is_next = missing.iter().all(|earlier| earlier.peer != message.peer);
            let take = || self.inbox.lock().letters.get_mut(&(message.peer, channel))?.pop_front();
            match is_next.then(take).flatten() {
                // What a rank that has failed refers to may have been freed.
                Some(letter) if health.serves(channel) || !message.by_reference => {
                    // SAFETY: the poster's promise.
                    unsafe { letter.read(&message) }?;
                }
                None if !is_next || health.serves(channel) => missing.push(message),
                _ => return Err(lost(message.peer, "has failed, or has destroyed its communicator")),
            }
        }
        active.letters = missing;
        let Some(network) = network else { return Ok(()) };
        for requests in [&mut active.sends, &mut active.receives] {
            let mut index = 0;
            while let Some((peer, request)) = requests.get(index) {
                if network.is_finished(*peer, request, channel, active.since)? {
                    requests.swap_remove(index);
                } else {
                    index += 1;
                }
            }
        }
        Ok(())
    }

    /// Returns the error if it is the first.
    fn record(&self, error: Error) -> Option<Error> {
        let mut inbox = self.inbox.lock();
        inbox.health = inbox.health.max(Health::Failed);
        inbox.failure.is_none().then(|| inbox.failure.insert(error).clone())
    }

    fn announce(&self, health: Health) {
        let mut state = self.state.lock();
        state.network.iter_mut().for_each(|network| network.announce(health));
        drop(state);
        let neighbours = self.place().1.iter().flatten().filter_map(Weak::upgrade);
        neighbours.for_each(|port| _ = port.advance(port.state.lock()));
    }

    /// Ends every exchange of data, now and later, here and at the peers that depend on it.
    pub fn fail(&self, error: Error) {
        self.record(error);
        self.announce(Health::Failed);
    }

    pub fn abort(&self) {
        self.fail(aborted());
    }

    /// After this, it touches no memory that an exchange has named.
    pub fn close(&self) {
        self.inbox.lock().health = Health::Gone;
        self.announce(Health::Gone);
        let mut state = self.state.lock();
        for active in state.active.drain(..) {
            // SAFETY: the poster keeps the signal until now.
            unsafe { &*(active.signal as *const Signal) }.raise(true);
        }
        state.network = None;
    }

    /// Starts to give `own` to some ranks, and to take what they give.
    pub fn gather<T: bytemuck::Pod>(self: &Arc<Self>, ranks: &[usize], own: T) -> Gathering<T> {
        let (mut values, signal, me) = (vec![own; ranks.len()], Box::<Signal>::default(), self.place().0);
        let start = values.as_mut_ptr() as u64;
        let bytes = size_of::<T>() as u64;
        let message =
            |peer, index: usize| Message { peer, address: start + index as u64 * bytes, bytes, by_reference: false };
        let mine = ranks.iter().position(|&rank| rank == me).expect("a rank takes part in its own gathering");
        let others = ranks.iter().enumerate().filter(|&(index, _)| index != mine);
        let exchange = Exchange {
            channel: Channel::Control,
            sends: others.clone().map(|(_, &peer)| message(peer, mine)).collect(),
            receives: others.map(|(index, &peer)| message(peer, index)).collect(),
            signal: std::ptr::from_ref(&*signal) as u64,
            ..Exchange::default()
        };
        // SAFETY: the gathering only frees its memory once the exchange has succeeded.
        unsafe { self.post(&exchange, false) };
        Gathering { port: self.clone(), memory: std::mem::ManuallyDrop::new((values, signal)) }
    }
}

pub struct Gathering<T> {
    port: Arc<Port>,
    memory: std::mem::ManuallyDrop<(Vec<T>, Box<Signal>)>,
}

impl<T> Gathering<T> {
    /// Gives up if the port on whose behalf it waits is aborted.
    pub fn wait(self, behalf: &Port) -> Result<Vec<T>> {
        let (signal, since, timeout) = (&self.memory.1, Instant::now(), timeout()?);
        while signal.done.load(Ordering::Acquire) == 0 {
            behalf.failure().map_or(Ok(()), Err)?;
            if since.elapsed() > timeout {
                return Err(Error::new(ncclRemoteError, format_args!("some ranks did not come within {timeout:?}")));
            }
            std::thread::sleep(WATCH_PAUSE);
        }
        if signal.failed.load(Ordering::Relaxed) != 0 {
            return Err(self.port.failure().unwrap_or_else(aborted));
        }
        Ok(std::mem::ManuallyDrop::into_inner(self.memory).0)
    }
}

impl Active {
    fn give_up(&mut self) {
        self.failed = Some(Instant::now());
        self.sends.clear();
        self.receives.iter().for_each(|(_, request)| request.cancel());
    }
}

impl Letter {
    /// # Safety
    /// The message's memory can be read.
    unsafe fn write(&Message { address, bytes, by_reference, .. }: &Message) -> Self {
        // SAFETY: the caller's promise.
        let contents = || unsafe { std::slice::from_raw_parts(address as *const u8, bytes as usize) }.to_vec();
        Self(if by_reference { address.to_ne_bytes().into() } else { contents() }, bytes)
    }

    /// # Safety
    /// The message's memory can be written.
    unsafe fn read(&self, &Message { peer, address, bytes, .. }: &Message) -> Result {
        let Self(contents, sent) = self;
        if *sent != bytes {
            return Err(Error::new(ncclInvalidUsage, format_args!("rank {peer} sent {sent} bytes for {bytes}")));
        }
        // SAFETY: the caller's promise. Messages of one size are either both by reference or neither.
        unsafe { contents.as_ptr().copy_to(address as *mut u8, contents.len()) };
        Ok(())
    }
}
