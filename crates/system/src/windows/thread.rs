//! The calling thread.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Diagnostics::Debug::RtlCaptureStackBackTrace;

/// Windows counts a thread's own time only in ticks of 16 ms, so this is the clock's.
pub fn time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Ctrl-C gets a thread of its own.
pub fn block_asynchronous_signals() {}

pub fn backtrace(frames: &mut [u64]) -> usize {
    // SAFETY: the slice has room for that many pointers.
    unsafe { RtlCaptureStackBackTrace(0, frames.len() as u32, frames.as_mut_ptr().cast(), std::ptr::null_mut()) }.into()
}
