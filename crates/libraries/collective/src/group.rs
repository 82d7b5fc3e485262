//! Groups of calls. A call outside one is a group by itself.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::communicator::Communicator;
use crate::lane::{Lane, Step, Streams};
use crate::plan::{Operation, Planner, Round};
use crate::types::*;
use crate::{Error, Result};

/// The calling thread may work on a group of up to so many bytes.
const BRIEF: u64 = 1 << 20;

#[derive(Default)]
pub struct Group {
    depth: usize,
    /// The first call that was refused, which spoils the rest.
    error: Option<Error>,
    batches: Vec<Batch>,
    /// Communicators that are being made.
    pub awaited: Vec<Arc<Communicator>>,
}

/// A group's calls on one communicator.
struct Batch {
    communicator: Arc<Communicator>,
    operations: Vec<Operation>,
    streams: Vec<CUstream>,
}

// It has no destructor, so that calls work while a thread or the process ends. Between groups it owns nothing.
thread_local!(static GROUP: ManuallyDrop<RefCell<Group>> = ManuallyDrop::default());

/// Makes a call part of this thread's group, and runs the group if none is open.
pub fn call(add: impl FnOnce(&mut Group) -> Result) -> Result {
    let ended = GROUP.with(|group| {
        let mut group = group.borrow_mut();
        let added = add(&mut group);
        if group.depth == 0 {
            return added.map(|()| Some(std::mem::take(&mut *group)));
        }
        added.inspect_err(|error| _ = group.error.get_or_insert_with(|| error.clone())).map(|()| None)
    });
    ended?.map_or(Ok(()), Group::run)
}

pub fn ncclGroupStart() -> Result {
    GROUP.with(|group| group.borrow_mut().depth += 1);
    Ok(())
}

pub fn ncclGroupEnd() -> Result {
    call(|group| {
        group.depth = group.depth.checked_sub(1).ok_or_else(|| Error::new(ncclInvalidUsage, "no group is open"))?;
        Ok(())
    })
}

impl Group {
    pub fn add(&mut self, communicator: Arc<Communicator>, operation: Operation, stream: CUstream) {
        let known = self.batches.iter().position(|batch| Arc::ptr_eq(&batch.communicator, &communicator));
        let index = known.unwrap_or_else(|| {
            self.batches.push(Batch { communicator, operations: Vec::new(), streams: Vec::new() });
            self.batches.len() - 1
        });
        let batch = &mut self.batches[index];
        batch.operations.push(operation);
        if !batch.streams.contains(&stream) {
            batch.streams.push(stream);
        }
    }

    fn run(mut self) -> Result {
        self.error.map_or(Ok(()), Err)?;
        self.awaited.iter().filter(|it| it.is_blocking).try_for_each(|it| it.wait().map(drop))?;
        // In one order, since each is locked.
        self.batches.sort_by_key(|batch| Arc::as_ptr(&batch.communicator));
        launch(&self.batches)?;
        self.awaited.iter().try_for_each(|it| it.member().map(drop))
    }
}

/// A batch on its way to its streams.
struct Launch<'a> {
    communicator: &'a Communicator,
    lane: &'a mut Lane,
    rounds: &'a [Round],
    streams: Streams,
    steps: [Step; 2],
    was_posted: bool,
}

/// Every rank posts an exchange before any waits for it, so one thread can drive ranks that share a stream or a queue.
fn launch(batches: &[Batch]) -> Result {
    let (mut plans, mut lanes, mut launches) = (Vec::new(), Vec::new(), Vec::new());
    // With several ranks, it would linger for those that it has yet to start.
    let is_brief = matches!(batches, [one] if one.operations.iter().try_fold(BRIEF, |left, it| left.checked_sub(it.bytes)).is_some());
    for batch in batches {
        let member = batch.communicator.member()?;
        plans.push(Planner::plan(member, &batch.operations)?);
        lanes.push(member.lane.lock());
    }
    for ((Batch { communicator, streams, .. }, lane), rounds) in batches.iter().zip(&mut lanes).zip(&plans) {
        let lane = lane.as_mut().ok_or_else(|| Error::new(ncclInvalidArgument, "the communicator was destroyed"))?;
        // SAFETY: here and below, the program vouches for its streams.
        let streams = communicator.within(|| unsafe { lane.enter(streams.clone(), is_brief) })?;
        launches.push(Launch { communicator, lane, rounds, streams, steps: Default::default(), was_posted: false });
    }
    let mut each = |action: &dyn Fn(&mut Launch) -> Result| {
        launches.iter_mut().try_for_each(|launch| launch.communicator.within(|| action(launch)))
    };
    let queued = (0..plans.iter().map(Vec::len).max().unwrap_or(0)).try_for_each(|index| {
        each(&|it| it.lane.steps(it.rounds.get(index).unwrap_or(&Round::default())).map(|steps| it.steps = steps))?;
        (0..2).try_for_each(|step| {
            // SAFETY: as above.
            each(&|it| unsafe { it.lane.post(&mut it.steps[step], &mut it.streams) }.map(|was| it.was_posted = was))?;
            // SAFETY: as above.
            each(&|it| unsafe { it.lane.complete(&it.steps[step], it.was_posted, &mut it.streams) })
        })
    });
    // SAFETY: as above.
    queued.and(each(&|it| unsafe { it.lane.leave(&it.streams) })).inspect_err(|error| {
        // The peers would wait for ever for the rest.
        batches.iter().filter_map(|batch| batch.communicator.member().ok()).for_each(|it| it.port.fail(error.clone()));
    })
}
