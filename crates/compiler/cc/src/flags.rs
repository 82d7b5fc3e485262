//! nvcc's flags: how each is spelled, and what it does.

use anyhow::{Context, Result, bail, ensure};

use crate::Architecture;
use crate::options::{DeviceDebug, Effort, Goal, Input, Language, Options, Runtime};

/// What a flag does.
#[derive(Clone, Copy)]
pub enum Action {
    /// It takes no value.
    Set(fn(&mut Options)),
    /// It takes a value.
    Value(fn(&mut Options, &str) -> Result<()>),
    /// It takes values separated by commas.
    List(fn(&mut Options, &str) -> Result<()>),
    /// It takes `true` or `false`.
    Switch(fn(&mut Options, bool)),
    /// It takes the names of files that hold more arguments.
    Include,
}

use Action::{Include, List, Set, Switch, Value};

/// Long name, short name, action, and the line in `--help`.
type Flag = (&'static str, &'static str, Action, &'static str);

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    ("compile", "c", Set(|o| o.goal = Goal::Object), "Compile each source to an object file"),
    ("device-c", "dc", Set(|o| (o.goal, o.relocatable) = (Goal::Object, true)), "Compile with relocatable device code"),
    ("device-w", "dw", Set(|o| (o.goal, o.relocatable) = (Goal::Object, false)), "Compile with whole-program device code"),
    ("device-link", "dlink", Set(|o| o.goal = Goal::DeviceLink), "Link relocatable device code into an object file"),
    ("ptx", "ptx", Set(|o| o.goal = Goal::Ptx), "Compile device code to PTX"),
    ("fatbin", "fatbin", Set(|o| o.goal = Goal::Fatbin("fatbin")), "Compile device code to a fat binary"),
    ("cubin", "cubin", Set(|o| o.goal = Goal::Fatbin("cubin")), "The same: the file holds PTX, which any driver loads"),
    ("preprocess", "E", Set(|o| o.goal = Goal::Preprocess), "Preprocess, for the device"),
    ("lib", "lib", Set(|o| o.goal = Goal::Archive), "Make a static library"),
    ("link", "link", Set(|o| o.goal = Goal::Link), "Compile and link (the default)"),
    ("shared", "shared", Set(|o| o.shared = true), "Link a shared library"),
    ("run", "run", Set(|o| o.goal = Goal::Run), "Link, then run the program"),
    ("run-args", "run-args", List(|o, v| push(&mut o.run_arguments, [v])), "Arguments for -run"),
    ("output-file", "o", Value(|o, v| set(&mut o.output, v)), "Name the output"),
    ("output-directory", "odir", Value(|o, v| set(&mut o.output_directory, v)), "Put outputs in this folder"),
    ("x", "x", Value(language), "Treat the sources as c, c++ or cu"),
    ("options-file", "optf", Include, "Read more arguments from a file, as does @FILE"),

    ("generate-dependencies", "M", Set(|o| dependencies_only(o, "-MD")), "Write a Make rule instead of compiling"),
    ("generate-nonsystem-dependencies", "MM", Set(|o| dependencies_only(o, "-MMD")), "The same, without system headers"),
    ("generate-dependencies-with-compile", "MD", Set(|o| o.dependencies.mode = Some("-MD")), "Write a Make rule while compiling"),
    ("generate-nonsystem-dependencies-with-compile", "MMD", Set(|o| o.dependencies.mode = Some("-MMD")), "The same, without system headers"),
    ("dependency-output", "MF", Value(|o, v| set(&mut o.dependencies.file, v)), "Name the rule's file"),
    ("dependency-target-name", "MT", Value(|o, v| set(&mut o.dependencies.target, v)), "Name the rule's target"),
    ("generate-dependency-targets", "MP", Set(|o| o.dependencies.phony = true), "Add an empty rule for each header"),

    ("define-macro", "D", List(|o, v| push(&mut o.preprocessor, ["-D", v])), "Define a macro"),
    ("undefine-macro", "U", List(|o, v| push(&mut o.preprocessor, ["-U", v])), "Undefine a macro"),
    ("include-path", "I", List(|o, v| push(&mut o.preprocessor, ["-I", v])), "Look for headers here"),
    ("system-include", "isystem", List(|o, v| push(&mut o.preprocessor, ["-isystem", v])), "Look for system headers here"),
    ("pre-include", "include", List(|o, v| push(&mut o.preprocessor, ["-include", v])), "Read this header first"),
    ("std", "std", Value(standard), "The C++ standard: c++11 to c++23 (default c++17)"),
    ("default-stream", "default-stream", Value(default_stream), "legacy or per-thread"),
    ("no-exceptions", "noeh", Set(|o| o.host.push("-fno-exceptions".into())), "Compile host code without exceptions"),
    ("ftemplate-depth", "ftemplate-depth", Value(|o, v| push(&mut o.host, [&format!("-ftemplate-depth={v}")])), "Limit the nesting of templates"),
    ("extended-lambda", "extended-lambda", Set(|o| o.extended_lambda = true), "Always on; defines __CUDACC_EXTENDED_LAMBDA__"),
    ("expt-extended-lambda", "expt-extended-lambda", Set(|o| o.extended_lambda = true), "The same"),
    ("expt-relaxed-constexpr", "expt-relaxed-constexpr", Set(|o| o.relaxed_constexpr = true), "Always on; defines __CUDACC_RELAXED_CONSTEXPR__"),

    ("gpu-architecture", "arch", Value(architecture), "sm_75 (the default) to sm_121, native, all or all-major"),
    ("gpu-code", "code", List(|_, v| v.parse::<Architecture>().map(drop)), "Checked; PTX is made for -arch"),
    ("generate-code", "gencode", Value(generate_code), "Add an architecture: arch=compute_90,code=sm_90"),
    ("only-for", "only-for", Value(|o, v| set(&mut o.only_for, v.parse::<Architecture>()?.number)), "Of the architectures asked for, compile only the one that this device would use"),
    ("relocatable-device-code", "rdc", Switch(|o, on| o.relocatable = on), "Let device code use that of other files"),
    ("optimize", "O", Value(|o, v| push(&mut o.host, [&format!("-O{}", one_of(v, &["0", "1", "2", "3", "4", "s", "g", "fast"])?)])), "Optimise host code; device code always is"),
    ("Ofast-compile", "Ofc", Value(fast_compile), "Compile device code sooner and optimise it less: 0, min, mid or max"),
    ("debug", "g", Set(|o| o.host.push("-g".into())), "Debug information for host code"),
    ("profile", "pg", Set(|o| o.host.push("-pg".into())), "Instrument host code for gprof"),
    ("device-debug", "G", Set(|o| o.device_debug = DeviceDebug::Full), "Debug information for device code, unoptimised"),
    ("dopt", "dopt", Value(|o, v| one_of(v, &["on"]).map(|_| o.optimise_when_debugging = true)), "With `on`, optimise despite -G"),
    ("generate-line-info", "lineinfo", Set(|o| o.device_debug = o.device_debug.max(DeviceDebug::Lines)), "Line numbers for device code"),
    ("use_fast_math", "use_fast_math", Set(|o| o.maths.fast = true), "Approximate functions, -ftz=true, -prec-div=false, -prec-sqrt=false"),
    ("ftz", "ftz", Switch(|o, on| o.maths.flush_to_zero = Some(on)), "Flush subnormal floats to zero"),
    ("prec-div", "prec-div", Switch(|o, on| o.maths.precise_division = Some(on)), "Round float division correctly"),
    ("prec-sqrt", "prec-sqrt", Switch(|o, on| o.maths.precise_square_root = Some(on)), "Round float square roots correctly"),
    ("fmad", "fmad", Switch(|o, on| o.maths.separate_rounding = !on), "Fuse multiplications with additions"),
    ("maxrregcount", "maxrregcount", Value(|o, v| set(&mut o.max_registers, number(v)?)), "Limit a kernel's registers on a GPU"),

    ("library", "l", List(|o, v| push(&mut o.libraries, [v])), "Link a library"),
    ("library-path", "L", List(|o, v| push(&mut o.library_paths, [v])), "Look for libraries here"),
    ("cudart", "cudart", Value(runtime), "Link the runtime static (the default), shared or none"),
    ("no-device-link", "nodlink", Set(|o| o.skip_device_link = true), "Do not link relocatable device code"),
    ("compiler-bindir", "ccbin", Value(|o, v| set(&mut o.host_compiler, v)), "The compiler for .c and .cpp files and for linking"),
    ("archiver-binary", "arbin", Value(|o, v| set(&mut o.archiver, v)), "The archiver for -lib"),
    ("compiler-options", "Xcompiler", List(|o, v| words(v).map(|words| o.host.extend(words))), "Flags for host code"),
    ("linker-options", "Xlinker", List(linker_options), "Flags for the linker"),
    ("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Set(|o| o.forward_to_compiler = true), "Treat unknown flags as -Xcompiler"),
    ("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Set(|o| o.forward_to_linker = true), "Treat unknown flags as -Xlinker"),
    ("forward-unknown-opts", "forward-unknown-opts", Set(|o| o.forward_to_compiler = true), "Treat unknown flags as -Xcompiler"),

    ("disable-warnings", "w", Set(|o| o.host.push("-w".into())), "Silence warnings"),
    ("Werror", "Werror", List(warnings_as_errors), "With all-warnings, reorder or deprecated-declarations, make those errors"),
    ("Wreorder", "Wreorder", Set(|o| o.host.push("-Wreorder".into())), "Warn of member initialisers out of order"),
    ("Wno-deprecated-declarations", "Wno-deprecated-declarations", Set(|o| o.host.push("-Wno-deprecated-declarations".into())), "Do not warn of deprecated names"),
    ("threads", "t", Value(|o, v| number(v).map(|count| o.threads = count as usize)), "Run at most this many jobs at once (default: one a core)"),
    ("verbose", "v", Set(|o| o.verbose = true), "Print each command"),
    ("dryrun", "dryrun", Set(|o| (o.verbose, o.dry_run) = (true, true)), "Print each command, and run none"),
    ("keep", "keep", Set(|o| o.keep = true), "Keep intermediate files"),
    ("save-temps", "save-temps", Set(|o| o.keep = true), "The same"),
    ("keep-dir", "keep-dir", Value(|o, v| set(&mut o.keep_directory, v)), "Keep them in this folder"),
    ("list-gpu-arch", "arch-ls", Set(|o| o.goal = Goal::List("compute")), "List the virtual architectures"),
    ("list-gpu-code", "code-ls", Set(|o| o.goal = Goal::List("sm")), "List the real architectures"),
    ("machine", "m", Value(|_, v| one_of(v, &["64"]).map(drop)), "Only 64"),
    ("version", "V", Set(|o| o.goal = Goal::Version), "Print the version"),
    ("help", "h", Set(|o| o.goal = Goal::Help), "Print this"),
];

/// Flags that steer tools which we do not have, or that change no result: `long/short`, or one name for both.
const IGNORED: &str = "m64 allow-unsupported-compiler objdir-as-tempdir/objtemp use-local-env dont-use-profile/noprof \
    dlink-time-opt/dlto lto gen-opt-lto no-host-device-initializer-list/nohdinitlist no-align-double restrict jobserver \
    no-host-device-move-forward/nohdmoveforward extra-device-vectorization keep-device-functions no-compress \
    source-in-ptx/src-in-ptx Wdefault-stream-launch Wmissing-launch-bounds Wext-lambda-captures-this \
    Wno-deprecated-gpu-targets resource-usage/res-usage extensible-whole-program/ewp display-error-number/err-no \
    no-display-error-number/no-err-no relocatable-ptx/reloc-ptx";

/// The same, for those that take a value.
const IGNORED_WITH_VALUE: &str = "ptxas-options/Xptxas nvlink-options/Xnvlink archive-options/Xarchive Xcudafe Xcicc \
    fatbin-options/Xfatbin cudadevrt libdevice-directory/ldir target-directory/target-dir optimization-info/opt-info \
    ftemplate-backtrace-limit static-global-template-stub device-entity-has-hidden-visibility \
    split-compile split-compile-extended diag-error diag-suppress diag-warn brief-diagnostics/brief-diag \
    jump-table-density/jtd device-stack-protector compress-mode frandom-seed entries/e";

/// Short flags whose value may follow with nothing between, as in `-O3`.
pub const JOINED: [&str; 9] = ["isystem", "D", "U", "I", "L", "l", "O", "o", "t"];

/// The action of a flag, spelled with its dashes and without a value.
pub fn find(spelling: &str) -> Option<Action> {
    let is = |long: &str, short: &str| {
        spelling.strip_prefix("--") == Some(long) || spelling.strip_prefix('-') == Some(short)
    };
    let among = |names: &str| {
        names
            .split_whitespace()
            .map(|name| name.split_once('/').unwrap_or((name, name)))
            .any(|(long, short)| is(long, short))
    };
    let known = FLAGS.iter().find(|(long, short, ..)| is(long, short)).map(|flag| flag.2);
    known.or(among(IGNORED).then_some(Set(|_| ()))).or(among(IGNORED_WITH_VALUE).then_some(Value(|_, _| Ok(()))))
}

/// The text of `--help`.
pub fn help() -> String {
    let mut text = "Usage: warpline cc [FLAG]... FILE...\n\nCompiles CUDA C++. The flags are nvcc's.\n\n".to_owned();
    for (long, short, action, meaning) in FLAGS {
        let value = match action {
            Set(_) => "",
            Value(_) => " VALUE",
            List(_) | Include => " VALUE,...",
            Switch(_) => " true|false",
        };
        text += &format!("  -{short}, --{long}{value}\n        {meaning}\n");
    }
    text + "\nnvcc's flags for its own tools, such as -Xptxas, are accepted and do nothing.\n"
}

fn push<const N: usize>(list: &mut Vec<String>, words: [&str; N]) -> Result<()> {
    list.extend(words.map(str::to_owned));
    Ok(())
}

fn set<T>(slot: &mut Option<T>, value: impl Into<T>) -> Result<()> {
    *slot = Some(value.into());
    Ok(())
}

fn number(value: &str) -> Result<u32> {
    value.parse().ok().with_context(|| format!("`{value}` is not a number"))
}

pub fn one_of<'a>(value: &'a str, choices: &[&str]) -> Result<&'a str> {
    ensure!(choices.contains(&value), "`{value}` is not one of {}", choices.join(", "));
    Ok(value)
}

/// Splits as the shell does to which nvcc hands its commands, but expands nothing.
pub fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).context("a quotation is not closed")
}

fn dependencies_only(options: &mut Options, mode: &'static str) {
    (options.goal, options.dependencies.mode) = (Goal::Dependencies, Some(mode));
}

fn language(options: &mut Options, name: &str) -> Result<()> {
    let language = match one_of(name, &["c", "c++", "cu"])? {
        "c" => Language::C,
        "c++" => Language::Cpp,
        _ => Language::Cuda,
    };
    set(&mut options.language, language)
}

fn standard(options: &mut Options, name: &str) -> Result<()> {
    let known = ["c++03", "c++11", "c++14", "c++17", "c++20", "c++23"];
    set(&mut options.standard, one_of(&name.replace("gnu", "c"), &known)?)
}

fn fast_compile(options: &mut Options, level: &str) -> Result<()> {
    options.effort = match one_of(level, &["0", "min", "mid", "max"])? {
        "0" => Effort::Full,
        "min" => Effort::OneAttempt,
        _ => Effort::Least,
    };
    Ok(())
}

fn default_stream(options: &mut Options, name: &str) -> Result<()> {
    match one_of(name, &["legacy", "null", "per-thread"])? {
        "per-thread" => push(&mut options.preprocessor, ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"]),
        _ => Ok(()),
    }
}

fn runtime(options: &mut Options, name: &str) -> Result<()> {
    options.runtime = match one_of(name, &["static", "shared", "none"])? {
        "static" => Runtime::Static,
        "shared" => Runtime::Shared,
        _ => Runtime::None,
    };
    Ok(())
}

fn architecture(options: &mut Options, name: &str) -> Result<()> {
    options.architecture = match name {
        // One generation's PTX runs on all of its members.
        "all" | "all-major" => [75, 80, 90, 100, 120].map(Architecture::plain).into(),
        "native" => vec![Architecture::plain((options.native.0)()?)],
        _ => vec![name.parse()?],
    };
    Ok(())
}

fn generate_code(options: &mut Options, specification: &str) -> Result<()> {
    let plain = specification.replace(['"', '\\', '[', ']'], "");
    let Some(name) = plain.split(',').find_map(|part| part.strip_prefix("arch=")) else {
        bail!("`{specification}` is not of the form arch=compute_90,code=sm_90");
    };
    options.generated.push(name.parse()?);
    Ok(())
}

fn linker_options(options: &mut Options, text: &str) -> Result<()> {
    options.inputs.extend(words(text)?.into_iter().map(Input::LinkerFlag));
    Ok(())
}

fn warnings_as_errors(options: &mut Options, kind: &str) -> Result<()> {
    let always_errors_or_absent =
        ["cross-execution-space-call", "default-stream-launch", "missing-launch-bounds", "ext-lambda-captures-this"];
    match kind {
        "all-warnings" => push(&mut options.host, ["-Werror"]),
        _ if always_errors_or_absent.contains(&kind) => Ok(()),
        _ if ["reorder", "deprecated-declarations"].contains(&kind) || options.forward_to_compiler => {
            push(&mut options.host, [&format!("-Werror={kind}")])
        }
        _ => bail!("`{kind}` is not a kind of warning; try all-warnings"),
    }
}
