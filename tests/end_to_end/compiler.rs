//! `warpline cc`: the language that it accepts, its flags, and what it says about bad input.

use warpline_tests::{Expect, Sandbox, self_checking};

const KERNEL: &str = "__global__ void k(float* x) { x[0] = x[1] / x[2] * x[3] + sqrtf(x[4]); }\n";

fn ptx(source: &str, flags: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", source);
    sandbox.nvcc().args(["-ptx", "k.cu"]).args(flags.split_whitespace()).succeeds();
    sandbox.read("k.ptx")
}

fn errors(source: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("dossier privé/k.cu", source);
    let errors = sandbox.nvcc().args(["-c", "dossier privé/k.cu"]).fails();
    assert!(!sandbox.path("k.o").exists());
    errors
}

#[test]
fn ordered_atomics() {
    self_checking("tests/cuda/compiler/ordered_atomics.cu", &[]);
}

#[test]
fn local_arrays_read_as_vectors() {
    self_checking("tests/cuda/compiler/local_vectors.cu", &[]);
}

#[test]
fn intrinsics() {
    self_checking("tests/cuda/compiler/intrinsics.cu", &["-arch=sm_90"]);
}

#[test]
fn intrinsics_unoptimised() {
    self_checking("tests/cuda/compiler/intrinsics.cu", &["-arch=sm_90", "-G", "-g"]);
}

#[test]
fn globals() {
    self_checking("tests/cuda/compiler/globals.cu", &["-O2", "-g"]);
}

#[test]
fn dialect() {
    self_checking("tests/cuda/compiler/dialect.cu", &["-O2", "-Xcompiler", "-Wall,-Wextra,-Werror,-fno-gnu-unique"]);
}

#[test]
fn textures() {
    self_checking("tests/cuda/compiler/textures.cu", &[]);
}

#[test]
fn pipelines() {
    for architecture in ["-arch=sm_75", "-arch=sm_80"] {
        self_checking("tests/cuda/compiler/pipelines.cu", &[architecture]);
    }
}

#[test]
fn casts_to_vectors_give_vector_accesses() {
    let text = ptx(
        "__global__ void k(short* x, int i, int j) {
            __shared__ __align__(16) short tile[64][40];
            *(int4*)&tile[i][j] = reinterpret_cast<const int4&>(x[i]);
            __syncthreads();
            reinterpret_cast<int4&>(x[j]) = reinterpret_cast<int4*>(tile[j] + i)[0];
        }",
        "",
    );
    let accesses: Vec<_> =
        text.lines().filter(|line| line.contains(".shared.") || line.contains("t.global.")).collect();
    assert!(
        accesses.len() == 3 && accesses.iter().all(|line| line.contains(".v4.b32") || line.contains(".v2.b64")),
        "{text}"
    );
    assert!(text.contains("ld.global.v"), "{text}");
}

#[test]
fn loops_over_local_arrays_are_unrolled() {
    let text = ptx(
        "__global__ void k(float* x, int n) {
            float sums[48] = {};
            for (int i = 0; i < n; i++)
                for (int j = 0; j < 48; j++) sums[j] = sums[j] * x[i] + expf(x[j]);
            for (int j = 0; j < 48; j++) x[j] = sums[j];
        }",
        "",
    );
    assert!(!text.contains(".local"), "{text}");
}

#[test]
fn fast_compilation_leaves_long_loops_rolled() {
    let source = "__global__ void k(float* x) {
        #pragma unroll
        for (int i = 0; i < 200; i++) x[i + 1] = __sinf(x[i]);
    }";
    let copies = |flags| ptx(source, flags).matches("sin.approx").count();
    assert_eq!(["-Ofc=0", "-Ofc=min", "--Ofast-compile=max"].map(copies), [200, 200, 4]);
}

#[test]
fn a_module_keeps_its_static_variables_for_the_driver_api() {
    let text =
        ptx("static __constant__ int in[2]; static __device__ int out; __global__ void k() { out = in[1]; }", "");
    assert!(text.contains("[in+4]") && text.contains("[out]"), "{text}");
}

#[test]
fn flags_reach_the_ptx() {
    for (flags, expected) in [
        ("", &[".target sm_75", "div.rn.f32", "sqrt.rn.f32", "fma.rn.f32"][..]),
        ("--use_fast_math -lineinfo -arch=sm_90a", &["div.approx.ftz", "sqrt.approx.ftz", ".loc", ".target sm_90a"]),
        ("-prec-div=false -fmad=false -maxrregcount=32", &["div.full.f32", "mul.rn.f32", "add.rn.f32", ".maxnreg 32"]),
    ] {
        let ptx = ptx(KERNEL, flags);
        for text in expected {
            assert!(ptx.contains(text), "`{flags}` gives no `{text}`:\n{ptx}");
        }
    }
}

#[test]
fn attributes_reach_each_instance_of_a_kernel() {
    let ptx = ptx(
        "template <int N> __global__ void __cluster_dims__(N, 2) __maxnreg__(N * 16) k() {}
         template __global__ void k<2>();
         template __global__ void k<4>();",
        "-arch=sm_90 -maxrregcount=99",
    );
    for (name, count) in [("_Z1kILi2EEvv", 2), ("_Z1kILi4EEvv", 4)] {
        let header = format!("{name}()\n.explicitcluster\n.reqnctapercluster {count}, 2\n.maxnreg {}\n{{", count * 16);
        assert!(ptx.contains(&header), "{ptx}");
    }
}

#[test]
fn architectures_share_ptx_unless_the_source_tells_them_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("#if __CUDA_ARCH__ >= 890\n{KERNEL}#endif\n"));
    let targets = [80, 86, 89].map(|number| format!("-gencode=arch=compute_{number},code=sm_{number}"));
    sandbox.nvcc().args(["-fatbin", "k.cu"]).args(targets).succeeds();
    let fatbin = String::from_utf8_lossy(&std::fs::read(sandbox.path("k.fatbin")).unwrap()).into_owned();
    assert_eq!(
        fatbin.lines().filter(|line| line.starts_with(".target")).collect::<Vec<_>>(),
        [".target sm_80", ".target sm_89"]
    );
}

#[test]
fn files_as_editors_save_them() {
    let sandbox = Sandbox::new();
    sandbox.write("en-tête/a b.h", b"\xef\xbb\xbf// caf\xe9\r\n#define TEXT \\\r\n \"device \" WORD\r\n");
    sandbox.write(
        "$(x) é.CU",
        "\u{feff}#include \"a b.h\"\r\n__global__ void k() { printf(TEXT); }\r\nint main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); }",
    );
    sandbox.write("flags", "\u{feff}-I \"en-tête\"\r\n'-DWORD=\"it; `works`\"'\r\n");
    sandbox.nvcc().args(["@flags", "-lineinfo", "$(x) é.CU", "-o", "a program"]).succeeds();
    assert_eq!(sandbox.on_cpu("./a program", "auto").succeeds(), "device it; `works`");
}

#[test]
fn dependencies_cover_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#else\n#include \"host side.h\"\n#endif\n");
    sandbox.write("device.h", "");
    sandbox.write("host side.h", "");
    let rules = sandbox.nvcc().args(["-MM", "k.cu"]).succeeds();
    assert!(rules.starts_with("k.o:") && rules.contains("device.h") && rules.contains("host\\ side.h"), "{rules}");
    assert!(!rules.contains("stdio.h"), "{rules}");
    sandbox.nvcc().args(["-c", "-MD", "-MP", "k.cu", "-o", "other.o"]).succeeds();
    let rules = sandbox.read("other.d");
    assert!(rules.starts_with("other.o:") && rules.contains("stdio.h") && rules.contains("\ndevice.h:"), "{rules}");
}

#[test]
fn errors_point_at_the_source_once() {
    let errors = errors("\n\n__global__ void k() { missing(); }\n");
    assert!(errors.contains("dossier privé/k.cu:3:23: error: use of undeclared identifier 'missing'"), "{errors}");
    assert!(errors.contains("| __global__ void k() { missing(); }"), "{errors}");
    assert_eq!(errors.matches("error:").count(), 1, "{errors}");
}

#[test]
fn what_cannot_work_is_an_error_now() {
    for (source, message) in [
        ("__device__ void f();\n__global__ void k() { f(); }", "use -rdc=true"),
        ("void h();\n__host__ __device__ void f() { h(); }\n__global__ void k() { f(); }", "k.cu:2:"),
        ("__managed__ int m;\nint* p = &m;", "__managed__ variable `m` is not a constant"),
        ("#ifdef __CUDA_ARCH__\n#error only here\n#endif", "k.cu:2:2: error: only here"),
    ] {
        let errors = errors(source);
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn bad_command_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", KERNEL);
    sandbox.write("notes.txt", "");
    sandbox.write("loop", "@loop");
    for (line, message) in [
        ("-c", "no input files"),
        ("absent.cu", "cannot read absent.cu"),
        (".", ". is a folder"),
        ("notes.txt", "cannot tell what kind of file notes.txt is"),
        ("k.cu -o ./k.cu", "both an input and the output"),
        ("-c k.cu k.cu -o k.o", "several sources"),
        ("-fPIC k.cu", "write `-Xcompiler -fPIC`"),
        ("@loop", "nested more than 16 deep"),
        ("-ptx k.cu -o absent/k.ptx", "cannot write absent/k.ptx"),
    ] {
        let errors = sandbox.warpline().arg("cc").args(line.split(' ')).fails();
        assert!(errors.starts_with("warpline: error: ") && errors.contains(message), "{line}: {errors}");
    }
    assert_eq!(sandbox.read("k.cu"), KERNEL);
}

#[test]
fn the_library_headers_are_those_of_the_compiler_that_links() {
    let sandbox = Sandbox::new();
    // Another GCC, whose headers are the system's and one more.
    let script = r#"set -e; own=$(c++ -dumpversion) machine=$(c++ -dumpmachine); gcc=$PWD/lib/gcc/$machine/99
        mkdir -p $gcc include/c++/99/$machine; touch $gcc/crtbegin.o; echo '#define OTHER 1' >include/c++/99/other
        cp -rs /usr/include/c++/$own/. include/c++/99; cp -rs /usr/include/$machine/c++/$own/. include/c++/99/$machine
        printf '#!/bin/sh\necho %s' $gcc/crtbegin.o >other++; chmod +x other++"#;
    sandbox.command("sh").args(["-c", script]).succeeds();
    sandbox.write("a.cu", "#include <other>\nstatic_assert(OTHER);");
    sandbox.nvcc().args(["-c", "a.cu", "-ccbin", "./other++"]).succeeds();
    sandbox.nvcc().args(["-c", "a.cu"]).fails();
}

#[test]
fn the_library_s_assertions_work_in_kernels() {
    let (sandbox, source) = (Sandbox::new(), "#include <array>
        __global__ void read(std::array<int, 4> values, int at) { printf(\"%d\", values[at]); }
        int main(int, char** words) { read<<<1, 1>>>({5, 6, 7, 8}, atoi(words[1])); return cudaDeviceSynchronize() != 0; }");
    sandbox.nvcc().arg(sandbox.write("a.cu", source)).args(["-D_GLIBCXX_ASSERTIONS", "-o", "a"]).succeeds();
    assert_eq!(sandbox.on_cpu("./a", "auto").arg("3").succeeds(), "8");
    assert!(sandbox.on_cpu("./a", "auto").arg("4").fails().contains("trap"));
}
