//! Ranges of the address space that we own.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;

use crate::platform::pages;

/// What may be done with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Nothing.
    None,
    /// Reading.
    Read,
    /// Reading and writing.
    ReadWrite,
}

/// Some pages of a reservation. They are ours, and Rust holds no references into them.
#[derive(Clone, Copy)]
pub(crate) struct Pages {
    pub start: *mut c_void,
    pub length: usize,
}

/// A range of the address space, inaccessible at first.
#[derive(Debug)]
pub struct Reservation(Range<u64>);

impl Reservation {
    /// Reserves `bytes` of address space.
    pub fn new(bytes: u64) -> io::Result<Self> {
        pages::reserve(bytes as usize).map(|start| Self(start..start + bytes))
    }

    /// A copy of `code` that can be run and not changed.
    pub fn executable(code: &[u8]) -> io::Result<Self> {
        let reservation = Self::new(code.len() as u64)?;
        let all = reservation.part(reservation.range());
        all.protect(Access::ReadWrite)?;
        // SAFETY: the pages are new, writable and as long as the code.
        unsafe { all.start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        all.make_executable().map(|()| reservation)
    }

    /// The reserved addresses.
    pub fn range(&self) -> Range<u64> {
        self.0.clone()
    }

    fn part(&self, part: Range<u64>) -> Pages {
        assert!(self.0.start <= part.start && part.start <= part.end && part.end <= self.0.end);
        Pages { start: part.start as *mut _, length: (part.end - part.start) as usize }
    }

    /// Asks for huge pages in `part`.
    pub fn prefer_huge_pages(&self, part: Range<u64>) {
        self.part(part).prefer_huge();
    }

    /// Maps `file`, from `offset` on, at `part`.
    pub fn map_file(&self, part: Range<u64>, file: &File, offset: u64, access: Access) -> io::Result<()> {
        self.part(part).map_file(file, offset, access)
    }

    /// Makes `file`, from `offset` on, hold the readable pages of `part`, which keep their contents.
    pub fn move_to_file(&self, part: Range<u64>, file: &File, offset: u64) -> io::Result<()> {
        self.part(part).move_to_file(file, offset)
    }

    /// Changes what may be done with the pages of `part`. New pages read as zero, and take no memory until touched.
    pub fn protect(&self, part: Range<u64>, access: Access) -> io::Result<()> {
        self.part(part).protect(access)
    }

    /// Lets the system have the pages of `part`, whose contents no longer matter.
    pub fn discard(&self, part: Range<u64>) {
        self.part(part).discard();
    }

    /// Gives the pages of `part` back to the system and makes them inaccessible.
    pub fn decommit(&self, part: Range<u64>) {
        self.part(part).decommit();
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.part(self.range()).release();
    }
}
