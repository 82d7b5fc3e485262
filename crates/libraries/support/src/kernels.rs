//! Loads and launches a library's kernels.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use warpline_abi::*;
use warpline_client::{Device, Result, loader, output, sys};

/// The kernels of one file in the toolkit's `lib64/kernels`. Each is loaded at its first launch.
pub struct Kernels {
    file: &'static str,
    loaded: Mutex<(Option<CUlibrary>, BTreeMap<String, CUkernel>)>,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The blocks along each axis.
    pub grid: [u32; 3],
    /// The threads of a block.
    pub block: [u32; 2],
    /// Its dynamic shared memory, in bytes.
    pub shared: u32,
}

impl Shape {
    /// At least `count` threads, along x.
    pub fn covering(count: u64, block: u32) -> Self {
        Self::blocks([count.div_ceil(block.into()), 1, 1], [block, 1])
    }

    /// So many blocks, or as many as a grid can have. A kernel that may want more loops over them.
    pub fn blocks([x, y, z]: [u64; 3], block: [u32; 2]) -> Self {
        Self { grid: [x.min(i32::MAX as u64), y.min(65535), z.min(65535)].map(|count| count as u32), block, shared: 0 }
    }
}

/// The addresses of a kernel's arguments.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),*) => { &[$(std::ptr::from_ref(&$argument).cast::<std::ffi::c_void>()),*] };
}

/// Raises a kernel's limit to the device's, so that threads which launch it with different sizes cannot disagree.
fn allow_all_shared_memory(kernel: CUkernel) -> Result<()> {
    let device = Device::current()?;
    let most = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    // SAFETY: the kernel is never unloaded, and the only pointer is the output.
    unsafe {
        let own = output(|it| sys::cuKernelGetAttribute(it, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel, device.0))?;
        sys::cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most - own, kernel, device.0)
    }
}

impl Kernels {
    /// Those of the file with this name.
    pub const fn new(file: &'static str) -> Self {
        Self { file, loaded: Mutex::new((None, BTreeMap::new())) }
    }

    fn load(&self) -> Result<CUlibrary> {
        let path = loader::own_file().ok_or(CUDA_ERROR_FILE_NOT_FOUND)?.with_file_name("kernels").join(self.file);
        let name = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|_| CUDA_ERROR_FILE_NOT_FOUND)?;
        // SAFETY: the path is a C string, and there are no options.
        output(|library| unsafe {
            sys::cuLibraryLoadFromFile(library, name.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
        })
        .inspect_err(|error| warn(format_args!("cannot load {}: {error:?}", path.display())))
    }

    fn find(&self, name: &str) -> Result<CUkernel> {
        let (library, kernels) = &mut *self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&kernel) = kernels.get(name) {
            return Ok(kernel);
        }
        let library = *library.insert(library.map_or_else(|| self.load(), Ok)?);
        let text = CString::new(name).expect("a kernel's name holds no zero");
        // SAFETY: the library is never unloaded.
        let kernel = output(|kernel| unsafe { sys::cuLibraryGetKernel(kernel, library, text.as_ptr()) })?;
        Ok(*kernels.entry(name.to_owned()).or_insert(kernel))
    }

    /// Loads a kernel into the current context now, rather than at its first launch.
    pub fn preload(&self, name: &str) -> Result<()> {
        let kernel = self.find(name)?;
        // SAFETY: the kernel is never unloaded.
        output(|function| unsafe { sys::cuKernelGetFunction(function, kernel) }).map(drop)
    }

    /// Launches a kernel, unless its grid is empty.
    ///
    /// # Safety
    /// The arguments have the kernel's types, and the stream is the program's own.
    pub unsafe fn launch(&self, name: &str, shape: Shape, stream: CUstream, arguments: &[*const c_void]) -> Result<()> {
        let Shape { grid: [x, y, z], block: [width, height], shared } = shape;
        if shape.grid.contains(&0) {
            return Ok(());
        }
        let kernel = self.find(name)?;
        if shared > 32 << 10 {
            allow_all_shared_memory(kernel)?;
        }
        let (kernel, arguments) = (CUfunction(kernel.0), arguments.as_ptr().cast_mut().cast());
        // SAFETY: the caller's promise.
        unsafe { sys::cuLaunchKernel(kernel, x, y, z, width, height, 1, shared, stream, arguments, null_mut()) }
    }
}
