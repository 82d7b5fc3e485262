//! A pass on the CPU device, by native code.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::{LazyLock, MutexGuard};

use realfft::RealFftPlanner;
use rustfft::num_complex::Complex;
use rustfft::{FftDirection, FftNum, FftPlanner};
use warpline_support::{Task, is_allocated, launch_native};
use warpline_system::sync::Mutex;

use crate::Result;
use crate::types::*;

/// A piece has about so many elements, which take longer than waking a worker.
const PIECE: i64 = 1 << 15;
/// So many strided lines move together, so that each cache line is read once.
const BUNDLE: i64 = 16;

/// They keep what they have planned.
type Planners<R> = (FftPlanner<R>, RealFftPlanner<R>);

trait Real: FftNum {
    fn planners() -> MutexGuard<'static, Planners<Self>>;
}

macro_rules! real {
    ($($ty:ty),*) => {$(
        impl Real for $ty {
            fn planners() -> MutexGuard<'static, Planners<Self>> {
                static PLANNERS: LazyLock<Mutex<Planners<$ty>>> = LazyLock::new(|| Mutex::new((FftPlanner::new(), RealFftPlanner::new())));
                PLANNERS.lock()
            }
        }
    )*};
}

real!(f32, f64);

/// Queues a pass, unless it is left to kernels, which can report a bad pointer.
pub fn run(pass: Pass, stream: CUstream) -> Option<Result> {
    let holds = |lines: Lines| {
        let mut axes = pass.counts.into_iter().zip(lines.strides).chain([(pass.stored(lines.form), lines.step)]);
        let span = axes.try_fold(1_u64, |span, (count, stride)| {
            span.checked_add(u64::try_from((count - 1).checked_mul(stride)?).ok()?)
        });
        span.and_then(|span| span.checked_mul(pass.bytes(lines.form)))
            .is_some_and(|bytes| is_allocated(lines.address, bytes))
    };
    let pieces = (pass.line_count() as u64).div_ceil(pass.lines_per_piece() as u64);
    // SAFETY: all that the pass names is allocated, and the program vouches for its stream.
    (holds(pass.from) && holds(pass.to)).then(|| Ok(unsafe { launch_native(pass, pieces, stream) }?))
}

impl Task for Pass {
    unsafe fn run(&self, piece: u64) {
        let first = piece as i64 * self.lines_per_piece();
        let lines = first..self.line_count().min(first + self.lines_per_piece());
        // SAFETY: the caller's promise.
        unsafe { if self.is_double == 0 { self.transform::<f32>(lines) } else { self.transform::<f64>(lines) } }
    }
}

impl Pass {
    fn bundle(&self) -> i64 {
        if self.from.step == 1 && self.to.step == 1 { 1 } else { BUNDLE }
    }

    fn lines_per_piece(&self) -> i64 {
        ((PIECE / self.length).max(1) as u64).next_multiple_of(self.bundle() as u64) as i64
    }

    fn start<T>(&self, lines: Lines, line: i64) -> *mut T {
        let ([inner, middle, _], [x, y, z]) = (self.counts, lines.strides);
        (lines.address as *mut T)
            .wrapping_offset((line % inner * x + line / inner % middle * y + line / inner / middle * z) as isize)
    }

    /// # Safety
    /// As for [`Task::run`].
    unsafe fn transform<R: Real>(&self, lines: Range<i64>) {
        let (length, zero) = (self.length as usize, Complex::new(R::zero(), R::zero()));
        // SAFETY: the caller's promise.
        unsafe {
            if self.from.form == REAL {
                let plan = R::planners().1.plan_fft_forward(length);
                let mut scratch = plan.make_scratch_vec();
                self.each_line(lines, (R::zero(), zero), |from, to| {
                    plan.process_with_scratch(from, to, &mut scratch).expect("the lengths fit")
                });
            } else if self.to.form == REAL {
                let plan = R::planners().1.plan_fft_inverse(length);
                let mut scratch = plan.make_scratch_vec();
                self.each_line(lines, (zero, R::zero()), |from, to| {
                    // A real line has no such parts.
                    from[0].im = R::zero();
                    from[if length.is_multiple_of(2) { length / 2 } else { 0 }].im = R::zero();
                    plan.process_with_scratch(from, to, &mut scratch).expect("the lengths fit");
                });
            } else {
                let direction = if self.sign < 0 { FftDirection::Forward } else { FftDirection::Inverse };
                let plan = R::planners().0.plan_fft(length, direction);
                if self.bundle() > 1 {
                    let mut scratch = vec![zero; plan.get_outofplace_scratch_len()];
                    return self.each_line(lines, (zero, zero), |from, to| {
                        plan.process_outofplace_with_scratch(from, to, &mut scratch)
                    });
                }
                let mut scratch = vec![zero; plan.get_inplace_scratch_len().max(plan.get_immutable_scratch_len())];
                for line in lines {
                    let (from, to) =
                        (self.start::<Complex<R>>(self.from, line), self.start::<Complex<R>>(self.to, line));
                    if from.addr().abs_diff(to.addr()) >= length * size_of::<Complex<R>>() {
                        plan.process_immutable_with_scratch(
                            from_raw_parts(from, length),
                            from_raw_parts_mut(to, length),
                            &mut scratch,
                        );
                        continue;
                    }
                    if from != to {
                        to.copy_from(from, length);
                    }
                    plan.process_with_scratch(from_raw_parts_mut(to, length), &mut scratch);
                }
            }
        }
    }

    /// Has each line transformed between buffers of its own.
    ///
    /// # Safety
    /// As for [`Task::run`], and the types are those of the two sides.
    unsafe fn each_line<F: Copy, T: Copy>(
        &self,
        lines: Range<i64>,
        zeros: (F, T),
        mut transform: impl FnMut(&mut [F], &mut [T]),
    ) {
        let (bundle, [given, made]) = (
            self.bundle().min(lines.end - lines.start),
            [self.from, self.to].map(|side| self.stored(side.form) as usize),
        );
        // The extra elements keep the lines of a bundle out of each other's cache sets.
        let (mut inputs, mut outputs) =
            (vec![zeros.0; (given + 8) * bundle as usize], vec![zeros.1; (made + 8) * bundle as usize]);
        for first in lines.clone().step_by(bundle as usize) {
            let bundle = first..lines.end.min(first + bundle);
            let (from, to): (Vec<*mut F>, Vec<*mut T>) =
                bundle.map(|line| (self.start::<F>(self.from, line), self.start::<T>(self.to, line))).unzip();
            // SAFETY: the caller's promise.
            unsafe {
                exchange(&from, self.from.step, &mut inputs, given, |place, buffered, count| {
                    buffered.copy_from(place, count)
                })
            };
            for (input, output) in inputs.chunks_mut(given + 8).zip(outputs.chunks_mut(made + 8)).take(from.len()) {
                transform(&mut input[..given], &mut output[..made]);
            }
            // SAFETY: the caller's promise.
            unsafe {
                exchange(&to, self.to.step, &mut outputs, made, |place, buffered, count| {
                    place.copy_from(buffered, count)
                })
            };
        }
    }
}

/// Pairs runs of the elements of some lines with their places in a buffer.
#[inline(always)]
fn exchange<T>(starts: &[*mut T], step: i64, buffer: &mut [T], length: usize, copy: impl Fn(*mut T, *mut T, usize)) {
    let (pitch, buffer) = (length + 8, buffer.as_mut_ptr());
    if step == 1 {
        return starts
            .iter()
            .enumerate()
            .for_each(|(line, &start)| copy(start, buffer.wrapping_add(line * pitch), length));
    }
    for index in 0..length {
        for (line, start) in starts.iter().enumerate() {
            copy(start.wrapping_add(index * step as usize), buffer.wrapping_add(line * pitch + index), 1);
        }
    }
}
