//! The functions that name a convolution. Any algorithm gives the one that we have.

use warpline_convolution::{Convolution, Epilogue};

use super::algorithms::Algorithm;
use super::{Direction, Geometry, volume};
use crate::activation::Activation;
use crate::arguments::{Data, Scalar};
use crate::handle::Dnn;
use crate::tensor::{Filter, Tensor, have_one_shape, have_one_type};
use crate::types::*;
use crate::{Result, ensure, reduction, require, support};

impl Geometry {
    /// These functions, unlike graphs, take only one type.
    pub(super) fn of_one_type(&self, tensors: [Tensor; 3]) -> Result<Convolution> {
        let convolution = self.convolution(tensors)?;
        support(have_one_type(&tensors)).map(|()| convolution)
    }

    fn run<A: Algorithm>(&self, algorithm: A, tensors: [Tensor; 3], [alpha, beta]: [Scalar; 2], dnn: Dnn) -> Result {
        let (convolution, element) = (self.of_one_type(tensors)?, tensors[0].element);
        algorithm.check()?;
        A::DIRECTION.run(&convolution, Epilogue::blend(alpha.beside(element), beta.beside(element)), dnn)
    }
}

pub fn cudnnConvolutionForward(
    dnn: Dnn,
    alpha: Scalar,
    x: Tensor,
    x_data: Data,
    w: Filter,
    w_data: Data,
    geometry: Geometry,
    algorithm: cudnnConvolutionFwdAlgo_t,
    _: Option<Data>,
    _: usize,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    geometry.run(algorithm, [x.at(x_data), w.tensor.at(w_data), y.at(to)], [alpha, beta], dnn)
}

pub fn cudnnConvolutionBackwardData(
    dnn: Dnn,
    alpha: Scalar,
    w: Filter,
    w_data: Data,
    dy: Tensor,
    dy_data: Data,
    geometry: Geometry,
    algorithm: cudnnConvolutionBwdDataAlgo_t,
    _: Option<Data>,
    _: usize,
    beta: Scalar,
    dx: Tensor,
    to: Data,
) -> Result {
    geometry.run(algorithm, [dx.at(to), w.tensor.at(w_data), dy.at(dy_data)], [alpha, beta], dnn)
}

pub fn cudnnConvolutionBackwardFilter(
    dnn: Dnn,
    alpha: Scalar,
    x: Tensor,
    x_data: Data,
    dy: Tensor,
    dy_data: Data,
    geometry: Geometry,
    algorithm: cudnnConvolutionBwdFilterAlgo_t,
    _: Option<Data>,
    _: usize,
    beta: Scalar,
    dw: Filter,
    to: Data,
) -> Result {
    geometry.run(algorithm, [x.at(x_data), dw.tensor.at(to), dy.at(dy_data)], [alpha, beta], dnn)
}

fn is_bias_of(bias: Tensor, y: Tensor) -> bool {
    bias.rank == y.rank && bias.sizes == y.collapsed(|axis| axis != 1).sizes
}

pub fn cudnnConvolutionBiasActivationForward(
    dnn: Dnn,
    alpha: Scalar,
    x: Tensor,
    x_data: Data,
    w: Filter,
    w_data: Data,
    geometry: Geometry,
    algorithm: cudnnConvolutionFwdAlgo_t,
    _: Option<Data>,
    _: usize,
    beta: Scalar,
    z: Tensor,
    z_data: Data,
    bias: Tensor,
    bias_data: Data,
    activation: Activation,
    y: Tensor,
    to: Data,
) -> Result {
    let convolution = geometry.of_one_type([x.at(x_data), w.tensor.at(w_data), y.at(to)])?;
    algorithm.check()?;
    ensure(have_one_shape(&[z, y]) && is_bias_of(bias, y), CUDNN_STATUS_NOT_SUPPORTED_SHAPE)?;
    support(have_one_type(&[z, y]))?;
    support(matches!(activation.mode, CUDNN_ACTIVATION_RELU | CUDNN_ACTIVATION_IDENTITY))?;
    support((0..y.rank).all(|axis| y.sizes[axis] == 1 || z.strides[axis] == y.strides[axis]))?;
    let last = Epilogue {
        alpha: alpha.beside(y.element),
        beta: beta.beside(y.element),
        addend: Some(z_data.0),
        bias: Some(volume(bias.at(bias_data))?),
        has_relu: activation.mode == CUDNN_ACTIVATION_RELU,
    };
    Direction::Forward.run(&convolution, last, dnn)
}

pub fn cudnnConvolutionBackwardBias(
    dnn: Dnn,
    alpha: Scalar,
    dy: Tensor,
    from: Data,
    beta: Scalar,
    db: Tensor,
    to: Data,
) -> Result {
    require(dy.rank > 2 && is_bias_of(db, dy) && have_one_type(&[dy, db]))?;
    reduction::sum(dy.at(from), Settings::blend(alpha, beta, db), db.at(to), dnn)
}
