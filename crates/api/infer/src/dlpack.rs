//! DLPack's structures, by which frameworks share tensors.

use std::ffi::c_void;

use warpline_inference::{DeviceTensor, Element, MOST_AXES};

use crate::engines::{output, padded, with_engine};
use crate::types::*;
use crate::{Result, number};

/// Kinds of device.
const HOST: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

/// `DLTensor`.
#[repr(C)]
struct Described {
    data: *mut c_void,
    /// Its kind and number.
    device: [i32; 2],
    rank: i32,
    /// Its kind and bits.
    element: [u8; 2],
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    offset: u64,
}

/// `DLManagedTensor`, and then what keeps its memory and its shape.
#[repr(C)]
struct Managed {
    described: Described,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
    tensor: DeviceTensor,
}

fn code(element: Element) -> [u8; 2] {
    let kinds = [("int", 0), ("uint", 1), ("float", 2), ("bfloat", 4), ("bool", 6)];
    let kind = kinds.into_iter().find(|(start, _)| element.name().starts_with(start)).map_or(u8::MAX, |(_, kind)| kind);
    [kind, 8 * element.bytes() as u8]
}

pub fn wlInferFromDLPack(engine: wlEngine, tensor: Out<wlTensor>, described: *const c_void) -> Result {
    // SAFETY: the program vouches for its tensor.
    let described = unsafe { described.cast::<Described>().as_ref() }.ok_or("the tensor is null")?;
    let element = Element::all()
        .find(|&each| (code(each), 1) == (described.element, described.lanes))
        .ok_or("its type is not supported")?;
    let rank = usize::try_from(described.rank).ok().filter(|&rank| rank <= MOST_AXES).ok_or("it has too many axes")?;
    // SAFETY: as above. Null strides are those of rows without gaps.
    let [shape, strides] = [described.shape, described.strides].map(|sizes| unsafe { slice(sizes, rank) });
    let shape = shape.ok_or("its shape is null")?;
    let inner = |axis: usize| shape[axis + 1..].iter().fold(1_i64, |count, &size| count.saturating_mul(size));
    if !shape.contains(&0)
        && strides.is_some_and(|strides| (0..rank).any(|axis| shape[axis] > 1 && strides[axis] != inner(axis)))
    {
        return Err("it is not contiguous, so copy it first".into());
    }
    let own = with_engine(engine, |loaded| Ok(loaded.engine.device()))?;
    let is_on_device = match described.device {
        [HOST | PINNED, _] => false,
        [CUDA, other] if other != own => {
            return Err(format!("it is on device {other}, and the engine is on {own}").into());
        }
        [CUDA | MANAGED, _] => true,
        _ => return Err("it is neither in the host's memory nor on a CUDA device".into()),
    };
    let data = described.data.wrapping_byte_add(described.offset as usize);
    tensor.write(wlTensor {
        data,
        isOnDevice: is_on_device.into(),
        element: number(element),
        rank: described.rank,
        shape: padded(shape),
    });
    Ok(())
}

pub fn wlInferToDLPack(results: wlResults, index: i32, managed: Out<*mut c_void>) -> Result {
    unsafe extern "C" fn deleter(managed: *mut Managed) {
        // SAFETY: DLPack's consumers call this once, with the pointer that they were given.
        contain(|| drop(unsafe { Box::from_raw(managed) }));
    }
    let (tensor, device) = output(results, index)?;
    let described = Described {
        data: tensor.address() as *mut c_void,
        device: [CUDA, device],
        rank: tensor.shape().len() as i32,
        element: code(tensor.element()),
        lanes: 1,
        // It is on the heap, so it stays where it is when the tensor moves.
        shape: tensor.shape().as_ptr(),
        strides: std::ptr::null(),
        offset: 0,
    };
    managed
        .write(Box::into_raw(Box::new(Managed { described, context: std::ptr::null_mut(), deleter, tensor })).cast());
    Ok(())
}
