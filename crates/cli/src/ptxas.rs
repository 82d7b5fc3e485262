//! A stand-in for NVIDIA's assembler, for compilers such as Triton that run it. What it writes is the PTX that it was
//! given, which both drivers load wherever they load a cubin.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use warpline_cc::Toolkit;

/// The flags whose value may be the next word. All of them but the output's tune machine code.
const WITH_VALUE: &str = "-arch --gpu-name -O --opt-level -maxrregcount --maxrregcount -m --machine -fmad --fmad \
    -maxntid --maxntid -minnctapersm --minnctapersm -dlcm --def-load-cache -dscm --def-store-cache -e --entry \
    -split-compile --split-compile -regUsageLevel --register-usage-level";

/// Triton runs the assembler in its own wheel unless these name another.
const TRITON_VARIABLES: [&str; 2] = ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"];

/// Makes a command's compilers use the stand-in, link the toolkit's driver, and find its headers and device maths.
pub fn offer(command: &mut Command, toolkit: &Toolkit) {
    if ["CUDA_HOME", "CUDA_PATH"].iter().all(|name| std::env::var_os(name).is_none()) {
        command.env("CUDA_HOME", toolkit.libraries().with_file_name(""));
    }
    command.envs(TRITON_VARIABLES.map(|variable| (variable, toolkit.assembler())));
    // conda-forge's Triton comes without `cuda.h`.
    command.env("TRITON_CUDART_PATH", toolkit.libraries().with_file_name("include"));
    command.env("TRITON_LIBCUDA_PATH", toolkit.libraries());
}

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    let (mut input, mut output, mut arguments) = (None, PathBuf::from("elf.o"), arguments.into_iter());
    while let Some(argument) = arguments.next() {
        let word = argument.to_string_lossy();
        match (&*word, word.split_once('=')) {
            ("--version" | "-V", _) => {
                print!("{}", warpline_cc::version("ptxas, and passes PTX through"));
                return Ok(());
            }
            ("-o" | "--output-file", _) => output = arguments.next().context("-o needs a file")?.into(),
            (_, Some(("-o" | "--output-file", file))) => output = file.into(),
            (flag, _) if WITH_VALUE.split_whitespace().any(|known| known == flag) => drop(arguments.next()),
            (flag, _) if flag.starts_with('-') => {}
            _ if input.is_some() => bail!("ptxas takes one file, and `{word}` is a second"),
            _ => input = Some(PathBuf::from(&argument)),
        }
    }
    warpline_cc::pass_through(&crate::toolkit()?, &input.context("ptxas needs a file of PTX")?, &output)
}
