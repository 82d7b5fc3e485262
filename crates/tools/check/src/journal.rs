//! How checked processes tell the command that started them what they find.
//!
//! They append to one file, a line of JSON at a time, so that a finding outlives a crash. Each holds a shared lock on
//! the file while it lives. Only the same build ever reads it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::report::{Finding, Frame};

/// The variable that names the file, and so turns the checker on.
pub const VARIABLE: &str = "WARPLINE_INTERNAL_CHECK";
/// The variable that asks for allocations to be listed.
pub const LEAKS_VARIABLE: &str = "WARPLINE_INTERNAL_CHECK_LEAKS";

/// Something that a process says. The numbers of findings and calls are its own.
#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// It has initialised CUDA.
    Began,
    /// It has launched a kernel, for the first time.
    Launched,
    /// A new finding.
    Found(usize, Box<Finding>),
    /// How often one has happened by now.
    Counted(usize, u64),
    /// A place where it allocates, for the first time.
    Call(usize, Vec<Frame>),
    /// An address, a size and a call.
    Allocated(u64, u64, usize),
    /// An address.
    Freed(u64),
}

/// A process's end of the journal.
#[derive(Debug)]
pub struct Writer(File);

impl Writer {
    /// Opens a journal that exists.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).open(path)?;
        // Without locks, the command only fails to wait for a child that outlives its parent.
        let _ = file.lock_shared();
        Ok(Self(file))
    }

    /// Adds an entry, in one write.
    pub fn write(&self, entry: &Entry) {
        let line = serde_json::to_string(&(std::process::id(), entry)).expect("an entry is plain data") + "\n";
        if let Err(error) = (&self.0).write_all(line.as_bytes()) {
            warpline_device::explain!("cannot record what the checker has found: {error}: {line}");
        }
    }
}

/// The command's end of the journal.
pub struct Reader {
    file: BufReader<File>,
    /// The start of a line that is still being written.
    line: Vec<u8>,
    /// How many bytes more may be read.
    allowance: u64,
}

impl Reader {
    /// Makes an empty journal.
    pub fn create(path: &Path) -> io::Result<Self> {
        File::create_new(path).map(|file| Self { file: BufReader::new(file), line: Vec::new(), allowance: u64::MAX })
    }

    /// Opens one that exists, to read only what is [allowed](Self::allow).
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(|file| Self { file: BufReader::new(file), line: Vec::new(), allowance: 0 })
    }

    pub(crate) fn allow(&mut self, bytes: u64) {
        self.allowance = bytes;
    }

    /// The next entry and its process, if there is one yet.
    pub fn read(&mut self) -> io::Result<Option<(u32, Entry)>> {
        self.allowance -= (&mut self.file).take(self.allowance).read_until(b'\n', &mut self.line)? as u64;
        if self.line.last() != Some(&b'\n') {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&std::mem::take(&mut self.line))?))
    }

    /// Whether a process that may write to it is still alive.
    pub fn has_writers(&self) -> bool {
        let file = self.file.get_ref();
        let is_locked = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        let _ = file.unlock();
        is_locked
    }
}
