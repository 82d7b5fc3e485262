//! `warpline check`. The program runs as a child, and what its processes find is printed as it comes.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use warpline_check::journal::{self, Reader};
use warpline_check::report::{Report, Style, Suppressions};
use warpline_system::process;

use crate::device::Device;
use crate::output::Output;

/// How often the journal and the program are looked at.
const PAUSE: Duration = Duration::from_millis(10);
/// How long a finding may wait for another that explains it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Arguments {
    /// Write the findings to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write them to this file as SARIF, for code hosts and editors
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,

    /// Also report memory that is never freed
    #[arg(long)]
    leaks: bool,

    /// Leave out the findings that this TOML file describes; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,

    #[command(flatten)]
    device: Device,

    /// The program or .cu file, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn check(arguments: Arguments) -> Result<ExitCode> {
    let device = arguments.device.on_cpu("check")?;
    let mut suppressions = Suppressions::default();
    arguments.suppressions.iter().try_for_each(|path| suppressions.read(path))?;
    let json = arguments.json.as_deref().map(Output::new).transpose()?;
    let sarif = arguments.sarif.as_deref().map(Output::new).transpose()?;

    let (folder, program) = (tempfile::tempdir()?, Path::new(&arguments.command[0]));
    let executable = match crate::run::is_source(program) {
        true => crate::run::compile_into(folder.path(), program, &device, &["-g"])?,
        false => program.to_owned(),
    };
    let path = std::path::absolute(folder.path().join(".journal"))?;
    let mut journal = Reader::create(&path)?;
    let mut command = Command::new(executable);
    process::name(&mut command, program.as_os_str());
    command.args(&arguments.command[1..]).env(journal::VARIABLE, path).env_remove(journal::LEAKS_VARIABLE);
    command.envs(arguments.leaks.then_some((journal::LEAKS_VARIABLE, "1")));
    device.prepare(&mut command)?;
    // What has been found is reported even if the program is interrupted.
    process::defer_ending();
    let child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ok(crate::run::cannot_run(program, &error)),
    };

    let (style, mut report) = (Style::of(&std::io::stderr()), Report::new(suppressions));
    let ending = follow(child, &mut journal, &mut report, style)?;
    if let Some(signal) = process::signal_of(ending) {
        say(&format!("warpline check: signal {signal} ended the program, so the rest of it is unchecked\n"));
    } else {
        report.add_leaks();
        show(&mut report, Duration::ZERO, style);
    }
    say(&(report.summary() + "\n"));
    let status = ending.code().or(process::signal_of(ending).map(|signal| 128 + signal));
    let status = status.and_then(|status| u8::try_from(status).ok()).unwrap_or(1);
    json.iter().try_for_each(|file| file.write(&format!("{:#}", report.json(status))))?;
    sarif.iter().try_for_each(|file| file.write(&format!("{:#}", report.sarif(&std::env::current_dir()?))))?;
    Ok(ExitCode::from(if status == 0 { report.findings().next().is_some().into() } else { status }))
}

/// What the pytest plugin asks after a test: the findings between two bytes of a journal.
#[derive(clap::Args)]
pub struct Findings {
    journal: PathBuf,
    start: u64,
    end: u64,
    #[arg(long)]
    suppressions: Vec<PathBuf>,
}

impl Findings {
    pub fn print(self) -> Result<()> {
        let mut suppressions = Suppressions::default();
        self.suppressions.iter().try_for_each(|path| suppressions.read(path))?;
        let found = Report::new(suppressions).within(Reader::open(&self.journal)?, self.start..self.end)?;
        let mut output = std::io::stdout();
        let style = Style::of(&output);
        Ok(found.iter().try_for_each(|finding| output.write_all(finding.text(style, false).as_bytes()))?)
    }
}

/// Writes to standard error. Should that be closed, the reports and the exit status still count.
fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn show(report: &mut Report, patience: Duration, style: Style) {
    report.news(patience).iter().for_each(|finding| say(&finding.text(style, report.has_many_processes())));
}

/// Prints findings until the program has ended, and so have those of its children that use CUDA.
fn follow(mut child: Child, journal: &mut Reader, report: &mut Report, style: Style) -> Result<ExitStatus> {
    let (mut is_interrupted, mut rounds_waited) = (false, 0);
    loop {
        is_interrupted |= process::pass_on_interruption(&mut child);
        let ending = child.try_wait()?.filter(|_| {
            rounds_waited += 1;
            is_interrupted || !journal.has_writers()
        });
        report.read(journal).context("cannot read what the program has found")?;
        show(report, if ending.is_some() { Duration::ZERO } else { PATIENCE }, style);
        match ending {
            Some(ending) => return Ok(ending),
            None if rounds_waited == 100 => {
                say("warpline check: waiting for the program's children; Ctrl-C stops that\n")
            }
            None => {}
        }
        std::thread::sleep(PAUSE);
    }
}
