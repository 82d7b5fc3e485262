//! Joins separately compiled modules into one that stands alone.
//!
//! The result is text that NVIDIA's driver accepts too. It keeps every kernel and variable, the functions that they
//! reach, and line information. Each input's DWARF numbers files in its own way, so it is kept in a comment.

mod linker;
mod symbols;
mod text;

use rustc_hash::FxHashSet;

pub use self::linker::Linker;
use self::symbols::{Symbol, Symbols};
use self::text::{Rewriter, Rewritten};
use crate::ast::Space;
use crate::{Error, ItemKind, Module, is_provided};

/// What opens such a comment. The rest of it is a module.
pub(crate) const DEBUGGING: &str = "\n/* DWARF of a linked module\n";

/// Why modules cannot be linked. Inputs are numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// There are no inputs.
    #[error("there is no PTX to link")]
    Empty,
    /// An input is not well formed.
    #[error("{error}")]
    Syntax {
        /// Which input.
        input: usize,
        /// What is wrong with it.
        error: Error,
    },
    /// Two inputs define one name.
    #[error("multiple definitions of `{name}`")]
    Duplicate {
        /// The name.
        name: String,
        /// The inputs.
        inputs: [usize; 2],
    },
    /// Two inputs disagree on what a name is.
    #[error("`{name}` is declared in two different ways")]
    Mismatch {
        /// The name.
        name: String,
        /// The inputs.
        inputs: [usize; 2],
    },
    /// No input defines a name that is needed.
    #[error("undefined reference to `{name}` in `{user}`")]
    Undefined {
        /// The name.
        name: String,
        /// A function or variable that uses it.
        user: String,
        /// The input that holds the user.
        input: usize,
    },
}

impl LinkError {
    /// The inputs at fault.
    pub fn inputs(&self) -> &[usize] {
        match self {
            Self::Empty => &[],
            Self::Syntax { input, .. } | Self::Undefined { input, .. } => std::slice::from_ref(input),
            Self::Duplicate { inputs, .. } | Self::Mismatch { inputs, .. } => inputs,
        }
    }
}

/// Links modules into the text of one.
pub fn link(modules: &[&Module]) -> Result<String, LinkError> {
    let (major, minor) = modules.iter().map(|module| module.version()).max().ok_or(LinkError::Empty)?;
    let (number, suffix) = modules.iter().map(|module| module.architecture()).max().unwrap_or_default();
    let symbols = Symbols::new(modules)?;
    let mut rewriter = Rewriter::new(modules, &symbols);
    let kept = gather(&symbols, &mut rewriter)?;
    let used: FxHashSet<Symbol> = kept.iter().flat_map(|item| &item.uses).copied().collect();

    let mut out = format!(".version {major}.{minor}\n.target sm_{number}{suffix}\n.address_size 64\n");
    let (variables, functions): (Vec<_>, Vec<_>) = kept.iter().partition(|item| item.prototype.is_none());
    for function in functions.iter().filter(|function| used.contains(&function.symbol)) {
        out.extend(["\n", function.prototype.as_deref().unwrap_or_default(), ";\n"]);
    }
    for item in variables.iter().chain(functions.iter().filter(|function| symbols.item(function.symbol).defined)) {
        out.extend(["\n", &item.text, "\n"]);
    }
    for input in (0..modules.len()).filter(|&input| text::has_dwarf(modules[input])) {
        let debugging = rewriter.debugging(input).map_err(|error| LinkError::Syntax { input, error })?;
        out += &format!("{DEBUGGING}.version {major}.{minor}\n.target sm_{number}\n{debugging}*/\n");
    }
    out += &rewriter.line_information()?;
    Ok(out)
}

/// Rewrites the kernels, the variables and all that they use. Variables come after those that they point to.
fn gather(symbols: &Symbols<'_>, rewriter: &mut Rewriter<'_>) -> Result<Vec<Rewritten>, LinkError> {
    let (mut kept, mut seen, mut path) = (Vec::new(), FxHashSet::default(), Vec::<(Rewritten, usize)>::new());
    let is_variable = |symbol| matches!(symbols.item(symbol).kind, ItemKind::Variable(_));
    let mut roots: Vec<_> = symbols.roots().collect();
    roots.reverse();
    loop {
        let next = match path.last_mut() {
            Some((user, visited)) if let Some(&used) = user.uses.get(*visited) => {
                *visited += 1;
                let item = symbols.item(used);
                if !item.defined && item.kind != ItemKind::Variable(Space::Shared) && !is_provided(&item.name) {
                    let Symbol { input, .. } = user.symbol;
                    let (name, user) = (item.name.to_string(), symbols.item(user.symbol).name.to_string());
                    return Err(LinkError::Undefined { name, user, input });
                }
                // Functions have prototypes, so they can wait; following them now would upset the variables' order.
                if !is_variable(used) {
                    roots.push(used);
                    continue;
                }
                used
            }
            Some(_) => {
                kept.extend(path.pop().map(|(item, _)| item));
                continue;
            }
            None if let Some(root) = roots.pop() => root,
            None => return Ok(kept),
        };
        if seen.insert(next) {
            path.push((rewriter.item(next).map_err(|error| LinkError::Syntax { input: next.input, error })?, 0));
        }
    }
}
