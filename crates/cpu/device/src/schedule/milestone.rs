//! A point in a stream that threads and other streams can wait for.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use warpline_system::sync::{Condvar, Mutex, spin_until};

use super::{Continuation, Handoff, Pool, Serial, Shuffle, Started};
use crate::{Error, Result};

/// How long a host thread watches before it sleeps: about what sleeping and waking would cost.
const SPIN: Duration = Duration::from_micros(30);

#[derive(Default)]
struct Waiters {
    sleeping_threads: bool,
    continuations: Vec<Continuation>,
}

/// A point in a stream or graph, which is reached once.
#[derive(Default)]
pub struct Milestone {
    reached: OnceLock<Instant>,
    waiters: Mutex<Waiters>,
    wake: Condvar,
}

impl Milestone {
    pub(crate) fn new() -> Arc<Self> {
        Arc::default()
    }

    /// When it was reached, if it has been.
    pub fn time(&self) -> Option<Instant> {
        self.reached.get().copied()
    }

    /// Whether it has been reached.
    pub fn is_reached(&self) -> bool {
        self.reached.get().is_some()
    }

    /// The part of [`reach`](Self::reach) that takes no lock and wakes nobody.
    pub(crate) fn stamp(&self) {
        self.reached.get_or_init(Instant::now);
    }

    pub(crate) fn reach(&self, pool: &'static Pool, handoff: &mut Handoff) {
        self.stamp();
        let waiters = std::mem::take(&mut *self.waiters.lock());
        if waiters.sleeping_threads {
            Shuffle::get().inspect(|shuffle| shuffle.reached());
            self.wake.notify_all();
        }
        // They go through the pool, since resuming them here would recurse as deep as a chain of streams is long.
        for continuation in waiters.continuations {
            pool.spawn(i32::MIN, 1, handoff, || continuation.clone());
        }
    }

    /// Resumes `then` once it is reached, unless it has been already.
    pub(crate) fn notify(&self, then: impl FnOnce() -> Continuation) -> Started {
        let mut waiters = self.waiters.lock();
        if self.is_reached() {
            return Started::Finished;
        }
        waiters.continuations.push(then());
        Started::Pending
    }

    /// Blocks until it is reached. A host function may not, since what it waits for may be queued behind it.
    pub fn wait(&self) -> Result<()> {
        if self.is_reached() || spin_until(SPIN, || self.is_reached()) {
            return Ok(());
        }
        if Serial::is_inside() {
            return Err(Error::NotPermitted);
        }
        let mut waiters = self.waiters.lock();
        while !self.is_reached() {
            if !std::mem::replace(&mut waiters.sleeping_threads, true) {
                Shuffle::get().inspect(|shuffle| shuffle.awaited());
            }
            waiters = self.wake.wait(waiters);
        }
        Ok(())
    }
}
