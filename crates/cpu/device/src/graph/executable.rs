//! Instantiated graphs: launching and updating them.

use std::sync::Arc;

use warpline_system::sync::Mutex;

use super::{Graph, Plan, Work};
use crate::monitor::Party;
use crate::schedule::Milestone;
use crate::{Error, Id, Operation, Result, Stream, require};

/// How a graph differs from the one that an executable was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// In its number of nodes, or their dependencies.
    Topology,
    /// In the type of a node.
    NodeType,
    /// In something about a node that cannot change.
    Parameters,
}

/// Why an update was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpdateError {
    /// What differs.
    pub mismatch: Mismatch,
    /// The node of the new graph at which it does, if it is at one.
    pub node: Option<Id>,
}

struct State {
    plan: Arc<Plan>,
    /// The end of the latest launch. Launches of one executable never overlap.
    latest: Option<Arc<Milestone>>,
}

/// A graph that is ready to be launched.
pub struct Executable {
    id: Id,
    frees_on_launch: bool,
    state: Mutex<State>,
}

impl Executable {
    /// Takes a snapshot of `graph`. If it `frees_on_launch`, a launch first frees what the last left allocated.
    pub fn new(graph: &Graph, frees_on_launch: bool) -> Result<Self> {
        let state = State { plan: Arc::new(Plan::new(graph)?), latest: None };
        Ok(Self { id: Id::new(), frees_on_launch, state: Mutex::new(state) })
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Appends a launch to `stream`.
    pub fn launch(&self, stream: &Arc<Stream>) -> Result<()> {
        stream.context().check()?;
        stream.refuse_in_capture()?;
        let mut state = self.state.lock();
        let (system, mut plan, mut recorded) = (stream.context().system(), state.plan.clone(), Vec::new());
        if plan.binds {
            self.check_memory(&plan)?;
            bind(&mut plan, stream, &mut recorded)?;
        }
        if let Some(latest) = state.latest.take().filter(|latest| !latest.is_reached()) {
            stream.submit(Operation::Follow(latest))?;
        }
        system.order(Party::Object(self.id), Party::Stream(stream));
        stream.submit(Operation::Graph(plan))?;
        recorded.into_iter().chain([self.id]).for_each(|id| system.order(Party::Stream(stream), Party::Object(id)));
        state.latest = stream.tail();
        Ok(())
    }

    /// Fails if the plan would allocate what is allocated already, or free what is not.
    fn check_memory(&self, plan: &Plan) -> Result<()> {
        let mut live = rustc_hash::FxHashMap::default();
        for &index in &plan.order {
            match &plan.steps[index].work {
                Work::Allocate(memory) => {
                    let before = live.insert(memory.address(), true);
                    require(!before.unwrap_or_else(|| memory.is_live() && !self.frees_on_launch))?;
                }
                Work::Free(memory) => {
                    require(live.insert(memory.address(), false).unwrap_or_else(|| memory.is_live()))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes on the parameters of `graph`, which must have the same shape.
    pub fn update(&self, graph: &Graph) -> Result<(), UpdateError> {
        let mut new = Plan::new(graph).map_err(|_| UpdateError { mismatch: Mismatch::Topology, node: None })?;
        let mut state = self.state.lock();
        inherit(&mut new, &state.plan)?;
        state.plan = Arc::new(new);
        Ok(())
    }

    /// Changes what one node does in later launches.
    pub fn replace(&self, node: Id, work: &Work) -> Result<()> {
        let mut work = work.map(|body| Plan::new(body).map(Arc::new))?;
        self.with_step(node, |step| {
            require(
                step.work.is_like(&work) && !matches!(work, Work::Allocate(_) | Work::Free(_) | Work::Conditional(..)),
            )?;
            if let (Work::Child(new), Work::Child(old)) = (&mut work, &step.work) {
                inherit(Arc::make_mut(new), old).map_err(|_| Error::InvalidValue)?;
            }
            step.work = work;
            Ok(())
        })
    }

    /// Says whether a kernel, copy or fill runs, and changes that if `enable` is given.
    pub fn enabled(&self, node: Id, enable: Option<bool>) -> Result<bool> {
        self.with_step(node, |step| {
            require(matches!(
                step.work,
                Work::Operation(Operation::Launch(_) | Operation::Copy(_) | Operation::Fill(_))
            ))?;
            step.enabled = enable.unwrap_or(step.enabled);
            Ok(step.enabled)
        })
    }

    fn with_step<T>(&self, node: Id, change: impl FnOnce(&mut super::plan::Step) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let path = state.plan.path(node).ok_or(Error::InvalidValue)?;
        change(state.plan.step_mut(&path))
    }
}

/// Does what a launch does on the host: events come to stand for points in it, and allocations begin and end.
/// To a monitor, it is the whole launch that records or waits for an event.
fn bind(plan: &mut Arc<Plan>, stream: &Stream, recorded: &mut Vec<Id>) -> Result<()> {
    let Plan { steps, order, .. } = Arc::make_mut(plan);
    let pools = stream.context().system().pools();
    for &index in &*order {
        let work = &mut steps[index].work;
        match work {
            Work::Record(event) => {
                recorded.push(event.id());
                event.clone().renew(|operation| *work = Work::Operation(operation));
            }
            Work::Wait(event) => {
                stream.context().system().order(Party::Object(event.id()), Party::Stream(stream));
                *work = event.waiting()?.map_or(Work::Empty, Work::Operation);
            }
            Work::Allocate(memory) => pools.begin(memory),
            Work::Free(memory) => pools.end(memory)?,
            Work::Child(body) if body.binds => bind(body, stream, recorded)?,
            _ => {}
        }
    }
    Ok(())
}

/// Checks that `new` has the shape of `old`, and gives it the nodes by which the application knows its steps.
fn inherit(new: &mut Plan, old: &Plan) -> Result<(), UpdateError> {
    if new.steps.len() != old.steps.len() {
        return Err(UpdateError { mismatch: Mismatch::Topology, node: None });
    }
    for (new, old) in new.steps.iter_mut().zip(&old.steps) {
        let refuse = |mismatch| Err(UpdateError { mismatch, node: Some(new.node) });
        match (&new.work, &old.work) {
            _ if new.dependencies != old.dependencies => return refuse(Mismatch::Topology),
            (new, old) if !new.is_like(old) => return refuse(Mismatch::NodeType),
            (new, old) if new.bodies().len() != old.bodies().len() => return refuse(Mismatch::Parameters),
            (Work::Conditional(_, new, _), Work::Conditional(_, old, _)) if new != old => {
                return refuse(Mismatch::Parameters);
            }
            _ => {}
        }
        for (new, old) in new.bodies_mut().iter_mut().zip(old.work.bodies()) {
            inherit(Arc::make_mut(new), old)?;
        }
        (new.node, new.enabled) = (old.node, old.enabled);
    }
    Ok(())
}
