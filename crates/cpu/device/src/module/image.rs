//! Code from PTX text or a fat binary, lowered a kernel at a time.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warpline_fatbin as fatbin;
use warpline_lower::{self as lower, Global, KernelInfo};
use warpline_ptx::{self as ptx, ItemId, ItemKind};
use warpline_system::sync::Mutex;

use super::function::Settings;
use super::variables::Storage;
use crate::architecture::{CONSTANT_BYTES, DEFAULT_SHARED_BYTES};
use crate::engine::Engines;
use crate::{Error, Id, Result, Setting, System, explain};

/// PTX text up to this size is checked whole when it is loaded, as a GPU's driver would. Larger text, and all that a
/// compiler has put in a fat binary, is read only as far as it is used.
const CHECKED_WHOLE: usize = 256 << 10;

/// Later minor versions of PTX only add instructions, each of which is refused by name if a kernel uses it.
const UNKNOWN_MAJOR_VERSION: u32 = 10;

/// Why an image cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    /// The kind of failure.
    pub error: Error,
    /// Its place and cause.
    pub message: String,
}

impl LoadError {
    /// An error with an explanation.
    pub fn new(error: Error, message: impl ToString) -> Self {
        Self { error, message: message.to_string() }
    }

    /// Explains it on standard error.
    pub fn report(&self) -> Error {
        explain!("{}", self.message);
        self.error
    }
}

impl From<ptx::Error> for LoadError {
    fn from(error: ptx::Error) -> Self {
        Self::new(Error::InvalidPtx, format_args!("error in PTX, {error}"))
    }
}

impl From<fatbin::Error> for LoadError {
    fn from(error: fatbin::Error) -> Self {
        let broken = matches!(error, fatbin::Error::Malformed { .. });
        Self::new(if broken { Error::InvalidImage } else { Error::NoBinary }, error)
    }
}

/// A module's code, apart from any context.
pub struct Image {
    id: Id,
    system: &'static System,
    ptx: Arc<ptx::Module>,
    pub(super) globals: Vec<Global>,
    /// Managed variables exist once, however many contexts load the image.
    pub(super) managed: Mutex<Option<Arc<Storage>>>,
    kernels: Mutex<FxHashMap<ItemId, Arc<Kernel>>>,
}

impl Image {
    /// The PTX in `bytes`, which are a fat binary or PTX themselves.
    pub fn ptx_in<'a>(system: &System, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, LoadError> {
        let text = fatbin::ptx_in(bytes, system.settings().architecture.sm)?;
        if !text.windows(8).any(|window| window == b".version") {
            return Err(LoadError::new(
                Error::InvalidImage,
                "the module is neither a fat binary nor PTX with a .version",
            ));
        }
        Ok(text)
    }

    /// Reads a fat binary or PTX text.
    pub fn load(system: &'static System, bytes: &[u8]) -> Result<Arc<Self>, LoadError> {
        let ptx = ptx::Module::from_bytes(Self::ptx_in(system, bytes)?)?;
        if let (major @ UNKNOWN_MAJOR_VERSION.., minor) = ptx.version() {
            let message = format!("the PTX is of version {major}.{minor}, which is later than Warpline knows");
            return Err(LoadError::new(Error::UnsupportedPtxVersion, message));
        }
        let device = system.settings().architecture.sm;
        let (target, suffix) = ptx.architecture();
        if target > device || suffix == "a" && target != device || suffix == "f" && target / 10 != device / 10 {
            let message = format!("the PTX is for sm_{target}{suffix}, but the device is sm_{device}");
            return Err(LoadError::new(
                if fatbin::is_fatbin(bytes) { Error::NoBinary } else { Error::InvalidPtx },
                message,
            ));
        }
        let globals = lower::globals(&ptx)?;
        let (managed, kernels) = Default::default();
        let image = Self { id: Id::new(), system, ptx: Arc::new(ptx), globals, managed, kernels };
        if image.constant_bytes() > CONSTANT_BYTES.into() {
            let message = format!("the module has {} bytes of constants; 65536 are allowed", image.constant_bytes());
            return Err(LoadError::new(Error::InvalidPtx, message));
        }
        if bytes.len() <= CHECKED_WHOLE && !fatbin::is_fatbin(bytes) {
            lower::check(&image.ptx)?;
        }
        Ok(Arc::new(image))
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    pub(crate) fn ptx(&self) -> &ptx::Module {
        &self.ptx
    }

    /// The size of its constant variables.
    pub fn constant_bytes(&self) -> u64 {
        let constants = self.globals.iter().filter(|global| global.space == ptx::ast::Space::Const);
        constants.fold(0, |sum, global| sum.saturating_add(global.size))
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>> {
        self.kernel_at(self.ptx.find(name).ok_or(Error::NotFound)?)
    }

    /// All its kernels.
    pub fn kernels(&self) -> Result<Vec<Arc<Kernel>>> {
        let defined = self.ptx.items().filter(|(_, item)| item.kind == ItemKind::Kernel && item.defined);
        defined.map(|(id, _)| self.kernel_at(id)).collect()
    }

    /// The kernels that have been asked for.
    pub fn known_kernels(&self) -> Vec<Arc<Kernel>> {
        self.kernels.lock().values().cloned().collect()
    }

    pub(crate) fn kernel_at(&self, id: ItemId) -> Result<Arc<Kernel>> {
        let mut kernels = self.kernels.lock();
        if let Some(kernel) = kernels.get(&id) {
            return Ok(kernel.clone());
        }
        let item = self.ptx.item(id);
        if item.kind != ItemKind::Kernel || !item.defined {
            return Err(Error::NotFound);
        }
        let kernel = Arc::new(Kernel {
            id: Id::new(),
            system: self.system,
            ptx: self.ptx.clone(),
            item: id,
            name: CString::new(&*item.name).map_err(|_| Error::InvalidPtx)?,
            info: lower::kernel_info(&self.ptx, id).map_err(|error| LoadError::from(error).report())?,
            constant_bytes: self.constant_bytes(),
            settings: (0..self.system.settings().devices).map(|_| Settings::default()).collect(),
            code: OnceLock::new(),
        });
        kernels.insert(id, kernel.clone());
        Ok(kernel)
    }
}

/// A kernel of an image.
pub struct Kernel {
    id: Id,
    system: &'static System,
    ptx: Arc<ptx::Module>,
    item: ItemId,
    name: CString,
    info: KernelInfo,
    constant_bytes: u64,
    /// By device.
    settings: Vec<Settings>,
    code: OnceLock<Result<Code>>,
}

/// A lowered kernel.
pub struct Code {
    pub engines: Engines,
    pub static_shared: u32,
    /// Where dynamic shared memory starts. A monitor may leave gaps before it, which count against no limit.
    pub dynamic_shared: u32,
    pub uses_clusters: bool,
    pub symbols: Vec<ItemId>,
    pub routines: Vec<lower::Routine>,
    pub has_loop: bool,
}

impl Kernel {
    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its name in the PTX.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    /// What its signature and directives say.
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// The architecture that its PTX was written for.
    pub fn target(&self) -> u32 {
        self.ptx.architecture().0
    }

    /// The size of its module's constant variables.
    pub fn constant_bytes(&self) -> u64 {
        self.constant_bytes
    }

    pub(super) fn system(&self) -> &'static System {
        self.system
    }

    /// Lowers it, if that has not happened.
    pub fn load(&self) -> Result<()> {
        self.code().map(drop)
    }

    /// Whether it has been lowered.
    pub fn is_loaded(&self) -> bool {
        matches!(self.code.get(), Some(Ok(_)))
    }

    /// The size of its shared variables. Lowers it, if that has not happened.
    pub fn static_shared(&self) -> Result<u32> {
        Ok(self.code()?.static_shared)
    }

    /// The size of its stack frame. Lowers it, if that has not happened.
    pub fn local_bytes(&self) -> Result<u32> {
        Ok(self.code()?.engines.program().kernel().frame.bytes)
    }

    /// A setting on a device, if the application has made it.
    pub fn setting(&self, device: usize, setting: Setting) -> Option<i32> {
        self.settings[device].get(setting)
    }

    /// Makes a setting for all contexts of a device, except where a [`Function`](super::Function) has its own.
    pub fn set(&self, device: usize, setting: Setting, value: i32) -> Result<()> {
        self.settings[device].set(self, setting, value)
    }

    pub(crate) fn code(&self) -> Result<&Code> {
        self.code.get_or_init(|| self.lower().map_err(|error| error.report())).as_ref().map_err(|&error| error)
    }

    fn lower(&self) -> Result<Code, LoadError> {
        let lower::Kernel { mut program, static_shared, uses_clusters, symbols, mut routines, .. } =
            lower::lower_kernel(&self.ptx, self.item)?;
        let item = self.ptx.item(self.item);
        if static_shared > DEFAULT_SHARED_BYTES {
            let message = format!("{} has {static_shared} bytes of shared variables; 49152 are allowed", item.name);
            return Err(item.location.error(message).into());
        }
        warpline_ir::passes::optimize(&mut program);
        // Every loop has an edge to an earlier block. A few other edges do too, which does no harm.
        let mut blocks = program.functions.values().flat_map(|function| &function.blocks);
        let has_loop = blocks.any(|(block, data)| data.successors().any(|next| next <= block));
        let engines = Engines::new(item.name.to_string(), program, &self.system.compiler);
        let mut dynamic_shared = static_shared;
        if let Some(monitor) = self.system.monitor() {
            let prepared = monitor.prepare(&self.ptx, self.item, self.id)?;
            engines.replace_interpreter(prepared.kernel);
            (routines, dynamic_shared) = (prepared.routines, prepared.static_shared);
        }
        Ok(Code { engines, static_shared, dynamic_shared, uses_clusters, symbols, routines, has_loop })
    }
}
