//! What each of ONNX's operators means, as nodes of the graph.

mod call;
mod elementwise;
mod indexing;
mod layers;
mod quantising;
mod reductions;
mod resize;
mod shapes;

use std::sync::LazyLock;

use call::Call;
pub use call::MOST_IN_SHAPE;
use rustc_hash::FxHashMap;

use crate::graph::{ABSENT, Graph, Value};
use crate::onnx::{Model, Node};
use crate::tensor::check_shape;
use crate::{Error, Result};

/// That of the operators which building puts in a plan.
pub const OWN_DOMAIN: &str = "warpline";

type Operator = fn(&mut Call<'_>) -> Result<Vec<Value>>;

/// Names and what they do, for operators with one output and then for those with more.
macro_rules! operators {
    ($($name:literal => $one:expr,)* $(; $($other:literal => $several:expr,)*)?) => {
        pub const OPERATORS: &[(&str, super::Operator)] = &[
            $(($name, |call| {
                let one: fn(&mut Call<'_>) -> Result<Value> = $one;
                one(call).map(|value| vec![value])
            }),)*
            $($(($other, $several),)*)?
        ];
    };
}
use operators;

static STANDARD: LazyLock<FxHashMap<&str, Operator>> = LazyLock::new(|| {
    let families = [
        elementwise::OPERATORS,
        indexing::OPERATORS,
        layers::OPERATORS,
        quantising::OPERATORS,
        reductions::OPERATORS,
        resize::OPERATORS,
        shapes::OPERATORS,
    ];
    families.concat().into_iter().collect()
});

/// The names of ONNX's operators that are supported, in order.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = STANDARD.keys().copied().collect();
    names.sort_unstable();
    names
}

pub fn find(node: &Node) -> Option<Operator> {
    match node.domain.as_str() {
        "" => STANDARD.get(node.operator.as_str()).copied(),
        OWN_DOMAIN => layers::OWN.iter().find(|(name, _)| *name == node.operator).map(|&(_, operator)| operator),
        _ => None,
    }
}

/// Adds a node, and returns its outputs.
pub fn lower(graph: &mut Graph, node: &Node, version: i64, inputs: &[Value]) -> Result<Vec<Value>> {
    let mut attempt = || {
        let outputs = find(node).expect("models are checked")(&mut Call { graph, node, version, inputs })?;
        let wanted = node.outputs.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        ensure!(wanted <= outputs.len(), "it cannot have {wanted} outputs");
        outputs.iter().try_for_each(|&output| check_shape(&graph[output].shape)).map(|()| outputs)
    };
    attempt().map_err(|error: Error| error.within(node))
}

/// Adds a whole model, whose inputs are there already, and returns its outputs.
pub fn lower_model(graph: &mut Graph, model: &Model, inputs: &[Value]) -> Result<Vec<Value>> {
    let mut values: FxHashMap<&str, Value> =
        model.inputs.iter().map(|port| port.name.as_str()).zip(inputs.iter().copied()).collect();
    let find = |graph: &mut Graph, values: &FxHashMap<&str, Value>, name: &str| match values.get(name) {
        _ if name.is_empty() => ABSENT,
        Some(&value) => value,
        None => graph.constant(&model.constants[name]),
    };
    for (number, node) in model.nodes.iter().enumerate() {
        graph.origin = number;
        let inputs: Vec<_> = node.inputs.iter().map(|name| find(graph, &values, name)).collect();
        for (name, value) in node.outputs.iter().zip(lower(graph, node, model.version, &inputs)?) {
            values.insert(name, graph.folded(value));
        }
    }
    Ok(model.outputs.iter().map(|name| find(graph, &values, name)).collect())
}
