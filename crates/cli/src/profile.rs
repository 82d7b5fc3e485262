//! `warpline profile`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use warpline_profile::{Gate, Summary, Timeline};
use warpline_recording::{self as recording, Ending, Record, Recorder, Run};
use warpline_system::interruptions::Forwarding;
use warpline_system::process;

use crate::device::Device;
use crate::output::Output;
use crate::program::{CannotRun, Program};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the recording, the trace and the report
    #[arg(long, short, value_name = "FOLDER", default_value = "warpline-profile")]
    output: PathBuf,

    /// Write the summary to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Run on the CPU, and count what a GPU would do for each line of each kernel
    #[arg(long)]
    kernels: bool,

    /// Fail if a count meets a condition, such as 'transpose:bank-conflicts>0'; may be repeated
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<Gate>,

    /// Time a GPU's work with events, even if NVIDIA's CUPTI is there
    #[arg(long)]
    no_cupti: bool,

    /// Run nothing, and report on this recording
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "kernels", "no_cupti", "Device"])]
    from: Option<PathBuf>,

    #[command(flatten)]
    device: Device,

    /// The program or .cu file, then its arguments
    #[arg(required_unless_present = "from", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let json = arguments.json.as_deref().map(Output::new).transpose()?;
    let [recording, trace, page] =
        ["recording.wlp", "trace.json", "report.html"].map(|name| arguments.output.join(name));
    let (trace_file, page_file, gates) = (Output::new(&trace)?, Output::new(&page)?, arguments.fail_if.clone());
    let (recording, status) = match arguments.from.clone() {
        Some(earlier) => (earlier, 0),
        None => {
            // If this command is killed, an earlier run's must not pass for its own.
            [&trace, &page].into_iter().filter(|path| path.is_file()).for_each(|path| _ = std::fs::remove_file(path));
            (recording.clone(), record(arguments, &recording)?)
        }
    };
    let timeline = File::open(&recording).and_then(Timeline::read);
    let timeline = timeline.with_context(|| format!("cannot read {}", recording.display()))?;
    let summary = Summary::new(&timeline, &gates);
    // The program's terminal may be gone, and the files matter more.
    _ = write!(std::io::stderr(), "{summary}");
    json.iter().try_for_each(|file| file.write(&serde_json::to_string_pretty(&summary)?))?;
    trace_file.write(&timeline.trace().to_string())?;
    page_file.write(&timeline.page(&summary)?)?;
    _ = writeln!(std::io::stderr(), "Open {} in a browser, or {} in Perfetto.", page.display(), trace.display());
    Ok(ExitCode::from(if status == 0 { u8::from(!summary.passes_gates()) } else { status }))
}

/// Runs the program, and returns its status as a shell would.
fn record(arguments: Arguments, path: &Path) -> Result<u8> {
    let counts = arguments.kernels || arguments.fail_if.iter().any(Gate::needs_counts);
    let device = if counts { arguments.device.on_cpu("profile --kernels")? } else { arguments.device };
    let program = Program::new(&arguments.command, &device, &[])?;
    let mut command = program.command();
    device.prepare_under_layer(&mut command)?;
    warpline_client::send_nvtx_to_layer(&mut command, &crate::toolkit()?.libraries());
    command.envs(arguments.no_cupti.then_some((recording::EVENTS_VARIABLE, "1")));
    command.envs(counts.then_some((recording::COUNTS_VARIABLE, "1")));

    let run = Run::begin(path).with_context(|| format!("cannot write {}", path.display()))?;
    command.env(recording::VARIABLE, run.variable());
    let recorder = Recorder::new(run);
    recorder.write(&Record::Began(arguments.command.iter().map(|word| word.to_string_lossy().into()).collect()));
    let forwarding = Forwarding::start();
    let mut child = command.spawn().map_err(|cause| CannotRun::new(&arguments.command, cause))?;
    forwarding.to(Some(&child));
    let ending = child.wait().context("cannot wait for the program")?;
    let status = process::shell_status(ending);
    let ending = process::signal_of(ending).map_or(Ending::ExitCode(status.into()), Ending::Signal);
    recorder.write(&Record::Ended(recorder.now(), ending));
    Ok(status)
}
