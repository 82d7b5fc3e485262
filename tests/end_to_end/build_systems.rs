//! One project, built in each of the ways in which people build for NVIDIA's toolkit.

use std::fs;

use warpline_tests::{Expect, Sandbox, repository, toolkit};

const FOLDER: &str = "mon été";

/// A copy of the project, in a folder with an awkward name.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(repository("tests/cuda/project")).unwrap().map(Result::unwrap) {
        sandbox.write(&format!("{FOLDER}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    sandbox
}

/// Starts the program directly, so that it has to find the toolkit by itself.
#[track_caller]
fn check(sandbox: &Sandbox, program: &str) {
    let printed = sandbox.command(sandbox.path(program)).env("WARPLINE_DEVICE", "cpu").succeeds();
    assert_eq!(printed, "scaled 601, own 7\ncalls 11, CUDA 13\n");
}

#[test]
fn cmake() {
    let sandbox = project();
    sandbox.command("cmake").args(["-S", FOLDER, "-B", "out"]).env("CUDACXX", toolkit("bin/nvcc")).succeeds();
    let build = || sandbox.command("cmake").args(["--build", "out"]).succeeds();
    build();
    check(&sandbox, "out/program");

    assert!(!build().contains("Building"));
    let header = format!("{FOLDER}/scale.h");
    sandbox.write(&header, sandbox.read(&header));
    assert_eq!(build().matches("Building CUDA").count(), 2);
}

#[test]
fn separate_steps() {
    let sandbox = project();
    let nvcc = |line: &str| sandbox.nvcc().args(line.split(' ')).current_dir(sandbox.path(FOLDER)).succeeds();
    nvcc("-dc -Xcompiler -fPIC main.cu scale.cu driver_version.cpp");
    nvcc("-lib scale.o -o libscale.a");

    nvcc("-L. -lscale -lcuda main.o driver_version.o -o ../implicit");
    check(&sandbox, "implicit");

    nvcc("-dlink main.o scale.o -o link.o");
    nvcc("-shared main.o scale.o link.o driver_version.o -lcuda -cudart shared -o ../libwhole.so");
    sandbox.command("c++").args(["-L.", "-lwhole", "-Wl,-rpath,$ORIGIN", "-o", "explicit"]).succeeds();
    check(&sandbox, "explicit");

    let missing = sandbox.nvcc().args(["-dlink", &format!("{FOLDER}/main.o")]).fails();
    assert!(missing.contains("main.o") && missing.contains("cannot link device code"), "{missing}");
}

#[test]
fn openmp_has_one_runtime_for_both_compilers() {
    let sandbox = Sandbox::new();
    let team = |name: &str| {
        format!(
            "#include <omp.h>\nint {name}() {{ int sum = 0;\n#pragma omp parallel num_threads(4) reduction(+ : sum)\n\
             sum += omp_get_thread_num();\nreturn sum; }}\n"
        )
    };
    sandbox.write("a.cu", team("a") + "int b();\nint main() { printf(\"%d %d\", a(), b()); }");
    sandbox.write("b.cpp", team("b"));
    assert_eq!(sandbox.nvcc().args(["-Xcompiler", "-fopenmp", "a.cu", "b.cpp", "-run"]).succeeds(), "6 6");
}

#[test]
fn the_host_compiler_answers_questions_about_itself() {
    let sandbox = Sandbox::new();
    for question in ["--version", "-dumpfullversion -dumpversion"] {
        let answer = sandbox.command("c++").args(question.split(' ')).succeeds();
        assert_eq!(sandbox.nvcc().args([".c", "-Xcompiler", question]).succeeds(), answer);
    }
}

#[test]
fn pkg_config() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "count.c",
        "#include <cuda_runtime.h>\nint main(void) { int n = 0; cudaGetDeviceCount(&n); return n != 1; }",
    );
    sandbox
        .command("sh")
        .args(["-c", r#"eval "cc -std=c99 count.c $(pkg-config --cflags --libs cudart)" && ./a.out"#])
        .env("PKG_CONFIG_PATH", toolkit("lib64/pkgconfig"))
        .env("WARPLINE_DEVICE", "cpu")
        .succeeds();
}

#[test]
fn nvcc_works_where_its_links_lead() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(toolkit("bin/nvcc"), sandbox.path("linked")).unwrap();
    for nvcc in [sandbox.path("linked"), sandbox.path("linked").canonicalize().unwrap()] {
        assert!(sandbox.command(nvcc).arg("--version").succeeds().contains("release 13.0"));
    }
}

#[test]
fn nvml_may_be_named_without_being_installed() {
    let sandbox = Sandbox::new();
    sandbox.write("names.cu", "int main() {}");
    sandbox.nvcc().args(["names.cu", "-lnvidia-ml"]).succeeds();
    sandbox.command("./a.out").succeeds();
    sandbox.write("calls.c", "int nvmlOfOurOwn(void); int main() { return nvmlOfOurOwn(); }");
    assert!(sandbox.nvcc().args(["calls.c", "-lnvidia-ml"]).fails().contains("nvmlOfOurOwn"));

    // An installed one comes first.
    sandbox.write("own/own.c", "int nvmlOfOurOwn(void) { return 0; }");
    sandbox.command("cc").args(["-shared", "own/own.c", "-o", "own/libnvidia-ml.so"]).succeeds();
    sandbox.nvcc().env("LIBRARY_PATH", sandbox.path("own")).args(["calls.c", "-lnvidia-ml"]).succeeds();
}
