//! Batches of products in groups, each of which has its own shape.

use crate::gemm::scalar_type;
use crate::handle::Blas;
use crate::pointer::Pointer;
use crate::types::*;
use crate::{Result, require};

type Operation = cublasOperation_t;

/// The program vouches that the array has an entry for this group.
fn entry<T: Copy>(array: *const T, group: i64) -> Result<T> {
    // SAFETY: the program's promise.
    require(!array.is_null()).map(|()| unsafe { *array.offset(group as isize) })
}

/// Exported as `cublas[SD]gemmGroupedBatched`.
pub fn grouped<I: Copy + Into<i64>>(
    blas: Blas,
    on_a: *const Operation,
    on_b: *const Operation,
    m: *const I,
    n: *const I,
    k: *const I,
    alpha: Pointer,
    a: Pointer,
    lda: *const I,
    b: Pointer,
    ldb: *const I,
    beta: Pointer,
    c: Pointer,
    ldc: *const I,
    groups: I,
    sizes: *const I,
) -> Result {
    require(groups.into() >= 0)?;
    if blas.has_scalars_on_device() {
        return Err(CUBLAS_STATUS_NOT_SUPPORTED);
    }
    // Every group is checked before any starts.
    let (mut jobs, mut before) = (Vec::new(), 0_u64);
    for group in 0..groups.into() {
        let number = |array| entry(array, group).map(I::into);
        let (work, m, n, k) = (blas.on(c).times(number(sizes)?)?, number(m)?, number(n)?, number(k)?);
        let [a, b, c] =
            [a, b, c].map(|list| Pointer { address: list.address.wrapping_add(before.wrapping_mul(8)), ..list });
        let factors = [
            View::operand(a, entry(on_a, group)?, [m, k], number(lda)?)?,
            View::operand(b, entry(on_b, group)?, [k, n], number(ldb)?)?,
        ];
        let scalars = [blas.scalar(alpha.plus(group))?, blas.scalar(beta.plus(group))?];
        jobs.push((work, View::general(c, [m, n], number(ldc)?)?, [m, n, k], scalars, factors));
        before = before.wrapping_add(work.batch as u64);
    }
    jobs.into_iter()
        .try_for_each(|(work, c, sizes, [alpha, beta], factors)| work.multiply(c, sizes, alpha, factors, beta))
}

/// Exported as `cublasGemmGroupedBatchedEx`.
pub fn grouped_ex<I: Copy + Into<i64>>(
    blas: Blas,
    on_a: *const Operation,
    on_b: *const Operation,
    m: *const I,
    n: *const I,
    k: *const I,
    alpha: Pointer,
    a: Pointer,
    a_type: cudaDataType,
    lda: *const I,
    b: Pointer,
    b_type: cudaDataType,
    ldb: *const I,
    beta: Pointer,
    c: Pointer,
    c_type: cudaDataType,
    ldc: *const I,
    groups: I,
    sizes: *const I,
    compute: cublasComputeType_t,
) -> Result {
    let scalar = scalar_type(compute, [a_type, b_type, c_type])?;
    let (alpha, beta, a, b, c) = (alpha.of(scalar), beta.of(scalar), a.of(a_type), b.of(b_type), c.of(c_type));
    grouped(blas, on_a, on_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, sizes)
}
