//! Errors, which are sentences for the user.

use std::fmt;

use warpline_abi::{CUresult, describe};

/// Why something was refused or failed.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) message: String,
    /// The input whose values, if they were known, would settle a shape.
    pub(crate) needed_input: Option<usize>,
}

/// The outcome of anything that can fail here.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        // Names come from files, and must not drive a terminal.
        let printable = |letter: char| if letter.is_control() && letter != '\n' { '\u{fffd}' } else { letter };
        Self { message: message.to_string().chars().map(printable).collect(), needed_input: None }
    }

    /// The same, after the place where it happened.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self { needed_input: self.needed_input, ..Self::new(format_args!("{place}: {self}")) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<CUresult> for Error {
    fn from(error: CUresult) -> Self {
        let meaning = describe(error.0).unwrap_or(c"unknown error").to_string_lossy();
        Self::new(format_args!("the driver reports {error:?} ({meaning})"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::Error::new(format_args!($($message)*)) };
}

macro_rules! bail {
    ($($message:tt)*) => { return Err(error!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            bail!($($message)*);
        }
    };
}
