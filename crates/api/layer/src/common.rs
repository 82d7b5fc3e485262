//! What several tools need, to make calls of their own without disturbing the program.

use std::ffi::CStr;

use warpline_abi::*;
use warpline_client::{Result, output, sys};

/// Does something with a context current, which a stream's need not be.
pub fn inside<T>(context: CUcontext, body: impl FnOnce() -> Result<T>) -> Option<T> {
    // SAFETY: the program has just used the context, and it is popped again.
    unsafe {
        sys::cuCtxPushCurrent(context).ok()?;
        let result = body();
        _ = output(|popped| sys::cuCtxPopCurrent(popped));
        result.ok()
    }
}

/// Makes calls of our own that would otherwise invalidate a capture in progress.
pub fn beside_captures<T>(calls: impl FnOnce() -> T) -> T {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the only pointer is to the mode.
    let mut exchange = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut mode) }.is_ok();
    let exchanged = exchange();
    let outcome = calls();
    _ = exchanged && exchange();
    outcome
}

/// The symbol of a `CUfunction` or a `CUkernel`.
///
/// # Safety
/// The kernel is loaded for `'a`.
pub unsafe fn kernel_name<'a>(function: CUfunction) -> Option<&'a [u8]> {
    let mut name = std::ptr::null();
    // SAFETY: each call refuses the other's kind of handle, and a name lasts as long as its kernel.
    unsafe {
        let found = sys::cuFuncGetName(&raw mut name, function)
            .or_else(|_| sys::cuKernelGetName(&raw mut name, CUkernel(function.0)));
        (found.is_ok() && !name.is_null()).then(|| CStr::from_ptr(name).to_bytes())
    }
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    // SAFETY: the sets are initialised before they are read.
    unsafe {
        let (mut all, mut own) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&raw mut all);
        // The thread inherits the mask.
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut own);
        let spawned = std::thread::Builder::new().name(name.into()).spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const own, std::ptr::null_mut());
        spawned.map(drop)
    }
}
