//! A network's descriptor, and where its weights are.

use std::ffi::c_void;

use super::Shelf;
use crate::arguments::{self, Data, descriptor};
use crate::dropout::Dropout;
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::{Result, lacking, require, support};

/// With more features or layers, sizes in bytes could overflow.
const MOST_FEATURES: i32 = 1 << 20;
const MOST_LAYERS: i32 = 1 << 10;

#[derive(Clone, Copy, Default)]
pub struct Network {
    pub cell: cudnnRNNMode_t,
    biases: cudnnRNNBiasMode_t,
    pub element: cudnnDataType_t,
    pub directions: i64,
    /// 0 until the descriptor has been set.
    pub layers: i64,
    pub inputs: i64,
    pub hidden: i64,
    /// Fewer than the hidden units, if there is a projection.
    pub outputs: i64,
    pub dropout: Dropout,
}

descriptor!(cudnnRNNDescriptor_t: Network);

/// One pass's. Each pair is for the input and then the state, and has its gates one after another.
#[derive(Clone, Copy)]
pub struct Weights {
    pub matrices: [Tensor; 2],
    pub biases: [Tensor; 2],
    pub projection: Tensor,
}

impl Network {
    pub fn gates(&self) -> i64 {
        match self.cell {
            CUDNN_LSTM => 4,
            CUDNN_GRU => 3,
            _ => 1,
        }
    }

    pub fn passes(&self) -> i64 {
        self.layers * self.directions
    }

    pub fn has_projection(&self) -> bool {
        self.outputs < self.hidden
    }

    pub fn inputs_of(&self, layer: i64) -> i64 {
        if layer == 0 { self.inputs } else { self.directions * self.outputs }
    }

    /// Each pass's weights, and the bytes of them all. The matrices come first.
    fn lay_out(&self, space: Data) -> (Vec<Weights>, usize) {
        let (mut shelf, rows) = (Shelf::new(self.element, space), self.gates() * self.hidden);
        let matrices = Vec::from_iter((0..self.passes()).map(|pass| {
            let pair = [self.inputs_of(pass / self.directions), self.outputs].map(|columns| shelf.take(rows, columns));
            (pair, shelf.take(if self.has_projection() { self.outputs } else { 0 }, self.hidden))
        }));
        let has = [CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS]
            .map(|only| [only, CUDNN_RNN_DOUBLE_BIAS].contains(&self.biases));
        let weights = Vec::from_iter(matrices.into_iter().map(|(matrices, projection)| Weights {
            matrices,
            biases: has.map(|has| shelf.take(has.into(), rows)),
            projection,
        }));
        (weights, shelf.bytes as usize)
    }

    pub fn weights(&self, space: Data, room: usize) -> Result<Vec<Weights>> {
        let (weights, bytes) = self.lay_out(space);
        require(self.layers > 0 && room >= bytes).map(|()| weights)
    }
}

pub fn cudnnSetRNNDescriptor_v8(
    handle: cudnnRNNDescriptor_t,
    algorithm: cudnnRNNAlgo_t,
    cell: cudnnRNNMode_t,
    biases: cudnnRNNBiasMode_t,
    direction: cudnnDirectionMode_t,
    input: cudnnRNNInputMode_t,
    element: cudnnDataType_t,
    working: cudnnDataType_t,
    math: cudnnMathType_t,
    inputs: i32,
    hidden: i32,
    outputs: i32,
    layers: i32,
    dropout: cudnnDropoutDescriptor_t,
    _flags: u32,
) -> Result {
    let names = [
        algorithm.name(),
        cell.name(),
        biases.name(),
        direction.name(),
        input.name(),
        element.name(),
        working.name(),
        math.name(),
    ];
    require(names.iter().all(Option::is_some) && inputs > 0 && layers > 0 && (1..=hidden).contains(&outputs))?;
    support((outputs == hidden || cell == CUDNN_LSTM) && inputs.max(hidden) <= MOST_FEATURES && layers <= MOST_LAYERS)?;
    if input == CUDNN_SKIP_INPUT {
        return Err(lacking(format_args!("{input:?}")));
    }
    let dropout = if dropout.0 == 0 { Dropout::default() } else { arguments::read(dropout)? };
    let [inputs, hidden, outputs, layers] = [inputs, hidden, outputs, layers].map(i64::from);
    let directions = if direction == CUDNN_BIDIRECTIONAL { 2 } else { 1 };
    arguments::write(handle, Network { cell, biases, element, directions, layers, inputs, hidden, outputs, dropout })
}

pub fn cudnnGetRNNWeightSpaceSize(_: Dnn, network: Network, bytes: Out<usize>) -> Result {
    require(network.layers > 0).map(|()| bytes.write(network.lay_out(Data(0)).1))
}

pub fn cudnnGetRNNWeightParams(
    _: Dnn,
    network: Network,
    pass: i32,
    room: usize,
    space: Option<Data>,
    index: i32,
    matrix_layout: cudnnTensorDescriptor_t,
    matrix: Option<Out<*mut c_void>>,
    bias_layout: cudnnTensorDescriptor_t,
    bias: Option<Out<*mut c_void>>,
) -> Result {
    let all = network.weights(space.unwrap_or(Data(0)), room)?;
    let weights = usize::try_from(pass).ok().and_then(|pass| all.get(pass)).ok_or(CUDNN_STATUS_BAD_PARAM)?;
    let (index, gates, hidden) = (i64::from(index), network.gates(), network.hidden);
    require((0..2 * gates + i64::from(network.cell == CUDNN_LSTM)).contains(&index))?;
    let (side, gate) = ((index / gates) as usize, index % gates * hidden..(index % gates + 1) * hidden);
    let (own_matrix, own_bias) = match side {
        2 => (weights.projection, crate::walk::ABSENT),
        _ => (weights.matrices[side].rows(gate.clone()), weights.biases[side].columns(gate)),
    };
    let parts = [
        (own_matrix, [own_matrix.sizes[0], own_matrix.sizes[1]], matrix_layout, matrix),
        (own_bias, [hidden, 1], bias_layout, bias),
    ];
    for (part, [rows, columns], layout, address) in parts {
        address.inspect(|address| address.write(part.address as *mut c_void));
        if layout.0 != 0 {
            let tensor = Tensor::new(network.element, &[1, rows, columns], &[rows * columns, columns, 1])?;
            arguments::write(layout, if part.is_absent() { Tensor::default() } else { tensor })?;
        }
    }
    Ok(())
}
