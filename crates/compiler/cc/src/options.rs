//! What a command line asks for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::Architecture;
use crate::flags::{self, Action};

/// How deeply files of arguments may name one another, and how many may be read in all.
const MAX_NESTING: usize = 16;
const MAX_FILES: usize = 1024;

/// The last step to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    Help,
    Version,
    /// List the architectures with this prefix.
    List(&'static str),
    Preprocess,
    Dependencies,
    Ptx,
    /// A fat binary with this extension.
    Fatbin(&'static str),
    Object,
    DeviceLink,
    Archive,
    #[default]
    Link,
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Cuda,
}

/// Files and linker flags share a list, as their order matters to flags like `--whole-archive`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    File(PathBuf),
    LinkerFlag(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceDebug {
    #[default]
    None,
    Lines,
    Full,
}

/// How much time goes into optimising device code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    #[default]
    Full,
    /// No second attempt to move arrays into registers.
    OneAttempt,
    /// Cheap optimisations alone, and little unrolling even where a pragma asks for more.
    Least,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Runtime {
    #[default]
    Static,
    Shared,
    None,
}

/// The floating-point flags. What is `None` follows `fast`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Maths {
    pub fast: bool,
    pub flush_to_zero: Option<bool>,
    pub precise_division: Option<bool>,
    pub precise_square_root: Option<bool>,
    pub separate_rounding: bool,
}

/// The Make rule to write.
#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    /// `-MD` or `-MMD`, if one is wanted.
    pub mode: Option<&'static str>,
    pub file: Option<PathBuf>,
    pub target: Option<String>,
    pub phony: bool,
}

/// Asks the device for its architecture, for `-arch=native`.
#[derive(Clone, Copy, Debug)]
pub struct Native(pub fn() -> Result<u32>);

impl Default for Native {
    fn default() -> Self {
        Self(|| bail!("there is no device to ask"))
    }
}

/// A parsed command line.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Compile as NVRTC does: with `__CUDACC_RTC__`, and without the system's headers.
    pub run_time: bool,

    pub(crate) goal: Goal,
    pub(crate) inputs: Vec<Input>,
    pub(crate) language: Option<Language>,
    pub(crate) output: Option<PathBuf>,
    pub(crate) output_directory: Option<PathBuf>,
    pub(crate) dependencies: Dependencies,

    pub preprocessor: Vec<String>,
    pub(crate) standard: Option<String>,
    pub(crate) extended_lambda: bool,
    pub(crate) relaxed_constexpr: bool,
    /// Flags for host code, in GCC's spelling.
    pub(crate) host: Vec<String>,
    pub(crate) host_compiler: Option<PathBuf>,

    /// From `-arch`, of which the last counts.
    pub(crate) architecture: Vec<Architecture>,
    /// From `-gencode`, which adds up.
    pub(crate) generated: Vec<Architecture>,
    pub(crate) only_for: Option<u32>,
    pub(crate) native: Native,
    pub(crate) relocatable: bool,
    pub(crate) device_debug: DeviceDebug,
    pub(crate) optimise_when_debugging: bool,
    pub(crate) effort: Effort,
    pub(crate) maths: Maths,
    pub(crate) max_registers: Option<u32>,

    pub(crate) shared: bool,
    pub(crate) runtime: Runtime,
    pub(crate) skip_device_link: bool,
    pub(crate) libraries: Vec<String>,
    pub(crate) library_paths: Vec<String>,
    pub(crate) archiver: Option<PathBuf>,
    pub(crate) run_arguments: Vec<String>,

    pub(crate) forward_to_compiler: bool,
    pub(crate) forward_to_linker: bool,
    pub(crate) threads: usize,
    pub(crate) verbose: bool,
    pub(crate) dry_run: bool,
    pub(crate) keep: bool,
    pub(crate) keep_directory: Option<PathBuf>,
}

impl Options {
    /// Parses nvcc's arguments.
    pub fn parse(arguments: &[String]) -> Result<Self> {
        Self::default().with(arguments)
    }

    /// Parses them between those of `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`. `native` gives the architecture of
    /// the device, and is called only for `-arch=native`.
    pub fn from_command_line(arguments: &[String], native: fn() -> Result<u32>) -> Result<Self> {
        let variable = |name| flags::words(&std::env::var(name).unwrap_or_default()).context(name);
        let options = Self {
            native: Native(native),
            host_compiler: std::env::var_os("NVCC_CCBIN").map(Into::into),
            ..Self::default()
        };
        options.with(&[&variable("NVCC_PREPEND_FLAGS")?, arguments, &variable("NVCC_APPEND_FLAGS")?].concat())
    }

    fn with(self, arguments: &[String]) -> Result<Self> {
        let mut parser = Parser { options: self, unknown: Vec::new(), files_read: 0 };
        parser.parse(arguments, 0)?;
        let Parser { mut options, unknown, .. } = parser;
        // The flag that allows forwarding may come after the flags that it applies to.
        for (position, flag) in unknown.into_iter().rev() {
            if options.forward_to_compiler && !flag.starts_with("-Wl,") {
                options.host.insert(0, flag);
            } else if options.forward_to_compiler || options.forward_to_linker {
                let words = flag.strip_prefix("-Wl,").unwrap_or(&flag).split(',');
                options.inputs.splice(position..position, words.map(|word| Input::LinkerFlag(word.into())));
            } else {
                bail!("unknown flag `{flag}`; if it is for the host compiler, write `-Xcompiler {flag}`");
            }
        }
        Ok(options)
    }

    /// The architectures to compile for, in ascending order.
    pub fn architectures(&self) -> Vec<Architecture> {
        let mut all = [&self.architecture[..], &self.generated].concat();
        all.sort();
        all.dedup();
        let best = self.only_for.and_then(|device| all.iter().rfind(|architecture| architecture.runs_on(device)));
        match best {
            Some(&best) => vec![best],
            None if all.is_empty() => vec![Architecture::DEFAULT],
            None => all,
        }
    }

    /// The language of an input, or `None` if it is for the linker.
    pub(crate) fn language_of(&self, file: &Path) -> Result<Option<Language>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let by_name = match extension.to_ascii_lowercase().as_str() {
            "o" | "obj" | "a" | "lib" | "so" | "lo" => return Ok(None),
            _ if name.contains(".so.") => return Ok(None),
            "cu" => Some(Language::Cuda),
            "c" if extension == "c" => Some(Language::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Language::Cpp),
            _ => None,
        };
        let unknown = || format!("cannot tell what kind of file {} is; name its language with -x cu", file.display());
        self.language.or(by_name).with_context(unknown).map(Some)
    }
}

struct Parser {
    options: Options,
    /// Each unknown flag, after how many inputs it came.
    unknown: Vec<(usize, String)>,
    files_read: usize,
}

impl Parser {
    fn parse(&mut self, arguments: &[String], depth: usize) -> Result<()> {
        let mut rest = arguments.iter().map(String::as_str).peekable();
        while let Some(argument) = rest.next() {
            if let Some(file) = argument.strip_prefix('@') {
                self.include(file, depth)?;
            } else if !argument.starts_with('-') {
                self.options.inputs.extend((!argument.is_empty()).then(|| Input::File(argument.into())));
            } else if argument == "-Werror"
                && rest.peek().is_none_or(|next| next.starts_with('-') || next.contains('.'))
            {
                // Not nvcc's flag, which takes a kind, but GCC's.
                self.unknown.push((self.options.inputs.len(), argument.to_owned()));
            } else if let Some((name, action, attached)) = recognise(argument) {
                let value = match (action, attached) {
                    (Action::Set(_), _) => "",
                    (_, Some(value)) => value,
                    (_, None) => rest.next().with_context(|| format!("{name} needs a value"))?,
                };
                match action {
                    Action::Include => split_list(value).iter().try_for_each(|file| self.include(file, depth))?,
                    _ => apply(&mut self.options, action, value).with_context(|| name.to_owned())?,
                }
            } else {
                self.unknown.push((self.options.inputs.len(), argument.to_owned()));
            }
        }
        Ok(())
    }

    fn include(&mut self, file: &str, depth: usize) -> Result<()> {
        self.files_read += 1;
        ensure!(depth < MAX_NESTING, "{file}: files of arguments are nested more than {MAX_NESTING} deep");
        ensure!(self.files_read <= MAX_FILES, "{file}: more than {MAX_FILES} files of arguments");
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read arguments from {file}"))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        self.parse(&flags::words(&text).with_context(|| file.to_owned())?, depth + 1)
    }
}

/// Splits an argument into a flag's spelling, its action, and the value if that is attached.
fn recognise(argument: &str) -> Option<(&str, Action, Option<&str>)> {
    let (name, value) = argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
    if let Some(action) = flags::find(name) {
        return (value.is_none() || !matches!(action, Action::Set(_))).then_some((name, action, value));
    }
    let short = flags::JOINED.iter().find(|short| argument[1..].starts_with(**short))?;
    let (name, value) = argument.split_at(1 + short.len());
    Some((name, flags::find(name)?, Some(value)))
}

fn apply(options: &mut Options, action: Action, value: &str) -> Result<()> {
    match action {
        Action::Set(set) => set(options),
        Action::Value(set) => set(options, value)?,
        Action::List(add) => split_list(value).iter().try_for_each(|item| add(options, item))?,
        Action::Switch(set) => {
            set(options, matches!(flags::one_of(value, &["true", "false", "1", "0"])?, "true" | "1"))
        }
        Action::Include => unreachable!("the parser reads files"),
    }
    Ok(())
}

/// Splits at commas, except those after a backslash or inside quotation marks or parentheses.
fn split_list(list: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let (mut quoted, mut depth) = (false, 0_usize);
    for character in list.chars() {
        match character {
            ',' if item.ends_with('\\') => drop(item.pop()),
            ',' if !quoted && depth == 0 => {
                items.push(std::mem::take(&mut item));
                continue;
            }
            '"' => quoted = !quoted,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        item.push(character);
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(&flags::words(line)?)
    }

    fn architectures(line: &str) -> String {
        parse(line).unwrap().architectures().iter().map(|architecture| format!("{architecture} ")).collect()
    }

    #[test]
    fn values_attach_in_every_way() {
        let options =
            parse(r#"-DA=1,B -D C '-DD=f(1,2)' '-DE=1\,2' '-DF="x,y"' -I=i --include-path j -isystem=k"#).unwrap();
        let expected = r#"-D A=1 -D B -D C -D D=f(1,2) -D E=1,2 -D F="x,y" -I i -I j -isystem k"#;
        assert_eq!(options.preprocessor.join(" "), expected);
        let options = parse("-O3 -Xcompiler -Wall,-fPIC -Xcompiler '-a -b' -lineinfo -lm").unwrap();
        assert_eq!(options.host, ["-O3", "-Wall", "-fPIC", "-a", "-b"]);
        assert_eq!(options.libraries, ["m"]);
    }

    #[test]
    fn architectures_add_up() {
        assert_eq!(architectures(""), "sm_75 ");
        assert_eq!(architectures("-arch sm_80 -arch=compute_90a"), "sm_90a ");
        let many = "--generate-code=arch=compute_120,code=[compute_120,sm_120] -gencode arch=compute_90a,code=sm_90a -arch=sm_80";
        assert_eq!(architectures(many), "sm_80 sm_90a sm_120 ");
        assert_eq!(architectures(&format!("{many} --only-for=sm_90")), "sm_90a ");
        assert_eq!(architectures(&format!("{many} --only-for=sm_100")), "sm_80 ");
    }

    #[test]
    fn unknown_flags_are_forwarded_in_place_on_request() {
        let options = parse("-Wall -Werror a.o -Wl,--whole-archive,-x b.a -forward-unknown-to-host-compiler").unwrap();
        assert_eq!(options.host, ["-Wall", "-Werror"]);
        let flag = |text: &str| Input::LinkerFlag(text.into());
        assert_eq!(
            options.inputs,
            [Input::File("a.o".into()), flag("--whole-archive"), flag("-x"), Input::File("b.a".into())]
        );
    }

    #[test]
    fn mistakes_name_the_flag() {
        for (line, message) in [
            ("-Wall", "unknown flag `-Wall`"),
            ("-o", "-o needs a value"),
            ("-arch=sm_91", "-arch: `sm_91` is not an architecture"),
            ("-arch=sm_80a", "-arch: `sm_80a` is not an architecture"),
            ("-rdc=yes", "-rdc: `yes` is not one of true, false"),
            ("-std=c++19", "-std: `c++19` is not one of"),
            ("-gencode sm_90", "-gencode: `sm_90` is not of the form"),
            ("-maxrregcount=many", "-maxrregcount: `many` is not a number"),
            ("-Xcompiler \"'-a\"", "-Xcompiler: a quotation is not closed"),
            ("@absent", "cannot read arguments from absent"),
        ] {
            let error = format!("{:#}", parse(line).unwrap_err());
            assert!(error.starts_with(message), "{line}: {error}");
        }
    }
}
