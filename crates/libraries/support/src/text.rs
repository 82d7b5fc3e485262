//! Text on its way to and from C.

use std::ffi::{CStr, c_char};

use warpline_abi::{Out, slice};

/// An array of strings, unless it or one of them is null.
///
/// # Safety
/// Unless it is null, `list` holds `count` pointers, each null or a C string.
pub unsafe fn strings(list: *const *const c_char, count: usize) -> Option<Vec<String>> {
    // SAFETY: the caller's promise.
    let string =
        |&text: &*const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into());
    // SAFETY: as above.
    unsafe { slice(list, count) }?.iter().map(string).collect()
}

/// Copies text, and ends it with a zero.
///
/// # Safety
/// `buffer` has room for both.
pub unsafe fn write_text(buffer: &Out<c_char>, text: &str) {
    // SAFETY: the caller's promise.
    unsafe {
        buffer.as_ptr().copy_from(text.as_ptr().cast(), text.len());
        buffer.as_ptr().add(text.len()).write(0);
    }
}
