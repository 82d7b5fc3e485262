//! Describes 16-bit operands to the copy engine. It reads zeros beyond their edges, and writes nothing there.

use warpline_client::{Result, output, sys};

use crate::convolution::Images;
use crate::types::*;

/// The elements in a row of a box, which is as wide as the swizzle.
pub const BOX_WIDTH: u32 = 64;

/// A batch of `[rows, columns, count]` whose rows are contiguous, in boxes of so many rows.
pub fn of_rows(matrix: Matrix, [rows, columns, count]: [i32; 3], height: u32) -> Result<CUtensorMap> {
    let [pitch, _, next] = matrix.strides.map(|stride| 2 * stride as u64);
    let sizes = [columns, rows, if next == 0 { 1 } else { count }].map(|size| size as u64);
    let (strides, sides, steps) = ([pitch, next], [BOX_WIDTH, height, 1], [1; 3]);
    // SAFETY: the arrays have the lengths that a rank of 3 needs.
    output(|map| unsafe {
        sys::cuTensorMapEncodeTiled(
            map,
            CU_TENSOR_MAP_DATA_TYPE_UINT16,
            3,
            matrix.address as _,
            sizes.as_ptr(),
            strides.as_ptr(),
            sides.as_ptr(),
            steps.as_ptr(),
            CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    })
}

/// How far the first and the last window's first tap are from the image's first and last pixel: across, then down.
fn corners(images: &Images, window: &Window) -> [[i64; 2]; 2] {
    let first = |axis: usize| -i64::from(window.padding[axis]);
    let last = |axis: usize| {
        first(axis) + i64::from(window.output[axis] - 1) * i64::from(window.stride[axis])
            - i64::from(images.sizes[1 + axis] - 1)
    };
    [[first(1), first(0)], [last(1), last(0)]]
}

/// Whether the copy engine's fields can hold a window.
pub fn holds(images: &Images, window: &Window) -> bool {
    let reach = |axis: usize| i64::from(window.taps[axis] - 1) * i64::from(window.dilation[axis]);
    corners(images, window).as_flattened().iter().all(|corner| (-128..128).contains(corner))
        && (0..2).all(|axis| window.stride[axis] <= 8 && reach(axis) < 256)
}

/// Images whose channels are contiguous, in boxes of one tap of so many windows.
pub fn of_windows(images: &Images, window: &Window, count: u32) -> Result<CUtensorMap> {
    let sizes = [3, 2, 1, 0].map(|axis| images.sizes[axis] as u64);
    let strides = [2, 1, 0].map(|axis| 2 * images.strides[axis] as u64);
    let [first, last] = corners(images, window).map(|corner| corner.map(|offset| offset as i32));
    let steps = [1, window.stride[1] as u32, window.stride[0] as u32, 1];
    // SAFETY: the arrays have the lengths that a rank of 4 needs.
    output(|map| unsafe {
        sys::cuTensorMapEncodeIm2col(
            map,
            CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4,
            images.address as _,
            sizes.as_ptr(),
            strides.as_ptr(),
            first.as_ptr(),
            last.as_ptr(),
            BOX_WIDTH,
            count,
            steps.as_ptr(),
            CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    })
}
