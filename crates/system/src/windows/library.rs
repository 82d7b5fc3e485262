//! Shared libraries.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::ffi::{CStr, OsString, c_void};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};

use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::ProcessStatus::{K32EnumProcessModules, K32GetModuleInformation, MODULEINFO};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::LoadedFile;

pub const DRIVER: &str = "nvcuda.dll";
pub const NVML: &str = "nvml.dll";
pub const CUDA_NAMES: [&str; 2] = ["nvcuda.dll", "cudart64"];
pub const FOLDER: &str = "bin";
pub const SEARCH_PATH: &str = "PATH";

const MOST_FILES: usize = 4096;
const LONGEST_PATH: usize = 32768;

pub struct SharedLibrary(NonNull<c_void>);

// SAFETY: the loader's functions are thread-safe.
unsafe impl Send for SharedLibrary {}
// SAFETY: as above.
unsafe impl Sync for SharedLibrary {}

/// As the loader takes it, which is with backslashes alone.
fn wide(path: &Path) -> Vec<u16> {
    path.components().collect::<PathBuf>().as_os_str().encode_wide().chain([0]).collect()
}

impl SharedLibrary {
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the path is terminated, and the library's initialisers are trusted.
        let handle = unsafe { LoadLibraryW(wide(path).as_ptr()) };
        NonNull::new(handle).map(Self).ok_or_else(|| format!("{}: {}", path.display(), io::Error::last_os_error()))
    }

    pub fn loaded(path: &Path) -> Option<Self> {
        let mut handle = null_mut();
        // SAFETY: the path is terminated.
        unsafe { GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, wide(path).as_ptr(), &mut handle) };
        NonNull::new(handle).map(Self)
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is never closed.
        NonNull::new(unsafe { GetProcAddress(self.0.as_ptr(), name.as_ptr().cast()) }? as *mut c_void)
    }
}

/// The address that a file was linked for. The loader overwrites this in memory.
fn image_base(path: &Path) -> io::Result<u64> {
    let mut file = std::fs::File::open(path)?;
    let mut word_at = |offset| {
        let mut word = [0; 8];
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut word)).map(|()| u64::from_le_bytes(word))
    };
    let header = word_at(0x3c)? as u32;
    word_at(u64::from(header) + 0x30)
}

pub fn loaded_files() -> Vec<LoadedFile> {
    let (mut handles, mut bytes, mut name) = (vec![null_mut(); MOST_FILES], 0, vec![0; LONGEST_PATH]);
    // SAFETY: the buffer has so many bytes.
    unsafe { K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), 8 * MOST_FILES as u32, &mut bytes) };
    let describe = |handle| {
        let mut module = MODULEINFO::default();
        // SAFETY: the buffers have those sizes, and a handle that has gone stale is refused.
        let length = unsafe {
            K32GetModuleInformation(GetCurrentProcess(), handle, &mut module, size_of::<MODULEINFO>() as u32);
            GetModuleFileNameW(handle, name.as_mut_ptr(), LONGEST_PATH as u32)
        };
        let (path, start) = (PathBuf::from(OsString::from_wide(&name[..length as usize])), module.lpBaseOfDll as u64);
        let bias = start.wrapping_sub(image_base(&path).unwrap_or(start));
        LoadedFile { path, range: start..start + u64::from(module.SizeOfImage), bias }
    };
    handles.into_iter().take(bytes as usize / 8).map(describe).collect()
}

pub fn usual_folders(_: &Path) -> [Vec<PathBuf>; 2] {
    [std::env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32")).into_iter().collect(), Vec::new()]
}

/// The runtime is always a DLL, which knows its own folder.
pub fn folder_at_compile_time() -> Option<PathBuf> {
    None
}
