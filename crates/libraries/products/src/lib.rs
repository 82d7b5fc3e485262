//! The tuned GPU kernels for matrix products and convolutions, which cuBLAS, cuDNN and inference share. Internal to
//! Warpline.
//!
//! They take the common cases, and say so when a problem is not one of them. `interface.api` lays out their operands:
//!
//! | Type | Meaning |
//! |---|---|
//! | `Matrix` | Element (i, j) of matrix number n is at `i strides[0] + j strides[1] + n strides[2]` |
//! | | `CUDA_R_8I` stands for a pair of signed bytes, which are two terms or channels |
//! | `Factor` | A float in device memory, or the value if the address is 0 |
//! | `Epilogue` | D = activation(alpha A B + beta C + bias). The bias has an element for each column, unless its address is 0. For factors of bytes, a float in `scales` multiplies each column of A B |
//! | `Product` | A is m × k, and B is k × n. A fixed B is one that the stream's earlier work does not write |
//! | `Window` | How a filter moves over an image. Each pair is height, then width |
//! | `Schedule` | How blocks share a product on Tensor Cores. With a window, a row of A is the image under it, k counts the channels, and D and C start another matrix with each image |
//! | `Gathering` | A copy of 16-bit images in which a pixel holds the channels under one row of a window, then zeros up to the pitch |

mod convolution;
mod floats;
mod maps;
mod tensor;
mod tiling;
mod vectors;

pub use convolution::{Convolution, Images};
pub use tiling::{Tiling, preload};
pub use types::{Activation, Epilogue, Factor, GELU, GELU_BY_TANH, IDENTITY, Matrix, Product, RELU, Window};
use types::{CUDA_R_8I, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F, CUstream, cudaDataType};
use warpline_client::Result;
use warpline_support::Target;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// The kernels count rows, columns, terms and tiles in 32 bits, with room to round up.
const LARGEST: i64 = 1 << 30;
/// The most matrices of a batch that goes along a grid's y.
const MOST_MATRICES: i32 = 65535;

fn bytes(element: cudaDataType) -> i64 {
    if element == CUDA_R_32F { 4 } else { 2 }
}

fn is_real(element: cudaDataType) -> bool {
    matches!(element, CUDA_R_16F | CUDA_R_16BF | CUDA_R_32F)
}

impl Factor {
    /// One that is known now.
    pub const fn new(value: f32) -> Self {
        Self { address: 0, value }
    }

    fn is_zero(self) -> bool {
        self.address == 0 && self.value == 0.0
    }
}

impl Epilogue {
    /// D = A B.
    pub fn plain() -> Self {
        Self { alpha: Factor::new(1.0), ..Self::default() }
    }

    fn is_supported(&self) -> bool {
        (self.beta.is_zero() || is_real(self.c.element)) && (self.bias.address == 0 || is_real(self.bias.element))
    }
}

impl Matrix {
    fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0], self.strides[2]], ..self }
    }

    /// Whether it is contiguous along an axis, and each line along that starts at a multiple of 16 bytes.
    fn is_aligned_along(&self, axis: usize) -> bool {
        let is_whole = |stride: i64| (0..1 << 38).contains(&stride) && stride * bytes(self.element) % 16 == 0;
        let [near, far] = [self.strides[axis], self.strides[1 - axis]];
        self.address.is_multiple_of(16) && near == 1 && is_whole(far) && is_whole(self.strides[2])
    }
}

impl Product {
    /// The product of the transposes, which has no place for a bias or scales.
    fn transposed(self) -> Option<Self> {
        let [a, b, d, c] = [self.b, self.a, self.d, self.epilogue.c].map(Matrix::transposed);
        let epilogue = Epilogue { c, ..self.epilogue };
        let other = Self { a, b, d, epilogue, m: self.n, n: self.m, b_is_fixed: 0, ..self };
        (epilogue.bias.address == 0 && epilogue.scales == 0).then_some(other)
    }

    /// The same with no stride that is never taken, and with D's rows contiguous where they can be, if the kernels can
    /// count it and know its types.
    fn simplified(mut self) -> Option<Self> {
        let [m, n, k, batch] = [self.m, self.n, self.k, self.batch].map(i64::from);
        let is_counted = [m, n, k, batch].iter().all(|size| (1..=LARGEST).contains(size))
            && ((m + 63) / 64 * ((n + 63) / 64)).saturating_mul(batch) <= LARGEST;
        let is_typed = self.a.element == self.b.element
            && is_real(self.d.element)
            && if self.epilogue.scales == 0 { is_real(self.a.element) } else { self.a.element == CUDA_R_8I };
        if batch == 1 {
            [&mut self.a, &mut self.b, &mut self.d, &mut self.epilogue.c].into_iter().for_each(|x| x.strides[2] = 0);
        }
        let is_by_columns = m > 1 && (n == 1 || self.d.strides[1] != 1);
        (is_counted && is_typed && self.epilogue.is_supported())
            .then(|| self.transposed().filter(|_| is_by_columns).unwrap_or(self))
    }

    /// Queues it, or returns false if no kernel here suits it on this device.
    ///
    /// # Safety
    /// The stream is live. The kernels trust the addresses, as a program's own do.
    pub unsafe fn launch(self, target: Target, stream: CUstream) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_as(None, target, stream) }
    }

    /// The same, with one of its [tilings](Self::tilings) in place of the likeliest.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_as(self, tiling: Option<Tiling>, target: Target, stream: CUstream) -> Result<bool> {
        let Some(product) = self.simplified().filter(|_| target.is_gpu) else { return Ok(false) };
        // SAFETY: the caller's promise.
        unsafe {
            match product.a.element {
                _ if tiling.is_none() && vectors::suits(&product) => vectors::launch(product, target, stream)?,
                CUDA_R_32F if floats::suits(&product) => floats::launch(product, target, stream)?,
                _ if tensor::suits(&product, target) => tensor::multiply(product, tiling, target, stream)?,
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The ways to run it on Tensor Cores that are worth timing, the likeliest first.
    pub fn tilings(self, target: Target) -> Vec<Tiling> {
        let product = self.simplified().filter(|product| tensor::suits(product, target));
        product.map(|product| Tiling::ranked(&product, 1, target)).unwrap_or_default()
    }
}
