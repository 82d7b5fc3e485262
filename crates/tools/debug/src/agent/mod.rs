//! The part of the debugger that runs inside a program, on the device's one worker.

mod block;
mod follow;
mod kernel;
mod questions;
mod scene;
mod watch;

use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};

use block::Block;
use follow::Plan;
use kernel::Kernel;
use rustc_hash::FxHashMap;
use warpline_check::guest::{Follower, Guest, Loader};
use warpline_device::{Error, Id, explain};
use warpline_ptx::{ItemId, Module};
use warpline_system::sync::Mutex;
use watch::Watches;

use crate::language::{self, Expression};
use crate::protocol::{self, Event, Focus, Motion, Reason, Request, Settings, Stop, Trigger};
use crate::symbols::Symbols;

/// What the application's threads and the worker share.
struct Shared {
    socket: Mutex<UnixStream>,
    /// Whether a request may be waiting.
    has_mail: AtomicBool,
    modules: Mutex<Vec<(Weak<Module>, Arc<Symbols>)>>,
    kernels: Mutex<FxHashMap<Id, Arc<Kernel>>>,
    /// The address of the latest module variable of each name.
    variables: Mutex<FxHashMap<String, u64>>,
}

struct Breakpoint {
    trigger: Trigger,
    condition: Option<Expression>,
}

struct Agent {
    shared: &'static Shared,
    requests: Receiver<Request>,
    settings: Settings,
    breakpoints: Vec<Breakpoint>,
    watches: Watches,
    /// Those that have begun and not finished, in that order.
    blocks: Vec<Block>,
    /// The index of the one that is running.
    running: usize,
    /// The launches that have begun and not ended.
    launches: Vec<u64>,
    plan: Option<Plan>,
    /// Why to stop at the next line that any thread comes to, and perhaps what to say then.
    soon: Option<(Reason, Option<String>)>,
}

/// The checker's guest that `warpline debug` has asked for, if it has. It is never dropped.
pub fn guest() -> warpline_device::Result<Option<Guest>> {
    let Some(path) = std::env::var_os(protocol::VARIABLE) else { return Ok(None) };
    let connect = || {
        let (socket, (sender, requests)) = (UnixStream::connect(&path)?, channel());
        protocol::send(&socket, &Event::Joined(std::process::id()))?;
        let incoming = protocol::receive(socket.try_clone()?);
        let (has_mail, modules, kernels, variables) = Default::default();
        let shared =
            &*Box::leak(Box::new(Shared { socket: Mutex::new(socket), has_mail, modules, kernels, variables }));
        std::thread::Builder::new().name("warpline-debug".to_owned()).spawn(move || {
            for request in incoming {
                let _ = sender.send(request);
                shared.has_mail.store(true, Ordering::Release);
            }
            // SAFETY: it has no preconditions. As under gdb, a program does not outlive its debugger.
            unsafe { libc::kill(libc::getpid(), libc::SIGKILL) };
        })?;
        std::io::Result::Ok((shared, requests))
    };
    let (shared, requests) = connect().map_err(|error| {
        explain!("cannot reach `warpline debug`, which may have ended: {}: {error}", path.display());
        Error::OperatingSystem
    })?;
    let (settings, breakpoints, watches, blocks, running, launches, plan, soon) = Default::default();
    let mut agent = Agent { shared, requests, settings, breakpoints, watches, blocks, running, launches, plan, soon };
    agent.requests.recv().into_iter().for_each(|first| agent.heed(first));
    Ok(Some(Guest { loader: shared, follower: Box::new(agent) as Box<dyn Follower> }))
}

impl Shared {
    /// If the session has gone, the thread that listens to it ends the process.
    fn send(&self, event: &Event) {
        let _ = protocol::send(&self.socket.lock(), event);
    }

    fn symbols(&self, module: &Arc<Module>) -> Arc<Symbols> {
        let mut modules = self.modules.lock();
        modules.retain(|(known, _)| known.strong_count() != 0);
        if let Some((_, symbols)) = modules.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(module)) {
            return symbols.clone();
        }
        let symbols = Symbols::new(module).unwrap_or_else(|error| {
            self.send(&Event::Remark(format!(
                "A module's variables cannot be shown, as its DWARF is damaged: {error}"
            )));
            Symbols::default()
        });
        modules.push_mut((Arc::downgrade(module), Arc::new(symbols))).1.clone()
    }
}

impl Loader for Shared {
    fn lower(&self, module: &Arc<Module>, item: ItemId, id: Id) -> warpline_ptx::Result<warpline_lower::Kernel> {
        let symbols = self.symbols(module);
        let mut lowered = warpline_lower::lower_for_debugging(module, item, symbols.registers.clone())?;
        let kernel = Kernel::new(module, symbols, &mut lowered);
        self.kernels.lock().insert(id, Arc::new(kernel));
        Ok(lowered)
    }

    fn variable(&self, name: &str, address: u64) {
        self.variables.lock().insert(name.to_owned(), address);
    }
}

impl Agent {
    /// Carries out a request that needs no stop.
    fn heed(&mut self, request: Request) {
        match request {
            Request::Set(mut settings) => {
                let parsed = |trigger: Trigger| {
                    let condition = trigger.condition.as_ref().and_then(|it| language::parse(&it.expression).ok());
                    Breakpoint { trigger, condition }
                };
                self.breakpoints = std::mem::take(&mut settings.breakpoints).into_iter().map(parsed).collect();
                self.settings = settings;
                self.watches.arm(&self.breakpoints);
                self.blocks.iter().for_each(|block| self.bind(&block.kernel));
                self.blocks.iter_mut().for_each(|block| block.snares = block.kernel.snares());
            }
            Request::Interrupt => self.soon = Some((Reason::Interrupt, None)),
            Request::Resume(_) | Request::Ask(_) => {}
        }
    }

    #[inline]
    fn check_mail(&mut self) {
        if self.shared.has_mail.load(Ordering::Relaxed) && self.shared.has_mail.swap(false, Ordering::Acquire) {
            while let Ok(request) = self.requests.try_recv() {
                self.heed(request);
            }
        }
    }

    /// Finds the breakpoints' places in a kernel.
    fn bind(&self, kernel: &Kernel) {
        for (id, place) in kernel.bind(self.breakpoints.iter().map(|breakpoint| &breakpoint.trigger)) {
            self.shared.send(&Event::Bound(id, place));
        }
    }

    /// Stops at a thread of the running block, and answers questions until it is told to go on. Returns whether
    /// the stop has counted: the session passes over some.
    fn stop(&mut self, reason: Reason, rank: usize, details: Vec<String>) -> bool {
        let block = &self.blocks[self.running];
        let frame = match reason {
            Reason::Breakpoints(_) | Reason::Step => 0,
            _ => block.frames(rank).position(|frame| !frame.level().is_in_library).unwrap_or(0),
        };
        let (focus, lanes) = (Focus { thread: block.name(rank), frame }, block.beside(rank));
        self.shared.send(&Event::Stopped(Stop { reason, focus, lanes, details }));
        while let Ok(request) = self.requests.recv() {
            match request {
                Request::Ask(question) => {
                    let answer = self.answer(question).map_err(|error| error.to_string());
                    self.shared.send(&Event::Answer(answer));
                }
                Request::Resume(motion) => {
                    self.move_on(motion);
                    return !matches!(motion, Motion::AsBefore);
                }
                Request::Interrupt => {}
                Request::Set(_) => self.heed(request),
            }
        }
        true
    }
}
