//! The CPU device, through programs that check their own results.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use warpline_tests::{ENGINES, Expect, Sandbox, assert_mentions, repository};

fn build(sandbox: &Sandbox, name: &str) -> std::path::PathBuf {
    sandbox.build(&format!("tests/cuda/device/{name}.cu"), &["-lcuda", "-lpthread", "-rdc=true"])
}

/// Runs a program under each engine, with one worker and with more than there are cores.
fn passes(name: &str) {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, name);
    for engine in ENGINES {
        for threads in ["1", "5"] {
            sandbox.on_cpu(&program, engine).env("WARPLINE_THREADS", threads).succeeds();
        }
    }
}

/// The standard output and error of a command that must succeed.
#[track_caller]
fn output(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    (stdout, stderr)
}

#[test]
fn streams_keep_order_and_progress() {
    passes("streams");
}

#[test]
fn races_that_a_gpu_hides_stay_hidden_except_from_the_checker() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "hidden_races");
    for engine in ENGINES {
        let (_, log) = output(sandbox.on_cpu(&program, engine).env("WARPLINE_LOG", "info"));
        let lines = log.lines().filter(|line| line.contains("warps take turns"));
        let kernels: Vec<_> = lines.filter_map(|line| line.split([' ', ',']).nth(2)).collect();
        assert_eq!(kernels, ["sums_rows", "sums_twice", "broadcasts", "shifts"], "{log}");
    }
    let report = sandbox.warpline().arg("check").arg(&program).fails();
    assert_mentions(&report, &["error[race]", "`partial`"]);
}

#[test]
fn memory() {
    passes("memory");
}

#[test]
fn graphs() {
    passes("graphs");
}

#[test]
fn kernels_launch_kernels() {
    passes("nested");
}

#[test]
fn processes_share_memory_and_events() {
    passes("processes");
}

#[test]
fn several_devices_have_their_architecture_s_limits() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "devices");
    let settings = [("WARPLINE_CPU_DEVICES", "3"), ("WARPLINE_ARCH", "sm_80"), ("WARPLINE_MEMORY", "64M")];
    sandbox.on_cpu(&program, "auto").envs(settings).succeeds();
    let complaint = sandbox.on_cpu(&program, "auto").env("WARPLINE_THREADS", "many").fails();
    assert_mentions(&complaint, &["WARPLINE_THREADS is \"many\""]);
}

#[test]
fn faults_become_errors() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "faults");
    for engine in ENGINES {
        let (stdout, stderr) = output(&mut sandbox.on_cpu(&program, engine));
        assert_eq!(stdout, "before\nkernel  0.50 1099511627776\nafter\n");
        let assertion = "void check(): block: [1,0,0], thread: [3,2,0] Assertion `blockIdx.x != 1";
        assert_mentions(&stderr, &[assertion, "illegal memory access at 0x8\n", "stack overflow", "forked"]);
    }
}

#[test]
fn bad_input_is_explained() {
    let sandbox = Sandbox::new();
    let fatbin = repository("crates/compiler/fatbin/tests/fixtures/plain.fatbin");
    let (_, stderr) = output(sandbox.on_cpu(build(&sandbox, "bad_input"), "auto").arg(fatbin));
    let messages = ["line 5, column 3", "módule file: broken fat binary", "only GPU machine code", "linked statically"];
    assert_mentions(&stderr, &messages);
    assert!(!stderr.contains("panicked"), "{stderr}");
}

#[test]
fn auto_compiles_only_what_repays_it() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "engines");
    let command = |arguments: &[&str]| {
        let mut command = sandbox.on_cpu(&program, "auto");
        command.args(arguments).env("WARPLINE_LOG", "info");
        command
    };
    let said = |what: &str| format!("warpline: kernel churn, block 64x1x1: {what}");
    assert_eq!(output(&mut command(&["1", "1"])).1, said("interpreter\n"));

    // Many small launches make it hot. The program stays until the compiler has finished in the background.
    let mut hot = command(&["2000", "16", "stay"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines: Vec<_> = BufReader::new(hot.stderr.take().unwrap()).lines().take(2).map(Result::unwrap).collect();
    assert!(hot.wait().unwrap().success());
    assert_eq!(lines[0], said("interpreter"));
    assert_mentions(&lines[1], &[&said("jit, compiled")]);

    assert_eq!(output(&mut command(&["1", "1"])).1, said("jit, from the cache\n"));
}

fn soak(seconds: &str) {
    let (sandbox, mut command) = (Sandbox::new(), Command::new("timeout"));
    command.arg("2400").arg(build(&sandbox, "soak")).arg(seconds);
    print!("{}", command.env("WARPLINE_DEVICE", "cpu").env("WARPLINE_CACHE", sandbox.path("cache")).succeeds());
}

#[test]
fn sixteen_threads_of_mixed_calls() {
    soak("6");
}

#[test]
#[ignore = "takes half an hour"]
fn sixteen_threads_for_half_an_hour() {
    soak("1800");
}
