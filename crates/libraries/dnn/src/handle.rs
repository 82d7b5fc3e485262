//! A handle and its stream.

use warpline_convolution::Queue;
use warpline_support::{Handles, Scratch, activate, native_workers};

use crate::types::*;
use crate::{Library, Result};

static HANDLES: Handles<Dnn> = Handles::empty();

/// Where a call runs.
#[derive(Clone, Copy)]
pub struct Dnn {
    pub stream: CUstream,
    /// How many workers the device has for native code.
    pub workers: u64,
}

impl Dnn {
    pub fn queue(self) -> Queue {
        // SAFETY: the program vouches for its stream and its pointers.
        unsafe { Queue::new(self.stream, self.workers) }
    }

    /// Memory for the rest of a call.
    pub fn scratch(self, bytes: i64) -> Result<Scratch> {
        // SAFETY: the program keeps its stream until the call returns.
        Ok(unsafe { Scratch::new(bytes as usize, self.stream) }?)
    }
}

fn with<T>(handle: cudnnHandle_t, using: impl FnOnce(&mut Dnn) -> T) -> Result<T> {
    HANDLES.with(handle.0, using).ok_or(CUDNN_STATUS_BAD_PARAM)
}

impl Decode<cudnnHandle_t, Library> for Dnn {
    unsafe fn decode(handle: cudnnHandle_t) -> Result<Self> {
        let dnn = with(handle, |dnn| *dnn)?;
        activate()?;
        Ok(dnn)
    }
}

pub fn cudnnCreate(handle: Out<cudnnHandle_t>) -> Result {
    let workers = activate().and_then(native_workers).map_err(|_| CUDNN_STATUS_NOT_INITIALIZED)?;
    handle.write(cudnnHandle_t(HANDLES.insert(Dnn { stream: CUstream(0), workers })));
    Ok(())
}

pub fn cudnnDestroy(handle: cudnnHandle_t) -> Result {
    crate::require(handle.0 == 0 || HANDLES.remove(handle.0).is_some())
}

pub fn cudnnSetStream(handle: cudnnHandle_t, stream: CUstream) -> Result {
    with(handle, |dnn| dnn.stream = stream)
}

pub fn cudnnGetStream(handle: cudnnHandle_t, stream: Out<CUstream>) -> Result {
    with(handle, |dnn| stream.write(dnn.stream))
}

/// It reports overflows in batch normalisation, whose sums here are doubles and have none.
pub fn cudnnQueryRuntimeError(
    _: Dnn,
    status: Out<cudnnStatus_t>,
    mode: cudnnErrQueryMode_t,
    _: *mut cudnnRuntimeTag_t,
) -> Result {
    crate::require(mode.name().is_some()).map(|()| status.write(CUDNN_STATUS_SUCCESS))
}
