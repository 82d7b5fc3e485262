//! Turns a program held in memory into files, and compiles them.

use std::collections::HashMap;
use std::ffi::CString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use warpline_cc::Toolkit;
use warpline_system::sync::Mutex;

use crate::options::Settings;

/// Where Clang believes the program's headers are. Their names are the user's text, so none becomes a real path.
const VIRTUAL_FOLDER: &str = "/nvrtc-headers/";

/// The variables that hold the addresses of name expressions are called this, with a number.
const NAME_HOLDER: &str = "__nvrtc_name_";

#[derive(Default)]
pub struct Sources {
    pub name: String,
    pub text: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
    pub name_expressions: Vec<String>,
}

pub struct Compiled {
    pub ptx: String,
    pub lowered_names: HashMap<String, CString>,
    pub for_real_device: bool,
    pub for_linking: bool,
}

/// Compiles a program. Warnings and errors go to `log`.
pub fn compile(sources: &Sources, settings: Settings, log: &mut String) -> Option<Compiled> {
    let messages = Mutex::new(String::new());
    let report = |text: &str| messages.lock().push_str(text);
    let compiled = run(sources, settings, &report).inspect_err(|error| report(&format!("{error:#}\n")));
    *log = messages.lock().replace(VIRTUAL_FOLDER, "");
    compiled.ok()
}

fn run(sources: &Sources, mut settings: Settings, report: &(dyn Fn(&str) + Sync)) -> Result<Compiled> {
    let toolkit = Toolkit::containing(&warpline_client::loader::own_file().context("libnvrtc cannot find itself")?)?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (main, overlay) = (folder.path().join("program.cu"), folder.path().join("headers.json"));
    fs::write(&main, main_file(sources, settings.default_device))?;
    fs::write(&overlay, write_headers(sources, folder.path())?)?;

    let flags = &mut settings.compiler.preprocessor;
    let overlay = overlay.to_string_lossy();
    flags.splice(0..0, ["-ivfsoverlay", &overlay, "-I", VIRTUAL_FOLDER].map(str::to_owned));
    let own_headers = toolkit.libraries().with_file_name("include/warpline/run_time");
    let (built_in, own_headers) = (own_headers.join("built_in.h"), own_headers.to_string_lossy());
    flags.splice(0..0, ["-isystem", &own_headers, "-include", &built_in.to_string_lossy()].map(str::to_owned));
    if settings.search_beside_source {
        let beside = Path::new(".").join(Path::new(&sources.name).parent().unwrap_or("".as_ref()));
        flags.extend(["-iquote".to_owned(), beside.to_string_lossy().into_owned()]);
    }
    let ptx = warpline_cc::compile_to_ptx(&toolkit, &settings.compiler, &main, report)?;
    let (ptx, lowered_names) = take_names(&ptx, &sources.name_expressions);
    Ok(Compiled { ptx, lowered_names, for_real_device: settings.for_real_device, for_linking: settings.for_linking })
}

fn main_file(sources: &Sources, default_device: bool) -> Vec<u8> {
    let pragma =
        |word| if default_device { format!("#pragma clang force_cuda_host_device {word}\n") } else { "".into() };
    let before = format!("{}#line 1 {}\n", pragma("begin"), quoted(&sources.name));
    let mut after = format!("\n\n{}#line 1 \"name expressions\"\n", pragma("end"));
    for (index, expression) in sources.name_expressions.iter().enumerate() {
        after += &format!("extern \"C\" {{ __device__ auto* {NAME_HOLDER}{index} = {expression}; }}\n");
    }
    let text = sources.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&sources.text);
    [before.as_bytes(), text, after.as_bytes()].concat()
}

/// Writes each header under a name of ours, and returns the overlay that gives it back its own.
fn write_headers(sources: &Sources, folder: &Path) -> Result<String> {
    let mut entries = Vec::new();
    for (index, (name, text)) in sources.headers.iter().enumerate() {
        let file = folder.join(format!("{index}.header"));
        fs::write(&file, text)?;
        let [name, file] = [Path::new(VIRTUAL_FOLDER).join(name), file].map(|path| quoted(&path.to_string_lossy()));
        entries.push(format!(r#"{{"type": "file", "name": {name}, "external-contents": {file}}}"#));
    }
    Ok(format!(r#"{{"version": 0, "use-external-names": false, "roots": [{}]}}"#, entries.join(",")))
}

/// A string literal that both C and JSON read.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
}

/// Reads each name expression's symbol from the initialiser of its holder, and removes the holders.
fn take_names(ptx: &str, expressions: &[String]) -> (String, HashMap<String, CString>) {
    let (mut rest, mut names) = (String::with_capacity(ptx.len()), HashMap::new());
    for line in ptx.split_inclusive('\n') {
        let holder = line.strip_prefix(".visible .global").and_then(|line| line.split_once(NAME_HOLDER));
        let Some((_, definition)) = holder else {
            rest += line;
            continue;
        };
        let found = definition.split_once(" = ").and_then(|(index, value)| {
            let symbol = value.trim_start_matches("generic(").split([')', ';']).next()?;
            Some((expressions.get(index.parse::<usize>().ok()?)?.clone(), CString::new(symbol).ok()?))
        });
        names.extend(found);
    }
    (rest, names)
}
