//! The routines in assembly that may fault.
//!
//! They are leaf functions that leave the stack alone and keep the address that they are using in one scratch register.
//! So the fix-up table has one row: any fault among them resumes at one `ret`.

use std::ffi::c_void;

use super::Outcome;

macro_rules! primitives {
    ($file:literal, $convention:literal) => {
        #[cfg(not(windows))]
        std::arch::global_asm!(
            ".macro warpline_label name; .globl \\name; .hidden \\name; \\name:; .endm",
            ".pushsection .text.warpline_trap, \"ax\", %progbits",
            include_str!($file),
            ".popsection",
            options(raw)
        );
        #[cfg(windows)]
        std::arch::global_asm!(
            ".macro warpline_label name\n.globl \\name\n\\name:\n.endm",
            include_str!($file),
            options(raw)
        );

        /// Moves one item for each lane in `lanes` between its address and the lane's place in `items`.
        pub type Lanewise = unsafe extern $convention fn(items: *mut u8, addresses: *const [u64; 32], lanes: u32) -> Outcome;

        /// Stores `new` if the address holds `expected`, and gives what it held.
        pub type CompareExchange = unsafe extern $convention fn(address: u64, expected: u64, new: u64) -> Outcome;

        unsafe extern $convention {
            /// Copies between ranges that do not overlap; `reported` is the one that belongs to the kernel.
            #[link_name = "warpline_copy"]
            pub fn copy(to: *mut u8, from: *const u8, bytes: usize, reported: u64) -> Outcome;

            /// Replaces `expected` with what the address held.
            #[link_name = "warpline_cas16"]
            pub fn compare_exchange_wide(address: u64, expected: *mut u128, new: *const u128) -> Outcome;

            /// Saves the caller's registers, stores the stack pointer in `landing` and calls a C function.
            #[link_name = "warpline_enter"]
            pub fn enter(argument: *mut c_void, function: *const (), landing: *mut u64) -> Outcome;
        }
    };
}

#[cfg(target_arch = "x86_64")]
primitives!("x86_64.s", "sysv64");
#[cfg(target_arch = "aarch64")]
primitives!("aarch64.s", "C");

macro_rules! by_size {
    ($(#[$doc:meta])* $table:ident: $ty:ty = $($name:ident)*) => {
        $(#[$doc])*
        pub const $table: &[$ty] = &[$({
            unsafe extern "C" {
                fn $name();
            }
            // SAFETY: the assembly has this signature.
            unsafe { std::mem::transmute::<unsafe extern "C" fn(), $ty>($name) }
        }),*];
    };
}

by_size! {
    /// By the logarithm of the size. Items of under 4 bytes are zero-extended to 4.
    GATHER: Lanewise = warpline_gather1 warpline_gather2 warpline_gather4 warpline_gather8 warpline_gather16
}
by_size! {
    /// Likewise.
    SCATTER: Lanewise = warpline_scatter1 warpline_scatter2 warpline_scatter4 warpline_scatter8 warpline_scatter16
}
by_size! {
    /// By the logarithm of the size.
    COMPARE_EXCHANGE: CompareExchange = warpline_cas1 warpline_cas2 warpline_cas4 warpline_cas8
}

unsafe extern "C" {
    pub(super) fn warpline_primitives_start();
    pub(super) fn warpline_primitives_landing();
    pub(super) fn warpline_enter_landing();
}
