//! What a library needs to know of a device to choose its kernels.

use warpline_abi::*;
use warpline_client::{Device, Result};
use warpline_system::sync::Mutex;

/// With this set to 1, the CPU device runs the kernels that a GPU of its architecture would, so that they can be tested.
const GPU_KERNELS: &str = "WARPLINE_GPU_KERNELS";

/// One device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Whether it runs the kernels that are tuned for GPUs.
    pub is_gpu: bool,
    /// Its workers for native code. A GPU has none, and nor has a CPU device that a tool is watching.
    pub workers: u64,
    /// Such as 90 for `sm_90`.
    pub architecture: u32,
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
}

impl Target {
    /// Asks the driver, once for each device.
    pub fn of(device: Device) -> Result<Self> {
        static KNOWN: Mutex<Vec<(Device, Target)>> = Mutex::new(Vec::new());
        let known = &mut *KNOWN.lock();
        if let Some(&(_, target)) = known.iter().find(|(other, _)| *other == device) {
            return Ok(target);
        }
        let attribute = |which| device.attribute(which).map(|value| value as u32);
        let is_gpu = !device.identity()?.is_cpu() || std::env::var_os(GPU_KERNELS).is_some_and(|value| value == "1");
        let target = Self {
            is_gpu,
            workers: if is_gpu { 0 } else { attribute(CPU_NATIVE_WORKERS)?.into() },
            architecture: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        };
        known.push((device, target));
        Ok(target)
    }
}
