//! Reductions along the axes where an output has one element.

use crate::arguments::{self, Data, Scalar, descriptor};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::walk::{ABSENT, over};
use crate::{Result, require, support};

#[derive(Clone, Copy, Default)]
pub struct Reduction {
    operator: cudnnReduceTensorOp_t,
    working: cudnnDataType_t,
    nans: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
}

descriptor!(cudnnReduceTensorDescriptor_t: Reduction);

impl Reduction {
    pub fn new(operator: cudnnReduceTensorOp_t) -> Self {
        Self { operator, ..Self::default() }
    }

    /// The bytes of its indices, which only a search has.
    fn index_bytes(self, output: Tensor) -> usize {
        let is_search =
            matches!(self.operator, CUDNN_REDUCE_TENSOR_MIN | CUDNN_REDUCE_TENSOR_MAX | CUDNN_REDUCE_TENSOR_AMAX);
        if is_search && self.indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES { 4 * output.count() as usize } else { 0 }
    }

    pub fn apply(self, input: Tensor, mut blend: Settings, output: Tensor, indices: Option<Data>, dnn: Dnn) -> Result {
        if self.operator == CUDNN_REDUCE_TENSOR_AVG {
            blend.alpha /= (input.count() / output.count()) as f64;
        }
        let settings = blend.with_mode(self.operator.0, self.nans);
        let counting = |shape: Tensor| Tensor { element: CUDNN_DATA_FLOAT, ..shape }.packed((0..shape.rank).rev());
        let places = indices.map_or(ABSENT, |_| counting(input.collapsed(|axis| output.sizes[axis] > 1)).at(Data(0)));
        let partials = over(&[input], &[places]).fold("reduce", output, settings, dnn)?;
        partials.merge("conclude", &[output, counting(output).maybe_at(indices)], ABSENT, settings, dnn)
    }
}

/// Sums along the axes where `sums` has one element.
pub fn sum(input: Tensor, blend: Settings, sums: Tensor, dnn: Dnn) -> Result {
    over(&[input], &[]).fold("sums", sums, blend, dnn)?.merge("conclude_sums", &[sums], ABSENT, blend, dnn)
}

pub fn cudnnSetReduceTensorDescriptor(
    handle: cudnnReduceTensorDescriptor_t,
    operator: cudnnReduceTensorOp_t,
    working: cudnnDataType_t,
    nans: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
) -> Result {
    require(
        [operator.name(), working.name(), nans.name(), indices.name(), index_type.name()].iter().all(Option::is_some),
    )?;
    arguments::write(handle, Reduction { operator, working, nans, indices, index_type })
}

pub fn cudnnGetReduceTensorDescriptor(
    reduction: Reduction,
    operator: Out<cudnnReduceTensorOp_t>,
    working: Out<cudnnDataType_t>,
    nans: Out<cudnnNanPropagation_t>,
    indices: Out<cudnnReduceTensorIndices_t>,
    index_type: Out<cudnnIndicesType_t>,
) -> Result {
    operator.write(reduction.operator);
    working.write(reduction.working);
    nans.write(reduction.nans);
    indices.write(reduction.indices);
    index_type.write(reduction.index_type);
    Ok(())
}

pub fn cudnnGetReductionIndicesSize(_: Dnn, reduction: Reduction, a: Tensor, c: Tensor, bytes: Out<usize>) -> Result {
    require(c.spreads_over(&a)).map(|()| bytes.write(reduction.index_bytes(c)))
}

pub fn cudnnGetReductionWorkspaceSize(_: Dnn, _: Reduction, a: Tensor, c: Tensor, bytes: Out<usize>) -> Result {
    require(c.spreads_over(&a)).map(|()| bytes.write(0))
}

pub fn cudnnReduceTensor(
    dnn: Dnn,
    reduction: Reduction,
    indices: Option<Data>,
    room: usize,
    _: Option<Data>,
    _: usize,
    alpha: Scalar,
    a: Tensor,
    from: Data,
    beta: Scalar,
    c: Tensor,
    to: Data,
) -> Result {
    require(c.spreads_over(&a))?;
    let bytes = reduction.index_bytes(c);
    support(bytes == 0 || reduction.index_type == CUDNN_32BIT_INDICES)?;
    require(bytes == 0 || indices.is_some() && room >= bytes)?;
    reduction.apply(a.at(from), Settings::blend(alpha, beta, c), c.at(to), indices.filter(|_| bytes > 0), dnn)
}
