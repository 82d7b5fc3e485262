//! The headers and kernels of the crates in `crates/libraries`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::{Run, command};
use crate::{files, root, target};

fn folders(parent: &str) -> Result<Vec<PathBuf>> {
    fs::read_dir(root().join("crates").join(parent))?.map(|entry| Ok(entry?.path())).collect()
}

/// The name and text of each header that a crate describes in a table of its own.
pub fn headers() -> Result<Vec<(String, String)>> {
    let all = [folders("api")?, folders("libraries")?].concat();
    let with_tables = all.into_iter().filter(|folder| folder.join("interface.api").exists());
    Ok(with_tables.flat_map(|folder| warpline_table::headers_of(&folder)).collect())
}

/// Compiles each `kernels/NAME.cu` to `lib64/kernels/NAME.ptx`, with the toolkit's own compiler. It is for any
/// GPU, unless it is in a folder that names an architecture, such as `kernels/sm_90a`.
pub fn compile_kernels(toolkit: &Path) -> Result<()> {
    let mut shared = Vec::new();
    for folder in ["crates/compiler/cc/src", "crates/libraries/support/kernels", "toolkit/include", "toolkit/math"] {
        shared.extend(files::walk(&root().join(folder))?);
    }
    // Inference's kernels finish their sums as those of products do.
    shared.extend(
        ["kernels/epilogue.cuh", "interface.api"].map(|file| root().join("crates/libraries/products").join(file)),
    );
    for folder in folders("libraries")?.into_iter().filter(|folder| folder.join("kernels").exists()) {
        let sources = files::walk(&folder.join("kernels"))?;
        let inputs = [&shared[..], &sources, &[folder.join("interface.api")]].concat();
        for source in sources.iter().filter(|source| source.extension() == Some("cu".as_ref())) {
            let output = toolkit.join("lib64/kernels").join(source.file_name().context("a source has a name")?);
            let within = source.parent().and_then(Path::file_name).and_then(|name| name.to_str());
            let architecture = within.filter(|name| name.starts_with("sm_")).unwrap_or("sm_75");
            files::make(&output.with_extension("ptx"), &inputs, |partial| {
                command(toolkit.join("bin/warpline"))
                    .arg("cc")
                    .args(["-ptx", "-O3", "-std=c++20", &format!("-arch={architecture}"), "-I"])
                    .args([&target("scratch"), source, Path::new("-o"), partial])
                    .run()
            })?;
        }
    }
    Ok(())
}

/// Makes cuFFT's static library from the object that its shared one is linked from. It adds the kernels that call a
/// program's callbacks, with a `cufftXtSetCallback` that takes the place of the one that refuses.
pub fn archive_fft(toolkit: &Path, object: &Path) -> Result<()> {
    let source = root().join("crates/libraries/fft/static/callbacks.cu");
    let inputs = [source.clone(), source.with_file_name("../kernels/callbacks.cuh"), object.to_owned()];
    let [rest, callbacks] = ["fft.o", "fft_callbacks.o"].map(|name| target("scratch").join(name));
    files::make(&toolkit.join("lib64/libcufft_static.a"), &inputs, |partial| {
        command(toolkit.join("bin/warpline"))
            .arg("cc")
            .args(["-dc", "-O2", "-arch=sm_75", "-Xcompiler=-fPIC", "-I"])
            .args([&target("scratch"), &source, Path::new("-o"), &callbacks])
            .run()?;
        command("objcopy").arg("--localize-symbol=cufftXtSetCallback").args([object, &rest]).run()?;
        command("ar").arg("crsD").args([partial, &rest, &callbacks]).run()
    })
}
