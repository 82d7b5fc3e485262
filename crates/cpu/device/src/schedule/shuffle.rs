//! Varies the order of streams and blocks, so that the order follows from a seed and not from the host's timing.
//!
//! There is one worker, and it holds back while the application is making calls. It runs while a thread waits for it,
//! or once the application polls or falls silent, and it takes the tasks that it has in a random order.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fastrand::Rng;
use warpline_system::sync::{Condvar, Mutex};

/// How long a silence must last. Each one shortens the next, for programs that wait by watching memory.
const LONGEST_SILENCE: Duration = Duration::from_millis(250);
const SHORTEST_SILENCE: Duration = Duration::from_millis(5);
/// Blocks change places in groups of this many, all of which can be resident. So one may still wait for earlier ones.
const GROUP_BLOCKS: u64 = 128;

static SHUFFLE: OnceLock<Shuffle> = OnceLock::new();

pub struct Shuffle {
    seed: u64,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    random: Rng,
    /// How many milestones threads are waiting for.
    awaited: usize,
    /// When the application was last heard from, unless it has polled or fallen silent since.
    called: Option<Instant>,
    silence: Duration,
}

impl Shuffle {
    /// Starts shuffling, for the rest of the process.
    pub fn start(seed: u64) {
        let state = State { random: Rng::with_seed(seed), awaited: 0, called: None, silence: LONGEST_SILENCE };
        SHUFFLE.get_or_init(|| Self { seed, state: Mutex::new(state), changed: Condvar::new() });
    }

    #[inline]
    pub fn get() -> Option<&'static Self> {
        SHUFFLE.get()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_one();
    }

    /// The application is adding work.
    pub fn called(&self) {
        self.state.lock().called = Some(Instant::now());
    }

    /// The application has asked whether work has finished.
    pub fn polled(&self) {
        self.change(|state| state.called = None);
    }

    /// Threads begin to wait for a milestone.
    pub fn awaited(&self) {
        self.change(|state| state.awaited += 1);
    }

    /// That milestone has been reached.
    pub fn reached(&self) {
        self.change(|state| (state.awaited, state.called) = (state.awaited - 1, Some(Instant::now())));
    }

    /// Waits until the worker may go on, and returns a random number.
    pub fn turn(&self) -> usize {
        let mut state = self.state.lock();
        while let Some(called) = state.called.filter(|_| state.awaited == 0) {
            match state.silence.checked_sub(called.elapsed()) {
                Some(left) => state = self.changed.wait_timeout(state, left),
                None => (state.called, state.silence) = (None, SHORTEST_SILENCE.max(state.silence * 7 / 8)),
            }
        }
        state.random.usize(..)
    }

    /// The cluster that runs in the place of one of `count`, each of which has so many `blocks`.
    pub fn cluster(&self, index: u64, count: u64, blocks: u64) -> u64 {
        let group = GROUP_BLOCKS / blocks;
        let first = index - index % group;
        let mut order: Vec<_> = (first..count.min(first + group)).collect();
        Rng::with_seed(self.seed ^ first.rotate_left(32)).shuffle(&mut order);
        order[(index - first) as usize]
    }
}
