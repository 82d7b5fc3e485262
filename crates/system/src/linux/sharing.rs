//! Memory files, which several mappings or processes share.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;

/// Whether this system has them.
pub const EXISTS: bool = true;

/// # Safety
/// Nothing else owns the descriptor, unless it is negative.
unsafe fn owned(descriptor: i32) -> io::Result<File> {
    // SAFETY: the caller's promise.
    if descriptor < 0 { Err(io::Error::last_os_error()) } else { Ok(unsafe { File::from_raw_fd(descriptor) }) }
}

/// A file of `size` zeros that exists only in memory, and only as far as it is written.
pub fn memory_file(size: u64) -> io::Result<File> {
    // SAFETY: the name is a string, and the descriptor is new.
    let file = unsafe { owned(libc::memfd_create(c"warpline".as_ptr(), libc::MFD_CLOEXEC)) }?;
    file.set_len(size).map(|()| file)
}

/// Its descriptor, and the number that tells it from all other memory files.
pub fn identify(file: &File) -> io::Result<(i32, u64)> {
    Ok((file.as_raw_fd(), file.metadata()?.ino()))
}

/// Opens a memory file of a process of this user, given what [`identify`] said there.
pub fn open_in(process: u32, (descriptor, number): (i32, u64)) -> io::Result<File> {
    let path = format!("/proc/{process}/fd/{descriptor}");
    if std::fs::metadata(&path)?.ino() != number {
        return Err(io::Error::other("the process that exported it has ended"));
    }
    File::options().read(true).write(true).open(path)
}

/// Frees part of a memory file, which then reads as zeros.
pub fn punch_hole(file: &File, offset: u64, size: u64) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open.
    unsafe { libc::fallocate(file.as_raw_fd(), mode, offset as _, size as _) };
}

/// Our own file for one of the application's descriptors.
pub fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: duplicating is harmless whatever the number, and the result is new.
    unsafe { owned(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0)) }
}

/// A descriptor that the application is to close.
pub fn give_away(file: File) -> io::Result<i32> {
    Ok(file.into_raw_fd())
}
