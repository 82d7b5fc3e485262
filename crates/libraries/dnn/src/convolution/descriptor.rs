//! A convolution's descriptor.

use crate::arguments::{self, Integers, OutIntegers, descriptor, write_each};
use crate::tensor::{Filter, MOST_AXES, Tensor};
use crate::types::*;
use crate::{Result, require, support};

type Handle = cudnnConvolutionDescriptor_t;

/// How a filter moves over an input, along each of the axes after the channels.
#[derive(Clone)]
pub struct Geometry {
    pub before: Vec<i64>,
    pub after: Vec<i64>,
    pub stride: Vec<i64>,
    pub dilation: Vec<i64>,
    pub mode: cudnnConvolutionMode_t,
    // The rest have no effect.
    pub groups: i64,
    pub working: cudnnDataType_t,
    pub math: cudnnMathType_t,
    pub reorder: cudnnReorderType_t,
}

descriptor!(cudnnConvolutionDescriptor_t: Geometry);

impl Default for Geometry {
    fn default() -> Self {
        Self {
            before: Vec::new(),
            after: Vec::new(),
            stride: Vec::new(),
            dilation: Vec::new(),
            mode: CUDNN_CONVOLUTION,
            groups: 1,
            working: CUDNN_DATA_FLOAT,
            math: CUDNN_DEFAULT_MATH,
            reorder: CUDNN_DEFAULT_REORDER,
        }
    }
}

impl Geometry {
    pub fn checked(self) -> Result<Self> {
        let fit = |values: &[i64], least| {
            values.len() == self.stride.len() && values.iter().all(|value| (least..=i32::MAX.into()).contains(value))
        };
        require(fit(&self.before, 0) && fit(&self.after, 0) && fit(&self.stride, 1) && fit(&self.dilation, 1))?;
        require(self.mode.name().is_some() && self.working.name().is_some()).map(|()| self)
    }
}

fn set(
    handle: Handle,
    [before, stride, dilation]: [Vec<i64>; 3],
    mode: cudnnConvolutionMode_t,
    working: cudnnDataType_t,
) -> Result {
    let geometry =
        Geometry { after: before.clone(), before, stride, dilation, mode, working, ..arguments::read(handle)? };
    arguments::write(handle, geometry.checked()?)
}

pub fn cudnnSetConvolution2dDescriptor(
    handle: Handle,
    top: i32,
    left: i32,
    down: i32,
    across: i32,
    row_step: i32,
    column_step: i32,
    mode: cudnnConvolutionMode_t,
    working: cudnnDataType_t,
) -> Result {
    set(
        handle,
        [[top, left], [down, across], [row_step, column_step]].map(|pair| pair.map(i64::from).into()),
        mode,
        working,
    )
}

pub fn cudnnSetConvolutionNdDescriptor(
    handle: Handle,
    rank: i32,
    padding: Integers,
    stride: Integers,
    dilation: Integers,
    mode: cudnnConvolutionMode_t,
    working: cudnnDataType_t,
) -> Result {
    require(rank >= 0)?;
    support(rank <= MOST_AXES as i32 - 2)?;
    set(handle, [padding, stride, dilation].map(|values| values.read(rank)), mode, working)
}

pub fn cudnnGetConvolution2dDescriptor(
    geometry: Geometry,
    top: Out<i32>,
    left: Out<i32>,
    down: Out<i32>,
    across: Out<i32>,
    row_step: Out<i32>,
    column_step: Out<i32>,
    mode: Out<cudnnConvolutionMode_t>,
    working: Out<cudnnDataType_t>,
) -> Result {
    require(geometry.stride.len() == 2)?;
    write_each([top, left], &geometry.before);
    write_each([down, across], &geometry.stride);
    write_each([row_step, column_step], &geometry.dilation);
    mode.write(geometry.mode);
    working.write(geometry.working);
    Ok(())
}

pub fn cudnnGetConvolutionNdDescriptor(
    geometry: Geometry,
    room: i32,
    rank: Out<i32>,
    padding: OutIntegers,
    stride: OutIntegers,
    dilation: OutIntegers,
    mode: Out<cudnnConvolutionMode_t>,
    working: Out<cudnnDataType_t>,
) -> Result {
    require(room >= 0)?;
    rank.write(geometry.stride.len() as i32);
    padding.write(room, &geometry.before);
    stride.write(room, &geometry.stride);
    dilation.write(room, &geometry.dilation);
    mode.write(geometry.mode);
    working.write(geometry.working);
    Ok(())
}

pub fn cudnnSetConvolutionGroupCount(handle: Handle, groups: i32) -> Result {
    require(groups > 0)?;
    arguments::with(handle, |geometry| geometry.groups = groups.into())
}

pub fn cudnnGetConvolutionGroupCount(handle: Handle, groups: Out<i32>) -> Result {
    arguments::with(handle, |geometry| groups.write(geometry.groups as i32))
}

pub fn cudnnSetConvolutionMathType(handle: Handle, math: cudnnMathType_t) -> Result {
    require(math.name().is_some())?;
    arguments::with(handle, |geometry| geometry.math = math)
}

pub fn cudnnGetConvolutionMathType(handle: Handle, math: Out<cudnnMathType_t>) -> Result {
    arguments::with(handle, |geometry| math.write(geometry.math))
}

pub fn cudnnSetConvolutionReorderType(handle: Handle, reorder: cudnnReorderType_t) -> Result {
    require(reorder.name().is_some())?;
    arguments::with(handle, |geometry| geometry.reorder = reorder)
}

pub fn cudnnGetConvolutionReorderType(handle: Handle, reorder: Out<cudnnReorderType_t>) -> Result {
    arguments::with(handle, |geometry| reorder.write(geometry.reorder))
}

fn output_sizes(geometry: &Geometry, x: Tensor, w: Filter, rank: i32) -> Result<Vec<i64>> {
    let sizes = geometry.output_sizes(x, w.tensor)?;
    require(sizes.len() as i32 == rank && sizes.iter().all(|&size| size > 0)).map(|()| sizes)
}

pub fn cudnnGetConvolution2dForwardOutputDim(
    geometry: Geometry,
    x: Tensor,
    filter: Filter,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    output_sizes(&geometry, x, filter, 4).map(|sizes| write_each([n, c, h, w], &sizes))
}

pub fn cudnnGetConvolutionNdForwardOutputDim(
    geometry: Geometry,
    x: Tensor,
    filter: Filter,
    rank: i32,
    output: OutIntegers,
) -> Result {
    output_sizes(&geometry, x, filter, rank).map(|sizes| output.write(rank, &sizes))
}
