//! From symptoms to the one cause behind them. The driver's errors are vague, so most causes are told by other evidence.

use std::path::Path;

use warpline_abi::*;
use warpline_client::loader::DRIVER;

use crate::machine::{CONTROL, DeviceFile, Machine, Platform, UVM};
use crate::probe::{Gpu, Probe};
use crate::report::{Cause, Finding};
use crate::survey::{Survey, VISIBLE, variable};
use crate::version::Version;

/// Where platforms put the driver without always telling the loader.
const HIDING_PLACES: [&str; 6] = [
    "/usr/local/nvidia/lib64",
    "/usr/lib/wsl/lib",
    "/run/opengl-driver/lib",
    "/usr/lib64-nvidia",
    "/usr/lib/x86_64-linux-gnu/nvidia/current",
    "/.singularity.d/libs",
];

const KERNEL_LOG: &str = "look for NVRM and Xid in `sudo dmesg`; a reboot clears most such states";

fn fail(topic: &str, cause: Cause, message: impl Into<String>, fix: impl Into<String>) -> Option<Finding> {
    Some(Finding::failure(topic, cause, message, fix))
}

fn error_text(status: CUresult) -> String {
    format!("{status:?} ({})", describe(status.0).unwrap_or(c"unknown error").to_string_lossy())
}

/// Why the driver offers no GPU, if it offers none.
pub fn of_driver(survey: &Survey) -> Option<Finding> {
    let Some(path) = survey.drivers.first() else { return no_library(survey) };
    let (probe, machine) = (&survey.probe, &survey.machine);
    if let Some(finding) = broken_library(survey, path).or_else(|| unfinished(probe)) {
        return Some(finding);
    }
    if survey.gpus().next().is_some() {
        return None;
    }
    let Some(mut status) = probe.start_error.map(CUresult) else {
        let message = format!("{} is Warpline's CPU driver, and a CPU device is not a GPU", path.display());
        return fail("driver", Cause::CpuChosen, message, "take its folder off the library path");
    };
    if let Some((value, unmasked)) = &survey.mask {
        if !unmasked.gpus.is_empty() {
            return Some(masked(value, unmasked));
        }
        status = unmasked.start_error.map_or(status, CUresult);
    }
    mismatch(survey, path, status)
        .or_else(|| no_hardware(machine))
        .or_else(|| container_without_gpu(machine))
        .or_else(|| no_module(machine))
        .or_else(|| device_files(machine))
        .or_else(|| by_status(survey, status))
}

fn no_library(survey: &Survey) -> Option<Finding> {
    let machine = &survey.machine;
    if let Some(folder) = HIDING_PLACES.iter().find(|folder| machine.path(folder).join(DRIVER).exists()) {
        let message = format!("{DRIVER} is in {folder}, where the loader does not look");
        return fail("driver", Cause::DriverNotOnPath, message, format!("add {folder} to LD_LIBRARY_PATH"));
    }
    if machine.container.is_some() && survey.has_nvml {
        let message = format!("the container was given the library behind nvidia-smi, but not {DRIVER}");
        let fix = "start it with NVIDIA_DRIVER_CAPABILITIES=compute,utility, and list `compute` in any `capabilities`";
        return fail("container", Cause::ContainerWithoutCompute, message, fix);
    }
    no_hardware(machine).or_else(|| match (machine.container, machine.platform) {
        (Some(kind), _) => {
            let message = format!("this {kind} container was not given the driver");
            fail("container", Cause::ContainerWithoutGpu, message, how_to_pass_gpus(kind))
        }
        (None, platform) => {
            let fix = match platform {
                Platform::Windows => "install NVIDIA's graphics driver. The CUDA toolkit is not the driver",
                Platform::Wsl => "install NVIDIA's driver in Windows, not in Linux, and use WSL 2",
                _ => "install NVIDIA's driver from your distribution, and reboot. The CUDA toolkit is not the driver",
            };
            fail("driver", Cause::DriverNotInstalled, format!("there is no {DRIVER}"), fix)
        }
    })
}

fn broken_library(survey: &Survey, path: &Path) -> Option<Finding> {
    let (shown, probe) = (path.display(), &survey.probe);
    let instead = |otherwise: &str| match survey.drivers.get(1) {
        Some(next) => format!("remove it, or take its folder off the library path, so that {} loads", next.display()),
        None => otherwise.into(),
    };
    if path.metadata().is_ok_and(|file| file.len() == 0) {
        let message = format!("{shown} is empty, as in an image that was built or saved with a GPU attached");
        let fix = instead("delete the empty libcuda* and libnvidia* files from the image, and start it with a GPU");
        return fail("driver", Cause::DriverIsEmpty, message, fix);
    }
    if let Some(error) = &probe.load_error {
        return fail("driver", Cause::DriverDoesNotLoad, error, instead("reinstall the driver"));
    }
    let in_stubs = path.canonicalize().is_ok_and(|file| file.parent().is_some_and(|folder| folder.ends_with("stubs")));
    if probe.start_error.is_some_and(|status| status == CUDA_ERROR_STUB_LIBRARY.0 || in_stubs) {
        let message = format!("{shown} is the toolkit's stub, which is only for linking");
        return fail(
            "driver",
            Cause::DriverIsStub,
            message,
            instead("take it off the library path, and install the driver"),
        );
    }
    None
}

fn unfinished(probe: &Probe) -> Option<Finding> {
    let step = probe.unfinished.as_ref()?;
    match &probe.crash {
        None => fail("driver", Cause::DriverHangs, format!("the driver hangs while {step}"), KERNEL_LOG),
        Some(how) => {
            let fix = "unset LD_PRELOAD if it is set, or else reinstall the driver";
            fail("driver", Cause::DriverCrashes, format!("the driver crashes while {step}: {how}"), fix)
        }
    }
}

fn masked(value: &str, unmasked: &Probe) -> Finding {
    let first = value.split(',').next().unwrap_or_default().trim();
    if ["", "-1", "none", "void", "nodevfiles"].contains(&first.to_lowercase().as_str()) {
        let message = format!("{VISIBLE}={value:?} hides every GPU, and there would be {}", unmasked.gpus.len());
        let fix = "unset it. If a scheduler set it, ask the scheduler for a GPU";
        return Finding::failure("environment", Cause::DevicesHidden, message, fix);
    }
    let repeated = value.split(',').skip(1).any(|entry| entry.trim() == first);
    misnamed(value, if repeated { value } else { first }, unmasked)
}

/// `CUDA_VISIBLE_DEVICES` has an entry that the driver does not accept, and so ignores with all that follow.
pub fn misnamed(value: &str, entry: &str, unmasked: &Probe) -> Finding {
    let valid = match unmasked.gpus.len() {
        0 | 1 => "the only GPU is 0".into(),
        count => format!("the GPUs are 0 to {}", count - 1),
    };
    let message = format!("{VISIBLE}={value:?} stops at {entry:?}: {valid}");
    let fix =
        "unset it, or list numbers or UUIDs from `nvidia-smi -L`, once each, with commas and no quotes or brackets";
    Finding::failure("environment", Cause::DevicesMisnamed, message, fix)
}

/// The library and the module must be of one release, except that a `compat` library may be later.
fn mismatch(survey: &Survey, path: &Path, status: CUresult) -> Option<Finding> {
    let file = path.canonicalize().ok()?;
    let versions = survey.driver.version.as_ref().zip(survey.driver.kernel_module.as_ref());
    let pair = match versions {
        Some((library, module)) => format!("{} is {library}, and the kernel module is {module}", path.display()),
        None => format!("{} does not suit the kernel module", path.display()),
    };
    let reported = [CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE].contains(&status);
    let remove = "uninstall cuda-compat, or take its folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d";
    if !file.iter().any(|part| part.to_string_lossy().contains("compat")) {
        let fix = match survey.machine.container {
            Some(_) => "remove the driver's libraries from the image, or restart the container after a driver upgrade",
            None => "reboot, if the driver was upgraded. If that does not help, two drivers are installed: remove one",
        };
        fail("driver", Cause::DriverMismatch, pair, fix).filter(|_| reported || versions.is_some_and(|(a, b)| a != b))
    } else if versions.is_some_and(|(library, module)| library < module) {
        fail("driver", Cause::CompatTooOld, format!("{pair}: a compatibility library must not be older"), remove)
    } else {
        let message = format!("{pair}: forward compatibility needs a data-centre GPU and a supported driver branch");
        fail("driver", Cause::CompatUnsupported, message, format!("upgrade the driver, or {remove}"))
            .filter(|_| reported)
    }
}

fn no_hardware(machine: &Machine) -> Option<Finding> {
    let fix = "use a machine with one. In a virtual machine, attach it; on a laptop, enable it in the firmware";
    fail("hardware", Cause::NoGpu, "there is no NVIDIA GPU on the PCI bus", fix)
        .filter(|_| machine.platform == Platform::Usual && machine.cards.as_ref().is_some_and(Vec::is_empty))
}

fn how_to_pass_gpus(container: &str) -> &'static str {
    match container {
        "Kubernetes" => "request `nvidia.com/gpu: 1` in the pod's limits, with the `nvidia` runtime class",
        "Apptainer" => "start it with --nv",
        "Podman" => "start it with `--device nvidia.com/gpu=all`",
        "Docker" => "start it with `--gpus all`, which needs NVIDIA's container toolkit on the host",
        _ => "give it the /dev/nvidia* files and the host's driver libraries",
    }
}

fn container_without_gpu(machine: &Machine) -> Option<Finding> {
    let kind = machine.container.filter(|_| machine.platform == Platform::Usual)?;
    fail(
        "container",
        Cause::ContainerWithoutGpu,
        format!("this {kind} container was given no GPU"),
        how_to_pass_gpus(kind),
    )
    .filter(|_| machine.gpu_files().next().is_none())
}

fn no_module(machine: &Machine) -> Option<Finding> {
    const TOPIC: &str = "kernel module";
    let claimed_by = |module: &str| machine.cards.iter().flatten().any(|card| card.module.as_deref() == Some(module));
    if machine.platform != Platform::Usual || claimed_by("nvidia") {
        None
    } else if claimed_by("vfio-pci") {
        let fix = "use it from the virtual machine, or unbind it from vfio-pci";
        fail(TOPIC, Cause::Passthrough, "vfio-pci holds the GPU for a virtual machine", fix)
    } else if machine.module_loaded || machine.device_file(CONTROL).is_some_and(|file| file.error.is_none()) {
        None
    } else if machine.module_built() == Some(false) {
        let fix = "install this kernel's headers, run `sudo dkms autoinstall`, and reboot";
        fail(TOPIC, Cause::ModuleNotLoaded, "NVIDIA's module is not built for the running kernel", fix)
    } else if machine.secure_boot() {
        let message = "NVIDIA's module is not loaded, and Secure Boot is on, which refuses modules that are not signed";
        fail(TOPIC, Cause::SecureBoot, message, "install a signed module, or enrol its key with `mokutil --import`")
    } else if claimed_by("nouveau") {
        let fix = "put `blacklist nouveau` in /etc/modprobe.d, rebuild the initramfs, and reboot";
        fail(TOPIC, Cause::Nouveau, "nouveau holds the GPU, and it has no CUDA", fix)
    } else {
        let fix = "run `sudo modprobe nvidia`; if that fails, `sudo dmesg` says why";
        fail(TOPIC, Cause::ModuleNotLoaded, "NVIDIA's module is not loaded", fix)
    }
}

fn device_files(machine: &Machine) -> Option<Finding> {
    const TOPIC: &str = "device files";
    if machine.platform != Platform::Usual {
        return None;
    }
    let errno = |file: &DeviceFile| file.error.as_ref()?.raw_os_error();
    // A container may see the files of GPUs that are not its own, so one that can be used is enough.
    let gpus = machine.gpu_files().take(usize::from(machine.gpu_files().all(|file| file.error.is_some())));
    let needed: Vec<_> = [CONTROL, UVM].into_iter().filter_map(|name| machine.device_file(name)).chain(gpus).collect();
    let refused = |number| needed.iter().find(|file| errno(file) == Some(number)).map(|file| &file.name);
    let on_host = if machine.container.is_some() { " on the host, and restart the container" } else { "" };
    if let Some(name) = refused(libc::EPERM) {
        let message =
            format!("a control group forbids {name}, as after `systemctl daemon-reload` on a container's host");
        let fix =
            "restart the container, and name the /dev/nvidia* files with --device. Under a scheduler, ask for a GPU";
        fail(TOPIC, Cause::DeviceCgroup, message, fix)
    } else if let Some(name) = refused(libc::EACCES) {
        let fix = match machine.group_of(name).filter(|group| group != "root") {
            Some(group) => format!("join the group {group} (`sudo usermod -aG {group} $USER`), and log in again"),
            None => "have its mode set to 0666 (NVreg_DeviceFileMode), or check SELinux's log".into(),
        };
        fail(TOPIC, Cause::DevicePermissions, format!("this user may not open {name}"), fix)
    } else if machine.device_file(CONTROL).is_none() || machine.gpu_files().next().is_none() {
        let fix = format!("run `sudo nvidia-smi` once{on_host}; installing nvidia-modprobe makes that needless");
        fail(TOPIC, Cause::DeviceFilesMissing, format!("{CONTROL} or /dev/nvidia0 is missing"), fix)
    } else if machine.device_file(UVM).is_none_or(|file| matches!(errno(file), Some(libc::ENXIO | libc::ENODEV))) {
        let message = format!("{UVM} or its module is missing: nvidia-smi works without it, but CUDA does not");
        fail(TOPIC, Cause::UvmMissing, message, format!("run `sudo nvidia-modprobe -u -c 0`{on_host}"))
    } else {
        None
    }
}

fn by_status(survey: &Survey, status: CUresult) -> Option<Finding> {
    let (machine, text) = (&survey.machine, error_text(status));
    let uvm_fails = machine.device_file(UVM).is_some_and(|file| file.error.is_some());
    match status {
        CUDA_ERROR_SYSTEM_NOT_READY => {
            let fix =
                "install the nvidia-fabricmanager of the driver's very version on the host, and start its service";
            fail("driver", Cause::FabricManager, format!("the GPUs' NVSwitch fabric is not set up: {text}"), fix)
        }
        CUDA_ERROR_MPS_CONNECTION_FAILED => {
            let fix = "start nvidia-cuda-mps-control, or unset CUDA_MPS_PIPE_DIRECTORY and remove /tmp/nvidia-mps";
            fail("driver", Cause::MpsUnreachable, format!("the MPS daemon does not answer: {text}"), fix)
        }
        _ if survey.probe.mig_without_instances => {
            let fix =
                "create an instance with `nvidia-smi mig -cgi PROFILE -C`, or leave the mode with `nvidia-smi -mig 0`";
            fail(
                "driver",
                Cause::MigWithoutInstances,
                "the GPU is in MIG mode, and has no instance for this process",
                fix,
            )
        }
        CUDA_ERROR_UNKNOWN if uvm_fails || machine.has_slept() => {
            let message = format!("the module nvidia_uvm seems stuck, as it often is after a suspend: {text}");
            let fix = "end all CUDA programs, and run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`";
            fail("kernel module", Cause::UvmStuck, message, fix)
        }
        CUDA_ERROR_OUT_OF_MEMORY => {
            let fix = "lift any limit on address space (`ulimit -v unlimited`), of which CUDA reserves a great deal";
            fail("driver", Cause::OutOfMemory, format!("the driver does not start: {text}"), fix)
        }
        _ => fail("driver", Cause::DriverError, format!("the driver does not start: {text}"), KERNEL_LOG),
    }
}

/// Why a GPU did not pass its trial, if it did not.
pub fn of_gpu(gpu: &Gpu) -> Option<Finding> {
    let (fault, topic) = (gpu.fault.as_ref()?, &format!("GPU {}", gpu.index));
    let Some(status) = fault.error.map(CUresult) else {
        let message = format!("{} ran a kernel and gave a wrong result", gpu.name);
        return fail(topic, Cause::WrongResult, message, "take it out of service, and look at `nvidia-smi -q -d ECC`");
    };
    let (cause, fix) = match (status, CUcomputemode(gpu.compute_mode)) {
        (_, CU_COMPUTEMODE_PROHIBITED) => {
            (Cause::ComputeMode, "its compute mode is PROHIBITED: `sudo nvidia-smi -c DEFAULT`")
        }
        (CUDA_ERROR_DEVICE_UNAVAILABLE | CUDA_ERROR_INVALID_DEVICE, CU_COMPUTEMODE_EXCLUSIVE_PROCESS) => {
            (Cause::ComputeMode, "another process holds it in exclusive mode: wait, or `sudo nvidia-smi -c DEFAULT`")
        }
        (CUDA_ERROR_OUT_OF_MEMORY, _) => (Cause::OutOfMemory, "`nvidia-smi` lists the processes that fill its memory"),
        (CUDA_ERROR_JIT_COMPILATION_DISABLED, _) => (Cause::NoPtxCompiler, "unset CUDA_DISABLE_PTX_JIT"),
        (CUDA_ERROR_JIT_COMPILER_NOT_FOUND, _) => {
            (Cause::NoPtxCompiler, "put the driver's libnvidia-ptxjitcompiler.so.1 beside libcuda.so.1")
        }
        _ => (Cause::DriverError, KERNEL_LOG),
    };
    fail(topic, cause, format!("{} fails while {}: {}", gpu.name, fault.step, error_text(status)), fix)
}

/// Whether the driver is too old for a runtime. Within a major version, any driver will do since CUDA 11.
pub fn of_runtime(topic: &str, runtime: &Version, survey: &Survey) -> Option<Finding> {
    let cuda = survey.driver.cuda.as_ref()?;
    let needed = if runtime.part(0) >= 11 { &Version::new(runtime.part(0), 0) } else { runtime };
    let message = format!("it is built for CUDA {runtime}, and the driver supports only {cuda}");
    let fix = format!("upgrade the driver to one for CUDA {needed}, or use a build for CUDA {}", cuda.part(0));
    fail(topic, Cause::DriverTooOld, message, fix).filter(|_| cuda < needed)
}

/// A variable that keeps a framework off the GPU.
pub fn of_platforms(topic: &str, names: &[&str]) -> Option<Finding> {
    names.iter().find_map(|name| {
        let value = variable(name).filter(|value| value.trim().to_lowercase().starts_with("cpu"))?;
        fail(topic, Cause::CpuChosen, format!("{name}={value} keeps it on the CPU"), format!("unset {name}"))
    })
}
