//! Pinned memory of our own, and the calls by which a program allocates and registers its buffers.

use std::ffi::c_void;
use std::sync::Arc;

use warpline_client::{output, sys};

use crate::communicator::Communicator;
use crate::types::*;
use crate::{Result, require};

/// Host memory that every device can reach, at the same address.
pub struct Pinned {
    pub address: u64,
    pub bytes: u64,
}

impl Pinned {
    /// This may be called while a stream is being captured.
    pub fn new(bytes: u64) -> Result<Self> {
        let (flags, mut mode) = (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP, CU_STREAM_CAPTURE_MODE_RELAXED);
        // SAFETY: the only pointers are the outputs.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&raw mut mode)?;
            let address = output(|address| sys::cuMemHostAlloc(address, bytes as usize, flags));
            sys::cuThreadExchangeStreamCaptureMode(&raw mut mode)?;
            Ok(Self { address: address? as u64, bytes })
        }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the driver checks the address, and first waits for the work that uses it.
        let _ = unsafe { sys::cuMemFreeHost(self.address as *mut c_void) };
    }
}

pub fn ncclMemAlloc(address: Out<*mut c_void>, bytes: usize) -> Result {
    warpline_support::activate()?;
    // SAFETY: the only pointer is the output.
    let allocated = if bytes == 0 { 0 } else { output(|address| unsafe { sys::cuMemAlloc(address, bytes) })? };
    address.write(allocated as *mut c_void);
    Ok(())
}

pub fn ncclMemFree(address: *mut c_void) -> Result {
    warpline_support::activate()?;
    // SAFETY: the driver checks the address.
    if address.is_null() { Ok(()) } else { Ok(unsafe { sys::cuMemFree(address as u64) }?) }
}

/// Any buffer is already used in place wherever it can be, so a registration is only remembered.
pub fn ncclCommRegister(it: Arc<Communicator>, buffer: *mut c_void, _: usize, handle: Out<*mut c_void>) -> Result {
    handle.write(if buffer.is_null() { buffer } else { it.registrations.insert(()) as *mut c_void });
    Ok(())
}

pub fn ncclCommDeregister(it: Arc<Communicator>, handle: *mut c_void) -> Result {
    let is_known = handle.is_null() || it.registrations.remove(handle as usize).is_some();
    require(is_known, "no buffer is registered with this handle")
}

pub fn ncclCommWindowRegister(
    it: Arc<Communicator>,
    buffer: *mut c_void,
    _: usize,
    window: Out<ncclWindow_t>,
    _flags: i32,
) -> Result {
    window.write(ncclWindow_t(if buffer.is_null() { 0 } else { it.registrations.insert(()) }));
    Ok(())
}

pub fn ncclCommWindowDeregister(it: Arc<Communicator>, window: ncclWindow_t) -> Result {
    ncclCommDeregister(it, window.0 as *mut c_void)
}
