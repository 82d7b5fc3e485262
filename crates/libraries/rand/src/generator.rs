//! Generators and their settings.

use warpline_support::{Buffer, Handles, Kernels, Shape, activate, arguments};

use crate::types::*;
use crate::{Result, lacking, quasi, require};

pub static KERNELS: Kernels = Kernels::new("rand.ptx");
static GENERATORS: Handles<Generator> = Handles::empty();

/// Room for the state of any pseudorandom generator.
const STATE_BYTES: usize = 64;
const BLOCK: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Xorwow,
    Philox,
    Mrg,
    Mtgp32,
    Sobol32,
    Sobol64,
}

impl Kind {
    /// How the names of its kernels start.
    pub fn name(self) -> &'static str {
        ["xorwow", "philox", "mrg", "mtgp32", "sobol32", "sobol64"][self as usize]
    }

    pub fn is_quasi(self) -> bool {
        matches!(self, Self::Sobol32 | Self::Sobol64)
    }
}

pub struct Generator {
    pub kind: Kind,
    is_scrambled: bool,
    /// Whether its output goes to host memory.
    pub on_host: bool,
    pub stream: CUstream,
    /// Where the next value is in the sequence.
    pub position: u64,
    pub dimensions: u32,
    /// The state of each subsequence, or the direction vectors of each dimension.
    pub memory: Buffer,
    seed: u64,
    offset: u64,
    ordering: curandOrdering_t,
    is_seeded: bool,
}

impl Generator {
    /// A thread or a block for each of the subsequences that the output interleaves, as cuRAND's manual gives them.
    pub fn shape(&self) -> Shape {
        let count = subsequences(self.kind, self.ordering);
        if self.kind == Kind::Mtgp32 { Shape::blocks([count, 1, 1], [256, 1]) } else { Shape::covering(count, BLOCK) }
    }

    /// Makes the states, unless they are up to date.
    pub fn prepare(&mut self) -> Result {
        if !self.is_seeded && !self.kind.is_quasi() {
            let (name, states) = (format!("{}_seed", self.kind.name()), self.memory.address());
            // SAFETY: these are the kernel's parameters, and the program vouches for its stream.
            unsafe { KERNELS.launch(&name, self.shape(), self.stream, arguments![states, self.seed, self.offset]) }?;
        }
        self.is_seeded = true;
        Ok(())
    }
}

fn subsequences(kind: Kind, ordering: curandOrdering_t) -> u64 {
    match (kind, ordering == CURAND_ORDERING_PSEUDO_LEGACY) {
        (Kind::Philox, _) => 65536,
        (Kind::Mrg, false) => 81920,
        (Kind::Mtgp32, false) => 192,
        (Kind::Mtgp32, true) => 64,
        _ => 4096,
    }
}

pub fn with_generator(handle: curandGenerator_t, using: impl FnOnce(&mut Generator) -> Result) -> Result {
    GENERATORS.with(handle.0, using).unwrap_or(Err(CURAND_STATUS_NOT_INITIALIZED))
}

/// Changes a setting, after which the sequence starts again.
fn reset(handle: curandGenerator_t, change: impl FnOnce(&mut Generator) -> Result) -> Result {
    with_generator(handle, |generator| {
        change(generator)?;
        (generator.is_seeded, generator.position) = (false, generator.offset);
        Ok(())
    })
}

fn create(handle: Out<curandGenerator_t>, algorithm: curandRngType_t, on_host: bool) -> Result {
    let kind = match algorithm {
        CURAND_RNG_PSEUDO_DEFAULT | CURAND_RNG_PSEUDO_XORWOW => Kind::Xorwow,
        CURAND_RNG_PSEUDO_PHILOX4_32_10 => Kind::Philox,
        CURAND_RNG_PSEUDO_MRG32K3A => Kind::Mrg,
        CURAND_RNG_PSEUDO_MTGP32 => Kind::Mtgp32,
        CURAND_RNG_QUASI_DEFAULT | CURAND_RNG_QUASI_SOBOL32 | CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 => Kind::Sobol32,
        CURAND_RNG_QUASI_SOBOL64 | CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 => Kind::Sobol64,
        _ => return Err(algorithm.name().map_or(CURAND_STATUS_TYPE_ERROR, |_| lacking(algorithm))),
    };
    activate().map_err(|_| CURAND_STATUS_INITIALIZATION_FAILED)?;
    let ordering = CURAND_ORDERING_PSEUDO_DEFAULT;
    let is_scrambled = matches!(algorithm, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 | CURAND_RNG_QUASI_SCRAMBLED_SOBOL64);
    // Allocating now lets the first values be made inside a capture.
    let memory = match kind {
        Kind::Sobol32 | Kind::Sobol64 => quasi::upload(kind, 1, is_scrambled)?,
        Kind::Mtgp32 => Buffer::new(TWISTERS_BYTES as usize)?,
        _ => Buffer::new(subsequences(kind, ordering) as usize * STATE_BYTES)?,
    };
    let (stream, [position, seed, offset]) = (CUstream(0), [0; 3]);
    let generator = Generator {
        kind,
        is_scrambled,
        on_host,
        stream,
        position,
        dimensions: 1,
        memory,
        seed,
        offset,
        ordering,
        is_seeded: false,
    };
    handle.write(curandGenerator_t(GENERATORS.insert(generator)));
    Ok(())
}

pub fn curandCreateGenerator(handle: Out<curandGenerator_t>, algorithm: curandRngType_t) -> Result {
    create(handle, algorithm, false)
}

pub fn curandCreateGeneratorHost(handle: Out<curandGenerator_t>, algorithm: curandRngType_t) -> Result {
    create(handle, algorithm, true)
}

pub fn curandDestroyGenerator(handle: curandGenerator_t) -> Result {
    GENERATORS.remove(handle.0).ok_or(CURAND_STATUS_NOT_INITIALIZED)
}

pub fn curandSetStream(handle: curandGenerator_t, stream: CUstream) -> Result {
    with_generator(handle, |generator| {
        generator.stream = stream;
        Ok(())
    })
}

pub fn curandSetPseudoRandomGeneratorSeed(handle: curandGenerator_t, seed: u64) -> Result {
    reset(handle, |generator| {
        require(!generator.kind.is_quasi(), CURAND_STATUS_TYPE_ERROR).map(|()| generator.seed = seed)
    })
}

pub fn curandSetGeneratorOffset(handle: curandGenerator_t, offset: u64) -> Result {
    reset(handle, |generator| {
        require(generator.kind != Kind::Mtgp32, CURAND_STATUS_TYPE_ERROR).map(|()| generator.offset = offset)
    })
}

pub fn curandSetGeneratorOrdering(handle: curandGenerator_t, ordering: curandOrdering_t) -> Result {
    reset(handle, |generator| {
        let fits = match ordering {
            CURAND_ORDERING_PSEUDO_SEEDED if generator.kind == Kind::Xorwow => return Err(lacking(ordering)),
            CURAND_ORDERING_PSEUDO_BEST | CURAND_ORDERING_PSEUDO_DEFAULT | CURAND_ORDERING_PSEUDO_LEGACY => {
                !generator.kind.is_quasi()
            }
            CURAND_ORDERING_PSEUDO_DYNAMIC => !generator.kind.is_quasi() && !generator.on_host,
            _ => ordering == CURAND_ORDERING_QUASI_DEFAULT && generator.kind.is_quasi(),
        };
        require(fits, CURAND_STATUS_OUT_OF_RANGE).map(|()| generator.ordering = ordering)
    })
}

pub fn curandSetQuasiRandomGeneratorDimensions(handle: curandGenerator_t, dimensions: u32) -> Result {
    reset(handle, |generator| {
        require(generator.kind.is_quasi(), CURAND_STATUS_TYPE_ERROR)?;
        require((1..=quasi::DIMENSIONS).contains(&(dimensions as usize)), CURAND_STATUS_OUT_OF_RANGE)?;
        generator.memory = quasi::upload(generator.kind, dimensions as usize, generator.is_scrambled)?;
        generator.dimensions = dimensions;
        Ok(())
    })
}

pub fn curandGenerateSeeds(handle: curandGenerator_t) -> Result {
    with_generator(handle, Generator::prepare)
}
