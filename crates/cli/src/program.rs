//! The program that a command is given, which may be a source.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use tempfile::TempDir;
use warpline_system::process::{self, Temporary};

use crate::device::Device;

/// A source gets those of these that it calls.
#[cfg(target_os = "linux")]
const LIBRARIES: &str =
    "--push-state,--as-needed,-lcublas,-lcublasLt,-lcudnn,-lcufft,-lcurand,-lnccl,-lnvrtc,--pop-state";
#[cfg(windows)]
const LIBRARIES: &str = "-lcublas,-lcublasLt,-lcudnn,-lcufft,-lcurand,-lnvrtc";

pub struct Program {
    /// Its name, then its arguments.
    line: Vec<OsString>,
    executable: PathBuf,
    /// Where it was compiled, if it is a source.
    folder: Option<TempDir>,
}

impl Program {
    /// Compiles it if it is a source.
    pub fn new(line: &[OsString], device: &Device, more_flags: &[&str]) -> Result<Self> {
        let (name, line) = (Path::new(&line[0]), line.to_vec());
        if !name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu")) {
            return Ok(Self { line, executable: name.to_owned(), folder: None });
        }
        let folder = tempfile::tempdir()?;
        let executable = folder
            .path()
            .join(name.file_stem().unwrap_or_default())
            .with_added_extension(std::env::consts::EXE_EXTENSION);
        let architecture = format!("-arch=sm_{}", device.architecture()?);
        let flags = ["-O2", &architecture, "-lineinfo", "--extended-lambda", "-lcuda", "-o"].map(OsString::from);
        let rest = [executable.clone().into(), name.into(), "-Xlinker".into(), LIBRARIES.into()];
        crate::cc::compile(more_flags.iter().map(OsString::from).chain(flags).chain(rest).collect())?;
        Ok(Self { line, executable, folder: Some(folder) })
    }

    /// A command that starts it, for as long as this lasts.
    pub fn command(&self) -> Command {
        with_line(Command::new(&self.executable), &self.line)
    }

    /// A command for [`process::replace`], after which nothing is left to delete.
    pub fn into_command(self) -> Result<(Command, Option<Temporary>)> {
        let Some(folder) = self.folder else { return Ok((self.command(), None)) };
        let (command, kept) = process::temporary(&self.executable, folder)?;
        Ok((with_line(command, &self.line), Some(kept)))
    }
}

fn with_line(mut command: Command, line: &[OsString]) -> Command {
    process::name(command.args(&line[1..]), &line[0]);
    command
}

/// A program could not be started.
#[derive(Debug)]
pub struct CannotRun(PathBuf, io::Error);

impl CannotRun {
    pub fn new(line: &[OsString], cause: io::Error) -> Self {
        Self(line[0].clone().into(), cause)
    }

    /// What a shell would exit with.
    pub fn status(&self) -> ExitCode {
        ExitCode::from(if self.1.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }
}

impl fmt::Display for CannotRun {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "cannot run {}: {}", self.0.display(), self.1)
    }
}

impl std::error::Error for CannotRun {}
