//! What the prompt prints.

use std::ops::RangeInclusive;

use warpline_check::report::{short, source_lines};
use warpline_names::clipped;

use super::command::{COMMANDS, FILTER};
use crate::protocol::{Access, Frame, Index, Place, State, Target, Whereabouts};
use crate::session::Breakpoint;

const MOST_COLUMNS: usize = 400;
const LANES_IN_A_ROW: usize = 8;

pub fn place(place: &Place) -> String {
    format!("{}:{}", short(&place.file), place.line)
}

fn function_at(function: &str, at: Option<&Place>) -> String {
    format!(
        "{} {}",
        clipped(function, MOST_COLUMNS),
        at.map_or("(no lines)".to_owned(), |at| format!("at {}", place(at)))
    )
}

pub fn frame(frame: &Frame) -> String {
    function_at(&frame.function, frame.place.as_ref())
}

/// Those of some lines that a file has.
pub fn source(file: &str, lines: RangeInclusive<u32>) -> Vec<String> {
    let numbered = (1..).zip(source_lines(file)).filter(|(number, _)| lines.contains(number));
    numbered
        .map(|(number, text)| format!("{number:<5} {}", clipped(text.trim_start_matches('\u{feff}'), MOST_COLUMNS)))
        .collect()
}

pub fn help() -> String {
    let line = |(names, arguments, purpose): &(&str, &str, &str)| {
        format!("  {:34}{purpose}\n", format!("{} {arguments}", names.replace(' ', ", ")))
    };
    COMMANDS.iter().map(line).collect::<String>()
        + &format!("FILTER is {FILTER}.\nAn empty line repeats a step. Ctrl-C stops a running kernel.")
}

pub fn breakpoint(breakpoint: &Breakpoint) -> String {
    let (id, bound) = (breakpoint.trigger.id, breakpoint.bound.clone().flatten());
    let mut text = match (&breakpoint.trigger.target, &bound) {
        (Target::Line(..), Some(at)) => format!("Breakpoint {id} at {}", place(at)),
        (Target::Line(file, line), None) if file.is_empty() => format!("Breakpoint {id} at line {line}"),
        (Target::Line(file, line), None) => format!("Breakpoint {id} at {}:{line}", short(file)),
        (Target::Function(name), _) => format!("Breakpoint {id} in {name}"),
        (Target::Memory(watched, Access::Change), _) => format!("Watchpoint {id} on {}", watched.expression),
        (Target::Memory(watched, Access::Read), _) => format!("Watchpoint {id} on reads of {}", watched.expression),
        (Target::Memory(watched, Access::Any), _) => format!("Watchpoint {id} on uses of {}", watched.expression),
    };
    text.extend(breakpoint.trigger.condition.iter().map(|condition| format!(" {}", condition.wording)));
    for (is_so, remark) in [
        (breakpoint.bound.is_none(), "pending".to_owned()),
        (breakpoint.is_temporary, "once".to_owned()),
        (!breakpoint.is_enabled, "disabled".to_owned()),
        (breakpoint.hits != 0, format!("hits: {}", breakpoint.hits)),
        (breakpoint.ignored != 0, format!("to ignore: {}", breakpoint.ignored)),
    ] {
        text.extend(is_so.then(|| format!(", {remark}")));
    }
    text
}

/// A block's threads, with neighbours that are at one place on one line.
pub fn threads(threads: &[Whereabouts], focus: [u32; 3]) -> Vec<String> {
    let line = |alike: &[Whereabouts]| {
        let (first, last) = (Index(alike[0].0), Index(alike[alike.len() - 1].0));
        let range = if alike.len() == 1 { format!("thread {first}") } else { format!("threads {first} to {last}") };
        let state = match &alike[0].1 {
            State::Unstarted => "not started".to_owned(),
            State::At(function, at) => function_at(function, at.as_ref()),
            State::Exited => "exited".to_owned(),
        };
        format!("{} {range:20} {state}", if alike.iter().any(|(index, _)| *index == focus) { '*' } else { ' ' })
    };
    threads.chunk_by(|a, b| a.1 == b.1).map(line).collect()
}

/// A warp's values in rows, with `-` for a lane that has none.
pub fn lanes(values: &[Option<String>]) -> Vec<String> {
    let width = values.iter().flatten().map(String::len).max().unwrap_or(1);
    let in_a_row = if width > 13 { 1 } else { LANES_IN_A_ROW };
    let row = |(number, values): (usize, &[Option<String>])| {
        let width = if in_a_row == 1 { 0 } else { width };
        let cells: Vec<_> = values.iter().map(|value| format!("{:>width$}", value.as_deref().unwrap_or("-"))).collect();
        format!("lane {:2}:  {}", number * in_a_row, cells.join("  "))
    };
    values.chunks(in_a_row).enumerate().map(row).collect()
}
