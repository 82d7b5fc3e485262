//! `libcudnn`, which runs the layers of neural networks on a device. Internal to Warpline.
//!
//! Convolutions are another crate's. Other layers are a few [walks](walk) over tensors, each of which is one kernel for
//! any rank, layout and real type. Calls take what memory they need from their stream's pool, so they ask for no
//! workspace.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod activation;
mod arguments;
mod arithmetic;
mod batch_norm;
mod convolution;
mod dropout;
mod graph;
mod handle;
mod recurrent;
mod reduction;
mod sampler;
mod softmax;
mod tensor;
mod walk;
mod windows;

use std::cell::Cell;
use std::ffi::c_char;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, cudnnStatus_t>;

thread_local!(static LAST_ERROR: Cell<Option<(&'static str, cudnnStatus_t)>> = const { Cell::new(None) });

struct Library;

impl Api for Library {
    type Status = cudnnStatus_t;
    type Error = cudnnStatus_t;

    fn invalid_value() -> cudnnStatus_t {
        CUDNN_STATUS_BAD_PARAM
    }

    fn not_supported() -> cudnnStatus_t {
        CUDNN_STATUS_NOT_SUPPORTED
    }

    fn panicked() -> cudnnStatus_t {
        CUDNN_STATUS_INTERNAL_ERROR
    }

    fn finish(symbol: &'static str, outcome: Result) -> cudnnStatus_t {
        outcome.inspect_err(|&status| LAST_ERROR.set(Some((symbol, status)))).err().unwrap_or(CUDNN_STATUS_SUCCESS)
    }
}

impl From<CUresult> for cudnnStatus_t {
    fn from(error: CUresult) -> Self {
        if error == CUDA_ERROR_OUT_OF_MEMORY { CUDNN_STATUS_ALLOC_FAILED } else { CUDNN_STATUS_EXECUTION_FAILED }
    }
}

fn ensure(condition: bool, status: cudnnStatus_t) -> Result {
    if condition { Ok(()) } else { Err(status) }
}

fn require(condition: bool) -> Result {
    ensure(condition, CUDNN_STATUS_BAD_PARAM)
}

/// Refuses what NVIDIA's library does not support either.
fn support(condition: bool) -> Result {
    ensure(condition, CUDNN_STATUS_NOT_SUPPORTED)
}

/// Names a part of cuDNN that we lack, and returns the error for it.
fn lacking(what: impl std::fmt::Display) -> cudnnStatus_t {
    warn(format_args!("{what} is not supported"));
    CUDNN_STATUS_NOT_SUPPORTED
}

pub(crate) fn cudnnGetProperty(which: libraryPropertyType, value: Out<i32>) -> Result {
    let version = [CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL];
    warpline_support::property(which, version).map(|part| value.write(part)).ok_or(CUDNN_STATUS_BAD_PARAM)
}

pub(crate) fn cudnnGetVersion() -> usize {
    CUDNN_VERSION as usize
}

pub(crate) fn cudnnGetMaxDeviceVersion() -> usize {
    CUDNN_MAX_DEVICE_VERSION as usize
}

pub(crate) fn cudnnGetCudartVersion() -> usize {
    CUDA_VERSION as usize
}

/// The parts are one library here, so their versions agree.
/// Exported as `cudnnGraphVersionCheck`, `cudnnOpsVersionCheck`, `cudnnCnnVersionCheck` and `cudnnAdvVersionCheck`.
pub(crate) fn check_version() -> Result {
    Ok(())
}

pub(crate) fn cudnnGetErrorString(status: cudnnStatus_t) -> *const c_char {
    status.name().unwrap_or(c"CUDNN_UNKNOWN_STATUS").as_ptr()
}

/// # Safety
/// Unless it is null, `message` has room for `size` bytes.
pub(crate) unsafe fn cudnnGetLastErrorString(message: *mut c_char, size: usize) {
    let text = LAST_ERROR.take().map(|(symbol, status)| format!("{symbol} gave {status:?}")).unwrap_or_default();
    if let Some(room) = size.checked_sub(1).filter(|_| !message.is_null()) {
        let length = text.len().min(room);
        // SAFETY: the caller's promise.
        unsafe {
            message.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            message.add(length).write(0);
        }
    }
}
