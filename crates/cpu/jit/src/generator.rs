//! Runs the code generator, and keeps it for the next job: loading LLVM takes as long as a small kernel.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use warpline_system::process::Helper;
use warpline_system::sync::Mutex;

use crate::protocol::{self, Job, Options, Reply};

/// The generator's program, and its processes that have no job.
pub struct Generator {
    pub path: PathBuf,
    idle: Mutex<Vec<Process>>,
}

impl Generator {
    pub fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default() }
    }

    /// Tells one build of the program from another.
    pub fn identity(&self) -> io::Result<(u64, u128)> {
        let file = self.path.metadata()?;
        Ok((file.len(), file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()))
    }

    /// Has a job done. Each thread that calls this at once gets a process of its own.
    /// If LLVM crashes or runs out of time, the job is tried again without its optimisations.
    pub fn run(&self, job: &Job) -> io::Result<Reply> {
        let options = Options { unoptimized: true, ..job.options };
        self.attempt(job).or_else(|_| self.attempt(&Job { options, ..job.clone() }))
    }

    fn attempt(&self, job: &Job) -> io::Result<Reply> {
        let idle = || self.idle.lock();
        let waiting = idle().pop();
        // One that has waited too long has exited.
        let (reply, process) = match waiting.map(|process| process.run(job)) {
            Some(Ok(done)) => done,
            Some(Err(error)) if error.kind() == io::ErrorKind::Other => return Err(error),
            _ => Process(Helper::start(&self.path)?).run(job)?,
        };
        idle().push(process);
        Ok(reply)
    }
}

struct Process(Helper);

impl Process {
    fn run(mut self, job: &Job) -> io::Result<(Reply, Self)> {
        let exchange =
            |(mut to, from)| protocol::send(&mut to, job).and_then(|()| protocol::receive(&mut BufReader::new(from)));
        match exchange(self.0.streams()) {
            Ok(reply) => Ok((reply, self)),
            Err(error) => match self.0.stop() {
                Ok(status) if !status.success() => Err(io::Error::other(format!("it ended with {status}"))),
                _ => Err(error),
            },
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.stop();
    }
}
