//! What the three directions share: copies that suit the device, and the choice of a product's columns.

use std::array::from_fn;
use std::mem::{replace, swap};

use warpline_client::Result;
use warpline_support::Scratch;

use crate::product::{Nest, nest};
use crate::types::*;
use crate::{Convolution, Epilogue, Queue, Tensor};

const CHANNELS_LAST: [usize; 5] = [1, 4, 3, 2, 0];
const CHANNELS_FIRST: [usize; 5] = [4, 3, 2, 1, 0];

/// What a product's columns are, along which vectors and neighbouring threads run.
#[derive(Clone, Copy, PartialEq)]
enum Columns {
    /// The channels that a group makes.
    Channels,
    /// The groups, where each takes one channel.
    Groups,
    /// The pixels of a line, where channels would leave most of a vector empty or are far apart.
    Pixels,
}

/// One call: where it runs, and the copies that last until it ends.
pub struct Call {
    pub queue: Queue,
    pub groups: i64,
    columns: Columns,
    copies: Vec<Scratch>,
}

/// A tensor as a factor of a product, and which of its axes the groups share out.
pub struct Grouped(pub Tensor, pub usize);

impl Call {
    pub fn new(convolution: &Convolution, others: &[Option<Tensor>], mut queue: Queue) -> Self {
        let Convolution { x, w, y, .. } = convolution;
        let mut tensors = [x, w, y].into_iter().chain(others.iter().flatten());
        if !(queue.is_native() && has_native_code() && tensors.all(Tensor::suits_native_code)) {
            queue.workers = 0;
        }
        Self { queue, groups: x.sizes[1] / w.sizes[1], columns: Columns::Channels, copies: Vec::new() }
    }

    pub fn allocate(&mut self, like: Tensor, order: [usize; 5], copies: i64) -> Result<Tensor> {
        let (tensor, scratch) = like.allocate(order, copies, self.queue)?;
        self.copies.push(scratch);
        Ok(tensor)
    }

    /// The type in which products take such a tensor.
    fn element(&self, tensor: Tensor) -> cudaDataType {
        if self.queue.is_native() { CUDA_R_32F } else { tensor.element }
    }

    /// Chooses the columns of products that make so many channels from A. In a `line` of results, each takes the pixel
    /// after its neighbour's.
    pub fn choose_columns(&mut self, a: Tensor, channels: i64, line: i64) {
        let is_depthwise = a.sizes[1] == self.groups && self.groups > channels / self.groups;
        let suits_pixels =
            if is_depthwise { channels == self.groups && a.strides[4] == 1 } else { self.groups == 1 && channels <= 4 };
        self.columns = match is_depthwise {
            _ if self.queue.is_native() && suits_pixels && line >= 16 => Columns::Pixels,
            true => Columns::Groups,
            false => Columns::Channels,
        };
    }

    /// A box of a tensor, with zeros where it sticks out, as the A of a product.
    pub fn padded(&mut self, from: Tensor, origin: [i64; 3], extent: [i64; 3]) -> Result<Tensor> {
        let is_inside = (0..3).all(|axis| origin[axis] >= 0 && origin[axis] + extent[axis] <= from.sizes[axis + 2]);
        let order = match self.columns {
            Columns::Groups if self.queue.is_native() => Some(CHANNELS_LAST),
            Columns::Pixels => Some(CHANNELS_FIRST),
            _ => None,
        };
        if is_inside && order.is_none() && from.element == self.element(from) {
            return Ok(from.from(origin));
        }
        let sizes = from_fn(|axis| if axis < 2 { from.sizes[axis] } else { extent[axis - 2] });
        let like = Tensor { sizes, element: self.element(from), ..from };
        let to = self.allocate(like, order.unwrap_or(from.order()), 1)?;
        Transfer::new(from, origin, to).launch(self.queue).map(|()| to)
    }

    /// A tensor in the type that products take.
    pub fn widened(&mut self, from: Tensor) -> Result<Tensor> {
        if from.element == self.element(from) {
            return Ok(from);
        }
        let to = self.allocate(Tensor { element: CUDA_R_32F, ..from }, from.order(), 1)?;
        Transfer::copy(from, to).launch(self.queue).map(|()| to)
    }

    /// Has `work` make an output, through floats if need be.
    pub fn produce(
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
    pub fn product(
        &self,
        a: Tensor,
        b: Grouped,
        b_column: i64,
        c: Grouped,
        [mut rows, terms]: [Nest; 2],
        last: Epilogue,
    ) -> Product {
        let step = |Grouped(tensor, axis): &Grouped| tensor.sizes[*axis] / self.groups * tensor.strides[*axis];
        let mut columns = Axis { size: c.0.sizes[c.1] / self.groups, a: 0, b: b_column, c: c.0.strides[c.1] };
        let mut batch = Axis { size: self.groups, a: step(&Grouped(a, 1)), b: step(&b), c: step(&c) };
        let mut bias_strides = last.bias.map_or([0; 2], |bias| [bias.strides[1], bias.strides[1] * columns.size]);
        match self.columns {
            Columns::Channels => {}
            Columns::Groups => {
                swap(&mut columns, &mut batch);
                bias_strides.reverse();
            }
            Columns::Pixels => {
                batch = if self.groups == 1 { columns } else { batch };
                columns = replace(&mut rows[2], Axis { size: 1, ..Axis::default() });
                bias_strides = [0, bias_strides[0]];
            }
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

fn has_native_code() -> bool {
    #[cfg(target_arch = "x86_64")]
    return crate::native::is_available();
    #[cfg(target_arch = "aarch64")]
    false
}
