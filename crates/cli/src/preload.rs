//! Makes the toolkit's libraries win over those that a program came with, as in a wheel or a conda environment.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};
use warpline_client::environment::{preload, prepend};

/// Gives a command the libraries that run on either device, such as cuBLAS.
pub fn maths(command: &mut Command, lib64: &Path) -> Result<()> {
    all_in(command, &lib64.join("preload/maths"))
}

/// Gives a command every library, since none of NVIDIA's works on the CPU device.
pub fn everything(command: &mut Command, lib64: &Path) -> Result<()> {
    all_in(command, &lib64.join("preload/cpu"))?;
    maths(command, lib64)
}

fn all_in(command: &mut Command, folder: &Path) -> Result<()> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let listed: io::Result<Vec<PathBuf>> = listed;
    let mut libraries = listed.with_context(|| format!("cannot list {}", folder.display()))?;
    // A symbol that is asked for without a version comes from the first, which should be CUDA 13's.
    libraries.sort_by_key(|library| Reverse(library.clone()));
    libraries.iter().for_each(|library| preload(command, library));
    // AddressSanitizer would refuse to start behind them, though they replace nothing of the C library's.
    prepend(command, "ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    Ok(())
}
