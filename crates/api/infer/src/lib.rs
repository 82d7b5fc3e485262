//! `libwarpline-infer`, the inference engine's C interface. The crate is internal to Warpline.
#![allow(non_snake_case)]

mod dlpack;
mod engines;

use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::sync::LazyLock;

use types::*;
use warpline_inference::Element;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

struct Failure(String);

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Result<T = ()> = std::result::Result<T, Failure>;

thread_local! {
    /// Null, or from `CString::into_raw`. It has no destructor, as calls may come while a thread ends.
    static LAST_ERROR: Cell<*mut c_char> = const { Cell::new(std::ptr::null_mut()) };
}

struct Library;

impl Api for Library {
    type Status = wlStatus;
    type Error = Failure;

    fn invalid_value() -> Failure {
        "an argument is null".into()
    }

    fn not_supported() -> Failure {
        "it is not supported".into()
    }

    fn panicked() -> Failure {
        "Warpline has a bug, which it has described on standard error".into()
    }

    fn finish(_symbol: &'static str, outcome: Result) -> wlStatus {
        let Err(Failure(message)) = outcome else { return WL_SUCCESS };
        let before = LAST_ERROR.replace(c_text(&message).into_raw());
        // SAFETY: it came from `into_raw`, and the program may use it only until its thread's next failure.
        drop((!before.is_null()).then(|| unsafe { CString::from_raw(before) }));
        WL_FAILURE
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// They are numbered in the order of [`Element::all`].
fn element(which: wlElement) -> Result<Element> {
    Element::all().nth(which.0 as usize).ok_or_else(|| format!("{} is not a type of element", which.0).into())
}

fn number(element: Element) -> wlElement {
    wlElement(Element::all().take_while(|&other| other != element).count() as _)
}

pub(crate) fn wlInferLastError() -> *const c_char {
    Some(LAST_ERROR.get().cast_const()).filter(|message| !message.is_null()).unwrap_or(c"".as_ptr())
}

pub(crate) fn wlInferElementName(element: wlElement) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| Element::all().map(|each| c_text(each.name())).collect());
    NAMES.get(element.0 as usize).map_or(std::ptr::null(), |name| name.as_ptr())
}
