//! Findings as a compiler would print them.

use std::fmt::Write;
use std::io::Read;
use std::path::Path;

use warpline_names::{clipped, printable};

use super::{Access, Finding, Frame, Memory, Position, Report, bytes, plural};

/// Only so much of a source file is read, and so much of a line or a kernel's signature shown.
const MOST_FILE_BYTES: u64 = 16 << 20;
const MOST_COLUMNS: usize = 160;
/// Two places that are at most this many lines apart share an excerpt.
const NEARBY: u32 = 4;

/// Whether text has colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// It has none.
    Plain,
    /// It has a terminal's escape sequences.
    Coloured,
}

const RED: &str = "1;31";
const BLUE: &str = "1;34";
const BOLD: &str = "1";

impl Style {
    /// The style for a stream.
    pub fn of(stream: &impl std::io::IsTerminal) -> Self {
        let has_colours = stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        if has_colours { Self::Coloured } else { Self::Plain }
    }

    fn paint(self, colour: &str, text: &str) -> String {
        if self == Self::Plain { text.to_owned() } else { format!("\x1b[{colour}m{text}\x1b[0m") }
    }
}

/// A file's name, relative to the current folder if it is in that.
pub fn short(file: &str) -> String {
    let folder = std::env::current_dir().unwrap_or_default();
    printable(&Path::new(file).strip_prefix(folder).map_or(file.into(), Path::to_string_lossy))
}

/// The lines of a file, or none if it cannot be read.
pub fn source_lines(file: &str) -> Vec<String> {
    let mut contents = Vec::new();
    // Opening a pipe or a device could block.
    if Path::new(file).is_file() {
        let _ = std::fs::File::open(file).and_then(|file| file.take(MOST_FILE_BYTES).read_to_end(&mut contents));
    }
    String::from_utf8_lossy(&contents).lines().map(str::to_owned).collect()
}

/// Where a stack is, in a few words.
fn place(stack: &[Frame]) -> Option<String> {
    let is_library = |frame: &&Frame| frame.position.as_ref().is_some_and(|at| at.is_in_library());
    let frame = stack.iter().find(|frame| !is_library(frame)).or(stack.first())?;
    Some(match (&frame.position, &frame.function) {
        (Some(at), _) => format!("at {}:{}", short(&at.file), at.line),
        (None, Some(function)) => format!("in {}", clipped(function, MOST_COLUMNS)),
        (None, None) => format!("at {}+{:#x}", short(&frame.binary), frame.address),
    })
}

impl Access {
    /// Who does what.
    pub(super) fn sentence(&self) -> String {
        let index = |index: [u32; 3]| match index {
            [x, 0, 0] => x.to_string(),
            [x, y, 0] => format!("({x}, {y})"),
            [x, y, z] => format!("({x}, {y}, {z})"),
        };
        match (self.thread.zip(self.block), &self.operation) {
            (Some((thread, block)), _) => format!("thread {} of block {} {}", index(thread), index(block), self.action),
            (None, operation) => format!("{} {}", operation.as_deref().unwrap_or("an operation"), self.action),
        }
    }

    /// The launch or the call that it is part of, and its stream.
    fn context(&self) -> Option<(&'static str, String)> {
        let stream = self
            .stream
            .map(|number| if number == 0 { "the default stream".to_owned() } else { format!("stream {number}") })?;
        Some(match (&self.kernel, place(&self.host)) {
            (Some(kernel), Some(place)) => {
                ("kernel", format!("{} in {stream}, launched {place}", clipped(kernel, MOST_COLUMNS)))
            }
            (Some(kernel), None) => ("kernel", format!("{} in {stream}", clipped(kernel, MOST_COLUMNS))),
            (None, _) => ("call", format!("{} in {stream}", self.operation.as_ref()?)),
        })
    }
}

impl Memory {
    fn sentence(&self) -> String {
        let name = self.name.as_ref().map_or(String::new(), |name| format!("`{}`, ", clipped(name, MOST_COLUMNS)));
        let place_in_it = match self.offset {
            ..0 => format!("{} before", bytes(self.offset.unsigned_abs())),
            offset if offset as u64 == self.size => "just past the end of".to_owned(),
            offset if offset as u64 > self.size => format!("{} past the end of", bytes(offset as u64 - self.size)),
            offset => format!("at byte {offset} of"),
        };
        let mut sentence = format!("{place_in_it} {name}{} of {} memory", bytes(self.size), self.space);
        for (verb, stack) in [("allocated", Some(&self.allocated)), ("freed", self.freed.as_ref())] {
            stack.and_then(|stack| place(stack)).inspect(|place| _ = write!(sentence, ", {verb} {place}"));
        }
        sentence
    }
}

/// Accesses that are shown together, each with whether it is the one at fault.
type Excerpt<'a> = Vec<(Option<Position>, &'a Access, bool)>;

impl Finding {
    /// What follows the excerpts, each with its label.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts: Vec<_> = self.memory.iter().map(|memory| ("memory", memory.sentence())).collect();
        for access in &self.accesses {
            let near = access
                .source
                .near
                .as_ref()
                .map(|at| ("note", format!("inlined after {}:{}", short(&at.file), at.line)));
            for fact in access.context().into_iter().chain(near) {
                if !facts.contains(&fact) {
                    facts.push(fact);
                }
            }
        }
        facts.extend(self.notes.iter().map(|note| ("note", note.clone())));
        facts.push(("help", self.help.clone()));
        facts
    }

    fn excerpts(&self) -> Vec<Excerpt<'_>> {
        let mut excerpts: Vec<Excerpt> = Vec::new();
        for (index, access) in self.accesses.iter().enumerate() {
            let position = access.position();
            let is_near = |other: &Position| {
                position.as_ref().is_some_and(|at| at.file == other.file && at.line.abs_diff(other.line) <= NEARBY)
            };
            match excerpts.iter_mut().find(|excerpt| excerpt[0].0.as_ref().is_some_and(is_near)) {
                Some(excerpt) => excerpt.push((position, access, false)),
                None => excerpts.push(vec![(position, access, index == 0)]),
            }
        }
        excerpts
    }

    /// The finding with its source lines. `names_process` is for programs that have several.
    pub fn text(&self, style: Style, names_process: bool) -> String {
        let last_line = |access: &Access| access.position().map(|at| at.line).or(access.source.ptx_line).unwrap_or(0);
        let width = (self.accesses.iter().map(last_line).max().unwrap_or(0) + 1).to_string().len();
        let margin = |label: &str, mark: &str| style.paint(BLUE, &format!("{label:>width$}{mark}"));
        let heading = style.paint(RED, &format!("error[{}]", self.kind.name()));
        let mut lines = vec![format!("{heading}{}", style.paint(BOLD, &format!(": {}", self.message)))];
        for excerpt in self.excerpts() {
            let (position, access, is_first) = &excerpt[0];
            let label = |access: &Access, is_first: bool, indent: usize| {
                let (colour, mark) = if is_first { (RED, '^') } else { (BLUE, '-') };
                format!(
                    "{} {:indent$}{}",
                    margin("", " |"),
                    "",
                    style.paint(colour, &format!("{mark} {}", access.sentence()))
                )
            };
            let heading = match (position, access.source.ptx_line) {
                (Some(Position { file, line, column: 0, .. }), _) => format!("{}:{line}", short(file)),
                (Some(Position { file, line, column, .. }), _) => format!("{}:{line}:{column}", short(file)),
                (None, Some(line)) => format!("line {line} of the PTX"),
                (None, None) => place(&access.host).unwrap_or_else(|| "somewhere in the program".to_owned()),
            };
            lines
                .extend([format!("{} {heading}", margin("", if *is_first { "-->" } else { ":::" })), margin("", " |")]);
            let source = position.as_ref().map_or(Vec::new(), |at| source_lines(&at.file));
            let numbers = || excerpt.iter().flat_map(|(position, ..)| position).map(|at| at.line as usize);
            let Some((first, last)) = numbers().min().zip(numbers().max()).filter(|&(_, last)| last <= source.len())
            else {
                for (_, access, is_first) in &excerpt {
                    lines.extend(
                        access
                            .source
                            .ptx
                            .as_ref()
                            .map(|ptx| format!("{} {}", margin("", " |"), clipped(ptx, MOST_COLUMNS))),
                    );
                    lines.push(label(access, *is_first, 0));
                }
                continue;
            };
            for number in first.max(2) - 1..=source.len().min(last + 1) {
                let text = &source[number - 1];
                let shown = clipped(text.trim_start_matches('\u{feff}'), MOST_COLUMNS);
                lines.push(format!("{} {shown}", margin(&number.to_string(), " |")).trim_end().to_owned());
                for (position, access, is_first) in &excerpt {
                    if let Some(at) = position.as_ref().filter(|at| at.line as usize == number) {
                        let column =
                            (at.column as usize).checked_sub(1).unwrap_or(text.len() - text.trim_start().len());
                        let indent = clipped(&text[..text.floor_char_boundary(column)], MOST_COLUMNS).chars().count();
                        lines.push(label(access, *is_first, indent));
                    }
                }
            }
        }
        lines.push(margin("", " |"));
        let process = names_process.then(|| ("process", self.process.to_string()));
        for (label, fact) in process.into_iter().chain(self.facts()) {
            lines.push(format!("{} {}: {fact}", margin("", " ="), style.paint(BOLD, label)));
        }
        lines.join("\n") + "\n\n"
    }
}

impl Report {
    /// What is said at the end.
    pub fn summary(&self) -> String {
        let (count, suppressed) = (self.findings().count() as u64, self.suppressed().count());
        let mut text =
            format!("warpline check: {}", if count == 0 { "no findings".to_owned() } else { plural(count, "finding") });
        if suppressed != 0 {
            let _ = write!(text, ", {suppressed} suppressed");
        }
        if self.processes.is_empty() {
            text += ", but the program did not use the CPU device";
        } else if !self.has_launched {
            text += "; the program launched no kernel";
        }
        for finding in self.findings() {
            let access = &finding.accesses[0];
            let position = access.position().map(|at| format!("at {}:{}", short(&at.file), at.line));
            let kernel = access.kernel.as_ref().map(|kernel| format!("in {}", clipped(kernel, MOST_COLUMNS)));
            let place = position.or(kernel).or_else(|| place(&access.host)).unwrap_or_default();
            let _ = write!(text, "\n  {} {place}, {}", finding.kind.name(), plural(finding.count, "time"));
        }
        if self.findings().flat_map(|finding| &finding.accesses).any(|access| access.position().is_none()) {
            text += "\nFor source lines, compile with -lineinfo, and with -g for those of the host's calls.";
        }
        text
    }
}
