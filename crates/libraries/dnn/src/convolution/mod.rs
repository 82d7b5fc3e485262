//! Convolutions: the checks that both interfaces share, and the choice of what runs them.

pub mod algorithms;
pub mod calls;
pub mod descriptor;
mod tuned;

use std::array::from_fn;

use warpline_convolution::{Convolution, Epilogue};

pub use self::descriptor::Geometry;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::{Result, require, support};

/// Which of x, w and y is made from the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    DataGradient,
    FilterGradient,
}

/// Chooses how a forward convolution runs. Every one comes through here.
fn forward(convolution: &Convolution, last: Epilogue, dnn: Dnn) -> Result {
    if !tuned::forward(convolution, last, dnn.stream)? {
        convolution.forward(last, dnn.queue())?;
    }
    Ok(())
}

impl Direction {
    /// The place of its output among x, w and y.
    pub fn output(self) -> usize {
        match self {
            Self::Forward => 2,
            Self::DataGradient => 0,
            Self::FilterGradient => 1,
        }
    }

    pub fn run(self, convolution: &Convolution, last: Epilogue, dnn: Dnn) -> Result {
        match self {
            Self::Forward => forward(convolution, last, dnn),
            Self::DataGradient => Ok(convolution.data_gradient(last.alpha, last.beta, dnn.queue())?),
            Self::FilterGradient => Ok(convolution.filter_gradient(last.alpha, last.beta, dnn.queue())?),
        }
    }
}

/// Values for depth, height and width, of which the first may be missing.
fn spatial(values: &[i64], missing: i64) -> [i64; 3] {
    from_fn(|axis| (axis + values.len()).checked_sub(3).map_or(missing, |index| values[index]))
}

/// A tensor with two to five axes, as one with five.
pub fn volume(tensor: Tensor) -> Result<warpline_convolution::Tensor> {
    let five = |values: &[i64], missing| {
        let [depth, height, width] = spatial(&values[2..tensor.rank], missing);
        [values[0], values[1], depth, height, width]
    };
    let (sizes, strides) = (five(&tensor.sizes, 1), five(&tensor.strides, 0));
    Ok(warpline_convolution::Tensor { address: tensor.address, element: tensor.real_type()?, sizes, strides })
}

impl Geometry {
    /// The sizes of y, which are not positive where the filter does not fit.
    pub fn output_sizes(&self, x: Tensor, w: Tensor) -> Result<Vec<i64>> {
        require([x.rank, w.rank] == [self.stride.len() + 2; 2])?;
        // The shapes say how many groups there are, whatever a descriptor was told.
        require(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0)?;
        let along = |axis: usize| {
            let reach = (w.sizes[axis + 2] - 1).saturating_mul(self.dilation[axis]);
            (x.sizes[axis + 2] + self.before[axis] + self.after[axis] - 1 - reach).div_euclid(self.stride[axis]) + 1
        };
        Ok([x.sizes[0], w.sizes[0]].into_iter().chain((0..self.stride.len()).map(along)).collect())
    }

    pub fn convolution(&self, [x, w, y]: [Tensor; 3]) -> Result<Convolution> {
        require(self.output_sizes(x, w)? == y.shape())?;
        support(self.stride.len() <= 3)?;
        Ok(Convolution {
            x: volume(x)?,
            w: volume(w)?,
            y: volume(y)?,
            padding: spatial(&self.before, 0),
            stride: spatial(&self.stride, 1),
            dilation: spatial(&self.dilation, 1),
            is_flipped: self.mode == crate::types::CUDNN_CONVOLUTION,
        })
    }
}
