//! Convolutions and their gradients, for any layout and real type, on any device. Internal to Warpline.
//!
//! Each comes down to [products](product) whose rows and terms are nests of axes, so no matrix of patches is ever made.
//! Padding is a [copy](transfer) with a border of zeros. Kernels do both, except that the CPU device has
//! on x86 native code for floats, to which it widens narrower types.

mod call;
mod lowering;
#[cfg(target_arch = "x86_64")]
mod native;
mod product;
mod tensor;
mod transfer;

use std::ffi::c_void;

pub use tensor::Tensor;
use types::{CUDA_R_64F, CUstream, Memory};
use warpline_client::Result;
use warpline_support::{Kernels, Shape};

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

static KERNELS: Kernels = Kernels::new("convolution.ptx");

/// Where work goes.
#[derive(Clone, Copy)]
pub struct Queue {
    stream: CUstream,
    workers: i64,
}

/// y = x ⋆ w. There are as many groups as x has channels for each of w's.
#[derive(Clone, Copy)]
pub struct Convolution {
    /// The input.
    pub x: Tensor,
    /// The filters, one for each channel of y.
    pub w: Tensor,
    /// The output. Its size says how much padding follows x.
    pub y: Tensor,
    /// The zeros before x in depth, height and width.
    pub padding: [i64; 3],
    /// The steps between outputs.
    pub stride: [i64; 3],
    /// The steps between taps.
    pub dilation: [i64; 3],
    /// Whether it is a true convolution, and not a correlation.
    pub is_flipped: bool,
}

/// What becomes of each sum: `alpha sum + beta addend + bias`, and then perhaps a ReLU.
#[derive(Clone, Copy)]
pub struct Epilogue {
    /// The factor of the sum.
    pub alpha: f64,
    /// The factor of the addend, which is not read if this is 0.
    pub beta: f64,
    /// A tensor with the output's type and layout, if it is not the output itself.
    pub addend: Option<u64>,
    /// An element for each channel.
    pub bias: Option<Tensor>,
    /// Whether negative results become 0.
    pub has_relu: bool,
}

impl Epilogue {
    /// `alpha sum + beta output`.
    pub const fn blend(alpha: f64, beta: f64) -> Self {
        Self { alpha, beta, addend: None, bias: None, has_relu: false }
    }
}

impl Queue {
    /// A stream of a device that has so many [native workers](warpline_support::native_workers).
    ///
    /// # Safety
    /// The stream outlives it, and what is queued on it names memory that the program vouches for.
    pub unsafe fn new(stream: CUstream, workers: u64) -> Self {
        Self { stream, workers: workers as i64 }
    }

    fn is_native(self) -> bool {
        self.workers > 0
    }

    /// Launches the form of a kernel that is wide enough for some operands. `work` is its one parameter.
    fn launch<T>(self, name: &str, operands: &[Memory], shape: Shape, work: &T) -> Result<()> {
        let number = if operands.iter().any(|memory| memory.element == CUDA_R_64F) { "double" } else { "float" };
        let arguments = [std::ptr::from_ref(work).cast::<c_void>()];
        // SAFETY: the promise of `new`.
        unsafe { KERNELS.launch(&format!("{name}_{number}"), shape, self.stream, &arguments) }
    }
}

fn div_ceil(count: i64, each: i64) -> i64 {
    (count + each - 1).div_euclid(each)
}
