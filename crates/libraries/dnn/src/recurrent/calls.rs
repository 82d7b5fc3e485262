//! The functions that run a network. Lengths are read from the descriptors, never from the device.

use super::Shelf;
use super::network::{Network, Weights};
use super::pass::Pass;
use super::reserve::Reserve;
use super::sequences::Sequences;
use crate::arguments::{self, Data, working_type};
use crate::arithmetic::{copy, fill};
use crate::handle::Dnn;
use crate::tensor::{Tensor, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, Temporary};
use crate::{Result, dropout, require};

type Layout = cudnnTensorDescriptor_t;

struct Call {
    dnn: Dnn,
    network: Network,
    x: Sequences,
    weights: Vec<Weights>,
    reserve: Reserve,
}

fn check(network: &Network, x: &Sequences, y: &Sequences) -> Result {
    require([x.element, y.element] == [network.element; 2] && x.steps == y.steps && x.lengths == y.lengths)?;
    require([x.features, y.features] == [network.inputs, network.directions * network.outputs])
}

impl Call {
    /// A layer's passes, each with its number and its columns of the layer's output.
    fn passes(&self, layer: i64) -> impl Iterator<Item = (Pass<'_>, i64, std::ops::Range<i64>)> {
        let Self { dnn, network, x: sequences, .. } = self;
        (0..network.directions).map(move |direction| {
            let number = layer * network.directions + direction;
            let (weights, trace) = (self.weights[number as usize], self.reserve.traces[number as usize]);
            let pass = Pass { network, sequences, is_reversed: direction == 1, weights, trace, dnn: *dnn };
            (pass, number, direction * network.outputs..(direction + 1) * network.outputs)
        })
    }

    fn temporary(&self, rows: i64, columns: i64) -> Result<Temporary> {
        Temporary::like(Shelf::new(working_type(self.network.element), Data(0)).take(rows, columns), self.dnn)
    }

    /// The program's states and memories, where it has any.
    fn states(&self, layouts: [Layout; 2], data: [Option<Data>; 2]) -> Result<[Tensor; 2]> {
        let Self { network, x, .. } = self;
        let read = |layout, data: Option<Data>, units| {
            let Some(data) = data else { return Ok(ABSENT) };
            let tensor: Tensor = arguments::read(layout)?;
            let wanted = Tensor::new(network.element, &[network.passes(), x.batch(), units], &[0; 3])?;
            require_alike(&[tensor, wanted]).map(|()| tensor.at(data))
        };
        let memory = data[1].filter(|_| network.cell == CUDNN_LSTM);
        Ok([read(layouts[0], data[0], network.outputs)?, read(layouts[1], memory, network.hidden)?])
    }

    /// Has `work` carry one pass's state and memory from those of the program to others.
    fn carry(
        &self,
        number: i64,
        from: [Tensor; 2],
        to: [Tensor; 2],
        work: impl FnOnce([Tensor; 2]) -> Result,
    ) -> Result {
        let room = [
            self.temporary(self.x.batch(), self.network.outputs)?,
            self.temporary(self.x.batch(), self.network.hidden)?,
        ];
        let (ours, plain) = (room.each_ref().map(|it| it.tensor), Settings::plain());
        from.iter().zip(ours).try_for_each(|(from, ours)| copy(from.matrix(number), plain, ours, self.dnn))?;
        work(ours)?;
        let mut wanted = to.iter().zip(ours).filter(|(to, _)| !to.is_absent());
        wanted.try_for_each(|(to, ours)| copy(ours, plain, to.matrix(number), self.dnn))
    }
}

pub fn cudnnGetRNNTempSpaceSizes(
    _: Dnn,
    network: Network,
    mode: cudnnForwardMode_t,
    x: Sequences,
    workspace: Option<Out<usize>>,
    reserve: Option<Out<usize>>,
) -> Result {
    require(mode.name().is_some() && x.features == network.inputs)?;
    let bytes = Reserve::bytes(&network, x.rows(), true)?;
    workspace.inspect(|workspace| workspace.write(0));
    reserve.inspect(|reserve| reserve.write(if mode == CUDNN_FWD_MODE_TRAINING { bytes } else { 0 }));
    Ok(())
}

pub fn cudnnRNNForward(
    dnn: Dnn,
    network: Network,
    mode: cudnnForwardMode_t,
    _: *const i32,
    x: Sequences,
    from: Data,
    y: Sequences,
    to: Data,
    h: Layout,
    hx: Option<Data>,
    hy: Option<Data>,
    c: Layout,
    cx: Option<Data>,
    cy: Option<Data>,
    weight_bytes: usize,
    weights: Data,
    _: usize,
    _: Option<Data>,
    reserve_bytes: usize,
    reserve: Option<Data>,
) -> Result {
    require(mode.name().is_some())?;
    check(&network, &x, &y)?;
    let (is_training, mut scratch) = (mode == CUDNN_FWD_MODE_TRAINING, None);
    let (space, room) = if is_training {
        (reserve.ok_or(CUDNN_STATUS_BAD_PARAM)?, reserve_bytes)
    } else {
        let bytes = Reserve::bytes(&network, x.rows(), false)?;
        (Data(scratch.insert(dnn.scratch(bytes as i64)?).address()), bytes)
    };
    let reserve = Reserve::new(&network, x.rows(), is_training, space, room)?;
    let call = Call { dnn, network, x, weights: network.weights(weights, weight_bytes)?, reserve };
    let (first, last) = (call.states([h, c], [hx, cx])?, call.states([h, c], [hy, cy])?);
    let Reserve { levels, masks, whole, .. } = &call.reserve;
    // So padding adds nothing to the gradients.
    fill(0.0, *whole, dnn)?;
    call.x.read(from, levels[0], dnn)?;
    for ((layer, level), &mask) in (0..).zip(levels.windows(2)).zip(masks) {
        if !mask.is_absent() {
            network.dropout.draw(mask, dnn)?;
            dropout::multiply(level[0], mask, level[0], dnn)?;
        }
        for (pass, number, columns) in call.passes(layer) {
            call.carry(number, first, last, |states| pass.forward(level[0], level[1].columns(columns), states))?;
        }
    }
    y.write(levels[network.layers as usize], to, dnn)
}

pub fn cudnnRNNBackwardData_v8(
    dnn: Dnn,
    network: Network,
    _: *const i32,
    y: Sequences,
    _y_data: Data,
    dy_data: Data,
    x: Sequences,
    to: Data,
    h: Layout,
    _hx: Option<Data>,
    dhy: Option<Data>,
    dhx: Option<Data>,
    c: Layout,
    _cx: Option<Data>,
    dcy: Option<Data>,
    dcx: Option<Data>,
    weight_bytes: usize,
    weights: Data,
    _: usize,
    _: Option<Data>,
    reserve_bytes: usize,
    reserve: Data,
) -> Result {
    check(&network, &x, &y)?;
    let reserve = Reserve::new(&network, x.rows(), true, reserve, reserve_bytes)?;
    let call = Call { dnn, network, x, weights: network.weights(weights, weight_bytes)?, reserve };
    let (last, first) = (call.states([h, c], [dhy, dcy])?, call.states([h, c], [dhx, dcx])?);
    let (spare, mut dy) = (call.temporary(y.batch(), network.hidden)?, call.temporary(y.rows(), y.features)?);
    y.read(dy_data, dy.tensor, dnn)?;
    for layer in (0..network.layers).rev() {
        let (dx, mask) = (call.temporary(y.rows(), network.inputs_of(layer))?, call.reserve.masks[layer as usize]);
        fill(0.0, dx.tensor, dnn)?;
        for (pass, number, columns) in call.passes(layer) {
            call.carry(number, last, first, |states| {
                pass.backward(dx.tensor, dy.tensor.columns(columns), states, spare.tensor)
            })?;
        }
        if !mask.is_absent() {
            dropout::multiply(dx.tensor, mask, dx.tensor, dnn)?;
        }
        dy = dx;
    }
    call.x.write(dy.tensor, to, dnn)
}

pub fn cudnnRNNBackwardWeights_v8(
    dnn: Dnn,
    network: Network,
    mode: cudnnWgradMode_t,
    _: *const i32,
    x: Sequences,
    _x_data: Data,
    _: Layout,
    _hx: Option<Data>,
    y: Sequences,
    _y_data: Data,
    weight_bytes: usize,
    gradients: Data,
    _: usize,
    _: Option<Data>,
    reserve_bytes: usize,
    reserve: Data,
) -> Result {
    require(mode.name().is_some())?;
    check(&network, &x, &y)?;
    let reserve = Reserve::new(&network, x.rows(), true, reserve, reserve_bytes)?;
    let call = Call { dnn, network, x, weights: network.weights(gradients, weight_bytes)?, reserve };
    let beta = if mode == CUDNN_WGRAD_MODE_ADD { 1.0 } else { 0.0 };
    (0..network.layers).try_for_each(|layer| {
        call.passes(layer).try_for_each(|(pass, ..)| pass.weight_gradients(call.reserve.levels[layer as usize], beta))
    })
}
