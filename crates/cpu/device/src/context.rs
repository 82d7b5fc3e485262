//! Contexts: the scope of allocations, streams, limits and sticky errors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpline_system::sync::Mutex;

use crate::graph::Attachment;
use crate::memory::{Kind, Memory, Owner, Request};
use crate::monitor::Party;
use crate::routines::{DeviceHeap, Output};
use crate::schedule::Shuffle;
use crate::stream::Schedule;
use crate::{Error, Id, Milestone, Result, Stream, StreamKind, System, require};

/// A limit that the application may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Bytes of stack for each thread of a kernel that recurses.
    Stack,
    /// Bytes of `printf` output that are held until the next synchronisation.
    PrintfBuffer,
    /// Bytes for `malloc` in kernels.
    Heap,
    /// Launches from kernels that may be outstanding.
    PendingLaunches,
    /// A hint for a GPU's cache, which is only remembered.
    FetchGranularity,
    /// Another such hint.
    PersistingCache,
}

const DEFAULT_LIMITS: [u64; 6] = [1024, 8_650_752, 8 << 20, 2048, 64, 0];
const MOST_STACK: u64 = 512 << 10;

/// A context on one device.
pub struct Context {
    id: Id,
    system: &'static System,
    device: usize,
    flags: AtomicU32,
    limits: [AtomicU64; 6],
    /// Whether `error` holds something, which is cheaper to ask.
    failed: AtomicBool,
    error: Mutex<Option<Error>>,
    pub(crate) schedule: Mutex<Schedule>,
    thread_streams: Mutex<FxHashMap<usize, Arc<Stream>>>,
    peers: Mutex<FxHashSet<Id>>,
    output: Output,
    heap: DeviceHeap,
}

impl Context {
    /// Makes a context on the device with this ordinal. It must be [`reset`](Self::reset) to free what it holds.
    pub fn new(system: &'static System, device: usize) -> Arc<Self> {
        assert!(device < system.settings().devices);
        Arc::new(Self {
            id: Id::new(),
            system,
            device,
            flags: AtomicU32::new(0),
            limits: DEFAULT_LIMITS.map(AtomicU64::new),
            failed: AtomicBool::new(false),
            error: Mutex::default(),
            schedule: Mutex::default(),
            thread_streams: Mutex::default(),
            peers: Mutex::default(),
            output: Output::default(),
            heap: DeviceHeap::default(),
        })
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The system that it is part of.
    pub fn system(&self) -> &'static System {
        self.system
    }

    /// The memory of all devices.
    pub fn memory(&self) -> &'static Arc<Memory> {
        self.system.memory()
    }

    /// The ordinal of its device.
    pub fn device(&self) -> usize {
        self.device
    }

    /// The application's flags, which are only remembered.
    pub fn flags(&self) -> u32 {
        self.flags.load(Ordering::Relaxed)
    }

    /// Replaces the application's flags.
    pub fn set_flags(&self, flags: u32) {
        self.flags.store(flags, Ordering::Relaxed);
    }

    /// The value of a limit.
    pub fn limit(&self, limit: Limit) -> u64 {
        self.limits[limit as usize].load(Ordering::Relaxed)
    }

    /// Changes a limit.
    pub fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        require(match limit {
            Limit::Stack => value <= MOST_STACK,
            Limit::Heap => !self.heap.is_in_use() || value == self.limit(limit),
            Limit::FetchGranularity => value <= 128,
            _ => true,
        })?;
        if limit == Limit::Heap && value > self.system.settings().memory {
            return Err(Error::OutOfMemory);
        }
        let value = if limit == Limit::Stack { value.next_multiple_of(16) } else { value };
        self.limits[limit as usize].store(value, Ordering::Relaxed);
        Ok(())
    }

    /// Fails if a kernel has: the error sticks until the context is reset.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.failed.load(Ordering::Acquire) { self.error.lock().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Makes `error` sticky and stops all kernels. Returns whether it is the first.
    pub(crate) fn fail(&self, error: Error) -> bool {
        let mut sticky = self.error.lock();
        let first = sticky.is_none();
        sticky.get_or_insert(error);
        self.failed.store(true, Ordering::Release);
        first
    }

    /// Describes an allocation that the application will free.
    pub fn request(&self, kind: Kind, flags: u32) -> Request {
        Request { kind, device: self.device, owner: Owner::Context(self.id), flags }
    }

    /// Describes an allocation that belongs to an object of this context.
    pub fn internal_request(&self, kind: Kind) -> Request {
        Request { kind, device: self.device, owner: Owner::Object(self.id), flags: 0 }
    }

    /// The legacy default stream.
    pub fn legacy_stream(self: &Arc<Self>) -> Arc<Stream> {
        self.schedule.lock().legacy.get_or_insert_with(|| Stream::new(self, StreamKind::Legacy, 0)).clone()
    }

    /// The calling thread's default stream.
    pub fn thread_stream(self: &Arc<Self>) -> Arc<Stream> {
        let mut streams = self.thread_streams.lock();
        streams.entry(crate::thread_token()).or_insert_with(|| Stream::new(self, StreamKind::Blocking, 0)).clone()
    }

    /// Records that this context may, or may no longer, access the memory of `peer`.
    pub fn set_peer_access(&self, peer: &Self, enabled: bool) -> Result<()> {
        let mut peers = self.peers.lock();
        match enabled {
            true if peer.device == self.device => Err(Error::PeerUnsupported),
            true => peers.insert(peer.id).then_some(()).ok_or(Error::PeerAlreadyEnabled),
            false => peers.remove(&peer.id).then_some(()).ok_or(Error::PeerNotEnabled),
        }
    }

    /// Waits for the work of all its streams.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_in_capture()?;
        self.wait()
    }

    /// As [`synchronize`](Self::synchronize), but leaves streams that are capturing alone.
    pub fn wait(&self) -> Result<()> {
        self.tails().iter().try_for_each(|tail| tail.wait())?;
        self.system.order(Party::Context(self.id), Party::Host);
        self.synchronized()
    }

    /// Milestones after all the work that its streams hold.
    pub(crate) fn tails(&self) -> SmallVec<[Arc<Milestone>; 4]> {
        self.schedule.lock().busy().iter().filter_map(|stream| stream.tail()).collect()
    }

    /// Keeps something alive until the work that its streams hold now has finished.
    pub fn keep_until_idle(&self, attachment: &Attachment) {
        self.schedule.lock().busy().iter().for_each(|stream| stream.keep(attachment));
    }

    /// Ends a successful wait: what kernels have printed appears, and so does their error.
    pub(crate) fn synchronized(&self) -> Result<()> {
        self.output.flush();
        self.system.pools().trim();
        self.check()
    }

    /// Ends a query that found work unfinished.
    pub(crate) fn not_ready(&self) -> Result<()> {
        // The caller is probably polling, on a core that a worker could use.
        Shuffle::get().inspect(|shuffle| shuffle.polled());
        std::thread::yield_now();
        self.check().and(Err(Error::NotReady))
    }

    /// Waits for its work, frees its memory and makes it as good as new.
    pub fn reset(&self) -> Result<()> {
        if self.wait() == Err(Error::NotPermitted) {
            return Err(Error::NotPermitted);
        }
        self.abandon_captures();
        *self.schedule.lock() = Schedule::default();
        self.thread_streams.lock().clear();
        self.peers.lock().clear();
        self.heap.reset();
        self.memory().free_all(self.id);
        self.limits.iter().zip(DEFAULT_LIMITS).for_each(|(limit, value)| limit.store(value, Ordering::Relaxed));
        *self.error.lock() = None;
        self.failed.store(false, Ordering::Release);
        Ok(())
    }

    pub(crate) fn output(&self) -> &Output {
        &self.output
    }

    pub(crate) fn heap(&self) -> &DeviceHeap {
        &self.heap
    }
}
