//! Hands products to the kernels that are tuned for GPUs.

use warpline_client::Device;
use warpline_products::{self as products, Factor, Matrix, Product, Tiling};
use warpline_support::Target;

use crate::Result;
use crate::operations::Work;
use crate::types::*;

/// What cuBLASLt adds to a product.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// With its bias.
    pub epilogue: Option<(cublasLtEpilogue_t, View)>,
    /// 0 leaves the choice to us, and the rest count the tilings.
    pub algorithm: u64,
}

/// Those kernels' results lie by rows, so they compute the transpose.
fn transposed(view: View) -> Option<Matrix> {
    let [down, across, next] = view.strides;
    let matrix = Matrix { address: view.address_of([0; 3]), strides: [across, down, next], element: view.element };
    view.is_dense(view.element).then_some(matrix)
}

fn factor(scalar: Scalar) -> Option<Factor> {
    let factor = Factor { address: scalar.address, value: scalar.value[0] as f32 };
    (scalar.address == 0 || scalar.element == CUDA_R_32F).then_some(factor)
}

fn describe(job: Job, d: View, epilogue: Option<(cublasLtEpilogue_t, View)>) -> Option<Product> {
    let (bias, activation) = match epilogue {
        None | Some((CUBLASLT_EPILOGUE_DEFAULT, _)) => (None, products::IDENTITY),
        Some((CUBLASLT_EPILOGUE_RELU, _)) => (None, products::RELU),
        Some((CUBLASLT_EPILOGUE_GELU, _)) => (None, products::GELU_BY_TANH),
        Some((CUBLASLT_EPILOGUE_BIAS, bias)) => (Some(bias), products::IDENTITY),
        Some((CUBLASLT_EPILOGUE_RELU_BIAS, bias)) => (Some(bias), products::RELU),
        Some((CUBLASLT_EPILOGUE_GELU_BIAS, bias)) => (Some(bias), products::GELU_BY_TANH),
        Some(_) => return None,
    };
    let (bias, c) = (bias.map_or(Some(Matrix::default()), transposed)?, transposed(job.c)?);
    let epilogue =
        products::Epilogue { alpha: factor(job.alpha)?, beta: factor(job.beta)?, c, bias, scales: 0, activation };
    let [m, n, k, batch] = [job.n, job.m, job.k, job.batch].map(|size| size.try_into().ok());
    let (a, b, d) = (transposed(job.b)?, transposed(job.a)?, transposed(d)?);
    Some(Product { a, b, d, epilogue, m: m?, n: n?, k: k?, batch: batch?, b_is_fixed: 0 })
}

impl Work {
    /// Queues D = what an epilogue and its bias make of alpha A B + beta C. Returns false if no tuned kernel suits.
    pub fn multiply_tuned(self, job: Job, d: View, options: Options) -> Result<bool> {
        let Some(product) = self.describe(job, d, options) else { return Ok(false) };
        let tiling = options.algorithm.checked_sub(1).and_then(|number| Tiling::all().nth(number as usize));
        // SAFETY: the program vouches for its stream.
        Ok(unsafe { product.launch_as(tiling, Target::of(Device::current()?)?, self.blas.stream) }?)
    }

    /// The algorithms that are worth timing for a product, the likeliest first.
    pub fn algorithms(self, job: Job, d: View) -> Result<Vec<u64>> {
        let target = Target::of(Device::current()?)?;
        let tilings = self.describe(job, d, Options::default()).map(|product| product.tilings(target));
        let others = tilings.into_iter().flatten().skip(1).map(|tiling| 1 + tiling.number() as u64);
        Ok(std::iter::once(0).chain(others).collect())
    }

    fn describe(self, job: Job, d: View, options: Options) -> Option<Product> {
        let may_be_tuned = self.blas.workers == 0 && self.ty == CUDA_R_32F;
        may_be_tuned.then(|| describe(self.sealed(job), d, options.epilogue))?
    }
}
