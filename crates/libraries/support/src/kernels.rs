//! Loads and launches a library's kernels.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use warpline_abi::*;
use warpline_client::{Device, Result, loader, output, sys};
use warpline_system::sync::Mutex;

/// The kernels of one file in the toolkit's `lib64/kernels`, or of generated PTX. Each is loaded at its first launch.
pub struct Kernels {
    source: Source,
    loaded: Mutex<(Option<CUlibrary>, BTreeMap<String, Kernel>)>,
}

enum Source {
    File(&'static str),
    Text(CString),
}

struct Kernel {
    handle: CUkernel,
    /// The devices on which it may have all the shared memory.
    allowed: Vec<Device>,
}

/// The dynamic shared memory that any kernel may have, beside what it declares.
const USUAL_SHARED: u32 = 32 << 10;

/// What a launch can ask of `sm_90` and later.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hopper {
    /// The blocks of a cluster, along x.
    pub cluster: u32,
    /// Whether the kernel may start before the one ahead of it ends, as it calls `griddepcontrol.wait`.
    pub starts_early: bool,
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
fn allow_all_shared_memory(kernel: CUkernel, device: Device) -> Result<()> {
    let most = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    // SAFETY: the kernel is never unloaded, and the only pointer is the output.
    unsafe {
        let own = output(|it| sys::cuKernelGetAttribute(it, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel, device.0))?;
        sys::cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most - own, kernel, device.0)
    }
}

/// A file of the toolkit's `lib64/kernels`. The toolkit is the one that holds this code, or else the one that
/// `warpline run` has put on the search path, or else the one that compiled a program with a static library.
pub fn kernel_file(name: &str) -> Result<PathBuf> {
    let own =
        loader::own_file().into_iter().flat_map(|file| [file.with_file_name(""), file.with_file_name("../lib64")]);
    let searched = std::env::var_os(loader::SEARCH_PATH).unwrap_or_default();
    let folders = own
        .chain(std::env::split_paths(&searched))
        .chain(loader::folder_at_compile_time())
        .flat_map(|folder| [folder.clone(), folder.join("..")]);
    let found = folders.map(|folder| folder.join("kernels").join(name)).find(|path| path.exists());
    found.ok_or(CUDA_ERROR_FILE_NOT_FOUND).inspect_err(|_| warn(format_args!("no toolkit has lib64/kernels/{name}")))
}

impl Kernels {
    /// Those of the file with this name.
    pub const fn new(file: &'static str) -> Self {
        Self { source: Source::File(file), loaded: Mutex::new((None, BTreeMap::new())) }
    }

    /// Those of some PTX.
    pub fn generated(text: CString) -> Self {
        Self { source: Source::Text(text), loaded: Mutex::default() }
    }

    fn load(&self) -> Result<CUlibrary> {
        let path = match &self.source {
            Source::File(name) => kernel_file(name)?,
            Source::Text(text) => {
                // SAFETY: the text is a C string, and there are no options.
                return output(|library| unsafe {
                    sys::cuLibraryLoadData(
                        library,
                        text.as_ptr().cast(),
                        null_mut(),
                        null_mut(),
                        0,
                        null_mut(),
                        null_mut(),
                        0,
                    )
                });
            }
        };
        let name = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|_| CUDA_ERROR_FILE_NOT_FOUND)?;
        // SAFETY: the path is a C string, and there are no options.
        output(|library| unsafe {
            sys::cuLibraryLoadFromFile(library, name.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
        })
        .inspect_err(|error| warn(format_args!("cannot load {}: {error:?}", path.display())))
    }

    /// A kernel that is ready for a launch with so much dynamic shared memory.
    fn find(&self, name: &str, shared: u32) -> Result<CUfunction> {
        let (library, kernels) = &mut *self.loaded.lock();
        let kernel = match kernels.get_mut(name) {
            Some(kernel) => kernel,
            None => {
                let library = *library.insert(library.map_or_else(|| self.load(), Ok)?);
                let text = CString::new(name).expect("a kernel's name holds no zero");
                // SAFETY: the library is never unloaded.
                let handle = output(|kernel| unsafe { sys::cuLibraryGetKernel(kernel, library, text.as_ptr()) })?;
                kernels.entry(name.to_owned()).or_insert(Kernel { handle, allowed: Vec::new() })
            }
        };
        if shared > USUAL_SHARED
            && let device = Device::current()?
            && !kernel.allowed.contains(&device)
        {
            allow_all_shared_memory(kernel.handle, device)?;
            kernel.allowed.push(device);
        }
        Ok(CUfunction(kernel.handle.0))
    }

    /// Loads a kernel into the current context now, rather than at its first launch.
    pub fn preload(&self, name: &str) -> Result<()> {
        let kernel = CUkernel(self.find(name, 0)?.0);
        // SAFETY: the kernel is never unloaded.
        output(|function| unsafe { sys::cuKernelGetFunction(function, kernel) }).map(drop)
    }

    /// Launches a kernel, unless its grid is empty.
    ///
    /// # Safety
    /// The arguments have the kernel's types, and the stream is the program's own.
    pub unsafe fn launch(&self, name: &str, shape: Shape, stream: CUstream, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(name, shape, Hopper::default(), stream, arguments) }
    }

    /// The same, with Hopper's features.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_with(
        &self,
        name: &str,
        shape: Shape,
        hopper: Hopper,
        stream: CUstream,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let Shape { grid: [x, y, z], block: [width, height], shared } = shape;
        if shape.grid.contains(&0) {
            return Ok(());
        }
        let mut attributes = [CUlaunchAttribute::default(); 2];
        attributes[0].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        attributes[0].value.clusterDim = CUlaunchAttributeValue_clusterDim { x: hopper.cluster, y: 1, z: 1 };
        attributes[1].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attributes[1].value.programmaticStreamSerializationAllowed = 1;
        let wanted = &mut attributes[usize::from(hopper.cluster < 2)..1 + usize::from(hopper.starts_early)];
        let config = CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: width,
            blockDimY: height,
            blockDimZ: 1,
            sharedMemBytes: shared,
            hStream: stream,
            attrs: wanted.as_mut_ptr(),
            numAttrs: wanted.len() as u32,
        };
        let (kernel, arguments) = (self.find(name, shared)?, arguments.as_ptr().cast_mut().cast());
        // SAFETY: the caller's promise.
        unsafe { sys::cuLaunchKernelEx(&raw const config, kernel, arguments, null_mut()) }
    }
}
