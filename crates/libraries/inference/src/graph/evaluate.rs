//! Computes constants on the host.

use std::collections::BTreeMap;

use super::{Graph, Index, Node, Op, Value, row_strides};
use crate::element::Number;
use crate::tensor::count;
use crate::{Element, Error, Result, Tensor};

/// Calls a function at each position of a shape, by rows.
fn at_each<T>(shape: &[i64], mut function: impl FnMut(usize, &[i64]) -> T) -> impl Iterator<Item = T> {
    let mut position = vec![0; shape.len()];
    (0..count(shape) as usize).map(move |flat| {
        let result = function(flat, &position);
        for (index, &size) in position.iter_mut().zip(shape).rev() {
            *index = if *index + 1 < size { *index + 1 } else { 0 };
            if *index > 0 {
                break;
            }
        }
        result
    })
}

/// A tensor's element, unless the position is outside it.
fn element_at(tensor: &Tensor, position: impl Iterator<Item = i64>) -> Option<Number> {
    let mut axes = position.zip(&tensor.shape);
    let flat = axes.try_fold(0, |flat, (index, &size)| (0..size).contains(&index).then(|| flat * size + index))?;
    Some(tensor.number(flat as usize))
}

fn compute(node: &Node, inputs: &[&Tensor]) -> Result<Tensor> {
    let Node { element, ref shape, .. } = *node;
    let collect = |numbers: &mut dyn Iterator<Item = Number>| Tensor::collect(element, shape, numbers);
    Ok(match &node.op {
        Op::Constant(constant) => constant.0.converted(element),
        Op::Splat(number) => collect(&mut at_each(shape, |_, _| *number)),
        Op::Position(index) => collect(&mut at_each(shape, |_, position| Number(index.value(position)))),
        Op::Copy => inputs[0].clone(),
        Op::View(map, fill) => {
            let address = Index::address(map, &row_strides(&inputs[0].shape));
            match address.strides(shape.len()).filter(|_| fill.is_none()) {
                Some(strides) => inputs[0].strided(address.constant, shape, &strides),
                None => collect(&mut at_each(shape, |_, position| {
                    element_at(inputs[0], map.iter().map(|index| index.value(position))).or(*fill).unwrap_or_default()
                })),
            }
        }
        Op::Take(map) => {
            let numbers = at_each(shape, |flat, position| {
                let mut chosen = inputs[1..].iter().map(|indices| indices.number(flat).0);
                let position = map.iter().zip(&inputs[0].shape).map(|(index, size)| match index {
                    Some(index) => index.value(position),
                    None => chosen.next().map_or(0, |index| if index < 0 { index + size } else { index }),
                });
                element_at(inputs[0], position).ok_or_else(|| error!("an index is out of range"))
            });
            Tensor::collect(element, shape, numbers.collect::<Result<Vec<_>>>()?)
        }
        Op::Join(axis) => {
            let (outer, mut data) = (count(&shape[..*axis]) as usize, Vec::new());
            for (at, part) in (0..outer).flat_map(|at| inputs.iter().map(move |part| (at, part))) {
                data.extend_from_slice(&part.data[at * part.data.len() / outer..][..part.data.len() / outer]);
            }
            Tensor { element, shape: shape.clone(), data: data.into() }
        }
        Op::Map(function) => collect(&mut (0..inputs[0].count()).map(|flat| {
            let mut operands = [Number(0); 3];
            operands.iter_mut().zip(inputs).for_each(|(operand, input)| *operand = input.number(flat));
            function.apply(&operands[..inputs.len()], inputs[inputs.len() - 1].element, element)
        })),
        Op::Reduce(function) => {
            let (mut results, strides) = (vec![function.identity(element); node.count() as usize], row_strides(shape));
            let combine = |flat, position: &[i64]| {
                let result = &mut results[position.iter().zip(&strides).map(|(a, b)| a * b).sum::<i64>() as usize];
                *result = function.apply(&[*result, inputs[0].number(flat)], element, element);
            };
            at_each(&inputs[0].shape, combine).for_each(drop);
            Tensor::collect(element, shape, results)
        }
        Op::Input(_) | Op::Layer(_) | Op::Attention { .. } => bail!("its value is known only when the model runs"),
    })
}

impl Graph {
    /// A value's elements, if no step on the way to them has more than so many, or than the constants that it starts from.
    pub fn evaluate(&self, value: Value, most: i64) -> Result<Tensor> {
        let (mut needed, mut waiting, mut given) = (BTreeMap::new(), vec![value], 0);
        while let Some(next) = waiting.pop() {
            if let Op::Input(number) = self[next].op {
                let message = "a shape here depends on the values of an input, which may then have only a few elements";
                return Err(Error { needed_input: Some(number), ..Error::new(message) });
            }
            if needed.insert(next, None).is_none() {
                waiting.extend(&self[next].inputs);
                given += if matches!(self[next].op, Op::Constant(_)) { self[next].count() } else { 0 };
            }
        }
        let order: Vec<_> = needed.keys().copied().collect();
        ensure!(order.iter().all(|&each| self[each].count() <= most.max(given)), "it takes too long to work out");
        for each in order {
            let inputs: Vec<_> = self[each].inputs.iter().flat_map(|input| &needed[input]).collect();
            let tensor = compute(&self[each], &inputs)?;
            needed.insert(each, Some(tensor));
        }
        Ok(needed.remove(&value).flatten().expect("it was computed last"))
    }

    /// The same value as a constant, if it is one with a few integers or truths, such as a shape.
    pub fn folded(&mut self, value: Value) -> Value {
        let node = &self[value];
        let is_simple = matches!(node.op, Op::Constant(_) | Op::Splat(_) | Op::Position(_));
        let is_small = node.count() == 1 || node.count() <= 16 && !matches!(node.element, Element::F32 | Element::F16);
        let tensor = (self.facts[value].is_constant && is_small && !is_simple).then(|| self.evaluate(value, 1024).ok());
        tensor.flatten().map_or(value, |tensor| self.constant(&tensor))
    }
}
