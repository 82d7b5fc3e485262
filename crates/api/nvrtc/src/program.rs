//! Programs: their handles, and the functions that fill them and read their results.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpline_abi::*;
use warpline_system::sync::Mutex;

use crate::compile::{Compiled, Sources, compile};
use crate::options::Settings;
use crate::{Library, Result};

#[derive(Default)]
pub struct State {
    sources: Sources,
    log: String,
    compiled: Option<Compiled>,
}

/// A live program. Each has its own lock, so that different programs compile at once.
#[derive(Clone)]
pub struct Program(Arc<Mutex<State>>);

/// Handles are never reused, so a stale one names nothing.
static PROGRAMS: Mutex<BTreeMap<usize, Program>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(1);

impl Decode<nvrtcProgram, Library> for Program {
    unsafe fn decode(handle: nvrtcProgram) -> Result<Self> {
        PROGRAMS.lock().get(&handle.0).cloned().ok_or(NVRTC_ERROR_INVALID_PROGRAM)
    }
}

/// # Safety
/// Unless it is null, `list` holds `count` pointers, each null or a C string.
unsafe fn strings<'a>(list: *const *const c_char, count: i32) -> Result<Vec<&'a CStr>> {
    // SAFETY: the caller's promise.
    let pointers = unsafe { slice(list, count as usize) }.ok_or(NVRTC_ERROR_INVALID_INPUT)?;
    // SAFETY: as above.
    pointers.iter().map(|&pointer| unsafe { Decode::<_, Library>::decode(pointer) }).collect()
}

fn text(string: &CStr) -> String {
    string.to_string_lossy().into_owned()
}

/// # Safety
/// `headers` and `names` each hold `count` strings.
pub unsafe fn nvrtcCreateProgram(
    handle: Option<Out<nvrtcProgram>>,
    source: &CStr,
    name: Option<&CStr>,
    count: i32,
    headers: *const *const c_char,
    names: *const *const c_char,
) -> Result {
    let handle = handle.ok_or(NVRTC_ERROR_INVALID_PROGRAM)?;
    // SAFETY: the caller's promise.
    let (names, headers) = unsafe { (strings(names, count)?, strings(headers, count)?) };
    let sources = Sources {
        name: name.filter(|name| !name.is_empty()).map_or("default_program".into(), text),
        text: source.to_bytes().into(),
        headers: names.into_iter().map(text).zip(headers.into_iter().map(|header| header.to_bytes().into())).collect(),
        name_expressions: Vec::new(),
    };
    let number = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
    PROGRAMS.lock().insert(number, Program(Arc::new(Mutex::new(State { sources, ..State::default() }))));
    handle.write(nvrtcProgram(number));
    Ok(())
}

pub fn nvrtcDestroyProgram(handle: Option<&mut nvrtcProgram>) -> Result {
    let handle = handle.ok_or(NVRTC_ERROR_INVALID_PROGRAM)?;
    PROGRAMS.lock().remove(&std::mem::take(handle).0).map(drop).ok_or(NVRTC_ERROR_INVALID_PROGRAM)
}

/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvrtcCompileProgram(program: Program, count: i32, options: *const *const c_char) -> Result {
    // SAFETY: the caller's promise.
    let options: Vec<_> = unsafe { strings(options, count) }?.into_iter().map(text).collect();
    let State { sources, log, compiled } = &mut *program.0.lock();
    (*log, *compiled) = (String::new(), None);
    let settings = Settings::parse(&options).map_err(|error| {
        *log = format!("nvrtc: error: {error:#}\n");
        NVRTC_ERROR_INVALID_OPTION
    })?;
    let outcome = compile(sources, settings, log);
    *compiled = Some(outcome.ok_or(NVRTC_ERROR_COMPILATION)?);
    Ok(())
}

pub fn nvrtcAddNameExpression(program: Program, expression: &CStr) -> Result {
    let mut state = program.0.lock();
    if state.compiled.is_some() {
        return Err(NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
    }
    state.sources.name_expressions.push(text(expression));
    Ok(())
}

pub fn nvrtcGetLoweredName(program: Program, expression: &CStr, lowered: Out<*const c_char>) -> Result {
    let state = program.0.lock();
    let compiled = state.compiled.as_ref().ok_or(NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION)?;
    let name: Option<&CString> = compiled.lowered_names.get(&text(expression));
    lowered.write(name.ok_or(NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID)?.as_ptr());
    Ok(())
}

/// Compiling never makes a precompiled header.
pub fn nvrtcGetPCHCreateStatus(_program: Program) -> Result {
    Err(NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED)
}

/// Selects one of a program's results. Each is text, or absent and so of size zero.
type Product = fn(&State) -> Option<&str>;

const LOG: Product = |state| Some(&state.log);
const PTX: Product = |state| Some(state.compiled.as_ref().map_or("", |compiled| &compiled.ptx));
/// We make no machine code. Drivers load PTX wherever they load a cubin, so PTX stands in for one.
const CUBIN: Product = |state| state.compiled.as_ref().filter(|found| found.for_real_device).map(|found| &*found.ptx);
/// It stands in for link-time code too, which our nvJitLink takes.
const LTO_IR: Product = |state| state.compiled.as_ref().filter(|found| found.for_linking).map(|found| &*found.ptx);
/// The option that asks for OptiX code is refused.
const NEVER_MADE: Product = |_| None;

fn size(program: &Program, product: Product, size: &Out<usize>) -> Result {
    size.write(product(&program.0.lock()).map_or(0, |text| text.len() + 1));
    Ok(())
}

fn copy(program: &Program, product: Product, buffer: &Out<c_char>) -> Result {
    if let Some(text) = product(&program.0.lock()) {
        // SAFETY: the caller's buffer has the size that `size` gives.
        unsafe { warpline_support::write_text(buffer, text) };
    }
    Ok(())
}

pub fn nvrtcGetProgramLogSize(program: Program, bytes: Out<usize>) -> Result {
    size(&program, LOG, &bytes)
}

pub fn nvrtcGetProgramLog(program: Program, buffer: Out<c_char>) -> Result {
    copy(&program, LOG, &buffer)
}

pub fn nvrtcGetPTXSize(program: Program, bytes: Out<usize>) -> Result {
    size(&program, PTX, &bytes)
}

pub fn nvrtcGetPTX(program: Program, buffer: Out<c_char>) -> Result {
    copy(&program, PTX, &buffer)
}

pub fn nvrtcGetCUBINSize(program: Program, bytes: Out<usize>) -> Result {
    size(&program, CUBIN, &bytes)
}

pub fn nvrtcGetCUBIN(program: Program, buffer: Out<c_char>) -> Result {
    copy(&program, CUBIN, &buffer)
}

pub fn nvrtcGetLTOIRSize(program: Program, bytes: Out<usize>) -> Result {
    size(&program, LTO_IR, &bytes)
}

pub fn nvrtcGetLTOIR(program: Program, buffer: Out<c_char>) -> Result {
    copy(&program, LTO_IR, &buffer)
}

pub fn nvrtcGetOptiXIRSize(program: Program, bytes: Out<usize>) -> Result {
    size(&program, NEVER_MADE, &bytes)
}

pub fn nvrtcGetOptiXIR(program: Program, buffer: Out<c_char>) -> Result {
    copy(&program, NEVER_MADE, &buffer)
}
