//! Programs: their handles, and the functions that fill them and read their results.

use std::ffi::{CStr, c_char};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::MutexGuard;

use anyhow::Context;
use warpline_cc::nvvm::{self, IrModule, WrongVersion};
use warpline_cc::{Options, Toolkit};
use warpline_support::{Handles, strings, write_text};
use warpline_system::sync::Mutex;

use crate::types::*;
use crate::{Result, options};

#[derive(Default)]
struct Program {
    modules: Vec<IrModule>,
    /// A hash of each module, in the order in which they were added.
    fingerprints: Vec<u64>,
    log: String,
    ptx: String,
}

static PROGRAMS: Handles<Program> = Handles::empty();

fn with<T>(handle: nvvmProgram, using: impl FnOnce(&mut Program) -> Result<T>) -> Result<T> {
    PROGRAMS.with(handle.0, using).ok_or(NVVM_ERROR_INVALID_PROGRAM)?
}

pub fn nvvmCreateProgram(handle: Option<Out<nvvmProgram>>) -> Result {
    handle.ok_or(NVVM_ERROR_INVALID_PROGRAM)?.write(nvvmProgram(PROGRAMS.insert(Program::default())));
    Ok(())
}

pub fn nvvmDestroyProgram(handle: Option<&mut nvvmProgram>) -> Result {
    handle.and_then(|handle| PROGRAMS.remove(std::mem::take(handle).0)).ok_or(NVVM_ERROR_INVALID_PROGRAM)
}

/// # Safety
/// `buffer` holds `size` bytes.
unsafe fn add(handle: nvvmProgram, buffer: *const c_char, size: usize, name: Option<&CStr>, is_lazy: bool) -> Result {
    with(handle, |program| {
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice(buffer.cast::<u8>(), size) }.filter(|_| !buffer.is_null());
        let name = name.filter(|name| !name.is_empty()).unwrap_or(c"<unnamed>").to_string_lossy();
        let bytes = bytes.ok_or(NVVM_ERROR_INVALID_INPUT)?;
        program.fingerprints.push(BuildHasherDefault::<DefaultHasher>::new().hash_one((bytes, is_lazy)));
        program.modules.push(IrModule::new(&name, bytes, is_lazy));
        Ok(())
    })
}

/// # Safety
/// As for [`add`].
pub unsafe fn nvvmAddModuleToProgram(
    handle: nvvmProgram,
    ir: *const c_char,
    size: usize,
    name: Option<&CStr>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add(handle, ir, size, name, false) }
}

/// # Safety
/// As for [`add`].
pub unsafe fn nvvmLazyAddModuleToProgram(
    handle: nvvmProgram,
    ir: *const c_char,
    size: usize,
    name: Option<&CStr>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add(handle, ir, size, name, true) }
}

/// What was compiled last. Numba asks for each kernel as PTX and then as link-time code, which are the same here.
static LATEST: Mutex<Option<Compiled>> = Mutex::new(None);

#[derive(Clone)]
struct Compiled {
    flags: Vec<String>,
    fingerprints: Vec<u64>,
    ptx: String,
}

impl Program {
    /// Logs an error, and gives its status.
    fn fail(&mut self, error: &anyhow::Error, status: nvvmResult) -> nvvmResult {
        self.log = format!("libnvvm: error: {error:#}\n");
        if error.is::<WrongVersion>() { NVVM_ERROR_IR_VERSION_MISMATCH } else { status }
    }

    /// Starts a step of the compiler. Gives nvcc's flags for `options`, and what they mean.
    fn begin(&mut self, options: Option<Vec<String>>) -> Result<(Vec<String>, Options)> {
        self.log.clear();
        let flags = options::flags(&options.ok_or(NVVM_ERROR_INVALID_INPUT)?);
        let parsed = flags.and_then(|flags| Options::parse(&flags).map(|options| (flags, options)));
        let parsed = parsed.map_err(|error| self.fail(&error, NVVM_ERROR_INVALID_OPTION))?;
        if self.modules.iter().all(IrModule::is_lazy) { Err(NVVM_ERROR_NO_MODULE_IN_PROGRAM) } else { Ok(parsed) }
    }

    fn verify(&mut self, options: Option<Vec<String>>) -> Result {
        let (_, options) = self.begin(options)?;
        if latest().as_ref().is_some_and(|latest| latest.fingerprints.starts_with(&self.fingerprints)) {
            return Ok(());
        }
        let verified = toolkit().and_then(|toolkit| nvvm::verify(&toolkit, &options, &mut self.modules));
        verified.map_err(|error| self.fail(&error, NVVM_ERROR_INVALID_IR))
    }

    fn compile(&mut self, options: Option<Vec<String>>) -> Result {
        self.ptx.clear();
        let (flags, options) = self.begin(options)?;
        let known = latest().clone().filter(|latest| latest.flags == flags && latest.fingerprints == self.fingerprints);
        let mut compile = || nvvm::compile(&toolkit()?, &options, &mut self.modules);
        let ptx = known.map_or_else(&mut compile, |known| Ok(known.ptx));
        self.ptx = ptx.map_err(|error| self.fail(&error, NVVM_ERROR_COMPILATION))?;
        *latest() = Some(Compiled { flags, fingerprints: self.fingerprints.clone(), ptx: self.ptx.clone() });
        Ok(())
    }
}

fn latest() -> MutexGuard<'static, Option<Compiled>> {
    LATEST.lock()
}

fn toolkit() -> anyhow::Result<Toolkit> {
    Toolkit::containing(&warpline_client::loader::own_file().context("libnvvm cannot find itself")?)
}

/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvvmVerifyProgram(handle: nvvmProgram, count: i32, options: *mut *const c_char) -> Result {
    let count = usize::try_from(count).map_err(|_| NVVM_ERROR_INVALID_INPUT)?;
    // SAFETY: the caller's promise.
    with(handle, |program| program.verify(unsafe { strings(options, count) }))
}

/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvvmCompileProgram(handle: nvvmProgram, count: i32, options: *mut *const c_char) -> Result {
    let count = usize::try_from(count).map_err(|_| NVVM_ERROR_INVALID_INPUT)?;
    // SAFETY: the caller's promise.
    with(handle, |program| program.compile(unsafe { strings(options, count) }))
}

pub fn nvvmGetCompiledResultSize(handle: nvvmProgram, size: Out<usize>) -> Result {
    with(handle, |program| Ok(program.ptx.len() + 1)).map(|bytes| size.write(bytes))
}

/// # Safety
/// `buffer` has the size that [`nvvmGetCompiledResultSize`] gives.
pub unsafe fn nvvmGetCompiledResult(handle: nvvmProgram, buffer: Out<c_char>) -> Result {
    // SAFETY: the caller's promise.
    PROGRAMS.with(handle.0, |program| unsafe { write_text(&buffer, &program.ptx) }).ok_or(NVVM_ERROR_INVALID_PROGRAM)
}

pub fn nvvmGetProgramLogSize(handle: nvvmProgram, size: Out<usize>) -> Result {
    with(handle, |program| Ok(program.log.len() + 1)).map(|bytes| size.write(bytes))
}

/// # Safety
/// `buffer` has the size that [`nvvmGetProgramLogSize`] gives.
pub unsafe fn nvvmGetProgramLog(handle: nvvmProgram, buffer: Out<c_char>) -> Result {
    // SAFETY: the caller's promise.
    PROGRAMS.with(handle.0, |program| unsafe { write_text(&buffer, &program.log) }).ok_or(NVVM_ERROR_INVALID_PROGRAM)
}
