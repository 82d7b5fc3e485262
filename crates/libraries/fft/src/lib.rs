//! `libcufft`, which does Fourier transforms on a device. Internal to Warpline.
//!
//! A transform is a pass along each axis, and a pass transforms lines. Native code does that on the CPU device, and
//! kernels elsewhere.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod callbacks;
mod kernels;
mod native;
mod plans;
mod spread;
mod sweeps;
mod transform;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, cufftResult>;

warpline_abi::statuses!(cufftResult {
    success: CUFFT_SUCCESS,
    invalid_value: CUFFT_INVALID_VALUE,
    not_supported: CUFFT_NOT_SUPPORTED,
    panicked: CUFFT_INTERNAL_ERROR,
});

impl From<CUresult> for cufftResult {
    fn from(error: CUresult) -> Self {
        if error == CUDA_ERROR_OUT_OF_MEMORY { CUFFT_ALLOC_FAILED } else { CUFFT_EXEC_FAILED }
    }
}

fn require(condition: bool, error: cufftResult) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

pub(crate) fn cufftGetVersion(version: Out<i32>) -> Result {
    version.write(CUFFT_VERSION as i32);
    Ok(())
}

pub(crate) fn cufftGetProperty(which: libraryPropertyType, value: Out<i32>) -> Result {
    let version = [CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH];
    warpline_support::property(which, version).map(|part| value.write(part)).ok_or(CUFFT_INVALID_TYPE)
}
