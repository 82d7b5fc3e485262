//! What never changes about a device.

use std::ffi::{CStr, c_char};

use warpline_client::Identity;
use warpline_device::{CLOCK_KILOHERTZ, identity};

use crate::types::*;
use crate::{Library, Result, give_text, settings};

/// The index of a device that exists. Its handle is one more.
#[derive(Clone, Copy)]
pub struct Device(pub usize);

impl Decode<nvmlDevice_t, Library> for Device {
    unsafe fn decode(handle: nvmlDevice_t) -> Result<Self> {
        Self::new(handle.0.wrapping_sub(1))
    }
}

impl Device {
    fn new(index: usize) -> Result<Self> {
        (index < settings()?.devices).then_some(Self(index)).ok_or(NVML_ERROR_INVALID_ARGUMENT)
    }

    fn uuid(self) -> String {
        Identity { name: String::new(), uuid: identity::uuid(CPU_UUID_PREFIX, self.0) }.uuid()
    }
}

fn find(handle: Out<nvmlDevice_t>, is_wanted: impl Fn(&Device) -> bool) -> Result {
    let found = (0..settings()?.devices).map(Device).find(is_wanted).ok_or(NVML_ERROR_NOT_FOUND)?;
    nvmlDeviceGetHandleByIndex_v2(found.0 as u32, handle)
}

pub fn nvmlDeviceGetCount_v2(count: Out<u32>) -> Result {
    settings().map(|settings| count.write(settings.devices as u32))
}

pub fn nvmlDeviceGetHandleByIndex_v2(index: u32, handle: Out<nvmlDevice_t>) -> Result {
    Device::new(index as usize).map(|device| handle.write(nvmlDevice_t(device.0 + 1)))
}

pub fn nvmlDeviceGetHandleByUUID(uuid: &CStr, handle: Out<nvmlDevice_t>) -> Result {
    find(handle, |device| device.uuid().as_bytes().eq_ignore_ascii_case(uuid.to_bytes()))
}

pub fn nvmlDeviceGetHandleByPciBusId_v2(place: &CStr, handle: Out<nvmlDevice_t>) -> Result {
    let bus = identity::bus_in(&place.to_string_lossy()).ok_or(NVML_ERROR_INVALID_ARGUMENT)?;
    find(handle, |device| identity::bus(device.0) == bus)
}

pub fn nvmlDeviceGetName(_: Device, buffer: Out<c_char>, room: u32) -> Result {
    let name = identity::name();
    give_text(buffer, room, &name[..name.floor_char_boundary(NVML_DEVICE_NAME_BUFFER_SIZE as usize - 1)])
}

pub fn nvmlDeviceGetUUID(device: Device, buffer: Out<c_char>, room: u32) -> Result {
    give_text(buffer, room, &device.uuid())
}

/// Exported as `nvmlDeviceGetIndex` and `nvmlDeviceGetMinorNumber`.
pub fn index(device: Device, index: Out<u32>) -> Result {
    index.write(device.0 as u32);
    Ok(())
}

pub fn nvmlDeviceGetPciInfo_v3(device: Device, info: Out<nvmlPciInfo_t>) -> Result {
    fn field<const N: usize>(text: &str) -> [c_char; N] {
        std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
    }
    let (place, bus) = (identity::place(device.0), identity::bus(device.0) as u32);
    info.write(nvmlPciInfo_t {
        busIdLegacy: field(&place),
        busId: field(&format!("0000{place}")),
        bus,
        ..Default::default()
    });
    Ok(())
}

pub fn nvmlDeviceGetCudaComputeCapability(_: Device, major: Out<i32>, minor: Out<i32>) -> Result {
    let number = settings()?.architecture.sm as i32;
    major.write(number / 10);
    minor.write(number % 10);
    Ok(())
}

/// Exported as `nvmlDeviceGetClockInfo` and `nvmlDeviceGetMaxClockInfo`.
pub fn clock(_: Device, which: nvmlClockType_t, megahertz: Out<u32>) -> Result {
    match which {
        NVML_CLOCK_GRAPHICS | NVML_CLOCK_SM => megahertz.write(CLOCK_KILOHERTZ / 1000),
        NVML_CLOCK_MEM | NVML_CLOCK_VIDEO => return Err(NVML_ERROR_NOT_SUPPORTED),
        _ => return Err(NVML_ERROR_INVALID_ARGUMENT),
    }
    Ok(())
}

pub fn nvmlDeviceGetComputeMode(_: Device, mode: Out<nvmlComputeMode_t>) -> Result {
    mode.write(NVML_COMPUTEMODE_DEFAULT);
    Ok(())
}
