//! Internal to Warpline: the program that compiles IR to SIMD machine code.
//!
//! It is a process of its own because users' programs may bring another LLVM, and because LLVM's
//! fatal errors exit. Without arguments it serves jobs from its standard input;
//! `warpline-codegen plan|llvm|asm FILE X [Y [Z]]` shows a stage for an IR file and a block shape.

mod emit;
mod lanes;
mod link;
mod llvm;
mod plan;
mod show;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use warpline_ir::{Program, verify};
use warpline_jit::protocol::{self, Artifact, IDLE_LIMIT, Job, Reply};
use warpline_system::process::{exit_at_once, limit_processor_time};

use llvm::{Compiler, Output};
use plan::Plan;

/// Emission recurses as deep as the dominator tree, and so does LLVM.
const STACK_BYTES: usize = 1 << 30;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let work = move || if args.is_empty() { serve() } else { show::show(&args) };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)?
        .join()
        .map_err(|_| anyhow!("the code generator panicked"))?
}

/// Answers jobs until the other end closes the stream or falls silent.
fn serve() -> Result<()> {
    let (queue, jobs) = std::sync::mpsc::channel::<Job>();
    std::thread::spawn(move || {
        while protocol::receive(&mut std::io::stdin().lock()).is_ok_and(|job| queue.send(job).is_ok()) {}
        // Even in the middle of a job: whoever reads the user's stderr waits for this process too.
        exit_at_once()
    });
    let mut compilers = HashMap::new();
    while let Ok(job) = jobs.recv_timeout(IDLE_LIMIT) {
        let settings = (job.target, job.for_windows, job.options.unoptimized);
        let compiler = compilers.entry(settings).or_insert_with(|| Compiler::new(&job));
        let reply: Reply = compile(&job, compiler).map_err(|error| format!("{error:#}"));
        if protocol::send(&mut std::io::stdout().lock(), &reply).is_err() {
            break;
        }
    }
    Ok(())
}

fn parse(job: &Job) -> Result<Program> {
    let program = job.program.parse()?;
    verify(&program)?;
    Ok(program)
}

fn compile(job: &Job, compiler: &Compiler) -> Result<Artifact> {
    let program = parse(job)?;
    let (assembly, needs) = emit::emit(&Plan::new(&program, job)?, &program.routines, job);
    // About ten times what LLVM needs, unless two of its rules are undoing each other for ever.
    limit_processor_time(2 + assembly.lines().count() as u32 / 1000);
    let object = compiler.compile(&assembly, Output::Object).map_err(|error| anyhow!("LLVM: {error}"))?;
    limit_processor_time(0);
    let (image, entry) = link::flatten(&object, emit::ENTRY)?;
    Ok(Artifact { needs, image, entry })
}
