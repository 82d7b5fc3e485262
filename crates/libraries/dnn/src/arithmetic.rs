//! Functions of corresponding elements.

use crate::arguments::{self, Data, Scalar, descriptor, working_type};
use crate::handle::Dnn;
use crate::tensor::{Tensor, have_one_shape, have_one_type};
use crate::types::*;
use crate::walk::{ABSENT, over};
use crate::{Result, lacking, require, support};

/// One of the graph API's pointwise functions, which include all those of the older calls.
#[derive(Clone, Copy)]
pub struct Function {
    pub mode: cudnnPointwiseMode_t,
    pub nans: cudnnNanPropagation_t,
    /// Each input is first multiplied by one.
    pub factors: [f64; 2],
    /// A ReLU's lower and upper bounds and its slope below them, or the one constant of another function.
    pub constants: [f64; 3],
}

impl Function {
    pub const fn new(mode: cudnnPointwiseMode_t) -> Self {
        Self { mode, nans: CUDNN_PROPAGATE_NAN, factors: [1.0; 2], constants: [0.0; 3] }
    }

    /// The kernel that has it, and how many inputs it takes.
    pub fn kernel(mode: cudnnPointwiseMode_t) -> Result<(&'static str, usize)> {
        Ok(match mode {
            CUDNN_POINTWISE_ADD | CUDNN_POINTWISE_SUB | CUDNN_POINTWISE_MUL | CUDNN_POINTWISE_MIN
            | CUDNN_POINTWISE_MAX => ("arithmetic", 2),
            CUDNN_POINTWISE_IDENTITY | CUDNN_POINTWISE_RELU_FWD => ("arithmetic", 1),
            CUDNN_POINTWISE_ADD_SQUARE | CUDNN_POINTWISE_DIV => ("function", 2),
            CUDNN_POINTWISE_ABS
            | CUDNN_POINTWISE_CEIL
            | CUDNN_POINTWISE_FLOOR
            | CUDNN_POINTWISE_EXP
            | CUDNN_POINTWISE_LOG
            | CUDNN_POINTWISE_NEG
            | CUDNN_POINTWISE_SQRT
            | CUDNN_POINTWISE_RSQRT
            | CUDNN_POINTWISE_RECIPROCAL
            | CUDNN_POINTWISE_ERF
            | CUDNN_POINTWISE_TANH_FWD
            | CUDNN_POINTWISE_SIGMOID_FWD
            | CUDNN_POINTWISE_ELU_FWD
            | CUDNN_POINTWISE_SWISH_FWD
            | CUDNN_POINTWISE_GELU_FWD
            | CUDNN_POINTWISE_GELU_APPROX_TANH_FWD
            | CUDNN_POINTWISE_SOFTPLUS_FWD => ("function", 1),
            _ => return Err(lacking(format_args!("{mode:?}"))),
        })
    }

    pub fn apply(self, [a, b]: [Tensor; 2], blend: Settings, output: Tensor, dnn: Dnn) -> Result {
        let numbers = [&self.factors[..], &self.constants].concat();
        let settings = blend.with_mode(self.mode.0, self.nans).with_numbers(&numbers);
        over(&[output, a], &[b]).map(Self::kernel(self.mode)?.0, settings, dnn)
    }
}

pub fn copy(from: Tensor, blend: Settings, to: Tensor, dnn: Dnn) -> Result {
    Function::new(CUDNN_POINTWISE_IDENTITY).apply([from, ABSENT], blend, to, dnn)
}

pub fn fill(value: f64, to: Tensor, dnn: Dnn) -> Result {
    // A ReLU whose bounds meet.
    let constant = Function { constants: [value, value, 0.0], ..Function::new(CUDNN_POINTWISE_RELU_FWD) };
    constant.apply([ABSENT; 2], Settings::plain(), to, dnn)
}

pub fn cudnnTransformTensor(
    dnn: Dnn,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    require(have_one_shape(&[x, y]))?;
    copy(x.at(from), Settings::blend(alpha, beta, y), y.at(to), dnn)
}

pub fn cudnnAddTensor(dnn: Dnn, alpha: Scalar, a: Tensor, from: Data, beta: Scalar, c: Tensor, to: Data) -> Result {
    require(a.spreads_over(&c) && have_one_type(&[a, c]))?;
    copy(a.at(from), Settings::blend(alpha, beta, c), c.at(to), dnn)
}

pub fn cudnnSetTensor(dnn: Dnn, y: Tensor, to: Data, value: Scalar) -> Result {
    require(y.rank > 0)?;
    fill(value.beside(y.element), y.at(to), dnn)
}

pub fn cudnnScaleTensor(dnn: Dnn, y: Tensor, data: Data, factor: Scalar) -> Result {
    require(y.rank > 0)?;
    copy(ABSENT, Settings { beta: factor.beside(y.element), ..Settings::plain() }, y.at(data), dnn)
}

#[derive(Clone, Copy, Default)]
pub struct Operation {
    operator: cudnnOpTensorOp_t,
    working: cudnnDataType_t,
    nans: cudnnNanPropagation_t,
}

descriptor!(cudnnOpTensorDescriptor_t: Operation);

pub fn cudnnSetOpTensorDescriptor(
    handle: cudnnOpTensorDescriptor_t,
    operator: cudnnOpTensorOp_t,
    working: cudnnDataType_t,
    nans: cudnnNanPropagation_t,
) -> Result {
    require(operator.name().is_some() && working.name().is_some() && nans.name().is_some())?;
    arguments::write(handle, Operation { operator, working, nans })
}

pub fn cudnnGetOpTensorDescriptor(
    operation: Operation,
    operator: Out<cudnnOpTensorOp_t>,
    working: Out<cudnnDataType_t>,
    nans: Out<cudnnNanPropagation_t>,
) -> Result {
    operator.write(operation.operator);
    working.write(operation.working);
    nans.write(operation.nans);
    Ok(())
}

pub fn cudnnOpTensor(
    dnn: Dnn,
    operation: Operation,
    a_factor: Scalar,
    a: Tensor,
    a_data: Data,
    b_factor: Scalar,
    b: Tensor,
    b_data: Option<Data>,
    beta: Scalar,
    c: Tensor,
    to: Data,
) -> Result {
    let (mode, constant) = match operation.operator {
        CUDNN_OP_TENSOR_ADD => (CUDNN_POINTWISE_ADD, 0.0),
        CUDNN_OP_TENSOR_MUL => (CUDNN_POINTWISE_MUL, 0.0),
        CUDNN_OP_TENSOR_MIN => (CUDNN_POINTWISE_MIN, 0.0),
        CUDNN_OP_TENSOR_MAX => (CUDNN_POINTWISE_MAX, 0.0),
        CUDNN_OP_TENSOR_SQRT => (CUDNN_POINTWISE_SQRT, 0.0),
        _ => (CUDNN_POINTWISE_NEG, 1.0),
    };
    let is_binary = Function::kernel(mode)?.1 == 2;
    require(
        have_one_shape(&[a, c]) && (!is_binary || b_data.is_some() && b.spreads_over(&c) && have_one_type(&[a, b])),
    )?;
    support(operation.working == working_type(c.element))?;
    let factors = [a_factor, b_factor].map(|factor| factor.beside(c.element));
    let function = Function { mode, nans: operation.nans, factors, constants: [constant; 3] };
    let inputs = [a.at(a_data), if is_binary { b.maybe_at(b_data) } else { ABSENT }];
    function.apply(inputs, Settings { beta: beta.beside(c.element), ..Settings::plain() }, c.at(to), dnn)
}
