//! A `libcusparse` that lets programs load on the CPU device, and refuses each call by name. Internal to Warpline.
#![allow(non_snake_case)]

use std::ffi::c_char;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

warpline_abi::statuses!(cusparseStatus_t {
    success: CUSPARSE_STATUS_SUCCESS,
    invalid_value: CUSPARSE_STATUS_INVALID_VALUE,
    not_supported: CUSPARSE_STATUS_NOT_SUPPORTED,
    panicked: CUSPARSE_STATUS_INTERNAL_ERROR,
});

/// Exported as `cusparseGetErrorName` and `cusparseGetErrorString`.
pub(crate) fn name_of_status(status: cusparseStatus_t) -> *const c_char {
    status.name().unwrap_or(c"unknown status").as_ptr()
}
