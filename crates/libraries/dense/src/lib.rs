//! Dense matrix products in native code, for the CPU device. Internal to Warpline.
//!
//! A [`Batch`] is queued on a stream and shared among the device's workers. A [`Product`] is computed by the calling
//! thread, for native tasks of other libraries.
//!
//! The sums are the work of faer's kernels, except for thin products on x86. Narrow types are widened for them a block at a
//! time, while it is in the cache.

mod batch;
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;
mod matrix;
mod product;

pub use batch::{Batch, Scalars};
pub use cpu::is_available;
pub use matrix::Matrix;
pub use product::{Number, Product};
use warpline_abi::*;

/// The size of an element.
pub fn bytes(element: cudaDataType) -> u64 {
    match element {
        CUDA_C_64F => 16,
        CUDA_R_64F | CUDA_C_32F | CUDA_R_64I => 8,
        CUDA_R_32F | CUDA_R_32I => 4,
        CUDA_R_16F | CUDA_R_16BF => 2,
        _ => 1,
    }
}
/// The type that sums are computed in for such elements. Doubles hold any sum of products of bytes exactly.
pub fn working(element: cudaDataType) -> cudaDataType {
    match element {
        CUDA_R_64F | CUDA_R_32I => CUDA_R_64F,
        CUDA_C_32F | CUDA_C_64F => element,
        _ => CUDA_R_32F,
    }
}
