//! The commonest jobs on the calling thread, for a CPU device whose stream is idle. Two launches and the change to a
//! worker's thread would take several times as long as a small exchange does.
#![allow(non_upper_case_globals)]

use std::hint::black_box;
use std::num::Wrapping;
use std::ops::Add;

use warpline_support::is_allocated;

use crate::kernels::{Action, Job};
use crate::types::*;

/// Does a job as its kernel would, and says whether it was one for this.
///
/// # Safety
/// Device memory is the host's, no work is pending on it, and the job's table is filled in.
pub unsafe fn run(job: &Job) -> bool {
    let Job { action, to, ref sources, bytes } = *job;
    let sources = match sources.table {
        0 => std::slice::from_ref(&sources.only),
        // SAFETY: the caller's promise.
        table => unsafe { std::slice::from_raw_parts(table as *const u64, sources.count as usize) },
    };
    // A bad pointer is left to a kernel, whose fault is an error rather than a crash.
    let is_sound = |alignment| sources.iter().chain([&to]).all(|&at| at % alignment == 0 && is_allocated(at, bytes));
    // SAFETY: the memory has just been checked.
    unsafe {
        match action {
            Action::Copy if is_sound(1) => std::ptr::copy(sources[0] as *const u8, to as *mut u8, bytes as usize),
            Action::Reduce(element, ncclSum) if sources.len() > 1 && is_sound(element.bytes) => match element.ty {
                ncclInt32 | ncclUint32 => sum::<Wrapping<u32>>(to, sources, bytes),
                ncclInt64 | ncclUint64 => sum::<Wrapping<u64>>(to, sources, bytes),
                ncclFloat32 if rounds_as_kernels_do() => sum::<f32>(to, sources, bytes),
                ncclFloat64 if rounds_as_kernels_do() => sum::<f64>(to, sources, bytes),
                _ => return false,
            },
            _ => return false,
        }
    }
    true
}

/// Whether the program has left this thread rounding to nearest, and keeping denormal numbers.
fn rounds_as_kernels_do() -> bool {
    let add = |a: f32, b: f32| (black_box(a) + black_box(b)).to_bits();
    let (least, step, one) = (f32::from_bits(1), f32::EPSILON, 1f32.to_bits());
    [add(least, least), add(1.0, 0.25 * step), add(1.0, 0.75 * step)] == [2, one, one + 1]
}

/// Adds two or more sources in their order. One of them may be the result's own memory.
unsafe fn sum<T: Copy + Default + Add<Output = T>>(to: u64, sources: &[u64], bytes: u64) {
    const TILE: usize = 512;
    let (count, mut room) = (bytes as usize / size_of::<T>(), [T::default(); TILE]);
    for first in (0..count).step_by(TILE) {
        let length = TILE.min(count - first);
        let sums = &mut room[..length];
        // SAFETY: the caller's promise.
        let mut rows =
            sources.iter().map(|&at| unsafe { std::slice::from_raw_parts((at as *const T).add(first), length) });
        let (Some(left), Some(right)) = (rows.next(), rows.next()) else { unreachable!("a sum has two sources") };
        sums.iter_mut().zip(left.iter().zip(right)).for_each(|(sum, (&a, &b))| *sum = a + b);
        rows.for_each(|terms| sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term));
        // SAFETY: as above.
        unsafe { (to as *mut T).add(first).copy_from_nonoverlapping(sums.as_ptr(), length) };
    }
}
