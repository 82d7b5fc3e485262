//! Counts a launch as it runs, as an observer of the interpreter.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpline_interpreter::{BlockRunner, Observer, Request, Site};
use warpline_ir::{Op, Space};
use warpline_machine::collective::lanes_where;
use warpline_machine::{Fault, Grid, Place, Routines, Runner, SHARED_WINDOW, Status};
use warpline_recording::{Counts, Launch, Record, Recorder};
use warpline_system::sync::Mutex;

use crate::kernel::Kernel;
use crate::memory::{self, Footprint};

/// A kernel as an engine.
#[derive(Clone)]
pub struct Counted {
    recorder: &'static Recorder,
    kernel: Arc<Kernel>,
    /// Its launches that are under way, by the identity of their grids.
    tallies: Arc<Mutex<FxHashMap<u64, Tally>>>,
}

impl Counted {
    pub fn new(recorder: &'static Recorder, kernel: Kernel) -> Self {
        Self { recorder, kernel: Arc::new(kernel), tallies: Arc::default() }
    }
}

impl warpline_machine::Kernel for Counted {
    fn runner(&self) -> Box<dyn Runner> {
        let (inner, (grid, place)) = (self.kernel.interpreter.block_runner(), Default::default());
        Box::new(CountedRunner { counted: self.clone(), inner, grid, place, blocks: 0 })
    }
}

/// What has been counted of one launch.
struct Tally {
    unfinished_blocks: u64,
    /// By the location of a mark, and of an access.
    visits: Vec<Visits>,
    lines: Vec<Counts>,
    read: Footprint,
    written: Footprint,
}

/// How often warps ran a block, with how many threads in all, and how often they split at its end.
#[derive(Clone, Copy, Default)]
struct Visits {
    warps: u64,
    threads: u64,
    splits: u64,
}

impl Tally {
    fn new(kernel: &Kernel, grid: &Grid) -> Self {
        Self {
            unfinished_blocks: grid.grid_dim.into_iter().map(u64::from).product(),
            visits: vec![Visits::default(); kernel.blocks.len()],
            lines: vec![Counts::default(); kernel.lines.len()],
            read: Footprint::default(),
            written: Footprint::default(),
        }
    }

    fn finish(mut self, kernel: &Kernel) -> Launch {
        for (instructions, visits) in kernel.blocks.iter().zip(self.visits) {
            for &(line, nature) in instructions {
                let counts = &mut self.lines[line];
                counts.instructions[nature.class as usize] += visits.warps;
                counts.thread_instructions += visits.threads;
                if let Some((precision, each)) = nature.flops {
                    counts.flops[precision as usize] += each * visits.threads;
                }
                if nature.is_branch {
                    counts.branches += visits.warps;
                    counts.divergent_branches += visits.splits;
                }
            }
        }
        let lines = kernel.lines.iter().copied().zip(self.lines).filter(|(_, counts)| counts.thread_instructions > 0);
        let (sectors_read, sectors_written) = (self.read.sectors(), self.written.sectors());
        Launch { symbol: kernel.symbol, sectors_read, sectors_written, lines: lines.collect() }
    }
}

struct CountedRunner {
    counted: Counted,
    inner: BlockRunner,
    grid: Grid,
    place: Place,
    /// How many it has been given.
    blocks: u64,
}

impl Runner for CountedRunner {
    fn start(&mut self, grid: &Grid, place: Place, blocks: Range<u64>) {
        (self.grid, self.place, self.blocks) = (*grid, place, blocks.end - blocks.start);
        self.inner.start(grid, place, blocks);
    }

    fn take_unstarted(&mut self) -> Range<u64> {
        let taken = self.inner.take_unstarted();
        self.blocks -= taken.end - taken.start;
        taken
    }

    unsafe fn resume(&mut self, routines: &dyn Routines) -> Result<Status, Fault> {
        // A monitored device has one worker, so nobody waits for this.
        let (Counted { recorder, kernel, tallies }, grid) = (&self.counted, &self.grid);
        let mut tallies = tallies.lock();
        let tally = tallies.entry(grid.id).or_insert_with(|| Tally::new(kernel, grid));
        let mut watch = Watch { tally, grid, window: self.place.shared_window, latest: None };
        // SAFETY: the caller's promise.
        let outcome = unsafe { self.inner.resume_observed(routines, &mut watch) };
        if outcome == Ok(Status::Done) {
            tally.unfinished_blocks -= std::mem::take(&mut self.blocks);
        }
        if (outcome.is_err() || tally.unfinished_blocks == 0)
            && let Some(tally) = tallies.remove(&grid.id).filter(|_| outcome.is_ok())
        {
            recorder.write(&Record::Counted(tally.finish(kernel)));
        }
        outcome
    }
}

struct Watch<'a> {
    tally: &'a mut Tally,
    grid: &'a Grid,
    window: u64,
    /// The last mark, if no branch has followed it.
    latest: Option<usize>,
}

impl Watch<'_> {
    /// The lanes that reach global, shared and local memory. The IR's global space also serves generic addresses.
    fn by_memory(&self, request: &Request, space: Space) -> [u32; 3] {
        let lanes = request.site.lanes;
        let within = |start: u64, size: u64| lanes & lanes_where(request.addresses, |it| it.wrapping_sub(start) < size);
        match space {
            Space::Shared => [0, lanes, 0],
            Space::Local => [0, 0, lanes],
            Space::Param => [0; 3],
            Space::Global => {
                let shared = within(self.window, SHARED_WINDOW);
                let local = within(request.stacks.first, 32 * u64::from(request.stacks.stride));
                [lanes & !(shared | local | within(self.grid.params, self.grid.param_bytes.into())), shared, local]
            }
        }
    }
}

impl Observer for Watch<'_> {
    fn fence(&mut self, site: Site) {
        if let Some(visits) = self.tally.visits.get_mut(site.location as usize) {
            visits.warps += 1;
            visits.threads += u64::from(site.lanes.count_ones());
            self.latest = Some(site.location as usize);
        }
    }

    fn branched(&mut self, lanes: u32, taking: u32) {
        if let Some(mark) = self.latest.take() {
            self.tally.visits[mark].splits += u64::from(taking != 0 && taking != lanes);
        }
    }

    fn access(&mut self, request: &mut Request) -> Result<u32, Fault> {
        let Site { op, location, lanes, .. } = request.site;
        let [global, shared, local] = op.access().map_or([0; 3], |access| self.by_memory(request, access.space));
        let Tally { lines, read, written, .. } = self.tally;
        let Some(counts) = lines.get_mut(location as usize) else { return Ok(lanes) };
        let (kind, reads, writes) = match op {
            Op::Load(_) => (0, true, false),
            Op::Store(_) => (1, false, true),
            _ => (2, true, true),
        };
        let of = |lanes| memory::Request { addresses: request.addresses, lanes, bytes: request.bytes };
        if global != 0 {
            counts.global[kind] += of(global).global(|sectors| {
                reads.then(|| read.add(sectors));
                writes.then(|| written.add(sectors));
            });
        }
        if shared != 0 {
            counts.shared[kind] += of(shared).shared(!writes);
        }
        counts.local_requests += u64::from(local != 0);
        Ok(lanes)
    }
}
