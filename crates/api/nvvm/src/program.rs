//! Programs: their handles, and the functions that fill them and read their results.

use std::ffi::{CStr, c_char};

use anyhow::Context;
use warpline_cc::nvvm::{self, IrModule, WrongVersion};
use warpline_cc::{Options, Toolkit};
use warpline_support::{Handles, strings, write_text};

use crate::types::*;
use crate::{Result, options};

#[derive(Default)]
struct Program {
    modules: Vec<IrModule>,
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
        program.modules.push(IrModule::new(&name, bytes.ok_or(NVVM_ERROR_INVALID_INPUT)?, is_lazy));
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

impl Program {
    /// Runs a step of the compiler, and logs why it fails.
    fn run<T>(
        &mut self,
        options: Option<Vec<String>>,
        failure: nvvmResult,
        step: impl FnOnce(&Toolkit, &Options, &mut [IrModule]) -> anyhow::Result<T>,
    ) -> Result<T> {
        self.log.clear();
        let mut fail = |error: anyhow::Error, status| {
            self.log = format!("libnvvm: error: {error:#}\n");
            if error.is::<WrongVersion>() { NVVM_ERROR_IR_VERSION_MISMATCH } else { status }
        };
        let options = options::parse(&options.ok_or(NVVM_ERROR_INVALID_INPUT)?);
        let options = options.map_err(|error| fail(error, NVVM_ERROR_INVALID_OPTION))?;
        if self.modules.iter().all(IrModule::is_lazy) {
            return Err(NVVM_ERROR_NO_MODULE_IN_PROGRAM);
        }
        let file = warpline_client::loader::own_file().context("libnvvm cannot find itself");
        let outcome = file.and_then(|file| step(&Toolkit::containing(&file)?, &options, &mut self.modules));
        outcome.map_err(|error| fail(error, failure))
    }
}

/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvvmVerifyProgram(handle: nvvmProgram, count: i32, options: *mut *const c_char) -> Result {
    // SAFETY: the caller's promise.
    let options = unsafe { strings(options, count as usize) };
    with(handle, |program| program.run(options, NVVM_ERROR_INVALID_IR, nvvm::verify))
}

/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvvmCompileProgram(handle: nvvmProgram, count: i32, options: *mut *const c_char) -> Result {
    // SAFETY: the caller's promise.
    let options = unsafe { strings(options, count as usize) };
    with(handle, |program| {
        program.ptx.clear();
        program.run(options, NVVM_ERROR_COMPILATION, nvvm::compile).map(|ptx| program.ptx = ptx)
    })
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
