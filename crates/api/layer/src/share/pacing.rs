//! Puts a wait for the gate before an operation and marks of progress around it, all in the operation's own stream.
//!
//! The device does the waiting and the marking, in the process's seat, so the host can run ahead as usual. Nothing is
//! added to a stream that is being captured: a graph is paced as a whole when it is launched.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use warpline_abi::*;
use warpline_client::{Result, output, sys};
use warpline_share::Member;
use warpline_share::board::{LANES, Pacing, Seat};
use warpline_system::sync::Mutex;

use super::{Owner, beside_captures, forward};
use crate::classes::{Work, WorkKind};
use crate::{Call, Next};

pub struct Pacer {
    member: Member,
    table: Mutex<Table>,
    /// Keeps each lane's marks in order when threads share a stream.
    marking: [Mutex<()>; LANES],
}

#[derive(Default)]
struct Table {
    views: Vec<View>,
    lanes: Vec<Assignment>,
}

/// The seat as one context sees it. A registration ends with its context, so each has a mapping of its own.
#[derive(Clone, Copy)]
struct View {
    context: u64,
    owner: Owner,
    /// Absent if the driver cannot watch the seat.
    seat: Option<CUdeviceptr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct StreamKey {
    context: u64,
    stream: CUstream,
    /// Set for a thread's default stream.
    thread: libc::pthread_t,
}

struct Assignment {
    key: StreamKey,
    /// Calls that are under way in it.
    users: u32,
}

impl Pacer {
    pub fn new(member: Member) -> Self {
        Self { member, table: Mutex::default(), marking: [const { Mutex::new(()) }; LANES] }
    }

    /// # Safety
    /// The call's pointers and handles are as the program gave them.
    pub unsafe fn submit(
        &self,
        pacing: Pacing,
        call: &Call,
        work: Work,
        owner: impl FnOnce() -> Owner,
        next: Next,
    ) -> Result<()> {
        // Transfers to and from the host have engines of their own.
        let mut computes = work.kind != WorkKind::Copy;
        if !computes {
            // SAFETY: the caller's promise.
            unsafe { call.transfers(|copy| computes = computes || !copy.from.is_host() && !copy.to.is_host()) };
        }
        if !computes || work.is_captured() {
            return forward(next);
        }
        let Some(view) = self.view(owner) else { return forward(next) };
        let seat = self.member.seat();
        let Some(base) = view.seat else {
            while seat.gate.0.0.load(Relaxed) != 0 {
                std::thread::sleep(Duration::from_micros(100));
            }
            return forward(next);
        };
        let queue = Queue { stream: work.stream, seat, base };
        let gate = (pacing == Pacing::Gated).then(|| queue.wait(&seat.gate.0.0));
        let Some(index) = self.enter(view.context, work.stream) else {
            gate.into_iter().for_each(|gate| _ = queue.add(&mut [gate]));
            return forward(next);
        };

        let (lane, in_order) = (&seat.lanes[index], self.marking[index].lock());
        let number = lane.submitted.fetch_add(1, SeqCst).wrapping_add(1);
        self.member.hold_others();
        if gate.is_none_or(|gate| queue.add(&mut [gate, queue.write(&lane.started, number)]).is_err()) {
            lane.started.store(number, SeqCst);
        }
        drop(in_order);

        let outcome = forward(next);

        let in_order = self.marking[index].lock();
        let latest = lane.submitted.load(SeqCst);
        if queue.add(&mut [queue.write(&lane.finished, latest)]).is_err() {
            lane.finished.store(latest, SeqCst);
        }
        drop(in_order);
        self.table.lock().lanes[index].users -= 1;
        outcome
    }

    /// Follows a call in which the host has waited for the device.
    #[inline]
    pub fn waited(&self, outcome: Result<()>) {
        if outcome.is_err() {
            self.write_off(|_| true);
        }
        if self.member.seat().pacing() != Pacing::None {
            self.member.rest();
        }
    }

    /// Follows the end of a context.
    pub fn forget(&self, owner: Owner) {
        let ended: Vec<_> = self.table.lock().views.extract_if(.., |view| view.owner == owner).collect();
        self.write_off(|context| ended.iter().any(|view| view.context == context));
    }

    /// A context that has failed or ended writes no more marks, and must not look busy for ever.
    fn write_off(&self, chosen: impl Fn(u64) -> bool) {
        for (assignment, lane) in self.table.lock().lanes.iter().zip(&self.member.seat().lanes) {
            if chosen(assignment.key.context) {
                lane.finished.store(lane.submitted.load(SeqCst), SeqCst);
            }
        }
    }

    fn view(&self, owner: impl FnOnce() -> Owner) -> Option<View> {
        // SAFETY: the only pointer is the output.
        let context = output(|id| unsafe { sys::cuCtxGetId(CUcontext(0), id) }).ok()?;
        let views = &mut self.table.lock().views;
        Some(views.iter().copied().find(|view| view.context == context).unwrap_or_else(|| {
            let explain = |status: &CUresult| {
                warn(format_args!(
                    "the device cannot watch the shared memory ({status:?}), so this process gets no share of its time \
                     and only gives way to higher priorities. Is WARPLINE_SHARE_DIR on a disk?"
                ));
            };
            let seat = beside_captures(|| self.register()).inspect_err(explain).ok();
            *views.push_mut(View { context, owner: owner(), seat })
        }))
    }

    fn register(&self) -> Result<CUdeviceptr> {
        let (page, offset) = self.member.board.window(self.member.index).map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?;
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the page stays mapped for good.
        unsafe {
            sys::cuMemHostRegister(page.as_ptr().cast(), page.len(), flags)?;
            Ok(output(|address| sys::cuMemHostGetDevicePointer(address, page.as_ptr().cast(), 0))? + offset as u64)
        }
    }

    /// The lane of a stream: the one that it had, or else any that is idle.
    fn enter(&self, context: u64, stream: CUstream) -> Option<usize> {
        // SAFETY: the call has no preconditions.
        let thread = if stream == CU_STREAM_PER_THREAD { unsafe { libc::pthread_self() } } else { 0 };
        let (key, seat, lanes) =
            (StreamKey { context, stream, thread }, self.member.seat(), &mut self.table.lock().lanes);
        let idle = || lanes.iter().zip(&seat.lanes).position(|(it, lane)| it.users == 0 && !lane.is_pending());
        let index = lanes.iter().position(|it| it.key == key).or_else(idle).unwrap_or(lanes.len());
        if index == lanes.len() && index < LANES {
            lanes.push(Assignment { key, users: 0 });
            seat.lanes_in_use.store(lanes.len() as u32, SeqCst);
        }
        let assignment = lanes.get_mut(index)?;
        (assignment.key, assignment.users) = (key, assignment.users + 1);
        Some(index)
    }
}

/// A stream, with the address at which it sees the seat.
struct Queue {
    stream: CUstream,
    seat: &'static Seat,
    base: CUdeviceptr,
}

impl Queue {
    fn wait(&self, until_zero: &AtomicU32) -> CUstreamBatchMemOpParams {
        self.operation(CU_STREAM_MEM_OP_WAIT_VALUE_32, until_zero, 0, CU_STREAM_WAIT_VALUE_EQ.0)
    }

    /// A mark needs no fence before it, but NVIDIA's driver refuses the flag that says so.
    fn write(&self, word: &AtomicU32, value: u32) -> CUstreamBatchMemOpParams {
        self.operation(CU_STREAM_MEM_OP_WRITE_VALUE_32, word, value, CU_STREAM_WRITE_VALUE_DEFAULT.0)
    }

    /// Waits and writes have one layout.
    fn operation(
        &self,
        kind: CUstreamBatchMemOpType,
        word: &AtomicU32,
        value: u32,
        flags: u32,
    ) -> CUstreamBatchMemOpParams {
        let mut entry = CUstreamBatchMemOpParams::default();
        entry.waitValue.operation = kind;
        entry.waitValue.address = self.base + (word.as_ptr().addr() - std::ptr::from_ref(self.seat).addr()) as u64;
        entry.waitValue.body.value = value;
        entry.waitValue.flags = flags;
        entry
    }

    fn add(&self, operations: &mut [CUstreamBatchMemOpParams]) -> Result<()> {
        // SAFETY: the program is using the stream in this call, and the words are in registered memory.
        unsafe { sys::cuStreamBatchMemOp(self.stream, operations.len() as u32, operations.as_mut_ptr(), 0) }
    }
}
