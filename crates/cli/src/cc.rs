//! `warpline cc`.

use std::ffi::{OsString, c_int};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use warpline_cc::Options;

use crate::device::Device;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Does what nvcc would with these arguments.
pub fn compile(arguments: Vec<OsString>) -> Result<()> {
    let text = |argument: OsString| argument.into_string().map_err(|bad| anyhow!("`{}` is not UTF-8", bad.display()));
    let arguments: Vec<_> = arguments.into_iter().map(text).collect::<Result<_>>()?;
    let options = Options::from_command_line(&arguments, || Device::default().architecture())?;
    defer_interruption();
    warpline_cc::run(&crate::toolkit()?, &options).inspect_err(|_| {
        // Clang would only say that a standard header is missing.
        if Command::new("c++").arg("--version").output().is_err() {
            eprintln!("warpline: there is no `c++`, whose headers and linker a program needs: install g++");
        }
    })
}

/// Ctrl-C reaches the tools that we run as well. We outlive them, to remove their temporary files.
fn defer_interruption() {
    extern "C" fn note(_: c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe {
        if libc::signal(libc::SIGINT, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
        }
    }
}

/// Dies of the Ctrl-C that ended a compilation, if one did, so that Make and shells stop too.
pub fn resume_interruption() {
    if INTERRUPTED.load(Ordering::Relaxed) {
        // SAFETY: neither call touches memory.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    }
}
