//! The types and constants of the table.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, missing_docs, clippy::unused_unit)]

use std::ffi::{CStr, c_char, c_void};
use std::fmt;

#[doc(hidden)]
#[macro_export]
macro_rules! enumeration {
    ($name:ident, $integer:ty, $names:expr) => {
        impl $name {
            /// Every value with its C name.
            pub const NAMES: &[($integer, &std::ffi::CStr)] = &$names;

            /// The C name of this value, if it has one.
            #[inline]
            pub fn name(self) -> Option<&'static std::ffi::CStr> {
                $crate::name_of(Self::NAMES, self.0)
            }
        }

        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                $crate::write_name(formatter, self.name(), self.0.into())
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! zero_by_default {
    ($name:ident) => {
        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: the table's types hold only numbers, raw pointers and optional function pointers.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

/// A field that has grown, such as a union, keeps the bytes that both forms have.
macro_rules! conversion {
    ($from:ident => $to:ident: $($field:ident)*) => {
        impl From<$from> for $to {
            #[inline]
            fn from(from: $from) -> Self {
                let mut to = Self::default();
                $(
                    let size = size_of_val(&from.$field).min(size_of_val(&to.$field));
                    // SAFETY: both fields have that size, and any bytes are valid in the table's types.
                    unsafe { (&raw mut to.$field).cast::<u8>().copy_from((&raw const from.$field).cast(), size) };
                )*
                to
            }
        }
    };
}

#[doc(hidden)]
pub fn name_of<T: PartialEq>(names: &[(T, &'static CStr)], value: T) -> Option<&'static CStr> {
    names.iter().find(|entry| entry.0 == value).map(|entry| entry.1)
}

#[doc(hidden)]
pub fn write_name(formatter: &mut fmt::Formatter, name: Option<&CStr>, value: i64) -> fmt::Result {
    match name {
        Some(name) => formatter.write_str(&name.to_string_lossy()),
        None => write!(formatter, "{value}"),
    }
}

/// The size of a grid or block. The toolkit's `vector_types.h` is its C side.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

/// A complex number, as in the toolkit's `cuComplex.h`.
#[repr(C, align(8))]
#[derive(Clone, Copy)]
pub struct cuComplex(pub [f32; 2]);

/// Likewise.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct cuDoubleComplex(pub [f64; 2]);

/// A 16-bit float, as in `cuda_fp16.h`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct __half(pub u16);

impl CUstream {
    /// This stream, or `default` if it is null.
    #[inline]
    #[must_use]
    pub fn or(self, default: Self) -> Self {
        if self.0 == 0 { default } else { self }
    }
}

/// The two APIs number their errors alike.
impl From<CUresult> for cudaError_t {
    #[inline]
    fn from(status: CUresult) -> Self {
        Self(status.0)
    }
}

include!(concat!(env!("OUT_DIR"), "/types.rs"));
