//! Linux.

pub mod faults;
pub mod files;
pub mod interruptions;
pub mod library;
pub mod machine;
pub(crate) mod pages;
pub mod process;
pub mod sharing;
pub mod thread;
