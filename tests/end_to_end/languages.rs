//! The examples in other languages.

use warpline_tests::{Expect, Sandbox, repository, toolkit};

#[test]
fn fortran() {
    let sandbox = Sandbox::new();
    let sources = [toolkit("include/cuda.f90"), repository("examples/fortran/product.f90")];
    let flags = ["-std=f2018", "-lcublas", "-lcudart", "-L"];
    sandbox.command("gfortran").args(sources).args(flags).arg(toolkit("lib64")).succeeds();
    let printed = sandbox.on_cpu("./a.out", "auto").env("WARPLINE_ARCH", "sm_86").succeeds();
    assert_eq!(printed, "compute capability 8.6\nthe product is right\n");
}

#[test]
#[ignore = "builds cudarc"]
fn rust() {
    let sandbox = Sandbox::new();
    let mut cargo = sandbox.on_cpu("cargo", "auto");
    cargo.args(["run", "--locked", "--target-dir=.", "--manifest-path"]).arg(repository("examples/rust/Cargo.toml"));
    assert_eq!(cargo.succeeds(), "the first 1000 squares sum to 333833500\n");
}
