//! A descriptor of the graph API, and the values of its attributes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::program::{Program, Step};
use super::schema::{self, Absent, Attribute, Kind, Type};
use crate::types::*;
use crate::{Result, ensure, lacking, require, support};

#[derive(Clone)]
pub enum Value {
    /// Also enums, booleans, handles and pointers.
    Integers(Vec<i64>),
    Real(f64),
    Nodes(Vec<Arc<Node>>),
}

/// The size of a value that a program gives or takes.
pub fn bytes(ty: Type) -> usize {
    match ty {
        CUDNN_TYPE_BOOLEAN => 1,
        CUDNN_TYPE_INT64 | CUDNN_TYPE_DOUBLE | CUDNN_TYPE_VOID_PTR | CUDNN_TYPE_HANDLE => 8,
        _ => 4,
    }
}

impl Value {
    pub fn decode(ty: Type, given: &[u8]) -> Self {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        match ty {
            CUDNN_TYPE_FLOAT => Self::Real(f32::from_bits(word(given) as u32).into()),
            CUDNN_TYPE_DOUBLE => Self::Real(f64::from_bits(word(given))),
            _ => Self::Integers(given.chunks(bytes(ty)).map(|bytes| word(bytes) as i64).collect()),
        }
    }

    pub fn encode(&self, ty: Type) -> Vec<u8> {
        match self {
            Self::Real(value) if ty == CUDNN_TYPE_FLOAT => (*value as f32).to_le_bytes().into(),
            Self::Real(value) => value.to_le_bytes().into(),
            Self::Integers(values) => {
                values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(bytes(ty))).collect()
            }
            Self::Nodes(_) => Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Integers(values) => values.len(),
            Self::Real(_) => 1,
            Self::Nodes(nodes) => nodes.len(),
        }
    }
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub is_final: bool,
    attributes: HashMap<Attribute, Value>,
    /// Only a finalised graph's has any steps.
    pub program: Program,
}

impl Node {
    pub fn new(kind: Kind) -> Result<Self> {
        let initial = schema::entries(kind)?.into_iter().filter_map(|entry| match entry.absent {
            Absent::Is(value) if entry.is_real() => Some((entry.name, Value::Real(value))),
            Absent::Is(value) => Some((entry.name, Value::Integers(vec![value as i64]))),
            Absent::Refused | Absent::Empty => None,
        });
        Ok(Self { kind, is_final: false, attributes: initial.collect(), program: Program::default() })
    }

    /// A finalised node that names another.
    fn around(kind: Kind, name: Attribute, inner: Value) -> Result<Value> {
        let mut node = Self::new(kind)?;
        node.set(name, inner);
        node.finalize().map(|()| Value::Nodes(vec![Arc::new(node)]))
    }

    pub fn set(&mut self, name: Attribute, value: Value) {
        self.attributes.insert(name, value);
    }

    pub fn get(&self, name: Attribute) -> Cow<'_, Value> {
        self.attributes.get(&name).map_or(Cow::Owned(Value::Integers(Vec::new())), Cow::Borrowed)
    }

    pub fn integers(&self, name: Attribute) -> Vec<i64> {
        if let Some(Value::Integers(values)) = self.attributes.get(&name) { values.clone() } else { Vec::new() }
    }

    pub fn integer(&self, name: Attribute) -> i64 {
        self.integers(name).first().copied().unwrap_or_default()
    }

    pub fn real(&self, name: Attribute) -> f64 {
        if let Some(Value::Real(value)) = self.attributes.get(&name) { *value } else { 0.0 }
    }

    pub fn links(&self, name: Attribute) -> &[Arc<Self>] {
        if let Some(Value::Nodes(nodes)) = self.attributes.get(&name) { nodes } else { &[] }
    }

    pub fn link(&self, name: Attribute) -> Result<&Self> {
        self.links(name).first().map(Arc::as_ref).ok_or(CUDNN_STATUS_BAD_PARAM)
    }

    pub fn finalize(&mut self) -> Result {
        let entries = schema::entries(self.kind)?;
        require(entries.iter().all(|entry| entry.absent != Absent::Refused || self.get(entry.name).len() > 0))?;
        match self.kind {
            CUDNN_BACKEND_TENSOR_DESCRIPTOR => {
                require(self.get(CUDNN_ATTR_TENSOR_DIMENSIONS).len() == self.get(CUDNN_ATTR_TENSOR_STRIDES).len())?
            }
            CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => self.geometry().map(drop)?,
            CUDNN_BACKEND_POINTWISE_DESCRIPTOR => self.function().map(drop)?,
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
                if self.integer(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED) != 0 {
                    return Err(lacking("a graph with dynamic shapes"));
                }
                self.program = Program::new(self.links(CUDNN_ATTR_OPERATIONGRAPH_OPS))?;
            }
            CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
                let graph = self.get(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).into_owned();
                let engine = Self::around(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph)?;
                let choice = Self::around(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE, engine)?;
                self.set(CUDNN_ATTR_ENGINEHEUR_RESULTS, choice);
            }
            CUDNN_BACKEND_ENGINE_DESCRIPTOR => support(self.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == 0)?,
            CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => {
                require(
                    self.get(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).len()
                        == self.get(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).len(),
                )?;
            }
            CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
                ensure(
                    self.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).is_ok(),
                    CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
                )?;
            }
            CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {}
            _ => Step::new(self).map(drop)?,
        }
        self.is_final = true;
        Ok(())
    }
}
