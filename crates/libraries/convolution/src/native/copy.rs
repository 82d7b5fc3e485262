//! One worker's part of a transfer.

use warpline_support::Task;

use super::transpose::{SIDE, turn_over};
use crate::types::*;

/// A transfer in pieces of so many planes, which its two closest spans make.
#[derive(Clone, Copy)]
pub struct Planes {
    pub transfer: Transfer,
    pub each: i64,
    pub planes: i64,
}

impl Span {
    fn holds(&self, index: i64) -> bool {
        (self.first..self.end).contains(&index)
    }
}

impl Task for Planes {
    unsafe fn run(&self, piece: u64) {
        let (transfer, first) = (&self.transfer, piece as i64 * self.each);
        for mut plane in first..self.planes.min(first + self.each) {
            let (mut from, mut to) = (transfer.from.address as *const f32, transfer.to.address as *mut f32);
            let mut is_inside = true;
            for span in &transfer.spans[2..] {
                let index = plane % span.size;
                from = from.wrapping_offset((index * span.from) as isize);
                to = to.wrapping_offset((index * span.to) as isize);
                is_inside &= span.holds(index);
                plane /= span.size;
            }
            // SAFETY: the caller's promise, and native code is only queued on a CPU with these features.
            unsafe { transfer.plane(from, to, is_inside) };
        }
    }
}

impl Transfer {
    /// # Safety
    /// The plane is writable at `to`, and its part of the source is readable.
    #[target_feature(enable = "avx2,fma")]
    unsafe fn plane(&self, from: *const f32, to: *mut f32, is_inside: bool) {
        let ([inner, outer, ..], side) = (self.spans, SIDE as i64);
        let is_plain = self.copies == 1 && self.alpha == 1.0 && self.beta == 0.0;
        let turns = is_plain && is_inside && inner.to == 1 && outer.from == 1 && inner.first == 0 && inner.end >= side;
        let place = |line: i64, index: i64| {
            let source = from.wrapping_offset((line * outer.from + index * inner.from) as isize);
            (source, to.wrapping_offset((line * outer.to + index * inner.to) as isize))
        };
        let (mut line, mut turned_lines) = (0, 0);
        while line < outer.size {
            if turns && line >= turned_lines && outer.holds(line) && outer.end - outer.first >= side {
                // The last squares overlap those before them.
                let top = line.min(outer.end - side);
                for index in (0..inner.end).step_by(SIDE) {
                    let (from, to) = place(top, index.min(inner.end - side));
                    // SAFETY: the square is inside both planes.
                    unsafe { turn_over(from, inner.from as isize, to, outer.to as isize) };
                }
                turned_lines = top + side;
            }
            let (from, to) = place(line, 0);
            let span = match () {
                () if line < turned_lines => Span { size: inner.size - inner.end, first: 0, end: 0, ..inner },
                () if is_inside && outer.holds(line) => inner,
                () => Span { first: 0, end: 0, ..inner },
            };
            // SAFETY: the caller's promise.
            unsafe { self.line(from, to.offset((inner.size - span.size) as isize), span, is_plain) };
            line += 1;
        }
    }

    /// # Safety
    /// As for a plane.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn line(&self, from: *const f32, to: *mut f32, span: Span, is_plain: bool) {
        let [size, first, end] = [span.size, span.first, span.end].map(|index| index as isize);
        // SAFETY: the caller's promise.
        unsafe {
            if span.to == 1 && self.beta == 0.0 && (self.copies == 0 || first >= end) {
                return to.write_bytes(0, size as usize);
            }
            if is_plain && span.from == 1 && span.to == 1 {
                to.write_bytes(0, first as usize);
                to.offset(first).copy_from_nonoverlapping(from.wrapping_offset(first), (end - first) as usize);
                return to.offset(end).write_bytes(0, (size - end) as usize);
            }
            for index in 0..size {
                let (from, to) =
                    (from.wrapping_offset(index * span.from as isize), to.offset(index * span.to as isize));
                let copies = if (first..end).contains(&index) { self.copies } else { 0 };
                let sum = (0..copies).fold(0.0, |sum, copy| sum + *from.offset((copy * self.copy_stride) as isize));
                *to = self.alpha as f32 * sum + if self.beta == 0.0 { 0.0 } else { self.beta as f32 * *to };
            }
        }
    }
}
