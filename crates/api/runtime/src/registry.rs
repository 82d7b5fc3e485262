//! The kernels and variables that a program's static constructors register.
//!
//! Registering only fills tables: a module reaches the driver when something in it is first used. Programs name a kernel
//! by the address of its host stub, and a variable by that of its stand-in on the host.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLockReadGuard, RwLockWriteGuard};
use std::{mem, ptr};

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpline_abi::*;
use warpline_client::{output, sys};
use warpline_system::sync::{Mutex, RwLock};

use crate::Result;
use crate::context::activate;

/// What compilers pass to `__cudaRegisterFatBinary`.
#[repr(C)]
struct FatBinaryWrapper {
    magic: u32,
    version: u32,
    image: *const c_void,
}

const WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// A pointer into the program's own image, which is mapped for as long as the program can name what it belongs to.
struct Static<T>(*const T);

impl<T> Clone for Static<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

// SAFETY: the data is constant, except for the address of a managed variable, which is written under a lock.
unsafe impl<T> Send for Static<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Static<T> {}

/// One fat binary.
struct Module {
    image: Option<Static<c_void>>,
    state: Mutex<ModuleState>,
}

#[derive(Default)]
struct ModuleState {
    library: Option<CUlibrary>,
    /// Each managed variable whose address the host does not have yet: its name, and where the address goes.
    unbound: Vec<(Static<c_char>, Static<*mut c_void>)>,
}

#[derive(Clone)]
struct Symbol {
    module: Arc<Module>,
    name: Static<c_char>,
}

struct Kernel {
    symbol: Symbol,
    /// Its `CUkernel`, or zero until its first use.
    handle: AtomicUsize,
}

#[derive(Clone)]
struct Variable {
    symbol: Symbol,
    managed: bool,
}

struct Registry {
    /// By the handle that the program has.
    modules: FxHashMap<usize, Arc<Module>>,
    kernels: FxHashMap<usize, Kernel>,
    variables: FxHashMap<usize, Variable>,
    /// Modules that were unregistered, but still have entries.
    retired: Vec<Arc<Module>>,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry {
    modules: FxHashMap::with_hasher(FxBuildHasher),
    kernels: FxHashMap::with_hasher(FxBuildHasher),
    variables: FxHashMap::with_hasher(FxBuildHasher),
    retired: Vec::new(),
});

fn read() -> RwLockReadGuard<'static, Registry> {
    REGISTRY.read()
}

fn write() -> RwLockWriteGuard<'static, Registry> {
    REGISTRY.write()
}

impl Module {
    /// Loads the module if need be, and tells the host where its managed variables are.
    unsafe fn library(self: &Arc<Self>) -> Result<CUlibrary> {
        let mut state = self.state.lock();
        let library = match state.library {
            Some(library) => library,
            None => *state.library.insert(load(self.image.as_ref().ok_or(cudaErrorInvalidKernelImage)?.0)?),
        };
        while let Some((name, host_pointer)) = state.unbound.last().cloned() {
            let address = output(|address| sys::cuLibraryGetManaged(address, ptr::null_mut(), library, name.0))?;
            host_pointer.0.cast_mut().write(address as *mut c_void);
            let symbol = Symbol { module: self.clone(), name };
            write().variables.insert(address as usize, Variable { symbol, managed: true });
            state.unbound.pop();
        }
        Ok(library)
    }
}

unsafe fn load(image: *const c_void) -> Result<CUlibrary> {
    use ptr::null_mut as none;
    Ok(output(|library| sys::cuLibraryLoadData(library, image, none(), none(), 0, none(), none(), 0))?)
}

/// The kernel that a program names, by its host stub or by a `cudaKernel_t`.
#[inline]
pub unsafe fn kernel(function: *const c_void) -> Result<CUkernel> {
    crate::require(!function.is_null(), cudaErrorInvalidDeviceFunction)?;
    Ok(registered_kernel(function)?.unwrap_or(CUkernel(function as usize)))
}

/// The kernel whose host stub this is, if it is one.
#[inline]
pub unsafe fn registered_kernel(stub: *const c_void) -> Result<Option<CUkernel>> {
    let symbol = match read().kernels.get(&(stub as usize)) {
        None => return Ok(None),
        Some(kernel) => match kernel.handle.load(Ordering::Acquire) {
            0 => kernel.symbol.clone(),
            handle => return Ok(Some(CUkernel(handle))),
        },
    };
    let library = symbol.module.library()?;
    let handle = output(|handle| sys::cuLibraryGetKernel(handle, library, symbol.name.0));
    let handle = handle.map_err(|error| missing_as(cudaErrorInvalidDeviceFunction, error))?;
    if let Some(kernel) = read().kernels.get(&(stub as usize)) {
        kernel.handle.store(handle.0, Ordering::Release);
    }
    Ok(Some(handle))
}

/// The host stub and handle of every kernel that has been used.
pub fn used_kernels() -> Vec<(*mut c_void, CUkernel)> {
    let pair = |(&stub, kernel): (_, &Kernel)| (stub as *mut c_void, CUkernel(kernel.handle.load(Ordering::Acquire)));
    read().kernels.iter().map(pair).filter(|(_, handle)| handle.0 != 0).collect()
}

/// The address and size of a variable on the current device.
pub unsafe fn variable(stand_in: *const c_void) -> Result<(CUdeviceptr, usize)> {
    activate()?;
    let Variable { symbol, managed } =
        read().variables.get(&(stand_in as usize)).ok_or(cudaErrorInvalidSymbol)?.clone();
    let library = symbol.module.library()?;
    let find = if managed { sys::cuLibraryGetManaged } else { sys::cuLibraryGetGlobal };
    let mut size = 0;
    let address = output(|address| find(address, &raw mut size, library, symbol.name.0));
    Ok((address.map_err(|error| missing_as(cudaErrorInvalidSymbol, error))?, size))
}

fn missing_as(missing: cudaError_t, error: CUresult) -> cudaError_t {
    if error == CUDA_ERROR_NOT_FOUND { missing } else { error.into() }
}

pub unsafe fn __cudaRegisterFatBinary(wrapper: *mut c_void) -> *mut *mut c_void {
    forget_retired_modules();
    let wrapper = wrapper.cast::<FatBinaryWrapper>().as_ref().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC);
    let module = Arc::new(Module { image: wrapper.map(|wrapper| Static(wrapper.image)), state: Mutex::default() });
    let handle = Arc::as_ptr(&module) as usize;
    write().modules.insert(handle, module);
    handle as _
}

/// Registration needs no last step, as nothing is loaded until it is used.
pub fn __cudaRegisterFatBinaryEnd(_handle: *mut *mut c_void) {}

/// Runs at `dlclose`, but also at exit, before static destructors that may still launch kernels. So the module stays
/// usable until another is registered, which might reuse its addresses.
pub fn __cudaUnregisterFatBinary(handle: *mut *mut c_void) {
    let mut registry = write();
    let module = registry.modules.remove(&(handle as usize));
    registry.retired.extend(module);
}

unsafe fn forget_retired_modules() {
    let mut registry = write();
    let retired = mem::take(&mut registry.retired);
    if retired.is_empty() {
        return;
    }
    let Registry { modules, kernels, variables, .. } = &mut *registry;
    let live = |symbol: &Symbol| modules.contains_key(&(Arc::as_ptr(&symbol.module) as usize));
    kernels.retain(|_, kernel| live(&kernel.symbol));
    variables.retain(|_, variable| live(&variable.symbol));
    drop(registry);
    for module in retired {
        if let Some(library) = module.state.lock().library.take() {
            // A static constructor has nobody to report a failure to.
            let _ = sys::cuLibraryUnload(library);
        }
    }
}

fn module(handle: *mut *mut c_void) -> Option<Arc<Module>> {
    read().modules.get(&(handle as usize)).cloned()
}

/// A template's stub may be registered by every file that instantiates it. The first one counts.
pub fn __cudaRegisterFunction(
    handle: *mut *mut c_void,
    stub: *const c_char,
    _device_function: *mut c_char,
    name: *const c_char,
    _thread_limit: i32,
    _thread_index: *mut c_void,
    _block_index: *mut c_void,
    _block: *mut dim3,
    _grid: *mut dim3,
    _warp_size: *mut i32,
) {
    let Some(module) = module(handle) else { return };
    let kernel = Kernel { symbol: Symbol { module, name: Static(name) }, handle: AtomicUsize::new(0) };
    write().kernels.entry(stub as usize).or_insert(kernel);
}

pub fn __cudaRegisterVar(
    handle: *mut *mut c_void,
    stand_in: *mut c_char,
    _device_address: *mut c_char,
    name: *const c_char,
    _external: i32,
    _size: usize,
    _constant: i32,
    _global: i32,
) {
    let Some(module) = module(handle) else { return };
    let variable = Variable { symbol: Symbol { module, name: Static(name) }, managed: false };
    write().variables.entry(stand_in as usize).or_insert(variable);
}

pub fn __cudaRegisterManagedVar(
    handle: *mut *mut c_void,
    host_pointer: *mut *mut c_void,
    _device_address: *mut c_char,
    name: *const c_char,
    _external: i32,
    _size: usize,
    _constant: i32,
    _global: i32,
) {
    let Some(module) = module(handle) else { return };
    module.state.lock().unbound.push((Static(name), Static(host_pointer)));
}

/// Host code calls this before it first touches a managed variable. Returns whether the variables have addresses.
pub unsafe fn __cudaInitModule(handle: *mut *mut c_void) -> c_char {
    let loaded = activate().and_then(|_| module(handle).ok_or(cudaErrorInvalidResourceHandle)?.library());
    if let Err(error) = loaded {
        warn(format_args!("the program's managed variables have no memory: {error:?}"));
    }
    loaded.is_ok().into()
}

pub unsafe fn cudaGetSymbolAddress(address: Out<*mut c_void>, symbol: *const c_void) -> Result {
    address.write(variable(symbol)?.0 as _);
    Ok(())
}

pub unsafe fn cudaGetSymbolSize(size: Out<usize>, symbol: *const c_void) -> Result {
    size.write(variable(symbol)?.1);
    Ok(())
}
