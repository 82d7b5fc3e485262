//! Capture: while it lasts, what is submitted to a stream becomes a node instead of running.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use warpline_system::sync::Mutex;

use super::{Edge, Graph, Node};
use crate::{Context, Error, Id, Result, Stream, StreamKind, System, require, thread_token};

/// Which threads are kept from calls that cannot be captured, such as allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// All of them.
    Global,
    /// The one that is capturing.
    ThreadLocal,
    /// None.
    Relaxed,
}

thread_local!(static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) });

/// Sets which captures restrict the calling thread, and returns the earlier setting.
pub fn exchange_capture_mode(mode: CaptureMode) -> CaptureMode {
    MODE.replace(mode)
}

/// One capture, which spreads from the stream that began it to those that wait for its events.
pub struct Capture {
    id: Id,
    graph: Arc<Graph>,
    mode: CaptureMode,
    thread: usize,
    invalidated: AtomicBool,
    /// The first is the one that began it. Empty once it has ended.
    streams: Mutex<Vec<Arc<Stream>>>,
}

impl Capture {
    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The graph that it is building.
    pub fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }

    /// Whether an error has spoilt it.
    pub fn is_invalidated(&self) -> bool {
        self.invalidated.load(Ordering::Relaxed)
    }

    /// Whether it is over.
    pub fn has_ended(&self) -> bool {
        self.streams.lock().is_empty()
    }

    /// Spoils it, and fails with `error`.
    pub(crate) fn invalidate<T>(&self, error: Error) -> Result<T> {
        self.invalidated.store(true, Ordering::Relaxed);
        Err(error)
    }

    fn check(&self) -> Result<()> {
        if self.is_invalidated() { Err(Error::CaptureInvalidated) } else { Ok(()) }
    }
}

/// A point in a capture.
#[derive(Clone)]
pub struct Member {
    pub capture: Arc<Capture>,
    /// The nodes that what comes next depends on.
    pub frontier: Vec<Edge>,
}

impl Member {
    fn extend(&mut self, edges: &[Edge]) {
        for edge in edges {
            if self.frontier.iter().all(|known| known.node != edge.node) {
                self.frontier.push(*edge);
            }
        }
    }
}

/// The captures that are going on.
#[derive(Default)]
pub struct Captures {
    /// The length of `all`, so that programs that never capture take no lock.
    count: AtomicUsize,
    all: Mutex<Vec<Arc<Capture>>>,
}

impl Captures {
    #[inline]
    fn any(&self) -> bool {
        self.count.load(Ordering::Relaxed) > 0
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Capture>>)) {
        let mut all = self.all.lock();
        change(&mut all);
        self.count.store(all.len(), Ordering::Relaxed);
    }

    fn matching(&self, chosen: impl Fn(&Capture) -> bool) -> Vec<Arc<Capture>> {
        if self.any() {
            self.all.lock().iter().filter(|capture| chosen(capture)).cloned().collect()
        } else {
            Vec::new()
        }
    }

    fn of_streams(&self, chosen: impl Fn(&Stream) -> bool) -> Vec<Arc<Capture>> {
        self.matching(|capture| capture.streams.lock().iter().any(|stream| chosen(stream)))
    }
}

/// Invalidates `captures` and fails with `error`, unless there are none.
fn refuse(captures: &[Arc<Capture>], error: Error) -> Result<()> {
    captures.iter().for_each(|capture| capture.invalidated.store(true, Ordering::Relaxed));
    if captures.is_empty() { Ok(()) } else { Err(error) }
}

impl System {
    /// Guards a call whose effect a graph could not repeat, as far as the modes of the captures ask.
    pub fn refuse_in_capture(&self) -> Result<()> {
        let restricts = |capture: &Capture| match (MODE.get(), capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread_token(),
        };
        refuse(&self.captures.matching(restricts), Error::CaptureUnsupported)
    }
}

impl Context {
    fn captures(&self) -> Vec<Arc<Capture>> {
        self.system().captures.of_streams(|stream| stream.context().id() == self.id())
    }

    /// Guards a call that would have to wait for captured work.
    pub(crate) fn refuse_in_capture(&self) -> Result<()> {
        refuse(&self.captures(), Error::CaptureUnsupported)
    }

    pub(crate) fn abandon_captures(&self) {
        self.captures().iter().for_each(|capture| drop(end(self.system(), capture)));
    }
}

/// Releases the streams of a capture, and returns where each had come to.
fn end(system: &System, capture: &Capture) -> Vec<Member> {
    system.captures.change(|all| all.retain(|other| other.id != capture.id));
    let streams = std::mem::take(&mut *capture.streams.lock());
    streams.iter().filter_map(|stream| stream.member.lock().take()).collect()
}

impl Stream {
    /// Starts to capture into `graph`, after `dependencies`.
    pub fn begin_capture(
        self: &Arc<Self>,
        graph: Arc<Graph>,
        dependencies: Vec<Edge>,
        mode: CaptureMode,
    ) -> Result<()> {
        self.context().check()?;
        if self.kind() == StreamKind::Legacy {
            return Err(Error::CaptureUnsupported);
        }
        dependencies.iter().try_for_each(|edge| graph.node(edge.node).map(drop))?;
        let mut member = self.member.lock();
        if member.is_some() {
            return Err(Error::IllegalState);
        }
        let (invalidated, streams) = (AtomicBool::new(false), Mutex::new(vec![self.clone()]));
        let capture = Arc::new(Capture { id: Id::new(), graph, mode, thread: thread_token(), invalidated, streams });
        *member = Some(Member { capture: capture.clone(), frontier: dependencies });
        self.context().system().captures.change(|all| all.push(capture));
        Ok(())
    }

    /// Ends the capture that began in this stream, and returns its graph.
    pub fn end_capture(&self) -> Result<Arc<Graph>> {
        let capture = self.member.lock().as_ref().ok_or(Error::IllegalState)?.capture.clone();
        if capture.streams.lock().first().is_none_or(|origin| origin.id() != self.id()) {
            return capture.invalidate(Error::CaptureUnmatched);
        }
        if capture.mode != CaptureMode::Relaxed && capture.thread != thread_token() {
            return capture.invalidate(Error::CaptureWrongThread);
        }
        let members = end(self.context().system(), &capture);
        capture.check()?;
        if let [origin, forks @ ..] = &members[..] {
            let joined = capture.graph.contents.lock().ancestors(&origin.frontier);
            if forks.iter().flat_map(|fork| &fork.frontier).any(|edge| !joined.contains(&edge.node)) {
                return Err(Error::CaptureUnjoined);
            }
        }
        Ok(capture.graph.clone())
    }

    /// Ends the capture that began in this stream, if one did, without a result.
    pub fn abandon_capture(&self) {
        let began_here =
            |capture: &Capture| capture.streams.lock().first().is_some_and(|origin| origin.id() == self.id());
        let system = self.context().system();
        system.captures.matching(began_here).iter().for_each(|capture| drop(end(system, capture)));
    }

    /// The captures that the legacy stream would be ordered against.
    fn implicit_captures(&self) -> Vec<Arc<Capture>> {
        let ordered =
            |other: &Stream| other.kind() == StreamKind::Blocking && other.context().id() == self.context().id();
        if self.kind() == StreamKind::Legacy {
            self.context().system().captures.of_streams(ordered)
        } else {
            Vec::new()
        }
    }

    /// Its capture, if it is in one, and the nodes that its next one will depend on.
    pub fn capture_state(&self) -> Result<Option<(Arc<Capture>, Vec<Edge>)>> {
        if !self.implicit_captures().is_empty() {
            return Err(Error::CaptureImplicit);
        }
        Ok(self.member.lock().clone().map(|member| (member.capture, member.frontier)))
    }

    /// Where it is in its capture, if it is in one. This counts as using the stream.
    #[inline]
    pub(crate) fn capturing(&self) -> Result<Option<Member>> {
        if !self.context().system().captures.any() {
            return Ok(None);
        }
        refuse(&self.implicit_captures(), Error::CaptureImplicit)?;
        let member = self.member.lock().clone();
        member.as_ref().map_or(Ok(()), |member| member.capture.check()).map(|()| member)
    }

    /// Guards a call on this stream that cannot be captured.
    pub fn refuse_in_capture(&self) -> Result<()> {
        self.capturing()?.map_or(Ok(()), |member| member.capture.invalidate(Error::CaptureUnsupported))
    }

    /// If it is capturing, adds the node that `make` gives for the graph and the dependencies, and returns true.
    #[inline]
    pub fn capture(&self, make: impl FnOnce(&Graph, &[Edge]) -> Result<Node>) -> Result<bool> {
        let Some(Member { capture, frontier }) = self.capturing()? else { return Ok(false) };
        let added = make(&capture.graph, &frontier).and_then(|node| capture.graph.add(node, &frontier));
        self.update_frontier(&[added.or_else(|error| capture.invalidate(error))?.into()], true).map(|()| true)
    }

    /// Adds to the nodes that its next one will depend on, or replaces them.
    pub fn update_frontier(&self, edges: &[Edge], replace: bool) -> Result<()> {
        let mut member = self.member.lock();
        let member = member.as_mut().ok_or(Error::IllegalState)?;
        member.capture.check()?;
        require(edges.iter().all(|edge| member.capture.graph.contents.lock().entries.contains_key(&edge.node)))?;
        if replace {
            member.frontier.clear();
        }
        member.extend(edges);
        Ok(())
    }

    /// Waits for a point in a capture, and so becomes part of that capture.
    pub(crate) fn join(self: &Arc<Self>, point: &Member) -> Result<()> {
        point.capture.check()?;
        if self.kind() == StreamKind::Legacy {
            return point.capture.invalidate(Error::CaptureImplicit);
        }
        let mut member = self.member.lock();
        match &mut *member {
            Some(own) if own.capture.id == point.capture.id => own.extend(&point.frontier),
            Some(own) => return refuse(&[own.capture.clone(), point.capture.clone()], Error::CaptureMerge),
            None => {
                let mut streams = point.capture.streams.lock();
                require(!streams.is_empty())?;
                streams.push(self.clone());
                *member = Some(point.clone());
            }
        }
        Ok(())
    }
}
