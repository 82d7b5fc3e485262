//! What all devices of a process share.

use std::sync::Arc;

use warpline_system::process;

use crate::engine::Compiler;
use crate::graph::Captures;
use crate::memory::{Memory, Pools};
use crate::monitor::{Monitor, Notice, Party};
use crate::schedule::{Pool, Serial, Shuffle};
use crate::{Error, Result, Settings, explain};

/// The CPU devices of a process.
pub struct System {
    settings: Settings,
    memory: Arc<Memory>,
    pools: Pools,
    pub(crate) captures: Captures,
    pub(crate) pool: Pool,
    pub(crate) callbacks: Serial,
    pub(crate) compiler: Compiler,
}

impl System {
    /// Makes a system. It is never dropped, because programs go on using CUDA in their static destructors.
    pub fn start(settings: Settings) -> Result<&'static Self> {
        if settings.devices == 0 {
            return Err(Error::NoDevice);
        }
        let memory = Memory::new(&settings).inspect_err(|_| explain!("cannot reserve addresses for device memory"))?;
        let memory = Arc::new(memory);
        process::watch_for_fork();
        settings.shuffle.inspect(|&seed| Shuffle::start(seed));
        let system = Box::leak(Box::new(Self {
            pools: Pools::new(memory.clone()),
            memory,
            captures: Captures::default(),
            pool: Pool::new(if settings.is_serial() { 1 } else { settings.threads }),
            callbacks: Serial::new("warpline-host"),
            compiler: Compiler::new(&settings),
            settings,
        }));
        system.pool.start().map_err(|error| {
            explain!("cannot start a worker thread: {error}");
            Error::OperatingSystem
        })?;
        Ok(system)
    }

    /// Its configuration.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The tool that follows its work, if there is one.
    #[inline]
    pub(crate) fn monitor(&self) -> Option<&'static dyn Monitor> {
        self.settings.monitor
    }

    /// Tells a monitor that what `after` does from now on follows all that `before` holds.
    #[inline]
    pub(crate) fn order(&self, before: Party, after: Party) {
        self.memory.tell(|| Notice::Ordered(before, after));
    }

    /// The memory of all its devices.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// Its stream-ordered memory.
    pub fn pools(&self) -> &Pools {
        &self.pools
    }

    /// Has the thread that runs host functions call `function`, outside any stream.
    pub fn call_later(&'static self, function: impl FnOnce() + Send + 'static) {
        self.callbacks.push(function);
    }

    /// The multiprocessors of each device: one for each worker, so that a grid sized by them fills the machine.
    pub fn multiprocessors(&self) -> u32 {
        self.settings.threads as u32
    }
}
