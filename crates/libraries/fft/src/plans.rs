//! Plans: making them and running them.

use std::ffi::c_void;

use warpline_support::{Buffer, Handles, activate, native_workers};

use crate::callbacks::{Callback, Detour};
use crate::transform::{Embedding, Transform};
use crate::types::*;
use crate::{Result, kernels, native, require};

static PLANS: Handles<Plan> = Handles::empty();

#[derive(Default)]
pub struct Plan {
    pub transform: Option<Transform>,
    pub stream: CUstream,
    /// The devices over which its data is spread, if the program has named some.
    pub devices: Vec<i32>,
    /// For loads and for stores.
    pub callbacks: [Option<Callback>; 2],
    is_native: bool,
    /// Whether the program brings the work area.
    is_lent_work: bool,
    /// The work area's address, or 0.
    work: u64,
    own_work: Option<Buffer>,
}

impl Plan {
    fn new() -> Result<Self> {
        let is_native = activate().and_then(native_workers).map_err(|_| CUFFT_SETUP_FAILED)? > 0;
        Ok(Self { is_native, ..Self::default() })
    }

    /// The size of the work area for a transform, in place or not.
    fn work_bytes(&self, transform: Transform) -> Result<usize> {
        if self.is_native || !self.devices.is_empty() {
            return Ok(0);
        }
        activate()?;
        let mut passes =
            [false, true].into_iter().flat_map(|in_place| transform.passes([0; 2], in_place, CUFFT_FORWARD));
        passes.try_fold(0, |most, pass| Ok(most.max(kernels::work_bytes(pass)? as usize)))
    }

    /// Reports the size of the work area on each device.
    fn measure(&self, transform: Option<Transform>, sizes: Out<usize>) -> Result {
        let bytes = transform.map_or(Ok(0), |transform| self.work_bytes(transform))?;
        // SAFETY: the program has promised a size for each device.
        (0..self.devices.len().max(1)).for_each(|device| unsafe { sizes.as_ptr().add(device).write(bytes) });
        Ok(())
    }

    fn make(&mut self, transform: Transform) -> Result {
        let bytes = if self.is_lent_work { 0 } else { self.work_bytes(transform)? };
        self.own_work = (bytes > 0).then(|| Buffer::new(bytes)).transpose()?;
        (self.transform, self.work) = (Some(transform), self.own_work.as_ref().map_or(0, Buffer::address));
        Ok(())
    }

    pub fn run(&self, addresses: [u64; 2], direction: i32) -> Result {
        let transform = self.transform.ok_or(CUFFT_INVALID_PLAN)?;
        let sign = match transform.forms() {
            [REAL, _] => CUFFT_FORWARD,
            [_, REAL] => CUFFT_INVERSE,
            _ => direction,
        };
        let alignment = 8 << u8::from(transform.is_double());
        require(
            sign.unsigned_abs() == 1 && addresses.iter().all(|&address| address != 0 && address % alignment == 0),
            CUFFT_INVALID_VALUE,
        )?;
        activate()?;
        let detour = |side: usize| self.callbacks[side].map(|it| it.detour(transform, side, addresses, self.stream));
        let detours = [detour(0).transpose()?, detour(1).transpose()?];
        let arrays = [0, 1].map(|side| detours[side].as_ref().map_or(addresses[side], |it| it.copy.address()));
        detours[0].iter().try_for_each(Detour::visit)?;
        transform.passes(arrays, addresses[0] == addresses[1], sign).into_iter().try_for_each(|pass| {
            let natively = self.is_native.then(|| native::run(pass, self.stream)).flatten();
            natively.unwrap_or_else(|| kernels::run(pass, self.work, self.stream))
        })?;
        detours[1].iter().try_for_each(Detour::visit)
    }
}

pub fn with<T>(handle: cufftHandle, using: impl FnOnce(&mut Plan) -> T) -> Result<T> {
    PLANS.with(handle as usize, using).ok_or(CUFFT_INVALID_PLAN)
}

fn dense(sizes: [i32; 3], kind: cufftType, batch: i32) -> Result<Transform> {
    Transform { sizes: sizes.map(i64::from), batch: batch.into(), kind, embeddings: None }.checked()
}

/// The program vouches that each array has `rank` numbers.
fn many<I: Copy + Into<i64>>(
    rank: i32,
    sizes: *mut I,
    sides: [(*mut I, I, I); 2],
    kind: cufftType,
    batch: I,
) -> Result<Transform> {
    require((1..=3).contains(&rank), CUFFT_INVALID_VALUE)?;
    let read = |numbers: *mut I| {
        // SAFETY: the program's promise.
        let numbers = unsafe { slice(numbers, rank as usize) }?;
        Some(std::array::from_fn(|axis| (axis + numbers.len()).checked_sub(3).map_or(1, |axis| numbers[axis].into())))
    };
    let [input, output] = sides.map(|(sizes, step, distance)| {
        Some(Embedding { sizes: read(sizes)?, step: step.into(), distance: distance.into() })
    });
    let embeddings = input.zip(output).map(Into::into);
    Transform { sizes: read(sizes).ok_or(CUFFT_INVALID_SIZE)?, batch: batch.into(), kind, embeddings }.checked()
}

fn create(handle: Out<cufftHandle>, transform: Option<Transform>) -> Result {
    let mut plan = Plan::new()?;
    transform.map(|transform| plan.make(transform)).transpose()?;
    handle.write(PLANS.insert(plan) as cufftHandle);
    Ok(())
}

fn make(handle: cufftHandle, transform: Result<Transform>, work: Option<Out<usize>>) -> Result {
    with(handle, |plan| {
        plan.make(transform?)?;
        work.map_or(Ok(()), |work| plan.measure(plan.transform, work))
    })?
}

fn estimate(transform: Result<Transform>, work: Out<usize>) -> Result {
    let transform = transform?;
    Plan::new()?.measure(Some(transform), work)
}

fn size(handle: cufftHandle, transform: Result<Transform>, work: Out<usize>) -> Result {
    with(handle, |plan| plan.measure(Some(transform?), work))?
}

pub fn cufftCreate(handle: Out<cufftHandle>) -> Result {
    create(handle, None)
}

pub fn cufftDestroy(handle: cufftHandle) -> Result {
    PLANS.remove(handle as usize).ok_or(CUFFT_INVALID_PLAN)
}

pub fn cufftPlan1d(handle: Out<cufftHandle>, x: i32, kind: cufftType, batch: i32) -> Result {
    create(handle, Some(dense([1, 1, x], kind, batch)?))
}

pub fn cufftPlan2d(handle: Out<cufftHandle>, x: i32, y: i32, kind: cufftType) -> Result {
    // NVIDIA's accepts a second size below 1.
    cufftPlan3d(handle, 1, x, y.max(1), kind)
}

pub fn cufftPlan3d(handle: Out<cufftHandle>, x: i32, y: i32, z: i32, kind: cufftType) -> Result {
    create(handle, Some(dense([x, y, z], kind, 1)?))
}

pub fn cufftPlanMany(
    handle: Out<cufftHandle>,
    rank: i32,
    sizes: *mut i32,
    input: *mut i32,
    in_step: i32,
    in_distance: i32,
    output: *mut i32,
    out_step: i32,
    out_distance: i32,
    kind: cufftType,
    batch: i32,
) -> Result {
    create(
        handle,
        Some(many(rank, sizes, [(input, in_step, in_distance), (output, out_step, out_distance)], kind, batch)?),
    )
}

pub fn cufftMakePlan1d(handle: cufftHandle, x: i32, kind: cufftType, batch: i32, work: Option<Out<usize>>) -> Result {
    make(handle, dense([1, 1, x], kind, batch), work)
}

pub fn cufftMakePlan2d(handle: cufftHandle, x: i32, y: i32, kind: cufftType, work: Option<Out<usize>>) -> Result {
    cufftMakePlan3d(handle, 1, x, y, kind, work)
}

pub fn cufftMakePlan3d(
    handle: cufftHandle,
    x: i32,
    y: i32,
    z: i32,
    kind: cufftType,
    work: Option<Out<usize>>,
) -> Result {
    make(handle, dense([x, y, z], kind, 1), work)
}

/// Exported as `cufftMakePlanMany` and `cufftMakePlanMany64`.
pub fn make_many<I: Copy + Into<i64>>(
    handle: cufftHandle,
    rank: i32,
    sizes: *mut I,
    input: *mut I,
    in_step: I,
    in_distance: I,
    output: *mut I,
    out_step: I,
    out_distance: I,
    kind: cufftType,
    batch: I,
    work: Option<Out<usize>>,
) -> Result {
    make(
        handle,
        many(rank, sizes, [(input, in_step, in_distance), (output, out_step, out_distance)], kind, batch),
        work,
    )
}

fn kind_of(in_type: cudaDataType, out_type: cudaDataType) -> Result<cufftType> {
    Ok(match (in_type, out_type) {
        (CUDA_C_32F, CUDA_C_32F) => CUFFT_C2C,
        (CUDA_R_32F, CUDA_C_32F) => CUFFT_R2C,
        (CUDA_C_32F, CUDA_R_32F) => CUFFT_C2R,
        (CUDA_C_64F, CUDA_C_64F) => CUFFT_Z2Z,
        (CUDA_R_64F, CUDA_C_64F) => CUFFT_D2Z,
        (CUDA_C_64F, CUDA_R_64F) => CUFFT_Z2D,
        _ => {
            warn(format_args!("a transform from {in_type:?} to {out_type:?} is not supported"));
            return Err(CUFFT_NOT_SUPPORTED);
        }
    })
}

pub fn cufftXtMakePlanMany(
    handle: cufftHandle,
    rank: i32,
    sizes: *mut i64,
    input: *mut i64,
    in_step: i64,
    in_distance: i64,
    in_type: cudaDataType,
    output: *mut i64,
    out_step: i64,
    out_distance: i64,
    out_type: cudaDataType,
    batch: i64,
    work: Option<Out<usize>>,
    _: cudaDataType,
) -> Result {
    let kind = kind_of(in_type, out_type)?;
    make_many(handle, rank, sizes, input, in_step, in_distance, output, out_step, out_distance, kind, batch, work)
}

pub fn cufftXtGetSizeMany(
    handle: cufftHandle,
    rank: i32,
    sizes: *mut i64,
    input: *mut i64,
    in_step: i64,
    in_distance: i64,
    in_type: cudaDataType,
    output: *mut i64,
    out_step: i64,
    out_distance: i64,
    out_type: cudaDataType,
    batch: i64,
    work: Out<usize>,
    _: cudaDataType,
) -> Result {
    let kind = kind_of(in_type, out_type)?;
    size_of_many(handle, rank, sizes, input, in_step, in_distance, output, out_step, out_distance, kind, batch, work)
}

pub fn cufftEstimate1d(x: i32, kind: cufftType, batch: i32, work: Out<usize>) -> Result {
    estimate(dense([1, 1, x], kind, batch), work)
}

pub fn cufftEstimate2d(x: i32, y: i32, kind: cufftType, work: Out<usize>) -> Result {
    cufftEstimate3d(1, x, y, kind, work)
}

pub fn cufftEstimate3d(x: i32, y: i32, z: i32, kind: cufftType, work: Out<usize>) -> Result {
    estimate(dense([x, y, z], kind, 1), work)
}

pub fn cufftGetSize1d(handle: cufftHandle, x: i32, kind: cufftType, batch: i32, work: Out<usize>) -> Result {
    size(handle, dense([1, 1, x], kind, batch), work)
}

pub fn cufftGetSize2d(handle: cufftHandle, x: i32, y: i32, kind: cufftType, work: Out<usize>) -> Result {
    cufftGetSize3d(handle, 1, x, y, kind, work)
}

pub fn cufftGetSize3d(handle: cufftHandle, x: i32, y: i32, z: i32, kind: cufftType, work: Out<usize>) -> Result {
    size(handle, dense([x, y, z], kind, 1), work)
}

/// Exported as `cufftEstimateMany`.
pub fn estimate_many<I: Copy + Into<i64>>(
    rank: i32,
    sizes: *mut I,
    input: *mut I,
    in_step: I,
    in_distance: I,
    output: *mut I,
    out_step: I,
    out_distance: I,
    kind: cufftType,
    batch: I,
    work: Out<usize>,
) -> Result {
    estimate(many(rank, sizes, [(input, in_step, in_distance), (output, out_step, out_distance)], kind, batch), work)
}

/// Exported as `cufftGetSizeMany` and `cufftGetSizeMany64`.
pub fn size_of_many<I: Copy + Into<i64>>(
    handle: cufftHandle,
    rank: i32,
    sizes: *mut I,
    input: *mut I,
    in_step: I,
    in_distance: I,
    output: *mut I,
    out_step: I,
    out_distance: I,
    kind: cufftType,
    batch: I,
    work: Out<usize>,
) -> Result {
    size(
        handle,
        many(rank, sizes, [(input, in_step, in_distance), (output, out_step, out_distance)], kind, batch),
        work,
    )
}

pub fn cufftGetSize(handle: cufftHandle, work: Out<usize>) -> Result {
    with(handle, |plan| plan.measure(plan.transform, work))?
}

pub fn cufftSetWorkArea(handle: cufftHandle, work: *mut c_void) -> Result {
    // The pool serves instead of an area that is too loosely aligned.
    let work = if work.addr().is_multiple_of(16) { work as u64 } else { 0 };
    with(handle, |plan| (plan.own_work, plan.work) = (None, if plan.is_native { 0 } else { work }))
}

pub fn cufftSetAutoAllocation(handle: cufftHandle, allocates: i32) -> Result {
    with(handle, |plan| plan.is_lent_work = allocates == 0)
}

pub fn cufftSetStream(handle: cufftHandle, stream: CUstream) -> Result {
    with(handle, |plan| plan.stream = stream)
}

/// Exported as `cufftExecC2C`, `cufftExecZ2Z` and `cufftXtExec`.
pub fn execute<From, To>(handle: cufftHandle, input: *mut From, output: *mut To, direction: i32) -> Result {
    with(handle, |plan| plan.run([input as u64, output as u64], direction))?
}

/// Exported as `cufftExecR2C`, `cufftExecC2R`, `cufftExecD2Z` and `cufftExecZ2D`.
pub fn execute_real<From, To>(handle: cufftHandle, input: *mut From, output: *mut To) -> Result {
    execute(handle, input, output, 0)
}
