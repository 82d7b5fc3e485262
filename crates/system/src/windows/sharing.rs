//! Memory files, which are not supported: a section can go inside a reservation only if that is made of placeholders.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::fs::File;
use std::io;

pub const EXISTS: bool = false;

pub(super) fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "sharing and mapping device memory is not supported on Windows"))
}

pub fn memory_file(_: u64) -> io::Result<File> {
    unsupported()
}

pub fn identify(_: &File) -> io::Result<(i32, u64)> {
    unsupported()
}

pub fn open_in(_: u32, _: (i32, u64)) -> io::Result<File> {
    unsupported()
}

pub fn punch_hole(_: &File, _: u64, _: u64) {}

pub fn duplicate(_: i32) -> io::Result<File> {
    unsupported()
}

pub fn give_away(_: File) -> io::Result<i32> {
    unsupported()
}
