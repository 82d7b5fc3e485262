//! Products, convolutions and pooling.

use super::call::common_shape;
use super::reductions::label_of;
use super::{Call, Operator, operators};
use crate::element::Number;
use crate::graph::Function::*;
use crate::graph::{ABSENT, Index, Value, Window, row_strides};
use crate::tensor::{check_shape, count};
use crate::{Element, Result};

/// The most products or comparisons of one node, which would take hours.
const MOST_WORK: i64 = 1 << 50;

operators! {
    "AveragePool" => average_pool,
    "Conv" => |c| convolve(c, [c.floats(0)?, c.input(1)?, ABSENT]),
    "ConvTranspose" => convolve_transposed,
    "Gemm" => general_product,
    "MatMul" => |c| multiply(c, [c.numbers(0)?, c.input(1)?, ABSENT]),
    "MatMulInteger" => multiply_integers,
    ;
    "MaxPool" => max_pool,
}

/// The same on signed bytes, with a last input that has a scale for each column or filter.
pub const OWN: &[(&str, Operator)] = &[
    ("Conv", |c| Ok(vec![convolve(c, of_bytes(c, 3, 0)?)?])),
    ("MatMul", |c| Ok(vec![multiply(c, of_bytes(c, 2, 1)?)?])),
];

/// The factors and the scales, given the place of those and the axis of the weights that they go with.
fn of_bytes(c: &Call<'_>, place: usize, axis: usize) -> Result<[Value; 3]> {
    let [x, weights, scales] = [c.typed(0, |element| element == Element::I8)?, c.input(1)?, c.floats(place)?];
    let shape = c.at_least_axes(weights, 2)?;
    let suits = c[scales].shape == [shape[axis]] && shape[1 - axis] % 16 == 0 && c[scales].element != Element::F64;
    ensure!(suits && c.is_weights(weights), "its weights or scales are not as building leaves them");
    Ok([x, weights, scales])
}

fn multiply(c: &mut Call<'_>, [a, b, scales]: [Value; 3]) -> Result<Value> {
    c.same_type(&[a, b])?;
    let (left, right) = (c.at_least_axes(a, 1)?, c.at_least_axes(b, 1)?);
    let (outer_a, rows) = left[..left.len() - 1].split_at(left.len().saturating_sub(2));
    let (outer_b, matrix) = right.split_at(right.len().saturating_sub(2));
    let ([m, k, n], outer) = ([count(rows), matrix[0], count(&matrix[1..])], common_shape(outer_a, outer_b)?);
    ensure!(left.last() == Some(&k), "{left:?} and {right:?} cannot be multiplied");
    let shape = [&outer, rows, &matrix[1..]].concat();
    check_shape(&shape)?;
    ensure!(count(&shape).saturating_mul(k) < MOST_WORK, "it is too much work");
    let [a, b] = [(a, outer_a, [m, k]), (b, outer_b, [k, n])].map(|(factor, own, sides)| {
        let matrices = c.reshape(factor, &[own, &sides].concat());
        c.broadcast(matrices, &[&outer[..], &sides].concat())
    });
    let product = c.product(a, b, scales);
    Ok(c.reshape(product, &shape))
}

fn general_product(c: &mut Call<'_>) -> Result<Value> {
    let [a, b] = [(0, "transA"), (1, "transB")].map(|(place, name)| {
        let factor = c.numbers(place)?;
        ensure!(place == 0 || c.rank(factor) == 2, "{:?} is not a matrix", c[factor].shape);
        Ok(if c.flag(name, false) && c.rank(factor) > 1 { c.transpose_matrices(factor) } else { factor })
    });
    let product = multiply(c, [a?, b?, ABSENT])?;
    let product = c.graph.with(Multiply, product, c.node.float("alpha", 1.0));
    let Some(addend) = c.optional(2).filter(|_| c.node.float("beta", 1.0) != 0.0) else { return Ok(product) };
    let addend = c.fitted(addend, product)?;
    let addend = c.graph.with(Multiply, addend, c.node.float("beta", 1.0));
    Ok(c.map(Add, &[product, addend]))
}

fn multiply_integers(c: &mut Call<'_>) -> Result<Value> {
    let [a, b] = [0, 1].map(|place| {
        let factor = c.graph.cast(c.typed(place, Element::is_integer)?, Element::I32);
        let Some(mut zero) = c.optional(2 + place) else { return Ok(factor) };
        if place == 0 && c.rank(zero) == 1 && c.rank(factor) > 1 {
            zero = c.graph.reshape(zero, &[c[zero].count(), 1]);
        }
        c.fitted(zero, factor).map(|zero| c.map(Subtract, &[factor, zero]))
    });
    multiply(c, [a?, b?, ABSENT])
}

/// Splits padding between the two ends. The odd one goes after, or before.
fn halves(total: i64, is_more_after: bool) -> [i64; 2] {
    if is_more_after { [total / 2, total - total / 2] } else { [total - total / 2, total / 2] }
}

/// The windows with so many taps that a node's attributes move over the last axes of a shape.
fn windows(c: &Call<'_>, shape: &[i64], taps: &[i64]) -> Result<Vec<Window>> {
    let (rank, mode) = (taps.len(), c.node.text("auto_pad", "NOTSET"));
    ensure!(shape.len() == rank + 2 && !taps.contains(&0), "a window of {taps:?} does not suit {shape:?}");
    let (strides, dilations, pads) =
        (c.sizes("strides", rank, 1)?, c.sizes("dilations", rank, 1)?, c.sizes("pads", 2 * rank, 0)?);
    let window = |axis: usize| {
        let (size, stride, reach) = (shape[2 + axis], strides[axis], (taps[axis] - 1) * dilations[axis] + 1);
        let padding = match mode {
            "SAME_UPPER" | "SAME_LOWER" => {
                halves(((size - 1) / stride * stride + reach - size).max(0), mode == "SAME_UPPER")
            }
            "VALID" => [0; 2],
            _ => [pads[axis], pads[rank + axis]],
        };
        let room = size + padding[0] + padding[1] - reach;
        // A last window may hang over the end, if it starts before the padding there.
        let hangs = c.flag("ceil_mode", false) && mode != "VALID" && room % stride != 0;
        let output = room.div_euclid(stride) + 1;
        let output = output + i64::from(hangs && output * stride < size + padding[0]);
        ensure!(output > 0, "a window of {taps:?} does not fit in {shape:?}");
        Ok(Window { taps: taps[axis], stride, dilation: dilations[axis], padding, output })
    };
    checked((0..rank).map(window).collect::<Result<_>>()?, shape)
}

fn checked(windows: Vec<Window>, shape: &[i64]) -> Result<Vec<Window>> {
    let with =
        |part: fn(&Window) -> i64| shape[..2].iter().copied().chain(windows.iter().map(part)).collect::<Vec<_>>();
    check_shape(&with(Window::span))?;
    check_shape(&with(|window| window.taps)[2..])?;
    ensure!(count(&with(|window| window.output.saturating_mul(window.taps))) < MOST_WORK, "it is too much work");
    Ok(windows)
}

/// A convolution's channels must be whole groups.
fn convolve_with(c: &mut Call<'_>, [x, filters, scales]: [Value; 3], windows: &[Window]) -> Result<Value> {
    let (shape, taps, groups) = (c.shape(x), c.shape(filters), c.node.integer("group", 1));
    let fits = groups > 0 && taps[1].checked_mul(groups) == Some(shape[1]) && taps[0] % groups == 0;
    ensure!(fits, "filters of shape {taps:?} in {groups} groups do not suit {shape:?}");
    check_shape(
        &[shape[0], taps[0]].into_iter().chain(windows.iter().map(|window| window.output)).collect::<Vec<_>>(),
    )?;
    c.same_type(&[x, filters])?;
    let sums = c.graph.convolve([x, filters, scales], windows);
    c.optional(2).map_or(Ok(sums), |bias| c.fitted_along(bias, 1, sums).map(|bias| c.map(Add, &[sums, bias])))
}

fn convolve(c: &mut Call<'_>, operands: [Value; 3]) -> Result<Value> {
    let windows = windows(c, &c[operands[0]].shape, &c.at_least_axes(operands[1], 3)?[2..])?;
    convolve_with(c, operands, &windows)
}

/// As a convolution, with the filters reversed, of the input with zeros between its elements.
fn convolve_transposed(c: &mut Call<'_>) -> Result<Value> {
    let (mut x, filters, groups) = (c.floats(0)?, c.input(1)?, c.node.integer("group", 1));
    let (shape, taps, mode) = (c.shape(x), c.at_least_axes(filters, 3)?, c.node.text("auto_pad", "NOTSET"));
    let fits = shape.len() == taps.len() && count(&shape) * count(&taps) > 0 && (1..=taps[0]).contains(&groups);
    ensure!(fits, "filters of shape {taps:?} in {groups} groups do not suit {shape:?}");
    let rank = shape.len() - 2;
    let (strides, dilations, pads) =
        (c.sizes("strides", rank, 1)?, c.sizes("dilations", rank, 1)?, c.sizes("pads", 2 * rank, 0)?);
    let (extra, wanted) = (c.sizes("output_padding", rank, 0)?, c.sizes("output_shape", rank, 0)?);
    let cut = c.reshaped(filters, &[&[groups, taps[0] / groups], &taps[1..]].concat())?;
    let swapped = c.transpose(cut, &[0, 2, 1].into_iter().chain(3..rank + 3).collect::<Vec<_>>());
    let (mut filters, mut windows) =
        (c.reshape(swapped, &[&[groups * taps[1], taps[0] / groups], &taps[2..]].concat()), Vec::new());
    for (at, axis) in (2..rank + 2).enumerate() {
        let (reach, stride, mut sizes) = ((taps[axis] - 1) * dilations[at], strides[at], c.shape(x));
        let whole = (shape[axis] - 1) * stride + reach + 1 + extra[at];
        let cropped = match (wanted[at], mode) {
            (0, "SAME_UPPER" | "SAME_LOWER") => halves(whole - shape[axis] * stride, mode == "SAME_UPPER"),
            (0, _) => [pads[at], pads[rank + at]],
            (size, _) if size > whole => [0, whole - size],
            (size, _) => halves(whole - size, mode == "SAME_UPPER"),
        };
        let output = whole - cropped[0] - cropped[1];
        ensure!(output > 0, "its padding leaves nothing");
        let with_gaps = |gap| [&sizes[..=axis], &[gap], &sizes[axis + 1..]].concat();
        let (single, spaced) = (with_gaps(1), with_gaps(stride));
        sizes[axis] *= stride;
        check_shape(&sizes)?;
        let single = c.reshape(x, &single);
        let spaced = c.pad(single, &spaced, &vec![0; rank + 3], Number(0));
        let (spread, mut starts) = (c.reshape(spaced, &sizes), vec![0; rank + 2]);
        (sizes[axis], starts[axis]) = (output + reach, reach - cropped[0]);
        check_shape(&sizes)?;
        x = c.pad(spread, &sizes, &starts, Number(0));
        filters = c.slice(filters, axis, [taps[axis] - 1, taps[axis], -1]);
        windows.push(Window { taps: taps[axis], stride: 1, dilation: dilations[at], padding: [0; 2], output });
    }
    convolve_with(c, [x, filters, ABSENT], &checked(windows, &shape)?)
}

/// A pool's windows, the axes of their taps in what they see, and its result's shape.
fn pool(c: &Call<'_>, x: Value) -> Result<(Vec<Window>, Vec<usize>, Vec<i64>)> {
    let shape = c.at_least_axes(x, 3)?;
    ensure!(c.node.attribute("kernel_shape").is_some(), "its `kernel_shape` is missing");
    let windows = windows(c, &shape, &c.sizes("kernel_shape", shape.len() - 2, 1)?)?;
    let result = shape[..2].iter().copied().chain(windows.iter().map(|window| window.output)).collect();
    Ok((windows, (shape.len()..2 * shape.len() - 2).collect(), result))
}

fn max_pool(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let x = c.numbers(0)?;
    let ((windows, axes, result), shape) = (pool(c, x)?, c.shape(x));
    let seen = c.graph.windows(x, &windows, c[x].element.limits()[0]);
    let greatest = c.reduce(Greatest, seen, &axes);
    let mut strides = row_strides(&shape);
    if c.flag("storage_order", false) {
        (2..shape.len()).for_each(|axis| strides[axis] = count(&shape[2..axis]));
    }
    let places = c.position(Index::address(&Index::variables(&shape), &strides), &shape);
    let places = c.windows(places, &windows, Number(i64::MAX));
    let place = label_of(c, [seen, greatest, places], Least, &axes);
    Ok([greatest, place].map(|value| c.reshape(value, &result)).into())
}

fn average_pool(c: &mut Call<'_>) -> Result<Value> {
    let x = c.floats(0)?;
    let ((windows, axes, result), mut counted) = (pool(c, x)?, c.shape(x));
    let seen = c.windows(x, &windows, Number(0));
    let (sums, mut over_ones) = (c.reduce(Add, seen, &axes), windows);
    counted[..2].fill(1);
    if c.flag("count_include_pad", false) {
        counted[2..]
            .iter_mut()
            .zip(&mut over_ones)
            .for_each(|(size, window)| *size += std::mem::take(&mut window.padding).iter().sum::<i64>());
    }
    let ones = c.graph.splat(Number::from_float(1.0), c[x].element, &counted);
    let seen = c.windows(ones, &over_ones, Number(0));
    let counts = match c.scalar(seen) {
        Some(_) => c.like(sums, over_ones.iter().map(|window| window.taps as f64).product()),
        None => c.reduce(Add, seen, &axes),
    };
    let counts = c.graph.broadcast(counts, &c.shape(sums));
    let means = c.map(Divide, &[sums, counts]);
    Ok(c.reshape(means, &result))
}
