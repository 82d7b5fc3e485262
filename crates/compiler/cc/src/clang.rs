//! Clang's command lines for CUDA sources.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::options::DeviceDebug;
use crate::session::{Session, Unit};
use crate::{Architecture, CUDA_VERSION, dialect, link};

/// Which half of a source is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Device(Architecture),
}

impl Side {
    /// What tells its intermediate files apart.
    pub fn name(self) -> String {
        match self {
            Self::Host => "host".into(),
            Self::Device(architecture) => architecture.to_string(),
        }
    }
}

/// What nvcc allows, and what Clang objects to only once macros have been expanded.
const SILENCED: &str = "unknown-warning-option unused-command-line-argument ignored-optimization-argument \
    unknown-cuda-version unknown-pragmas pass-failed gnu-line-marker c++11-narrowing register invalid-constexpr \
    missing-template-arg-list-after-template-kw vla-cxx-extension cuda-compat reserved-user-defined-literal \
    parentheses-equality tautological-compare constant-logical-operand self-assign unused-value macro-redefined \
    builtin-macro-redefined deprecated-literal-operator null-conversion duplicate-decl-specifier \
    ignored-attributes unknown-attributes override-module c++17-extensions unneeded-internal-declaration";

/// GCC's flags that Clang lacks, or whose output GCC's linker could not read.
const GCC_ONLY: &str = "-flto -fno-fat-lto-objects -ffat-lto-objects -fuse-linker-plugin -fno-gnu-unique -fconcepts \
    -ftrack-macro-expansion -fno-var-tracking -fvar-tracking -fno-tree- -ftree- -fno-aggressive-loop-optimizations \
    -fno-lifetime-dse -fopt-info -fcx-fortran-rules -fdiagnostics-all-candidates -fext-numeric-literals";

/// Host flags for the preprocessor, which must not act twice.
const PREPROCESSOR: &str = "-D -U -I -isystem -iquote -idirafter -include -imacros -Wp,";

/// Other host flags that change what the source means, and so apply to the device side too.
const SEMANTIC: &str = "-std= -stdlib= --sysroot --gcc- -m -pthread -fopenmp \
    -fexceptions -fno-exceptions -frtti -fno-rtti -fsigned-char -funsigned-char -fshort- -fms-extensions -fwrapv \
    -fno-strict-aliasing -ftemplate- -fconstexpr- -fbracket-depth -ffile-prefix-map -fdebug-prefix-map -fmacro-prefix-map";

/// Programs are for the platform that this compiler runs on, whatever Clang itself was built for.
const SYSTEM: &str = if cfg!(windows) { "w64-mingw32" } else { "linux-gnu" };

/// Mending one error can uncover another.
const REPAIR_ROUNDS: usize = 4;

fn starts_with_any(flag: &str, prefixes: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| flag.starts_with(prefix))
}

/// Clang, with the host flags that apply to one side, in preprocessing or after it.
pub fn command(session: &Session, side: Side, preprocessing: bool) -> Command {
    let mut command = Command::new(session.toolkit.clang());
    command.arg(format!("--target={}-{SYSTEM}", std::env::consts::ARCH));
    if std::io::stderr().is_terminal() && !session.options.run_time {
        command.arg("-fcolor-diagnostics");
    }
    // Host code was tested with GCC, and Clang draws conclusions from signed overflow where GCC does not.
    command.args((side == Side::Host).then_some("-fwrapv"));
    let mut applies = false;
    for flag in session.options.host.iter().filter(|flag| !starts_with_any(flag, GCC_ONLY)) {
        // A word without a dash is the value of the flag before it.
        if flag.starts_with('-') {
            applies = if starts_with_any(flag, PREPROCESSOR) {
                preprocessing
            } else {
                side == Side::Host || starts_with_any(flag, SEMANTIC)
            };
        }
        command.args(applies.then_some(flag));
    }
    command.args(SILENCED.split_whitespace().map(|warning| format!("-Wno-{warning}")));
    command
}

impl Unit<'_> {
    /// A name for this compilation that no other in the same program has. It is the same on both sides.
    pub fn identity(&self) -> String {
        let options = self.session.options;
        let mut hasher = DefaultHasher::new();
        (std::path::absolute(self.source).ok(), &options.output, &options.preprocessor).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    fn cuda(&self, side: Side, preprocessing: bool) -> Command {
        let options = self.session.options;
        let mut command = command(self.session, side, preprocessing);
        let standard = options.standard.as_deref().map(|standard| standard.replace("c++03", "c++11"));
        if standard.is_some() || !options.host.iter().any(|flag| flag.starts_with("-std=")) {
            command.arg(format!("-std={}", standard.as_deref().unwrap_or("gnu++17")));
        }
        let architecture = match side {
            Side::Host => options.architectures()[0],
            Side::Device(architecture) => architecture,
        };
        let (major, minor) = architecture.ptx_version();
        // Clang must not find a toolkit of NVIDIA's. The version selects today's launch protocol.
        command
            .args(["-nocudainc", "-nocudalib", "--cuda-path=/dev/null", "--no-offload-new-driver"])
            .args(["-Xclang", "-target-sdk-version=12.8", "-Xclang", "-fcuda-allow-variadic-functions"])
            .args([format!("--cuda-gpu-arch={architecture}"), format!("--cuda-feature=+ptx{major}{minor}")])
            .arg(format!("-cuid={}", self.identity()))
            .args(options.relocatable.then_some("-fgpu-rdc"));
        command.arg(if side == Side::Host { "--cuda-host-only" } else { "--cuda-device-only" });
        command
    }

    /// The command that preprocesses one side into `output`.
    pub fn preprocessor(&self, side: Side, output: &Path) -> Command {
        let Session { options, toolkit, .. } = self.session;
        let mut command = self.cuda(side, true);
        let [major, minor, build] = CUDA_VERSION;
        let architectures: Vec<_> =
            options.architectures().iter().map(|target| format!("{}0", target.number)).collect();
        let macros = [
            (true, "__CUDACC__"),
            (!options.run_time, "__NVCC__"),
            (options.run_time, "__CUDACC_RTC__"),
            (options.relocatable, "__CUDACC_RDC__"),
            (options.device_debug == DeviceDebug::Full, "__CUDACC_DEBUG__"),
            (options.extended_lambda, "__CUDACC_EXTENDED_LAMBDA__"),
            (options.relaxed_constexpr, "__CUDACC_RELAXED_CONSTEXPR__"),
            (options.maths.fast, "__WARPLINE_FAST_MATH__"),
            (true, "__WARPLINE__"),
            (true, &format!("__CUDACC_VER_MAJOR__={major}")),
            (true, &format!("__CUDACC_VER_MINOR__={minor}")),
            (true, &format!("__CUDACC_VER_BUILD__={build}")),
            (true, &format!("__CUDA_ARCH_LIST__={}", architectures.join(","))),
        ];
        command.args(macros.iter().filter(|(defined, _)| *defined).map(|(_, definition)| format!("-D{definition}")));
        if let Side::Device(Architecture { number, suffix: Some(suffix) }) = side {
            command.arg(format!("-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0"));
            command.args((suffix == 'a').then(|| format!("-D__CUDA_ARCH_SPECIFIC__={number}0")));
        }
        let gcc = self.session.gcc_folder.get_or_init(|| link::gcc_folder(options));
        command
            .args(gcc.iter().map(|folder| format!("--gcc-install-dir={}", folder.display())))
            .args(options.run_time.then_some("-nostdinc"))
            .arg("-I")
            .arg(toolkit.path("include/warpline/shims"))
            .arg("-include")
            .arg(toolkit.path("include/cuda_runtime.h"))
            .args(&options.preprocessor)
            .args(self.session.system_includes())
            .args(["-E", "-x", "cuda"])
            .args([self.source, Path::new("-o"), output]);
        command
    }

    /// Preprocesses one side and translates its dialect. Returns the file and its text.
    pub fn prepare(&self, side: Side, warn: bool) -> Result<(PathBuf, Vec<u8>)> {
        let file = self.scratch(format!("{}.ii", side.name()));
        let mut command = self.preprocessor(side, &file);
        command.arg("-dD").args((!warn).then_some("-w"));
        self.session.run(command.args(self.dependency_flags(side)))?;
        let text = dialect::translate(&self.session.read(&file)?, side == Side::Host);
        self.session.write(&file, &text)?;
        Ok((file, text))
    }

    /// Runs a command from [`Unit::compiler`], mending its `input` if that helps, and returns its `output`.
    pub fn compile(&self, command: &mut Command, input: &Path, output: &Path) -> Result<String> {
        let session = self.session;
        let mut locate = Command::new(command.get_program());
        locate.args(command.get_args()).args([
            "-w",
            "-ferror-limit=0",
            "-fno-color-diagnostics",
            "-fno-caret-diagnostics",
        ]);
        locate.args(["-Xclang", "-fno-diagnostics-use-presumed-location"]);

        let mut result = session.run(command);
        for _ in 0..REPAIR_ROUNDS {
            if !result.as_ref().is_err_and(|error| dialect::may_repair(&error.to_string())) {
                break;
            }
            let errors = session.run(&mut locate).err().map(|error| error.to_string()).unwrap_or_default();
            let Some(mended) = dialect::repair(&session.read(input)?, &errors) else { break };
            session.write(input, mended)?;
            result = session.run(command);
        }
        result.and_then(|()| session.read_text(output))
    }

    /// The command that compiles a file from [`Unit::prepare`] to LLVM IR, given `-emit-llvm`.
    pub fn compiler(&self, side: Side, input: &Path, output: &Path) -> Command {
        let mut command = self.cuda(side, false);
        // Clang takes no preprocessed CUDA, but with no macros defined a second preprocessing changes nothing.
        command
            .args(["-S", "-undef", "-nostdinc", "-include"])
            .arg(self.session.toolkit.path("include/warpline/qualifiers.h"))
            // Debugging information would put a relative name in the scratch folder.
            .args(["-Xclang", "-main-file-name", "-Xclang"])
            .arg(std::path::absolute(self.source).unwrap_or_else(|_| self.source.into()))
            .args(["-x", "cuda"])
            .args([input, Path::new("-o"), output]);
        command
    }
}

impl Session<'_> {
    /// The flags that put the toolkit's headers on the path, after the user's.
    pub fn system_includes(&self) -> Vec<PathBuf> {
        ["include", "include/cccl"].iter().flat_map(|folder| ["-isystem".into(), self.toolkit.path(folder)]).collect()
    }
}
