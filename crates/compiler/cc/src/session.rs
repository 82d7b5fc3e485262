//! One run of the compiler: its scratch folder, and the jobs that it runs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, fs, thread};

use anyhow::{Context, Result, bail};
use warpline_system::sync::{Condvar, Mutex};

use crate::{Options, Toolkit};

/// A tool found errors in its input. This is what it printed.
#[derive(Debug)]
pub struct Failed(pub String);

impl fmt::Display for Failed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.trim_end())
    }
}

impl std::error::Error for Failed {}

pub struct Session<'a> {
    pub toolkit: &'a Toolkit,
    pub options: &'a Options,
    /// Asked for once, by [`crate::link::gcc_folder`].
    pub gcc_folder: OnceLock<Option<PathBuf>>,
    report: &'a (dyn Fn(&str) + Sync),
    scratch: PathBuf,
    /// Removes `scratch` when dropped, unless intermediate files are to be kept.
    _cleanup: Option<tempfile::TempDir>,
    threads: usize,
    running: Mutex<usize>,
    finished: Condvar,
}

/// The compilation of one source.
pub struct Unit<'a> {
    pub session: &'a Session<'a>,
    pub source: &'a Path,
    /// What the names of its intermediate files start with.
    stem: String,
}

impl Unit<'_> {
    /// The path of an intermediate file.
    pub fn scratch(&self, ending: impl fmt::Display) -> PathBuf {
        self.session.scratch(&format!("{}.{ending}", self.stem))
    }
}

impl<'a> Session<'a> {
    pub fn new(toolkit: &'a Toolkit, options: &'a Options, report: &'a (dyn Fn(&str) + Sync)) -> Result<Self> {
        let temporary =
            || tempfile::Builder::new().prefix("warpline-").tempdir().context("cannot make a temporary folder");
        let cleanup = (!options.keep).then(temporary).transpose()?;
        let scratch = match &cleanup {
            Some(folder) => folder.path().into(),
            None => options.keep_directory.clone().unwrap_or_else(|| ".".into()),
        };
        let threads = match options.threads {
            0 => thread::available_parallelism().map_or(1, usize::from),
            count => count,
        };
        Ok(Self {
            toolkit,
            options,
            gcc_folder: OnceLock::new(),
            report,
            scratch,
            _cleanup: cleanup,
            threads,
            running: Mutex::new(0),
            finished: Condvar::new(),
        })
    }

    /// The unit for the source at this position among the inputs, which tells apart sources of one name.
    pub fn unit(&'a self, position: usize, source: &'a Path) -> Unit<'a> {
        let stem = source.file_stem().unwrap_or_default().display();
        Unit {
            session: self,
            source,
            stem: if position == 0 { stem.to_string() } else { format!("{stem}.{position}") },
        }
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    /// Prints a line of `--verbose` output. Build systems parse these.
    pub fn trace(&self, line: &str) {
        if self.options.verbose {
            (self.report)(&format!("#$ {line}\n"));
        }
    }

    /// Runs a tool when a core is free, and passes on its warnings.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).map(quote).collect();
        self.trace(&words.join(" "));
        if self.options.dry_run {
            return Ok(());
        }
        *self.finished.wait_while(self.running.lock(), |running| *running >= self.threads) += 1;
        let output = command.output();
        *self.running.lock() -= 1;
        self.finished.notify_one();

        let output = output.with_context(|| format!("cannot run {}", words[0]))?;
        std::io::stdout().write_all(&output.stdout)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => (self.report)(&messages),
            Some(_) if !messages.is_empty() => bail!(Failed(messages.into_owned())),
            _ => bail!("{messages}{} stopped with {}", words[0], output.status),
        }
        Ok(())
    }

    /// Applies `job` to the items in parallel. The error, if any, is that of the first item to have one.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], job: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let mut results: Vec<_> = items.iter().map(|_| None).collect();
        let (queue, failed) = (Mutex::new(items.iter().zip(&mut results)), AtomicBool::new(false));
        let next = || queue.lock().next().filter(|_| !failed.load(Ordering::Relaxed));
        thread::scope(|scope| {
            for _ in 0..self.threads.min(items.len()) {
                scope.spawn(|| {
                    while let Some((item, result)) = next() {
                        failed.fetch_or(result.insert(job(item)).is_err(), Ordering::Relaxed);
                    }
                });
            }
        });
        results.into_iter().flatten().collect()
    }

    /// Reads what a tool wrote. In a dry run that is nothing.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        if self.options.dry_run {
            return Ok(Vec::new());
        }
        fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Reads PTX or LLVM IR, in which only comments can be other than ASCII.
    pub fn read_text(&self, path: &Path) -> Result<String> {
        let lossy = |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
        Ok(String::from_utf8(self.read(path)?).unwrap_or_else(lossy))
    }

    /// Writes a file atomically, or standard output for `-`.
    pub fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        let contents = contents.as_ref();
        let write = || {
            if path == Path::new("-") {
                return std::io::stdout().write_all(contents);
            }
            // Renaming would replace /dev/null or /dev/stdout itself.
            if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
                return fs::write(path, contents);
            }
            let mut file = warpline_system::files::temporary_beside(path)?;
            file.write_all(contents)?;
            file.persist(path).map(drop).map_err(|error| error.error)
        };
        if self.options.dry_run { Ok(()) } else { write().with_context(|| format!("cannot write {}", path.display())) }
    }
}

/// A word as a shell would need it.
pub fn quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if !word.is_empty() && word.chars().all(|character| character.is_alphanumeric() || "+,-./:=@_".contains(character))
    {
        return word.into_owned();
    }
    let escape = |character| "\"$\\`".contains(character).then_some('\\').into_iter().chain([character]);
    format!("\"{}\"", word.chars().flat_map(escape).collect::<String>())
}
