//! Reading. No size in the input is trusted.

use std::borrow::Cow;
use std::io::Read;

use crate::{Error, HEADER_SIZE, MAGIC, MAX_CONTENTS, VERSION, entry};

/// LZ4 spends at least one byte on this many.
const LZ4_MAX_RATIO: usize = 255;

fn field<const N: usize, const SIZE: usize>(header: &[u8; SIZE], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| header[offset + index])
}

/// A size too large for this machine is as wrong as one that merely overruns the input.
fn size(value: impl TryInto<usize>) -> usize {
    value.try_into().unwrap_or(usize::MAX)
}

/// Whether `bytes` start like a fat binary.
pub fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// The fat binaries in a host object or archive. Each says where it starts and how long it is.
pub fn embedded(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        while let Some(header) = bytes.first_chunk::<HEADER_SIZE>() {
            let size = is_fatbin(header).then(|| total_size(header).ok()).flatten();
            if let Some((found, rest)) = size.and_then(|size| bytes.split_at_checked(size)) {
                bytes = rest;
                return Some(found);
            }
            bytes = &bytes[1..];
        }
        None
    })
}

/// What a device would load from an image: a fat binary's best PTX for it, or else the image itself if that may be PTX.
pub fn ptx_in(image: &[u8], device: u32) -> Result<Cow<'_, [u8]>, Error> {
    if is_fatbin(image) {
        Fatbin::parse(image)?.best_ptx(device)?.contents()
    } else if image.starts_with(b"\x7fELF") {
        Err(Error::NoPtx)
    } else {
        Ok(image.into())
    }
}

/// The size of the whole fat binary that starts with `header`.
pub fn total_size(header: &[u8; HEADER_SIZE]) -> Result<usize, Error> {
    let malformed = |cause| Error::Malformed { offset: 0, cause };
    if !is_fatbin(header) {
        return Err(malformed("the magic number is wrong"));
    }
    if u16::from_le_bytes(field(header, 4)) != VERSION || size(u16::from_le_bytes(field(header, 6))) != HEADER_SIZE {
        return Err(malformed("the format's version is unknown"));
    }
    let total = size(u64::from_le_bytes(field(header, 8))).saturating_add(HEADER_SIZE);
    if u32::try_from(total).is_ok() { Ok(total) } else { Err(malformed("it claims to be 4 GiB or more")) }
}

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// PTX text.
    Ptx,
    /// An ELF file of GPU machine code.
    Sass,
    /// Something else, such as IR for link-time optimisation.
    Other,
}

/// The code for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// What it holds.
    pub kind: Kind,
    /// The architecture, such as 90 for both `sm_90` and `sm_90a`.
    pub architecture: u32,
    offset: usize,
    header: &'a [u8; entry::FIXED_SIZE],
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Reads the entry at `offset`, and returns it with the offset of the next.
    fn parse(bytes: &'a [u8], offset: usize) -> Result<(Self, usize), Error> {
        let malformed = |cause| Error::Malformed { offset, cause };
        let header = bytes[offset..].first_chunk().ok_or(malformed("an entry's header is cut short"))?;
        let header_size = size(u32::from_le_bytes(field(header, entry::HEADER_SIZE)));
        if header_size < entry::FIXED_SIZE {
            return Err(malformed("an entry's header is too small"));
        }
        let start = offset.saturating_add(header_size);
        let end = start.saturating_add(size(u64::from_le_bytes(field(header, entry::PAYLOAD_SIZE))));
        let payload = bytes.get(start..end).ok_or(malformed("an entry runs past the end"))?;
        let kind = match u16::from_le_bytes(field(header, entry::KIND)) {
            entry::KIND_PTX => Kind::Ptx,
            entry::KIND_SASS => Kind::Sass,
            _ => Kind::Other,
        };
        let architecture = u32::from_le_bytes(field(header, entry::ARCHITECTURE));
        Ok((Self { kind, architecture, offset, header, payload }, end))
    }

    /// The contents, expanded if they are compressed. PTX comes without the NULs that end and pad it.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>, Error> {
        let flags = u64::from_le_bytes(field(self.header, entry::FLAGS));
        let length = |bytes: &[u8]| match self.kind {
            Kind::Ptx => bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1),
            _ => bytes.len(),
        };
        if flags & (entry::FLAG_LZ4 | entry::FLAG_ZSTD) == 0 {
            return Ok(Cow::Borrowed(&self.payload[..length(self.payload)]));
        }
        let mut bytes = self.expand(flags).map_err(|cause| Error::Malformed { offset: self.offset, cause })?;
        bytes.truncate(length(&bytes));
        Ok(Cow::Owned(bytes))
    }

    fn expand(&self, flags: u64) -> Result<Vec<u8>, &'static str> {
        let compressed_size = size(u32::from_le_bytes(field(self.header, entry::COMPRESSED_SIZE)));
        let compressed = self.payload.get(..compressed_size).ok_or("compressed data runs past its entry")?;
        let expected = size(u64::from_le_bytes(field(self.header, entry::EXPANDED_SIZE)));
        if expected > MAX_CONTENTS {
            return Err("an entry claims to expand to more than 1 GiB");
        }
        let expanded =
            if flags & entry::FLAG_ZSTD != 0 { zstd(compressed, expected) } else { lz4(compressed, expected) };
        expanded.filter(|bytes| bytes.len() == expected).ok_or("compressed data is corrupt")
    }

    /// For PTX, its `.version`, such as `(8, 8)`.
    pub fn version(&self) -> (u16, u16) {
        [entry::ISA_MAJOR, entry::ISA_MINOR].map(|offset| u16::from_le_bytes(field(self.header, offset))).into()
    }

    /// The letter of a PTX target such as `sm_90a` or `sm_100f`. The header does not tell those from `sm_90`.
    pub fn suffix(&self) -> Option<char> {
        let (target, text) = (format!(".target sm_{}", self.architecture), self.contents().ok()?);
        let rest = text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(target.as_bytes()))?;
        rest.first().map(|&letter| char::from(letter)).filter(|letter| matches!(letter, 'a' | 'f'))
    }
}

fn lz4(compressed: &[u8], expected: usize) -> Option<Vec<u8>> {
    let possible = expected.min(compressed.len().saturating_mul(LZ4_MAX_RATIO));
    lz4_flex::block::decompress(compressed, possible).ok()
}

fn zstd(compressed: &[u8], expected: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).ok()?;
    decoder.take(expected as u64 + 1).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// A fat binary whose headers have been checked. Payloads are read only on demand.
#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    entries: Vec<Entry<'a>>,
    size: usize,
}

impl<'a> Fatbin<'a> {
    /// Reads the fat binary at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let truncated = || Error::Malformed { offset: 0, cause: "it is cut short" };
        let size = total_size(bytes.first_chunk().ok_or_else(truncated)?)?;
        let bytes = bytes.get(..size).ok_or_else(truncated)?;
        let (mut entries, mut offset) = (Vec::new(), HEADER_SIZE);
        while offset < size {
            let (entry, next) = Entry::parse(bytes, offset)?;
            entries.push(entry);
            offset = next;
        }
        Ok(Self { entries, size })
    }

    /// How many bytes it takes up.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The entries, in the order stored.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    /// The PTX for a device, such as 90: that of the latest architecture up to the device's own. Between `sm_90` and
    /// `sm_90a` it is the latter, if the device is of that very architecture.
    pub fn best_ptx(&self, device: u32) -> Result<Entry<'a>, Error> {
        let ptx = || self.entries.iter().filter(|entry| entry.kind == Kind::Ptx);
        let needed = ptx().map(|entry| entry.architecture).min().ok_or(Error::NoPtx)?;
        let latest = ptx().map(|entry| entry.architecture).filter(|&architecture| architecture <= device).max();
        let candidates: Vec<_> = ptx().filter(|entry| Some(entry.architecture) == latest).collect();
        match candidates[..] {
            [] => Err(Error::TooNew { needed, device }),
            [only] => Ok(*only),
            [first, ..] => {
                let suits = |entry: &&Entry| entry.suffix().is_some() == (entry.architecture == device);
                Ok(*candidates.into_iter().find(suits).unwrap_or(first))
            }
        }
    }
}
