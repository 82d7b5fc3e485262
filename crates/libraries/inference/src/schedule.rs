//! Decides which nodes get memory. Each of those is one kernel, which computes the others that it needs on the way.

use rustc_hash::FxHashMap;

use crate::graph::{Function, Graph, Index, Node, Op, Value};

/// Bounds a kernel's parameters, the time to compile it, and the depth of calls that write it.
const MOST_NODES: usize = 100;
/// The work that is worth doing again for each use of an element, where an addition is 1.
const LIGHT: u32 = 6;

/// The path of what a kernel wants at its result's own positions, or for its result's rows.
const ALIGNED: usize = 0;

/// A kernel that wants a node's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Use {
    kernel: Value,
    /// The number of the series of rearrangements on the way there.
    path: usize,
    /// Whether it wants each element several times.
    repeats: bool,
}

/// What a kernel has taken on so far.
#[derive(Default)]
struct Kernel {
    nodes: usize,
    /// The shapes before and after its reductions.
    rows: Option<[Vec<i64>; 2]>,
}

impl Kernel {
    fn accepts_rows(&mut self, full: &Node, reduced: &Node) -> bool {
        let rows = [full.shape.clone(), reduced.shape.clone()];
        *self.rows.get_or_insert_with(|| rows.clone()) == rows
    }
}

/// One generated kernel: nodes in order, whose last is its result. `Input(n)` reads the memory of its nth operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chain(pub Vec<Node>);

/// For each node, the work of an element, and whether that has to read memory.
fn weights(graph: &Graph) -> Vec<(u32, bool)> {
    let mut weights: Vec<(u32, bool)> = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let own = match node.op {
            Op::Map(function) if function.in_library().is_some() => LIGHT + 1,
            Op::Map(Function::Divide | Function::SquareRoot) | Op::Reduce(_) => LIGHT + 1,
            Op::Map(_) | Op::Take(_) | Op::Join(_) => 1,
            _ => 0,
        };
        let sum = |(work, reads), &input: &Value| (weights[input].0.saturating_add(work), reads || weights[input].1);
        weights.push(match node.op {
            Op::Input(_) | Op::Constant(_) | Op::Copy | Op::Layer(_) | Op::Attention { .. } => (0, true),
            // What feeds a pad gets memory, if it needs to, by itself.
            Op::View(_, Some(_)) => (1, true),
            _ => node.inputs.iter().fold((own, false), sum),
        });
    }
    weights
}

/// Whether each node has memory.
pub fn choose_stored(graph: &Graph, outputs: &[Value]) -> Vec<bool> {
    let (weights, mut is_stored) = (weights(graph), vec![false; graph.nodes.len()]);
    let (mut uses, mut kernels) = (vec![Vec::<Use>::new(); is_stored.len()], FxHashMap::<Value, Kernel>::default());
    outputs.iter().for_each(|&output| is_stored[output] = true);
    let mut paths = FxHashMap::default();
    let mut number_path = |before: usize, through: Value| {
        let next = paths.len() + 1;
        *paths.entry((before, through)).or_insert(next)
    };
    for (value, node) in graph.nodes.iter().enumerate().skip(1).rev() {
        let mut mine = std::mem::take(&mut uses[value]);
        if mine.is_empty() && !is_stored[value] {
            continue;
        }
        let ((work, reads), has_room) = (weights[value], |each: &Use| kernels[&each.kernel].nodes < MOST_NODES);
        is_stored[value] |= match (&node.op, &mine[..]) {
            (Op::Input(_) | Op::Constant(_) | Op::Copy | Op::Layer(_) | Op::Attention { .. }, _) => true,
            (Op::Splat(_) | Op::Position(_) | Op::View(_, None), _) => false,
            _ if !mine.iter().all(has_room) => true,
            (Op::Reduce(_), &[Use { kernel, path: ALIGNED, .. }]) => {
                !kernels.entry(kernel).or_default().accepts_rows(&graph[node.inputs[0]], node)
            }
            (Op::Reduce(_), _) => true,
            (_, [only]) if !only.repeats || only.path == ALIGNED => false,
            (_, [_]) => work > LIGHT,
            _ => work > LIGHT || reads,
        };
        if is_stored[value] {
            mine = vec![Use { kernel: value, path: ALIGNED, repeats: false }];
        }
        if matches!(node.op, Op::Layer(_) | Op::Attention { .. }) {
            node.inputs.iter().for_each(|&input| is_stored[graph.base(input)] = true);
            continue;
        }
        for each in mine {
            let kernel = kernels.entry(each.kernel).or_default();
            kernel.nodes += node.inputs.len();
            for (place, &input) in node.inputs.iter().enumerate() {
                let (source, is_aligned) = (&graph[input], each.path == ALIGNED);
                let keeps_path = match &node.op {
                    Op::View(map, None) => {
                        let repeats_rows = source.shape.len() == node.shape.len()
                            && source
                                .shape
                                .iter()
                                .zip(&node.shape)
                                .all(|(&inner, &outer)| inner == 1 || inner == outer)
                            && *map == Index::variables(&source.shape);
                        is_aligned
                            && graph.facts[input].is_statistic
                            && repeats_rows
                            && kernel.accepts_rows(node, source)
                    }
                    Op::Reduce(_) => kernel.accepts_rows(source, node),
                    Op::Take(_) => place > 0,
                    op => matches!(op, Op::Map(_) | Op::Copy),
                };
                let repeats = each.repeats || !keeps_path && node.is_pure_view() && node.count() > source.count();
                let path = if keeps_path { each.path } else { number_path(each.path, value) };
                let wanted = Use { kernel: each.kernel, path, repeats };
                if !uses[input].contains(&wanted) {
                    uses[input].push(wanted);
                }
            }
        }
    }
    is_stored[0] = false;
    is_stored
}

/// The kernel for a stored node, the nodes whose memory it reads, and the node that each of its own stands for.
pub fn chain(graph: &Graph, is_stored: &[bool], result: Value) -> (Chain, Vec<Value>, Vec<Value>) {
    let (mut members, mut waiting) = (Vec::new(), vec![result]);
    while let Some(value) = waiting.pop() {
        if !members.contains(&value) {
            members.push(value);
            waiting.extend(graph[value].inputs.iter().filter(|_| value == result || !is_stored[value]));
        }
    }
    members.sort_unstable();
    let mut operands = Vec::new();
    let own = |&value: &Value| match &graph[value] {
        node if is_stored[value] && value != result => {
            operands.push(value);
            Node { op: Op::Input(operands.len() - 1), inputs: Vec::new(), ..node.clone() }
        }
        node => Node {
            inputs: node.inputs.iter().map(|&input| members.partition_point(|&x| x < input)).collect(),
            ..node.clone()
        },
    };
    (Chain(members.iter().map(own).collect()), operands, members)
}
