//! A model for one set of shapes: its kernels in order, and where their operands are.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::chains::Kernel;
use super::layers::{Job, Portable};
use super::weights::Form;
use super::{Allocation, Chains, Queue, Weights, attention};
use crate::arena::{self, ALIGNMENT, Life};
use crate::graph::{self, ABSENT, Graph, Layer, Op, Value, row_strides};
use crate::onnx::Model;
use crate::plan::Tuning;
use crate::tensor::count;
use crate::{Element, Result, schedule};

#[derive(Clone)]
enum Place {
    Nowhere,
    /// The number of a life, and once they are all placed its offset.
    Arena(u64),
    Input(usize),
    Output(u64),
    Fixed(Arc<Allocation>),
}

/// What a kernel reads or writes. An absent one has no axes.
#[derive(Clone)]
pub struct Operand {
    place: Place,
    /// In bytes.
    pub offset: u64,
    pub stored: Element,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
}

/// What changes from one run to the next.
#[derive(Clone, PartialEq, Eq)]
pub struct Addresses {
    pub arena: u64,
    pub outputs: u64,
    pub inputs: Vec<u64>,
}

enum Work {
    /// With the origin of each of its nodes that does more than read memory or rearrange.
    Chain(Arc<Kernel>, Vec<Option<usize>>),
    Layer(Layer),
    Attention {
        scale: f64,
        masked_is_zero: bool,
    },
}

/// One kernel. Its result follows its other operands.
pub struct Step {
    work: Work,
    operands: Vec<Operand>,
    result: usize,
    /// The model's node that it ends with.
    pub origin: usize,
}

pub struct Program {
    pub steps: Vec<Step>,
    pub arena_bytes: u64,
    pub output_bytes: u64,
    /// The type, shape and offset of each.
    pub outputs: Vec<(Element, Vec<i64>, u64)>,
}

impl Operand {
    fn new(place: Place, stored: Element, shape: &[i64]) -> Self {
        Self { place, offset: 0, stored, shape: shape.to_vec(), strides: row_strides(shape) }
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.place, Place::Fixed(_))
    }

    fn address(&self, at: &Addresses) -> u64 {
        self.offset
            + match &self.place {
                Place::Nowhere => 0,
                Place::Arena(offset) => at.arena + offset,
                Place::Input(number) => at.inputs[*number],
                Place::Output(offset) => at.outputs + offset,
                Place::Fixed(memory) => memory.address(),
            }
    }
}

struct Builder<'a> {
    graph: &'a Graph,
    queue: &'a Queue,
    weights: &'a mut Weights,
    places: FxHashMap<Value, Place>,
    lives: Vec<Life>,
    /// The number of the step at hand.
    now: usize,
}

impl Builder<'_> {
    fn room(&mut self, bytes: u64) -> Place {
        self.lives.push(Life { bytes, steps: [self.now; 2] });
        Place::Arena(self.lives.len() as u64 - 1)
    }

    fn operand(&mut self, value: Value) -> Result<Operand> {
        let strided = self.graph.strided(value).expect("kernels get strided operands");
        let base = &self.graph[strided.base];
        let place = match (&base.op, self.places.get(&strided.base)) {
            _ if value == ABSENT => Place::Nowhere,
            (&Op::Input(number), _) => Place::Input(number),
            (Op::Constant(_), _) => {
                Place::Fixed(self.weights.get(self.graph, strided.base, Form::Rows(base.stored), 0)?)
            }
            (_, Some(place)) => place.clone(),
            (_, None) => self.room((base.count() as usize * base.stored.bytes()) as u64),
        };
        if let Place::Arena(life) = place {
            self.lives[life as usize].steps[1] = self.now;
            self.places.insert(strided.base, place.clone());
        }
        let offset = strided.offset as u64 * base.stored.bytes() as u64;
        Ok(Operand { place, offset, stored: base.stored, shape: self.graph.shape(value), strides: strided.strides })
    }

    /// Gives a layer's operands the forms that its kernel reads.
    fn layer(&mut self, layer: &Layer, value: Value) -> Result<Vec<Operand>> {
        use graph::Operand::*;
        let (graph, target) = (self.graph, self.queue.target);
        let input = |which: graph::Operand| graph[value].inputs[which as usize];
        let mut vector = |which| {
            let (value, mut operand) = (input(which), Operand::new(Place::Nowhere, Element::F32, &[]));
            if value != ABSENT {
                let offset = 4 * graph.strided(value).map_or(0, |place| place.offset as u64);
                let memory = self.weights.get(graph, graph.base(value), Form::Rows(Element::F32), 1)?;
                operand = Operand { offset, ..Operand::new(Place::Fixed(memory), Element::F32, &[layer.columns]) };
            }
            Ok::<_, crate::Error>(operand)
        };
        let (scales, bias, a, shape) = (vector(Scales)?, vector(Bias)?, self.operand(input(A))?, graph.shape(input(B)));
        let b = if graph.is_weights(input(B)) {
            Operand::new(Place::Nowhere, a.stored, &shape)
        } else {
            self.operand(input(B))?
        };
        let mut operands = vec![a, b, scales, bias, self.operand(input(Residual))?, self.operand(value)?];
        let is_portable = Job { layer, operands: &operands, target }.is_portable();
        if graph.is_weights(input(B)) {
            let [columns, terms] =
                if layer.windows.is_some() { [shape[0], count(&shape[1..])] } else { [shape[1], shape[2]] };
            let panels = Form::Panels { columns, terms, width: Portable::for_target(target).columns() };
            let form = if is_portable { panels } else { Form::Rows(operands[0].stored) };
            operands[B as usize].place = Place::Fixed(self.weights.get(graph, input(B), form, terms)?);
        }
        let extra = match is_portable {
            true => Place::Fixed(self.weights.zeros(4 * operands[0].shape[operands[0].shape.len() - 1] as u64)?),
            false => self.room(Job { layer, operands: &operands, target }.workspace()?),
        };
        operands.push(Operand::new(extra, Element::U8, &[]));
        Ok(operands)
    }

    fn step(&mut self, value: Value, is_stored: &[bool], chains: &mut Chains) -> Result<Step> {
        let (graph, origin) = (self.graph, self.graph.facts[value].origin);
        let (work, inputs) = match &graph[value].op {
            Op::Layer(layer) => {
                return Ok(Step {
                    work: Work::Layer(layer.clone()),
                    operands: self.layer(layer, value)?,
                    result: 5,
                    origin,
                });
            }
            &Op::Attention { scale, masked_is_zero } => {
                (Work::Attention { scale: scale.float(), masked_is_zero }, graph[value].inputs.clone())
            }
            _ => {
                let (chain, operands, members) = schedule::chain(graph, is_stored, value);
                let computes =
                    |node: &graph::Node| !node.inputs.is_empty() && !node.is_pure_view() && node.op != Op::Copy;
                let origins = chain
                    .0
                    .iter()
                    .zip(members)
                    .map(|(node, member)| computes(node).then(|| graph.facts[member].origin))
                    .collect();
                (Work::Chain(chains.get(chain, self.queue.target)?, origins), operands)
            }
        };
        let operands = inputs.iter().chain([&value]).map(|&each| self.operand(each)).collect::<Result<_>>()?;
        Ok(Step { work, operands, result: inputs.len(), origin })
    }
}

impl Program {
    pub fn new(
        mut graph: Graph,
        results: &[Value],
        model: &Model,
        queue: &Queue,
        caches: (&mut Weights, &mut Chains),
    ) -> Result<Self> {
        let (mut stored, mut outputs, mut places, mut output_bytes) = (Vec::new(), Vec::new(), FxHashMap::default(), 0);
        for &result in results {
            let (element, shape) = (graph[result].element, graph.shape(result));
            outputs.push((element, shape, output_bytes));
            if graph[result].count() > 0 {
                graph.origin = graph.facts[result].origin;
                stored.push(graph.output(result, &stored));
                places.insert(stored[stored.len() - 1], Place::Output(output_bytes));
                output_bytes += (graph[result].count() as u64 * element.bytes() as u64).next_multiple_of(ALIGNMENT);
            }
        }
        graph.fuse_epilogues(&stored);
        let is_stored = schedule::choose_stored(&graph, &stored);
        let mut builder = Builder { graph: &graph, queue, weights: caches.0, places, lives: Vec::new(), now: 0 };
        let mut steps = Vec::new();
        for value in (0..is_stored.len())
            .filter(|&value| is_stored[value] && !matches!(graph[value].op, Op::Input(_) | Op::Constant(_)))
        {
            let mut step = || {
                crate::tensor::check_shape(&[graph[value].count()])?;
                builder.step(value, &is_stored, caches.1)
            };
            let node = model.nodes.get(graph.facts[value].origin);
            steps.push(step().map_err(|error| node.iter().fold(error, crate::Error::within))?);
            builder.now += 1;
        }
        let (offsets, arena_bytes) = arena::place(&builder.lives);
        for operand in steps.iter_mut().flat_map(|step| &mut step.operands) {
            if let Place::Arena(life) = &mut operand.place {
                *life = offsets[*life as usize];
            }
        }
        Ok(Self { steps, arena_bytes, output_bytes, outputs })
    }

    /// Has the driver compile the kernels that it may need, several at a time.
    pub fn preload(&self, queue: &Queue) -> Result {
        let (mut kernels, mut tilings) = (Vec::<&Arc<Kernel>>::new(), Vec::new());
        for step in &self.steps {
            if let Work::Chain(kernel, _) = &step.work
                && !kernels.iter().any(|known| Arc::ptr_eq(known, kernel))
            {
                kernels.push(kernel);
            }
            tilings.extend(step.job(queue).iter().flat_map(Job::tilings));
        }
        let each = kernels.len().div_ceil(8).max(1);
        std::thread::scope(|scope| {
            let load = |some: &[&Arc<Kernel>]| {
                queue.enter().and_then(|_current| some.iter().try_for_each(|kernel| kernel.preload()))
            };
            let threads: Vec<_> = kernels.chunks(each).map(|some| scope.spawn(move || load(some))).collect();
            warpline_products::preload(&tilings)?;
            threads.into_iter().try_for_each(|thread| thread.join().expect("loading does not panic"))
        })
    }

    /// Refuses a finished run in which an index was out of range.
    pub fn check(&self, queue: &Queue, model: &Model) -> Result {
        let fault = |(number, step): (usize, &Step)| match &step.work {
            Work::Chain(_, origins) => {
                origins.get((queue.take_status(number) as usize).checked_sub(1)?).copied().or(Some(None))
            }
            _ => None,
        };
        // Every status is cleared, and the first fault is the cause of the rest.
        let faults: Vec<_> = self.steps.iter().enumerate().filter_map(fault).collect();
        faults.first().map_or(Ok(()), |origin| {
            Err(origin
                .iter()
                .map(|&at| &model.nodes[at])
                .fold(error!("an index is out of range"), crate::Error::within))
        })
    }
}

impl Step {
    fn job<'a>(&'a self, queue: &Queue) -> Option<Job<'a>> {
        let Work::Layer(layer) = &self.work else { return None };
        Some(Job { layer, operands: &self.operands, target: queue.target })
    }

    pub fn result(&self) -> &Operand {
        &self.operands[self.result]
    }

    /// What it does.
    pub fn describe(&self, queue: &Queue, model: &Model) -> String {
        match &self.work {
            Work::Chain(_, origins) => {
                let mut origins: Vec<_> = origins.iter().flatten().collect();
                origins.dedup();
                let operators: Vec<_> =
                    origins.into_iter().map(|&origin| model.nodes[origin].operator.as_str()).collect();
                if operators.is_empty() { "copy".into() } else { operators.join(" + ") }
            }
            Work::Attention { .. } => format!("attention to {} keys", self.operands[1].shape[2]),
            Work::Layer(_) => self.job(queue).map(|job| job.describe()).unwrap_or_default(),
        }
    }

    /// The ways to run it that are worth timing.
    pub fn choices(&self, queue: &Queue) -> Vec<u32> {
        self.job(queue).map(|job| job.choices()).unwrap_or_default()
    }

    /// The way that timing has found, or else the likeliest.
    pub fn choice(&self, queue: &Queue, tuning: &Tuning) -> u32 {
        self.job(queue).and_then(|job| tuning.choices.get(&job.describe()).copied()).unwrap_or(0)
    }

    /// Queues the step with this number.
    ///
    /// # Safety
    /// The addresses have the memory that its program needs.
    pub unsafe fn launch(&self, number: usize, queue: &Queue, at: &Addresses, choice: u32) -> Result {
        let addresses: Vec<_> = self.operands.iter().map(|operand| operand.address(at)).collect();
        // SAFETY: the caller's promise.
        unsafe {
            match &self.work {
                Work::Chain(kernel, _) => {
                    kernel.launch(queue, addresses[self.result], &addresses[..self.result], number)
                }
                &Work::Attention { scale, masked_is_zero } => {
                    attention::launch(queue, &self.operands, &addresses, scale, masked_is_zero)
                }
                Work::Layer(layer) => {
                    Job { layer, operands: &self.operands, target: queue.target }.launch(queue, &addresses, choice)
                }
            }
        }
    }
}
