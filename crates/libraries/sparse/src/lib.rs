//! A `libcusparse` that lets programs load on the CPU device, and refuses each call by name. Internal to Warpline.
#![allow(non_snake_case)]

use std::ffi::c_char;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

struct Library;

impl Api for Library {
    type Status = cusparseStatus_t;
    type Error = cusparseStatus_t;

    fn invalid_value() -> cusparseStatus_t {
        CUSPARSE_STATUS_INVALID_VALUE
    }

    fn not_supported() -> cusparseStatus_t {
        CUSPARSE_STATUS_NOT_SUPPORTED
    }

    fn panicked() -> cusparseStatus_t {
        CUSPARSE_STATUS_INTERNAL_ERROR
    }

    fn finish(_symbol: &'static str, outcome: Result<(), cusparseStatus_t>) -> cusparseStatus_t {
        outcome.err().unwrap_or(CUSPARSE_STATUS_SUCCESS)
    }
}

/// Exported as `cusparseGetErrorName` and `cusparseGetErrorString`.
pub(crate) fn name_of_status(status: cusparseStatus_t) -> *const c_char {
    status.name().unwrap_or(c"unknown status").as_ptr()
}
