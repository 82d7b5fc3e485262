//! `libnvrtc`, which compiles CUDA C++ while a program runs. Internal to Warpline.
//!
//! It is a thin C interface over `warpline cc`'s device compilation, and needs the toolkit that it was loaded from.
#![allow(non_snake_case)]

mod compile;
mod options;
mod program;

use std::ffi::c_char;

use warpline_abi::*;
use warpline_cc::Architecture;

type Result<T = ()> = std::result::Result<T, nvrtcResult>;

warpline_abi::statuses!(nvrtcResult {
    success: NVRTC_SUCCESS,
    invalid_value: NVRTC_ERROR_INVALID_INPUT,
    not_supported: NVRTC_ERROR_INTERNAL_ERROR,
    panicked: NVRTC_ERROR_INTERNAL_ERROR,
});

pub(crate) fn nvrtcGetErrorString(result: nvrtcResult) -> *const c_char {
    result.name().unwrap_or(c"NVRTC_ERROR unknown").as_ptr()
}

fn write_version(version: u32, major: Out<i32>, minor: Out<i32>) -> Result {
    major.write(version as i32 / 1000);
    minor.write(version as i32 % 1000 / 10);
    Ok(())
}

pub(crate) fn nvrtcVersion(major: Out<i32>, minor: Out<i32>) -> Result {
    write_version(CUDA_VERSION, major, minor)
}

pub(crate) fn nvrtcVersion_abi12(major: Out<i32>, minor: Out<i32>) -> Result {
    write_version(CUDA_12_VERSION, major, minor)
}

pub(crate) fn nvrtcGetNumSupportedArchs(count: Out<i32>) -> Result {
    count.write(Architecture::CURRENT.len() as i32);
    Ok(())
}

pub(crate) fn nvrtcGetSupportedArchs(numbers: Out<i32>) -> Result {
    // SAFETY: the caller has room for as many numbers as `nvrtcGetNumSupportedArchs` gives.
    unsafe { numbers.as_ptr().copy_from(Architecture::CURRENT.as_ptr().cast(), Architecture::CURRENT.len()) };
    Ok(())
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
