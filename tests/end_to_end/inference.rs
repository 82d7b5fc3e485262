//! The inference engine: its stored plans, its interfaces, and the suites in `tests/inference`.
//!
//! `tests/inference/fixture.py` wrote the model and the tensors here. The outputs are ONNX Runtime's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpline_inference::{Engine, Input, Options, Plan, Precision, Tensor, fuzzing, read_tensors};
use warpline_tests::{Expect, Sandbox, installed_python, repository, toolkit};

fn fixture(name: &str) -> PathBuf {
    repository("tests/fixtures/inference").join(name)
}

fn named(file: &Path, name: &str) -> Tensor {
    read_tensors(file).unwrap().into_iter().find(|(own, _)| own == name).unwrap().1
}

#[track_caller]
fn assert_near(found: &Tensor, name: &str, tolerance: f32) {
    let wanted = named(&fixture("outputs.safetensors"), name);
    assert_eq!(found.shape(), wanted.shape());
    let (found, wanted) = (found.to_floats(), wanted.to_floats());
    let error: f32 = found.iter().zip(&wanted).map(|(a, b)| (a - b).powi(2)).sum();
    assert!(error <= tolerance.powi(2) * wanted.iter().map(|b| b * b).sum::<f32>(), "{name}: {found:?} {wanted:?}");
}

/// The toolkit's Clang is out of reach, as a plan needs none.
#[test]
fn plans_of_version_1_run() {
    let sandbox = Sandbox::new();
    sandbox
        .command("cp")
        .args(["-a", "--parents", "bin", "lib64", "libexec/warpline-codegen", "include/cuda_runtime.h"])
        .arg(sandbox.path(""))
        .current_dir(toolkit(""))
        .succeeds();
    for (plan, tolerance) in [("fp32-1.plan", 1e-5), ("bf16-1.plan", 4e-2), ("int8-1.plan", 2e-2)] {
        let mut run = sandbox.command("env");
        run.arg(format!("PATH={}", sandbox.path("bin").display())).arg("warpline");
        run.args(["infer", "run", "--device", "cpu", "-o", "out.safetensors"]);
        run.args([fixture(plan), fixture("inputs.safetensors")]).succeeds();
        let outputs = read_tensors(sandbox.path("out.safetensors")).unwrap();
        assert_eq!(outputs.len(), 3);
        outputs.iter().for_each(|(name, tensor)| assert_near(tensor, name, tolerance));
    }
}

/// It starts itself again under `warpline run`, as a user's program would be started.
#[test]
fn from_rust() {
    if std::env::var_os("STARTED_AGAIN").is_none() {
        let (sandbox, itself) = (Sandbox::new(), std::env::current_exe().unwrap());
        let printed = sandbox
            .on_cpu(itself, "auto")
            .args(["--exact", "inference::from_rust"])
            .env("STARTED_AGAIN", "1")
            .succeeds();
        return assert!(printed.contains("1 passed"));
    }
    let (mut options, mut stages) = (Options::default(), 0);
    options.shapes.push("batch=1:2:4".parse().unwrap());
    let plan = Plan::build(fixture("model.onnx"), &options, |_| stages += 1).unwrap();
    let mut engine = Engine::new(Plan::from_bytes(plan.to_bytes()).unwrap()).unwrap();
    let tensors: Vec<_> = plan.inputs().iter().map(|port| named(&fixture("inputs.safetensors"), &port.name)).collect();
    let mut inputs: Vec<Input<'_>> = tensors.iter().map(Input::from).collect();
    for (name, output) in plan.outputs().iter().zip(engine.run(&inputs).unwrap()) {
        assert_near(&output.to_host().unwrap(), name, 1e-5);
    }
    inputs.reverse();
    assert!(stages > 1 && engine.run(&inputs).is_err());
}

#[test]
fn from_c() {
    let sandbox = Sandbox::new();
    let program = sandbox.build("tests/inference/from_c.c", &["-lwarpline-infer"]);
    sandbox.on_cpu(program, "auto").arg(fixture("model.onnx")).succeeds();
}

#[test]
fn damaged_models_and_plans_are_errors_and_not_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let (model, plan) = (fs::read(fixture("model.onnx")).unwrap(), fs::read(fixture("int8-1.plan")).unwrap());
    let mut damaged = |bytes: &[u8]| {
        // The nodes come before the weights, where a change would hardly matter.
        let (mut bytes, at) = (bytes.to_vec(), random.usize(..3000));
        bytes[at] = if random.bool() { random.u8(..) } else { bytes[at] ^ 1 };
        bytes
    };
    let outcomes = (0..500).flat_map(|_| {
        [fuzzing::model(&damaged(&model), Precision::Int8), fuzzing::plan_contents(&damaged(&plan[24..]))]
    });
    let accepted = outcomes.flatten().count();
    assert!((50..950).contains(&accepted), "{accepted}");
}

fn passes(environment: &str, file: &str) {
    let sandbox = Sandbox::new();
    let mut command = Command::new("timeout");
    command.arg("3600").arg(installed_python(environment)).args(["-B", "-m", "pytest", "-p", "no:cacheprovider"]);
    command.arg(repository("tests/inference").join(file)).env("PYTHONPATH", repository("python"));
    command.env("WARPLINE_TOOLKIT", toolkit("")).env("WARPLINE_CACHE", sandbox.path("cache"));
    command.current_dir(sandbox.path("")).succeeds();
}

#[test]
fn from_python_and_the_command_line() {
    passes("clients", "test_interfaces.py");
}

#[test]
fn fusion() {
    passes("clients", "test_fusion.py");
}

#[test]
fn random_graphs() {
    passes("clients", "test_random.py");
}

#[test]
fn onnx_node_tests() {
    passes("clients", "test_nodes.py");
}

#[test]
#[ignore = "needs PyTorch, and fetches five models"]
fn real_models() {
    passes("cuda-torch", "test_models.py");
}
