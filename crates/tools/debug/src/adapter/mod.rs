//! The debugger for editors: the Debug Adapter Protocol, on the standard input and output.

mod breakpoints;
mod inspect;
pub(crate) mod wire;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use inspect::Handles;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use warpline_check::report::Style;
use wire::Writer;

use crate::protocol::{Focus, Motion, Reason, Stop};
use crate::session::{News, Program, Session};

/// How long to listen to the editor alone while nothing is running.
const PAUSE: Duration = Duration::from_millis(100);
/// How long the end of a run waits for its output, which a child of the program may hold open.
const DRAIN: Duration = Duration::from_secs(1);
/// A longer line of the program's output is passed on in pieces.
const MOST_OUTPUT_BYTES: u64 = 64 << 10;

/// Makes a program of a command line.
pub type Loader<'a> = &'a dyn Fn(&[OsString]) -> Result<Program>;

/// The arguments of `launch`. These names are public for good.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    program: Option<PathBuf>,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, Option<String>>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    no_debug: bool,
}

struct Adapter<'a> {
    session: Session,
    load: Loader<'a>,
    /// What to launch if the editor names no program.
    default: &'a [OsString],
    writer: Writer,
    /// What the editor calls the first line of a file, and the first column.
    origins: [u32; 2],
    /// Holds what has been compiled for it.
    program: Option<Program>,
    /// The program starts when it has been both given and configured.
    command: Option<Command>,
    is_configured: bool,
    stops_on_entry: bool,
    /// Whether the editor has asked for a run without stops.
    is_passive: bool,
    /// Is closed when the program's output has all been passed on.
    draining: Option<std::sync::mpsc::Receiver<()>>,
    stop: Option<Stop>,
    handles: Handles,
}

fn field<T: DeserializeOwned>(arguments: &Value, name: &str) -> Result<T> {
    T::deserialize(&arguments[name]).with_context(|| format!("`{name}` is missing or wrong"))
}

/// Serves one editor until it disconnects.
pub fn serve(session: Session, load: Loader, default: &[OsString]) -> Result<()> {
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        std::iter::from_fn(|| wire::read(&mut input).transpose()).try_for_each(|request| sender.send(request))
    });
    let (writer, program, command, is_configured, stops_on_entry, is_passive, draining, stop, handles) =
        Default::default();
    let origins = [1, 1];
    let mut adapter = Adapter {
        session,
        load,
        default,
        writer,
        origins,
        program,
        command,
        is_configured,
        stops_on_entry,
        is_passive,
        draining,
        stop,
        handles,
    };
    loop {
        let is_running = adapter.session.is_alive() && !adapter.session.is_stopped();
        match requests.recv_timeout(if is_running { Duration::ZERO } else { PAUSE }) {
            Ok(request) => {
                if !adapter.respond(&request.context("the editor does not speak the Debug Adapter Protocol")?) {
                    return Ok(());
                }
            }
            Err(RecvTimeoutError::Timeout) => adapter.session.poll()?.into_iter().for_each(|news| adapter.tell(news)),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

/// Passes one of the program's streams on to the editor.
fn forward(stream: impl Read + Send + 'static, category: &'static str, writer: Writer, done: Sender<()>) {
    std::thread::spawn(move || {
        let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
        while stream.by_ref().take(MOST_OUTPUT_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count != 0) {
            writer.output(category, &String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
        drop(done);
    });
}

impl Adapter<'_> {
    /// Returns whether to go on.
    fn respond(&mut self, request: &Value) -> bool {
        let command = request["command"].as_str().unwrap_or_default();
        let mut response =
            json!({ "type": "response", "request_seq": request["seq"], "command": command, "success": true });
        match self.handle(command, &request["arguments"]) {
            Ok(Value::Null) => {}
            Ok(body) => response["body"] = body,
            Err(error) => {
                (response["success"], response["message"]) = (json!(false), json!(format!("{error:#}")));
                response["body"] = json!({});
            }
        }
        self.writer.send(response);
        match command {
            "initialize" => self.writer.event("initialized", json!({})),
            "terminate" => self.writer.event("terminated", json!({})),
            "launch" | "configurationDone" if let Err(error) = self.start() => {
                self.writer.output("important", &format!("{error:#}\n"));
                self.writer.event("terminated", json!({}));
            }
            _ => {}
        }
        command != "disconnect"
    }

    fn handle(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        match command {
            "initialize" => {
                self.origins = ["linesStartAt1", "columnsStartAt1"].map(|name| (arguments[name] != false).into());
                return Ok(capabilities());
            }
            "launch" => self.launch(Launch::deserialize(arguments).context("the launch's configuration is wrong")?)?,
            "configurationDone" => self.is_configured = true,
            "setBreakpoints" | "setFunctionBreakpoints" | "setDataBreakpoints" => {
                return self.set_breakpoints(command, arguments);
            }
            "dataBreakpointInfo" => return self.data_breakpoint_info(arguments),
            "setExceptionBreakpoints" => {
                let filters: Vec<String> = field(arguments, "filters")?;
                let [findings, launches] = ["findings", "launches"].map(|name| filters.iter().any(|it| it == name));
                self.session
                    .catch(|catches| (catches.stops_at_findings, catches.stops_at_launches) = (findings, launches));
            }
            "continue" => {
                self.resume(Motion::Continue)?;
                return Ok(json!({ "allThreadsContinued": true }));
            }
            "next" | "stepIn" | "stepOut" => {
                let focus = Focus { thread: self.handles.thread(field(arguments, "threadId")?)?, frame: 0 };
                self.resume(match command {
                    "next" => Motion::Over(focus),
                    "stepIn" => Motion::Into(focus),
                    _ => Motion::Out(focus),
                })?;
            }
            "pause" => self.session.interrupt(),
            "disconnect" | "terminate" => self.session.kill(),
            "threads" => return self.threads(),
            "stackTrace" => return self.stack_trace(arguments),
            "scopes" => return self.scopes(arguments),
            "variables" => return self.variables(arguments),
            "evaluate" => return self.evaluate(arguments),
            "setVariable" => return self.set_variable(arguments),
            "exceptionInfo" => {
                let (id, text) = match self.stop.as_ref().map(|stop| &stop.reason) {
                    Some(Reason::Finding(text)) => ("finding", text),
                    Some(Reason::Fault(text)) => ("fault", text),
                    _ => bail!("this stop is not at a finding or a fault"),
                };
                return Ok(json!({ "exceptionId": id, "description": text, "breakMode": "always" }));
            }
            _ => bail!("`{command}` is not supported"),
        }
        Ok(Value::Null)
    }

    fn launch(&mut self, launch: Launch) -> Result<()> {
        let mut line = match (launch.program, &launch.cwd) {
            (Some(program), Some(folder)) if folder.join(&program).is_file() => {
                vec![std::path::absolute(folder.join(program))?.into()]
            }
            (Some(program), _) => vec![program.into()],
            (None, _) if self.default.is_empty() => bail!("the launch's configuration needs a `program`"),
            (None, _) => self.default.to_vec(),
        };
        line.extend(launch.args.iter().map(OsString::from));
        let program = (self.load)(&line)?;
        let mut command = program()?;
        for (name, value) in launch.env {
            // What leads the program to the CPU device comes first.
            let ours =
                command.get_envs().find(|(own, _)| *own == &*name).and_then(|(_, value)| value.map(OsString::from));
            match (ours, value) {
                (None, Some(value)) => command.env(name, value),
                (None, None) => command.env_remove(name),
                (Some(ours), Some(value)) if name.starts_with("LD_") => {
                    command.env(name, [ours, value.into()].join(":".as_ref()))
                }
                (Some(_), _) => continue,
            };
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        launch.cwd.map(|folder| command.current_dir(folder));
        self.program = Some(program);
        (self.command, self.stops_on_entry, self.is_passive) = (Some(command), launch.stop_on_entry, launch.no_debug);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let Some(command) = self.command.take_if(|_| self.is_configured) else { return Ok(()) };
        let (child, (done, draining)) = (self.session.start(command)?, channel());
        child.stdout.take().into_iter().for_each(|stream| forward(stream, "stdout", self.writer.clone(), done.clone()));
        child.stderr.take().into_iter().for_each(|stream| forward(stream, "stderr", self.writer.clone(), done.clone()));
        self.draining = Some(draining);
        self.stops_on_entry.then(|| self.session.interrupt());
        Ok(())
    }

    fn resume(&mut self, motion: Motion) -> Result<()> {
        self.session.resume(motion)?;
        self.stop = None;
        self.handles.forget_stop();
        Ok(())
    }

    fn tell(&mut self, news: News) {
        match news {
            News::Stopped(_) if self.is_passive => _ = self.session.resume(Motion::Continue),
            News::Stopped(stop) => self.stopped(stop),
            News::Found(finding) => self.writer.output("console", &finding.text(Style::Plain, false)),
            News::Bound(id) if let Ok(breakpoint) = self.describe(id) => {
                self.writer.event("breakpoint", json!({ "reason": "changed", "breakpoint": breakpoint }));
            }
            News::Bound(_) => {}
            News::Expired(id) => {
                self.writer
                    .event("breakpoint", json!({ "reason": "removed", "breakpoint": { "id": id, "verified": false } }));
            }
            News::Remark(text) => self.writer.output("console", &(text + "\n")),
            News::Ended(status) => {
                self.stop = None;
                self.draining.take().map(|draining| draining.recv_timeout(DRAIN));
                self.session.unbound().for_each(|text| self.writer.output("console", &(text + "\n")));
                self.writer.event("exited", json!({ "exitCode": warpline_system::process::shell_status(status) }));
                self.writer.event("terminated", json!({}));
            }
        }
    }

    fn stopped(&mut self, stop: Stop) {
        let (reason, hits, text) = match &stop.reason {
            Reason::Breakpoints(ids) => ("breakpoint", ids.clone(), None),
            &Reason::Watchpoint(id) => ("data breakpoint", vec![id], stop.details.last()),
            Reason::Step => ("step", Vec::new(), None),
            Reason::Interrupt if !self.stops_on_entry => ("pause", Vec::new(), None),
            Reason::Interrupt | Reason::Launch => ("entry", Vec::new(), None),
            Reason::Finding(text) | Reason::Fault(text) => ("exception", Vec::new(), Some(text)),
        };
        stop.details.iter().for_each(|detail| self.writer.output("console", &format!("{detail}\n")));
        let thread = self.handles.thread_id(stop.focus.thread);
        // There are too many threads to announce them all, but some editors follow only one that has been.
        if std::mem::replace(&mut self.handles.announced, thread) != thread {
            self.writer.event("thread", json!({ "reason": "started", "threadId": thread }));
        }
        let mut body =
            json!({ "reason": reason, "threadId": thread, "allThreadsStopped": true, "hitBreakpointIds": hits });
        text.inspect(|text| body["text"] = json!(text));
        self.writer.event("stopped", body);
        (self.stop, self.stops_on_entry) = (Some(stop), false);
    }
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsEvaluateForHovers": true,
        "supportsExceptionInfoRequest": true,
        "supportsSetVariable": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [
            { "filter": "findings", "label": "Checker findings", "default": true },
            { "filter": "launches", "label": "Kernel launches", "default": false },
        ],
    })
}
