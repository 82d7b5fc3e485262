//! The block scheduler.
//!
//! A launch becomes one [`Share`] for each worker. Shares claim clusters in index order from one counter, in chunks
//! that grow until each takes long enough to hide the claim. Nothing else is shared until a share ends.
//!
//! A block that waits stays resident while its share starts further ones, up to what a large GPU could hold at once.
//! The lowest unfinished block is always resident, so a kernel that progresses on a GPU does here, even on one core.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use warpline_machine::{Fault, Grid, Status};

use super::resident::Resident;
use super::{Continuation, Handoff, Progress, Sequence, Shuffle, Started, Task, Worker};
use crate::monitor::Ticket;
use crate::operation::Start;
use crate::routines::{Children, Services};
use crate::{Error, Id, Launch, explain};

/// Chunks grow until they take this long.
const CHUNK_TIME: Duration = Duration::from_micros(40);
const LARGEST_CHUNK: u64 = 1024;
/// How long a share keeps its worker when other tasks are waiting for one.
const TURN: Duration = Duration::from_micros(500);
/// Programs that count on a whole grid being resident size it for their GPU; this is an H100.
const RESIDENT_MULTIPROCESSORS: u64 = 132;

/// Keeps a value that many cores write out of the cache lines of those that they only read.
#[derive(Default)]
#[repr(align(64))]
struct CacheLine<T>(T);

/// One execution of a launch.
struct Run {
    launch: Arc<Launch>,
    grid: Grid,
    clusters: u64,
    shares: u64,
    priority: i32,
    ticket: Option<Ticket>,
    then: Continuation,
    children: Children,
    next: CacheLine<AtomicU64>,
    unfinished: AtomicU64,
    /// The words through which a cooperative grid synchronises.
    workspace: [AtomicU64; 4],
}

/// Starts the blocks of `launch`.
pub fn start(launch: Arc<Launch>, start: Start) -> Started {
    let pool = &start.context.system().pool;
    let clusters = launch.clusters();
    let shares = clusters.min(launch.config().workers.map_or(pool.threads() as u64, u64::from));
    let priority = launch.config().priority.unwrap_or(start.priority);
    let mut run = Arc::new(Run {
        grid: Grid { id: Id::new().get(), ..launch.grid() },
        launch,
        clusters,
        shares,
        priority,
        ticket: start.ticket.cloned(),
        then: (start.then)(),
        children: Children::default(),
        next: CacheLine::default(),
        unfinished: AtomicU64::new(clusters),
        workspace: Default::default(),
    });
    if let Some(run) = Arc::get_mut(&mut run).filter(|run| run.launch.config().cooperative) {
        run.grid.workspace = run.workspace.as_ptr() as u64;
    }
    if let Some((monitor, ticket)) = start.context.system().monitor().zip(start.ticket) {
        monitor.launch(ticket, &run.launch, &run.grid);
    }
    let share =
        || Share { run: run.clone(), unstarted: 0..0, claimed: 0, chunk: 1, waited: false, waiting: Vec::new() };
    pool.spawn(priority, shares as usize, start.handoff, share);
    Started::Pending
}

impl Sequence for Run {
    /// Follows the last block: the launch is over when the kernels that it has launched are.
    fn resume(self: Arc<Self>, _: usize, handoff: &mut Handoff) {
        let (context, then) = (self.launch.function().context(), || self.then.clone());
        let (priority, ticket) = (self.priority, self.ticket.as_ref());
        let start = |plan| crate::graph::start(plan, Start { context, priority, ticket, then: &then, handoff });
        if self.children.take().map(start) != Some(Started::Pending) {
            then().resume(handoff);
        }
    }
}

/// One worker's part in a launch.
struct Share {
    run: Arc<Run>,
    /// Claimed clusters that have not begun.
    unstarted: Range<u64>,
    claimed: u64,
    chunk: u64,
    /// Whether a block has ever waited. Blocks that depend on their neighbours do best taken one at a time.
    waited: bool,
    waiting: Vec<Resident>,
}

impl Task for Share {
    fn run(&mut self, worker: &mut Worker) -> Progress {
        match catch_unwind(AssertUnwindSafe(|| self.work(worker))).unwrap_or(Err(Fault::Internal)) {
            Ok(Some(progress)) => return progress,
            Ok(None) => {}
            Err(fault) => self.fail(fault),
        }
        // After an error, what nobody has claimed is abandoned.
        if self.run.next.0.load(Ordering::Relaxed) < self.run.clusters {
            self.claim(self.run.clusters);
        }
        let last = self.claimed > 0 && self.run.unfinished.fetch_sub(self.claimed, Ordering::AcqRel) == self.claimed;
        Progress::Done(last.then(|| Continuation { sequence: self.run.clone(), step: 0 }))
    }
}

impl Share {
    /// Runs blocks until it has a reason to pause, or returns `None` at its end.
    fn work(&mut self, worker: &mut Worker) -> Result<Option<Progress>, Fault> {
        let run = self.run.clone();
        let launch = &*run.launch;
        let context = launch.function().context();
        let began = Instant::now();
        let mut now = began;
        while context.check().is_ok() {
            if !launch.metered(|| self.round(&run, worker))? {
                return Ok((!self.waiting.is_empty()).then_some(Progress::Stalled));
            }
            if Shuffle::get().is_some() {
                return Ok(Some(Progress::Yielded));
            }
            let before = std::mem::replace(&mut now, Instant::now());
            self.chunk = match now - before {
                _ if self.waited || launch.config().cooperative || launch.code().uses_clusters => 1,
                time if time < CHUNK_TIME => LARGEST_CHUNK.min(self.chunk * 4),
                time if time > CHUNK_TIME * 8 => self.chunk.div_ceil(2),
                _ => self.chunk,
            };
            if now - began > TURN && context.system().pool.is_contended() {
                return Ok(Some(Progress::Yielded));
            }
        }
        Ok(None)
    }

    /// Resumes the waiting clusters and starts others. Returns whether any has started or finished.
    fn round(&mut self, run: &Run, worker: &mut Worker) -> Result<bool, Fault> {
        let routines = Services::new(&run.launch, &run.children);
        // SAFETY: the launch's creator vouched for the kernel, and the run holds all that its grid points to.
        let resume = |resident: &mut Resident, worker: &mut Worker| unsafe { resident.resume(&routines, worker) };
        let (before, mut index) = (self.waiting.len(), 0);
        while let Some(resident) = self.waiting.get_mut(index) {
            match resume(resident, worker)? {
                Status::Done => worker.retire(self.waiting.remove(index)),
                Status::Waiting => index += 1,
            }
        }
        if self.waiting.len() < before {
            return Ok(true);
        }

        // Only when all residents are stuck do more join them, and then their number doubles.
        for admitted in 0..before.max(1) {
            let Some(clusters) = self.next_clusters() else { return Ok(admitted > 0) };
            let end = clusters.end;
            let mut resident = worker.admit(&run.launch, &run.grid, clusters)?;
            if resume(&mut resident, worker)? == Status::Done {
                worker.retire(resident);
                break;
            }
            self.unstarted.start = end - resident.shed_unstarted();
            self.waited = true;
            self.waiting.push(resident);
        }
        Ok(true)
    }

    /// The clusters to start next, if any may be.
    fn next_clusters(&mut self) -> Option<Range<u64>> {
        if self.unstarted.is_empty() {
            let run = &self.run;
            let left = run.clusters.checked_sub(run.next.0.load(Ordering::Relaxed)).filter(|&left| left > 0)?;
            if !self.waiting.is_empty() && self.waiting.len() as u64 >= self.residency() {
                return None;
            }
            // Chunks shrink towards the end, so that the workers finish together.
            let fair = if run.shares == 1 { left } else { left.div_ceil(2 * run.shares) };
            self.unstarted = self.claim(self.chunk.min(fair));
        }
        let clusters = self.unstarted.start..self.unstarted.end.min(self.unstarted.start + self.chunk);
        self.unstarted.start = clusters.end;
        (!clusters.is_empty()).then_some(clusters)
    }

    fn claim(&mut self, count: u64) -> Range<u64> {
        let total = self.run.clusters;
        let advance = |next: u64| (next < total).then(|| next + count.min(total - next));
        let start = self.run.next.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).unwrap_or(total);
        let count = count.min(total - start);
        self.claimed += count;
        start..start + count
    }

    /// How many clusters this share may hold at once. Equal parts also spread a cooperative grid over the workers.
    fn residency(&self) -> u64 {
        let Run { launch, clusters, shares, .. } = &*self.run;
        let blocks = RESIDENT_MULTIPROCESSORS.max(*shares) * u64::from(launch.blocks_per_multiprocessor());
        (blocks / launch.cluster_blocks()).clamp(1, *clusters).div_ceil(*shares)
    }

    fn fail(&self, fault: Fault) {
        let error = match fault {
            // An H100 reports an overflow as the access that leaves the stack.
            Fault::IllegalAddress(_) | Fault::StackOverflow => Error::IllegalAddress,
            Fault::Misaligned(_) => Error::MisalignedAddress,
            Fault::BadTarget => Error::InvalidProgramCounter,
            Fault::IllegalInstruction => Error::IllegalInstruction,
            Fault::Assertion => Error::Assert,
            Fault::Trap | Fault::Deadlock | Fault::NoAddressSpace | Fault::Internal => Error::LaunchFailed,
        };
        let function = self.run.launch.function();
        // A failed assertion has spoken for itself.
        if function.context().fail(error) && error != Error::Assert {
            explain!("kernel {} failed: {fault}", function.name());
        }
    }
}
