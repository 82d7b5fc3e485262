//! The vectored exception handler.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::cell::Cell;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_DATATYPE_MISALIGNMENT, EXCEPTION_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Threading::SetThreadStackGuarantee;

use crate::{Claim, Interrupted};

static CLAIM: OnceLock<Claim> = OnceLock::new();

pub fn install(claim: Claim) {
    CLAIM.get_or_init(|| {
        let for_ever = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: the first call keeps the handler's library loaded.
        unsafe {
            GetModuleHandleExW(for_ever, handle as *const u16, &mut std::ptr::null_mut());
            AddVectoredExceptionHandler(true.into(), Some(handle));
        }
        claim
    });
}

#[cfg(target_arch = "x86_64")]
fn interrupted(context: &mut CONTEXT, address: u64, is_misaligned: bool) -> Interrupted<'_> {
    let CONTEXT { Rip, Rsp, Rax, Rdx, R11, .. } = context;
    Interrupted { address, is_misaligned, instruction: Rip, stack: Rsp, results: [Rax, Rdx], scratch: *R11 }
}

#[cfg(target_arch = "aarch64")]
fn interrupted(context: &mut CONTEXT, address: u64, is_misaligned: bool) -> Interrupted<'_> {
    // SAFETY: both of the union's forms are the same integers.
    let registers = unsafe { &mut context.Anonymous.X };
    let (scratch, [first, second, ..]) = (registers[11], registers);
    Interrupted {
        address,
        is_misaligned,
        instruction: &mut context.Pc,
        stack: &mut context.Sp,
        results: [first, second],
        scratch,
    }
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes a valid record and context.
    let (record, context) = unsafe { (&*(*exception).ExceptionRecord, &mut *(*exception).ContextRecord) };
    let mut thread = interrupted(context, 0, record.ExceptionCode == EXCEPTION_DATATYPE_MISALIGNMENT);
    match record.ExceptionCode {
        // An address that is not canonical comes as -1.
        EXCEPTION_ACCESS_VIOLATION if record.ExceptionInformation[1] != usize::MAX => {
            thread.address = record.ExceptionInformation[1] as u64
        }
        EXCEPTION_ACCESS_VIOLATION | EXCEPTION_DATATYPE_MISALIGNMENT => {}
        EXCEPTION_STACK_OVERFLOW => thread.address = *thread.stack - 1,
        _ => return EXCEPTION_CONTINUE_SEARCH,
    }
    if CLAIM.get().is_some_and(|claim| claim(thread)) {
        EXCEPTION_CONTINUE_EXECUTION
    } else {
        EXCEPTION_CONTINUE_SEARCH
    }
}

/// Keeps room on this thread's stack for the handler, for when the rest has overflowed.
#[inline]
pub fn prepare_thread() {
    thread_local! {
        static HAS_ROOM: Cell<bool> = const { Cell::new(false) };
    }
    if !HAS_ROOM.replace(true) {
        // SAFETY: the pointer is to a whole value.
        unsafe { SetThreadStackGuarantee(&mut (32 << 10)) };
    }
}

/// An overflow uses up the stack's guard page.
pub fn recover_from_overflow() {
    unsafe extern "C" {
        safe fn _resetstkoflw() -> i32;
    }
    _resetstkoflw();
}
