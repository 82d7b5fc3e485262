//! Programs that were built for CUDA 12, and that came with libraries of their own.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, repository, toolkit};

const LIBRARIES: [&str; 5] = [
    "libcudart.so.12",
    "libnvrtc.so.12",
    "libcublas.so.12",
    "refusing/libcusparse.so.12",
    "refusing/libcusolver.so.11",
];

/// The program's `DT_RPATH`, which comes before `LD_LIBRARY_PATH`, names a folder of libraries that do not load.
#[test]
fn a_program_gets_our_libraries_whatever_it_was_linked_with() {
    let sandbox = Sandbox::new();
    for library in LIBRARIES {
        sandbox.write(&format!("own/{}", library.trim_start_matches("refusing/")), "broken");
    }
    let mut compiler = sandbox.command("cc");
    compiler.arg(repository("tests/cuda/api/cuda_12.c")).arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN/own");
    compiler.args(LIBRARIES.map(|library| toolkit("lib64").join(library))).succeeds();
    assert!(sandbox.command("./a.out").env("LD_LIBRARY_PATH", toolkit("lib64")).fails().contains("own/"));

    let check = |mut warpline: Command| {
        let output = warpline.args(["run", "--device", "cpu", "--", "./a.out"]).output().unwrap();
        let refusals = "warpline: cusparseCreate is not supported\nwarpline: cusolverDnCreate is not supported\n";
        assert_eq!((&*String::from_utf8_lossy(&output.stderr), output.status.success()), (refusals, true));
    };
    check(sandbox.warpline());
    sandbox.command("cp").arg("-a").arg(toolkit("")).arg("with space").succeeds();
    check(sandbox.command("with space/bin/warpline"));
}

#[test]
fn a_sanitised_program_still_starts() {
    let sandbox = Sandbox::new();
    sandbox
        .command("cc")
        .arg("-fsanitize=address")
        .arg(sandbox.write("a.c", "int main(void) { return 0; }"))
        .succeeds();
    sandbox.on_cpu("./a.out", "auto").env("LSAN_OPTIONS", "detect_leaks=0").succeeds();
}

const KERNEL: &str = r#"#include <cstdio>
__global__ void kernel() { printf("ran\n"); }
extern "C" int run() {
    cudaDeviceProp it;
    cudaGetDeviceProperties(&it, 0), printf("%zu %d.%d\n", sizeof it, it.major, it.minor), kernel<<<1, 1>>>();
    return cudaGetLastError() || cudaDeviceSynchronize();
}"#;

#[test]
fn the_architecture_follows_the_ptx_unless_it_is_named() {
    let sandbox = Sandbox::new();
    let flags = ["-arch=sm_120", "-shared", "-Xcompiler", "-fPIC", "-cudart", "shared", "-o", "libkernel.so"];
    let mut nvcc = sandbox.nvcc();
    nvcc.env("CPATH", toolkit("include/warpline/abi12")).arg(sandbox.write("kernel.cu", KERNEL)).args(flags).succeeds();
    let python = || {
        let mut command = sandbox.on_cpu("python3", "auto");
        command.args(["-c", "import ctypes; exit(ctypes.CDLL('./libkernel.so').run())"]);
        command
    };
    assert_eq!(python().succeeds(), "1032 12.0\nran\n");
    assert!(python().env("WARPLINE_ARCH", "sm_90").fails().contains("needs sm_120 or later"));
}

#[test]
fn a_pytorch_without_ptx_names_the_way_out() {
    let sandbox = Sandbox::new();
    // A fat binary whose one entry is machine code for sm_90.
    let source = "static const unsigned image[24] = {0xba55ed50, 0x100001, 80, 0, 0x1010002, 64, 16, [11] = 90};
        int cuInit(int), cuLibraryLoadData(void*, const void*, void*, void*, int, void*, void*, int);
        int load(void) { void* it; return cuInit(0) || cuLibraryLoadData(&it, image, 0, 0, 0, 0, 0, 0); }";
    sandbox.write("a.c", source);
    sandbox.write("main.c", "int load(void); int main(void) { return load(); }");
    for (name, advice) in [("./libtorch_cuda.so", "Install conda-forge's build"), ("./libother.so", "rebuild it")] {
        sandbox.command("cc").args(["-shared", "-fPIC", "a.c", "-o", name]).succeeds();
        sandbox.command("cc").args(["main.c", name, "-o", "main"]).arg(toolkit("lib64/libcuda.so.1")).succeeds();
        let message = sandbox.on_cpu("./main", "auto").fails();
        assert!(message.contains(advice), "{message}");
    }
}
