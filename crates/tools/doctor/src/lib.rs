//! Finds out whether CUDA works on a machine and why not, and compares the machine with a baseline. Internal to Warpline.
//!
//! Evidence comes first: a [`probe`] runs a kernel. Only when that fails are the machine's oddities searched for a
//! cause, since working machines have plenty of them. Drivers and Python run in child processes, as either may hang.

pub mod baseline;
mod binary;
mod causes;
mod child;
mod code;
mod elf;
mod libraries;
mod machine;
pub mod probe;
mod python;
mod report;
mod survey;
mod target;
mod trial;
mod version;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
pub use code::DeviceCode;
pub use report::{Cause, Finding, Report, Status};
pub use target::{Target, interpreter};
pub use version::{Range, Version};
use warpline_client::search::Search;

use crate::probe::Depth;
use crate::survey::Survey;

/// What examines a machine.
pub struct Doctor {
    /// A program that calls [`probe::serve`] when its first argument is [`probe::COMMAND`].
    program: PathBuf,
    /// The toolkit's `lib64`.
    toolkit: Option<PathBuf>,
    /// The folder that holds the machine's `proc`, `sys`, `dev` and `etc`.
    root: PathBuf,
    search: Search,
    timeout: Duration,
}

impl Doctor {
    /// How many seconds a driver or a framework gets to answer, unless the user says otherwise.
    pub const TIMEOUT: u64 = 60;

    /// `program` answers to [`probe::COMMAND`], and `toolkit` is a `lib64`.
    pub fn new(program: PathBuf, toolkit: Option<PathBuf>, timeout: Duration) -> Self {
        let root = std::env::var_os("WARPLINE_SYSROOT").filter(|root| !root.is_empty());
        let root = root.map_or("/".into(), PathBuf::from);
        Self { program, toolkit, search: Search::new(&root), root, timeout }
    }

    /// Examines the machine, then the programs and Python environments in `targets`.
    pub fn examine(&self, targets: &[impl AsRef<Path>]) -> Result<Report> {
        anyhow::ensure!(
            targets.is_empty() || !cfg!(windows),
            "examining programs and Python is not supported on Windows"
        );
        let targets = targets.iter().map(|path| Target::identify(path.as_ref())).collect::<Result<Vec<_>>>()?;
        let survey = Survey::take(self, Depth::Kernel)?;
        let mut report = survey.report(self)?;
        for target in targets {
            report.findings.extend(match target {
                Target::Binary(path) => binary::examine(&path, &self.search, &survey, &mut report.libraries)?,
                Target::Python(path) => python::examine(&path, self, &survey, &mut report.libraries)?,
            });
        }
        report.ok = report.findings.iter().all(|finding| finding.status != Status::Failure);
        Ok(report)
    }
}
