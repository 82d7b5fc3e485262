//! Decides how a kernel will run: how wide, and how its threads wait for each other.

mod cost;
mod locals;
mod regions;
mod specialize;
mod waits;

use cranelift_entity::EntitySet;
use warpline_ir::passes::{self, TooLarge};
use warpline_ir::{BarrierOp, Block, Effect, End, Function, Op, Order, Program, Routines, Space, WARP_SIZE};
use warpline_jit::protocol::{Job, Schedule};

pub use regions::{Region, Slot};

use crate::lanes::Group;

/// Beyond this many instructions, compiling would take longer than anyone waits.
const MAX_INSTRUCTIONS: usize = 200_000;

/// A kernel, ready to be emitted.
pub struct Plan {
    pub group: Group,
    pub schedule: Schedule,
    /// The code from the start and from each barrier to the next; or, unless fused, all of it.
    pub regions: Vec<Region>,
    /// The latches of the loops that may wait for another thread.
    pub polls: EntitySet<Block>,
    /// The blocks that a warp may run after it has been split.
    pub in_parts: EntitySet<Block>,
    /// The size of all stacks of a block.
    pub local_bytes: u32,
}

impl Plan {
    /// Plans the fastest schedule that is sure to be right, and no faster than the job allows.
    pub fn new(program: &Program, job: &Job) -> Result<Self, TooLarge> {
        let routines = &program.routines;
        let mut function = passes::inline(program, MAX_INSTRUCTIONS)?;
        specialize::specialize(&mut function, job.block);
        passes::optimize_function(&mut function, routines);
        let threads = job.block.iter().product();

        let warp =
            Self::resumable(&function, routines, Group { width: WARP_SIZE as u32, threads }, job.options.schedule);
        if job.options.schedule > Schedule::Fused || !warp.polls.is_empty() || !has_plain_barriers(&function, threads) {
            return Ok(warp);
        }
        let widths = match job.options.width {
            _ if needs_whole_warps(&function, routines) => vec![WARP_SIZE as u32],
            Some(width) => vec![width],
            None => cost::candidate_widths(&function, threads),
        };
        let plans = widths.into_iter().filter_map(|width| Self::fused(&function, routines, Group { width, threads }));
        Ok(plans.min_by_key(|plan| cost::estimate(plan, job.target)).unwrap_or(warp))
    }

    /// One state machine for each warp, which serves any kernel.
    fn resumable(function: &Function, routines: &Routines, group: Group, at_least: Schedule) -> Self {
        let (mut function, local_bytes) = locals::place(function, routines, group, true);
        passes::normalize_loops(&mut function);
        let region = Region::whole(function, group);
        let polls = waits::polling_latches(&region, routines);
        let mut in_parts = waits::blocks_after_splits(&region, &polls);
        in_parts.extend(region.function.blocks.keys().filter(|_| at_least == Schedule::Splittable));
        let schedule = if in_parts.iter().next().is_some() { Schedule::Splittable } else { Schedule::Resumable };
        Self { group, schedule, regions: vec![region], polls, in_parts, local_bytes }
    }

    /// Plain loops over the groups between barriers, if a group always waits in one place.
    fn fused(function: &Function, routines: &Routines, group: Group) -> Option<Self> {
        let has_barriers = function.insts().any(|inst| matches!(inst.op, Op::Barrier(_)));
        let (function, local_bytes) = locals::place(function, routines, group, has_barriers);
        let regions = regions::split(function, routines, group)?;
        let is_safe =
            regions.iter().all(|region| region.stops_together() && waits::crossing_collectives(region).is_empty());
        is_safe.then(|| Self {
            group,
            schedule: Schedule::Fused,
            regions,
            polls: EntitySet::new(),
            in_parts: EntitySet::new(),
            local_bytes,
        })
    }
}

/// Whether every barrier makes the whole block wait, and warps stop nowhere else.
fn has_plain_barriers(function: &Function, threads: u32) -> bool {
    let definitions = warpline_ir::analysis::Definitions::new(function);
    function.insts().all(|inst| match inst.op {
        Op::Barrier(BarrierOp::Arrive) | Op::Yield => false,
        Op::Barrier(_) => {
            definitions.constant(inst.args[0]).is_some_and(|id| id < 16)
                && definitions.constant(inst.args[1]).is_some_and(|count| count == 0 || count == threads.into())
        }
        _ => true,
    })
}

/// Whether anyone can tell if the 32 lanes of a warp run in step: the kernel, or the reader of what it prints.
fn needs_whole_warps(function: &Function, routines: &Routines) -> bool {
    function.blocks.values().any(|block| {
        block.insts.iter().any(|inst| match inst.op {
            Op::Warp(_) | Op::ActiveMask => true,
            Op::Native(routine) => {
                routines[routine].collective
                    || routines[routine].effect != Effect::None && !matches!(block.end, End::Trap(_))
            }
            op => op.access().is_some_and(|access| access.order == Order::Volatile && access.space != Space::Local),
        })
    })
}
