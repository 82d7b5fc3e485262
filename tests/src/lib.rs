//! Helpers for the tests that use the built toolkit as a user would. Internal to Warpline.
//!
//! The toolkit is `target/toolkit`, which `./dev build` makes, or the folder that `WARPLINE_TEST_TOOLKIT` names.

mod machine;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use machine::FakeMachine;

/// The values of `WARPLINE_ENGINE` that force one engine.
pub const ENGINES: [&str; 2] = ["interpreter", "jit"];

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the checkout").join(path)
}

/// A path in the toolkit under test.
pub fn toolkit(path: &str) -> PathBuf {
    let root = std::env::var_os("WARPLINE_TEST_TOOLKIT").map_or_else(|| repository("target/toolkit"), PathBuf::from);
    assert!(root.join("bin/warpline").exists(), "{} holds no toolkit: run ./dev build", root.display());
    root.join(path)
}

/// The Python of one of the environments that `./dev test` installs.
pub fn installed_python(environment: &str) -> PathBuf {
    let tools = PathBuf::from(std::env::var_os("WARPLINE_TOOLS").expect("./dev test sets WARPLINE_TOOLS"));
    tools.join(environment).join("bin/python3")
}

/// A temporary folder in which commands run, with a code cache of its own.
pub struct Sandbox(tempfile::TempDir);

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// Makes an empty folder.
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
        fs::write(&path, contents).expect("a writable file");
        path
    }

    /// Reads a text file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A command that runs in the folder, and is killed after five minutes.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5", "300"]).arg(program).current_dir(self.0.path());
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command
    }

    /// `warpline`, awaiting its arguments.
    pub fn warpline(&self) -> Command {
        self.command(toolkit("bin/warpline"))
    }

    /// `nvcc`, awaiting its arguments.
    pub fn nvcc(&self) -> Command {
        self.command(toolkit("bin/nvcc"))
    }

    /// Compiles a source of the checkout, such as `examples/nbody.cu`, and returns the executable.
    #[track_caller]
    pub fn build(&self, source: &str, flags: &[&str]) -> PathBuf {
        let source = repository(source);
        let program = self.0.path().join(source.file_stem().expect("a file name"));
        self.nvcc().arg(source).args(flags).arg("-o").arg(&program).succeeds();
        program
    }

    /// A command that runs `program` on the CPU device under one engine.
    pub fn on_cpu(&self, program: impl AsRef<OsStr>, engine: &str) -> Command {
        let mut command = self.warpline();
        command.args(["run", "--device", "cpu", "--"]).arg(program).env("WARPLINE_ENGINE", engine);
        command
    }
}

/// Builds a source of the checkout that checks its own results, and requires exit status 0 under each engine.
#[track_caller]
pub fn self_checking(source: &str, flags: &[&str]) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(source, flags);
    for engine in ENGINES {
        sandbox.on_cpu(&program, engine).succeeds();
    }
}

/// Requires a text to hold each of some parts.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Runs a command and asserts how it ends.
pub trait Expect {
    /// Requires exit status 0, and returns the standard output.
    fn succeeds(&mut self) -> String;

    /// Requires any other ending, and returns the standard error.
    fn fails(&mut self) -> String;
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        String::from_utf8_lossy(&finish(self, true).stdout).into_owned()
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        String::from_utf8_lossy(&finish(self, false).stderr).into_owned()
    }
}

#[track_caller]
fn finish(command: &mut Command, success: bool) -> Output {
    let output = command.output().expect("a command that starts");
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.success(), success, "{command:?}\n{}\n{stdout}\n{stderr}", output.status);
    output
}
