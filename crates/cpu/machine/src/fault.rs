//! The ways a kernel can fail.

use warpline_ir::Trap;

/// Why a launch ended early. The driver turns each into the sticky error that a GPU gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("illegal memory access at {0:#x}")]
    IllegalAddress(u64),
    /// Generated code does not keep the address.
    #[error("misaligned memory access{}", .0.map(|address| format!(" at {address:#x}")).unwrap_or_default())]
    Misaligned(Option<u64>),
    #[error("stack overflow")]
    StackOverflow,
    #[error("the kernel executed a trap")]
    Trap,
    #[error("an indirect call or branch has no valid target")]
    BadTarget,
    #[error("an instruction got operands that it does not allow")]
    IllegalInstruction,
    #[error("a device-side assertion failed")]
    Assertion,
    #[error("deadlock: every thread of a block waits at a barrier that cannot complete")]
    Deadlock,
    #[error("the process cannot map the memory that a block needs; is `ulimit -v` set?")]
    NoAddressSpace,
    #[error("a bug in Warpline stopped the kernel")]
    Internal,
}

impl From<Trap> for Fault {
    fn from(trap: Trap) -> Self {
        match trap {
            Trap::Explicit => Self::Trap,
            Trap::BadTarget => Self::BadTarget,
            Trap::StackOverflow => Self::StackOverflow,
        }
    }
}
