//! What the system's own tools do: plain C and C++, archives, and the final link.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::CUDA_VERSION;
use crate::options::{Input, Language, Options, Runtime};
use crate::session::{Session, Unit};

fn bare_host_compiler(options: &Options) -> Command {
    Command::new(match &options.host_compiler {
        Some(folder) if folder.is_dir() => folder.join("g++"),
        Some(program) => program.clone(),
        None => "c++".into(),
    })
}

fn host_compiler(session: &Session) -> Command {
    let mut command = bare_host_compiler(session.options);
    command.args(&session.options.host);
    command
}

/// The folder of the GCC that will link, unless the flags choose one. Clang must read that one's C++ headers: by itself
/// it takes the latest that it finds, which may have none, or need a later library, as conda-forge's does.
pub fn gcc_folder(options: &Options) -> Option<PathBuf> {
    let is_chosen = options.host.iter().any(|flag| flag.starts_with("--gcc-") || flag.starts_with("--sysroot"));
    if cfg!(windows) || options.run_time || is_chosen {
        return None;
    }
    let answer = bare_host_compiler(options).arg("-print-file-name=crtbegin.o").output().ok()?.stdout;
    Path::new(str::from_utf8(&answer).ok()?.trim_end()).parent().filter(|it| it.is_absolute()).map(Path::to_owned)
}

/// Whether a host flag is a question, as in `nvcc .c -Xcompiler --version`. Build systems name a file that is not there.
pub fn asks_about_host_compiler(session: &Session) -> bool {
    const QUESTIONS: [&str; 4] = ["--version", "-dumpversion", "-dumpfullversion", "-dumpmachine"];
    session.options.host.iter().any(|flag| QUESTIONS.contains(&flag.as_str()) || flag.starts_with("-print-"))
}

pub fn ask_host_compiler(session: &Session) -> Result<()> {
    session.run(&mut host_compiler(session))
}

/// The command that takes a C or C++ source to `output`, by way of `step`: `-c` or `-E`.
pub fn plain_compiler(unit: &Unit, language: Language, step: &str, output: &Path) -> Command {
    let options = unit.session.options;
    let [major, minor, build] = CUDA_VERSION;
    let mut command = host_compiler(unit.session);
    command
        .args(options.standard.iter().filter(|_| language == Language::Cpp).map(|standard| format!("-std={standard}")))
        .args(["-D__NVCC__", "-D__WARPLINE__"])
        .args(
            [("MAJOR", major), ("MINOR", minor), ("BUILD", build)]
                .map(|(part, value)| format!("-D__CUDACC_VER_{part}__={value}")),
        )
        .args(&options.preprocessor)
        .args(unit.session.system_includes())
        .args([step, "-x", if language == Language::C { "c" } else { "c++" }])
        .args([unit.source, Path::new("-o"), output]);
    command
}

/// The flags that put the toolkit's libraries on the linker's path.
pub fn library_paths(session: &Session) -> [String; 2] {
    ["lib64/stubs", "lib64"].map(|folder| format!("-L{}", session.toolkit.path(folder).display()))
}

pub fn link(session: &Session, inputs: &[Input], output: &Path) -> Result<()> {
    let options = session.options;
    let mut command = host_compiler(session);
    if options.host.iter().any(|flag| flag == "-fopenmp") || options.libraries.iter().any(|name| name == "gomp") {
        // Clang's code needs LLVM's OpenMP runtime. It serves GCC's code too, and a program must have only one.
        let folder = session.toolkit.llvm_libraries();
        command.args(["-Wl,--push-state,--no-as-needed".into(), folder.join("libomp.so"), "-Wl,--pop-state".into()]);
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(folder);
    }
    command.args(options.shared.then_some("-shared")).arg("-Wl,--start-group");
    for input in inputs {
        match input {
            Input::File(file) => command.arg(file),
            Input::LinkerFlag(flag) => command.args(["-Xlinker", flag]),
        };
    }
    command
        .args(options.library_paths.iter().map(|folder| format!("-L{folder}")))
        .args(options.libraries.iter().map(|name| format!("-l{name}")))
        .args(library_paths(session))
        // Given to the linker itself, this comes after the system's folders.
        .args(["-Xlinker".into(), format!("-L{}", session.toolkit.path("lib64/nvml").display())])
        .args(match options.runtime {
            // Windows has the runtime only as a DLL. MinGW's own go into the program, which then needs no others.
            Runtime::Static | Runtime::Shared if cfg!(windows) => &["-lcudart", "-static"][..],
            Runtime::Static => &["-lcudadevrt", "-lcudart_static", "-lrt", "-lpthread", "-ldl"],
            Runtime::Shared => &["-lcudadevrt", "-lcudart"],
            Runtime::None => &[],
        })
        .args(["-Wl,--end-group".as_ref(), Path::new("-o"), output]);
    if cfg!(unix) {
        // A run path, unlike its older form, gives way to LD_LIBRARY_PATH, so another toolkit can run the program.
        command.args(["-Wl,--enable-new-dtags", "-Xlinker", "-rpath", "-Xlinker"]).arg(session.toolkit.libraries());
    }
    session.run(&mut command)
}

pub fn archive(session: &Session, objects: &[PathBuf], output: &Path) -> Result<()> {
    let (archiver, fresh) =
        (session.options.archiver.clone().unwrap_or_else(|| "ar".into()), session.scratch("archive.a"));
    if fresh.exists() {
        std::fs::remove_file(&fresh).with_context(|| format!("cannot replace {}", fresh.display()))?;
    }
    session.run(Command::new(archiver).arg("qcsD").arg(&fresh).args(objects))?;
    session.write(output, session.read(&fresh)?)
}
