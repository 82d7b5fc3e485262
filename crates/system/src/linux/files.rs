//! Paths, permissions and the C library's output.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A path that a C program gave, in whatever encoding.
pub fn path_of(text: &CStr) -> PathBuf {
    OsStr::from_bytes(text.to_bytes()).into()
}

/// An absolute path without links, in the form that other programs take.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// A file to be renamed to `path`, with the permissions of any new file.
pub fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(path.parent().unwrap_or(path))
}

/// The folder of this user's caches.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").filter(|value| !value.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

/// Makes a folder, and those above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether this user owns a file, and nobody else can write to it.
pub fn is_private(file: &Metadata) -> bool {
    // SAFETY: it takes no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// The number of the group that owns a file.
pub fn group_of(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.gid())
}

/// Opens a device's file for reading and writing, without waiting for it.
pub fn open_device(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Whether that would be allowed.
pub fn may_use(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string.
    let status = unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Writes through the C library's `stdout`, so that the text keeps its place among the program's own.
pub fn write_c_stdout(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `stdout` is always a valid stream, and `text` is valid for its length.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

pub use libc::snprintf;
