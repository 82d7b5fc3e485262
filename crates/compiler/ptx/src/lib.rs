//! PTX text to a syntax tree. Internal to Warpline.
//!
//! A [`Module`] is an index: it knows where each function and variable lies in the text, and parses one when
//! asked. Programs register far more PTX than they launch, so bodies and initialisers cost one scan until then.
//!
//! The grammar is the same for every instruction (an opcode, modifiers and operands). This crate never knows
//! what an instruction means, or even which ones exist.

pub mod ast;
mod body;
mod declaration;
mod error;
mod expression;
mod lexer;
mod link;
mod module;
mod parser;
mod section;

pub use error::{Error, Location, Result};
pub use link::{LinkError, Linker, link};
pub use module::{Item, ItemId, ItemKind, Module};
pub use section::{Reference, Section};

/// How deeply scopes, parentheses and initialiser lists may nest.
pub const MAX_NESTING: u32 = 128;

/// Whether the driver provides a function, so that modules need not: printing, assertions, the heap, and the
/// device runtime.
pub fn is_provided(name: &str) -> bool {
    let in_runtime = name.trim_start_matches('_').strip_prefix("cuda");
    in_runtime.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
        || matches!(name, "vprintf" | "__assertfail" | "malloc" | "free")
        || name.starts_with("__nv_aligned_device_malloc")
}
