//! What the files of this process hold, which decides the architecture unless the user has.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf};
use warpline_device::architecture::Architecture;
use warpline_fatbin::{Fatbin, HEADER_SIZE, Kind};
use warpline_system::library::loaded_files;

/// A file is built for one list of architectures, so its first fat binaries speak for the hundreds that it may have.
const SAMPLE: usize = 4;

/// The first architecture, from `usual` on, that can run the PTX of every file that is loaded.
pub fn architecture(usual: &'static Architecture) -> &'static Architecture {
    let suited = |needed| Architecture::all().iter().find(|it| it.sm >= usual.sm.max(needed));
    let each = loaded_files().into_iter().filter_map(|file| suited(needs(&file.path)?));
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
    let read = |bytes: &mut [u8], at| (&file).seek(SeekFrom::Start(at)).and_then(|_| (&file).read_exact(bytes)).ok();
    let fatbins = std::iter::from_fn(|| {
        let mut header = [0; HEADER_SIZE];
        read(&mut header, at)?;
        let size = warpline_fatbin::total_size(&header).ok().filter(|&size| at + size as u64 <= end)?;
        let mut bytes = vec![0; size];
        read(&mut bytes, at)?;
        at = (at + size as u64).next_multiple_of(8);
        Some(bytes)
    });
    fatbins.take(SAMPLE).find_map(|bytes| {
        let fatbin = Fatbin::parse(&bytes).ok()?;
        fatbin.entries().iter().filter(|entry| entry.kind == Kind::Ptx).map(|entry| entry.architecture).min()
    })
}
