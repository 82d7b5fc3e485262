//! The innermost loop: a few rows by a few vectors of sums, which stay in registers.

use std::arch::is_x86_feature_detected;
use std::arch::x86_64::*;

pub const ROWS: usize = 6;
/// The floats in a row of packed B, or of sums.
pub const PITCH: usize = 64;

#[repr(align(64))]
#[derive(Clone, Copy)]
pub struct Line(pub [f32; PITCH]);

/// Where a term is in a row of A, and something near it that a later tile will want.
#[derive(Clone, Copy)]
pub struct Term {
    pub offset: isize,
    pub wanted: isize,
}

pub struct Tile<'a> {
    pub rows: [*const f32; ROWS],
    /// The first row of that later tile.
    pub ahead: *const f32,
    pub terms: &'a [Term],
    pub b: &'a [Line],
    /// Whether the sums hold earlier terms.
    pub adds: bool,
}

/// # Safety
/// The CPU has the vectors, and each term of each row is readable: in a depthwise product, whole vectors from there.
pub type Kernel = unsafe fn(&Tile, &mut [Line; ROWS]);

macro_rules! kernel {
    ($name:ident, $features:literal, $lanes:literal, $splat:ident, $load:ident, $store:ident, $add:ident, $fma:ident) => {
        #[target_feature(enable = $features)]
        unsafe fn $name<const VECTORS: usize, const IS_DEPTHWISE: bool>(tile: &Tile, lines: &mut [Line; ROWS]) {
            let mut sums = [[$splat(0.0); VECTORS]; ROWS];
            // SAFETY: the caller's promise, and a line holds the vectors.
            unsafe {
                for (term, b) in tile.terms.iter().zip(tile.b) {
                    _mm_prefetch::<_MM_HINT_T0>(tile.ahead.wrapping_offset(term.wanted).cast());
                    for (row, sums) in tile.rows.iter().zip(&mut sums) {
                        let a = row.wrapping_offset(term.offset);
                        for (v, sum) in sums.iter_mut().enumerate() {
                            let a = if IS_DEPTHWISE { $load(a.add(v * $lanes)) } else { $splat(*a) };
                            *sum = $fma(a, $load(b.0.as_ptr().add(v * $lanes)), *sum);
                        }
                    }
                }
                for (line, sums) in lines.iter_mut().zip(sums) {
                    for (v, sum) in sums.into_iter().enumerate() {
                        let at = line.0.as_mut_ptr().add(v * $lanes);
                        $store(at, if tile.adds { $add(sum, $load(at)) } else { sum });
                    }
                }
            }
        }
    };
}

kernel!(avx2, "avx2,fma", 8, _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_add_ps, _mm256_fmadd_ps);
kernel!(avx512, "avx512f", 16, _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_add_ps, _mm512_fmadd_ps);

#[derive(Clone, Copy)]
pub enum Vectors {
    Avx2,
    Avx512,
}

impl Vectors {
    pub fn widest() -> Self {
        if is_x86_feature_detected!("avx512f") { Self::Avx512 } else { Self::Avx2 }
    }

    /// The most that a tile has.
    pub fn columns(self) -> i64 {
        match self {
            Self::Avx2 => 16,
            Self::Avx512 => 64,
        }
    }

    /// The kernel for a tile with so many columns.
    pub fn kernel<const IS_DEPTHWISE: bool>(self, columns: usize) -> Kernel {
        match (self, columns) {
            (_, ..=8) => avx2::<1, IS_DEPTHWISE>,
            (Self::Avx2, _) => avx2::<2, IS_DEPTHWISE>,
            (Self::Avx512, ..=16) => avx512::<1, IS_DEPTHWISE>,
            (Self::Avx512, ..=32) => avx512::<2, IS_DEPTHWISE>,
            (Self::Avx512, ..=48) => avx512::<3, IS_DEPTHWISE>,
            (Self::Avx512, _) => avx512::<4, IS_DEPTHWISE>,
        }
    }
}
