//! The POSIX signal handler, and the stack that it runs on.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, OnceLock};

use crate::{Claim, Interrupted};

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
static EARLIER: [OnceLock<libc::sigaction>; 2] = [const { OnceLock::new() }; 2];

static CLAIM: OnceLock<Claim> = OnceLock::new();

/// Installs the handler, once. What `claim` leaves goes to the earlier handler.
pub fn install(claim: Claim) {
    CLAIM.get_or_init(|| {
        for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
            // SAFETY: a zeroed action is valid, and `handle` has the signature that SA_SIGINFO asks for.
            unsafe {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, null(), &mut action);
                earlier.get_or_init(|| action);
                // The earlier handler runs inside ours, with the mask that it asked for.
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags &= libc::SA_NODEFER | libc::SA_RESTART;
                action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, null_mut());
            }
        }
        claim
    });
}

#[cfg(target_arch = "x86_64")]
fn interrupted(context: &mut libc::ucontext_t, address: u64, is_misaligned: bool) -> Interrupted<'_> {
    // SAFETY: the two arrays have one layout.
    let registers = unsafe { &mut *(&raw mut context.uc_mcontext.gregs).cast::<[u64; 23]>() };
    let wanted = [libc::REG_RIP, libc::REG_RSP, libc::REG_RAX, libc::REG_RDX, libc::REG_R11].map(|it| it as usize);
    let [instruction, stack, first, second, scratch] = registers.get_disjoint_mut(wanted).expect("they differ");
    Interrupted { address, is_misaligned, instruction, stack, results: [first, second], scratch: *scratch }
}

#[cfg(target_arch = "aarch64")]
fn interrupted(context: &mut libc::ucontext_t, address: u64, is_misaligned: bool) -> Interrupted<'_> {
    let libc::mcontext_t { pc, sp, regs, .. } = &mut context.uc_mcontext;
    let (scratch, [first, second, ..]) = (regs[11], regs);
    Interrupted { address, is_misaligned, instruction: pc, stack: sp, results: [first, second], scratch }
}

type InfoHandler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid description and context, and `sigaction` gave us the earlier action.
    unsafe {
        let sent_by_a_process = (*info).si_code <= 0;
        let is_misaligned = signal == libc::SIGBUS && (*info).si_code == libc::BUS_ADRALN;
        let is_claimed =
            |claim: &Claim| claim(interrupted(&mut *context.cast(), (*info).si_addr() as u64, is_misaligned));
        if !sent_by_a_process && CLAIM.get().is_some_and(is_claimed) {
            return;
        }
        let Some(earlier) = EARLIER[usize::from(signal == SIGNALS[1])].get() else { return };
        match earlier.sa_sigaction {
            libc::SIG_IGN if sent_by_a_process => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // On return, the instruction faults again and the process dies of it.
                libc::signal(signal, libc::SIG_DFL);
                if sent_by_a_process {
                    libc::raise(signal);
                }
            }
            handler => {
                if earlier.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if earlier.sa_flags & libc::SA_SIGINFO != 0 {
                    std::mem::transmute::<usize, InfoHandler>(handler)(signal, info, context);
                } else {
                    std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
                }
            }
        }
    }
}

/// Room for the widest register state and for an earlier handler.
const SIGNAL_STACK_BYTES: usize = 256 << 10;

thread_local! {
    static HAS_SIGNAL_STACK: Cell<bool> = const { Cell::new(false) };
}

/// Gives this thread a second stack, without which the handler cannot run when the first overflows.
#[inline]
pub fn prepare_thread() {
    // Unlike that of a Rust thread-local, a key's destructor does not run before `exit`'s handlers.
    static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the key's values are what `free_signal_stack` expects.
        assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(free_signal_stack)) }, 0);
        key
    });
    if HAS_SIGNAL_STACK.replace(true) {
        return;
    }
    // SAFETY: the memory stays allocated for as long as it is the signal stack.
    unsafe {
        let mut current: libc::stack_t = zeroed();
        libc::sigaltstack(null(), &mut current);
        if current.ss_flags & libc::SS_DISABLE != 0 {
            let memory = libc::malloc(SIGNAL_STACK_BYTES);
            libc::sigaltstack(&libc::stack_t { ss_sp: memory, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES }, null_mut());
            libc::pthread_setspecific(*KEY, memory);
        }
    }
}

unsafe extern "C" fn free_signal_stack(memory: *mut c_void) {
    HAS_SIGNAL_STACK.set(false);
    // SAFETY: `memory` came from `malloc`, and stops being the signal stack first.
    unsafe {
        libc::sigaltstack(&libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 }, null_mut());
        libc::free(memory);
    }
}

/// Makes the calling thread's stack fit to overflow again.
pub fn recover_from_overflow() {}
