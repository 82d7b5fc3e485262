//! What the environment asks of the devices.

use std::path::PathBuf;

use warpline_input::Size;
use warpline_system::machine;

use crate::architecture::Architecture;
use crate::monitor::Monitor;
use crate::{Catalogue, Error, Result, explain};

/// Which engine runs kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineChoice {
    /// The interpreter starts, and the JIT takes over where it pays.
    Auto,
    /// The JIT, except for kernels that it declines.
    Jit,
    /// The interpreter alone.
    Interpreter,
}

/// The configuration of a [`System`](crate::System).
#[derive(Clone, Debug)]
pub struct Settings {
    /// Worker threads, shared by all devices. Each counts as a multiprocessor.
    pub threads: usize,
    /// Which engine runs kernels.
    pub engine: EngineChoice,
    /// The number of devices.
    pub devices: usize,
    /// The architecture whose limits the devices have.
    pub architecture: &'static Architecture,
    /// Whether the user named that architecture.
    pub is_architecture_chosen: bool,
    /// The memory of each device, in bytes.
    pub memory: u64,
    /// Whether a launch returns only when it has finished.
    pub blocking_launches: bool,
    /// The JIT's code generator.
    pub codegen: PathBuf,
    /// What kernels consult about the C API, if there is one.
    pub catalogue: Option<&'static dyn Catalogue>,
    /// The tool that follows all work, if there is one.
    pub monitor: Option<&'static dyn Monitor>,
    /// The seed from which the order of all work follows, if it is to be varied.
    pub shuffle: Option<u64>,
}

const MAX_THREADS: usize = 1024;
const MAX_DEVICES: usize = 16;
const MAX_MEMORY: u64 = 1 << 40;

impl Default for Settings {
    fn default() -> Self {
        Self {
            // This heeds the affinity mask and the cgroup's quota.
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            engine: EngineChoice::Auto,
            devices: 1,
            architecture: Architecture::find(90).expect("sm_90 is in the table"),
            is_architecture_chosen: false,
            memory: machine::physical_memory(),
            blocking_launches: false,
            codegen: "warpline-codegen".into(),
            catalogue: None,
            monitor: None,
            shuffle: None,
        }
    }
}

impl Settings {
    /// Whether all kernels are interpreted, by one worker, so that one run is like the next.
    pub fn is_serial(&self) -> bool {
        self.monitor.is_some() || self.shuffle.is_some()
    }

    /// Reads the process's environment. A value that makes no sense is explained and refused.
    pub fn from_environment() -> Result<Self> {
        Self::read(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())).map_err(|message| {
            explain!("{message}");
            Error::InvalidValue
        })
    }

    /// Reads variables through `variable`. The error names the one that makes no sense.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        fn set<T>(
            variable: &impl Fn(&str) -> Option<String>,
            field: &mut T,
            name: &str,
            expected: &str,
            parse: impl Fn(&str) -> Option<T>,
        ) -> Result<(), String> {
            if let Some(text) = variable(name).filter(|text| !text.trim().is_empty()) {
                let value = parse(&text.trim().to_ascii_lowercase());
                *field = value.ok_or_else(|| format!("{name} is {text:?}, but must be {expected}"))?;
            }
            Ok(())
        }
        let count = |most| move |text: &str| text.parse().ok().filter(|count| (1..=most).contains(count));
        let names: Vec<_> = Architecture::all().iter().map(|architecture| format!("sm_{}", architecture.sm)).collect();

        let mut it = Self::default();
        set(&variable, &mut it.threads, "WARPLINE_THREADS", &format!("1 to {MAX_THREADS}"), count(MAX_THREADS))?;
        set(&variable, &mut it.devices, "WARPLINE_CPU_DEVICES", &format!("1 to {MAX_DEVICES}"), count(MAX_DEVICES))?;
        set(&variable, &mut it.memory, "WARPLINE_MEMORY", "a size up to 1T, such as 512M or 8G", |text| {
            text.parse().ok().map(|Size(bytes)| bytes).filter(|bytes| (1..=MAX_MEMORY).contains(bytes))
        })?;
        set(&variable, &mut it.engine, "WARPLINE_ENGINE", "auto, jit or interpreter", |text| match text {
            "auto" => Some(EngineChoice::Auto),
            "jit" => Some(EngineChoice::Jit),
            "interpreter" => Some(EngineChoice::Interpreter),
            _ => None,
        })?;
        set(&variable, &mut it.architecture, "WARPLINE_ARCH", &format!("one of {}", names.join(", ")), |text| {
            Architecture::find(text.strip_prefix("sm_")?.trim_end_matches('a').parse().ok()?).ok()
        })?;
        it.is_architecture_chosen = variable("WARPLINE_ARCH").is_some_and(|text| !text.trim().is_empty());
        set(&variable, &mut it.shuffle, "WARPLINE_SHUFFLE", "a whole number", |text| text.parse().ok().map(Some))?;
        it.blocking_launches = variable("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1");
        if let Some(list) = variable("CUDA_VISIBLE_DEVICES") {
            // The devices are alike, so only their number matters. The list ends at its first invalid entry.
            let valid = |entry: &&str| entry.trim().parse().is_ok_and(|ordinal: usize| ordinal < it.devices);
            it.devices = list.split(',').take_while(valid).count().min(it.devices);
        }
        Ok(it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Settings, String> {
        Settings::read(|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn values_are_read_in_any_case() {
        let it =
            read(&[("WARPLINE_ENGINE", " JIT"), ("WARPLINE_MEMORY", "1.5GiB"), ("WARPLINE_ARCH", "SM_80")]).unwrap();
        assert_eq!((it.engine, it.memory, it.architecture.sm), (EngineChoice::Jit, 3 << 29, 80));
    }

    #[test]
    fn nonsense_names_the_variable() {
        for pair in [
            ("WARPLINE_THREADS", "0"),
            ("WARPLINE_ENGINE", "gpu"),
            ("WARPLINE_MEMORY", "9x"),
            ("WARPLINE_ARCH", "sm_1"),
        ] {
            assert!(read(&[pair]).unwrap_err().starts_with(pair.0));
        }
    }

    #[test]
    fn the_visible_list_ends_at_an_invalid_entry() {
        for (list, count) in [("", 0), ("-1", 0), ("2,0", 2), ("1,7,0", 1)] {
            assert_eq!(read(&[("WARPLINE_CPU_DEVICES", "3"), ("CUDA_VISIBLE_DEVICES", list)]).unwrap().devices, count);
        }
    }
}
