//! What a graph's descriptors mean: its operations, in an order in which they can run.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use warpline_convolution::Epilogue;

use super::node::Node;
use super::schema::{self, Attribute};
use crate::arguments::{Data, Scalar};
use crate::arithmetic::{self, Function};
use crate::convolution::{Direction, Geometry};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::walk::{ABSENT, Temporary};
use crate::{Library, Result, ensure, lacking, require, support};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Device,
    Host,
    /// It only passes between operations.
    Virtual,
}

/// A tensor of a graph.
#[derive(Clone, Copy)]
struct Variable {
    id: i64,
    layout: Tensor,
    place: Place,
}

impl Variable {
    fn new(node: &Node) -> Result<Self> {
        let [sizes, strides] =
            [CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES].map(|name| node.integers(name));
        let layout = Tensor::new(cudnnDataType_t(node.integer(CUDNN_ATTR_TENSOR_DATA_TYPE) as u32), &sizes, &strides)?;
        if node.integer(CUDNN_ATTR_TENSOR_VECTOR_COUNT) != 1 || node.integer(CUDNN_ATTR_TENSOR_REORDERING_MODE) != 0 {
            return Err(lacking("a vectorised or reordered tensor"));
        }
        let place = match [CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_ATTR_TENSOR_IS_BY_VALUE].map(|name| node.integer(name)) {
            [0, 0] => Place::Device,
            [_, 0] => Place::Virtual,
            [0, _] if layout.count() == 1 => Place::Host,
            _ => return Err(CUDNN_STATUS_BAD_PARAM),
        };
        Ok(Self { id: node.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID), layout, place })
    }
}

impl Node {
    fn variable(&self, name: Attribute) -> Result<Variable> {
        let variable = Variable::new(self.link(name)?)?;
        variable.layout.real_type().map(|_| variable)
    }

    pub fn geometry(&self) -> Result<Geometry> {
        let geometry = Geometry {
            before: self.integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
            after: self.integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
            stride: self.integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
            dilation: self.integers(CUDNN_ATTR_CONVOLUTION_DILATIONS),
            mode: cudnnConvolutionMode_t(self.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) as u32),
            working: cudnnDataType_t(self.integer(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) as u32),
            ..Geometry::default()
        };
        require(geometry.stride.len() as i64 == self.integer(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS))?;
        geometry.checked()
    }

    pub fn function(&self) -> Result<Function> {
        let mode = cudnnPointwiseMode_t(self.integer(CUDNN_ATTR_POINTWISE_MODE) as u32);
        require(mode.name().is_some())?;
        Function::kernel(mode)?;
        let first = match mode {
            CUDNN_POINTWISE_RELU_FWD => self.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP),
            CUDNN_POINTWISE_ELU_FWD => self.real(CUDNN_ATTR_POINTWISE_ELU_ALPHA),
            CUDNN_POINTWISE_SOFTPLUS_FWD => self.real(CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA),
            CUDNN_POINTWISE_SWISH_FWD => self.real(CUDNN_ATTR_POINTWISE_SWISH_BETA),
            _ => 0.0,
        };
        let constants = [
            first,
            self.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP),
            self.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE),
        ];
        let nans = cudnnNanPropagation_t(self.integer(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) as u32);
        Ok(Function { nans, constants, ..Function::new(mode) })
    }
}

#[derive(Clone)]
enum Work {
    /// Its variables are x, w and y.
    Convolution(Direction, Box<Geometry>, Epilogue),
    /// Its variables are the output, and then the inputs.
    Pointwise(Function),
}

#[derive(Clone)]
pub struct Step {
    work: Work,
    variables: Vec<Variable>,
}

impl Step {
    pub fn new(node: &Node) -> Result<Self> {
        let Some([alpha, beta, geometry, w, x, y]) = schema::convolution_attributes(node.kind) else {
            return Self::pointwise(node);
        };
        let direction = match node.kind {
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => Direction::Forward,
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => Direction::DataGradient,
            _ => Direction::FilterGradient,
        };
        let variables = [node.variable(x)?, node.variable(w)?, node.variable(y)?];
        let layouts = variables.map(|variable| variable.layout);
        let geometry = node.link(geometry)?.geometry()?;
        geometry.convolution(layouts)?;
        let beta = if variables[direction.output()].place == Place::Virtual { 0.0 } else { node.real(beta) };
        Ok(Self {
            work: Work::Convolution(direction, Box::new(geometry), Epilogue::blend(node.real(alpha), beta)),
            variables: variables.into(),
        })
    }

    fn pointwise(node: &Node) -> Result<Self> {
        let factors =
            [CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2].map(|name| node.real(name));
        let function = Function { factors, ..node.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)?.function()? };
        let names = [
            CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
        ];
        let variables: Vec<_> = names[..=Function::kernel(function.mode)?.1]
            .iter()
            .map(|&name| node.variable(name))
            .collect::<Result<_>>()?;
        require(variables.iter().all(|variable| variable.layout.spreads_over(&variables[0].layout)))?;
        Ok(Self { work: Work::Pointwise(function), variables })
    }

    fn output(&self) -> Variable {
        self.variables[if let Work::Convolution(direction, ..) = self.work { direction.output() } else { 0 }]
    }

    fn inputs(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.id != self.output().id)
    }

    fn run(&self, tensors: &[Tensor], dnn: Dnn) -> Result {
        match &self.work {
            Work::Convolution(direction, geometry, last) => {
                direction.run(&geometry.convolution([tensors[0], tensors[1], tensors[2]])?, *last, dnn)
            }
            Work::Pointwise(function) => {
                let inputs = [tensors[1], tensors.get(2).copied().unwrap_or(ABSENT)];
                function.apply(inputs, Settings::plain(), tensors[0], dnn)
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Program(Vec<Step>);

impl Program {
    pub fn new(operations: &[Arc<Node>]) -> Result<Self> {
        let mut waiting = operations.iter().map(|node| Step::new(node)).collect::<Result<Vec<_>>>()?;
        let mut steps: Vec<Step> = Vec::new();
        let makes = |steps: &[Step], input: &Variable| steps.iter().any(|step| step.output().id == input.id);
        while !waiting.is_empty() {
            let is_ready =
                |input: &Variable| !makes(&waiting, input) && (input.place != Place::Virtual || makes(&steps, input));
            let next = waiting.iter().position(|step| step.inputs().all(is_ready)).ok_or(CUDNN_STATUS_BAD_PARAM)?;
            steps.push(waiting.remove(next));
        }
        support(steps.iter().all(|step| step.output().place != Place::Host))?;
        // One name has one layout.
        let mut layouts = HashMap::new();
        for Variable { id, layout, place } in steps.iter().flat_map(|step| &step.variables) {
            let described = (layout.element, layout.sizes, layout.strides, *place);
            require(*layouts.entry(id).or_insert(described) == described)?;
        }
        Ok(Self(steps))
    }

    /// `find` gives the program's pointer for an id.
    pub fn run(&self, find: impl Fn(i64) -> Option<u64>, dnn: Dnn) -> Result {
        let (mut tensors, mut room) = (HashMap::new(), Vec::new());
        for &Variable { id, layout, place } in self.0.iter().flat_map(|step| &step.variables) {
            if tensors.contains_key(&id) {
                continue;
            }
            let address = if place == Place::Virtual { 0 } else { find(id).ok_or(CUDNN_STATUS_BAD_PARAM)? };
            ensure(address != 0 || place == Place::Virtual, CUDNN_STATUS_BAD_PARAM_NULL_POINTER)?;
            let tensor = if place == Place::Device {
                layout.at(Data(address))
            } else {
                room.push_mut(Temporary::like(layout, dnn)?).tensor
            };
            if place == Place::Host {
                // SAFETY: the program vouches for the pointers in its pack.
                let value: Scalar = unsafe { Decode::<_, Library>::decode(address as *const c_void) }?;
                arithmetic::fill(value.of_type(layout.element), tensor, dnn)?;
            }
            tensors.insert(id, tensor);
        }
        self.0
            .iter()
            .try_for_each(|step| step.run(&Vec::from_iter(step.variables.iter().map(|it| tensors[&it.id])), dnn))
    }
}
