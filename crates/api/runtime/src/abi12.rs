//! The functions of CUDA 12 whose parameters must be converted. The table makes those that were only renamed.

use std::ffi::{c_char, c_void};

use warpline_abi::*;

use crate::{Result, context, exports, properties, require};

fn check(status: cudaError_t) -> Result {
    require(status == cudaSuccess, status)
}

/// Makes a call whose output is today's form of a struct, and stores the former one.
fn convert<T: Default, Former: From<T>>(place: Out<Former>, call: impl FnOnce(*mut T) -> cudaError_t) -> Result {
    let mut value = T::default();
    check(call(&raw mut value)).map(|()| place.write(value.into()))
}

pub fn cudaRuntimeGetVersion_abi12(version: Out<i32>) -> Result {
    version.write(CUDA_12_VERSION as i32);
    Ok(())
}

pub unsafe fn cudaGetDriverEntryPoint_abi12(
    symbol: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
    status: *mut cudaDriverEntryPointQueryResult,
    default_stream: CUstream,
) -> Result {
    crate::device::cudaGetDriverEntryPointByVersion(symbol, function, CUDA_12_VERSION, flags, status, default_stream)
}

pub fn cudaGetDeviceProperties_abi12(output: Out<cudaDeviceProp_abi12>, ordinal: i32) -> Result {
    let device = context::device(ordinal)?;
    let get = |attribute| device.attribute(attribute);
    output.write(cudaDeviceProp_abi12 {
        clockRate: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        deviceOverlap: get(CU_DEVICE_ATTRIBUTE_GPU_OVERLAP)?,
        kernelExecTimeoutEnabled: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)?,
        computeMode: get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?,
        maxTexture1DLinear: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?,
        memoryClockRate: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
        singleToDoublePrecisionPerfRatio: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        ..properties::properties(device)?.into()
    });
    Ok(())
}

pub fn cudaChooseDevice_abi12(chosen: Out<i32>, wanted: &cudaDeviceProp_abi12) -> Result {
    properties::cudaChooseDevice(chosen, &(*wanted).into())
}

pub unsafe fn cudaPointerGetAttributes_abi12(place: Out<cudaPointerAttributes_abi12>, of: *const c_void) -> Result {
    convert(place, |attributes| exports::cudaPointerGetAttributes(attributes, of))
}

pub unsafe fn cudaCreateTextureObject_abi12(
    object: Out<CUtexObject>,
    resource: &cudaResourceDesc_abi12,
    texture: &cudaTextureDesc,
    view: Option<&cudaResourceViewDesc_abi12>,
) -> Result {
    let view = view.map(|&view| cudaResourceViewDesc::from(view));
    let view = view.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    crate::texture::cudaCreateTextureObject(object, &(*resource).into(), texture, view)
}

pub unsafe fn cudaGetTextureObjectResourceDesc_abi12(place: Out<cudaResourceDesc_abi12>, of: CUtexObject) -> Result {
    convert(place, |resource| exports::cudaGetTextureObjectResourceDesc(resource, of))
}

pub unsafe fn cudaGetTextureObjectResourceViewDesc_abi12(
    place: Out<cudaResourceViewDesc_abi12>,
    of: CUtexObject,
) -> Result {
    convert(place, |view| exports::cudaGetTextureObjectResourceViewDesc(view, of))
}

pub unsafe fn cudaCreateSurfaceObject_abi12(object: Out<CUsurfObject>, resource: &cudaResourceDesc_abi12) -> Result {
    crate::texture::cudaCreateSurfaceObject(object, &(*resource).into())
}

pub unsafe fn cudaGetSurfaceObjectResourceDesc_abi12(place: Out<cudaResourceDesc_abi12>, of: CUsurfObject) -> Result {
    convert(place, |resource| exports::cudaGetSurfaceObjectResourceDesc(resource, of))
}

fn location(device: i32) -> cudaMemLocation {
    let r#type = if device == cudaCpuDeviceId { cudaMemLocationTypeHost } else { cudaMemLocationTypeDevice };
    cudaMemLocation { r#type, id: device }
}

pub unsafe fn cudaMemAdvise_abi12(start: *const c_void, size: usize, advice: cudaMemoryAdvise, device: i32) -> Result {
    check(exports::cudaMemAdvise(start, size, advice, location(device)))
}

pub unsafe fn cudaMemPrefetchAsync_abi12(start: *const c_void, size: usize, device: i32, stream: CUstream) -> Result {
    check(exports::cudaMemPrefetchAsync(start, size, location(device), 0, stream))
}

/// Drivers no longer say which copy of a batch failed, for which CUDA 12 has the largest index.
fn check_batch(status: cudaError_t, failed: Option<Out<usize>>) -> Result {
    check(status).inspect_err(|_| failed.into_iter().for_each(|index| index.write(usize::MAX)))
}

pub unsafe fn cudaMemcpyBatchAsync_abi12(
    to: *mut *mut c_void,
    from: *mut *mut c_void,
    sizes: *mut usize,
    count: usize,
    attributes: *mut cudaMemcpyAttributes,
    starts: *mut usize,
    runs: usize,
    failed: Option<Out<usize>>,
    stream: CUstream,
) -> Result {
    check_batch(exports::cudaMemcpyBatchAsync(to, from.cast(), sizes, count, attributes, starts, runs, stream), failed)
}

pub unsafe fn cudaMemcpy3DBatchAsync_abi12(
    count: usize,
    copies: *mut cudaMemcpy3DBatchOp,
    failed: Option<Out<usize>>,
    flags: u64,
    stream: CUstream,
) -> Result {
    check_batch(exports::cudaMemcpy3DBatchAsync(count, copies, flags, stream), failed)
}
