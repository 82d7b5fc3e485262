//! `libnvidia-ml`, which describes the CPU devices to monitoring tools. Internal to Warpline.
//!
//! It never starts the driver, because frameworks count devices with it so that they can still fork afterwards.
#![allow(non_snake_case)]

mod device;
mod usage;

use std::ffi::c_char;
use std::fs;
use std::sync::MutexGuard;

use types::*;
use warpline_device::Settings;
use warpline_system::sync::Mutex;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

type Result<T = ()> = std::result::Result<T, nvmlReturn_t>;

/// The first release of NVIDIA's driver that has our version of CUDA.
const DRIVER_RELEASE: &str = "580.0.0";

/// The settings that each `nvmlInit` found, until its `nvmlShutdown`.
static SESSIONS: Mutex<Vec<Settings>> = Mutex::new(Vec::new());

warpline_abi::statuses!(nvmlReturn_t {
    success: NVML_SUCCESS,
    invalid_value: NVML_ERROR_INVALID_ARGUMENT,
    not_supported: NVML_ERROR_NOT_SUPPORTED,
    panicked: NVML_ERROR_UNKNOWN,
});

fn sessions() -> MutexGuard<'static, Vec<Settings>> {
    SESSIONS.lock()
}

fn settings() -> Result<Settings> {
    sessions().first().cloned().ok_or(NVML_ERROR_UNINITIALIZED)
}

/// The program vouches that the buffer has that room.
fn give_text(buffer: Out<c_char>, room: u32, text: &str) -> Result {
    if text.len() >= room as usize {
        return Err(NVML_ERROR_INSUFFICIENT_SIZE);
    }
    // SAFETY: the program's promise.
    unsafe { warpline_support::write_text(&buffer, text) };
    Ok(())
}

pub(crate) fn nvmlInit_v2() -> Result {
    // NVML lists devices that CUDA hides.
    let read = Settings::read(|name| std::env::var(name).ok().filter(|_| name != "CUDA_VISIBLE_DEVICES"));
    sessions().push(read.map_err(warn).map_err(|()| NVML_ERROR_DRIVER_NOT_LOADED)?);
    Ok(())
}

pub(crate) fn nvmlInitWithFlags(_: u32) -> Result {
    nvmlInit_v2()
}

pub(crate) fn nvmlShutdown() -> Result {
    sessions().pop().map(drop).ok_or(NVML_ERROR_UNINITIALIZED)
}

pub(crate) fn nvmlErrorString(status: nvmlReturn_t) -> *const c_char {
    status.name().unwrap_or(c"NVML_ERROR_UNKNOWN").as_ptr()
}

pub(crate) fn nvmlSystemGetDriverVersion(buffer: Out<c_char>, room: u32) -> Result {
    settings().and_then(|_| give_text(buffer, room, DRIVER_RELEASE))
}

pub(crate) fn nvmlSystemGetNVMLVersion(buffer: Out<c_char>, room: u32) -> Result {
    give_text(buffer, room, &format!("{NVML_API_VERSION}.{DRIVER_RELEASE}"))
}

pub(crate) fn nvmlSystemGetCudaDriverVersion_v2(version: Out<i32>) -> Result {
    version.write(CUDA_VERSION as i32);
    Ok(())
}

pub(crate) fn nvmlSystemGetProcessName(process: u32, buffer: Out<c_char>, room: u32) -> Result {
    settings()?;
    let line = fs::read(format!("/proc/{process}/cmdline")).map_err(|_| NVML_ERROR_NOT_FOUND)?;
    let name = String::from_utf8_lossy(line.split(|&byte| byte == 0).next().unwrap_or_default());
    give_text(buffer, room, &name[..name.floor_char_boundary(room.saturating_sub(1) as usize)])
}
