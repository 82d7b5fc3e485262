//! A kernel in a context, and what the application can set about it.

use std::borrow::Cow;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::variables::Variables;
use super::{Code, Kernel, Module};
use crate::architecture::{DEFAULT_SHARED_BYTES, MAX_BLOCK_THREADS, PORTABLE_CLUSTER_BLOCKS};
use crate::{Context, Error, Id, Result, require};

/// Something about a kernel that the application may set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The most dynamic shared memory that a launch may ask for.
    MaxDynamicShared,
    /// The x size of its clusters.
    ClusterWidth,
    /// The y size of its clusters.
    ClusterHeight,
    /// The z size of its clusters.
    ClusterDepth,
    /// Whether clusters may be larger than every GPU allows.
    NonPortableCluster,
    /// A hint for a GPU, which is only remembered.
    Carveout,
    /// Another such hint.
    ClusterPolicy,
}

const UNSET: i32 = i32::MIN;

pub struct Settings([AtomicI32; 7]);

impl Default for Settings {
    fn default() -> Self {
        Self([const { AtomicI32::new(UNSET) }; 7])
    }
}

impl Settings {
    pub fn get(&self, setting: Setting) -> Option<i32> {
        Some(self.0[setting as usize].load(Ordering::Relaxed)).filter(|&value| value != UNSET)
    }

    pub fn set(&self, kernel: &Kernel, setting: Setting, value: i32) -> Result<()> {
        let allowed = match setting {
            Setting::MaxDynamicShared => {
                0..=(kernel.system().settings().architecture.shared_per_block() - kernel.static_shared()?) as i32
            }
            Setting::ClusterWidth | Setting::ClusterHeight | Setting::ClusterDepth => {
                kernel.info().required_cluster.map_or(Ok(0..=i32::MAX), |_| Err(Error::NotPermitted))?
            }
            Setting::NonPortableCluster => 0..=i32::MAX,
            Setting::Carveout => -1..=100,
            Setting::ClusterPolicy => 0..=2,
        };
        require(allowed.contains(&value))?;
        self.0[setting as usize].store(value, Ordering::Relaxed);
        Ok(())
    }
}

/// A kernel of a module.
pub struct Function {
    id: Id,
    module: Weak<Module>,
    kernel: Arc<Kernel>,
    context: Arc<Context>,
    variables: Arc<Variables>,
    settings: Settings,
    /// The address of each symbol of the kernel's program.
    symbols: OnceLock<Vec<u64>>,
    /// The shape and arguments of a launch that is described a piece at a time.
    pub draft: warpline_system::sync::Mutex<(crate::LaunchConfig, Vec<u8>)>,
}

impl Function {
    pub(super) fn new(module: &Arc<Module>, kernel: &Arc<Kernel>) -> Self {
        Self {
            id: Id::new(),
            module: Arc::downgrade(module),
            kernel: kernel.clone(),
            context: module.context.clone(),
            variables: module.variables.clone(),
            settings: Settings::default(),
            symbols: OnceLock::new(),
            draft: Default::default(),
        }
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its module, unless that has been unloaded.
    pub fn module(&self) -> Result<Arc<Module>> {
        self.module.upgrade().ok_or(Error::InvalidHandle)
    }

    /// The kernel of its module that a pointer in device code points to.
    pub(crate) fn sibling(&self, pointer: u64) -> Result<Arc<Self>> {
        let module = self.module()?;
        let item = warpline_lower::function_at(module.image.ptx(), pointer).ok_or(Error::NotFound)?;
        Ok(module.function(&module.image.kernel_at(item)?))
    }

    /// Its code.
    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.kernel
    }

    /// The context that it runs in.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its name, for messages.
    pub fn name(&self) -> Cow<'_, str> {
        self.kernel.name().to_string_lossy()
    }

    /// A setting, if the application has made it here or on the kernel.
    pub fn setting(&self, setting: Setting) -> Option<i32> {
        self.settings.get(setting).or_else(|| self.kernel.setting(self.context.device(), setting))
    }

    /// Makes a setting in this context alone.
    pub fn set(&self, setting: Setting, value: i32) -> Result<()> {
        self.settings.set(&self.kernel, setting, value)
    }

    pub(crate) fn symbols(&self, code: &Code) -> &[u64] {
        let address = |&item| self.variables.get(item).map_or(0, |variable| variable.address);
        self.symbols.get_or_init(|| code.symbols.iter().map(address).collect())
    }

    /// The most dynamic shared memory that a launch may ask for.
    pub fn max_dynamic_shared(&self) -> Result<u32> {
        let default = DEFAULT_SHARED_BYTES - self.kernel.static_shared()?;
        Ok(self.setting(Setting::MaxDynamicShared).map_or(default, |bytes| bytes as u32))
    }

    /// The cluster shape that its launches must have, if there is one.
    pub fn required_cluster(&self) -> Option<[u32; 3]> {
        let set = [Setting::ClusterWidth, Setting::ClusterHeight, Setting::ClusterDepth]
            .map(|setting| self.setting(setting).unwrap_or(0) as u32);
        self.kernel.info().required_cluster.or(Some(set).filter(|&set| set != [0; 3]))
    }

    /// The most blocks in one of its clusters.
    pub fn max_cluster_blocks(&self) -> u32 {
        let device = self.context.system().settings().architecture.cluster_blocks;
        let portable = self.setting(Setting::NonPortableCluster).is_none_or(|allowed| allowed == 0);
        let most = if portable { device.min(PORTABLE_CLUSTER_BLOCKS) } else { device };
        most.min(self.kernel.info().max_cluster_rank.unwrap_or(most))
    }

    /// How many of its blocks fit in a multiprocessor at once: none if such a block cannot be launched.
    pub fn occupancy(&self, threads: u32, dynamic_shared: u64) -> Result<u32> {
        if threads > self.kernel.max_threads() || dynamic_shared > self.max_dynamic_shared()?.into() {
            return Ok(0);
        }
        let architecture = self.context.system().settings().architecture;
        Ok(architecture.resident_blocks(threads, dynamic_shared + u64::from(self.kernel.static_shared()?)))
    }
}

impl Kernel {
    /// The most threads in one of its blocks.
    pub fn max_threads(&self) -> u32 {
        let info = self.info();
        let bound = info.required_threads.or(info.max_threads).unwrap_or([MAX_BLOCK_THREADS, 1, 1]);
        bound.into_iter().fold(1, u32::saturating_mul).min(MAX_BLOCK_THREADS)
    }
}
