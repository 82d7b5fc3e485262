//! NCCL with several ranks.

use std::process::Command;
use std::sync::LazyLock;

use warpline_tests::{Expect, Sandbox};

static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    std::fs::read(sandbox.build("tests/cuda/collective/ranks.cu", &["-std=c++20", "-O1", "-lnccl"])).unwrap()
});

/// Runs one mode of the program under some words of `warpline`, on the loopback interface.
fn ranks(sandbox: &Sandbox, launcher: &[&str], mode: &str) -> Command {
    // Copied by a child, so that no other test's fork holds the executable open for writing.
    sandbox.command("install").arg(sandbox.write("built", &*BUILT)).arg("ranks").succeeds();
    let mut command = sandbox.warpline();
    command.args(launcher).args(["--", "./ranks", mode]).env("NCCL_SOCKET_IFNAME", "lo").env("UCX_NET_DEVICES", "lo");
    command
}

const CPU: &[&str] = &["run", "--device", "cpu"];

#[test]
fn in_one_process() {
    let sandbox = Sandbox::new();
    for mode in ["devices", "threads"] {
        ranks(&sandbox, &["run", "--devices", "4"], mode).succeeds();
    }
    ranks(&sandbox, CPU, "group").env("CUDA_LAUNCH_BLOCKING", "1").succeeds();
    ranks(&sandbox, CPU, "misuse").succeeds();
}

#[test]
fn in_several_processes() {
    let sandbox = Sandbox::new();
    ranks(&sandbox, CPU, "processes").succeeds();
    ranks(&sandbox, &["run", "--devices", "2"], "mixed").env("UCX_TLS", "tcp").succeeds();
}

#[test]
fn a_dead_rank_is_an_error_for_the_others() {
    let sandbox = Sandbox::new();
    ranks(&sandbox, CPU, "killed").succeeds();
    ranks(&sandbox, CPU, "frozen").env("WARPLINE_NCCL_TIMEOUT", "5").succeeds();
}

/// There, as on a GPU, messages pass through pinned memory and host functions.
#[test]
fn under_the_checker() {
    ranks(&Sandbox::new(), &["check"], "group").succeeds();
}

#[test]
fn only_several_processes_need_ucx() {
    let sandbox = Sandbox::new();
    sandbox.write("broken/libucp.so.0", "");
    let without = |mode| {
        let mut command = ranks(&sandbox, CPU, mode);
        command.env("LD_LIBRARY_PATH", sandbox.path("broken")).env("WARPLINE_NCCL_TIMEOUT", "1");
        command
    };
    without("group").env_remove("WARPLINE_NCCL_TIMEOUT").succeeds();
    assert!(without("mixed").fails().contains("ranks in several processes need UCX"));
}
