//! Streams: queues of operations that run one after another.
//!
//! No thread belongs to a stream. Whoever finds it idle, or finishes its current operation, starts the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use warpline_system::sync::Mutex;

use crate::graph::{Attachment, Member, Work};
use crate::memory::{Fill, Kind, Transfer};
use crate::monitor::{Notice, Party};
use crate::operation::Start;
use crate::schedule::{Continuation, Handoff, Milestone, Sequence, Shuffle, Started};
use crate::{Context, Error, Id, Launch, Operation, Result};

/// The priorities of streams, from the most urgent to the default.
pub const PRIORITIES: std::ops::RangeInclusive<i32> = -5..=0;
/// A host that is this far ahead waits for the stream, which bounds the queue's memory. A GPU's queue is shorter.
const MOST_PENDING: usize = 1 << 14;
/// A copy from pageable memory up to this size is staged, so that the call need not wait for a busy stream.
const MOST_STAGED: u64 = 1 << 20;

/// How a stream is ordered against the others of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// The default stream, which waits for blocking streams as they do for it.
    Legacy,
    /// A stream that is ordered against the legacy stream.
    Blocking,
    /// An independent stream.
    NonBlocking,
}

/// Whether a copy or fill was asked for by a synchronous call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Such as `cuMemcpy`.
    Synchronous,
    /// Such as `cuMemcpyAsync`.
    Asynchronous,
}

/// A stream.
pub struct Stream {
    id: Id,
    context: Arc<Context>,
    kind: StreamKind,
    priority: AtomicI32,
    pending: Mutex<VecDeque<Operation>>,
    /// Whether an operation is running, or someone is about to start one. Changed under the lock of `pending`.
    busy: AtomicBool,
    /// Whether it is in its context's [`Schedule`]. Changed under that lock.
    listed: AtomicBool,
    pub(crate) member: Mutex<Option<Member>>,
}

/// The streams of a context that may have work.
#[derive(Default)]
pub(crate) struct Schedule {
    pub legacy: Option<Arc<Stream>>,
    /// What all later work of the context waits for.
    pub gates: Vec<Arc<Milestone>>,
    active: Vec<Arc<Stream>>,
}

impl Schedule {
    /// The streams that have work.
    pub fn busy(&mut self) -> &[Arc<Stream>] {
        self.active.retain(|stream| {
            let busy = !stream.is_idle();
            stream.listed.store(busy, Ordering::Relaxed);
            busy
        });
        &self.active
    }

    /// Milestones after all that other streams hold and `stream` must implicitly wait for.
    fn predecessors(&mut self, stream: &Stream) -> Vec<Arc<Milestone>> {
        match stream.kind {
            StreamKind::Legacy => {
                let blocking = self.busy().iter().filter(|other| other.kind == StreamKind::Blocking);
                blocking.filter_map(|other| other.tail()).collect()
            }
            StreamKind::Blocking => self.legacy.iter().filter_map(|legacy| legacy.tail()).collect(),
            StreamKind::NonBlocking => Vec::new(),
        }
    }

    fn list(&mut self, stream: &Arc<Stream>) {
        if !stream.listed.load(Ordering::Relaxed) {
            if self.active.len() == self.active.capacity() {
                let busy = self.busy().len();
                self.active.reserve(busy);
            }
            stream.listed.store(true, Ordering::Relaxed);
            self.active.push(stream.clone());
        }
    }
}

impl Stream {
    /// Makes a stream. A priority outside [`PRIORITIES`] becomes the nearest inside.
    pub fn new(context: &Arc<Context>, kind: StreamKind, priority: i32) -> Arc<Self> {
        Arc::new(Self {
            id: Id::new(),
            context: context.clone(),
            kind,
            priority: AtomicI32::new(priority),
            pending: Mutex::default(),
            busy: AtomicBool::new(false),
            listed: AtomicBool::new(false),
            member: Mutex::default(),
        })
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// How it is ordered against other streams.
    pub fn kind(&self) -> StreamKind {
        self.kind
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority.load(Ordering::Relaxed).clamp(*PRIORITIES.start(), *PRIORITIES.end())
    }

    /// Changes the priority of the operations that have not started.
    pub fn set_priority(&self, priority: i32) {
        self.priority.store(priority, Ordering::Relaxed);
    }

    fn is_idle(&self) -> bool {
        !self.busy.load(Ordering::Acquire)
    }

    /// As [`is_idle`](Self::is_idle), but true for certain once the last milestone has been seen.
    fn has_drained(&self) -> bool {
        let _pending = self.pending.lock();
        self.is_idle()
    }

    /// Appends an operation, or captures it.
    pub fn submit(self: &Arc<Self>, operation: Operation) -> Result<()> {
        self.submit_and_wait(operation, false)
    }

    fn submit_and_wait(self: &Arc<Self>, operation: Operation, wait: bool) -> Result<()> {
        self.context.check()?;
        if self.capture(|_, _| Ok(Work::Operation(operation.clone()).into()))? {
            return Ok(());
        }
        self.enqueue(operation);
        if wait { self.synchronize() } else { Ok(()) }
    }

    /// Appends an operation to the queue itself.
    pub(crate) fn enqueue(self: &Arc<Self>, mut operation: Operation) {
        Shuffle::get().inspect(|shuffle| shuffle.called());
        let (was_busy, length) = {
            let mut schedule = self.context.schedule.lock();
            if let Some(ticket) = self.context.system().monitor().and_then(|monitor| monitor.submit(self, &operation)) {
                operation = Operation::Monitored(Arc::new((ticket, operation)));
            }
            let predecessors = schedule.predecessors(self);
            schedule.list(self);
            schedule.gates.retain(|gate| !gate.is_reached());
            let mut pending = self.pending.lock();
            pending.extend(predecessors.into_iter().chain(schedule.gates.iter().cloned()).map(Operation::Follow));
            pending.push_back(operation);
            (self.busy.swap(true, Ordering::Relaxed), pending.len())
        };
        if !was_busy {
            self.clone().resume(0, &mut Handoff::closed());
        }
        if length > MOST_PENDING {
            let _ = self.drain();
        }
    }

    /// Appends a kernel launch.
    pub fn launch(self: &Arc<Self>, launch: Launch) -> Result<()> {
        if launch.function().context().id() != self.context.id() {
            return Err(Error::InvalidHandle);
        }
        self.submit_and_wait(Operation::Launch(Arc::new(launch)), self.context.system().settings().blocking_launches)
    }

    /// Appends a copy, and waits for it where CUDA does: the application may use pageable memory straight away.
    pub fn copy(self: &Arc<Self>, mut copy: Transfer, call: Call) -> Result<()> {
        if call == Call::Synchronous {
            self.refuse_in_capture()?;
        }
        let (to, from) = (copy.destination_kind(), copy.source_kind());
        let on_device = |kind| kind == Some(Kind::Device);
        let mut wait =
            to.is_none() || from.is_none() || call == Call::Synchronous && !(on_device(to) && on_device(from));
        let may_return = on_device(to) || to.is_some() && call == Call::Asynchronous;
        // A monitor's findings must not depend on whether the stream happened to be busy.
        let may_return = may_return && (call == Call::Asynchronous || self.context.system().monitor().is_none());
        if from.is_none()
            && may_return
            && copy.bytes() <= MOST_STAGED
            && !self.is_clear()
            && self.capturing()?.is_none()
        {
            copy.stage();
            wait = false;
        }
        if wait && from.is_none() && may_return && call == Call::Asynchronous {
            // The wait only stands in for staging, so the application may not count on it.
            self.submit(Operation::Copy(Arc::new(copy)))?;
            return if self.capturing()?.is_none() {
                self.drain().and_then(|()| self.context.synchronized())
            } else {
                Ok(())
            };
        }
        self.submit_and_wait(Operation::Copy(Arc::new(copy)), wait)
    }

    /// Appends a fill. A synchronous call waits only if the host can see the memory.
    pub fn fill(self: &Arc<Self>, fill: Fill, call: Call) -> Result<()> {
        let wait = call == Call::Synchronous && fill.kind() != Kind::Device;
        self.submit_and_wait(Operation::Fill(fill), wait)
    }

    /// A milestone after all that the stream holds, unless it is idle.
    pub(crate) fn tail(&self) -> Option<Arc<Milestone>> {
        if self.is_idle() {
            return None;
        }
        let mut pending = self.pending.lock();
        if let Some(Operation::Reach(last)) = pending.back() {
            return Some(last.clone());
        }
        let milestone = (!self.is_idle()).then(Milestone::new)?;
        pending.push_back(Operation::Reach(milestone.clone()));
        Some(milestone)
    }

    /// Keeps something alive until the work that it holds has finished.
    pub(crate) fn keep(&self, attachment: &Attachment) {
        let mut pending = self.pending.lock();
        if !self.is_idle() {
            pending.push_back(Operation::Keep(attachment.clone()));
        }
    }

    /// Whether a new operation would start at once.
    fn is_clear(&self) -> bool {
        let mut schedule = self.context.schedule.lock();
        self.has_drained()
            && match self.kind {
                StreamKind::Legacy => {
                    schedule.busy().iter().all(|other| other.kind != StreamKind::Blocking || other.has_drained())
                }
                StreamKind::Blocking => schedule.legacy.as_ref().is_none_or(|legacy| legacy.has_drained()),
                StreamKind::NonBlocking => true,
            }
    }

    fn drain(&self) -> Result<()> {
        self.tail().map_or(Ok(()), |tail| tail.wait())
    }

    /// Waits for all its work, which for the legacy stream includes that of the blocking streams.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_in_capture()?;
        if self.kind == StreamKind::Legacy {
            let predecessors = self.context.schedule.lock().predecessors(self);
            predecessors.iter().try_for_each(|milestone| milestone.wait())?;
        }
        self.drain()?;
        self.synchronized()
    }

    fn synchronized(&self) -> Result<()> {
        self.context.system().order(Party::Stream(self), Party::Host);
        self.context.synchronized()
    }

    /// Fails with [`Error::NotReady`] if [`synchronize`](Self::synchronize) would wait.
    pub fn query(&self) -> Result<()> {
        self.refuse_in_capture()?;
        let done = if self.kind == StreamKind::Legacy { self.is_clear() } else { self.has_drained() };
        if done { self.synchronized() } else { self.context.not_ready() }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.context.memory().tell(|| Notice::Dropped(self.id));
    }
}

impl Sequence for Stream {
    fn resume(self: Arc<Self>, _: usize, handoff: &mut Handoff) {
        let then = || Continuation { sequence: self.clone(), step: 0 };
        loop {
            let operation = {
                let mut pending = self.pending.lock();
                let Some(operation) = pending.pop_front() else { return self.busy.store(false, Ordering::Release) };
                // Under the lock, the last milestone is reached and the stream falls idle as one event: whoever has
                // seen either will see the other.
                if let (Operation::Reach(milestone), true) = (&operation, pending.is_empty()) {
                    milestone.stamp();
                    self.busy.store(false, Ordering::Release);
                    drop(pending);
                    return milestone.reach(&self.context.system().pool, handoff);
                }
                operation
            };
            let start = Start { context: &self.context, priority: self.priority(), ticket: None, then: &then, handoff };
            if operation.start(start) == Started::Pending {
                return;
            }
        }
    }
}
