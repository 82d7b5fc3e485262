//! Softmax and its gradient.

use crate::arguments::{Data, Scalar};
use crate::handle::Dnn;
use crate::reduction::Reduction;
use crate::tensor::{Tensor, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, Temporary, over};
use crate::{Result, require};

/// Room for two numbers about each set of elements that is normalised together.
fn statistics(
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    x: Tensor,
    dnn: Dnn,
) -> Result<[Temporary; 2]> {
    require(algorithm.name().is_some() && mode.name().is_some())?;
    let kept = x.collapsed(|axis| axis == 1 || axis > 1 && mode == CUDNN_SOFTMAX_MODE_INSTANCE);
    Ok([Temporary::like(kept, dnn)?, Temporary::like(kept, dnn)?])
}

pub fn cudnnSoftmaxForward(
    dnn: Dnn,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    require_alike(&[x, y])?;
    let (x, plain, room) = (x.at(from), Settings::plain(), statistics(algorithm, mode, x, dnn)?);
    let [maximum, total] = room.each_ref().map(|it| it.tensor);
    Reduction::new(CUDNN_REDUCE_TENSOR_MAX).apply(x, plain, maximum, None, dnn)?;
    over(&[x], &[maximum]).fold("exponentials", total, plain, dnn)?.merge(
        "conclude_sums",
        &[total],
        ABSENT,
        plain,
        dnn,
    )?;
    let settings = Settings { mode: algorithm.0, ..Settings::blend(alpha, beta, y) };
    over(&[y.at(to), x], &[maximum, total]).map("softmax", settings, dnn)
}

pub fn cudnnSoftmaxBackward(
    dnn: Dnn,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: Scalar,
    y: Tensor,
    y_data: Data,
    dy: Tensor,
    dy_data: Data,
    beta: Scalar,
    dx: Tensor,
    to: Data,
) -> Result {
    require_alike(&[y, dy, dx])?;
    let (y, dy, plain, room) = (y.at(y_data), dy.at(dy_data), Settings::plain(), statistics(algorithm, mode, y, dnn)?);
    let sums = room.each_ref().map(|it| it.tensor);
    over(&[dy, y], &[]).fold("sums", sums[0], plain, dnn)?.merge("conclude_sums", &sums, ABSENT, plain, dnn)?;
    let settings = Settings { mode: algorithm.0, ..Settings::blend(alpha, beta, dx) };
    over(&[dx.at(to), y, dy], &sums).map("softmax_gradient", settings, dnn)
}
