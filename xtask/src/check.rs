//! Lints and tests. Every step runs even after one has failed, so that one run reports everything.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::platform::Platform;
use crate::process::{Run, command};
use crate::{build, llvm_tool, root, target};

/// The acceptance suites. They keep their text, since recordings and line numbers depend on it.
const VERBATIM: &[&str] = &[
    "tests/isa/isa.py",
    "tests/programs/",
    "bench/sharing/tenants.py",
    "bench/speed/cases.py",
    "bench/speed/kernels.cu",
    "bench/speed/speed.py",
];

/// The sources whose names end in one of `endings`.
fn sources(endings: &[&str]) -> Result<Vec<PathBuf>> {
    let listed = command("git").args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).read()?;
    Ok(listed
        .split('\0')
        .filter(|file| endings.iter().any(|ending| file.ends_with(ending)) && root().join(file).exists())
        .filter(|file| !VERBATIM.iter().any(|suite| file.starts_with(suite)))
        .map(PathBuf::from)
        .collect())
}

#[derive(Default)]
struct Steps {
    failed: Vec<String>,
}

impl Steps {
    fn step(&mut self, name: &str, command: &mut Command) {
        eprintln!("== {name}");
        let start = Instant::now();
        match command.run() {
            Ok(()) => eprintln!("== {name}: passed in {:.0} s", start.elapsed().as_secs_f64()),
            Err(error) => {
                eprintln!("== {name}: {error:#}");
                self.failed.push(name.to_owned());
            }
        }
    }

    /// Runs a checker on the sources whose names end in one of `endings`.
    fn on_sources(&mut self, name: &str, command: &mut Command, endings: &[&str]) -> Result<()> {
        let sources = sources(endings)?;
        if !sources.is_empty() {
            self.step(name, command.args(sources));
        }
        Ok(())
    }

    fn lint(&mut self, fix: bool) -> Result<()> {
        let check = (!fix).then_some("--check");
        self.on_sources("rustfmt", command("rustfmt").args(["--edition", "2024"]).args(check), &[".rs"])?;
        let mode = if fix { "-i" } else { "--dry-run" };
        let c_family = [".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"];
        self.on_sources("clang-format", command(llvm_tool("clang-format")?).args([mode, "--Werror"]), &c_family)?;
        self.on_sources("ruff format", command("ruff").arg("format").args(check), &[".py"])?;
        self.on_sources("ruff", command("ruff").arg("check"), &[".py"])?;
        // A folder at a time, since scripts import their neighbours and several folders have a `cases.py`.
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        let is_test =
            |file: &PathBuf| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test_"));
        for file in sources(&[".py"])?.into_iter().filter(|file| !is_test(file)) {
            folders.entry(file.with_file_name("")).or_default().push(file);
        }
        for (folder, files) in folders {
            self.step(
                &format!("mypy in {}", folder.display()),
                command("mypy").env("MYPYPATH", "python").arg("--strict").args(files),
            );
        }
        self.on_sources("shellcheck", &mut command("shellcheck"), &["dev", "bin/nvcc", ".ci/run", ".sh"])?;
        self.step("clippy", command("cargo").args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]));
        Ok(())
    }

    fn finish(self) -> Result<()> {
        ensure!(self.failed.is_empty(), "failed: {}", self.failed.join(", "));
        eprintln!("All passed.");
        Ok(())
    }
}

/// Checks formatting and lints, or with `fix` formats and then checks the lints.
pub fn lint(fix: bool) -> Result<()> {
    let mut steps = Steps::default();
    steps.lint(fix)?;
    steps.finish()
}

/// Runs the lints and the tests, with `long` also the tests marked `#[ignore]`.
pub fn test(long: bool) -> Result<()> {
    build::toolkit()?;
    let mut steps = Steps::default();
    steps.lint(false)?;
    steps.step(
        "Rust and end-to-end tests",
        command("cargo")
            .args(["test", "--release", "--workspace", "--no-fail-fast", "--"])
            .args(long.then_some("--include-ignored")),
    );
    steps.finish()
}

/// Type-checks and lints what a platform's toolkit is built from.
pub fn lint_platform(platform: &Platform) -> Result<()> {
    let mut clippy = platform.cargo("clippy")?;
    clippy.args(build::packages(platform, true)).args(["--package=xtask", "--keep-going", "--", "-D", "warnings"]);
    // Where the target has no native thread-locals, this fires on those that are constant too.
    clippy.args(["-A", "clippy::missing_const_for_thread_local"]).run()
}

/// Runs the acceptance suites on a platform's toolkit, under an emulator unless it is this machine's.
pub fn test_platform(platform: &Platform) -> Result<()> {
    let mut script = command(if cfg!(windows) { "python" } else { "python3" });
    script.args(["-B", "tests/platforms/run.py", "--toolkit"]).arg(build::toolkit_for(platform)?);
    if !platform.is_native() {
        script.args(["--emulate", platform.name, "--native"]).arg(target("toolkit"));
    }
    script.run()
}
