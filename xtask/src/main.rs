//! The commands behind `./dev`, which installs their tools first. Internal to Warpline.

mod bench;
mod build;
mod check;
mod files;
mod libraries;
mod linux;
mod parts;
mod platform;
mod process;
mod windows;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use platform::Platform;
use process::{Run, command};

const USAGE: &str = "\
Usage: ./dev COMMAND

  build                 Build the toolkit in target/toolkit
  run FILE.cu [ARG...]  Build the toolkit, then compile and run a program with it
  test [--long]         Run the lints and the tests; --long adds the slow suites
  test --target NAME    Test another platform: aarch64-linux under QEMU, or x86_64-windows under Wine
  lint --target NAME    Type-check and lint for one of those, or for aarch64-windows
  lint [--fix]          Check formatting and lints; --fix formats the sources first
  bench [NAME...]       Run the benchmarks; --help lists them
  install PREFIX        Copy the toolkit to PREFIX
  dist                  Pack the toolkit in target/dist";

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the checkout")
}

/// A path under the checkout's `target` folder.
fn target(path: &str) -> PathBuf {
    root().join("target").join(path)
}

/// A path that `./dev` passes in the environment.
fn from_dev(variable: &str) -> Result<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).with_context(|| format!("{variable} is not set: use ./dev"))
}

/// One of LLVM's programs.
fn llvm_tool(name: &str) -> Result<PathBuf> {
    Ok(from_dev("LLVM_CONFIG")?.with_file_name(name))
}

fn dist() -> Result<()> {
    let name = format!("warpline-{}-{}-{}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, std::env::consts::OS);
    let tarball = target("dist").join(format!("{name}.tar.gz"));
    build::toolkit()?;
    files::replace(&tarball, |partial| {
        command("tar")
            .args(["--owner=0", "--group=0", "--sort=name", &format!("--transform=s,^toolkit,{name},S"), "-czf"])
            .arg(partial)
            .args(["-C", "target", "toolkit"])
            .run()
    })?;
    println!("{}", tarball.display());
    Ok(())
}

fn dispatch(arguments: &[OsString]) -> Result<()> {
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    match words[..] {
        ["build"] => build::toolkit().map(drop),
        ["run", _, ..] => {
            let mut warpline = Command::new(build::toolkit()?.join("bin/warpline"));
            Err(warpline_system::process::replace(warpline.args(arguments), None).into())
        }
        ["test", "--target", name] => check::test_platform(Platform::named(name)?),
        ["test"] if cfg!(windows) => check::test_platform(Platform::native()),
        ["lint", "--target", name] => check::lint_platform(Platform::named(name)?),
        ["test"] => check::test(false),
        ["test", "--long"] => check::test(true),
        ["lint"] => check::lint(false),
        ["lint", "--fix"] => check::lint(true),
        ["bench", ..] => bench::run(&arguments[1..]),
        ["install", _] => {
            let prefix = Path::new(&arguments[1]);
            files::copy_tree(&build::toolkit()?, prefix)?;
            println!("Installed. Put {} on your PATH.", prefix.join("bin").display());
            Ok(())
        }
        ["dist"] => dist(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("cannot understand `{}`\n\n{USAGE}", words.join(" ")),
    }
}

fn main() -> ExitCode {
    match dispatch(&std::env::args_os().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("dev: {error:#}");
            ExitCode::FAILURE
        }
    }
}
