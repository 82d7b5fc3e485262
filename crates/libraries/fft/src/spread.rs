//! Complex data that is spread over several devices, as cuFFT's manual lays it out. A transform gathers it on the current
//! device, so more devices add no speed.

use std::ffi::c_void;
use std::ptr::null_mut;

use warpline_client::{Device, output, sys};
use warpline_support::{Buffer, activate, on_device};

use crate::plans::{Plan, with};
use crate::transform::Transform;
use crate::types::*;
use crate::{Result, require};

/// The part of the whole array that one device has: `rows` runs of `width` bytes, which start `pitch` apart.
struct Part {
    start: usize,
    width: usize,
    pitch: usize,
    rows: usize,
}

impl Plan {
    fn spread(&self) -> Result<Transform> {
        let transform = self.transform.filter(|_| !self.devices.is_empty()).ok_or(CUFFT_INVALID_PLAN)?;
        if transform.forms()[0] != COMPLEX || transform.embeddings.is_some() {
            warn("a real or strided transform on several devices is not supported");
            return Err(CUFFT_NOT_SUPPORTED);
        }
        Ok(transform)
    }

    fn whole(&self) -> Result<Buffer> {
        let bytes = self.parts(CUFFT_XT_FORMAT_INPLACE.0 as i32)?.iter().map(|part| part.width).sum();
        activate()?;
        Ok(Buffer::new(bytes)?)
    }

    /// Devices share out the batch, or else the slowest axis. In shuffled data they share out the next axis instead.
    fn parts(&self, format: i32) -> Result<Vec<Part>> {
        let Transform { sizes, batch, .. } = self.spread()?;
        let mut axes: Vec<_> = [batch].into_iter().chain(sizes).map(|size| size as usize).collect();
        axes.retain(|&size| size > 1);
        let is_shuffled =
            [CUFFT_XT_FORMAT_INPLACE_SHUFFLED, CUFFT_XT_FORMAT_OUTPUT].contains(&cufftXtSubFormat(format as _));
        let rows = if is_shuffled && batch == 1 && axes.len() > 1 { axes.remove(0) } else { 1 };
        let (count, devices) = (axes.first().map_or(1, |&count| count), self.devices.len());
        let pitch = axes.iter().product::<usize>() * (8 << u8::from(self.spread()?.is_double()));
        let edge = |device: usize| (count / devices * device + device.min(count % devices)) * (pitch / count);
        Ok((0..devices).map(|it| Part { start: edge(it), width: edge(it + 1) - edge(it), pitch, rows }).collect())
    }

    /// Copies spread data to a whole array, or back.
    fn exchange(&self, data: &cudaLibXtDesc, whole: u64, gathers: bool) -> Result {
        // SAFETY: the program vouches for a descriptor from `cufftXtMalloc`.
        let pieces = unsafe { data.descriptor.as_ref() }.ok_or(CUFFT_INVALID_VALUE)?;
        let parts = self.parts(data.subFormat)?;
        require(parts.iter().zip(pieces.size).all(|(part, size)| part.width * part.rows <= size), CUFFT_INVALID_VALUE)?;
        self.wait()?;
        for (part, piece) in parts.into_iter().zip(pieces.data) {
            for row in 0..if part.width == 0 { 0 } else { part.rows } {
                let places = [piece as u64 + (row * part.width) as u64, whole + (part.start + row * part.pitch) as u64];
                // SAFETY: the piece has room, and the callers vouch for the whole.
                unsafe {
                    sys::cuMemcpy(places[usize::from(gathers)], places[usize::from(!gathers)], part.width, CUstream(0))
                }?;
            }
        }
        self.wait()
    }

    /// Waits for the current device and the plan's.
    fn wait(&self) -> Result {
        // SAFETY: it has no arguments.
        let wait = || unsafe { sys::cuCtxSynchronize() };
        activate().and_then(|_| wait())?;
        Ok(self.devices.iter().try_for_each(|&device| on_device(Device(device), wait)?)?)
    }
}

/// The program vouches that it came from `cufftXtMalloc`.
fn descriptor<T>(pointer: *mut T) -> Result<cudaLibXtDesc> {
    // SAFETY: the program's promise.
    unsafe { pointer.cast::<cudaLibXtDesc>().as_ref() }.copied().ok_or(CUFFT_INVALID_VALUE)
}

pub fn cufftXtSetGPUs(handle: cufftHandle, count: i32, devices: *mut i32) -> Result {
    with(handle, |plan| {
        require(plan.transform.is_none(), CUFFT_INVALID_PLAN)?;
        require((2..=MAX_CUDA_DESCRIPTOR_GPUS as i32).contains(&count), CUFFT_INVALID_VALUE)?;
        // SAFETY: the program has promised so many.
        let devices = unsafe { slice(devices, count as usize) }.ok_or(CUFFT_INVALID_VALUE)?;
        let present = 0..Device::count()?;
        require(devices.iter().all(|device| present.contains(device)), CUFFT_INVALID_DEVICE)?;
        plan.devices = devices.to_vec();
        Ok(())
    })?
}

/// Such a plan needs none.
pub fn cufftXtSetWorkArea(handle: cufftHandle, _: *mut *mut c_void) -> Result {
    with(handle, |_| ())
}

fn free(pieces: &cudaXtDesc) {
    for &piece in pieces.data.iter().filter(|piece| !piece.is_null()) {
        // SAFETY: the driver checks the address.
        let _ = unsafe { sys::cuMemFree(piece as u64) };
    }
}

pub fn cufftXtMalloc(handle: cufftHandle, made: Out<*mut cudaLibXtDesc>, format: cufftXtSubFormat) -> Result {
    with(handle, |plan| {
        require(format.0 <= CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED.0, CUFFT_INVALID_VALUE)?;
        let (version, nGPUs) = (CUDA_XT_DESCRIPTOR_VERSION + CUDA_VERSION as i32, plan.devices.len() as i32);
        let mut pieces = cudaXtDesc { version, nGPUs, ..Default::default() };
        // A transform in place changes the format, so there is room for either.
        let [natural, shuffled] = [CUFFT_XT_FORMAT_INPUT, CUFFT_XT_FORMAT_OUTPUT].map(|it| plan.parts(it.0 as i32));
        for (index, (one, other)) in natural?.into_iter().zip(shuffled?).enumerate() {
            let (device, size) = (plan.devices[index], (one.width * one.rows).max(other.width * other.rows));
            // SAFETY: the only pointer is the output.
            let address = on_device(Device(device), || output(|it| unsafe { sys::cuMemAlloc(it, size.max(1)) }));
            pieces.data[index] = address.flatten().inspect_err(|_| free(&pieces))? as *mut c_void;
            (pieces.GPUs[index], pieces.size[index]) = (device, size);
        }
        let (descriptor, subFormat) = (Box::into_raw(Box::new(pieces)), format.0 as i32);
        let data =
            cudaLibXtDesc { version, descriptor, library: LIB_FORMAT_CUFFT, subFormat, libDescriptor: null_mut() };
        made.write(Box::into_raw(Box::new(data)));
        Ok(())
    })?
}

pub fn cufftXtFree(data: *mut cudaLibXtDesc) -> Result {
    if !data.is_null() {
        // SAFETY: the program vouches that it came from `cufftXtMalloc`.
        free(&*unsafe { Box::from_raw(Box::from_raw(data).descriptor) });
    }
    Ok(())
}

pub fn cufftXtMemcpy(handle: cufftHandle, to: *mut c_void, from: *mut c_void, kind: cufftXtCopyType) -> Result {
    with(handle, |plan| match kind {
        _ if to.is_null() || from.is_null() => Err(CUFFT_INVALID_VALUE),
        CUFFT_COPY_HOST_TO_DEVICE => plan.exchange(&descriptor(to)?, from as u64, false),
        CUFFT_COPY_DEVICE_TO_HOST => plan.exchange(&descriptor(from)?, to as u64, true),
        CUFFT_COPY_DEVICE_TO_DEVICE => {
            let whole = plan.whole()?;
            plan.exchange(&descriptor(from)?, whole.address(), true)?;
            plan.exchange(&descriptor(to)?, whole.address(), false)
        }
        _ => Err(CUFFT_INVALID_VALUE),
    })?
}

/// Exported as `cufftXtExecDescriptor`, `cufftXtExecDescriptorC2C` and `cufftXtExecDescriptorZ2Z`.
pub fn execute(handle: cufftHandle, input: *mut cudaLibXtDesc, output: *mut cudaLibXtDesc, direction: i32) -> Result {
    with(handle, |plan| {
        let (whole, from, mut to) = (plan.whole()?, descriptor(input)?, descriptor(output)?);
        plan.exchange(&from, whole.address(), true)?;
        plan.run([whole.address(); 2], direction)?;
        if input == output && plan.spread()?.batch == 1 {
            let was_natural = from.subFormat == CUFFT_XT_FORMAT_INPLACE.0 as i32;
            to.subFormat =
                if was_natural { CUFFT_XT_FORMAT_INPLACE_SHUFFLED } else { CUFFT_XT_FORMAT_INPLACE }.0 as i32;
        }
        plan.exchange(&to, whole.address(), false)?;
        // SAFETY: it has just been read.
        unsafe { output.write(to) };
        Ok(())
    })?
}
