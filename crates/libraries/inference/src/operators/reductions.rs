//! Operators that reduce along axes, or normalise by doing so.

use super::call::{axes_of, axis_of};
use super::{Call, operators};
use crate::graph::Function::{self, *};
use crate::graph::{Graph, Index, Value};
use crate::{Element, Result};

/// The longest axis of a running sum, each of whose elements is summed by itself.
const LONGEST_SUM: i64 = 1 << 14;

operators! {
    "ArgMax" => |c| place_of(c, Greatest),
    "ArgMin" => |c| place_of(c, Least),
    "CumSum" => running_sum,
    "GlobalAveragePool" => |c| over_pixels(c, Graph::mean),
    "GlobalMaxPool" => |c| over_pixels(c, |graph, x, axes| graph.reduce(Greatest, x, axes)),
    "GroupNormalization" => |c| normalise_groups(c, c.node.integer("num_groups", 0)),
    "InstanceNormalization" => |c| normalise_groups(c, c.at_least_axes(c.input(0)?, 2)?[1]),
    "LogSoftmax" => |c| softmax(c, log_softmax),
    "RMSNormalization" => normalise_by_squares,
    "ReduceL1" => |c| reduce(c, c.numbers(0)?, |graph, x, axes| sum_of(graph, Magnitude, &[x], axes)),
    "ReduceL2" => |c| reduce(c, c.floats(0)?, |graph, x, axes| {
        let squares = sum_of(graph, Multiply, &[x, x], axes);
        graph.map(SquareRoot, &[squares])
    }),
    "ReduceLogSum" => |c| reduce(c, c.floats(0)?, |graph, x, axes| graph.reduce(Add, x, axes)).map(|sum| c.map(Log, &[sum])),
    "ReduceLogSumExp" => |c| reduce(c, c.floats(0)?, log_sum_exp),
    "ReduceMax" => |c| reduce(c, c.input(0)?, |graph, x, axes| graph.reduce(Greatest, x, axes)),
    "ReduceMean" => |c| reduce(c, c.numbers(0)?, Graph::mean),
    "ReduceMin" => |c| reduce(c, c.input(0)?, |graph, x, axes| graph.reduce(Least, x, axes)),
    "ReduceProd" => |c| reduce(c, c.numbers(0)?, |graph, x, axes| graph.reduce(Multiply, x, axes)),
    "ReduceSum" => |c| reduce(c, c.numbers(0)?, |graph, x, axes| graph.reduce(Add, x, axes)),
    "ReduceSumSquare" => |c| reduce(c, c.numbers(0)?, |graph, x, axes| sum_of(graph, Multiply, &[x, x], axes)),
    "Softmax" => |c| softmax(c, Graph::softmax),
    ;
    "BatchNormalization" => normalise_batch,
    "LayerNormalization" => normalise_layer,
}

/// Something that is done along some axes.
type Along = fn(&mut Graph, Value, &[usize]) -> Value;

fn sum_of(graph: &mut Graph, function: Function, operands: &[Value], axes: &[usize]) -> Value {
    let terms = graph.map(function, operands);
    graph.reduce(Add, terms, axes)
}

fn log_sum_exp(graph: &mut Graph, x: Value, axes: &[usize]) -> Value {
    let greatest = graph.reduce(Greatest, x, axes);
    // An infinite shift would give NaN.
    let (magnitude, zero) = (graph.map(Magnitude, &[greatest]), graph.like(greatest, 0.0));
    let is_finite = graph.with(Less, magnitude, f64::INFINITY);
    let shift = graph.map(Select, &[is_finite, greatest, zero]);
    let shifted = graph.less(x, shift);
    let sum = sum_of(graph, Exp, &[shifted], axes);
    let logarithm = graph.map(Log, &[sum]);
    graph.map(Add, &[logarithm, shift])
}

fn log_softmax(graph: &mut Graph, x: Value, axes: &[usize]) -> Value {
    let greatest = graph.reduce(Greatest, x, axes);
    let shifted = graph.less(x, greatest);
    let sum = sum_of(graph, Exp, &[shifted], axes);
    let logarithm = graph.map(Log, &[sum]);
    graph.less(shifted, logarithm)
}

/// A reduction's result, without its axes unless the node keeps them.
fn finished(c: &mut Call<'_>, result: Value, axes: &[usize]) -> Value {
    let stays = |axis: &usize| c.flag("keepdims", true) || !axes.contains(axis);
    let shape: Vec<_> = (0..c.rank(result)).filter(stays).map(|axis| c[result].shape[axis]).collect();
    c.reshape(result, &shape)
}

fn reduce(c: &mut Call<'_>, x: Value, along: Along) -> Result<Value> {
    let mut axes = axes_of(&c.list("axes", 1)?.unwrap_or_default(), c.rank(x))?;
    if axes.is_empty() && !c.flag("noop_with_empty_axes", false) {
        axes.extend(0..c.rank(x));
    }
    let result = along(c, x, &axes);
    Ok(finished(c, result, &axes))
}

fn over_pixels(c: &mut Call<'_>, along: Along) -> Result<Value> {
    let x = c.floats(0)?;
    let axes = Vec::from_iter(2..c.rank(x));
    Ok(along(c, x, &axes))
}

fn softmax(c: &mut Call<'_>, along: Along) -> Result<Value> {
    let (x, is_early) = (c.floats(0)?, c.version < 13);
    let axis = c.axis(if is_early { 1 } else { -1 }, x)?;
    let axes = Vec::from_iter(axis..if is_early { c.rank(x) } else { axis + 1 });
    Ok(along(c, x, &axes))
}

/// The least or greatest of some labels, among those of the elements that equal a statistic or are NaN.
pub fn label_of(graph: &mut Graph, [x, statistic, labels]: [Value; 3], which: Function, axes: &[usize]) -> Value {
    let (shape, element) = (graph.shape(x), graph[labels].element);
    let (wanted, nothing) = (graph.broadcast(statistic, &shape), graph.splat(which.identity(element), element, &shape));
    let (matches, is_number) = (graph.map(Equal, &[x, wanted]), graph.map(Equal, &[x, x]));
    let of_numbers = graph.map(Select, &[matches, labels, nothing]);
    let candidates = graph.map(Select, &[is_number, of_numbers, labels]);
    graph.reduce(which, candidates, axes)
}

fn place_of(c: &mut Call<'_>, function: Function) -> Result<Value> {
    let x = c.numbers(0)?;
    let (axis, shape) = (c.axis(0, x)?, c.shape(x));
    ensure!(shape[axis] > 0, "its axis is empty");
    let (extreme, places) = (c.reduce(function, x, &[axis]), c.position(Index::variable(axis, shape[axis]), &shape));
    let which = if c.flag("select_last_index", false) { Greatest } else { Least };
    let place = label_of(c, [x, extreme, places], which, &[axis]);
    Ok(finished(c, place, &[axis]))
}

fn running_sum(c: &mut Call<'_>) -> Result<Value> {
    let x = c.numbers(0)?;
    let (sizes, rank) = (c.shape(x), c.rank(x));
    let axis = axis_of(c.needed_list("axis", 1)?.first().copied().unwrap_or(i64::MAX), rank)?;
    ensure!(sizes[axis] <= LONGEST_SUM, "its axis has {} elements, and the limit is {LONGEST_SUM}", sizes[axis]);
    let shape = [&sizes, &sizes[axis..=axis]].concat();
    let mut map = Index::variables(&shape);
    let own = map.swap_remove(axis);
    let ahead = (map[axis].clone() + own * -1) * if c.flag("reverse", false) { -1 } else { 1 };
    let (terms, ahead) = (c.view(x, &shape, map), c.position(ahead, &shape));
    let (counts, zero) =
        (c.graph.with(if c.flag("exclusive", false) { Less } else { LessOrEqual }, ahead, 0.0), c.like(terms, 0.0));
    let sums = sum_of(c, Select, &[counts, terms, zero], &[rank]);
    Ok(c.reshape(sums, &sizes))
}

/// A value times the reciprocal root of a variance, and that factor.
fn scaled_by_variance(c: &mut Call<'_>, x: Value, variance: Value) -> [Value; 2] {
    let padded = c.graph.with(Add, variance, c.node.float("epsilon", 1e-5));
    let deviation = c.map(SquareRoot, &[padded]);
    let factor = c.from(Divide, 1.0, deviation);
    let repeated = c.graph.broadcast(factor, &c.shape(x));
    [c.map(Multiply, &[x, repeated]), factor]
}

fn mean_square(graph: &mut Graph, x: Value, axes: &[usize]) -> Value {
    let squares = graph.map(Multiply, &[x, x]);
    graph.mean(squares, axes)
}

/// A value with a mean of 0 and a variance of 1, then its own mean, variance and reciprocal deviation.
fn standardised(c: &mut Call<'_>, x: Value, axes: &[usize]) -> [Value; 4] {
    let mean = c.mean(x, axes);
    let centred = c.less(x, mean);
    let variance = mean_square(c, centred, axes);
    let [result, factor] = scaled_by_variance(c, centred, variance);
    [result, mean, variance, factor]
}

/// Applies the scale and the bias that are a node's second and third inputs, by channel or by broadcasting.
fn adjusted(c: &mut Call<'_>, mut x: Value, by_channel: bool) -> Result<Value> {
    for (function, by) in [(Multiply, Some(c.floats(1)?)), (Add, c.optional(2))] {
        if let Some(by) = by {
            let by = if by_channel { c.fitted_along(by, 1, x) } else { c.fitted(by, x) }?;
            x = c.map(function, &[x, by]);
        }
    }
    Ok(x)
}

fn normalise_layer(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let x = c.floats(0)?;
    let [result, mean, _, factor] = standardised(c, x, &Vec::from_iter(c.axis(-1, x)?..c.rank(x)));
    Ok(vec![adjusted(c, result, false)?, c.cast(mean, Element::F32), c.cast(factor, Element::F32)])
}

fn normalise_by_squares(c: &mut Call<'_>) -> Result<Value> {
    let x = c.floats(0)?;
    let axes = Vec::from_iter(c.axis(-1, x)?..c.rank(x));
    let variance = mean_square(c, x, &axes);
    let [result, _] = scaled_by_variance(c, x, variance);
    adjusted(c, result, false)
}

fn normalise_groups(c: &mut Call<'_>, groups: i64) -> Result<Value> {
    let x = c.floats(0)?;
    let shape = c.at_least_axes(x, 2)?;
    ensure!(groups > 0, "there are no groups");
    let cut = c.reshaped(x, &[&[shape[0], groups, shape[1] / groups], &shape[2..]].concat())?;
    let [result, ..] = standardised(c, cut, &Vec::from_iter(2..=shape.len()));
    // Early versions have a scale and a bias for each group.
    let by_group = c[c.input(1)?].count() != shape[1];
    let result = if by_group { result } else { c.reshape(result, &shape) };
    let result = adjusted(c, result, true)?;
    Ok(c.reshape(result, &shape))
}

fn normalise_batch(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let (x, kept) = (c.floats(0)?, [c.floats(3)?, c.floats(4)?]);
    if !c.flag("training_mode", false) {
        let [mean, variance] = [c.fitted_along(kept[0], 1, x)?, c.fitted_along(kept[1], 1, x)?];
        let centred = c.less(x, mean);
        let [result, _] = scaled_by_variance(c, centred, variance);
        return Ok(vec![adjusted(c, result, true)?]);
    }
    let axes: Vec<_> = (0..c.rank(x)).filter(|&axis| axis != 1).collect();
    let ([result, mean, variance, _], momentum) = (standardised(c, x, &axes), c.node.float("momentum", 0.9));
    let mut outputs = vec![adjusted(c, result, true)?];
    for (before, now) in kept.into_iter().zip([mean, variance]) {
        let now = c.reshaped(now, &c.shape(before))?;
        let now = c.fitted(now, before)?;
        let parts = [c.with(Multiply, before, momentum), c.with(Multiply, now, 1.0 - momentum)];
        outputs.push(c.map(Add, &parts));
    }
    Ok(outputs)
}
