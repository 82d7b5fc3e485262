//! The daemon that governs a machine with several users.

mod audit;
mod governor;
mod policy;
mod server;

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use audit::{Event, Log};
use governor::Governor;
use nix::sys::signal::{SigSet, Signal};
pub use policy::Policy;
use warpline_input::TomlFile;
use warpline_system::sync::Mutex;

use crate::{Folder, watch};

/// How often the board and the policy file are looked at.
const ROUND: Duration = Duration::from_millis(200);

pub struct Options {
    pub policy: PathBuf,
    pub audit_log: PathBuf,
    pub folder: Folder,
    /// Where to serve metrics.
    pub metrics: Option<TcpListener>,
}

fn say(message: impl Display) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "warpline: {message}");
}

/// Governs until `SIGTERM` or `SIGINT`.
pub fn run(options: Options) -> Result<()> {
    let Options { policy: path, audit_log, folder, metrics } = options;
    let mut file = PolicyFile { seen: stamp(&path), applied: stamp(&path), path };
    let policy = file.read()?;
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    signals.thread_block()?;

    let _exclusive = claim(&folder)?;
    let board = &*Box::leak(Box::new(folder.governed_board()?));
    let governor = Governor { policy, board, log: Log::new(&audit_log)? };
    governor.log.append(Event::Started { pid: std::process::id() })?;
    governor.log.append(file.loaded(&governor.policy))?;
    governor.enforce()?;
    let governor = Arc::new(Mutex::new(governor));

    let listener = listen(&folder).with_context(|| format!("cannot listen at {}", folder.socket().display()))?;
    let (shared, (sender, received)) = (governor.clone(), mpsc::channel());
    thread::spawn(move || server::serve(&listener, &shared));
    thread::spawn(move || while signals.wait().is_ok_and(|signal| sender.send(signal).is_ok()) {});
    if let Some(listener) = metrics {
        thread::spawn(move || watch::serve_metrics(&listener, || Ok(watch::Snapshot::of(watch::processes(board)))));
    }
    say(format_args!("listening at {}, with the audit log in {}", folder.socket().display(), audit_log.display()));

    let mut complaint = None;
    loop {
        match received.recv_timeout(ROUND).ok() {
            Some(Signal::SIGTERM | Signal::SIGINT) => break,
            signal => {
                let outcome = file.reload(&governor, signal.is_some()).and_then(|()| governor.lock().sweep());
                let before = std::mem::replace(&mut complaint, outcome.err().map(|error| format!("{error:#}")));
                complaint.iter().filter(|_| complaint != before).for_each(say);
            }
        }
    }
    fs::remove_file(folder.socket())?;
    let governor = governor.lock();
    governor.sweep().and_then(|()| governor.log.append(Event::Stopped))
}

/// Makes the folder, and becomes its only daemon for as long as the file is open.
fn claim(folder: &Folder) -> Result<File> {
    let shown = folder.0.display();
    let made = DirBuilder::new().recursive(true).mode(0o755).create(&folder.0);
    let file = made.and_then(|()| File::create(folder.0.join("daemon.lock"))).with_context(|| {
        format!("cannot use {shown}: name a folder under /dev/shm in {}, for the daemon and for jobs", Folder::VARIABLE)
    })?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    ensure!(file.try_lock().is_ok(), "another daemon governs {shown}");
    Ok(file)
}

/// Replaces a dead daemon's socket in one step, so that no job finds the machine ungoverned.
fn listen(folder: &Folder) -> Result<UnixListener> {
    let fresh = folder.socket().with_extension("new");
    _ = fs::remove_file(&fresh);
    let listener = UnixListener::bind(&fresh)?;
    fs::set_permissions(&fresh, Permissions::from_mode(0o666))?;
    fs::rename(fresh, folder.socket())?;
    Ok(listener)
}

/// Differs whenever a file has been changed or replaced.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

struct PolicyFile {
    path: PathBuf,
    /// What it was like in the last round, and when it was last read.
    seen: Stamp,
    applied: Stamp,
}

impl PolicyFile {
    fn read(&self) -> Result<Policy> {
        Ok(Policy::parse(&TomlFile::read(&self.path)?)?)
    }

    fn loaded<'a>(&self, policy: &'a Policy) -> Event<'a> {
        Event::PolicyLoaded { file: self.path.display().to_string(), tenants: policy.tenants() }
    }

    /// Reads the file again if asked to, or if it has changed and then stayed the same for a round: an editor may
    /// write it in pieces.
    fn reload(&mut self, governor: &Mutex<Governor>, asked: bool) -> Result<()> {
        let settled = std::mem::replace(&mut self.seen, stamp(&self.path)) == self.seen;
        if !asked && (!settled || self.seen == self.applied) {
            return Ok(());
        }
        let (policy, mut governor) = (self.read(), governor.lock());
        match policy {
            Ok(policy) => {
                governor.log.append(self.loaded(&policy))?;
                governor.policy = policy;
                governor.enforce()?;
                say(format_args!("loaded {}", self.path.display()));
            }
            Err(error) => {
                governor.log.append(Event::PolicyRejected { cause: error.to_string() })?;
                say(format_args!("{error}; keeping the last good policy"));
            }
        }
        self.applied = self.seen;
        Ok(())
    }
}
