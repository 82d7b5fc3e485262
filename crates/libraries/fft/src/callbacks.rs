//! Functions of the program's through which a transform loads and stores its elements. Each runs as a pass of its own,
//! to or from a copy of the array.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{CStr, CString, c_void};
use std::fs;

use warpline_ptx::{ItemKind, Linker, Module};
use warpline_support::{Kernels, Scratch, Shape, activate, arguments, kernel_file};
use warpline_system::sync::Mutex;

use crate::plans::{Plan, with};
use crate::transform::Transform;
use crate::types::*;
use crate::{Result, require};

#[derive(Clone, Copy)]
pub struct Callback {
    kind: cufftXtCallbackType,
    info: u64,
    code: Code,
}

#[derive(Clone, Copy)]
enum Code {
    /// An address on the device, and the static library's function that launches a kernel which can call it.
    Static(usize, unsafe extern "C" fn(*const Visit, *mut c_void, u32, CUstream) -> i32),
    Linked(&'static Kernels),
}

/// A callback for one side of one transform, with the copy that stands in for the program's array.
pub struct Detour {
    callback: Callback,
    visit: Visit,
    stream: CUstream,
    pub copy: Scratch,
}

impl Transform {
    /// The type of callback that suits the elements of one side.
    fn callback_kind(&self, side: usize) -> cufftXtCallbackType {
        cufftXtCallbackType(4 * side as u32 + 2 * u32::from(self.forms()[side] == REAL) + u32::from(self.is_double()))
    }
}

impl Callback {
    pub fn detour(self, transform: Transform, side: usize, addresses: [u64; 2], stream: CUstream) -> Result<Detour> {
        require(self.kind == transform.callback_kind(side), CUFFT_INVALID_TYPE)?;
        let ([depth, height, width], form) = (transform.sizes, transform.forms()[side]);
        let counts = [depth, height, if form == HALF { width / 2 + 1 } else { width }, transform.batch];
        let strides = transform.strides(side, addresses[0] == addresses[1]);
        let last = (0..4).fold(0_i64, |sum, axis| sum.saturating_add(strides[axis].saturating_mul(counts[axis] - 1)));
        let bytes = 4 << u8::from(transform.is_double()) << u8::from(form != REAL);
        // SAFETY: the program vouches for its stream.
        let copy = unsafe { Scratch::new((last as usize + 1).saturating_mul(bytes), stream) }?;
        let visit = Visit { info: self.info, data: addresses[side], copy: copy.address(), counts, strides };
        Ok(Detour { callback: self, visit, stream, copy })
    }
}

impl Detour {
    /// Queues a call for each element.
    pub fn visit(&self) -> Result {
        let Self { callback, visit, stream, .. } = *self;
        let shape = Shape::covering(visit.counts.iter().product::<i64>() as u64, VISIT_THREADS);
        // SAFETY: these are the parameters of either, and the program vouches for its stream.
        unsafe {
            match callback.code {
                Code::Static(function, launch) => {
                    require(launch(&raw const visit, function as _, shape.grid[0], stream) == 0, CUFFT_EXEC_FAILED)
                }
                Code::Linked(kernels) => Ok(kernels.launch(
                    &format!("__warpline_call_back{}", callback.kind.0),
                    shape,
                    stream,
                    arguments![visit],
                )?),
            }
        }
    }
}

/// Where a plan keeps its callback of this type.
fn place(plan: &mut Plan, kind: cufftXtCallbackType) -> Result<&mut Option<Callback>> {
    let side = usize::from(kind.0 >= CUFFT_CB_ST_COMPLEX.0);
    let suits = plan.transform.map_or(kind.0 < CUFFT_CB_UNDEFINED.0, |transform| transform.callback_kind(side) == kind);
    require(suits, CUFFT_INVALID_TYPE).map(|()| &mut plan.callbacks[side])
}

fn set(handle: cufftHandle, kind: cufftXtCallbackType, info: Option<&*mut c_void>, code: Code) -> Result {
    let callback = Callback { kind, info: info.map_or(0, |info| *info as u64), code };
    with(handle, |plan| place(plan, kind).map(|place| *place = Some(callback)))?
}

pub fn cufftWarplineSetCallback(
    handle: cufftHandle,
    function: &*mut c_void,
    kind: cufftXtCallbackType,
    info: Option<&*mut c_void>,
    visitor: Visitor,
) -> Result {
    let visitor = visitor.filter(|_| !function.is_null()).ok_or(CUFFT_INVALID_VALUE)?;
    set(handle, kind, info, Code::Static(function.addr(), visitor))
}

pub fn cufftXtClearCallback(handle: cufftHandle, kind: cufftXtCallbackType) -> Result {
    with(handle, |plan| place(plan, kind).map(|place| *place = None))?
}

/// The PTX of `callbacks.cu`, joined to the function of this name in a program's image.
fn link(image: &[u8], name: &str) -> std::result::Result<CString, Box<dyn Error>> {
    let failed = |error: CUresult| format!("{error:?}");
    let number = |which| activate().and_then(|device| device.attribute(which)).map_err(failed);
    let device = 10 * number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let text = warpline_fatbin::ptx_in(image, device as u32)?;
    let text = str::from_utf8(&text).map_err(|_| "it holds no PTX: compile it with Warpline")?.trim_end_matches('\0');
    let (module, mangled) = (Module::new(text)?, format!("_Z{}{name}", name.len()));
    let mut functions = module.items().filter(|(_, item)| item.defined && item.kind == ItemKind::Function);
    let (_, function) =
        functions.find(|(_, it)| &*it.name == name || it.name.starts_with(&mangled)).ok_or("it is not defined")?;
    let text = format!("{text}\n.visible .global .align 8 .u64 __warpline_callback = {};\n", function.name);
    let mut linker = Linker::default();
    linker.add(name, Module::new(text.as_str())?);
    linker.add("cuFFT", Module::new(fs::read_to_string(kernel_file("callbacks.ptx").map_err(failed)?)?.as_str())?);
    Ok(CString::new(linker.link()?)?)
}

pub fn cufftXtSetJITCallback(
    handle: cufftHandle,
    name: &CStr,
    image: *const c_void,
    size: usize,
    kind: cufftXtCallbackType,
    info: Option<&*mut c_void>,
) -> Result {
    /// Kernels are never unloaded, so plans with the same callback share them.
    static LINKED: Mutex<BTreeMap<CString, &Kernels>> = Mutex::new(BTreeMap::new());
    // SAFETY: the program has promised so many bytes.
    let (image, name) = (unsafe { slice(image.cast(), size) }.ok_or(CUFFT_INVALID_VALUE)?, name.to_string_lossy());
    let text = link(image, &name).map_err(|error| {
        warn(format_args!("cannot link the callback {name}: {error}"));
        CUFFT_INVALID_VALUE
    })?;
    let mut linked = LINKED.lock();
    let kernels = linked.entry(text).or_insert_with_key(|text| Box::leak(Box::new(Kernels::generated(text.clone()))));
    set(handle, kind, info, Code::Linked(kernels))
}
