//! `warpline run`. The program replaces this process, so its status, signals and streams are the caller's own.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::device::Device;
use crate::share::Tenancy;

/// A source gets those of these that it calls.
const LIBRARIES: &str =
    "--push-state,--as-needed,-lcublas,-lcublasLt,-lcudnn,-lcufft,-lcurand,-lnccl,-lnvrtc,--pop-state";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    device: Device,

    /// The program or .cu file, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    tenancy: Tenancy,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Path::new(&arguments.command[0]);
    let compiled = is_source(program).then(|| compile(program, &arguments.device)).transpose()?;
    let mut command = match &compiled {
        Some(executable) => Command::new(format!("/proc/self/fd/{}", executable.as_raw_fd())),
        None => Command::new(program),
    };
    command.arg0(program).args(&arguments.command[1..]);
    if arguments.tenancy.prepare(&mut command, program)? {
        arguments.device.prepare_under_layer(&mut command)?;
    } else {
        arguments.device.prepare(&mut command)?;
    }

    Ok(cannot_run(program, &command.exec()))
}

pub fn is_source(program: &Path) -> bool {
    program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

pub fn cannot_run(program: &Path, error: &std::io::Error) -> ExitCode {
    eprintln!("warpline: error: cannot run {}: {error}", program.display());
    // The statuses that shells use.
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// Returns the executable open and already deleted, as nobody would be left to delete it afterwards.
fn compile(source: &Path, device: &Device) -> Result<File> {
    let folder = tempfile::tempdir()?;
    Ok(File::open(compile_into(folder.path(), source, device, &[])?)?)
}

/// Returns the executable.
pub fn compile_into(folder: &Path, source: &Path, device: &Device, more_flags: &[&str]) -> Result<PathBuf> {
    let executable = folder.join(source.file_stem().unwrap_or_default());
    let architecture = format!("-arch=sm_{}", device.architecture()?);
    let flags = ["-O2", &architecture, "-lineinfo", "--extended-lambda", "-lcuda", "-o"].map(OsString::from);
    let rest = [executable.clone().into(), source.into(), "-Xlinker".into(), LIBRARIES.into()];
    crate::cc::compile(more_flags.iter().map(OsString::from).chain(flags).chain(rest).collect())?;
    Ok(executable)
}
