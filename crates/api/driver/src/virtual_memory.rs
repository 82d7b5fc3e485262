//! Reserving addresses, and mapping physical memory there.

use std::collections::BTreeMap;

use warpline_device::Access;
use warpline_device::memory::{GRANULE, Kind, Physical};
use warpline_system::sync::Mutex;

use crate::interprocess::{check_handle_types, duplicate, write_descriptor};
use crate::pool::located;
use crate::prelude::*;

/// Beside the types of handle in a [`Physical`]'s flags: the application asked for compression. That is invisible to a
/// program, so it is only remembered.
pub const COMPRESSED: u32 = 1 << 31;

/// The handles, each with the number of releases that it awaits.
static HANDLES: Mutex<BTreeMap<u64, (Arc<Physical>, u64)>> = Mutex::new(BTreeMap::new());

fn retain(physical: Arc<Physical>) -> CUmemGenericAllocationHandle {
    let handle = handle_of(physical.id()) as u64;
    HANDLES.lock().entry(handle).or_insert((physical, 0)).1 += 1;
    handle
}

fn find(handle: CUmemGenericAllocationHandle) -> Result<Arc<Physical>> {
    HANDLES.lock().get(&handle).map(|(physical, _)| physical.clone()).ok_or(Error::InvalidValue)
}

const ACCESSES: [(CUmemAccess_flags, Access); 3] = [
    (CU_MEM_ACCESS_FLAGS_PROT_NONE, Access::None),
    (CU_MEM_ACCESS_FLAGS_PROT_READ, Access::Read),
    (CU_MEM_ACCESS_FLAGS_PROT_READWRITE, Access::ReadWrite),
];

pub fn access(flags: CUmemAccess_flags) -> Result<Access> {
    ACCESSES.iter().find(|known| known.0 == flags).map(|known| known.1).ok_or(Error::InvalidValue)
}

pub fn cuMemGetAllocationGranularity(
    out: Out<usize>,
    it: &CUmemAllocationProp,
    option: CUmemAllocationGranularity_flags,
) -> Result<()> {
    located(&it.location).and(require(option.name().is_some())).map(|()| out.write(GRANULE as usize))
}

/// The address that the application would like is only a hint, which we do not follow.
pub fn cuMemAddressReserve(
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    _: CUdeviceptr,
    flags: u64,
) -> Result<()> {
    require(flags == 0)?;
    out.write(system()?.memory().reserve_addresses(size as u64, alignment as u64)?);
    Ok(())
}

pub fn cuMemAddressFree(address: CUdeviceptr, size: usize) -> Result<()> {
    system()?.memory().free_addresses(address, size as u64)
}

pub fn cuMemCreate(
    out: Out<CUmemGenericAllocationHandle>,
    size: usize,
    it: &CUmemAllocationProp,
    flags: u64,
) -> Result<()> {
    require(flags == 0 && it.r#type == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    check_handle_types(it.requestedHandleTypes)?;
    let (kind, device) = located(&it.location)?.map_or((Kind::Pinned, 0), |device| (Kind::Device, device));
    let flags = it.requestedHandleTypes.0 | if it.allocFlags.compressionType != 0 { COMPRESSED } else { 0 };
    let system = system()?;
    out.write(retain(system.pools().with_room(|| Physical::new(system.memory(), size as u64, kind, device, flags))?));
    Ok(())
}

/// The memory lasts until it is also unmapped.
pub fn cuMemRelease(handle: CUmemGenericAllocationHandle) -> Result<()> {
    let mut handles = HANDLES.lock();
    let (_, count) = handles.get_mut(&handle).ok_or(Error::InvalidValue)?;
    *count -= 1;
    if *count == 0 {
        handles.remove(&handle);
    }
    Ok(())
}

pub fn cuMemRetainAllocationHandle(out: Out<CUmemGenericAllocationHandle>, address: *mut c_void) -> Result<()> {
    out.write(retain(system()?.memory().physical_at(address as u64)?));
    Ok(())
}

pub fn cuMemGetAllocationPropertiesFromHandle(
    out: Out<CUmemAllocationProp>,
    handle: CUmemGenericAllocationHandle,
) -> Result<()> {
    let request = find(handle)?.request();
    let place = if request.kind.is_host() { CU_MEM_LOCATION_TYPE_HOST } else { CU_MEM_LOCATION_TYPE_DEVICE };
    let mut it = CUmemAllocationProp {
        r#type: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: CUmemAllocationHandleType(request.flags & !COMPRESSED),
        location: CUmemLocation { r#type: place, id: request.device as i32 },
        ..CUmemAllocationProp::default()
    };
    it.allocFlags.compressionType = (request.flags & COMPRESSED != 0).into();
    out.write(it);
    Ok(())
}

pub fn cuMemMap(
    address: CUdeviceptr,
    size: usize,
    offset: usize,
    handle: CUmemGenericAllocationHandle,
    flags: u64,
) -> Result<()> {
    require(flags == 0)?;
    system()?.memory().map(address, size as u64, &find(handle)?, offset as u64)
}

pub fn cuMemUnmap(address: CUdeviceptr, size: usize) -> Result<()> {
    // A queued copy from unmapped pages would end the process, where on a GPU it would only fail.
    Context::all().iter().for_each(|context| _ = context.wait());
    system()?.memory().unmap(address, size as u64)
}

pub unsafe fn cuMemSetAccess(
    address: CUdeviceptr,
    size: usize,
    grants: *const CUmemAccessDesc,
    count: usize,
) -> Result<()> {
    require(count > 0)?;
    // SAFETY: the application's array has that length.
    for grant in unsafe { array(grants, count) }? {
        system()?.memory().set_access(address, size as u64, located(&grant.location)?, access(grant.flags)?)?;
    }
    Ok(())
}

pub fn cuMemGetAccess(out: Out<u64>, location: &CUmemLocation, address: CUdeviceptr) -> Result<()> {
    let access = system()?.memory().access(address, located(location)?)?;
    out.write(ACCESSES.iter().find(|known| known.1 == access).ok_or(Error::Internal)?.0.0.into());
    Ok(())
}

pub unsafe fn cuMemExportToShareableHandle(
    out: Out<c_void>,
    handle: CUmemGenericAllocationHandle,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    let physical = find(handle)?;
    require(flags == 0 && kind == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && physical.request().flags & kind.0 != 0)?;
    // SAFETY: the application has made room for a descriptor.
    unsafe { write_descriptor(&out, physical.export()?) }
}

pub fn cuMemImportFromShareableHandle(
    out: Out<CUmemGenericAllocationHandle>,
    descriptor: *mut c_void,
    kind: CUmemAllocationHandleType,
) -> Result<()> {
    let device = current().map_or(0, |context| context.device());
    out.write(retain(Physical::import(system()?.memory(), duplicate(descriptor, kind)?, device, kind.0)?));
    Ok(())
}
