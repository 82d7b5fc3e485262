//! Graphs: operations with dependencies, described once and run many times.
//!
//! A [`Graph`] can be edited, by hand or by capturing streams. An [`Executable`] is a snapshot of one, in a form that
//! is quick to run.

mod capture;
mod executable;
mod plan;
mod run;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub use capture::{Capture, CaptureMode, exchange_capture_mode};
pub(crate) use capture::{Captures, Member};
pub use executable::{Executable, Mismatch, UpdateError};
pub use plan::Plan;
pub(crate) use run::start;
use rustc_hash::FxHashSet;
use warpline_system::sync::Mutex;

use crate::memory::{Buffer, GraphMemory, Kind};
use crate::{Context, Error, Event, Id, Operation, Result, System, Word, require};

/// The deepest that graphs may be nested in one another.
const MOST_NESTED: usize = 64;

/// Something that the layer above attaches, and that lives as long as what it is attached to.
pub type Attachment = Arc<dyn Any + Send + Sync>;

/// What a node does. `Body` is the form of the graphs inside it.
#[derive(Clone)]
pub enum Work<Body = Arc<Graph>> {
    /// Nothing: it only orders other nodes.
    Empty,
    /// What a stream could do.
    Operation(Operation),
    /// Several operations on words, in order.
    Batch(Arc<Plan>),
    /// A whole graph.
    Child(Body),
    /// Records an event.
    Record(Arc<Event>),
    /// Waits for an event.
    Wait(Arc<Event>),
    /// Begins the life of an allocation.
    Allocate(Arc<GraphMemory>),
    /// Ends the life of an allocation.
    Free(Arc<GraphMemory>),
    /// Runs graphs as a condition says.
    Conditional(Arc<Condition>, Branching, Vec<Body>),
}

impl<Body> Work<Body> {
    /// The graphs inside it.
    pub fn bodies(&self) -> &[Body] {
        match self {
            Self::Child(body) => std::slice::from_ref(body),
            Self::Conditional(_, _, bodies) => bodies,
            _ => &[],
        }
    }

    /// Whether both are of one type of node.
    pub fn is_like<Other>(&self, other: &Work<Other>) -> bool {
        match (self, other) {
            (Self::Operation(one), Work::Operation(other)) => {
                std::mem::discriminant(one) == std::mem::discriminant(other)
            }
            _ => matches!(
                (self, other),
                (Self::Empty, Work::Empty)
                    | (Self::Batch(_), Work::Batch(_))
                    | (Self::Child(_), Work::Child(_))
                    | (Self::Record(_), Work::Record(_))
                    | (Self::Wait(_), Work::Wait(_))
                    | (Self::Allocate(_), Work::Allocate(_))
                    | (Self::Free(_), Work::Free(_))
                    | (Self::Conditional(..), Work::Conditional(..))
            ),
        }
    }

    fn map<New>(&self, mut convert: impl FnMut(&Body) -> Result<New>) -> Result<Work<New>> {
        Ok(match self {
            Self::Empty => Work::Empty,
            Self::Operation(operation) => Work::Operation(operation.clone()),
            Self::Batch(batch) => Work::Batch(batch.clone()),
            Self::Child(body) => Work::Child(convert(body)?),
            Self::Record(event) => Work::Record(event.clone()),
            Self::Wait(event) => Work::Wait(event.clone()),
            Self::Allocate(memory) => Work::Allocate(memory.clone()),
            Self::Free(memory) => Work::Free(memory.clone()),
            Self::Conditional(condition, branching, bodies) => {
                Work::Conditional(condition.clone(), *branching, bodies.iter().map(convert).collect::<Result<_>>()?)
            }
        })
    }
}

/// How a conditional node uses its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branching {
    /// The first body if it is not zero, else the second if there is one.
    If,
    /// The body, for as long as it is not zero.
    While,
    /// The body with its number, if there is one.
    Switch,
}

/// A word that kernels set and a conditional node reads.
pub struct Condition {
    storage: Buffer,
    /// What it is set to whenever its graph starts.
    initial: Option<u32>,
}

impl Condition {
    /// Its address, by which kernels know it.
    pub fn address(&self) -> u64 {
        self.storage.address()
    }

    fn word(&self) -> Word {
        Word::of(&self.storage, 0, false)
    }
}

/// One end of a dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The node at that end.
    pub node: Id,
    /// How a GPU may relax it, which is only remembered: waiting for the whole node is always right.
    pub data: [u8; 3],
}

impl From<Id> for Edge {
    fn from(node: Id) -> Self {
        Self { node, data: [0; 3] }
    }
}

/// A node of a graph.
#[derive(Clone)]
pub struct Node {
    /// What it does.
    pub work: Work,
    /// How the application described it, where `work` does not say.
    pub description: Option<Attachment>,
}

impl From<Work> for Node {
    fn from(work: Work) -> Self {
        Self { work, description: None }
    }
}

#[derive(Clone)]
struct Entry {
    node: Node,
    dependencies: Vec<Edge>,
    dependents: Vec<Edge>,
}

#[derive(Default)]
struct Contents {
    /// In the order of their creation.
    entries: BTreeMap<Id, Entry>,
    /// For a copy, its node for each of the original's.
    copies: BTreeMap<Id, Id>,
    conditions: Vec<Arc<Condition>>,
    /// Each with a count of references.
    kept: BTreeMap<Id, (Attachment, u64)>,
    /// Memory that the graph allocates and frees, with the node that frees it.
    spare: Vec<(Id, Arc<GraphMemory>)>,
}

impl Contents {
    fn entry(&mut self, id: Id) -> Result<&mut Entry> {
        self.entries.get_mut(&id).ok_or(Error::InvalidValue)
    }

    /// These nodes and all that they depend on.
    fn ancestors(&self, nodes: &[Edge]) -> FxHashSet<Id> {
        let (mut found, mut pending) = (FxHashSet::default(), nodes.to_vec());
        while let Some(Edge { node, .. }) = pending.pop() {
            if let Some(entry) = self.entries.get(&node).filter(|_| found.insert(node)) {
                pending.extend(&entry.dependencies);
            }
        }
        found
    }
}

/// A graph that can be edited.
pub struct Graph {
    id: Id,
    /// How many graphs it is inside.
    depth: usize,
    parent: Weak<Self>,
    contents: Mutex<Contents>,
}

impl Graph {
    /// Makes an empty graph.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { id: Id::new(), depth: 0, parent: Weak::new(), contents: Mutex::default() })
    }

    /// Makes an empty graph for a node of this one.
    pub fn new_body(self: &Arc<Self>) -> Result<Arc<Self>> {
        require(self.depth < MOST_NESTED)?;
        Ok(Arc::new(Self {
            id: Id::new(),
            depth: self.depth + 1,
            parent: Arc::downgrade(self),
            contents: Mutex::default(),
        }))
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Whether it belongs to a node of another graph.
    pub fn is_body(&self) -> bool {
        self.depth > 0
    }

    /// Adds a node that runs after `dependencies`.
    pub fn add(&self, node: Node, dependencies: &[Edge]) -> Result<Id> {
        let mut contents = self.contents.lock();
        let mut seen = FxHashSet::default();
        require(dependencies.iter().all(|edge| contents.entries.contains_key(&edge.node) && seen.insert(edge.node)))?;
        let id = Id::new();
        if let Work::Free(memory) = &node.work {
            require(!contents.spare.iter().any(|(_, freed)| Arc::ptr_eq(freed, memory)))?;
            contents.spare.push((id, memory.clone()));
        }
        for edge in dependencies {
            contents.entry(edge.node)?.dependents.push(Edge { node: id, ..*edge });
        }
        contents.entries.insert(id, Entry { node, dependencies: dependencies.to_vec(), dependents: Vec::new() });
        Ok(id)
    }

    /// Memory for a node that will allocate after `dependencies`: some that those have freed, if it fits.
    pub fn memory(
        &self,
        system: &'static System,
        device: usize,
        size: u64,
        dependencies: &[Edge],
    ) -> Result<Arc<GraphMemory>> {
        let mut contents = self.contents.lock();
        let fits = |memory: &GraphMemory| {
            memory.device() == device && (size..=size.saturating_mul(2)).contains(&memory.size())
        };
        if contents.spare.iter().any(|(_, memory)| fits(memory)) {
            let before = contents.ancestors(dependencies);
            if let Some(index) = contents.spare.iter().position(|(free, memory)| fits(memory) && before.contains(free))
            {
                return Ok(contents.spare.swap_remove(index).1);
            }
        }
        system.pools().graph_memory(device, size)
    }

    /// Removes a node with its edges, and returns it.
    pub fn remove(&self, id: Id) -> Result<Node> {
        let mut contents = self.contents.lock();
        require(!matches!(contents.entry(id)?.node.work, Work::Allocate(_) | Work::Free(_)))?;
        let entry = contents.entries.remove(&id).ok_or(Error::InvalidValue)?;
        for edge in entry.dependencies.iter().chain(&entry.dependents) {
            let Ok(other) = contents.entry(edge.node) else { continue };
            other.dependencies.retain(|edge| edge.node != id);
            other.dependents.retain(|edge| edge.node != id);
        }
        Ok(entry.node)
    }

    /// Makes `to` depend on `from`. A cycle is found only when the graph is instantiated.
    pub fn connect(&self, from: Edge, to: Id) -> Result<()> {
        let mut contents = self.contents.lock();
        contents.entry(from.node)?;
        let dependencies = &mut contents.entry(to)?.dependencies;
        require(from.node != to && dependencies.iter().all(|edge| edge.node != from.node))?;
        dependencies.push(from);
        contents.entry(from.node)?.dependents.push(Edge { node: to, ..from });
        Ok(())
    }

    /// Undoes [`connect`](Self::connect).
    pub fn disconnect(&self, from: Edge, to: Id) -> Result<()> {
        let mut contents = self.contents.lock();
        let dependencies = &mut contents.entry(to)?.dependencies;
        dependencies.remove(dependencies.iter().position(|&edge| edge == from).ok_or(Error::InvalidValue)?);
        contents.entry(from.node)?.dependents.retain(|edge| edge.node != to);
        Ok(())
    }

    /// Its nodes, oldest first.
    pub fn nodes(&self) -> Vec<Id> {
        self.contents.lock().entries.keys().copied().collect()
    }

    /// One of its nodes.
    pub fn node(&self, id: Id) -> Result<Node> {
        Ok(self.contents.lock().entry(id)?.node.clone())
    }

    /// Replaces a node with another of its type, and returns the old one.
    pub fn replace(&self, id: Id, node: Node) -> Result<Node> {
        let mut contents = self.contents.lock();
        let old = &mut contents.entry(id)?.node;
        require(old.work.is_like(&node.work)).map(|()| std::mem::replace(old, node))
    }

    /// What a node runs after.
    pub fn dependencies(&self, id: Id) -> Result<Vec<Edge>> {
        Ok(self.contents.lock().entry(id)?.dependencies.clone())
    }

    /// What runs after a node.
    pub fn dependents(&self, id: Id) -> Result<Vec<Edge>> {
        Ok(self.contents.lock().entry(id)?.dependents.clone())
    }

    /// A copy that stands alone, or that is for a node of `parent`. CUDA copies no memory or conditional nodes.
    pub fn duplicate(&self, parent: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        let copy = parent.map_or_else(|| Ok(Self::new()), Self::new_body)?;
        let (entries, kept) = {
            let contents = self.contents.lock();
            (contents.entries.clone(), contents.kept.clone())
        };
        let copies: BTreeMap<_, _> = entries.keys().map(|&id| (id, Id::new())).collect();
        let duplicate = |(id, mut entry): (Id, Entry)| {
            if matches!(entry.node.work, Work::Allocate(_) | Work::Free(_) | Work::Conditional(..)) {
                return Err(Error::NotSupported);
            }
            entry.node.work = entry.node.work.map(|body| body.duplicate(Some(&copy)))?;
            entry.dependencies.iter_mut().chain(&mut entry.dependents).for_each(|edge| edge.node = copies[&edge.node]);
            Ok((copies[&id], entry))
        };
        let entries = entries.into_iter().map(duplicate).collect::<Result<_>>()?;
        *copy.contents.lock() = Contents { entries, copies, kept, ..Contents::default() };
        Ok(copy)
    }

    /// Its node that is a copy of `original`.
    pub fn copy_of(&self, original: Id) -> Result<Id> {
        let contents = self.contents.lock();
        contents
            .copies
            .get(&original)
            .copied()
            .filter(|id| contents.entries.contains_key(id))
            .ok_or(Error::InvalidValue)
    }

    /// Makes a condition for one of its nodes. With an `initial` value, every launch resets it.
    pub fn new_condition(&self, context: &Context, initial: Option<u32>) -> Result<Arc<Condition>> {
        let storage = Buffer::zeroed(context.memory(), 4, context.internal_request(Kind::Device))?;
        Ok(self.contents.lock().conditions.push_mut(Arc::new(Condition { storage, initial })).clone())
    }

    /// The condition with this address. It was made for this graph, or for one that this is inside.
    pub fn condition(&self, address: u64) -> Result<Arc<Condition>> {
        let own = self.contents.lock().conditions.iter().find(|condition| condition.address() == address).cloned();
        own.map_or_else(|| self.parent.upgrade().ok_or(Error::InvalidValue)?.condition(address), Ok)
    }

    /// Takes references to an object, which then lives as long as the graph and whatever is made from it.
    pub fn keep(&self, id: Id, object: Attachment, count: u64) {
        self.contents.lock().kept.entry(id).or_insert((object, 0)).1 += count;
    }

    /// Gives up references that [`keep`](Self::keep) took.
    pub fn release(&self, id: Id, count: u64) -> Result<()> {
        let mut contents = self.contents.lock();
        let (_, held) = contents.kept.get_mut(&id).ok_or(Error::InvalidValue)?;
        *held = held.checked_sub(count).ok_or(Error::InvalidValue)?;
        if *held == 0 {
            contents.kept.remove(&id);
        }
        Ok(())
    }
}
