//! What generated entry points call: argument decoding, panic containment and look-up by name.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use warpline_system::sync::Mutex;
use warpline_system::warn;

use crate::types::{
    CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, CUdriverProcAddressQueryResult,
};

/// How one C library reports the outcome of its calls.
pub trait Api {
    /// What its C functions return.
    type Status;
    /// What its implementations fail with.
    type Error;

    /// The error for a null pointer where one is not allowed.
    fn invalid_value() -> Self::Error;
    /// The error of a function that has no implementation.
    fn not_supported() -> Self::Error;
    /// The error of a call that panicked.
    fn panicked() -> Self::Error;

    /// Runs before a call's arguments are decoded.
    fn enter(_symbol: &'static str) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Removes the cause of an error if it can. Returns whether the call should be made once more.
    fn recover(_error: &Self::Error) -> bool {
        false
    }

    /// Turns the outcome of a call into its status. Must not panic.
    fn finish(symbol: &'static str, outcome: Result<(), Self::Error>) -> Self::Status;
}

/// Defines `Library`, with the [`Api`] of one whose errors are just its statuses.
#[macro_export]
macro_rules! statuses {
    ($status:ty { success: $success:expr, $($error:ident: $value:expr,)* }) => {
        struct Library;

        impl $crate::Api for Library {
            type Status = $status;
            type Error = $status;

            $(fn $error() -> $status {
                $value
            })*

            fn finish(_symbol: &'static str, outcome: std::result::Result<(), $status>) -> $status {
                outcome.err().unwrap_or($success)
            }
        }
    };
}

/// A parameter type that is made from the C argument `Raw`, in library `L`.
pub trait Decode<Raw, L: Api>: Sized {
    /// Checks and converts an argument.
    ///
    /// # Safety
    /// A pointer that is not null is valid for what the C function documents, until that function returns.
    unsafe fn decode(raw: Raw) -> Result<Self, L::Error>;
}

impl<T, L: Api> Decode<T, L> for T {
    #[inline]
    unsafe fn decode(raw: T) -> Result<T, L::Error> {
        Ok(raw)
    }
}

/// Where a call puts one result. The memory may be uninitialised, so it is only written.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// Stores the result.
    #[inline]
    pub fn write(&self, value: T) {
        // SAFETY: `decode` was promised that the pointer is valid for writes.
        unsafe { self.0.write_unaligned(value) }
    }

    /// The pointer, for passing on to another C function.
    #[inline]
    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

/// Implements `Decode` for a type that a pointer gives unless it is null, and for its `Option`.
macro_rules! decode_pointer {
    ([$($generic:tt)*] $raw:ty => $target:ty, |$pointer:ident| $convert:expr) => {
        impl<$($generic)* L: Api> Decode<$raw, L> for Option<$target> {
            #[inline]
            unsafe fn decode($pointer: $raw) -> Result<Self, L::Error> {
                #[allow(unused_unsafe)]
                // SAFETY: the caller promises that the pointer is null or valid.
                Ok(unsafe { $convert })
            }
        }

        impl<$($generic)* L: Api> Decode<$raw, L> for $target {
            #[inline]
            unsafe fn decode($pointer: $raw) -> Result<Self, L::Error> {
                // SAFETY: the caller's promise.
                unsafe { <Option<Self> as Decode<$raw, L>>::decode($pointer) }?.ok_or_else(L::invalid_value)
            }
        }
    };
}

decode_pointer!([T,] *mut T => Out<T>, |pointer| NonNull::new(pointer).map(Out));
decode_pointer!(['a, T,] *const T => &'a T, |pointer| pointer.as_ref());
decode_pointer!(['a, T,] *mut T => &'a T, |pointer| pointer.as_ref());
decode_pointer!(['a, T,] *mut T => &'a mut T, |pointer| pointer.as_mut());
decode_pointer!(['a,] *const c_char => &'a CStr, |text| (!text.is_null()).then(|| CStr::from_ptr(text)));

/// An array argument. Absent if it is null but not empty, or longer than any array can be.
///
/// # Safety
/// Unless it is null, `start` points to `length` values that stay unchanged for `'a`.
pub unsafe fn slice<'a, T>(start: *const T, length: usize) -> Option<&'a [T]> {
    if length == 0 {
        return Some(&[]);
    }
    let possible = !start.is_null() && std::alloc::Layout::array::<T>(length).is_ok();
    // SAFETY: the caller's promise.
    possible.then(|| unsafe { std::slice::from_raw_parts(start, length) })
}

/// Runs the body of an entry point. It is `dyn` so that a library has one copy of this function.
#[inline(never)]
pub fn run<L: Api>(symbol: &'static str, body: &dyn Fn() -> Result<(), L::Error>) -> L::Status {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        L::enter(symbol)?;
        body().or_else(|error| if L::recover(&error) { body() } else { Err(error) })
    }));
    L::finish(symbol, outcome.unwrap_or_else(|_| Err(L::panicked())))
}

/// Runs the body of an entry point that has no status to return: a panic gives zero.
pub fn contain<T: Default>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

/// The body of an entry point that has no implementation. It names itself the first time.
#[inline(never)]
pub fn unsupported<L: Api>(symbol: &'static str) -> L::Status {
    static NAMED: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut named = NAMED.lock();
    if !named.contains(&symbol) {
        named.push(symbol);
        warn(format_args!("{symbol} is not supported"));
    }
    L::finish(symbol, Err(L::not_supported()))
}

/// One version of a function, as `cuGetProcAddress` knows it. A library's `exports::ENTRY_POINTS` lists them by name,
/// then version.
pub struct EntryPoint {
    /// The name without any suffix.
    pub name: &'static str,
    /// The first CUDA version that means this function by that name.
    pub since: u32,
    /// The function for programs that use the legacy default stream.
    pub legacy: *mut c_void,
    /// The function for programs that use per-thread default streams.
    pub per_thread: *mut c_void,
}

// SAFETY: the pointers are addresses of functions.
unsafe impl Sync for EntryPoint {}

/// The function that `name` meant in a CUDA version, or why there is none.
pub fn find_entry_point<'a>(
    table: &'a [EntryPoint],
    name: &[u8],
    version: u32,
) -> Result<&'a EntryPoint, CUdriverProcAddressQueryResult> {
    let first = table.partition_point(|entry| entry.name.as_bytes() < name);
    let mut versions = table[first..].iter().take_while(|entry| entry.name.as_bytes() == name).peekable();
    versions.peek().ok_or(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)?;
    versions.filter(|entry| entry.since <= version).last().ok_or(CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
}
