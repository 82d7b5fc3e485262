//! Resizing. The host works out which elements each place along an axis draws on, and how much.

use super::call::axes_of;
use super::{Call, operators};
use crate::element::Number;
use crate::graph::Function::*;
use crate::graph::Value;
use crate::tensor::check_shape;
use crate::{Element, Result, Tensor};

/// The most weights along one axis.
const MOST_WEIGHTS: f64 = 1e7;

operators! {
    "Resize" => resize,
}

/// What happens to one axis.
struct Axis {
    number: usize,
    size: f64,
    length: i64,
    scale: f64,
    /// The part of it that is wanted, from 0 to 1.
    region: [f64; 2],
}

impl Axis {
    /// Where a place is in the original.
    fn source(&self, place: f64, mode: &str) -> Result<f64> {
        let Self { size, scale, region: [start, end], .. } = *self;
        let (exact, length) = (size * scale, self.length as f64);
        Ok(match mode {
            "half_pixel" => (place + 0.5) / scale - 0.5,
            "half_pixel_symmetric" => size / 2.0 * (1.0 - length / exact) + (place + 0.5) / scale - 0.5,
            "pytorch_half_pixel" if length == 1.0 => -0.5,
            "pytorch_half_pixel" => (place + 0.5) / scale - 0.5,
            "align_corners" if length == 1.0 => 0.0,
            "align_corners" => place * (size - 1.0) / (length - 1.0),
            "asymmetric" => place / scale,
            "tf_crop_and_resize" if length == 1.0 => (start + end) * (size - 1.0) / 2.0,
            "tf_crop_and_resize" => (start + place * (end - start) / (length - 1.0)) * (size - 1.0),
            _ => bail!("the coordinate transformation `{mode}` is not supported"),
        })
    }
}

fn axes(c: &Call<'_>, shape: &[i64]) -> Result<Vec<Axis>> {
    let named = c
        .node
        .attribute("axes")
        .map_or(Ok(Vec::from_iter(0..shape.len())), |axes| axes_of(&axes.integers, shape.len()))?;
    let floats = |place| Ok::<_, crate::Error>(c.known(place)?.map(|tensor| tensor.to_floats()).unwrap_or_default());
    let (region, given) = if c.version < 11 { (Vec::new(), floats(1)?) } else { (floats(1)?, floats(2)?) };
    let sizes = c.list("sizes", 3)?.unwrap_or_default();
    ensure!(
        given.len() + sizes.len() == named.len() && given.len() * sizes.len() == 0,
        "it needs a scale or a size for each axis"
    );
    let ratio =
        |at: usize| given.get(at).map_or_else(|| sizes[at] as f64 / shape[named[at]] as f64, |&scale| scale.into());
    let common = match c.node.text("keep_aspect_ratio_policy", "stretch") {
        "not_larger" => (0..sizes.len()).map(ratio).reduce(f64::min),
        "not_smaller" => (0..sizes.len()).map(ratio).reduce(f64::max),
        _ => None,
    };
    let axis = |(at, &number): (usize, &usize)| {
        let (size, scale) = (shape[number] as f64, common.unwrap_or_else(|| ratio(at)));
        let length =
            common.map(|_| (size * scale).round() as i64).or(sizes.get(at).copied()).unwrap_or((size * scale) as i64);
        ensure!(
            size > 0.0 && length > 0 && (length as f64).max(size) < MOST_WEIGHTS / 8.0,
            "an axis of {size} cannot become {length}"
        );
        let end = |place: usize, usual| region.get(place).map_or(usual, |&end| f64::from(end));
        Ok(Axis { number, size, length, scale, region: [end(at, 0.0), end(named.len() + at, 1.0)] })
    };
    named.iter().enumerate().map(axis).collect()
}

/// The weight of an element at some distance, by Keys's cubic with a parameter or else by a line.
fn weight(distance: f64, cubic: Option<f64>) -> f64 {
    match cubic {
        None => (1.0 - distance).max(0.0),
        Some(a) if distance <= 1.0 => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
        Some(a) if distance < 2.0 => a * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
        Some(_) => 0.0,
    }
}

/// The elements that a place draws on, and their weights. There are as many for every place.
fn taps(c: &Call<'_>, axis: &Axis, source: f64) -> Result<Vec<(f64, f64)>> {
    let cubic = match (
        c.node.text("mode", "nearest"),
        c.node.text("nearest_mode", if c.version < 11 { "floor" } else { "" }),
    ) {
        ("nearest", "floor") => return Ok(vec![(source.floor(), 1.0)]),
        ("nearest", "ceil") => return Ok(vec![(source.ceil(), 1.0)]),
        ("nearest", "round_prefer_ceil") => return Ok(vec![((source + 0.5).floor(), 1.0)]),
        ("nearest", _) => return Ok(vec![((source - 0.5).ceil(), 1.0)]),
        ("linear", _) => None,
        ("cubic", _) => Some(c.node.float("cubic_coeff_a", -0.75)),
        (mode, _) => bail!("the mode `{mode}` is not supported"),
    };
    let sharpness = if c.flag("antialias", false) { axis.scale.min(1.0) } else { 1.0 };
    let reach = (if cubic.is_some() { 2.0 } else { 1.0 } / sharpness).ceil() as i64;
    let tap = |offset: i64| {
        let place = source.floor() + offset as f64;
        let is_excluded = c.flag("exclude_outside", false) && !(0.0..axis.size).contains(&place);
        (place, if is_excluded { 0.0 } else { weight((place - source).abs() * sharpness, cubic) })
    };
    let taps: Vec<_> = (1 - reach..=reach).map(tap).collect();
    let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
    Ok(taps.into_iter().map(|(place, weight)| (place, weight / total)).collect())
}

/// A table with a row for each place along an axis, repeated along the others of a value.
fn table(c: &mut Call<'_>, tensor: &Tensor, axis: usize, like: Value) -> Value {
    let (table, shape) = (c.constant(tensor), c.shape(like));
    let column = c.reshape(table, &[tensor.shape(), &vec![1; shape.len() - axis - tensor.shape().len()]].concat());
    c.broadcast(column, &shape)
}

fn resize(c: &mut Call<'_>) -> Result<Value> {
    let input = c.input(0)?;
    let (element, mut shape, mut outside) = (c[input].element, c.shape(input), Vec::new());
    let mode = c.node.text("coordinate_transformation_mode", if c.version < 11 { "asymmetric" } else { "half_pixel" });
    let is_copied = c.node.text("mode", "nearest") == "nearest" || element.is_float();
    let mut x = if is_copied { input } else { c.cast(input, Element::F32) };
    for axis in axes(c, &shape)?.iter().filter(|axis| axis.scale != 1.0 || axis.region != [0.0, 1.0]) {
        shape[axis.number] = axis.length;
        check_shape(&shape)?;
        let sources = (0..axis.length).map(|place| axis.source(place as f64, mode)).collect::<Result<Vec<_>>>()?;
        let taps = sources.iter().map(|&source| taps(c, axis, source)).collect::<Result<Vec<_>>>()?;
        let (sides, all) = ([axis.length, taps[0].len() as i64], taps.iter().flatten());
        let places = all.clone().map(|(place, _)| Number(place.clamp(0.0, axis.size - 1.0) as i64));
        let places = c.constant(&Tensor::collect(Element::I64, &sides, places));
        let drawn = c.gather(x, axis.number, places);
        x = if sides[1] == 1 {
            drawn
        } else {
            let weights = Tensor::collect(Element::F32, &sides, all.map(|&(_, weight)| Number::from_float(weight)));
            let weights = table(c, &weights, axis.number, drawn);
            let weights = c.fitted(weights, drawn)?;
            let terms = c.map(Multiply, &[drawn, weights]);
            c.reduce(Add, terms, &[axis.number + 1])
        };
        x = c.reshape(x, &shape);
        let is_outside = sources.iter().map(|source| Number((!(0.0..=axis.size - 1.0).contains(source)).into()));
        outside.extend(
            (mode == "tf_crop_and_resize")
                .then(|| (axis.number, Tensor::collect(Element::Bool, &[axis.length], is_outside))),
        );
    }
    for (axis, is_outside) in outside {
        let (is_outside, fill) =
            (table(c, &is_outside, axis, x), c.graph.like(x, c.node.float("extrapolation_value", 0.0)));
        x = c.map(Select, &[is_outside, fill, x]);
    }
    let x = if is_copied { x } else { c.map(Round, &[x]) };
    Ok(c.cast(x, element))
}
