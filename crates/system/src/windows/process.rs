//! Starting and ending processes.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::ffi::OsStr;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tempfile::TempDir;
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess, GetProcessTimes, TerminateProcess};

/// A program always knows itself by its path.
pub fn name(_: &mut Command, _: &OsStr) {}

pub struct Temporary(#[allow(dead_code, reason = "dropping it deletes it")] TempDir);

pub fn temporary(executable: &Path, folder: TempDir) -> io::Result<(Command, Temporary)> {
    Ok((Command::new(executable), Temporary(folder)))
}

/// No process can become another, so this one waits, and ends as that did.
pub fn replace(command: &mut Command, kept: Option<Temporary>) -> io::Error {
    super::interruptions::defer();
    let status = command.status();
    drop(kept);
    status.map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

pub fn signal_of(_: ExitStatus) -> Option<i32> {
    None
}

pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

fn terminate(status: u32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { TerminateProcess(GetCurrentProcess(), status) };
    std::process::abort()
}

pub fn exit_at_once() -> ! {
    terminate(0)
}

fn seconds_used() -> u64 {
    let [mut start, mut end, mut system, mut user] = [FILETIME::default(); 4];
    // SAFETY: each pointer is to a whole value.
    unsafe { GetProcessTimes(GetCurrentProcess(), &mut start, &mut end, &mut system, &mut user) };
    (u64::from(user.dwHighDateTime) << 32 | u64::from(user.dwLowDateTime)) / 10_000_000
}

pub fn limit_processor_time(seconds: u32) {
    static LIMIT: AtomicU64 = AtomicU64::new(u64::MAX);
    static WATCH: Once = Once::new();
    LIMIT.store(if seconds == 0 { u64::MAX } else { seconds_used() + u64::from(seconds) }, Ordering::Relaxed);
    WATCH.call_once(|| {
        std::thread::spawn(|| {
            while seconds_used() <= LIMIT.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_secs(1));
            }
            terminate(1)
        });
    });
}

pub fn watch_for_fork() {}

#[inline]
pub fn forked() -> bool {
    false
}

pub struct Helper(Child);

impl Helper {
    pub fn start(program: &Path) -> io::Result<Self> {
        // Without a console it gets no Ctrl-C, which the user's program may survive.
        let mut command = Command::new(program);
        command.creation_flags(CREATE_NO_WINDOW).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map(Self)
    }

    pub fn streams(&mut self) -> (impl io::Write, impl io::Read) {
        self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).expect("it has not been stopped")
    }

    pub fn stop(&mut self) -> io::Result<ExitStatus> {
        self.0.wait()
    }
}
