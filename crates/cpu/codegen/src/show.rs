//! Prints the stages of compiling, for those who work on the code generator.

use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use warpline_ir::Program;
use warpline_jit::protocol::{Job, Options, Target};

use crate::lanes::Shape;
use crate::llvm::{Compiler, Output};
use crate::plan::Plan;

const USAGE: &str = "usage: warpline-codegen plan|llvm|asm FILE X [Y [Z]] [avx512|neon] [windows] [width=N]";

pub fn show(args: &[String]) -> Result<()> {
    let [stage, file, settings @ ..] = args else { bail!(USAGE) };
    let mut job = Job {
        program: std::fs::read_to_string(file)?,
        block: [1; 3],
        target: Target::Avx2,
        for_windows: false,
        options: Options::default(),
    };
    for (index, setting) in settings.iter().enumerate() {
        match setting.strip_prefix("width=") {
            Some(width) => job.options.width = Some(width.parse()?),
            None if setting == "avx512" => job.target = Target::Avx512,
            None if setting == "neon" => job.target = Target::Neon,
            None if setting == "windows" => job.for_windows = true,
            None => *job.block.get_mut(index).ok_or_else(|| anyhow!(USAGE))? = setting.parse()?,
        }
    }
    let program = crate::parse(&job)?;
    let plan = Plan::new(&program, &job)?;
    let assembly = || crate::emit::emit(&plan, &program.routines, &job).0;
    let text = match stage.as_str() {
        "plan" => describe(&plan, &program),
        "llvm" => assembly(),
        "asm" => String::from_utf8(
            Compiler::new(&job).compile(&assembly(), Output::Assembly).map_err(|error| anyhow!(error))?,
        )?,
        _ => bail!(USAGE),
    };
    Ok(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())?)
}

/// Each region as IR, then the shapes of its values that are not uniform.
fn describe(plan: &Plan, program: &Program) -> String {
    let mut text = format!("{:?}, {} lanes\n", plan.schedule, plan.group.width);
    for region in &plan.regions {
        text +=
            &Program { functions: [region.function.clone()].into_iter().collect(), routines: program.routines.clone() }
                .to_string();
        for value in region.function.blocks.values().flat_map(|block| block.definitions()) {
            let _ = match &region.divergence.shapes[value] {
                Shape::Lanes(lanes) if lanes.is_uniform() => Ok(()),
                Shape::Lanes(lanes) => {
                    writeln!(text, "; {value}: lane 0 + {:?}, {} guards", lanes.offsets, lanes.wraps.len())
                }
                Shape::Varying => writeln!(text, "; {value}: varying"),
            };
        }
    }
    text
}
