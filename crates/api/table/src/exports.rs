//! Generates a library's C entry points from the table and from the functions that its crate defines.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::model::{ABI_12, Function, Library, Name, Signature, Type};
use crate::{emit, families, rust};

/// How a crate implements a function.
pub enum Implementation {
    /// By the Rust function with this path.
    Function(String),
    /// By this driver function, which takes the same arguments.
    Forwarded { target: String, needs_context: bool },
}

pub struct Implementations<'a> {
    library: &'a Library,
    by_symbol: HashMap<Name, Implementation>,
}

impl<'a> Implementations<'a> {
    /// Finds the public functions that are named as C symbols, and the entries of `forwarded.txt`.
    pub fn find(library: &'a Library, sources: &Path) -> Self {
        let mut found = Self { library, by_symbol: HashMap::new() };
        found.search(sources, "crate");
        found
    }

    fn search(&mut self, folder: &Path, module: &str) {
        for entry in fs::read_dir(folder).expect("the crate has sources") {
            let path = entry.expect("sources are readable").path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let inner = if stem == "mod" || stem == "lib" { module.to_owned() } else { format!("{module}::{stem}") };
            if path.is_dir() {
                self.search(&path, &inner);
                continue;
            }
            let text = fs::read_to_string(&path).unwrap_or_default();
            if path.ends_with("forwarded.txt") {
                for (name, target) in text.lines().filter_map(|line| line.split_once(" = ")) {
                    let bare = target.strip_suffix(" without a context");
                    let (target, needs_context) = (bare.unwrap_or(target).to_owned(), bare.is_none());
                    self.add(name, Implementation::Forwarded { target, needs_context });
                }
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.read(&text, &inner);
            }
        }
    }

    fn read(&mut self, source: &str, module: &str) {
        let mut symbols = Vec::new();
        for line in source.lines() {
            if let Some(list) = line.strip_prefix("/// Exported as ") {
                let names: Vec<_> = list.split('`').skip(1).step_by(2).flat_map(families::names).collect();
                for (name, _) in &names {
                    let is_named = |function: &&Function| function.base_name().trim_end_matches("_64") == name;
                    let count = symbols.len();
                    symbols.extend(self.library.functions().filter(is_named).map(|function| function.symbol));
                    assert!(symbols.len() > count, "the table has no `fn {name}`");
                }
            } else if let Some(name) = public_function(line) {
                let own = name.contains(|letter: char| letter.is_ascii_uppercase()).then_some(name);
                for symbol in std::mem::take(&mut symbols).into_iter().chain(own) {
                    self.add(symbol, Implementation::Function(format!("{module}::{name}")));
                }
            }
        }
    }

    fn add(&mut self, name: &str, implementation: Implementation) {
        let function =
            self.library.functions().find(|function| function.symbol == name && function.signature.is_some());
        let function = function.unwrap_or_else(|| panic!("the table has no `fn {name}`: does it lack a `_v2`?"));
        assert!(self.by_symbol.insert(function.symbol, implementation).is_none(), "{name} is implemented twice");
    }

    /// A function's own implementation, or that of a later version with the same parameters.
    pub fn of(&self, function: &Function) -> Option<&Implementation> {
        self.library.stand_ins(function).find_map(|other| self.by_symbol.get(other.symbol))
    }
}

/// The name of the top-level public function that this line starts.
fn public_function(line: &str) -> Option<&str> {
    let (qualifiers, rest) = line.strip_prefix("pub")?.split_once(" fn ")?;
    let name = rest.split(['(', '<']).next()?;
    (!qualifiers.contains("extern")).then_some(name)
}

pub fn generate(library: &Library, implementations: &Implementations) -> String {
    let mut text =
        "#[allow(non_snake_case, unused_unsafe, unused_imports, dead_code, clippy::all, clippy::restriction)]
mod exports {
use std::ffi::{c_char, c_void};
use warpline_abi::*;
use crate::Library as L;
"
        .to_owned();
    for function in library.functions() {
        if let Some(successor) = function.successor.and_then(|symbol| library.function(symbol)) {
            text += &calls_of_successor(library, function, successor, implementations.of(successor).is_some());
            continue;
        }
        for symbol in function.symbols() {
            text += &match implementations.of(function).zip(function.signature.as_ref()) {
                Some((implementation, signature)) => entry(library, function, signature, &symbol, implementation),
                None => format!(
                    "#[unsafe(no_mangle)] pub extern \"C\" fn {symbol}() -> {} {{ unsupported::<L>(\"{}\") }}\n",
                    library.status,
                    function.symbol.trim_end_matches(ABI_12)
                ),
            };
        }
    }
    text + &entry_points(library.functions()) + "}\n"
}

/// The entry points of a function that CUDA 12 had under another name, or with fewer parameters.
fn calls_of_successor(library: &Library, former: &Function, successor: &Function, is_implemented: bool) -> String {
    let [own, full] = [former, successor].map(|it| it.signature.as_ref().expect("a `former` names a `fn`"));
    let arguments = full.parameters.iter().filter(|_| is_implemented).map(|wanted| {
        let is_given = own.parameters.iter().any(|given| given.name == wanted.name);
        if is_given { rust::identifier(wanted.name) } else { "std::ptr::null_mut()".to_owned() }
    });
    let (arguments, mut text) = (arguments.collect::<Vec<_>>().join(", "), String::new());
    for (symbol, target) in former.symbols().zip(successor.symbols()) {
        let head = format!("fn {symbol}({}) -> {}", rust::parameters(own), rust::result(own, library.status));
        emit!(text, "#[unsafe(no_mangle)] #[allow(unused_variables)]");
        emit!(text, "pub unsafe extern \"C\" {head} {{ unsafe {{ {target}({arguments}) }} }}");
    }
    text
}

/// The table in which `cuGetProcAddress` finds these functions.
pub fn entry_points<'a>(functions: impl Iterator<Item = &'a Function>) -> String {
    let mut text = "pub static ENTRY_POINTS: &[EntryPoint] = &[\n".to_owned();
    let mut listed: Vec<_> = functions.filter_map(|function| Some((function, function.since?))).collect();
    listed.sort_by_key(|(function, since)| (function.base_name(), *since));
    for (function, since) in listed {
        let (name, legacy) = (function.base_name(), function.symbol);
        let per_thread = function.per_thread_symbol().unwrap_or_else(|| legacy.to_owned());
        emit!(
            text,
            "EntryPoint {{ name: \"{name}\", since: {since}, legacy: {legacy} as _, per_thread: {per_thread} as _ }},"
        );
    }
    text + "];\n"
}

fn entry(library: &Library, function: &Function, signature: &Signature, symbol: &str, how: &Implementation) -> String {
    let per_thread = symbol != function.symbol;
    let mut arguments = Vec::new();
    for parameter in &signature.parameters {
        let name = rust::identifier(parameter.name);
        arguments.push(if per_thread && parameter.ty.is_stream() {
            format!("{name}.or(CU_STREAM_PER_THREAD)")
        } else {
            name
        });
    }
    if function.per_thread_suffix.is_some() && !signature.types().any(|ty| ty.is_stream()) {
        arguments.push(if per_thread { "CU_STREAM_PER_THREAD" } else { "CUstream(0)" }.to_owned());
    }
    let list = |before: &str, after: &str| {
        arguments.iter().map(|argument| format!("{before}{argument}{after}")).collect::<Vec<_>>().join(", ")
    };
    let name = function.symbol;
    let body = match how {
        Implementation::Function(path) if signature.returns.is_some() => {
            format!("contain(|| unsafe {{ {path}({}) }})", list("", ""))
        }
        Implementation::Function(path) => {
            format!("run::<L>(\"{name}\", &|| unsafe {{ {path}({}) }})", list("Decode::<_, L>::decode(", ")?"))
        }
        Implementation::Forwarded { target, needs_context } => format!(
            "{} run::<L>(\"{name}\", &|| unsafe {{ crate::context::{}()?; Ok(warpline_client::sys::{target}({})?) }})",
            layout_checks(signature, target),
            if *needs_context { "activate" } else { "initialise" },
            list("std::mem::transmute(", ")")
        ),
    };
    let (parameters, result) = (rust::parameters(signature), rust::result(signature, library.status));
    format!("#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {symbol}({parameters}) -> {result} {{ {body} }}\n")
}

/// Makes the compiler confirm that what a forwarded pointer points to has the size that the driver expects.
fn layout_checks(signature: &Signature, target: &str) -> String {
    static DRIVER: LazyLock<Library> = LazyLock::new(|| crate::library("driver"));
    let mut candidates = DRIVER.functions().filter(|function| function.declared && function.symbol.starts_with(target));
    let found = candidates.find(|function| DRIVER.c_name(function) == target);
    let expected = found.and_then(|function| function.signature.as_ref());
    let expected = expected.unwrap_or_else(|| panic!("the driver has no function {target}"));
    let mut checks = String::new();
    for pair in signature.types().zip(expected.types()) {
        if let (Type::Pointer { to: ours, .. }, Type::Pointer { to: theirs, .. }) = pair
            && ours != theirs
            && **ours != Type::Named("void")
        {
            emit!(checks, "const {{ assert!(size_of::<{}>() == size_of::<{}>()) }};", rust::ty(ours), rust::ty(theirs));
        }
    }
    checks
}
