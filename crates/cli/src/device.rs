//! The flags that say where a program runs.

use std::process::Command;

use anyhow::{Result, anyhow, bail, ensure};
use warpline_client::choice::{self, DeviceChoice, GpuDriver};
use warpline_client::loader::{DRIVER, SharedLibrary};
use warpline_device::Settings;

use crate::libraries::{self, Libraries};

/// What is left out comes from the environment.
#[derive(clap::Args, Default)]
pub struct Device {
    /// auto, cpu or gpu [default: auto, which is a GPU if there is one]
    #[arg(long)]
    device: Option<DeviceChoice>,

    /// Provide this many CPU devices [default: 1]
    #[arg(long, value_name = "N")]
    devices: Option<String>,

    /// Give them the limits of this architecture, such as sm_80 or sm_120 [default: sm_90]
    #[arg(long)]
    arch: Option<String>,

    /// Run streams, blocks, warps and lanes in an order that follows from this number
    #[arg(long, value_name = "SEED")]
    shuffle: Option<String>,

    /// Whose cuBLAS, cuDNN, cuFFT, cuRAND and NCCL to use on a GPU [default: those that the program came with]
    #[arg(long)]
    libraries: Option<Libraries>,
}

/// The flag of a command that uses a device itself.
#[derive(clap::Args)]
pub struct Choice {
    /// auto, cpu or gpu [default: auto, which is a GPU if there is one]
    #[arg(long, global = true)]
    device: Option<DeviceChoice>,
}

impl Choice {
    /// Loads the toolkit's driver. That reads the environment, so the command starts again if it must change.
    pub fn use_here(&self) -> Result<()> {
        let inherited = DeviceChoice::from_environment();
        if let Some(choice) = self.device.filter(|choice| inherited.as_ref().ok() != Some(choice)) {
            let mut command = Command::new(std::env::current_exe()?);
            choice.pass_to(command.args(std::env::args_os().skip(1)));
            return Err(warpline_system::process::replace(&mut command, None).into());
        }
        if inherited? == DeviceChoice::Gpu {
            GpuDriver::open().and_then(|driver| driver.start()).map_err(choice::Error::NoGpu)?;
        }
        SharedLibrary::open(&crate::toolkit()?.libraries().join(DRIVER)).map(drop).map_err(|message| anyhow!(message))
    }
}

impl Device {
    /// The flags given that describe CPU devices: each with the variable that carries it, and its value.
    fn cpu_flags(&self) -> impl Iterator<Item = (&str, &str, &String)> {
        [
            ("--devices", "WARPLINE_CPU_DEVICES", &self.devices),
            ("--arch", "WARPLINE_ARCH", &self.arch),
            ("--shuffle", "WARPLINE_SHUFFLE", &self.shuffle),
        ]
        .into_iter()
        .filter_map(|(flag, variable, value)| Some((flag, variable, value.as_ref()?)))
    }

    /// The same flags, for a command that works only on the CPU.
    pub fn on_cpu(self, command: &str) -> Result<Self> {
        if self.device == Some(DeviceChoice::Gpu) {
            bail!("`warpline {command}` runs programs on the CPU, so it cannot go with --device gpu");
        }
        Ok(Self { device: Some(DeviceChoice::Cpu), ..self })
    }

    fn choice(&self) -> Result<DeviceChoice> {
        match (self.device, self.cpu_flags().next()) {
            (Some(DeviceChoice::Gpu), Some((flag, ..))) => {
                bail!("{flag} describes CPU devices, so it cannot go with --device gpu")
            }
            (_, Some(_)) => Ok(DeviceChoice::Cpu),
            (Some(choice), None) => Ok(choice),
            (None, None) => Ok(DeviceChoice::from_environment()?),
        }
    }

    fn cpu_settings(&self) -> Result<Settings> {
        let flag =
            |name: &str| self.cpu_flags().find(|(_, variable, _)| *variable == name).map(|(.., value)| value.clone());
        Settings::read(|name| flag(name).or_else(|| std::env::var(name).ok())).map_err(|message| {
            anyhow!(self.cpu_flags().fold(message, |message, (flag, variable, _)| message.replace(variable, flag)))
        })
    }

    /// The architecture of the device that a program would run on, such as 90.
    pub fn architecture(&self) -> Result<u32> {
        let cpu = self.cpu_settings()?.architecture.sm;
        let gpu = || GpuDriver::open().and_then(|driver| driver.start().and_then(|()| driver.architecture()));
        Ok(match self.choice()? {
            DeviceChoice::Auto => gpu().unwrap_or(cpu),
            DeviceChoice::Cpu => cpu,
            DeviceChoice::Gpu => gpu().map_err(choice::Error::NoGpu)?,
        })
    }

    /// Makes a command run there.
    pub fn prepare(&self, command: &mut Command) -> Result<()> {
        self.cpu_settings()?;
        command.envs(self.cpu_flags().map(|(_, variable, value)| (variable, value)));
        let (lib64, choice) = (crate::toolkit()?.libraries(), self.choice()?);
        if cfg!(windows) {
            // A DLL beside a program always wins, and nothing can be preloaded.
            ensure!(self.libraries.is_none(), "--libraries is not supported on Windows: order PATH instead");
            return Ok(warpline_client::prepare(command, &lib64, choice)?);
        }
        if choice == DeviceChoice::Cpu || GpuDriver::open().is_err() {
            ensure!(
                self.libraries != Some(Libraries::Nvidia),
                "NVIDIA's libraries need a GPU, and this runs on the CPU"
            );
            crate::ptxas::offer(command, &crate::toolkit()?);
            crate::pytorch::prepare_extensions(command, &crate::toolkit()?);
            warpline_client::prepare(command, &lib64, choice)?;
            return crate::preload::everything(command, &lib64);
        }
        warpline_client::prepare(command, &libraries::core(&lib64), choice)?;
        self.libraries.map_or(Ok(()), |libraries| libraries.prefer(command, &lib64))
    }

    /// Makes a command run there under the driver layer. On a GPU it keeps the CUDA libraries that it came with.
    #[cfg(target_os = "linux")]
    pub fn prepare_under_layer(&self, command: &mut Command) -> Result<()> {
        match (self.choice()?, GpuDriver::open()) {
            (DeviceChoice::Cpu, _) | (_, Err(choice::NoGpu::NotInstalled | choice::NoGpu::NotLoadable(_))) => {
                self.prepare(command)?
            }
            (DeviceChoice::Gpu, Ok(driver)) => {
                driver.start().map_err(choice::Error::NoGpu)?;
                DeviceChoice::Gpu.pass_to(command);
            }
            (choice, _) => choice.pass_to(command),
        }
        let lib64 = crate::toolkit()?.libraries();
        warpline_client::put_under_layer(command, &lib64)?;
        self.libraries.map_or(Ok(()), |libraries| libraries.prefer(command, &lib64))
    }
}
