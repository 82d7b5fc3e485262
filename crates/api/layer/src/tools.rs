//! The tools that are at work in this process, and the way of a call through them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use warpline_abi::{CUDA_ERROR_UNKNOWN, CUresult};
use warpline_system::process;

use crate::{Call, lookup};

/// Makes a tool, if the environment asks for it. It runs before the driver is initialised, and must not call it.
pub type Constructor = fn() -> Option<Box<dyn Tool>>;

/// Every tool. A call passes through them in this order.
pub const ALL: &[Constructor] = &[crate::share::tool, crate::verify::tool, crate::profile::tool];

/// Passes a call on to the remaining tools, and then to the driver.
pub type Next<'a> = &'a dyn Fn() -> CUresult;

/// Something that watches or steers a program's calls. It is never dropped.
pub trait Tool: Send + Sync {
    /// Handles a call, usually by doing something before or after `next`. Many threads may be here at once.
    ///
    /// # Safety
    /// The call's pointers are as the program gave them: null, or valid as CUDA documents.
    unsafe fn call(&self, call: &Call, next: Next) -> CUresult;
}

static ACTIVE: LazyLock<Vec<Box<dyn Tool>>> = LazyLock::new(|| ALL.iter().filter_map(|make| make()).collect());

/// The body of every hooked entry point.
#[inline(never)]
pub(crate) fn dispatch(call: &Call, driver: Next) -> CUresult {
    let handle = || match call {
        Call::cuGetProcAddress { .. } | Call::cuGetProcAddress_v2 { .. } => lookup::intercept(call, driver),
        // Drivers refuse a child that was forked after `cuInit`, and the tools' locks may be held.
        _ if process::forked() => driver(),
        Call::cuInit { .. } => {
            process::watch_for_fork();
            through(&ACTIVE, call, driver)
        }
        _ => through(&ACTIVE, call, driver),
    };
    catch_unwind(AssertUnwindSafe(handle)).unwrap_or(CUDA_ERROR_UNKNOWN)
}

fn through(tools: &[Box<dyn Tool>], call: &Call, driver: Next) -> CUresult {
    match tools {
        [] => driver(),
        // SAFETY: only entry points make calls, from the program's arguments.
        [first, rest @ ..] => unsafe { first.call(call, &|| through(rest, call, driver)) },
    }
}
