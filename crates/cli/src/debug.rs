//! `warpline debug`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Result, ensure};
use warpline_check::report::Suppressions;
use warpline_debug::{Session, adapter, prompt};

use crate::device::Device;
use crate::program::{CannotRun, Program};

#[derive(clap::Args)]
pub struct Arguments {
    /// Carry out this command before reading any; may be repeated
    #[arg(long, short, value_name = "COMMAND", conflicts_with = "dap")]
    execute: Vec<String>,

    /// Speak the Debug Adapter Protocol on the standard input and output, for an editor
    #[arg(long)]
    dap: bool,

    /// Pass over the findings that this TOML file describes; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,

    #[command(flatten)]
    device: Device,

    /// The program or .cu file, then its arguments
    #[arg(required_unless_present = "dap", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn debug(arguments: Arguments) -> Result<ExitCode> {
    let device = Rc::new(arguments.device.on_cpu("debug")?);
    let mut suppressions = Suppressions::default();
    arguments.suppressions.iter().try_for_each(|path| suppressions.read(path))?;
    let (session, load) = (Session::new(suppressions), |line: &[OsString]| load(line, device.clone()));
    if arguments.dap {
        return adapter::serve(session, &load, &arguments.command).map(|()| ExitCode::SUCCESS);
    }
    let has_succeeded = prompt::run(session, load(&arguments.command)?, &arguments.execute)?;
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn load(line: &[OsString], device: Rc<Device>) -> Result<warpline_debug::Program> {
    let program = Program::new(line, &device, &["-G", "-g"])?;
    // It starts later, but a wrong path can be refused now.
    if Path::new(&line[0]).components().count() > 1 {
        let found = std::fs::metadata(&line[0]).map_err(|cause| CannotRun::new(line, cause))?;
        ensure!(found.is_file(), CannotRun::new(line, std::io::Error::other("it is not a file")));
    }
    let make = move || {
        let mut command = program.command();
        device.prepare(&mut command).map(|()| command)
    };
    make()?;
    Ok(Box::new(make))
}
