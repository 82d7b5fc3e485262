//! A pass, by kernels. [`Sweeps`] do it where they can. Otherwise the lines are copied to a work area, and take a stage
//! at a time there.

use std::ffi::c_void;

use warpline_support::{Kernels, Scratch, Shape, arguments};

use crate::Result;
use crate::sweeps::Sweeps;
use crate::types::*;

static KERNELS: Kernels = Kernels::new("fft.ptx");

/// The radices of the stages for a length, unless it has a larger prime factor.
fn radices(mut length: i64) -> Option<Vec<u32>> {
    let mut radices = Vec::new();
    for radix in [4, 2, 3, 5, 7] {
        while length % i64::from(radix) == 0 {
            length /= i64::from(radix);
            radices.push(radix);
        }
    }
    (length == 1).then_some(radices)
}

struct Launcher {
    pass: Pass,
    stream: CUstream,
    /// The length of the dense lines.
    padded: i64,
}

impl Launcher {
    /// Launches a thread for each of `width` places in so many lines. `arguments` are the kernel's parameters.
    fn launch(&self, kernel: &str, width: i64, lines: i64, arguments: &[*const c_void]) -> Result {
        let name = format!("{kernel}_{}", self.pass.precision());
        let across = (width as u64).next_power_of_two().clamp(8, 128);
        let grid = [(width as u64).div_ceil(across), (lines as u64).div_ceil(128 / across), 1];
        // SAFETY: the callers, all in this file, pass what `fft.cu` declares, and the program vouches for its stream.
        Ok(unsafe {
            KERNELS.launch(
                &name,
                Shape::blocks(grid, [across, 128 / across].map(|count| count as u32)),
                self.stream,
                arguments,
            )
        }?)
    }

    /// Transforms the lines in the first buffer, and returns the buffers with the results in the first.
    fn transform(&self, [mut from, mut to]: [u64; 2], lines: i64, sign: i32) -> Result<[u64; 2]> {
        let dense = Lines { address: from, step: 1, strides: [self.padded, 0, 0], form: COMPLEX };
        let pass = Pass { from: dense, to: dense, length: self.padded, counts: [lines, 1, 1], sign, ..self.pass };
        if let Some(sweeps) = Sweeps::of(pass)? {
            return sweeps.run(to, self.stream).map(|()| [from, to]);
        }
        let mut done = 1_u32;
        for radix in radices(self.padded).ok_or(CUFFT_INTERNAL_ERROR)? {
            self.launch(
                &format!("stage{radix}"),
                self.padded / i64::from(radix),
                lines,
                arguments![from, to, self.padded, lines, done, sign],
            )?;
            (from, to, done) = (to, from, done * radix);
        }
        Ok([from, to])
    }
}

impl Pass {
    /// The length of its dense lines, which is more than its own if that needs a convolution.
    fn padded(&self) -> i64 {
        if radices(self.length).is_some() {
            self.length
        } else {
            (2 * self.length as u64 - 1).next_power_of_two() as i64
        }
    }

    /// The size of each of two buffers, with room for the filter after the lines.
    fn buffer_bytes(&self) -> u64 {
        self.padded() as u64 * self.bytes(COMPLEX) * (self.line_count() as u64 + u64::from(self.padded() > self.length))
    }
}

/// How large a work area a pass needs.
pub fn work_bytes(pass: Pass) -> Result<u64> {
    Ok(Sweeps::of(pass)?.map_or_else(|| pass.buffer_bytes().saturating_mul(2), |sweeps| sweeps.work_bytes()))
}

/// Queues a pass. If it needs a work area and is given none, it borrows one from the stream's pool.
pub fn run(pass: Pass, mut work: u64, stream: CUstream) -> Result {
    let scratch;
    if work == 0
        && let bytes @ 1.. = work_bytes(pass)?
    {
        // SAFETY: the program vouches for its stream.
        scratch = unsafe { Scratch::new(bytes as usize, stream) }?;
        work = scratch.address();
    }
    if let Some(sweeps) = Sweeps::of(pass)? {
        return sweeps.run(work, stream);
    }
    let (lines, padded) = (pass.line_count(), pass.padded());
    let (launcher, line_bytes) = (Launcher { pass, stream, padded }, padded as u64 * pass.bytes(COMPLEX));
    let mut buffers = [work, work + pass.buffer_bytes()];
    launcher.launch("load", padded, lines, arguments![pass, buffers[0], padded])?;
    if padded > pass.length {
        let filter = |buffer: u64| buffer + line_bytes * lines as u64;
        launcher.launch("filter", padded, 1, arguments![pass, filter(buffers[0]), padded])?;
        buffers = launcher.transform(buffers, lines + 1, -pass.sign)?;
        launcher.launch("multiply", padded, lines, arguments![buffers[0], filter(buffers[0]), padded, lines])?;
    }
    buffers = launcher.transform(buffers, lines, pass.sign)?;
    launcher.launch("store", pass.length, lines, arguments![pass, buffers[0], padded])
}
