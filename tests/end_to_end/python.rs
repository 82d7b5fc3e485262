//! The Python package: its pytest plugin, its notebook cell and its wheel.

use std::process::Command;

use warpline_tests::{Expect, Sandbox, installed_python, repository, toolkit};

/// It needs the driver as it is imported, which is before any test runs.
const CONFTEST: &str = "
import ctypes
assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0
";

const TESTS: &str = "
import ctypes, subprocess, sys, pytest
kernels = ctypes.CDLL('./kernels.so')
kernels.start.restype, kernels.first.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

@pytest.fixture
def careless():
    yield
    kernels.start(17)

def test_right():
    assert kernels.first(kernels.start(16)) == 7

def test_overrun():
    kernels.start(17)

def test_right_afterwards():
    test_right()

def test_same_overrun():
    kernels.start(17)

def test_overrun_in_a_child():
    subprocess.check_call([sys.executable, '-c', 'import test_it as t; t.kernels.first(t.kernels.start(17))'])

def test_with_a_fixture(careless):
    test_right()
";

const HELLO: &str = "#include <cstdio>
__global__ void greet() { printf(\"thread %d\\n\", threadIdx.x); }
int main(int count, char** words) { greet<<<1, 2>>>(); cudaDeviceSynchronize(); puts(words[count - 1]); }
";

/// The Python that `./dev test` installs, with the checkout's package.
fn python(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command(installed_python("lint"));
    command.env("PYTHONPATH", repository("python")).env("WARPLINE_TOOLKIT", toolkit(""));
    command.env("PYTHONDONTWRITEBYTECODE", "1").env("IPYTHONDIR", sandbox.path(".ipython")).env("COLUMNS", "200");
    command
}

fn project(sandbox: &Sandbox) {
    let flags = ["-shared", "-Xcompiler", "-fPIC", "-lineinfo", "-o", "kernels.so"];
    sandbox.nvcc().arg(repository("tests/cuda/python/kernels.cu")).args(flags).succeeds();
    sandbox.write("conftest.py", CONFTEST);
    sandbox.write("test_it.py", TESTS);
}

/// Its exit status and all that it printed.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The tests that pytest's summary blames.
fn blamed(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| line.starts_with("FAILED ") || line.starts_with("ERROR "));
    let mut names: Vec<_> = lines.filter_map(|line| line.split(' ').nth(1)?.rsplit("::").next()).collect();
    names.sort();
    names
}

const GUILTY: [&str; 4] = ["test_overrun", "test_overrun_in_a_child", "test_same_overrun", "test_with_a_fixture"];

#[test]
fn pytest_runs_on_the_cpu_and_blames_the_tests_whose_kernels_have_faults() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    let pytest = |flags: &str| {
        outcome(python(&sandbox).args(["-m", "pytest", "-p", "warpline.pytest_plugin"]).args(flags.split(' ')))
    };
    let (status, text) = pytest("--warpline");
    assert!(status == 0 && text.contains("6 passed") && text.contains("CUDA runs on the CPU"), "{text}");

    for flags in ["--warpline-check", "--warpline-check -n 2"] {
        let (status, text) = pytest(flags);
        assert_eq!((status, blamed(&text)), (1, GUILTY.into()), "{text}");
        assert!(text.contains("error[out-of-bounds]") && text.contains("kernels.cu:3:"), "{text}");
    }

    sandbox.write("known.toml", "[[suppress]]\nfunction = \"fill*\"\n");
    assert_eq!(pytest("--warpline-check --warpline-suppressions=known.toml").0, 0);
    let (status, text) = pytest("--warpline-check --warpline-suppressions=absent.toml");
    assert!(status == 4 && text.contains("absent.toml") && !text.contains("Traceback"), "{text}");

    sandbox.write("test_import.py", "import test_it\ntest_it.kernels.start(17)\n");
    sandbox.write("pytest.ini", "[pytest]\naddopts = --warpline-check\n");
    assert_eq!(blamed(&pytest("test_import.py").1), ["test_import.py"]);
}

#[test]
fn a_notebook_cell_compiles_and_runs() {
    let sandbox = Sandbox::new();
    let overrun = "__global__ void k(int* p) { p[1] = 1; }\nint main() { int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); }";
    let cells = [
        format!("%%cuda --arch sm_80 -DUNUSED -- 'two words'\n{HELLO}"),
        "%%cuda\nint main() {\n    return missing;\n}".into(),
        format!("%%cuda --check\n{overrun}"),
        "%%cuda --device\nint main() {}".into(),
    ];
    let script =
        "import sys, IPython; shell = IPython.InteractiveShell.instance(); shell.run_cell('%load_ext warpline')
print([shell.run_cell(cell).success for cell in sys.argv[1:]])";
    let (_, text) = outcome(python(&sandbox).args(["-c", script]).args(cells));
    assert!(text.starts_with("thread 0\nthread 1\ntwo words\n[True, False, False, False]\n"), "{text}");
    for message in ["\ncell.cu:3:12: error", "error[out-of-bounds]", "cell.cu:2:", "--device: expected one argument"] {
        assert!(text.contains(message) && !text.contains("Traceback"), "{message}: {text}");
    }
}

#[test]
fn a_machine_without_gcc_is_told_to_install_it() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.cu", "int main() {}");
    let script = "import os, warpline.__main__ as it; os.environ['PATH'] = '/nowhere'; it.main()";
    assert!(python(&sandbox).args(["-c", script, "run", "empty.cu"]).fails().contains("install g++"));
}

/// Follows the CI recipe in a new environment, and then uses what that installed.
fn installs_from(source: &str) {
    let sandbox = Sandbox::new();
    let within = |program: &str| {
        let (mut command, path) = (Command::new(program), std::env::var("PATH").unwrap());
        command.current_dir(sandbox.path("")).env("XDG_CACHE_HOME", sandbox.path(".cache"));
        command.env("PATH", format!("{}:{path}", sandbox.path("an environment/bin").display()));
        command
    };
    python(&sandbox).args(["-m", "venv", "an environment"]).succeeds();
    project(&sandbox);
    let (status, text) = outcome(within("sh").arg(repository("examples/ci/test.sh")).env("WARPLINE_SOURCE", source));
    assert_eq!((status, blamed(&text)), (1, GUILTY.into()), "{text}");

    sandbox.write("hello.cu", HELLO);
    let hello = within("warpline")
        .args(["run", "--device", "cpu", "hello.cu", "there"])
        .env("WARPLINE_ENGINE", "jit")
        .env("LD_DEBUG", "libs")
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&hello.stdout), "thread 0\nthread 1\nthere\n");
    // The compiler and the JIT use the LLVM that came with them.
    let loaded = String::from_utf8_lossy(&hello.stderr);
    let mut llvm = loaded.lines().filter(|line| line.contains("calling init") && line.contains("libLLVM")).peekable();
    assert!(
        llvm.peek().is_some() && llvm.all(|line| line.contains("an environment")) && !loaded.contains("warpline: ")
    );

    within("python3").args(["-m", "pip", "uninstall", "-y", "warpline-cuda"]).succeeds();
    // pytest keeps bytecode of its own for each plugin.
    let left = ["an environment", "-path", "*/warpline*", "!", "-type", "d", "!", "-name", "*-pytest-*.pyc"];
    assert_eq!(within("find").args(left).succeeds(), "");
}

#[test]
#[ignore = "packs LLVM"]
fn a_wheel_of_the_checkout_works_elsewhere() {
    installs_from(repository("").to_str().unwrap());
}

#[test]
#[ignore = "builds Warpline from nothing"]
fn so_does_one_from_a_git_url() {
    installs_from(&format!("git+file://{}", repository("").display()));
}
