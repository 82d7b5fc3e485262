//! Runs the job, and outlives the signals that end it.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;
use warpline_system::interruptions::Forwarding;

/// How a job ran.
#[derive(Clone, Debug, Serialize)]
pub struct Job {
    pub command: Vec<String>,
    /// None if a signal ended it, or it never started.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Why it never started.
    pub error: Option<String>,
    pub wall_seconds: f64,
    /// Over all its threads, and the children that it waited for.
    pub cpu_seconds: f64,
}

fn children_cpu_seconds() -> f64 {
    // SAFETY: zeros are a valid value, and the pointer is the output.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// Runs a command to its end, and passes on the signals that come meanwhile.
pub fn run(command: &mut Command) -> Result<Job> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = words.map(|word| word.to_string_lossy().into_owned()).collect();
    let (cpu_before, start) = (children_cpu_seconds(), Instant::now());
    let forwarding = Forwarding::start();
    let (status, error) = match command.spawn() {
        Ok(mut child) => {
            forwarding.to(Some(&child));
            (Some(child.wait().context("cannot wait for the job")?), None)
        }
        Err(error) => (None, Some(error.to_string())),
    };
    Ok(Job {
        command: words,
        exit_code: status.and_then(|status| status.code()),
        signal: status.and_then(|status| status.signal()),
        error,
        wall_seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: children_cpu_seconds() - cpu_before,
    })
}

pub(crate) fn is_running(pid: u32) -> bool {
    // The state follows the name, which may hold anything.
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    !matches!(stat.rsplit(|&byte| byte == b')').next(), None | Some([] | [b' ', b'Z' | b'X', ..]))
}
