//! Paths, permissions and the C library's output.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::ffi::{CStr, c_char, c_int};
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub fn path_of(text: &CStr) -> PathBuf {
    text.to_string_lossy().into_owned().into()
}

/// `canonicalize` would give a path that starts with `\\?\`, after which `/` and `..` mean nothing.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.metadata().and_then(|_| std::path::absolute(path))
}

pub fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(path.parent().unwrap_or(path))
}

pub fn cache_folder() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from)
}

/// A folder inherits its parent's access list, and that of a user's profile admits nobody else.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Access lists are not read: whoever moves the cache out of their profile answers for its folder.
pub fn is_private(_: &Metadata) -> bool {
    true
}

pub fn group_of(_: &Path) -> Option<u32> {
    None
}

pub fn open_device(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

pub fn may_use(path: &Path) -> io::Result<()> {
    open_device(path).map(drop)
}

unsafe extern "C" {
    safe fn __acrt_iob_func(index: u32) -> *mut libc::FILE;
    /// The one that follows C99, which MinGW gives C++ programs too.
    #[link_name = "__mingw_snprintf"]
    pub fn snprintf(to: *mut c_char, room: usize, format: *const c_char, ...) -> c_int;
}

pub fn write_c_stdout(text: &[u8]) {
    let stdout = __acrt_iob_func(1);
    // SAFETY: `stdout` is always a valid stream, and `text` is valid for its length.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
