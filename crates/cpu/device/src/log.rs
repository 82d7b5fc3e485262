//! Messages on standard error, filtered by `WARPLINE_LOG`.

use std::sync::LazyLock;

/// How much to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing.
    Off,
    /// The cause of an error whose code alone would not explain it. The default.
    Error,
    /// Also which engine runs each kernel, and why.
    Info,
}

static LEVEL: LazyLock<Level> =
    LazyLock::new(|| match std::env::var("WARPLINE_LOG").unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "off" => Level::Off,
        "info" | "debug" => Level::Info,
        _ => Level::Error,
    });

/// Whether messages of `level` are shown.
pub fn enabled(level: Level) -> bool {
    level <= *LEVEL
}

/// Writes one line, if its level is shown.
pub fn write(level: Level, message: std::fmt::Arguments) {
    if enabled(level) {
        warpline_system::warn(message);
    }
}

/// Explains an error on standard error.
#[macro_export]
macro_rules! explain {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Error, format_args!($($message)*)) };
}

/// Says something under `WARPLINE_LOG=info`.
#[macro_export]
macro_rules! inform {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Info, format_args!($($message)*)) };
}
