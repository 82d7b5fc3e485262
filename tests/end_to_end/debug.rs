//! `warpline debug`, driven as a user and as an editor would.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use warpline_tests::{Expect, Sandbox, repository};

const PROMPT: &str = "(warpline) ";

/// A sandbox with the sources in it, so that their names are short.
fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["tour.cu", "cases.cu", "linked.cu"] {
        sandbox.write(name, fs::read(repository("tests/debug").join(name)).unwrap());
    }
    sandbox
}

/// Hides addresses, which are the only numbers with more than eight hexadecimal digits.
fn without_addresses(text: &str) -> String {
    let piece = |piece: &str| {
        let rest = piece.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        if piece.len() - rest.len() > 8 { format!("ADDRESS{rest}") } else { piece.to_owned() }
    };
    text.split("0x").map(piece).collect::<Vec<_>>().join("0x")
}

/// A transcript has sessions, each a `$` with the debugger's arguments and then all that it prints. The commands after
/// the prompts are typed again. `UPDATE_EXPECT=1` rewrites it.
fn replay(sandbox: &Sandbox, name: &str) {
    let path = repository("tests/debug").join(name);
    let (expected, mut actual) = (fs::read_to_string(&path).unwrap(), String::new());
    for session in expected.split("$ warpline debug ").skip(1) {
        let arguments = session.lines().next().unwrap();
        let commands: Vec<_> = session.lines().filter_map(|line| line.strip_prefix(PROMPT)).collect();
        let script = fs::File::open(sandbox.write("script", commands.join("\r\n"))).unwrap();
        let output = sandbox.warpline().arg("debug").args(arguments.split(' ')).stdin(script).output().unwrap();
        let printed = without_addresses(&String::from_utf8(output.stdout).unwrap());
        assert_eq!(output.status.success(), !printed.contains("\nerror: "), "{printed}");
        actual += &format!("$ warpline debug {arguments}\n{printed}\n");
    }
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        return fs::write(path, actual).unwrap();
    }
    let difference = (1..).zip(expected.lines().zip(actual.lines())).find(|(_, (expected, actual))| expected != actual);
    assert!(expected == actual, "{name} differs at {difference:#?}");
}

#[test]
fn a_user_stops_steps_looks_and_watches() {
    let sandbox = with_sources();
    for (flag, name) in [("-G", "tour"), ("-lineinfo", "optimised"), ("-O2", "plain")] {
        sandbox.nvcc().args([flag, "tour.cu", "-o", name]).succeeds();
    }
    assert_eq!(sandbox.nvcc().args(["-G", "-ptx", "linked.cu"]).output().unwrap().stderr, b"");
    replay(&sandbox, "tour.txt");
}

#[test]
fn a_user_meets_faults_classes_linked_code_and_a_kernel_that_never_ends() {
    let sandbox = with_sources();
    sandbox.nvcc().args(["-G", "-g", "-rdc=true", "cases.cu", "linked.cu", "-o", "cases"]).succeeds();
    sandbox.write("known.toml", "[[suppress]]\nfunction = \"overrun\"");
    replay(&sandbox, "cases.txt");
    let mut terminal = sandbox.command("python3");
    terminal.arg(repository("tests/debug/terminal.py")).arg(warpline_tests::toolkit("bin/warpline")).succeeds();

    let mut editor =
        Editor::start(&sandbox, json!({ "program": "cases", "cwd": sandbox.path(""), "args": ["spinning"] }));
    editor.request("configurationDone", json!({}));
    let thread = editor.request("threads", json!({}))["threads"][0]["id"].clone();
    editor.request("pause", json!({ "threadId": thread }));
    assert_eq!(editor.stop("pause").1[0]["name"], "spinning");
    editor.finish();

    let mut editor = Editor::start(&sandbox, json!({ "program": "./cases", "args": ["overrun"] }));
    editor.request("configurationDone", json!({}));
    let (thread, frames) = editor.stop("exception");
    assert_eq!(
        editor.request("exceptionInfo", json!({ "threadId": thread }))["description"],
        "an access is out of bounds"
    );
    assert_eq!((&frames[0]["line"], editor.evaluate(&frames[0], "index")), (&json!(12), "16".to_owned()));
    assert!(editor.output.contains("error[out-of-bounds]"));
    editor.finish();
}

/// An editor's end of the Debug Adapter Protocol.
struct Editor {
    adapter: Child,
    input: BufReader<ChildStdout>,
    sequence: u64,
    /// Those that have yet to be waited for.
    events: Vec<Value>,
    output: String,
}

impl Editor {
    fn start(sandbox: &Sandbox, launch: Value) -> Self {
        let mut command = sandbox.warpline();
        let mut adapter =
            command.args(["debug", "--dap"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = BufReader::new(adapter.stdout.take().unwrap());
        let mut editor = Self { adapter, input, sequence: 0, events: Vec::new(), output: String::new() };
        let capabilities = editor.request("initialize", json!({ "adapterID": "warpline" }));
        assert_eq!(capabilities["supportsConfigurationDoneRequest"], true);
        editor.event("initialized");
        assert!(editor.refusal("launch", json!({})).contains("needs a `program`"));
        editor.request("launch", launch);
        editor
    }

    /// Reads a message, and returns it if it is a response.
    fn read(&mut self) -> Option<Value> {
        let mut header = String::new();
        (0..2).for_each(|_| _ = self.input.read_line(&mut header).unwrap());
        let mut body = vec![0; header.strip_prefix("Content-Length: ").unwrap().trim().parse().unwrap()];
        self.input.read_exact(&mut body).unwrap();
        let message: Value = serde_json::from_slice(&body).unwrap();
        match message["event"].as_str() {
            Some("output") => self.output += message["body"]["output"].as_str().unwrap(),
            Some(_) => self.events.push(message),
            None => return Some(message),
        }
        None
    }

    fn exchange(&mut self, command: &str, arguments: Value, success: bool) -> Value {
        self.sequence += 1;
        let body =
            json!({ "seq": self.sequence, "type": "request", "command": command, "arguments": arguments }).to_string();
        write!(self.adapter.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let response = std::iter::repeat_with(|| self.read()).flatten().next().unwrap();
        assert!(response["request_seq"] == self.sequence && response["success"] == success, "{response}");
        response
    }

    fn request(&mut self, command: &str, arguments: Value) -> Value {
        self.exchange(command, arguments, true)["body"].take()
    }

    fn refusal(&mut self, command: &str, arguments: Value) -> String {
        self.exchange(command, arguments, false)["message"].as_str().unwrap().to_owned()
    }

    fn event(&mut self, name: &str) -> Value {
        loop {
            match self.events.iter().position(|event| event["event"] == name) {
                Some(index) => return self.events.remove(index)["body"].take(),
                None => assert!(self.read().is_none()),
            }
        }
    }

    /// The thread and the frames of the next stop.
    fn stop(&mut self, reason: &str) -> (Value, Value) {
        let stop = self.event("stopped");
        assert_eq!(stop["reason"], reason);
        (
            stop["threadId"].clone(),
            self.request("stackTrace", json!({ "threadId": stop["threadId"] }))["stackFrames"].take(),
        )
    }

    fn evaluate(&mut self, frame: &Value, expression: &str) -> String {
        let answer = self.request("evaluate", json!({ "frameId": frame["id"], "expression": expression }));
        answer["result"].as_str().unwrap().to_owned()
    }

    /// Opens a scope, and then variables in it, as clicks would.
    fn open(&mut self, frame: &Value, path: &[&str]) -> Value {
        let named =
            |list: Value, name: &str| list.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone();
        let scope = named(self.request("scopes", json!({ "frameId": frame["id"] }))["scopes"].take(), path[0]);
        path[1..].iter().fold(scope, |parent, name| {
            let arguments = json!({ "variablesReference": parent["variablesReference"] });
            named(self.request("variables", arguments)["variables"].take(), name)
        })
    }

    fn finish(mut self) {
        self.request("disconnect", json!({}));
        assert!(self.adapter.wait().unwrap().success());
    }
}

#[test]
fn an_editor_stops_steps_looks_and_watches() {
    let sandbox = Sandbox::new();
    let source = sandbox.write("my work/tour é.cu", fs::read(repository("tests/debug/tour.cu")).unwrap());
    let mut editor = Editor::start(&sandbox, json!({ "program": source, "stopOnEntry": true }));
    let lines = |breakpoints| json!({ "source": { "path": source }, "breakpoints": breakpoints });
    let wanted =
        json!([{ "line": 40, "condition": "blockIdx.x == 1 && threadIdx.x == 34" }, { "line": 9, "condition": "1 +" }]);
    let set = editor.request("setBreakpoints", lines(wanted))["breakpoints"].take();
    assert!(set[0]["reason"] == "pending" && set[0]["line"] == 40 && set[1]["reason"] == "failed", "{set}");
    editor.request("configurationDone", json!({}));
    let (thread, frames) = editor.stop("entry");
    assert_eq!((&frames[0]["line"], &frames[0]["source"]["path"]), (&json!(33), &json!(source)));
    assert_eq!(editor.event("thread")["threadId"], thread);
    assert_eq!(editor.event("breakpoint")["breakpoint"]["verified"], true);

    editor.request("continue", json!({ "threadId": thread }));
    let (thread, frames) = editor.stop("breakpoint");
    for (path, expected) in [
        (&["Locals", "i"][..], "98"),
        (&["Locals", "point", "x"], "50"),
        (&["Arguments", "origin", "shape"], "Square"),
        (&["Arguments", "in", "[0]"], "0"),
        (&["Shared", "tile", "[1]", "[2]"], "9604"),
        (&["Globals", "weights"], "{0.5, 0.25}"),
        (&["Built in", "threadIdx", "x"], "34"),
        (&["Warp", "square", "lane 4"], "10000"),
    ] {
        assert_eq!(editor.open(&frames[0], path)["value"], expected, "{path:?}");
    }
    let row = editor.open(&frames[0], &["Shared", "tile", "[0]"])["variablesReference"].take();
    let page =
        editor.request("variables", json!({ "variablesReference": row, "start": 31, "count": 5 }))["variables"].take();
    assert!(page[0]["evaluateName"] == "tile[0][31]" && page[0]["value"] == "9025" && page[1].is_null(), "{page}");
    assert!(editor.evaluate(&frames[0], "lanes i").starts_with("[96, 97, "));
    let threads = editor.request("threads", json!({}))["threads"].take();
    assert_eq!((threads.as_array().unwrap().len(), &threads[34]["id"]), (64, &thread));
    let other = editor.request("stackTrace", json!({ "threadId": threads[5]["id"] }))["stackFrames"].take();
    assert_eq!((&other[0]["line"], editor.evaluate(&other[0], "i")), (&json!(39), "69".to_owned()));
    assert!(editor.refusal("evaluate", json!({ "expression": "nothing" })).contains("there is no `nothing`"));
    assert!(editor.refusal("variables", json!({ "variablesReference": 9999 })).contains("no such variable"));
    assert!(editor.refusal("stepBack", json!({})).contains("not supported"));

    for (command, function, line) in
        [("next", "tour", 41), ("next", "tour", 45), ("stepIn", "twice<int>", 26), ("stepOut", "tour", 45)]
    {
        editor.request(command, json!({ "threadId": thread }));
        let frame = editor.stop("step").1[0].take();
        assert_eq!((&frame["name"], &frame["line"]), (&json!(function), &json!(line)), "{command}");
    }

    let watched = editor.request("dataBreakpointInfo", json!({ "name": "out[127]" }))["dataId"].take();
    editor.request("setDataBreakpoints", json!({ "breakpoints": [{ "dataId": watched }] }));
    editor.request("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "factorial", "hitCondition": "3" }] }));
    editor.request("continue", json!({ "threadId": thread }));
    assert_eq!(editor.stop("breakpoint").1.as_array().unwrap().len(), 4);
    editor.request("setFunctionBreakpoints", json!({ "breakpoints": [] }));
    editor.request("continue", json!({ "threadId": thread }));
    let (thread, frames) = editor.stop("data breakpoint");
    assert!(editor.output.contains("out[127] changed from 0 to 4122"), "{}", editor.output);

    let locals = editor.open(&frames[0], &["Locals"])["variablesReference"].take();
    editor.request("setVariable", json!({ "variablesReference": locals, "name": "out[3]", "value": "-i" }));
    editor.request("continue", json!({ "threadId": thread }));
    assert_eq!(editor.event("exited")["exitCode"], 0);
    assert!(editor.output.ends_with("out[3] = -127\n"), "{}", editor.output);
    editor.event("terminated");
    editor.finish();
}

#[test]
fn mistakes_are_explained_before_the_program_runs() {
    let sandbox = Sandbox::new();
    let complaint = |arguments: &[&str], input: &str| {
        sandbox
            .warpline()
            .arg("debug")
            .args(arguments)
            .stdin(fs::File::open(sandbox.write("input", input)).unwrap())
            .fails()
    };
    assert!(complaint(&["./missing"], "").contains("cannot run ./missing"));
    assert!(complaint(&["--device", "gpu", "true"], "").contains("runs programs on the CPU"));
    assert!(complaint(&["--dap"], "Content-Length: 99999999999\r\n\r\n").contains("a message may take"));
    assert!(complaint(&["--dap"], "Content-Length: 2\r\n\r\n{]").contains("not JSON"));
}
