//! Whose cuBLAS, cuDNN, cuFFT and cuRAND a program gets on a GPU.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use warpline_client::loader::{SEARCH_PATH, is_ours};
use warpline_client::search::Search;

const NAMES: [&str; 4] = ["libcublas.so.13", "libcudnn.so.9", "libcufft.so.12", "libcurand.so.10"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Libraries {
    Warpline,
    Nvidia,
}

/// The folder of a toolkit's libraries without the maths ones, which leaves a program those that it came with.
pub fn core(lib64: &Path) -> PathBuf {
    lib64.join("core")
}

impl Libraries {
    /// Puts their folders on a command's search path: after what Warpline has put there, and before the user's.
    pub fn prefer(self, command: &mut Command, lib64: &Path) -> Result<()> {
        let search = Search::new("/".as_ref());
        let installed = |name| search.find(name).into_iter().find(|path| !is_ours(path))?.parent().map(Path::to_owned);
        let folders = match self {
            Self::Warpline => vec![lib64.to_owned()],
            Self::Nvidia => NAMES.into_iter().filter_map(installed).collect(),
        };
        folders
            .first()
            .with_context(|| format!("NVIDIA's libraries are not in {SEARCH_PATH} or the loader's cache"))?;
        let set = command.get_envs().find(|(name, _)| *name == SEARCH_PATH).and_then(|(_, value)| value);
        let mut path: Vec<_> = env::split_paths(set.unwrap_or_default()).collect();
        let users = path.iter().position(|folder| !folder.starts_with(lib64)).unwrap_or(path.len());
        path.splice(users..users, folders);
        command.env(SEARCH_PATH, env::join_paths(path)?);
        if self == Self::Warpline { crate::preload::maths(command, lib64) } else { Ok(()) }
    }
}
