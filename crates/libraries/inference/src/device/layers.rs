//! Launches products and convolutions, on the tuned GPU kernels or on the portable one.

use std::fmt::Write;

use warpline_abi::*;
use warpline_products::{self as products, Convolution, Epilogue, Factor, Images, Matrix, Product, Tiling};
use warpline_support::{Kernels, Shape, Target, arguments};

use super::Queue;
use super::program::Operand;
use crate::graph::Operand::*;
use crate::graph::{Function, Layer, Window};
use crate::tensor::count;
use crate::types::Panels;
use crate::{Element, Result};

pub static FLOATS: Kernels = Kernels::new("inference_floats.ptx");

/// The rows of the portable kernel's tiles.
const HEIGHT: i64 = 6;

/// After a layer's own operands come its result, and its workspace or for the portable kernel a pixel of zeros.
const RESULT: usize = 5;
const EXTRA: usize = 6;

/// The form of the portable kernel whose tile fills a device's registers.
#[derive(Clone, Copy)]
pub struct Portable {
    pub lanes: u32,
    vectors: u32,
}

impl Portable {
    pub fn for_target(target: Target) -> Self {
        match target.is_gpu {
            true => Self { lanes: 32, vectors: 4 },
            #[cfg(target_arch = "x86_64")]
            false if is_x86_feature_detected!("avx512vl") => Self { lanes: 16, vectors: 4 },
            false => Self { lanes: 8, vectors: 2 },
        }
    }

    pub fn columns(self) -> i64 {
        (self.lanes * self.vectors).into()
    }
}

/// A layer with what it works on. A *choice* is a way to run it, of which 0 is the likeliest without timing.
pub struct Job<'a> {
    pub layer: &'a Layer,
    pub operands: &'a [Operand],
    pub target: Target,
}

fn data_type(element: Element) -> cudaDataType {
    match element {
        Element::F16 => CUDA_R_16F,
        Element::BF16 => CUDA_R_16BF,
        Element::I8 => CUDA_R_8I,
        _ => CUDA_R_32F,
    }
}

/// The tuned kernels count bytes in pairs, and want strides even where there is only one place.
fn as_factor<const N: usize>(operand: &Operand) -> ([i32; N], [i64; N]) {
    let (mut sizes, mut strides): ([_; N], [_; N]) =
        (std::array::from_fn(|at| operand.shape[at]), std::array::from_fn(|at| operand.strides[at]));
    if operand.stored == Element::I8 {
        sizes[N - 1] /= 2;
        strides[..N - 1].iter_mut().for_each(|stride| *stride /= 2);
    }
    for axis in (1..N).rev().filter(|&axis| sizes[axis] == 1) {
        strides[axis] = if strides[1..].contains(&1) { (sizes[1..].iter().product::<i64>() + 7) / 8 * 8 } else { 1 };
    }
    (sizes.map(|size| size as i32), strides)
}

impl Job<'_> {
    fn has(&self, operand: crate::graph::Operand) -> bool {
        !self.operands[operand as usize].shape.is_empty()
    }

    pub fn is_portable(&self) -> bool {
        self.operands[A as usize].stored == Element::F32
            && (!self.target.is_gpu || self.layer.windows.is_some() || self.has(Scales))
    }

    fn activation(&self) -> products::Activation {
        match self.layer.activation {
            Some(Function::Relu) => products::RELU,
            Some(Function::Gelu) => products::GELU,
            Some(_) => products::GELU_BY_TANH,
            None => products::IDENTITY,
        }
    }

    /// The matrices, and the rows and terms of each.
    fn sizes(&self) -> [i64; 3] {
        match (&self.operands[A as usize].shape[..], self.layer.windows) {
            (&[images, _, _, channels], Some([down, across])) => {
                [1, images * down.output * across.output, channels * down.taps * across.taps]
            }
            (shape, _) => [shape[0], shape[1], shape[2]],
        }
    }

    fn window(&self, [down, across]: [Window; 2]) -> products::Window {
        let both = |part: fn(&Window) -> i64| [part(&down) as i32, part(&across) as i32];
        let (taps, output, padding) = (both(|it| it.taps), both(|it| it.output), both(|it| it.padding[0]));
        products::Window { taps, output, padding, stride: both(|it| it.stride), dilation: both(|it| it.dilation) }
    }

    /// The result and what finishes it, for matrices of so many rows.
    fn ending(&self, addresses: &[u64], rows: i64) -> (Matrix, Epilogue) {
        let (columns, element) = (self.layer.columns, data_type(self.operands[RESULT].stored));
        let d = Matrix { address: addresses[RESULT], strides: [columns, 1, rows * columns], element };
        let epilogue = Epilogue {
            beta: Factor::new(self.has(Residual).into()),
            c: Matrix { address: addresses[Residual as usize], ..d },
            bias: Matrix { address: addresses[Bias as usize], strides: [0; 3], element: CUDA_R_32F },
            scales: addresses[Scales as usize],
            activation: self.activation(),
            ..Epilogue::plain()
        };
        (d, epilogue)
    }

    fn product(&self, addresses: &[u64]) -> Product {
        let [([batch, m, k], a), (_, b)] = [A, B].map(|factor| as_factor::<3>(&self.operands[factor as usize]));
        let (element, (d, epilogue)) = (data_type(self.operands[A as usize].stored), self.ending(addresses, m.into()));
        let a = Matrix { address: addresses[A as usize], strides: [a[1], a[2], a[0]], element };
        let b = Matrix { address: addresses[B as usize], strides: [b[2], b[1], b[0]], element };
        Product {
            a,
            b,
            d,
            epilogue,
            m,
            n: self.layer.columns as i32,
            k,
            batch,
            b_is_fixed: self.operands[B as usize].is_fixed().into(),
        }
    }

    fn convolution(&self, addresses: &[u64], windows: [Window; 2]) -> Convolution {
        let [input, mut filters] = [A, B].map(|factor| {
            let (sizes, strides) = as_factor(&self.operands[factor as usize]);
            Images { address: addresses[factor as usize], sizes, strides }
        });
        filters.sizes[0] = self.layer.columns as i32;
        filters.strides[0] =
            if filters.strides[0] == 0 { count(&filters.sizes.map(i64::from)[1..]) } else { filters.strides[0] };
        let (d, epilogue) = self.ending(addresses, windows[0].output * windows[1].output);
        let (element, filters_are_fixed) =
            (data_type(self.operands[A as usize].stored), self.operands[B as usize].is_fixed());
        Convolution { element, input, filters, window: self.window(windows), d, epilogue, filters_are_fixed }
    }

    /// Addresses that are aligned as the real ones will be.
    fn stand_ins(&self) -> Vec<u64> {
        self.operands.iter().map(|operand| if operand.shape.is_empty() { 0 } else { 256 + operand.offset }).collect()
    }

    /// The bytes that a tuned kernel needs beside the operands.
    pub fn workspace(&self) -> Result<u64> {
        let Some(windows) = self.layer.windows else { return Ok(0) };
        let bytes = self.convolution(&self.stand_ins(), windows).workspace(self.target);
        bytes.map(|bytes| bytes as u64).ok_or_else(|| error!("the convolution is too large for Tensor Cores"))
    }

    /// What it does. Layers with the same description are tuned once.
    pub fn describe(&self) -> String {
        let ([matrices, rows, terms], columns) = (self.sizes(), self.layer.columns);
        let mut text = match self.layer.windows {
            Some([down, across]) => {
                format!("convolution {}x{}/{} of {rows}x{columns}x{terms}", down.taps, across.taps, across.stride)
            }
            None if matrices > 1 => format!("{matrices} products of {rows}x{columns}x{terms}"),
            None => format!("product of {rows}x{columns}x{terms}"),
        };
        let parts = [(Scales, "scales"), (Bias, "bias"), (Residual, "residual")]
            .into_iter()
            .filter(|&(part, _)| self.has(part));
        write!(text, " {}", self.operands[A as usize].stored).expect("a string takes any text");
        parts
            .map(|(_, name)| name.into())
            .chain(self.layer.activation.map(|it| format!("{it:?}")))
            .fold(text, |text, part| text + " + " + &part)
    }

    pub fn tilings(&self) -> Vec<Tiling> {
        match self.layer.windows {
            _ if self.is_portable() => Vec::new(),
            Some(windows) => self.convolution(&self.stand_ins(), windows).tilings(self.target),
            None => self.product(&self.stand_ins()).tilings(self.target),
        }
    }

    /// Those that are worth timing. For the portable kernel they are the tiles that a block takes.
    pub fn choices(&self) -> Vec<u32> {
        let tiles = (self.sizes()[1] as u64).div_ceil(HEIGHT as u64) as u32;
        match self.is_portable() {
            true if self.target.is_gpu => Vec::new(),
            true => [4, 16, 64].into_iter().filter(|&each| each == 4 || each / 4 < tiles).collect(),
            false => {
                std::iter::once(0).chain(self.tilings().into_iter().map(|tiling| 1 + tiling.number() as u32)).collect()
            }
        }
    }

    fn panels(&self, addresses: &[u64], choice: u32) -> (Panels, Shape) {
        let (a, [matrices, rows, terms], form) =
            (&self.operands[A as usize], self.sizes(), Portable::for_target(self.target));
        let whole = |output| Window { taps: 1, stride: 1, dilation: 1, padding: [0; 2], output };
        let (window, shape, strides) = match self.layer.windows {
            Some(windows) => (self.window(windows), &a.shape[1..], [a.strides[0], a.strides[1], a.strides[2]]),
            None => (self.window([whole(1), whole(rows)]), &[1, rows, terms][..], [0, 0, a.strides[1]]),
        };
        let (tiles, panels) =
            ((rows as u64).div_ceil(HEIGHT as u64), (self.layer.columns as u64).div_ceil(form.columns() as u64));
        let warps = if self.target.is_gpu { 4 } else { 1 };
        let blocks = tiles.div_ceil(if self.target.is_gpu {
            warps
        } else if choice == 0 {
            16
        } else {
            choice.into()
        });
        let job = Panels {
            input: addresses[A as usize],
            weights: addresses[B as usize],
            output: addresses[RESULT],
            scales: addresses[Scales as usize],
            bias: addresses[Bias as usize],
            residual: addresses[Residual as usize],
            zeros: addresses[EXTRA],
            strides: strides.map(|stride| stride as i32),
            sides: [shape[0] as i32, shape[1] as i32],
            taps: window.taps,
            output_sides: window.output,
            padding: window.padding,
            stride: window.stride,
            dilation: window.dilation,
            channels: shape[2] as i32,
            m: rows as i32,
            n: self.layer.columns as i32,
            rows_each: (tiles.div_ceil(blocks) * HEIGHT as u64) as i32,
            input_step: a.strides[0] as i32,
            weights_step: (panels as i64 * form.columns() * terms) as i32,
            activation: self.activation().0 as i32,
        };
        (job, Shape::blocks([blocks * panels, matrices as u64, 1], [form.lanes, warps as u32]))
    }

    /// # Safety
    /// Each operand is at its address.
    pub unsafe fn launch(&self, queue: &Queue, addresses: &[u64], choice: u32) -> Result {
        let tiling = choice.checked_sub(1).and_then(|number| Tiling::all().nth(number as usize));
        // SAFETY: the caller's promise, and `job` is the portable kernel's parameter.
        unsafe {
            if self.is_portable() {
                let (job, shape) = self.panels(addresses, choice);
                FLOATS.launch(&format!("panel_{}", shape.block[0]), shape, queue.stream, arguments![job])?;
            } else if let Some(windows) = self.layer.windows {
                self.convolution(addresses, windows).launch(addresses[EXTRA], tiling, self.target, queue.stream)?;
            } else {
                ensure!(
                    self.product(addresses).launch_as(tiling, self.target, queue.stream)?,
                    "no kernel suits the {}",
                    self.describe()
                );
            }
        }
        Ok(())
    }
}
