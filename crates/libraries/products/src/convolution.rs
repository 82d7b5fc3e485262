//! Forward convolutions as products: each row of A is the image under one window, which the copy engine collects.

use warpline_client::Result;
use warpline_support::{Kernels, Shape, Target, arguments};

use crate::types::*;
use crate::{LARGEST, Tiling, is_real, maps, tensor};

static GATHER: Kernels = Kernels::new("gather.ptx");

/// With fewer channels, most of each step's 64 terms would be zeros, so a window's columns are made into channels.
const FEWEST_CHANNELS: i32 = 32;

/// A tensor whose axes are images, rows, columns and channels, however it lies in memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Images {
    /// Where it starts.
    pub address: u64,
    /// Its length along each axis.
    pub sizes: [i32; 4],
    /// The elements from one index to the next along each.
    pub strides: [i64; 4],
}

impl Images {
    /// One whose last axis is contiguous, with no gaps.
    pub fn packed(address: u64, sizes: [i32; 4]) -> Self {
        let [_, rows, columns, channels] = sizes.map(i64::from);
        Self { address, sizes, strides: [rows * columns * channels, columns * channels, channels, 1] }
    }

    /// The same, with the strides of a packed tensor along the axes that have only one index.
    fn tidied(mut self) -> Self {
        let mut inner = 1_i64;
        for (&size, stride) in self.sizes.iter().zip(&mut self.strides).rev() {
            *stride = if size == 1 { inner } else { *stride };
            inner = stride.saturating_mul(size.into());
        }
        self
    }

    fn is_aligned(&self) -> bool {
        let is_whole = |stride: &i64| (1..1 << 38).contains(stride) && stride % 8 == 0;
        self.address.is_multiple_of(16) && self.strides[3] == 1 && self.strides[..3].iter().all(is_whole)
    }

    /// The window that leaves it as it is.
    pub(crate) fn itself(&self) -> Window {
        let output = [self.sizes[1], self.sizes[2]];
        Window { taps: [1; 2], output, padding: [0; 2], stride: [1; 2], dilation: [1; 2] }
    }

    fn gathered_sizes(&self, window: &Window) -> [i64; 4] {
        let [images, rows, _, channels] = self.sizes.map(i64::from);
        [images, rows, window.output[1].into(), (channels * i64::from(window.taps[1]) + 7) / 8 * 8]
    }

    pub(crate) fn gathered_bytes(&self, window: &Window) -> usize {
        self.gathered_sizes(window).iter().fold(2, |bytes: usize, &size| bytes.saturating_mul(size as usize))
    }

    fn can_be_gathered(&self, window: &Window) -> bool {
        self.gathered_bytes(window) as u64 / 16 <= LARGEST as u64 && self.gathered_sizes(window)[3] <= LARGEST
    }

    pub(crate) fn can_be_copied(&self) -> bool {
        self.can_be_gathered(&self.itself())
    }

    fn gathered(&self, window: &Window, to: u64) -> Self {
        Self::packed(to, self.gathered_sizes(window).map(|size| size as i32))
    }

    /// Queues an aligned copy in which each pixel has the channels under one row of a window.
    ///
    /// # Safety
    /// The stream is live.
    pub(crate) unsafe fn gather(&self, window: &Window, to: u64, stream: CUstream) -> Result<Self> {
        let (copy, [images, height, width, channels]) = (self.gathered(window, to), self.sizes);
        let (from, strides, pitch) = (self.address, self.strides, copy.sizes[3]);
        let job = Gathering { from, to, strides, window: *window, images, height, width, channels, pitch };
        let shape = Shape::covering(self.gathered_bytes(window) as u64 / 16, 256);
        // SAFETY: the caller's promise, and this is the kernel's parameter.
        unsafe { GATHER.launch("gather", shape, stream, arguments![job]) }.map(|()| copy)
    }
}

/// A cross-correlation in two dimensions and one group. A row of D or C is a pixel, and each image is a matrix.
#[derive(Clone, Copy)]
pub struct Convolution {
    /// The type of the input and the filters.
    pub element: cudaDataType,
    /// The input.
    pub input: Images,
    /// An image for each channel of the output.
    pub filters: Images,
    /// How they move.
    pub window: Window,
    /// The output.
    pub d: Matrix,
    /// What becomes of the sums.
    pub epilogue: Epilogue,
    /// Whether the stream's earlier work leaves the filters alone.
    pub filters_are_fixed: bool,
}

impl Convolution {
    /// The windows by which the input and the filters are gathered first, for those that need it.
    fn gatherings(&self) -> [Option<Window>; 2] {
        let (input, filters, window) = (self.input.tidied(), self.filters.tidied(), self.window);
        if input.sizes[3] < FEWEST_CHANNELS && window.taps[1] > 1 {
            return [Some(window), Some(Window { taps: window.taps, output: [1; 2], ..filters.itself() })];
        }
        let has_even_taps = filters.strides[1] == filters.strides[2] * i64::from(filters.sizes[2]);
        [
            (!input.is_aligned()).then(|| input.itself()),
            (!filters.is_aligned() || !has_even_taps).then(|| filters.itself()),
        ]
    }

    /// The bytes of workspace that each gathered operand takes.
    fn room(&self) -> [usize; 2] {
        let (windows, operands) = (self.gatherings(), [self.input, self.filters]);
        [0, 1].map(|index| {
            windows[index].map_or(0, |window| operands[index].gathered_bytes(&window).next_multiple_of(256))
        })
    }

    /// The same convolution of the gathered operands, which are in a workspace.
    fn gathered(mut self, workspace: u64) -> Self {
        let ([input, filters], [first, _]) = (self.gatherings(), self.room());
        self.filters_are_fixed &= filters.is_none();
        self.filters = filters.map_or(self.filters.tidied(), |by| self.filters.gathered(&by, workspace + first as u64));
        self.input = input.map_or(self.input.tidied(), |by| self.input.gathered(&by, workspace));
        if input.is_some_and(|by| by.taps[1] > 1) {
            let window = &mut self.window;
            (window.taps[1], window.padding[1], window.stride[1], window.dilation[1]) = (1, 0, 1, 1);
        }
        self
    }

    /// The product for aligned operands, and its windows unless A is a plain matrix.
    fn product(&self) -> (Product, Option<(Images, Window)>) {
        let Self { element, input, filters, window, d, epilogue, filters_are_fixed } = *self;
        let ([images, rows, columns, _], [_, down, across, _]) = (input.sizes, input.strides);
        let (pixels, k) = (window.output[0] * window.output[1], input.sizes[3].min(filters.sizes[3]));
        let a = Matrix { address: input.address, strides: [across, 1, 0], element };
        let b = Matrix { address: filters.address, strides: [1, filters.strides[0], filters.strides[2]], element };
        let product = Product {
            a,
            b,
            d,
            epilogue,
            m: images * pixels,
            n: filters.sizes[0],
            k,
            batch: 1,
            b_is_fixed: filters_are_fixed.into(),
        };
        let is_one_matrix = |next: i64, pitch: i64| images == 1 || next == i64::from(pixels) * pitch;
        let is_plain = (window.taps, window.stride, window.padding, window.output)
            == ([1; 2], [1; 2], [0; 2], [rows, columns])
            && down == i64::from(columns) * across
            && is_one_matrix(input.strides[0], across)
            && is_one_matrix(d.strides[2], d.strides[0])
            && (epilogue.beta.is_zero() || is_one_matrix(epilogue.c.strides[2], epilogue.c.strides[0]));
        (product, (!is_plain).then_some((input, window)))
    }

    /// The bytes of workspace that it needs, or nothing if no kernel here suits it on this device.
    pub fn workspace(&self, target: Target) -> Option<usize> {
        let Self { input, filters, window, .. } = self;
        let pixels =
            window.output.iter().fold(i64::from(input.sizes[0]), |count, &side| count.saturating_mul(side.into()));
        let terms = filters.sizes[1..].iter().fold(1_i64, |count, &side| count.saturating_mul(side.into()));
        let is_counted = [input.sizes, filters.sizes].as_flattened().iter().chain(&window.output).all(|&size| size > 0)
            && pixels.max(terms) <= LARGEST
            && (pixels + 63) / 64 * i64::from(filters.sizes[0]) <= LARGEST
            && [input, filters]
                .iter()
                .zip(self.gatherings())
                .all(|(of, by)| by.is_none_or(|by| of.can_be_gathered(&by)));
        let is_typed = tensor::has(self.element, target) && is_real(self.d.element) && self.epilogue.is_supported();
        let gathered = (is_counted && is_typed).then(|| self.gathered(0))?;
        maps::holds(&gathered.input, &gathered.window).then(|| self.room().iter().sum())
    }

    /// The ways to run one that has a [workspace](Self::workspace) that are worth timing, the likeliest first.
    pub fn tilings(&self, target: Target) -> Vec<Tiling> {
        let gathered = self.gathered(0);
        Tiling::ranked(&gathered.product().0, gathered.window.taps.iter().product::<i32>() as u32, target)
    }

    /// Queues one that has a [workspace](Self::workspace), which is aligned to 16 bytes.
    ///
    /// # Safety
    /// The stream is live. The kernels trust the addresses, as a program's own do.
    pub unsafe fn launch(
        &self,
        workspace: u64,
        tiling: Option<Tiling>,
        target: Target,
        stream: CUstream,
    ) -> Result<()> {
        let gathered = self.gathered(workspace);
        let copies = [(self.input, gathered.input), (self.filters, gathered.filters)];
        for ((from, to), by) in copies.iter().zip(self.gatherings()) {
            // SAFETY: the caller's promise.
            by.map(|by| unsafe { from.gather(&by, to.address, stream) }).transpose()?;
        }
        let (product, windows) = gathered.product();
        // SAFETY: the caller's promise.
        unsafe { tensor::launch(product, windows, tiling, target, stream) }
    }
}
