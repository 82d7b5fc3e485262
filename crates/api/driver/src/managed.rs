//! Advice about managed memory. Nothing migrates on a CPU, so it is checked and remembered for queries.

use std::collections::BTreeMap;
use std::ops::Range;

use warpline_device::memory::{Allocation, Kind};
use warpline_system::sync::Mutex;

use crate::memory::containing;
use crate::prelude::*;

/// What has been said about some bytes. A place is a device's ordinal or `CU_DEVICE_CPU`.
#[derive(Clone, Copy, Default)]
struct Advice {
    read_mostly: bool,
    preferred: Option<CUdevice>,
    prefetched: Option<CUdevice>,
    /// Bit `n + 1` stands for place `n`.
    accessed_by: u32,
}

/// For each allocation, the advice that holds from each address up to the next.
static ADVICE: Mutex<BTreeMap<Id, BTreeMap<u64, Advice>>> = Mutex::new(BTreeMap::new());

pub fn forget(allocation: &Allocation) {
    ADVICE.lock().remove(&allocation.id);
}

pub fn managed(address: u64, size: usize) -> Result<(Allocation, Range<u64>)> {
    let allocation = containing(address)?;
    require(allocation.kind == Kind::Managed && (1..=allocation.end() - address).contains(&(size as u64)))?;
    Ok((allocation, address..address + size as u64))
}

fn at(runs: &BTreeMap<u64, Advice>, address: u64) -> Advice {
    runs.range(..=address).next_back().map(|(_, advice)| *advice).unwrap_or_default()
}

fn change(address: u64, size: usize, change: impl Fn(&mut Advice)) -> Result<()> {
    let (allocation, range) = managed(address, size)?;
    let mut all = ADVICE.lock();
    let runs = all.entry(allocation.id).or_default();
    for boundary in [range.start, range.end] {
        runs.insert(boundary, at(runs, boundary));
    }
    runs.range_mut(range).for_each(|(_, advice)| change(advice));
    Ok(())
}

fn place(location: CUmemLocation) -> Result<CUdevice> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Device::new(location.id).map(|_| location.id),
        CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA | CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => {
            Ok(CU_DEVICE_CPU)
        }
        _ => Err(Error::InvalidValue),
    }
}

fn location(place: CUdevice) -> CUmemLocation {
    let r#type = if place == CU_DEVICE_CPU { CU_MEM_LOCATION_TYPE_HOST } else { CU_MEM_LOCATION_TYPE_DEVICE };
    CUmemLocation { r#type, id: place }
}

pub fn cuMemAdvise_v2(address: CUdeviceptr, size: usize, advice: CUmem_advise, location: CUmemLocation) -> Result<()> {
    current()?;
    let place = place(location);
    match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => change(address, size, |it| it.read_mostly = true),
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => change(address, size, |it| it.read_mostly = false),
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            place.and_then(|place| change(address, size, |it| it.preferred = Some(place)))
        }
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => change(address, size, |it| it.preferred = None),
        CU_MEM_ADVISE_SET_ACCESSED_BY => {
            place.and_then(|place| change(address, size, |it| it.accessed_by |= 1 << (place + 1)))
        }
        CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            place.and_then(|place| change(address, size, |it| it.accessed_by &= !(1 << (place + 1))))
        }
        _ => Err(Error::InvalidValue),
    }
}

pub fn cuMemAdvise(address: CUdeviceptr, size: usize, advice: CUmem_advise, device: CUdevice) -> Result<()> {
    cuMemAdvise_v2(address, size, advice, location(device))
}

pub fn cuMemPrefetchAsync_v2(
    address: CUdeviceptr,
    size: usize,
    location: CUmemLocation,
    flags: u32,
    stream: Arc<Stream>,
) -> Result<()> {
    stream.context().check().and(require(flags == 0))?;
    let place = place(location)?;
    change(address, size, |it| it.prefetched = Some(place))
}

pub fn cuMemPrefetchAsync(address: CUdeviceptr, size: usize, device: CUdevice, stream: Arc<Stream>) -> Result<()> {
    cuMemPrefetchAsync_v2(address, size, location(device), 0, stream)
}

pub fn cuStreamAttachMemAsync(stream: Arc<Stream>, address: CUdeviceptr, size: usize, flags: u32) -> Result<()> {
    stream.context().check()?;
    let (allocation, _) = managed(address, 1)?;
    require(allocation.base == address && [0, allocation.size].contains(&(size as u64)))?;
    require(CUmemAttach_flags(flags).name().is_some())?;
    require(flags != CU_MEM_ATTACH_SINGLE.0 || stream.kind() != warpline_device::StreamKind::Legacy)
}

/// The advice that holds for all of a range.
fn common(address: u64, size: usize) -> Result<Advice> {
    let (allocation, range) = managed(address, size)?;
    let all = ADVICE.lock();
    let Some(runs) = all.get(&allocation.id) else { return Ok(Advice::default()) };
    Ok(runs.range(range).fold(at(runs, address), |all, (_, run)| Advice {
        read_mostly: all.read_mostly && run.read_mostly,
        preferred: all.preferred.filter(|_| all.preferred == run.preferred),
        prefetched: all.prefetched.filter(|_| all.prefetched == run.prefetched),
        accessed_by: all.accessed_by & run.accessed_by,
    }))
}

pub unsafe fn cuMemRangeGetAttribute(
    out: Out<c_void>,
    room: usize,
    attribute: CUmem_range_attribute,
    address: CUdeviceptr,
    size: usize,
) -> Result<()> {
    let advice = common(address, size)?;
    let kind =
        |place: Option<CUdevice>| place.map_or(CU_MEM_LOCATION_TYPE_INVALID, |place| location(place).r#type).0 as i32;
    let values = match attribute {
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => vec![advice.read_mostly.into()],
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION | CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => {
            Vec::from_iter(advice.preferred)
        }
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION | CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => {
            Vec::from_iter(advice.prefetched)
        }
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => vec![kind(advice.preferred)],
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => vec![kind(advice.prefetched)],
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            (0..32).filter(|bit| advice.accessed_by >> bit & 1 != 0).map(|bit| bit - 1).collect()
        }
        _ => return Err(Error::InvalidValue),
    };
    require(room == 4 || attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY && room > 0 && room.is_multiple_of(4))?;
    let padded = values.into_iter().chain(std::iter::repeat(CU_DEVICE_INVALID)).take(room / 4);
    // SAFETY: the application's buffer has that room.
    unsafe { write_array(&Decode::<_, Library>::decode(out.as_ptr().cast::<i32>())?, padded) };
    Ok(())
}

pub unsafe fn cuMemRangeGetAttributes(
    places: *mut *mut c_void,
    rooms: *mut usize,
    attributes: *mut CUmem_range_attribute,
    count: usize,
    address: CUdeviceptr,
    size: usize,
) -> Result<()> {
    // SAFETY: the application's arrays have that length, and each place has the room that it gives.
    unsafe {
        for ((&place, &room), &attribute) in
            array(places, count)?.iter().zip(array(rooms, count)?).zip(array(attributes, count)?)
        {
            cuMemRangeGetAttribute(Decode::<_, Library>::decode(place)?, room, attribute, address, size)?;
        }
    }
    Ok(())
}
