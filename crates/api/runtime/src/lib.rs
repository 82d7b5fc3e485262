//! `libcudart`, the CUDA runtime API. Internal to Warpline.
//!
//! It is written against the driver API alone and never knows which driver answers. Its own state is small: the kernels
//! and variables that programs register, a primary context for each device, and each thread's last error. Nothing is
//! ever dropped, because programs call it from static destructors.
//!
//! A function that only renames a driver function is a line of `forwarded.txt`. The others are in the modules.
//!
//! # Safety
//! This crate is one C boundary, and all its `unsafe fn`s share one contract: the pointers and handles that they
//! receive are as CUDA documents for the function that the program called. They pass these on to the driver.
#![allow(non_snake_case, non_upper_case_globals, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

mod abi12;
mod array;
mod context;
mod copy;
mod device;
mod error;
mod format;
mod function;
mod graph;
mod graph_copy;
mod launch;
mod memory;
mod properties;
mod registry;
mod stream;
mod texture;
mod transfer;

use error::Library;
use warpline_abi::cudaError_t;

type Result<T = ()> = std::result::Result<T, cudaError_t>;

/// Fails with `error` unless `condition` holds.
fn require(condition: bool, error: cudaError_t) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
