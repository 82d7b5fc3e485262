//! The memory that generated code and its runner share. The generator reads offsets from here.

use warpline_ir::{BarrierOp, Reduction, WarpOp};
use warpline_machine::{Grid, Place, Slot};

/// The only argument of a kernel's entry point.
#[repr(C)]
pub struct Context {
    pub grid: Grid,
    pub place: Place,
    /// The current block. Fused code advances it.
    pub block: [u32; 3],
    /// What the runner wants on entry, and what the code wants on return.
    pub request: Request,
    /// How many blocks fused code is to run.
    pub blocks: u64,
    /// What fused code saves at barriers, or the frame of the warp to resume.
    pub state: *mut u8,
    pub locals: *mut u8,
    /// Scratch memory, and the operands of routines.
    pub slots: *mut Slot,
    /// Calls `routine` for `lanes` from `first_thread` on, and returns false if it faulted. `table` holds the numbers
    /// of arguments and of results, and then the slot of each.
    pub call: unsafe extern "C" fn(
        context: *mut Self,
        routine: u32,
        first_thread: u32,
        lanes: u32,
        table: *const u32,
    ) -> bool,
    /// The runner's own, for `call`.
    pub host: *mut (),
    /// The warp's index in its block.
    pub warp: u32,
    /// The warp's lanes that have not exited.
    pub live: u32,
    /// Those of them that this frame runs. It may shrink while the frame is suspended.
    pub lanes: u32,
    /// Those of them that make the request.
    pub active: u32,
    /// What the request says more.
    pub operands: [u32; 4],
}

/// Why control passes between the runner and the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Request {
    /// To the code: put the size of a frame in the first operand.
    Measure,
    /// To the code: run a new warp.
    Start,
    /// To the code: go on.
    Resume,
    Done,
    /// The operand is the index of a [`Trap`](warpline_ir::Trap).
    Trap,
    Misaligned,
    /// A routine faulted.
    Failed,
    /// The lanes go round a loop that may be waiting for another thread. The operand says whether
    /// they have been round it before.
    Poll,
    /// Operands: the index of a [`BarrierOp`], the barrier, its threads, and the lanes that voted
    /// true, which the block's count replaces.
    Barrier,
    /// Operands: an index from [`warp_ops`], how many arguments and results the slots hold, and a bit
    /// for each argument of 64 bits, the last standing for all after it.
    Warp,
    /// A collective routine. The operands are the same, but the first is the routine.
    Routine,
    /// The warp goes on after the others have had a turn.
    Yield,
}

/// The operation that a [`Request::Barrier`] names.
pub fn barrier_op(index: u32) -> BarrierOp {
    BarrierOp::ALL[index as usize]
}

/// The operations that a [`Request::Warp`] can name, in order.
pub fn warp_ops() -> impl Iterator<Item = WarpOp> {
    let reductions = Reduction::ALL.iter().copied().map(WarpOp::Reduce);
    [WarpOp::Sync, WarpOp::Shuffle, WarpOp::Ballot, WarpOp::Match].into_iter().chain(reductions)
}
