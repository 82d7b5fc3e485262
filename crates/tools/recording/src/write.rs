//! Appends to a recording.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::sync::atomic::{Ordering, fence};

use memmap2::{MmapMut, MmapOptions};
use rustc_hash::FxHashMap;
use warpline_system::sync::Mutex;

use crate::{HEADER_BYTES, MAGIC, Name, Record, Time, VARIABLE, VERSION};

/// Chunks are multiples of this, which is a multiple of any page size.
const CHUNK_BYTES: usize = 64 << 10;
/// A recorder's chunks double until they are this large.
const LARGE_CHUNK_BYTES: usize = 256 << 10;
const LONGEST_NAME: usize = 16 << 10;
/// With more names than this, a recorder forgets them and writes them again as they recur.
const REMEMBERED_NAMES: usize = 1 << 16;

/// One run of a program, and its file.
#[derive(Clone, Debug)]
pub struct Run {
    path: PathBuf,
    /// When it began, which also tells it from an earlier run whose processes still write to the same path.
    origin: u64,
}

impl Run {
    /// Begins a run with an empty file.
    pub fn begin(path: &Path) -> io::Result<Self> {
        // Truncating an earlier file would crash any process that still has it mapped.
        fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        File::create_new(path)?;
        Ok(Self { path: std::path::absolute(path)?, origin: warpline_usage::now() })
    }

    /// The run that this process is part of, if any.
    pub fn from_environment() -> Option<Self> {
        let value = std::env::var_os(VARIABLE)?;
        let (origin, path) = value.as_bytes().split_at(value.as_bytes().iter().position(|&byte| byte == b'/')?);
        Some(Self { path: OsStr::from_bytes(path).into(), origin: str::from_utf8(origin).ok()?.parse().ok()? })
    }

    /// The value of [`VARIABLE`] that names it.
    pub fn variable(&self) -> OsString {
        [self.origin.to_string().as_ref(), self.path.as_os_str()].into_iter().collect()
    }

    /// The time on a clock that all its processes share.
    pub fn now(&self) -> Time {
        warpline_usage::now().saturating_sub(self.origin)
    }
}

/// Writes one process's records, from any thread. A child that is forked needs a new one.
pub struct Recorder {
    run: Run,
    /// The process in the low half, and something that tells its recorders apart in the high.
    id: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    chunk: Option<MmapMut>,
    used: usize,
    has_failed: bool,
    encoded: Vec<u8>,
    names: FxHashMap<Box<[u8]>, Name>,
    last_name: u32,
}

impl Recorder {
    pub fn new(run: Run) -> Self {
        Self { id: run.now() << 32 | u64::from(std::process::id()), run, state: Mutex::default() }
    }

    /// See [`Run::now`].
    pub fn now(&self) -> Time {
        self.run.now()
    }

    /// Adds a record. If the file cannot take it, that is said once, and the program goes on unrecorded.
    pub fn write(&self, record: &Record) {
        self.append(&mut self.lock(), record);
    }

    /// The name for a text, which is recorded if it is new.
    pub fn name(&self, text: impl AsRef<[u8]>) -> Name {
        let (text, state) = (text.as_ref(), &mut *self.lock());
        let text = &text[..text.len().min(LONGEST_NAME)];
        if let Some(&known) = state.names.get(text) {
            return known;
        }
        if state.names.len() == REMEMBERED_NAMES {
            state.names.clear();
        }
        state.last_name = state.last_name.wrapping_add(1).max(1);
        let name = Name(state.last_name);
        state.names.insert(text.into(), name);
        self.append(state, &Record::Name(name, String::from_utf8_lossy(text).into_owned()));
        name
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn append(&self, state: &mut State, record: &Record) {
        if !state.has_failed
            && let Err(error) = self.try_append(state, record)
        {
            state.has_failed = true;
            let path = self.run.path.display();
            _ = writeln!(io::stderr(), "warpline: the recording stops here, as {path} cannot be written: {error}");
        }
    }

    fn try_append(&self, state: &mut State, record: &Record) -> io::Result<()> {
        state.encoded.clear();
        state.encoded = postcard::to_extend(record, std::mem::take(&mut state.encoded)).map_err(io::Error::other)?;
        let needed = 4 + state.encoded.len();
        let chunk = match &mut state.chunk {
            Some(chunk) if state.used + needed <= chunk.len() => chunk,
            full => {
                let usual = full.as_ref().map_or(0, |chunk| 2 * chunk.len()).min(LARGE_CHUNK_BYTES);
                state.used = HEADER_BYTES;
                full.insert(self.new_chunk(usual.max(HEADER_BYTES + needed).next_multiple_of(CHUNK_BYTES))?)
            }
        };
        let (length, body) = chunk[state.used..][..needed].split_at_mut(4);
        body.copy_from_slice(&state.encoded);
        fence(Ordering::Release);
        length.copy_from_slice(&(body.len() as u32).to_le_bytes());
        state.used += needed;
        Ok(())
    }

    /// The file is opened each time, since programs close descriptors that they do not know.
    fn new_chunk(&self, size: usize) -> io::Result<MmapMut> {
        let words = [VERSION, size as u32].map(u32::to_le_bytes);
        let mut bytes = [MAGIC, words.as_flattened(), &self.run.origin.to_le_bytes(), &self.id.to_le_bytes()].concat();
        bytes.resize(size, 0);
        // One write, so that it cannot mingle with another's; of every byte, as a mapping crashes on a full disk.
        let mut file = File::options().read(true).append(true).open(&self.run.path)?;
        if file.write(&bytes)? < size {
            return Err(ErrorKind::StorageFull.into());
        }
        let offset = file.stream_position()? - size as u64;
        // SAFETY: no other recorder touches this part of the file, and the file is never truncated.
        unsafe { MmapOptions::new().offset(offset).len(size).populate().map_mut(&file) }
    }
}
