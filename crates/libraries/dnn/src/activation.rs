//! Activations and their gradients.

use crate::arguments::{self, Data, Scalar, descriptor};
use crate::arithmetic::Function;
use crate::handle::Dnn;
use crate::tensor::{Tensor, have_one_shape, have_one_type, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, over};
use crate::{Result, require, support};

#[derive(Clone, Copy)]
pub struct Activation {
    pub mode: cudnnActivationMode_t,
    nans: cudnnNanPropagation_t,
    coefficient: f64,
    swish_beta: f64,
}

descriptor!(cudnnActivationDescriptor_t: Activation);

impl Default for Activation {
    fn default() -> Self {
        Self { mode: CUDNN_ACTIVATION_SIGMOID, nans: CUDNN_NOT_PROPAGATE_NAN, coefficient: 0.0, swish_beta: 1.0 }
    }
}

impl Activation {
    fn constant(self) -> f64 {
        if self.mode == CUDNN_ACTIVATION_SWISH { self.swish_beta } else { self.coefficient }
    }

    fn function(self) -> Result<Function> {
        let (mode, constants) = match self.mode {
            CUDNN_ACTIVATION_RELU => (CUDNN_POINTWISE_RELU_FWD, [0.0, f64::INFINITY, 0.0]),
            CUDNN_ACTIVATION_CLIPPED_RELU => (CUDNN_POINTWISE_RELU_FWD, [0.0, self.coefficient, 0.0]),
            CUDNN_ACTIVATION_SIGMOID => (CUDNN_POINTWISE_SIGMOID_FWD, [0.0; 3]),
            CUDNN_ACTIVATION_TANH => (CUDNN_POINTWISE_TANH_FWD, [0.0; 3]),
            CUDNN_ACTIVATION_ELU => (CUDNN_POINTWISE_ELU_FWD, [self.constant(); 3]),
            CUDNN_ACTIVATION_SWISH => (CUDNN_POINTWISE_SWISH_FWD, [self.constant(); 3]),
            // The identity is only for fused convolutions.
            _ => return Err(CUDNN_STATUS_BAD_PARAM),
        };
        Ok(Function { nans: self.nans, constants, ..Function::new(mode) })
    }
}

pub fn cudnnSetActivationDescriptor(
    handle: cudnnActivationDescriptor_t,
    mode: cudnnActivationMode_t,
    nans: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    require(mode.name().is_some() && nans.name().is_some())?;
    arguments::with(handle, |activation| *activation = Activation { mode, nans, coefficient, ..*activation })
}

pub fn cudnnGetActivationDescriptor(
    activation: Activation,
    mode: Out<cudnnActivationMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    coefficient: Out<f64>,
) -> Result {
    mode.write(activation.mode);
    nans.write(activation.nans);
    coefficient.write(activation.coefficient);
    Ok(())
}

pub fn cudnnSetActivationDescriptorSwishBeta(handle: cudnnActivationDescriptor_t, beta: f64) -> Result {
    arguments::with(handle, |activation| activation.swish_beta = beta)
}

pub fn cudnnGetActivationDescriptorSwishBeta(handle: cudnnActivationDescriptor_t, beta: Out<f64>) -> Result {
    arguments::with(handle, |activation| beta.write(activation.swish_beta))
}

pub fn cudnnActivationForward(
    dnn: Dnn,
    activation: Activation,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    require_alike(&[x, y])?;
    activation.function()?.apply([x.at(from), ABSENT], Settings::blend(alpha, beta, y), y.at(to), dnn)
}

pub fn cudnnActivationBackward(
    dnn: Dnn,
    activation: Activation,
    alpha: Scalar,
    y: Tensor,
    y_data: Data,
    dy: Tensor,
    dy_data: Data,
    x: Tensor,
    x_data: Data,
    beta: Scalar,
    dx: Tensor,
    to: Data,
) -> Result {
    require_alike(&[x, y])?;
    require(have_one_type(&[x, dy, dx]))?;
    support(have_one_shape(&[x, dy, dx]))?;
    activation.function()?;
    let settings = Settings::blend(alpha, beta, dx).with_mode(activation.mode.0, activation.nans);
    let operands = over(&[dx.at(to), x.at(x_data), y.at(y_data), dy.at(dy_data)], &[]);
    operands.map("activation_gradient", settings.with_numbers(&[activation.constant()]), dnn)
}
