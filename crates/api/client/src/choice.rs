//! Whether a program runs on the CPU or on a GPU.

use std::env;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::NonNull;
use std::str::FromStr;

use warpline_abi::{CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, CUDA_ERROR_NO_DEVICE, CUresult, describe};

use crate::loader::{self, SharedLibrary};
use crate::sys::check;

/// The variable through which a choice reaches a program.
const VARIABLE: &str = "WARPLINE_DEVICE";

/// The first driver that accepts the PTX that `warpline cc` writes.
pub const OLDEST_DRIVER: i32 = 12090;

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// A GPU if one is usable, else the CPU, with a line on stderr.
    #[default]
    Auto,
    /// The CPU device.
    Cpu,
    /// A GPU, or an error.
    Gpu,
}

impl DeviceChoice {
    /// The choice in `WARPLINE_DEVICE`.
    pub fn from_environment() -> Result<Self, Error> {
        let value = env::var_os(VARIABLE).filter(|value| !value.is_empty());
        value.map_or(Ok(Self::Auto), |value| value.to_string_lossy().parse())
    }

    /// Makes it the choice of a command.
    pub fn pass_to(self, command: &mut Command) {
        command.env(VARIABLE, self.name());
    }

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let known = [Self::Auto, Self::Cpu, Self::Gpu].into_iter().find(|each| each.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| Error::UnknownChoice(text.to_owned()))
    }
}

/// Why a program cannot run where it was asked to.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The choice is misspelt.
    #[error("`{0}` is not a device: --device and {VARIABLE} take auto, cpu or gpu")]
    UnknownChoice(String),
    /// A GPU was asked for.
    #[error("no usable GPU: {0}")]
    NoGpu(NoGpu),
    /// The dynamic loader cannot be told where the toolkit is.
    #[error("the toolkit's path, {}, must not contain a colon", .0.display())]
    ToolkitPath(PathBuf),
}

/// Why no GPU can be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoGpu {
    /// There is no driver.
    #[error("NVIDIA's driver ({}) is not installed", loader::DRIVER)]
    NotInstalled,
    /// The dynamic loader refused the driver.
    #[error("NVIDIA's driver does not load: {0}")]
    NotLoadable(String),
    /// The driver is too old.
    #[error("NVIDIA's driver is for CUDA {}, and Warpline needs {} or later", version(*.0), version(OLDEST_DRIVER))]
    TooOld(i32),
    /// The driver does not start, or has no device.
    #[error("NVIDIA's driver reports {:?} ({})", .0, describe(.0.0).unwrap_or(c"unknown error").to_string_lossy())]
    Reported(CUresult),
}

fn version(number: i32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}

/// NVIDIA's driver, loaded but not necessarily started.
pub struct GpuDriver(pub SharedLibrary);

impl GpuDriver {
    /// Loads the driver, and checks its version.
    pub fn open() -> Result<Self, NoGpu> {
        let driver = Self(loader::nvidia_driver().ok_or(NoGpu::NotInstalled)?.map_err(NoGpu::NotLoadable)?);
        match driver.number(c"cuDriverGetVersion").map_err(NoGpu::Reported)? {
            OLDEST_DRIVER.. => Ok(driver),
            // The layer serves programs that others compiled, which must not lose their GPU to it.
            _ if loader::is_under_layer() => Ok(driver),
            older => Err(NoGpu::TooOld(older)),
        }
    }

    /// Loads one file, of whatever version. Done before any other call, this makes it the process's driver.
    pub fn load(path: &Path) -> Result<Self, String> {
        SharedLibrary::open(path).map(Self)
    }

    /// Initialises the driver, and checks that it has a device.
    pub fn start(&self) -> Result<(), NoGpu> {
        let count = self.function(c"cuInit").and_then(|address| {
            // SAFETY: this is the type of `cuInit`.
            check(unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn(u32) -> CUresult>(address) }(0))?;
            self.number(c"cuDeviceGetCount")
        });
        count.and_then(|count| if count > 0 { Ok(()) } else { Err(CUDA_ERROR_NO_DEVICE) }).map_err(NoGpu::Reported)
    }

    /// Ten times the first GPU's compute capability. The driver must have been started.
    pub fn architecture(&self) -> Result<u32, NoGpu> {
        type Query = extern "C" fn(*mut u32, *mut u32, i32) -> CUresult;
        let address = self.function(c"cuDeviceComputeCapability").map_err(NoGpu::Reported)?;
        // SAFETY: this is the function's type.
        let query = unsafe { std::mem::transmute::<NonNull<c_void>, Query>(address) };
        let (mut major, mut minor) = (0, 0);
        check(query(&raw mut major, &raw mut minor, 0)).map_err(NoGpu::Reported)?;
        Ok(10 * major + minor)
    }

    /// Calls a function whose only parameter is an integer output.
    fn number(&self, name: &CStr) -> crate::Result<i32> {
        type Query = extern "C" fn(*mut i32) -> CUresult;
        // SAFETY: both callers name a function of this type.
        let query = unsafe { std::mem::transmute::<NonNull<c_void>, Query>(self.function(name)?) };
        crate::output(|number| check(query(number)))
    }

    fn function(&self, name: &CStr) -> crate::Result<NonNull<c_void>> {
        self.0.symbol(name).ok_or(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER)
    }
}

/// Makes a command, and whatever it starts, use the toolkit's libraries and run where the user asked.
///
/// A GPU is checked now, so that asking for one that is missing starts nothing.
pub fn prepare(command: &mut Command, lib64: &Path, choice: DeviceChoice) -> Result<(), Error> {
    if choice == DeviceChoice::Gpu {
        GpuDriver::open().and_then(|driver| driver.start()).map_err(Error::NoGpu)?;
    }
    let folders = [lib64.to_owned()].into_iter().chain(loader::search_path());
    let search_path = env::join_paths(folders).map_err(|_| Error::ToolkitPath(lib64.to_owned()))?;
    command.env(loader::SEARCH_PATH, search_path);
    choice.pass_to(command);
    Ok(())
}
