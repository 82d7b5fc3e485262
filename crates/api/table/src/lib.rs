//! CUDA's C interfaces as one table, and everything that is generated from it. Internal to Warpline.
//!
//! The files in `tables/` hold names, values and layouts, one library each. From them come the C headers, the Rust
//! types, each library's exports, the calls into a loaded driver, and the coverage page. Each crate in
//! `crates/libraries` keeps a table of its own, in `interface.api`.
//!
//! # Format
//!
//! An item starts in the first column, and its members are indented by two spaces a level.
//!
//! | Item | Meaning |
//! |---|---|
//! | `library NAME STATUS` | First line: the library and the type that its functions return |
//! | `header FILE`, `include FILE` | The header that declares the items below, and what it includes |
//! | `tail FILE` | A header written by hand, which it includes last |
//! | `letter X = TYPE REAL` | Makes `fn a[XY]b` a function for each letter, of either case, with these types for `T` and `R` |
//! | `const NAME[: TYPE] = VALUE` | An integer macro; `u32` in Rust unless it has a type |
//! | `define NAME = NAME` | A macro that only C sees |
//! | `alias NAME = TYPE` | A typedef |
//! | `handle NAME [const] TAG` | A pointer to an opaque struct. Handles with one tag are one type |
//! | `callback NAME(PARAMETERS) [-> TYPE]` | A function pointer |
//! | `enum`, `struct`, `union NAME [tag=TAG] [also=NAME,…] [align=N]` | A type and its other names. A field named `_` is anonymous |
//! | `fn SYMBOL(PARAMETERS) [-> TYPE] [since=VERSION] [ptsz\|ptds] [undeclared]` | A function: the version from which `cuGetProcAddress` gives it, the suffix of its per-thread-stream twin, and whether headers leave it out |
//! | `symbol SYMBOL [since=VERSION]` | An export with no signature here: 32-bit, graphics and private interfaces |
//! | `former SYMBOL = FUNCTION [without PARAMETER…]` | A function of CUDA 12 that is another one, with null for those parameters |
//!
//! A field that ends in `abi=12` or `abi=13` is only in that version of CUDA, and gives its struct a twin `NAME_abi12`.
//! A function `NAME_abi12` is `NAME` in the libraries that stand in for CUDA 12's.
//!
//! A function with an `index` among its types has `int` there, and a twin that ends in `_64` and has `i64`.

mod c;
mod coverage;
mod exports;
mod families;
mod fortran;
mod hooks;
mod model;
mod parse;
mod probe;
mod rust;

use std::path::{Path, PathBuf};
use std::{env, fs};

pub use coverage::coverage_page;
pub use model::ABI_12;
use model::Library;
pub use probe::layout_probe;

const TABLES: [&str; 3] =
    [include_str!("../tables/driver.api"), include_str!("../tables/runtime.api"), include_str!("../tables/nvrtc.api")];

fn libraries() -> impl Iterator<Item = Library> {
    TABLES.into_iter().map(parse::library)
}

fn library(name: &str) -> Library {
    libraries().find(|library| library.name == name).unwrap_or_else(|| panic!("no table describes `{name}`"))
}

/// Every generated C header, as its file name and its text.
pub fn headers() -> Vec<(String, String)> {
    let mut headers = vec![("cudaTypedefs.h".to_owned(), c::typedefs(&library("driver")))];
    for library in libraries() {
        headers.extend(library.headers.iter().map(|header| (header.name.to_owned(), c::header(&library, header))));
    }
    headers
}

/// The table of a crate in `crates/libraries`.
fn own_table(folder: &Path) -> Library {
    let text = fs::read_to_string(folder.join("interface.api")).expect("the crate has a table");
    parse::library(families::expand(&text).leak())
}

/// The headers of a crate in `crates/libraries`, likewise.
pub fn headers_of(folder: &Path) -> Vec<(String, String)> {
    let library = own_table(folder);
    library.headers.iter().map(|header| (header.name.to_owned(), c::header(&library, header))).collect()
}

/// Fortran's modules for the runtime and for cuBLAS, whose crate is in this folder.
pub fn fortran_modules(blas: &Path) -> String {
    let mut modules = fortran::Modules::new();
    modules.add("cuda_runtime", &library("runtime"));
    modules.add("cublas_v2", &own_table(blas));
    modules.text
}

/// For a build script in `crates/libraries`: writes `exports.rs`, with the crate's own types in a module `types`.
pub fn write_library() {
    println!("cargo::rerun-if-changed=src\ncargo::rerun-if-changed=interface.api");
    let library = own_table(Path::new("."));
    // A table may hold only the types that a crate shares with its kernels.
    let exports = library.functions().next().map_or_else(String::new, |_| {
        exports::generate(&library, &exports::Implementations::find(&library, Path::new("src")))
            .replace("use warpline_abi::*;", "use crate::types::*;")
    });
    let lints = "#[allow(non_camel_case_types, non_upper_case_globals, unused, clippy::all, clippy::restriction)]";
    let imports = "pub use warpline_abi::*; use std::ffi::{c_char, c_void};";
    write_output("exports.rs", &format!("{exports}{lints} mod types {{ {imports}\n{} }}", rust::types(&[library])));
}

/// For a build script: writes `types.rs`, the Rust form of every type and constant.
pub fn write_types() {
    write_output("types.rs", &rust::types(&libraries().collect::<Vec<_>>()));
}

/// For a build script: writes `calls.rs`, a function that calls each entry point of a loaded driver.
pub fn write_driver_calls() {
    write_output("calls.rs", &rust::calls(&library("driver")));
}

/// For a build script: writes `exports.rs`, the C entry points of the calling crate. `warpline_abi` says how a crate
/// implements them.
pub fn write_exports(name: &str) {
    println!("cargo::rerun-if-changed=src");
    let library = library(name);
    let implementations = exports::Implementations::find(&library, Path::new("src"));
    write_output("exports.rs", &exports::generate(&library, &implementations));
}

/// For a build script: writes `forwarders.rs`, driver entry points that pass each call to another driver.
pub fn write_driver_forwarders() {
    write_output("forwarders.rs", &rust::forwarders(&library("driver"), |_, _, forward| forward));
}

/// For a build script: writes `hooks.rs`, driver entry points that show each call that the calling crate names to its
/// tools, and forward the others.
pub fn write_driver_hooks() {
    println!("cargo::rerun-if-changed=src");
    write_output("hooks.rs", &hooks::generate(&library("driver"), Path::new("src")));
}

fn write_output(name: &str, text: &str) {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR for build scripts"));
    fs::write(folder.join(name), text).expect("Cargo's output folder is writable");
}

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        $text.push_str(&format!($($format)*));
        $text.push('\n');
    }};
}
pub(crate) use emit;
