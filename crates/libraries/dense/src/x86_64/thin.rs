//! Products in floats with only a few columns or rows. Reading the large factor takes all their time, so it is read
//! once, where it lies, and widened in registers.

use std::arch::x86_64::*;
use std::array::from_fn;

use half::{bf16, f16};
use warpline_abi::*;

use super::Narrow;
use crate::matrix::{Matrix, Room};
use crate::product::{Product, THIN};

/// The most rows whose sums are kept at once, which fit in the first cache.
const HEIGHT: usize = 4096;

/// D = alpha A B, plus what D had if it `keeps` that. Says whether the product was one for this.
///
/// # Safety
/// As for [`Product::compute`], and D holds floats.
pub unsafe fn add(product: Product, alpha: f32, keeps: bool) -> bool {
    let product = if product.sizes[0] < product.sizes[1] { product.transposed() } else { product };
    let Product { a, b, d, sizes: [m, n, k], .. } = product;
    let has_rows = a.strides[1] == 1 && k >= 8 && (a.strides[0] != 1 || m == 1);
    // The general kernels read columns of floats in place too.
    let has_columns = a.strides[0] == 1 && m >= 8 && (n <= 2 || a.element != CUDA_R_32F);
    if n > THIN || !has_rows && !has_columns {
        return false;
    }
    let mut room = Room::default();
    // SAFETY: the caller's promise.
    unsafe {
        let b =
            if b.element == CUDA_R_32F && b.strides[0] == 1 { b } else { room.copy_of(b, CUDA_R_32F, [k, n], false) };
        let thin = Thin { a, b, d, sizes: [m, n, k], alpha, keeps };
        match a.element {
            CUDA_R_16F => thin.run::<f16>(has_rows),
            CUDA_R_16BF => thin.run::<bf16>(has_rows),
            CUDA_R_8I => thin.run::<i8>(has_rows),
            _ => thin.run::<f32>(has_rows),
        }
    }
    true
}

/// A product whose B has contiguous columns of floats. Its methods have the contract of [`add`].
struct Thin {
    a: Matrix,
    b: Matrix,
    d: Matrix,
    sizes: [usize; 3],
    alpha: f32,
    keeps: bool,
}

impl Thin {
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn run<E: Narrow>(&self, has_rows: bool) {
        let [m, n, _] = self.sizes;
        // SAFETY: the caller's promise.
        unsafe {
            if !has_rows {
                let height = (HEIGHT / n).next_multiple_of(8);
                return (0..m).step_by(height).for_each(|i| self.columns::<E>(i, height.min(m - i)));
            }
            for i in (0..m).step_by(4) {
                for j in (0..n).step_by(3) {
                    match n - j {
                        1 => self.rows::<E, 1>(i, j),
                        2 => self.rows::<E, 2>(i, j),
                        _ => self.rows::<E, 3>(i, j),
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, i: usize, j: usize, sum: f32) {
        let element = self.d.at::<f32>(i, j);
        // SAFETY: the caller's promise.
        unsafe { *element = self.alpha * sum + if self.keeps { *element } else { 0.0 } };
    }

    /// Four rows of A times `N` columns of B.
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn rows<E: Narrow, const N: usize>(&self, i: usize, j: usize) {
        let [m, _, k] = self.sizes;
        let rows: [*mut E; 4] = from_fn(|row| self.a.at((i + row).min(m - 1), 0));
        let columns: [*mut f32; N] = from_fn(|column| self.b.at(0, j + column));
        let (mut sums, whole) = ([[_mm256_setzero_ps(); N]; 4], k / 8 * 8);
        // SAFETY: the caller's promise.
        unsafe {
            for l in (0..whole).step_by(8) {
                let factors = columns.map(|column| f32::eight(column.add(l)));
                for (row, sums) in rows.iter().zip(&mut sums) {
                    let terms = E::eight(row.add(l));
                    for (sum, factor) in sums.iter_mut().zip(factors) {
                        *sum = _mm256_fmadd_ps(terms, factor, *sum);
                    }
                }
            }
            for column in 0..N {
                let pairs = [0, 2].map(|row| _mm256_hadd_ps(sums[row][column], sums[row + 1][column]));
                let halves: [[f32; 4]; 2] = std::mem::transmute(_mm256_hadd_ps(pairs[0], pairs[1]));
                for row in 0..4.min(m - i) {
                    let rest: f32 = (whole..k).map(|l| (*rows[row].add(l)).into() * *columns[column].add(l)).sum();
                    self.store(i + row, j + column, halves[0][row] + halves[1][row] + rest);
                }
            }
        }
    }

    /// So many rows of A times B, eight of its columns at a time.
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn columns<E: Narrow>(&self, i: usize, height: usize) {
        let [_, n, k] = self.sizes;
        let (mut vectors, pitch) = (vec![_mm256_setzero_ps(); height.div_ceil(8) * n], height.div_ceil(8));
        // SAFETY: the caller's promise.
        unsafe {
            for l in (0..k / 8).map(|group| 8 * group) {
                let columns: [*mut E; 8] = from_fn(|column| self.a.at(i, l + column));
                for (j, sums) in vectors.chunks_mut(pitch).enumerate() {
                    let factors: [_; 8] = from_fn(|term| _mm256_set1_ps(*self.b.at(l + term, j)));
                    for (step, kept) in sums[..height / 8].iter_mut().enumerate() {
                        let mut sum = *kept;
                        for (column, factor) in columns.into_iter().zip(factors) {
                            sum = _mm256_fmadd_ps(E::eight(column.add(8 * step)), factor, sum);
                        }
                        *kept = sum;
                    }
                }
            }
            for (j, sums) in vectors.chunks(pitch).enumerate() {
                for (row, sum) in std::slice::from_raw_parts(sums.as_ptr().cast::<f32>(), height).iter().enumerate() {
                    let left = if row < height / 8 * 8 { k / 8 * 8..k } else { 0..k };
                    let rest: f32 = left.map(|l| (*self.a.at::<E>(i + row, l)).into() * *self.b.at::<f32>(l, j)).sum();
                    self.store(i + row, j, sum + rest);
                }
            }
        }
    }
}
