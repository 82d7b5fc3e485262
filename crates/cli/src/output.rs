//! Where results go: a file that is never left half written, or standard output.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warpline_system::{files, replace_file};

/// Prints a line. A reader that has gone away, such as `head`, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(()),
    }
}

/// A path that is known to be writable, or `-`.
pub struct Output(PathBuf);

impl Output {
    /// Checks the path now, so that a mistake in it does not cost the work whose result goes there.
    pub fn new(path: &Path) -> Result<Self> {
        let output = Self(path.into());
        anyhow::ensure!(output.is_standard() || !path.is_dir(), "cannot write {}: it is a folder", path.display());
        let attempt = || files::temporary_beside(&output.resolved()?);
        output.is_file().then(attempt).transpose().with_context(|| output.complaint())?;
        Ok(output)
    }

    fn is_standard(&self) -> bool {
        self.0 == Path::new("-") || self.0 == Path::new("/dev/stdout")
    }

    /// Whether it is to be replaced, which a pipe or a device must not be.
    pub fn is_file(&self) -> bool {
        !self.is_standard()
            && !self.0.starts_with("/dev/fd")
            && self.0 != Path::new("/dev/stderr")
            && !fs::metadata(&self.0).is_ok_and(|metadata| !metadata.is_file())
    }

    fn complaint(&self) -> String {
        format!("cannot write {}", self.0.display())
    }

    /// Where the file really goes. Its folder is made.
    fn resolved(&self) -> io::Result<PathBuf> {
        let path = files::resolve(&self.0).or_else(|_| std::path::absolute(&self.0))?;
        fs::create_dir_all(path.parent().unwrap_or(&path)).map(|()| path)
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let text = text.trim_end();
        if self.is_standard() {
            return print(text);
        }
        let attempt = || {
            if !self.is_file() {
                return writeln!(fs::File::options().append(true).open(&self.0)?, "{text}");
            }
            replace_file(&self.resolved()?, format!("{text}\n").as_bytes())
        };
        attempt().with_context(|| self.complaint())
    }
}
