//! `libcublas` and `libcublasLt`, which do dense linear algebra on a device. Internal to Warpline.
//!
//! A routine checks its arguments, describes them as [views](view), and comes down to a few operations on those: a sum,
//! a product, a triangular solution or a reduction. Pointers carry their type of element, so one function serves all
//! of a routine's types.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod factors;
mod gemm;
mod grouped;
mod handle;
mod level1;
mod level2;
mod level3;
mod lt;
mod native;
mod operations;
mod pointer;
mod transfers;
mod tuned;
mod view;
mod xt;

use std::ffi::c_char;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, cublasStatus_t>;

warpline_abi::statuses!(cublasStatus_t {
    success: CUBLAS_STATUS_SUCCESS,
    invalid_value: CUBLAS_STATUS_INVALID_VALUE,
    not_supported: CUBLAS_STATUS_NOT_SUPPORTED,
    panicked: CUBLAS_STATUS_INTERNAL_ERROR,
});

impl From<CUresult> for cublasStatus_t {
    fn from(error: CUresult) -> Self {
        if error == CUDA_ERROR_OUT_OF_MEMORY { CUBLAS_STATUS_ALLOC_FAILED } else { CUBLAS_STATUS_EXECUTION_FAILED }
    }
}

fn require(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(CUBLAS_STATUS_INVALID_VALUE) }
}

/// Names a part of cuBLAS that we lack, and returns the error for it.
fn lacking(what: impl std::fmt::Display) -> cublasStatus_t {
    warn(format_args!("{what} is not supported"));
    CUBLAS_STATUS_NOT_SUPPORTED
}

/// Exported as `cublasGetProperty` and `cublasLtGetProperty`.
pub(crate) fn property(which: libraryPropertyType, value: Out<i32>) -> Result {
    let version = [CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH];
    warpline_support::property(which, version).map(|part| value.write(part)).ok_or(CUBLAS_STATUS_INVALID_VALUE)
}

pub(crate) fn cublasGetVersion_v2(_: cublasHandle_t, version: Out<i32>) -> Result {
    version.write(CUBLAS_VERSION as i32);
    Ok(())
}

pub(crate) fn cublasLtGetVersion() -> usize {
    CUBLAS_VERSION as usize
}

/// Exported as `cublasGetCudartVersion` and `cublasLtGetCudartVersion`.
pub(crate) fn runtime_version() -> usize {
    CUDA_VERSION as usize
}

/// Exported as `cublasGetStatusName`, `cublasGetStatusString`, `cublasLtGetStatusName` and `cublasLtGetStatusString`.
pub(crate) fn status_name(status: cublasStatus_t) -> *const c_char {
    status.name().unwrap_or(c"unknown status").as_ptr()
}
