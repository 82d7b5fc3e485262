//! A convolution and its gradients as products.

use std::array::from_fn;
use std::mem::swap;

use warpline_client::Result;
use warpline_support::Scratch;

use crate::product::{Nest, nest};
use crate::types::*;
use crate::{Convolution, Epilogue, Queue, Tensor, div_ceil, native};

const CHANNELS_LAST: [usize; 5] = [1, 4, 3, 2, 0];

/// One call: where it runs, and the copies that last until it ends.
struct Call {
    queue: Queue,
    groups: i64,
    copies: Vec<Scratch>,
}

/// A tensor as a factor of a product, and which of its axes the groups share out.
struct Grouped(Tensor, usize);

impl Call {
    fn new(convolution: &Convolution, others: &[Option<Tensor>], mut queue: Queue) -> Self {
        let Convolution { x, w, y, .. } = convolution;
        let mut tensors = [x, w, y].into_iter().chain(others.iter().flatten());
        if !(queue.is_native() && native::is_available() && tensors.all(Tensor::suits_native_code)) {
            queue.workers = 0;
        }
        Self { queue, groups: x.sizes[1] / w.sizes[1], copies: Vec::new() }
    }

    fn allocate(&mut self, like: Tensor, order: [usize; 5], copies: i64) -> Result<Tensor> {
        let (tensor, scratch) = like.allocate(order, copies, self.queue)?;
        self.copies.push(scratch);
        Ok(tensor)
    }

    /// The type in which products take such a tensor.
    fn element(&self, tensor: Tensor) -> cudaDataType {
        if self.queue.is_native() { CUDA_R_32F } else { tensor.element }
    }

    /// Whether a product with this A and so many columns in all does better with its groups as its columns.
    fn is_depthwise(&self, a: Tensor, columns: i64) -> bool {
        a.sizes[1] == self.groups && self.groups > columns / self.groups
    }

    /// A box of a tensor, with zeros where it sticks out, as the A of a product with so many columns in all.
    fn padded(&mut self, from: Tensor, origin: [i64; 3], extent: [i64; 3], columns: i64) -> Result<Tensor> {
        let is_inside = (0..3).all(|axis| origin[axis] >= 0 && origin[axis] + extent[axis] <= from.sizes[axis + 2]);
        let has_vectors = self.queue.is_native() && self.is_depthwise(from, columns);
        if is_inside && !has_vectors && from.element == self.element(from) {
            return Ok(from.from(origin));
        }
        let sizes = from_fn(|axis| if axis < 2 { from.sizes[axis] } else { extent[axis - 2] });
        let like = Tensor { sizes, element: self.element(from), ..from };
        let to = self.allocate(like, if has_vectors { CHANNELS_LAST } else { from.order() }, 1)?;
        Transfer::new(from, origin, to).launch(self.queue).map(|()| to)
    }

    /// A tensor in the type that products take.
    fn widened(&mut self, from: Tensor) -> Result<Tensor> {
        if from.element == self.element(from) {
            return Ok(from);
        }
        let to = self.allocate(Tensor { element: CUDA_R_32F, ..from }, from.order(), 1)?;
        Transfer::copy(from, to).launch(self.queue).map(|()| to)
    }

    /// Has `work` make an output, through floats if need be.
    fn produce(
        &mut self,
        output: Tensor,
        last: Epilogue,
        work: impl FnOnce(&mut Self, Tensor, Epilogue) -> Result<()>,
    ) -> Result<()> {
        let last = Epilogue { bias: last.bias.map(|bias| self.widened(bias)).transpose()?, ..last };
        if output.element == self.element(output) {
            return work(self, output, last);
        }
        let wide = self.allocate(Tensor { element: CUDA_R_32F, ..output }, output.order(), 1)?;
        if last.beta != 0.0 {
            let addend = Tensor { address: last.addend.unwrap_or(output.address), ..output };
            Transfer::copy(addend, wide).launch(self.queue)?;
        }
        work(self, wide, Epilogue { addend: None, ..last })?;
        Transfer::copy(wide, output).launch(self.queue)
    }

    /// A product for each group. `c`'s grouped axis holds the columns, and `b_column` is their stride in B.
    fn product(
        &self,
        a: Tensor,
        b: Grouped,
        b_column: i64,
        c: Grouped,
        [rows, terms]: [Nest; 2],
        last: Epilogue,
    ) -> Product {
        let step = |Grouped(tensor, axis): &Grouped| tensor.sizes[*axis] / self.groups * tensor.strides[*axis];
        let all_columns = c.0.sizes[c.1];
        let mut columns = Axis { size: all_columns / self.groups, a: 0, b: b_column, c: c.0.strides[c.1] };
        let mut batch = Axis { size: self.groups, a: step(&Grouped(a, 1)), b: step(&b), c: step(&c) };
        let mut bias_strides = last.bias.map_or([0; 2], |bias| [bias.strides[1], bias.strides[1] * columns.size]);
        if self.is_depthwise(a, all_columns) {
            swap(&mut columns, &mut batch);
            bias_strides.reverse();
        }
        let finish = Finish {
            alpha: last.alpha,
            beta: last.beta,
            addend: last.addend.unwrap_or(c.0.address),
            bias: last.bias.map(|bias| bias.memory()).unwrap_or_default(),
            bias_strides,
            has_relu: last.has_relu.into(),
        };
        let (rows, terms) = (nest(rows, |axis| axis.c), nest(terms, |axis| axis.b));
        let [a, b, c] = [a, b.0, c.0].map(|tensor| tensor.memory());
        Product { a, b, c, rows, terms, columns, batch, splits: 1, split_stride: 0, finish }
    }
}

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
        call.padded(self.x, self.padding.map(|zeros| -zeros), from_fn(reach), self.y.sizes[1])
    }

    /// Queues the making of y from x and w.
    pub fn forward(&self, last: Epilogue, queue: Queue) -> Result<()> {
        let addend = last.addend.map(|address| Tensor { address, ..self.y });
        let mut call = Call::new(self, &[addend, last.bias], queue);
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
        let origin: [i64; 3] =
            from_fn(|i: usize| div_ceil(padding[i] - (self.w.sizes[i + 2] - 1) * dilation[i], stride[i]));
        let extent = from_fn(|i: usize| ((self.x.sizes[i + 2] - 1 + padding[i]) / stride[i] + 1 - origin[i]).max(1));
        let (dy, w) = (call.padded(self.y, origin, extent, self.x.sizes[1])?, self.oriented(call.widened(self.w)?));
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
