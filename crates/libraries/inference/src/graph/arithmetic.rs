//! Functions of elements, and reductions.

use super::Function::{self, *};
use super::{Graph, Index, Meaning, Node, Op, Value};
use crate::Element;
use crate::element::{Kind, Number};
use crate::tensor::count;

impl Graph {
    /// The operands have one shape.
    pub fn map(&mut self, function: Function, operands: &[Value]) -> Value {
        let element = if function.compares() { Element::Bool } else { self[operands[operands.len() - 1]].element };
        self.map_to(function, operands, element)
    }

    /// A function of a value and a number.
    pub fn with(&mut self, function: Function, value: Value, number: f64) -> Value {
        let number = self.like(value, number);
        self.map(function, &[value, number])
    }

    /// A function of a number and a value.
    pub fn from(&mut self, function: Function, number: f64, value: Value) -> Value {
        let number = self.like(value, number);
        self.map(function, &[number, value])
    }

    pub fn cast(&mut self, value: Value, element: Element) -> Value {
        let node = &self[value];
        let is_exact =
            element == Element::F32 && node.element.is_half() || element.is_float() && node.element == Element::I8;
        match &node.op {
            _ if node.element == element => value,
            // Weights stay as they are stored, and loading them widens them.
            Op::Constant(_) if is_exact => self.add(Node { element, ..node.clone() }),
            Op::View(map, None) if is_exact && matches!(self[node.inputs[0]].op, Op::Constant(_)) => {
                let (map, shape) = (map.clone(), node.shape.clone());
                let source = self.cast(node.inputs[0], element);
                self.view(source, &shape, map)
            }
            _ => self.map_to(Cast, &[value], element),
        }
    }

    fn map_to(&mut self, function: Function, operands: &[Value], element: Element) -> Value {
        let shape = self.shape(operands[0]);
        let splat = |&operand: &Value| if let Op::Splat(number) = self[operand].op { Some(number) } else { None };
        if let Some(numbers) = operands.iter().map(splat).collect::<Option<Vec<_>>>() {
            let number = function.apply(&numbers, self[operands[operands.len() - 1]].element, element);
            return self.splat(number, element, &shape);
        }
        if let Some(simpler) = self.simpler(function, operands) {
            return simpler;
        }
        // What is the same all along an axis is computed once.
        let varies = |axis, &operand: &Value| match &self[operand].op {
            Op::Splat(_) => false,
            Op::Position(index) => index.uses(axis),
            Op::View(map, None) => map.iter().any(|index| index.uses(axis)),
            _ => true,
        };
        let needed = |(axis, &size)| if operands.iter().any(|operand| varies(axis, operand)) { size } else { 1 };
        let least: Vec<_> = shape.iter().enumerate().map(needed).collect();
        if least != shape {
            let fewer: Vec<_> =
                operands.iter().map(|&each| self.view(each, &least, Index::variables(&least))).collect();
            let result = self.map_to(function, &fewer, element);
            return self.broadcast(result, &shape);
        }
        let result = self.add_computed(Op::Map(function), operands.to_vec(), element, shape);
        self.as_gelu(result).unwrap_or(result)
    }

    fn simpler(&mut self, function: Function, operands: &[Value]) -> Option<Value> {
        let (x, y) = (operands[0], operands[operands.len() - 1]);
        let (is_truth, shape) = (self[y].element.kind() == Kind::Truth, self.shape(x));
        let index = |value: Value| match &self[value].op {
            Op::Position(index) => Some(index.clone()),
            &Op::Splat(Number(number)) if self[value].element == Element::I64 => Some(number.into()),
            _ => None,
        };
        let is_small =
            |index: &Index| index.size() < 8 && index.bounds().iter().all(|end| end.unsigned_abs() < 1 << 29);
        if let (Add | Subtract | Less | LessOrEqual, Some(a), Some(b)) = (function, index(x), index(y))
            && is_small(&a)
            && is_small(&b)
        {
            let sum = a + b * if function == Add { 1 } else { -1 };
            let [always, ever] = sum.bounds().map(|end| end < i64::from(function == LessOrEqual));
            return match function.compares() {
                false => Some(self.position(sum, &shape)),
                true => (always == ever).then(|| self.splat(Number(always.into()), Element::Bool, &shape)),
            };
        }
        Some(match (function, self.scalar(x), self.scalar(y)) {
            (Select, Some(choice), _) => operands[if choice != 0.0 { 1 } else { 2 }],
            (Add | Subtract, _, Some(0.0)) | (Multiply | Divide | Power, _, Some(1.0)) => x,
            (Add, Some(0.0), _) | (Multiply, Some(1.0), _) => y,
            (And, _, Some(1.0)) if is_truth => x,
            (And, Some(1.0), _) if is_truth => y,
            (Log, ..) => self.log_of_softmax_sum(x)?,
            (Power, _, Some(2.0)) => self.map(Multiply, &[x, x]),
            (Power, _, Some(3.0)) => {
                let square = self.map(Multiply, &[x, x]);
                self.map(Multiply, &[square, x])
            }
            _ => return None,
        })
    }

    /// The logarithm of a softmax's divisor, if it is one. One term of that is exactly 1, and the rest may be far smaller
    /// than its last digit, so they are summed apart.
    fn log_of_softmax_sum(&mut self, sum: Value) -> Option<Value> {
        let first = |value: Value, op: Op| (self[value].op == op).then(|| self[value].inputs[0]);
        let powers = first(sum, Op::Reduce(Add))?;
        let shifted = first(powers, Op::Map(Exp))?;
        let (x, shift) = (first(shifted, Op::Map(Subtract))?, self[shifted].inputs[1]);
        let (greatest, shape) = (self.base(shift), self.shape(x));
        if first(greatest, Op::Reduce(Greatest))? != x
            || self[greatest].shape != self[sum].shape
            || self.broadcast(greatest, &shape) != shift
        {
            return None;
        }
        let axes: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] != self[sum].shape[axis]).collect();
        let is_one = self.with(Equal, shifted, 0.0);
        let ones = self.cast(is_one, self[x].element);
        let rest = self.map(Subtract, &[powers, ones]);
        let [ones, rest] = [ones, rest].map(|terms| self.reduce(Add, terms, &axes));
        let others = self.with(Subtract, ones, 1.0);
        let beyond = self.map(Add, &[others, rest]);
        Some(self.map(LogOfOnePlus, &[beyond]))
    }

    /// A quotient. Where a row has one divisor that comes from the row, it multiplies by the reciprocal.
    pub fn divide(&mut self, x: Value, y: Value) -> Value {
        let base = self.base(y);
        if !(self[y].element.is_float() && self.facts[base].is_statistic && self[base].count() < self[y].count()) {
            return self.map(Divide, &[x, y]);
        }
        let reciprocal = self.from(Divide, 1.0, y);
        self.map(Multiply, &[x, reciprocal])
    }

    /// The axes stay, with one element each.
    pub fn reduce(&mut self, function: Function, value: Value, axes: &[usize]) -> Value {
        let (element, mut shape) = (self[value].element, self.shape(value));
        axes.iter().for_each(|&axis| shape[axis] = 1);
        match self[value].count() {
            _ if shape == self[value].shape => value,
            0 => self.splat(function.identity(element), element, &shape),
            _ => self.add_computed(Op::Reduce(function), vec![value], element, shape),
        }
    }

    pub fn mean(&mut self, value: Value, axes: &[usize]) -> Value {
        let sum = self.reduce(Add, value, axes);
        let terms: Vec<_> = axes.iter().map(|&axis| self[value].shape[axis]).collect();
        self.with(Divide, sum, count(&terms) as f64)
    }

    /// A value less a statistic of it.
    pub fn less(&mut self, value: Value, statistic: Value) -> Value {
        let repeated = self.broadcast(statistic, &self.shape(value));
        self.map(Subtract, &[value, repeated])
    }

    pub fn softmax(&mut self, value: Value, axes: &[usize]) -> Value {
        let greatest = self.reduce(Greatest, value, axes);
        let shifted = self.less(value, greatest);
        let powers = self.map(Exp, &[shifted]);
        let sum = self.reduce(Add, powers, axes);
        let sum = self.broadcast(sum, &self.shape(value));
        let result = self.divide(powers, sum);
        if axes.len() == 1 && axes[0] + 1 == self.rank(value) && self.scalar(result).is_none() {
            self.meanings.insert(result, Meaning::Softmax(value));
        }
        result
    }
}
