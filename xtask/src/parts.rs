//! The programs and libraries of a toolkit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::llvm_tool;
use crate::platform::Platform;
use crate::process::{Run, command};

/// A Rust program of the toolkit.
pub struct Program {
    /// The crate's folder under `crates`.
    pub folder: &'static str,
    /// Where it goes in the toolkit. Cargo gives it the same file name.
    pub path: &'static str,
}

pub fn programs(with_codegen: bool) -> impl Iterator<Item = Program> {
    let codegen = Program { folder: "cpu/codegen", path: "libexec/warpline-codegen" };
    [Program { folder: "cli", path: "bin/warpline" }].into_iter().chain(with_codegen.then_some(codegen))
}

/// A C library. It is linked from a Rust static library, because a `cdylib` cannot version its symbols.
pub struct Library {
    /// The crate's folder under `crates`.
    pub folder: &'static str,
    /// Where the shared library goes in the toolkit. Its file name is its `SONAME`.
    pub path: &'static str,
    /// The symbols that it exports start with one of these.
    pub prefixes: &'static [&'static str],
    /// Whether symbols carry the `SONAME` as their version, as in NVIDIA's library of this name.
    pub versioned: bool,
    /// Where a static archive goes, if the library has one.
    pub archive: Option<&'static str>,
    /// Where it goes in `bin` on Windows, if it is built there.
    pub dll: Option<&'static str>,
}

const fn library(folder: &'static str, path: &'static str, prefixes: &'static [&'static str]) -> Library {
    Library { folder, path, prefixes, versioned: false, archive: None, dll: None }
}

impl Library {
    const fn versioned(self) -> Self {
        Self { versioned: true, ..self }
    }

    const fn archive(self, path: &'static str) -> Self {
        Self { archive: Some(path), ..self }
    }

    const fn dll(self, path: &'static str) -> Self {
        Self { dll: Some(path), ..self }
    }

    /// The Rust static library that it is linked from.
    pub fn input(&self, platform: &Platform) -> PathBuf {
        platform.built(&format!("lib{}.a", package(self.folder).replace('-', "_")))
    }

    /// The symbols of that which it exports. Of the libraries that one crate makes, a symbol belongs to the one whose
    /// prefix says the most.
    pub fn exports(&self, platform: &Platform) -> Result<Vec<String>> {
        let is_exported = |symbol: &&str| {
            let matched = |library: &Self| {
                library.prefixes.iter().filter(|&prefix| symbol.starts_with(prefix)).map(|prefix| prefix.len()).max()
            };
            let best = LIBRARIES.iter().filter(|library| library.folder == self.folder).filter_map(matched).max();
            best.is_some() && best == matched(self) && !symbol.ends_with(':')
        };
        Ok(global_symbols(&self.input(platform))?.lines().filter(is_exported).map(str::to_owned).collect())
    }
}

pub const LIBRARIES: &[Library] = &[
    library("api/chooser", "lib64/libcuda.so.1", &["cu"]).dll("nvcuda.dll"),
    library("api/driver", "lib64/cpu/libcuda.so.1", &["cu"]).dll("cpu/nvcuda.dll"),
    library("api/layer", "lib64/layer/libcuda.so.1", &["cu", "InitializeInjectionNvtx"]),
    library("api/runtime", "lib64/libcudart.so.13", &["cuda", "__cuda"])
        .versioned()
        .archive("lib64/libcudart_static.a")
        .dll("cudart64_13.dll"),
    library("api/nvrtc", "lib64/libnvrtc.so.13", &["nvrtc"]).versioned().dll("nvrtc64_130_0.dll"),
    library("api/nvml", "lib64/nvml/libnvidia-ml.so.1", &["nvml"]),
    library("api/nvvm", "lib64/libnvvm.so.4", &["nvvm"]),
    library("api/nvjitlink", "lib64/libnvJitLink.so.13", &["nvJitLink", "__nvJitLink"]).versioned(),
    library("api/infer", "lib64/libwarpline-infer.so.1", &["wlInfer"]),
    library("libraries/blas", "lib64/libcublas.so.13", &["cublas"]).versioned().dll("cublas64_13.dll"),
    library("libraries/blas", "lib64/libcublasLt.so.13", &["cublasLt"]).versioned().dll("cublasLt64_13.dll"),
    library("libraries/dnn", "lib64/libcudnn.so.9", &["cudnn"]).versioned().dll("cudnn64_9.dll"),
    library("libraries/collective", "lib64/libnccl.so.2", &["nccl"]),
    library("libraries/fft", "lib64/libcufft.so.12", &["cufft"]).versioned().dll("cufft64_12.dll"),
    library("libraries/rand", "lib64/libcurand.so.10", &["curand"]).versioned().dll("curand64_10.dll"),
    library("libraries/solver", "lib64/refusing/libcusolver.so.12", &["cusolver"]).versioned(),
    library("libraries/sparse", "lib64/refusing/libcusparse.so.12", &["cusparse"]).versioned(),
];

/// The libraries whose name was another in CUDA 12, each with that name.
pub const CUDA_12: &[(&str, &str)] = &[
    ("lib64/libcudart.so.13", "lib64/libcudart.so.12"),
    ("lib64/libnvrtc.so.13", "lib64/libnvrtc.so.12"),
    ("lib64/libnvJitLink.so.13", "lib64/libnvJitLink.so.12"),
    ("lib64/libcublas.so.13", "lib64/libcublas.so.12"),
    ("lib64/libcublasLt.so.13", "lib64/libcublasLt.so.12"),
    ("lib64/libcufft.so.12", "lib64/libcufft.so.11"),
    ("lib64/refusing/libcusolver.so.12", "lib64/refusing/libcusolver.so.11"),
];

/// Symbolic links, and what each points to.
pub const LINKS: &[(&str, &str)] = &[
    ("bin/ptxas", "warpline"),
    ("lib64/layer/libcuda.so", "libcuda.so.1"),
    ("lib64/layer/libwarpline-layer.so", "libcuda.so.1"),
    ("lib64/libcuda.so", "libcuda.so.1"),
    ("lib64/libcudart.so", "libcudart.so.13"),
    ("lib64/libnvrtc.so", "libnvrtc.so.13"),
    ("lib64/libwarpline-infer.so", "libwarpline-infer.so.1"),
    ("lib64/libnvvm.so", "libnvvm.so.4"),
    ("lib64/libnvJitLink.so", "libnvJitLink.so.13"),
    ("lib64/libcublas.so", "libcublas.so.13"),
    ("lib64/libcublasLt.so", "libcublasLt.so.13"),
    ("lib64/libnccl.so", "libnccl.so.2"),
    ("lib64/libcudnn.so", "libcudnn.so.9"),
    ("lib64/libcudnn_adv.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_cnn.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_engines_precompiled.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_engines_runtime_compiled.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_graph.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_heuristic.so.9", "libcudnn.so.9"),
    ("lib64/libcudnn_ops.so.9", "libcudnn.so.9"),
    ("lib64/libcufft.so", "libcufft.so.12"),
    ("lib64/libcurand.so", "libcurand.so.10"),
    ("lib64/refusing/libcusolver.so", "libcusolver.so.12"),
    ("lib64/refusing/libcusparse.so", "libcusparse.so.12"),
    ("lib64/core/cpu", "../cpu"),
    ("lib64/core/libcuda.so", "../libcuda.so.1"),
    ("lib64/core/libcuda.so.1", "../libcuda.so.1"),
    ("lib64/core/libcudart.so", "../libcudart.so.13"),
    ("lib64/core/libcudart.so.13", "../libcudart.so.13"),
    ("lib64/core/libnvrtc.so", "../libnvrtc.so.13"),
    ("lib64/core/libnvrtc.so.13", "../libnvrtc.so.13"),
    ("lib64/stubs/libcuda.so", "../libcuda.so.1"),
    ("nvvm/include/nvvm.h", "../../include/nvvm.h"),
    ("nvvm/lib64/libnvvm.so", "../../lib64/libnvvm.so.4"),
    ("nvvm/lib64/libnvvm.so.4", "../../lib64/libnvvm.so.4"),
];

pub fn package(folder: &str) -> String {
    format!("warpline-{}", folder.rsplit('/').next().unwrap_or(folder))
}

/// One a line.
pub fn global_symbols(file: &Path) -> Result<String> {
    command(llvm_tool("llvm-nm")?)
        .args(["--defined-only", "--extern-only", "--just-symbol-name", "--no-llvm-bc", "--quiet"])
        .arg(file)
        .read()
}
