//! The calls that make values.

use std::collections::BTreeMap;

use warpline_support::{Buffer, Scratch, Shape, activate, arguments};
use warpline_system::sync::Mutex;

use crate::generator::{Generator, KERNELS, Kind, with_generator};
use crate::types::*;
use crate::{Result, require};

const LARGEST_POISSON_MEAN: f64 = 400_000.0;

/// The memory of each distribution, under its address.
static DISTRIBUTIONS: Mutex<BTreeMap<u64, Buffer>> = Mutex::new(BTreeMap::new());

impl Generator {
    /// `request` is complete but for its offset.
    fn launch(&mut self, mut request: Request) -> Result {
        self.prepare()?;
        let (is_normal, memory) = (matches!(request.distribution, NORMAL | NORMAL_DOUBLE), self.memory.address());
        request.count /= u64::from(self.dimensions);
        request.offset = self.position;
        let (name, shape) = if self.kind.is_quasi() {
            (
                self.kind.name().to_owned(),
                Shape::blocks([request.count.div_ceil(128), self.dimensions.into(), 1], [128, 1]),
            )
        } else if self.kind == Kind::Mtgp32 {
            (self.kind.name().to_owned(), self.shape())
        } else {
            (format!("{}_{:?}", self.kind.name(), request.distribution), self.shape())
        };
        // SAFETY: these are the kernel's parameters, and the program vouches for its stream.
        unsafe { KERNELS.launch(&name, shape, self.stream, arguments![memory, request]) }?;
        self.position = self.position.wrapping_add(request.count >> u8::from(is_normal && self.makes_pairs()));
        Ok(())
    }

    /// Whether its normal values come only in pairs, each of which takes one place in the sequence.
    fn makes_pairs(&self) -> bool {
        matches!(self.kind, Kind::Xorwow | Kind::Mrg)
    }
}

fn generate<T>(handle: curandGenerator_t, output: *mut T, count: usize, request: Request) -> Result {
    with_generator(handle, |generator| {
        let multiple = match request.distribution {
            BITS if generator.kind == Kind::Sobol64 => return Err(CURAND_STATUS_TYPE_ERROR),
            LONG_BITS if generator.kind != Kind::Sobol64 => return Err(CURAND_STATUS_TYPE_ERROR),
            NORMAL | NORMAL_DOUBLE if generator.makes_pairs() => 2,
            _ => generator.dimensions as usize,
        };
        require(count.is_multiple_of(multiple), CURAND_STATUS_LENGTH_NOT_MULTIPLE)?;
        let request = Request { output: output as u64, count: count as u64, ..request };
        if !generator.on_host {
            return generator.launch(request);
        }
        activate()?;
        // SAFETY: the program vouches for its stream, and for room at `output`.
        unsafe {
            let scratch = Scratch::new(count.saturating_mul(size_of::<T>()), generator.stream)?;
            generator.launch(Request { output: scratch.address(), ..request })?;
            Ok(scratch.read(output, count)?)
        }
    })
}

fn of(distribution: Distribution) -> Request {
    Request { distribution, ..Request::default() }
}

/// A type of real values.
pub trait Real: Into<f64> {
    const UNIFORM: Distribution;
    const NORMAL: Distribution;
}

impl Real for f32 {
    const UNIFORM: Distribution = UNIFORM;
    const NORMAL: Distribution = NORMAL;
}

impl Real for f64 {
    const UNIFORM: Distribution = UNIFORM_DOUBLE;
    const NORMAL: Distribution = NORMAL_DOUBLE;
}

pub fn curandGenerate(handle: curandGenerator_t, output: *mut u32, count: usize) -> Result {
    generate(handle, output, count, of(BITS))
}

pub fn curandGenerateLongLong(handle: curandGenerator_t, output: *mut u64, count: usize) -> Result {
    generate(handle, output, count, of(LONG_BITS))
}

/// Exported as `curandGenerateUniform` and `curandGenerateUniformDouble`.
pub fn uniform<T: Real>(handle: curandGenerator_t, output: *mut T, count: usize) -> Result {
    generate(handle, output, count, of(T::UNIFORM))
}

/// Exported as `curandGenerateNormal` and `curandGenerateNormalDouble`.
pub fn normal<T: Real>(handle: curandGenerator_t, output: *mut T, count: usize, mean: T, deviation: T) -> Result {
    generate(handle, output, count, Request { mean: mean.into(), deviation: deviation.into(), ..of(T::NORMAL) })
}

/// Exported as `curandGenerateLogNormal` and `curandGenerateLogNormalDouble`.
pub fn log_normal<T: Real>(handle: curandGenerator_t, output: *mut T, count: usize, mean: T, deviation: T) -> Result {
    let request = Request { mean: mean.into(), deviation: deviation.into(), exponential: 1, ..of(T::NORMAL) };
    generate(handle, output, count, request)
}

fn check_mean(mean: f64) -> Result {
    require(mean > 0.0 && mean <= LARGEST_POISSON_MEAN, CURAND_STATUS_OUT_OF_RANGE)
}

pub fn curandGeneratePoisson(handle: curandGenerator_t, output: *mut u32, count: usize, mean: f64) -> Result {
    check_mean(mean)?;
    generate(handle, output, count, Request { mean, ..of(POISSON) })
}

pub fn curandCreatePoissonDistribution(mean: f64, distribution: Out<curandDiscreteDistribution_t>) -> Result {
    check_mean(mean)?;
    activate()?;
    let memory = Buffer::holding(&[mean])?;
    distribution.write(curandDiscreteDistribution_t(memory.address() as usize));
    DISTRIBUTIONS.lock().insert(memory.address(), memory);
    Ok(())
}

pub fn curandDestroyDistribution(distribution: curandDiscreteDistribution_t) -> Result {
    let memory = DISTRIBUTIONS.lock().remove(&(distribution.0 as u64));
    memory.map(drop).ok_or(CURAND_STATUS_NOT_INITIALIZED)
}
