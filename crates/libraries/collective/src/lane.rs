//! Puts a rank's rounds on a stream.
//!
//! For an exchange, the stream calls the host to post it, waits for a word that the transport sets, and clears that
//! word. Nothing blocks, and a graph can replay it all. A rank's work forms one line across streams and graphs, so one
//! word and one piece of scratch memory serve all of it.
//!
//! On a CPU device, a small call that finds its streams idle starts on the calling thread, and queues only what is left.

use std::ffi::c_void;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use warpline_client::{Device, output, sys};
use warpline_support::{Task, is_allocated, launch_native, native_workers};

use crate::kernels::{self, Action, Job, Sources};
use crate::memory::Pinned;
use crate::plan::{Merge, Piece, Round, SCRATCH, SMALL, Source};
use crate::transport::{Channel, Exchange, Message, Port, Signal};
use crate::types::*;
use crate::{Result, direct};

/// How a rank's large messages reach a peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The transport carries them.
    Carried,
    /// The peer's kernels read them where they are.
    Read,
    /// Likewise, but from another GPU, to which pools and mapped memory are closed.
    ReadAcross,
}

pub struct Lane {
    port: Arc<Port>,
    routes: Vec<Route>,
    /// Whether the host may use device memory, as on a CPU device that no tool is watching.
    is_native: bool,
    signal: Pinned,
    /// The last is in use. Queued work and graphs may still name the others.
    scratch: Vec<Pinned>,
    /// Follows all work that has been queued.
    last: CUevent,
    /// Joins streams, and follows the work in the capture that `capture` names.
    link: CUevent,
    captured: CUevent,
    capture: Option<u64>,
}

/// Kernels around an exchange.
#[derive(Default)]
pub struct Step {
    before: Vec<Job>,
    exchange: Exchange,
    after: Vec<Job>,
}

/// The streams that a group's calls named for one rank. The work goes on the first.
pub struct Streams {
    all: Vec<CUstream>,
    graph: Option<CUgraph>,
    /// Whether all their work has ended, so that the calling thread may do the next.
    are_idle: bool,
}

/// Hands out scratch memory.
struct Cursor(u64);

impl Cursor {
    fn take(&mut self, bytes: u64) -> u64 {
        let start = self.0;
        self.0 += bytes.next_multiple_of(128);
        start
    }
}

impl Lane {
    pub fn new(port: Arc<Port>, routes: Vec<Route>, device: Device) -> Result<Self> {
        let mut scratch = Vec::new();
        if !device.identity()?.is_cpu() {
            // Loading and allocating may wait for streams, which could by then be waiting for this rank.
            kernels::preload()?;
            scratch.extend((routes.len() > 1).then(|| Pinned::new(SCRATCH)).transpose()?);
        }
        let signal = Pinned::new(size_of::<Signal>() as u64)?;
        // SAFETY: the memory is new, aligned and of this size.
        unsafe { (signal.address as *mut Signal).write(Signal::default()) };
        // SAFETY: the only pointer is the output.
        let event = || output(|event| unsafe { sys::cuEventCreate(event, CU_EVENT_DISABLE_TIMING.0) });
        let (last, link, captured, is_native) = (event()?, event()?, event()?, native_workers(device)? > 0);
        Ok(Self { port, routes, is_native, signal, scratch, last, link, captured, capture: None })
    }

    /// Waits for all that has been queued.
    pub fn synchronize(&self) -> Result {
        // SAFETY: the event is live.
        Ok(unsafe { sys::cuEventSynchronize(self.last) }?)
    }

    pub fn steps(&mut self, round: &Round) -> Result<[Step; 2]> {
        loop {
            let (start, room) = self.scratch.last().map_or((0, 0), |scratch| (scratch.address, scratch.bytes));
            let mut cursor = Cursor(start);
            let steps = self.lay_out(round, &mut cursor);
            if cursor.0 - start <= room {
                return Ok(steps);
            }
            self.scratch.push(Pinned::new((cursor.0 - start).next_power_of_two().max(1 << 20))?);
        }
    }

    /// The second step tells the peers whose memory was read that it is theirs again.
    fn lay_out(&self, round: &Round, scratch: &mut Cursor) -> [Step; 2] {
        let [mut step, mut release] = [(); 2].map(|()| Step::default());
        for &(peer, piece) in &round.sends {
            let by_reference = self.is_read(peer, piece.bytes);
            let is_open = match self.routes[peer] {
                Route::Read if by_reference => true,
                Route::ReadAcross if by_reference => is_open_to_peers(piece.address),
                _ => self.is_open_to_host(piece.address, piece.bytes),
            };
            let address = step.prepare(piece, is_open, scratch);
            step.exchange.sends.push(Message { peer, address, bytes: piece.bytes, by_reference });
            release.exchange.receives.extend(by_reference.then(|| Message::empty(peer)));
        }
        step.exchange.table_address =
            scratch.take(8 * round.merges.iter().map(|it| it.sources.len() as u64).sum::<u64>());
        for merge in &round.merges {
            self.merge(merge, &mut step, scratch);
        }
        let read = step.exchange.receives.iter().filter(|message| message.by_reference);
        release.exchange.sends.extend(read.map(|message| Message::empty(message.peer)));
        [step, release].map(|mut step| {
            step.exchange.channel = if round.is_point_to_point { Channel::Pairs } else { Channel::Collectives };
            step.exchange.signal = self.signal.address;
            step
        })
    }

    fn merge(&self, &Merge { action, to, bytes, ref sources }: &Merge, step: &mut Step, scratch: &mut Cursor) {
        match sources[..] {
            [Source::Own(own)] => {
                return step.after.push(Job::unary(own.scale.unwrap_or(action), to, own.address, bytes));
            }
            [Source::Peer(peer)] if !self.is_read(peer, bytes) && self.is_open_to_host(to, bytes) => {
                return step.exchange.receives.push(Message { peer, address: to, bytes, by_reference: false });
            }
            _ => {}
        }
        let entry = |step: &Step| step.exchange.table_address + 8 * step.exchange.table.len() as u64;
        let (table, failed) = (entry(step), self.signal.address + offset_of!(Signal, failed) as u64);
        for &source in sources {
            let address = match source {
                Source::Own(own) => step.prepare(own, true, scratch),
                Source::Peer(peer) => {
                    let by_reference = self.is_read(peer, bytes);
                    let address = if by_reference { entry(step) } else { scratch.take(bytes) };
                    step.exchange.receives.push(Message { peer, address, bytes, by_reference });
                    address
                }
            };
            step.exchange.table.push(address);
        }
        step.after.push(Job {
            action,
            to,
            sources: Sources { failed, table, only: 0, count: sources.len() as u64 },
            bytes,
        });
    }

    fn is_read(&self, peer: usize, bytes: u64) -> bool {
        self.routes[peer] != Route::Carried && bytes > SMALL
    }

    /// A bad pointer is left to a kernel, whose fault is an error rather than a crash.
    fn is_open_to_host(&self, address: u64, bytes: u64) -> bool {
        self.is_native && is_allocated(address, bytes)
    }

    /// Makes the first stream wait for the others, and for this rank's earlier work.
    ///
    /// # Safety
    /// Here and below, the program vouches for the streams.
    pub unsafe fn enter(&mut self, all: Vec<CUstream>, is_brief: bool) -> Result<Streams> {
        let (stream, mut status, mut id, mut graph) = (all[0], CU_STREAM_CAPTURE_STATUS_NONE, 0, CUgraph(0));
        // SAFETY: the caller's promise, and the events are live.
        unsafe {
            for &other in &all[1..] {
                sys::cuEventRecord(self.link, other)?;
                sys::cuStreamWaitEvent(stream, self.link, 0)?;
            }
            let (status, id, graph) = (&raw mut status, &raw mut id, &raw mut graph);
            sys::cuStreamGetCaptureInfo(stream, status, id, graph, null_mut(), null_mut(), null_mut())?;
        }
        let is_captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
        let (event, flags) = match is_captured {
            false => (self.last, CU_EVENT_WAIT_DEFAULT),
            true if self.capture.replace(id) == Some(id) => (self.captured, CU_EVENT_WAIT_DEFAULT),
            true => (self.last, CU_EVENT_WAIT_EXTERNAL),
        };
        // SAFETY: as above.
        unsafe { sys::cuStreamWaitEvent(stream, event, flags.0) }?;
        // SAFETY: as above.
        let has_ended = || unsafe { sys::cuEventRecord(self.last, stream).and_then(|()| sys::cuEventQuery(self.last)) };
        let are_idle = is_brief && self.is_native && !is_captured && has_ended().is_ok();
        Ok(Streams { all, graph: is_captured.then_some(graph), are_idle })
    }

    unsafe fn start(jobs: &[Job], streams: &mut Streams) -> Result {
        // SAFETY: the caller's promise, and only a native lane finds its streams idle.
        jobs.iter().try_for_each(|job| unsafe {
            streams.are_idle = streams.are_idle && direct::run(job);
            if streams.are_idle { Ok(()) } else { job.launch(streams.all[0]) }
        })
    }

    /// Queues a step up to the start of its exchange. Returns whether it has one.
    pub unsafe fn post(&self, step: &mut Step, streams: &mut Streams) -> Result<bool> {
        let stream = streams.all[0];
        // SAFETY: the caller's promise.
        unsafe { Self::start(&step.before, streams) }?;
        if step.exchange.sends.is_empty() && step.exchange.receives.is_empty() {
            return Ok(false);
        }
        if streams.are_idle {
            // SAFETY: it is the exchange's turn, and the stream will wait for it unless it has ended.
            unsafe { self.port.post(&step.exchange, true) };
            return Ok(true);
        }
        let (port, exchange) = (self.port.clone(), std::mem::take(&mut step.exchange));
        let posting = Posting { port, exchange, is_kept: streams.graph.is_some(), may_linger: self.is_native };
        let posting = Box::into_raw(Box::new(posting)).cast::<c_void>();
        // SAFETY: the posting lasts until it has run, or as long as the graph and its executables.
        unsafe {
            if let Some(graph) = streams.graph {
                let flags = CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0;
                let owner = output(|owner| sys::cuUserObjectCreate(owner, posting, Some(Posting::free), 1, flags))?;
                sys::cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE.0)?;
            }
            if self.is_native {
                launch_native(Post(posting), 1, stream)?;
            } else {
                sys::cuLaunchHostFunc(stream, Some(Posting::run), posting)?;
            }
        }
        Ok(true)
    }

    /// Queues the rest of a step.
    pub unsafe fn complete(&self, step: &Step, was_posted: bool, streams: &mut Streams) -> Result {
        let (stream, done) = (streams.all[0], self.signal.address + offset_of!(Signal, done) as u64);
        // SAFETY: the caller's promise, and the word outlasts the stream's work.
        unsafe {
            if was_posted && streams.are_idle {
                // The table means nothing after a failure, which the kernels look for.
                let signal = &*(self.signal.address as *const Signal);
                streams.are_idle =
                    signal.done.load(Ordering::Acquire) == 1 && signal.failed.load(Ordering::Relaxed) == 0;
                if streams.are_idle {
                    signal.done.store(0, Ordering::Relaxed);
                }
            }
            if was_posted && !streams.are_idle {
                sys::cuStreamWaitValue32(stream, done, 1, CU_STREAM_WAIT_VALUE_EQ.0)?;
                sys::cuStreamWriteValue32(stream, done, 0, 0)?;
            }
            Self::start(&step.after, streams)
        }
    }

    /// Makes the other streams, and this rank's later work, wait for the first stream.
    pub unsafe fn leave(&self, streams: &Streams) -> Result {
        if streams.are_idle {
            return Ok(());
        }
        let (stream, is_captured) = (streams.all[0], streams.graph.is_some());
        // SAFETY: the caller's promise, and the events are live.
        unsafe {
            if is_captured {
                sys::cuEventRecordWithFlags(self.last, stream, CU_EVENT_RECORD_EXTERNAL.0)?;
            }
            let event = if is_captured { self.captured } else { self.last };
            sys::cuEventRecord(event, stream)?;
            Ok(streams.all[1..].iter().try_for_each(|&other| sys::cuStreamWaitEvent(other, event, 0))?)
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        for event in [self.last, self.link, self.captured] {
            // SAFETY: the event is live.
            let _ = unsafe { sys::cuEventDestroy(event) };
        }
    }
}

impl Step {
    /// Where a piece can be read: in place if it `is_open` and needs no scaling, or else in scratch memory.
    fn prepare(&mut self, piece: Piece, is_open: bool, scratch: &mut Cursor) -> u64 {
        if is_open && piece.scale.is_none() {
            return piece.address;
        }
        let staged = scratch.take(piece.bytes);
        self.before.push(Job::unary(piece.scale.unwrap_or(Action::Copy), staged, piece.address, piece.bytes));
        staged
    }
}

/// Peer access covers plain allocations, which are those that have IPC handles.
fn is_open_to_peers(address: u64) -> bool {
    let attribute = CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
    // SAFETY: the attribute fits the output.
    output(|is: *mut u64| unsafe { sys::cuPointerGetAttribute(is.cast(), attribute, address) }).is_ok_and(|is| is != 0)
}

/// An exchange that a stream will start.
struct Posting {
    port: Arc<Port>,
    exchange: Exchange,
    /// Whether a graph owns it.
    is_kept: bool,
    /// Whether the posting thread may drive the network for a while, which saves waking another.
    may_linger: bool,
}

impl Posting {
    unsafe extern "C" fn run(posting: *mut c_void) {
        // SAFETY: `Lane::post` keeps the posting alive, and the stream has reached the exchange's turn.
        let _ = catch_unwind(AssertUnwindSafe(|| unsafe {
            let it = &*posting.cast::<Self>();
            it.port.post(&it.exchange, it.may_linger);
            if !it.is_kept {
                Self::free(posting);
            }
        }));
    }

    unsafe extern "C" fn free(posting: *mut c_void) {
        // SAFETY: it came from a box, and this is its last use.
        drop(unsafe { Box::from_raw(posting.cast::<Self>()) });
    }
}

#[derive(Clone, Copy)]
struct Post(*mut c_void);

impl Task for Post {
    unsafe fn run(&self, _: u64) {
        // SAFETY: as for a host function.
        unsafe { Posting::run(self.0) }
    }
}
