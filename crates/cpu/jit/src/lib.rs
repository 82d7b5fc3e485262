//! Internal to Warpline: gets kernels compiled, caches their code and runs it.
//!
//! The compiling happens in another process, `warpline-codegen`. This crate never knows LLVM.

mod cache;
pub mod context;
mod generator;
mod host;
pub mod protocol;
mod runner;
mod warps;

use std::path::PathBuf;
use std::sync::Arc;

use warpline_ir::Program;
use warpline_machine::Kernel;

use cache::{Cache, Key};
use generator::Generator;
use protocol::{Artifact, Job, Needs};
pub use protocol::{Options, Schedule, Target};
use runner::Code;

/// Why a kernel is left to the interpreter.
#[derive(Debug, thiserror::Error)]
pub enum Declined {
    #[error("this CPU has neither AVX2 nor Armv8.1's atomics")]
    Cpu,
    #[error("{0}")]
    Kernel(String),
    #[error("the code generator {0:?} failed: {1}")]
    Generator(PathBuf, std::io::Error),
    #[error("cannot map executable memory: {0}")]
    Mapping(std::io::Error),
}

/// The just-in-time compiler. Making one does no work.
pub struct Jit {
    generator: Generator,
    cache: Option<Cache>,
    target: Option<Target>,
}

impl Jit {
    /// Compiles with the program at `generator`, for the widest vectors of this CPU, into the user's cache.
    pub fn new(generator: PathBuf) -> Self {
        Self { generator: Generator::new(generator), cache: Cache::of_user(), target: host::targets().last() }
    }

    /// Keeps up to `limit` bytes of code in `folder` instead, or none at all.
    pub fn with_cache(self, folder: Option<PathBuf>, limit: u64) -> Self {
        Self { cache: folder.map(|folder| Cache::new(folder, limit)), ..self }
    }

    /// Uses other vectors, if this CPU has them.
    pub fn with_target(self, target: Target) -> Option<Self> {
        host::targets().any(|other| other == target).then_some(Self { target: Some(target), ..self })
    }

    /// The kernel for blocks of this shape, if it has been compiled before.
    pub fn cached(&self, program: &Program, block: [u32; 3]) -> Option<Arc<dyn Kernel>> {
        let job = self.job(program, block, Options::default()).ok()?;
        load(&self.cache.as_ref()?.get(self.key(&job)?)?).ok()
    }

    /// The kernel for blocks of this shape.
    pub fn compile(&self, program: &Program, block: [u32; 3]) -> Result<Arc<dyn Kernel>, Declined> {
        Ok(self.compile_with(program, block, Options::default())?.0)
    }

    /// [`Self::compile`] with some choices forced. It also says what was chosen.
    pub fn compile_with(
        &self,
        program: &Program,
        block: [u32; 3],
        options: Options,
    ) -> Result<(Arc<dyn Kernel>, Needs), Declined> {
        let job = self.job(program, block, options)?;
        let entry = self.cache.as_ref().zip(self.key(&job));
        let artifact = match entry.and_then(|(cache, key)| cache.get(key)) {
            Some(artifact) => artifact,
            None => {
                let reply = self
                    .generator
                    .run(&job)
                    .map_err(|error| Declined::Generator(self.generator.path.clone(), error))?;
                let artifact = reply.map_err(Declined::Kernel)?;
                if let Some((cache, key)) = entry {
                    // A cache that cannot be written costs the next run time, and nothing else.
                    let _ = cache.put(key, &artifact);
                }
                artifact
            }
        };
        Ok((load(&artifact)?, artifact.needs))
    }

    fn job(&self, program: &Program, block: [u32; 3], options: Options) -> Result<Job, Declined> {
        let target = self.target.ok_or(Declined::Cpu)?;
        Ok(Job { target, for_windows: cfg!(windows), program: program.to_string(), block, options })
    }

    /// Everything that the code depends on: the job, the generator's build, and the CPU it is tuned for.
    fn key(&self, job: &Job) -> Option<Key> {
        Some(Key::of(&(job, self.generator.identity().ok()?, host::model())))
    }
}

fn load(artifact: &Artifact) -> Result<Arc<dyn Kernel>, Declined> {
    Ok(Arc::new(Code::load(artifact).map_err(Declined::Mapping)?))
}
