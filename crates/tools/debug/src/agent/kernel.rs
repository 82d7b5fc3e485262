//! What each of a kernel's probes means in the source, and which of them breakpoints are at.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpline_ir::Op;
use warpline_lower::{self as lower, Array, Note, Probe, Routine};
use warpline_ptx::Module;
use warpline_system::sync::Mutex;

use crate::protocol::{Place, Target, Trigger};
use crate::symbols::{Symbols, is_called, source_name};

/// A place where a thread can stand.
pub struct Mark {
    pub ptx_line: u32,
    /// The function that it is in, and then each that is inlined there.
    pub levels: Vec<Level>,
    /// Whether it is the very start of its function, before the arguments are in place.
    pub is_entry: bool,
    /// Whether a thread may stop there. At an entry it may only if the function has no lines.
    pub is_stop: bool,
}

/// One function's part in a mark.
pub struct Level {
    pub function: Arc<Function>,
    pub place: Option<Place>,
    /// Its scopes there, outermost first.
    pub scopes: Vec<usize>,
    pub is_in_library: bool,
    /// False where a statement comes back to its first line, having been on to later ones.
    is_start: bool,
}

/// A function, or one inlined copy of it.
pub struct Function {
    pub name: String,
    first_line: u32,
}

/// A breakpoint at one level of a mark.
#[derive(Clone, Copy)]
pub struct Snare {
    pub id: u32,
    pub level: usize,
    /// Whether it is for the function's being entered, rather than for the line.
    pub is_for_call: bool,
}

pub struct Kernel {
    pub name: String,
    pub symbols: Arc<Symbols>,
    pub marks: Vec<Mark>,
    /// Its shared and local variables, by their names in the PTX.
    pub arrays: FxHashMap<String, Array>,
    /// The names of the module variables whose addresses its grid has.
    pub variables: Vec<String>,
    bound: Mutex<Bound>,
}

#[derive(Default)]
struct Bound {
    targets: Vec<(u32, Target)>,
    /// For each mark.
    snares: Arc<[Vec<Snare>]>,
}

impl Level {
    fn new(function: Arc<Function>, place: Option<Place>, scopes: Vec<usize>) -> Self {
        let is_in_library = place.as_ref().is_some_and(|place| warpline_lower::is_library_header(&place.file));
        Self { function, place, scopes, is_in_library, is_start: true }
    }

    pub fn line(&self) -> u32 {
        self.place.as_ref().map_or(0, |place| place.line)
    }

    pub fn is_in_same_call(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl Kernel {
    /// Also gives each probe of a function's entry or of a line the index of its mark as its location.
    pub fn new(module: &Module, symbols: Arc<Symbols>, lowered: &mut lower::Kernel) -> Self {
        let (mut marks, mut inlined, mut program) =
            (Vec::new(), FxHashMap::default(), std::mem::take(&mut lowered.program));
        let place = |line: &lower::SourceLine| {
            let at = line.position.filter(|at| at.line != 0)?;
            Some(Place { file: module.file(at.file)?.to_owned(), line: at.line })
        };
        for function in program.functions.values_mut() {
            let name = source_name(&function.name);
            let is_mark = |op| match op {
                Op::Native(routine) => {
                    matches!(
                        lowered.routines[routine.as_u32() as usize],
                        Routine::Note(Note::Probe(Probe::Enter | Probe::Line))
                    )
                }
                _ => false,
            };
            let insts = function.blocks.values_mut().flat_map(|block| &mut block.insts);
            let mut probes: Vec<_> = insts.filter(|inst| is_mark(inst.op)).map(|inst| &mut inst.location).collect();
            probes.sort_by_key(|line| **line);
            let Some((entry, lines)) = probes.split_first_mut() else { continue };

            let opening = lowered.lines.iter().find(|line| line.ptx_line > **entry).and_then(place);
            let described = lines.first().and_then(|line| symbols.scopes_at(**line).first().copied());
            let declared = described.and_then(|scope| symbols.scopes[scope].function.as_ref()).map(|it| it.line);
            let first_line = declared.or(opening.as_ref().map(|place| place.line)).unwrap_or(0);
            let (own, first) = (Arc::new(Function { name, first_line }), marks.len());
            let levels = vec![Level::new(own.clone(), opening, Vec::new())];
            marks.push(Mark { ptx_line: **entry, levels, is_entry: true, is_stop: lines.is_empty() });
            **entry = first as u32;

            for line in lines {
                let (mut levels, mut function, mut scopes) = (Vec::new(), own.clone(), Vec::new());
                for scope in symbols.scopes_at(**line) {
                    if let Some(callee) = symbols.scopes[scope].function.as_ref().filter(|_| !scopes.is_empty()) {
                        levels.push(Level::new(function, callee.call.clone(), std::mem::take(&mut scopes)));
                        let new = || Arc::new(Function { name: callee.name.clone(), first_line: callee.line });
                        function = inlined.entry(scope).or_insert_with(new).clone();
                    }
                    scopes.push(scope);
                }
                levels.push(Level::new(function, lowered.source(**line).and_then(place), scopes));
                // Optimised code, which has no DWARF, goes back and forth between lines as it likes.
                if described.is_some() {
                    find_starts(&mut levels, &marks[first + 1..]);
                }
                marks.push(Mark { ptx_line: **line, levels, is_entry: false, is_stop: true });
                **line = marks.len() as u32 - 1;
            }
        }
        let name = source_name(&program.functions[warpline_ir::Program::KERNEL].name);
        lowered.program = program;
        let arrays = lowered.arrays.iter().map(|array| (array.name.clone(), array.clone())).collect();
        let variables = lowered.symbols.iter().map(|&id| module.item(id).name.to_string()).collect();
        Self { name, symbols, marks, arrays, variables, bound: Mutex::default() }
    }

    /// For each mark, unless there are no breakpoints.
    pub fn snares(&self) -> Arc<[Vec<Snare>]> {
        self.bound.lock().snares.clone()
    }

    /// Places breakpoints. Returns those that are new and that it has code for, each with where that is.
    pub fn bind<'t>(&self, triggers: impl Iterator<Item = &'t Trigger>) -> Vec<(u32, Option<Place>)> {
        let targets: Vec<_> = triggers.map(|trigger| (trigger.id, trigger.target.clone())).collect();
        let (mut bound, mut news) = (self.bound.lock(), Vec::new());
        if bound.targets == targets {
            return news;
        }
        let mut snares = vec![Vec::new(); self.marks.len()];
        for (id, target) in &targets {
            let (found, is_for_call) = match target {
                Target::Line(file, line) => (self.at_line(file, *line), false),
                Target::Function(name) => (self.in_function(name), true),
                Target::Memory(..) => continue,
            };
            found.iter().for_each(|&(mark, level, _)| snares[mark].push(Snare { id: *id, level, is_for_call }));
            let is_new = bound.targets.iter().all(|(known, _)| known != id);
            news.extend(found.first().filter(|_| is_new).map(|(.., level)| (*id, level.place.clone())));
        }
        *bound = Bound { targets, snares: snares.into() };
        news
    }

    /// Each level of each mark that can be stopped at, after their indices.
    fn stops(&self) -> impl Iterator<Item = (usize, usize, &Level)> {
        let marks = self.marks.iter().enumerate().filter(|(_, mark)| mark.is_stop);
        marks.flat_map(|(index, mark)| mark.levels.iter().enumerate().map(move |(depth, level)| (index, depth, level)))
    }

    fn in_function(&self, name: &str) -> Vec<(usize, usize, &Level)> {
        let mut known = FxHashMap::default();
        let mut is_wanted =
            |it: &Arc<Function>| *known.entry(Arc::as_ptr(it)).or_insert_with(|| is_called(&it.name, name));
        self.stops().filter(|(.., level)| is_wanted(&level.function)).collect()
    }

    /// A line that has no code stands for the next one of its function that has.
    fn at_line(&self, file: &str, line: u32) -> Vec<(usize, usize, &Level)> {
        let own = self.marks[0].levels[0].place.as_ref().map_or("", |place| &place.file);
        let is_wanted = |path: &str| match file {
            "" => path == own,
            _ => Path::new(path).ends_with(file) || Path::new(path).canonicalize().is_ok_and(|it| it.ends_with(file)),
        };
        let mut known = FxHashMap::default();
        let mut found: Vec<_> = self.stops().collect();
        found.retain(|&(.., level)| {
            let is_in_file =
                |place: &&Place| *known.entry(place.file.clone()).or_insert_with(|| is_wanted(&place.file));
            let is_near = level.line() == line || (level.function.first_line..level.line()).contains(&line);
            level.is_start && is_near && level.place.as_ref().filter(is_in_file).is_some()
        });
        let nearest = found.iter().map(|(.., level)| level.line()).min();
        found.retain(|(.., level)| Some(level.line()) == nearest);
        found
    }
}

/// Tells of each level of a new mark whether it starts its line, given the function's `earlier` marks.
fn find_starts(levels: &mut [Level], earlier: &[Mark]) {
    for (depth, level) in levels.iter_mut().enumerate() {
        let before =
            earlier.iter().rev().map_while(|mark| mark.levels.get(depth).filter(|it| it.is_in_same_call(level)));
        let back = before.enumerate().find(|(_, other)| other.line() <= level.line());
        level.is_start = back.is_none_or(|(passed, other)| passed == 0 || other.line() != level.line());
    }
}
