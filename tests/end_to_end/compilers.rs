//! What other compilers ask of a toolkit: libnvvm, nvJitLink and ptxas, alone and under Numba and Triton.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, assert_mentions, installed_python, repository, toolkit};

/// Adds to `warpline` the words that run the Python in which `./dev test` installs the clients.
fn python(warpline: &mut Command) -> &mut Command {
    warpline.args(["run", "--device", "cpu", "--"]).arg(installed_python("clients"));
    warpline.env_remove("CUDA_HOME").env_remove("CUDA_PATH")
}

fn passes(file: &str) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.warpline();
    python(&mut command).args(["-m", "pytest", "-p", "no:cacheprovider"]).arg(repository("tests/clients").join(file));
    command.env("TRITON_HOME", sandbox.path("")).succeeds();
}

#[test]
fn code_from_libnvvm_and_nvrtc_is_linked_and_runs() {
    let sandbox = Sandbox::new();
    let program = sandbox.build("tests/cuda/api/run_time_linking.cu", &["-lnvvm", "-lnvrtc", "-lnvJitLink"]);
    sandbox.on_cpu(program, "auto").succeeds();
}

#[test]
fn ptxas_passes_ptx_through_and_names_what_is_not_ptx() {
    let sandbox = Sandbox::new();
    let ptxas = || sandbox.command(toolkit("bin/ptxas"));
    let text = ".version 8.0\r\n.target sm_90\r\n.address_size 64\r\n.visible .entry nothing() { ret; }\r\n";
    sandbox.write("my kernel.ptx", text);
    ptxas().args(["-v", "--opt-level", "0", "--gpu-name=sm_90", "my kernel.ptx", "-o", "out"]).succeeds();
    assert_eq!(sandbox.read("out"), format!("{text}\0"));
    assert_mentions(&ptxas().arg("--version").succeeds(), &["release 13.0"]);

    sandbox.write("words.ptx", "hello");
    assert_mentions(&ptxas().args(["words.ptx", "-o", "out"]).fails(), &["words.ptx"]);
    assert_eq!(sandbox.read("out"), format!("{text}\0"));
}

#[test]
fn numba() {
    passes("test_numba.py");
}

#[test]
fn triton() {
    passes("test_triton.py");
}

#[test]
#[ignore = "long"]
fn numbas_own_suite() {
    let (sandbox, mut without_time_limit) = (Sandbox::new(), Command::new(toolkit("bin/warpline")));
    let command = python(&mut without_time_limit).arg(repository("tests/clients/numba_suite.py"));
    println!("{}", command.current_dir(sandbox.path("")).succeeds());
}
