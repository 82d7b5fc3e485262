//! `warpline cc`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, anyhow};
use warpline_cc::Options;

use crate::device::Device;

/// Does what nvcc would with these arguments.
pub fn compile(arguments: Vec<OsString>) -> Result<()> {
    let text = |argument: OsString| argument.into_string().map_err(|bad| anyhow!("`{}` is not UTF-8", bad.display()));
    let arguments: Vec<_> = arguments.into_iter().map(text).collect::<Result<_>>()?;
    let options = Options::from_command_line(&arguments, || Device::default().architecture())?;
    // Ctrl-C reaches the tools that we run as well. We outlive them, to remove their temporary files.
    warpline_system::interruptions::defer();
    warpline_cc::run(&crate::toolkit()?, &options).inspect_err(|_| {
        // Clang would only say that a standard header is missing.
        if Command::new("c++").arg("--version").output().is_err() {
            eprintln!("warpline: there is no `c++`, whose headers and linker a program needs: install g++");
        }
    })
}
