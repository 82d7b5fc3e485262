//! A `libcusolver` that lets programs load on the CPU device, and refuses each call by name. Internal to Warpline.
#![allow(non_snake_case)]

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

warpline_abi::statuses!(cusolverStatus_t {
    success: CUSOLVER_STATUS_SUCCESS,
    invalid_value: CUSOLVER_STATUS_INVALID_VALUE,
    not_supported: CUSOLVER_STATUS_NOT_SUPPORTED,
    panicked: CUSOLVER_STATUS_INTERNAL_ERROR,
});
