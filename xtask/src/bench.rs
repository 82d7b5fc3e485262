//! Runs the benchmarks, in the environment where `./dev` has installed the peers.

use std::ffi::OsString;

use anyhow::Result;

use crate::process::{Run, command};
use crate::{build, from_dev, llvm_tool, target};

/// Passes `arguments`, which name the benchmarks, to `bench/run.py`.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let (toolkit, peers) = (build::toolkit()?, from_dev("WARPLINE_TOOLS")?.join("bench"));
    command(peers.join("bin/python3"))
        .env("OCL_ICD_VENDORS", peers.join("etc/OpenCL/vendors"))
        .args(["bench/run.py".into(), "--toolkit".into(), toolkit, "--clang".into(), llvm_tool("clang++")?])
        .args(["--torch".into(), peers.with_file_name("torch").join("bin/python3")])
        .args(["--results".into(), target("bench/results.json")])
        .args(arguments)
        .run()
}
