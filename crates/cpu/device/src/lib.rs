//! Internal to Warpline: the CPU device. It never knows the C ABI.
//!
//! A [`System`] holds the memory and the worker threads that its devices share. A [`Context`] on one device holds
//! [`Module`]s, whose [`Function`]s are [`Launch`]ed in [`Stream`]s.
//!
//! A request is checked when it is described. The constructors that take the application's addresses or kernels are
//! `unsafe`; what they return can be queued and run safely.

pub mod architecture;
mod context;
mod engine;
mod error;
mod event;
pub mod graph;
pub mod identity;
mod launch;
pub mod log;
pub mod memory;
mod module;
pub mod monitor;
mod operation;
mod routines;
mod schedule;
mod settings;
mod stream;
mod system;

use std::sync::atomic::{AtomicU64, Ordering};

pub use context::{Context, Limit};
pub use error::{Error, Result, require};
pub use event::Event;
pub use launch::{Launch, LaunchConfig};
pub use module::{Function, Image, Kernel, Library, LoadError, Module, Setting, Variable};
pub use operation::{Comparison, HostFunction, Operation, Word};
pub use routines::Catalogue;
pub use schedule::Milestone;
pub use settings::{EngineChoice, Settings};
pub use stream::{Call, PRIORITIES, Stream, StreamKind};
pub use system::System;
pub use warpline_routines::{CLOCK_KILOHERTZ, texture};
pub use warpline_system::Access;
pub use warpline_system::machine::is_mapped;
pub use warpline_system::process::forked;

/// The identity of an object. No other in the process ever has the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u64);

impl Id {
    /// An identity that has not been used.
    #[expect(clippy::new_without_default, reason = "each call gives another value")]
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// It as a positive number.
    pub fn get(self) -> u64 {
        self.0
    }
}

/// Whether the calling thread is running one of the application's host functions, which may not use a context.
pub fn inside_host_function() -> bool {
    schedule::Serial::is_inside()
}

/// A number that no other living thread has.
fn thread_token() -> usize {
    thread_local!(static TOKEN: u8 = const { 0 });
    TOKEN.with(|token| std::ptr::from_ref(token).addr())
}
