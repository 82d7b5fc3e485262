//! Statuses with their causes.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::fmt::Display;

use warpline_system::sync::Mutex;

use crate::types::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub status: ncclResult_t,
    pub cause: String,
}

static LAST: Mutex<String> = Mutex::new(String::new());

impl Error {
    pub fn new(status: ncclResult_t, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string() }
    }

    /// Keeps it for `ncclGetLastError`. A mistake in a call is only printed on request, as its status says enough.
    pub fn report(&self, place: impl Display) -> ncclResult_t {
        if self.status != ncclInProgress {
            let text = format!("{place}: {}", self.cause);
            if self.status != ncclInvalidArgument || std::env::var_os("NCCL_DEBUG").is_some() {
                warn(&text);
            }
            *LAST.lock() = text;
        }
        self.status
    }
}

impl From<CUresult> for Error {
    fn from(status: CUresult) -> Self {
        Self::new(ncclUnhandledCudaError, format_args!("the driver reports {status:?}"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ncclSystemError, error)
    }
}

/// Refuses an argument.
pub fn require(condition: bool, cause: impl Display) -> Result {
    if condition { Ok(()) } else { Err(Error::new(ncclInvalidArgument, cause)) }
}

pub fn ncclGetErrorString(status: ncclResult_t) -> *const c_char {
    const TEXTS: [&CStr; 8] = [
        c"no error",
        c"a CUDA call failed",
        c"a system call or the network failed",
        c"a fault in Warpline's NCCL",
        c"invalid argument (NCCL_DEBUG=WARN says which)",
        c"invalid usage",
        c"another rank failed or cannot be reached",
        c"the operation is in progress",
    ];
    TEXTS.get(status.0 as usize).unwrap_or(&c"unknown status").as_ptr()
}

pub fn ncclGetLastError(_: ncclComm_t) -> *const c_char {
    thread_local!(static TEXT: Cell<[u8; 512]> = const { Cell::new([0; _]) });
    let mut text = [0; 512];
    text[..511].iter_mut().zip(LAST.lock().bytes()).for_each(|(to, byte)| *to = byte);
    TEXT.set(text);
    TEXT.with(Cell::as_ptr).cast()
}

/// `NCCL_DEBUG` is read at each error, so there is nothing to forget.
pub fn ncclResetDebugInit() {}
