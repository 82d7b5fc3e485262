//! The functions that make links, fill them and read their results.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;

use warpline_support::{Handles, strings, write_text};

use crate::Result;
use crate::link::{Failure, Link};
use crate::options::Options;
use crate::types::*;

static LINKS: Handles<Link> = Handles::empty();

fn step(handle: nvJitLinkHandle, action: impl FnOnce(&mut Link) -> std::result::Result<(), Failure>) -> Result {
    let reported = |link: &mut Link| {
        let outcome = action(link);
        link.report(outcome)
    };
    LINKS.with(handle.0, reported).ok_or(NVJITLINK_ERROR_NULL_INPUT)?
}

/// A bad option still gives a handle, from which to read the log.
///
/// # Safety
/// `options` holds `count` strings.
pub unsafe fn nvJitLinkCreate(handle: Out<nvJitLinkHandle>, count: u32, options: *mut *const c_char) -> Result {
    // SAFETY: the caller's promise.
    let options = unsafe { strings(options, count as usize) }.ok_or(NVJITLINK_ERROR_NULL_INPUT)?;
    let new = nvJitLinkHandle(LINKS.insert(Link::default()));
    handle.write(new);
    step(new, |link| Options::parse(&options).map(|options| link.options = options))
}

pub fn nvJitLinkDestroy(handle: &mut nvJitLinkHandle) -> Result {
    LINKS.remove(std::mem::take(handle).0).ok_or(NVJITLINK_ERROR_NULL_INPUT)
}

/// # Safety
/// `data` holds `size` bytes.
pub unsafe fn nvJitLinkAddData(
    handle: nvJitLinkHandle,
    kind: nvJitLinkInputType,
    data: *const c_void,
    size: usize,
    name: Option<&CStr>,
) -> Result {
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice(data.cast::<u8>(), size) }.ok_or(NVJITLINK_ERROR_NULL_INPUT)?;
    step(handle, |link| link.add(kind, bytes, &name.unwrap_or(c"<unnamed>").to_string_lossy()))
}

pub fn nvJitLinkAddFile(handle: nvJitLinkHandle, kind: nvJitLinkInputType, path: &CStr) -> Result {
    let name = path.to_string_lossy();
    let unreadable = |error| Failure::new(NVJITLINK_ERROR_INVALID_INPUT, format!("cannot read {name}: {error}"));
    step(handle, |link| link.add(kind, &std::fs::read(OsStr::from_bytes(path.to_bytes())).map_err(unreadable)?, &name))
}

pub fn nvJitLinkComplete(handle: nvJitLinkHandle) -> Result {
    step(handle, Link::complete)
}

/// Selects one of a link's results, if it has been made.
type Product = fn(&Link) -> Option<&str>;

const CUBIN: Product = |link| link.result.as_deref();
const PTX: Product = |link| link.result.as_deref().filter(|_| link.options.makes_ptx);
const ERRORS: Product = |link| Some(&link.errors);
const INFORMATION: Product = |_| Some("");

fn read(handle: nvJitLinkHandle, product: Product, using: impl FnOnce(&str)) -> Result {
    let found = LINKS.with(handle.0, |link| product(link).map(using));
    found.ok_or(NVJITLINK_ERROR_NULL_INPUT)?.ok_or(NVJITLINK_ERROR_INVALID_INPUT)
}

fn size(handle: nvJitLinkHandle, product: Product, size: &Out<usize>) -> Result {
    read(handle, product, |text| size.write(text.len() + 1))
}

fn copy(handle: nvJitLinkHandle, product: Product, buffer: &Out<c_char>) -> Result {
    // SAFETY: the caller's buffer has the size that `size` gives.
    read(handle, product, |text| unsafe { write_text(buffer, text) })
}

pub fn nvJitLinkGetLinkedCubinSize(handle: nvJitLinkHandle, bytes: Out<usize>) -> Result {
    size(handle, CUBIN, &bytes)
}

/// # Safety
/// `buffer` has the size that [`nvJitLinkGetLinkedCubinSize`] gives.
pub unsafe fn nvJitLinkGetLinkedCubin(handle: nvJitLinkHandle, buffer: *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    copy(handle, CUBIN, &unsafe { Decode::<_, crate::Library>::decode(buffer.cast::<c_char>()) }?)
}

pub fn nvJitLinkGetLinkedPtxSize(handle: nvJitLinkHandle, bytes: Out<usize>) -> Result {
    size(handle, PTX, &bytes)
}

pub fn nvJitLinkGetLinkedPtx(handle: nvJitLinkHandle, buffer: Out<c_char>) -> Result {
    copy(handle, PTX, &buffer)
}

pub fn nvJitLinkGetErrorLogSize(handle: nvJitLinkHandle, bytes: Out<usize>) -> Result {
    size(handle, ERRORS, &bytes)
}

pub fn nvJitLinkGetErrorLog(handle: nvJitLinkHandle, buffer: Out<c_char>) -> Result {
    copy(handle, ERRORS, &buffer)
}

pub fn nvJitLinkGetInfoLogSize(handle: nvJitLinkHandle, bytes: Out<usize>) -> Result {
    size(handle, INFORMATION, &bytes)
}

pub fn nvJitLinkGetInfoLog(handle: nvJitLinkHandle, buffer: Out<c_char>) -> Result {
    copy(handle, INFORMATION, &buffer)
}
