//! A pass along lines whose length is a power of two, by the kernels of `sweeps.cu`.
//!
//! A line that fits in a block takes one sweep over memory. A longer one takes two or three, which are Stockham's stages
//! with radices in the thousands: each is a set of short strided lines.

use warpline_client::Device;
use warpline_support::{Kernels, Shape, arguments};

use crate::Result;
use crate::types::*;

static KERNELS: Kernels = Kernels::new("sweeps.ptx");

/// The most bytes of elements in a block, which are half of a multiprocessor's registers.
const LARGEST_TILE: u64 = 128 << 10;
/// Strided lines go side by side, so that memory is read in runs of at least so many bytes.
const SHORTEST_RUN: u64 = 32;

/// One of the axes along which lines are numbered.
#[derive(Clone, Copy)]
struct Axis {
    count: i64,
    /// In the input and in the output.
    strides: [i64; 2],
    /// Whether it counts along the transforms that earlier sweeps have made.
    is_twisted: bool,
}

pub struct Sweeps {
    /// With real lines seen as complex ones of half the length.
    pass: Pass,
    /// The most elements that a block can have.
    tile: u64,
    /// How many sweeps there are.
    count: u32,
}

impl Sweeps {
    /// Those for a pass, if it has such lines.
    pub fn of(mut pass: Pass) -> Result<Option<Self>> {
        for lines in [&mut pass.from, &mut pass.to].into_iter().filter(|lines| lines.form == REAL) {
            let is_even = |(stride, count): (i64, i64)| stride % 2 == 0 || count == 1;
            if lines.step != 1 || pass.length % 2 != 0 || !lines.strides.into_iter().zip(pass.counts).all(is_even) {
                return Ok(None);
            }
            (lines.form, lines.strides, pass.length) = (COMPLEX, lines.strides.map(|it| it / 2), pass.length / 2);
        }
        let (length, bytes) = (pass.length as u64, pass.bytes(COMPLEX));
        // Kernels number their lines in 32 bits.
        if length < 4 || !length.is_power_of_two() || pass.line_count() * (pass.length / 32).max(1) >= 1 << 31 {
            return Ok(None);
        }
        let shared = Device::current()?.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u64;
        let tile = LARGEST_TILE.min(1 << (shared * 7 / 8).ilog2()) / bytes;
        let is_strided = |lines: Lines| (0..3).any(|axis| pass.counts[axis] > 1 && lines.strides[axis] < lines.step);
        let fits = length <= tile && !is_strided(pass.from) && !is_strided(pass.to);
        let count = if fits { 1 } else { length.ilog2().div_ceil((tile * bytes / SHORTEST_RUN).ilog2()) };
        Ok(Some(Self { pass, tile, count }))
    }

    pub fn work_bytes(&self) -> u64 {
        if self.count == 1 { 0 } else { (self.pass.line_count() * self.pass.length) as u64 * self.pass.bytes(COMPLEX) }
    }

    /// Dense lines in the work area, which lie the same way as the output's.
    fn lines_at(&self, address: u64) -> Lines {
        let Pass { to, counts: [x, y, z], length, .. } = self.pass;
        let mut order = [(to.strides[0], 0, x), (to.strides[1], 1, y), (to.strides[2], 2, z), (to.step, 3, length)];
        order.sort_unstable();
        let (mut strides, mut size) = ([0; 4], 1);
        for (_, axis, count) in order {
            (strides[axis], size) = (size, size * count);
        }
        Lines { address, step: strides[3], strides: [strides[0], strides[1], strides[2]], form: COMPLEX }
    }

    pub fn run(&self, work: u64, stream: CUstream) -> Result {
        let (Pass { mut from, to, .. }, bits) = (self.pass, self.pass.length.ilog2());
        if self.count == 1 {
            return self.sweep([from, to], bits, 0, stream);
        }
        let (work, plain) = (self.lines_at(work), Lines { form: COMPLEX, ..to });
        if from.form == HALF {
            self.untangle([from, work], stream)?;
            from = work;
        }
        let mut done = 0;
        for left in (1..=self.count).rev() {
            // Only the last sweep can be in place.
            let next = match left {
                1 => plain,
                _ if from.address == work.address => plain,
                2 if from.address != to.address => plain,
                _ => work,
            };
            let part = (bits - done).div_ceil(left);
            self.sweep([from, next], part, done, stream)?;
            (from, done) = (next, done + part);
        }
        if to.form == HALF { self.untangle([plain, to], stream) } else { Ok(()) }
    }

    /// Lines of `1 << bits` elements, which join the transforms of `1 << done` elements in each of the pass's lines.
    fn describe(&self, sides: [Lines; 2], bits: u32, done: u32) -> Sweep {
        let (Pass { length, counts, sign, .. }, [from, to]) = (self.pass, sides);
        let axis = |count, strides| Axis { count, strides, is_twisted: false };
        let mut all = vec![
            Axis { is_twisted: true, ..axis(1 << done, [from.step, to.step]) },
            axis(length >> (done + bits), [from.step << done, to.step << (done + bits)]),
        ];
        all.extend((0..3).map(|index| axis(counts[index], sides.map(|side| side.strides[index]))));
        all.retain(|axis| axis.count > 1);
        all.sort_by_key(|axis| axis.strides[0]);
        // An axis that continues another joins it, which saves the kernel a division.
        all.dedup_by(|next, last| {
            let joins = !last.is_twisted && !next.is_twisted && next.strides == last.strides.map(|it| it * last.count);
            last.count *= if joins { next.count } else { 1 };
            joins
        });
        let steps = [from.step * (length >> bits), to.step << done];
        let [from, to] = [0, 1].map(|side| Side {
            address: sides[side].address,
            step: steps[side],
            strides: std::array::from_fn(|index| all.get(index).map_or(0, |axis| axis.strides[side])),
            is_across: all.first().is_some_and(|axis| axis.strides[side] < steps[side]).into(),
            is_half: (sides[side].form == HALF).into(),
        });
        Sweep {
            from,
            to,
            counts: std::array::from_fn(|index| all.get(index).map_or(1, |axis| axis.count as u32)),
            rank: all.len() as i32,
            lines: all.iter().map(|axis| axis.count as u32).product(),
            bits: bits as i32,
            sign,
            twisted_axis: all.iter().position(|axis| axis.is_twisted).map_or(-1, |index| index as i32),
            twist_bits: (done + bits) as i32,
            ..Sweep::default()
        }
    }

    fn sweep(&self, sides: [Lines; 2], bits: u32, done: u32, stream: CUstream) -> Result {
        let (sweep, bytes, length) = (self.describe(sides, bits, done), self.pass.bytes(COMPLEX), 1_u64 << bits);
        let is_across = sweep.from.is_across | sweep.to.is_across != 0;
        // The kernel: how many elements a thread has, and the length that it is compiled for, if any. Four threads share
        // even a short line, so that they read whole sectors.
        let (element_bits, fixed_bits) = match (bits, self.pass.is_double) {
            (..=4, _) => (2, 0),
            (..=6, _) => (3, 0),
            (13.., 0) => (5, bits),
            (9.., 0) | (13.., _) => (4, bits),
            _ => (4, 0),
        };
        let threads = length >> element_bits;
        // Runs are a cache line long, if that leaves room for a second block, and else half of one.
        let run = if is_across { (LARGEST_TILE / 2 / length).clamp(64, 128) } else { 0 };
        let lines = (run / bytes)
            .max(64_u64.div_ceil(threads))
            .min(self.tile / length)
            .min(u64::from(sweep.lines).next_power_of_two());
        // An odd multiple of this keeps the lines that a warp reads together in different banks.
        let grain = if is_across { (128 / bytes / lines).max(1) } else { threads.min(16) };
        let pitch = ((length + length / 16).div_ceil(grain) | 1) * grain;
        let sweep = Sweep { line_bits: lines.ilog2() as i32, pitch: pitch as u32, ..sweep };
        let shape = Shape::blocks([u64::from(sweep.lines).div_ceil(lines), 1, 1], [(lines * threads) as u32, 1]);
        let shape = Shape { shared: (lines * pitch * bytes) as u32, ..shape };
        self.launch(&format!("sweep{element_bits}_{fixed_bits}"), shape, sweep, stream)
    }

    fn untangle(&self, sides: [Lines; 2], stream: CUstream) -> Result {
        let sweep = self.describe(sides, self.pass.length.ilog2(), 0);
        let shape = Shape::blocks([(self.pass.length as u64 / 2 + 1).div_ceil(256), sweep.lines.into(), 1], [256, 1]);
        self.launch("untangle", shape, sweep, stream)
    }

    fn launch(&self, kernel: &str, shape: Shape, sweep: Sweep, stream: CUstream) -> Result {
        // SAFETY: that is every kernel's parameter, and the program vouches for its stream.
        Ok(unsafe { KERNELS.launch(&format!("{kernel}_{}", self.pass.precision()), shape, stream, arguments![sweep]) }?)
    }
}
