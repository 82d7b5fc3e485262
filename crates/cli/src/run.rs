//! `warpline run`. The program replaces this process, so its status, signals and streams are the caller's own.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use warpline_system::process::{self, Temporary};

use crate::device::Device;

/// A source gets those of these that it calls.
#[cfg(target_os = "linux")]
const LIBRARIES: &str =
    "--push-state,--as-needed,-lcublas,-lcublasLt,-lcudnn,-lcufft,-lcurand,-lnccl,-lnvrtc,--pop-state";
#[cfg(windows)]
const LIBRARIES: &str = "-lcublas,-lcublasLt,-lcudnn,-lcufft,-lcurand,-lnvrtc";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    device: Device,

    /// The program or .cu file, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    #[cfg(target_os = "linux")]
    tenancy: crate::share::Tenancy,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Path::new(&arguments.command[0]);
    let (mut command, compiled) = match is_source(program) {
        true => compile(program, &arguments.device).map(|(command, kept)| (command, Some(kept)))?,
        false => (Command::new(program), None),
    };
    process::name(command.args(&arguments.command[1..]), program.as_os_str());
    arguments.prepare(&mut command)?;
    Ok(cannot_run(program, &process::replace(&mut command, compiled)))
}

impl Arguments {
    fn prepare(&self, command: &mut Command) -> Result<()> {
        #[cfg(target_os = "linux")]
        if self.tenancy.prepare(command, self.command[0].as_ref())? {
            return self.device.prepare_under_layer(command);
        }
        self.device.prepare(command)
    }
}

pub fn is_source(program: &Path) -> bool {
    program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

pub fn cannot_run(program: &Path, error: &std::io::Error) -> ExitCode {
    eprintln!("warpline: error: cannot run {}: {error}", program.display());
    // The statuses that shells use.
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

fn compile(source: &Path, device: &Device) -> Result<(Command, Temporary)> {
    let folder = tempfile::tempdir()?;
    Ok(process::temporary(&compile_into(folder.path(), source, device, &[])?, folder)?)
}

/// Returns the executable.
pub fn compile_into(folder: &Path, source: &Path, device: &Device, more_flags: &[&str]) -> Result<PathBuf> {
    let executable =
        folder.join(source.file_stem().unwrap_or_default()).with_added_extension(std::env::consts::EXE_EXTENSION);
    let architecture = format!("-arch=sm_{}", device.architecture()?);
    let flags = ["-O2", &architecture, "-lineinfo", "--extended-lambda", "-lcuda", "-o"].map(OsString::from);
    let rest = [executable.clone().into(), source.into(), "-Xlinker".into(), LIBRARIES.into()];
    crate::cc::compile(more_flags.iter().map(OsString::from).chain(flags).chain(rest).collect())?;
    Ok(executable)
}
