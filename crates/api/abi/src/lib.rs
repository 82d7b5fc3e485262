//! CUDA's C types in Rust, and the glue behind every exported function. Internal to Warpline.
//!
//! Types and constants keep their C names. An enum is a newtype over its integer, so a value that we do not know is an
//! error to report, never undefined behaviour. A handle is a newtype over `usize`, and is never dereferenced. Structs
//! default to zero.
//!
//! # Writing a C library
//!
//! The crate's build script calls `warpline_table::write_exports`. Its root includes the result, and defines a type
//! named `Library` that implements [`Api`], most simply with [`statuses!`]:
//!
//! ```text
//! include!(concat!(env!("OUT_DIR"), "/exports.rs"));
//! ```
//!
//! A public function at the top level of any module implements the C symbol that it is named after:
//!
//! ```text
//! pub fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: CUdevice) -> Result<(), Error>
//! ```
//!
//! - Each parameter is the C type, or any type that can [`Decode`] it.
//! - The per-thread-stream twin calls the same function, with `CU_STREAM_PER_THREAD` for a null stream. If the function
//!   has such a twin but no stream parameter, the default stream is an extra, last argument.
//! - An earlier version with the same parameters calls the same function, unless it has its own.
//! - A generic function serves the symbols that its documentation names, and their `_v2` and `_64` forms, in a line
//!   such as ``Exported as `cublas[SD]axpy`.``
//! - A function that returns no status takes and returns plain C types.
//! - Every other symbol in the table is exported too: it names itself on stderr and returns "not supported".

mod describe;
mod glue;
mod types;

pub use describe::describe;
pub use glue::{Api, Decode, EntryPoint, Out, contain, find_entry_point, run, slice, unsupported};
pub use types::*;
pub use warpline_system::warn;

/// The version that the libraries with CUDA 12's names report.
pub const CUDA_12_VERSION: u32 = 12090;

/// How the UUID of a CPU device starts.
pub const CPU_UUID_PREFIX: &[u8] = b"warpline-cpu";

/// An attribute of CPU devices alone: how many workers run the libraries' native code. While a tool watches memory
/// there are none, so that the libraries use kernels, which it can see into.
pub const CPU_NATIVE_WORKERS: CUdevice_attribute = CUdevice_attribute(0x5750_0001);
