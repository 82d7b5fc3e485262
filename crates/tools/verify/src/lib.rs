//! Runs a job and judges whether it used a GPU. Internal to Warpline.
//!
//! The counting is done by the driver layer, in each of the job's processes. Here its totals become a [`Report`].

mod contention;
mod job;
mod junit;
mod report;
mod text;

use std::process::Command;

use anyhow::{Context, Result};
pub use report::{Outcome, Report};
use warpline_doctor::Doctor;
use warpline_doctor::baseline::Check;
use warpline_input::Percent;
use warpline_usage::Usage;

use crate::contention::Monitor;

/// Runs a command that is already under the layer. It passes if GPUs are busy for `min_gpu_time` of its run.
pub fn verify(mut command: Command, min_gpu_time: Percent, baseline: Option<Check>, doctor: &Doctor) -> Result<Report> {
    // A file on a disk would be written back all the time, and jobs empty their temporary folders.
    let named = |folder| tempfile::Builder::new().prefix(".warpline-verify-").tempfile_in(folder);
    let create = |folder| named(folder).and_then(|file| Ok((Usage::create(file.as_file())?, file)));
    let (usage, file) = create("/dev/shm".into())
        .or_else(|_| create(std::env::temp_dir()))
        .context("cannot make a file in /dev/shm or the temporary folder")?;
    command.env(warpline_usage::VARIABLE, file.path());

    let monitor = Monitor::start(usage);
    let job = job::run(&mut command)?;
    let mut report = Report::new(job, usage, &monitor.finish(), min_gpu_time, baseline);
    if report.outcome == Outcome::GpuNotUsed && report.kernels == 0 {
        // The verdict stands even if the reason cannot be had.
        let examination = doctor.examine(&[] as &[&str]).map(|examination| examination.findings);
        report.diagnosis = examination.into_iter().flatten().filter(|finding| finding.cause.is_some()).collect();
    }
    Ok(report)
}
