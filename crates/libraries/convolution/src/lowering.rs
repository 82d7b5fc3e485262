//! A convolution and its gradients as products.

use std::array::from_fn;

use warpline_client::Result;

use crate::call::{Call, Grouped};
use crate::product::Nest;
use crate::types::*;
use crate::{Convolution, Epilogue, Queue, Tensor, div_ceil};

/// An axis for each of depth, height and width, and one more.
fn spatial(each: impl Fn(usize) -> Axis, other: Axis) -> Nest {
    [each(2), each(3), each(4), other]
}

/// The inputs along one axis that are a stride apart. The same taps reach them all.
#[derive(Clone, Copy)]
struct Phase {
    first_input: i64,
    first_tap: i64,
    /// The output whose first tap is the first input.
    first_output: i64,
    taps: i64,
    tap_step: i64,
}

impl Convolution {
    fn oriented(&self, w: Tensor) -> Tensor {
        if self.is_flipped { w.flipped() } else { w }
    }

    /// All of x that the filter meets.
    fn padded_input(&self, call: &mut Call) -> Result<Tensor> {
        let reach = |axis: usize| {
            (self.y.sizes[axis + 2] - 1) * self.stride[axis] + (self.w.sizes[axis + 2] - 1) * self.dilation[axis] + 1
        };
        call.padded(self.x, self.padding.map(|zeros| -zeros), from_fn(reach))
    }

    /// Queues the making of y from x and w.
    pub fn forward(&self, last: Epilogue, queue: Queue) -> Result<()> {
        let addend = last.addend.map(|address| Tensor { address, ..self.y });
        let mut call = Call::new(self, &[addend, last.bias], queue);
        call.choose_columns(self.x, self.y.sizes[1], if self.stride[2] == 1 { self.y.sizes[4] } else { 0 });
        let (x, w) = (self.padded_input(&mut call)?, self.oriented(call.widened(self.w)?));
        call.produce(self.y, last, |call, y, last| {
            let rows = spatial(
                |i| Axis { size: y.sizes[i], a: self.stride[i - 2] * x.strides[i], b: 0, c: y.strides[i] },
                Axis { size: y.sizes[0], a: x.strides[0], b: 0, c: y.strides[0] },
            );
            let terms = spatial(
                |i| Axis { size: w.sizes[i], a: self.dilation[i - 2] * x.strides[i], b: w.strides[i], c: 0 },
                Axis { size: w.sizes[1], a: x.strides[1], b: w.strides[1], c: 0 },
            );
            call.product(x, Grouped(w, 0), w.strides[0], Grouped(y, 1), [rows, terms], last).launch(call.queue)
        })
    }

    /// Those that any tap reaches.
    fn phases(&self, axis: usize) -> Vec<Phase> {
        let (stride, dilation, taps) = (self.stride[axis], self.dilation[axis], self.w.sizes[axis + 2]);
        let tap_step = (1..taps).find(|step| step * dilation % stride == 0).unwrap_or(taps);
        let phase = |first_tap: i64| {
            let offset = first_tap * dilation - self.padding[axis];
            let (first_input, first_output) = (offset.rem_euclid(stride), -offset.div_euclid(stride));
            Phase { first_input, first_tap, first_output, taps: div_ceil(taps - first_tap, tap_step), tap_step }
        };
        (0..tap_step).map(phase).filter(|phase| phase.first_input < self.x.sizes[axis + 2]).collect()
    }

    /// Queues the making of x's gradient, in x, from w and the gradient in y.
    pub fn data_gradient(&self, alpha: f64, beta: f64, queue: Queue) -> Result<()> {
        let (Self { padding, stride, dilation, .. }, mut call) = (*self, Call::new(self, &[], queue));
        call.choose_columns(self.y, self.x.sizes[1], self.x.sizes[4] / stride[2]);
        let origin: [i64; 3] =
            from_fn(|i: usize| div_ceil(padding[i] - (self.w.sizes[i + 2] - 1) * dilation[i], stride[i]));
        let extent = from_fn(|i: usize| ((self.x.sizes[i + 2] - 1 + padding[i]) / stride[i] + 1 - origin[i]).max(1));
        let (dy, w) = (call.padded(self.y, origin, extent)?, self.oriented(call.widened(self.w)?));
        let phases: [Vec<Phase>; 3] = from_fn(|axis| self.phases(axis));
        call.produce(self.x, Epilogue::blend(alpha, beta), |call, dx, mut last| {
            if (0..3).any(|axis| (phases[axis].len() as i64) < stride[axis].min(dx.sizes[axis + 2])) {
                Transfer { copies: 0, beta, ..Transfer::copy(dx, dx) }.launch(call.queue)?;
                last.beta = 1.0;
            }
            let planes = phases[0].iter().flat_map(|d| phases[1].iter().map(move |h| (*d, *h)));
            planes.flat_map(|(d, h)| phases[2].iter().map(move |w| [d, h, *w])).try_for_each(|phase| {
                let inputs = |i: usize| div_ceil(dx.sizes[i] - phase[i - 2].first_input, stride[i - 2]);
                let rows = spatial(
                    |i| Axis { size: inputs(i), a: dy.strides[i], b: 0, c: stride[i - 2] * dx.strides[i] },
                    Axis { size: dx.sizes[0], a: dy.strides[0], b: 0, c: dx.strides[0] },
                );
                let tap = |i: usize| {
                    let Phase { taps, tap_step, .. } = phase[i - 2];
                    let outputs = tap_step * dilation[i - 2] / stride[i - 2];
                    Axis { size: taps, a: -outputs * dy.strides[i], b: tap_step * w.strides[i], c: 0 }
                };
                let terms =
                    spatial(tap, Axis { size: w.sizes[0] / call.groups, a: dy.strides[1], b: w.strides[0], c: 0 });
                let a = dy.from(from_fn(|axis| phase[axis].first_output - origin[axis]));
                let b = Grouped(w.from(phase.map(|phase| phase.first_tap)), 0);
                let c = Grouped(dx.from(phase.map(|phase| phase.first_input)), 1);
                call.product(a, b, w.strides[1], c, [rows, terms], last).launch(call.queue)
            })
        })
    }

    /// Queues the making of w's gradient, in w, from x and the gradient in y.
    pub fn filter_gradient(&self, alpha: f64, beta: f64, queue: Queue) -> Result<()> {
        let mut call = Call::new(self, &[], queue);
        call.choose_columns(self.x, self.y.sizes[1], 0);
        let (x, dy) = (self.padded_input(&mut call)?, call.widened(self.y)?);
        let product = |call: &Call, dw: Tensor, last| {
            let dw = self.oriented(dw);
            let rows = spatial(
                |i| Axis { size: dw.sizes[i], a: self.dilation[i - 2] * x.strides[i], b: 0, c: dw.strides[i] },
                Axis { size: dw.sizes[1], a: x.strides[1], b: 0, c: dw.strides[1] },
            );
            let terms = spatial(
                |i| Axis { size: dy.sizes[i], a: self.stride[i - 2] * x.strides[i], b: dy.strides[i], c: 0 },
                Axis { size: dy.sizes[0], a: x.strides[0], b: dy.strides[0], c: 0 },
            );
            call.product(x, Grouped(dy, 1), dy.strides[1], Grouped(dw, 0), [rows, terms], last)
        };
        call.produce(self.w, Epilogue::blend(alpha, beta), |call, dw, last| {
            let whole = product(call, dw, last);
            let (splits, split_stride) = (whole.best_splits(call.queue), dw.count());
            if splits == 1 {
                return whole.launch(call.queue);
            }
            let element = if dw.element == CUDA_R_64F { CUDA_R_64F } else { CUDA_R_32F };
            let parts = call.allocate(Tensor { element, ..dw }, dw.order(), splits)?;
            Product { splits, split_stride, ..product(call, parts, Epilogue::blend(1.0, 0.0)) }.launch(call.queue)?;
            Transfer { copies: splits, copy_stride: split_stride, alpha, beta, ..Transfer::copy(parts, dw) }
                .launch(call.queue)
        })
    }
}
