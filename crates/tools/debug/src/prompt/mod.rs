//! The debugger for people: a prompt in gdb's manner.

pub(crate) mod command;
mod text;

use std::io::{IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, bail, ensure};
use command::Command;
use warpline_check::report::Style;
use warpline_lower::is_library_header;

use crate::protocol::{
    Focus, Frame, Group, Index, Item, Motion, Place, Question, Reason, Resident, Stop, Target, Thread, Whereabouts,
};
use crate::session::{News, Program, Session};

/// How many lines `list` shows.
const PAGE: u32 = 10;

/// How often Ctrl-C has been pressed.
static INTERRUPTS: AtomicU32 = AtomicU32::new(0);

struct Prompt {
    session: Session,
    program: Program,
    style: Style,
    focus: Option<Focus>,
    /// Where `list` goes on.
    listing: Option<Place>,
}

/// A reader that has gone is no reason to fail.
fn say(lines: impl IntoIterator<Item = String>) {
    lines.into_iter().for_each(|line| _ = writeln!(std::io::stdout(), "{line}"));
}

/// Carries out some `first` commands, and then those on the standard input. Returns whether all that did not come from
/// a terminal have succeeded.
pub fn run(session: Session, program: Program, first: &[String]) -> Result<bool> {
    extern "C" fn count(_: i32) {
        INTERRUPTS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only adds to an atomic.
    unsafe { libc::signal(libc::SIGINT, count as *const () as usize) };
    let mut prompt = Prompt { session, program, style: Style::of(&std::io::stdout()), focus: None, listing: None };
    let (mut first, mut repeated, mut has_succeeded) = (first.iter().cloned(), None, true);
    loop {
        let _ = write!(std::io::stdout(), "(warpline) ").and_then(|()| std::io::stdout().flush());
        let (given, mut bytes) = (first.next(), Vec::new());
        let is_typed = given.is_none() && std::io::stdin().is_terminal();
        if given.is_none() && std::io::BufRead::read_until(&mut std::io::stdin().lock(), b'\n', &mut bytes)? == 0 {
            say([String::new()]);
            return Ok(has_succeeded);
        }
        let line = given.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned());
        let line = line.trim_start_matches('\u{feff}').trim();
        say((!is_typed).then(|| line.to_owned()));
        let command = match repeated.take() {
            Some(command) if line.is_empty() && is_typed => Ok(command),
            _ if line.is_empty() || line.starts_with('#') => continue,
            _ => command::parse(line),
        };
        repeated = match command {
            Ok(Command::Quit) => return Ok(has_succeeded),
            Ok(Command::List(_)) => Some(Command::List(None)),
            Ok(ref step @ (Command::Next(_) | Command::Step(_) | Command::Continue | Command::Climb(_))) => {
                Some(step.clone())
            }
            _ => None,
        };
        if let Err(error) = command.and_then(|command| prompt.execute(command)) {
            say([format!("error: {error:#}")]);
            has_succeeded &= is_typed;
        }
    }
}

impl Prompt {
    fn focus(&self) -> Result<Focus> {
        ensure!(self.session.is_alive(), "the program is not running; try `run` or `start`");
        self.focus.context("no kernel is stopped")
    }

    fn frames(&mut self, thread: Thread) -> Result<Vec<Frame>> {
        self.session.ask(Question::Frames(thread))
    }

    fn place(&mut self) -> Option<Place> {
        let focus = self.focus().ok()?;
        self.frames(focus.thread).ok()?.into_iter().nth(focus.frame)?.place
    }

    fn execute(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Run { stops_at_once } => {
                let mut command = (self.program)()?;
                // Commands that come from a pipe are not the program's input.
                command.stdin(if std::io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::null() });
                self.session.start(command)?;
                stops_at_once.then(|| self.session.interrupt());
                self.wait(None)?;
            }
            Command::Continue => _ = self.go(|_| Motion::Continue)?,
            Command::Next(count) => self.step(Motion::Over, count)?,
            Command::Step(count) => self.step(Motion::Into, count)?,
            Command::Finish => {
                let focus = self.focus()?;
                ensure!(focus.frame + 1 < self.frames(focus.thread)?.len(), "a kernel has no caller; try `continue`");
                self.go(Motion::Out)?;
            }
            Command::Break { target, condition, is_temporary } => {
                let target = self.complete(target)?;
                let breakpoint = self.session.add(target, condition);
                breakpoint.is_temporary = is_temporary;
                let id = breakpoint.trigger.id;
                self.amend(id)?;
            }
            Command::Watch { expression, condition, access } => {
                let watched = self.session.ask(Question::Locate(self.focus()?, expression))?;
                let id = self.session.add(Target::Memory(watched, access), condition).trigger.id;
                self.amend(id)?;
            }
            Command::Condition(id, condition) => {
                self.session.breakpoint(id)?.trigger.condition = condition;
                self.amend(id)?;
            }
            Command::Ignore(id, count) => {
                self.session.breakpoint(id)?.ignored = count;
                self.amend(id)?;
            }
            Command::Delete(ids) => {
                self.these_or_all(ids)?.into_iter().for_each(|id| self.session.delete(id));
                self.session.publish();
            }
            Command::Enable(ids, is_enabled) => {
                for id in self.these_or_all(ids)? {
                    self.session.breakpoint(id)?.is_enabled = is_enabled;
                    self.amend(id)?;
                }
            }
            Command::CatchFindings(is_on) => self.session.catch(|catches| catches.stops_at_findings = is_on),
            Command::CatchLaunches(is_on) => self.session.catch(|catches| catches.stops_at_launches = is_on),
            Command::Focus { block, thread } => self.switch(block, thread)?,
            Command::Backtrace => self.backtrace()?,
            Command::Frame(number) => self.climb(|frame| number.map_or(frame, i64::from))?,
            Command::Climb(by) => self.climb(|frame| frame + by)?,
            Command::Print(text, is_hexadecimal) => {
                self.print(Question::Evaluate(self.focus()?, text, is_hexadecimal))?
            }
            Command::Set(text) => self.print(Question::Assign(self.focus()?, text))?,
            Command::Lanes(text, is_hexadecimal) => {
                say(text::lanes(&self.session.ask::<Vec<_>>(Question::Lanes(self.focus()?, text, is_hexadecimal))?));
            }
            Command::Variables(group) => {
                let variables = self.variables(self.focus()?, group)?;
                say(if variables.is_empty() { vec!["None".to_owned()] } else { variables });
            }
            Command::Threads => {
                let thread = self.focus()?.thread;
                say(text::threads(&self.session.ask::<Vec<Whereabouts>>(Question::Threads(thread))?, thread.thread));
            }
            Command::Blocks => self.blocks()?,
            Command::Breakpoints if self.session.breakpoints.is_empty() => say(["None".to_owned()]),
            Command::Breakpoints => say(self.session.breakpoints.iter().map(text::breakpoint)),
            Command::List(target) => self.list(target)?,
            Command::Help => say([text::help()]),
            Command::Quit => {}
        }
        Ok(())
    }

    /// Fills in what a breakpoint's place leaves to the context.
    fn complete(&mut self, target: Option<Target>) -> Result<Target> {
        Ok(match (target, self.place()) {
            (Some(Target::Line(file, line)), Some(here)) if file.is_empty() => Target::Line(here.file, line),
            (Some(Target::Line(file, line)), _) => Target::line(&file, line),
            (Some(target), _) => target,
            (None, Some(here)) => Target::Line(here.file, here.line),
            (None, None) => bail!("say where: LINE, FILE:LINE, a kernel or a function"),
        })
    }

    /// Puts a new or changed breakpoint into effect, and shows it.
    fn amend(&mut self, id: u32) -> Result<()> {
        self.session.publish();
        say([text::breakpoint(self.session.breakpoint(id)?)]);
        Ok(())
    }

    fn these_or_all(&mut self, ids: Vec<u32>) -> Result<Vec<u32>> {
        ids.iter().try_for_each(|&id| self.session.breakpoint(id).map(drop))?;
        Ok(if ids.is_empty() { self.session.breakpoints.iter().map(|it| it.trigger.id).collect() } else { ids })
    }

    fn step(&mut self, motion: fn(Focus) -> Motion, count: u32) -> Result<()> {
        for _ in 0..count {
            if !self.go(motion)? {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether it has ended as a step of the same thread.
    fn go(&mut self, motion: fn(Focus) -> Motion) -> Result<bool> {
        let focus = self.focus()?;
        let function = self.frames(focus.thread).ok().and_then(|mut frames| {
            let depth = frames.len().checked_sub(focus.frame)?;
            Some((depth, frames.drain(focus.frame..).next()?.function))
        });
        // If the program has ended meanwhile, the wait says how.
        let _ = self.session.resume(motion(focus));
        self.wait(function.map(|function| (focus.thread, function)))
    }

    /// Reports what happens until the program stops or ends. It has set out from a thread, a depth and a function.
    fn wait(&mut self, from: Option<(Thread, (usize, String))>) -> Result<bool> {
        let mut is_interrupted = false;
        self.focus = None;
        INTERRUPTS.store(0, Ordering::Relaxed);
        loop {
            match INTERRUPTS.load(Ordering::Relaxed) {
                0 => {}
                1 if is_interrupted => {}
                1 => {
                    is_interrupted = true;
                    self.session.interrupt();
                    say(["\nStopping at the next line of a kernel. Another Ctrl-C ends the program.".to_owned()]);
                }
                _ => {
                    self.session.kill();
                    say(["\nThe program has been killed".to_owned()]);
                    return Ok(false);
                }
            }
            match self.session.poll()? {
                Some(News::Stopped(stop)) => return self.arrive(stop, from),
                Some(News::Found(finding)) => say([finding.text(self.style, false).trim_end().to_owned() + "\n"]),
                Some(News::Expired(id)) => say([format!("Watchpoint {id} is deleted, as its variable's life is over")]),
                Some(News::Remark(text)) => say([text]),
                Some(News::Bound(_)) | None => {}
                Some(News::Ended(status)) => {
                    say([match status.signal() {
                        Some(signal) => format!("Signal {signal} ended the program"),
                        None => {
                            format!("The program exited with status {}", warpline_system::process::shell_status(status))
                        }
                    }]);
                    say(self.session.unbound());
                    return Ok(false);
                }
            }
        }
    }

    fn arrive(&mut self, stop: Stop, from: Option<(Thread, (usize, String))>) -> Result<bool> {
        let (Stop { reason, focus, lanes, details }, frames) = (stop.clone(), self.frames(stop.focus.thread)?);
        let is_step = reason == Reason::Step && from.as_ref().is_some_and(|(thread, _)| *thread == focus.thread);
        let is_near = |(_, (depth, name)): (_, (usize, String))| frames.len() == depth && frames[0].function == name;
        let (before, after) = if reason == Reason::Step { (details, Vec::new()) } else { (Vec::new(), details) };
        say(before);
        if !is_step {
            let heading = match reason {
                Reason::Breakpoints(ids) => {
                    format!("Breakpoint {}", Vec::from_iter(ids.iter().map(u32::to_string)).join(" and "))
                }
                Reason::Watchpoint(id) => format!("Watchpoint {id}"),
                Reason::Launch => "Launch".to_owned(),
                Reason::Finding(_) => "Finding".to_owned(),
                Reason::Fault(text) => format!("Fault ({text})"),
                Reason::Step | Reason::Interrupt => "Stopped".to_owned(),
            };
            say([format!("{heading} in {}, with lanes {lanes:#010x}", focus.thread)]);
        }
        say(after);
        self.look(focus, &frames, !(is_step && from.is_some_and(is_near)));
        Ok(is_step)
    }

    /// Turns to a frame, and shows its line, perhaps after its function.
    fn look(&mut self, focus: Focus, frames: &[Frame], names_function: bool) {
        self.focus = Some(focus);
        let Some(frame) = frames.get(focus.frame) else {
            return say(["It has not started; a step runs it to its first line".to_owned()]);
        };
        let line = frame.place.as_ref().map_or(Vec::new(), |at| text::source(&at.file, at.line..=at.line));
        say((names_function || line.is_empty()).then(|| text::frame(frame)).into_iter().chain(line));
        self.listing = frame.place.clone().map(|at| Place { line: at.line.saturating_sub(PAGE / 2).max(1), ..at });
    }

    fn switch(&mut self, block: Option<[u32; 3]>, index: Option<[u32; 3]>) -> Result<()> {
        let own = self.focus()?.thread;
        let mut thread = Thread { block: block.unwrap_or(own.block), ..own };
        if block.is_some() {
            let blocks: Vec<Resident> = self.session.ask(Question::Blocks)?;
            let alike = blocks.iter().map(|it| it.first).filter(|it| it.block == thread.block);
            thread = alike.min_by_key(|it| it.launch != own.launch).unwrap_or(thread);
        }
        thread.thread = index.unwrap_or(thread.thread);
        let frames = self.frames(thread)?;
        say([format!("Looking at {thread}")]);
        let is_own = |frame: &Frame| frame.place.as_ref().is_none_or(|at| !is_library_header(&at.file));
        self.look(Focus { thread, frame: frames.iter().position(is_own).unwrap_or(0) }, &frames, true);
        Ok(())
    }

    fn climb(&mut self, to: impl Fn(i64) -> i64) -> Result<()> {
        let Focus { thread, frame } = self.focus()?;
        let (frames, frame) = (self.frames(thread)?, to(frame as i64));
        let frame =
            usize::try_from(frame).ok().filter(|&frame| frame < frames.len()).context("there is no such frame")?;
        self.look(Focus { thread, frame }, &frames, true);
        Ok(())
    }

    fn variables(&mut self, focus: Focus, group: Group) -> Result<Vec<String>> {
        let items: Vec<Item> = self.session.ask(Question::Variables(focus, group))?;
        Ok(items.iter().map(|item| format!("{} = {}", item.name, item.text)).collect())
    }

    fn print(&mut self, question: Question) -> Result<()> {
        let item: Item = self.session.ask(question)?;
        say([format!("{} = {}", item.name, item.text)]);
        Ok(())
    }

    fn backtrace(&mut self) -> Result<()> {
        let focus = self.focus()?;
        let frames = self.frames(focus.thread)?;
        ensure!(!frames.is_empty(), "{} has not started", focus.thread);
        for (number, mut frame) in frames.into_iter().enumerate() {
            if let Ok(items) =
                self.session.ask::<Vec<Item>>(Question::Variables(Focus { frame: number, ..focus }, Group::Arguments))
            {
                let brief =
                    |it: &Item| format!("{}={}", it.name, if it.text.starts_with('{') { "..." } else { &it.text });
                frame.function += &format!("({})", Vec::from_iter(items.iter().map(brief)).join(", "));
            }
            say([format!("#{number:<2} {}", text::frame(&frame))]);
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        let own = self.focus()?.thread;
        for Resident { first, kernel, grid_dim, block_dim } in self.session.ask::<Vec<Resident>>(Question::Blocks)? {
            let [grid, block] = [grid_dim, block_dim]
                .map(|[x, y, z]| if y == 1 && z == 1 { x.to_string() } else { format!("({x}, {y}, {z})") });
            let mark = if (first.launch, first.block) == (own.launch, own.block) { '*' } else { ' ' };
            say([format!("{mark} block {} of {kernel}<<<{grid}, {block}>>>", Index(first.block))]);
        }
        Ok(())
    }

    fn list(&mut self, target: Option<Target>) -> Result<()> {
        let known = self.listing.clone();
        let start = match (target, known) {
            (Some(Target::Line(file, line)), known) => {
                let own = known.map(|at| at.file).filter(|own| std::path::Path::new(own).ends_with(&file));
                Place { file: own.unwrap_or(file), line: line.saturating_sub(PAGE / 2).max(1) }
            }
            (None, Some(next)) => next,
            _ => bail!("say what to list: FILE:LINE"),
        };
        ensure!(!start.file.is_empty(), "say what to list: FILE:LINE");
        let lines = text::source(&start.file, start.line..=start.line.saturating_add(PAGE - 1));
        ensure!(!lines.is_empty(), "cannot read {}", text::place(&start));
        self.listing = Some(Place { line: start.line + lines.len() as u32, ..start });
        say(lines);
        Ok(())
    }
}
