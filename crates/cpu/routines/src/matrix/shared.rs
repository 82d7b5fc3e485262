//! Reads fragments from shared memory, as `wgmma`'s matrix descriptors lay them out.

use std::array::from_fn;

use warpline_lower::routine::{Major, swizzle};
use warpline_machine::{Fault, Place, memory};

use super::Words;

/// A matrix made of tiles of 8 lines by 16 bytes.
pub struct SharedMatrix {
    /// The host address of the block's shared memory.
    window: u64,
    start: u64,
    leading_offset: u64,
    stride_offset: u64,
    /// How many lines of 128 bytes into its pattern the swizzle starts.
    base_offset: u64,
    /// The swizzle spans `16 << mode` bytes.
    mode: u8,
    major: Major,
}

impl SharedMatrix {
    pub fn new(descriptor: u64, major: Major, place: &Place) -> Self {
        let [start, leading_offset, stride_offset] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) << 4);
        let (base_offset, mode) = (descriptor >> 49 & 7, [0, 3, 2, 1][(descriptor >> 62) as usize]);
        let window = place.shared_window + u64::from(place.shared_origin);
        Self { window, start, leading_offset, stride_offset, base_offset, mode, major }
    }

    /// The addresses of the lines of the tile with these indices along `m` or `n` and along `k`.
    fn lines(&self, [mn, k]: [usize; 2]) -> [u64; 8] {
        let (mn, k, span) = (mn as u64, k as u64, 16 << self.mode);
        let tile = match (self.major, self.mode) {
            (_, 0) => mn * self.stride_offset + k * self.leading_offset,
            (Major::K, _) => mn * self.stride_offset + k * 16,
            (Major::Mn, _) => {
                (mn >> self.mode) * self.leading_offset + ((mn * 16) & (span - 1)) + k * self.stride_offset
            }
        };
        let (first, origin) =
            ((self.start + tile).wrapping_sub(self.base_offset << 7), self.window + (self.base_offset << 7));
        from_fn(|line| origin.wrapping_add(swizzle(first.wrapping_add(line as u64 * span), self.mode)))
    }

    /// Fills registers with tiles, given the indices of the tile for each register.
    pub fn read(&self, registers: &mut [Words], tile: impl Fn(usize) -> [usize; 2]) -> Result<(), Fault> {
        // One gather takes four tiles. It needs room for all four even when fewer are wanted.
        let (whole, rest) = registers.as_chunks_mut::<4>();
        let gather = |first: usize, count: usize, into: &mut [Words; 4]| {
            let addresses = [
                self.lines(tile(first)),
                self.lines(tile(first + 1)),
                self.lines(tile(first + 2)),
                self.lines(tile(first + 3)),
            ];
            memory::gather(
                bytemuck::cast_ref(&addresses),
                u32::MAX >> (32 - 8 * count),
                16,
                bytemuck::bytes_of_mut(into),
            )
        };
        (0..).step_by(4).zip(&mut *whole).try_for_each(|(first, four)| gather(first, 4, four))?;
        if !rest.is_empty() {
            let mut four = [[0; 32]; 4];
            gather(4 * whole.len(), rest.len(), &mut four)?;
            rest.copy_from_slice(&four[..rest.len()]);
        }
        if self.major == Major::Mn {
            for register in registers {
                *register = bytemuck::cast(interleave(interleave(interleave(bytemuck::cast(*register)))));
            }
        }
        Ok(())
    }
}

/// A perfect shuffle, which vectorises well. Three of them transpose 8 by 8.
#[inline(always)]
fn interleave(elements: [u16; 64]) -> [u16; 64] {
    let mut shuffled = [[0; 2]; 32];
    for (n, pair) in shuffled.iter_mut().enumerate() {
        *pair = [elements[n], elements[n + 32]];
    }
    bytemuck::cast(shuffled)
}
