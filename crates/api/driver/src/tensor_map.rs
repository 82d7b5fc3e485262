//! Tensor maps, which describe a tensor to the bulk copy instructions.

use warpline_device::explain;
use warpline_lower::routine::{DataType, TensorMap};

use crate::prelude::*;

/// The first architecture with bulk copies.
const HOPPER: u32 = 90;

/// The application's description of a tensor, apart from the shape of a copy.
struct Tensor {
    data_type: CUtensorMapDataType,
    rank: u32,
    address: *mut c_void,
    lengths: *const u64,
    strides: *const u64,
    steps: *const u32,
    interleave: CUtensorMapInterleave,
    swizzle: CUtensorMapSwizzle,
    promotion: CUtensorMapL2promotion,
    fill: CUtensorMapFloatOOBfill,
}

impl Tensor {
    /// Checks the tensor as the hardware's driver does. `row` is the number of consecutive elements that a copy moves.
    unsafe fn map(&self, row: u32) -> Result<TensorMap> {
        use DataType::{S32, S64, U8, U16, U32, U64};
        if system()?.settings().architecture.sm < HOPPER {
            return Err(Error::NotSupported);
        }
        let rank = self.rank as usize;
        let element = DataType::from_number(self.data_type.0).ok_or(Error::InvalidValue)?;
        require((1..=5).contains(&rank) && is_tensor_address(self.address))?;
        require(self.interleave.name().and(self.promotion.name()).and(self.fill.name()).is_some())?;
        require(self.fill.0 == 0 || !matches!(element, U8 | U16 | U32 | S32 | U64 | S64))?;
        require(self.swizzle.0 <= CU_TENSOR_MAP_SWIZZLE_128B.0)?;
        if self.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE {
            require(rank >= 3)?;
            explain!("tensor maps with {:?} are not supported", self.interleave);
            return Err(Error::NotSupported);
        }
        let row_bytes = row as usize * element.bytes();
        require(row_bytes.is_multiple_of(16) && (self.swizzle.0 == 0 || row_bytes <= 16 << self.swizzle.0))?;

        // SAFETY: the application's arrays have an element for each dimension; the first has no stride.
        let (lengths, strides, steps) =
            unsafe { (array(self.lengths, rank)?, array(self.strides, rank - 1)?, array(self.steps, rank)?) };
        require(lengths.iter().all(|length| (1..=1 << 32).contains(length)))?;
        require(strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < 1 << 40))?;
        require(steps.iter().all(|step| (1..=8).contains(step)))?;
        Ok(TensorMap {
            address: self.address as u64,
            strides: padded(strides.iter().copied()),
            lengths: padded(lengths.iter().map(|&length| length as u32)),
            steps: padded(steps.iter().copied()),
            last_dimension: rank as u8 - 1,
            data_type: self.data_type.0 as u8,
            swizzle: self.swizzle.0 as u8,
            fill_with_nan: self.fill.0 as u8,
            ..TensorMap::default()
        })
    }
}

/// A box must fit in a multiprocessor's shared memory.
fn require_room(data_type: CUtensorMapDataType, elements: u64) -> Result<()> {
    let element = DataType::from_number(data_type.0).ok_or(Error::InvalidValue)?;
    require(elements * element.bytes() as u64 <= system()?.settings().architecture.shared_per_sm.into())
}

fn is_tensor_address(address: *mut c_void) -> bool {
    address.addr().is_multiple_of(16)
}

fn padded<T: Default, const N: usize>(mut values: impl Iterator<Item = T>) -> [T; N] {
    std::array::from_fn(|_| values.next().unwrap_or_default())
}

/// Programs align a map to 64 bytes, which is what CUDA 12 asked for.
fn place(out: &Out<CUtensorMap>) -> Result<*mut TensorMap> {
    const { assert!(size_of::<TensorMap>() <= size_of::<CUtensorMap>()) };
    require(out.as_ptr().addr().is_multiple_of(64)).map(|()| out.as_ptr().cast())
}

fn store(out: &Out<CUtensorMap>, map: TensorMap) -> Result<()> {
    let place = place(out)?;
    out.write(CUtensorMap::default());
    // SAFETY: the place is writable, aligned and large enough.
    unsafe { place.write(map) };
    Ok(())
}

pub unsafe fn cuTensorMapEncodeTiled(
    out: Out<CUtensorMap>,
    data_type: CUtensorMapDataType,
    rank: u32,
    address: *mut c_void,
    lengths: *const u64,
    strides: *const u64,
    box_lengths: *const u32,
    steps: *const u32,
    interleave: CUtensorMapInterleave,
    swizzle: CUtensorMapSwizzle,
    promotion: CUtensorMapL2promotion,
    fill: CUtensorMapFloatOOBfill,
) -> Result<()> {
    require((1..=5).contains(&rank))?;
    let tensor = Tensor { data_type, rank, address, lengths, strides, steps, interleave, swizzle, promotion, fill };
    // SAFETY: the application's arrays have an element for each dimension.
    let (box_lengths, map) = unsafe {
        let box_lengths = array(box_lengths, rank as usize)?;
        (box_lengths, tensor.map(box_lengths[0])?)
    };
    require(box_lengths.iter().all(|length| (1..=256).contains(length)))?;
    let elements = box_lengths.iter().zip(map.steps).map(|(length, step)| u64::from(length.div_ceil(step)));
    require_room(data_type, elements.product())?;
    store(&out, TensorMap { box_lengths: padded(box_lengths.iter().copied()), ..map })
}

pub unsafe fn cuTensorMapEncodeIm2col(
    out: Out<CUtensorMap>,
    data_type: CUtensorMapDataType,
    rank: u32,
    address: *mut c_void,
    lengths: *const u64,
    strides: *const u64,
    lower_corner: *const i32,
    upper_corner: *const i32,
    channels: u32,
    pixels: u32,
    steps: *const u32,
    interleave: CUtensorMapInterleave,
    swizzle: CUtensorMapSwizzle,
    promotion: CUtensorMapL2promotion,
    fill: CUtensorMapFloatOOBfill,
) -> Result<()> {
    require((3..=5).contains(&rank) && (1..=256).contains(&channels) && (1..=1024).contains(&pixels))?;
    let spatial = rank as usize - 2;
    let tensor = Tensor { data_type, rank, address, lengths, strides, steps, interleave, swizzle, promotion, fill };
    // SAFETY: the application's corners have an element for each spatial dimension, and its other arrays for each.
    let (lower, upper, map) =
        unsafe { (array(lower_corner, spatial)?, array(upper_corner, spatial)?, tensor.map(channels)?) };
    // The coordinates of a corner share 16 bits.
    let limit = 1 << (16 / spatial - 1);
    require(lower.iter().chain(upper).all(|offset| (-limit..limit).contains(offset)))?;
    let mut extents = map.lengths[1..].iter().zip(lower.iter().zip(upper));
    require(extents.all(|(&length, (&lower, &upper))| i64::from(length.wrapping_sub(1)) >= (lower - upper).into()))?;
    require_room(data_type, (channels * pixels).into())?;
    let corner = |offsets: &[i32]| padded(offsets.iter().map(|&offset| offset as i16));
    let box_lengths = padded([channels, pixels].into_iter());
    store(&out, TensorMap { box_lengths, lower_corner: corner(lower), upper_corner: corner(upper), ..map })
}

pub fn cuTensorMapReplaceAddress(out: Out<CUtensorMap>, address: *mut c_void) -> Result<()> {
    require(is_tensor_address(address))?;
    // SAFETY: the place is writable and large enough. cuda.core does not align it.
    unsafe {
        out.as_ptr().byte_add(std::mem::offset_of!(TensorMap, address)).cast::<u64>().write_unaligned(address as u64)
    };
    Ok(())
}
