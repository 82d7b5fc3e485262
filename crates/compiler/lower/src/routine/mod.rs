//! Describes the native routines that a lowered kernel calls.
//!
//! Each comment gives the arguments, then `->` and the results. Addresses are host addresses.

mod matrix;
mod tensor;
mod texture;

use warpline_ir::{Effect, RoutineDecl};

pub use self::matrix::{Element, Major, Mma, Variation};
pub use self::tensor::{DataType, Reduce, TensorCopy, TensorMap, swizzle};
pub use self::texture::{Boundary, Detail, Fetch, Geometry, Property};

/// What an index into a program's routines stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// A function that the driver provides, with the arguments and results that the module declares for it:
    /// an `I64` for each pointer or size, and an `I32` for each smaller integer.
    System(System),
    /// `F64... -> F64`: arithmetic that does not round to nearest.
    Directed(Arithmetic, Rounding),
    /// `-> I64`: a count of cycles.
    Clock,
    /// `-> I64`: nanoseconds since 1970.
    GlobalTimer,
    /// `nanoseconds: I32`
    Sleep,
    /// `address, new: 2 x I64 -> old: 2 x I64`, low halves first.
    Exchange128,
    /// `address, expected: 2 x I64, new: 2 x I64 -> old: 2 x I64`
    CompareExchange128,
    /// A matrix product of the whole warp.
    Mma(Mma),
    /// `matrix descriptor: I64, first row: I32 -> 4 x I32`: 16 rows by 32 bytes of an A in shared memory.
    SharedFragment(Major),
    /// `to, from, bytes: I32`
    Copy,
    /// `to, from, bytes: I32`, combining each element atomically.
    Reduce(Reduce, DataType),
    /// A copy between a box of a tensor and shared memory.
    TensorCopy(TensorCopy),
    /// A read of a texture.
    Fetch(Fetch),
    /// `handle, level: I32 -> I32`
    Query(Property),
    /// `handle, layer, coordinates: I32... -> address`
    SurfaceAddress {
        /// Which of the arguments there are.
        geometry: Geometry,
        /// What a place outside the surface gives.
        boundary: Boundary,
        /// The size of the access.
        bytes: u32,
    },
    /// Tells a checker something.
    Note(crate::Note),
}

impl Routine {
    pub(crate) fn declaration(&self) -> RoutineDecl {
        let (effect, collective) = match self {
            Self::Directed(..) => (Effect::None, false),
            Self::Mma(Mma { shared_b: None, .. }) => (Effect::None, true),
            Self::Mma(_) | Self::SharedFragment(_) => (Effect::Memory, true),
            Self::System(_) | Self::Copy | Self::Reduce(..) | Self::TensorCopy(_) => (Effect::Memory, false),
            Self::Fetch(_) | Self::Query(_) | Self::SurfaceAddress { .. } => (Effect::Memory, false),
            Self::Note(_) => (Effect::Memory, false),
            Self::Clock | Self::GlobalTimer | Self::Sleep | Self::Exchange128 | Self::CompareExchange128 => {
                (Effect::Polls, false)
            }
        };
        RoutineDecl { name: format!("{self:?}"), effect, collective }
    }
}

/// The functions that a module may call without defining them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum System {
    /// `vprintf(format, arguments) -> I32`
    Printf,
    /// `__assertfail(message, file, line: I32, function, character size)`
    AssertFail,
    /// `malloc(size) -> address`
    Malloc,
    /// `__nv_aligned_device_malloc(size, alignment) -> address`
    AlignedMalloc,
    /// `free(address)`
    Free,
    /// A function of the device runtime, by name. A structure arrives as consecutive words: `I64` if it is
    /// aligned to 8 bytes, else `I32`.
    DeviceRuntime(Box<str>),
}

impl System {
    /// The function with this symbol.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "vprintf" => Self::Printf,
            "__assertfail" => Self::AssertFail,
            "malloc" => Self::Malloc,
            "__nv_aligned_device_malloc" | "__nv_aligned_device_malloc_impl" => Self::AlignedMalloc,
            "free" => Self::Free,
            _ if warpline_ptx::is_provided(name) => Self::DeviceRuntime(name.into()),
            _ => return None,
        })
    }

    /// The widths of the arguments and of the results, where they are fixed.
    pub(crate) fn signature(&self) -> Option<(&'static [u32], &'static [u32])> {
        Some(match self {
            Self::Printf => (&[64, 64], &[32]),
            Self::AssertFail => (&[64, 64, 32, 64, 64], &[]),
            Self::Malloc => (&[64], &[64]),
            Self::AlignedMalloc => (&[64, 64], &[64]),
            Self::Free => (&[64], &[]),
            Self::DeviceRuntime(_) => return None,
        })
    }
}

/// A correctly rounded operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `a + b`
    Add,
    /// `a * b`
    Multiply,
    /// `a * b + c`
    MultiplyAdd,
    /// `a / b`
    Divide,
    /// The square root of `a`.
    SquareRoot,
}

/// Which way an inexact result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To the nearest, ties to even.
    Nearest,
    /// Towards zero.
    Zero,
    /// Towards minus infinity.
    Down,
    /// Towards plus infinity.
    Up,
}
