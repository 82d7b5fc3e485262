//! What the maths libraries share. Internal to Warpline.
//!
//! A library's work is kernels, written once in CUDA C++ and launched through the driver API. So it runs on either
//! driver, in stream order and under graph capture, and tools see it as they see a program's own kernels.

mod handles;
mod kernels;
mod memory;
mod native;
mod target;
mod text;

pub use handles::Handles;
pub use kernels::{Hopper, Kernels, Shape, kernel_file};
pub use memory::{Buffer, Scratch};
pub use native::{Task, is_allocated, launch_native, native_workers};
pub use target::Target;
pub use text::{strings, write_text};
use warpline_abi::{MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL, libraryPropertyType};
use warpline_client::{Device, Result, current_context, initialise, sys};

/// The calling thread's device. Like the runtime, this takes the first if the thread has no context yet.
pub fn activate() -> Result<Device> {
    initialise()?;
    if current_context()?.0 == 0 {
        // SAFETY: the context is live, since it has just been retained.
        unsafe { sys::cuCtxSetCurrent(Device(0).retain_primary_context()?) }?;
    }
    Device::current()
}

/// Does something in a device's primary context, and goes back to the thread's own.
pub fn on_device<T>(device: Device, work: impl FnOnce() -> T) -> Result<T> {
    // SAFETY: the context is live, since it has just been retained.
    unsafe { sys::cuCtxPushCurrent(device.retain_primary_context()?) }?;
    let outcome = work();
    // SAFETY: the output is optional.
    unsafe { sys::cuCtxPopCurrent(std::ptr::null_mut()) }.map(|()| outcome)
}

/// One part of a library's version.
pub fn property(which: libraryPropertyType, version: [u32; 3]) -> Option<i32> {
    let index = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].iter().position(|&part| part == which)?;
    Some(version[index] as i32)
}
