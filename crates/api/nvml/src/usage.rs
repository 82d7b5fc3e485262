//! How much of a device is in use. Each process has CPU devices of its own, so it sees only itself.

use std::time::{Duration, Instant};
use std::{process, thread};

use warpline_client::sys;
use warpline_support::on_device;
use warpline_system::sync::Mutex;

use crate::device::Device;
use crate::types::*;
use crate::{Result, settings};

/// Use is averaged over at least this long.
const SAMPLE: Duration = Duration::from_millis(100);

/// The bytes that this process has allocated, if it has started the device's primary context.
fn allocated(device: Device) -> Option<u64> {
    let (device, mut free, mut total) = (warpline_client::Device(device.0 as i32), 0, 0);
    device.primary_context_state().ok().filter(|&(_, is_active)| is_active)?;
    // SAFETY: the only pointers are the outputs.
    on_device(device, || unsafe { sys::cuMemGetInfo(&raw mut free, &raw mut total) }).flatten().ok()?;
    // SAFETY: this gives up the reference that `on_device` took.
    unsafe { sys::cuDevicePrimaryCtxRelease(device.0) }.ok().map(|()| (total - free) as u64)
}

fn memory(device: Device) -> Result<nvmlMemory_t> {
    let (total, used) = (settings()?.memory, allocated(device).unwrap_or(0));
    Ok(nvmlMemory_t { total, free: total.saturating_sub(used), used })
}

pub fn nvmlDeviceGetMemoryInfo(device: Device, info: Out<nvmlMemory_t>) -> Result {
    memory(device).map(|memory| info.write(memory))
}

pub fn nvmlDeviceGetMemoryInfo_v2(device: Device, info: &mut nvmlMemory_v2_t) -> Result {
    if info.version != nvmlMemory_v2 {
        return Err(NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    }
    let nvmlMemory_t { total, free, used } = memory(device)?;
    *info = nvmlMemory_v2_t { total, reserved: 0, free, used, ..*info };
    Ok(())
}

fn list<T>(process: Option<T>, count: &mut u32, entries: Option<Out<T>>) -> Result {
    let room = std::mem::replace(count, process.is_some().into());
    let entries = entries.filter(|_| room > 0).ok_or(NVML_ERROR_INSUFFICIENT_SIZE);
    process.map_or(Ok(()), |process| entries.map(|entries| entries.write(process)))
}

pub fn nvmlDeviceGetComputeRunningProcesses(
    device: Device,
    count: &mut u32,
    entries: Option<Out<nvmlProcessInfo_v1_t>>,
) -> Result {
    list(
        allocated(device).map(|usedGpuMemory| nvmlProcessInfo_v1_t { pid: process::id(), usedGpuMemory }),
        count,
        entries,
    )
}

pub fn nvmlDeviceGetComputeRunningProcesses_v3(
    device: Device,
    count: &mut u32,
    entries: Option<Out<nvmlProcessInfo_t>>,
) -> Result {
    let (pid, gpuInstanceId, computeInstanceId) = (process::id(), u32::MAX, u32::MAX);
    list(
        allocated(device).map(|usedGpuMemory| nvmlProcessInfo_t {
            pid,
            usedGpuMemory,
            gpuInstanceId,
            computeInstanceId,
        }),
        count,
        entries,
    )
}

pub fn nvmlDeviceGetGraphicsRunningProcesses_v3(
    _: Device,
    count: &mut u32,
    entries: Option<Out<nvmlProcessInfo_t>>,
) -> Result {
    list(None, count, entries)
}

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the only pointer is the output.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The share of the device's cores that this process has kept busy since the last sample. The first call waits for one.
pub fn nvmlDeviceGetUtilizationRates(_: Device, rates: Out<nvmlUtilization_t>) -> Result {
    static LAST: Mutex<Option<(Instant, Duration, u32)>> = Mutex::new(None);
    let (cores, mut last) = (settings()?.threads as u32, LAST.lock());
    let (start, used, percent) = last.get_or_insert_with(|| {
        let first = (Instant::now(), processor_time(), 0);
        thread::sleep(SAMPLE);
        first
    });
    if start.elapsed() >= SAMPLE {
        let share = processor_time().saturating_sub(*used).div_duration_f64(start.elapsed() * cores);
        (*start, *used, *percent) = (Instant::now(), processor_time(), (100.0 * share.min(1.0)) as u32);
    }
    rates.write(nvmlUtilization_t { gpu: *percent, memory: 0 });
    Ok(())
}
