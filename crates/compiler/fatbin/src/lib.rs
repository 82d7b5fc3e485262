//! Reads and writes fat binaries: the containers in which a program carries its device code, one entry for each
//! architecture. Internal to Warpline. It knows nothing of PTX's grammar.
//!
//! A 16-byte header is followed by the entries, each a header and a payload. All numbers are little-endian.

mod read;
mod write;

pub use read::{Entry, Fatbin, Kind, embedded, is_fatbin, ptx_in, total_size};
pub use write::{Ptx, write};

/// The size of the header that starts a fat binary.
pub const HEADER_SIZE: usize = 16;

/// The most that one entry may expand to.
pub const MAX_CONTENTS: usize = 1 << 30;

const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const VERSION: u16 = 1;

/// Offsets and values in an entry's header.
mod entry {
    pub const KIND: usize = 0;
    pub const VERSION: usize = 2;
    pub const HEADER_SIZE: usize = 4;
    pub const PAYLOAD_SIZE: usize = 8;
    pub const COMPRESSED_SIZE: usize = 16;
    pub const OPTIONS: usize = 20;
    pub const ISA_MINOR: usize = 24;
    pub const ISA_MAJOR: usize = 26;
    pub const ARCHITECTURE: usize = 28;
    pub const FLAGS: usize = 40;
    pub const EXPANDED_SIZE: usize = 56;
    /// The part that every entry has.
    pub const FIXED_SIZE: usize = 64;

    pub const KIND_PTX: u16 = 1;
    pub const KIND_SASS: u16 = 2;

    pub const FLAG_64_BIT: u64 = 0x1;
    pub const FLAG_LINUX: u64 = 0x10;
    pub const FLAG_LZ4: u64 = 0x2000;
    pub const FLAG_ZSTD: u64 = 0x8000;
}

/// Why a fat binary cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes do not follow the format.
    #[error("broken fat binary at byte {offset}: {cause}")]
    Malformed {
        /// Where the faulty header starts.
        offset: usize,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// There is machine code for GPUs, but no PTX.
    #[error(
        "this program holds only GPU machine code (SASS), and the CPU device executes PTX: \
         rebuild it with `warpline cc`"
    )]
    NoPtx,
    /// All the PTX is for later architectures than the device's.
    #[error(
        "this program's PTX needs sm_{needed} or later, but the device is sm_{device}: `warpline run --arch` sets that"
    )]
    TooNew {
        /// The earliest architecture that there is PTX for.
        needed: u32,
        /// The device's architecture.
        device: u32,
    },
}
