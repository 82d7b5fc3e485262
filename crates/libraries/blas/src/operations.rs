//! The few operations that all routines come down to.

use std::ffi::c_void;

use warpline_support::{Kernels, Scratch, Shape, arguments};

use crate::Result;
use crate::handle::Blas;
use crate::pointer::{Pointer, bytes, working};
use crate::tuned::Options;
use crate::types::*;

static KERNELS: Kernels = Kernels::new("blas.ptx");

/// A product with a side shorter than this gains nothing from tiles.
const SHORTEST_TILED: i64 = 4;
/// Nor does one with fewer terms in all.
const FEWEST_TILED: i64 = 4096;
/// A triangular system is halved until it has at most so many rows.
const LARGEST_SUBSTITUTED: i64 = 16;

/// Operations in one working type, on batches of one size.
#[derive(Clone, Copy)]
pub struct Work {
    pub blas: Blas,
    pub ty: cudaDataType,
    pub batch: i64,
}

/// A batch of matrices that lasts for one call.
pub struct Temporary {
    pub view: View,
    pub memory: Scratch,
}

impl Blas {
    /// Work on single matrices with such elements.
    pub fn on(self, pointer: Pointer) -> Work {
        Work { blas: self, ty: working(pointer.element), batch: 1 }
    }
}

impl Job {
    pub fn sized([m, n]: [i64; 2]) -> Self {
        Self { m, n, ..Self::default() }
    }

    /// The same sum or product of the transposes.
    fn transposed(self, is_product: bool) -> Self {
        let [a, b, c] = [self.a, self.b, self.c].map(View::transposed);
        let (a, b) = if is_product { (b, a) } else { (a, b) };
        Self { a, b, c, m: self.n, n: self.m, ..self }
    }
}

impl Work {
    pub fn times(self, batch: i64) -> Result<Self> {
        crate::require(batch >= 0).map(|()| Self { batch, ..self })
    }

    /// Launches this type's version of a kernel.
    ///
    /// # Safety
    /// The arguments are the kernel's parameters.
    pub unsafe fn launch(self, kernel: &str, shape: Shape, arguments: &[*const c_void]) -> Result {
        let letter = match self.ty {
            CUDA_R_32F => 's',
            CUDA_R_64F => 'd',
            CUDA_C_32F => 'c',
            _ => 'z',
        };
        // SAFETY: the caller's promise, and the program vouches for its stream.
        Ok(unsafe { KERNELS.launch(&format!("{kernel}_{letter}"), shape, self.blas.stream, arguments) }?)
    }

    /// A job as kernels take it.
    pub fn sealed(self, job: Job) -> Job {
        Job { a: job.a.sealed(), b: job.b.sealed(), c: job.c.sealed(), batch: self.batch, ..job }
    }

    /// Launches a kernel whose only parameter is a job.
    pub fn run(self, kernel: &str, shape: Shape, job: Job) -> Result {
        // SAFETY: callers name only such kernels.
        unsafe { self.launch(kernel, shape, arguments![self.sealed(job)]) }
    }

    /// A row of threads for each column.
    pub fn shape(self, [m, n]: [i64; 2]) -> Shape {
        let block = if m <= 128 { 32 } else { 256 };
        Shape::blocks([(m as u64).div_ceil(block), n as u64, self.batch as u64], [block as u32, 1])
    }

    pub fn temporary(self, [m, n]: [i64; 2]) -> Result<Temporary> {
        let size = [m, n, self.batch].iter().try_fold(bytes(self.ty), |size, &count| size.checked_mul(count as u64));
        // SAFETY: the program vouches for its stream.
        let memory = unsafe { Scratch::new(size.ok_or(CUBLAS_STATUS_ALLOC_FAILED)? as usize, self.blas.stream) }?;
        Ok(Temporary { view: View::strided(Pointer::new(memory.address(), self.ty), [1, m, m * n]), memory })
    }

    /// C = alpha A + beta B, wherever C is stored.
    pub fn combine(self, c: View, size: [i64; 2], (alpha, a): (Scalar, View), (beta, b): (Scalar, View)) -> Result {
        let job = Job { a, b, c, alpha, beta, ..Job::sized(size) };
        let job = if c.lies_by_rows() { job.transposed(false) } else { job };
        self.run("combine", self.shape([job.m, job.n]), job)
    }

    /// C = alpha A.
    pub fn scale(self, c: View, size: [i64; 2], alpha: Scalar, a: View) -> Result {
        self.combine(c, size, (alpha, a), (Scalar::ZERO, a))
    }

    /// A dense copy, which lies the same way as the original.
    pub fn copy_of(self, a: View, [m, n]: [i64; 2]) -> Result<Temporary> {
        let by_rows = a.lies_by_rows();
        let mut copy = self.temporary(if by_rows { [n, m] } else { [m, n] })?;
        copy.view = if by_rows { copy.view.transposed() } else { copy.view };
        self.scale(copy.view, [m, n], Scalar::ONE, a).map(|()| copy)
    }

    /// C = alpha A B + beta C, wherever C is stored.
    pub fn multiply(self, c: View, [m, n, k]: [i64; 3], alpha: Scalar, [a, b]: [View; 2], beta: Scalar) -> Result {
        if self.multiply_natively(Job { a, b, c, alpha, beta, k, ..Job::sized([m, n]) }, c)? {
            return Ok(());
        }
        if k == 0 || alpha.is_zero() || [m, n, self.batch].contains(&0) {
            return self.scale(c, [m, n], beta, c);
        }
        let job = Job { a, b, c, alpha, beta, k, ..Job::sized([m, n]) };
        if self.multiply_tuned(job, c, Options::default())? {
            return Ok(());
        }
        if m.min(n).min(k) < SHORTEST_TILED || m.saturating_mul(n).saturating_mul(k) < FEWEST_TILED {
            return self.multiply_directly(if m < SHORTEST_TILED && n > m { job.transposed(true) } else { job });
        }
        let copy = |view: View, size| (!view.is_dense(self.ty)).then(|| self.copy_of(view, size)).transpose();
        let copies = [copy(a, [m, k])?, copy(b, [k, n])?];
        let [a, b] =
            [(&copies[0], a), (&copies[1], b)].map(|(copy, view)| copy.as_ref().map_or(view, |copy| copy.view));
        if c.is_dense(self.ty) {
            return self.multiply_dense(Job { a, b, ..job });
        }
        let product = self.temporary([m, n])?;
        self.multiply_dense(Job { a, b, c: product.view, alpha: Scalar::ONE, beta: Scalar::ZERO, ..job })?;
        self.combine(c, [m, n], (alpha, product.view), (beta, c))
    }

    fn multiply_directly(self, job: Job) -> Result {
        let has_columns = job.a.is_dense(self.ty) && job.b.is_dense(self.ty) && job.a.strides[0] == 1;
        let (kernel, rows, block) = match job.k {
            32.. if job.a.lies_by_rows() => ("product_of_rows", 8, [32, 8]),
            16.. if self.blas.workers > 0 && has_columns && job.m > 16 => ("product_of_columns", 512, [512, 1]),
            64.. if self.blas.workers == 0 => ("product", 32, [32, 8]),
            _ => ("product", 32, [32, 1]),
        };
        self.run(kernel, Shape::blocks([(job.m as u64).div_ceil(rows), job.n as u64, self.batch as u64], block), job)
    }

    fn multiply_dense(self, job: Job) -> Result {
        if self.multiply_natively(job, job.c)? {
            return Ok(());
        }
        if self.multiply_tuned(job, job.c, Options::default())? {
            return Ok(());
        }
        let side = if self.ty == CUDA_R_32F { 128 } else { 64 };
        let grid = [(job.m as u64).div_ceil(side), (job.n as u64).div_ceil(side), self.batch as u64];
        self.run("tiled_product", Shape::blocks(grid, [16, 16]), job)
    }

    /// Replaces C by the X for which A X = C. A is triangular.
    pub fn solve(self, c: View, [m, n]: [i64; 2], a: View) -> Result {
        if m <= LARGEST_SUBSTITUTED {
            return self.run(
                "substitute",
                self.shape([if m == 0 { 0 } else { n }, 1]),
                Job { a, c, ..Job::sized([m, n]) },
            );
        }
        let (half, is_lower) = (m / 2, a.band[1] == 0);
        // The first row and the height of the part that depends on no other, and of the rest.
        let [(known, depth), (rest, height)] =
            if is_lower { [(0, half), (half, m - half)] } else { [(half, m - half), (0, half)] };
        self.solve(c.from(known, 0), [depth, n], a.from(known, known))?;
        let factors = [a.from(rest, known).within([height, depth]), c.from(known, 0)];
        self.multiply(c.from(rest, 0), [height, n, depth], Scalar::new(-1.0), factors, Scalar::ONE)?;
        self.solve(c.from(rest, 0), [height, n], a.from(rest, rest))
    }
}
