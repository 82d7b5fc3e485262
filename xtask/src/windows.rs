//! Links a toolkit's libraries for Windows: DLLs in `bin`, and their import libraries in `lib64`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::files;
use crate::parts::LIBRARIES;
use crate::platform::Platform;
use crate::process::Run;

/// What Rust's standard library needs from the system.
const SYSTEM_LIBRARIES: [&str; 5] = ["-ladvapi32", "-ldbghelp", "-lntdll", "-luserenv", "-lws2_32"];

pub fn link(platform: &Platform, toolkit: &Path) -> Result<()> {
    fs::create_dir_all(toolkit.join("lib64"))?;
    for (library, path) in LIBRARIES.iter().filter_map(|library| Some((library, library.dll?))) {
        files::make(&toolkit.join("bin").join(path), &[library.input(platform)], |partial| {
            let (name, definition) = (path.rsplit('/').next().unwrap_or(path), platform.scratch().join("exports.def"));
            fs::write(&definition, format!("LIBRARY {name}\nEXPORTS\n{}\n", library.exports(platform)?.join("\n")))?;
            let mut gcc = platform.tool("gcc");
            gcc.args(["-shared", "-static", "-s", "-Wl,--gc-sections"]);
            if name == path {
                // Under this name, rather than `.dll.a`, it serves programs that are otherwise linked statically.
                let (stem, _) = library.path.split_once(".so").context("a library's name has .so")?;
                gcc.args(["-Xlinker", "--out-implib", "-Xlinker"]).arg(toolkit.join(stem).with_extension("a"));
            }
            gcc.args([&definition, &library.input(platform), Path::new("-o"), partial]).args(SYSTEM_LIBRARIES).run()
        })?;
    }
    files::copy(&toolkit.join("bin/warpline.exe"), &toolkit.join("bin/nvcc.exe"))
}
