//! Internal to Warpline: the CUDA driver API on the CPU device. It never knows how kernels run.
//!
//! Each function that is named after a C symbol implements it, and CUDA's documentation is its contract. One that is
//! `unsafe` follows the application's pointers, which must be valid as that documentation says.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "CUDA fixes the names and the parameters")]

mod arrays;
mod attributes;
mod batch;
mod context;
mod copy;
mod device;
mod entry;
mod event;
mod fill;
mod function;
mod graph;
mod green;
mod handles;
mod hints;
mod image;
mod interprocess;
mod launch;
mod legacy;
mod library;
mod link;
mod managed;
mod memory;
mod module;
mod occupancy;
mod pointer;
mod pool;
mod primary;
mod program;
mod status;
mod stream;
mod stream_memory;
mod tensor_map;
mod textures;
mod virtual_memory;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// What every module of entry points needs.
mod prelude {
    pub use std::ffi::{CStr, c_char, c_void};
    pub use std::sync::Arc;

    pub use warpline_abi::*;
    pub use warpline_device::{Context, Error, Id, Operation, Result, Stream, require};

    pub use crate::Library;
    pub use crate::context::current;
    pub use crate::device::Device;
    pub use crate::entry::system;
    pub use crate::handles::{Object, Table, handle_of};

    /// An array argument.
    ///
    /// # Safety
    /// Unless it is null, `start` points to `length` values that stay unchanged for `'a`.
    pub unsafe fn array<'a, T>(start: *const T, length: usize) -> Result<&'a [T]> {
        // SAFETY: the caller's promise.
        unsafe { slice(start, length) }.ok_or(Error::InvalidValue)
    }

    /// Fills an array of results, which has room for all of `values`.
    ///
    /// # Safety
    /// `start` is valid for that many writes.
    pub unsafe fn write_array<T>(start: &Out<T>, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { start.as_ptr().add(index).write_unaligned(value) };
        }
    }

    /// Stores a result whose type the C function does not declare.
    ///
    /// # Safety
    /// `place` has room for a `T`.
    pub unsafe fn write_as<T>(place: &Out<c_void>, value: T) {
        // SAFETY: the caller's promise.
        unsafe { place.as_ptr().cast::<T>().write_unaligned(value) }
    }

    /// Stores as much of `text` as fits in `room` bytes with a final zero, and returns how much that is.
    ///
    /// # Safety
    /// `buffer` is valid for `room` bytes.
    pub unsafe fn write_text(buffer: *mut c_char, room: usize, text: &str) -> usize {
        let Some(room) = room.checked_sub(1).filter(|_| !buffer.is_null()) else { return 0 };
        let length = text.floor_char_boundary(room);
        // SAFETY: the caller's promise, as `length` is less than the room.
        unsafe {
            buffer.copy_from(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
        length
    }

    /// Stores a result that the caller may not want.
    pub fn write_if_wanted<T>(place: Option<Out<T>>, value: T) {
        if let Some(place) = place {
            place.write(value);
        }
    }
}

/// This library, to the generated entry points.
#[derive(Debug)]
pub struct Library;
