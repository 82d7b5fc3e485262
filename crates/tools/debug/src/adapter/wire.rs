//! The Debug Adapter Protocol's framing: headers, a blank line, and JSON.

use std::io::{BufRead, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use warpline_system::sync::Mutex;

const MOST_HEADER_BYTES: u64 = 4096;
const MOST_BYTES: usize = 16 << 20;

/// The next message, unless the input has ended.
pub fn read(input: &mut impl BufRead) -> Result<Option<Value>> {
    let (mut length, mut headers) = (None, input.by_ref().take(MOST_HEADER_BYTES));
    loop {
        let mut line = String::new();
        if headers.read_line(&mut line)? == 0 {
            ensure!(headers.limit() != 0, "a message's headers may take {MOST_HEADER_BYTES} bytes");
            return Ok(None);
        }
        match line.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => length = value.trim().parse().ok(),
            None if line.trim().is_empty() => break,
            _ => {}
        }
    }
    let length: usize = length.context("a message has no Content-Length")?;
    ensure!(length <= MOST_BYTES, "a message may take {MOST_BYTES} bytes");
    let mut body = vec![0; length];
    input.read_exact(&mut body).context("a message is cut short")?;
    serde_json::from_slice(&body).context("a message is not JSON")
}

/// Writes messages to the standard output, from any thread.
#[derive(Clone, Default)]
pub struct Writer(Arc<Mutex<u64>>);

impl Writer {
    /// An editor that has gone is noticed by the end of its input.
    pub fn send(&self, mut message: Value) {
        let mut sequence = self.0.lock();
        *sequence += 1;
        message["seq"] = json!(*sequence);
        let (body, mut output) = (message.to_string(), std::io::stdout().lock());
        let _ = write!(output, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| output.flush());
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({ "type": "event", "event": name, "body": body }));
    }

    pub fn output(&self, category: &str, text: &str) {
        self.event("output", json!({ "category": category, "output": text }));
    }
}
