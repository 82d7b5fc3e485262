//! The inner loops on Arm.

use half::f16;

use crate::{Number, Product};

/// Whether this CPU has the instructions that products need.
pub fn is_available() -> bool {
    true
}

/// # Safety
/// There are eight of each.
#[inline(always)]
pub unsafe fn widen_eight<T: Into<f32>>(from: *const T, to: *mut f32) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<[f32; 8]>().write(from.cast::<[T; 8]>().read().map(T::into)) }
}

/// # Safety
/// Likewise.
#[inline(always)]
pub unsafe fn halve_eight(from: *const f32, to: *mut f16) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<[f16; 8]>().write(from.cast::<[f32; 8]>().read().map(f16::from_f32)) }
}

/// D = alpha A B, plus what D had if it `keeps` that.
///
/// # Safety
/// As for [`Product::compute`]. The matrices hold `T`, each has contiguous rows or columns, and D its columns.
pub unsafe fn multiply<T: Number>(product: Product, alpha: T, keeps: bool) {
    let Product { a, b, d, sizes: [m, n, k], .. } = product;
    let [[a_down, a_across], [b_down, b_across], [_, d_across]] =
        [a, b, d].map(|it| it.strides.map(|stride| stride as isize));
    #[rustfmt::skip]
    // SAFETY: the caller's promise.
    unsafe {
        gemm::gemm(
            m, n, k, d.address as *mut T, d_across, 1, keeps,
            a.address as _, a_across, a_down, b.address as _, b_across, b_down,
            T::one(), alpha, false, a.is_conjugate, b.is_conjugate, gemm::Parallelism::None,
        )
    };
}
