//! The maths libraries print what NVIDIA's printed on a GPU.

use std::fs;

use warpline_tests::{Expect, Sandbox, repository};

/// Runs a program with native code where the library has that, and with `checked` also on its kernels alone.
fn matches_the_recording(name: &str, flags: &str, checked: bool) {
    let (sandbox, source) = (Sandbox::new(), repository(&format!("tests/programs/libraries/{name}.cu")));
    sandbox.nvcc().args(["-O1", "-o", name]).args(flags.split(' ')).arg(&source).succeeds();
    let (program, expected) = (sandbox.path(name), fs::read_to_string(source.with_extension("out")).unwrap());
    assert_eq!(sandbox.on_cpu(&program, "auto").succeeds(), expected);
    if checked {
        assert_eq!(sandbox.warpline().args(["check", "--"]).arg(&program).succeeds(), expected);
    }
}

#[test]
fn blas() {
    matches_the_recording("blas", "-lcublas", true);
}

#[test]
fn blas_products() {
    matches_the_recording("blas_products", "-lcublas", false);
}

#[test]
fn blas_lt() {
    matches_the_recording("blas_lt", "-lcublasLt", true);
}

#[test]
fn collective() {
    matches_the_recording("collective", "-lnccl", false);
}

#[test]
fn dnn() {
    matches_the_recording("dnn", "-lcudnn", true);
}

#[test]
fn tuned_products_on_the_cpu() {
    let (sandbox, source) = (Sandbox::new(), repository("tests/programs/libraries/products.cu"));
    sandbox.nvcc().args(["-O1", "-lcublasLt", "-o", "products"]).arg(&source).succeeds();
    let printed = sandbox.on_cpu("./products", "interpreter").env("WARPLINE_GPU_KERNELS", "1").succeeds();
    assert_eq!(printed, fs::read_to_string(source.with_extension("out")).unwrap());
}

#[test]
fn fft() {
    matches_the_recording("fft", "-lcufft", true);
}

#[test]
fn fft_callbacks() {
    matches_the_recording("fft_callbacks", "-rdc=true -lcufft_static -lculibos", false);
}

#[test]
fn rand() {
    matches_the_recording("rand", "-lcurand", false);
}

#[test]
fn a_bad_pointer_is_an_error_and_not_a_crash() {
    let sandbox = Sandbox::new();
    let source =
        "#include <cublas_v2.h>\n#include <cstdio>\nint main() { cublasHandle_t h; float one = 1, *p = (float*)256;
        cublasCreate(&h); cublasSgemm(h, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 64, &one, p, 64, p, 64, &one, p, 64);
        puts(cudaGetErrorName(cudaDeviceSynchronize())); }";
    assert_eq!(sandbox.on_cpu(sandbox.write("bad.cu", source), "auto").succeeds(), "cudaErrorIllegalAddress\n");
}

#[test]
fn host_compilers_read_the_headers() {
    let sandbox = Sandbox::new();
    let includes =
        ["cublas_v2", "cublasLt", "cublasXt", "cudnn", "cufftXt", "curand", "cusolverDn", "cusolverSp", "nvml", "nccl"]
            .map(|name| format!("#include <{name}.h>\n"))
            .concat();
    sandbox.write("a.c", &includes);
    sandbox.write("b.cpp", includes + "#include <curand_kernel.h>\n#include <curand_mtgp32_host.h>\n");
    for (compiler, source) in [("cc", "a.c"), ("c++", "b.cpp")] {
        let flags = ["-fsyntax-only", "-Wall", "-Werror", "-Wno-unknown-pragmas", source, "-I"];
        sandbox.command(compiler).args(flags).arg(warpline_tests::toolkit("include")).succeeds();
    }
}
