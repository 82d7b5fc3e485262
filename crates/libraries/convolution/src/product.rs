//! Products of matrices that are views of tensors.
//!
//! An `Axis` has a size, and a stride in each of A, B and C. For each matrix of a batch, row and column, a `Product` sums
//! A times B over the terms, and puts in C what `Finish` makes of that. Rows and terms are nests of four axes, the
//! fastest first. B is the same for every row. So is A for every column, unless the product is *depthwise*.
//!
//! The terms may be cut into `splits`, each of which has a C of its own.

use std::array::from_fn;

use warpline_client::Result;
use warpline_support::Shape;

use crate::types::*;
use crate::{Queue, div_ceil};

/// The side of a block's tile, and its threads.
const TILE: i64 = 64;
const THREADS: i64 = 256;
/// So many blocks fill a GPU.
const ENOUGH_BLOCKS: i64 = 1024;
/// Fewer terms are not worth a split of their own.
const FEWEST_TERMS: i64 = 256;

pub type Nest = [Axis; 4];

/// Orders axes by a stride, and merges those that continue each other.
pub fn nest(mut axes: Nest, stride: fn(&Axis) -> i64) -> Nest {
    axes.sort_by_key(|axis| stride(axis).abs());
    let mut merged: Vec<Axis> = Vec::new();
    for axis in axes.into_iter().filter(|axis| axis.size != 1) {
        let continues =
            |last: &&mut Axis| [last.a, last.b, last.c].map(|it| it * last.size) == [axis.a, axis.b, axis.c];
        match merged.last_mut().filter(continues) {
            Some(last) => last.size *= axis.size,
            None => merged.push(axis),
        }
    }
    from_fn(|index| merged.get(index).copied().unwrap_or(Axis { size: 1, ..Axis::default() }))
}

pub fn count(nest: &Nest) -> i64 {
    nest.iter().map(|axis| axis.size).product()
}

impl Product {
    pub(crate) fn is_depthwise(&self) -> bool {
        self.columns.a != 0
    }

    /// The kernel that suits it, and the blocks for one split.
    fn kernel(&self) -> (&'static str, i64) {
        let (rows, columns) = (count(&self.rows), self.columns.size);
        if self.is_depthwise() || columns < 8 {
            ("direct", div_ceil(rows * columns * self.batch.size, THREADS))
        } else {
            ("tiled", div_ceil(rows, TILE) * div_ceil(columns, TILE) * self.batch.size)
        }
    }

    /// How many splits would keep the device busy.
    pub(crate) fn best_splits(&self, queue: Queue) -> i64 {
        let wanted = match queue {
            #[cfg(target_arch = "x86_64")]
            _ if queue.is_native() => crate::native::splits(self, queue),
            _ => ENOUGH_BLOCKS / self.kernel().1,
        };
        wanted.min(count(&self.terms) / FEWEST_TERMS).max(1)
    }

    pub(crate) fn launch(self, queue: Queue) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        if queue.is_native() {
            return crate::native::multiply(self, queue);
        }
        let (kernel, blocks) = self.kernel();
        let shape = Shape::blocks([blocks as u64, self.splits as u64, 1], [THREADS as u32, 1]);
        queue.launch(kernel, &[self.a, self.b, self.c], shape, &self)
    }
}
