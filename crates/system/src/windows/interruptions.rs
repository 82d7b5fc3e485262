//! Outliving requests to end, so as to clean up or report first.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn defer() {
    extern "system" fn note(_: u32) -> i32 {
        INTERRUPTED.store(true, Ordering::Relaxed);
        true.into()
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { SetConsoleCtrlHandler(Some(note), true.into()) };
}

pub fn resume() {
    if INTERRUPTED.load(Ordering::Relaxed) {
        std::process::exit(STATUS_CONTROL_C_EXIT);
    }
}

pub struct Forwarding(());

impl Forwarding {
    pub fn start() -> Self {
        defer();
        Self(())
    }

    /// A console tells all of its processes.
    pub fn to(&self, _: Option<&Child>) {}

    pub fn was_interrupted(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}
