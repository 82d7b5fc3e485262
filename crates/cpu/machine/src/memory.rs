//! Reads and writes through a kernel's pointers. An unmapped address is a [`Fault`], not a crash.
//!
//! [`trap::install`](crate::trap::install) must have run, as it has inside any runner.

use bytemuck::Pod;

use crate::trap::primitives;
use crate::{Fault, collective::each_lane};

/// Copies device memory into `to`, with no alignment or atomicity.
#[inline]
pub fn read(address: u64, to: &mut [u8]) -> Result<(), Fault> {
    // SAFETY: only `to` is written, and faults on the source are caught.
    unsafe { primitives::copy(to.as_mut_ptr(), address as _, to.len(), address) }.into_result().map(drop)
}

/// Copies `from` into device memory, with no alignment or atomicity.
///
/// # Safety
/// This writes wherever the kernel's pointer leads.
#[inline]
pub unsafe fn write(address: u64, from: &[u8]) -> Result<(), Fault> {
    // SAFETY: the caller's promise; faults on the destination are caught.
    unsafe { primitives::copy(address as _, from.as_ptr(), from.len(), address) }.into_result().map(drop)
}

/// Copies between two ranges of device memory, which should not overlap.
///
/// # Safety
/// As for [`write()`].
#[inline]
pub unsafe fn copy(to: u64, from: u64, bytes: usize) -> Result<(), Fault> {
    // SAFETY: the caller's promise; faults on either range are caught.
    unsafe { primitives::copy(to as _, from as _, bytes, to.max(from)) }.into_result().map(drop)
}

/// Reads any plain value, as [`read`] does.
#[inline]
pub fn read_value<T: Pod>(address: u64) -> Result<T, Fault> {
    let mut value = T::zeroed();
    read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
}

/// Fails unless `address` is a multiple of `bytes`, a power of two.
#[inline]
pub fn aligned(address: u64, bytes: usize) -> Result<(), Fault> {
    if address & (bytes as u64 - 1) == 0 { Ok(()) } else { Err(Fault::Misaligned(Some(address))) }
}

/// Fails unless the address of each of `lanes` is a multiple of `bytes`, a power of two.
#[inline(always)]
pub fn all_aligned(addresses: &[u64; 32], lanes: u32, bytes: usize) -> Result<(), Fault> {
    aligned(addresses.iter().fold(0, |any, address| any | address), bytes)
        .or_else(|_| each_lane(lanes).try_for_each(|lane| aligned(addresses[lane], bytes)))
}

/// Reads 1, 2, 4, 8 or 16 aligned bytes at once.
#[inline]
pub fn load(address: u64, bytes: usize) -> Result<u128, Fault> {
    aligned(address, bytes)?;
    let mut value = 0u128;
    // SAFETY: with only lane 0, one address is read and one item written.
    let outcome =
        unsafe { primitives::GATHER[bytes.ilog2() as usize]((&raw mut value).cast(), (&raw const address).cast(), 1) };
    outcome.into_result().map(|_| value)
}

/// Writes 1, 2, 4, 8 or 16 aligned bytes at once.
///
/// # Safety
/// As for [`write()`].
#[inline]
pub unsafe fn store(address: u64, bytes: usize, mut value: u128) -> Result<(), Fault> {
    aligned(address, bytes)?;
    // SAFETY: the caller's promise; with only lane 0, one address and one item are read.
    let outcome =
        unsafe { primitives::SCATTER[bytes.ilog2() as usize]((&raw mut value).cast(), (&raw const address).cast(), 1) };
    outcome.into_result().map(drop)
}

/// Atomically replaces 1, 2, 4, 8 or 16 aligned bytes if they hold `expected`, and gives what they held.
///
/// # Safety
/// As for [`write()`].
#[inline]
pub unsafe fn compare_exchange(address: u64, bytes: usize, mut expected: u128, new: u128) -> Result<u128, Fault> {
    aligned(address, bytes)?;
    // SAFETY: the caller's promise.
    unsafe {
        match primitives::COMPARE_EXCHANGE.get(bytes.ilog2() as usize) {
            Some(narrow) => narrow(address, expected as u64, new as u64).into_result().map(u128::from),
            None => primitives::compare_exchange_wide(address, &mut expected, &new).into_result().map(|_| expected),
        }
    }
}

/// Atomically replaces 1, 2, 4, 8 or 16 aligned bytes with a function of them, and gives what they held.
///
/// # Safety
/// As for [`write()`].
#[inline]
pub unsafe fn update(address: u64, bytes: usize, mut change: impl FnMut(u128) -> u128) -> Result<u128, Fault> {
    let mut old = load(address, bytes)?;
    loop {
        // SAFETY: the caller's promise.
        match unsafe { compare_exchange(address, bytes, old, change(old)) }? {
            found if found == old => return Ok(old),
            found => old = found,
        }
    }
}

/// A [`load`] for each of `lanes`, into its place among 32 `items`. Those under 4 bytes are
/// zero-extended to 4, as in a [`Slot`](crate::Slot); the other lanes' items stay as they are.
#[inline(always)]
pub fn gather(addresses: &[u64; 32], lanes: u32, bytes: usize, items: &mut [u8]) -> Result<(), Fault> {
    assert!(items.len() >= 32 * bytes.max(4));
    all_aligned(addresses, lanes, bytes)?;
    // SAFETY: `items` has room for every lane.
    unsafe { primitives::GATHER[bytes.ilog2() as usize](items.as_mut_ptr(), addresses, lanes) }.into_result().map(drop)
}

/// The inverse of [`gather`]. Where lanes share an address, the last one's item stays.
///
/// # Safety
/// As for [`write()`].
#[inline(always)]
pub unsafe fn scatter(addresses: &[u64; 32], lanes: u32, bytes: usize, items: &[u8]) -> Result<(), Fault> {
    assert!(items.len() >= 32 * bytes.max(4));
    all_aligned(addresses, lanes, bytes)?;
    // SAFETY: the caller's promise; `items` has an item for every lane, and is only read.
    let outcome = unsafe { primitives::SCATTER[bytes.ilog2() as usize](items.as_ptr().cast_mut(), addresses, lanes) };
    outcome.into_result().map(drop)
}
