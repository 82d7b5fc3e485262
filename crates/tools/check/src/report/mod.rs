//! Gathers what processes have found into one report: grouped, filtered and put into words.

mod causes;
mod finding;
mod sarif;
mod suppressions;
mod symbols;
mod text;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

pub(crate) use causes::Cause;
pub use causes::Kind;
pub use finding::{Access, Finding, Frame, Memory, Position, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
pub use suppressions::Suppressions;
use symbols::Symbols;
pub use text::{Style, short, source_lines};

use crate::journal::{Entry, Reader};

/// The version of `--json`. Fields may be added within one.
const VERSION: u32 = 1;

pub(crate) fn plural(count: u64, noun: &str) -> String {
    warpline_names::counted(count, noun, &format!("{noun}s"))
}

pub(crate) fn bytes(count: u64) -> String {
    plural(count, "byte")
}

struct Group {
    finding: Finding,
    is_suppressed: bool,
    /// When it was found, until it has been [shown](Report::news).
    unshown: Option<Instant>,
}

impl Group {
    /// Whether it is a read that found nothing only because it won a race with the write.
    fn is_symptom(&self, racing: &FxHashSet<(String, u32)>) -> bool {
        let Finding { kind, accesses, .. } = &self.finding;
        *kind == Kind::Uninitialized && accesses[0].instruction().is_some_and(|read| racing.contains(&read))
    }
}

#[derive(Default)]
struct Process {
    id: u32,
    /// For each of its findings, the group and how much it has added to the count there.
    findings: FxHashMap<usize, (usize, u64)>,
    calls: FxHashMap<usize, Vec<Frame>>,
    /// The size and the call of what it has yet to free, by address.
    owed: FxHashMap<u64, (u64, usize)>,
    /// Those whose address has been used again, since their context ended.
    lost: Vec<(u64, usize)>,
}

/// The findings of a program and its children.
#[derive(Default)]
pub struct Report {
    suppressions: Suppressions,
    symbols: Symbols,
    groups: Vec<Group>,
    by_identity: FxHashMap<String, usize>,
    processes: Vec<Process>,
    has_launched: bool,
    /// The instructions that have a part in a race.
    racing: FxHashSet<(String, u32)>,
}

impl Report {
    /// An empty report.
    pub fn new(suppressions: Suppressions) -> Self {
        Self { suppressions, ..Self::default() }
    }

    /// Takes in what has been added to a journal.
    pub fn read(&mut self, journal: &mut Reader) -> std::io::Result<()> {
        while let Some((process, entry)) = journal.read()? {
            self.add(process, entry);
        }
        Ok(())
    }

    /// The findings that happened within some bytes of a journal, for the first time or again.
    pub fn within(mut self, mut journal: Reader, bytes: Range<u64>) -> std::io::Result<Vec<Finding>> {
        journal.allow(bytes.start);
        self.read(&mut journal)?;
        self.groups.iter_mut().for_each(|group| group.finding.count = 0);
        journal.allow(bytes.end.saturating_sub(bytes.start));
        self.read(&mut journal)?;
        Ok(self.findings().filter(|finding| finding.count > 0).cloned().collect())
    }

    /// The findings that are yet to be shown. An uninitialised read is held back for some `patience`, in case it turns
    /// out to be the early half of a race.
    pub fn news(&mut self, patience: Duration) -> Vec<Finding> {
        let mut news = Vec::new();
        for group in &mut self.groups {
            let is_due = |found: &mut Instant| group.finding.kind != Kind::Uninitialized || found.elapsed() >= patience;
            if group.unshown.take_if(is_due).is_some() && !group.is_suppressed && !group.is_symptom(&self.racing) {
                news.push(group.finding.clone());
            }
        }
        news
    }

    fn add(&mut self, id: u32, entry: Entry) -> Option<()> {
        // The system may give a process's number to a later one.
        if let Entry::Began = entry {
            self.processes.push(Process { id, ..Process::default() });
        }
        let index = self.processes.iter().rposition(|process| process.id == id)?;
        let process = &mut self.processes[index];
        match entry {
            Entry::Began => {}
            Entry::Launched => self.has_launched = true,
            Entry::Found(number, finding) => {
                if finding.kind == Kind::Race {
                    self.racing.extend(finding.accesses.iter().filter_map(Access::instruction));
                }
                let count = finding.count;
                let group = self.group(Finding { process: id, ..*finding });
                self.processes[index].findings.insert(number, (group, count));
            }
            Entry::Counted(number, count) => {
                let (group, counted) = process.findings.get_mut(&number)?;
                self.groups[*group].finding.count += count - std::mem::replace(counted, count);
            }
            Entry::Call(number, frames) => _ = process.calls.insert(number, frames),
            Entry::Allocated(address, size, call) => process.lost.extend(process.owed.insert(address, (size, call))),
            Entry::Freed(address) => _ = process.owed.remove(&address),
        }
        Some(())
    }

    fn group(&mut self, mut finding: Finding) -> usize {
        let of_memory = finding.memory.iter_mut().flat_map(|it| [Some(&mut it.allocated), it.freed.as_mut()]).flatten();
        self.symbols.resolve(finding.accesses.iter_mut().map(|access| &mut access.host).chain(of_memory).collect());
        let index = *self.by_identity.entry(finding.identity()).or_insert(self.groups.len());
        match self.groups.get_mut(index) {
            Some(group) => group.finding.count += finding.count,
            None => {
                let is_suppressed = self.suppressions.cover(&finding);
                self.groups.push(Group { finding, is_suppressed, unshown: Some(Instant::now()) });
            }
        }
        index
    }

    /// Adds what the processes, which have ended, did not free.
    pub fn add_leaks(&mut self) {
        let mut sizes = BTreeMap::<usize, u64>::new();
        for index in 0..self.processes.len() {
            let Process { id, calls, owed, lost, .. } = std::mem::take(&mut self.processes[index]);
            let mut by_call = BTreeMap::<usize, (u64, u64)>::new();
            for (size, call) in owed.into_values().chain(lost) {
                let (count, total) = by_call.entry(call).or_default();
                (*count, *total) = (*count + 1, *total + size);
            }
            for (call, (count, total)) in by_call {
                let (action, operation) = ("allocates it".to_owned(), Some("this call".to_owned()));
                let access = Access {
                    action,
                    operation,
                    host: calls.get(&call).cloned().unwrap_or_default(),
                    ..Access::default()
                };
                *sizes
                    .entry(self.group(Finding { count, process: id, ..Finding::new(Cause::Leak, access) }))
                    .or_default() += total;
            }
        }
        for (group, total) in sizes {
            let finding = &mut self.groups[group].finding;
            finding.notes.push(format!("{} in {}", bytes(total), plural(finding.count, "allocation")));
        }
    }

    /// The findings that are not suppressed, in the order in which they were found.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.causes().filter(|group| !group.is_suppressed).map(|group| &group.finding)
    }

    fn suppressed(&self) -> impl Iterator<Item = &Finding> {
        self.causes().filter(|group| group.is_suppressed).map(|group| &group.finding)
    }

    fn causes(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| !group.is_symptom(&self.racing))
    }

    /// Whether more than one process has used CUDA.
    pub fn has_many_processes(&self) -> bool {
        self.processes.len() > 1
    }

    /// What `--json` writes, given the program's exit status as a shell has it.
    pub fn json(&self, status: u8) -> serde_json::Value {
        let [findings, suppressed] = [self.findings().collect::<Vec<_>>(), self.suppressed().collect()];
        json!({
            "version": VERSION,
            "exit_status": status,
            "processes": self.processes.len(),
            "findings": findings,
            "suppressed": suppressed,
        })
    }
}
