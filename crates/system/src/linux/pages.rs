//! Mapping memory.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::Access;
use crate::reservation::Pages;

const RESERVED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

fn protection(access: Access) -> c_int {
    [libc::PROT_NONE, libc::PROT_READ, libc::PROT_READ | libc::PROT_WRITE][access as usize]
}

fn mapped(start: *mut c_void) -> io::Result<u64> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as u64) }
}

pub fn reserve(bytes: usize) -> io::Result<u64> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    mapped(unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, RESERVED, -1, 0) })
}

impl Pages {
    fn allow(self, protection: c_int) -> io::Result<()> {
        // SAFETY: see `Pages`.
        let status = unsafe { libc::mprotect(self.start, self.length, protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub(crate) fn protect(self, access: Access) -> io::Result<()> {
        self.allow(protection(access))
    }

    pub(crate) fn make_executable(self) -> io::Result<()> {
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *mut c_void, end: *mut c_void);
            }
            // SAFETY: the pages are readable.
            unsafe { __clear_cache(self.start, self.start.byte_add(self.length)) };
        }
        self.allow(libc::PROT_READ | libc::PROT_EXEC)
    }

    pub(crate) fn prefer_huge(self) {
        // SAFETY: this changes nothing that a program can see.
        unsafe { libc::madvise(self.start, self.length, libc::MADV_HUGEPAGE) };
    }

    pub(crate) fn map_file(self, file: &File, offset: u64, access: Access) -> io::Result<()> {
        let (flags, file) = (libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd());
        // SAFETY: see `Pages`.
        mapped(unsafe { libc::mmap(self.start, self.length, protection(access), flags, file, offset as _) }).map(drop)
    }

    pub(crate) fn move_to_file(self, file: &File, offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < self.length {
            let (from, at) = (self.start.wrapping_byte_add(done), offset + done as u64);
            // SAFETY: the kernel only reads the pages, and reports any that it cannot.
            let written = unsafe { libc::pwrite(file.as_raw_fd(), from, self.length - done, at as _) };
            done += usize::try_from(written).ok().filter(|&written| written > 0).ok_or(io::ErrorKind::OutOfMemory)?;
        }
        self.map_file(file, offset, Access::ReadWrite)
    }

    pub(crate) fn discard(self) {
        // SAFETY: see `Pages`.
        unsafe { libc::madvise(self.start, self.length, libc::MADV_DONTNEED) };
    }

    pub(crate) fn decommit(self) {
        // SAFETY: see `Pages`.
        unsafe { libc::mmap(self.start, self.length, libc::PROT_NONE, RESERVED | libc::MAP_FIXED, -1, 0) };
    }

    pub(crate) fn release(self) {
        // SAFETY: see `Pages`.
        unsafe { libc::munmap(self.start, self.length) };
    }
}
