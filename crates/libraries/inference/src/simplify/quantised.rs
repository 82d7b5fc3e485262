//! Makes layers of bytes from those whose input and weights are both dequantised.
//!
//! With x = s (q - z) and w = t p, a sum of x w is s t times the sum of q p, less s t z times the sum of p. The last part
//! is a bias, provided that a convolution's padding is z.

use super::layers::bias_of;
use super::{Pass, transposed};
use crate::element::Number;
use crate::onnx::{Attribute, Node};
use crate::operators::OWN_DOMAIN;
use crate::{Element, Result, Tensor};

/// Whether a node dequantises what may be weights, which are then not to be folded yet.
pub fn is_weights(pass: &Pass<'_>, node: &Node) -> bool {
    let weights = pass.constants.get(node.input(0)).filter(|_| node.operator == "DequantizeLinear");
    weights.is_some_and(|weights| weights.element == Element::I8 && weights.shape.len() > 1)
}

/// A layer's weights, with those of each column or filter together, and the scale of each of those.
fn weights(pass: &Pass<'_>, node: &Node) -> Option<(Tensor, Vec<f32>)> {
    let is_product = node.operator == "MatMul";
    let transpose = pass.maker(node.input(1), "Transpose").filter(|_| is_product);
    let swaps =
        transpose.is_some_and(|transpose| transpose.attribute("perm").is_none_or(|order| order.integers == [1, 0]));
    let maker = pass
        .maker(transpose.filter(|_| swaps).map_or(node.input(1), |transpose| transpose.input(0)), "DequantizeLinear")?;
    let (weights, scales) =
        (pass.constant(maker.input(0)).filter(|_| is_weights(pass, maker))?, pass.constant(maker.input(1))?);
    let (rank, axis) = (weights.shape.len(), usize::from(is_product && !swaps));
    let is_symmetric = maker.input(2).is_empty() || pass.constant(maker.input(2))?.numbers().all(|zero| zero.0 == 0);
    let is_by_column =
        scales.shape == [weights.shape[axis]] && maker.integer("axis", 1).rem_euclid(rank as i64) == axis as i64;
    let suits = rank == if is_product { 2 } else { 4 } && weights.shape[1 - axis] % 16 == 0 && weights.count() > 0;
    let scales = scales.to_floats().into_iter().cycle().take(weights.shape[axis] as usize).collect();
    let is_scaled = is_by_column || pass.constant(maker.input(1))?.count() == 1;
    let weights = if axis == 1 && suits { transposed(&weights, &[1, 0]).ok()? } else { weights };
    (suits && is_symmetric && is_scaled).then_some((weights, scales))
}

pub fn use_bytes(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    let is_product = node.operator == "MatMul";
    let found = || {
        let is_convolution =
            node.operator == "Conv" && node.integer("group", 1) == 1 && node.text("auto_pad", "NOTSET") == "NOTSET";
        let maker = pass.maker(node.input(0), "DequantizeLinear").filter(|_| is_product || is_convolution)?;
        let [scale, zero] = [1, 2].map(|place| pass.constant(maker.input(place)).filter(|one| one.count() == 1));
        let (scale, zero, (weights, scales)) = (scale?, zero?, weights(pass, node)?);
        let bias = bias_of(pass, node, weights.shape[0], scale.element)?;
        let suits = matches!(zero.element, Element::I8 | Element::U8) && scale.element.is_float();
        suits.then_some((maker.input(0).to_owned(), scale, zero, weights, scales, bias))
    };
    let Some((mut input, scale, zero, weights, scales, bias)) = found() else { return Ok(false) };
    let mut offset = zero.number(0).0;
    if zero.element == Element::U8 {
        let middle = pass.add_constant(Tensor::collect(Element::U8, &[], [Number(128)]));
        let wrapped = pass.add(node, "Sub", &[&input, &middle], &[]);
        (input, offset) = (pass.add(node, "Cast", &[&wrapped], &[("to", &[Element::I8.onnx().into()])]), offset - 128);
    }
    let mut layer = Node { domain: OWN_DOMAIN.into(), ..node.clone() };
    if let Some(&[top, left, bottom, right]) =
        node.attribute("pads").map(|pads| &pads.integers[..]).filter(|_| offset != 0)
    {
        input = pass.add(node, "Pad", &[&input], &[("pads", &[0, 0, top, left, 0, 0, bottom, right])]);
        let fill = Attribute { name: "value".into(), float: offset as f32, ..Attribute::default() };
        pass.added.last_mut().into_iter().for_each(|pad| pad.attributes.push(fill.clone()));
        layer = layer.with("pads", &[0; 4]);
    }

    let factors: Vec<_> = scales.iter().map(|&each| scale.number(0).float() * f64::from(each)).collect();
    let sum = |column: &[u8]| column.iter().map(|&byte| i64::from(byte as i8)).sum::<i64>();
    let sums = weights.data.chunks(weights.count() / factors.len()).map(sum);
    let biases = sums
        .zip(&factors)
        .zip(bias.numbers())
        .map(|((sum, factor), bias)| bias.float() - factor * (offset * sum) as f64);
    let mut vector = |values: Vec<f64>| {
        pass.add_constant(Tensor::collect(scale.element, &bias.shape, values.into_iter().map(Number::from_float)))
    };
    let (biases, factors) = (vector(biases.collect()), vector(factors));
    if is_product {
        let (weights, product) = (pass.add_constant(transposed(&weights, &[1, 0])?), pass.name(node.label()));
        pass.added.push(Node { inputs: vec![input, weights, factors], outputs: vec![product.clone()], ..layer });
        pass.add(node, "Add", &[&product, &biases], &[]);
        pass.finish_as(node);
    } else {
        let weights = pass.add_constant(weights);
        pass.added.push(Node { inputs: vec![input, weights, biases, factors], ..layer });
    }
    Ok(true)
}
