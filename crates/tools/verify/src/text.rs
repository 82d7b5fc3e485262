//! The report for people.

use std::fmt::{self, Display};

use warpline_input::Size;
use warpline_names::{counted, printable, shortened};

use crate::contention::Contention;
use crate::report::{Copies, Device, Outcome, Report};

const SHOWN: usize = 5;
const NAME_WIDTH: usize = 90;

fn row(formatter: &mut fmt::Formatter, label: &str, text: impl AsRef<str>) -> fmt::Result {
    writeln!(formatter, "  {label:<12}{}", printable(text.as_ref()))
}

impl Display for Copies {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} in {}", Size(self.bytes), counted(self.count, "copy", "copies"))
    }
}

impl Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.is_gpu {
            true => row(formatter, "GPU", format!("{} ({})", self.name, self.uuid))?,
            false => row(formatter, "not a GPU", &self.name)?,
        }
        let kernels = counted(self.kernels, "kernel", "kernels");
        let graphs = counted(self.graph_launches, "graph launch", "graph launches");
        row(formatter, "  work", format!("{kernels}, {graphs}, busy for {:.2} s", self.busy_seconds))?;
        let it = self.transfers;
        row(
            formatter,
            "  transfers",
            format!("{} to it, {} from it, {} within it", it.to_device, it.to_host, it.on_device),
        )?;
        let shared = match self.contention {
            None if !self.is_gpu => return Ok(()),
            None => "unknown: NVML did not say, or the job was too short".into(),
            Some(Contention { other_processes: 0, .. }) => "no other process".into(),
            Some(Contention { other_processes, samples, shared_samples }) => {
                let others = counted(other_processes as u64, "other process", "other processes");
                format!("up to {others}, for {}% of the time", (100 * shared_samples).div_ceil(samples))
            }
        };
        row(formatter, "  shared by", shared)
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (job, share) = (&self.job, self.share());
        writeln!(formatter, "warpline verify:")?;
        row(formatter, "run", format!("{:.2} s, with {:.2} s of CPU time", job.wall_seconds, job.cpu_seconds))?;
        row(formatter, "GPU time", format!("{:.2} s, {share} of the run", self.gpu_seconds))?;
        row(formatter, "processes", format!("{} called CUDA", self.processes.len()))?;
        for process in self.processes.iter().filter(|process| process.still_running).take(SHOWN) {
            row(formatter, "", format!("{} ({}) is still running, and counts until now", process.pid, process.name))?;
        }
        self.devices.iter().try_for_each(|device| device.fmt(formatter))?;
        for (index, kernel) in self.kernel_names.iter().take(SHOWN).enumerate() {
            let name = shortened(&kernel.name, NAME_WIDTH);
            row(formatter, if index == 0 { "kernels" } else { "" }, format!("{} x {name}", kernel.launches))?;
        }
        if let Some(more @ 1..) = self.kernel_names.len().checked_sub(SHOWN) {
            row(formatter, "", format!("and {more} more"))?;
        }
        if let Some(check) = &self.baseline {
            check.ok.then(|| row(formatter, "baseline", "matches")).transpose()?;
            check.drift().try_for_each(|comparison| row(formatter, "drift", comparison.to_string()))?;
        }
        for finding in &self.diagnosis {
            row(formatter, "doctor", &finding.message)?;
            finding.fix.iter().try_for_each(|fix| row(formatter, "", format!("Fix: {fix}")))?;
        }
        let verdict = if self.outcome == Outcome::Passed { "PASSED" } else { "FAILED" };
        write!(formatter, "{verdict}: {}", printable(&self.reason))
    }
}
