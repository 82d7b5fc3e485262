//! `libnvvm`, which compiles LLVM IR to PTX while a program runs. Internal to Warpline.
//!
//! It is a thin C interface over `warpline_cc::nvvm`, and needs the toolkit that it was loaded from.
#![allow(non_snake_case)]

mod options;
mod program;

use std::ffi::c_char;

use types::*;
use warpline_cc::nvvm::IR_VERSION;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, nvvmResult>;

warpline_abi::statuses!(nvvmResult {
    success: NVVM_SUCCESS,
    invalid_value: NVVM_ERROR_INVALID_INPUT,
    not_supported: NVVM_ERROR_COMPILATION,
    panicked: NVVM_ERROR_COMPILATION,
});

pub(crate) fn nvvmGetErrorString(result: nvvmResult) -> *const c_char {
    result.name().unwrap_or(c"NVVM_ERROR unknown").as_ptr()
}

/// Writes each number that the caller has a place for.
fn write_numbers<const N: usize>(places: [Option<Out<i32>>; N], numbers: [i32; N]) -> Result {
    places.into_iter().zip(numbers).for_each(|(place, number)| place.into_iter().for_each(|place| place.write(number)));
    Ok(())
}

pub(crate) fn nvvmVersion(major: Option<Out<i32>>, minor: Option<Out<i32>>) -> Result {
    write_numbers([major, minor], [2, 0])
}

pub(crate) fn nvvmIRVersion(
    major: Option<Out<i32>>,
    minor: Option<Out<i32>>,
    debug_major: Option<Out<i32>>,
    debug_minor: Option<Out<i32>>,
) -> Result {
    write_numbers([major, minor, debug_major, debug_minor], IR_VERSION)
}
