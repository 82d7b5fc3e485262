//! What the files of this process hold, which decides the architecture unless the user has.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf};
use warpline_device::architecture::Architecture;
use warpline_fatbin::{Fatbin, HEADER_SIZE, Kind};

use crate::entry::path_of;
use crate::prelude::*;

/// A file is built for one list of architectures, so its first fat binaries speak for the hundreds that it may have.
const SAMPLE: usize = 4;

/// The first architecture, from `usual` on, that can run the PTX of every file that is loaded.
pub fn architecture(usual: &'static Architecture) -> &'static Architecture {
    let suited = |needed| Architecture::all().iter().find(|it| it.sm >= usual.sm.max(needed));
    let each = loaded_files().into_iter().filter_map(|path| suited(needs(&path)?));
    each.max_by_key(|it| it.sm).unwrap_or(usual)
}

/// The earliest architecture that a file has PTX for.
fn needs(path: &Path) -> Option<u32> {
    let file = File::open(path).ok()?;
    let cache = ReadCache::new(&file);
    let header = elf::FileHeader64::<Endianness>::parse(&cache).ok()?;
    let endian = header.endian().ok()?;
    let (_, section) = header.sections(endian, &cache).ok()?.section_by_name(endian, b".nv_fatbin")?;
    let (mut at, size) = section.file_range(endian)?;
    let end = at.checked_add(size)?;
    let fatbins = std::iter::from_fn(|| {
        let mut header = [0; HEADER_SIZE];
        file.read_exact_at(&mut header, at).ok()?;
        let size = warpline_fatbin::total_size(&header).ok().filter(|&size| at + size as u64 <= end)?;
        let mut bytes = vec![0; size];
        file.read_exact_at(&mut bytes, at).ok()?;
        at = (at + size as u64).next_multiple_of(8);
        Some(bytes)
    });
    fatbins.take(SAMPLE).find_map(|bytes| {
        let fatbin = Fatbin::parse(&bytes).ok()?;
        fatbin.entries().iter().filter(|entry| entry.kind == Kind::Ptx).map(|entry| entry.architecture).min()
    })
}

fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn add(file: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> i32 {
        // SAFETY: the loader gives a name, and the list is the one below.
        let (name, files) = unsafe { (CStr::from_ptr((*file).dlpi_name), &mut *files.cast::<Vec<PathBuf>>()) };
        files.push(path_of(if name.is_empty() { c"/proc/self/exe" } else { name }).to_owned());
        0
    }
    let mut files = Vec::new();
    // SAFETY: the list outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// The loaded file that holds an address.
pub fn file_at(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and the name of a loaded file is a string that outlives this call.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &raw mut found) != 0).then(|| path_of(CStr::from_ptr(found.dli_fname)).to_owned())
    }
}
