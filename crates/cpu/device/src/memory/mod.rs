//! The address space that all devices share with the host.
//!
//! Device addresses are host addresses. Rust never holds a reference into this memory, since kernels may write it at
//! any time.

mod heap;
mod mapping;
mod pool;
mod quarantine;
mod ranges;
mod sharing;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use heap::{ALIGNMENT, GRANULE};
pub use mapping::Physical;
pub use pool::{Gauge, GraphMemory, Pool, Pools, Usage};
pub(crate) use ranges::FreeRanges;
pub use sharing::Export;
pub use transfer::{Extent, Fill, Place, Transfer};

use warpline_system::machine;
use warpline_system::sync::{Mutex, RwLock};

use crate::monitor::{Monitor, Notice};
use crate::{Access, Error, Id, Result, Settings, require};

/// What an allocation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Ordinary device memory.
    Device,
    /// Memory that both the host and the device use.
    Managed,
    /// Page-locked host memory that we allocated.
    Pinned,
    /// Host memory that the application allocated and registered.
    Registered,
}

impl Kind {
    /// Whether CUDA calls this host memory.
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }
}

/// Who frees an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The application, or else the end of the context with this identity.
    Context(Id),
    /// The object that holds its [`Buffer`], such as a module or an array, in the context with this identity.
    Object(Id),
    /// The pool with this identity, or else a graph.
    Pool(Option<Id>),
    /// The application, by unmapping it.
    Mapping,
    /// Another process. The context with this identity has only opened it.
    Import(Option<Id>),
}

impl Owner {
    /// The identity of the context that the allocation is in, if it is in one.
    pub fn context(self) -> Option<Id> {
        match self {
            Self::Context(context) | Self::Object(context) => Some(context),
            Self::Import(context) => context,
            Self::Pool(_) | Self::Mapping => None,
        }
    }
}

/// A live allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// Distinguishes it from every other allocation, past or future.
    pub id: Id,
    /// Its first address.
    pub base: u64,
    /// Its size as requested.
    pub size: u64,
    /// What it is for.
    pub kind: Kind,
    /// The ordinal of the device that it was made on.
    pub device: usize,
    /// Who frees it.
    pub owner: Owner,
    /// The flags that it was made with, which only the application interprets.
    pub flags: u32,
}

impl Allocation {
    /// The address after its last.
    pub fn end(&self) -> u64 {
        self.base + self.size
    }
}

/// What to allocate, apart from the size.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are those of `Allocation`")]
pub struct Request {
    pub kind: Kind,
    pub device: usize,
    pub owner: Owner,
    pub flags: u32,
}

impl Request {
    fn at(self, base: u64, size: u64) -> Allocation {
        let Self { kind, device, owner, flags } = self;
        Allocation { id: Id::new(), base, size, kind, device, owner, flags }
    }
}

#[derive(Debug)]
struct Budget {
    capacity: u64,
    used: AtomicU64,
}

impl Budget {
    fn charge(&self, size: u64) -> Result<()> {
        let add = |used: u64| used.checked_add(size).filter(|&sum| sum <= self.capacity);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map(drop).map_err(|_| Error::OutOfMemory)
    }

    fn refund(&self, size: u64) {
        self.used.fetch_sub(size, Ordering::Relaxed);
    }
}

/// All allocations of all devices.
#[derive(Debug)]
pub struct Memory {
    heap: heap::Heap,
    allocations: RwLock<BTreeMap<u64, Allocation>>,
    mappings: Mutex<mapping::Mappings>,
    devices: Vec<Budget>,
    host: Budget,
    monitor: Option<&'static dyn Monitor>,
    quarantine: Mutex<quarantine::Quarantine>,
}

/// No address below this is ever mapped.
const NULL_PAGE: u64 = 4096;

impl Memory {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let budget = |capacity| Budget { capacity, used: AtomicU64::new(0) };
        let host = budget(machine::physical_memory());
        // Margins and rounding take at most three times the space of the allocations between them.
        let wanted = 4 * (settings.memory * settings.devices as u64 + host.capacity) + (1 << 40);
        let heap = heap::Heap::new(wanted.min(machine::address_space_limit() / 2).min(1 << 45), host.capacity)?;
        let devices = (0..settings.devices).map(|_| budget(settings.memory)).collect();
        let (allocations, mappings, quarantine) = Default::default();
        Ok(Self { heap, allocations, mappings, devices, host, monitor: settings.monitor, quarantine })
    }

    /// Tells the monitor something, if there is one.
    #[inline]
    pub(crate) fn tell<'a>(&self, notice: impl FnOnce() -> Notice<'a>) {
        self.monitor.inspect(|monitor| monitor.notice(notice()));
    }

    /// Shows a new allocation to the monitor.
    fn announced(&self, allocation: Allocation) -> Allocation {
        self.tell(|| Notice::Allocated(&allocation));
        allocation
    }

    /// Whether an address is among those that allocations are made from.
    pub fn is_reserved(&self, address: u64) -> bool {
        self.heap.contains(address)
    }

    /// Managed memory may exceed a device's capacity, as on a GPU, so it counts against the host's.
    fn budget(&self, kind: Kind, device: usize) -> &Budget {
        if kind == Kind::Device { &self.devices[device] } else { &self.host }
    }

    /// The unallocated bytes of a device.
    pub fn available(&self, device: usize) -> u64 {
        let budget = &self.devices[device];
        budget.capacity - budget.used.load(Ordering::Relaxed)
    }

    /// Allocates `size` bytes, with unspecified contents, and returns their address.
    pub fn allocate(&self, size: u64, request: Request) -> Result<u64> {
        require(size > 0 && request.kind != Kind::Registered)?;
        let budget = self.budget(request.kind, request.device);
        budget.charge(size)?;
        let base = self.heap.allocate(self.with_margin(size)).inspect_err(|_| budget.refund(size))?;
        self.allocations.write().insert(base, self.announced(request.at(base, size)));
        Ok(base)
    }

    /// Records `size` bytes of the application's memory at `base` as page-locked.
    pub fn register(&self, base: u64, size: u64, request: Request) -> Result<()> {
        let end = base.checked_add(size).filter(|_| base != 0 && size > 0).ok_or(Error::InvalidValue)?;
        require(!self.heap.contains(base) && machine::is_mapped(base..end))?;
        let mut allocations = self.allocations.write();
        if allocations.range(..end).next_back().is_some_and(|(_, before)| before.end() > base) {
            return Err(Error::AlreadyRegistered);
        }
        allocations.insert(base, self.announced(Request { kind: Kind::Registered, ..request }.at(base, size)));
        Ok(())
    }

    /// Frees or unregisters `allocation`, unless that has happened already.
    pub fn free(&self, allocation: &Allocation) -> Result<()> {
        {
            let mut allocations = self.allocations.write();
            require(allocations.get(&allocation.base).is_some_and(|live| live.id == allocation.id))?;
            allocations.remove(&allocation.base);
        }
        self.tell(|| Notice::Freed(allocation));
        if let Owner::Import(_) = allocation.owner {
            self.heap.unmap(heap::granules(allocation.base, allocation.size));
        } else if allocation.kind != Kind::Registered {
            self.release(allocation.base, allocation.size);
            self.budget(allocation.kind, allocation.device).refund(allocation.size);
        }
        Ok(())
    }

    /// Frees what the application has allocated or opened in a context.
    pub(crate) fn free_all(&self, context: Id) {
        let owners = [Owner::Context(context), Owner::Import(Some(context))];
        let owned: Vec<_> =
            self.allocations.read().values().filter(|live| owners.contains(&live.owner)).copied().collect();
        for allocation in &owned {
            self.tell(|| Notice::Abandoned(allocation));
            _ = self.free(allocation);
        }
    }

    /// The allocation that contains `address`.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        let allocations = self.allocations.read();
        allocations.range(..=address).next_back().map(|(_, found)| *found).filter(|found| address < found.end())
    }

    /// What kind of memory the `size` bytes at `address` are: `None` for the application's pageable memory.
    /// A range that runs off the end of an allocation, lies in freed memory or lacks the `needed` access is an error.
    pub fn classify(&self, address: u64, size: u64, needed: Access) -> Result<Option<Kind>> {
        let end = address.checked_add(size).ok_or(Error::InvalidValue)?;
        match self.find(address) {
            Some(Allocation { owner: Owner::Mapping, kind, .. }) => {
                self.check_mapped(address..end, needed).map(|()| Some(kind))
            }
            Some(allocation) if end <= allocation.end() => Ok(Some(allocation.kind)),
            Some(Allocation { kind: Kind::Registered, .. }) => Ok(None),
            _ if self.heap.contains(address) => {
                self.tell(|| Notice::Refused(address..end));
                Err(Error::InvalidValue)
            }
            _ => require(address >= NULL_PAGE).map(|()| None),
        }
    }
}

/// An allocation that is freed when dropped.
#[derive(Debug)]
pub struct Buffer {
    memory: Arc<Memory>,
    allocation: Allocation,
}

impl Buffer {
    /// Allocates `size` bytes, with unspecified contents.
    pub fn new(memory: &Arc<Memory>, size: u64, request: Request) -> Result<Self> {
        let allocation = memory.find(memory.allocate(size, request)?).ok_or(Error::Internal)?;
        Ok(Self { memory: memory.clone(), allocation })
    }

    /// Allocates `size` bytes of zeros.
    pub fn zeroed(memory: &Arc<Memory>, size: u64, request: Request) -> Result<Self> {
        let buffer = Self::new(memory, size, request)?;
        memory.tell(|| Notice::Initialised(buffer.address()));
        if size >= GRANULE {
            // This leaves the pages untouched, and so free of charge.
            memory.heap.discard(heap::granules(buffer.address(), size));
        } else {
            // SAFETY: the range is this live allocation.
            unsafe { std::ptr::write_bytes(buffer.address() as *mut u8, 0, size as usize) };
        }
        Ok(buffer)
    }

    /// Its first address.
    pub fn address(&self) -> u64 {
        self.allocation.base
    }

    /// Its size.
    pub fn size(&self) -> u64 {
        self.allocation.size
    }

    /// Overwrites the bytes from `offset` with `bytes`, at once.
    pub fn write(&self, offset: u64, bytes: &[u8]) {
        assert!(offset + bytes.len() as u64 <= self.size());
        // SAFETY: the range lies in this live allocation, which no slice can overlap.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), (self.address() + offset) as *mut u8, bytes.len()) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let _ = self.memory.free(&self.allocation);
    }
}
