//! Bulk copies, and the tensor maps that describe them.

/// The elements of a bulk reduction or a tensor. The numbers are those of `CUtensorMapDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "these are CUDA's names")]
pub enum DataType {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F64,
    Bf16,
    F32Ftz,
    Tf32,
    Tf32Ftz,
}

impl DataType {
    /// The type with this number.
    pub fn from_number(number: u32) -> Option<Self> {
        use DataType::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz].get(number as usize).copied()
    }

    /// The size of an element.
    pub fn bytes(self) -> usize {
        use DataType::*;
        match self {
            U8 => 1,
            U16 | F16 | Bf16 => 2,
            U32 | S32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 4,
            U64 | S64 | F64 => 8,
        }
    }
}

/// How a bulk copy combines its elements with those at the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "these are PTX's names")]
pub enum Reduce {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
}

/// `shared address, tensor map, coordinates: I32..., offsets: I32... -> bytes in the box: I32`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorCopy {
    /// The number of coordinates.
    pub rank: usize,
    /// Whether it goes from the tensor to shared memory.
    pub load: bool,
    /// Whether the box is a run of pixels. A load then has an offset for each spatial dimension.
    pub im2col: bool,
    /// How a store combines elements, if it does.
    pub reduce: Option<Reduce>,
}

/// The first bytes of a `CUtensorMap`, as our driver encodes it. Arrays list the innermost dimension first.
/// Interleaved layouts cannot be described.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct TensorMap {
    /// The address of the first element.
    pub address: u64,
    /// The bytes between neighbours in each dimension but the first.
    pub strides: [u64; 4],
    /// The length of each dimension, modulo two to the 32.
    pub lengths: [u32; 5],
    /// The extent of a copy in each dimension; for im2col, the channels and then the pixels.
    pub box_lengths: [u32; 5],
    /// The step between the elements that are copied, in each dimension.
    pub steps: [u32; 5],
    /// For im2col, where the pixels start in each spatial dimension.
    pub lower_corner: [i16; 3],
    /// For im2col, where they end, relative to the tensor's end.
    pub upper_corner: [i16; 3],
    /// One less than the number of dimensions.
    pub last_dimension: u8,
    /// A [`DataType`]'s number.
    pub data_type: u8,
    /// 0 for none; 1, 2 or 3 for a swizzle within 32, 64 or 128 bytes.
    pub swizzle: u8,
    /// 1 if elements outside the tensor read as NaN, 0 if as zero.
    pub fill_with_nan: u8,
    /// Zeros.
    pub reserved: [u8; 4],
}

impl TensorMap {
    /// Every 16 bits of an element outside a tensor that is filled with NaNs. `fma.oob` knows it.
    pub const OUTSIDE: u16 = 0x7ff7;
}

/// Where a swizzle within `16 << mode` bytes puts the chunk at a shared address.
pub fn swizzle(address: u64, mode: u8) -> u64 {
    address ^ (address >> 7 & ((1 << mode) - 1)) << 4
}
