//! What building does to a model once, whatever its shapes will be: everything that touches weights.
//!
//! The result is still an ONNX model. A weight is stored as its kernel reads it, and reaches its node through a cast and
//! a transpose that cost nothing.

mod layers;
mod quantised;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{ABSENT, Graph, Machine, Value};
use crate::onnx::{Model, Node};
use crate::{Precision, Result, Tensor, operators};

/// A constant may be folded to this many elements even if it comes from fewer.
const MOST_FOLDED: i64 = 1 << 16;

/// Works out a tensor on the host.
fn compute<const N: usize>(
    tensors: [&Tensor; N],
    make: impl FnOnce(&mut Graph, [Value; N]) -> Result<Value>,
) -> Result<Tensor> {
    let mut graph = Graph::new(Machine::default());
    let values = tensors.map(|tensor| graph.constant(tensor));
    let result = make(&mut graph, values)?;
    graph.evaluate(result, i64::MAX)
}

fn transposed(tensor: &Tensor, axes: &[usize]) -> Result<Tensor> {
    compute([tensor], |graph, [value]| Ok(graph.transpose(value, axes)))
}

/// A pass's view of a model, whose nodes it replaces one by one.
struct Pass<'a> {
    nodes: &'a [Node],
    version: i64,
    constants: &'a mut FxHashMap<String, Tensor>,
    makers: FxHashMap<&'a str, usize>,
    /// The nodes that read each value. A model's output is read by one past the last.
    readers: FxHashMap<&'a str, Vec<usize>>,
    /// Those that an earlier replacement has taken in.
    absorbed: FxHashSet<usize>,
    /// What takes the place of the node at hand.
    added: Vec<Node>,
    names: usize,
}

impl<'a> Pass<'a> {
    /// A name that nothing has.
    fn name(&mut self, like: &str) -> String {
        loop {
            self.names += 1;
            let name = format!("{like}~{}", self.names);
            if !self.readers.contains_key(name.as_str())
                && !self.makers.contains_key(name.as_str())
                && !self.constants.contains_key(&name)
            {
                return name;
            }
        }
    }

    fn constant(&self, name: &str) -> Option<Tensor> {
        self.constants.get(name).cloned()
    }

    fn add_constant(&mut self, tensor: Tensor) -> String {
        let name = self.name("constant");
        self.constants.insert(name.clone(), tensor);
        name
    }

    /// Adds a step towards replacing a node, and returns the name of its output.
    fn add(&mut self, replaced: &Node, operator: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let output = self.name(replaced.label());
        let node = Node { name: replaced.label().into(), ..Node::new(operator, inputs, &output) };
        self.added.push(attributes.iter().fold(node, |node, (name, values)| node.with(name, values)));
        output
    }

    /// Gives the last node that was added the outputs of another.
    fn finish_as(&mut self, other: &Node) {
        self.added.last_mut().into_iter().for_each(|node| node.outputs.clone_from(&other.outputs));
    }

    fn maker(&self, name: &str, operator: &str) -> Option<&'a Node> {
        Some(&self.nodes[*self.makers.get(name)?]).filter(|node| node.operator == operator)
    }

    /// The only node that reads another's only output, with its number.
    fn follower(&self, node: &Node, operator: &str) -> Option<(usize, &'a Node)> {
        let ([output], nodes) = (&node.outputs[..], self.nodes) else { return None };
        let &[number] = &self.readers.get(output.as_str())?[..] else { return None };
        let suits =
            |next: &&Node| next.operator == operator && next.outputs.len() == 1 && !self.absorbed.contains(&number);
        Some((number, nodes.get(number).filter(suits)?))
    }
}

/// Offers each node to a function, which says whether it has replaced it. Then drops what nothing needs.
fn rewrite(model: &mut Model, mut replace: impl FnMut(&mut Pass<'_>, &Node) -> Result<bool>) -> Result {
    let (nodes, version, constants) = (&model.nodes[..], model.version, &mut model.constants);
    let (makers, readers, absorbed, added, names) = Default::default();
    let mut pass = Pass { nodes, version, constants, makers, readers, absorbed, added, names };
    for (number, node) in nodes.iter().enumerate() {
        pass.makers.extend(node.outputs.iter().filter(|name| !name.is_empty()).map(|name| (name.as_str(), number)));
        node.inputs.iter().for_each(|name| pass.readers.entry(name).or_default().push(number));
    }
    let ports = model.outputs.iter().chain(model.inputs.iter().map(|input| &input.name));
    ports.for_each(|name| pass.readers.entry(name).or_default().push(nodes.len()));
    for (number, node) in nodes.iter().enumerate() {
        if !pass.absorbed.contains(&number) && !replace(&mut pass, node)? {
            pass.added.push(node.clone());
        }
    }

    let (mut needed, mut nodes) = (FxHashSet::from_iter(model.outputs.iter().cloned()), pass.added);
    nodes.reverse();
    nodes.retain(|node| {
        let stays = node.outputs.iter().any(|name| needed.contains(name));
        needed.extend(node.inputs.iter().filter(|name| stays && !name.is_empty()).cloned());
        stays
    });
    model.nodes = nodes.into_iter().rev().collect();
    model.constants.retain(|name, _| needed.contains(name));
    Ok(())
}

/// Makes constants of a node's outputs, if its inputs are constants.
fn fold(pass: &mut Pass<'_>, node: &Node) -> Result<bool> {
    if !node.inputs.iter().all(|name| name.is_empty() || pass.constants.contains_key(name)) {
        return Ok(false);
    }
    let mut graph = Graph::new(Machine::default());
    let input = |name: &String| if name.is_empty() { ABSENT } else { graph.constant(&pass.constants[name]) };
    let inputs: Vec<_> = node.inputs.iter().map(input).collect();
    let outputs = node.outputs.iter().zip(operators::lower(&mut graph, node, pass.version, &inputs)?);
    let tensors: Result<Vec<_>> =
        outputs.map(|(name, value)| Ok((name.clone(), graph.evaluate(value, MOST_FOLDED)?))).collect();
    // What is too large, or fails, is left for the device.
    Ok(tensors.map(|tensors| pass.constants.extend(tensors)).is_ok())
}

/// Keeps one of each set of equal constants, such as an embedding that is also the last layer.
fn merge_constants(model: &mut Model) -> Result {
    let mut names: Vec<_> = model.constants.keys().collect();
    names.sort_unstable();
    let mut firsts = FxHashMap::default();
    let first = |name: &String| {
        let Tensor { element, shape, data } = &model.constants[name];
        (name.clone(), firsts.entry((element, shape, &data[..])).or_insert_with(|| name.clone()).clone())
    };
    let renamed: FxHashMap<_, _> = names.into_iter().map(first).collect();
    for input in model.nodes.iter_mut().flat_map(|node| &mut node.inputs) {
        renamed.get(input).into_iter().for_each(|first| input.clone_from(first));
    }
    rewrite(model, |_, _| Ok(false))
}

pub fn simplify(model: &mut Model, precision: Precision) -> Result {
    rewrite(model, layers::split_gemm)?;
    if precision == Precision::Int8 {
        rewrite(model, |pass, node| Ok(!quantised::is_weights(pass, node) && fold(pass, node)?))?;
        rewrite(model, quantised::use_bytes)?;
        let has_bytes = model.nodes.iter().any(|node| !node.domain.is_empty());
        ensure!(
            has_bytes,
            "int8 needs products or convolutions whose inputs come from DequantizeLinear, with symmetric int8 weights and \
             a multiple of 16 terms or channels, and this model has none"
        );
    }
    for pass in [fold, layers::fold_batch_norm, layers::merge_biases, layers::merge_products] {
        rewrite(model, pass)?;
    }
    let mut done = FxHashMap::default();
    rewrite(model, |pass, node| layers::lay_out(pass, node, precision.half(), &mut done))?;
    merge_constants(model)
}
