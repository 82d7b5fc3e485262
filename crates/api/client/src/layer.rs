//! Puts a program under the driver layer.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::choice::Error;
use crate::environment::{preload, prepend};
use crate::loader::{LAYER, SEARCH_PATH};

/// A name for the layer that no other library has.
const FILE: &str = "libwarpline-layer.so";

/// Makes a command, and whatever it starts, reach the driver through the layer in `lib64`.
///
/// Being preloaded, the layer answers to `libcuda.so.1` whatever paths a program was linked with. Its folder is
/// searched first too, for programs that open `libcuda.so`.
pub fn put_under_layer(command: &mut Command, lib64: &Path) -> Result<(), Error> {
    let folder = lib64.join(LAYER);
    let folder = env::join_paths([&folder]).map_err(|_| Error::ToolkitPath(folder))?;
    prepend(command, SEARCH_PATH, &folder);
    preload(command, &Path::new(&folder).join(FILE));
    Ok(())
}

/// Makes NVTX, in a command and whatever it starts, report to the layer in `lib64`.
pub fn send_nvtx_to_layer(command: &mut Command, lib64: &Path) {
    command.env("NVTX_INJECTION64_PATH", lib64.join(LAYER).join(FILE));
}
