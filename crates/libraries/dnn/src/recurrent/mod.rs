//! Recurrent layers.
//!
//! Inside a call, a sequence is a matrix with a row for each step of each member of the batch, padding included. Each
//! direction of each layer is a *pass*, which multiplies all its inputs at once and then takes a step at a time.

pub mod calls;
pub mod network;
mod pass;
mod reserve;
pub mod sequences;

use std::ops::Range;

use crate::arguments::Data;
use crate::tensor::Tensor;
use crate::types::*;
use crate::walk::ABSENT;

/// Lays out matrices one after another.
struct Shelf {
    element: cudnnDataType_t,
    start: u64,
    bytes: i64,
}

impl Shelf {
    fn new(element: cudnnDataType_t, Data(start): Data) -> Self {
        Self { element, start, bytes: 0 }
    }

    /// The next, or nothing if it would be empty.
    fn take(&mut self, rows: i64, columns: i64) -> Tensor {
        if rows == 0 || columns == 0 {
            return ABSENT;
        }
        let mut matrix = Tensor { address: self.start + self.bytes as u64, element: self.element, rank: 2, ..ABSENT };
        matrix.sizes[..2].copy_from_slice(&[rows, columns]);
        matrix = matrix.packed([1, 0]);
        self.bytes += matrix.bytes();
        matrix
    }
}

impl Tensor {
    fn rows(self, rows: Range<i64>) -> Self {
        self.part(0, rows)
    }

    fn columns(self, columns: Range<i64>) -> Self {
        self.part(1, columns)
    }

    fn is_absent(&self) -> bool {
        self.rank == 0
    }

    /// The same without its first axis, at an index of that.
    fn matrix(self, index: i64) -> Self {
        let mut matrix = self.part(0, index..index + 1);
        matrix.sizes.rotate_left(1);
        matrix.strides.rotate_left(1);
        Self { rank: self.rank.saturating_sub(1), ..matrix }
    }
}
