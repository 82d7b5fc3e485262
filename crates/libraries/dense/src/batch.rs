//! Products that the device's workers share.

use num_complex::{Complex32, Complex64};
use warpline_abi::*;
use warpline_client::Result;
use warpline_support::{Task, is_allocated, launch_native};

use crate::{Matrix, Product, bytes, is_available, working};

/// A piece has at least so many terms, which take longer than waking a worker.
const FEWEST_TERMS: usize = 1 << 20;
/// Reading an element takes as long as so many terms.
const TERMS_PER_READ: usize = 8;
/// Pieces start at multiples of this, so that their vectors are whole.
const GRAIN: usize = 16;

/// Alpha and beta, which may not be known until a product runs.
pub trait Scalars: Copy {
    /// The real and imaginary parts of each.
    ///
    /// # Safety
    /// Any memory that they are in is allocated.
    unsafe fn read(&self) -> [[f64; 2]; 2];
}

impl Scalars for [f64; 2] {
    unsafe fn read(&self) -> [[f64; 2]; 2] {
        self.map(|real| [real, 0.0])
    }
}

/// Products of one shape.
#[derive(Clone, Copy)]
pub struct Batch<S> {
    pub first: Product,
    pub count: usize,
    /// The elements from one matrix to the next, for A, B, C and D.
    pub distances: [usize; 4],
    pub scalars: S,
    /// The type of the sums.
    pub ty: cudaDataType,
}

impl<S: Scalars> Batch<S> {
    /// Queues the products on a device that has so many native workers, and says whether it has. It refuses empty
    /// products, types that it lacks and memory that is not allocated, which kernels can report.
    ///
    /// # Safety
    /// The program vouches for the stream, and the scalars can be read.
    pub unsafe fn launch(self, workers: u64, stream: CUstream) -> Result<bool> {
        let (Product { a, b, c, d, sizes: [m, n, k] }, count) = (self.first, self.count);
        let mut matrices = [(a, [m, k]), (b, [k, n]), (c, [m, n]), (d, [m, n])].into_iter().zip(self.distances);
        if [workers as usize, m, n, k, count].contains(&0)
            || !is_available()
            || !matrices.all(|((matrix, size), distance)| self.can_use(matrix, size, distance))
        {
            return Ok(false);
        }
        let terms = m.max(TERMS_PER_READ).saturating_mul(n.max(TERMS_PER_READ)).saturating_mul(k);
        let parts = (workers as usize).div_ceil(count).min(terms.div_ceil(FEWEST_TERMS));
        // Each piece packs its own part of both factors, so the squarest pieces repeat the least.
        let divisors = (1..=parts).filter(|across| parts % across == 0);
        let across = divisors.min_by_key(|across| m * across + n * (parts / across)).unwrap_or(1);
        let pieces = Pieces { batch: self, together: FEWEST_TERMS.div_ceil(terms), cuts: [parts / across, across] };
        // SAFETY: the caller's promise, and all the matrices are allocated.
        unsafe { launch_native(pieces, (count.div_ceil(pieces.together) * parts) as u64, stream) }.map(|()| true)
    }

    fn can_use(&self, matrix: Matrix, [rows, columns]: [usize; 2], distance: usize) -> bool {
        let Matrix { address, strides: [down, across], element, .. } = matrix;
        let is_known = match element {
            CUDA_R_8I => matches!(self.ty, CUDA_R_32F | CUDA_R_64F),
            CUDA_R_16F | CUDA_R_16BF | CUDA_R_32I => working(element) == self.ty,
            _ => element == self.ty,
        };
        let elements = [(rows, down), (columns, across), (self.count, distance)]
            .into_iter()
            .fold(1_usize, |sum, (count, stride)| sum.saturating_add((count - 1).saturating_mul(stride)));
        let size = bytes(element);
        is_known && address.is_multiple_of(size) && is_allocated(address, size.saturating_mul(elements as u64))
    }
}

#[derive(Clone, Copy)]
struct Pieces<S> {
    batch: Batch<S>,
    /// How many small products make a piece.
    together: usize,
    /// Into how many pieces the rows and the columns of a large one are cut.
    cuts: [usize; 2],
}

impl<S: Scalars> Task for Pieces<S> {
    unsafe fn run(&self, piece: u64) {
        let (Self { batch, together, cuts: [down, across] }, piece) = (*self, piece as usize);
        let part = |size: usize, index: usize, count: usize| {
            let edge = |index: usize| size.min((size * index / count).next_multiple_of(GRAIN));
            edge(index)..edge(index + 1)
        };
        let [m, n, _] = batch.first.sizes;
        let first = batch.first.part(part(m, piece % down, down), part(n, piece / down % across, across));
        // SAFETY: the caller's promise.
        let (scalars, start) = (unsafe { batch.scalars.read() }, piece / down / across * together);
        for number in start..batch.count.min(start + together) {
            let mut product = first;
            let matrices = [&mut product.a, &mut product.b, &mut product.c, &mut product.d];
            for (matrix, distance) in matrices.into_iter().zip(batch.distances) {
                matrix.address += (distance * number) as u64 * bytes(matrix.element);
            }
            // SAFETY: the caller's promise, no other piece has this part of D, and the CPU has been checked.
            unsafe {
                match batch.ty {
                    CUDA_R_32F => product.compute(scalars.map(|[x, _]| x as f32)),
                    CUDA_R_64F => product.compute(scalars.map(|[x, _]| x)),
                    CUDA_C_32F => product.compute(scalars.map(|[x, y]| Complex32::new(x as f32, y as f32))),
                    _ => product.compute(scalars.map(|[x, y]| Complex64::new(x, y))),
                }
            }
        }
    }
}
