//! Which context a call uses: the thread's current one, else the primary context of its device.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{MutexGuard, OnceLock};

use warpline_abi::*;
use warpline_client::{Device, current_context, sys};
use warpline_system::sync::Mutex;

use crate::{Result, require};

#[derive(Clone, Copy, Default)]
struct Primary {
    /// Null until its first use. A reset does not change it, so threads may still have it current.
    context: CUcontext,
    retained: bool,
}

static DEVICE_COUNT: OnceLock<Result<usize>> = OnceLock::new();
static PRIMARIES: Mutex<Vec<Primary>> = Mutex::new(Vec::new());
/// Whether some primary context has been reset and not used since.
static AWAITING_RESTART: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The device that this thread uses when it has no context.
    static DEFAULT_DEVICE: Cell<Device> = const { Cell::new(Device(0)) };
}

fn primaries() -> MutexGuard<'static, Vec<Primary>> {
    PRIMARIES.lock()
}

/// Starts the driver, and returns the number of devices.
#[inline]
pub fn initialise() -> Result<usize> {
    *DEVICE_COUNT.get_or_init(|| {
        warpline_client::initialise()?;
        let count = Device::count()? as usize;
        primaries().resize(count, Primary::default());
        require(count > 0, cudaErrorNoDevice).map(|()| count)
    })
}

/// The device with this ordinal.
pub fn device(ordinal: i32) -> Result<Device> {
    require((ordinal as usize) < initialise()?, cudaErrorInvalidDevice).map(|()| Device(ordinal))
}

/// The calling thread's device. This creates no context.
pub fn current_device() -> Result<Device> {
    initialise()?;
    let context = current_context()?;
    if context.0 == 0 {
        return Ok(DEFAULT_DEVICE.get());
    }
    owner(context).map_or_else(|| Ok(Device::current()?), Ok)
}

/// Gives the calling thread a usable context, and returns it.
#[inline]
pub fn activate() -> Result<CUcontext> {
    initialise()?;
    let context = current_context()?;
    if context.0 == 0 {
        select(DEFAULT_DEVICE.get())
    } else if AWAITING_RESTART.load(Ordering::Acquire) {
        owner(context).map_or(Ok(context), select)
    } else {
        Ok(context)
    }
}

/// Makes a device's primary context the calling thread's.
pub fn select(device: Device) -> Result<CUcontext> {
    let context = primary(device)?;
    // SAFETY: the runtime holds a reference to the context.
    unsafe { sys::cuCtxSetCurrent(context) }?;
    prefer(device);
    Ok(context)
}

/// Sets the device that the calling thread uses when it has no context.
pub fn prefer(device: Device) {
    DEFAULT_DEVICE.set(device);
}

/// A device's primary context, which this starts if need be.
pub fn primary(device: Device) -> Result<CUcontext> {
    let mut primaries = primaries();
    let index = device.0 as usize;
    if !primaries[index].retained {
        primaries[index] = Primary { context: device.retain_primary_context()?, retained: true };
        note_restarts(&primaries);
    }
    Ok(primaries[index].context)
}

/// The primary context of the device with this ordinal.
pub fn primary_of(ordinal: i32) -> Result<CUcontext> {
    primary(device(ordinal)?)
}

/// Restarts the thread's primary context if it was reset through the driver API. Returns whether it did.
pub fn restart_after_foreign_reset() -> Result<bool> {
    let Some(device) = owner(current_context()?) else { return Ok(false) };
    let (_, active) = device.primary_context_state()?;
    if !active {
        release(device)?;
        select(device)?;
    }
    Ok(!active)
}

fn release(device: Device) -> Result {
    let mut primaries = primaries();
    if std::mem::take(&mut primaries[device.0 as usize].retained) {
        note_restarts(&primaries);
        // SAFETY: this gives up the runtime's own reference.
        unsafe { sys::cuDevicePrimaryCtxRelease(device.0) }?;
    }
    Ok(())
}

/// The device whose primary context this is.
fn owner(context: CUcontext) -> Option<Device> {
    primaries().iter().position(|primary| primary.context == context).map(|index| Device(index as i32))
}

fn note_restarts(primaries: &[Primary]) {
    let awaiting = primaries.iter().any(|primary| primary.context.0 != 0 && !primary.retained);
    AWAITING_RESTART.store(awaiting, Ordering::Release);
}

pub unsafe fn cudaDeviceReset() -> Result {
    let device = current_device()?;
    sys::cuDevicePrimaryCtxReset(device.0)?;
    release(device)
}
