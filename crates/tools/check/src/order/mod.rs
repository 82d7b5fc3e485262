//! Which operations happen before which, by CUDA's rules for streams, events and graphs.
//!
//! Calls only link operations to their predecessors. Clocks are worked out as operations start, since a graph's
//! conditions and a kernel's flags decide some of the order at run time. All host threads count as one: how they
//! synchronise with each other cannot be seen from here.

mod clock;
mod history;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

pub use clock::{Clock, Position};
pub use history::{Actor, Hand, History, Record, Work};
use rustc_hash::{FxHashMap, FxHashSet};
use warpline_device::monitor::Party;
use warpline_device::{Id, Operation, Stream, StreamKind};
use warpline_system::sync::Mutex;

use crate::host::Call;

/// An operation, as its successors see it.
pub struct Node {
    /// Among the nodes of one stream, the larger is the later.
    number: u64,
    state: Mutex<State>,
    /// The graph or kernel that it is a part of.
    whole: Option<Arc<Node>>,
}

enum State {
    Queued(Frontier),
    /// All that has happened before its end, as far as that is known yet.
    Started(Clock),
    /// It waits for a word in memory, which anything may have written.
    Watching,
}

impl Node {
    /// Makes its successors, and those of what it is a part of, follow `clock` too.
    pub fn include(&self, clock: &Clock) {
        for node in std::iter::successors(Some(self), |node| node.whole.as_deref()) {
            if let State::Started(own) = &mut *node.state.lock() {
                own.join(clock);
            }
        }
    }
}

/// The latest operations, by stream, that something waits for.
#[derive(Clone, Default)]
struct Frontier(FxHashMap<Id, Arc<Node>>);

impl Frontier {
    fn join(&mut self, other: &Self) {
        for (&stream, node) in &other.0 {
            let known = self.0.entry(stream).or_insert_with(|| node.clone());
            if known.number < node.number {
                *known = node.clone();
            }
        }
    }
}

/// One execution of an operation: what the device's ticket holds.
pub struct Turn {
    pub node: Arc<Node>,
    pub call: Call,
    /// Its stream's number in reports; 0 for a default stream.
    pub stream: usize,
    /// What the host had waited for when it made the call.
    host: Arc<Clock>,
    /// What it follows in streams. A graph's parts look again, as the graph may start before its events complete.
    after: Arc<Frontier>,
    /// What it follows within its graph; once it has started, all that it follows.
    clock: Mutex<Clock>,
}

#[derive(Default)]
struct Streams {
    /// What the next operation in any blocking stream follows, and in the legacy stream.
    legacy: Frontier,
    blocking: Frontier,
    /// What the next operation in any stream follows.
    gates: Frontier,
    /// What the host has not waited for.
    all: Frontier,
}

#[derive(Default)]
pub struct Order {
    host: Arc<Clock>,
    /// Earlier values of `host` that unfinished operations may hold, oldest first.
    earlier: VecDeque<Weak<Clock>>,
    /// Every operation that has started.
    started: Clock,
    nodes: u64,
    /// By stream or object.
    frontiers: FxHashMap<Id, Frontier>,
    contexts: FxHashMap<Id, Streams>,
    stream_numbers: FxHashMap<Id, usize>,
    streams: usize,
}

impl Order {
    /// What the next operation of a stream follows.
    fn before_next(&mut self, stream: &Stream) -> Frontier {
        let streams = self.contexts.entry(stream.context().id()).or_default();
        let mut frontier = self.frontiers.remove(&stream.id()).unwrap_or_default();
        frontier.join(&streams.gates);
        match stream.kind() {
            StreamKind::Legacy => frontier.join(&std::mem::take(&mut streams.blocking)),
            StreamKind::Blocking => frontier.join(&streams.legacy),
            StreamKind::NonBlocking => {}
        }
        frontier
    }

    fn advance(&mut self, stream: &Stream, frontier: Frontier) {
        let streams = self.contexts.entry(stream.context().id()).or_default();
        streams.all.join(&frontier);
        match stream.kind() {
            StreamKind::Legacy => streams.legacy = frontier.clone(),
            StreamKind::Blocking => streams.blocking.join(&frontier),
            StreamKind::NonBlocking => {}
        }
        self.frontiers.insert(stream.id(), frontier);
    }

    pub fn submit(&mut self, stream: &Stream, call: Option<Call>) -> Option<Turn> {
        let after = self.before_next(stream);
        let Some(call) = call else {
            self.advance(stream, after);
            return None;
        };
        self.nodes += 1;
        let node = Arc::new(Node { number: self.nodes, state: Mutex::new(State::Queued(after.clone())), whole: None });
        self.advance(stream, Frontier([(stream.id(), node.clone())].into_iter().collect()));
        let number = || {
            self.streams += usize::from(stream.kind() != StreamKind::Legacy);
            if stream.kind() == StreamKind::Legacy { 0 } else { self.streams }
        };
        let stream = *self.stream_numbers.entry(stream.id()).or_insert_with(number);
        Some(Turn { node, call, stream, host: self.host.clone(), after: Arc::new(after), clock: Mutex::default() })
    }

    pub fn part<'a>(&self, whole: &Turn, after: impl Iterator<Item = &'a Turn>) -> Turn {
        let mut clock = self.resolve(after.map(|turn| &turn.node));
        clock.join(&whole.clock.lock());
        let state = Mutex::new(State::Queued(Frontier::default()));
        let node = Arc::new(Node { number: 0, state, whole: Some(whole.node.clone()) });
        let (call, host, after) = (whole.call.clone(), whole.host.clone(), whole.after.clone());
        Turn { node, call, stream: whole.stream, host, after, clock: Mutex::new(clock) }
    }

    pub fn start(&mut self, turn: &Turn, operation: &Operation) {
        let mut clock = turn.clock.lock();
        clock.join(&self.resolve(turn.after.0.values()));
        clock.join(&turn.host);
        let is_watching = matches!(operation, Operation::Await(..));
        *turn.node.state.lock() = if is_watching { State::Watching } else { State::Started(Clock::default()) };
        turn.node.include(&clock);
        // A host function may well tell the application's threads that it has run.
        if let Operation::Host(_) = operation {
            self.tell_host(&clock);
        }
    }

    /// Gives a position to an operation that has started and touches memory. Its clock then covers that too.
    pub fn place(&mut self, turn: &Turn) -> (Clock, Position) {
        let mut clock = turn.clock.lock();
        let position = clock.extend(&mut self.started);
        turn.node.include(&clock);
        (clock.clone(), position)
    }

    /// All that has happened before the ends of some nodes. One that has not started stands for its predecessors.
    fn resolve<'a>(&self, nodes: impl Iterator<Item = &'a Arc<Node>>) -> Clock {
        let (mut clock, mut seen) = (Clock::default(), FxHashSet::default());
        let mut pending: Vec<_> = nodes.cloned().collect();
        while let Some(node) = pending.pop() {
            match &*node.state.lock() {
                State::Started(own) => clock.join(own),
                State::Watching => clock.join(&self.started),
                State::Queued(after) => pending.extend(after.0.values().filter(|it| seen.insert(it.number)).cloned()),
            }
        }
        clock
    }

    pub fn tell_host(&mut self, clock: &Clock) {
        let mut joined = Clock::clone(&self.host);
        joined.join(clock);
        if joined != *self.host {
            self.earlier.push_back(Arc::downgrade(&std::mem::replace(&mut self.host, Arc::new(joined))));
        }
    }

    /// What happens before every operation that is unfinished or yet to come.
    pub fn settled(&mut self) -> Arc<Clock> {
        while let Some(oldest) = self.earlier.front() {
            match oldest.upgrade() {
                Some(clock) => return clock,
                None => self.earlier.pop_front(),
            };
        }
        self.host.clone()
    }

    pub fn link(&mut self, before: Party, after: Party) {
        let of = |id| self.frontiers.get(&id).cloned().unwrap_or_default();
        let frontier = match before {
            Party::Host => return,
            Party::Stream(stream) => {
                let (mut frontier, streams) = (of(stream.id()), self.contexts.get(&stream.context().id()));
                streams
                    .filter(|_| stream.kind() == StreamKind::Legacy)
                    .inspect(|streams| frontier.join(&streams.blocking));
                frontier
            }
            Party::Context(id) => self.contexts.get(&id).map(|streams| streams.all.clone()).unwrap_or_default(),
            Party::Object(id) => of(id),
        };
        match after {
            Party::Host => self.tell_host(&self.resolve(frontier.0.values())),
            Party::Stream(stream) => {
                let mut joined = self.before_next(stream);
                joined.join(&frontier);
                self.advance(stream, joined);
            }
            Party::Context(id) => self.contexts.entry(id).or_default().gates.join(&frontier),
            Party::Object(id) => _ = self.frontiers.insert(id, frontier),
        }
        if let (Party::Context(id), Party::Host) = (before, after) {
            // Of streams that are gone, nothing is left that the host has not waited for.
            let Streams { blocking, all, .. } = self.contexts.entry(id).or_default();
            [blocking, all].into_iter().for_each(|it| it.0.retain(|stream, _| self.frontiers.contains_key(stream)));
        }
    }

    pub fn forget(&mut self, id: Id) {
        self.frontiers.remove(&id);
        self.stream_numbers.remove(&id);
    }
}

/// Whether an operation only marks or awaits a point, which the calls that make it have told of already.
pub fn is_marker(operation: &Operation) -> bool {
    matches!(operation, Operation::Reach(_) | Operation::Follow(_) | Operation::Keep(_))
}
