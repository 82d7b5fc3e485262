//! Carves allocations from one reserved range.
//!
//! A large allocation has pages of its own, with unmapped ones on both sides. Small ones share slabs, as on a GPU,
//! since a process may have only some 65,000 mappings.

use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use warpline_system::sync::Mutex;
use warpline_system::{Access, Reservation, machine};

use super::ranges::FreeRanges;
use crate::{Error, Result};

/// The alignment of every allocation.
pub const ALIGNMENT: u64 = 512;
/// The size of a huge page, and the unit in which address space is handed out.
pub const GRANULE: u64 = 2 << 20;
const SLAB: u64 = 2 * GRANULE;
/// The unmapped space at each end of the reservation, where a stray 32-bit index lands.
const MARGIN: u64 = 32 << 30;
/// Large allocations start at one of 16 multiples of this in their first huge page. Otherwise equal indices of all
/// arrays would compete for the same cache sets.
const COLOUR: u64 = 4096;

/// Freed large allocations keep their pages for a while, though inaccessible. Programs allocate the same temporaries
/// again and again, and getting new pages costs nearly as much as filling them. These bound what is kept.
const RESTING_COUNT: usize = 16;
const RESTING_BYTES: u64 = 1 << 30;

/// The granules that a large allocation lies in.
pub fn granules(address: u64, size: u64) -> Range<u64> {
    address / GRANULE * GRANULE..(address + size).next_multiple_of(GRANULE)
}

#[derive(Debug)]
pub struct Heap {
    reservation: Reservation,
    unmapped: Mutex<FreeRanges>,
    in_slabs: Mutex<FreeRanges>,
    /// By address and size, oldest first.
    resting: Mutex<Vec<(u64, u64)>>,
    most_resting: u64,
    /// The file that exported pages move to, and which those are.
    file: OnceLock<Result<File>>,
    shared: Mutex<FreeRanges>,
    colours: AtomicU64,
    slabs_made: AtomicU64,
}

impl Heap {
    /// Reserves `bytes` of addresses, on a machine with this much `memory`.
    pub fn new(bytes: u64, memory: u64) -> Result<Self> {
        let reservation = Reservation::new(bytes)?;
        let Range { start, end } = reservation.range();
        let margin = MARGIN.min(bytes / 16);
        let mut unmapped = FreeRanges::default();
        unmapped.give((start + margin).next_multiple_of(GRANULE)..(end - margin) / GRANULE * GRANULE);
        let (in_slabs, resting, file, shared, colours, slabs_made) = Default::default();
        let (unmapped, most_resting) = (Mutex::new(unmapped), RESTING_BYTES.min(memory / 16));
        Ok(Self { reservation, unmapped, in_slabs, resting, most_resting, file, shared, colours, slabs_made })
    }

    pub fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    pub fn contains(&self, address: u64) -> bool {
        self.reservation.range().contains(&address)
    }

    /// Allocates `size` bytes, which must be positive and less than the address space.
    pub fn allocate(&self, size: u64) -> Result<u64> {
        if size >= GRANULE {
            if let Some(address) = self.revive(size) {
                return Ok(address);
            }
            let offset = self.colours.fetch_add(1, Ordering::Relaxed) % 16 * COLOUR;
            // A last huge page that would be mostly empty is not worth its memory.
            let huge = (offset + size + GRANULE / 2) / GRANULE * GRANULE;
            return Ok(self.map((offset + size).next_multiple_of(GRANULE), huge)? + offset);
        }
        let size = size.next_multiple_of(ALIGNMENT);
        let mut in_slabs = self.in_slabs.lock();
        if let Some(address) = in_slabs.take(size) {
            return Ok(address);
        }
        // Small pages in the first slab keep a small program small.
        let slab = self.map(SLAB, if self.slabs_made.fetch_add(1, Ordering::Relaxed) > 0 { SLAB } else { 0 })?;
        in_slabs.give(slab + size..slab + SLAB);
        Ok(slab)
    }

    /// Frees what [`allocate`](Self::allocate) returned for `size`.
    pub fn free(&self, address: u64, size: u64) {
        if size >= GRANULE {
            return self.rest(address, size);
        }
        let mut in_slabs = self.in_slabs.lock();
        let merged = in_slabs.give(address..address + size.next_multiple_of(ALIGNMENT));
        // One empty slab stays, so that allocating and freeing in a loop makes no system calls.
        if merged.end - merged.start == SLAB && in_slabs.count_at_least(SLAB) > 1 {
            in_slabs.remove(merged.clone());
            self.unmap(merged);
        }
    }

    fn rest(&self, address: u64, size: u64) {
        let pages = granules(address, size);
        // Another process may still have exported pages mapped, so they must not come to hold something else.
        let exporting = self.file.get().is_some();
        if exporting || size > self.most_resting || self.reservation.protect(pages.clone(), Access::None).is_err() {
            return self.unmap(pages);
        }
        let mut resting = self.resting.lock();
        resting.push((address, size));
        while resting.len() > RESTING_COUNT || resting.iter().map(|(_, size)| size).sum::<u64>() > self.most_resting {
            let (address, size) = resting.remove(0);
            self.unmap(granules(address, size));
        }
    }

    /// The address of a resting allocation that has as many granules as `size` needs.
    fn revive(&self, size: u64) -> Option<u64> {
        let mut resting = self.resting.lock();
        let index = resting.iter().rposition(|&(address, old)| granules(address, old) == granules(address, size))?;
        self.reservation.protect(granules(resting[index].0, size), Access::ReadWrite).ok()?;
        Some(resting.remove(index).0)
    }

    /// Takes `size` addresses, in whole granules, followed by a granule that stays unmapped.
    pub fn reserve(&self, size: u64) -> Result<u64> {
        self.unmapped.lock().take(size.saturating_add(GRANULE)).ok_or(Error::OutOfMemory)
    }

    /// Maps `size` bytes, of which the first `huge` should have huge pages.
    fn map(&self, size: u64, huge: u64) -> Result<u64> {
        let start = self.reserve(size)?;
        self.reservation
            .protect(start..start + size, Access::ReadWrite)
            .inspect_err(|_| self.unmap(start..start + size))?;
        self.reservation.prefer_huge_pages(start..start + huge);
        Ok(start)
    }

    /// Gives back what [`reserve`](Self::reserve) took, with whatever is mapped there.
    pub fn unmap(&self, pages: Range<u64>) {
        self.reservation.decommit(pages.clone());
        if let Some(Ok(file)) = self.file.get() {
            for part in self.shared.lock().take_within(pages.clone()) {
                warpline_system::sharing::punch_hole(file, self.offset(part.start), part.end - part.start);
            }
        }
        self.unmapped.lock().give(pages.start..pages.end + GRANULE);
    }

    /// Lets the system have the whole pages in `range`, whose contents no longer matter.
    pub fn discard(&self, range: Range<u64>) {
        let pages = range.start.next_multiple_of(machine::page_size())..range.end - range.end % machine::page_size();
        if !pages.is_empty() {
            self.reservation.discard(pages);
        }
    }

    fn offset(&self, address: u64) -> u64 {
        address - self.reservation.range().start
    }

    /// The file that holds the shared pages.
    pub fn file(&self) -> Result<&File> {
        let file = self
            .file
            .get_or_init(|| Ok(warpline_system::sharing::memory_file(self.offset(self.reservation.range().end))?));
        file.as_ref().map_err(|&error| error)
    }

    /// Moves mapped `pages` into the file, unless they are there, and returns their place in it.
    pub fn share(&self, pages: Range<u64>) -> Result<(&File, u64)> {
        let (file, mut shared) = (self.file()?, self.shared.lock());
        let already = shared.take_within(pages.clone());
        already.iter().for_each(|part| _ = shared.give(part.clone()));
        let mut next = pages.start;
        for part in already.into_iter().chain(std::iter::once(pages.end..pages.end)) {
            if next < part.start {
                self.reservation.move_to_file(next..part.start, file, self.offset(next))?;
                shared.give(next..part.start);
            }
            next = part.end;
        }
        Ok((file, self.offset(pages.start)))
    }
}
