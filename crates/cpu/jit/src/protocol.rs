//! What the JIT and its code generator say to each other. Both come from one build, so nothing here
//! needs a version: the cache key holds the generator's identity.

use std::io::{self, Read, Write};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

/// How long the generator waits for another job before it exits.
pub const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// The vector instructions to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Target {
    Avx2,
    Avx512,
    /// With Armv8.1's atomics.
    Neon,
}

impl Target {
    /// The size of a vector register.
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }
}

/// How the threads of a block take turns, from the fastest to the most general.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Schedule {
    /// Plain loops over groups of lanes, from one barrier to the next.
    #[default]
    Fused,
    /// Each warp is a state machine that suspends at barriers and polls.
    Resumable,
    /// Likewise, and a warp whose lanes wait for each other can be split in two.
    Splittable,
}

/// Overrides of the generator's choices, mostly for tests. None changes what a kernel computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Options {
    /// The lanes in a group, a power of two up to 32, where the kernel leaves a choice.
    pub width: Option<u32>,
    /// The least general schedule allowed.
    pub schedule: Schedule,
    /// Stores past the caches wherever that is allowed, however little is written.
    pub always_stream: bool,
    /// Makes every intricate access a call, however few the kernel has.
    pub always_outline: bool,
    /// Handles masks as for AVX-512 whatever the target, which lets any CPU test those choices.
    pub mask_registers: bool,
    /// Turns LLVM's machine-level optimisations off, for a kernel that they crash or hang on.
    pub unoptimized: bool,
}

/// A kernel to compile.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Job {
    /// The IR, in its text form.
    pub program: String,
    pub block: [u32; 3],
    pub target: Target,
    /// Whether the code follows Windows's conventions, and not Linux's.
    pub for_windows: bool,
    pub options: Options,
}

/// What a runner must provide for some code.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Needs {
    pub schedule: Schedule,
    pub width: u32,
    /// The size of what a fused block saves at barriers.
    pub state_bytes: u32,
    pub local_bytes: u32,
    /// How many slots [`Context::slots`](crate::context::Context::slots) must point to.
    pub slots: u32,
}

/// A compiled kernel.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Artifact {
    pub needs: Needs,
    /// Code and constants, which run at any page-aligned address and refer to nothing outside.
    pub image: Vec<u8>,
    /// Where in the image the `extern "C" fn(*mut Context)` starts.
    pub entry: u32,
}

/// The code, or why there is none.
pub type Reply = Result<Artifact, String>;

/// Writes one message.
pub fn send(to: &mut impl Write, message: &impl BorshSerialize) -> io::Result<()> {
    to.write_all(&borsh::to_vec(message)?).and_then(|()| to.flush())
}

/// Reads one message.
pub fn receive<T: BorshDeserialize>(from: &mut impl Read) -> io::Result<T> {
    T::deserialize_reader(from)
}
