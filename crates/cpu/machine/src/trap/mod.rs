//! Turns a kernel's wild accesses into [`Fault`]s.
//!
//! The system's handler claims a fault only if the faulting instruction is one of [`memory`](crate::memory)'s
//! primitives or lies in registered code, and resumes at a landing pad that returns an error to the
//! Rust caller. No Rust frame is ever skipped. Every other fault goes to the earlier handler.

mod code;
pub(crate) mod primitives;

use std::cell::Cell;

pub use code::{RegisteredCode, register_code};
use primitives::{warpline_enter_landing, warpline_primitives_landing, warpline_primitives_start};
use warpline_system::{Interrupted, faults};

use crate::Fault;

thread_local! {
    /// The stack pointer that the innermost [`call_generated`] of this thread returns from, or 0.
    static LANDING: Cell<u64> = const { Cell::new(0) };
}

/// Installs the handler, once. Engines call this before they run a kernel.
pub fn install() {
    faults::install(claim);
}

/// Redirects the thread to a landing pad, if the fault is a kernel's.
fn claim(thread: Interrupted<'_>) -> bool {
    let Interrupted { address, is_misaligned, instruction, stack, results, scratch } = thread;
    let [start, end, leave] = [warpline_primitives_start, warpline_primitives_landing, warpline_enter_landing]
        .map(|it| it as *const () as u64);
    let (landing, status, value) = if (start..end).contains(instruction) {
        // The CPU reports no address for one that is not canonical.
        (end, Outcome::ILLEGAL_ADDRESS, if address == 0 { scratch } else { address })
    } else if code::is_registered(*instruction as usize) && LANDING.get() != 0 {
        // The first use of a thread-local may allocate, so only threads in our code get this far.
        let overflowed = (stack.saturating_sub(4096)..LANDING.get()).contains(&address);
        *stack = LANDING.get();
        (leave, if overflowed { Outcome::STACK_OVERFLOW } else { Outcome::ILLEGAL_ADDRESS }, address)
    } else {
        return false;
    };
    (*instruction, *results[0], *results[1]) =
        (landing, if is_misaligned { Outcome::MISALIGNED } else { status }, value);
    true
}

/// Calls generated code, and gives its result or the fault that ended it.
///
/// The code may call Rust, which may use the [`memory`](crate::memory) primitives and call this
/// again. Only faults in registered code count, so it must not hand the kernel's pointers to libc.
///
/// # Safety
/// `function` must be sound to call with `argument`, and to abandon at any of its instructions.
/// Rust must not enter registered code except through this function.
pub unsafe fn call_generated<T>(function: unsafe extern "C" fn(*mut T) -> u64, argument: *mut T) -> Result<u64, Fault> {
    faults::prepare_thread();
    LANDING.with(|landing| {
        let outer = landing.get();
        // SAFETY: the caller vouches for the call, and `landing` outlives it.
        let outcome = unsafe { primitives::enter(argument.cast(), function as *const (), landing.as_ptr()) };
        landing.set(outer);
        if outcome.status == Outcome::STACK_OVERFLOW {
            faults::recover_from_overflow();
        }
        outcome.into_result()
    })
}

/// What assembly routines and landing pads return, in two registers.
#[repr(C)]
pub(crate) struct Outcome {
    status: u64,
    /// The result, or the address that faulted.
    value: u64,
}

impl Outcome {
    const ILLEGAL_ADDRESS: u64 = 1;
    const STACK_OVERFLOW: u64 = 2;
    const MISALIGNED: u64 = 3;

    #[inline(always)]
    pub(crate) fn into_result(self) -> Result<u64, Fault> {
        match self.status {
            0 => Ok(self.value),
            Self::ILLEGAL_ADDRESS => Err(Fault::IllegalAddress(self.value)),
            Self::MISALIGNED => Err(Fault::Misaligned(Some(self.value))),
            _ => Err(Fault::StackOverflow),
        }
    }
}
