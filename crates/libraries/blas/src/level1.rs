//! Routines on vectors. For them a length below 1 means that there is nothing to do.

use warpline_client::sys;
use warpline_support::{Shape, arguments};

use crate::handle::Blas;
use crate::operations::Work;
use crate::pointer::{Pointer, bytes, working};
use crate::types::*;
use crate::{Result, require};

/// How many elements a block reduces.
const RUN: i64 = 8192;

type Type = cudaDataType;

/// Refuses the types that the routines ending in `Ex` do not take.
fn check_types(stored: &[Type], execution: Type) -> Result {
    let is_float = matches!(stored[0], CUDA_R_16F | CUDA_R_16BF | CUDA_R_32F | CUDA_R_64F | CUDA_C_32F | CUDA_C_64F);
    let fits = is_float && stored.iter().all(|&ty| ty == stored[0]) && real(working(stored[0])) == real(execution);
    if fits { Ok(()) } else { Err(CUBLAS_STATUS_NOT_SUPPORTED) }
}

fn real(ty: Type) -> Type {
    match ty {
        CUDA_C_32F => CUDA_R_32F,
        CUDA_C_64F => CUDA_R_64F,
        _ => ty,
    }
}

fn pair(n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Job {
    Job { a: View::vector(x, n, incx), b: View::vector(y, n, incy), ..Job::sized([n.max(0), 1]) }
}

/// Exported as `cublas[SDCZ]scal`, `cublasCsscal` and `cublasZdscal`.
pub fn scal(blas: Blas, n: i64, alpha: Pointer, x: Pointer, incx: i64) -> Result {
    if n <= 0 || incx <= 0 {
        return Ok(());
    }
    let vector = View::vector(x, n, incx);
    blas.on(x).scale(vector, [n, 1], blas.scalar(alpha)?, vector)
}

/// Exported as `cublasScalEx`.
pub fn scal_ex(
    blas: Blas,
    n: i64,
    alpha: Pointer,
    alpha_type: Type,
    x: Pointer,
    x_type: Type,
    incx: i64,
    execution: Type,
) -> Result {
    check_types(&[x_type], execution).and(check_types(&[x_type], alpha_type))?;
    scal(blas, n, alpha.of(alpha_type), x.of(x_type), incx)
}

/// Exported as `cublas[SDCZ]axpy`.
pub fn axpy(blas: Blas, n: i64, alpha: Pointer, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    let Job { a, b, m, .. } = pair(n, x, incx, y, incy);
    blas.on(x).combine(b, [m, 1], (blas.scalar(alpha)?, a), (Scalar::ONE, b))
}

/// Exported as `cublasAxpyEx`.
pub fn axpy_ex(
    blas: Blas,
    n: i64,
    alpha: Pointer,
    alpha_type: Type,
    x: Pointer,
    x_type: Type,
    incx: i64,
    y: Pointer,
    y_type: Type,
    incy: i64,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type], execution).and(check_types(&[x_type], alpha_type))?;
    axpy(blas, n, alpha.of(alpha_type), x.of(x_type), incx, y.of(y_type), incy)
}

/// Exported as `cublas[SDCZ]copy`.
pub fn copy(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    let Job { a, b, m, .. } = pair(n, x, incx, y, incy);
    blas.on(x).scale(b, [m, 1], Scalar::ONE, a)
}

/// Exported as `cublas[SDCZ]swap`.
pub fn swap(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    let (work, job) = (blas.on(x), pair(n, x, incx, y, incy));
    work.run("swap", work.shape([job.m, 1]), job)
}

/// Exported as `cublas[SDCZ]rot`, `cublasCsrot` and `cublasZdrot`.
pub fn rot(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64, cosine: Pointer, sine: Pointer) -> Result {
    let job = Job { alpha: blas.scalar(cosine)?, beta: blas.scalar(sine)?, ..pair(n, x, incx, y, incy) };
    blas.on(x).run("rotate", blas.on(x).shape([job.m, 1]), job)
}

/// Exported as `cublas[SD]rotm`.
pub fn rotm(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64, rotation: Pointer) -> Result {
    let (work, job, mut parts) = (blas.on(x), pair(n, x, incx, y, incy), [Scalar::ZERO; 5]);
    for (index, part) in (0..).zip(&mut parts) {
        *part = blas.scalar(rotation.plus(index))?;
    }
    // SAFETY: these are the kernel's parameters.
    unsafe { work.launch("rotate_modified", work.shape([job.m, 1]), arguments![work.sealed(job), parts]) }
}

/// Exported as `cublas[SDCZ]rotg`.
pub fn rotg(blas: Blas, a: Pointer, b: Pointer, cosine: Pointer, sine: Pointer) -> Result {
    let work = blas.on(a);
    work.with_results([a, b, cosine, sine], 2, |[a, b, cosine, sine]| {
        // SAFETY: these are the kernel's parameters.
        unsafe { work.launch("find_rotation", Shape::covering(1, 1), arguments![a, b, cosine, sine]) }
    })
}

/// Exported as `cublas[SD]rotmg`.
pub fn rotmg(blas: Blas, d1: Pointer, d2: Pointer, x: Pointer, y: Pointer, rotation: Pointer) -> Result {
    let (work, y) = (blas.on(x), blas.scalar(y)?);
    let [flag, h11, h21, h12, h22] = [0, 1, 2, 3, 4].map(|index| rotation.plus(index));
    // The parts of the rotation that its flag implies keep their values, so they are inputs too.
    work.with_results([d1, d2, x, flag, h11, h21, h12, h22], 8, |places| {
        // SAFETY: these are the kernel's parameters.
        unsafe { work.launch("find_modified_rotation", Shape::covering(1, 1), arguments![places, y]) }
    })
}

impl Work {
    /// Gives `compute` device addresses for some scalar results, of which the first `inputs` are read too. If they
    /// belong to the host, this waits for them.
    fn with_results<const N: usize>(
        self,
        results: [Pointer; N],
        inputs: usize,
        compute: impl FnOnce([u64; N]) -> Result,
    ) -> Result {
        require(results.iter().all(|result| result.address != 0))?;
        if self.blas.has_scalars_on_device() {
            return compute(results.map(|result| result.address));
        }
        let (room, stream) = (Work { ty: CUDA_C_64F, ..self }.temporary([N as i64, 1])?, self.blas.stream);
        let places: [u64; N] = std::array::from_fn(|index| room.view.address_of([index as i64, 0, 0]));
        // SAFETY: the program vouches for its stream and for the host's side of each copy.
        unsafe {
            for (result, place) in results.iter().zip(places).take(inputs) {
                sys::cuMemcpyHtoDAsync(place, result.address as _, bytes(result.element) as usize, stream)?;
            }
            compute(places)?;
            for (result, place) in results.iter().zip(places) {
                sys::cuMemcpyDtoHAsync(result.address as _, place, bytes(result.element) as usize, stream)?;
            }
            Ok(sys::cuStreamSynchronize(stream)?)
        }
    }

    fn reduce(self, reduction: Reduction, job: Job, result: Pointer) -> Result {
        let blocks = (job.m as u64).div_ceil(RUN as u64);
        let partials = Work { ty: CUDA_R_64F, ..self }.temporary([3, blocks as i64])?;
        self.with_results([result], 0, |[address]| {
            let job = self.sealed(Job { c: View::vector(Pointer { address, ..result }, 1, 1), k: RUN, ..job });
            [("reduce", blocks), ("conclude", 1)].into_iter().try_for_each(|(kernel, blocks)| {
                // SAFETY: these are the parameters of both kernels.
                unsafe {
                    self.launch(
                        kernel,
                        Shape::blocks([blocks, 1, 1], [256, 1]),
                        arguments![job, reduction, partials.memory.address()],
                    )
                }
            })
        })
    }
}

fn reduce_one(blas: Blas, reduction: Reduction, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    let is_empty = incx == 0 || incx < 0 && reduction != NORM;
    blas.on(x).reduce(reduction, pair(if is_empty { 0 } else { n }, x, incx, x, incx), result)
}

/// Exported as `cublas[SD]dot` and `cublas[CZ]dotu`.
pub fn dot(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64, result: Pointer) -> Result {
    blas.on(x).reduce(DOT, pair(n, x, incx, y, incy), result)
}

/// Exported as `cublas[CZ]dotc`.
pub fn dotc(blas: Blas, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64, result: Pointer) -> Result {
    let job = pair(n, x, incx, y, incy);
    blas.on(x).reduce(DOT, Job { a: job.a.conjugated_if(true), ..job }, result)
}

/// Exported as `cublasDotEx`.
pub fn dot_ex(
    blas: Blas,
    n: i64,
    x: Pointer,
    x_type: Type,
    incx: i64,
    y: Pointer,
    y_type: Type,
    incy: i64,
    result: Pointer,
    result_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type, result_type], execution)?;
    dot(blas, n, x.of(x_type), incx, y.of(y_type), incy, result.of(result_type))
}

/// Exported as `cublasDotcEx`.
pub fn dotc_ex(
    blas: Blas,
    n: i64,
    x: Pointer,
    x_type: Type,
    incx: i64,
    y: Pointer,
    y_type: Type,
    incy: i64,
    result: Pointer,
    result_type: Type,
    execution: Type,
) -> Result {
    check_types(&[x_type, y_type, result_type], execution)?;
    dotc(blas, n, x.of(x_type), incx, y.of(y_type), incy, result.of(result_type))
}

/// Exported as `cublas[SD]nrm2`, `cublasScnrm2` and `cublasDznrm2`.
pub fn nrm2(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce_one(blas, NORM, n, x, incx, result)
}

/// Exported as `cublasNrm2Ex`.
pub fn nrm2_ex(
    blas: Blas,
    n: i64,
    x: Pointer,
    x_type: Type,
    incx: i64,
    result: Pointer,
    result_type: Type,
    execution: Type,
) -> Result {
    check_types(&[real(x_type), result_type], execution)?;
    nrm2(blas, n, x.of(x_type), incx, result.of(result_type))
}

/// Exported as `cublas[SD]asum`, `cublasScasum` and `cublasDzasum`.
pub fn asum(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce_one(blas, MAGNITUDES, n, x, incx, result)
}

/// Exported as `cublasI[sdcz]amax`.
pub fn amax(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce_one(blas, LARGEST, n, x, incx, result)
}

/// Exported as `cublasI[sdcz]amin`.
pub fn amin(blas: Blas, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    reduce_one(blas, SMALLEST, n, x, incx, result)
}
