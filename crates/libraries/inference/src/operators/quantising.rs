//! Operators between floats and the integers that stand for them.

use super::{Call, operators};
use crate::graph::Function::*;
use crate::graph::{Graph, Index, Value};
use crate::{Element, Result};

operators! {
    "DequantizeLinear" => dequantise,
    "QuantizeLinear" => quantise,
    ;
    "DynamicQuantizeLinear" => quantise_by_range,
}

/// A scale or a zero point for each element of x, as x's type. One is for all, for an axis, or for a block along that.
fn for_each_element(c: &mut Call<'_>, given: Value, x: Value) -> Result<Value> {
    let block = c.node.integer("block_size", 0);
    let axis = if c[given].count() == 1 { 0 } else { c.axis(1, x)? };
    if block <= 0 || c[given].count() == 1 {
        return c.fitted_along(given, axis, x);
    }
    let (shape, mut blocks) = (c.shape(x), c.shape(x));
    blocks[axis] = (shape[axis] as u64).div_ceil(block as u64) as i64;
    ensure!(c[given].shape == blocks, "{:?} does not suit blocks of {block} in {shape:?}", c[given].shape);
    let mut map = Index::variables(&shape);
    map[axis] = map[axis].quotient(block);
    let spread = c.view(given, &shape, map);
    c.fitted(spread, x)
}

/// The scales and the zero points for x.
fn scales_and_zeros(c: &mut Call<'_>, x: Value) -> Result<[Value; 2]> {
    let zeros = c.optional(2).map(|zeros| for_each_element(c, zeros, x)).transpose()?;
    Ok([for_each_element(c, c.floats(1)?, x)?, zeros.unwrap_or_else(|| c.like(x, 0.0))])
}

/// The type that the attribute `output_dtype` names, or else the usual one.
fn output_type(c: &Call<'_>, usual: Element) -> Result<Element> {
    Some(c.node.integer("output_dtype", 0)).filter(|&number| number != 0).map_or(Ok(usual), Element::from_onnx)
}

fn dequantise(c: &mut Call<'_>) -> Result<Value> {
    let x = c.graph.cast(c.typed(0, Element::is_integer)?, Element::F32);
    let [scales, zeros] = scales_and_zeros(c, x)?;
    let centred = c.map(Subtract, &[x, zeros]);
    let values = c.map(Multiply, &[centred, scales]);
    Ok(c.graph.cast(values, output_type(c, c[c.input(1)?].element)?))
}

fn saturated(graph: &mut Graph, x: Value, element: Element) -> Value {
    let limits = [Greatest, Least].into_iter().zip(element.limits());
    let within = limits.fold(x, |x, (function, limit)| graph.with(function, x, element.value(limit)));
    graph.cast(within, element)
}

fn quantised(graph: &mut Graph, x: Value, [scales, zeros]: [Value; 2], element: Element) -> Value {
    let steps = graph.map(Divide, &[x, scales]);
    let whole = graph.map(Round, &[steps]);
    let shifted = graph.map(Add, &[whole, zeros]);
    saturated(graph, shifted, element)
}

fn quantise(c: &mut Call<'_>) -> Result<Value> {
    let element = output_type(c, c.optional(2).map_or(Element::U8, |zeros| c[zeros].element))?;
    ensure!(element.is_integer(), "it cannot quantise to {element}");
    let x = c.graph.cast(c.numbers(0)?, Element::F32);
    let both = scales_and_zeros(c, x)?;
    Ok(quantised(c, x, both, element))
}

fn quantise_by_range(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let x = c.typed(0, |element| element == Element::F32)?;
    let (shape, axes) = (c.shape(x), Vec::from_iter(0..c.rank(x)));
    let [low, high] = [Least, Greatest].map(|function| {
        let extreme = c.reduce(function, x, &axes);
        let extreme = c.with(function, extreme, 0.0);
        c.reshape(extreme, &[])
    });
    let range = c.map(Subtract, &[high, low]);
    let (is_empty, whole) = (c.with(Equal, range, 0.0), c.like(range, 255.0));
    let range = c.map(Select, &[is_empty, whole, range]);
    let (scale, below, none) = (c.with(Divide, range, 255.0), c.map(Negate, &[low]), c.like(low, 0.0));
    let zero = quantised(c, below, [scale, none], Element::U8);
    let both = [scale, c.cast(zero, Element::F32)].map(|value| c.broadcast(value, &shape));
    Ok(vec![quantised(c, x, both, Element::U8), scale, zero])
}
