//! Operands, and the copies that stand in for them.

use std::array::from_fn;

use warpline_client::Result;
use warpline_support::{Scratch, is_allocated};

use crate::Queue;
use crate::types::*;

/// Room after a copy, which the last vector of a row may reach into.
const SLACK: i64 = 256;

/// Elements in device memory. The axes are images or filters, channels, depth, height and width.
#[derive(Clone, Copy)]
pub struct Tensor {
    /// Of the first element.
    pub address: u64,
    /// A half, a bfloat16, a float or a double.
    pub element: cudaDataType,
    /// None is 0.
    pub sizes: [i64; 5],
    /// In elements.
    pub strides: [i64; 5],
}

impl Tensor {
    fn bytes(&self) -> i64 {
        match self.element {
            CUDA_R_64F => 8,
            CUDA_R_32F => 4,
            _ => 2,
        }
    }

    pub(crate) fn count(&self) -> i64 {
        self.sizes.iter().product()
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory { address: self.address, element: self.element }
    }

    /// The same with its origin moved in depth, height and width.
    pub(crate) fn from(self, origin: [i64; 3]) -> Self {
        let offset: i64 = origin.iter().zip(&self.strides[2..]).map(|(index, stride)| index * stride).sum();
        Self { address: self.address.wrapping_add_signed(offset * self.bytes()), ..self }
    }

    /// The same, backwards in depth, height and width.
    pub(crate) fn flipped(self) -> Self {
        let strides = from_fn(|axis| if axis < 2 { self.strides[axis] } else { -self.strides[axis] });
        Self { strides, ..self.from(from_fn(|axis| self.sizes[axis + 2] - 1)) }
    }

    /// Whether native code can reach all of it. A kernel reports a bad pointer, where that would end the process.
    pub(crate) fn suits_native_code(&self) -> bool {
        let span = self.sizes.iter().zip(self.strides).try_fold(1_i64, |span, (size, stride)| {
            span.checked_add((size - 1).checked_mul(stride).filter(|&reach| reach >= 0)?)
        });
        let bytes = span.and_then(|span| span.checked_mul(self.bytes()));
        self.element != CUDA_R_64F
            && self.address.is_multiple_of(self.bytes() as u64)
            && bytes.is_some_and(|bytes| is_allocated(self.address, bytes as u64))
    }

    /// Its axes, from the closest in memory.
    pub(crate) fn order(&self) -> [usize; 5] {
        let mut order = [4, 3, 2, 1, 0];
        order.sort_by_key(|&axis| (self.sizes[axis] == 1, self.strides[axis].abs()));
        order
    }

    /// Room for so many packed tensors with these sizes and this type, and the first of them.
    pub(crate) fn allocate(mut self, order: [usize; 5], copies: i64, queue: Queue) -> Result<(Self, Scratch)> {
        let mut bytes = self.bytes();
        for axis in order {
            self.strides[axis] = bytes / self.bytes();
            bytes = bytes.checked_mul(self.sizes[axis]).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        }
        let bytes = bytes.checked_mul(copies).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        // SAFETY: the stream outlives the queue, and no scratch memory outlives a call.
        let scratch = unsafe { Scratch::new(bytes as usize + SLACK as usize, queue.stream) }?;
        Ok((Self { address: scratch.address(), ..self }, scratch))
    }
}
