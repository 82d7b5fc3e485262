//! The debugger's state outside the program: its breakpoints, and a run of the program with the agents in it.

use std::collections::VecDeque;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use warpline_check::journal::{self, Reader};
use warpline_check::report::{Finding, Report, Suppressions};

use crate::protocol::{
    self, Condition, Event, Motion, Place, Question, Reason, Request, Settings, Stop, Target, Trigger,
};

/// How long a poll waits for something to happen.
const PAUSE: Duration = Duration::from_millis(10);

/// Makes the command that runs a program on the CPU device, once for each run.
pub type Program = Box<dyn Fn() -> Result<Command>>;

pub(crate) struct Breakpoint {
    pub trigger: Trigger,
    pub is_enabled: bool,
    pub is_temporary: bool,
    pub hits: u64,
    /// How many more hits to pass over.
    pub ignored: u64,
    /// Whether a kernel has had code for it, and where.
    pub bound: Option<Option<Place>>,
}

/// Something that has happened in a run.
pub(crate) enum News {
    Stopped(Stop),
    Found(Box<Finding>),
    Bound(u32),
    /// A watchpoint has been deleted, as its memory is gone.
    Expired(u32),
    Remark(String),
    Ended(ExitStatus),
}

/// One program's debugging, over any number of runs.
#[derive(Default)]
pub struct Session {
    suppressions: Suppressions,
    pub(crate) breakpoints: Vec<Breakpoint>,
    last_id: u32,
    /// Its own list of breakpoints stays empty.
    catches: Settings,
    run: Option<Run>,
    news: VecDeque<News>,
}

/// An event and its connection; `None` when that has closed.
type Message = (usize, Option<Event>);

struct Run {
    child: Child,
    /// Holds the socket and the journal.
    _folder: tempfile::TempDir,
    listener: UnixListener,
    journal: Reader,
    report: Report,
    /// Each process that uses CUDA.
    agents: Vec<Option<(UnixStream, u32)>>,
    messages: (Sender<Message>, Receiver<Message>),
    /// The agent that the user is looking at. Others that have stopped wait their turn.
    stopped: Option<usize>,
    waiting: VecDeque<(usize, Stop)>,
    /// Whether the user has asked for a stop that has yet to come.
    is_interrupted: bool,
    /// The headline of each process's latest finding, until it has been stopped at.
    headlines: FxHashMap<u32, String>,
}

impl Drop for Run {
    /// Its children that use CUDA end when their sockets close.
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        self.agents.iter().flatten().for_each(|(socket, _)| _ = socket.shutdown(std::net::Shutdown::Both));
    }
}

impl Run {
    /// A process that has gone is heard of through its connection.
    fn send(&self, agent: usize, request: &Request) {
        self.agents[agent].iter().for_each(|(socket, _)| _ = protocol::send(socket, request));
    }
}

/// A private folder with a socket in it.
fn listen() -> std::io::Result<(tempfile::TempDir, PathBuf, UnixListener)> {
    let listen_in = |parent: PathBuf| {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(std::path::absolute(parent)?)?;
        let path = folder.path().join("socket");
        UnixListener::bind(&path).map(|listener| (folder, path, listener))
    };
    // A socket's path may have only about a hundred bytes.
    listen_in(std::env::temp_dir()).or_else(|_| listen_in("/tmp".into()))
}

impl Session {
    /// A session that stops at the checker's findings, apart from some.
    pub fn new(suppressions: Suppressions) -> Self {
        Self { suppressions, catches: Settings { stops_at_findings: true, ..Settings::default() }, ..Self::default() }
    }

    /// Starts a run, in place of any other.
    pub(crate) fn start(&mut self, mut command: Command) -> Result<&mut Child> {
        self.kill();
        let (folder, socket, listener) = listen().context("cannot make a socket for the program to connect to")?;
        listener.set_nonblocking(true)?;
        let path = folder.path().join("journal");
        let journal = Reader::create(&path)?;
        command.env(protocol::VARIABLE, socket).env(journal::VARIABLE, path).env_remove(journal::LEAKS_VARIABLE);
        // SAFETY: `signal` may be called between `fork` and `exec`. Ctrl-C is for the debugger alone.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_IGN))) };
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        self.breakpoints.iter_mut().for_each(|breakpoint| breakpoint.hits = 0);
        let run = self.run.insert(Run {
            child,
            _folder: folder,
            listener,
            journal,
            report: Report::new(self.suppressions.clone()),
            agents: Vec::new(),
            messages: channel(),
            stopped: None,
            waiting: VecDeque::new(),
            is_interrupted: false,
            headlines: FxHashMap::default(),
        });
        Ok(&mut run.child)
    }

    pub(crate) fn kill(&mut self) {
        self.run = None;
        self.breakpoints.retain(|breakpoint| !matches!(breakpoint.trigger.target, Target::Memory(..)));
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.run.is_some()
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.stopped.is_some())
    }

    pub(crate) fn add(&mut self, target: Target, condition: Option<Condition>) -> &mut Breakpoint {
        self.last_id += 1;
        let bound = matches!(target, Target::Memory(..)).then_some(None);
        let trigger = Trigger { id: self.last_id, target, condition };
        self.breakpoints.push_mut(Breakpoint {
            trigger,
            is_enabled: true,
            is_temporary: false,
            hits: 0,
            ignored: 0,
            bound,
        })
    }

    pub(crate) fn breakpoint(&mut self, id: u32) -> Result<&mut Breakpoint> {
        self.breakpoints
            .iter_mut()
            .find(|it| it.trigger.id == id)
            .with_context(|| format!("there is no breakpoint {id}"))
    }

    pub(crate) fn delete(&mut self, id: u32) {
        self.breakpoints.retain(|breakpoint| breakpoint.trigger.id != id);
    }

    /// Changes what it stops at besides breakpoints.
    pub(crate) fn catch(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.catches);
        self.publish();
    }

    /// A warning for each breakpoint that no kernel has had code for.
    pub(crate) fn unbound(&self) -> impl Iterator<Item = String> {
        self.breakpoints.iter().filter(|breakpoint| breakpoint.is_enabled && breakpoint.bound.is_none()).map(|it| {
            let needs = if let Target::Line(..) = it.trigger.target {
                "Lines need -G or -lineinfo"
            } else {
                "Inlined functions need -G"
            };
            format!(
                "No kernel that ran has code for breakpoint {}. {needs}, and host code is not debugged.",
                it.trigger.id
            )
        })
    }

    fn settings(&self) -> Request {
        let enabled = self.breakpoints.iter().filter(|breakpoint| breakpoint.is_enabled);
        Request::Set(Settings { breakpoints: enabled.map(|it| it.trigger.clone()).collect(), ..self.catches })
    }

    /// Tells the agents of changes to the breakpoints and catches. One that has stopped says at once what is bound.
    pub(crate) fn publish(&mut self) {
        self.run.iter().for_each(|run| (0..run.agents.len()).for_each(|agent| run.send(agent, &self.settings())));
        let _ = self.ask::<serde_json::Value>(Question::Blocks);
    }

    /// Asks for a stop at the next line of any kernel.
    pub(crate) fn interrupt(&mut self) {
        if let Some(run) = &mut self.run {
            run.is_interrupted = true;
            (0..run.agents.len()).for_each(|agent| run.send(agent, &Request::Interrupt));
        }
    }

    pub(crate) fn resume(&mut self, motion: Motion) -> Result<()> {
        let agent = self.stopped()?;
        if let Some(run) = &mut self.run {
            run.send(agent, &Request::Resume(motion));
            run.stopped = None;
        }
        Ok(())
    }

    fn stopped(&self) -> Result<usize> {
        self.run.as_ref().context("the program is not running")?.stopped.context("no kernel is stopped")
    }

    pub(crate) fn ask<T: DeserializeOwned>(&mut self, question: Question) -> Result<T> {
        let agent = self.stopped()?;
        self.run.iter().for_each(|run| run.send(agent, &Request::Ask(question.clone())));
        while let Some(message) =
            self.run.as_ref().filter(|run| run.stopped.is_some()).and_then(|run| run.messages.1.recv().ok())
        {
            match message {
                (_, Some(Event::Answer(answer))) => {
                    return Ok(serde_json::from_value(answer.map_err(|it| anyhow!(it))?)?);
                }
                (from, event) => self.take(from, event),
            }
        }
        bail!("the program has ended")
    }

    /// What has happened, if anything has or does so very soon.
    pub(crate) fn poll(&mut self) -> Result<Option<News>> {
        let settings = self.settings();
        let Some(run) = self.run.as_mut().filter(|_| self.news.is_empty()) else { return Ok(self.news.pop_front()) };
        let ending = run.child.try_wait()?;
        while let Ok((socket, _)) = run.listener.accept() {
            let (agent, sender) = (run.agents.len(), run.messages.0.clone());
            let events = protocol::receive(socket.try_clone()?).map(Some).chain([None]);
            std::thread::spawn(move || events.map(|event| (agent, event)).try_for_each(|message| sender.send(message)));
            run.agents.push(Some((socket, 0)));
            run.send(agent, &settings);
            run.is_interrupted.then(|| run.send(agent, &Request::Interrupt));
        }
        let is_over = run.agents.iter().all(Option::is_none);
        let has_turn = run.stopped.is_none() && !run.waiting.is_empty();
        if let Ok((agent, event)) = run.messages.1.recv_timeout(if has_turn { Duration::ZERO } else { PAUSE }) {
            self.take(agent, event);
        }
        // The journal has a finding before its process says that it has stopped there.
        self.read_findings()?;
        self.next_stop();
        if let Some(status) = ending.filter(|_| is_over) {
            self.news.push_back(News::Ended(status));
            self.kill();
        }
        Ok(self.news.pop_front())
    }

    fn read_findings(&mut self) -> Result<()> {
        let Some(run) = &mut self.run else { return Ok(()) };
        run.report.read(&mut run.journal).context("cannot read what the checker has found")?;
        for finding in run.report.news(Duration::ZERO) {
            if finding.accesses[0].kernel.is_some() && self.catches.stops_at_findings {
                run.headlines.insert(finding.process, finding.message.clone());
            }
            self.news.push_back(News::Found(Box::new(finding)));
        }
        Ok(())
    }

    fn take(&mut self, agent: usize, event: Option<Event>) {
        let Some(run) = &mut self.run else { return };
        match event {
            Some(Event::Joined(number)) => run.agents[agent].iter_mut().for_each(|(_, process)| *process = number),
            Some(Event::Stopped(stop)) => run.waiting.push_back((agent, stop)),
            Some(Event::Bound(id, place)) => {
                if let Some(breakpoint) = self.breakpoint(id).ok().filter(|breakpoint| breakpoint.bound.is_none()) {
                    breakpoint.bound = Some(place);
                    self.news.push_back(News::Bound(id));
                }
            }
            Some(Event::Expired(id)) => {
                self.delete(id);
                self.news.push_back(News::Expired(id));
            }
            Some(Event::Remark(text)) => self.news.push_back(News::Remark(text)),
            Some(Event::Answer(_)) => {}
            None => {
                run.agents[agent] = None;
                run.waiting.retain(|&(other, _)| other != agent);
                run.stopped.take_if(|stopped| *stopped == agent);
            }
        }
    }

    /// Takes up a stop, unless another is being looked at. The agent goes straight on if it is not wanted.
    fn next_stop(&mut self) {
        let Some(run) = self.run.as_mut().filter(|run| run.stopped.is_none()) else { return };
        let Some((agent, mut stop)) = run.waiting.pop_front() else { return };
        let mut counts = |id: &u32| {
            let breakpoint = self.breakpoints.iter_mut().find(|it| it.trigger.id == *id && it.is_enabled);
            breakpoint.is_some_and(|breakpoint| {
                breakpoint.hits += 1;
                breakpoint.ignored.checked_sub(1).map(|left| breakpoint.ignored = left).is_none()
            })
        };
        let is_wanted = match &mut stop.reason {
            Reason::Breakpoints(ids) => {
                ids.retain(counts);
                !ids.is_empty()
            }
            Reason::Watchpoint(id) => counts(id),
            Reason::Finding(headline) => {
                let process = run.agents[agent].as_ref().map_or(0, |&(_, process)| process);
                run.headlines.remove(&process).map(|own| *headline = own).is_some()
            }
            _ => true,
        };
        if !is_wanted {
            return run.send(agent, &Request::Resume(Motion::AsBefore));
        }
        (run.stopped, run.is_interrupted) = (Some(agent), false);
        if let Reason::Breakpoints(ids) = &stop.reason {
            self.breakpoints.retain(|breakpoint| !(breakpoint.is_temporary && ids.contains(&breakpoint.trigger.id)));
            self.publish();
        }
        self.news.push_back(News::Stopped(stop));
    }
}
