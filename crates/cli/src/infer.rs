//! `warpline infer`. The engine runs in this process.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use warpline_inference::{Engine, Input, Options, Plan, Precision, ShapeRange, Tensor, read_tensors, write_tensors};

use crate::device::Choice;
use crate::output::{Output, print};

/// Of the JSON. Fields are only added.
const VERSION: u32 = 1;
/// How long a benchmark goes on, and its fewest runs.
const PATIENCE: Duration = Duration::from_secs(2);
const FEWEST_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    device: Choice,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Optimise an ONNX model, and tune it for this device
    Build {
        /// The .onnx file
        model: PathBuf,
        /// Where the plan goes
        #[arg(short, long, value_name = "PLAN")]
        output: PathBuf,
        /// fp32, fp16, bf16 or int8
        #[arg(long, default_value_t)]
        precision: Precision,
        /// The sizes of a dimension, as in batch=1:8:32, or the shapes of an input, as in tokens=1x1:8x128:32x512
        #[arg(long, value_name = "NAME=MIN:OPT:MAX")]
        shape: Vec<ShapeRange>,
    },
    /// Run a plan once
    Run {
        #[command(flatten)]
        job: Job,
        /// A .safetensors file for all the outputs, an .npy file for the only one, or a folder [default: describe them]
        #[arg(short, long, value_name = "PATH")]
        output: Option<PathBuf>,
    },
    /// Time a plan, on the given inputs or on samples of its usual shapes
    Bench(Report),
    /// Show a plan's kernels after fusion, with the time of each
    Inspect(Report),
}

#[derive(clap::Args)]
struct Job {
    /// What `warpline infer build` made
    plan: PathBuf,
    /// NAME=FILE.npy for an input, FILE.npy for the one that it is named after or the only one, or FILE.safetensors
    inputs: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct Report {
    #[command(flatten)]
    job: Job,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Job {
    /// The inputs in the plan's order.
    fn read_inputs(&self, plan: &Plan) -> Result<Vec<Tensor>> {
        let names: Vec<_> = plan.inputs().iter().map(|port| port.name.as_str()).collect();
        let mut found = vec![None; names.len()];
        for word in &self.inputs {
            let given = word.to_str().and_then(|word| word.split_once('=')).filter(|_| !word.exists());
            let path = given.map_or(&**word, |(_, path)| Path::new(path));
            let tensors = read_tensors(path)?;
            ensure!(
                given.is_none() || tensors.len() == 1,
                "{} has {} tensors for one name",
                path.display(),
                tensors.len()
            );
            for (own, tensor) in tensors {
                let name = match (given, &names[..]) {
                    (Some((name, _)), _) => name.into(),
                    _ if !own.is_empty() => own.into(),
                    (_, &[only]) => only.into(),
                    _ => path.file_stem().unwrap_or_default().to_string_lossy(),
                };
                let Some(place) = names.iter().position(|known| *known == name) else {
                    bail!("{}: the plan has no input {name:?}, only {names:?}", path.display());
                };
                ensure!(found[place].replace(tensor).is_none(), "the input {name:?} is given twice");
            }
        }
        let missing: Vec<_> =
            names.iter().zip(&found).filter(|(_, tensor)| tensor.is_none()).map(|(name, _)| name).collect();
        ensure!(missing.is_empty(), "these inputs are missing: {missing:?}");
        Ok(found.into_iter().flatten().collect())
    }

    fn load(&self, may_use_samples: bool) -> Result<(Engine, Vec<Tensor>)> {
        let plan = Plan::load(&self.plan)?;
        let inputs = (!may_use_samples || !self.inputs.is_empty()).then(|| self.read_inputs(&plan)).transpose()?;
        let engine = Engine::new(plan).with_context(|| self.plan.display().to_string())?;
        let inputs = inputs.unwrap_or_else(|| engine.sample_inputs());
        Ok((engine, inputs))
    }
}

fn on_host(tensors: &[Tensor]) -> Vec<Input<'_>> {
    tensors.iter().map(Input::Host).collect()
}

/// A terminal has one line that changes. A log gets a line now and then.
fn build(model: &Path, output: &Path, options: &Options) -> Result<()> {
    ensure!(Output::new(output)?.is_file(), "cannot write {}: a plan goes to a file", output.display());
    ensure!(
        output.canonicalize().ok().is_none_or(|path| model.canonicalize().ok() != Some(path)),
        "the plan would replace the model"
    );
    let (start, mut last, is_terminal) = (Instant::now(), Instant::now(), std::io::stderr().is_terminal());
    let plan = Plan::build(model, options, |stage| {
        if is_terminal {
            eprint!("\r\x1b[K{stage}\r");
        } else if last.elapsed() > Duration::from_secs(1) {
            eprintln!("warpline: {stage}");
            last = Instant::now();
        }
    });
    eprint!("{}", if is_terminal { "\x1b[K" } else { "" });
    let plan = plan.and_then(|plan| plan.save(output).map(|()| plan))?;
    let (precision, seconds) = (plan.precision(), start.elapsed().as_secs_f64());
    print(format_args!("Built {} in {seconds:.1} s: {precision}, tuned for {}", output.display(), plan.device()))
}

fn run_once(job: &Job, output: Option<&Path>) -> Result<()> {
    let (mut engine, inputs) = job.load(false)?;
    let outputs =
        engine.run(&on_host(&inputs))?.iter().map(|tensor| tensor.to_host()).collect::<Result<Vec<_>, _>>()?;
    let named: Vec<_> = engine.plan().outputs().iter().cloned().zip(outputs).collect();
    let is_file = |path: &Path| {
        ["npy", "safetensors"].iter().any(|ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending)))
    };
    match output {
        Some(path) if is_file(path) => Ok(write_tensors(path, &named)?),
        Some(folder) => named.chunks(1).try_for_each(|one| {
            let is_plain = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
            let escaped = |letter: char| {
                if is_plain(letter) { letter.to_string() } else { format!("%{:02X}", u32::from(letter)) }
            };
            Ok(write_tensors(folder.join(one[0].0.chars().map(escaped).collect::<String>() + ".npy"), one)?)
        }),
        None => named.iter().try_for_each(|(name, tensor)| {
            let values = tensor.to_floats();
            let first: Vec<_> =
                values.iter().take(6).map(f32::to_string).chain((values.len() > 6).then(|| "...".into())).collect();
            print(format_args!(
                "{}: {} {:?}  {}",
                name.escape_debug(),
                tensor.element(),
                tensor.shape(),
                first.join(" ")
            ))
        }),
    }
}

fn bench(report: &Report) -> Result<()> {
    let (mut engine, inputs) = report.job.load(true)?;
    let mut time = || {
        let start = Instant::now();
        engine.run(&on_host(&inputs)).map(|_| start.elapsed().as_secs_f64())
    };
    let (first, start, mut times) = (time()?, Instant::now(), Vec::new());
    while times.len() < FEWEST_RUNS || start.elapsed() < PATIENCE {
        times.push(time()?);
    }
    times.sort_by(f64::total_cmp);
    let ([least, median, p99], device) =
        ([0, 50, 99].map(|percent| times[times.len() * percent / 100]), engine.plan().device());
    if report.json {
        let seconds = json!({"first": first, "least": least, "median": median, "p99": p99});
        return print(json!({"version": VERSION, "device": device, "runs": times.len(), "seconds": seconds}));
    }
    let [first, least, median, p99] = [first, least, median, p99].map(|seconds| seconds * 1e3);
    print(format_args!("{} runs on {device}, with the inputs' copies from the host", times.len()))?;
    print(format_args!("median {median:.3} ms, least {least:.3} ms, 99th percentile {p99:.3} ms, first {first:.3} ms"))
}

fn inspect(report: &Report) -> Result<()> {
    let (mut engine, inputs) = report.job.load(true)?;
    let ((layers, arena), plan) = (engine.inspect(&on_host(&inputs))?, engine.plan());
    if report.json {
        let inputs = plan
            .inputs()
            .iter()
            .map(|port| json!({"name": port.name, "type": port.element.name(), "shapes": port.shapes}));
        let layers = layers.iter().map(|layer| {
            json!({"work": layer.work, "node": layer.node, "type": layer.element.name(), "shape": layer.shape, "seconds": layer.seconds})
        });
        return print(json!({
            "version": VERSION, "device": plan.device(), "precision": plan.precision().to_string(), "arena_bytes": arena,
            "inputs": Vec::from_iter(inputs), "outputs": plan.outputs(), "kernels": Vec::from_iter(layers),
        }));
    }
    print(format_args!("{} on {}", plan.precision(), plan.device()))?;
    for (port, tensor) in plan.inputs().iter().zip(&inputs) {
        print(format_args!("input {}: {port}, here {:?}", port.name.escape_debug(), tensor.shape()))?;
    }
    let results: Vec<_> = layers.iter().map(|layer| format!("{} {:?}", layer.element, layer.shape)).collect();
    let (width, total) =
        (results.iter().map(String::len).max().unwrap_or(0), layers.iter().map(|layer| layer.seconds).sum::<f64>());
    print(format_args!("\n{:>10} {:>6}  {:width$}  Kernel (last node)", "Time (us)", "Share", "Result"))?;
    for (layer, result) in layers.iter().zip(results) {
        let (time, share) = (layer.seconds * 1e6, 100.0 * layer.seconds / total);
        print(format_args!(
            "{time:10.1} {share:5.1}%  {result:width$}  {} ({})",
            layer.work,
            layer.node.escape_debug()
        ))?;
    }
    let (count, megabytes) = (layers.len(), arena as f64 / f64::from(1 << 20));
    print(format_args!(
        "{:10.1} in {count} kernels, each timed by itself. Activations take {megabytes:.1} MiB.",
        total * 1e6
    ))
}

pub fn run(Arguments { command, device }: Arguments) -> Result<()> {
    device.use_here()?;
    match command {
        Command::Build { model, output, precision, shape } => {
            let mut options = Options::default();
            (options.precision, options.shapes) = (precision, shape);
            build(&model, &output, &options)
        }
        Command::Run { job, output } => run_once(&job, output.as_deref()),
        Command::Bench(report) => bench(&report),
        Command::Inspect(report) => inspect(&report),
    }
}
