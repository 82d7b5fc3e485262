//! Each limit in `docs/limits.md`, in a process that has little memory.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, assert_mentions, installed_python, repository, toolkit};

fn capped(sandbox: &Sandbox, words: &[&str]) -> Command {
    let mut command = sandbox.command("prlimit");
    command.arg(format!("--as={}", 2u64 << 30)).arg(toolkit("bin/warpline")).args(words);
    command.env("WARPLINE_DEVICE", "cpu").env("WARPLINE_THREADS", "2").env("MALLOC_ARENA_MAX", "1");
    command
}

#[test]
fn blocks_that_wait_for_each_other_and_do_not_fit_name_the_cap() {
    let (sandbox, source) = (
        Sandbox::new(),
        "__device__ int arrived;
        __global__ void meet() { atomicAdd(&arrived, 1); while (atomicAdd(&arrived, 0) < gridDim.x); }
        int main(int, char** words) { meet<<<atoi(words[1]), 1>>>(); return cudaDeviceSynchronize() != 0; }",
    );
    sandbox.nvcc().arg(sandbox.write("meet.cu", source)).args(["-o", "meet"]).succeeds();
    capped(&sandbox, &["run", "./meet", "2"]).succeeds();
    assert_mentions(&capped(&sandbox, &["run", "./meet", "1000"]).fails(), &["ulimit -v"]);
}

const LOADER: &str = "#include <cuda.h>
int main(int, char** words) {
    CUcontext context; CUmodule module;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuModuleLoad(&module, words[1]);
}";

#[test]
fn of_modules() {
    let sandbox = Sandbox::new();
    sandbox.nvcc().arg(sandbox.write("load.cpp", LOADER)).args(["-lcuda", "-o", "load"]).succeeds();
    let load = |bytes: &[u8]| {
        sandbox.write("module", bytes);
        capped(&sandbox, &["run", "./load", "module"])
    };
    let ptx = |text: String| load(format!(".version 8.8\n.target sm_90\n.address_size 64\n{text}").as_bytes());
    type Text = fn(usize) -> String;
    let cases: [(Text, usize, usize, &str); 5] = [
        (|n| format!(".entry k() {{ {} {} }}", "{".repeat(n), "}".repeat(n)), 127, 100_000, "128"),
        (|n| format!(".entry k(.param .b8 p[{n}]) {{ ret; }}"), 32764, 32765, "32764"),
        (
            |n| format!(".func f(.param .b8 p[{n}]) {{ ret; }} .entry k() {{ .param .b8 q[{n}]; call f, (q); }}"),
            1 << 16,
            1 << 40,
            "65536",
        ),
        (|n| format!(".entry k() {{ .local .b8 l[{n}]; st.local.b8 [l], 0; }}"), 512 << 10, 1 << 40, "524288"),
        (|n| format!(".global .b8 g[2][{n}] = {{{{1}}, {{2}}}};"), 1 << 20, 1 << 30, "1 GiB"),
    ];
    for (text, within, past, named) in cases {
        ptx(text(within)).succeeds();
        let refusal = ptx(text(past)).output().unwrap();
        assert_eq!(refusal.status.code(), Some(1), "past {named}");
        assert_mentions(&String::from_utf8_lossy(&refusal.stderr), &[named]);
    }

    let mut fatbin = std::fs::read(repository("crates/compiler/fatbin/tests/fixtures/zstd.fatbin")).unwrap();
    load(&fatbin).succeeds();
    fatbin[16 + 56..][..8].copy_from_slice(&(1u64 << 30 | 1).to_le_bytes());
    assert_mentions(&load(&fatbin).fails(), &["more than 1 GiB"]);
}

#[test]
fn of_files_that_users_write() {
    let sandbox = Sandbox::new();
    sandbox.write("itself", "--options-file itself");
    sandbox.write("many", "--options-file none ".repeat(1024));
    sandbox.write("none", "");
    for (file, named) in [("itself", "16 deep"), ("many", "1024 files")] {
        assert_mentions(&capped(&sandbox, &["cc", "--options-file", file]).fails(), &[named]);
    }
    std::fs::File::create(sandbox.path("vast.toml")).unwrap().set_len(1 << 36).unwrap();
    for words in ["check --suppressions vast.toml true", "baseline check vast.toml", "daemon --policy vast.toml"] {
        assert_mentions(&capped(&sandbox, &Vec::from_iter(words.split(' '))).fails(), &["vast.toml", "1 MiB"]);
    }
}

const MODELS: &str = "
import onnx
from graphs import Graph

def save(name, shape, make):
    g = Graph()
    onnx.save(g.model(make(g, g.input('x', shape))), name)

save('nodes', [1], lambda g, x: [g.Neg(x) for _ in range(200_001)][-1])
save('axes', [1] * 9, lambda g, x: g.Neg(x))
save('elements', [2**31 - 2**16], lambda g, x: g.Neg(x))
save('sums', [16385], lambda g, x: g.CumSum(x, 0))
save('longest', [16384], lambda g, x: g.CumSum(x, 0))
";

#[test]
fn of_models() {
    let sandbox = Sandbox::new();
    let path = std::env::join_paths(["python", "tests/inference"].map(repository)).unwrap();
    sandbox.command(installed_python("clients")).args(["-B", "-c", MODELS]).env("PYTHONPATH", path).succeeds();
    let build = |model| capped(&sandbox, &["infer", "build", model, "-o", "plan"]);
    for (model, named) in [("nodes", "200000"), ("axes", "8"), ("elements", "too large"), ("sums", "16384")] {
        assert_mentions(&build(model).fails(), &[named]);
    }
    build("longest").succeeds();
    sandbox.write("x.npy", [&b"\x93NUMPY\x02\x00\xff\xff\xff\x7f"[..], &[b'('; 20_000]].concat());
    assert_mentions(&capped(&sandbox, &["infer", "run", "plan", "x.npy"]).fails(), &["x.npy", "header"]);
}
