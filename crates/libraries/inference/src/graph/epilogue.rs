//! Moves a bias, a residual and an activation into the layer before them.

use super::Function::*;
use super::{ABSENT, Graph, Layer, Node, Op, Operand, Value};

impl Graph {
    /// How many times each node is an output, or an input of a node that the outputs need.
    pub fn uses(&self, outputs: &[Value]) -> Vec<u32> {
        let mut uses = vec![0; self.nodes.len()];
        outputs.iter().for_each(|&output| uses[output] += 1);
        for value in (0..uses.len()).rev() {
            if uses[value] > 0 {
                self[value].inputs.iter().for_each(|&input| uses[input] += 1);
            }
        }
        uses
    }

    /// The layer that computes a node from one of its operands and the rest of them, if one can.
    fn extended(&self, node: &Node, operand: usize, uses: &[u32]) -> Option<Node> {
        let (value, strides) = (node.inputs[operand], node.strides());
        let place = self.strided(value)?;
        let (base, Op::Layer(layer)) = (&self[place.base], &self[place.base].op) else { return None };
        let is_same = (&place.strides, base.count(), base.stored) == (&strides, node.count(), node.stored);
        if !is_same || uses[value] > 1 || uses[place.base] > 1 || layer.activation.is_some() {
            return None;
        }
        let (mut inputs, mut activation) = (base.inputs.clone(), None);
        match node.op {
            Op::Map(function @ (Relu | Gelu | GeluByTanh)) => activation = Some(function),
            Op::Map(Add) => {
                let other = self.strided(node.inputs[1 - operand])?;
                let is_by_column = |axis: usize| match strides[axis] {
                    1 => other.strides[axis] == 1 && node.shape[axis] == layer.columns,
                    _ => other.strides[axis] == 0,
                };
                let slot = match &self[other.base] {
                    Node { op: Op::Constant(_), .. } if (0..strides.len()).all(is_by_column) => Operand::Bias,
                    Node { op: Op::Splat(_), .. } => return None,
                    Node { stored, .. } if (&other.strides, *stored) == (&strides, node.stored) => Operand::Residual,
                    _ => return None,
                };
                if std::mem::replace(&mut inputs[slot as usize], node.inputs[1 - operand]) != ABSENT {
                    return None;
                }
            }
            _ => return None,
        }
        Some(Node { op: Op::Layer(Layer { activation, ..layer.clone() }), inputs, ..node.clone() })
    }

    /// Each longer layer takes the place of its last function. No node may be added afterwards.
    pub fn fuse_epilogues(&mut self, outputs: &[Value]) {
        let uses = self.uses(outputs);
        for value in (0..uses.len()).filter(|&value| uses[value] > 0) {
            let node = &self[value];
            let operands = if matches!(node.op, Op::Map(_)) { 0..node.inputs.len() } else { 0..0 };
            // A model's shortcut tends to be the earlier of two layers.
            let layers = operands
                .filter_map(|operand| Some((self.base(node.inputs[operand]), self.extended(node, operand, &uses)?)));
            if let Some((_, layer)) = layers.max_by_key(|(before, _)| *before) {
                self.nodes[value] = layer;
            }
        }
    }
}
