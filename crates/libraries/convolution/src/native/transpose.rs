//! Turns a square of floats over in registers.

use std::arch::x86_64::*;

pub const SIDE: usize = 8;

#[inline]
#[target_feature(enable = "avx2")]
pub fn transposed([a, b, c, d, e, f, g, h]: [__m256; SIDE]) -> [__m256; SIDE] {
    // Within each half of the vectors.
    let quarter = |a, b, c, d| {
        let (ab, cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
        let (high_ab, high_cd) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
        [
            _mm256_shuffle_ps::<0x44>(ab, cd),
            _mm256_shuffle_ps::<0xee>(ab, cd),
            _mm256_shuffle_ps::<0x44>(high_ab, high_cd),
            _mm256_shuffle_ps::<0xee>(high_ab, high_cd),
        ]
    };
    let (top, bottom) = (quarter(a, b, c, d), quarter(e, f, g, h));
    let low = |i: usize| _mm256_permute2f128_ps::<0x20>(top[i], bottom[i]);
    let high = |i: usize| _mm256_permute2f128_ps::<0x31>(top[i], bottom[i]);
    [low(0), low(1), low(2), low(3), high(0), high(1), high(2), high(3)]
}

/// The columns of a square whose rows start a stride apart.
///
/// # Safety
/// The square is readable.
#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn columns_of(square: *const f32, stride: isize) -> [__m256; SIDE] {
    // SAFETY: the caller's promise.
    let row = |i: isize| unsafe { _mm256_loadu_ps(square.offset(i * stride)) };
    transposed([row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)])
}

/// Copies a square's columns to the rows of another.
///
/// # Safety
/// The first is readable and the second writable.
#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn turn_over(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
    // SAFETY: the caller's promise.
    unsafe {
        for (i, column) in columns_of(from, from_stride).into_iter().enumerate() {
            _mm256_storeu_ps(to.offset(i as isize * to_stride), column);
        }
    }
}
