//! Stream-ordered pools. A pool is charged for all that it has reserved, since it keeps what is freed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use warpline_abi::*;
use warpline_client::{Device, Result, output, sys};
use warpline_share::Charge;
use warpline_system::sync::Mutex;

use super::{Share, device_at, forward, rounded};
use crate::classes::{device_of, is_captured};
use crate::common::beside_captures;
use crate::{Call, Next};

#[derive(Default)]
pub struct Pools {
    /// Whether there has ever been an allocation, which is cheaper to ask.
    in_use: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Where the pools are that the program has asked for by location.
    places: HashMap<CUmemoryPool, Place>,
    /// By a number of our own, since a pool's allocations can outlast its handle.
    pools: HashMap<u64, Pool>,
    made: u64,
    /// The pool and size of each.
    allocations: HashMap<CUdeviceptr, (u64, u64)>,
}

#[derive(Clone, Copy)]
enum Place {
    Device(Device),
    Host,
    /// Managed memory, which counts on the stream's device.
    Anywhere,
}

struct Pool {
    /// Absent once it is destroyed.
    handle: Option<CUmemoryPool>,
    device: Device,
    live: u64,
    charge: Charge,
}

impl Pool {
    fn size(&self) -> u64 {
        let attribute = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
        // SAFETY: the pool is live, and the attribute has this type.
        let ask = |pool| output(|bytes: *mut u64| unsafe { sys::cuMemPoolGetAttribute(pool, attribute, bytes.cast()) });
        // A destroyed pool may keep all that it had until its last allocation is freed.
        let left = if self.live > 0 { self.charge.bytes() } else { 0 };
        self.handle.map_or(left, |pool| ask(pool).unwrap_or(0)).max(self.live)
    }

    fn trim(&mut self) {
        // SAFETY: the pool is live.
        self.handle.into_iter().for_each(|handle| _ = unsafe { sys::cuMemPoolTrimTo(handle, 0) });
        self.charge.set(self.size().min(self.charge.bytes()));
    }
}

impl State {
    fn measure(&mut self) {
        self.pools.retain(|_, pool| {
            pool.charge.set(pool.size());
            pool.handle.is_some() || pool.live > 0
        });
    }
}

impl Pools {
    /// Makes a call that frees an address, which may or may not be a pool's.
    pub fn free(&self, address: CUdeviceptr, call: impl FnOnce() -> Result<()>) -> Result<()> {
        let entry = self.in_use.load(Ordering::Acquire).then(|| self.state.lock().allocations.remove(&address));
        let Some(entry @ (pool, bytes)) = entry.flatten() else { return call() };
        call().inspect_err(|_| _ = self.state.lock().allocations.insert(address, entry))?;
        self.give_back(pool, bytes);
        Ok(())
    }

    fn give_back(&self, pool: u64, bytes: u64) {
        self.with(pool, |pool| pool.live -= bytes);
        beside_captures(|| self.state.lock().measure());
    }

    fn with<T>(&self, pool: u64, access: impl FnOnce(&mut Pool) -> T) -> Option<T> {
        self.state.lock().pools.get_mut(&pool).map(access)
    }

    fn place(&self, pool: CUmemoryPool, kind: CUmemAllocationType, location: &CUmemLocation) {
        let elsewhere = if kind == CU_MEM_ALLOCATION_TYPE_MANAGED { Place::Anywhere } else { Place::Host };
        self.state.lock().places.insert(pool, device_at(location).map_or(elsewhere, Place::Device));
    }
}

impl Share {
    /// # Safety
    /// The call's pointers and handles are as the program gave them.
    pub(super) unsafe fn account_pool(&self, call: &Call, next: Next) -> Option<Result<()>> {
        let pools = &self.ledger.pools;
        // SAFETY: the caller's promise. Outputs are read only once the driver has written them.
        unsafe {
            Some(match *call {
                Call::cuMemAllocAsync { dptr, bytesize, hStream } => {
                    let device = device_of(hStream)?;
                    let pool = beside_captures(|| output(|pool| sys::cuDeviceGetMemPool(pool, device.0))).ok()?;
                    self.allocate_in_order(pool, device, rounded(bytesize), hStream, || forward(next).map(|()| *dptr))
                }
                Call::cuMemAllocFromPoolAsync { dptr, bytesize, pool, hStream } => {
                    let device = match pools.state.lock().places.get(&pool) {
                        Some(Place::Host) => return None,
                        Some(Place::Device(device)) => *device,
                        Some(Place::Anywhere) | None => device_of(hStream)?,
                    };
                    self.allocate_in_order(pool, device, rounded(bytesize), hStream, || forward(next).map(|()| *dptr))
                }
                Call::cuMemPoolCreate { pool, poolProps } => {
                    forward(next).map(|()| pools.place(*pool, (*poolProps).allocType, &(*poolProps).location))
                }
                Call::cuMemGetDefaultMemPool { pool_out: pool, location, r#type }
                | Call::cuMemGetMemPool { pool, location, r#type } => {
                    forward(next).map(|()| location.as_ref().into_iter().for_each(|at| pools.place(*pool, r#type, at)))
                }
                Call::cuDeviceGetDefaultMemPool { pool_out: pool, dev } | Call::cuDeviceGetMemPool { pool, dev } => {
                    forward(next).map(|()| _ = pools.state.lock().places.insert(*pool, Place::Device(Device(dev))))
                }
                Call::cuMemPoolTrimTo { .. } => forward(next).map(|()| self.measure_pools()),
                Call::cuMemPoolDestroy { pool } => {
                    // No other thread may ask about it meanwhile. This call does not wait.
                    let mut state = pools.state.lock();
                    let in_use = state.pools.values_mut().filter(|it| it.handle == Some(pool) && it.live > 0);
                    beside_captures(|| in_use.for_each(Pool::trim));
                    forward(next).map(|()| {
                        state.places.remove(&pool);
                        state.pools.values_mut().for_each(|it| _ = it.handle.take_if(|handle| *handle == pool));
                        beside_captures(|| state.measure());
                    })
                }
                _ => return None,
            })
        }
    }

    fn allocate_in_order(
        &self,
        handle: CUmemoryPool,
        device: Device,
        bytes: u64,
        stream: CUstream,
        allocate: impl FnOnce() -> Result<CUdeviceptr>,
    ) -> Result<()> {
        if is_captured(stream) {
            return self.admit_graph_allocation(device, bytes).and_then(|()| allocate().map(drop));
        }
        let (pools, member) = (&self.ledger.pools, self.tenancy(device)?.member);
        if handle.0 == 0 || bytes == 0 {
            return allocate().map(drop);
        }
        pools.in_use.store(true, Ordering::Release);
        let pool = {
            let State { pools, made, .. } = &mut *pools.state.lock();
            pools.iter().find(|(_, it)| it.handle == Some(handle)).map(|(&number, _)| number).unwrap_or_else(|| {
                *made += 1;
                pools.insert(*made, Pool { handle: Some(handle), device, live: 0, charge: Charge::new(member) });
                *made
            })
        };

        let take = |pool: &mut Pool| {
            let fits = member.is_within_quota() && pool.charge.grow_to(pool.live.saturating_add(bytes));
            pool.live += if fits { bytes } else { 0 };
            fits
        };
        self.with_room_after(stream, device, || pools.with(pool, take) == Some(true))?;
        let address = allocate().inspect_err(|_| pools.give_back(pool, bytes))?;

        // The pool may have grown by more than was asked, in whole chunks or because what it keeps does not fit.
        let cover = |pool: &mut Pool| beside_captures(|| pool.charge.grow_to(pool.size()) && member.is_within_quota());
        let covered = self.with_room_after(stream, device, || pools.with(pool, cover) == Some(true));
        if covered.is_err() {
            // SAFETY: the program has not seen the address.
            _ = unsafe { sys::cuMemFreeAsync(address, stream) };
            pools.give_back(pool, bytes);
            return covered;
        }
        pools.with(pool, |pool| pool.charge.note_peak());
        pools.state.lock().allocations.insert(address, (pool, bytes));
        Ok(())
    }

    /// Catches up with what pools have given back, which they do whenever the host waits.
    pub(in crate::share) fn measure_pools(&self) {
        if self.ledger.pools.in_use.load(Ordering::Acquire) {
            beside_captures(|| self.ledger.pools.state.lock().measure());
        }
    }

    pub(super) fn trim_pools(&self, device: Device) {
        beside_captures(|| {
            let pools = &mut self.ledger.pools.state.lock().pools;
            pools.values_mut().filter(|pool| pool.device == device).for_each(Pool::trim);
        });
    }
}
