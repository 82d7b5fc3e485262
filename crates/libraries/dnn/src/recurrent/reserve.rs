//! What a forward call keeps for the backward ones.

use super::Shelf;
use super::network::Network;
use crate::arguments::{Data, working_type};
use crate::tensor::Tensor;
use crate::types::*;
use crate::{Result, require, support};

/// One pass's matrices. Each pair is for the input and then the state.
#[derive(Clone, Copy)]
pub struct Trace {
    pub gates: [Tensor; 2],
    pub gate_gradients: [Tensor; 2],
    /// The state and an LSTM's memory, before each step.
    pub states: [Tensor; 2],
    /// What is projected, and the gradient of the result.
    pub projected: [Tensor; 2],
}

pub struct Reserve {
    /// Each layer's input, and then the last one's output.
    pub levels: Vec<Tensor>,
    /// The factors of dropout for each layer's input.
    pub masks: Vec<Tensor>,
    pub traces: Vec<Trace>,
    /// All of that, as one row.
    pub whole: Tensor,
}

impl Reserve {
    fn lay_out(network: &Network, rows: i64, is_training: bool, space: Data) -> Result<Self> {
        let Network { layers, hidden, outputs, .. } = *network;
        require(layers > 0 && rows > 0)?;
        support(
            (rows * network.passes()).checked_mul(hidden.max(network.inputs)).is_some_and(|count| count < 1 << 48),
        )?;
        let (mut shelf, rows_if) =
            (Shelf::new(working_type(network.element), space), |is_kept| if is_kept { rows } else { 0 });
        let levels = Vec::from_iter((0..=layers).map(|layer| shelf.take(rows, network.inputs_of(layer))));
        let drops = is_training && network.dropout.chance > 0.0;
        let masks =
            Vec::from_iter((0..layers).map(|layer| shelf.take(rows_if(drops && layer > 0), network.inputs_of(layer))));
        let mut trace = || Trace {
            gates: [rows; 2].map(|rows| shelf.take(rows, network.gates() * hidden)),
            gate_gradients: [rows_if(is_training); 2].map(|rows| shelf.take(rows, network.gates() * hidden)),
            states: [shelf.take(rows, outputs), shelf.take(rows_if(network.cell == CUDNN_LSTM), hidden)],
            projected: [hidden, outputs].map(|columns| shelf.take(rows_if(network.has_projection()), columns)),
        };
        let passes = network.passes() as usize;
        let traces = if is_training { (0..passes).map(|_| trace()).collect() } else { vec![trace(); passes] };
        let element = Shelf::new(shelf.element, space).take(1, 1);
        let whole = Shelf::new(shelf.element, space).take(1, shelf.bytes / element.bytes());
        Ok(Self { levels, masks, traces, whole })
    }

    pub fn bytes(network: &Network, rows: i64, is_training: bool) -> Result<usize> {
        Ok(Self::lay_out(network, rows, is_training, Data(0))?.whole.bytes() as usize)
    }

    pub fn new(network: &Network, rows: i64, is_training: bool, space: Data, room: usize) -> Result<Self> {
        let reserve = Self::lay_out(network, rows, is_training, space)?;
        require(room >= reserve.whole.bytes() as usize).map(|()| reserve)
    }
}
