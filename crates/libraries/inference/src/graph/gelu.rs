//! Finds GELU however an exporter has spelled it out.
//!
//! An expression of one tensor that has only analytic functions, and agrees with GELU at many points, is GELU.

use super::Function::{self, *};
use super::{Graph, Op, Value};
use crate::Element;

/// No spelling nests deeper.
const DEEPEST: usize = 9;

impl Graph {
    /// The value of a node when `variable` is `x`, if that is all that it depends on, and its error function if any.
    fn sample(&self, node: Value, variable: Value, x: f64, depth: usize) -> Option<(f64, Option<Function>)> {
        match self[node].op {
            _ if node == variable => Some((x, None)),
            Op::Map(function @ (Add | Multiply | Divide | Erf | Tanh)) if node > variable && depth < DEEPEST => {
                let mut operands = self[node].inputs.iter().map(|&input| self.sample(input, variable, x, depth + 1));
                let first = operands.next()??;
                let last = operands.next().unwrap_or(Some(first))?;
                let curve = first.1.or(last.1).or(matches!(function, Erf | Tanh).then_some(function));
                Some((function.of_floats(first.0, last.0), curve))
            }
            _ => Some((self.scalar(node)?, None)),
        }
    }

    /// The same as one function, if a node is GELU.
    pub(super) fn as_gelu(&mut self, node: Value) -> Option<Value> {
        let element = self[node].element;
        if self[node].op != Op::Map(Multiply) || !(element == Element::F32 || element.is_half()) {
            return None;
        }
        // The exporter has rounded the constants to the model's type.
        let tolerance = if element.is_half() { 2e-3 } else { 2e-6 };
        let factors = |&value: &Value| if self[value].op == Op::Map(Multiply) { &self[value].inputs[..] } else { &[] };
        let (variable, gelu) =
            factors(&node).iter().chain(factors(&node).iter().flat_map(factors)).find_map(|&variable| {
                let gelu = if self.sample(node, variable, 1.0, 0)?.1? == Erf { Gelu } else { GeluByTanh };
                let agrees = |x: f64| {
                    let found = self.sample(node, variable, x, 0);
                    found.is_some_and(|(y, _)| (y - gelu.of_floats(x, x)).abs() <= tolerance * x.abs())
                };
                (-12..12).map(|step| (f64::from(step) + 0.4).powi(3) / 50.0).all(agrees).then_some((variable, gelu))
            })?;
        Some(self.map(gelu, &[variable]))
    }
}
