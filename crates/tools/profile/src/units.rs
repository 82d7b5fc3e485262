//! Quantities as people read them.

pub use warpline_names::{counted, shortened};
use warpline_recording::Time;

pub fn seconds(time: Time) -> f64 {
    time as f64 / 1e9
}

/// Three significant digits, or all that come before the point.
pub fn figure(value: f64) -> String {
    let decimals = [99.95, 9.995].into_iter().take_while(|&limit| value < limit).count();
    format!("{value:.decimals$}")
}

pub fn duration(seconds: f64) -> String {
    match [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")].into_iter().find(|&(unit, _)| seconds >= 0.9995 * unit) {
        Some((unit, name)) => format!("{} {name}", figure(seconds / unit)),
        None => format!("{:.0} ns", seconds * 1e9),
    }
}

/// Such as `12.3 G`, awaiting its unit.
pub fn metric(value: f64) -> String {
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, prefix) = prefixes.into_iter().find(|&(unit, _)| value >= 0.9995 * unit).unwrap_or((1.0, ""));
    format!("{} {prefix}", figure(value / unit))
}

/// Zero if the whole is.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * ratio(part, whole))
}
