//! The worker threads and their queue.

use std::collections::VecDeque;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use warpline_system::sync::{Condvar, Mutex, spin_until};

use super::{Continuation, Shuffle, Worker};

/// How long an idle worker looks for work before it sleeps. It bridges the gap between a program's launches.
const SPIN: Duration = Duration::from_micros(100);
/// Compiled kernels keep a warp's spilled registers on the worker's stack.
const STACK_BYTES: usize = 16 << 20;

/// Work for one worker at a time.
pub trait Task: Send {
    /// Works until there is a reason to stop. It must not panic.
    fn run(&mut self, worker: &mut Worker) -> Progress;
}

/// Why a task stopped.
pub enum Progress {
    /// It has ended. The last task of an operation returns what comes next.
    Done(Option<Continuation>),
    /// It could go on, but has had its turn.
    Yielded,
    /// It waits for something else to happen, so everything else goes first.
    Stalled,
}

struct Queued {
    /// Lower numbers go first, as with CUDA's stream priorities.
    priority: i32,
    task: Box<dyn Task>,
}

/// Lets a worker that ends one operation go straight on with the next, without a trip through the queue.
pub struct Handoff {
    open: bool,
    next: Option<Queued>,
}

impl Handoff {
    /// For a thread that is not a worker.
    pub fn closed() -> Self {
        Self { open: false, next: None }
    }
}

#[derive(Default)]
struct State {
    /// Each task with its rank: its priority, or the last rank if it has stalled.
    queue: VecDeque<(i32, Queued)>,
    started: usize,
    sleeping: usize,
    /// Workers that have been told to wake and have not yet.
    wakeups: usize,
    /// Workers that are about to look at the queue: starting, waking or spinning.
    looking: usize,
}

/// Threads that run tasks. All but the first start when they are needed, and never end.
pub struct Pool {
    threads: usize,
    state: Mutex<State>,
    wake: Condvar,
    /// The queue's length, for reading without the lock.
    queued: AtomicUsize,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads, state: Mutex::default(), wake: Condvar::new(), queued: AtomicUsize::new(0) }
    }

    /// Starts the first worker, without which nothing would ever run.
    pub fn start(&'static self) -> std::io::Result<()> {
        *self.state.lock() = State { started: 1, looking: 1, ..State::default() };
        self.start_worker(0)
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Whether some task is waiting for a worker.
    pub fn is_contended(&self) -> bool {
        self.queued.load(Ordering::Relaxed) > 0
    }

    /// Adds `count` tasks from `make`.
    pub fn spawn<T: Task + 'static>(
        &'static self,
        priority: i32,
        mut count: usize,
        handoff: &mut Handoff,
        make: impl Fn() -> T,
    ) {
        let make = || Queued { priority, task: Box::new(make()) };
        if handoff.open && !self.is_contended() {
            *handoff = Handoff { open: false, next: Some(make()) };
            count -= 1;
        }
        if count == 0 {
            return;
        }
        let tasks: smallvec::SmallVec<[_; 8]> = (0..count).map(|_| make()).collect();
        let mut state = self.state.lock();
        tasks.into_iter().for_each(|task| self.push(&mut state, priority, task));
        self.rouse(state);
    }

    fn push(&self, state: &mut State, rank: i32, task: Queued) {
        let place = state.queue.partition_point(|&(other, _)| other <= rank);
        state.queue.insert(place, (rank, task));
        self.queued.store(state.queue.len(), Ordering::Relaxed);
    }

    /// Sees that a worker is on its way to each queued task, as far as there are workers.
    fn rouse(&'static self, mut state: MutexGuard<State>) {
        let wanted = state.queue.len().saturating_sub(state.looking);
        let woken = wanted.min(state.sleeping);
        let new = state.started..self.threads.min(state.started + wanted - woken);
        state.sleeping -= woken;
        state.wakeups += woken;
        state.looking += woken + new.len();
        state.started = new.end;
        let everyone = state.sleeping == 0;
        drop(state);
        if woken > 1 && everyone {
            self.wake.notify_all();
        } else {
            (0..woken).for_each(|_| self.wake.notify_one());
        }
        for index in new {
            // The workers that there are will get to the task, and the next call tries again.
            if self.start_worker(index).is_err() {
                let mut state = self.state.lock();
                state.started -= 1;
                state.looking -= 1;
            }
        }
    }

    fn start_worker(&'static self, index: usize) -> std::io::Result<()> {
        let thread = std::thread::Builder::new().name(format!("warpline-{index}")).stack_size(STACK_BYTES);
        thread.spawn(move || self.work(index)).map(drop)
    }

    fn work(&'static self, index: usize) {
        warpline_system::thread::block_asynchronous_signals();
        let mut worker = Worker::new(index as u32);
        let mut current = {
            let mut state = self.state.lock();
            state.looking -= 1;
            self.take(state)
        };
        loop {
            if let Some(choice) = Shuffle::get().map(Shuffle::turn) {
                let queue = &mut self.state.lock().queue;
                let others = queue.len();
                if let Some((_, other)) = queue.get_mut(choice % (others + 1)) {
                    std::mem::swap(other, &mut current);
                }
            }
            let rank = match current.task.run(&mut worker) {
                Progress::Done(continuation) => {
                    drop(current);
                    let mut handoff = Handoff { open: true, next: None };
                    if let Some(continuation) = continuation {
                        continuation.resume(&mut handoff);
                    }
                    current = handoff.next.unwrap_or_else(|| self.take(self.state.lock()));
                    continue;
                }
                Progress::Yielded => current.priority,
                Progress::Stalled => {
                    // What it waits for may be a host thread that needs this core.
                    std::thread::yield_now();
                    i32::MAX
                }
            };
            if self.is_contended() {
                let mut state = self.state.lock();
                self.push(&mut state, rank, current);
                current = self.take(state);
            }
        }
    }

    /// Waits for a task: spinning at first, then asleep.
    fn take<'a>(&'a self, mut state: MutexGuard<'a, State>) -> Queued {
        let mut idle_since = None;
        loop {
            if let Some((_, task)) = state.queue.pop_front() {
                self.queued.store(state.queue.len(), Ordering::Relaxed);
                return task;
            }
            if let Some(patience) = SPIN.checked_sub(idle_since.get_or_insert_with(Instant::now).elapsed()) {
                state.looking += 1;
                drop(state);
                spin_until(patience, || self.is_contended());
                state = self.state.lock();
            } else {
                state.sleeping += 1;
                state = self.wake.wait_while(state, |state| state.wakeups == 0);
                state.wakeups -= 1;
                idle_since = None;
            }
            state.looking -= 1;
        }
    }
}
