//! Finds and opens drivers.
//!
//! Four libraries are called `libcuda.so.1`: NVIDIA's driver, the chooser in a toolkit's `lib64`, the CPU driver in
//! `lib64/cpu` and the layer in `lib64/layer`. Only the first to be loaded answers to that name, so the others are opened
//! by path.

use std::env;
use std::path::{Path, PathBuf};

use warpline_system::files;
pub use warpline_system::library::{DRIVER, SEARCH_PATH, SharedLibrary, folder_at_compile_time};
pub use warpline_system::own_file;

use crate::search::Search;

/// The layer's folder in a toolkit's `lib64`.
pub(crate) const LAYER: &str = "layer";

/// The driver that this process should call: the one it already has, else a toolkit's chooser, else the system's.
/// The layer would find itself, so it calls the chooser of its own toolkit.
pub(crate) fn process_driver() -> Result<SharedLibrary, String> {
    if let Some(layer) = own_folder().filter(|folder| is_inside_toolkit(folder, LAYER)) {
        return SharedLibrary::open(&layer.with_file_name(DRIVER));
    }
    SharedLibrary::loaded(DRIVER.as_ref()).map(Ok).unwrap_or_else(|| {
        let mut folders = search_path().into_iter().chain(own_folder()).chain(folder_at_compile_time());
        let lib64 = folders.find(|folder| is_toolkit(folder));
        SharedLibrary::open(&lib64.unwrap_or_default().join(DRIVER))
    })
}

/// Whether the layer of the toolkit that this code was loaded from is in the process.
pub(crate) fn is_under_layer() -> bool {
    own_folder().is_some_and(|lib64| SharedLibrary::loaded(&lib64.join(LAYER).join(DRIVER)).is_some())
}

/// The CPU driver of the toolkit that this code was loaded from.
pub fn cpu_driver() -> Result<SharedLibrary, String> {
    SharedLibrary::open(&own_folder().unwrap_or_default().join("cpu").join(DRIVER))
}

/// NVIDIA's driver, if it is installed: the first that the dynamic loader would find, were it not for toolkits.
pub(crate) fn nvidia_driver() -> Option<Result<SharedLibrary, String>> {
    let mut attempts = Search::new("/".as_ref()).nvidia_drivers().into_iter();
    let first = SharedLibrary::open(&attempts.next()?);
    Some(first.or_else(|error| attempts.find_map(|path| SharedLibrary::open(&path).ok()).ok_or(error)))
}

/// Whether a library belongs to a Warpline toolkit, or stands beside this code.
pub fn is_ours(library: &Path) -> bool {
    let folder = library.parent().unwrap_or(library);
    let is_own = files::resolve(folder).is_ok_and(|folder| Some(folder) == own_folder());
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
