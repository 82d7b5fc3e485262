//! The IR: a graph of a dozen operations on tensors whose shapes are known.
//!
//! Nodes come after their inputs, and equal nodes are one. The methods that add them simplify as they go, and trust
//! their callers: the operators check what a model says. No node but a splat has a size of 0.

mod arithmetic;
mod attention;
mod epilogue;
mod evaluate;
mod function;
mod gelu;
mod index;
mod layers;
mod views;

use std::hash::BuildHasher;

pub use function::Function;
pub use index::{Atom, Index, gcd};
pub use layers::{Layer, Operand, Window};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::element::Number;
use crate::tensor::{Constant, count};
use crate::{Element, Tensor};

/// A node's number.
pub type Value = usize;

/// In place of an input that is left out.
pub const ABSENT: Value = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Input(usize),
    Constant(Constant),
    /// One number everywhere.
    Splat(Number),
    /// An integer that follows from each element's position.
    Position(Index),
    /// The input's element at a position that follows from ours. Only with a fill may that be outside it.
    View(Vec<Index>, Option<Number>),
    /// The first input's element. Along each axis without an index, the next of the other inputs says which.
    Take(Vec<Option<Index>>),
    /// The inputs, one after another along an axis.
    Join(usize),
    /// The inputs have our shape.
    Map(Function),
    /// The input, in memory of its own.
    Copy,
    /// Over the axes along which the input is longer than 1, and we are not.
    Reduce(Function),
    /// The inputs are the [`Operand`]s.
    Layer(Layer),
    /// Of queries, keys, values and a bias, with a factor for the scores. Some exporters want zeros, rather than NaN,
    /// where every key is masked.
    Attention {
        scale: Number,
        masked_is_zero: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Value>,
    pub element: Element,
    pub shape: Vec<i64>,
    /// The type of its elements in memory, if it gets any.
    pub stored: Element,
    /// The order of its axes there, from the outermost.
    pub order: Vec<usize>,
}

/// What follows for a node from those before it.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// The model's node that it was made for.
    pub origin: usize,
    /// Whether it is the same in every run.
    pub is_constant: bool,
    /// Whether it is a reduction, or a function of one with the same shape.
    pub is_statistic: bool,
}

/// What a device's layers run on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    /// The type that Tensor Cores take for floats. Without one, they take only a model's own halves.
    pub half: Option<Element>,
    pub has_tensor_cores: bool,
    pub is_gpu: bool,
    /// The columns that the portable kernel for layers takes at once. With 0, layers are plain reductions.
    pub panel: i64,
}

/// How a model spelled something that several nodes compute.
#[derive(Clone, Copy)]
enum Meaning {
    Product(Value, Value),
    Softmax(Value),
}

pub struct Graph {
    pub nodes: Vec<Node>,
    pub facts: Vec<Facts>,
    pub machine: Machine,
    /// The origin of the nodes that are added now.
    pub origin: usize,
    by_hash: FxHashMap<u64, Value>,
    meanings: FxHashMap<Value, Meaning>,
}

/// Where a value's elements are in the memory of a node.
#[derive(Clone, Debug)]
pub struct Strided {
    pub base: Value,
    pub offset: i64,
    pub strides: Vec<i64>,
}

impl Node {
    /// One that lies by rows.
    fn new(op: Op, inputs: Vec<Value>, element: Element, shape: Vec<i64>) -> Self {
        Self { op, inputs, element, stored: element, order: (0..shape.len()).collect(), shape }
    }

    pub fn count(&self) -> i64 {
        count(&self.shape)
    }

    /// Its strides in memory of its own, with 0 for an axis of one element.
    pub fn strides(&self) -> Vec<i64> {
        let (mut strides, mut inner) = (vec![0; self.shape.len()], 1_i64);
        for &axis in self.order.iter().rev().filter(|&&axis| self.shape[axis] > 1) {
            (strides[axis], inner) = (inner, inner.saturating_mul(self.shape[axis]));
        }
        strides
    }

    /// Whether it is a view without a fill, which never needs memory or a kernel.
    pub fn is_pure_view(&self) -> bool {
        matches!(self.op, Op::View(_, None))
    }
}

/// The strides of a shape that lies by rows.
pub fn row_strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|axis| if shape[axis] > 1 { count(&shape[axis + 1..]) } else { 0 }).collect()
}

impl std::ops::Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl Graph {
    pub fn new(machine: Machine) -> Self {
        let absent = Node::new(Op::Splat(Number(0)), Vec::new(), Element::Bool, Vec::new());
        let facts = vec![Facts { is_constant: true, ..Facts::default() }];
        Self {
            nodes: vec![absent],
            facts,
            machine,
            origin: 0,
            by_hash: Default::default(),
            meanings: Default::default(),
        }
    }

    fn add(&mut self, mut node: Node) -> Value {
        if node.count() == 0 {
            node = Node::new(Op::Splat(Number(0)), Vec::new(), node.element, node.shape);
        }
        let hash = FxBuildHasher.hash_one(&node);
        if let Some(&known) = self.by_hash.get(&hash).filter(|&&known| self[known] == node) {
            return known;
        }
        self.by_hash.insert(hash, self.nodes.len());
        self.push(node)
    }

    /// Adds a node even if there is an equal one.
    fn push(&mut self, node: Node) -> Value {
        let inputs = || node.inputs.iter().map(|&input| self.facts[input]);
        let is_constant = !matches!(node.op, Op::Input(_)) && inputs().all(|input| input.is_constant);
        let is_statistic = match node.op {
            Op::Map(_) => inputs().any(|input| input.is_statistic),
            ref op => matches!(op, Op::Reduce(_)),
        };
        self.facts.push(Facts { origin: self.origin, is_constant, is_statistic });
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Adds a node that lies in memory as its inputs do. Floats are stored as halves once they come from halves.
    fn add_computed(&mut self, op: Op, inputs: Vec<Value>, element: Element, shape: Vec<i64>) -> Value {
        let mut node = Node::new(op, inputs, element, shape);
        let inputs = || node.inputs.iter().map(|&input| &self[input]);
        let comes_from_half = node.op != Op::Reduce(Function::Add) && inputs().any(|input| input.stored.is_half());
        node.stored = match element {
            Element::F32 if comes_from_half => self.machine.half.unwrap_or(element),
            _ if element.is_half() && !self.machine.has_tensor_cores => Element::F32,
            _ => element,
        };
        let is_rearranged = |input: &&Node| input.order.len() == node.order.len() && !input.order.is_sorted();
        if let Some(order) = inputs().find(is_rearranged).map(|input| input.order.clone()) {
            node.order = order;
        }
        self.add(node)
    }

    pub fn input(&mut self, number: usize, element: Element, shape: &[i64]) -> Value {
        self.add(Node::new(Op::Input(number), Vec::new(), element, shape.to_vec()))
    }

    pub fn constant(&mut self, tensor: &Tensor) -> Value {
        if tensor.count() == 1 {
            return self.splat(tensor.number(0), tensor.element, &tensor.shape);
        }
        self.add(Node::new(Op::Constant(Constant(tensor.clone())), Vec::new(), tensor.element, tensor.shape.clone()))
    }

    pub fn integers(&mut self, values: &[i64]) -> Value {
        self.constant(&Tensor::collect(Element::I64, &[values.len() as i64], values.iter().copied().map(Number)))
    }

    pub fn splat(&mut self, number: Number, element: Element, shape: &[i64]) -> Value {
        let stored = if element.is_half() { Element::F32 } else { element };
        self.add(Node { stored, ..Node::new(Op::Splat(number), Vec::new(), element, shape.to_vec()) })
    }

    /// A splat with the type and shape of another value.
    pub fn like(&mut self, other: Value, value: f64) -> Value {
        let (element, shape) = (self[other].element, self.shape(other));
        self.splat(element.number(value), element, &shape)
    }

    pub fn position(&mut self, index: Index, shape: &[i64]) -> Value {
        match index.terms.is_empty() {
            true => self.splat(Number(index.constant), Element::I64, shape),
            false => self.add(Node::new(Op::Position(index), Vec::new(), Element::I64, shape.to_vec())),
        }
    }

    /// The value of a splat.
    pub fn scalar(&self, value: Value) -> Option<f64> {
        if let Op::Splat(number) = self[value].op { Some(self[value].element.value(number)) } else { None }
    }

    pub fn shape(&self, value: Value) -> Vec<i64> {
        self[value].shape.clone()
    }

    pub fn rank(&self, value: Value) -> usize {
        self[value].shape.len()
    }

    /// Where a value is, unless it is a view that no strides describe.
    pub fn strided(&self, value: Value) -> Option<Strided> {
        let node = &self[value];
        let Op::View(map, None) = &node.op else {
            return Some(Strided { base: value, offset: 0, strides: node.strides() });
        };
        let address = Index::address(map, &self[node.inputs[0]].strides());
        Some(Strided { base: node.inputs[0], offset: address.constant, strides: address.strides(node.shape.len())? })
    }

    /// The node whose memory a value is, or is a view of.
    pub fn base(&self, value: Value) -> Value {
        if self[value].is_pure_view() { self[value].inputs[0] } else { value }
    }

    /// A value in memory of its own.
    pub fn copy(&mut self, value: Value, stored: Element, order: &[usize]) -> Value {
        let node = Node::new(Op::Copy, vec![value], self[value].element, self.shape(value));
        self.add(Node { stored, order: order.to_vec(), ..node })
    }

    /// The node whose memory is a model's output, which is none of the `others`.
    pub fn output(&mut self, value: Value, others: &[Value]) -> Value {
        let node = Node::new(Op::Copy, vec![value], self[value].element, self.shape(value));
        let is_whole = |place: &Strided| {
            let base = &self[place.base];
            (base.count(), base.stored, &place.strides) == (node.count(), node.stored, &node.strides())
                && !matches!(base.op, Op::Input(_) | Op::Constant(_))
                && !others.contains(&place.base)
        };
        match self.strided(value).filter(is_whole) {
            Some(place) => place.base,
            None => self.push(node),
        }
    }
}
