//! `warpline run`. The program replaces this process, so its status, signals and streams are the caller's own.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use warpline_system::process;

use crate::device::Device;
use crate::program::{CannotRun, Program};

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
    let (mut command, compiled) = Program::new(&arguments.command, &arguments.device, &[])?.into_command()?;
    arguments.prepare(&mut command)?;
    Err(CannotRun::new(&arguments.command, process::replace(&mut command, compiled)).into())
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
