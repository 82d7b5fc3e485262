//! Takes the inputs to the goal.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::clang::Side;
use crate::options::{Goal, Input, Language};
use crate::session::{Session, Unit, quote};
use crate::{Architecture, CUDA_VERSION, device, device_link, flags, host, link};

pub fn run(session: &Session) -> Result<()> {
    let text = match session.options.goal {
        Goal::Help => flags::help(),
        Goal::Version => version("nvcc: NVIDIA (R) Cuda compiler driver"),
        Goal::List(prefix) => Architecture::CURRENT.map(|number| format!("{prefix}_{number}\n")).concat(),
        _ if link::asks_about_host_compiler(session) => return link::ask_host_compiler(session),
        _ => return build(session),
    };
    session.write(Path::new("-"), text)
}

/// What `--version` prints. Build systems recognise a tool by the first line's words, and read the release from the second.
pub fn version(tool: &str) -> String {
    let [major, minor, build] = CUDA_VERSION;
    format!(
        "Warpline {}, which accepts the command line of {tool}\n\
         Cuda compilation tools, release {major}.{minor}, V{major}.{minor}.{build}\n",
        env!("CARGO_PKG_VERSION")
    )
}

/// Prints the settings from which CMake learns where the toolkit's parts are.
fn trace_settings(session: &Session) {
    let path = |relative| session.toolkit.path(relative).display().to_string();
    session.trace(&format!("_HERE_={}", path("bin")));
    session.trace(&format!("TOP={}", session.toolkit.root().display()));
    session.trace(&format!("NVVMIR_LIBRARY_DIR={}", path("nvvm/libdevice")));
    session.trace(&format!("PATH={}", std::env::var("PATH").unwrap_or_default()));
    session.trace(&format!("INCLUDES=\"-I{}\" \"-I{}\"", path("include"), path("include/cccl")));
    session.trace(&format!("LIBRARIES={}", link::library_paths(session).map(quote).join(" ")));
    // CMake finds the default architecture in nvcc's call to its assembler.
    session.trace(&format!("ARCHITECTURE= -arch compute_{}", session.options.architectures()[0].number));
}

fn build(session: &Session) -> Result<()> {
    let options = session.options;
    trace_settings(session);
    let mut sources = Vec::new();
    for (position, input) in options.inputs.iter().enumerate() {
        let Input::File(file) = input else { continue };
        if !options.dry_run {
            let metadata = File::open(file).and_then(|file| file.metadata());
            let metadata = metadata.with_context(|| format!("cannot read {}", file.display()))?;
            ensure!(!metadata.is_dir(), "{} is a folder", file.display());
        }
        let same_file =
            |output: &PathBuf| output.canonicalize().is_ok_and(|output| file.canonicalize().ok() == Some(output));
        ensure!(!options.output.as_ref().is_some_and(same_file), "{} is both an input and the output", file.display());
        sources.extend(options.language_of(file)?.map(|language| (position, file, language)));
    }
    ensure!(
        options.inputs.iter().any(|input| matches!(input, Input::File(_))),
        "no input files; --help lists the flags"
    );
    let links = matches!(options.goal, Goal::DeviceLink | Goal::Archive | Goal::Link | Goal::Run);
    ensure!(links || !sources.is_empty(), "none of the inputs is a source file");
    ensure!(
        links || sources.len() == 1 || options.output.is_none(),
        "-o names one output, but there are several sources"
    );

    let outputs =
        session.map(&sources, |&(position, file, language)| compile(&session.unit(position, file), language, links))?;
    if !links {
        return Ok(());
    }
    let mut inputs = options.inputs.clone();
    for ((position, ..), object) in sources.iter().zip(outputs) {
        inputs[*position] = Input::File(object);
    }
    combine(session, inputs)
}

/// The output that the command line names, or else `default`.
fn output(session: &Session, default: impl AsRef<Path>) -> PathBuf {
    let options = session.options;
    options.output.clone().unwrap_or_else(|| options.output_directory.clone().unwrap_or_default().join(default))
}

impl Unit<'_> {
    /// The source's name without its folder, and with another extension.
    fn renamed(&self, extension: &str) -> PathBuf {
        Path::new(self.source.file_name().unwrap_or_default()).with_extension(extension)
    }

    /// Has the preprocessor write a side's Make rule, if one is wanted.
    pub(crate) fn dependency_flags(&self, side: Side) -> Vec<PathBuf> {
        let options = self.session.options;
        let Some(mode) = options.dependencies.mode else { return Vec::new() };
        let target = match (&options.dependencies.target, options.goal) {
            (Some(target), _) => ["-MT".into(), target.into()],
            (None, Goal::Dependencies) => {
                ["-MQ".into(), options.output_directory.clone().unwrap_or_default().join(self.renamed("o"))]
            }
            (None, _) => ["-MQ".into(), output(self.session, self.renamed("o"))],
        };
        let file = self.scratch(format!("{}.d", side.name()));
        [mode.into(), "-MF".into(), file]
            .into_iter()
            .chain(target)
            .chain(options.dependencies.phony.then(|| "-MP".into()))
            .collect()
    }

    /// Writes the Make rules of the sides, which may include different headers.
    fn write_dependencies(&self, sides: &[Side]) -> Result<()> {
        let options = self.session.options;
        let mut rules = Vec::new();
        for side in sides {
            rules.push(self.session.read(&self.scratch(format!("{}.d", side.name())))?);
        }
        rules.dedup();
        let default = match options.goal {
            Goal::Dependencies => options.output.clone().unwrap_or_else(|| "-".into()),
            _ => output(self.session, self.renamed("o")).with_extension("d"),
        };
        self.session.write(options.dependencies.file.as_ref().unwrap_or(&default), rules.concat())
    }
}

/// Compiles one source as far as the goal needs, and returns the result.
fn compile(unit: &Unit, language: Language, links: bool) -> Result<PathBuf> {
    let (session, options) = (unit.session, unit.session.options);
    let architectures = options.architectures();
    let mut sides: Vec<_> = [Side::Host].into_iter().chain(architectures.iter().copied().map(Side::Device)).collect();
    let result = match options.goal {
        Goal::Preprocess => options.output.clone().unwrap_or_else(|| "-".into()),
        Goal::Dependencies => unit.scratch("ii"),
        Goal::Ptx => output(session, unit.renamed("ptx")),
        Goal::Fatbin(extension) => output(session, unit.renamed(extension)),
        _ if links => unit.scratch("o"),
        _ => output(session, unit.renamed("o")),
    };
    match (options.goal, language) {
        (Goal::Ptx | Goal::Fatbin(_), _) => {
            ensure!(
                language == Language::Cuda,
                "{} is not CUDA; to treat it as such, use -x cu",
                unit.source.display()
            );
            ensure!(options.goal != Goal::Ptx || architectures.len() == 1, "-ptx needs a single architecture");
            let mut images = device::compile(unit, &architectures, true)?;
            let contents =
                if options.goal == Goal::Ptx { images.remove(0).text.into() } else { device::fatbin(&images) };
            session.write(&result, contents)?;
            sides.remove(0);
        }
        (Goal::Preprocess, Language::Cuda) => {
            sides = vec![sides[1]];
            session.run(unit.preprocessor(sides[0], &result).args(unit.dependency_flags(sides[0])))?;
        }
        (Goal::Dependencies, Language::Cuda) => {
            drop(session.map(&sides, |&side| unit.prepare(side, side == Side::Host))?)
        }
        (_, Language::Cuda) => host::compile(unit, &result)?,
        (goal, _) => {
            let step = if matches!(goal, Goal::Preprocess | Goal::Dependencies) { "-E" } else { "-c" };
            session.run(link::plain_compiler(unit, language, step, &result).args(unit.dependency_flags(Side::Host)))?;
            sides.truncate(1);
        }
    }
    if options.dependencies.mode.is_some() {
        unit.write_dependencies(&sides)?;
    }
    Ok(result)
}

/// Takes objects and libraries to the goal.
fn combine(session: &Session, mut inputs: Vec<Input>) -> Result<()> {
    let options = session.options;
    let files: Vec<_> = inputs
        .iter()
        .filter_map(|input| if let Input::File(file) = input { Some(file.clone()) } else { None })
        .collect();
    if options.goal == Goal::Archive {
        return link::archive(session, &files, &output(session, "a.a"));
    }
    let (images, registers) =
        if options.skip_device_link { Default::default() } else { device_link::link(session, &files)? };
    if options.goal == Goal::DeviceLink {
        return device_link::write_object(session, &images, &registers, &output(session, "a_dlink.o"));
    }
    if !registers.is_empty() {
        let object = session.scratch("device-link.o");
        device_link::write_object(session, &images, &registers, &object)?;
        inputs.insert(0, Input::File(object));
    }
    let program = output(session, if cfg!(windows) { "a.exe" } else { "a.out" });
    link::link(session, &inputs, &program)?;
    if options.goal == Goal::Run && !options.dry_run {
        let status = Command::new(Path::new(".").join(&program)).args(&options.run_arguments).status()?;
        ensure!(status.success(), "{} ended with {status}", program.display());
    }
    Ok(())
}
