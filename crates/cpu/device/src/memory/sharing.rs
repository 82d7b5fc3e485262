//! Sharing ordinary allocations with other processes.
//!
//! Memory starts out private, which is what transparent huge pages need. When some is exported, its pages are moved
//! into one sparse memory file, at their offset in the heap, and stay at their addresses.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use warpline_system::{Access, machine, sharing};

use super::{Buffer, GRANULE, Memory, Owner, Request};
use crate::monitor::Notice;
use crate::{Error, Result, explain, require};

/// Where another process finds some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Export {
    /// The process that has it.
    pub process: u32,
    /// That process's descriptor for its memory file.
    pub descriptor: i32,
    /// The file's inode, which tells it from whatever a later process has under the same numbers.
    pub inode: u64,
    /// Where the memory starts in the file.
    pub offset: u64,
    /// Its size.
    pub size: u64,
}

impl Export {
    /// Opens the exporter's memory file.
    pub fn open(&self) -> Result<File> {
        if self.process == std::process::id() {
            return Err(Error::InvalidContext);
        }
        sharing::open_in(self.process, (self.descriptor, self.inode)).map_err(|error| {
            explain!("cannot open the memory of process {}: {error}", self.process);
            Error::InvalidValue
        })
    }
}

fn pages(range: Range<u64>) -> Range<u64> {
    range.start - range.start % machine::page_size()..range.end.next_multiple_of(machine::page_size())
}

impl Memory {
    /// Makes `size` bytes at `address` available to other processes. Nothing may be writing their pages meanwhile.
    pub fn export(&self, address: u64, size: u64) -> Result<Export> {
        let owner = self.find(address).map(|allocation| allocation.owner);
        require(
            matches!(owner, Some(Owner::Context(_) | Owner::Object(_) | Owner::Pool(_))) && self.heap.contains(address),
        )?;
        self.tell(|| Notice::Exported(address));
        let (file, offset) = self.heap.share(pages(address..address + size))?;
        let (process, (descriptor, inode)) = (std::process::id(), sharing::identify(file)?);
        Ok(Export { process, descriptor, inode, offset: offset + address % machine::page_size(), size })
    }

    /// A descriptor through which another process can import what is exported. Its position in the file, which mapping
    /// ignores, is `label`.
    pub fn export_file(&self, label: u64) -> Result<File> {
        let mut file = sharing::open_in(std::process::id(), sharing::identify(self.heap.file()?)?)?;
        file.seek(SeekFrom::Start(label))?;
        Ok(file)
    }

    /// Maps the exported memory from `file`, and returns its address here.
    pub fn import(&self, file: &File, export: Export, request: Request) -> Result<u64> {
        let length = file.metadata().map_err(|_| Error::InvalidValue)?.len();
        require(sharing::identify(file).is_ok_and(|(_, inode)| inode == export.inode))?;
        require(export.size > 0 && export.offset.checked_add(export.size).is_some_and(|end| end <= length))?;
        let in_file = pages(export.offset..export.offset + export.size);
        let size = in_file.end - in_file.start;
        let start = self.heap.reserve(size.next_multiple_of(GRANULE))?;
        let mapped = self.heap.reservation().map_file(start..start + size, file, in_file.start, Access::ReadWrite);
        mapped.inspect_err(|_| self.heap.unmap(start..start + size.next_multiple_of(GRANULE)))?;
        let base = start + export.offset - in_file.start;
        self.allocations.write().insert(
            base,
            self.announced(Request { owner: Owner::Import(request.owner.context()), ..request }.at(base, export.size)),
        );
        Ok(base)
    }
}

impl Buffer {
    /// As [`Memory::import`], until it is dropped.
    pub(crate) fn import(memory: &Arc<Memory>, file: &File, export: Export, request: Request) -> Result<Self> {
        let allocation = memory.find(memory.import(file, export, request)?).ok_or(Error::Internal)?;
        Ok(Self { memory: memory.clone(), allocation })
    }
}
