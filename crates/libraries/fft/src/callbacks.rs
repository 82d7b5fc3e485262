//! Functions of the program's through which a transform loads and stores its elements. Each runs as a pass of its own,
//! to or from a copy of the array, in a kernel that only the static library has.

use std::ffi::c_void;

use warpline_support::Scratch;

use crate::plans::{Plan, with};
use crate::transform::Transform;
use crate::types::*;
use crate::{Result, require};

#[derive(Clone, Copy)]
pub struct Callback {
    function: u64,
    info: u64,
    visitor: unsafe extern "C" fn(*const Visit, CUstream) -> i32,
}

/// A callback for one side of one transform, with the copy that stands in for the program's array.
pub struct Detour {
    callback: Callback,
    visit: Visit,
    stream: CUstream,
    pub copy: Scratch,
}

impl Callback {
    pub fn detour(self, transform: Transform, side: usize, addresses: [u64; 2], stream: CUstream) -> Result<Detour> {
        let (mut counts, form) = ([transform.batch; 4], transform.forms()[side]);
        counts[..3].copy_from_slice(&transform.sizes);
        counts[2] = if form == HALF { counts[2] / 2 + 1 } else { counts[2] };
        let strides = transform.strides(side, addresses[0] == addresses[1]);
        let last = (0..4).fold(0_i64, |sum, axis| sum.saturating_add(strides[axis].saturating_mul(counts[axis] - 1)));
        let bytes = 4 << u8::from(transform.is_double()) << u8::from(form != REAL);
        // SAFETY: the program vouches for its stream.
        let copy = unsafe { Scratch::new((last as usize + 1).saturating_mul(bytes), stream) }?;
        let visit = Visit {
            function: self.function,
            info: self.info,
            data: addresses[side],
            copy: copy.address(),
            counts,
            strides,
        };
        Ok(Detour { callback: self, visit, stream, copy })
    }
}

impl Detour {
    /// Queues a call for each element.
    pub fn visit(&self) -> Result {
        // SAFETY: it is the static library's function, and the program vouches for its stream.
        require(unsafe { (self.callback.visitor)(&raw const self.visit, self.stream) } == 0, CUFFT_EXEC_FAILED)
    }
}

/// Where a plan keeps its callback of this type, if the type is that of its elements.
fn place(plan: &mut Plan, kind: cufftXtCallbackType) -> Result<&mut Option<Callback>> {
    let (transform, side) = (plan.transform.ok_or(CUFFT_INVALID_PLAN)?, usize::from(kind.0 >= CUFFT_CB_ST_COMPLEX.0));
    let wanted = 4 * side + 2 * usize::from(transform.forms()[side] == REAL) + usize::from(transform.is_double());
    require(kind.0 as usize == wanted, CUFFT_INVALID_TYPE).map(|()| &mut plan.callbacks[side])
}

pub fn cufftWarplineSetCallback(
    handle: cufftHandle,
    function: &*mut c_void,
    kind: cufftXtCallbackType,
    info: Option<&*mut c_void>,
    visitor: Visitor,
) -> Result {
    let visitor = visitor.filter(|_| !function.is_null()).ok_or(CUFFT_INVALID_VALUE)?;
    let callback = Callback { function: *function as u64, info: info.map_or(0, |info| *info as u64), visitor };
    with(handle, |plan| place(plan, kind).map(|place| *place = Some(callback)))?
}

pub fn cufftXtClearCallback(handle: cufftHandle, kind: cufftXtCallbackType) -> Result {
    with(handle, |plan| place(plan, kind).map(|place| *place = None))?
}
