//! Plans how a kernel's threads go over corresponding elements of some tensors. `kernels/walk.cuh` follows the plan.
//!
//! The first operand gives the shape, and the others are repeated along their axes of size 1. An operand with no
//! address is absent, though its strides can still serve as coordinates. A *map* visits each element. A *fold* also
//! reduces some axes, to partial results that a map then merges.

use std::array::from_fn;

use warpline_support::{Kernels, Scratch, Shape, arguments};

use crate::Result;
use crate::arguments::{Data, Scalar, working_type};
use crate::handle::Dnn;
use crate::tensor::{MOST_AXES, Tensor};
use crate::types::*;

pub static KERNELS: Kernels = Kernels::new("dnn.ptx");

const PARAMETERS: usize = FIRST_PARAMETER as usize;
const OPERANDS: usize = 2 * PARAMETERS;
/// The kernels that also have forms for consecutive floats.
const SPECIALISED: [&str; 11] = [
    "cell",
    "cell_gradient",
    "arithmetic",
    "function",
    "activation_gradient",
    "sums",
    "exponentials",
    "softmax",
    "softmax_gradient",
    "normalize",
    "normalize_gradient",
];
/// The most partial results of one element that splitting may make. One thread merges them all.
const MOST_PARTS: i64 = 2048;

pub const ABSENT: Tensor = Tensor { address: 0, element: CUDNN_DATA_FLOAT, rank: 0, sizes: [1; _], strides: [0; _] };

impl Settings {
    /// Those of a kernel that only stores its result.
    pub fn plain() -> Self {
        Self { alpha: 1.0, ..Self::default() }
    }

    /// Those of one that blends it with what a tensor held.
    pub fn blend(alpha: Scalar, beta: Scalar, output: Tensor) -> Self {
        Self { alpha: alpha.beside(output.element), beta: beta.beside(output.element), ..Self::default() }
    }

    pub fn with_numbers(self, numbers: &[f64]) -> Self {
        Self { numbers: from_fn(|index| numbers.get(index).copied().unwrap_or_default()), ..self }
    }

    pub fn with_mode(self, mode: u32, nans: cudnnNanPropagation_t) -> Self {
        Self { mode, propagates_nan: (nans == CUDNN_PROPAGATE_NAN).into(), ..self }
    }
}

/// An axis of a walk: one or several of the tensors', which continue each other in every operand.
struct Axis {
    size: i64,
    strides: [i64; OPERANDS],
    is_folded: bool,
    members: Vec<usize>,
}

fn axes(operands: &[Tensor; OPERANDS], kept: &Tensor) -> Vec<Axis> {
    let (first, mut axes) = (&operands[0], Vec::<Axis>::new());
    for axis in first.order().into_iter().filter(|&axis| first.sizes[axis] > 1) {
        let strides = operands.each_ref().map(|tensor| if tensor.sizes[axis] > 1 { tensor.strides[axis] } else { 0 });
        let (size, is_folded) = (first.sizes[axis], kept.sizes[axis] == 1);
        match axes.last_mut() {
            Some(last) if last.is_folded == is_folded && last.strides.map(|stride| stride * last.size) == strides => {
                last.size *= size;
                last.members.push(axis);
            }
            _ => axes.push(Axis { size, strides, is_folded, members: vec![axis] }),
        }
    }
    if axes.is_empty() {
        axes.push(Axis { size: 1, strides: [0; _], is_folded: false, members: Vec::new() });
    }
    axes[1..].sort_by_key(|axis| !axis.is_folded);
    axes
}

fn div_ceil(count: i64, each: i64) -> i64 {
    (count + each - 1) / each
}

/// A kernel's operands.
pub struct Operands([Tensor; OPERANDS]);

/// What a fold left.
pub struct Partials {
    _memory: Scratch,
    /// Where each element's first partial result is.
    places: Tensor,
    splits: i64,
    split_stride: i64,
    slots: i64,
}

/// A tensor that lasts for one call.
pub struct Temporary {
    _memory: Scratch,
    pub tensor: Tensor,
}

impl Temporary {
    /// One with another's shape, in the type that that is computed in.
    pub fn like(other: Tensor, dnn: Dnn) -> Result<Self> {
        let tensor = Tensor { element: working_type(other.element), ..other }.packed(other.order());
        let memory = dnn.scratch(tensor.bytes())?;
        Ok(Self { tensor: tensor.at(Data(memory.address())), _memory: memory })
    }
}

/// `parameters` are the operands that are often the same all along the closest axis.
pub fn over(tensors: &[Tensor], parameters: &[Tensor]) -> Operands {
    let nth = |index| if index < PARAMETERS { tensors.get(index) } else { parameters.get(index - PARAMETERS) };
    Operands(from_fn(|index| nth(index).copied().unwrap_or(ABSENT)))
}

impl Operands {
    /// A walk and the shape of its blocks. The CPU device does best with one vector of threads and long chunks.
    fn plan(&self, axes: &[Axis], is_fold: bool, dnn: Dnn) -> Result<(Walk, [i64; 2])> {
        let mut walk = Walk { rank: axes.len() as i32, ..Walk::default() };
        for (index, (operand, tensor)) in walk.operands.iter_mut().zip(&self.0).enumerate() {
            let strides = from_fn(|axis| axes.get(axis).map_or(0, |axis| axis.strides[index]));
            let element = if tensor.address == 0 { CUDA_R_32F } else { tensor.real_type()? };
            *operand = Operand { address: tensor.address, strides, element };
        }
        walk.sizes = from_fn(|axis| axes.get(axis).map_or(1, |axis| axis.size));
        let (folded, kept) = axes[1..].split_at(axes[1..].partition_point(|axis| axis.is_folded));
        walk.first_kept = 1 + folded.len() as i32;
        [walk.folded_lines, walk.kept_lines] = [folded, kept].map(|axes| axes.iter().map(|axis| axis.size).product());

        let (length, is_cpu) = (axes[0].size, dnn.workers > 0);
        let widest = if axes[0].is_folded && walk.kept_lines * walk.folded_lines >= 256 { 32 } else { 256 };
        let width = if is_cpu { 16 } else { ((length as u64).next_power_of_two() as i64).min(widest) };
        walk.chunk = match () {
            () if axes[0].is_folded => div_ceil(length, MOST_PARTS / width * width).max(256) * width,
            () if is_fold => width,
            () => width * if is_cpu { 1024 } else { 4 },
        };
        walk.chunks = div_ceil(length, walk.chunk) as u32;
        Ok((walk, [width, if is_cpu { 1 } else { 256 / width }]))
    }

    fn form(kernel: &str, walk: &Walk) -> &'static str {
        let present = |operands: &[Operand]| Vec::from_iter(operands.iter().copied().filter(|it| it.address != 0));
        let (tensors, parameters) = (present(&walk.operands[..PARAMETERS]), present(&walk.operands[PARAMETERS..]));
        let step = |operands: &[Operand], by| operands.iter().all(|it| it.element == CUDA_R_32F && it.strides[0] == by);
        let is_special = SPECIALISED.contains(&kernel) && step(&tensors, 1);
        match () {
            () if walk.operands.iter().any(|operand| operand.element == CUDA_R_64F) => "double",
            () if is_special && step(&parameters, 0) => "uniform",
            () if is_special && step(&parameters, 1) => "consecutive",
            () => "float",
        }
    }

    fn launch(kernel: &str, walk: &Walk, block: [i64; 2], splits: i64, settings: &Settings, dnn: Dnn) -> Result {
        let blocks = div_ceil(walk.kept_lines, block[1]) * i64::from(walk.chunks);
        crate::support(blocks <= i32::MAX.into())?;
        let shape = Shape::blocks([blocks as u64, splits as u64, 1], block.map(|threads| threads as u32));
        let name = format!("{kernel}_{}", Self::form(kernel, walk));
        // SAFETY: these are every kernel's parameters, and the program vouches for its stream.
        Ok(unsafe { KERNELS.launch(&name, shape, dnn.stream, arguments![*walk, *settings]) }?)
    }

    pub fn map(&self, kernel: &str, settings: Settings, dnn: Dnn) -> Result {
        let (walk, block) = self.plan(&axes(&self.0, &self.0[0]), false, dnn)?;
        Self::launch(kernel, &walk, block, 1, &settings, dnn)
    }

    /// Reduces the axes along which `kept` has one element.
    pub fn fold(&self, kernel: &str, kept: Tensor, settings: Settings, dnn: Dnn) -> Result<Partials> {
        let axes = axes(&self.0, &kept);
        let (mut walk, block) = self.plan(&axes, true, dnn)?;
        let line = i64::from(walk.chunks) * block[0];
        let (slots, split_stride) = (if axes[0].is_folded { line } else { 1 }, line * walk.kept_lines);
        let enough_threads = if dnn.workers > 0 { 128 * dnn.workers as i64 } else { 1 << 16 };
        let splits = (enough_threads / split_stride).min(MOST_PARTS / slots).min(walk.folded_lines).max(1);
        let memory = dnn.scratch(splits * split_stride * size_of::<Partial>() as i64)?;
        walk.partials = memory.address();
        Self::launch(kernel, &walk, block, splits, &settings, dnn)?;

        let mut places = Tensor { address: walk.partials, element: CUDNN_DATA_FLOAT, strides: [0; MOST_AXES], ..kept };
        let mut lay_out = |axes: &[Axis], mut stride: i64| {
            for &axis in axes.iter().filter(|axis| !axis.is_folded).flat_map(|axis| &axis.members) {
                places.strides[axis] = stride;
                stride *= kept.sizes[axis];
            }
        };
        lay_out(&axes[..1], 1);
        lay_out(&axes[1..], line);
        Ok(Partials { _memory: memory, places, splits, split_stride, slots })
    }
}

impl Partials {
    /// A map whose parameters are these, and then one other.
    pub fn merge(&self, kernel: &str, outputs: &[Tensor], other: Tensor, settings: Settings, dnn: Dnn) -> Result {
        let Self { splits, split_stride, slots, .. } = *self;
        over(outputs, &[self.places, other]).map(kernel, Settings { splits, split_stride, slots, ..settings }, dnn)
    }
}
