//! Devices and their peers.

use warpline_device::identity;

use crate::prelude::*;

/// The ordinal of a device that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(pub usize);

impl Device {
    pub fn new(ordinal: CUdevice) -> Result<Self> {
        let devices = system()?.settings().devices;
        usize::try_from(ordinal).ok().filter(|&ordinal| ordinal < devices).map(Self).ok_or(Error::InvalidDevice)
    }
}

impl Decode<CUdevice, Library> for Device {
    unsafe fn decode(ordinal: CUdevice) -> Result<Self> {
        Self::new(ordinal)
    }
}

pub fn cuDeviceGet(out: Out<CUdevice>, device: Device) -> Result<()> {
    out.write(device.0 as CUdevice);
    Ok(())
}

pub fn cuDeviceGetCount(count: Out<i32>) -> Result<()> {
    count.write(system()?.settings().devices as i32);
    Ok(())
}

unsafe fn write_name(buffer: Out<c_char>, room: i32, name: &str) -> Result<()> {
    require(room > 0)?;
    // SAFETY: the application's buffer has that room.
    unsafe { write_text(buffer.as_ptr(), room as usize, name) };
    Ok(())
}

pub unsafe fn cuDeviceGetName(buffer: Out<c_char>, room: i32, _: Device) -> Result<()> {
    // SAFETY: the application's buffer has that room.
    unsafe { write_name(buffer, room, &identity::name()) }
}

pub fn cuDeviceGetUuid_v2(uuid: Out<CUuuid>, device: Device) -> Result<()> {
    uuid.write(CUuuid { bytes: identity::uuid(CPU_UUID_PREFIX, device.0).map(|byte| byte as c_char) });
    Ok(())
}

pub fn cuDeviceTotalMem_v2(bytes: Out<usize>, _: Device) -> Result<()> {
    bytes.write(system()?.settings().memory as usize);
    Ok(())
}

pub unsafe fn cuDeviceGetPCIBusId(buffer: Out<c_char>, room: i32, device: Device) -> Result<()> {
    // SAFETY: the application's buffer has that room.
    unsafe { write_name(buffer, room, &identity::place(device.0)) }
}

pub fn cuDeviceGetByPCIBusId(out: Out<CUdevice>, text: &CStr) -> Result<()> {
    let bus = identity::bus_in(&text.to_string_lossy()).ok_or(Error::InvalidValue)?;
    let found = (0..system()?.settings().devices).find(|&device| identity::bus(device) == bus);
    cuDeviceGet(out, Device(found.ok_or(Error::InvalidDevice)?))
}

pub fn cuDeviceGetExecAffinitySupport(supported: Out<i32>, kind: CUexecAffinityType, _: Device) -> Result<()> {
    require(kind == CU_EXEC_AFFINITY_TYPE_SM_COUNT).map(|()| supported.write(0))
}

pub fn cuDeviceCanAccessPeer(can: Out<i32>, device: Device, peer: Device) -> Result<()> {
    can.write((device != peer).into());
    Ok(())
}

pub fn cuDeviceGetP2PAttribute(
    value: Out<i32>,
    attribute: CUdevice_P2PAttribute,
    from: Device,
    to: Device,
) -> Result<()> {
    if from == to {
        return Err(Error::InvalidDevice);
    }
    value.write(match attribute {
        CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK | CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED => 0,
        CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => 1,
        _ => return Err(Error::InvalidValue),
    });
    Ok(())
}

pub fn cuCtxEnablePeerAccess(peer: Arc<Context>, flags: u32) -> Result<()> {
    require(flags == 0)?;
    current()?.set_peer_access(&peer, true)
}

pub fn cuCtxDisablePeerAccess(peer: Arc<Context>) -> Result<()> {
    current()?.set_peer_access(&peer, false)
}
