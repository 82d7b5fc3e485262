//! The `warpline` command, which is also installed as `nvcc` and `ptxas`. It parses arguments and prints; other crates
//! do the work.

#[cfg(target_os = "linux")]
mod baseline;
mod cc;
mod check;
#[cfg(target_os = "linux")]
mod debug;
mod device;
mod doctor;
mod infer;
mod libraries;
mod output;
mod preload;
#[cfg(target_os = "linux")]
mod profile;
mod program;
mod ptxas;
mod pytorch;
mod run;
#[cfg(target_os = "linux")]
mod share;
#[cfg(target_os = "linux")]
mod top;
#[cfg(target_os = "linux")]
mod verify;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use warpline_cc::{Failed, Toolkit};

/// Compile CUDA programs, and run them on any CPU or on an NVIDIA GPU.
#[derive(Parser)]
#[command(name = "warpline", version)]
enum Command {
    /// Compile and link, with nvcc's flags (`warpline cc --help` lists them)
    #[command(disable_help_flag = true)]
    Cc {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    Ptxas { arguments: Vec<OsString> },
    /// Run a program on the CPU or a GPU, compiling it first if it is a .cu file
    Run(run::Arguments),
    /// Run a program, and show where its time goes
    #[cfg(target_os = "linux")]
    Profile(profile::Arguments),
    /// Run a program on the CPU, and report its kernels' memory faults and races
    Check(check::Arguments),
    #[command(hide = true)]
    Findings(check::Findings),
    /// Step through a program's kernels on the CPU, at a prompt or from an editor
    #[cfg(target_os = "linux")]
    Debug(debug::Arguments),
    /// Optimise a trained model once, then run it fast
    Infer(infer::Arguments),
    /// Say whether CUDA works here, and what to do if not
    Doctor(doctor::Arguments),
    /// Save the GPUs, versions and speeds that are approved, or check a machine against them
    #[command(subcommand)]
    #[cfg(target_os = "linux")]
    Baseline(baseline::Arguments),
    /// Run a job, and fail if it did not really use a GPU
    #[cfg(target_os = "linux")]
    Verify(verify::Arguments),
    #[command(hide = true, name = warpline_doctor::probe::COMMAND)]
    Probe { depth: String, driver: PathBuf },
    /// Show the tenants of each GPU, and the processes that are none
    #[cfg(target_os = "linux")]
    Top(top::Arguments),
    /// Govern the GPUs of a machine that has several users
    #[cfg(target_os = "linux")]
    Daemon(share::Daemon),
    /// Print a script that completes these commands, as in `source <(warpline completions bash)`
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
}

fn toolkit() -> Result<Toolkit> {
    Toolkit::containing(&std::env::current_exe()?)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // It would offer the hidden commands too.
    let all = Command::command();
    let mut shown = clap::Command::new("warpline").version(env!("CARGO_PKG_VERSION"));
    shown = shown.subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "warpline", &mut script);
    output::print(String::from_utf8(script)?)
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let command = match Path::new(&arguments.next().unwrap_or_default()).file_stem().and_then(|name| name.to_str()) {
        Some("nvcc") => Command::Cc { arguments: arguments.collect() },
        Some("ptxas") => Command::Ptxas { arguments: arguments.collect() },
        _ => Command::parse(),
    };
    let result = match command {
        Command::Ptxas { arguments } => ptxas::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Cc { arguments } => cc::compile(arguments).map(|()| ExitCode::SUCCESS),
        Command::Run(arguments) => run::run(arguments),
        #[cfg(target_os = "linux")]
        Command::Profile(arguments) => profile::run(arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Findings(findings) => findings.print().map(|()| ExitCode::SUCCESS),
        #[cfg(target_os = "linux")]
        Command::Debug(arguments) => debug::debug(arguments),
        Command::Infer(arguments) => infer::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Doctor(arguments) => doctor::run(arguments),
        #[cfg(target_os = "linux")]
        Command::Baseline(arguments) => baseline::run(arguments),
        #[cfg(target_os = "linux")]
        Command::Verify(arguments) => verify::run(arguments),
        Command::Probe { depth, driver } => warpline_doctor::probe::serve(&depth, &driver).map(|()| ExitCode::SUCCESS),
        #[cfg(target_os = "linux")]
        Command::Top(arguments) => top::run(arguments).map(|()| ExitCode::SUCCESS),
        #[cfg(target_os = "linux")]
        Command::Daemon(daemon) => daemon.run().map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        warpline_system::interruptions::resume();
        match error.downcast_ref::<Failed>() {
            Some(diagnostics) => eprintln!("{diagnostics}"),
            None => eprintln!("warpline: error: {error:#}"),
        }
        error.downcast_ref().map_or(ExitCode::FAILURE, program::CannotRun::status)
    })
}
