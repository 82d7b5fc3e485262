//! Stream-ordered allocation.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;

use warpline_device::memory::{self, Kind, Owner, Request};
use warpline_system::sync::Mutex;

use crate::handles::object;
use crate::interprocess::{self, duplicate, write_descriptor};
use crate::memory::containing;
use crate::prelude::*;

/// A pool with what the application has set on it.
pub struct Pool {
    inner: Arc<memory::Pool>,
    location: Location,
    handle_types: CUmemAllocationHandleType,
    is_default: bool,
    /// The exporter's memory, if the pool is another process's.
    imported: Option<File>,
    /// The three policies for reuse, of which we need none.
    policies: Mutex<[i32; 3]>,
    /// All memory is accessible to all devices, so this is only remembered.
    access: Mutex<BTreeMap<Location, CUmemAccess_flags>>,
}

object!(Pool: CUmemoryPool, InvalidValue, |pool| pool.inner.id(), decode);

/// The bytes of an exported pointer that say which pool it is from. All pools of a process share one memory file.
const POOL_LABEL: std::ops::Range<usize> = 56..64;

/// A device's ordinal, or `None` for the host.
pub type Location = Option<usize>;

/// The default pool, then the current one.
type Standing = [Arc<Pool>; 2];

/// By location and type of allocation.
static STANDING: Mutex<BTreeMap<(Location, u32), Standing>> = Mutex::new(BTreeMap::new());

pub fn located(location: &CUmemLocation) -> Result<Location> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Ok(Some(Device::new(location.id)?.0)),
        CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA | CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(None),
        _ => Err(Error::InvalidValue),
    }
}

impl Pool {
    fn new(location: Location, kind: CUmemAllocationType, capacity: usize) -> Result<Self> {
        let kind = match (kind, location) {
            (CU_MEM_ALLOCATION_TYPE_PINNED, Some(_)) => Kind::Device,
            (CU_MEM_ALLOCATION_TYPE_PINNED, None) => Kind::Pinned,
            (CU_MEM_ALLOCATION_TYPE_MANAGED, _) => Kind::Managed,
            _ => return Err(Error::InvalidValue),
        };
        let capacity = if capacity == 0 { u64::MAX } else { capacity as u64 };
        Ok(Self {
            inner: system()?.pools().create(kind, location.unwrap_or(0), capacity),
            location,
            handle_types: CU_MEM_HANDLE_TYPE_NONE,
            is_default: false,
            imported: None,
            policies: Mutex::new([1; 3]),
            access: Mutex::new([(location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)].into()),
        })
    }
}

fn standing<T>(location: Location, kind: CUmemAllocationType, access: impl FnOnce(&mut Standing) -> T) -> Result<T> {
    let mut standing = STANDING.lock();
    if let Some(pools) = standing.get_mut(&(location, kind.0)) {
        return Ok(access(pools));
    }
    let pool = Arc::new(Pool { is_default: true, ..Pool::new(location, kind, 0)? });
    pool.publish();
    Ok(access(standing.entry((location, kind.0)).or_insert([pool.clone(), pool])))
}

fn make_current(location: Location, kind: CUmemAllocationType, pool: Arc<Pool>) -> Result<()> {
    require(pool.location == location && pool.imported.is_none())?;
    standing(location, kind, |[_, current]| *current = pool)
}

pub fn cuDeviceGetDefaultMemPool(out: Out<CUmemoryPool>, device: Device) -> Result<()> {
    standing(Some(device.0), CU_MEM_ALLOCATION_TYPE_PINNED, |[default, _]| out.write(default.handle()))
}

pub fn cuDeviceGetMemPool(out: Out<CUmemoryPool>, device: Device) -> Result<()> {
    standing(Some(device.0), CU_MEM_ALLOCATION_TYPE_PINNED, |[_, current]| out.write(current.handle()))
}

pub fn cuDeviceSetMemPool(device: Device, pool: Arc<Pool>) -> Result<()> {
    make_current(Some(device.0), CU_MEM_ALLOCATION_TYPE_PINNED, pool)
}

pub fn cuMemGetDefaultMemPool(
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result<()> {
    standing(located(location)?, kind, |[default, _]| out.write(default.handle()))
}

pub fn cuMemGetMemPool(out: Out<CUmemoryPool>, location: &CUmemLocation, kind: CUmemAllocationType) -> Result<()> {
    standing(located(location)?, kind, |[_, current]| out.write(current.handle()))
}

pub fn cuMemSetMemPool(location: &CUmemLocation, kind: CUmemAllocationType, pool: Arc<Pool>) -> Result<()> {
    make_current(located(location)?, kind, pool)
}

pub fn cuMemPoolCreate(out: Out<CUmemoryPool>, it: &CUmemPoolProps) -> Result<()> {
    interprocess::check_handle_types(it.handleTypes)?;
    let pool = Pool::new(located(&it.location)?, it.allocType, it.maxSize)?;
    out.write(Arc::new(Pool { handle_types: it.handleTypes, ..pool }).publish());
    Ok(())
}

/// Its live allocations stay valid.
pub fn cuMemPoolDestroy(pool: Arc<Pool>) -> Result<()> {
    require(!pool.is_default)?;
    Pool::withdraw(pool.handle())?;
    for [default, current] in STANDING.lock().values_mut().filter(|[_, current]| Arc::ptr_eq(current, &pool)) {
        *current = default.clone();
    }
    pool.inner.trim(0);
    system()?.pools().reconsider();
    Ok(())
}

pub fn cuMemAllocFromPoolAsync(out: Out<CUdeviceptr>, size: usize, pool: Arc<Pool>, stream: Arc<Stream>) -> Result<()> {
    require(pool.imported.is_none())?;
    out.write(system()?.pools().allocate(&pool.inner, size as u64, &stream)?);
    Ok(())
}

pub fn cuMemAllocAsync(out: Out<CUdeviceptr>, size: usize, stream: Arc<Stream>) -> Result<()> {
    let pool =
        standing(Some(stream.context().device()), CU_MEM_ALLOCATION_TYPE_PINNED, |[_, current]| current.clone())?;
    cuMemAllocFromPoolAsync(out, size, pool, stream)
}

pub fn cuMemFreeAsync(address: CUdeviceptr, stream: Arc<Stream>) -> Result<()> {
    system()?.pools().free(address, &stream)
}

pub fn cuMemPoolTrimTo(pool: Arc<Pool>, keep: usize) -> Result<()> {
    pool.inner.trim(keep as u64);
    Ok(())
}

pub unsafe fn cuMemPoolGetAttribute(pool: Arc<Pool>, attribute: CUmemPool_attribute, out: Out<c_void>) -> Result<()> {
    let usage = pool.inner.usage(|usage| *usage);
    // SAFETY: the application has made room for the attribute's type.
    unsafe {
        match attribute {
            CUmemPool_attribute(policy @ 1..=3) => write_as(&out, pool.policies.lock()[policy as usize - 1]),
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => write_as(&out, usage.threshold),
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => write_as(&out, usage.reserved.current),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => write_as(&out, usage.reserved.highest),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => write_as(&out, usage.used.current),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => write_as(&out, usage.used.highest),
            _ => return Err(Error::InvalidValue),
        }
    }
    Ok(())
}

pub unsafe fn cuMemPoolSetAttribute(pool: Arc<Pool>, attribute: CUmemPool_attribute, value: Out<c_void>) -> Result<()> {
    // SAFETY: the application passes a value of the attribute's type.
    let (narrow, wide) = (
        || unsafe { value.as_ptr().cast::<i32>().read_unaligned() },
        || unsafe { value.as_ptr().cast::<u64>().read_unaligned() },
    );
    match attribute {
        CUmemPool_attribute(policy @ 1..=3) => pool.policies.lock()[policy as usize - 1] = narrow(),
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.inner.usage(|usage| usage.threshold = wide()),
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if wide() == 0 => {
            pool.inner.usage(|it| it.reserved.highest = it.reserved.current)
        }
        CU_MEMPOOL_ATTR_USED_MEM_HIGH if wide() == 0 => pool.inner.usage(|it| it.used.highest = it.used.current),
        _ => return Err(Error::InvalidValue),
    }
    system()?.pools().reconsider();
    Ok(())
}

pub unsafe fn cuMemPoolSetAccess(pool: Arc<Pool>, grants: *const CUmemAccessDesc, count: usize) -> Result<()> {
    // SAFETY: the application's array has that length.
    for grant in unsafe { array(grants, count) }? {
        crate::virtual_memory::access(grant.flags)?;
        pool.access.lock().insert(located(&grant.location)?, grant.flags);
    }
    Ok(())
}

pub fn cuMemPoolGetAccess(out: Out<CUmemAccess_flags>, pool: Arc<Pool>, location: &CUmemLocation) -> Result<()> {
    out.write(pool.access.lock().get(&located(location)?).copied().unwrap_or_default());
    Ok(())
}

pub unsafe fn cuMemPoolExportToShareableHandle(
    out: Out<c_void>,
    pool: Arc<Pool>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    require(flags == 0 && kind == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pool.handle_types == kind)?;
    // SAFETY: the application has made room for a descriptor.
    unsafe { write_descriptor(&out, system()?.memory().export_file(pool.inner.id().get())?) }
}

pub fn cuMemPoolImportFromShareableHandle(
    out: Out<CUmemoryPool>,
    descriptor: *mut c_void,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    require(flags == 0)?;
    let imported = Some(duplicate(descriptor, kind)?);
    let device = current().map_or(0, |context| context.device());
    out.write(Arc::new(Pool { imported, ..Pool::new(Some(device), CU_MEM_ALLOCATION_TYPE_PINNED, 0)? }).publish());
    Ok(())
}

pub fn cuMemPoolExportPointer(out: Out<CUmemPoolPtrExportData>, address: CUdeviceptr) -> Result<()> {
    let allocation = containing(address)?;
    let Owner::Pool(Some(pool)) = allocation.owner else { return Err(Error::InvalidValue) };
    require(Pool::find(CUmemoryPool(handle_of(pool)))?.handle_types != CU_MEM_HANDLE_TYPE_NONE)?;
    let mut reserved = interprocess::encode(interprocess::export(&allocation)?);
    reserved[POOL_LABEL].copy_from_slice(&pool.get().to_le_bytes());
    out.write(CUmemPoolPtrExportData { reserved });
    Ok(())
}

pub fn cuMemPoolImportPointer(out: Out<CUdeviceptr>, pool: Arc<Pool>, data: &CUmemPoolPtrExportData) -> Result<()> {
    let mut file = pool.imported.as_ref().ok_or(Error::InvalidValue)?;
    require(file.stream_position().is_ok_and(|label| data.reserved[POOL_LABEL] == label.to_le_bytes()))?;
    let request = Request { kind: Kind::Device, device: pool.inner.device(), owner: Owner::Pool(None), flags: 0 };
    out.write(system()?.memory().import(file, interprocess::decode(data.reserved)?, request)?);
    Ok(())
}
