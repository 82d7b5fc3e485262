//! Assembles `target/toolkit`, which is laid out like a CUDA toolkit and works wherever it is moved.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Context, Result};
use warpline_table::ABI_12;

use crate::process::{Run, command};
use crate::{files, from_dev, libraries, llvm_tool, root, target};

/// A Rust program of the toolkit.
struct Program {
    /// The crate's folder under `crates`.
    folder: &'static str,
    /// Where it goes in the toolkit. Cargo gives it the same file name.
    path: &'static str,
}

const PROGRAMS: &[Program] = &[
    Program { folder: "cli", path: "bin/warpline" },
    Program { folder: "cpu/codegen", path: "libexec/warpline-codegen" },
];

/// A C library. It is linked from a Rust static library, because a `cdylib` cannot version its symbols.
struct Library {
    /// The crate's folder under `crates`.
    folder: &'static str,
    /// Where the shared library goes in the toolkit. Its file name is its `SONAME`.
    path: &'static str,
    /// The symbols that it exports start with one of these.
    prefixes: &'static [&'static str],
    /// Whether symbols carry the `SONAME` as their version, as in NVIDIA's library of this name.
    versioned: bool,
    /// Where a static archive goes, if the library has one.
    archive: Option<&'static str>,
}

const LIBRARIES: &[Library] = &[
    Library { folder: "api/chooser", path: "lib64/libcuda.so.1", prefixes: &["cu"], versioned: false, archive: None },
    Library {
        folder: "api/driver",
        path: "lib64/cpu/libcuda.so.1",
        prefixes: &["cu"],
        versioned: false,
        archive: None,
    },
    Library {
        folder: "api/layer",
        path: "lib64/layer/libcuda.so.1",
        prefixes: &["cu", "InitializeInjectionNvtx"],
        versioned: false,
        archive: None,
    },
    Library {
        folder: "api/runtime",
        path: "lib64/libcudart.so.13",
        prefixes: &["cuda", "__cuda"],
        versioned: true,
        archive: Some("lib64/libcudart_static.a"),
    },
    Library { folder: "api/nvrtc", path: "lib64/libnvrtc.so.13", prefixes: &["nvrtc"], versioned: true, archive: None },
    Library {
        folder: "api/nvml",
        path: "lib64/nvml/libnvidia-ml.so.1",
        prefixes: &["nvml"],
        versioned: false,
        archive: None,
    },
    Library { folder: "api/nvvm", path: "lib64/libnvvm.so.4", prefixes: &["nvvm"], versioned: false, archive: None },
    Library {
        folder: "api/nvjitlink",
        path: "lib64/libnvJitLink.so.13",
        prefixes: &["nvJitLink", "__nvJitLink"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "api/infer",
        path: "lib64/libwarpline-infer.so.1",
        prefixes: &["wlInfer"],
        versioned: false,
        archive: None,
    },
    Library {
        folder: "libraries/blas",
        path: "lib64/libcublas.so.13",
        prefixes: &["cublas"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/blas",
        path: "lib64/libcublasLt.so.13",
        prefixes: &["cublasLt"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/dnn",
        path: "lib64/libcudnn.so.9",
        prefixes: &["cudnn"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/collective",
        path: "lib64/libnccl.so.2",
        prefixes: &["nccl"],
        versioned: false,
        archive: None,
    },
    Library {
        folder: "libraries/fft",
        path: "lib64/libcufft.so.12",
        prefixes: &["cufft"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/rand",
        path: "lib64/libcurand.so.10",
        prefixes: &["curand"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/solver",
        path: "lib64/refusing/libcusolver.so.12",
        prefixes: &["cusolver"],
        versioned: true,
        archive: None,
    },
    Library {
        folder: "libraries/sparse",
        path: "lib64/refusing/libcusparse.so.12",
        prefixes: &["cusparse"],
        versioned: true,
        archive: None,
    },
];

/// The libraries whose name was another in CUDA 12, each with that name.
const CUDA_12: &[(&str, &str)] = &[
    ("lib64/libcudart.so.13", "lib64/libcudart.so.12"),
    ("lib64/libnvrtc.so.13", "lib64/libnvrtc.so.12"),
    ("lib64/libnvJitLink.so.13", "lib64/libnvJitLink.so.12"),
    ("lib64/libcublas.so.13", "lib64/libcublas.so.12"),
    ("lib64/libcublasLt.so.13", "lib64/libcublasLt.so.12"),
    ("lib64/libcufft.so.12", "lib64/libcufft.so.11"),
    ("lib64/refusing/libcusolver.so.12", "lib64/refusing/libcusolver.so.11"),
];

/// Symbolic links, and what each points to.
const LINKS: &[(&str, &str)] = &[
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

/// What Rust's standard library needs from the system.
const SYSTEM_LIBRARIES: [&str; 4] = ["-lpthread", "-ldl", "-lrt", "-lm"];

fn package(folder: &str) -> String {
    format!("warpline-{}", folder.rsplit('/').next().unwrap_or(folder))
}

/// Brings the toolkit up to date, and returns its folder.
pub fn toolkit() -> Result<PathBuf> {
    let toolkit = target("toolkit");
    fs::create_dir_all(target("scratch"))?;
    let lock = fs::File::create(target("scratch/lock"))?;
    lock.lock()?;

    headers(&toolkit)?;
    files::link(llvm_tool("clang")?, &toolkit.join("libexec/clang"))?;
    libdevice(&toolkit.join("nvvm/libdevice/libdevice.10.bc"))?;

    let folders = PROGRAMS.iter().map(|program| program.folder).chain(LIBRARIES.iter().map(|library| library.folder));
    let packages = folders.map(|folder| format!("--package={}", package(folder)));
    command("cargo").args(["build", "--release"]).args(packages).run()?;

    for program in PROGRAMS {
        let output = toolkit.join(program.path);
        files::copy(&target("release").join(output.file_name().context("a program has a name")?), &output)?;
    }
    for library in LIBRARIES {
        library.link(&toolkit)?;
    }
    // Build systems link these by name. What they hold in NVIDIA's toolkit is part of our drivers and libraries.
    for empty in ["lib64/libcudadevrt.a", "lib64/libculibos.a"] {
        files::make(&toolkit.join(empty), &[], |partial| Ok(fs::write(partial, "!<arch>\n")?))?;
    }
    // Many programs name NVML without calling it, and must start where it is not installed.
    let script = "INPUT(AS_NEEDED(-l:libnvidia-ml.so.1))\n";
    files::make(&toolkit.join("lib64/nvml/libnvidia-ml.so"), &[], |partial| Ok(fs::write(partial, script)?))?;
    for (link, original) in LINKS {
        files::link(original, &toolkit.join(link))?;
    }
    files::copy_tree(&root().join("toolkit/bin"), &toolkit.join("bin"))?;
    libraries::compile_kernels(&toolkit)?;
    libraries::archive_fft(&toolkit, &object_of("lib64/libcufft.so.12"))?;
    files::copy_tree(&root().join("toolkit/pkgconfig"), &toolkit.join("lib64/pkgconfig"))?;
    files::copy_tree(&root().join("toolkit/systemd"), &toolkit.join("share/systemd"))?;
    for package in ["cccl", "cub", "libcudacxx", "thrust"] {
        let from = from_dev("WARPLINE_TOOLS")?.join("headers/lib/cmake").join(package);
        files::copy_tree(&from, &toolkit.join("lib64/cmake").join(package))?;
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT", "NOTICE"] {
        files::copy(&root().join(licence), &toolkit.join("share/doc/warpline").join(licence))?;
    }
    Ok(toolkit)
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
        command(llvm_tool("llvm-link")?).args(&modules).arg("-o").arg(partial).run()
    })
}

/// The object that the shared library with this path is linked from.
fn object_of(path: &str) -> PathBuf {
    target("scratch").join(format!("{}.o", path.replace('/', "-")))
}

impl Library {
    fn link(&self, toolkit: &Path) -> Result<()> {
        let input = target("release").join(format!("lib{}.a", package(self.folder).replace('-', "_")));
        let object = object_of(self.path);
        files::make(&object, slice::from_ref(&input), |partial| self.extract(&input, partial))?;
        self.link_shared(&object, toolkit, self.path)?;

        for (_, path) in CUDA_12.iter().filter(|(current, _)| *current == self.path) {
            files::make(&object_of(path), slice::from_ref(&object), |partial| rename_for_cuda_12(&object, partial))?;
            self.link_shared(&object_of(path), toolkit, path)?;
        }

        let Some(archive) = self.archive else { return Ok(()) };
        files::make(&toolkit.join(archive), slice::from_ref(&object), |partial| {
            command("ar").arg("crsD").args([partial, &object]).run()
        })
    }

    fn link_shared(&self, object: &Path, toolkit: &Path, path: &str) -> Result<()> {
        let name = path.rsplit('/').next().unwrap_or(path);
        if name != "libcuda.so.1" {
            // `warpline run` preloads what these folders hold.
            let is_for_gpus = self.folder.starts_with("libraries/") && !path.contains("refusing");
            let folder = if is_for_gpus { "lib64/preload/maths" } else { "lib64/preload/cpu" };
            files::link(format!("../../../{path}"), &toolkit.join(folder).join(format!("warpline-{name}")))?;
        }
        files::make(&toolkit.join(path), &[object.to_owned()], |partial| {
            let script = object.with_extension("version");
            let globals: String = self.prefixes.iter().map(|prefix| format!("{prefix}*; ")).collect();
            let version = if self.versioned { name } else { "" };
            fs::write(&script, format!("{version} {{ global: {globals}local: *; }};\n"))?;
            // Without -Bsymbolic a library would hand out the functions of whichever one was loaded before it.
            // It is never unloaded, as its threads and signal handlers outlive a `dlclose`.
            command("cc")
                .args(["-shared", "-Wl,-Bsymbolic,--gc-sections,--as-needed,-z,defs,-z,nodelete,-z,relro"])
                .args([
                    format!("-Wl,-soname,{name}"),
                    "-Xlinker".into(),
                    format!("--version-script={}", script.display()),
                ])
                .args([object, Path::new("-o"), partial])
                .args(SYSTEM_LIBRARIES)
                .run()
        })
    }

    /// Of the libraries that one crate makes, a symbol belongs to the one whose prefix says the most.
    fn exports(&self, symbol: &str) -> bool {
        let matched = |library: &Self| {
            library.prefixes.iter().filter(|&prefix| symbol.starts_with(prefix)).map(|prefix| prefix.len()).max()
        };
        let best = LIBRARIES.iter().filter(|library| library.folder == self.folder).filter_map(matched).max();
        best.is_some() && best == matched(self)
    }

    /// Reduces a Rust static library to one object that holds what the exports need, and shows nothing else. Users
    /// link it quickly, and beside Rust code of their own.
    fn extract(&self, input: &Path, output: &Path) -> Result<()> {
        let symbols = global_symbols(input)?;
        let exports: Vec<_> = symbols.lines().filter(|symbol| !symbol.ends_with(':') && self.exports(symbol)).collect();
        command("ld")
            .args(["-r", "--gc-sections", "--force-group-allocation", "--strip-debug"])
            .args(exports.iter().map(|symbol| format!("--undefined={symbol}")))
            .args([input, Path::new("-o"), output])
            .run()?;
        command("objcopy")
            .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
            .args(exports.iter().map(|symbol| format!("--keep-global-symbol={symbol}")))
            .arg(output)
            .run()
    }
}

/// One a line.
fn global_symbols(file: &Path) -> Result<String> {
    command(llvm_tool("llvm-nm")?)
        .args(["--defined-only", "--extern-only", "--just-symbol-name", "--no-llvm-bc", "--quiet"])
        .arg(file)
        .read()
}

/// Gives CUDA 12's form of each function its plain name, and today's a name that is not exported.
fn rename_for_cuda_12(object: &Path, output: &Path) -> Result<()> {
    let symbols = global_symbols(object)?;
    let renames = symbols.lines().filter(|symbol| symbol.contains(ABI_12)).flat_map(|symbol| {
        let plain = symbol.replace(ABI_12, "");
        [format!("--redefine-sym={plain}=current_{plain}"), format!("--redefine-sym={symbol}={plain}")]
    });
    command("objcopy").args(renames).args([object, output]).run()
}
