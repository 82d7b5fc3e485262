//! Internal to Warpline: what depends on the operating system. Each system has a folder with the same modules and
//! functions. It knows nothing of CUDA but the names of its files.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
mod reservation;
pub mod sync;

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use platform::*;
pub use reservation::{Access, Reservation};

/// A program or library in this process.
pub struct LoadedFile {
    /// As the loader was given it.
    pub path: PathBuf,
    /// The addresses that it spans.
    pub range: Range<u64>,
    /// How far that is from where it was linked.
    pub bias: u64,
}

impl LoadedFile {
    /// The one that holds an address.
    pub fn at(address: u64) -> Option<Self> {
        library::loaded_files().into_iter().find(|file| file.range.contains(&address))
    }
}

/// The library or executable that holds this code, with links resolved.
pub fn own_file() -> Option<PathBuf> {
    files::resolve(&LoadedFile::at(own_file as *const () as u64)?.path).ok()
}

/// Writes a file. Until all of it is on the disk, the path keeps what it had.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = files::temporary_beside(path)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Writes one line to stderr in a single call. Unlike `eprintln!`, it survives a closed stream.
pub fn warn(message: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("warpline: {message}\n").as_bytes());
}

/// The registers of a thread that has faulted, as it will go on if the fault is claimed.
pub struct Interrupted<'a> {
    /// The address that it could not reach, or 0 if the CPU does not say.
    pub address: u64,
    /// Whether that is only misaligned, as Arm does not allow in an atomic operation.
    pub is_misaligned: bool,
    /// Where it is.
    pub instruction: &'a mut u64,
    /// Its stack pointer.
    pub stack: &'a mut u64,
    /// Where a C function returns two words: `rax` and `rdx`, or `x0` and `x1`.
    pub results: [&'a mut u64; 2],
    /// `r11` or `x11`.
    pub scratch: u64,
}

/// Is told of each access to unmapped memory, on the thread that made it. It returns false if the fault is not its own.
pub type Claim = fn(Interrupted<'_>) -> bool;
