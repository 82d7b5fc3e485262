//! conda-forge's PyTorch for CUDA on the CPU device. `./dev test --long` installs it.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, installed_python, repository, toolkit};

/// These outlast a sandbox's limit of time.
fn python(sandbox: &Sandbox) -> Command {
    let programs = installed_python("cuda-torch").with_file_name("");
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).chain([programs.clone()]).collect::<Vec<_>>();
    let mut command = Command::new("timeout");
    command.arg("1800").arg(toolkit("bin/warpline")).args(["run", "--device", "cpu", "--"]);
    command.arg(programs.join("python3")).env("PATH", std::env::join_paths(path).unwrap());
    command.env("WARPLINE_CACHE", sandbox.path("cache")).env("PYTHONDONTWRITEBYTECODE", "1");
    command.current_dir(sandbox.path(""));
    command
}

#[test]
#[ignore = "needs PyTorch"]
fn features_match_the_cpu() {
    let flags = ["-m", "pytest", "-p", "no:cacheprovider", "-p", "no:logging"];
    python(&Sandbox::new()).args(flags).arg(repository("tests/clients/pytorch")).succeeds();
}

#[test]
#[ignore = "needs PyTorch"]
fn operators_match_the_cpu() {
    print!("{}", python(&Sandbox::new()).arg(repository("tests/clients/pytorch/opinfo.py")).succeeds());
}
