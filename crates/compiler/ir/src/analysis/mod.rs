//! Facts about a function, kept in side tables.

mod cfg;
mod definitions;
mod dominators;
mod loops;
mod sample;

pub use cfg::Cfg;
pub use definitions::Definitions;
pub use dominators::Dominators;
pub use loops::Loops;
pub use sample::Sample;
