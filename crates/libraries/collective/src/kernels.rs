//! The element types, and the kernels that copy and reduce them.

use warpline_support::{Kernels, Shape, arguments};

use crate::types::*;
use crate::{Error, Result};

static KERNELS: Kernels = Kernels::new("collective.ptx");

/// As `collective.cu` has them.
const THREADS: u32 = 256;
const TILE: u64 = 8 * THREADS as u64;

const COPY: &str = "nccl_copy";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub ty: ncclDataType_t,
    pub bytes: u64,
    kernel: &'static str,
}

macro_rules! elements {
    ($($name:ident $bytes:literal),*) => {
        [$(($bytes, concat!("nccl_reduce_", stringify!($name)))),*]
    };
}

/// The sizes and kernels, in the order of `ncclDataType_t`.
const ELEMENTS: [(u64, &str); ncclNumTypes.0 as usize] =
    elements![i8 1, u8 1, i32 4, u32 4, i64 8, u64 8, f16 2, f32 4, f64 8, bf16 2, e4m3 1, e5m2 1];

impl Element {
    pub fn of(ty: ncclDataType_t) -> Result<Self> {
        let unknown = || Error::new(ncclInvalidArgument, format_args!("{ty:?} is not a data type"));
        ELEMENTS.get(ty.0 as usize).map(|&(bytes, kernel)| Self { ty, bytes, kernel }).ok_or_else(unknown)
    }
}

/// A factor: the element at `address`, or without one the low bytes of `immediate`.
#[derive(Clone, Copy, Default)]
pub struct Scalar {
    pub address: u64,
    pub immediate: u64,
}

/// What a kernel does with its sources.
#[derive(Clone, Copy)]
pub enum Action {
    Copy,
    Reduce(Element, ncclRedOp_t),
    Scale(Element, Scalar),
}

/// As `collective.cu` has it.
#[repr(C)]
#[derive(Default)]
pub struct Sources {
    pub failed: u64,
    pub table: u64,
    pub only: u64,
    pub count: u64,
}

/// One launch.
pub struct Job {
    pub action: Action,
    pub to: u64,
    pub sources: Sources,
    pub bytes: u64,
}

impl Job {
    /// One whose only source is known.
    pub fn unary(action: Action, to: u64, from: u64, bytes: u64) -> Self {
        Self { action, to, sources: Sources { only: from, count: 1, ..Sources::default() }, bytes }
    }

    /// # Safety
    /// The program vouches for the stream.
    pub unsafe fn launch(&self, stream: CUstream) -> Result {
        let (element, operation, scalar) = match self.action {
            Action::Copy => (Element { ty: ncclUint64, bytes: 8, kernel: COPY }, ncclSum, Scalar::default()),
            Action::Reduce(element, operation) => (element, operation, Scalar::default()),
            Action::Scale(element, scalar) => (element, ncclNumOps, scalar),
        };
        let shape = Shape::blocks([self.bytes.div_ceil(element.bytes * TILE), 1, 1], [THREADS, 1]);
        let count = if element.kernel == COPY { self.bytes } else { self.bytes / element.bytes };
        let all = arguments![self.to, self.sources, count, operation, scalar.address, scalar.immediate];
        // SAFETY: these are a reduction's parameters, and a copy's are the first three.
        Ok(unsafe { KERNELS.launch(element.kernel, shape, stream, all) }?)
    }
}

pub fn preload() -> Result {
    Ok(ELEMENTS.iter().map(|&(_, kernel)| kernel).chain([COPY]).try_for_each(|name| KERNELS.preload(name))?)
}
