//! One worker's part of a product.

use std::ops::Range;

use num_complex::{Complex32, Complex64};
use num_traits::Num;
use warpline_abi::*;

use crate::cpu;
use crate::matrix::{Matrix, Room, copy};

/// The most rows and columns of sums that are kept aside at once.
const KEPT: [usize; 2] = [3072, 768];
/// The rows and terms of A that are widened at once, which fit in the second cache.
const WIDENED: [usize; 2] = [192, 512];
/// The most columns of a thin product.
pub const THIN: usize = 8;
/// A float holds the sum of so many products of bytes exactly.
const EXACT_TERMS: usize = 1024;

/// A type that sums are computed in.
pub trait Number: Num + Copy + 'static {
    const ELEMENT: cudaDataType;
}

macro_rules! number {
    ($($ty:ty: $element:ident),*) => {$(
        impl Number for $ty {
            const ELEMENT: cudaDataType = $element;
        }
    )*};
}

number!(f32: CUDA_R_32F, f64: CUDA_R_64F, Complex32: CUDA_C_32F, Complex64: CUDA_C_64F);

/// D = alpha A B + beta C.
#[derive(Clone, Copy)]
pub struct Product {
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub d: Matrix,
    /// m, n and k.
    pub sizes: [usize; 3],
}

fn blocks(size: usize, block: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size).step_by(block).map(move |start| start..size.min(start + block))
}

/// Visits the places in a matrix in the order of its elements.
#[inline(always)]
fn each_place(matrix: Matrix, [m, n]: [usize; 2], mut visit: impl FnMut(usize, usize)) {
    if matrix.lies_by_rows() {
        (0..m).for_each(|i| (0..n).for_each(|j| visit(i, j)));
    } else {
        (0..n).for_each(|j| (0..m).for_each(|i| visit(i, j)));
    }
}

impl Product {
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let (Self { a, b, c, d, sizes }, i, j) = (self, rows.start, columns.start);
        Self {
            a: a.from(i, 0),
            b: b.from(0, j),
            c: c.from(i, j),
            d: d.from(i, j),
            sizes: [rows.len(), columns.len(), sizes[2]],
        }
    }

    fn terms(self, terms: Range<usize>) -> Self {
        let sizes = [self.sizes[0], self.sizes[1], terms.len()];
        Self { a: self.a.from(0, terms.start), b: self.b.from(terms.start, 0), sizes, ..self }
    }

    pub fn transposed(self) -> Self {
        let ([a, b, c, d], [m, n, k]) = ([self.b, self.a, self.c, self.d].map(Matrix::transposed), self.sizes);
        Self { a, b, c, d, sizes: [n, m, k] }
    }

    /// Computes it in this thread, with alpha and beta of the type of the sums. C may be D.
    ///
    /// # Safety
    /// The matrices are allocated, nothing else is using D, there are terms, and [`crate::is_available`] holds.
    pub unsafe fn compute<T: Number>(self, scalars: [T; 2]) {
        let product = if self.d.lies_by_rows() { self.transposed() } else { self };
        let (Self { a, d, sizes: [m, n, k], .. }, mut room) = (product, Room::default());
        // The kernels transpose A as they pack it, which costs more than a few columns of sums do.
        let by_rows = a.lies_by_rows() && (THIN + 1..=64).contains(&n) && m > 2 * n && k >= 128;
        let is_direct = d.element == T::ELEMENT && d.strides[0] == 1 && !by_rows;
        let [height, width] = if is_direct { [m.max(1), n.max(1)] } else { KEPT };
        for (rows, columns) in
            blocks(n, width).flat_map(|columns| blocks(m, height).map(move |rows| (rows, columns.clone())))
        {
            let (size, part) = ([rows.len(), columns.len()], product.part(rows, columns));
            let sums = if is_direct { part.d } else { room.matrix(T::ELEMENT, size, by_rows) };
            // SAFETY: the caller's promise.
            unsafe {
                Self { d: sums, ..part }.sum(scalars);
                if !is_direct {
                    copy(sums, part.d, size);
                }
            }
        }
    }

    /// The same, for a D of the type of the sums. A factor of zero means that its matrices are not read.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
    unsafe fn sum<T: Number>(self, [alpha, beta]: [T; 2]) {
        let Self { c, d, sizes: [m, n, k], .. } = self;
        let is_integral = self.a.element == CUDA_R_8I && T::ELEMENT == CUDA_R_64F;
        // SAFETY: the caller's promise.
        unsafe {
            if beta.is_zero() && (alpha.is_zero() || is_integral) {
                each_place(d, [m, n], |i, j| d.at::<T>(i, j).write(T::zero()));
            }
            if !beta.is_zero() && c != d {
                copy(c, d, [m, n]);
            }
            if !beta.is_zero() && !beta.is_one() {
                each_place(d, [m, n], |i, j| *d.at::<T>(i, j) = beta * *d.at::<T>(i, j));
            }
            if alpha.is_zero() {
                return;
            }
            if !is_integral {
                return self.add(alpha, !beta.is_zero());
            }
            let (alpha, mut room) = (std::mem::transmute_copy::<T, f64>(&alpha), Room::default());
            let floats = room.matrix(CUDA_R_32F, [m, n], d.lies_by_rows());
            for terms in blocks(k, EXACT_TERMS) {
                Self { d: floats, ..self.terms(terms) }.add(1.0_f32, false);
                each_place(d, [m, n], |i, j| *d.at::<f64>(i, j) += alpha * f64::from(*floats.at::<f32>(i, j)));
            }
        }
    }

    /// D = alpha A B, plus what D had if it `keeps` that.
    unsafe fn add<T: Number>(self, alpha: T, keeps: bool) {
        // SAFETY: the caller's promise, and the type has been compared.
        #[cfg(target_arch = "x86_64")]
        if T::ELEMENT == CUDA_R_32F && unsafe { cpu::thin::add(self, std::mem::transmute_copy(&alpha), keeps) } {
            return;
        }
        let is_ready = |matrix: Matrix| matrix.element == T::ELEMENT && matrix.strides.contains(&1);
        let ready = |room: &mut Room, matrix: Matrix, size| match is_ready(matrix) {
            true => matrix,
            // SAFETY: the caller's promise.
            false => unsafe { room.copy_of(matrix, T::ELEMENT, size, matrix.lies_by_rows()) },
        };
        let (Self { sizes: [m, n, k], .. }, mut rooms) = (self, [Room::default(), Room::default()]);
        let [height, depth] = if is_ready(self.a) && is_ready(self.b) { [m, k] } else { WIDENED };
        let width = if is_ready(self.b) { n } else { KEPT[1] };
        for (columns, terms) in
            blocks(n, width).flat_map(|columns| blocks(k, depth).map(move |terms| (columns.clone(), terms)))
        {
            let (keeps, slab) = (keeps || terms.start > 0, self.part(0..m, columns).terms(terms));
            let [_, n, k] = slab.sizes;
            let slab = Self { b: ready(&mut rooms[1], slab.b, [k, n]), ..slab };
            for rows in blocks(m, height) {
                let part = slab.part(rows, 0..n);
                let part = Self { a: ready(&mut rooms[0], part.a, [part.sizes[0], k]), ..part };
                // SAFETY: the caller's promise.
                unsafe { cpu::multiply(if part.d.lies_by_rows() { part.transposed() } else { part }, alpha, keeps) };
            }
        }
    }
}
