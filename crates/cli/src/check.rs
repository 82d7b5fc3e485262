//! `warpline check`. The program runs as a child, and what its processes find is printed as it comes.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use warpline_check::journal::{self, Reader};
use warpline_check::report::{Report, Style, Suppressions};
use warpline_system::interruptions::Forwarding;
use warpline_system::process;

use crate::device::Device;
use crate::output::Output;
use crate::program::{CannotRun, Program};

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

    let (program, folder) = (Program::new(&arguments.command, &device, &["-g"])?, tempfile::tempdir()?);
    let path = std::path::absolute(folder.path().join(".journal"))?;
    let mut journal = Reader::create(&path)?;
    let mut command = program.command();
    command.env(journal::VARIABLE, path).env_remove(journal::LEAKS_VARIABLE);
    command.envs(arguments.leaks.then_some((journal::LEAKS_VARIABLE, "1")));
    device.prepare(&mut command)?;
    // What has been found is reported even if the program is interrupted.
    let forwarding = Forwarding::start();
    let child = command.spawn().map_err(|cause| CannotRun::new(&arguments.command, cause))?;

    let (style, mut report) = (Style::of(&std::io::stderr()), Report::new(suppressions));
    let ending = follow(child, &forwarding, &mut journal, &mut report, style)?;
    if let Some(signal) = process::signal_of(ending) {
        say(&format!("warpline check: signal {signal} ended the program, so the rest of it is unchecked\n"));
    } else {
        report.add_leaks();
        show(&mut report, Duration::ZERO, style);
    }
    say(&(report.summary() + "\n"));
    let status = process::shell_status(ending);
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
fn follow(
    mut child: Child,
    forwarding: &Forwarding,
    journal: &mut Reader,
    report: &mut Report,
    style: Style,
) -> Result<ExitStatus> {
    let mut rounds_waited = 0;
    forwarding.to(Some(&child));
    loop {
        let ending = child.try_wait()?.filter(|_| {
            forwarding.to(None);
            rounds_waited += 1;
            forwarding.was_interrupted() || !journal.has_writers()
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
