//! What a call does, whichever of CUDA's many functions for that it is.
//!
//! Methods that are `unsafe` follow the call's pointers, which must be as the program gave them.

mod copies;

pub use copies::{Place, Transfer};
use warpline_abi::*;
use warpline_client::{Device, output, sys};

use crate::Call;
use crate::common::inside;

/// Something that a call gives the device to do.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Where it is queued. If the stream is being captured, the work becomes part of a graph instead.
    pub stream: CUstream,
    pub kind: WorkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    /// The handle is a `CUfunction` or a `CUkernel`.
    Kernel(CUfunction),
    Graph(CUgraphExec),
    /// [`Call::transfers`] says what is copied.
    Copy,
    Fill,
}

/// What a call waits for.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Stream(CUstream),
    Event(CUevent),
    /// The calling thread's, if it is null.
    Context(CUcontext),
}

impl Work {
    /// Whether the work will be recorded in a graph, or refused because of a capture, instead of being run.
    pub fn is_captured(&self) -> bool {
        is_captured(self.stream)
    }
}

pub(crate) fn is_captured(stream: CUstream) -> bool {
    // SAFETY: the program is about to hand the driver the same stream.
    output(|status| unsafe { sys::cuStreamIsCapturing(stream, status) }) != Ok(CU_STREAM_CAPTURE_STATUS_NONE)
}

/// A stream's device. NVIDIA's `cuStreamGetDevice` would invalidate a capture.
pub(crate) fn device_of(stream: CUstream) -> Option<Device> {
    // SAFETY: the program is about to hand the driver the same stream.
    inside(output(|context| unsafe { sys::cuStreamGetCtx(stream, context) }).ok()?, Device::current)
}

impl Call {
    /// The launch, copy or fill that this call queues.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline]
    pub unsafe fn work(&self) -> Option<Work> {
        let (stream, kind) = match *self {
            Call::cuLaunchKernel { f, hStream, .. }
            | Call::cuLaunchCooperativeKernel { f, hStream, .. }
            | Call::cuLaunchGridAsync { f, hStream, .. } => (hStream, WorkKind::Kernel(f)),
            Call::cuLaunch { f } | Call::cuLaunchGrid { f, .. } => (CU_STREAM_LEGACY, WorkKind::Kernel(f)),
            Call::cuLaunchKernelEx { config, f, hStream, .. } => {
                // SAFETY: the caller's promise.
                (unsafe { config.as_ref() }?.hStream.or(hStream), WorkKind::Kernel(f))
            }
            Call::cuGraphLaunch { hGraphExec, hStream } => (hStream, WorkKind::Graph(hGraphExec)),
            Call::cuMemsetD8_v2 { hStream, .. }
            | Call::cuMemsetD16_v2 { hStream, .. }
            | Call::cuMemsetD32_v2 { hStream, .. }
            | Call::cuMemsetD2D8_v2 { hStream, .. }
            | Call::cuMemsetD2D16_v2 { hStream, .. }
            | Call::cuMemsetD2D32_v2 { hStream, .. }
            | Call::cuMemsetD8Async { hStream, .. }
            | Call::cuMemsetD16Async { hStream, .. }
            | Call::cuMemsetD32Async { hStream, .. }
            | Call::cuMemsetD2D8Async { hStream, .. }
            | Call::cuMemsetD2D16Async { hStream, .. }
            | Call::cuMemsetD2D32Async { hStream, .. } => (hStream, WorkKind::Fill),
            _ => (self.copy_stream()?, WorkKind::Copy),
        };
        Some(Work { stream, kind })
    }

    /// How many bytes of linear device or managed memory this call asks for.
    pub fn allocation(&self) -> Option<usize> {
        match *self {
            Call::cuMemAlloc_v2 { bytesize, .. }
            | Call::cuMemAllocManaged { bytesize, .. }
            | Call::cuMemAllocAsync { bytesize, .. }
            | Call::cuMemAllocFromPoolAsync { bytesize, .. }
            | Call::cuMemCreate { size: bytesize, .. } => Some(bytesize),
            Call::cuMemAllocPitch_v2 { WidthInBytes, Height, .. } => Some(WidthInBytes.saturating_mul(Height)),
            _ => None,
        }
    }

    /// What this call makes the host wait for. Blocking copies wait too, but they are [`Work`].
    pub fn wait(&self) -> Option<Wait> {
        match *self {
            Call::cuStreamSynchronize { hStream } => Some(Wait::Stream(hStream)),
            Call::cuEventSynchronize { hEvent } => Some(Wait::Event(hEvent)),
            Call::cuCtxSynchronize {} => Some(Wait::Context(CUcontext(0))),
            Call::cuCtxSynchronize_v2 { ctx } => Some(Wait::Context(ctx)),
            _ => None,
        }
    }

    /// The context that this call may be about to end, with its streams, events and memory.
    pub fn teardown(&self) -> Option<Teardown> {
        match *self {
            Call::cuCtxDestroy_v2 { ctx } | Call::cuCtxDetach { ctx } => Some(Teardown::Destroy(ctx)),
            Call::cuDevicePrimaryCtxReset_v2 { dev } => Some(Teardown::ResetPrimary(Device(dev))),
            Call::cuDevicePrimaryCtxRelease_v2 { dev } => Some(Teardown::ReleasePrimary(Device(dev))),
            _ => None,
        }
    }
}

/// A way for a context to end.
#[derive(Clone, Copy, Debug)]
pub enum Teardown {
    Destroy(CUcontext),
    ResetPrimary(Device),
    /// It ends only if this was its last user, which [`Device::primary_context_state`] tells afterwards.
    ReleasePrimary(Device),
}
