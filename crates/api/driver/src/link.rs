//! Linking while the program runs. What comes out is PTX, which loads wherever a cubin would.

use std::ffi::CString;

use warpline_device::{Image, LoadError};
use warpline_fatbin::{self as fatbin, embedded};
use warpline_ptx::{Linker, Module};
use warpline_system::sync::Mutex;

use warpline_system::files::path_of;

use crate::handles::object;
use crate::image::{Options, read_file};
use crate::prelude::*;

struct State {
    options: Options,
    linker: Linker,
    /// The application may use each until it destroys the link.
    outputs: Vec<CString>,
}

pub struct Link {
    id: Id,
    state: Mutex<State>,
}

object!(Link: CUlinkState, InvalidHandle, |link| link.id, decode);

impl State {
    fn add(&mut self, kind: CUjitInputType, bytes: &[u8], name: &str) -> Result<(), LoadError> {
        let system = system().map_err(|error| LoadError::new(error, error))?;
        let input = |bytes: &[u8]| {
            let module = Image::ptx_in(system, bytes).and_then(|text| Ok(Module::from_bytes(text)?));
            module.map_err(|error| LoadError::new(error.error, format!("{name}: {}", error.message)))
        };
        match kind {
            CU_JIT_INPUT_PTX | CU_JIT_INPUT_CUBIN | CU_JIT_INPUT_FATBINARY => {
                // The size of text may count its final zero, or a whole buffer.
                let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
                self.linker.add(name, input(if fatbin::is_fatbin(bytes) { bytes } else { text })?);
            }
            CU_JIT_INPUT_OBJECT => {
                let modules = embedded(bytes).map(input).collect::<Result<Vec<_>, _>>()?;
                modules.into_iter().for_each(|module| self.linker.add(name, module));
            }
            CU_JIT_INPUT_LIBRARY => {
                embedded(bytes).flat_map(input).for_each(|member| self.linker.add_member(name, member))
            }
            _ => return Err(LoadError::new(Error::InvalidValue, format!("{name}: {kind:?} cannot be linked"))),
        }
        Ok(())
    }

    fn link(&mut self) -> Result<CString, LoadError> {
        let text = self.linker.link().map_err(|message| LoadError::new(Error::InvalidPtx, message))?;
        CString::new(text).map_err(|error| LoadError::new(Error::InvalidPtx, error))
    }
}

pub unsafe fn cuLinkCreate_v2(
    count: u32,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
    out: Out<CUlinkState>,
) -> Result<()> {
    current()?;
    // SAFETY: the application's arrays have that length, and last as long as the link.
    let options = unsafe { Options::new(count, options, values) }?;
    let state = Mutex::new(State { options, linker: Linker::default(), outputs: Vec::new() });
    out.write(Arc::new(Link { id: Id::new(), state }).publish());
    Ok(())
}

/// An input's own options tune a GPU's code, and mean nothing here.
pub unsafe fn cuLinkAddData_v2(
    link: Arc<Link>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: Option<&CStr>,
    _count: u32,
    _options: *mut CUjit_option,
    _values: *mut *mut c_void,
) -> Result<()> {
    require(size > 0)?;
    // SAFETY: the application's data have that size.
    let bytes = unsafe { array(data.cast::<u8>(), size) }?;
    let mut state = link.state.lock();
    let name =
        name.map_or_else(|| format!("input {}", state.linker.count()), |name| name.to_string_lossy().into_owned());
    let added = state.add(kind, bytes, &name);
    state.options.report(added)
}

pub fn cuLinkAddFile_v2(
    link: Arc<Link>,
    kind: CUjitInputType,
    path: &CStr,
    _count: u32,
    _options: *mut CUjit_option,
    _values: *mut *mut c_void,
) -> Result<()> {
    let mut state = link.state.lock();
    let added = read_file(path).and_then(|bytes| state.add(kind, &bytes, &path_of(path).to_string_lossy()));
    state.options.report(added)
}

pub fn cuLinkComplete(link: Arc<Link>, image: Out<*mut c_void>, size: Option<Out<usize>>) -> Result<()> {
    let mut state = link.state.lock();
    let linked = state.link();
    let text = state.options.report(linked)?;
    image.write(text.as_ptr().cast_mut().cast());
    write_if_wanted(size, text.count_bytes() + 1);
    state.outputs.push(text);
    Ok(())
}

pub fn cuLinkDestroy(link: CUlinkState) -> Result<()> {
    Link::withdraw(link).map(drop)
}
