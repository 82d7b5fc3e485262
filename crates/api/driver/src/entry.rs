//! Initialisation, and the calls that work without it.

use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use warpline_check::Checker;
use warpline_device::monitor::Monitor;
use warpline_device::{Settings, System, explain};

use crate::prelude::*;
use crate::program;

static SYSTEM: OnceLock<Result<&'static System>> = OnceLock::new();

/// The devices, once `cuInit` has started them in this process.
#[inline]
pub fn system() -> Result<&'static System> {
    if warpline_device::forked() {
        static SAID: Once = Once::new();
        SAID.call_once(|| explain!("a process that was forked after CUDA's initialisation cannot use CUDA"));
        return Err(Error::NotInitialized);
    }
    SYSTEM.get().and_then(|system| system.ok()).ok_or(Error::NotInitialized)
}

pub fn cuInit(flags: u32) -> Result<()> {
    require(flags == 0)?;
    if !warpline_device::forked() {
        let start = || {
            let settings = Settings::from_environment()?;
            let architecture = settings.architecture;
            System::start(Settings {
                architecture: if settings.is_architecture_chosen {
                    architecture
                } else {
                    program::architecture(architecture)
                },
                codegen: codegen_path(),
                catalogue: Some(&Library),
                monitor: monitor()?,
                ..settings
            })
        };
        (*SYSTEM.get_or_init(start))?;
    }
    system().map(drop)
}

/// The checker, with the debugger if that is asked for, or else the profiler's counters.
#[cfg(target_os = "linux")]
fn monitor() -> Result<Option<&'static dyn Monitor>> {
    Ok(Checker::from_environment(warpline_debug::guest()?)?.or_else(warpline_counters::Counter::from_environment))
}

#[cfg(windows)]
fn monitor() -> Result<Option<&'static dyn Monitor>> {
    Checker::from_environment(None)
}

/// The code generator of the toolkit whose `lib64/cpu` this library is in.
fn codegen_path() -> PathBuf {
    let library = warpline_system::own_file().unwrap_or_default();
    let program = library.ancestors().nth(3).unwrap_or(&library).join("libexec/warpline-codegen");
    program.with_extension(std::env::consts::EXE_EXTENSION)
}

pub fn cuDriverGetVersion(version: Out<i32>) -> Result<()> {
    version.write(CUDA_VERSION as i32);
    Ok(())
}

fn write_string(place: Out<*const c_char>, text: Option<&'static CStr>) -> Result<()> {
    place.write(text.map_or(std::ptr::null(), CStr::as_ptr));
    require(text.is_some())
}

pub fn cuGetErrorName(status: CUresult, name: Out<*const c_char>) -> Result<()> {
    write_string(name, status.name())
}

pub fn cuGetErrorString(status: CUresult, text: Out<*const c_char>) -> Result<()> {
    write_string(text, status.name().and(describe(status.0)))
}

pub fn cuGetProcAddress_v2(
    name: &CStr,
    function: Out<*mut c_void>,
    version: i32,
    flags: u64,
    outcome: Option<Out<CUdriverProcAddressQueryResult>>,
) -> Result<()> {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    require(flags <= per_thread && version <= CUDA_VERSION as i32)?;
    let found = find_entry_point(crate::exports::ENTRY_POINTS, name.to_bytes(), version.max(0) as u32);
    let choose = |entry: &EntryPoint| if flags == per_thread { entry.per_thread } else { entry.legacy };
    function.write(found.map_or(std::ptr::null_mut(), choose));
    write_if_wanted(outcome, found.err().unwrap_or(CU_GET_PROC_ADDRESS_SUCCESS));
    Ok(())
}

pub fn cuGetProcAddress(name: &CStr, function: Out<*mut c_void>, version: i32, flags: u64) -> Result<()> {
    let found = find_entry_point(crate::exports::ENTRY_POINTS, name.to_bytes(), version.max(0) as u32);
    cuGetProcAddress_v2(name, function, version, flags, None)?;
    found.map(drop).map_err(|_| Error::NotFound)
}

pub fn cuGetExportTable(table: Out<*const c_void>, _: &CUuuid) -> Result<()> {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        explain!(
            "this program uses NVIDIA's own CUDA runtime or libraries, probably linked statically. They need \
             undocumented parts of NVIDIA's driver, which the CPU device lacks: rebuild it with `warpline cc`"
        );
    });
    table.write(std::ptr::null());
    Err(Error::NotSupported)
}

/// With no profiler attached there is nothing to start, as on a GPU.
pub fn cuProfilerStart() -> Result<()> {
    current().map(drop)
}

pub fn cuProfilerStop() -> Result<()> {
    current().map(drop)
}
