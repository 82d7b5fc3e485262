//! Schedules the warps of one block, for code that suspends.

use warpline_ir::{Routine, Type};
use warpline_machine::{Barriers, Fault, Routines, Slot, Status, collective};

use crate::context::{Request, barrier_op, warp_ops};
use crate::runner::Machine;

/// The rounds of nothing but polling after which a block first gives way to others, and at most.
const PATIENCE: std::ops::Range<u32> = 2..1024;
/// The rounds after which a block that polls at all gives way, however busy it looks.
const TURN: u32 = 4096;

/// LLVM aligns a frame as its widest vector: 32 lanes of 64 bits.
#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Chunk([u8; 256]);

/// Lanes of one warp that share a frame: all of them, unless they have had to wait for each other.
struct Part {
    warp: usize,
    lanes: u32,
    frame: Vec<Chunk>,
    wait: Wait,
}

enum Wait {
    /// Nothing: it runs next with this request.
    Ready(Request),
    /// The lanes given are polling, and the others wait for them.
    Polling(u32),
    Barrier,
    /// For other lanes to reach the same collective operation, whose arguments are in the slots.
    Meeting(Operation, Vec<Slot>),
    /// The slots hold the results too.
    Met(Vec<Slot>),
}

/// A [`Request::Warp`] or a [`Request::Routine`], with its operands.
type Operation = (Request, [u32; 4]);

/// Runs each part in turn, until it finishes or must wait.
#[derive(Default)]
pub struct Warps {
    parts: Vec<Part>,
    barriers: Barriers,
    /// The size of a frame, once known.
    chunks: Option<usize>,
    spare_frames: Vec<Vec<Chunk>>,
    patience: u32,
    /// Whether a polling warp of this block has had to be split.
    has_split: bool,
}

/// What a round saw.
#[derive(Default)]
struct Round {
    ran: bool,
    polled: bool,
    /// Whether a part did something that a loop waiting for another block would not.
    progressed: bool,
}

impl Warps {
    pub fn abandon(&mut self) {
        self.spare_frames.extend(self.parts.drain(..).map(|part| part.frame));
    }

    /// Sets up the warps of the context's block.
    ///
    /// # Safety
    /// As for [`Machine::enter`].
    pub unsafe fn begin(&mut self, machine: &mut Machine, routines: &dyn Routines) -> Result<(), Fault> {
        if self.chunks.is_none() {
            // SAFETY: the caller's promise; measuring needs no state.
            unsafe { machine.enter(Request::Measure, routines) }?;
            self.chunks = Some((machine.context.operands[0] as usize).div_ceil(size_of::<Chunk>()));
        }
        self.barriers.reset(machine.context.grid.block_dim.iter().product());
        (self.patience, self.has_split) = (PATIENCE.start, false);
        for warp in collective::each_lane(self.barriers.live_warps()) {
            let frame = self.new_frame();
            self.parts.push(Part { warp, lanes: self.barriers.live(warp), frame, wait: Wait::Ready(Request::Start) });
        }
        Ok(())
    }

    fn new_frame(&mut self) -> Vec<Chunk> {
        self.spare_frames.pop().unwrap_or_else(|| vec![Chunk([0; 256]); self.chunks.unwrap_or(0)])
    }

    /// Runs the block, if there is one, until it is done or seems to wait for another.
    ///
    /// # Safety
    /// As for [`Machine::enter`].
    pub unsafe fn run(&mut self, machine: &mut Machine, routines: &dyn Routines) -> Result<Status, Fault> {
        let (mut idle, mut polling) = (0, 0);
        while !self.parts.is_empty() {
            let mut round = Round::default();
            for index in 0..self.parts.len() {
                // SAFETY: the caller's promise.
                unsafe { self.step(index, machine, routines, &mut round) }?;
            }
            self.spare_frames.extend(self.parts.extract_if(.., |part| part.lanes == 0).map(|part| part.frame));
            if !round.ran {
                return Err(Fault::Deadlock);
            }
            if round.progressed {
                (idle, self.patience) = (0, PATIENCE.start);
            }
            idle += u32::from(round.polled && !round.progressed);
            polling += u32::from(round.polled);
            if idle >= self.patience || polling >= TURN {
                // A split is for good, so a wait for another core gets its time first.
                let may_split = self.has_split || self.patience >= PATIENCE.end / 2 || polling >= TURN;
                self.patience = PATIENCE.end.min(self.patience * 2);
                if !(may_split && self.split_polling()) {
                    return Ok(Status::Waiting);
                }
                (idle, polling) = (0, 0);
            }
        }
        Ok(Status::Done)
    }

    /// Frees the lanes that polling lanes hold up, in case those wait for them.
    fn split_polling(&mut self) -> bool {
        let count = self.parts.len();
        for index in 0..count {
            if let Wait::Polling(active) = self.parts[index].wait {
                self.split(index, active, Wait::Ready(Request::Resume));
            }
        }
        self.has_split |= self.parts.len() > count;
        self.parts.len() > count
    }

    /// Leaves a part only its `active` lanes, and gives the rest a copy of its frame.
    fn split(&mut self, index: usize, active: u32, wait: Wait) {
        let rest = self.parts[index].lanes & !active;
        if rest != 0 {
            let (mut frame, part) = (self.new_frame(), &mut self.parts[index]);
            frame.copy_from_slice(&part.frame);
            part.lanes = active;
            let warp = part.warp;
            self.parts.push(Part { warp, lanes: rest, frame, wait });
        }
    }

    /// Runs one part, if it can go on.
    unsafe fn step(
        &mut self,
        index: usize,
        machine: &mut Machine,
        routines: &dyn Routines,
        round: &mut Round,
    ) -> Result<(), Fault> {
        if matches!(self.parts[index].wait, Wait::Meeting(..)) {
            // SAFETY: the caller's promise.
            unsafe { self.meet(index, machine, routines) }?;
        }
        let (part, context) = (&mut self.parts[index], &mut machine.context);
        let request = match &part.wait {
            Wait::Ready(request) => *request,
            Wait::Meeting(..) => return Ok(()),
            Wait::Barrier if self.barriers.held(part.warp) & part.lanes != 0 => return Ok(()),
            Wait::Barrier | Wait::Polling(_) => Request::Resume,
            Wait::Met(slots) => {
                machine.slots[..slots.len()].copy_from_slice(slots);
                Request::Resume
            }
        };
        let (warp, live) = (part.warp, self.barriers.live(part.warp));
        (context.warp, context.live, context.lanes, context.state) =
            (warp as u32, live, part.lanes, part.frame.as_mut_ptr().cast());
        context.operands[3] = self.barriers.count(warp);
        // SAFETY: the caller's promise; the frame is new if the request is to start, and else suspended.
        let request = unsafe { machine.enter(request, routines) }?;

        let (context, [first, second, third, votes]) = (&machine.context, machine.context.operands);
        round.ran = true;
        if context.live != live {
            part.lanes &= context.live;
            self.barriers.exit(warp, live & !context.live);
            round.progressed = true;
        }
        part.wait = match request {
            Request::Poll => {
                (round.polled, round.progressed) = (true, round.progressed || first == 0);
                part.wait = Wait::Polling(context.active);
                return Ok(());
            }
            Request::Yield => {
                part.wait = Wait::Ready(Request::Resume);
                return Ok(());
            }
            Request::Barrier => {
                self.barriers.arrive(barrier_op(first), [second, third], warp, context.active, votes)?;
                Wait::Barrier
            }
            Request::Warp | Request::Routine => {
                Wait::Meeting((request, context.operands), machine.slots[..(second + third) as usize].to_vec())
            }
            _ if part.lanes == 0 => return Ok(()),
            _ => return Err(Fault::Internal),
        };
        self.split(index, context.active, Wait::Ready(Request::Resume));
        Ok(())
    }

    /// Completes the operation that a part waits in, for all lanes that need wait no longer.
    unsafe fn meet(&mut self, index: usize, machine: &Machine, routines: &dyn Routines) -> Result<(), Fault> {
        let Part { warp, wait: Wait::Meeting(operation, ref first), .. } = self.parts[index] else { return Ok(()) };
        let (mut slots, mut waiting, live) = (first.clone(), 0, self.barriers.live(warp));
        let (request, [code, count, _, wide]) = operation;
        let (args, results) = slots.split_at_mut(count as usize);
        let is_here =
            |part: &Part| part.warp == warp && matches!(part.wait, Wait::Meeting(other, _) if other == operation);
        for part in self.parts.iter().filter(|part| is_here(part)) {
            let Wait::Meeting(_, own) = &part.wait else { continue };
            waiting |= part.lanes;
            for (position, (merged, own)) in args.iter_mut().zip(own).enumerate() {
                for lane in collective::each_lane(part.lanes) {
                    if wide >> position.min(31) & 1 == 1 {
                        merged.0[lane] = own.0[lane];
                    } else {
                        merged.words_mut()[lane] = own.words()[lane];
                    }
                }
            }
        }

        let members = if request == Request::Warp { *args[0].words() } else { [u32::MAX; 32] };
        let going = collective::ready(waiting, &members, live);
        match warp_ops().nth(code as usize).filter(|_| request == Request::Warp) {
            _ if going == 0 => return Ok(()),
            Some(op) if let [result] = results => {
                collective::evaluate(op, if wide == 0 { Type::I32 } else { Type::I64 }, going, args, result)
            }
            Some(_) => {}
            // SAFETY: the caller's promise.
            None => unsafe {
                routines.call_in_order(
                    Routine::from_u32(code),
                    machine.context.caller(warp as u32 * 32, going),
                    args,
                    results,
                )
            }?,
        }
        for index in 0..self.parts.len() {
            if is_here(&self.parts[index]) && self.parts[index].lanes & going != 0 {
                let wait = std::mem::replace(&mut self.parts[index].wait, Wait::Met(slots.clone()));
                self.split(index, self.parts[index].lanes & going, wait);
            }
        }
        Ok(())
    }
}
