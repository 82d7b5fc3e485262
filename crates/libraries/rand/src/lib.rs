//! `libcurand`, which makes random numbers on a device. Internal to Warpline.
//!
//! The generators themselves are in `curand_kernel.h`, which this library's kernels use as any program would.
#![allow(non_snake_case)]

mod generate;
mod generator;
mod quasi;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, curandStatus_t>;

warpline_abi::statuses!(curandStatus_t {
    success: CURAND_STATUS_SUCCESS,
    invalid_value: CURAND_STATUS_NOT_INITIALIZED,
    not_supported: CURAND_STATUS_TYPE_ERROR,
    panicked: CURAND_STATUS_INTERNAL_ERROR,
});

impl From<CUresult> for curandStatus_t {
    fn from(error: CUresult) -> Self {
        if error == CUDA_ERROR_OUT_OF_MEMORY { CURAND_STATUS_ALLOCATION_FAILED } else { CURAND_STATUS_LAUNCH_FAILURE }
    }
}

fn require(condition: bool, error: curandStatus_t) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Names a part of cuRAND that we lack, and returns the error for it.
fn lacking(what: impl std::fmt::Debug) -> curandStatus_t {
    warn(format_args!("{what:?} is not supported"));
    Library::not_supported()
}

pub(crate) fn curandGetVersion(version: Out<i32>) -> Result {
    version.write(CURAND_VERSION as i32);
    Ok(())
}

pub(crate) fn curandGetProperty(which: libraryPropertyType, value: Out<i32>) -> Result {
    let version = [CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH];
    warpline_support::property(which, version).map(|part| value.write(part)).ok_or(CURAND_STATUS_OUT_OF_RANGE)
}
