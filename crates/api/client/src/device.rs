//! Devices and contexts, safely.

use std::ffi::c_char;

use warpline_abi::{CPU_UUID_PREFIX, CUcontext, CUdevice, CUdevice_attribute, CUuuid};

use crate::{Result, output, sys};

/// Initialises the driver.
pub fn initialise() -> Result<()> {
    // SAFETY: the call takes no pointer.
    unsafe { sys::cuInit(0) }
}

/// The latest CUDA version that the driver supports, as 1000 × major + 10 × minor.
pub fn driver_version() -> Result<i32> {
    // SAFETY: the only pointer is the output.
    output(|version| unsafe { sys::cuDriverGetVersion(version) })
}

/// The calling thread's context, which is null if it has none.
#[inline]
pub fn current_context() -> Result<CUcontext> {
    // SAFETY: the only pointer is the output.
    output(|context| unsafe { sys::cuCtxGetCurrent(context) })
}

/// What tells a device from others, in any process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Its name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Its UUID.
    pub uuid: [u8; 16],
}

impl Identity {
    /// Whether this is one of Warpline's CPU devices.
    pub fn is_cpu(&self) -> bool {
        self.uuid.starts_with(CPU_UUID_PREFIX)
    }

    /// Its UUID as `nvidia-smi` prints it.
    pub fn uuid(&self) -> String {
        let hex = format!("{:032x}", u128::from_be_bytes(self.uuid));
        format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}

/// A device, by its ordinal. The driver checks the ordinal in every call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub CUdevice);

impl Device {
    /// How many devices there are.
    pub fn count() -> Result<i32> {
        // SAFETY: the only pointer is the output.
        output(|count| unsafe { sys::cuDeviceGetCount(count) })
    }

    /// The device of the calling thread's context.
    pub fn current() -> Result<Self> {
        // SAFETY: the only pointer is the output.
        output(|device| unsafe { sys::cuCtxGetDevice(device) }).map(Self)
    }

    /// Its name, ended by a zero.
    pub fn name(self) -> Result<[c_char; 256]> {
        let mut name = [0; 256];
        // SAFETY: the buffer has the stated length.
        unsafe { sys::cuDeviceGetName(name.as_mut_ptr(), 256, self.0) }.map(|()| name)
    }

    /// Its identity.
    pub fn uuid(self) -> Result<CUuuid> {
        // SAFETY: the only pointer is the output.
        output(|uuid| unsafe { sys::cuDeviceGetUuid(uuid, self.0) })
    }

    /// Its name and UUID.
    pub fn identity(self) -> Result<Identity> {
        let name: Vec<_> =
            self.name()?.iter().map(|&byte| byte.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
        let uuid = self.uuid()?.bytes.map(|byte| byte.to_ne_bytes()[0]);
        Ok(Identity { name: String::from_utf8_lossy(&name).into_owned(), uuid })
    }

    /// Its memory, in bytes.
    pub fn total_memory(self) -> Result<usize> {
        // SAFETY: the only pointer is the output.
        output(|bytes| unsafe { sys::cuDeviceTotalMem(bytes, self.0) })
    }

    /// One of its limits or features.
    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<i32> {
        // SAFETY: the only pointer is the output.
        output(|value| unsafe { sys::cuDeviceGetAttribute(value, attribute, self.0) })
    }

    /// Takes a reference to its primary context, which this creates if need be.
    pub fn retain_primary_context(self) -> Result<CUcontext> {
        // SAFETY: the only pointer is the output.
        output(|context| unsafe { sys::cuDevicePrimaryCtxRetain(context, self.0) })
    }

    /// The flags of its primary context, and whether that context is active.
    pub fn primary_context_state(self) -> Result<(u32, bool)> {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the only pointers are the outputs.
        unsafe { sys::cuDevicePrimaryCtxGetState(self.0, &raw mut flags, &raw mut active) }?;
        Ok((flags, active != 0))
    }

    /// Sets the flags of its primary context.
    pub fn set_primary_context_flags(self, flags: u32) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { sys::cuDevicePrimaryCtxSetFlags(self.0, flags) }
    }
}
