//! Native code on the CPU device.
//!
//! It is called from a kernel, a block for each piece. So it has the device's workers, streams and graphs, and needs
//! none of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use warpline_abi::*;
use warpline_client::{Device, Result, sys};

use crate::{Kernels, Shape, Target, arguments};

static KERNELS: Kernels = Kernels::new("native.ptx");

/// Work in independent pieces. It is copied into a launch's parameters, so it owns nothing.
pub trait Task: Copy {
    /// Does one piece.
    ///
    /// # Safety
    /// The memory that it names is allocated, and nothing else is using it.
    unsafe fn run(&self, piece: u64);
}

/// As `native.cu` has it.
#[repr(C)]
struct Room([u64; 64]);

/// How many workers a device has for native code.
pub fn native_workers(device: Device) -> Result<u64> {
    Ok(Target::of(device)?.workers)
}

/// Whether one allocation holds these bytes. Native code must touch no others, since its faults would end the process.
pub fn is_allocated(address: u64, bytes: u64) -> bool {
    let (mut base, mut size) = (0, 0);
    // SAFETY: the only pointers are the outputs.
    let found = unsafe { sys::cuMemGetAddressRange(&raw mut base, &raw mut size, address) };
    found.is_ok() && bytes <= size as u64 - (address - base)
}

/// Queues a task on a device that has native workers.
///
/// # Safety
/// The program vouches for the stream, and the task is safe to run in its order.
pub unsafe fn launch_native<T: Task>(task: T, pieces: u64, stream: CUstream) -> Result<()> {
    unsafe extern "C" fn call<T: Task>(task: *const T, piece: u64) -> bool {
        // SAFETY: the kernel passes the copy of the task in its parameters.
        catch_unwind(AssertUnwindSafe(|| unsafe { task.read_unaligned().run(piece) })).is_ok()
    }
    const { assert!(size_of::<T>() <= size_of::<Room>()) };
    let (function, mut room) = (call::<T> as *const (), Room([0; _]));
    // SAFETY: the task fits, and these are the kernel's parameters.
    unsafe {
        (&raw mut room).cast::<T>().write_unaligned(task);
        KERNELS.launch("native", Shape::covering(pieces, 1), stream, arguments![function, room])
    }
}
