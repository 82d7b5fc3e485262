//! One of a model's nodes on its way into the graph, with the checks that operators share.

use std::ops::{Deref, DerefMut};

use crate::graph::{ABSENT, Function, Graph, Value};
use crate::onnx::Node;
use crate::tensor::{MOST_ELEMENTS, check_shape};
use crate::{Element, Result, Tensor};

/// The most elements of a tensor that says what shape another has, or of any step towards it.
pub const MOST_IN_SHAPE: i64 = 4096;

pub struct Call<'a> {
    pub graph: &'a mut Graph,
    pub node: &'a Node,
    /// Of the operator set.
    pub version: i64,
    pub inputs: &'a [Value],
}

impl Deref for Call<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Graph {
        self.graph
    }
}

/// An axis that may count from the end.
pub fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    let count = rank as i64;
    ensure!((-count..count).contains(&axis), "there is no axis {axis} among {rank}");
    Ok(axis.rem_euclid(count) as usize)
}

/// Several different ones.
pub fn axes_of(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let found = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((0..found.len()).all(|at| !found[..at].contains(&found[at])), "the axes {axes:?} repeat");
    Ok(found)
}

/// The shape that two broadcast to.
pub fn common_shape(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let (mut shape, other) = if a.len() >= b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (size, &other) in shape.iter_mut().rev().zip(other.iter().rev()) {
        ensure!(*size == other || *size == 1 || other == 1, "the shapes {a:?} and {b:?} do not broadcast");
        *size = if *size == 1 { other } else { *size };
    }
    check_shape(&shape).map(|()| shape)
}

impl Call<'_> {
    pub fn optional(&self, place: usize) -> Option<Value> {
        self.inputs.get(place).copied().filter(|&input| input != ABSENT)
    }

    pub fn input(&self, place: usize) -> Result<Value> {
        self.optional(place).ok_or_else(|| error!("its input number {} is missing", place + 1))
    }

    /// All of them, of which there is at least one.
    pub fn every_input(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len().max(1)).map(|place| self.input(place)).collect()
    }

    /// An input whose type passes a test.
    pub fn typed(&self, place: usize, test: impl Fn(Element) -> bool) -> Result<Value> {
        let value = self.input(place)?;
        ensure!(test(self[value].element), "its input number {} cannot be {}", place + 1, self[value].element);
        Ok(value)
    }

    pub fn floats(&self, place: usize) -> Result<Value> {
        self.typed(place, Element::is_float)
    }

    pub fn numbers(&self, place: usize) -> Result<Value> {
        self.typed(place, |element| element != Element::Bool)
    }

    pub fn indices(&mut self, place: usize) -> Result<Value> {
        let indices = self.typed(place, Element::is_integer)?;
        Ok(self.cast(indices, Element::I64))
    }

    pub fn at_least_axes(&self, value: Value, least: usize) -> Result<Vec<i64>> {
        ensure!(self.rank(value) >= least, "the shape {:?} has fewer than {least} axes", self[value].shape);
        Ok(self.shape(value))
    }

    /// The elements of an input, which are needed before the model runs.
    pub fn known(&self, place: usize) -> Result<Option<Tensor>> {
        let Some(value) = self.optional(place) else { return Ok(None) };
        ensure!(self[value].count() <= MOST_IN_SHAPE, "its input number {} is too long", place + 1);
        self.evaluate(value, MOST_IN_SHAPE).map(Some)
    }

    /// A list that is an attribute in early versions of an operator, and an input in later ones.
    pub fn list(&self, name: &str, place: usize) -> Result<Option<Vec<i64>>> {
        if let Some(attribute) = self.node.attribute(name) {
            return Ok(Some(attribute.integers.clone()));
        }
        self.optional(place).map(|_| self.typed(place, Element::is_integer)).transpose()?;
        Ok(self.known(place)?.map(|tensor| tensor.numbers().map(|number| number.0).collect()))
    }

    pub fn needed_list(&self, name: &str, place: usize) -> Result<Vec<i64>> {
        self.list(name, place)?.ok_or_else(|| error!("its `{name}` is missing"))
    }

    /// An attribute with so many sizes, none below the least, which is also the usual one.
    pub fn sizes(&self, name: &str, count: usize, least: i64) -> Result<Vec<i64>> {
        let sizes = self.node.attribute(name).map_or(vec![least; count], |attribute| attribute.integers.clone());
        let are_sane = sizes.iter().all(|size| (least..MOST_ELEMENTS >> 8).contains(size));
        ensure!(sizes.len() == count && are_sane, "its `{name}` cannot be {sizes:?}");
        Ok(sizes)
    }

    /// The attribute `axis`, for a value.
    pub fn axis(&self, usual: i64, value: Value) -> Result<usize> {
        axis_of(self.node.integer("axis", usual), self.rank(value))
    }

    pub fn flag(&self, name: &str, usual: bool) -> bool {
        self.node.integer(name, usual.into()) != 0
    }

    pub fn same_type(&self, values: &[Value]) -> Result {
        let (first, mut elements) = (self[values[0]].element, values.iter().map(|&value| self[value].element));
        elements.find(|&element| element != first).map_or(Ok(()), |other| Err(error!("it mixes {first} and {other}")))
    }

    pub fn broadcast_all<const N: usize>(&mut self, values: [Value; N]) -> Result<[Value; N]> {
        let shape = values.iter().try_fold(Vec::new(), |shape, &value| common_shape(&shape, &self[value].shape))?;
        Ok(values.map(|value| self.broadcast(value, &shape)))
    }

    /// A value with the type and shape of another.
    pub fn fitted(&mut self, value: Value, other: Value) -> Result<Value> {
        let (shape, element) = (self.shape(other), self[other].element);
        ensure!(
            common_shape(&self[value].shape, &shape)? == shape,
            "{:?} does not broadcast to {shape:?}",
            self[value].shape
        );
        let value = self.cast(value, element);
        Ok(self.broadcast(value, &shape))
    }

    /// The same for a number, or a vector with an element for each place along an axis.
    pub fn fitted_along(&mut self, vector: Value, axis: usize, other: Value) -> Result<Value> {
        let (length, sizes) = (self[vector].count(), self.shape(other));
        let is_vector = self.rank(vector) == 1 && sizes.get(axis) == Some(&length);
        ensure!(length == 1 || is_vector, "{:?} does not suit axis {axis} of {sizes:?}", self[vector].shape);
        let shape = if length == 1 { Vec::new() } else { [vec![length], vec![1; sizes.len() - axis - 1]].concat() };
        let column = self.reshape(vector, &shape);
        self.fitted(column, other)
    }

    /// A function of two values of one type, after broadcasting.
    pub fn binary(&mut self, function: Function, x: Value, y: Value) -> Result<Value> {
        self.same_type(&[x, y])?;
        let [x, y] = self.broadcast_all([x, y])?;
        Ok(if function == Function::Divide { self.divide(x, y) } else { self.map(function, &[x, y]) })
    }

    /// A value in a shape that the model has asked for.
    pub fn reshaped(&mut self, value: Value, shape: &[i64]) -> Result<Value> {
        check_shape(shape)?;
        ensure!(crate::tensor::count(shape) == self[value].count(), "{:?} cannot become {shape:?}", self[value].shape);
        Ok(self.reshape(value, shape))
    }
}
