//! Runs generated code on ranges of blocks.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;

use warpline_ir::{Routine, Trap};
use warpline_machine::trap::{self, RegisteredCode};
use warpline_machine::{Caller, Fault, Grid, Kernel, Place, Routines, Runner, Slot, Status};
use warpline_system::{Access, Reservation};

use crate::context::{Context, Request};
use crate::protocol::{Artifact, Needs, Schedule};
use crate::warps::Warps;

/// How far past the stacks a wild local address is sure to fault.
const STACK_GUARD: u64 = 64 << 20;
/// More than the widest matrix product has.
const MAX_OPERANDS: usize = 384;

/// A kernel's code, ready to call.
#[derive(Clone)]
pub struct Code {
    needs: Needs,
    entry: unsafe extern "C" fn(*mut Context) -> u64,
    /// In the order that they must be dropped in.
    _owners: Arc<(RegisteredCode, Reservation)>,
}

impl Code {
    pub fn load(artifact: &Artifact) -> std::io::Result<Self> {
        let mapping = Reservation::executable(&artifact.image)?;
        let start = mapping.range().start as usize;
        let registered = trap::register_code(start..start + artifact.image.len());
        let entry = (start + artifact.entry as usize) as *const u8;
        // SAFETY: the generator puts a function of this type there, and `_owners` keeps it mapped.
        let entry = unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut Context) -> u64>(entry) };
        Ok(Self { needs: artifact.needs, entry, _owners: Arc::new((registered, mapping)) })
    }
}

impl Kernel for Code {
    fn runner(&self) -> Box<dyn Runner> {
        let (grid, place, block, operands) = Default::default();
        let [state, locals] = [std::ptr::null_mut(); 2];
        let (request, slots) = (Request::Done, std::ptr::null_mut());
        let context = Context {
            grid,
            place,
            block,
            request,
            blocks: 0,
            state,
            locals,
            slots,
            call: call_routine,
            host: std::ptr::null_mut(),
            warp: 0,
            live: 0,
            lanes: 0,
            active: 0,
            operands,
        };
        let slots = vec![Slot::default(); self.needs.slots as usize];
        Box::new(BlockRunner {
            machine: Machine { context, slots, code: self.clone() },
            blocks: 0..0,
            state: vec![Slot::default(); (self.needs.state_bytes as usize).div_ceil(size_of::<Slot>())],
            stacks: None,
            warps: (self.needs.schedule != Schedule::Fused).then(Warps::default),
        })
    }
}

/// The code and what it works on.
pub struct Machine {
    pub context: Context,
    pub slots: Vec<Slot>,
    code: Code,
}

/// What a call from generated code to a routine needs, and the fault if it fails.
struct Call<'a> {
    routines: &'a dyn Routines,
    fault: Fault,
}

impl Machine {
    /// Hands the code a request, and gives its answer unless that is a fault.
    ///
    /// # Safety
    /// As for [`Runner::resume`]; and the context's state must be what the request calls for.
    pub unsafe fn enter(&mut self, request: Request, routines: &dyn Routines) -> Result<Request, Fault> {
        let mut call = Call { routines, fault: Fault::Internal };
        (self.context.request, self.context.slots, self.context.host) =
            (request, self.slots.as_mut_ptr(), (&raw mut call).cast());
        // SAFETY: the code is registered, holds nothing that needs dropping, and gets the memory that it needs.
        unsafe { trap::call_generated(self.code.entry, &raw mut self.context) }?;
        match self.context.request {
            Request::Trap => Err(Trap::ALL[self.context.operands[0] as usize].into()),
            Request::Misaligned => Err(Fault::Misaligned(None)),
            Request::Failed => Err(call.fault),
            request => Ok(request),
        }
    }
}

impl Context {
    /// Some threads of the current block, as a routine sees them.
    pub(crate) fn caller(&self, first_thread: u32, lanes: u32) -> Caller<'_> {
        Caller { grid: &self.grid, place: &self.place, block: self.block, first_thread, lanes }
    }
}

/// # Safety
/// Only code that [`Machine::enter`] is running may call this, with its own context.
unsafe extern "C" fn call_routine(
    context: *mut Context,
    routine: u32,
    first_thread: u32,
    lanes: u32,
    table: *const u32,
) -> bool {
    let mut room = [MaybeUninit::<*mut Slot>::uninit(); MAX_OPERANDS];
    // SAFETY: the code waits for us, so nothing else uses these. It asked for the slots that its table names, and gives
    // each result one of its own.
    let (context, call, args, results) = unsafe {
        let [inputs, outputs] = table.cast::<[u32; 2]>().read().map(|count| count as usize);
        let Some(room) = room.get_mut(..inputs + outputs) else { return false };
        for (place, &slot) in room.iter_mut().zip(from_raw_parts(table.add(2), inputs + outputs)) {
            place.write((*context).slots.add(slot as usize));
        }
        let first = room.as_mut_ptr();
        let (args, results) =
            (from_raw_parts(first.cast(), inputs), from_raw_parts_mut(first.add(inputs).cast(), outputs));
        (&*context, &mut *(*context).host.cast::<Call>(), args, results)
    };
    // SAFETY: whoever resumed the runner vouched for the kernel's pointers.
    let run = || unsafe {
        call.routines.call(Routine::from_u32(routine), context.caller(first_thread, lanes), args, results)
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(Fault::Internal)).map_err(|fault| call.fault = fault).is_ok()
}

struct BlockRunner {
    machine: Machine,
    /// Those that have not begun.
    blocks: Range<u64>,
    /// What fused code saves.
    state: Vec<Slot>,
    stacks: Option<Reservation>,
    /// The scheduler, unless the code is fused.
    warps: Option<Warps>,
}

// SAFETY: the context's pointers lead to memory that the runner owns, or are set before each use.
unsafe impl Send for BlockRunner {}

impl Runner for BlockRunner {
    fn start(&mut self, grid: &Grid, place: Place, blocks: Range<u64>) {
        (self.machine.context.grid, self.machine.context.place, self.blocks) = (*grid, place, blocks);
        self.warps.iter_mut().for_each(Warps::abandon);
    }

    fn take_unstarted(&mut self) -> Range<u64> {
        std::mem::take(&mut self.blocks)
    }

    unsafe fn resume(&mut self, routines: &dyn Routines) -> Result<Status, Fault> {
        let Self { machine, blocks, state, stacks, warps } = self;
        if let (bytes @ 1.., None) = (u64::from(machine.code.needs.local_bytes), &stacks) {
            let (margin, no_room) = (Place::SHARED_MARGIN as u64, |_| Fault::NoAddressSpace);
            let reserved = Reservation::new(bytes + 2 * (margin + STACK_GUARD)).map_err(no_room)?;
            let usable = reserved.range().start + STACK_GUARD..reserved.range().end - STACK_GUARD;
            reserved.protect(usable.clone(), Access::ReadWrite).map_err(no_room)?;
            (machine.context.locals, *stacks) = ((usable.start + margin) as *mut u8, Some(reserved));
        }
        loop {
            if let Some(warps) = warps
                // SAFETY: the caller's promise.
                && unsafe { warps.run(machine, routines) }? == Status::Waiting
            {
                return Ok(Status::Waiting);
            }
            let Some(index) = blocks.next() else { return Ok(Status::Done) };
            let [x, y, _] = machine.context.grid.grid_dim.map(u64::from);
            machine.context.block = [index % x, index / x % y, index / x / y].map(|index| index as u32);
            match warps {
                // SAFETY: the caller's promise.
                Some(warps) => unsafe { warps.begin(machine, routines) }?,
                None => {
                    (machine.context.blocks, machine.context.state) =
                        (std::mem::take(blocks).end - index, state.as_mut_ptr().cast());
                    // SAFETY: the caller's promise; `state` has the size that the code needs.
                    unsafe { machine.enter(Request::Start, routines) }?;
                }
            }
        }
    }
}
