//! One worker's part of a product: a block of rows, by a panel of columns one tile wide.
//!
//! It packs a few terms of B, which then stay in the first cache while all the rows go by.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::cell::RefCell;
use std::ops::Range;

use warpline_support::Task;

use super::tile::{Line, PITCH, ROWS, Term, Tile, Vectors};
use super::transpose::{SIDE, columns_of, turn_over};
use crate::div_ceil;
use crate::product::{Nest, count};
use crate::types::*;

/// The most rows of a piece, whose sums fit in the second cache.
pub const HEIGHT: usize = 1056;
/// The most terms that are packed at once.
const DEPTH: i64 = 144;
/// So many rows of sums are finished together, while they are still in the first cache.
const STRIP: usize = 48;
/// How many rows ahead A is fetched.
const AHEAD: usize = 3 * ROWS;

#[derive(Clone, Copy)]
pub struct Pieces {
    pub product: Product,
    /// A multiple of a tile's rows.
    pub height: i64,
    pub vectors: Vectors,
}

/// The offsets of some rows or terms: in A, and in the other matrix that they are in.
#[derive(Default)]
struct Offsets {
    a: Vec<isize>,
    other: Vec<isize>,
}

#[derive(Default)]
struct Room {
    rows: Offsets,
    terms: Offsets,
    fetches: Vec<Term>,
    b: Vec<Line>,
    sums: Vec<Line>,
}

thread_local!(static ROOM: RefCell<Room> = RefCell::default());

impl Offsets {
    fn list(&mut self, nest: &Nest, range: Range<i64>) {
        self.a.clear();
        self.other.clear();
        let (inner, mut next) = (nest[0], range.start);
        let mut rest = next;
        let mut index = nest.map(|axis| (rest % axis.size, rest /= axis.size).0);
        while next < range.end {
            let [a, other] = nest
                .iter()
                .zip(index)
                .fold([0; 2], |[a, other], (axis, i)| [a + i * axis.a, other + i * (axis.b + axis.c)]);
            let run = (inner.size - index[0]).min(range.end - next);
            self.a.extend((0..run).map(|i| (a + i * inner.a) as isize));
            self.other.extend((0..run).map(|i| (other + i * (inner.b + inner.c)) as isize));
            next += run;
            index[0] = 0;
            for (index, axis) in index.iter_mut().zip(nest).skip(1) {
                *index = if *index + 1 == axis.size { 0 } else { *index + 1 };
                if *index > 0 {
                    break;
                }
            }
        }
    }
}

/// The first of a square's worth of adjacent offsets that includes the one at `at`, if there is one.
#[inline]
fn square_at(offsets: &[isize], at: usize) -> Option<usize> {
    let run = offsets[at..].iter().take(SIDE).zip(offsets[at]..).take_while(|(found, wanted)| *found == wanted).count();
    let first = (at + run).checked_sub(SIDE)?;
    offsets[first..at].iter().rev().zip(1..).all(|(offset, back)| offset + back == offsets[at]).then_some(first)
}

/// Copies some terms of a panel of B to lines.
///
/// # Safety
/// They are readable.
#[target_feature(enable = "avx2,fma")]
unsafe fn pack(b: *const f32, terms: &[isize], stride: isize, width: usize, lines: &mut [Line]) {
    let mut term = 0;
    // SAFETY: the caller's promise, and there is a line for each term.
    unsafe {
        while term < terms.len() {
            if let Some(first) = (stride != 1 && width >= SIDE).then(|| square_at(terms, term)).flatten() {
                let to = lines[first..first + SIDE].as_mut_ptr().cast::<f32>();
                for column in (0..width).step_by(SIDE).map(|column| column.min(width - SIDE)) {
                    turn_over(
                        b.offset(terms[first] + column as isize * stride),
                        stride,
                        to.add(column),
                        PITCH as isize,
                    );
                }
                term = first + SIDE;
                continue;
            }
            let (from, to) = (b.offset(terms[term]), &mut lines[term].0[..width]);
            if stride == 1 {
                to.as_mut_ptr().copy_from_nonoverlapping(from, width);
            } else {
                to.iter_mut().zip(0..).for_each(|(to, column)| *to = *from.offset(column * stride));
            }
            term += 1;
        }
    }
}

/// A panel of C.
struct Output {
    c: *mut f32,
    addend: *const f32,
    stride: isize,
    width: usize,
    alpha: f32,
    beta: f32,
    bias: [f32; PITCH],
    /// Results below it become it.
    least: f32,
}

impl Output {
    /// # Safety
    /// The element is writable, and readable in the addend.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn put(&self, at: isize, sum: f32, bias: f32) {
        let mut result = sum.mul_add(self.alpha, bias);
        // SAFETY: the caller's promise.
        unsafe {
            if self.beta != 0.0 {
                result = self.beta.mul_add(*self.addend.offset(at), result);
            }
            *self.c.offset(at) = if result < self.least { self.least } else { result };
        }
    }

    /// The same for a vector.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn put_vector(&self, at: isize, sums: __m256, bias: __m256) {
        let mut results = _mm256_fmadd_ps(sums, _mm256_set1_ps(self.alpha), bias);
        // SAFETY: the caller's promise.
        unsafe {
            if self.beta != 0.0 {
                results = _mm256_fmadd_ps(_mm256_set1_ps(self.beta), _mm256_loadu_ps(self.addend.offset(at)), results);
            }
            // A NaN passes as the second operand.
            _mm256_storeu_ps(self.c.offset(at), _mm256_max_ps(_mm256_set1_ps(self.least), results));
        }
    }

    /// # Safety
    /// These rows are writable, and readable in the addend.
    #[target_feature(enable = "avx2,fma")]
    unsafe fn finish(&self, rows: &[isize], sums: &[Line]) {
        let (mut row, whole) = (0, self.width / SIDE * SIDE);
        // SAFETY: the caller's promise, and a line holds every square that starts in it.
        unsafe {
            while row < rows.len() {
                // An element that is its own addend must be written only once.
                let is_usable = |&first: &usize| first == row || self.beta == 0.0;
                if let Some(first) = (self.stride != 1).then(|| square_at(rows, row)).flatten().filter(is_usable) {
                    let square = sums[first..first + SIDE].as_ptr().cast::<f32>();
                    for left in (0..self.width).step_by(SIDE) {
                        for (column, sums) in (left..self.width).zip(columns_of(square.add(left), PITCH as isize)) {
                            let at = rows[first] + column as isize * self.stride;
                            self.put_vector(at, sums, _mm256_set1_ps(self.bias[column]));
                        }
                    }
                    row = first + SIDE;
                    continue;
                }
                let (line, vectors) = (&sums[row].0, if self.stride == 1 { whole } else { 0 });
                for column in (0..vectors).step_by(SIDE) {
                    let (sums, bias) = (line.as_ptr().add(column), self.bias.as_ptr().add(column));
                    self.put_vector(rows[row] + column as isize, _mm256_loadu_ps(sums), _mm256_loadu_ps(bias));
                }
                for (column, (&sum, &bias)) in line.iter().zip(&self.bias).enumerate().take(self.width).skip(vectors) {
                    self.put(rows[row] + column as isize * self.stride, sum, bias);
                }
                row += 1;
            }
        }
    }
}

impl Task for Pieces {
    unsafe fn run(&self, piece: u64) {
        // SAFETY: the caller's promise, and native code is only queued on a CPU with the features.
        ROOM.with_borrow_mut(|room| unsafe { self.compute(piece as i64, room) });
    }
}

impl Pieces {
    unsafe fn compute(&self, mut piece: i64, room: &mut Room) {
        let (Product { columns, batch, finish, .. }, p) = (self.product, &self.product);
        let mut part = |size: i64, each: i64| {
            let (start, parts) = (piece % div_ceil(size, each) * each, div_ceil(size, each));
            piece /= parts;
            start..size.min(start + each)
        };
        let (panel, block) = (part(columns.size, self.vectors.columns()), part(count(&p.rows), self.height));
        let (split, matrix) = (part(p.splits, 1).start, part(batch.size, 1).start);
        let terms = count(&p.terms) * split / p.splits..count(&p.terms) * (split + 1) / p.splits;
        let width = (panel.end - panel.start) as usize;
        let start = |address: u64, [column, next]: [i64; 2]| {
            (address as *mut f32).wrapping_offset((panel.start * column + matrix * next) as isize)
        };
        let (a, b) = (start(p.a.address, [columns.a, batch.a]), start(p.b.address, [columns.b, batch.b]));
        let mut output = Output {
            c: start(p.c.address, [columns.c, batch.c]).wrapping_offset((split * p.split_stride) as isize),
            addend: start(finish.addend, [columns.c, batch.c]),
            stride: columns.c as isize,
            width,
            alpha: finish.alpha as f32,
            beta: finish.beta as f32,
            bias: [0.0; PITCH],
            least: if finish.has_relu == 0 { f32::NEG_INFINITY } else { 0.0 },
        };
        if finish.bias.address != 0 {
            let (bias, stride) = (start(finish.bias.address, finish.bias_strides), finish.bias_strides[0] as isize);
            // SAFETY: the caller's promise.
            let read = |column: isize| unsafe { *bias.offset(column * stride) };
            output.bias[..width].iter_mut().zip(0..).for_each(|(to, column)| *to = read(column));
        }
        let kernel =
            if p.is_depthwise() { self.vectors.kernel::<true>(width) } else { self.vectors.kernel::<false>(width) };

        room.b.resize(DEPTH as usize, Line([0.0; PITCH]));
        room.sums.resize(HEIGHT, Line([0.0; PITCH]));
        room.rows.list(&p.rows, block);
        let (rows, length) = (&room.rows, terms.end - terms.start);
        let row = |index: usize| a.wrapping_offset(rows.a[index.min(rows.a.len() - 1)]).cast_const();
        let depth = (div_ceil(length, div_ceil(length, DEPTH)) as usize).next_multiple_of(SIDE);
        for first in terms.clone().step_by(depth) {
            let end = terms.end.min(first + depth as i64);
            room.terms.list(&p.terms, first..end);
            room.fetches.clear();
            let wanted =
                |(index, &offset)| Term { offset, wanted: offset + (index % ROWS) as isize * p.rows[0].a as isize };
            room.fetches.extend(room.terms.a.iter().enumerate().map(wanted));
            // SAFETY: the caller's promise.
            unsafe { pack(b, &room.terms.other, columns.b as isize, width, &mut room.b) };
            for (top, strip) in (0..).step_by(STRIP).zip(rows.other.chunks(STRIP)) {
                let sums = &mut room.sums[if length as usize <= depth { 0 } else { top }..]
                    [..strip.len().next_multiple_of(ROWS)];
                for (top, lines) in (top..).step_by(ROWS).zip(sums.as_chunks_mut().0) {
                    let (rows, ahead) = (from_fn(|index| row(top + index)), row(top + AHEAD));
                    let tile = Tile { rows, ahead, terms: &room.fetches, b: &room.b, adds: first > terms.start };
                    // SAFETY: the caller's promise. The A of a depthwise product is a copy, with room after it.
                    unsafe { kernel(&tile, lines) };
                }
                if end == terms.end {
                    // SAFETY: the caller's promise, and no other piece has this part of C.
                    unsafe { output.finish(strip, sums) };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The programs that test cuDNN only meet the widest vectors that their machine has.
    #[test]
    fn narrow_vectors_give_the_same_sums() {
        let (rows, columns, terms) = (29, 21, 300);
        let [a, b] = [rows, columns].map(|size| Vec::from_iter((0..size * terms).map(|i| (i * size % 13 - 6) as f32)));
        let mut c = vec![f32::NAN; (rows * columns) as usize];
        let one = Axis { size: 1, ..Axis::default() };
        let floats = |address: *const f32| Memory { address: address as u64, element: CUDA_R_32F };
        let product = Product {
            a: floats(a.as_ptr()),
            b: floats(b.as_ptr()),
            c: floats(c.as_mut_ptr()),
            rows: [Axis { size: rows, a: terms, b: 0, c: 1 }, one, one, one],
            terms: [Axis { size: terms, a: 1, b: 1, c: 0 }, one, one, one],
            columns: Axis { size: columns, a: 0, b: terms, c: rows },
            batch: one,
            splits: 1,
            finish: Finish { alpha: 1.0, ..Finish::default() },
            ..Product::default()
        };
        // SAFETY: the matrices have these sizes.
        (0..4).for_each(|piece| unsafe { Pieces { product, height: 18, vectors: Vectors::Avx2 }.run(piece) });
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let expected = b.chunks(terms as usize).flat_map(|b| a.chunks(terms as usize).map(move |a| dot(a, b)));
        assert_eq!(c, expected.collect::<Vec<f32>>());
    }
}
