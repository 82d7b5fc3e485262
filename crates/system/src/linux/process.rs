//! Starting and ending processes.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

/// Sets the name by which a program knows itself.
pub fn name(command: &mut Command, name: &OsStr) {
    command.arg0(name);
}

/// Keeps a [`temporary`] executable for as long as it is needed.
pub struct Temporary(#[allow(dead_code, reason = "it is held open")] File);

/// A command for an executable in `folder`, which leaves nothing behind after [`replace`].
pub fn temporary(executable: &Path, folder: TempDir) -> io::Result<(Command, Temporary)> {
    let file = File::open(executable)?;
    drop(folder);
    Ok((Command::new(format!("/proc/self/fd/{}", file.as_raw_fd())), Temporary(file)))
}

/// Becomes a program, so that its status, signals and streams are this process's. It returns only why it could not.
pub fn replace(command: &mut Command, _kept: Option<Temporary>) -> io::Error {
    command.exec()
}

/// The signal that ended a process, if one did.
pub fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// How a process ended, as a shell would say.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.signal().map(|signal| 128 + signal).or(status.code()).unwrap_or(1) as u8
}

/// Ends this process without running destructors, which its other threads might trip over.
pub fn exit_at_once() -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(0) }
}

/// Has this process ended after so many more seconds of its own work, or with 0 never.
pub fn limit_processor_time(seconds: u32) {
    let [it_interval, it_value] = [0, seconds.into()].map(|tv_sec| libc::timeval { tv_sec, tv_usec: 0 });
    // SAFETY: the one pointer is to a whole value.
    unsafe { libc::setitimer(libc::ITIMER_VIRTUAL, &libc::itimerval { it_interval, it_value }, std::ptr::null_mut()) };
}

static FORKED: AtomicBool = AtomicBool::new(false);

/// From now on, [`forked`] is true in child processes.
pub fn watch_for_fork() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static WATCH: Once = Once::new();
    // SAFETY: the handler only stores to an atomic, which is async-signal-safe.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Whether this process was forked from one that watched for that, whose threads it therefore lacks.
#[inline]
pub fn forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// One of our own programs, which answers on its standard output what it reads from its standard input.
pub struct Helper {
    /// Unlike a pipe, a socket can be written to after its reader has died without a signal.
    socket: UnixStream,
    child: Child,
}

impl Helper {
    /// Starts one.
    pub fn start(program: &Path) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(program);
        // The user's libraries are not for it. Nor is Ctrl-C, which the user's program may survive.
        command.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH").process_group(0);
        let child = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        Ok(Self { socket, child })
    }

    /// Its input and its output.
    pub fn streams(&mut self) -> (impl io::Write, impl io::Read) {
        (&self.socket, &self.socket)
    }

    /// Closes its input, and waits for it.
    pub fn stop(&mut self) -> io::Result<ExitStatus> {
        self.socket.shutdown(std::net::Shutdown::Both)?;
        self.child.wait()
    }
}
