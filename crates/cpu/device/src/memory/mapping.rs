//! Virtual memory management: the application reserves addresses, makes physical memory, and maps one to the other.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use warpline_system::Access;

use super::{GRANULE, Kind, Memory, Owner, Request};
use crate::monitor::Notice;
use crate::{Error, Id, Result, require};

/// Memory without an address: a memory file.
#[derive(Debug)]
pub struct Physical {
    id: Id,
    memory: Arc<Memory>,
    file: File,
    size: u64,
    request: Request,
    /// What it takes from its device's capacity: nothing, if another process made it.
    charged: u64,
}

fn in_granules(size: u64) -> Result<()> {
    require(size > 0 && size.is_multiple_of(GRANULE))
}

impl Physical {
    /// Makes `size` bytes of zeros. The flags are the application's.
    pub fn new(memory: &Arc<Memory>, size: u64, kind: Kind, device: usize, flags: u32) -> Result<Arc<Self>> {
        in_granules(size)?;
        let budget = memory.budget(kind, device);
        budget.charge(size)?;
        let file = warpline_system::sharing::memory_file(size).inspect_err(|_| budget.refund(size))?;
        let request = Request { kind, device, owner: Owner::Mapping, flags };
        Ok(Arc::new(Self { id: Id::new(), memory: memory.clone(), file, size, request, charged: size }))
    }

    /// Takes on what [`export`](Self::export) gave, in this process or another.
    pub fn import(memory: &Arc<Memory>, file: File, device: usize, flags: u32) -> Result<Arc<Self>> {
        let size = file.metadata().map_err(|_| Error::InvalidValue)?.len();
        in_granules(size)?;
        let request = Request { kind: Kind::Device, device, owner: Owner::Mapping, flags };
        Ok(Arc::new(Self { id: Id::new(), memory: memory.clone(), file, size, request, charged: 0 }))
    }

    /// A new descriptor for it.
    pub fn export(&self) -> Result<File> {
        Ok(self.file.try_clone()?)
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// What it was made as.
    pub fn request(&self) -> Request {
        self.request
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        self.memory.budget(self.request.kind, self.request.device).refund(self.charged);
    }
}

#[derive(Debug)]
struct Mapping {
    end: u64,
    physical: Arc<Physical>,
    /// By device, with `None` for the host. The pages allow what the most privileged may do.
    access: BTreeMap<Option<usize>, Access>,
}

#[derive(Debug, Default)]
pub(super) struct Mappings {
    /// By the address that was handed out: its end, and the range taken from the heap, which alignment makes larger.
    reserved: BTreeMap<u64, (u64, Range<u64>)>,
    mapped: BTreeMap<u64, Mapping>,
}

impl Mappings {
    fn overlaps(&self, range: &Range<u64>) -> bool {
        self.mapped.range(..range.end).next_back().is_some_and(|(_, mapping)| mapping.end > range.start)
    }

    /// The starts of the mappings that make up exactly this range.
    fn covering(&self, address: u64, size: u64) -> Result<Vec<u64>> {
        let (mut starts, mut next) = (Vec::new(), address);
        while next - address < size {
            starts.push(next);
            next = self.mapped.get(&next).ok_or(Error::InvalidValue)?.end;
        }
        require(size > 0 && next - address == size).map(|()| starts)
    }

    fn containing(&self, address: u64) -> Result<&Mapping> {
        let before = self.mapped.range(..=address).next_back();
        before.map(|(_, mapping)| mapping).filter(|mapping| address < mapping.end).ok_or(Error::InvalidValue)
    }
}

impl Memory {
    /// Reserves `size` addresses, from a multiple of `alignment` unless that is zero.
    pub fn reserve_addresses(&self, size: u64, alignment: u64) -> Result<u64> {
        in_granules(size).and(require(alignment == 0 || alignment.is_power_of_two()))?;
        let alignment = alignment.max(GRANULE);
        let padded = size.checked_add(alignment - GRANULE).ok_or(Error::OutOfMemory)?;
        let start = self.heap.reserve(padded)?;
        let address = start.next_multiple_of(alignment);
        self.mappings.lock().reserved.insert(address, (address + size, start..start + padded));
        Ok(address)
    }

    /// Undoes [`reserve_addresses`](Self::reserve_addresses), once nothing is mapped there.
    pub fn free_addresses(&self, address: u64, size: u64) -> Result<()> {
        let mut mappings = self.mappings.lock();
        let (end, taken) = mappings.reserved.get(&address).cloned().ok_or(Error::InvalidValue)?;
        require(end - address == size && !mappings.overlaps(&taken))?;
        mappings.reserved.remove(&address);
        self.heap.unmap(taken);
        Ok(())
    }

    /// Maps part of `physical` at reserved addresses, as yet without access.
    pub fn map(&self, address: u64, size: u64, physical: &Arc<Physical>, offset: u64) -> Result<()> {
        in_granules(size)?;
        require((address | offset).is_multiple_of(GRANULE))?;
        if offset.saturating_add(size) > physical.size {
            return Err(Error::NotSupported);
        }
        let range = address..address.saturating_add(size);
        let mut mappings = self.mappings.lock();
        require(mappings.reserved.range(..=address).next_back().is_some_and(|(_, &(end, _))| range.end <= end))?;
        require(!mappings.overlaps(&range))?;
        self.heap.reservation().map_file(range.clone(), &physical.file, offset, Access::None)?;
        mappings
            .mapped
            .insert(address, Mapping { end: range.end, physical: physical.clone(), access: BTreeMap::new() });
        self.allocations.write().insert(address, self.announced(physical.request.at(address, size)));
        Ok(())
    }

    /// Unmaps whole mappings.
    pub fn unmap(&self, address: u64, size: u64) -> Result<()> {
        let mut mappings = self.mappings.lock();
        for start in mappings.covering(address, size)? {
            self.allocations.write().remove(&start).inspect(|allocation| self.tell(|| Notice::Freed(allocation)));
            mappings.mapped.remove(&start);
        }
        self.heap.reservation().decommit(address..address + size);
        Ok(())
    }

    /// Sets what a device, or else the host, may do with whole mappings.
    pub fn set_access(&self, address: u64, size: u64, device: Option<usize>, access: Access) -> Result<()> {
        let mut mappings = self.mappings.lock();
        mappings.covering(address, size)?;
        for (&start, mapping) in mappings.mapped.range_mut(address..address + size) {
            mapping.access.insert(device, access);
            self.heap
                .reservation()
                .protect(start..mapping.end, mapping.access.values().copied().fold(access, Access::max))?;
        }
        Ok(())
    }

    /// What a device, or else the host, may do at a mapped address.
    pub fn access(&self, address: u64, device: Option<usize>) -> Result<Access> {
        Ok(self.mappings.lock().containing(address)?.access.get(&device).copied().unwrap_or(Access::None))
    }

    /// What is mapped at an address.
    pub fn physical_at(&self, address: u64) -> Result<Arc<Physical>> {
        Ok(self.mappings.lock().containing(address)?.physical.clone())
    }

    /// Fails unless mappings that allow `needed` cover all of `range`.
    pub(super) fn check_mapped(&self, mut range: Range<u64>, needed: Access) -> Result<()> {
        let mappings = self.mappings.lock();
        while !range.is_empty() {
            let mapping = mappings.containing(range.start)?;
            require(mapping.access.values().any(|&access| access >= needed))?;
            range.start = mapping.end;
        }
        Ok(())
    }
}
