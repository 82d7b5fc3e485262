//! What PyTorch needs to build its extensions with this toolkit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use warpline_cc::Toolkit;
use warpline_client::environment::prepend;

/// An extension reads structs that PyTorch has filled, such as a device's properties, so it needs the same layouts.
pub fn prepare_extensions(command: &mut Command, toolkit: &Toolkit) {
    let version = [command.get_program(), "python3".as_ref()].into_iter().find_map(|it| cuda_version(it.as_ref()));
    if version.is_some_and(|version| version.starts_with("12.")) {
        prepend(command, "CPATH", toolkit.libraries().with_file_name("include/warpline/abi12").as_os_str());
    }
}

/// The version of CUDA for which the PyTorch that is installed beside a program was built.
fn cuda_version(program: &Path) -> Option<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> =
        if program.components().count() > 1 { vec![".".into()] } else { env::split_paths(&path).collect() };
    let program = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file())?;
    let is_python = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"python3");
    let mut pythons = fs::read_dir(program.with_file_name("../lib")).ok()?.flatten().filter(is_python);
    let text = pythons.find_map(|it| fs::read_to_string(it.path().join("site-packages/torch/version.py")).ok())?;
    Some(text.lines().find(|line| line.starts_with("cuda"))?.split(['\'', '"']).nth(1)?.to_owned())
}
