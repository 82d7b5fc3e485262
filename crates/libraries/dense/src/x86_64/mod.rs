//! The inner loops on x86-64.

pub mod thin;

use std::arch::x86_64::*;
use std::ptr::null;

use half::{bf16, f16};
use private_gemm_x86::{Accum, DType, DstKind, IType, InstrSet, gemm};
use warpline_abi::*;

use crate::{Number, Product};

/// Whether this CPU has the instructions that products need.
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// A type that widens to a float exactly.
pub trait Narrow: Copy + Into<f32> {
    /// Reads eight.
    ///
    /// # Safety
    /// They are there, and the CPU has AVX2 and F16C.
    unsafe fn eight(from: *const Self) -> __m256;
}

macro_rules! narrow {
    ($($ty:ty: |$from:ident| $eight:expr;)*) => {$(
        impl Narrow for $ty {
            #[inline(always)]
            unsafe fn eight($from: *const Self) -> __m256 {
                // SAFETY: the caller's promise.
                unsafe { $eight }
            }
        }
    )*};
}

narrow! {
    f32: |from| _mm256_loadu_ps(from);
    f16: |from| _mm256_cvtph_ps(_mm_loadu_si128(from.cast()));
    bf16: |from| _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())), 16));
    i8: |from| _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast())));
}

/// # Safety
/// There are eight of each, and [`is_available`] holds.
#[inline(always)]
pub unsafe fn widen_eight<T: Narrow>(from: *const T, to: *mut f32) {
    // SAFETY: the caller's promise.
    unsafe { _mm256_storeu_ps(to, T::eight(from)) }
}

/// # Safety
/// Likewise.
#[inline(always)]
pub unsafe fn halve_eight(from: *const f32, to: *mut f16) {
    // SAFETY: the caller's promise.
    unsafe { _mm_storeu_si128(to.cast(), _mm256_cvtps_ph(f32::eight(from), _MM_FROUND_TO_NEAREST_INT)) }
}

/// D = alpha A B, plus what D had if it `keeps` that.
///
/// # Safety
/// As for [`Product::compute`]. The matrices hold `T`, each has contiguous rows or columns, and D its columns.
pub unsafe fn multiply<T: Number>(product: Product, alpha: T, keeps: bool) {
    let Product { a, b, d, sizes: [m, n, k], .. } = product;
    let [[a_down, a_across], [b_down, b_across], [_, d_across]] =
        [a, b, d].map(|it| it.strides.map(|stride| stride as isize));
    let vectors = if is_x86_feature_detected!("avx512f") { InstrSet::Avx512 } else { InstrSet::Avx256 };
    let kind = match T::ELEMENT {
        CUDA_R_32F => DType::F32,
        CUDA_R_64F => DType::F64,
        CUDA_C_32F => DType::C32,
        _ => DType::C64,
    };
    // It tells how D lies from its strides, even if D is one column.
    let (d_across, keeps) =
        (if n == 1 { m as isize } else { d_across }, if keeps { Accum::Add } else { Accum::Replace });
    #[rustfmt::skip]
    // SAFETY: the caller's promise.
    unsafe {
        gemm(
            kind, IType::U64, vectors, m, n, k,
            d.address as _, 1, d_across, null(), null(), DstKind::Full, keeps,
            a.address as _, a_down, a_across, a.is_conjugate, null(), 0,
            b.address as _, b_down, b_across, b.is_conjugate, (&raw const alpha).cast(), 1,
        )
    };
}
