//! Runs a plan on one device.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::arena::ALIGNMENT;
use crate::device::{Addresses, Allocation, Chains, Pool, Program, Queue, Recording, Step, Weights};
use crate::graph::{Graph, Machine, Value};
use crate::operators::{MOST_IN_SHAPE, lower_model};
use crate::plan::Tuning;
use crate::tensor::count;
use crate::{DeviceTensor, Element, Error, Plan, Result, Tensor};

/// How many sets of shapes stay ready, and how many sets of addresses for each.
const MOST_PROGRAMS: usize = 512;
const MOST_RECORDINGS: usize = 8;

/// An input, in the host's memory or the device's.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// It is copied to the device.
    Host(&'a Tensor),
    /// It is read where it is, if that is a multiple of 16 bytes.
    Device(&'a DeviceTensor),
}

impl<'a> From<&'a Tensor> for Input<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Host(tensor)
    }
}

impl<'a> From<&'a DeviceTensor> for Input<'a> {
    fn from(tensor: &'a DeviceTensor) -> Self {
        Self::Device(tensor)
    }
}

impl Input<'_> {
    fn described(&self) -> (Element, &[i64]) {
        match self {
            Self::Host(tensor) => (tensor.element, &tensor.shape),
            Self::Device(tensor) => (tensor.element, &tensor.shape),
        }
    }
}

/// One kernel of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// What it does.
    pub work: String,
    /// The name of the model's node that it ends with.
    pub node: String,
    /// The type that its result is stored as.
    pub element: Element,
    /// The shape of that.
    pub shape: Vec<i64>,
    /// How long it takes by itself, with its operands in the cache.
    pub seconds: f64,
}

/// An input's shape, and its bytes if other shapes depend on those.
type Known = (Vec<i64>, Option<Vec<u8>>);

/// A run's key among the programs, its program, where its tensors lie, and its outputs.
type Prepared = (Vec<Known>, Arc<Program>, Addresses, Vec<DeviceTensor>);

struct Ready {
    program: Arc<Program>,
    /// The latest first.
    recordings: Vec<(Addresses, Recording)>,
    last_used: u64,
}

/// A plan that is loaded on a device. It runs one set of inputs at a time, from any thread.
pub struct Engine {
    plan: Plan,
    programs: FxHashMap<Vec<Known>, Ready>,
    runs: u64,
    /// Whether shapes depend on each input's values.
    settles_shapes: Vec<bool>,
    weights: Weights,
    chains: Chains,
    arena: Option<Allocation>,
    staging: Option<Allocation>,
    pool: Pool,
    queue: Queue,
}

/// A plan's graph for what is known of its inputs, and its outputs there.
pub(crate) fn specialise(plan: &Plan, machine: Machine, inputs: &[Known]) -> Result<(Graph, Vec<Value>)> {
    let mut graph = Graph::new(machine);
    let input = |(number, (port, (shape, values))): (usize, (&crate::Port, &Known))| match values {
        Some(values) => Tensor::new(port.element, shape, values.clone()).map(|tensor| graph.constant(&tensor)),
        None => crate::tensor::check_shape(shape).map(|()| graph.input(number, port.element, shape)),
    };
    let inputs = plan.inputs.iter().zip(inputs).enumerate().map(input).collect::<Result<Vec<_>>>()?;
    lower_model(&mut graph, &plan.model, &inputs).map(|outputs| (graph, outputs))
}

impl Engine {
    /// Loads a plan on the calling thread's device, or else on the first. If it was tuned on another kind, it is tuned again.
    pub fn new(plan: Plan) -> Result<Self> {
        let mut engine = Self::untuned(plan)?;
        if engine.plan.tuning.device != engine.queue.name {
            engine.tune(&mut |_| {})?;
        }
        Ok(engine)
    }

    pub(crate) fn untuned(plan: Plan) -> Result<Self> {
        let (programs, runs, weights, chains, arena, staging, pool) = Default::default();
        let settles_shapes = vec![false; plan.inputs.len()];
        Ok(Self { plan, programs, runs, settles_shapes, weights, chains, arena, staging, pool, queue: Queue::new()? })
    }

    /// Its plan, which is tuned for its device.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The number of its device.
    pub fn device(&self) -> i32 {
        self.queue.ordinal
    }

    /// Makes sure that the model makes sense at the usual shapes, and at the ends of their ranges.
    pub(crate) fn check_shapes(&self) -> Result {
        for (which, name) in [(1, "usual"), (0, "least"), (2, "greatest")] {
            let shapes: Vec<_> = self.plan.inputs.iter().map(|port| (port.extreme(which), None)).collect();
            let outcome = specialise(&self.plan, self.queue.machine(self.plan.precision), &shapes);
            if let Some(error) = outcome.err().filter(|error| self.awaited(error, &shapes).is_none()) {
                let ports = self.plan.inputs.iter().zip(shapes).filter(|(port, _)| port.shapes[0] != port.shapes[2]);
                let free: Vec<_> =
                    ports.take(4).map(|(port, (shape, _))| format!("`{}` {shape:?}", port.name)).collect();
                ensure!(
                    free.is_empty(),
                    "{error}\nThat is at the inputs' {name} shapes ({}), which can be given.",
                    free.join(", ")
                );
                return Err(error);
            }
        }
        Ok(())
    }

    /// The input whose values an error asks for, if it may have them.
    fn awaited(&self, error: &Error, inputs: &[Known]) -> Option<usize> {
        error.needed_input.filter(|&number| count(&inputs[number].0) <= MOST_IN_SHAPE)
    }

    /// Inputs of the usual shapes, for timing: random floats, and ones for the rest.
    pub fn sample_inputs(&self) -> Vec<Tensor> {
        let sample = |port: &crate::Port| {
            let value = |at: i64| {
                if port.element.is_float() {
                    f64::from((at as u32).wrapping_mul(0x9e37_79b9) as i32) / f64::from(i32::MAX)
                } else {
                    1.0
                }
            };
            Tensor::collect(
                port.element,
                &port.shapes[1],
                (0..count(&port.shapes[1])).map(|at| port.element.number(value(at))),
            )
        };
        self.plan.inputs.iter().map(sample).collect()
    }

    pub(crate) fn tune(&mut self, progress: &mut dyn FnMut(&str)) -> Result {
        self.plan.tuning = Tuning { device: self.queue.name.clone(), ..Tuning::default() };
        let shapes: Vec<_> = self.plan.inputs.iter().map(|port| (port.shapes[1].clone(), None)).collect();
        let (_current, machine) = (self.queue.enter()?, self.queue.machine(self.plan.precision));
        if specialise(&self.plan, machine, &shapes).is_err_and(|error| self.awaited(&error, &shapes).is_some()) {
            return Ok(());
        }
        progress("compiling kernels");
        let samples = self.sample_inputs();
        let (_, program, at, _outputs) = self.prepare(&samples.iter().map(Input::Host).collect::<Vec<_>>())?;
        let (Plan { model, tuning, .. }, queue) = (&mut self.plan, &self.queue);
        if queue.target.is_gpu {
            program.preload(queue)?;
        }
        // SAFETY: the addresses are for this program.
        let launch = |number: usize, choice| unsafe { program.steps[number].launch(number, queue, &at, choice) };
        // Each layer is timed on what the steps before it have made.
        for (number, step) in program.steps.iter().enumerate() {
            let (choices, description) = (step.choices(queue), step.describe(queue, model));
            if choices.len() > 1 && !tuning.choices.contains_key(&description) {
                progress(&format!("tuning kernel {} of {}", number + 1, program.steps.len()));
                let timed = choices.into_iter().map(|choice| Ok((queue.time(|| launch(number, choice))?, choice)));
                let best = timed.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
                tuning.choices.extend(best.map(|(_, choice)| (description, choice)));
            }
            launch(number, 0)?;
        }
        queue.wait()?;
        // The samples may well be out of range as indices.
        program.check(queue, model).ok();
        Ok(())
    }

    /// The program for some inputs, which is made if it is new.
    fn program(&mut self, inputs: &[Input<'_>]) -> Result<(Vec<Known>, Arc<Program>)> {
        let known = |(input, &settles): (&Input<'_>, &bool)| {
            let values = settles.then(|| match input {
                Input::Host(tensor) => Ok(tensor.data.to_vec()),
                Input::Device(tensor) => tensor.to_host().map(|copy| copy.data.to_vec()),
            });
            Ok((input.described().1.to_vec(), values.transpose()?))
        };
        let key = inputs.iter().zip(&self.settles_shapes).map(known).collect::<Result<Vec<_>>>()?;
        self.runs += 1;
        if let Some(ready) = self.programs.get_mut(&key) {
            ready.last_used = self.runs;
            return Ok((key, ready.program.clone()));
        }
        let (graph, outputs) = match specialise(&self.plan, self.queue.machine(self.plan.precision), &key) {
            Err(error) if let Some(number) = self.awaited(&error, &key) => {
                self.settles_shapes[number] = true;
                return self.program(inputs);
            }
            outcome => outcome?,
        };
        let program = Arc::new(Program::new(
            graph,
            &outputs,
            &self.plan.model,
            &self.queue,
            (&mut self.weights, &mut self.chains),
        )?);
        if self.programs.len() >= MOST_PROGRAMS {
            let oldest = self.programs.values().map(|ready| ready.last_used).min();
            self.programs.retain(|_, ready| Some(ready.last_used) != oldest);
            self.weights.trim();
        }
        self.programs
            .insert(key.clone(), Ready { program: program.clone(), recordings: Vec::new(), last_used: self.runs });
        Ok((key, program))
    }

    /// Finds the program and its memory, and queues the copies of the inputs, which must last until the stream is idle.
    fn prepare(&mut self, inputs: &[Input<'_>]) -> Result<Prepared> {
        let ports = &self.plan.inputs;
        ensure!(inputs.len() == ports.len(), "the plan has {} inputs, and {} were given", ports.len(), inputs.len());
        ports.iter().zip(inputs).try_for_each(|(port, input)| port.accept(input.described().0, input.described().1))?;
        let (key, program) = self.program(inputs)?;
        let staged = |input: &Input<'_>| match input {
            Input::Host(tensor) => tensor.data.len(),
            Input::Device(tensor) => tensor.bytes() * usize::from(tensor.address % 16 != 0),
        };
        let room = |input| (staged(input) as u64).next_multiple_of(ALIGNMENT);
        let mut next = Allocation::reserve(&mut self.staging, inputs.iter().map(room).sum())?;
        let (arena, (owner, outputs)) =
            (Allocation::reserve(&mut self.arena, program.arena_bytes)?, self.pool.lend(program.output_bytes)?);
        let mut at = Addresses { arena, outputs, inputs: Vec::new() };
        for input in inputs {
            at.inputs.push(if let (Input::Device(tensor), 0) = (input, staged(input)) { tensor.address } else { next });
            match input {
                _ if staged(input) == 0 => {}
                // SAFETY: there is room, and callers wait for the stream.
                Input::Host(tensor) => unsafe { self.queue.upload(next, &tensor.data) }?,
                // SAFETY: there is room, and a device tensor's elements can be read.
                Input::Device(tensor) => unsafe { self.queue.copy(next, tensor.address, tensor.bytes()) }?,
            }
            next += room(input);
        }
        let output = |(element, shape, offset): &(_, Vec<_>, _)| DeviceTensor {
            element: *element,
            shape: shape.clone(),
            address: outputs + offset,
            owner: Some(owner.clone()),
        };
        let results = program.outputs.iter().map(output).collect();
        Ok((key, program, at, results))
    }

    /// Runs the model on inputs in the order of [`Plan::inputs`], after the default stream's work, and waits for it.
    pub fn run(&mut self, inputs: &[Input<'_>]) -> Result<Vec<DeviceTensor>> {
        let _current = self.queue.enter()?;
        let outcome = self.prepare(inputs).and_then(|(key, program, at, outputs)| {
            let (queue, recordings) =
                (&self.queue, &mut self.programs.get_mut(&key).expect("it is prepared").recordings);
            let found = recordings
                .iter()
                .position(|(addresses, _)| *addresses == at)
                .map(|found| Ok(recordings.remove(found).1));
            // SAFETY: the addresses are for this program.
            let launch = |(number, step): (usize, &Step)| unsafe {
                step.launch(number, queue, &at, step.choice(queue, &self.plan.tuning))
            };
            let recording =
                found.unwrap_or_else(|| queue.record(|| program.steps.iter().enumerate().try_for_each(launch)))?;
            queue.play(&recording)?;
            recordings.insert(0, (at, recording));
            recordings.truncate(MOST_RECORDINGS);
            Ok((program, outputs))
        });
        let (waited, (program, outputs)) = (self.queue.wait(), outcome?);
        waited.and_then(|()| program.check(&self.queue, &self.plan.model)).map(|()| outputs)
    }

    /// The kernels that a run of some inputs has, each timed by itself, and the bytes of its arena.
    pub fn inspect(&mut self, inputs: &[Input<'_>]) -> Result<(Vec<Layer>, u64)> {
        let (_current, _) = (self.queue.enter()?, self.run(inputs)?);
        let (_, program, at, _outputs) = self.prepare(inputs)?;
        let (Plan { model, tuning, .. }, queue) = (&self.plan, &self.queue);
        let layer = |(number, step): (usize, &Step)| {
            // SAFETY: the addresses are for this program.
            let seconds = queue.time(|| unsafe { step.launch(number, queue, &at, step.choice(queue, tuning)) })?;
            let (node, result) = (model.nodes.get(step.origin).map_or("", |node| node.label()), step.result());
            Ok(Layer {
                work: step.describe(queue, model),
                node: node.into(),
                element: result.stored,
                shape: result.shape.clone(),
                seconds,
            })
        };
        let layers = program.steps.iter().enumerate().map(layer).collect::<Result<_>>();
        queue.wait().and(layers).map(|layers| (layers, program.arena_bytes))
    }
}
