//! Finds attention: a product with the softmax of another, which may be scaled and masked.

use super::Function::*;
use super::{ABSENT, Graph, Meaning, Node, Op, Value};
use crate::Element;
use crate::element::Number;

/// The most elements of a head that the kernels take.
const WIDEST: i64 = 128;
/// How many steps back the scores are followed.
const DEEPEST: usize = 8;
/// A score at or below this marks a key as masked. It is about the least half.
const MASKED: f64 = -6e4;

/// Scores that are `scale` times the product of two values, plus a bias.
struct Scores {
    factors: [Value; 2],
    scale: f64,
    bias: Value,
}

impl Graph {
    /// The value that another is a multiple of, and the factor.
    fn unscaled(&mut self, value: Value) -> (Value, f64) {
        let Node { op, inputs, shape, .. } = self[value].clone();
        let scalars: Vec<_> = inputs.iter().map(|&input| self.scalar(input)).collect();
        match (op, &scalars[..]) {
            (Op::Map(Multiply), [_, Some(factor)]) => (inputs[0], *factor),
            (Op::Map(Multiply), [Some(factor), _]) => (inputs[1], *factor),
            (Op::Map(Divide), [_, Some(divisor)]) => (inputs[0], 1.0 / divisor),
            (Op::View(map, None), _) => {
                let (source, factor) = self.unscaled(inputs[0]);
                (self.view(source, &shape, map), factor)
            }
            _ => (value, 1.0),
        }
    }

    /// What a value was before it became another type of float.
    fn uncast(&self, value: Value) -> Value {
        let Node { op, inputs, .. } = &self[value];
        if *op == Op::Map(Cast) && self[inputs[0]].element.is_float() { inputs[0] } else { value }
    }

    fn scores(&mut self, value: Value, depth: usize) -> Option<Scores> {
        let value = self.uncast(value);
        if let Some(&Meaning::Product(queries, keys)) = self.meanings.get(&value) {
            let [(queries, a), (keys, b)] = [queries, keys].map(|factor| self.unscaled(factor));
            let bias = self.splat(Number(0), Element::F32, &self.shape(value));
            return Some(Scores { factors: [queries, keys], scale: a * b, bias });
        }
        let (Op::Map(function), inputs) = (self[value].op.clone(), self[value].inputs.clone()) else { return None };
        let is_mask = |graph: &Self, value| graph.scalar(value).is_some_and(|score| score <= MASKED);
        let (place, scores) = (0..inputs.len()).find_map(|place| {
            let is_linear = match (function, place) {
                (Add, _) | (Subtract, 0) => true,
                (Multiply, _) | (Divide, 0) => self.scalar(inputs[1 - place]).is_some(),
                (Select, 1 | 2) => is_mask(self, inputs[3 - place]),
                _ => false,
            };
            Some((place, (is_linear && depth < DEEPEST).then(|| self.scores(inputs[place], depth + 1))??))
        })?;
        let factor = match function {
            Multiply => self.scalar(inputs[1 - place])?,
            Divide => 1.0 / self.scalar(inputs[1])?,
            _ => 1.0,
        };
        let operand = |(at, &input): (usize, &Value)| match at {
            _ if at == place => scores.bias,
            0 if function == Select => input,
            _ => self.cast(input, Element::F32),
        };
        let operands: Vec<_> = inputs.iter().enumerate().map(operand).collect();
        Some(Scores { scale: scores.scale * factor, bias: self.map(function, &operands), ..scores })
    }

    /// The value in which another replaces NaN by 0.
    fn before_zeroing(&self, value: Value) -> Option<Value> {
        let (Op::Map(Select), &[is_nan, zero, kept]) = (&self[value].op, &self[value].inputs[..]) else { return None };
        let (Op::Map(Xor), &[is_number, one]) = (&self[is_nan].op, &self[is_nan].inputs[..]) else { return None };
        let tests_it = self[is_number].op == Op::Map(Equal) && self[is_number].inputs == [kept; 2];
        (tests_it && [zero, one].map(|value| self.scalar(value)) == [Some(0.0), Some(1.0)]).then_some(kept)
    }

    /// The product of some weights and values as one node, if the weights are attention's.
    pub(super) fn as_attention(&mut self, weights: Value, values: Value) -> Option<Value> {
        let zeroed = self.before_zeroing(self.uncast(weights));
        let Meaning::Softmax(scores) = *self.meanings.get(&self.uncast(zeroed.unwrap_or(weights)))? else {
            return None;
        };
        let Scores { factors: [queries, keys], scale, bias } = self.scores(scores, 0)?;
        let (element, shape) = (self[values].element, self.shape(queries));
        let (stored, width) = (self.factor_type(element)?, shape[shape.len() - 1]);
        let suits = shape.len() <= 4 && self[values].shape.last() == Some(&width) && self[queries].element == element;
        if !suits || width > WIDEST || width % 8 != 0 || [queries, keys].iter().any(|&each| self[each].count() == 0) {
            return None;
        }
        let keys = self.transpose_matrices(keys);
        let [queries, keys, values, bias] = [queries, keys, values, bias].map(|value| {
            let shape = [&vec![1; 4 - self.rank(value)][..], &self[value].shape].concat();
            self.reshape(value, &shape)
        });
        let mut inputs = Vec::from([queries, keys, values].map(|value| self.in_lines(value, stored)));
        // Exporters spell out a mask even where it hides nothing.
        let constant = self.facts[bias].is_constant.then(|| self.evaluate(self.base(bias), 1024).ok()).flatten();
        let is_zero = constant.is_some_and(|tensor| tensor.numbers().all(|number| tensor.element.value(number) == 0.0));
        inputs.push(if is_zero || self.scalar(bias) == Some(0.0) {
            ABSENT
        } else {
            self.prepared(bias, Element::F32, |_| true)
        });
        let op = Op::Attention { scale: Number::from_float(scale), masked_is_zero: zeroed.is_some() };
        // A model goes on to put each query's heads side by side.
        let result =
            self.add(Node { stored, order: vec![0, 2, 1, 3], ..Node::new(op, inputs, element, self.shape(queries)) });
        Some(self.reshape(result, &shape))
    }
}
