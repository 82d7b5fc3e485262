//! Tensors and filters, and their descriptors.

use std::ops::Range;

use crate::arguments::{self, Data, Integers, OutIntegers, descriptor, write_each};
use crate::types::*;
use crate::{Result, lacking, require, support};

pub const MOST_AXES: usize = CUDNN_DIM_MAX as usize;

/// Elements in device memory. In a descriptor the address is 0, and so is the rank until it has been set.
#[derive(Clone, Copy, Default)]
pub struct Tensor {
    pub address: u64,
    pub element: cudnnDataType_t,
    pub rank: usize,
    /// Past the rank they are 1.
    pub sizes: [i64; MOST_AXES],
    pub strides: [i64; MOST_AXES],
}

#[derive(Clone, Copy, Default)]
pub struct Filter {
    pub tensor: Tensor,
    format: cudnnTensorFormat_t,
}

descriptor!(cudnnTensorDescriptor_t: Tensor);
descriptor!(cudnnFilterDescriptor_t: Filter);

fn bytes(element: cudnnDataType_t) -> i64 {
    match element {
        CUDNN_DATA_DOUBLE | CUDNN_DATA_INT64 => 8,
        CUDNN_DATA_FLOAT | CUDNN_DATA_INT32 | CUDNN_DATA_UINT32 => 4,
        CUDNN_DATA_HALF | CUDNN_DATA_BFLOAT16 => 2,
        _ => 1,
    }
}

impl Tensor {
    pub fn new(element: cudnnDataType_t, sizes: &[i64], strides: &[i64]) -> Result<Self> {
        require(element.name().is_some() && !sizes.is_empty() && sizes.len() == strides.len())?;
        support(sizes.len() <= MOST_AXES)?;
        require(sizes.iter().all(|&size| size > 0))?;
        let mut tensor = Self { element, rank: sizes.len(), sizes: [1; _], ..Self::default() };
        tensor.sizes[..sizes.len()].copy_from_slice(sizes);
        tensor.strides[..sizes.len()].copy_from_slice(strides);
        // So that no offset in bytes overflows.
        let count: f64 = sizes.iter().map(|&size| size as f64).product();
        let span: f64 = sizes.iter().zip(strides).map(|(&size, &stride)| (size as f64 * stride as f64).abs()).sum();
        support(count.max(span) < 2_f64.powi(56)).map(|()| tensor)
    }

    fn formatted(element: cudnnDataType_t, format: cudnnTensorFormat_t, sizes: &[i64]) -> Result<Self> {
        let is_vector = [CUDNN_DATA_INT8x4, CUDNN_DATA_UINT8x4, CUDNN_DATA_INT8x32].contains(&element);
        require(format.name().is_some() && is_vector == (format == CUDNN_TENSOR_NCHW_VECT_C))?;
        if is_vector {
            return Err(lacking(format_args!("{format:?}")));
        }
        // Programs read the strides back as `int`s.
        require(sizes[1..].iter().map(|&size| size as f64).product::<f64>() <= i32::MAX.into())?;
        let tensor = Self::new(element, sizes, &vec![0; sizes.len()])?;
        support(tensor.count() <= i32::MAX.into())?;
        let mut order: Vec<_> = (0..sizes.len()).rev().collect();
        order.sort_by_key(|&axis| format == CUDNN_TENSOR_NHWC && axis != 1);
        Ok(tensor.packed(order))
    }

    /// The same without gaps, with its axes in an order from the closest.
    pub fn packed(mut self, order: impl IntoIterator<Item = usize>) -> Self {
        order.into_iter().fold(1, |stride, axis| {
            self.strides[axis] = stride;
            stride * self.sizes[axis]
        });
        self
    }

    /// Its axes, from the closest in memory.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.rank).rev().collect();
        order.sort_by_key(|&axis| self.strides[axis].abs());
        order
    }

    pub fn at(self, Data(address): Data) -> Self {
        Self { address, ..self }
    }

    /// As an operand that may be absent.
    pub fn maybe_at(self, data: Option<Data>) -> Self {
        self.at(data.unwrap_or(Data(0)))
    }

    pub fn shape(&self) -> &[i64] {
        &self.sizes[..self.rank]
    }

    pub fn count(&self) -> i64 {
        self.sizes.iter().product()
    }

    pub fn bytes(&self) -> i64 {
        let last: i64 = self.shape().iter().zip(self.strides).map(|(size, stride)| (size - 1) * stride.abs()).sum();
        (last + 1) * bytes(self.element)
    }

    /// The same with only its first element along some axes.
    pub fn collapsed(mut self, is_collapsed: impl Fn(usize) -> bool) -> Self {
        (0..self.rank).filter(|&axis| is_collapsed(axis)).for_each(|axis| self.sizes[axis] = 1);
        self
    }

    /// Some of the indices along an axis. What is absent stays so.
    pub fn part(mut self, axis: usize, indices: Range<i64>) -> Self {
        if axis < self.rank {
            self.address = self.address.wrapping_add_signed(indices.start * self.strides[axis] * bytes(self.element));
            self.sizes[axis] = indices.end - indices.start;
        }
        self
    }

    /// Whether repeating it along its axes of size 1 can give another's shape.
    pub fn spreads_over(&self, other: &Self) -> bool {
        self.rank > 0
            && other.rank > 0
            && self.sizes.iter().zip(other.sizes).all(|(&own, size)| own == size || own == 1)
    }

    /// Its type, as kernels name it.
    pub fn real_type(&self) -> Result<cudaDataType> {
        match self.element {
            CUDNN_DATA_FLOAT => Ok(CUDA_R_32F),
            CUDNN_DATA_DOUBLE => Ok(CUDA_R_64F),
            CUDNN_DATA_HALF => Ok(CUDA_R_16F),
            CUDNN_DATA_BFLOAT16 => Ok(CUDA_R_16BF),
            other => Err(lacking(format_args!("a tensor of {other:?}"))),
        }
    }
}

pub fn have_one_shape(tensors: &[Tensor]) -> bool {
    tensors.iter().all(|tensor| tensor.rank > 0 && tensor.sizes == tensors[0].sizes)
}

pub fn have_one_type(tensors: &[Tensor]) -> bool {
    tensors.iter().all(|tensor| tensor.element == tensors[0].element)
}

/// Requires tensors to have one shape and type.
pub fn require_alike(tensors: &[Tensor]) -> Result {
    require(have_one_shape(tensors) && have_one_type(tensors))
}

/// The sizes or strides of a tensor with at least so many axes.
fn axes(values: Integers, rank: i32, least: i32) -> Result<Vec<i64>> {
    require(rank >= least)?;
    support(rank <= MOST_AXES as i32).map(|()| values.read(rank))
}

pub fn cudnnSetTensor4dDescriptor(
    handle: cudnnTensorDescriptor_t,
    format: cudnnTensorFormat_t,
    element: cudnnDataType_t,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    arguments::write(handle, Tensor::formatted(element, format, &[n, c, h, w].map(i64::from))?)
}

pub fn cudnnSetTensor4dDescriptorEx(
    handle: cudnnTensorDescriptor_t,
    element: cudnnDataType_t,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
    n_stride: i32,
    c_stride: i32,
    h_stride: i32,
    w_stride: i32,
) -> Result {
    let [sizes, strides] = [[n, c, h, w], [n_stride, c_stride, h_stride, w_stride]].map(|it| it.map(i64::from));
    require(!strides.contains(&0))?;
    arguments::write(handle, Tensor::new(element, &sizes, &strides)?)
}

pub fn cudnnSetTensorNdDescriptor(
    handle: cudnnTensorDescriptor_t,
    element: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
    strides: Integers,
) -> Result {
    arguments::write(handle, Tensor::new(element, &axes(sizes, rank, 2)?, &strides.read(rank))?)
}

pub fn cudnnSetTensorNdDescriptorEx(
    handle: cudnnTensorDescriptor_t,
    format: cudnnTensorFormat_t,
    element: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    arguments::write(handle, Tensor::formatted(element, format, &axes(sizes, rank, 2)?)?)
}

pub fn cudnnGetTensor4dDescriptor(
    tensor: Tensor,
    element: Out<cudnnDataType_t>,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
    n_stride: Out<i32>,
    c_stride: Out<i32>,
    h_stride: Out<i32>,
    w_stride: Out<i32>,
) -> Result {
    element.write(tensor.element);
    write_each([n, c, h, w], &tensor.sizes);
    write_each([n_stride, c_stride, h_stride, w_stride], &tensor.strides);
    Ok(())
}

pub fn cudnnGetTensorNdDescriptor(
    tensor: Tensor,
    room: i32,
    element: Out<cudnnDataType_t>,
    rank: Out<i32>,
    sizes: OutIntegers,
    strides: OutIntegers,
) -> Result {
    require(room >= 0)?;
    element.write(tensor.element);
    rank.write(tensor.rank as i32);
    sizes.write(room, tensor.shape());
    strides.write(room, &tensor.strides[..tensor.rank]);
    Ok(())
}

pub fn cudnnGetTensorSizeInBytes(tensor: Tensor, bytes: Out<usize>) -> Result {
    require(tensor.rank > 0).map(|()| bytes.write(tensor.bytes() as usize))
}

pub fn cudnnSetFilter4dDescriptor(
    handle: cudnnFilterDescriptor_t,
    element: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    k: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    arguments::write(
        handle,
        Filter { tensor: Tensor::formatted(element, format, &[k, c, h, w].map(i64::from))?, format },
    )
}

pub fn cudnnSetFilterNdDescriptor(
    handle: cudnnFilterDescriptor_t,
    element: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    arguments::write(handle, Filter { tensor: Tensor::formatted(element, format, &axes(sizes, rank, 3)?)?, format })
}

pub fn cudnnGetFilter4dDescriptor(
    filter: Filter,
    element: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    k: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    element.write(filter.tensor.element);
    format.write(filter.format);
    write_each([k, c, h, w], &filter.tensor.sizes);
    Ok(())
}

pub fn cudnnGetFilterNdDescriptor(
    filter: Filter,
    room: i32,
    element: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    rank: Out<i32>,
    sizes: OutIntegers,
) -> Result {
    require(room >= 0)?;
    element.write(filter.tensor.element);
    format.write(filter.format);
    rank.write(filter.tensor.rank as i32);
    sizes.write(room, filter.tensor.shape());
    Ok(())
}

pub fn cudnnGetFilterSizeInBytes(filter: Filter, bytes: Out<usize>) -> Result {
    cudnnGetTensorSizeInBytes(filter.tensor, bytes)
}
