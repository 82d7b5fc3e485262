//! Updating files only when they are out of date, and never leaving one half written.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Has `write` make a file beside `output`, then renames it, so that running programs keep the old one.
pub fn replace(output: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let partial = output.with_added_extension(format!("{}.partial", std::process::id()));
    let attempt = || {
        fs::create_dir_all(output.parent().context("it has no folder")?)?;
        write(&partial)?;
        anyhow::Ok(fs::rename(&partial, output)?)
    };
    attempt()
        .inspect_err(|_| drop(fs::remove_file(&partial)))
        .with_context(|| format!("cannot make {}", output.display()))
}

/// Replaces `output` if it is older than one of `inputs`, or than this program, which holds the recipe.
pub fn make(output: &Path, inputs: &[PathBuf], write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let (built, recipe) = (modified(output), std::env::current_exe()?);
    if inputs.iter().chain([&recipe]).any(|input| modified(input) > built) { replace(output, write) } else { Ok(()) }
}

/// Makes `link` a symbolic link to `original`.
pub fn link(original: impl AsRef<Path>, link: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|current| current == original.as_ref()) {
        return Ok(());
    }
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;
    replace(link, |partial| Ok(symlink(original, partial)?))
}

/// Copies a file or a link with its time of change, unless `to` already has that time.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if let Ok(original) = fs::read_link(from) {
        return link(original, to);
    }
    let time = modified(from).with_context(|| format!("{} is missing", from.display()))?;
    if modified(to) == Some(time) {
        return Ok(());
    }
    replace(to, |partial| {
        fs::copy(from, partial)?;
        Ok(fs::File::options().read(true).write(cfg!(windows)).open(partial)?.set_modified(time)?)
    })
}

/// The files and links under `folder`, sorted.
pub fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.extend(walk(&entry.path())?);
        } else {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// Copies everything under `from` into `to`, and returns the copies.
pub fn copy_tree(from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
    let copy_one = |file: PathBuf| {
        let destination = to.join(file.strip_prefix(from)?);
        copy(&file, &destination).map(|()| destination)
    };
    walk(from)?.into_iter().map(copy_one).collect()
}
