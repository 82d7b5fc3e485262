//! Makes names from a program, and counts, fit to show. Internal to Warpline.

use cpp_demangle::{DemangleOptions, Symbol};

/// A C++ kernel's name as its source spells it, without its parameters.
pub fn demangled(symbol: &str) -> Option<String> {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// The same with its parameters.
pub fn signature(symbol: &str) -> Option<String> {
    demangle(symbol, DemangleOptions::new())
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Clang and the linker make a private name unique with an ending that is no part of the mangling.
    let symbol = ["__intern__", "__static__", "$"].iter().fold(symbol, |symbol, mark| {
        symbol.rsplit_once(mark).filter(|(_, id)| id.bytes().all(|it| it.is_ascii_hexdigit())).map_or(symbol, |it| it.0)
    });
    // Without this, a kernel that is called `f` would be read as the type `float`.
    Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle(&options).ok()
}

/// Text from outside, with the characters that would drive a terminal or break a line spelled out.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The beginning of a text that is longer than `width`.
pub fn shortened(text: &str, width: usize) -> String {
    text.char_indices().nth(width).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

/// Both, for a line of source, whose tabs are expanded.
pub fn clipped(text: &str, width: usize) -> String {
    printable(&shortened(&text.replace('\t', "    "), width))
}

/// A number with its noun.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
