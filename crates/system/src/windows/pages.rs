//! Mapping memory.

use std::fs::File;
use std::io;

use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::sharing::unsupported;
use crate::Access;
use crate::reservation::Pages;

/// Windows has many codes for a lack of memory, among them "the paging file is too small".
fn enough(has_succeeded: bool) -> io::Result<()> {
    if has_succeeded { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

pub fn reserve(bytes: usize) -> io::Result<u64> {
    // SAFETY: a new reservation at an address of the system's choice disturbs nothing.
    let start = unsafe { VirtualAlloc(std::ptr::null(), bytes, MEM_RESERVE, PAGE_NOACCESS) };
    enough(!start.is_null()).map(|()| start as u64)
}

impl Pages {
    fn allow(self, protection: PAGE_PROTECTION_FLAGS) -> io::Result<()> {
        // SAFETY: see `Pages`. Committing again keeps what pages hold.
        enough(unsafe {
            !VirtualAlloc(self.start, self.length, MEM_COMMIT, protection).is_null()
                && VirtualProtect(self.start, self.length, protection, &mut 0) != 0
        })
    }

    pub(crate) fn protect(self, access: Access) -> io::Result<()> {
        self.allow([PAGE_NOACCESS, PAGE_READONLY, PAGE_READWRITE][access as usize])
    }

    pub(crate) fn make_executable(self) -> io::Result<()> {
        self.allow(PAGE_EXECUTE_READ)?;
        // SAFETY: the pages are readable.
        enough(unsafe { FlushInstructionCache(GetCurrentProcess(), self.start, self.length) } != 0)
    }

    /// Large pages need a privilege, and cannot be had inside a reservation.
    pub(crate) fn prefer_huge(self) {}

    pub(crate) fn map_file(self, _: &File, _: u64, _: Access) -> io::Result<()> {
        unsupported()
    }

    pub(crate) fn move_to_file(self, _: &File, _: u64) -> io::Result<()> {
        unsupported()
    }

    pub(crate) fn discard(self) {
        // SAFETY: see `Pages`.
        unsafe { VirtualAlloc(self.start, self.length, MEM_RESET, PAGE_NOACCESS) };
    }

    pub(crate) fn decommit(self) {
        // SAFETY: see `Pages`.
        unsafe { VirtualFree(self.start, self.length, MEM_DECOMMIT) };
    }

    pub(crate) fn release(self) {
        // SAFETY: see `Pages`.
        unsafe { VirtualFree(self.start, 0, MEM_RELEASE) };
    }
}
