//! The checker as the device sees it, and its locks.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, MutexGuard, Once, OnceLock, Weak};

use rustc_hash::FxHashMap;
use warpline_device::memory::{Allocation, Kind, Owner};
use warpline_device::monitor::{Monitor, Notice, Prepared, Ticket};
use warpline_device::{Error, Id, Launch, Operation, Stream, explain};
use warpline_machine::Grid;
use warpline_ptx::{ItemId, Module};
use warpline_system::sync::Mutex;

use crate::findings::Findings;
use crate::guest::{Follower, Guest, Loader};
use crate::host::Call;
use crate::journal::{self, Entry, Writer};
use crate::kernel::{Kernel, demangle};
use crate::memory::{Nature, Region, Regions, Shadow, Stamp, Time};
use crate::order::{Clock, History, Order, Record, Turn, Work, is_marker};
use crate::run::{Checked, Run, Stall};
use crate::transfers;

const LINGER_MILLISECONDS: u32 = 5000;

static CHECKER: OnceLock<&Checker> = OnceLock::new();

/// Checks one process.
pub struct Checker {
    journal: &'static Writer,
    /// Held while a block runs. Whoever waits for it holds `queue`, so that the worker cannot take it straight back.
    state: Mutex<State>,
    queue: Mutex<()>,
    /// The other locks are taken last and held briefly, so that a call never waits for a kernel.
    pub(crate) order: Mutex<Order>,
    /// What has happened to memory since `state` was last locked.
    changes: Mutex<Vec<Change>>,
    kernels: Mutex<FxHashMap<Id, Weak<Kernel>>>,
    /// If leaks are wanted, the number of each call that has allocated.
    allocating_calls: Option<Mutex<FxHashMap<Call, usize>>>,
    /// The allocations that are about to be freed without the application's asking.
    abandoned: Mutex<Vec<u64>>,
    launched: Once,
    /// Each ticket holds this.
    unfinished: Arc<()>,
    loader: Option<&'static dyn Loader>,
}

pub struct State {
    pub history: History,
    pub regions: Regions,
    pub findings: Findings,
    /// By the identity of the grid.
    pub runs: FxHashMap<u64, Run>,
    pub stall: Stall,
    pub follower: Option<Box<dyn Follower>>,
}

enum Change {
    Add(Region),
    Initialise(u64),
    Open(u64),
    Refuse(Range<u64>, Call),
    Free(Range<u64>, Call),
}

impl std::fmt::Debug for Checker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Checker")
    }
}

impl Checker {
    /// The checker that `warpline check` or `debug` has asked for, if it has. It is never dropped.
    pub fn from_environment(guest: Option<Guest>) -> warpline_device::Result<Option<&'static dyn Monitor>> {
        let Some(path) = std::env::var_os(journal::VARIABLE) else { return Ok(None) };
        let journal = Writer::open(Path::new(&path)).map_err(|error| {
            explain!("cannot report to `warpline check`, which may have ended: {}: {error}", path.display());
            Error::OperatingSystem
        })?;
        let journal = &*Box::leak(Box::new(journal));
        journal.write(&Entry::Began);
        let (history, regions, runs, stall) = Default::default();
        let (loader, follower) = guest.map(|guest| (guest.loader, guest.follower)).unzip();
        let state = Mutex::new(State { history, regions, findings: Findings::new(journal), runs, stall, follower });
        let allocating_calls = std::env::var_os(journal::LEAKS_VARIABLE).map(|_| Mutex::default());
        let (queue, order, changes, kernels, abandoned) = Default::default();
        let launched = Once::new();
        let checker = &*Box::leak(Box::new(Self {
            journal,
            state,
            queue,
            order,
            changes,
            kernels,
            allocating_calls,
            abandoned,
            launched,
            loader,
            unfinished: Arc::default(),
        }));
        CHECKER.get_or_init(|| checker);
        // SAFETY: the function is safe, and this library is never unloaded.
        unsafe { libc::atexit(linger) };
        Ok(Some(checker))
    }

    fn ticket(&self, turn: Turn) -> Ticket {
        Arc::new((turn, self.unfinished.clone()))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        let _queue = self.queue.lock();
        let mut state = self.state.lock();
        let State { regions, findings, .. } = &mut *state;
        self.catch_up(regions, findings);
        state
    }

    /// Applies the changes to memory that have been put off. Returns whether there were any.
    pub(crate) fn catch_up(&self, regions: &mut Regions, findings: &mut Findings) -> bool {
        let changes = std::mem::take(&mut *self.changes.lock());
        let any = !changes.is_empty();
        for change in changes {
            match change {
                Change::Add(mut region) => {
                    if let Nature::Variable(_) = region.nature {
                        region.is_open = regions.containing(region.range.start).is_some_and(|storage| storage.is_open);
                    }
                    regions.insert(region);
                }
                Change::Initialise(address) if let Some(index) = regions.find(address, 0) => {
                    regions[index].shadow = Shadow::new(regions[index].size(), Stamp::GIVEN);
                }
                Change::Open(address) if let Some(index) = regions.find(address, 0) => regions[index].is_open = true,
                Change::Initialise(_) | Change::Open(_) => {}
                Change::Refuse(range, call) => transfers::refuse(regions, findings, range, &call),
                Change::Free(range, call) => regions.free(range, &call),
            }
        }
        any
    }

    /// Adds an operation to the history. Returns its number, its clock, and a time before which all is before it.
    pub(crate) fn begin(&self, state: &mut State, turn: &Turn, work: Work, device: usize) -> (u32, Clock, Time) {
        let mut order = self.order.lock();
        let ((clock, position), history) = (order.place(turn), &mut state.history);
        history.forget(&order.settled());
        let (first, horizon, call, stream) = (history.next(), history.horizon(&clock), turn.call.clone(), turn.stream);
        let record = Record { work, call, stream, device, position, clock: clock.clone(), signals: false, first };
        state.stall = Stall::default();
        (history.begin(record), clock, horizon)
    }

    /// Tells the journal of memory that the application is to free, if leaks are wanted.
    fn owes(&self, range: Range<u64>, call: &Call) {
        let Some(mut calls) = self.allocating_calls.as_ref().map(Mutex::lock) else { return };
        let next = calls.len();
        let number = *calls.entry(call.clone()).or_insert_with(|| {
            self.journal.write(&Entry::Call(next, call.frames()));
            next
        });
        self.journal.write(&Entry::Allocated(range.start, range.end - range.start, number));
    }

    fn repays(&self, address: u64) {
        if self.allocating_calls.is_some() && self.abandoned.lock().extract_if(.., |it| *it == address).count() == 0 {
            self.journal.write(&Entry::Freed(address));
        }
    }
}

/// Keeps a process that has not waited for its last work alive for that, and for as long as a guest has it stopped.
extern "C" fn linger() {
    let Some(checker) = CHECKER.get().filter(|_| !warpline_device::forked()) else { return };
    for _ in 0..LINGER_MILLISECONDS {
        if Arc::strong_count(&checker.unfinished) == 1 {
            return;
        }
        checker.loader.inspect(|_| drop(checker.lock()));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    explain!("the program has ended without waiting for the device, so the rest of its work is unchecked");
}

fn is_the_applications(allocation: &Allocation) -> bool {
    matches!(allocation.owner, Owner::Context(_) | Owner::Mapping) && allocation.kind != Kind::Registered
}

fn turn(ticket: &Ticket) -> &Turn {
    &ticket.downcast_ref::<(Turn, Arc<()>)>().expect("the device returns the tickets that it was given").0
}

impl Monitor for Checker {
    fn prepare(&'static self, ptx: &Arc<Module>, item: ItemId, id: Id) -> warpline_ptx::Result<Prepared> {
        let lowered = match self.loader {
            Some(loader) => loader.lower(ptx, item, id),
            None => warpline_lower::lower_for_checking(ptx, item),
        };
        let kernel = Arc::new(Kernel::new(ptx, item, id, lowered?));
        self.kernels.lock().insert(id, Arc::downgrade(&kernel));
        let (routines, static_shared) = (kernel.routines.clone(), kernel.static_shared);
        Ok(Prepared { kernel: Arc::new(Checked::new(self, kernel)), routines, static_shared })
    }

    fn notice(&self, notice: Notice) {
        let change = match notice {
            Notice::Ordered(before, after) => return self.order.lock().link(before, after),
            Notice::Dropped(id) => return self.order.lock().forget(id),
            Notice::Abandoned(allocation) => {
                return self.abandoned.lock().extend(self.allocating_calls.as_ref().map(|_| allocation.base));
            }
            Notice::Refused(range) => Change::Refuse(range, Call::here()),
            Notice::Allocated(allocation) => {
                let call = Call::here();
                if is_the_applications(allocation) {
                    self.owes(allocation.base..allocation.end(), &call);
                }
                Change::Add(Region::of(allocation, call))
            }
            Notice::Initialised(address) => Change::Initialise(address),
            Notice::Exported(address) => Change::Open(address),
            Notice::Variable(_, range) if range.is_empty() => return,
            Notice::Variable(name, range) => {
                self.loader.inspect(|loader| loader.variable(name, range.start));
                Change::Add(Region::new(range, Nature::Variable(demangle(name)), false, Call::default()))
            }
            Notice::Freed(allocation) => {
                self.repays(allocation.base);
                Change::Free(allocation.base..allocation.end(), Call::here())
            }
        };
        self.changes.lock().push(change);
        if let Some(mut state) = self.state.try_lock() {
            let State { regions, findings, .. } = &mut *state;
            self.catch_up(regions, findings);
        }
    }

    fn submit(&self, stream: &Stream, operation: &Operation) -> Option<Ticket> {
        let call = (!is_marker(operation)).then(Call::here);
        match (operation, &call) {
            (Operation::Lend(range), Some(call)) => self.owes(range.clone(), call),
            (&Operation::Return(address), _) => self.repays(address),
            _ => {}
        }
        self.order.lock().submit(stream, call).map(|turn| self.ticket(turn))
    }

    fn part(&self, whole: &Ticket, after: &[Ticket]) -> Ticket {
        self.ticket(self.order.lock().part(turn(whole), after.iter().map(turn)))
    }

    fn start(&self, ticket: &Ticket, operation: &Operation) {
        self.order.lock().start(turn(ticket), operation);
        transfers::check(self, turn(ticket), operation);
    }

    fn launch(&self, ticket: &Ticket, launch: &Launch, grid: &Grid) {
        self.launched.call_once(|| self.journal.write(&Entry::Launched));
        let kernel = self.kernels.lock().get(&launch.function().kernel().id()).and_then(Weak::upgrade);
        let mut state = self.lock();
        let run = Run::new(self, &mut state, turn(ticket), kernel.expect("a launch holds its kernel"), launch, grid);
        state.runs.insert(grid.id, run);
    }
}
