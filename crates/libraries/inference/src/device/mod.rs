//! Everything that calls the driver.

mod attention;
mod chains;
mod layers;
mod memory;
mod program;
mod weights;

pub use chains::Chains;
pub use memory::{Allocation, DeviceTensor, Pool};
pub use program::{Addresses, Program, Step};
use warpline_abi::*;
use warpline_client::{current_context, output, sys};
use warpline_support::{Target, activate};
pub use weights::Weights;

use crate::graph::Machine;
use crate::{Precision, Result};

/// How many kernels can say that an index was out of range. Any more share their places.
const STATUSES: usize = 1024;

/// An engine's stream on a device. It is ordered with the default stream.
pub struct Queue {
    pub target: Target,
    pub name: String,
    pub ordinal: i32,
    context: CUcontext,
    stream: CUstream,
    /// Of words in the host's memory that kernels write.
    statuses: usize,
}

/// Keeps a context current.
pub struct Current(());

impl Current {
    fn new(context: CUcontext) -> Result<Self> {
        // SAFETY: the driver checks the handle.
        unsafe { sys::cuCtxPushCurrent(context) }?;
        Ok(Self(()))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the only pointer is the output.
        let _ = output(|context| unsafe { sys::cuCtxPopCurrent(context) });
    }
}

/// A CUDA graph that is ready to launch.
pub struct Recording(CUgraphExec);

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle.
        let _ = unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

impl Queue {
    /// On the calling thread's device.
    pub fn new() -> Result<Self> {
        let device = activate().map_err(|error| crate::Error::from(error).within("there is no CUDA device"))?;
        let (target, name, context) = (Target::of(device)?, device.identity()?.name, current_context()?);
        // SAFETY: the only pointers are outputs, and the new memory has the size that is cleared.
        unsafe {
            let stream = output(|stream| sys::cuStreamCreate(stream, 0))?;
            let statuses = output(|memory| sys::cuMemAllocHost(memory, 4 * STATUSES))?;
            statuses.write_bytes(0, 4 * STATUSES);
            Ok(Self { target, name, ordinal: device.0, context, stream, statuses: statuses.expose_provenance() })
        }
    }

    pub fn enter(&self) -> Result<Current> {
        Current::new(self.context)
    }

    pub fn machine(&self, precision: Precision) -> Machine {
        let Target { is_gpu, architecture, .. } = self.target;
        let has_tensor_cores = is_gpu && architecture == 90;
        let panel = layers::Portable::for_target(self.target).columns();
        Machine { half: precision.half().filter(|_| has_tensor_cores), has_tensor_cores, is_gpu, panel }
    }

    fn status(&self, number: usize) -> *mut u32 {
        std::ptr::with_exposed_provenance_mut(self.statuses + 4 * (number % STATUSES))
    }

    /// Reads and clears a word that a kernel may have written, once the stream is idle.
    fn take_status(&self, number: usize) -> u32 {
        // SAFETY: the word is in our allocation, and no kernel is running.
        unsafe { self.status(number).replace(0) }
    }

    pub fn record(&self, work: impl FnOnce() -> Result) -> Result<Recording> {
        // SAFETY: the stream is ours, and the only pointers are outputs.
        unsafe {
            sys::cuStreamBeginCapture(self.stream, CU_STREAM_CAPTURE_MODE_RELAXED)?;
            let outcome = work();
            let graph = output(|graph| sys::cuStreamEndCapture(self.stream, graph));
            let ready = graph
                .and_then(|graph| output(|ready| sys::cuGraphInstantiateWithFlags(ready, graph, 0)))
                .map(Recording);
            graph.and_then(|graph| sys::cuGraphDestroy(graph)).ok();
            outcome.and(ready.map_err(Into::into))
        }
    }

    pub fn wait(&self) -> Result {
        // SAFETY: the stream is ours.
        Ok(unsafe { sys::cuStreamSynchronize(self.stream) }?)
    }

    /// Queues a recording.
    pub fn play(&self, recording: &Recording) -> Result {
        // SAFETY: both handles are ours.
        Ok(unsafe { sys::cuGraphLaunch(recording.0, self.stream) }?)
    }

    /// The seconds that some work takes, at best, once it is warm. A GPU does it several times over, to hide the launch.
    pub fn time(&self, work: impl Fn() -> Result) -> Result<f64> {
        let repeats = if self.target.workers == 0 && self.target.is_gpu { 8 } else { 1 };
        let recording = self.record(|| (0..repeats).try_for_each(|_| work()))?;
        // SAFETY: the handles are ours, and the only pointers are outputs.
        unsafe {
            let event = || output(|event| sys::cuEventCreate(event, 0));
            let events = [event()?, event()?, event()?, event()?];
            let outcome = events.iter().try_for_each(|&event| {
                sys::cuGraphLaunch(recording.0, self.stream).and_then(|()| sys::cuEventRecord(event, self.stream))
            });
            let between = |pair: &[CUevent]| output(|time| sys::cuEventElapsedTime(time, pair[0], pair[1]));
            let times = outcome.and_then(|()| sys::cuStreamSynchronize(self.stream));
            let times =
                times.and_then(|()| events.windows(2).map(between).collect::<std::result::Result<Vec<f32>, _>>());
            events.into_iter().try_for_each(|event| sys::cuEventDestroy(event))?;
            Ok(f64::from(times?.into_iter().fold(f32::MAX, f32::min)) / 1e3 / f64::from(repeats))
        }
    }

    /// Queues a copy from the host.
    ///
    /// # Safety
    /// There is room at the address, and the bytes last until the stream is idle.
    pub unsafe fn upload(&self, to: u64, bytes: &[u8]) -> Result {
        // SAFETY: the caller's promise.
        Ok(unsafe { sys::cuMemcpyHtoDAsync(to, bytes.as_ptr().cast(), bytes.len(), self.stream) }?)
    }

    /// Queues a copy within the device.
    ///
    /// # Safety
    /// Both addresses have so many bytes.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result {
        // SAFETY: the caller's promise.
        Ok(unsafe { sys::cuMemcpyDtoDAsync(to, from, bytes, self.stream) }?)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _current = self.enter();
        // SAFETY: nothing else has them.
        let _ = unsafe { [sys::cuStreamDestroy(self.stream), sys::cuMemFreeHost(self.status(0).cast())] };
    }
}
