//! Assembles `target/toolkit`, which is laid out like a CUDA toolkit and works wherever it is moved.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::parts::{LIBRARIES, package, programs};
use crate::platform::Platform;
use crate::process::{Run, command};
use crate::{files, from_dev, libraries, linux, llvm_tool, root, target, windows};

/// Brings this machine's toolkit up to date, and returns its folder.
pub fn toolkit() -> Result<PathBuf> {
    let (platform, toolkit) = (Platform::native(), target("toolkit"));
    let _lock = lock(platform)?;
    headers(&toolkit)?;
    libdevice(&toolkit.join("nvvm/libdevice/libdevice.10.bc"))?;
    binaries(platform, &toolkit)?;
    libraries::compile_kernels(&toolkit)?;
    if !platform.is_windows() {
        libraries::archive_fft(&toolkit, &linux::object_of(platform, "lib64/libcufft.so.12"))?;
    }
    for package in ["cccl", "cub", "libcudacxx", "thrust"] {
        let from = from_dev("WARPLINE_TOOLS")?.join("headers/lib/cmake").join(package);
        files::copy_tree(&from, &toolkit.join("lib64/cmake").join(package))?;
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT", "NOTICE"] {
        files::copy(&root().join(licence), &toolkit.join("share/doc/warpline").join(licence))?;
    }
    Ok(toolkit)
}

/// The same for any platform. Another's toolkit lacks the code generator, which needs that platform's LLVM.
pub fn toolkit_for(platform: &Platform) -> Result<PathBuf> {
    let native = toolkit()?;
    if platform.is_native() {
        return Ok(native);
    }
    let (toolkit, _lock) = (target(platform.name).join("toolkit"), lock(platform)?);
    for same in ["include", "lib64/kernels", "nvvm/libdevice", "share/doc"] {
        files::copy_tree(&native.join(same), &toolkit.join(same))?;
    }
    binaries(platform, &toolkit).map(|()| toolkit)
}

fn lock(platform: &Platform) -> Result<fs::File> {
    fs::create_dir_all(platform.scratch())?;
    let lock = fs::File::create(platform.scratch().join("lock"))?;
    Ok(lock.lock().map(|()| lock)?)
}

/// Cargo's flags for the crates that a platform has.
pub fn packages(platform: &Platform, with_codegen: bool) -> impl Iterator<Item = String> {
    let libraries = LIBRARIES.iter().filter(|library| !platform.is_windows() || library.dll.is_some());
    let programs = programs(with_codegen).map(|program| program.folder);
    programs.chain(libraries.map(|library| library.folder)).map(|folder| format!("--package={}", package(folder)))
}

fn binaries(platform: &Platform, toolkit: &Path) -> Result<()> {
    platform.cargo("build")?.arg("--release").args(packages(platform, platform.is_native())).run()?;
    for program in programs(platform.is_native()) {
        let output = toolkit.join(program.path).with_extension(if platform.is_windows() { "exe" } else { "" });
        let name = output.file_name().and_then(|name| name.to_str()).context("a program has a name")?;
        files::copy(&platform.built(name), &output)?;
    }
    if platform.is_windows() { windows::link(platform, toolkit) } else { linux::link(platform, toolkit) }
}

/// Copies our headers and the open ones that `./dev` fetched, and removes those that are gone.
fn headers(toolkit: &Path) -> Result<()> {
    let include = toolkit.join("include");
    let mut wanted: HashSet<_> = files::copy_tree(&root().join("toolkit/include"), &include)?.into_iter().collect();
    let fortran = ("cuda.f90".to_owned(), warpline_table::fortran_modules(&root().join("crates/libraries/blas")));
    for (name, text) in warpline_table::headers().into_iter().chain(libraries::headers()?).chain([fortran]) {
        // Those that only the libraries' own kernels read stay out of the toolkit.
        let header = if name.ends_with("_kernels.h") { target("scratch").join(name) } else { include.join(name) };
        if !fs::read_to_string(&header).is_ok_and(|current| current == text) {
            files::replace(&header, |partial| Ok(fs::write(partial, text)?))?;
        }
        wanted.insert(header);
    }
    let fetched = from_dev("WARPLINE_TOOLS")?.join("headers/include");
    for library in ["cub", "cuda", "nv", "thrust"] {
        wanted.extend(files::copy_tree(&fetched.join(library), &include.join("cccl").join(library))?);
    }
    let nvtx = from_dev("WARPLINE_TOOLS")?.join("nvtx/nvidia/cu13/include");
    wanted.extend(files::copy_tree(&nvtx, &include)?);
    for gone in files::walk(&include)?.iter().filter(|file| !wanted.contains(*file)) {
        fs::remove_file(gone)?;
    }
    Ok(())
}

/// Compiles the device maths to bitcode. It is plain C++, since CUDA mode would stamp it with one setting of `-ftz`,
/// and `__nvvm_reflect` is left for each user's flags to answer.
fn libdevice(output: &Path) -> Result<()> {
    let (sources, mut headers): (Vec<_>, Vec<_>) = files::walk(&root().join("toolkit/math"))?
        .into_iter()
        .partition(|file| file.extension() == Some("cpp".as_ref()));
    let mut modules = Vec::new();
    for source in sources {
        let module = target("scratch").join(source.with_extension("bc").strip_prefix(root())?);
        headers.push(source.clone());
        files::make(&module, &headers, |partial| {
            command(llvm_tool("clang")?)
                .args(["--target=nvptx64-nvidia-cuda", "-march=sm_75", "--cuda-feature=+ptx88", "-nostdinc"])
                .args(["-nogpulib", "-std=c++20", "-O2", "-fno-exceptions", "-ffp-contract=off", "-fno-math-errno"])
                .args(["-mllvm", "-nvvm-reflect-enable=false", "-emit-llvm", "-c", "-o"])
                .args([partial, source.strip_prefix(root())?])
                .run()
        })?;
        headers.pop();
        modules.push(module);
    }
    files::make(output, &modules, |partial| {
        // It has no wide characters, and must link with programs whatever the size of theirs.
        let text = command(llvm_tool("llvm-link")?).arg("-S").args(&modules).read()?.replace("wchar_size", "unused");
        let whole = target("scratch/libdevice.ll");
        fs::write(&whole, text)?;
        command(llvm_tool("llvm-link")?).arg(whole).arg("-o").arg(partial).run()
    })
}
