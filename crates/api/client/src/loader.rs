//! Finds and opens drivers. What depends on the operating system is here and in [`search`](crate::search).
//!
//! Four libraries are called `libcuda.so.1`: NVIDIA's driver, the chooser in a toolkit's `lib64`, the CPU driver in
//! `lib64/cpu` and the layer in `lib64/layer`. Only the first to be loaded answers to that name, so the others are opened
//! by path.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::{env, fs};

use crate::search::Search;

/// The name of every CUDA driver.
pub const DRIVER: &str = "libcuda.so.1";

/// The layer's folder in a toolkit's `lib64`.
pub(crate) const LAYER: &str = "layer";

/// The variable that lists the folders in which programs look for libraries first.
pub const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

/// A library that stays loaded until the process ends.
pub struct SharedLibrary(NonNull<c_void>);

// SAFETY: the dynamic loader's functions are thread-safe.
unsafe impl Send for SharedLibrary {}
// SAFETY: as above.
unsafe impl Sync for SharedLibrary {}

impl SharedLibrary {
    /// Opens a part of CUDA, with flags for `dlopen`.
    pub fn open(path: &Path, flags: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, and only the libraries of CUDA drivers are opened.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) };
        NonNull::new(handle).map(Self).ok_or_else(|| {
            // SAFETY: `dlerror` gives null, or a string that lasts until this thread's next call to the loader.
            unsafe { text(libc::dlerror()) }.map_or(String::new(), |message| message.to_string_lossy().into_owned())
        })
    }

    /// The address of one of its symbols.
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is never closed.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

/// The driver that this process should call: the one it already has, else a toolkit's chooser, else the system's.
/// The layer would find itself, so it calls the chooser of its own toolkit.
pub(crate) fn process_driver() -> Result<SharedLibrary, String> {
    if let Some(layer) = own_folder().filter(|folder| is_inside_toolkit(folder, LAYER)) {
        return SharedLibrary::open(&layer.with_file_name(DRIVER), 0);
    }
    SharedLibrary::open(DRIVER.as_ref(), libc::RTLD_NOLOAD).or_else(|_| {
        let mut folders = search_path().into_iter().chain(own_folder()).chain(folder_at_compile_time());
        let lib64 = folders.find(|folder| is_toolkit(folder));
        SharedLibrary::open(&lib64.unwrap_or_default().join(DRIVER), 0)
    })
}

/// Whether the layer of the toolkit that this code was loaded from is in the process.
pub(crate) fn is_under_layer() -> bool {
    own_folder().is_some_and(|lib64| SharedLibrary::open(&lib64.join(LAYER).join(DRIVER), libc::RTLD_NOLOAD).is_ok())
}

/// The CPU driver of the toolkit that this code was loaded from.
pub fn cpu_driver() -> Result<SharedLibrary, String> {
    SharedLibrary::open(&own_folder().unwrap_or_default().join("cpu").join(DRIVER), 0)
}

/// NVIDIA's driver, if it is installed: the first that the dynamic loader would find, were it not for toolkits.
pub(crate) fn nvidia_driver() -> Option<Result<SharedLibrary, String>> {
    let mut attempts = Search::new("/".as_ref()).nvidia_drivers().into_iter();
    let first = SharedLibrary::open(&attempts.next()?, 0);
    Some(first.or_else(|error| attempts.find_map(|path| SharedLibrary::open(&path, 0).ok()).ok_or(error)))
}

/// Whether a library belongs to a Warpline toolkit, or stands beside this code.
pub fn is_ours(library: &Path) -> bool {
    let folder = library.parent().unwrap_or(library);
    let is_own = fs::canonicalize(folder).is_ok_and(|folder| Some(folder) == own_folder());
    is_own || is_toolkit(folder) || is_inside_toolkit(folder, "cpu") || is_inside_toolkit(folder, LAYER)
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    let list = env::var_os(SEARCH_PATH).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

fn is_toolkit(lib64: &Path) -> bool {
    lib64.join("cpu").join(DRIVER).exists()
}

/// Whether this is the folder of that name in a toolkit's `lib64`.
fn is_inside_toolkit(folder: &Path, name: &str) -> bool {
    folder.ends_with(name) && is_toolkit(&folder.join(".."))
}

fn own_folder() -> Option<PathBuf> {
    Some(own_file()?.parent()?.to_owned())
}

/// The library or executable that holds this code.
pub fn own_file() -> Option<PathBuf> {
    // SAFETY: `dladdr` fills the zeroed structs with pointers that last as long as this code is loaded.
    let (file, is_executable) = unsafe {
        let [mut own, mut executable]: [libc::Dl_info; 2] = std::mem::zeroed();
        libc::dladdr(own_file as *const c_void, &raw mut own);
        libc::dladdr(libc::getauxval(libc::AT_ENTRY) as *const c_void, &raw mut executable);
        (text(own.dli_fname)?, own.dli_fbase == executable.dli_fbase)
    };
    // The loader knows an executable only by its first argument, which may have no folder.
    if is_executable { std::env::current_exe().ok() } else { fs::canonicalize(file).ok() }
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
    unsafe { text(warpline_lib64_address) }.map(PathBuf::from)
}

/// # Safety
/// The pointer is null, or a C string that lasts for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()))
}
