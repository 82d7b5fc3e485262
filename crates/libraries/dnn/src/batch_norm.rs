//! Batch normalisation.

use crate::arguments::{self, Data, Scalar, working_type};
use crate::handle::Dnn;
use crate::tensor::{Tensor, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, Temporary, over};
use crate::{Result, require, support};

type Mode = cudnnBatchNormMode_t;
type Fusion = cudnnBatchNormOps_t;
type TensorHandle = cudnnTensorDescriptor_t;
type ActivationHandle = cudnnActivationDescriptor_t;

const NO_TENSOR: TensorHandle = cudnnTensorDescriptor_t(0);
const NO_ACTIVATION: ActivationHandle = cudnnActivationDescriptor_t(0);

/// The layout of the scale, the bias and the statistics of x.
fn parameters_of(x: Tensor, mode: Mode) -> Result<Tensor> {
    require(mode.name().is_some() && (4..=5).contains(&x.rank))?;
    let kept = x.collapsed(|axis| axis == 0 || axis > 1 && mode != CUDNN_BATCHNORM_PER_ACTIVATION);
    Ok(Tensor { element: working_type(x.element), ..kept }.packed((0..x.rank).rev()))
}

/// Checks a call whose first tensor is x. Returns the kernels' numbers.
fn check(mode: Mode, tensors: &[Tensor], parameters: Tensor, epsilon: f64) -> Result<[f64; 2]> {
    require_alike(tensors)?;
    require_alike(&[parameters, parameters_of(tensors[0], mode)?])?;
    require(epsilon >= CUDNN_BN_MIN_EPSILON)?;
    Ok([epsilon, (tensors[0].count() / parameters.count()) as f64])
}

fn has_relu(fusion: Fusion, activation: ActivationHandle) -> Result<bool> {
    require(fusion.name().is_some())?;
    let is_fused = fusion != CUDNN_BATCHNORM_OPS_BN;
    support(!is_fused || arguments::read(activation)?.mode == CUDNN_ACTIVATION_RELU).map(|()| is_fused)
}

/// A tensor like x that a call only has if it `is_used`.
fn extra(is_used: bool, handle: TensorHandle, data: Option<Data>, x: Tensor) -> Result<Tensor> {
    if !is_used {
        return Ok(ABSENT);
    }
    let tensor = arguments::read(handle)?.at(data.ok_or(CUDNN_STATUS_BAD_PARAM)?);
    require_alike(&[tensor, x]).map(|()| tensor)
}

/// The mean and the inverse deviation: the program's, or else room for them.
struct Statistics {
    tensors: [Tensor; 2],
    room: Option<[Temporary; 2]>,
}

impl Statistics {
    fn new(parameters: Tensor, mean: Option<Data>, inverse: Option<Data>, dnn: Dnn) -> Result<Self> {
        require(mean.is_some() == inverse.is_some())?;
        if mean.is_some() {
            return Ok(Self { tensors: [mean, inverse].map(|data| parameters.maybe_at(data)), room: None });
        }
        let room = [Temporary::like(parameters, dnn)?, Temporary::like(parameters, dnn)?];
        Ok(Self { tensors: room.each_ref().map(|it| it.tensor), room: Some(room) })
    }

    /// Sums are of differences from one of the elements, so that a large mean costs the variance no digits.
    fn measure(&self, x: Tensor, running: [Tensor; 2], settings: Settings, dnn: Dnn) -> Result {
        let [mean, inverse] = self.tensors;
        let origin = x.collapsed(|axis| mean.sizes[axis] == 1);
        let sums = over(&[x, x], &[origin, origin]).fold("sums", mean, settings, dnn)?;
        sums.merge("statistics", &[mean, inverse, running[0], running[1]], origin, settings, dnn)
    }
}

pub fn cudnnDeriveBNTensorDescriptor(derived: TensorHandle, x: Tensor, mode: Mode) -> Result {
    arguments::write(derived, parameters_of(x, mode)?)
}

pub fn cudnnBatchNormalizationForwardInference(
    dnn: Dnn,
    mode: Mode,
    alpha: Scalar,
    beta: Scalar,
    x: Tensor,
    from: Data,
    y: Tensor,
    to: Data,
    parameters: Tensor,
    scale: Data,
    bias: Data,
    mean: Data,
    variance: Data,
    epsilon: f64,
) -> Result {
    let settings = Settings::blend(alpha, beta, y).with_numbers(&check(mode, &[x, y], parameters, epsilon)?);
    let [mean, variance, scale, bias] = [mean, variance, scale, bias].map(|data| parameters.at(data));
    over(&[y.at(to), x.at(from)], &[mean, ABSENT, variance, scale, bias]).map("normalize", settings, dnn)
}

pub fn cudnnBatchNormalizationForwardTraining(
    dnn: Dnn,
    mode: Mode,
    alpha: Scalar,
    beta: Scalar,
    x: Tensor,
    from: Data,
    y: Tensor,
    to: Data,
    parameters: Tensor,
    scale: Data,
    bias: Data,
    momentum: f64,
    running_mean: Option<Data>,
    running_variance: Option<Data>,
    epsilon: f64,
    mean: Option<Data>,
    inverse: Option<Data>,
) -> Result {
    #[rustfmt::skip]
    return cudnnBatchNormalizationForwardTrainingEx(
        dnn, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, x, from, NO_TENSOR, None, y, to, parameters, scale, bias,
        momentum, running_mean, running_variance, epsilon, mean, inverse, NO_ACTIVATION, None, 0, None, 0,
    );
}

pub fn cudnnBatchNormalizationForwardTrainingEx(
    dnn: Dnn,
    mode: Mode,
    fusion: Fusion,
    alpha: Scalar,
    beta: Scalar,
    x: Tensor,
    from: Data,
    z: TensorHandle,
    z_data: Option<Data>,
    y: Tensor,
    to: Data,
    parameters: Tensor,
    scale: Data,
    bias: Data,
    momentum: f64,
    running_mean: Option<Data>,
    running_variance: Option<Data>,
    epsilon: f64,
    mean: Option<Data>,
    inverse: Option<Data>,
    activation: ActivationHandle,
    _: Option<Data>,
    _: usize,
    _: Option<Data>,
    _: usize,
) -> Result {
    let (x, numbers) = (x.at(from), check(mode, &[x, y], parameters, epsilon)?);
    let settings = Settings {
        mode: has_relu(fusion, activation)?.into(),
        ..Settings::blend(alpha, beta, y).with_numbers(&numbers)
    };
    let z = extra(fusion == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, z, z_data, x)?;
    let statistics = Statistics::new(parameters, mean, inverse, dnn)?;
    let running = [running_mean, running_variance].map(|data| parameters.maybe_at(data));
    statistics.measure(x, running, Settings { alpha: momentum, ..settings }, dnn)?;
    let [mean, inverse] = statistics.tensors;
    over(&[y.at(to), x, z], &[mean, inverse, ABSENT, parameters.at(scale), parameters.at(bias)]).map(
        "normalize",
        settings,
        dnn,
    )
}

pub fn cudnnBatchNormalizationBackward(
    dnn: Dnn,
    mode: Mode,
    alpha: Scalar,
    beta: Scalar,
    parameter_alpha: Scalar,
    parameter_beta: Scalar,
    x: Tensor,
    x_data: Data,
    dy: Tensor,
    dy_data: Data,
    dx: Tensor,
    to: Data,
    parameters: Tensor,
    scale: Data,
    dscale: Data,
    dbias: Data,
    epsilon: f64,
    mean: Option<Data>,
    inverse: Option<Data>,
) -> Result {
    #[rustfmt::skip]
    return cudnnBatchNormalizationBackwardEx(
        dnn, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, parameter_alpha, parameter_beta, x, x_data, NO_TENSOR, None,
        dy, dy_data, NO_TENSOR, None, dx, to, parameters, scale, None, dscale, dbias, epsilon, mean, inverse,
        NO_ACTIVATION, None, 0, None, 0,
    );
}

pub fn cudnnBatchNormalizationBackwardEx(
    dnn: Dnn,
    mode: Mode,
    fusion: Fusion,
    alpha: Scalar,
    beta: Scalar,
    parameter_alpha: Scalar,
    parameter_beta: Scalar,
    x: Tensor,
    x_data: Data,
    y: TensorHandle,
    y_data: Option<Data>,
    dy: Tensor,
    dy_data: Data,
    dz: TensorHandle,
    dz_data: Option<Data>,
    dx: Tensor,
    to: Data,
    parameters: Tensor,
    scale: Data,
    _bias: Option<Data>,
    dscale: Data,
    dbias: Data,
    epsilon: f64,
    mean: Option<Data>,
    inverse: Option<Data>,
    activation: ActivationHandle,
    _: Option<Data>,
    _: usize,
    _: Option<Data>,
    _: usize,
) -> Result {
    let (x, dy, numbers) = (x.at(x_data), dy.at(dy_data), check(mode, &[x, dy, dx], parameters, epsilon)?);
    let y = extra(has_relu(fusion, activation)?, y, y_data, x)?;
    let dz = extra(fusion == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, dz, dz_data, x)?;
    let (statistics, means) =
        (Statistics::new(parameters, mean, inverse, dnn)?, Statistics::new(parameters, None, None, dnn)?);
    let settings = Settings::blend(parameter_alpha, parameter_beta, dx).with_numbers(&numbers);
    if statistics.room.is_some() {
        statistics.measure(x, [ABSENT; 2], settings, dnn)?;
    }
    let ([mean, inverse], [level, slope]) = (statistics.tensors, means.tensors);
    let sums = over(&[dy, x, y], &[ABSENT, mean]).fold("sums", mean, settings, dnn)?;
    sums.merge(
        "parameter_gradients",
        &[parameters.at(dscale), parameters.at(dbias), level, slope],
        inverse,
        settings,
        dnn,
    )?;
    let operands = over(&[dx.at(to), x, dy, y, dz], &[mean, inverse, parameters.at(scale), level, slope]);
    operands.map("normalize_gradient", Settings::blend(alpha, beta, dx), dnn)
}

pub fn cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    _: Dnn,
    mode: Mode,
    fusion: Fusion,
    activation: ActivationHandle,
    x: Tensor,
    bytes: Out<usize>,
) -> Result {
    parameters_of(x, mode)?;
    has_relu(fusion, activation).map(|_| bytes.write(0))
}

pub fn cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    dnn: Dnn,
    mode: Mode,
    fusion: Fusion,
    x: Tensor,
    _z: TensorHandle,
    _y: TensorHandle,
    _parameters: Tensor,
    activation: ActivationHandle,
    bytes: Out<usize>,
) -> Result {
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(dnn, mode, fusion, activation, x, bytes)
}

pub fn cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    dnn: Dnn,
    mode: Mode,
    fusion: Fusion,
    x: Tensor,
    _y: TensorHandle,
    _dy: TensorHandle,
    _dz: TensorHandle,
    _dx: TensorHandle,
    _parameters: Tensor,
    activation: ActivationHandle,
    bytes: Out<usize>,
) -> Result {
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(dnn, mode, fusion, activation, x, bytes)
}
