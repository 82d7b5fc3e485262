//! The page that says which functions and instructions work.

use std::fs;
use std::path::Path;

use crate::exports::{Implementation, Implementations};
use crate::model::{Function, Library};
use crate::{emit, library, own_table};

const LIBRARIES: &[(&str, &str)] =
    &[("cuBLAS and cuBLASLt", "blas"), ("cuDNN", "dnn"), ("cuFFT", "fft"), ("cuRAND", "rand"), ("NCCL", "collective")];

const INTRODUCTION: &str = "# Coverage

Which functions of CUDA 13.0 and which PTX instructions Warpline implements. A function that is not supported exists, so
programs link; calling it names it on stderr and returns \"not supported\". [The APIs](api.md) gives the limits of those
that are.

This page is generated from the sources: `UPDATE_EXPECT=1 cargo test -p warpline-table` rewrites it.
";

/// The page's text. `crates` is the folder of the API crates, and `instructions` lists opcodes by family.
pub fn coverage_page(crates: &Path, instructions: &[(&str, &[&str])]) -> String {
    let libraries = ["driver", "runtime", "nvrtc"].map(library);
    let [driver, runtime, nvrtc] =
        libraries.each_ref().map(|library| Implementations::find(library, &crates.join(library.name).join("src")));
    let (in_driver, not_in_driver) = split(&libraries[0], |function| driver.of(function).is_some());
    let (_, not_in_runtime) = split(&libraries[1], |function| runtime.of(function).is_some());
    let (everywhere, mut gpu_only) = split(&libraries[1], |function| {
        let needs = |implementation| driver_calls(implementation, function, &crates.join("runtime/src"));
        runtime.of(function).is_some_and(|found| needs(found).iter().all(|call| in_driver.contains(&call.as_str())))
    });
    gpu_only.retain(|name| !not_in_runtime.contains(name));
    let (in_nvrtc, not_in_nvrtc) = split(&libraries[2], |function| nvrtc.of(function).is_some());

    let mut text = INTRODUCTION.to_owned();
    let mut section = |title: &str, groups: &[(&str, &[&str])]| {
        emit!(text, "\n## {title}");
        for (heading, names) in groups.iter().filter(|(_, names)| !names.is_empty()) {
            emit!(text, "\n### {heading} ({})\n", names.len());
            let mut names = names.to_vec();
            names.sort_unstable();
            // One a line, so that a change shows as itself in a diff.
            emit!(text, "`{}`", names.join("`,\n`"));
        }
    };
    section(
        "Runtime API",
        &[("Not supported", &not_in_runtime), ("On a GPU only", &gpu_only), ("On the CPU and on a GPU", &everywhere)],
    );
    section("Driver API on the CPU", &[("Not supported", &not_in_driver), ("Supported", &in_driver)]);
    section("NVRTC", &[("Not supported", &not_in_nvrtc), ("Supported", &in_nvrtc)]);
    for (title, folder) in LIBRARIES {
        let folder = crates.join("../libraries").join(folder);
        let library = own_table(&folder);
        let implementations = Implementations::find(&library, &folder.join("src"));
        let (mut supported, mut missing) = split(&library, |function| implementations.of(function).is_some());
        // A twin with 64-bit indices goes with its function.
        [&mut supported, &mut missing].into_iter().for_each(|names| names.retain(|name| !name.ends_with("_64")));
        section(title, &[("Not supported", &missing), ("Supported", &supported)]);
    }
    section("PTX instructions on the CPU", instructions);
    text
}

/// The names of the declared functions that pass a test, and of those that do not.
fn split(library: &Library, test: impl Fn(&Function) -> bool) -> (Vec<&'static str>, Vec<&'static str>) {
    let (passed, failed): (Vec<_>, Vec<_>) =
        library.functions().filter(|function| function.declared).partition(|function| test(function));
    let names = |functions: Vec<&Function>| functions.into_iter().map(|function| library.c_name(function)).collect();
    (names(passed), names(failed))
}

/// The driver functions that a runtime function names in its own body.
fn driver_calls(implementation: &Implementation, function: &Function, sources: &Path) -> Vec<String> {
    let path = match implementation {
        Implementation::Forwarded { target, .. } => return vec![target.clone()],
        Implementation::Function(path) => path,
    };
    let module = path.split("::").nth(1).expect("the runtime's functions are in modules");
    let text = fs::read_to_string(sources.join(module).with_extension("rs")).expect("sources are readable");
    let (_, from_name) = text.split_once(&format!(" fn {}(", function.symbol)).expect("the module has the function");
    let body = from_name.split("\n}\n").next().unwrap_or(from_name);
    let name = |rest: &str| rest.chars().take_while(char::is_ascii_alphanumeric).collect();
    body.split("sys::").skip(1).map(name).collect()
}
