//! Measures for how long devices have kernels to run.
//!
//! Each stream has one event, without timing, that is recorded again after every launch. A thread asks each millisecond
//! which events are unfinished. Timing each kernel would cost more, would count the lazy loading of its module as GPU
//! time, and would count twice what overlaps.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use warpline_abi::*;
use warpline_client::{output, sys};
use warpline_system::sync::Mutex;
use warpline_usage::{Usage, now};

use super::Context;
use crate::common::{inside, spawn};

const PERIOD: Duration = Duration::from_millis(1);
/// The most nanoseconds that one sample stands for, since the process may have been stopped.
const LONGEST_SAMPLE: u64 = 1_000_000_000;
/// A stream that is idle for this many samples gives up its event, as the stream may be gone.
const PATIENCE: usize = 2000;

struct Watch {
    context: Context,
    event: CUevent,
    /// How often the event has been recorded, and how many of those were seen to finish.
    recorded: AtomicU64,
    finished: AtomicU64,
    idle_samples: AtomicUsize,
}

impl Watch {
    fn is_busy(&self) -> bool {
        let recorded = self.recorded.load(Acquire);
        if recorded == self.finished.load(Relaxed) {
            self.idle_samples.fetch_add(1, Relaxed);
            return false;
        }
        self.idle_samples.store(0, Relaxed);
        // SAFETY: a watch is forgotten before its context ends.
        let status = unsafe { sys::cuCtxSetCurrent(self.context.handle).and_then(|()| sys::cuEventQuery(self.event)) };
        let is_busy = status == Err(CUDA_ERROR_NOT_READY);
        if !is_busy {
            self.finished.store(recorded, Relaxed);
        }
        is_busy
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: as in `is_busy`.
        _ = unsafe { sys::cuEventDestroy(self.event) };
    }
}

pub struct Sampler {
    usage: &'static Usage,
    /// By context, stream, and the thread whose own stream it is. It is not held while a call may wait for the device.
    watches: Mutex<HashMap<(CUcontext, CUstream, libc::pthread_t), Arc<Watch>>>,
    /// Held while a sample is taken. True once the process is exiting.
    ended: Mutex<bool>,
}

/// The sampler whose thread is running, and its process.
static RUNNING: OnceLock<(&Sampler, u32)> = OnceLock::new();

impl Sampler {
    pub fn new(usage: &'static Usage) -> &'static Self {
        Box::leak(Box::new(Self { usage, watches: Mutex::default(), ended: Mutex::new(false) }))
    }

    /// Notes that a stream, which is not being captured, has been given kernels.
    pub fn watch(&'static self, context: Context, stream: CUstream) -> Option<()> {
        // SAFETY: the call has no preconditions.
        let thread = if stream == CU_STREAM_PER_THREAD { unsafe { libc::pthread_self() } } else { 0 };
        let key = (context.handle, stream, thread);
        let known = self.watches.lock().get(&key).cloned();
        let watch = known.or_else(|| {
            // SAFETY: the only pointer is the output.
            let create = || output(|event| unsafe { sys::cuEventCreate(event, CU_EVENT_DISABLE_TIMING.0) });
            let event = inside(context.handle, create)?;
            let watch = Watch { context, event, recorded: 0.into(), finished: 0.into(), idle_samples: 0.into() };
            RUNNING.get_or_init(|| self.start());
            Some(self.watches.lock().entry(key).or_insert(Arc::new(watch)).clone())
        })?;
        // SAFETY: the event is of the stream's context.
        unsafe { sys::cuEventRecord(watch.event, stream) }.ok()?;
        watch.recorded.fetch_add(1, AcqRel);
        Some(())
    }

    /// Destroys the events of contexts that are about to end.
    pub fn forget(&self, ends: &dyn Fn(&Context) -> bool) {
        let _between_samples = self.ended.lock();
        self.watches.lock().retain(|_, watch| !ends(&watch.context));
    }

    fn start(&'static self) -> (&'static Self, u32) {
        /// Registered after the driver's own handlers, this runs before them.
        extern "C" fn stop() {
            if let Some((sampler, _)) = RUNNING.get().filter(|(_, pid)| *pid == std::process::id()) {
                *sampler.ended.lock() = true;
            }
        }
        if let Err(error) = spawn("warpline-verify", || self.run()) {
            warn(format_args!("GPU time cannot be measured: {error}"));
        }
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(stop) };
        (self, std::process::id())
    }

    fn run(&self) {
        // In the default mode, a query would invalidate a capture that is under way in any other thread.
        // SAFETY: the pointer is to a mode.
        if unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut { CU_STREAM_CAPTURE_MODE_RELAXED }) }.is_err() {
            return;
        }
        // A sample stands until the next is taken, since the driver may hold that one up while the device works.
        let (mut busy, mut taken) = (Vec::<Context>::new(), now());
        while let Some(next) = self.sample() {
            let time = now();
            busy.iter().for_each(|context| context.was_busy(self.usage, taken, time.min(taken + LONGEST_SAMPLE)));
            (busy, taken) = (next, time);
            std::thread::sleep(PERIOD);
        }
    }

    /// The contexts that are busy, or none if the process is exiting.
    fn sample(&self) -> Option<Vec<Context>> {
        let ended = self.ended.lock();
        if *ended {
            return None;
        }
        let watches: Vec<_> = self.watches.lock().values().cloned().collect();
        let mut busy = Vec::<Context>::new();
        for watch in &watches {
            if busy.iter().all(|context| context.device != watch.context.device) && watch.is_busy() {
                busy.push(watch.context);
            }
        }
        // The table and this sample have a reference each. Any other belongs to a launch.
        self.watches.lock().retain(|_, watch| {
            let is_finished = watch.recorded.load(Acquire) == watch.finished.load(Relaxed);
            Arc::strong_count(watch) > 2 || !is_finished || watch.idle_samples.load(Relaxed) < PATIENCE
        });
        Some(busy)
    }
}
