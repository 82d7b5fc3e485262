//! The collectives, sends and receives, and the reductions that programs define.

use std::ffi::c_void;
use std::sync::Arc;

use crate::communicator::Communicator;
use crate::kernels::{Element, Scalar};
use crate::plan::{Kind, Operation, Reduction};
use crate::types::*;
use crate::{Error, Result, group, require};

/// Past this size, sums of offsets could overflow.
const MOST_BYTES: u64 = 1 << 48;

/// What every call gives: its buffers, its count and type, its root or peer, its communicator and its stream.
struct Call(*const c_void, *mut c_void, usize, ncclDataType_t, i32, ncclComm_t, CUstream);

impl Call {
    fn moving(self, kind: Kind) -> Result {
        self.queue(|_, _| Ok(kind))
    }

    fn reducing(self, kind: fn(Reduction) -> Kind, operation: ncclRedOp_t) -> Result {
        self.queue(|communicator, element| {
            let Some(number) = operation.0.checked_sub(ncclNumOps.0) else {
                return Ok(kind(Reduction { element, operation, scalar: None }));
            };
            let (expected, scalar) =
                communicator.scalars.with(number as usize, |it| *it).ok_or_else(unknown_reduction)?;
            require(element == expected, "the reduction was made for another data type")?;
            Ok(kind(Reduction { element, operation: ncclSum, scalar: Some(scalar) }))
        })
    }

    fn queue(self, kind: impl FnOnce(&Communicator, Element) -> Result<Kind>) -> Result {
        let Self(input, output, count, ty, other, handle, stream) = self;
        group::call(|group| {
            let communicator = Communicator::find(handle)?;
            let (size, element) = (communicator.working()?.size, Element::of(ty)?);
            require((other as usize) < size, format_args!("there is no rank {other} among {size}"))?;
            let bytes = (count as u64).saturating_mul(element.bytes);
            require(bytes < MOST_BYTES / size as u64, format_args!("no buffer holds {count} elements"))?;
            let (kind, input, output) = (kind(&communicator, element)?, input as u64, output as u64);
            if bytes > 0 {
                group.add(communicator, Operation { kind, input, output, bytes, other: other as usize }, stream);
            }
            Ok(())
        })
    }
}

fn unknown_reduction() -> Error {
    Error::new(ncclInvalidArgument, "the communicator has no such reduction")
}

type In = *const c_void;
type To = *mut c_void;
type Type = ncclDataType_t;

pub fn ncclAllReduce(a: In, b: To, count: usize, ty: Type, op: ncclRedOp_t, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, 0, it, on).reducing(Kind::AllReduce, op)
}

pub fn ncclReduce(
    a: In,
    b: To,
    count: usize,
    ty: Type,
    op: ncclRedOp_t,
    root: i32,
    it: ncclComm_t,
    on: CUstream,
) -> Result {
    Call(a, b, count, ty, root, it, on).reducing(Kind::Reduce, op)
}

pub fn ncclReduceScatter(
    a: In,
    b: To,
    count: usize,
    ty: Type,
    op: ncclRedOp_t,
    it: ncclComm_t,
    on: CUstream,
) -> Result {
    Call(a, b, count, ty, 0, it, on).reducing(Kind::ReduceScatter, op)
}

pub fn ncclBroadcast(a: In, b: To, count: usize, ty: Type, root: i32, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, root, it, on).moving(Kind::Broadcast)
}

pub fn ncclBcast(buffer: To, count: usize, ty: Type, root: i32, it: ncclComm_t, on: CUstream) -> Result {
    ncclBroadcast(buffer, buffer, count, ty, root, it, on)
}

pub fn ncclAllGather(a: In, b: To, count: usize, ty: Type, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, 0, it, on).moving(Kind::AllGather)
}

pub fn ncclAlltoAll(a: In, b: To, count: usize, ty: Type, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, 0, it, on).moving(Kind::AllToAll)
}

pub fn ncclGather(a: In, b: To, count: usize, ty: Type, root: i32, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, root, it, on).moving(Kind::Gather)
}

pub fn ncclScatter(a: In, b: To, count: usize, ty: Type, root: i32, it: ncclComm_t, on: CUstream) -> Result {
    Call(a, b, count, ty, root, it, on).moving(Kind::Scatter)
}

pub fn ncclSend(buffer: In, count: usize, ty: Type, peer: i32, it: ncclComm_t, on: CUstream) -> Result {
    Call(buffer, std::ptr::null_mut(), count, ty, peer, it, on).moving(Kind::Send)
}

pub fn ncclRecv(buffer: To, count: usize, ty: Type, peer: i32, it: ncclComm_t, on: CUstream) -> Result {
    Call(std::ptr::null(), buffer, count, ty, peer, it, on).moving(Kind::Receive)
}

pub unsafe fn ncclRedOpCreatePreMulSum(
    operation: Out<ncclRedOp_t>,
    scalar: *mut c_void,
    ty: Type,
    residence: ncclScalarResidence_t,
    communicator: Arc<Communicator>,
) -> Result {
    require(!scalar.is_null(), "the scalar is null")?;
    let (element, mut bytes) = (Element::of(ty)?, [0; 8]);
    let scalar = if residence == ncclScalarHostImmediate {
        // SAFETY: the program has an element there.
        unsafe { scalar.cast::<u8>().copy_to(bytes.as_mut_ptr(), element.bytes as usize) };
        Scalar { address: 0, immediate: u64::from_le_bytes(bytes) }
    } else {
        Scalar { address: scalar as u64, immediate: 0 }
    };
    operation.write(ncclRedOp_t(ncclNumOps.0 + communicator.scalars.insert((element, scalar)) as u32));
    Ok(())
}

pub fn ncclRedOpDestroy(operation: ncclRedOp_t, communicator: Arc<Communicator>) -> Result {
    let number = operation.0.checked_sub(ncclNumOps.0);
    number.and_then(|number| communicator.scalars.remove(number as usize)).ok_or_else(unknown_reduction)
}
