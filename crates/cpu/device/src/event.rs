//! Events: names for the latest of a series of points in streams.

use std::sync::Arc;
use std::time::Duration;

use warpline_system::machine;
use warpline_system::sync::Mutex;

use crate::graph::{Member, Plan, Work};
use crate::memory::{Buffer, Export, Kind};
use crate::monitor::{Notice, Party};
use crate::schedule::Milestone;
use crate::{Comparison, Context, Error, Id, Operation, Result, Stream, StreamKind, Word};

/// How often a thread looks at an event that another process may complete.
const POLL: Duration = Duration::from_micros(50);

#[derive(Clone)]
enum Latest {
    Never,
    Recorded(Arc<Milestone>),
    Captured(Member),
}

/// The state of an event that processes share: how often it has been recorded, and the last of those to complete.
struct Counters {
    page: Buffer,
    offset: u64,
    export: Export,
}

impl Counters {
    fn recorded(&self) -> Word {
        Word::of(&self.page, self.offset, true)
    }

    fn completed(&self) -> Word {
        Word::of(&self.page, self.offset + 8, true)
    }

    /// An operation on the counters that may outlive their event.
    fn keeping(self: &Arc<Self>, operation: Operation) -> Operation {
        Operation::Graph(Plan::chain(vec![operation, Operation::Keep(self.clone())]))
    }
}

/// An event.
pub struct Event {
    id: Id,
    context: Arc<Context>,
    timed: bool,
    latest: Mutex<Latest>,
    counters: Option<Arc<Counters>>,
}

impl Event {
    /// Makes an event, which counts as complete until it is first recorded.
    pub fn new(context: &Arc<Context>, timed: bool) -> Arc<Self> {
        Self::with(context, timed, None)
    }

    /// Makes an event that other processes can [`import`](Self::import).
    pub fn shareable(context: &Arc<Context>) -> Result<Arc<Self>> {
        // With a page to themselves, the counters can be shared while other memory is in use.
        let page = Buffer::zeroed(context.memory(), 2 * machine::page_size(), context.internal_request(Kind::Pinned))?;
        let offset = page.address().wrapping_neg() % machine::page_size();
        let export = context.memory().export(page.address() + offset, 16)?;
        Ok(Self::with(context, false, Some(Counters { page, offset, export })))
    }

    /// What another process needs to open it, if it is shareable.
    pub fn export(&self) -> Option<Export> {
        self.counters.as_ref().map(|counters| counters.export)
    }

    /// Opens another process's event.
    pub fn import(context: &Arc<Context>, export: Export) -> Result<Arc<Self>> {
        crate::require(export.size == 16 && export.offset.is_multiple_of(8))?;
        let page = Buffer::import(context.memory(), &export.open()?, export, context.internal_request(Kind::Pinned))?;
        Ok(Self::with(context, false, Some(Counters { page, offset: 0, export })))
    }

    fn with(context: &Arc<Context>, timed: bool, counters: Option<Counters>) -> Arc<Self> {
        let (latest, counters) = (Mutex::new(Latest::Never), counters.map(Arc::new));
        Arc::new(Self { id: Id::new(), context: context.clone(), timed, latest, counters })
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    fn milestone(&self) -> Result<Option<Arc<Milestone>>> {
        match self.latest.lock().clone() {
            Latest::Never => Ok(None),
            Latest::Recorded(milestone) => Ok(Some(milestone)),
            Latest::Captured(point) if point.capture.has_ended() => Err(Error::InvalidValue),
            Latest::Captured(point) => point.capture.invalidate(Error::CapturedEvent),
        }
    }

    /// Gives `submit` the operation that completes it, and makes it incomplete until that has run.
    pub(crate) fn renew(&self, submit: impl FnOnce(Operation)) {
        let milestone = Milestone::new();
        submit(self.counters.as_ref().map_or(Operation::Reach(milestone.clone()), |counters| {
            counters.keeping(Operation::Store(counters.completed(), counters.recorded().increment()))
        }));
        *self.latest.lock() = Latest::Recorded(milestone);
    }

    /// The operation that waits for what it stands for now, unless that is complete.
    pub(crate) fn waiting(&self) -> Result<Option<Operation>> {
        let Some(counters) = &self.counters else {
            return Ok(self.milestone()?.filter(|milestone| !milestone.is_reached()).map(Operation::Follow));
        };
        let (word, count) = (counters.completed(), counters.recorded().load());
        Ok((word.load() < count).then(|| counters.keeping(Operation::Await(word, Comparison::AtLeast, count))))
    }

    /// Makes it stand for all the work that `stream` holds now.
    pub fn record(&self, stream: &Arc<Stream>) -> Result<()> {
        if stream.context().id() != self.context.id() {
            return Err(Error::InvalidHandle);
        }
        self.context.check()?;
        match stream.capturing()? {
            Some(point) => *self.latest.lock() = Latest::Captured(point),
            None => self.renew(|operation| {
                stream.enqueue(operation);
                self.context.system().order(Party::Stream(stream), Party::Object(self.id));
            }),
        }
        Ok(())
    }

    /// Makes later work in `stream` wait for what the event stands for now.
    pub fn precede(&self, stream: &Arc<Stream>) -> Result<()> {
        stream.context().check()?;
        let latest = self.latest.lock().clone();
        match (latest, stream.capturing()?) {
            (Latest::Captured(point), _) => stream.join(&point),
            (Latest::Recorded(_), Some(member)) => member.capture.invalidate(Error::CaptureIsolation),
            _ => {
                self.context.system().order(Party::Object(self.id), Party::Stream(stream));
                self.waiting()?.map_or(Ok(()), |operation| stream.submit(operation))
            }
        }
    }

    /// Makes it stand for all the work that its context holds now.
    pub fn record_context(&self) -> Result<()> {
        self.context.refuse_in_capture()?;
        let stream = Stream::new(&self.context, StreamKind::NonBlocking, 0);
        self.context.tails().into_iter().for_each(|tail| stream.enqueue(Operation::Follow(tail)));
        self.context.system().order(Party::Context(self.context.id()), Party::Stream(&stream));
        self.record(&stream)
    }

    /// Makes all later work in `context` wait for what the event stands for now.
    pub fn precede_context(&self, context: &Arc<Context>) -> Result<()> {
        context.check().and(context.refuse_in_capture())?;
        let stream = Stream::new(context, StreamKind::NonBlocking, 0);
        self.waiting()?.into_iter().for_each(|operation| stream.enqueue(operation));
        self.context.system().order(Party::Object(self.id), Party::Context(context.id()));
        let gate = stream.tail();
        context.schedule.lock().gates.extend(gate);
        Ok(())
    }

    /// Adds a node to the capture of `stream` that records the event, or else waits for it, whenever the graph runs.
    pub fn capture_as_node(self: &Arc<Self>, stream: &Stream, record: bool) -> Result<()> {
        let work = if record { Work::Record(self.clone()) } else { Work::Wait(self.clone()) };
        stream.capture(|_, _| Ok(work.into()))?.then_some(()).ok_or(Error::IllegalState)
    }

    /// Waits until it is complete.
    pub fn synchronize(&self) -> Result<()> {
        if let Some(counters) = &self.counters {
            let count = counters.recorded().load();
            while counters.completed().load() < count && self.context.check().is_ok() {
                std::thread::sleep(POLL);
            }
        } else if let Some(milestone) = self.milestone()? {
            milestone.wait()?;
        }
        self.synchronized()
    }

    fn synchronized(&self) -> Result<()> {
        self.context.system().order(Party::Object(self.id), Party::Host);
        self.context.synchronized()
    }

    /// Fails with [`Error::NotReady`] unless it is complete.
    pub fn query(&self) -> Result<()> {
        if self.waiting()?.is_none() { self.synchronized() } else { self.context.not_ready() }
    }

    /// The milliseconds from `start` to this event, which are negative if this came first.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        self.context.check()?;
        let recorded = |event: &Self| event.milestone()?.filter(|_| event.timed).ok_or(Error::InvalidHandle);
        if start.context.id() != self.context.id() {
            return Err(Error::InvalidHandle);
        }
        let (start, end) = recorded(start)?.time().zip(recorded(self)?.time()).ok_or(Error::NotReady)?;
        Ok((((end - start).as_secs_f64() - (start - end).as_secs_f64()) * 1e3) as f32)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.context.memory().tell(|| Notice::Dropped(self.id));
    }
}
