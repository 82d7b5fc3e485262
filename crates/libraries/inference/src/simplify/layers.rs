//! Prepares the weights of products, convolutions and embeddings.

use rustc_hash::FxHashMap;

use super::{Pass, compute, transposed};
use crate::element::Number;
use crate::graph::Function::*;
use crate::onnx::Node;
use crate::{Element, Result, Tensor, operators};

/// The fewest elements of a table that is stored in a plan's precision. Smaller ones may be exact settings.
const EMBEDDING: usize = 256;

/// Makes a `MatMul` and an `Add` of a `Gemm` with weights, so that the other passes need to know only those.
pub fn split_gemm(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    let is_plain = node.integer("transA", 0) == 0 && [node.float("alpha", 1.0), node.float("beta", 1.0)] == [1.0; 2];
    let has_weights =
        pass.constants.contains_key(node.input(1)) || pass.maker(node.input(1), "DequantizeLinear").is_some();
    if node.operator != "Gemm" || !is_plain || !has_weights {
        return Ok(false);
    }
    let mut weights = node.input(1).to_owned();
    if node.integer("transB", 0) != 0 {
        weights = pass.add(node, "Transpose", &[&weights], &[("perm", &[1, 0])]);
    }
    let product = pass.add(node, "MatMul", &[node.input(0), &weights], &[]);
    if !node.input(2).is_empty() {
        pass.add(node, "Add", &[&product, node.input(2)], &[]);
    }
    pass.finish_as(node);
    Ok(true)
}

/// A convolution's bias, which is zeros if it has none.
pub fn bias_of(pass: &Pass<'_>, node: &Node, filters: i64, element: Element) -> Option<Tensor> {
    match node.input(2) {
        "" => Some(Tensor::collect(element, &[filters], (0..filters).map(|_| Number(0)))),
        name => pass.constant(name).filter(|bias| bias.shape == [filters] && bias.element.is_float()),
    }
}

pub fn fold_batch_norm(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    let found = || {
        let (number, norm) = pass.follower(node, "BatchNormalization").filter(|_| node.operator == "Conv")?;
        let filters =
            pass.constant(node.input(1)).filter(|filters| filters.shape.len() > 2 && filters.element.is_float())?;
        let [scale, shift, mean, variance] = [1, 2, 3, 4].map(|place| pass.constant(norm.input(place)));
        let constants = [bias_of(pass, node, filters.shape[0], filters.element)?, scale?, shift?, mean?, variance?];
        (norm.integer("training_mode", 0) == 0).then_some((number, norm, filters, constants))
    };
    let Some((number, norm, filters, constants)) = found() else { return Ok(false) };
    // The normalisation itself is applied to the bias, and without its offsets to a row of ones.
    let normalised = |is_bias: bool| {
        compute(constants.each_ref(), |graph, [bias, scale, shift, mean, variance]| {
            let row = graph.reshape(bias, &[1, filters.shape[0]]);
            let (row, zeros) = (graph.cast(row, Element::F64), graph.like(scale, 0.0));
            let inputs = if is_bias {
                [row, scale, shift, mean, variance]
            } else {
                [graph.like(row, 1.0), scale, zeros, zeros, variance]
            };
            let result = operators::lower(graph, norm, pass.version, &inputs)?[0];
            Ok(graph.reshape(result, &filters.shape[..1]))
        })
    };
    let bias = normalised(true)?.converted(filters.element);
    let scaled = compute([&filters, &normalised(false)?.converted(filters.element)], |graph, [each, factors]| {
        let factors = graph.along(factors, 0, &filters.shape);
        Ok(graph.map(Multiply, &[each, factors]))
    })?;
    let inputs = vec![node.input(0).into(), pass.add_constant(scaled), pass.add_constant(bias)];
    pass.added.push(Node { inputs, outputs: norm.outputs.clone(), ..node.clone() });
    Ok(pass.absorbed.insert(number))
}

/// The input of an `Add` that is not a constant, and the vector of floats that is.
fn biased<'a>(pass: &Pass<'_>, node: &'a Node) -> Option<(&'a str, Tensor)> {
    let bias = |place| pass.constant(node.input(place)).filter(|bias| bias.shape.len() == 1 && bias.element.is_float());
    (0..2).filter(|_| node.operator == "Add").find_map(|place| Some((node.input(1 - place), bias(place)?)))
}

/// The `Add` of a bias that alone follows a node.
fn following_bias<'a>(pass: &Pass<'a>, node: &Node, like: (Element, i64)) -> Option<(usize, &'a Node, Tensor)> {
    let (number, add) = pass.follower(node, "Add")?;
    biased(pass, add).filter(|(_, bias)| (bias.element, bias.shape[0]) == like).map(|(_, bias)| (number, add, bias))
}

pub fn merge_biases(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    let Some((input, first)) = biased(pass, node) else { return Ok(false) };
    let Some((number, add, second)) = following_bias(pass, node, (first.element, first.shape[0])) else {
        return Ok(false);
    };
    let both = pass.add_constant(compute([&first, &second], |graph, both| Ok(graph.map(Add, &both)))?);
    pass.add(node, "Add", &[input, &both], &[]);
    pass.finish_as(add);
    Ok(pass.absorbed.insert(number))
}

fn joined(parts: &[&Tensor], axis: usize) -> Result<Tensor> {
    compute([], |graph, []| {
        let parts: Vec<_> = parts.iter().map(|part| graph.constant(part)).collect();
        Ok(graph.join(&parts, axis))
    })
}

/// Makes one product of those that have the same input, such as attention's queries, keys and values.
pub fn merge_products(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    // Its weights, what it must have in common with the others, and the `Add` that follows it.
    let member = |each: &Node| {
        let is_product = each.operator == "MatMul"
            && each.domain.is_empty()
            && each.input(0) == node.input(0)
            && each.outputs.len() == 1;
        let weights = pass.constant(each.input(1)).filter(|_| is_product)?;
        let [terms, columns] = weights.shape[..] else { return None };
        let bias = following_bias(pass, each, (weights.element, columns));
        (columns % 8 == 0 && weights.count() > 0).then_some(((weights.element, terms, bias.is_some()), weights, bias))
    };
    let Some((kind, ..)) = member(node) else { return Ok(false) };
    let readers = pass.readers[node.input(0)].iter().filter(|number| !pass.absorbed.contains(number));
    let members =
        readers.filter_map(|&number| Some((number, member(pass.nodes.get(number)?).filter(|found| found.0 == kind)?)));
    let members: Vec<_> = members.map(|(number, (_, weights, bias))| (number, weights, bias)).collect();
    if members.len() < 2 || !std::ptr::eq(&pass.nodes[members[0].0], node) {
        return Ok(false);
    }
    let weights = pass.add_constant(joined(&members.iter().map(|(_, weights, _)| weights).collect::<Vec<_>>(), 1)?);
    let mut result = pass.add(node, "MatMul", &[node.input(0), &weights], &[]);
    let biases: Vec<_> = members.iter().flat_map(|(.., bias)| bias).map(|(.., bias)| bias).collect();
    if !biases.is_empty() {
        let bias = pass.add_constant(joined(&biases, 0)?);
        result = pass.add(node, "Add", &[&result, &bias], &[]);
    }
    let (sizes, mut outputs) = (members.iter().map(|(_, weights, _)| weights.shape[1]).collect::<Vec<_>>(), Vec::new());
    for (number, _, bias) in &members {
        let last = bias.as_ref().map_or(*number, |(add, ..)| *add);
        outputs.push(pass.nodes[last].outputs[0].clone());
        pass.absorbed.extend([*number, last]);
    }
    pass.add(node, "Split", &[&result], &[("axis", &[-1]), ("split", &sizes)]);
    pass.finish_as(&Node { outputs, ..Node::default() });
    Ok(true)
}

/// Stores a node's weights in the order and type in which they are read. `done` has those that others share.
pub fn lay_out(
    pass: &mut Pass<'_>,
    node: &Node,
    half: Option<Element>,
    done: &mut FxHashMap<(String, &'static [usize]), String>,
) -> Result<bool> {
    let place = usize::from(node.operator != "Gather");
    let Some(weights) = pass.constant(node.input(place)) else { return Ok(false) };
    let order: &[usize] = match (node.operator.as_str(), weights.shape.len()) {
        ("Gather", 2) if weights.count() >= EMBEDDING => &[0, 1],
        ("MatMul", 2) => &[1, 0],
        ("Conv", 3) => &[0, 2, 1],
        // Neighbouring threads take neighbouring filters of a grouped convolution.
        ("Conv", 4) if node.integer("group", 1) > 1 => &[1, 2, 3, 0],
        ("Conv", 4) => &[0, 2, 3, 1],
        _ => return Ok(false),
    };
    let key = (node.input(place).to_owned(), order);
    if !done.contains_key(&key) {
        let stored = half.filter(|_| weights.element == Element::F32).unwrap_or(weights.element);
        let narrowed = weights.converted(stored);
        let is_lost = |at| narrowed.number(at).float().is_infinite() && weights.number(at).float().is_finite();
        // A table with values that halves cannot hold is a mask, and stays as it is.
        if stored != weights.element && (0..weights.count()).any(is_lost) {
            ensure!(place == 0, "{node}: its weights are too large for {stored}, so try bf16");
            return Ok(false);
        }
        let name = pass.add_constant(transposed(&narrowed, order)?);
        let widened = pass.add(node, "Cast", &[&name], &[("to", &[weights.element.onnx().into()])]);
        let inverse: Vec<_> =
            (0..order.len()).flat_map(|axis| order.iter().position(|&at| at == axis)).map(|at| at as i64).collect();
        done.insert(key.clone(), pass.add(node, "Transpose", &[&widened], &[("perm", &inverse)]));
    }
    let mut node = node.clone();
    node.inputs[place].clone_from(&done[&key]);
    pass.added.push(node);
    Ok(true)
}
