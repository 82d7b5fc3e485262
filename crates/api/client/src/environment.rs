//! Changes the lists in a command's environment that the dynamic loader reads.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use crate::loader::SEARCH_PATH;

const PRELOAD: &str = "LD_PRELOAD";

/// Loads a library into a command, and whatever it starts, before any that a program names. It then answers to its
/// `SONAME`, whatever paths the program was linked with. No other library may have its file's name.
pub fn preload(command: &mut Command, library: &Path) {
    let (folder, name) = (library.parent().unwrap_or(library), library.file_name().unwrap_or_default());
    // Spaces separate the libraries to preload, so such a path has to be found by searching.
    let has_space = folder.as_os_str().as_encoded_bytes().contains(&b' ');
    if has_space && !env::split_paths(&value(command, SEARCH_PATH)).any(|searched| searched == folder) {
        prepend(command, SEARCH_PATH, folder.as_os_str());
    }
    let preloaded = value(command, PRELOAD);
    if !preloaded.as_encoded_bytes().windows(name.len()).any(|window| window == name.as_encoded_bytes()) {
        // A sanitiser's runtime insists on being the first.
        command.env(PRELOAD, join(&preloaded, if has_space { name } else { library.as_os_str() }));
    }
}

/// Puts an item first in a list whose items are separated by colons.
pub fn prepend(command: &mut Command, variable: &str, item: &OsStr) {
    let list = join(item, &value(command, variable));
    command.env(variable, list);
}

fn join(first: &OsStr, second: &OsStr) -> OsString {
    [first, second].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// What a variable will be in the command.
pub fn value(command: &Command, variable: &str) -> OsString {
    let set = command.get_envs().find(|(name, _)| *name == variable).map(|(_, value)| value.map(OsStr::to_owned));
    set.unwrap_or_else(|| env::var_os(variable)).unwrap_or_default()
}
