//! A model as ONNX describes it, once it is known to be whole, free of cycles and supported.

pub mod messages;
mod tensors;

use std::collections::BTreeMap;
use std::fmt::{self, Write};

pub use messages::{Attribute, Node};
use rustc_hash::{FxHashMap, FxHashSet};
pub use tensors::{Files, message};

use crate::operators::{self, OWN_DOMAIN};
use crate::{Element, Error, Result, Tensor};

/// The versions of ONNX's operator set that are understood.
const VERSIONS: std::ops::RangeInclusive<i64> = 1..=29;
/// The most nodes that a model may have.
const MOST_NODES: usize = 200_000;

#[derive(Clone)]
pub struct Model {
    pub version: i64,
    pub inputs: Vec<messages::Port>,
    pub outputs: Vec<String>,
    /// Each comes after those whose outputs it uses.
    pub nodes: Vec<Node>,
    pub constants: FxHashMap<String, Tensor>,
}

impl Node {
    pub fn new(operator: &str, inputs: &[&str], output: &str) -> Self {
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        Self { operator: operator.into(), inputs, outputs: vec![output.into()], ..Self::default() }
    }

    /// The same, with an attribute that is a list or a number.
    pub fn with(mut self, name: &str, integers: &[i64]) -> Self {
        let integer = integers.first().copied().unwrap_or(0);
        self.attributes.retain(|attribute| attribute.name != name);
        self.attributes.push(Attribute {
            name: name.into(),
            integer,
            integers: integers.into(),
            ..Attribute::default()
        });
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn integer(&self, name: &str, usual: i64) -> i64 {
        self.attribute(name).map_or(usual, |attribute| attribute.integer)
    }

    pub fn float(&self, name: &str, usual: f64) -> f64 {
        self.attribute(name).map_or(usual, |attribute| attribute.float.into())
    }

    pub fn text<'a>(&'a self, name: &str, usual: &'a str) -> &'a str {
        self.attribute(name).map_or(usual, |attribute| str::from_utf8(&attribute.text).unwrap_or("\u{fffd}"))
    }

    /// The name of an input, which is empty if there is none.
    pub fn input(&self, place: usize) -> &str {
        self.inputs.get(place).map_or("", String::as_str)
    }

    /// Its own name, or else its first output's.
    pub fn label(&self) -> &str {
        self.outputs.first().filter(|_| self.name.is_empty()).unwrap_or(&self.name)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "node `{}` ({})", self.label(), self.operator)
    }
}

impl messages::Port {
    /// The type and the dimensions of an input.
    pub fn described(&self) -> Result<(Element, &[messages::Dimension])> {
        let describe = || {
            let tensor = self.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
            let tensor = tensor.ok_or_else(|| error!("only tensors are supported"))?;
            let shape = tensor.shape.as_ref().ok_or_else(|| error!("the model does not say how many axes it has"))?;
            Ok((Element::from_onnx(tensor.element.into())?, &shape.dimensions[..]))
        };
        describe().map_err(|error: Error| error.within(format_args!("input `{}`", self.name)))
    }
}

/// Refuses a model with one message that names all that it needs and we lack.
fn check_operators(nodes: &[Node], may_be_ours: bool) -> Result {
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.iter().filter(|node| operators::find(node).is_none() || node.domain == OWN_DOMAIN && !may_be_ours)
    {
        let name =
            if node.domain.is_empty() { node.operator.clone() } else { format!("{}.{}", node.domain, node.operator) };
        missing.entry(name).or_default().push(format!("`{}`", node.label()));
    }
    let mut message = String::from("the model has operators that are not supported:");
    for (operator, nodes) in &missing {
        write!(message, "\n  {operator}, in {}", nodes.join(", ")).expect("a string takes any text");
    }
    ensure!(missing.is_empty(), "{message}");
    Ok(())
}

/// Puts nodes in order, changing that as little as it can.
fn sorted(nodes: Vec<Node>, given: &FxHashSet<&str>, outputs: &[String]) -> Result<Vec<Node>> {
    let mut makers = FxHashMap::default();
    for (number, node) in nodes.iter().enumerate() {
        for output in node.outputs.iter().filter(|output| !output.is_empty()) {
            let is_new = makers.insert(output.as_str(), number).is_none() && !given.contains(output.as_str());
            ensure!(is_new, "{node}: `{output}` is defined twice");
        }
    }
    let exists = |name: &str| makers.contains_key(name) || given.contains(name);
    for name in outputs {
        ensure!(exists(name), "nothing defines the output `{name}`");
    }
    let (mut places, mut is_entered, mut placed) = (vec![usize::MAX; nodes.len()], vec![false; nodes.len()], 0);
    let mut path: Vec<_> = (0..nodes.len()).rev().map(|number| (number, 0)).collect();
    while let Some((number, next)) = path.pop() {
        let node = &nodes[number];
        is_entered[number] = true;
        match node.inputs.get(next) {
            _ if places[number] != usize::MAX => {}
            None => (places[number], placed) = (placed, placed + 1),
            Some(input) => {
                ensure!(input.is_empty() || exists(input), "{node}: nothing defines its input `{input}`");
                path.push((number, next + 1));
                if let Some(&maker) = makers.get(input.as_str()).filter(|&&maker| places[maker] == usize::MAX) {
                    ensure!(!is_entered[maker], "{node}: the model has a cycle, through `{input}`");
                    path.push((maker, 0));
                }
            }
        }
    }
    let mut placed: Vec<_> = places.into_iter().zip(nodes).collect();
    placed.sort_unstable_by_key(|(place, _)| *place);
    Ok(placed.into_iter().map(|(_, node)| node).collect())
}

impl Model {
    /// Only a plan may have operators of our own.
    pub fn from_message(model: messages::Model, files: &mut Files, is_plan: bool) -> Result<Self> {
        let mut graph = model.graph.ok_or_else(|| error!("it is not an ONNX model: it has no graph"))?;
        ensure!(graph.nodes.len() <= MOST_NODES, "it has {} nodes, and the limit is {MOST_NODES}", graph.nodes.len());
        let standard = model.operator_sets.iter().find(|set| ["", "ai.onnx"].contains(&set.domain.as_str()));
        graph.nodes.iter_mut().filter(|node| node.domain == "ai.onnx").for_each(|node| node.domain.clear());
        check_operators(&graph.nodes, is_plan)?;
        let version = standard.ok_or_else(|| error!("it names no operator set, so it may be cut short"))?.version;
        let (first, last) = (VERSIONS.start(), VERSIONS.end());
        ensure!(
            VERSIONS.contains(&version),
            "it has version {version} of ONNX's operators, and {first} to {last} are supported"
        );
        if let Some(node) =
            graph.nodes.iter().find(|node| node.integer("broadcast", 0) != 0 && node.attribute("axis").is_some())
        {
            bail!("{node}: it broadcasts as ONNX did before version 7, which is not supported");
        }
        ensure!(!graph.outputs.is_empty(), "it has no outputs");

        let mut constants = FxHashMap::default();
        for tensor in &graph.initializers {
            let read = files.tensor(tensor).map_err(|error| error.within(format_args!("tensor `{}`", tensor.name)))?;
            constants.insert(tensor.name.clone(), read);
        }
        for node in &mut graph.nodes {
            for at in 0..node.attributes.len() {
                let read = node.attributes[at]
                    .tensor
                    .as_ref()
                    .map(|tensor| files.tensor(tensor).map_err(|error| error.within(&node)));
                node.attributes[at].tensor = read.transpose()?.map(|tensor| Box::new(message("", &tensor)));
            }
        }
        // Old models list their weights as inputs too.
        graph.inputs.retain(|input| !constants.contains_key(&input.name));
        let mut given: FxHashSet<_> = constants.keys().map(String::as_str).collect();
        for input in &graph.inputs {
            input.described()?;
            ensure!(given.insert(&input.name), "two inputs are called `{}`", input.name);
        }
        let outputs: Vec<_> = graph.outputs.into_iter().map(|output| output.name).collect();
        Ok(Self { version, nodes: sorted(graph.nodes, &given, &outputs)?, inputs: graph.inputs, outputs, constants })
    }

    pub fn to_message(&self) -> messages::Model {
        let mut initializers: Vec<_> = self.constants.iter().map(|(name, tensor)| message(name, tensor)).collect();
        initializers.sort_by(|a, b| a.name.cmp(&b.name));
        let outputs = self.outputs.iter().map(|name| messages::Port { name: name.clone(), kind: None }).collect();
        let graph = messages::Graph { nodes: self.nodes.clone(), initializers, inputs: self.inputs.clone(), outputs };
        let standard = messages::OperatorSet { domain: String::new(), version: self.version };
        messages::Model { graph: Some(graph), operator_sets: vec![standard] }
    }
}
