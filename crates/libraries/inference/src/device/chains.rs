//! Generated kernels, and the caches that keep them from being written or compiled twice.

use std::ffi::CString;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use warpline_ptx::{Module, link};
use warpline_support::{Hopper, Kernels, Shape, Target, kernel_file};
use warpline_system::sync::Mutex;

use super::Queue;
use crate::generate::{FIRST_OPERAND, Generated, RESULT, STATUS, generate, starts_early};
use crate::schedule::Chain;
use crate::{Error, Result};

/// How many chains are remembered, since every new shape brings some.
const MOST_CHAINS: usize = 4096;

/// By their text, for the whole process: the driver never unloads them.
static COMPILED: LazyLock<Mutex<FxHashMap<String, Arc<Kernels>>>> = LazyLock::new(Mutex::default);

static MATHS: LazyLock<Result<Module>> =
    LazyLock::new(|| Module::from_bytes(std::fs::read(kernel_file("inference_maths.ptx")?)?).map_err(Error::new));

pub struct Kernel {
    code: Arc<Kernels>,
    parameters: Vec<u64>,
    shape: Shape,
}

#[derive(Default)]
pub struct Chains(FxHashMap<Chain, Arc<Kernel>>);

fn compiled(text: String) -> Result<Arc<Kernels>> {
    let mut compiled = COMPILED.lock();
    if let Some(code) = compiled.get(&text) {
        return Ok(code.clone());
    }
    let module = Module::new(&*text).map_err(Error::new)?;
    let linked = link(&[&module, MATHS.as_ref().map_err(Error::clone)?]).map_err(Error::new)?;
    Ok(compiled.entry(text).or_insert(Arc::new(Kernels::generated(CString::new(linked).map_err(Error::new)?))).clone())
}

impl Chains {
    pub fn get(&mut self, chain: Chain, target: Target) -> Result<Arc<Kernel>> {
        if let Some(kernel) = self.0.get(&chain) {
            return Ok(kernel.clone());
        }
        if self.0.len() >= MOST_CHAINS {
            self.0.clear();
        }
        let Generated { text, parameters, shape } = generate(&chain, target);
        Ok(self.0.entry(chain).or_insert(Arc::new(Kernel { code: compiled(text)?, parameters, shape })).clone())
    }
}

impl Kernel {
    pub fn preload(&self) -> Result {
        Ok(self.code.preload("chain")?)
    }

    /// # Safety
    /// The addresses are those of the chain's result and operands.
    pub unsafe fn launch(&self, queue: &Queue, result: u64, operands: &[u64], status: usize) -> Result {
        let mut parameters = self.parameters.clone();
        (parameters[RESULT], parameters[STATUS]) = (result, queue.status(status) as u64);
        parameters[FIRST_OPERAND..][..operands.len()].copy_from_slice(operands);
        let hopper = Hopper { cluster: 1, starts_early: starts_early(queue.target) };
        // SAFETY: the caller's promise, and the kernel's one parameter is this array.
        Ok(unsafe { self.code.launch_with("chain", self.shape, hopper, queue.stream, &[parameters.as_ptr().cast()]) }?)
    }
}
