//! One direction of one layer.

use std::ops::Range;

use warpline_convolution::Epilogue;

use super::network::{Network, Weights};
use super::reserve::Trace;
use super::sequences::Sequences;
use crate::arithmetic::copy;
use crate::convolution::{Direction, Geometry, volume};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::walk::{ABSENT, over};
use crate::{Result, reduction};

#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub network: &'a Network,
    pub sequences: &'a Sequences,
    pub is_reversed: bool,
    pub weights: Weights,
    pub trace: Trace,
    pub dnn: Dnn,
}

impl Pass<'_> {
    /// Makes one of x, w and y from the others, where y is x times w's transpose.
    fn multiply(&self, direction: Direction, matrices: [Tensor; 3], beta: f64, bias: Tensor) -> Result {
        let bias = (!bias.is_absent()).then(|| volume(bias)).transpose()?;
        let last = Epilogue { bias, ..Epilogue::blend(1.0, beta) };
        direction.run(&Geometry::default().convolution(matrices)?, last, self.dnn)
    }

    fn steps(&self, is_backward: bool) -> impl Iterator<Item = [Range<i64>; 2]> {
        let (steps, descends) = (self.sequences.steps, self.is_reversed != is_backward);
        (0..steps).flat_map(move |index| self.sequences.runs(if descends { steps - 1 - index } else { index }))
    }

    /// Runs one of the cell's kernels on some rows.
    fn cell(&self, kernel: &str, [output, memory]: [Tensor; 2], rows: Range<i64>) -> Result {
        let Trace { gates, gate_gradients, states, .. } = self.trace;
        let before = states[usize::from(self.network.cell == CUDNN_LSTM)].rows(rows.clone());
        let [gates, gradients] = [gates, gate_gradients].map(|pair| pair.map(|all| all.rows(rows.clone())));
        let settings = Settings { mode: self.network.cell.0, slots: self.network.hidden, ..Settings::plain() };
        over(&[output, gates[0], gates[1], before, memory], &gradients).map(kernel, settings, self.dnn)
    }

    /// Turns the first state and memory into the last.
    pub fn forward(&self, x: Tensor, y: Tensor, states: [Tensor; 2]) -> Result {
        let (Self { weights, trace, dnn, .. }, plain) = (*self, Settings::plain());
        self.multiply(Direction::Forward, [x, weights.matrices[0], trace.gates[0]], 0.0, weights.biases[0])?;
        for [members, rows] in self.steps(false) {
            let ([state, memory], now) =
                (states.map(|it| it.rows(members.clone())), |all: Tensor| all.rows(rows.clone()));
            for (from, to) in [state, memory].into_iter().zip(trace.states).filter(|(_, to)| !to.is_absent()) {
                copy(from, plain, now(to), dnn)?;
            }
            self.multiply(
                Direction::Forward,
                [state, weights.matrices[1], now(trace.gates[1])],
                0.0,
                weights.biases[1],
            )?;
            if self.network.has_projection() {
                // Named once: rustc 1.95 lets a closure change an argument that two like calls share.
                let hidden = now(trace.projected[0]);
                self.cell("cell", [hidden, memory], rows.clone())?;
                self.multiply(Direction::Forward, [hidden, weights.projection, state], 0.0, ABSENT)?;
            } else {
                self.cell("cell", [state, memory], rows.clone())?;
            }
            copy(state, plain, now(y), dnn)?;
        }
        Ok(())
    }

    /// Turns the gradients of the last state and memory into those of the first, and adds to dx. `spare` has room for
    /// the hidden units of one step.
    pub fn backward(&self, dx: Tensor, dy: Tensor, states: [Tensor; 2], spare: Tensor) -> Result {
        let Self { weights, trace, dnn, .. } = *self;
        for [members, rows] in self.steps(true) {
            let ([state, memory], now) =
                (states.map(|it| it.rows(members.clone())), |all: Tensor| all.rows(rows.clone()));
            copy(now(dy), Settings { beta: 1.0, ..Settings::plain() }, state, dnn)?;
            let mut output = state;
            if self.network.has_projection() {
                output = spare.rows(members);
                copy(state, Settings::plain(), now(trace.projected[1]), dnn)?;
                self.multiply(Direction::DataGradient, [output, weights.projection, state], 0.0, ABSENT)?;
            }
            self.cell("cell_gradient", [output, memory], rows.clone())?;
            let beta = if self.network.cell == CUDNN_GRU { 1.0 } else { 0.0 };
            self.multiply(
                Direction::DataGradient,
                [state, weights.matrices[1], now(trace.gate_gradients[1])],
                beta,
                ABSENT,
            )?;
        }
        self.multiply(Direction::DataGradient, [dx, weights.matrices[0], trace.gate_gradients[0]], 1.0, ABSENT)
    }

    /// Puts their gradients in the weights, beside beta times what they held.
    pub fn weight_gradients(&self, x: Tensor, beta: f64) -> Result {
        let Self { weights, trace, dnn, .. } = *self;
        for (side, input) in [x, trace.states[0]].into_iter().enumerate() {
            let gradients = trace.gate_gradients[side];
            self.multiply(Direction::FilterGradient, [input, weights.matrices[side], gradients], beta, ABSENT)?;
            if !weights.biases[side].is_absent() {
                reduction::sum(gradients, Settings { beta, ..Settings::plain() }, weights.biases[side], dnn)?;
            }
        }
        if self.network.has_projection() {
            self.multiply(
                Direction::FilterGradient,
                [trace.projected[0], weights.projection, trace.projected[1]],
                beta,
                ABSENT,
            )?;
        }
        Ok(())
    }
}
