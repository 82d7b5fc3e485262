//! The runtime library's life cycle, and the choice between the CPU and a GPU, for which a mock driver stands in.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, repository, toolkit};

/// What a command printed on its standard output and standard error, and whether it succeeded.
fn outcome(command: &mut Command) -> (String, String, bool) {
    let output = command.output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap(), output.status.success())
}

/// A sandbox whose folder `nvidia` holds the mock driver, and whose `device_name` prints the name of its device.
fn machine_with_a_gpu() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nvidia/libcuda.so.1", "");
    let mock = repository("tests/cuda/api/mock_driver.c");
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "nvidia/libcuda.so.1"];
    sandbox.command("cc").arg(mock).args(flags).succeeds();
    sandbox.build("tests/cuda/api/device_name.c", &["-lcuda", "-Xcompiler", "-Wall,-Werror"]);
    sandbox
}

const PYTHON_CLIENT: &str = "import ctypes
driver, name = ctypes.CDLL('libcuda.so.1'), ctypes.create_string_buffer(256)
assert driver.cuInit(0) == 0 and driver.cuDeviceGetName(name, 256, 0) == 0
print(name.value.decode())";

#[test]
fn a_working_gpu_is_used_unless_the_cpu_is_asked_for() {
    let sandbox = machine_with_a_gpu();
    let name = |command: &mut Command| {
        let (name, messages, succeeded) = outcome(command.env("LD_LIBRARY_PATH", sandbox.path("nvidia")));
        assert!(succeeded && messages.is_empty(), "{command:?}: {messages}");
        name
    };
    assert_eq!(name(&mut sandbox.command("./device_name")), "Mock GPU 0\n");
    for program in [&["./device_name"][..], &["python3", "-c", PYTHON_CLIENT]] {
        let on = |device| name(sandbox.warpline().args(["run", "--device", device, "--"]).args(program));
        assert_eq!(on("auto"), "Mock GPU 0\n");
        assert_eq!(on("gpu"), "Mock GPU 0\n");
        assert!(on("cpu").contains("CPU"));
    }
}

#[test]
fn on_a_gpu_a_program_keeps_its_maths_libraries_unless_told_otherwise() {
    let sandbox = machine_with_a_gpu();
    sandbox.write("theirs.c", "int curandGetVersion(int* version) { *version = 1; return 0; }");
    sandbox.command("cc").args(["-shared", "-fPIC", "theirs.c", "-o", "nvidia/libcurand.so.10"]).succeeds();
    let script =
        "import ctypes as c; v = c.c_int(); c.CDLL('libcurand.so.10').curandGetVersion(c.byref(v)); print(v.value)";
    let run = |flags: &str| {
        let mut command = sandbox.warpline();
        command.env("LD_LIBRARY_PATH", sandbox.path("nvidia")).arg("run").args(flags.split(' '));
        outcome(command.args(["--", "python3", "-c", script]))
    };
    for flags in ["--device gpu", "--device auto", "--device gpu --libraries nvidia"] {
        assert_eq!(run(flags).0, "1\n", "{flags}");
    }
    for flags in ["--device cpu", "--device gpu --libraries warpline"] {
        assert_eq!(run(flags).0, "10400\n", "{flags}");
    }
    assert!(run("--device cpu --libraries nvidia").1.contains("need a GPU"));
}

#[test]
fn an_unusable_gpu_is_never_passed_over_in_silence() {
    let sandbox = machine_with_a_gpu();
    for (variable, value, cause) in [
        ("MOCK_INIT", "803", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("MOCK_COUNT", "0", "CUDA_ERROR_NO_DEVICE"),
        ("MOCK_VERSION", "12020", "is for CUDA 12.2"),
    ] {
        let search_path = std::env::join_paths([toolkit("lib64"), sandbox.path("nvidia")]).unwrap();
        let run = |command: &mut Command| outcome(command.env("LD_LIBRARY_PATH", &search_path).env(variable, value));

        let (name, messages, succeeded) = run(&mut sandbox.command("./device_name"));
        assert!(succeeded && name.contains("CPU"), "{name}{messages}");
        assert!(
            messages.lines().count() == 1 && messages.contains("on the CPU") && messages.contains(cause),
            "{messages}"
        );

        let (printed, messages, succeeded) =
            run(sandbox.warpline().args(["run", "--device", "gpu", "--", "echo", "ran"]));
        assert!(!succeeded && printed.is_empty() && messages.contains(cause), "{messages}");

        let (_, messages, succeeded) = run(sandbox.command("./device_name").env("WARPLINE_DEVICE", "gpu"));
        assert!(!succeeded && messages.contains(cause) && messages.contains("cudaErrorNoDevice with 0"), "{messages}");
    }
    let misspelt = sandbox.command("./device_name").env("WARPLINE_DEVICE", "tpu").fails();
    assert!(misspelt.contains("`tpu` is not a device"), "{misspelt}");
}

#[test]
fn the_runtime_outlasts_plugins_and_main() {
    let sandbox = Sandbox::new();
    for answer in [1, 2] {
        let (name, definition) = (format!("{answer}.so"), format!("-DANSWER={answer}"));
        let flags = ["-shared", "-Xcompiler", "-fPIC", "-cudart", "shared", &definition, "-o", &name];
        sandbox.nvcc().arg(repository("tests/cuda/api/plugin.cu")).args(flags).succeeds();
    }
    let program = sandbox.build("tests/cuda/api/lifetime.cu", &["-cudart", "shared"]);
    let (printed, messages, succeeded) = outcome(sandbox.on_cpu(program, "auto").args(["./1.so", "./2.so", "./1.so"]));
    let expected = "before main: cudaSuccess\nthreads: 400\nplugin: 1\nplugin: 2\nplugin: 1\nunder 50 MB: 1\n\
        unsupported: cudaErrorNotSupported\nafter main: 1400\nfreed: cudaSuccess\n";
    assert_eq!((printed.as_str(), succeeded), (expected, true));
    assert_eq!(messages, "warpline: cudaGraphicsUnregisterResource is not supported\n");
}

/// Build systems link with the host compiler, which gives the executable no path to our libraries.
#[test]
fn an_executable_linked_by_the_host_compiler_finds_the_toolkit() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int ask(void);\nint main(void) { return ask() != 7; }\n");
    sandbox.nvcc().arg(repository("tests/cuda/api/plugin.cu")).args(["-DANSWER=7", "-c", "-o", "ask.o"]).succeeds();
    let libraries = ["-lpthread", "-ldl", "-lrt"];
    sandbox.command("cc").args(["main.c", "ask.o"]).arg(toolkit("lib64/libcudart_static.a")).args(libraries).succeeds();
    sandbox.command("./a.out").env("WARPLINE_DEVICE", "cpu").succeeds();
}

#[test]
fn batches_and_attachments() {
    let sandbox = Sandbox::new();
    sandbox.on_cpu(sandbox.build("tests/cuda/api/batches.cu", &["-lcuda"]), "auto").succeeds();
}

#[test]
fn nvrtc_compiles_the_open_libraries() {
    let sandbox = Sandbox::new();
    sandbox.on_cpu(sandbox.build("tests/cuda/api/run_time_libraries.cu", &["-lnvrtc"]), "auto").succeeds();
}

#[test]
fn management() {
    let sandbox = Sandbox::new();
    let program = sandbox.build("tests/cuda/api/management.cu", &["-lnvidia-ml"]);
    let variables = [("WARPLINE_CPU_DEVICES", "2"), ("CUDA_VISIBLE_DEVICES", "0"), ("WARPLINE_THREADS", "1")];
    sandbox.on_cpu(program, "auto").envs(variables).succeeds();
}

#[test]
fn cuda_core() {
    warpline_tests::self_checking("tests/cuda/api/cuda_core.cu", &["-lcuda"]);
}

#[test]
fn linked_callback() {
    warpline_tests::self_checking("tests/cuda/api/linked_callback.cu", &["-lcufft", "-lnvrtc"]);
}

#[test]
fn bytes_as_bools() {
    warpline_tests::self_checking("tests/cuda/api/bytes_as_bools.cu", &["-lcuda", "-lnvrtc"]);
}

#[test]
fn launches_in_the_first_style() {
    warpline_tests::self_checking("tests/cuda/api/legacy_launch.cu", &["-lcuda"]);
}
