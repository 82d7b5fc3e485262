//! Where the dynamic loader would find a library, worked out without loading it.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use warpline_system::{files, library};

use crate::loader;

/// The loader's settings.
pub struct Search {
    search_path: Vec<PathBuf>,
    cached: Vec<PathBuf>,
    defaults: Vec<PathBuf>,
}

impl Search {
    /// Reads `LD_LIBRARY_PATH`, and the loader's cache of the system whose files are under `root`.
    pub fn new(root: &Path) -> Self {
        let cache = fs::read(root.join("etc/ld.so.cache")).unwrap_or_default();
        let cached = cached_paths(&cache).into_iter().filter_map(|path| Some(root.join(path.strip_prefix("/").ok()?)));
        let [first, defaults] = library::usual_folders(root);
        Self { search_path: [first, loader::search_path()].concat(), cached: cached.collect(), defaults }
    }

    /// Every file of this name in the order in which the loader tries them, for an object with these lists of folders.
    pub fn find_for(&self, name: &str, rpath: &[PathBuf], runpath: &[PathBuf]) -> Vec<PathBuf> {
        let inside = |folder: &PathBuf| folder.join(name);
        let listed = rpath.iter().chain(&self.search_path).chain(runpath).map(inside);
        let cached = self.cached.iter().filter(|path| path.ends_with(name)).cloned();
        let all = listed.chain(cached).chain(self.defaults.iter().map(inside));
        let mut seen = Vec::new();
        let is_new = |path: &PathBuf| {
            let file = fs::canonicalize(path).ok().filter(|file| file.is_file() && !seen.contains(file));
            file.map(|file| seen.push(file)).is_some()
        };
        all.filter(is_new).filter(|path| !is_32_bit(path)).collect()
    }

    /// Every file of this name in the order in which `dlopen` tries them.
    pub fn find(&self, name: &str) -> Vec<PathBuf> {
        self.find_for(name, &[], &[])
    }

    /// The names of all the files that `dlopen` might find, with repeats.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let folders = self.search_path.iter().chain(&self.defaults).flat_map(fs::read_dir);
        let paths = folders.flatten().flatten().map(|entry| entry.path()).chain(self.cached.iter().cloned());
        paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
    }

    /// Every copy of NVIDIA's driver, as the loader would try them were it not for toolkits.
    pub fn nvidia_drivers(&self) -> Vec<PathBuf> {
        self.find(loader::DRIVER).into_iter().filter(|path| !loader::is_ours(path)).collect()
    }
}

/// The loader passes over such a file, whereas any other that it cannot load is an error.
fn is_32_bit(path: &Path) -> bool {
    let mut start = [0; 5];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"\x7fELF\x01"
}

/// The paths in glibc's `ld.so.cache`, best first. A cache that is damaged gives those that can be read.
pub fn cached_paths(cache: &[u8]) -> Vec<PathBuf> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    const HEADER_SIZE: usize = 48;
    const ENTRY_SIZE: usize = 24;
    const PATH_FIELD: usize = 8;
    const LONGEST_PATH: usize = 4096;

    // An earlier format may come first. Offsets count from the header of the later one.
    let Some(start) = cache.windows(MAGIC.len()).position(|window| window == MAGIC) else { return Vec::new() };
    let cache = &cache[start..];
    let number = |offset: usize| Some(u32::from_ne_bytes(*cache.get(offset..)?.first_chunk()?) as usize);
    let offsets =
        (0..number(MAGIC.len()).unwrap_or(0)).map_while(|n| number(HEADER_SIZE + n * ENTRY_SIZE + PATH_FIELD));
    let text = |offset| {
        let rest: &[u8] = cache.get(offset..)?;
        CStr::from_bytes_until_nul(&rest[..rest.len().min(LONGEST_PATH)]).ok()
    };
    offsets.filter_map(text).map(files::path_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn the_c_library_is_found_where_it_was_loaded_from() {
        let found = fs::canonicalize(&Search::new("/".as_ref()).find("libc.so.6")[0]).unwrap();
        assert!(fs::read_to_string("/proc/self/maps").unwrap().contains(found.to_str().unwrap()));
    }

    #[test]
    fn the_cache_is_read_in_the_order_of_its_entries() {
        let mut cache = [&b"glibc-ld.so.cache1.1"[..], &2u32.to_ne_bytes(), &[0; 24]].concat();
        for offset in [99u32, 96] {
            cache.extend([&[0; 8][..], &offset.to_ne_bytes(), &[0; 12]].concat());
        }
        cache.extend(b"/a\0/b\0");
        assert_eq!(cached_paths(&cache), ["/b", "/a"].map(Path::new));
        assert!((0..cache.len()).all(|length| cached_paths(&cache[..length]).len() < 2));
    }
}
