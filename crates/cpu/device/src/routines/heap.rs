//! `malloc` and `free` in kernels.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpline_system::sync::Mutex;

use crate::memory::{Buffer, FreeRanges, Kind};
use crate::{Context, Limit};

const ALIGNMENT: u64 = 16;

struct Arena {
    _buffer: Buffer,
    free: FreeRanges,
    /// What each live block takes up, by the address that was handed out.
    live: FxHashMap<u64, Range<u64>>,
}

/// A context's heap, which takes its memory when a kernel first allocates.
#[derive(Default)]
pub struct DeviceHeap(Mutex<Option<Arena>>);

impl DeviceHeap {
    pub fn is_in_use(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn reset(&self) {
        *self.0.lock() = None;
    }

    /// Allocates `size` bytes, unless the heap is exhausted.
    pub fn allocate(&self, context: &Context, size: u64, alignment: u64) -> Option<u64> {
        let mut arena = self.0.lock();
        if arena.is_none() {
            let request = context.internal_request(Kind::Device);
            let buffer = Buffer::new(context.memory(), context.limit(Limit::Heap), request).ok()?;
            let mut free = FreeRanges::default();
            free.give(buffer.address()..buffer.address() + buffer.size());
            *arena = Some(Arena { _buffer: buffer, free, live: FxHashMap::default() });
        }
        let arena = arena.as_mut()?;
        let alignment = alignment.max(ALIGNMENT).checked_next_power_of_two()?;
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?.checked_add(alignment - ALIGNMENT)?;
        let start = arena.free.take(size)?;
        let address = start.next_multiple_of(alignment);
        arena.live.insert(address, start..start + size);
        Some(address)
    }

    /// Frees a block, if one starts at `address`.
    pub fn free(&self, address: u64) -> Option<()> {
        let mut arena = self.0.lock();
        let arena = arena.as_mut()?;
        arena.free.give(arena.live.remove(&address)?);
        Some(())
    }
}
