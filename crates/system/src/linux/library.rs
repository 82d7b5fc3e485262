//! Shared libraries.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use super::files::path_of;
use crate::LoadedFile;

/// The name of every CUDA driver.
pub const DRIVER: &str = "libcuda.so.1";
/// The name of NVIDIA's management library.
pub const NVML: &str = "libnvidia-ml.so.1";
/// What the file names of the driver and the runtime start with.
pub const CUDA_NAMES: [&str; 2] = ["libcuda.so", "libcudart.so"];
/// The folder of a toolkit that holds its shared libraries.
pub const FOLDER: &str = "lib64";
/// The variable that lists more folders in which programs look for libraries.
pub const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

/// A library that stays loaded until the process ends.
pub struct SharedLibrary(NonNull<c_void>);

// SAFETY: the dynamic loader's functions are thread-safe.
unsafe impl Send for SharedLibrary {}
// SAFETY: as above.
unsafe impl Sync for SharedLibrary {}

impl SharedLibrary {
    /// Loads a library that Warpline knows, such as a part of CUDA.
    pub fn open(path: &Path) -> Result<Self, String> {
        Self::open_with(path, 0)
    }

    /// The same, if it is loaded already.
    pub fn loaded(path: &Path) -> Option<Self> {
        Self::open_with(path, libc::RTLD_NOLOAD).ok()
    }

    fn open_with(path: &Path, flags: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, and the library's initialisers are trusted.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) };
        // SAFETY: `dlerror` gives null, or a string that lasts until this thread's next call to the loader.
        let message = || unsafe { copied(libc::dlerror()) }.unwrap_or_default().display().to_string();
        NonNull::new(handle).map(Self).ok_or_else(message)
    }

    /// The address of one of its symbols.
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is never closed.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

/// The program and its libraries.
pub fn loaded_files() -> Vec<LoadedFile> {
    unsafe extern "C" fn add(file: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> i32 {
        // SAFETY: the loader describes a file, and the list is the one below.
        let (name, bias, segments, files) = unsafe {
            let segments = std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
            (copied((*file).dlpi_name), (*file).dlpi_addr, segments, &mut *files.cast::<Vec<LoadedFile>>())
        };
        let loads = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let ends = loads.flat_map(|load| [load.p_vaddr, load.p_vaddr + load.p_memsz]).map(|at| at.wrapping_add(bias));
        let path = name.filter(|name| name != Path::new("")).unwrap_or_else(|| "/proc/self/exe".into());
        files.push(LoadedFile { path, range: ends.clone().min().unwrap_or(0)..ends.max().unwrap_or(0), bias });
        0
    }
    let mut files = Vec::new();
    // SAFETY: the list outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// The folders under `root` in which the loader looks for a library: those before the search path, and those after.
pub fn usual_folders(root: &Path) -> [Vec<PathBuf>; 2] {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    [Vec::new(), [&multiarch, "lib64", "lib"].map(|lib| [root.join(lib), root.join("usr").join(lib)]).concat()]
}

// Every object from `warpline cc` defines `__warpline_lib64`. Rust has no stable way to name a weak symbol.
std::arch::global_asm!(
    ".weak __warpline_lib64",
    ".pushsection .data.rel.ro.warpline_lib64_address, \"aw\"",
    ".globl warpline_lib64_address",
    ".hidden warpline_lib64_address",
    ".balign 8",
    "warpline_lib64_address: .quad __warpline_lib64",
    ".popsection",
);

/// Where the toolkit was when the program was compiled. Build systems that link by themselves record it nowhere else.
pub fn folder_at_compile_time() -> Option<PathBuf> {
    unsafe extern "C" {
        static warpline_lib64_address: *const c_char;
    }
    // SAFETY: the linker makes the address null or that of a C string.
    unsafe { copied(warpline_lib64_address) }
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn copied(pointer: *const c_char) -> Option<PathBuf> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| path_of(unsafe { CStr::from_ptr(pointer) }))
}
