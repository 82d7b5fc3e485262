//! Operators that make tensors, tell their shapes or rearrange them.

use super::call::{axes_of, common_shape};
use super::{Call, operators};
use crate::element::Number;
use crate::graph::Function::*;
use crate::graph::{Index, Value};
use crate::onnx::Files;
use crate::tensor::{check_shape, count};
use crate::{Element, Result, Tensor};

operators! {
    "Concat" => concatenate,
    "Constant" => |c| Ok(c.graph.constant(&attribute_tensor(c)?.ok_or_else(|| error!("its kind of value is not supported"))?)),
    "ConstantOfShape" => constant_of_shape,
    "DepthToSpace" => |c| move_blocks(c, true),
    "Expand" => |c| Ok(c.graph.broadcast(c.input(0)?, &common_shape(&c[c.input(0)?].shape, &c.needed_list("shape", 1)?)?)),
    "Flatten" => flatten,
    "Range" => range,
    "Reshape" => reshape,
    "Shape" => shape,
    "Size" => |c| Ok(c.graph.splat(Number(c[c.input(0)?].count()), Element::I64, &[])),
    "SpaceToDepth" => |c| move_blocks(c, false),
    "Squeeze" => squeeze,
    "Tile" => tile,
    "Transpose" => transpose,
    "Unsqueeze" => unsqueeze,
    ;
    "Split" => split,
}

fn attribute_tensor(c: &Call<'_>) -> Result<Option<Tensor>> {
    let Some(value) = c.node.attributes.first() else { return Ok(None) };
    let tensor = match (value.name.as_str(), &value.tensor) {
        ("value", Some(tensor)) => Files::default().tensor(tensor),
        ("value_float", _) => Tensor::from_floats(&[], &[value.float]),
        ("value_floats", _) => Tensor::from_floats(&[value.floats.len() as i64], &value.floats),
        ("value_int", _) => Tensor::from_integers(&[], &[value.integer]),
        ("value_ints", _) => Tensor::from_integers(&[value.integers.len() as i64], &value.integers),
        _ => return Ok(None),
    };
    tensor.map(Some)
}

fn constant_of_shape(c: &mut Call<'_>) -> Result<Value> {
    let (shape, value) =
        (c.needed_list("input", 0)?, attribute_tensor(c)?.map_or(Tensor::from_floats(&[], &[0.0]), Ok)?);
    check_shape(&shape)?;
    ensure!(value.count() == 1, "its value is not one number");
    Ok(c.splat(value.number(0), value.element, &shape))
}

fn range(c: &mut Call<'_>) -> Result<Value> {
    let element = c[c.numbers(0)?].element;
    let [start, limit, step] = [0, 1, 2].map(|place| match c.known(place)? {
        Some(tensor) if tensor.count() == 1 => Ok(tensor.element.value(tensor.number(0))),
        _ => Err(error!("its input number {} is not one number", place + 1)),
    });
    let (start, limit, step) = (start?, limit?, step?);
    let shape = [((limit - start) / step).ceil().max(0.0) as i64];
    check_shape(&shape)?;
    let steps = c.position(Index::variable(0, shape[0]), &shape);
    let steps = c.cast(steps, if element.is_half() { Element::F32 } else { element });
    let distances = c.with(Multiply, steps, step);
    let values = c.with(Add, distances, start);
    Ok(c.cast(values, element))
}

fn shape(c: &mut Call<'_>) -> Result<Value> {
    let shape = c.shape(c.input(0)?);
    let rank = shape.len() as i64;
    let [start, end] =
        [("start", 0), ("end", rank)].map(|(name, usual)| c.node.integer(name, usual).clamp(-rank, rank));
    let [start, end] = [start, end].map(|axis| (if axis < 0 { axis + rank } else { axis }) as usize);
    Ok(c.integers(&shape[start..end.max(start)]))
}

fn reshape(c: &mut Call<'_>) -> Result<Value> {
    let (x, mut shape) = (c.input(0)?, c.needed_list("shape", 1)?);
    if !c.flag("allowzero", false) {
        shape.iter_mut().zip(&c[x].shape).filter(|(size, _)| **size == 0).for_each(|(size, &kept)| *size = kept);
    }
    if let Some(axis) = shape.iter().position(|&size| size == -1) {
        shape[axis] = 1;
        shape[axis] = c[x].count() / count(&shape).max(1);
    }
    c.reshaped(x, &shape)
}

fn flatten(c: &mut Call<'_>) -> Result<Value> {
    let x = c.input(0)?;
    let (shape, rank) = (c.shape(x), c.rank(x));
    let axis = if c.node.integer("axis", 1) == rank as i64 { rank } else { c.axis(1, x)? };
    c.reshaped(x, &[count(&shape[..axis]), count(&shape[axis..])])
}

fn squeeze(c: &mut Call<'_>) -> Result<Value> {
    let x = c.input(0)?;
    let (shape, axes) = (c.shape(x), c.list("axes", 1)?.map(|axes| axes_of(&axes, c.rank(x))).transpose()?);
    let stays = |&axis: &usize| axes.as_ref().map_or(shape[axis] != 1, |axes| !axes.contains(&axis));
    c.reshaped(x, &(0..shape.len()).filter(stays).map(|axis| shape[axis]).collect::<Vec<_>>())
}

fn unsqueeze(c: &mut Call<'_>) -> Result<Value> {
    let (x, axes) = (c.input(0)?, c.needed_list("axes", 1)?);
    let rank = c.rank(x) + axes.len();
    check_shape(&vec![1; rank])?;
    let (axes, mut sizes) = (axes_of(&axes, rank)?, c.shape(x).into_iter());
    let shape: Vec<_> =
        (0..rank).filter_map(|axis| if axes.contains(&axis) { Some(1) } else { sizes.next() }).collect();
    c.reshaped(x, &shape)
}

fn transpose(c: &mut Call<'_>) -> Result<Value> {
    let x = c.input(0)?;
    let axes = c.list("perm", 1)?.unwrap_or_else(|| (0..c.rank(x) as i64).rev().collect());
    ensure!(axes.len() == c.rank(x), "{axes:?} is no order of {} axes", c.rank(x));
    Ok(c.graph.transpose(x, &axes_of(&axes, axes.len())?))
}

fn tile(c: &mut Call<'_>) -> Result<Value> {
    let (x, repeats) = (c.input(0)?, c.needed_list("repeats", 1)?);
    let sizes = c.shape(x);
    ensure!(repeats.len() == sizes.len(), "{repeats:?} does not suit {sizes:?}");
    let shape: Vec<_> = sizes.iter().zip(repeats).map(|(size, repeats)| size.saturating_mul(repeats)).collect();
    check_shape(&shape)?;
    let map = Index::variables(&shape).iter().zip(sizes).map(|(index, size)| index.remainder(size.max(1))).collect();
    Ok(c.view(x, &shape, map))
}

fn concatenate(c: &mut Call<'_>) -> Result<Value> {
    let parts = c.every_input()?;
    let (axis, mut shape) = (c.axis(0, parts[0])?, c.shape(parts[0]));
    c.same_type(&parts)?;
    for &part in &parts[1..] {
        let sizes = &c[part].shape;
        let agrees = sizes.len() == shape.len() && (0..shape.len()).all(|at| at == axis || sizes[at] == shape[at]);
        ensure!(agrees, "{:?} and {sizes:?} cannot be joined along axis {axis}", c[parts[0]].shape);
        shape[axis] += sizes[axis];
    }
    check_shape(&shape)?;
    Ok(c.join(&parts, axis))
}

fn split(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let x = c.input(0)?;
    let (axis, parts) = (c.axis(0, x)?, c.node.outputs.len().max(1) as i64);
    let (whole, mut start) = (c[x].shape[axis], 0);
    let each = (whole + parts - 1) / parts;
    let sizes =
        c.list("split", 1)?.unwrap_or_else(|| (0..parts).map(|part| (whole - part * each).clamp(0, each)).collect());
    let adds_up = sizes.iter().all(|size| (0..=whole).contains(size)) && sizes.iter().sum::<i64>() == whole;
    ensure!(adds_up, "{whole} does not split into {sizes:?}");
    let part = |size| {
        start += size;
        c.slice(x, axis, [start - size, size, 1])
    };
    Ok(sizes.into_iter().map(part).collect())
}

/// Between channels and square blocks of pixels.
fn move_blocks(c: &mut Call<'_>, to_space: bool) -> Result<Value> {
    let (x, side) = (c.input(0)?, c.node.integer("blocksize", 0));
    let [images, channels, height, width] = c[x].shape[..] else { bail!("{:?} is not a batch of images", c[x].shape) };
    ensure!((1..1 << 15).contains(&side), "its `blocksize` cannot be {side}");
    let (area, is_channel_first) = (side * side, c.node.text("mode", "DCR") == "CRD");
    let (cut, order, shape) = match (to_space, is_channel_first) {
        (true, false) => (
            [images, side, side, channels / area, height, width],
            [0, 3, 4, 1, 5, 2],
            [channels / area, height * side, width * side],
        ),
        (true, true) => (
            [images, channels / area, side, side, height, width],
            [0, 1, 4, 2, 5, 3],
            [channels / area, height * side, width * side],
        ),
        (false, _) => (
            [images, channels, height / side, side, width / side, side],
            if is_channel_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] },
            [channels * area, height / side, width / side],
        ),
    };
    let cut = c.reshaped(x, &cut)?;
    let moved = c.transpose(cut, &order);
    c.reshaped(moved, &[&[images], &shape[..]].concat())
}
