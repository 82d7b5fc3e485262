//! Constants on the device, in the forms that kernels read.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Allocation;
use crate::graph::{Graph, Op, Value, row_strides};
use crate::tensor::{Constant, count};
use crate::{Element, Result, Tensor};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    /// By rows, as some type.
    Rows(Element),
    /// The floats of a [layer's](crate::graph::Operand) B, of which each matrix has so many columns and terms, in panels
    /// of so many columns.
    Panels { columns: i64, terms: i64, width: i64 },
}

/// A constant, the offset, shape and strides of some of it unless that is all, and a form.
type Key = (Constant, Option<(i64, Vec<i64>, Vec<i64>)>, Form);

#[derive(Default)]
pub struct Weights {
    resident: FxHashMap<Key, Arc<Allocation>>,
    zeros: Option<Arc<Allocation>>,
}

fn panels(tensor: &Tensor, [columns, terms, width]: [usize; 3]) -> Vec<u8> {
    let (values, each) = (tensor.to_floats(), columns.next_multiple_of(width) * terms);
    let mut panels = vec![[0; 4]; values.len() / (columns * terms) * each];
    for (matrix, to) in values.chunks(columns * terms).zip(panels.chunks_mut(each)) {
        for (some, panel) in matrix.chunks(width * terms).zip(to.chunks_mut(width * terms)) {
            for (term, row) in panel.chunks_mut(width).enumerate() {
                row.iter_mut()
                    .zip(some[term..].iter().step_by(terms))
                    .for_each(|(to, value)| *to = value.to_le_bytes());
            }
        }
    }
    panels.into_flattened()
}

impl Weights {
    /// The value [is weights](Graph::is_weights). Eight times so many elements follow it as zeros, if it is in rows.
    pub fn get(&mut self, graph: &Graph, value: Value, form: Form, row: i64) -> Result<Arc<Allocation>> {
        let (place, shape) = (graph.strided(value).expect("weights have strides"), graph.shape(value));
        let Op::Constant(constant) = &graph[place.base].op else { unreachable!("weights are constants") };
        let is_all = place.strides == row_strides(&shape) && count(&shape) == graph[place.base].count();
        let key = (constant.clone(), (!is_all).then(|| (place.offset, shape.clone(), place.strides.clone())), form);
        let zeros = if let Form::Rows(element) = form { 8 * row as usize * element.bytes() } else { 0 };
        let size = |element: Element| (count(&shape) as usize * element.bytes() + zeros) as u64;
        let is_enough =
            |memory: &&Arc<Allocation>| !matches!(form, Form::Rows(element) if memory.bytes < size(element));
        if let Some(memory) = self.resident.get(&key).filter(is_enough) {
            return Ok(memory.clone());
        }
        let tensor = constant.0.strided(place.offset, &shape, &place.strides);
        let memory = Arc::new(match form {
            Form::Rows(element) => Allocation::holding(&tensor.converted(element).data, zeros),
            Form::Panels { columns, terms, width } => {
                Allocation::holding(&panels(&tensor, [columns, terms, width].map(|x| x as usize)), 0)
            }
        }?);
        self.resident.insert(key, memory.clone());
        Ok(memory)
    }

    pub fn zeros(&mut self, bytes: u64) -> Result<Arc<Allocation>> {
        self.zeros.take_if(|zeros| zeros.bytes < bytes);
        let zeros = self
            .zeros
            .clone()
            .map_or_else(|| Allocation::holding(&[], bytes.next_power_of_two() as usize).map(Arc::new), Ok)?;
        Ok(self.zeros.insert(zeros).clone())
    }

    /// Frees those that no program uses.
    pub fn trim(&mut self) {
        self.resident.retain(|_, memory| Arc::strong_count(memory) > 1);
    }
}
