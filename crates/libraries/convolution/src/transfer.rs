//! Copies that pad, convert, rearrange and sum.
//!
//! Each element of a `Transfer`'s target becomes beta times itself, plus alpha times the sum of so many copies of the
//! source. Only the indices from `first` to `end` of each span are in the source: it is 0 elsewhere.

use std::array::from_fn;

use warpline_client::Result;
use warpline_support::Shape;

use crate::types::*;
use crate::{Queue, Tensor, div_ceil};

impl Span {
    fn is_whole(&self) -> bool {
        self.first <= 0 && self.end >= self.size
    }
}

impl Transfer {
    /// A copy whose first element is at `origin` in the source, or where that would be.
    pub(crate) fn new(from: Tensor, origin: [i64; 3], to: Tensor) -> Self {
        let mut spans: Vec<Span> = Vec::new();
        for axis in to.order() {
            let (size, start) = (to.sizes[axis], if axis < 2 { 0 } else { origin[axis - 2] });
            let [first, end] = [-start, from.sizes[axis] - start].map(|edge| edge.clamp(0, size));
            let span = Span { size, from: from.strides[axis], to: to.strides[axis], first, end };
            let continues = |last: &Span| [last.from, last.to].map(|stride| stride * last.size) == [span.from, span.to];
            match spans.last_mut().filter(|last| last.is_whole() && continues(last)) {
                Some(last) => {
                    *last = Span { size: size * last.size, first: first * last.size, end: end * last.size, ..*last }
                }
                None => spans.push(span),
            }
        }
        let spans = from_fn(|axis| spans.get(axis).copied().unwrap_or(Span { size: 1, end: 1, ..Span::default() }));
        Self { from: from.from(origin).memory(), to: to.memory(), spans, copies: 1, alpha: 1.0, ..Self::default() }
    }

    pub(crate) fn copy(from: Tensor, to: Tensor) -> Self {
        Self::new(from, [0; 3], to)
    }

    pub(crate) fn launch(self, queue: Queue) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        if queue.is_native() && [self.from.element, self.to.element] == [CUDA_R_32F; 2] {
            return crate::native::transfer(self, queue);
        }
        let lines: i64 = self.spans[1..].iter().map(|span| span.size).product();
        let blocks = div_ceil(lines * div_ceil(self.spans[0].size, TRANSFER_CHUNK.into()), 8);
        queue.launch("transfer", &[self.from, self.to], Shape::blocks([blocks as u64, 1, 1], [32, 8]), &self)
    }
}
