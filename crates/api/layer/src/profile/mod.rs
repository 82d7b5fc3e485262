//! Records a process's timeline for `warpline profile`.
//!
//! Calls are timed here. Work on a GPU is timed by [`cupti`] if the machine has that, and all other work by [`events`].
//! Neither adds anything to a captured graph. What cannot be found out goes unrecorded, and the program goes on.

mod cupti;
mod describe;
mod events;
mod nvtx;
mod process;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use warpline_abi::*;
use warpline_client::{Device, output, sys};
use warpline_recording::{self as recording, Direction, Effect, Name, Record, Recorder, StreamId, Task};
use warpline_system::sync::Mutex;

use self::events::Timer;
use crate::classes::{Teardown, Wait, Work, is_captured};
use crate::common::{beside_captures, inside, kernel_name, spawn};
use crate::{Call, Next, Tool};

/// How often finished work is written down, which bounds what a killed process loses.
const PERIOD: Duration = Duration::from_millis(20);

thread_local! {
    /// Whether this thread is at work for the profiler. CUPTI's calls to the driver then come back through the layer.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
struct Stream {
    handle: CUstream,
    id: StreamId,
    context: CUcontext,
    device: Device,
}

#[derive(Default)]
struct Profiler {
    /// The device of each stream that has been recorded.
    streams: Mutex<HashMap<(CUcontext, StreamId), Device>>,
    kernels: Mutex<HashMap<CUfunction, Name>>,
    tickets: AtomicU64,
    timer: Timer,
    is_starting: AtomicBool,
    /// Held while finished work is collected in the background. True once the process is exiting.
    has_ended: Mutex<bool>,
}

static PROFILER: LazyLock<Profiler> = LazyLock::new(Profiler::default);

pub fn tool() -> Option<Box<dyn Tool>> {
    recording::Run::from_environment().map(|_| Box::new(&*PROFILER) as _)
}

/// Does something during which the driver's calls are not the program's.
fn unrecorded<T>(body: impl FnOnce() -> T) -> T {
    let before = IS_BUSY.replace(true);
    let result = body();
    IS_BUSY.set(before);
    result
}

/// Registered once CUPTI has started, and again after the first piece of work, this runs before the exit handlers that
/// the driver, the runtime and CUPTI have by then.
extern "C" fn finish() {
    if let Some(recorder) = process::recorder().filter(|_| !warpline_system::process::forked()) {
        *PROFILER.has_ended.lock() = true;
        contain(|| unrecorded(|| PROFILER.timer.collect(recorder)));
        contain(cupti::stop);
    }
}

impl Tool for &'static Profiler {
    unsafe fn call(&self, call: &Call, next: Next) -> CUresult {
        match process::recorder().filter(|_| !IS_BUSY.get()) {
            // SAFETY: the caller's promise.
            Some(recorder) => unrecorded(|| unsafe { self.record(recorder, call, next) }),
            None => next(),
        }
    }
}

impl Profiler {
    /// # Safety
    /// The call's pointers are as the program gave them.
    unsafe fn record(&'static self, recorder: &'static Recorder, call: &Call, next: Next) -> CUresult {
        // SAFETY: the caller's promise.
        let work = unsafe { call.work() };
        if work.is_none() && !describe::is_notable(call) {
            return next();
        }
        let (function, thread, start) = (recorder.name(call.name()), process::thread(recorder), recorder.now());
        let (status, effect) = match (work, call.wait(), describe::teardown(call)) {
            // SAFETY: the caller's promise.
            (Some(work), ..) => unsafe { self.submit(recorder, call, work, next) },
            (_, Some(wait), _) => {
                recorder.write(&Record::Waiting(thread, start, function));
                let status = next();
                (status, (status == CUDA_SUCCESS).then(|| self.waited(recorder, wait)).flatten())
            }
            (.., Some(teardown)) => (self.tear_down(recorder, teardown, next), None),
            _ => (next(), Some(describe::effect(call))),
        };
        // A program that polls would fill the disk, and libraries clean up after the driver has at every exit.
        if status == CUDA_ERROR_NOT_READY || status == CUDA_ERROR_DEINITIALIZED {
            return status;
        }
        let (duration, effect) = (recorder.now() - start, effect.filter(|_| status == CUDA_SUCCESS));
        let error = if status == CUDA_SUCCESS { Name::default() } else { recorder.name(describe::error(status)) };
        let effect = effect.unwrap_or(Effect::None);
        recorder.write(&Record::Call(recording::Call { function, thread, start, duration, error, effect }));

        let has_read_back =
            matches!(effect, Effect::Submit { task: Task::Copy { direction: Direction::ToHost, .. }, .. });
        match call {
            // A thread that CUPTI starts may come here too, and must not wait for the start.
            Call::cuInit { .. } if status == CUDA_SUCCESS && !self.is_starting.load(Relaxed) => self.start(),
            Call::cuModuleUnload { .. } | Call::cuLibraryUnload { .. } => self.kernels.lock().clear(),
            // What the program has seen finish should be in the file, however it ends.
            _ if call.wait().is_some() || has_read_back => {
                self.timer.collect(recorder);
                cupti::flush_if_cheap(recorder);
            }
            _ => {}
        }
        status
    }

    /// # Safety
    /// The call's pointers are as the program gave them.
    unsafe fn submit(
        &'static self,
        recorder: &'static Recorder,
        call: &Call,
        work: Work,
        next: Next,
    ) -> (CUresult, Option<Effect>) {
        let Some(stream) = self.stream(recorder, work.stream) else { return (next(), None) };
        self.start();
        // SAFETY: the caller's promise.
        let task = unsafe { describe::task(call, work.kind, |function| self.kernel(recorder, function)) };
        let ticket = self.tickets.fetch_add(1, Relaxed);
        let status = if cupti::is_tracing() { next() } else { self.timer.time(recorder, stream, ticket, next) };
        self.start_collecting(recorder);
        let blocks = matches!(task, Task::Copy { .. }) && !call.name().ends_with("Async");
        (status, Some(Effect::Submit { ticket, stream: stream.id, task, blocks }))
    }

    /// # Safety
    /// The program is about to launch the handle.
    unsafe fn kernel(&self, recorder: &Recorder, function: CUfunction) -> Name {
        if let Some(&known) = self.kernels.lock().get(&function) {
            return known;
        }
        // SAFETY: the caller's promise.
        let Some(name) = (unsafe { kernel_name(function) }) else { return Name::default() };
        if !cupti::is_tracing() {
            // Between the events, loading it would count as its time.
            // SAFETY: as above. A handle that is no `CUfunction` is a `CUkernel`.
            _ = beside_captures(|| unsafe {
                let of_kernel = |_| output(|loaded| sys::cuKernelGetFunction(loaded, CUkernel(function.0)));
                sys::cuFuncLoad(
                    sys::cuFuncGetName(&mut std::ptr::null(), function).map(|()| function).or_else(of_kernel)?,
                )
            });
        }
        *self.kernels.lock().entry(function).or_insert(recorder.name(name))
    }

    /// A stream that the program is using, unless it is being captured: questions about it could then end the capture.
    fn stream(&self, recorder: &Recorder, handle: CUstream) -> Option<Stream> {
        if is_captured(handle) {
            return None;
        }
        // SAFETY: the driver has just accepted the stream.
        let (context, id) = unsafe {
            let context = output(|context| sys::cuStreamGetCtx(handle, context)).ok()?;
            // Drivers before CUDA 12 do not number streams.
            (context, output(|id| sys::cuStreamGetId(handle, id)).unwrap_or((handle.0 ^ context.0) as u64))
        };
        let known = self.streams.lock().get(&(context, id)).copied();
        let device = known.or_else(|| {
            let device = inside(context, Device::current)?;
            let (identity, ordinal) = (device.identity().ok()?, device.0 as u32);
            let (name, is_gpu) = (recorder.name(&identity.name), !identity.is_cpu());
            recorder.write(&Record::Device { ordinal, name, uuid: identity.uuid, is_gpu });
            recorder.write(&Record::Stream { id, device: ordinal, is_default: handle == CU_STREAM_LEGACY });
            Some(*self.streams.lock().entry((context, id)).or_insert(device))
        })?;
        Some(Stream { handle, id, context, device })
    }

    fn waited(&self, recorder: &Recorder, wait: Wait) -> Option<Effect> {
        Some(match wait {
            Wait::Stream(stream) => Effect::WaitForStream(self.stream(recorder, stream)?.id),
            Wait::Context(CUcontext(0)) => Effect::WaitForDevice(Device::current().ok()?.0 as u32),
            Wait::Context(context) => Effect::WaitForDevice(inside(context, Device::current)?.0 as u32),
            Wait::Event(_) => Effect::WaitForEvent,
        })
    }

    fn tear_down(&self, recorder: &Recorder, teardown: Teardown, next: Next) -> CUresult {
        cupti::flush();
        let status = self.timer.tear_down(recorder, teardown, next);
        self.kernels.lock().clear();
        self.streams.lock().clear();
        status
    }

    /// Chooses how work is timed, once the driver is initialised.
    fn start(&self) {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            self.is_starting.store(true, Relaxed);
            let is_gpu = Device(0).identity().is_ok_and(|identity| !identity.is_cpu());
            if is_gpu && std::env::var_os(recording::EVENTS_VARIABLE).is_none() {
                cupti::start();
                // SAFETY: this library is never unloaded.
                unsafe { libc::atexit(finish) };
            }
        });
    }

    fn start_collecting(&'static self, recorder: &'static Recorder) {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            // SAFETY: this library is never unloaded.
            unsafe { libc::atexit(finish) };
            if let Err(error) = spawn("warpline-profile", move || unrecorded(|| self.keep_collecting(recorder))) {
                warn(format_args!("work is recorded only when the program waits for it: {error}"));
            }
        });
    }

    fn keep_collecting(&self, recorder: &Recorder) {
        for round in 1u64.. {
            std::thread::sleep(PERIOD);
            let has_ended = self.has_ended.lock();
            if *has_ended {
                return;
            }
            self.timer.collect(recorder);
            // This holds up launches, so it is done more rarely.
            if round.is_multiple_of(10) {
                cupti::flush();
            }
        }
    }
}
