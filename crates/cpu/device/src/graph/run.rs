//! Runs a plan. Like a stream it has no thread: whoever finishes a node starts those that were waiting for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use smallvec::SmallVec;
use warpline_system::sync::Mutex;

use super::{Branching, Plan, Work};
use crate::monitor::Ticket;
use crate::operation::Start;
use crate::schedule::{Continuation, Handoff, Sequence, Started};
use crate::{Context, Error, Operation, explain};

/// The step that stands for the start of the run. After the plan's own steps come as many again, each for the end of
/// one pass through a loop.
const BEGIN: usize = usize::MAX;

struct Run {
    plan: Arc<Plan>,
    context: Arc<Context>,
    priority: i32,
    /// For each step, how many of its dependencies have finished.
    arrived: Vec<AtomicUsize>,
    unfinished: AtomicUsize,
    then: Continuation,
    /// Under a monitor, the ticket of the whole run and the latest of each step.
    tickets: Option<(Ticket, Mutex<Vec<Option<Ticket>>>)>,
}

/// Starts a plan on the pool. Starting and ending there keeps the stack flat however plans nest and loop.
pub fn start(plan: Arc<Plan>, start: Start) -> Started {
    let arrived = plan.steps.iter().map(|_| AtomicUsize::new(0)).collect();
    let (unfinished, context) = (AtomicUsize::new(plan.steps.len() + 1), start.context.clone());
    let tickets = start.ticket.map(|whole| (whole.clone(), Mutex::new(vec![None; plan.steps.len()])));
    let (priority, then) = (start.priority, (start.then)());
    let run = Arc::new(Run { plan, context, priority, arrived, unfinished, then, tickets });
    let begin = Continuation { sequence: run, step: BEGIN };
    start.context.system().pool.spawn(start.priority, 1, start.handoff, || begin.clone());
    Started::Pending
}

impl Run {
    /// Has a monitor follow a step, also one with nothing to do: others may depend on it.
    fn monitored(&self, index: usize, operation: Option<Operation>) -> Option<Operation> {
        let Some((monitor, (whole, tickets))) = self.context.system().monitor().zip(self.tickets.as_ref()) else {
            return operation;
        };
        let (step, mut tickets) = (&self.plan.steps[index], tickets.lock());
        // A pass through a loop follows the one before.
        let after: Vec<_> =
            step.dependencies.iter().chain([&index]).filter_map(|&step| tickets[step].clone()).collect();
        let ticket = tickets[index].insert(monitor.part(whole, &after)).clone();
        let operation = operation.unwrap_or_else(|| match &step.work {
            Work::Allocate(memory) => Operation::Lend(memory.address()..memory.address() + memory.size()),
            Work::Free(memory) => Operation::Return(memory.address()),
            _ => Operation::Keep(Arc::new(())),
        });
        Some(Operation::Monitored(Arc::new((ticket, operation))))
    }

    fn start_step(self: &Arc<Self>, index: usize, handoff: &mut Handoff) -> Started {
        let step = &self.plan.steps[index];
        let mut resume_at = index;
        let operation = match &step.work {
            _ if !step.enabled => None,
            Work::Operation(operation) if !operation.is_still_valid(self.context.memory()) => {
                if self.context.fail(Error::IllegalAddress) {
                    explain!("a graph's node uses memory that has been freed");
                }
                None
            }
            Work::Operation(operation) => Some(operation.clone()),
            Work::Child(plan) | Work::Batch(plan) => Some(Operation::Graph(plan.clone())),
            Work::Conditional(condition, branching, bodies) if self.context.check().is_ok() => {
                let value = condition.word().load() as usize;
                if *branching == Branching::While {
                    resume_at += self.plan.steps.len();
                }
                let body = if *branching == Branching::Switch { value } else { usize::from(value == 0) };
                bodies.get(body).cloned().map(Operation::Graph)
            }
            _ => None,
        };
        let then = || Continuation { sequence: self.clone(), step: resume_at };
        let start = Start { context: &self.context, priority: self.priority, ticket: None, then: &then, handoff };
        self.monitored(index, operation).map_or(Started::Finished, |operation| operation.start(start))
    }
}

impl Sequence for Run {
    fn resume(self: Arc<Self>, step: usize, handoff: &mut Handoff) {
        let steps = &self.plan.steps;
        let mut finished: SmallVec<[usize; 8]> = SmallVec::new();
        match step.checked_sub(steps.len()).filter(|_| step != BEGIN) {
            Some(looping) if self.start_step(looping, handoff) == Started::Pending => return,
            Some(looping) => finished.push(looping),
            None => finished.push(step),
        }
        while let Some(step) = finished.pop() {
            if step == BEGIN {
                for condition in &self.plan.conditions {
                    condition.initial.inspect(|&value| condition.word().store(value.into()));
                }
            }
            for &next in steps.get(step).map_or(&self.plan.roots, |step| &step.dependents) {
                let needed = steps[next].dependencies.len();
                let ready = needed <= 1 || self.arrived[next].fetch_add(1, Ordering::AcqRel) + 1 == needed;
                if ready && self.start_step(next, handoff) == Started::Finished {
                    finished.push(next);
                }
            }
            if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
                self.context.system().pool.spawn(self.priority, 1, handoff, || self.then.clone());
            }
        }
    }
}
