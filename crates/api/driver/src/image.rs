//! Finds the bytes of an image, and reports what became of them.

use std::path::PathBuf;
use std::time::Instant;

use warpline_device::{Image, LoadError, is_mapped};

use warpline_system::files::path_of;

use crate::prelude::*;

/// What nvcc puts round a fat binary: this number, a version and a pointer.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// The bytes of the PTX text or fat binary at `start`, whose length the application does not give.
///
/// # Safety
/// `start` is null or points to such an image, which stays unchanged for `'a`.
pub unsafe fn bytes_at<'a>(start: *const c_void) -> Result<&'a [u8], LoadError> {
    if start.is_null() {
        return Err(LoadError::new(Error::InvalidValue, "the module's image is a null pointer"));
    }
    // SAFETY: every kind of image has a zero in it, and the magic numbers come before the first.
    let text = unsafe { CStr::from_ptr(start.cast()) }.to_bytes();
    // SAFETY: the magic number says which header is there, and the pages of the whole are checked to exist.
    unsafe {
        let (start, text) = if text.starts_with(&WRAPPER_MAGIC) {
            let inner = start.cast::<*const c_void>().add(1).read_unaligned();
            (inner, if inner.is_null() { &[] } else { CStr::from_ptr(inner.cast()).to_bytes() })
        } else {
            (start, text)
        };
        if !warpline_fatbin::is_fatbin(text) {
            return Ok(text);
        }
        let size = warpline_fatbin::total_size(&*start.cast())?;
        if !is_mapped(start as u64..start as u64 + size as u64) {
            return Err(LoadError::new(Error::InvalidImage, "the fat binary claims to be longer than its memory"));
        }
        Ok(std::slice::from_raw_parts(start.cast(), size))
    }
}

/// The contents of a file.
pub fn read_file(path: &CStr) -> Result<Vec<u8>, LoadError> {
    let path = path_of(path);
    let failed = |cause: &dyn std::fmt::Display| {
        LoadError::new(Error::FileNotFound, format_args!("{}: {cause}", path.display()))
    };
    if !path.metadata().map_err(|error| failed(&error))?.is_file() {
        return Err(failed(&"not a regular file"));
    }
    std::fs::read(&path).map_err(|error| failed(&error))
}

/// Nobody rebuilds PyTorch, so its lack of PTX has another way out.
fn advise(error: LoadError, image: &[u8]) -> LoadError {
    let is_pytorch = |file: &PathBuf| file.ends_with("libtorch_cuda.so");
    match warpline_system::LoadedFile::at(image.as_ptr() as u64).map(|file| file.path).filter(is_pytorch) {
        Some(file) if error == warpline_fatbin::Error::NoPtx.into() => LoadError::new(
            error.error,
            format_args!(
                "this PyTorch ({}) holds only GPU machine code, as PyPI's wheels do, and the CPU device executes PTX. \
                 Install conda-forge's build, which has that: CONDA_OVERRIDE_CUDA=13.0 micromamba create -n torch \
                 -c conda-forge 'pytorch=2.10.0=cuda129_mkl_py313*'",
                file.display()
            ),
        ),
        _ => error,
    }
}

/// The application's options for compiling. Those that tune a GPU's code mean nothing here; the logs do.
pub struct Options {
    options: Vec<CUjit_option>,
    values: *mut *mut c_void,
    began: Instant,
    error_room: usize,
}

// SAFETY: the application keeps the values valid for as long as they are used, on whichever thread.
unsafe impl Send for Options {}

impl Options {
    pub fn none() -> Self {
        Self { options: Vec::new(), values: std::ptr::null_mut(), began: Instant::now(), error_room: 0 }
    }

    /// # Safety
    /// The arrays have `count` elements. The values, and the buffers that they point to, outlive the result.
    pub unsafe fn new(count: u32, options: *const CUjit_option, values: *mut *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let options = unsafe { array(options, count as usize) }?.to_vec();
        require(options.iter().all(|option| option.0 < CU_JIT_NUM_OPTIONS.0) && (count == 0 || !values.is_null()))?;
        let mut it = Self { options, values, ..Self::none() };
        it.error_room = it.get(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) as u32 as usize;
        let info_room = it.get(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) as u32 as usize;
        // SAFETY: the option gives the buffer's size.
        unsafe { write_text(it.get(CU_JIT_INFO_LOG_BUFFER) as *mut _, info_room, "") };
        Ok(it)
    }

    fn slot(&self, option: CUjit_option) -> Option<*mut usize> {
        Some(self.values.wrapping_add(self.options.iter().position(|&given| given == option)?).cast())
    }

    fn get(&self, option: CUjit_option) -> usize {
        // SAFETY: there is a value for each option.
        self.slot(option).map_or(0, |slot| unsafe { slot.read() })
    }

    fn set(&self, option: CUjit_option, value: usize) {
        // SAFETY: there is a value for each option.
        self.slot(option).inspect(|slot| unsafe { slot.write(value) });
    }

    /// Puts an error in the log and on standard error.
    pub fn report<T>(&self, outcome: Result<T, LoadError>) -> Result<T> {
        let message = outcome.as_ref().err().map_or("", |error| &error.message);
        // SAFETY: an option gave the buffer's size.
        let length = unsafe { write_text(self.get(CU_JIT_ERROR_LOG_BUFFER) as *mut _, self.error_room, message) };
        self.set(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, length);
        self.set(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, 0);
        self.set(CU_JIT_WALL_TIME, (self.began.elapsed().as_secs_f32() * 1e3).to_bits() as usize);
        outcome.map_err(|error| error.report())
    }

    /// Loads the image at `start`.
    ///
    /// # Safety
    /// As for [`bytes_at`].
    pub unsafe fn load(&self, start: *const c_void) -> Result<Arc<Image>> {
        let system = system()?;
        // SAFETY: the caller's promise.
        let bytes = unsafe { bytes_at(start) };
        self.report(bytes.and_then(|bytes| Image::load(system, bytes).map_err(|error| advise(error, bytes))))
    }

    /// Loads the image in a file.
    pub fn load_file(&self, path: &CStr) -> Result<Arc<Image>> {
        let system = system()?;
        let named = |error: LoadError| {
            LoadError::new(error.error, format_args!("{}: {}", path_of(path).display(), error.message))
        };
        self.report(read_file(path).and_then(|bytes| Image::load(system, &bytes).map_err(named)))
    }
}
