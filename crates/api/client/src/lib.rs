//! Calls whichever CUDA driver the process uses, and chooses that driver. Internal to Warpline.
//!
//! [`Device`] is the safe way in. [`sys`] has every driver function, returning a `Result`. Nothing here knows which
//! driver answers, except [`choice`], whose job that is.

pub mod choice;
mod device;
pub mod environment;
mod layer;
pub mod loader;
pub mod nvml;
pub mod search;
mod slot;
pub mod sys;

pub use choice::{DeviceChoice, prepare};
pub use device::{Device, Identity, current_context, driver_version, initialise};
pub use layer::{put_under_layer, send_nvtx_to_layer};
pub use slot::{Found, Slot};
use warpline_abi::CUresult;

/// The outcome of a driver call.
pub type Result<T> = std::result::Result<T, CUresult>;

/// Makes a call that has one output parameter, and returns that output.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}
