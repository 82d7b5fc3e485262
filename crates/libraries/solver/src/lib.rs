//! A `libcusolver` that lets programs load on the CPU device, and refuses each call by name. Internal to Warpline.
#![allow(non_snake_case)]

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

struct Library;

impl Api for Library {
    type Status = cusolverStatus_t;
    type Error = cusolverStatus_t;

    fn invalid_value() -> cusolverStatus_t {
        CUSOLVER_STATUS_INVALID_VALUE
    }

    fn not_supported() -> cusolverStatus_t {
        CUSOLVER_STATUS_NOT_SUPPORTED
    }

    fn panicked() -> cusolverStatus_t {
        CUSOLVER_STATUS_INTERNAL_ERROR
    }

    fn finish(_symbol: &'static str, outcome: Result<(), cusolverStatus_t>) -> cusolverStatus_t {
        outcome.err().unwrap_or(CUSOLVER_STATUS_SUCCESS)
    }
}
