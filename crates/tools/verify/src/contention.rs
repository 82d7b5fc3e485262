//! Watches, through NVML, for other processes on the job's GPUs.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::Serialize;
use warpline_client::nvml::Nvml;
use warpline_system::sync::Mutex;
use warpline_usage::Usage;

use crate::job::is_running;

const PERIOD: Duration = Duration::from_millis(100);

/// Who else was on one GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Contention {
    /// The most that were there at once.
    pub other_processes: usize,
    /// How often the GPU was looked at, and how often it had others.
    pub samples: u64,
    pub shared_samples: u64,
}

type Findings = Mutex<HashMap<String, Contention>>;

/// A thread that ends by itself once this is gone. It is never waited for, since NVML hangs with a broken GPU.
pub struct Monitor(Arc<Findings>);

impl Monitor {
    pub fn start(usage: &'static Usage) -> Self {
        let findings = Arc::default();
        let weak = Arc::downgrade(&findings);
        std::thread::spawn(move || watch(usage, &weak));
        Self(findings)
    }

    /// By UUID, for the GPUs that NVML knows.
    pub fn finish(self) -> HashMap<String, Contention> {
        self.0.lock().clone()
    }
}

fn watch(usage: &Usage, findings: &Weak<Findings>) -> Option<()> {
    let nvml = Nvml::open()?;
    let mut previous = HashMap::new();
    loop {
        let own = || usage.processes.iter().map(|process| process.pid.load(Ordering::Relaxed));
        for uuid in usage.devices.iter().map(|device| usage.text(&device.uuid)) {
            let Some(listed) = nvml.gpu(&uuid).and_then(|gpu| gpu.processes()) else { continue };
            let listed: Vec<_> = listed.iter().map(|process| process.pid).collect();
            let now = others(&listed, &own().collect(), || own().filter(|&pid| is_running(pid)).count());
            // One of the job's own may still be listed just after its end, so others must be seen twice running.
            let Some(before) = previous.insert(uuid.clone(), now) else { continue };
            let findings = findings.upgrade()?;
            let mut findings = findings.lock();
            let contention = findings.entry(uuid).or_default();
            contention.other_processes = contention.other_processes.max(now.min(before));
            contention.samples += 1;
            contention.shared_samples += u64::from(now.min(before) > 0);
        }
        std::thread::sleep(PERIOD);
        findings.upgrade()?;
    }
}

/// How many of the listed processes are not the job's. In a container NVML may give the host's numbers, and then all
/// that is known is that the job accounts for no more of them than it has running.
fn others(listed: &[u32], own: &HashSet<u32>, running: impl Fn() -> usize) -> usize {
    let strangers = listed.iter().filter(|pid| !own.contains(pid)).count();
    if strangers < listed.len() { strangers } else { strangers.saturating_sub(running()) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_job_is_not_its_own_rival_under_any_numbering() {
        for (listed, expected) in [(&[7, 900][..], 1), (&[7, 8], 0), (&[900, 901], 0), (&[900, 901, 902], 1), (&[], 0)]
        {
            assert_eq!(super::others(listed, &[7, 8].into(), || 2), expected, "{listed:?}");
        }
    }
}
