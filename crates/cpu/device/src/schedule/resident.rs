//! A running cluster, with what it occupies: a runner for each block, and a shared-memory window.
//!
//! In a launch without clusters, a "cluster" is one block, and its runner takes many in a row.

use std::ops::Range;

use smallvec::SmallVec;
use warpline_machine::{Fault, Grid, Place, Routines, Runner, SHARED_SPAN, SHARED_WINDOW, Status};
use warpline_system::{Access, Reservation, machine};

use super::Shuffle;
use crate::{Id, Launch};

/// How many runners and windows a worker keeps for later launches.
const KEPT: usize = 96;
/// More than any architecture's shared memory.
const SHARED_BYTES: u64 = 256 << 10;
/// Covers the engines' margin, at any page size.
const MARGIN: u64 = 64 << 10;
const _: () = assert!(MARGIN >= Place::SHARED_MARGIN as u64);
/// How often the blocks of a cluster take turns before it counts as waiting for something outside itself.
const CLUSTER_ROUNDS: usize = 64;

/// The host memory behind a cluster's shared addresses.
struct Window {
    reservation: Reservation,
    ranks: u32,
}

impl Window {
    fn new() -> Option<Self> {
        // With all 32-bit addresses reserved, a wild one faults. Under `ulimit -v` there is no room for that.
        let span = if machine::address_space_limit() == u64::MAX { 1 << 32 } else { SHARED_WINDOW };
        Some(Self { reservation: Reservation::new(span + 2 * MARGIN).ok()?, ranks: 0 })
    }

    fn address(&self) -> u64 {
        self.reservation.range().start + MARGIN
    }

    fn provide(mut self, ranks: u32) -> Option<Self> {
        while self.ranks < ranks {
            let start = self.address() + u64::from(self.ranks * SHARED_SPAN);
            self.reservation.protect(start - MARGIN..start + SHARED_BYTES, Access::ReadWrite).ok()?;
            self.ranks += 1;
        }
        Some(self)
    }
}

/// Gives the calling thread IEEE arithmetic, whatever rounding or flushing the thread that started it had chosen.
fn reset_floating_point_mode() {
    // SAFETY: this is the mode that Rust assumes.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x1f80u32, options(nostack, readonly));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("msr fpcr, xzr", options(nostack, nomem));
    }
}

/// What a worker thread keeps between tasks.
pub struct Worker {
    index: u32,
    /// Each with the identity of its executable, most recently used last.
    runners: Vec<(Id, Box<dyn Runner>)>,
    windows: Vec<Window>,
}

impl Worker {
    pub(super) fn new(index: u32) -> Self {
        reset_floating_point_mode();
        warpline_machine::trap::install();
        Self { index, runners: Vec::new(), windows: Vec::new() }
    }

    /// Starts `clusters`, of which there is only one if a cluster has several blocks.
    pub(super) fn admit(&mut self, launch: &Launch, grid: &Grid, mut clusters: Range<u64>) -> Result<Resident, Fault> {
        if let Some(shuffle) = Shuffle::get() {
            // A shuffled launch takes its clusters one at a time.
            let other = shuffle.cluster(clusters.start, launch.clusters(), launch.cluster_blocks());
            clusters = other..other + 1;
        }
        let (code, ranks) = (launch.executable(), launch.cluster_blocks() as u32);
        let window = self.windows.pop().or_else(Window::new).and_then(|window| window.provide(ranks));
        let window = window.ok_or(Fault::NoAddressSpace)?;
        let mut running = SmallVec::new();
        for rank in 0..ranks {
            let kept = self.runners.iter().rposition(|(id, _)| *id == code.id);
            let mut runner = kept.map_or_else(|| code.kernel.runner(), |index| self.runners.remove(index).1);
            let place = Place {
                shared_window: window.address(),
                shared_origin: rank * SHARED_SPAN,
                multiprocessor: self.index,
            };
            let state = launch.cluster_state_bytes();
            let state_address = window.address() + u64::from(place.shared_origin + grid.shared_bytes - state);
            // SAFETY: the block's shared memory is mapped, and nothing is running in the window.
            unsafe { std::ptr::write_bytes(state_address as *mut u8, 0, state as usize) };
            let first = if ranks == 1 { clusters.start } else { block_of(grid, clusters.start, rank) };
            runner.start(grid, place, first..first + (clusters.end - clusters.start));
            running.push(runner);
        }
        let count = clusters.end - clusters.start;
        Ok(Resident { executable: code.id, clusters: count, running, window })
    }

    fn keep(&mut self, executable: Id, runner: Box<dyn Runner>) {
        if self.runners.len() == KEPT {
            self.runners.remove(0);
        }
        self.runners.push((executable, runner));
    }

    /// Takes back what a finished cluster occupied.
    pub(super) fn retire(&mut self, resident: Resident) {
        if self.windows.len() < KEPT {
            self.windows.push(resident.window);
        }
    }
}

/// The index in the grid, x fastest, of the block with `rank` in `cluster`.
fn block_of(grid: &Grid, mut cluster: u64, rank: u32) -> u64 {
    let (mut block, mut stride, mut rank) = (0, 1, u64::from(rank));
    for (blocks, size) in grid.grid_dim.map(u64::from).into_iter().zip(grid.cluster_dim.map(u64::from)) {
        block += (cluster % (blocks / size) * size + rank % size) * stride;
        (cluster, rank, stride) = (cluster / (blocks / size), rank / size, stride * blocks);
    }
    block
}

/// Clusters that have been started.
pub struct Resident {
    executable: Id,
    /// How many it has to run.
    clusters: u64,
    running: SmallVec<[Box<dyn Runner>; 1]>,
    window: Window,
}

impl Resident {
    /// Runs its blocks until all are done or it has to wait.
    ///
    /// # Safety
    /// As for [`Runner::resume`].
    pub unsafe fn resume(&mut self, routines: &dyn Routines, worker: &mut Worker) -> Result<Status, Fault> {
        for _ in 0..if self.running.len() > 1 { CLUSTER_ROUNDS } else { 1 } {
            let mut index = 0;
            while index < self.running.len() {
                // SAFETY: the caller's promise.
                match unsafe { self.running[index].resume(routines) }? {
                    Status::Done => worker.keep(self.executable, self.running.remove(index)),
                    Status::Waiting => index += 1,
                }
            }
            if self.running.is_empty() {
                return Ok(Status::Done);
            }
        }
        Ok(Status::Waiting)
    }

    /// Gives up the blocks that it has not begun, and returns how many those are. They are the last of its range.
    pub fn shed_unstarted(&mut self) -> u64 {
        if self.clusters == 1 {
            return 0;
        }
        let unstarted = self.running[0].take_unstarted();
        let count = unstarted.end.saturating_sub(unstarted.start);
        self.clusters -= count;
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_tile_the_grid() {
        let grid = Grid { grid_dim: [4, 6, 2], cluster_dim: [2, 3, 1], ..Grid::default() };
        let blocks = |cluster| (0..6).map(move |rank| block_of(&grid, cluster, rank));
        assert_eq!(blocks(3).collect::<Vec<_>>(), [14, 15, 18, 19, 22, 23]);
        let mut all: Vec<_> = (0..8).flat_map(blocks).collect();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..48));
    }
}
