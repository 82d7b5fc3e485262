//! Stream-ordered allocation, from pools and in graphs.
//!
//! Memory is handed out when it is asked for. Stream order decides only when freed memory may be used again: at once
//! by the stream that freed it, and by others when that stream has got there.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use warpline_system::sync::Mutex;

use super::{ALIGNMENT, Buffer, Kind, Memory, Owner, Request};
use crate::graph::Work;
use crate::monitor::Notice;
use crate::schedule::Milestone;
use crate::{Error, Id, Operation, Result, Stream, require};

/// How many freed blocks of a fitting size an allocation looks at before it takes new memory.
const CANDIDATES: usize = 32;
/// Under a monitor a pool reuses nothing until it holds this much freed memory, so that stale pointers show.
const MONITORED_SLACK: u64 = 1 << 30;

/// A number of bytes, with the most that it has been.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauge {
    /// Its value now.
    pub current: u64,
    /// Its highest value since that was last reset.
    pub highest: u64,
}

impl Gauge {
    fn add(&mut self, bytes: u64) {
        self.current += bytes;
        self.highest = self.highest.max(self.current);
    }
}

/// What a pool holds, and what it may keep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The memory of its live allocations.
    pub used: Gauge,
    /// That, and the freed memory that it keeps.
    pub reserved: Gauge,
    /// How much may stay reserved after a synchronisation.
    pub threshold: u64,
}

struct Freed {
    buffer: Buffer,
    stream: Option<Id>,
    after: Option<Arc<Milestone>>,
}

impl Freed {
    fn is_idle(&self) -> bool {
        self.after.as_ref().is_none_or(|milestone| milestone.is_reached())
    }
}

#[derive(Default)]
struct State {
    usage: Usage,
    /// By size, then address.
    freed: BTreeMap<(u64, u64), Freed>,
}

/// A pool.
pub struct Pool {
    id: Id,
    request: Request,
    capacity: u64,
    state: Mutex<State>,
}

impl Pool {
    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The ordinal of its device.
    pub fn device(&self) -> usize {
        self.request.device
    }

    /// Reads or changes its figures.
    pub fn usage<T>(&self, access: impl FnOnce(&mut Usage) -> T) -> T {
        access(&mut self.state.lock().usage)
    }

    /// Gives idle memory back until no more than `keep` bytes are reserved. Returns whether it reached that.
    pub fn trim(&self, keep: u64) -> bool {
        let State { usage, freed } = &mut *self.state.lock();
        if usage.reserved.current > keep {
            freed.retain(|&(size, _), block| {
                let stays = usage.reserved.current <= keep || !block.is_idle();
                usage.reserved.current -= if stays { 0 } else { size };
                stays
            });
        }
        usage.reserved.current <= keep || freed.is_empty()
    }

    fn take(&self, memory: &Arc<Memory>, size: u64, stream: &Stream) -> Result<Buffer> {
        let State { usage, freed } = &mut *self.state.lock();
        let mut fitting = freed.range((size, 0)..(size.saturating_add(size / 4 + 1), 0)).take(CANDIDATES);
        let found =
            fitting.find(|(_, block)| block.stream == Some(stream.id()) || block.is_idle()).map(|(&key, _)| key);
        let has_room =
            usage.reserved.current.saturating_add(size) <= self.capacity.min(usage.used.current + MONITORED_SLACK);
        let found = found.filter(|_| memory.monitor.is_none() || !has_room);
        let buffer = match found.and_then(|key| freed.remove(&key)) {
            Some(block) => block.buffer,
            None if usage.reserved.current.saturating_add(size) > self.capacity => return Err(Error::OutOfMemory),
            None => Buffer::new(memory, size, self.request).inspect(|_| usage.reserved.add(size))?,
        };
        usage.used.add(buffer.size());
        Ok(buffer)
    }
}

/// The memory of a graph's allocation node. Its address is fixed when the node is made.
pub struct GraphMemory {
    buffer: Buffer,
    device: usize,
    pools: &'static Pools,
    /// Whether it counts in its device's figures, as it does from a launch until a trim.
    counted: AtomicBool,
}

impl GraphMemory {
    /// Its address.
    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    /// Its size.
    pub fn size(&self) -> u64 {
        self.buffer.size()
    }

    /// The ordinal of its device.
    pub fn device(&self) -> usize {
        self.device
    }

    pub(crate) fn is_live(&self) -> bool {
        self.pools.live.lock().contains_key(&self.address())
    }

    fn uncount(&self) {
        if self.counted.swap(false, Ordering::Relaxed) {
            self.pools.graph_usage(self.device, |gauge| gauge.current -= self.size());
        }
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.uncount();
        self.pools.in_graphs.lock().remove(&self.address());
    }
}

enum Live {
    Pooled(Arc<Pool>, Buffer),
    Graph(Arc<GraphMemory>),
}

/// All pools, and all stream-ordered allocations.
pub struct Pools {
    memory: Arc<Memory>,
    pools: Mutex<Vec<Arc<Pool>>>,
    /// Whether some pool may hold more than its threshold.
    untrimmed: AtomicBool,
    live: Mutex<BTreeMap<u64, Live>>,
    in_graphs: Mutex<BTreeMap<u64, Weak<GraphMemory>>>,
    graph_usage: Mutex<BTreeMap<usize, Gauge>>,
}

impl Pools {
    pub(crate) fn new(memory: Arc<Memory>) -> Self {
        let (pools, untrimmed, live, in_graphs, graph_usage) = Default::default();
        Self { memory, pools, untrimmed, live, in_graphs, graph_usage }
    }

    /// Makes a pool that reserves at most `capacity` bytes. It lasts while anything refers to it or it holds memory.
    pub fn create(&self, kind: Kind, device: usize, capacity: u64) -> Arc<Pool> {
        let id = Id::new();
        let request = Request { kind, device, owner: Owner::Pool(Some(id)), flags: 0 };
        self.pools.lock().push_mut(Arc::new(Pool { id, request, capacity, state: Mutex::default() })).clone()
    }

    /// Trims each pool to its threshold, as happens whenever the host has waited for the device.
    pub(crate) fn trim(&self) {
        if self.untrimmed.load(Ordering::Relaxed) && self.untrimmed.swap(false, Ordering::Relaxed) {
            self.pools.lock().retain(|pool| {
                let abandoned = Arc::strong_count(pool) == 1;
                let trimmed = pool.trim(if abandoned { 0 } else { pool.usage(|usage| usage.threshold) });
                self.untrimmed.fetch_or(!trimmed, Ordering::Relaxed);
                !(abandoned && trimmed)
            });
        }
    }

    /// Notes that a threshold has changed, or a pool has been given up.
    pub fn reconsider(&self) {
        self.untrimmed.store(true, Ordering::Relaxed);
    }

    /// Tries `allocate`, and again with all idle memory given back if memory has run out.
    pub fn with_room<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error != Error::OutOfMemory {
                return Err(error);
            }
            self.pools.lock().iter().for_each(|pool| _ = pool.trim(0));
            allocate()
        })
    }

    /// Allocates from `pool` for use in the order of `stream`.
    pub fn allocate(&self, pool: &Arc<Pool>, size: u64, stream: &Arc<Stream>) -> Result<u64> {
        let (context, mut address) = (stream.context(), 0);
        context.check()?;
        let captured = size == 0
            || stream.capture(|graph, before| {
                let memory = graph.memory(context.system(), pool.device(), size, before)?;
                address = memory.address();
                Ok(Work::Allocate(memory).into())
            })?;
        if !captured {
            let rounded = size.checked_next_multiple_of(ALIGNMENT).ok_or(Error::OutOfMemory)?;
            let buffer = self.with_room(|| pool.take(&self.memory, rounded, stream))?;
            address = buffer.address();
            self.memory.monitor.inspect(|_| stream.enqueue(Operation::Lend(address..address + size)));
            self.live.lock().insert(address, Live::Pooled(pool.clone(), buffer));
        }
        Ok(address)
    }

    /// Frees an allocation of any kind in the order of `stream`.
    pub fn free(&self, address: u64, stream: &Arc<Stream>) -> Result<()> {
        stream.context().check()?;
        if address == 0 || stream.capture(|_, _| Ok(Work::Free(self.find_graph_memory(address)?).into()))? {
            return Ok(());
        }
        let allocation = self.memory.find(address).filter(|found| found.base == address).ok_or(Error::InvalidValue)?;
        if let Owner::Pool(_) = allocation.owner {
            return self.release(address, Some(stream));
        }
        require(matches!(allocation.owner, Owner::Context(_) | Owner::Import(None)) && !allocation.kind.is_host())?;
        self.memory.monitor.inspect(|_| stream.enqueue(Operation::Return(address)));
        stream.submit(Operation::Keep(Arc::new(Buffer { memory: self.memory.clone(), allocation })))
    }

    /// Ends a stream-ordered allocation: after the work that `stream` holds, or else at once.
    pub fn release(&self, address: u64, stream: Option<&Arc<Stream>>) -> Result<()> {
        let live = self.live.lock().remove(&address).ok_or(Error::InvalidValue)?;
        match (self.memory.monitor, stream) {
            (Some(_), Some(stream)) => stream.enqueue(Operation::Return(address)),
            (Some(monitor), None) => _ = self.memory.find(address).inspect(|it| monitor.notice(Notice::Freed(it))),
            (None, _) => {}
        }
        match (live, stream) {
            (Live::Pooled(pool, buffer), _) => {
                let after = stream.map(|stream| {
                    let milestone = Milestone::new();
                    stream.enqueue(Operation::Reach(milestone.clone()));
                    milestone
                });
                let mut state = pool.state.lock();
                state.usage.used.current -= buffer.size();
                state.freed.insert((buffer.size(), address), Freed { buffer, stream: stream.map(|it| it.id()), after });
                self.reconsider();
            }
            (Live::Graph(memory), Some(stream)) => stream.enqueue(Operation::Keep(memory)),
            (Live::Graph(_), None) => {}
        }
        Ok(())
    }

    pub(crate) fn graph_memory(&'static self, device: usize, size: u64) -> Result<Arc<GraphMemory>> {
        let request = Request { kind: Kind::Device, device, owner: Owner::Pool(None), flags: 0 };
        let buffer = self.with_room(|| Buffer::new(&self.memory, size, request))?;
        let memory = Arc::new(GraphMemory { buffer, device, pools: self, counted: AtomicBool::new(false) });
        self.in_graphs.lock().insert(memory.address(), Arc::downgrade(&memory));
        Ok(memory)
    }

    /// The memory of the allocation node with this address.
    pub fn find_graph_memory(&self, address: u64) -> Result<Arc<GraphMemory>> {
        self.in_graphs.lock().get(&address).and_then(Weak::upgrade).ok_or(Error::InvalidValue)
    }

    /// Begins the life of a graph's allocation, which may outlast the graph.
    pub(crate) fn begin(&self, memory: &Arc<GraphMemory>) {
        if !memory.counted.swap(true, Ordering::Relaxed) {
            self.graph_usage(memory.device, |gauge| gauge.add(memory.size()));
        }
        self.live.lock().insert(memory.address(), Live::Graph(memory.clone()));
    }

    /// Ends it at a graph's node.
    pub(crate) fn end(&self, memory: &GraphMemory) -> Result<()> {
        let live = self.live.lock().remove(&memory.address());
        require(live.is_some())
    }

    /// Reads or changes how much memory the launched graphs of a device have.
    pub fn graph_usage<T>(&self, device: usize, access: impl FnOnce(&mut Gauge) -> T) -> T {
        access(self.graph_usage.lock().entry(device).or_default())
    }

    /// Gives back the pages of graph allocations on `device` that are not live. No graph may be running there.
    pub fn trim_graph_memory(&self, device: usize) {
        let all: Vec<_> = self.in_graphs.lock().values().filter_map(Weak::upgrade).collect();
        for memory in all.iter().filter(|memory| memory.device == device && !memory.is_live()) {
            memory.uncount();
            self.memory.heap.discard(memory.address()..memory.address() + memory.size());
        }
    }
}
