//! Rearrangements. They are all views, and a view of a view is one view.

use super::{Graph, Index, Node, Op, Value, row_strides};
use crate::element::Number;
use crate::tensor::count;

/// Where composing views would make a more involved index than this, the first of them gets memory.
const MOST_ATOMS: usize = 100;
/// The most inputs of a node that joins them.
const MOST_JOINED: usize = 16;

impl Graph {
    /// A value of some shape, given where each of its positions is in another.
    pub fn view(&mut self, source: Value, shape: &[i64], map: Vec<Index>) -> Value {
        let Node { op, inputs, element, stored, order, .. } = &self[source];
        match op {
            &Op::Splat(number) => self.splat(number, *element, shape),
            Op::Position(index) if index.size() < MOST_ATOMS => self.position(index.at(&map), shape),
            Op::View(inner, None) => {
                let composed: Vec<_> = inner.iter().map(|index| index.at(&map)).collect();
                if composed.iter().map(Index::size).sum::<usize>() <= MOST_ATOMS {
                    return self.view(inputs[0], shape, composed);
                }
                let copy = self.copy(source, *stored, &order.clone());
                self.view(copy, shape, map)
            }
            _ if self[source].shape == shape && map == Index::variables(shape) => source,
            _ => self.add_view(source, shape, map, None),
        }
    }

    /// Its axes have the order in memory that they have in the source.
    fn add_view(&mut self, source: Value, shape: &[i64], map: Vec<Index>, fill: Option<Number>) -> Value {
        let strides = Index::address(&map, &self[source].strides()).strides(shape.len()).unwrap_or_default();
        let mut node = Node::new(Op::View(map, fill), vec![source], self[source].element, shape.to_vec());
        let places: Vec<_> = (0..strides.len()).filter(|&axis| strides[axis] != 0).collect();
        let mut sorted = places.clone();
        sorted.sort_by_key(|&axis| -strides[axis].abs());
        places.into_iter().zip(sorted).for_each(|(place, axis)| node.order[place] = axis);
        self.add(Node { stored: self[source].stored, ..node })
    }

    /// The shapes have as many elements.
    pub fn reshape(&mut self, source: Value, shape: &[i64]) -> Value {
        let map = Index::address(&Index::variables(shape), &row_strides(shape)).position(&self[source].shape);
        self.view(source, shape, map)
    }

    /// Each axis is the one of the source that the list names.
    pub fn transpose(&mut self, source: Value, axes: &[usize]) -> Value {
        let shape: Vec<_> = axes.iter().map(|&axis| self[source].shape[axis]).collect();
        let mut map = vec![Index::default(); axes.len()];
        axes.iter().zip(Index::variables(&shape)).for_each(|(&axis, variable)| map[axis] = variable);
        self.view(source, &shape, map)
    }

    /// Swaps the last two axes.
    pub fn transpose_matrices(&mut self, source: Value) -> Value {
        let (rank, mut axes) = (self.rank(source), Vec::from_iter(0..self.rank(source)));
        axes.swap(rank - 2, rank - 1);
        self.transpose(source, &axes)
    }

    /// The source's axes line up with the shape's last, and each has its size or 1.
    pub fn broadcast(&mut self, source: Value, shape: &[i64]) -> Value {
        let sizes = &self[source].shape;
        if sizes == shape {
            return source;
        }
        let map = sizes.iter().enumerate().map(|(axis, &size)| Index::variable(axis + shape.len() - sizes.len(), size));
        self.view(source, shape, map.collect())
    }

    /// A vector, repeated along the other axes of a shape.
    pub fn along(&mut self, vector: Value, axis: usize, shape: &[i64]) -> Value {
        self.view(vector, shape, vec![Index::variable(axis, self[vector].count())])
    }

    /// So many elements along an axis, some steps apart.
    pub fn slice(&mut self, source: Value, axis: usize, [first, length, step]: [i64; 3]) -> Value {
        let mut shape = self.shape(source);
        shape[axis] = length;
        let mut map = Index::variables(&shape);
        map[axis] = map[axis].clone() * step + first;
        self.view(source, &shape, map)
    }

    /// A value of some shape, in which the source starts at these places.
    pub fn pad(&mut self, source: Value, shape: &[i64], starts: &[i64], fill: Number) -> Value {
        let map: Vec<_> =
            Index::variables(shape).into_iter().zip(starts).map(|(index, start)| index + -start).collect();
        let is_inside = |(index, &size): (&Index, &i64)| index.bounds().iter().all(|end| (0..size).contains(end));
        match map.iter().zip(&self[source].shape).all(is_inside) {
            true => self.view(source, shape, map),
            false if self[source].count() == 0 => self.splat(fill, self[source].element, shape),
            false => self.add_view(source, shape, map, Some(fill)),
        }
    }

    /// The parts have one type, and differ in shape only along the axis.
    pub fn join(&mut self, parts: &[Value], axis: usize) -> Value {
        let (element, mut shape) = (self[parts[0]].element, self.shape(parts[0]));
        shape[axis] = parts.iter().map(|&part| self[part].shape[axis]).sum();
        let parts: Vec<_> = parts.iter().copied().filter(|&part| self[part].count() > 0).collect();
        if parts.len() > MOST_JOINED {
            let larger: Vec<_> = parts.chunks(MOST_JOINED).map(|some| self.join(some, axis)).collect();
            return self.join(&larger, axis);
        }
        if let [only] = parts[..] { only } else { self.add_computed(Op::Join(axis), parts, element, shape) }
    }

    /// The indices have the result's shape. A negative one counts from the end.
    pub fn take(&mut self, source: Value, map: Vec<Option<Index>>, indices: &[Value]) -> Value {
        let (shape, mut left) = (self.shape(indices[0]), indices.iter());
        let known = map.iter().zip(&self[source].shape).map(|(index, &size)| {
            let Some(&chosen) = index.is_none().then(|| left.next()).flatten() else { return index.clone() };
            let index = match &self[chosen].op {
                Op::Splat(number) => Index::from(if number.0 < 0 { number.0 + size } else { number.0 }),
                Op::Position(index) => index.clone(),
                _ => return None,
            };
            index.bounds().iter().all(|end| (0..size).contains(end)).then_some(index)
        });
        match known.collect() {
            Some(map) if count(&shape) > 0 => self.view(source, &shape, map),
            _ => self.add_computed(Op::Take(map), [&[source], indices].concat(), self[source].element, shape),
        }
    }

    /// The slices along an axis that some indices name, whose axes take that one's place.
    pub fn gather(&mut self, source: Value, axis: usize, indices: Value) -> Value {
        let (sizes, rank) = (self.shape(source), self.rank(indices));
        let shape = [&sizes[..axis], &self[indices].shape, &sizes[axis + 1..]].concat();
        let mut map: Vec<_> = Index::variables(&shape).into_iter().map(Some).collect();
        let inner = map.splice(axis..axis + rank, [None]).flatten().collect();
        let indices = self.view(indices, &shape, inner);
        self.take(source, map, &[indices])
    }
}
