//! A thread for jobs that may block, which therefore cannot run on a worker.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use warpline_system::sync::{Condvar, Mutex};

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

/// Runs jobs one after another, on a thread that starts with the first.
pub struct Serial {
    name: &'static str,
    start: Once,
    jobs: Mutex<VecDeque<Box<dyn FnOnce() + Send>>>,
    arrived: Condvar,
}

impl Serial {
    pub fn new(name: &'static str) -> Self {
        Self { name, start: Once::new(), jobs: Mutex::default(), arrived: Condvar::new() }
    }

    /// Whether the calling thread is running a job, and would wait for ever on later ones.
    pub fn is_inside() -> bool {
        INSIDE.get()
    }

    pub fn push(&'static self, job: impl FnOnce() + Send + 'static) {
        self.jobs.lock().push_back(Box::new(job));
        self.arrived.notify_one();
        self.start.call_once_force(|_| {
            // An application's callback expects the stack that any other thread has.
            let thread = std::thread::Builder::new().name(self.name.to_owned()).stack_size(8 << 20);
            thread.spawn(|| self.work()).expect("a thread can be started");
        });
    }

    fn work(&self) {
        warpline_system::thread::block_asynchronous_signals();
        INSIDE.set(true);
        loop {
            let job = self.arrived.wait_while(self.jobs.lock(), |jobs| jobs.is_empty()).pop_front();
            let _ = job.map(|job| catch_unwind(AssertUnwindSafe(job)));
        }
    }
}
