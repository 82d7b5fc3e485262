//! Operators that choose some of a tensor's elements.

use super::call::axes_of;
use super::{Call, operators};
use crate::element::Number;
use crate::graph::Function::*;
use crate::graph::{Graph, Index, Value};
use crate::tensor::{MOST_ELEMENTS, check_shape};
use crate::{Element, Result};

operators! {
    "Gather" => gather,
    "GatherElements" => gather_elements,
    "GatherND" => gather_slices,
    "Pad" => pad,
    "Slice" => slice,
    "Trilu" => triangle,
}

/// There must be something to take.
fn check_taking(c: &Call<'_>, x: Value, shape: &[i64]) -> Result {
    check_shape(shape)?;
    ensure!(c[x].count() > 0 || shape.contains(&0), "an index is out of range, since the shape is {:?}", c[x].shape);
    Ok(())
}

fn gather(c: &mut Call<'_>) -> Result<Value> {
    let (x, indices) = (c.input(0)?, c.indices(1)?);
    let axis = c.axis(0, x)?;
    check_taking(c, x, &[&c[x].shape[..axis], &c[indices].shape, &c[x].shape[axis + 1..]].concat())?;
    Ok(c.gather(x, axis, indices))
}

fn gather_elements(c: &mut Call<'_>) -> Result<Value> {
    let (x, indices) = (c.input(0)?, c.indices(1)?);
    let (axis, sizes, shape) = (c.axis(0, x)?, c.shape(x), c.shape(indices));
    let fits = shape.len() == sizes.len() && (0..shape.len()).all(|at| at == axis || shape[at] <= sizes[at]);
    ensure!(fits, "indices of shape {shape:?} do not suit {sizes:?}");
    check_taking(c, x, &shape)?;
    let mut map: Vec<_> = Index::variables(&shape).into_iter().map(Some).collect();
    map[axis] = None;
    Ok(c.take(x, map, &[indices]))
}

fn gather_slices(c: &mut Call<'_>) -> Result<Value> {
    let (x, indices, shared) = (c.input(0)?, c.indices(1)?, c.node.integer("batch_dims", 0) as usize);
    let (sizes, mut outer) = (c.shape(x), c.at_least_axes(indices, 1)?);
    let named = outer.pop().unwrap_or(0) as usize;
    let fits =
        named > 0 && shared <= outer.len() && shared + named <= sizes.len() && outer[..shared] == sizes[..shared];
    ensure!(fits, "indices of shape {:?} do not suit {sizes:?}", c[indices].shape);
    let shape = [&outer, &sizes[shared + named..]].concat();
    check_taking(c, x, &shape)?;
    let all = Index::variables(&shape);
    let coordinate = |at| c.view(indices, &shape, [&all[..outer.len()], &[Index::from(at as i64)]].concat());
    let coordinates: Vec<_> = (0..named).map(coordinate).collect();
    let mut map: Vec<_> = all.iter().cloned().map(Some).collect();
    map.splice(shared..outer.len(), vec![None; named]);
    Ok(c.take(x, map, &coordinates))
}

/// The axes that a list names, or else the first few.
fn listed_axes(c: &Call<'_>, place: usize, count: usize) -> Result<Vec<usize>> {
    let axes = c.list("axes", place)?.unwrap_or_else(|| (0..count as i64).collect());
    ensure!(axes.len() == count, "its lists have different lengths");
    axes_of(&axes, c.rank(c.input(0)?))
}

fn slice(c: &mut Call<'_>) -> Result<Value> {
    let (mut x, starts, ends) = (c.input(0)?, c.needed_list("starts", 1)?, c.needed_list("ends", 2)?);
    let steps = c.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!([ends.len(), steps.len()] == [starts.len(); 2], "its lists have different lengths");
    ensure!(!steps.contains(&0), "a step is 0");
    for (at, axis) in listed_axes(c, 3, starts.len())?.into_iter().enumerate() {
        let (size, step) = (c[x].shape[axis], steps[at].clamp(-MOST_ELEMENTS, MOST_ELEMENTS));
        let [start, end] = [starts[at], ends[at]].map(|place| if place < 0 { place + size } else { place });
        let (start, distance) = match step > 0 {
            true => (start.clamp(0, size), end.clamp(0, size) - start.clamp(0, size)),
            false => (start.max(0).min(size - 1), start.max(0).min(size - 1) - end.clamp(-1, size - 1)),
        };
        x = c.slice(x, axis, [start, (distance.max(0) + step.abs() - 1) / step.abs(), step]);
    }
    Ok(x)
}

/// Where each place along a padded axis is in the original.
fn sources(graph: &mut Graph, mode: &str, [size, before, length]: [i64; 3]) -> Result<Value> {
    let place = Index::variable(0, length) + -before;
    let last = size as f64 - 1.0;
    Ok(match mode {
        "wrap" => graph.position(place.remainder(size), &[length]),
        "edge" => {
            let place = graph.position(place, &[length]);
            [(Greatest, 0.0), (Least, last)].into_iter().fold(place, |x, (function, y)| graph.with(function, x, y))
        }
        "reflect" => {
            let beyond = graph.position(place.remainder((2 * size - 2).max(1)) + (1 - size), &[length]);
            let distance = graph.map(Magnitude, &[beyond]);
            graph.from(Subtract, last, distance)
        }
        _ => bail!("the mode `{mode}` is not supported"),
    })
}

fn pad(c: &mut Call<'_>) -> Result<Value> {
    let (mut x, pads) = (c.input(0)?, c.needed_list("pads", 1)?);
    let (mut shape, mut starts, element) = (c.shape(x), vec![0; c.rank(x)], c[x].element);
    ensure!(
        pads.len() % 2 == 0 && pads.iter().all(|pad| (-MOST_ELEMENTS..MOST_ELEMENTS).contains(pad)),
        "its `pads` cannot be {pads:?}"
    );
    for (at, axis) in listed_axes(c, 3, pads.len() / 2)?.into_iter().enumerate() {
        (starts[axis], shape[axis]) = (pads[at], shape[axis] + pads[at] + pads[at + pads.len() / 2]);
    }
    check_shape(&shape)?;
    let mode = c.node.text("mode", "constant");
    if mode == "constant" {
        let given = c.known(2)?.and_then(|fill| Some(element.convert(fill.numbers().next()?, fill.element)));
        return Ok(c.graph.pad(x, &shape, &starts, given.unwrap_or(element.number(c.node.float("value", 0.0)))));
    }
    // What is cut off is not padded with.
    for (at, axis) in listed_axes(c, 3, pads.len() / 2)?.into_iter().enumerate() {
        let [before, after] = [at, at + pads.len() / 2].map(|end| (-pads[end]).max(0));
        x = c.graph.slice(x, axis, [before, (c[x].shape[axis] - before - after).max(0), 1]);
        starts[axis] += before;
    }
    ensure!(c[x].count() > 0, "there is nothing to pad with");
    for (axis, size) in
        c.shape(x).into_iter().enumerate().filter(|&(axis, size)| (size, 0) != (shape[axis], starts[axis]))
    {
        let sources = sources(c, mode, [size, starts[axis], shape[axis]])?;
        x = c.gather(x, axis, sources);
    }
    Ok(x)
}

fn triangle(c: &mut Call<'_>) -> Result<Value> {
    let x = c.input(0)?;
    let (shape, diagonal) = (c.at_least_axes(x, 2)?, c.list("k", 1)?.and_then(|k| k.first().copied()).unwrap_or(0));
    let all = Index::variables(&shape);
    let above = c.position(all[shape.len() - 1].clone() + all[shape.len() - 2].clone() * -1, &shape);
    let (diagonal, zero) = (c.splat(Number(diagonal), Element::I64, &shape), c.like(x, 0.0));
    let stays = c.graph.map(LessOrEqual, &if c.flag("upper", true) { [diagonal, above] } else { [above, diagonal] });
    Ok(c.map(Select, &[stays, x, zero]))
}
