//! Counts a process's device memory against its tenant's quota.
//!
//! Memory is charged before the driver is asked for it, and the charge is dropped after the driver has taken it back.
//! No lock is held across a call that waits for the device.

mod arrays;
mod graphs;
mod mappings;
mod pools;

use std::collections::HashMap;

use warpline_abi::*;
use warpline_client::{Device, Result, sys};
use warpline_share::Charge;
use warpline_system::sync::Mutex;

use super::{Owner, Share, beside_captures, deny, forward};
use crate::common::inside;
use crate::{Call, Next};

/// The least that an allocation takes.
const GRANULE: u64 = 512;

#[derive(Default)]
pub struct Ledger {
    owned: Mutex<HashMap<Object, (Owner, Charge)>>,
    mappings: Mutex<mappings::Mappings>,
    pools: pools::Pools,
    graphs: graphs::Graphs,
}

/// Memory that belongs to a context.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Object {
    Linear(CUdeviceptr),
    Array(CUarray),
    Mipmap(CUmipmappedArray),
    /// What `malloc` in kernels draws on, by device.
    Heap(CUdevice),
}

impl Ledger {
    pub fn forget(&self, ended: Owner) {
        self.owned.lock().retain(|_, (owner, _)| *owner != ended);
    }

    /// Frees what was allocated in a context that is about to end.
    pub fn free_all(&self, context: CUcontext) {
        let own = |_: &Object, (owner, _): &mut (Owner, Charge)| *owner == Owner::Context(context);
        let objects: Vec<_> = self.owned.lock().extract_if(own).collect();
        // SAFETY: the objects are live, and the program has given them up with their context.
        inside(context, || unsafe {
            _ = sys::cuCtxSynchronize();
            objects.iter().try_for_each(|&(object, _)| match object {
                Object::Linear(address) => sys::cuMemFree(address),
                Object::Array(array) => sys::cuArrayDestroy(array),
                Object::Mipmap(mipmap) => sys::cuMipmappedArrayDestroy(mipmap),
                Object::Heap(_) => Ok(()),
            })
        });
    }
}

fn rounded(bytes: usize) -> u64 {
    (bytes as u64).checked_next_multiple_of(GRANULE).unwrap_or(u64::MAX)
}

impl Share {
    /// Handles any call that is not about work or contexts.
    ///
    /// # Safety
    /// The call's pointers and handles are as the program gave them.
    pub(super) unsafe fn account(&self, call: &Call, next: Next) -> Result<()> {
        // SAFETY: the caller's promise. Outputs are read only once the driver has written them.
        unsafe {
            match *call {
                Call::cuMemAlloc_v2 { dptr, bytesize } | Call::cuMemAllocManaged { dptr, bytesize, .. } => {
                    self.allocate(rounded(bytesize), next, || Object::Linear(*dptr))
                }
                Call::cuMemAllocPitch_v2 { dptr, WidthInBytes, Height, .. } => {
                    self.allocate(rounded(WidthInBytes).saturating_mul(Height as u64), next, || Object::Linear(*dptr))
                }
                Call::cuArrayCreate_v2 { pHandle, pAllocateArray } => {
                    let bytes = pAllocateArray.as_ref().map_or(0, arrays::flat_bytes);
                    self.allocate(bytes, next, || Object::Array(*pHandle))
                }
                Call::cuArray3DCreate_v2 { pHandle, pAllocateArray } => {
                    let bytes = pAllocateArray.as_ref().map_or(0, |shape| arrays::bytes(shape, 1));
                    self.allocate(bytes, next, || Object::Array(*pHandle))
                }
                Call::cuMipmappedArrayCreate { pHandle, pMipmappedArrayDesc, numMipmapLevels } => {
                    let bytes = pMipmappedArrayDesc.as_ref().map_or(0, |shape| arrays::bytes(shape, numMipmapLevels));
                    self.allocate(bytes, next, || Object::Mipmap(*pHandle))
                }
                Call::cuCtxSetLimit { limit: CU_LIMIT_MALLOC_HEAP_SIZE, value } => {
                    let Ok(device) = Device::current() else { return forward(next) };
                    let resize = || self.allocate(rounded(value), next, || Object::Heap(device.0));
                    let before = self.ledger.owned.lock().remove(&Object::Heap(device.0)).map(|(_, old)| old.bytes());
                    resize().inspect_err(|_| self.restore_heap(device, before))
                }
                Call::cuMemFree_v2 { dptr } | Call::cuMemFreeAsync { dptr, .. } => {
                    self.ledger.pools.free(dptr, || self.free(Object::Linear(dptr), next))
                }
                Call::cuArrayDestroy { hArray } => self.free(Object::Array(hArray), next),
                Call::cuMipmappedArrayDestroy { hMipmappedArray } => self.free(Object::Mipmap(hMipmappedArray), next),
                Call::cuMemGetInfo_v2 { free, total } => {
                    forward(next)?;
                    let member = self.tenancy(Device::current()?)?.member;
                    let Some(quota) = member.seat().terms().memory else { return Ok(()) };
                    self.measure_pools();
                    limit(total, quota.0);
                    limit(free, quota.0.saturating_sub(member.tenant_memory()));
                    Ok(())
                }
                Call::cuDeviceTotalMem_v2 { bytes, dev } => forward(next)
                    .map(|()| self.terms(Device(dev)).memory.iter().for_each(|quota| limit(bytes, quota.0))),
                _ => self
                    .account_mapping(call, next)
                    .or_else(|| self.account_pool(call, next))
                    .or_else(|| self.account_graph(call, next))
                    .unwrap_or_else(|| forward(next)),
            }
        }
    }

    /// Takes room in the quota, if need be from what pools and graphs keep in reserve.
    fn charge(&self, device: Device, bytes: u64) -> Result<Charge> {
        let mut charge = Charge::new(self.tenancy(device)?.member);
        self.with_room(device, || charge.grow_to(bytes))?;
        Ok(charge)
    }

    fn with_room(&self, device: Device, mut grow: impl FnMut() -> bool) -> Result<()> {
        if !grow() {
            self.trim_pools(device);
            self.trim_graphs(device);
            if !grow() {
                return Err(deny(self.tenancy(device)?.member));
            }
        }
        Ok(())
    }

    /// As `with_room`, for memory that earlier work in a stream may be about to finish with.
    fn with_room_after(&self, stream: CUstream, device: Device, mut grow: impl FnMut() -> bool) -> Result<()> {
        if grow() {
            return Ok(());
        }
        // SAFETY: the program is handing the driver the same stream.
        _ = beside_captures(|| unsafe { sys::cuStreamSynchronize(stream) });
        self.with_room(device, grow)
    }

    fn allocate(&self, bytes: u64, next: Next, made: impl FnOnce() -> Object) -> Result<()> {
        let Ok(device) = Device::current() else { return forward(next) };
        let charge = self.charge(device, bytes)?;
        forward(next)?;
        charge.note_peak();
        let owner = self.owner(device);
        self.ledger.owned.lock().insert(made(), (owner, charge));
        Ok(())
    }

    /// The entry goes first, since another thread may get the same address as soon as it is free.
    fn free(&self, object: Object, next: Next) -> Result<()> {
        let mut entry = self.ledger.owned.lock().remove(&object);
        forward(next).inspect_err(|_| self.ledger.owned.lock().extend(entry.take().map(|entry| (object, entry))))
    }

    fn restore_heap(&self, device: Device, bytes: Option<u64>) {
        if let Some((bytes, tenancy)) = bytes.zip(self.tenancy(device).ok()) {
            let (owner, mut charge) = (self.owner(device), Charge::new(tenancy.member));
            charge.set(bytes);
            self.ledger.owned.lock().insert(Object::Heap(device.0), (owner, charge));
        }
    }
}

/// # Safety
/// The pointer is null, or to a size that the driver has written.
unsafe fn limit(size: *mut usize, most: u64) {
    // SAFETY: the caller's promise.
    unsafe { size.as_mut() }.into_iter().for_each(|size| *size = (*size).min(most as usize));
}

/// The device that a location is, if it is one.
fn device_at(location: &CUmemLocation) -> Option<Device> {
    (location.r#type == CU_MEM_LOCATION_TYPE_DEVICE).then_some(Device(location.id))
}
