//! The device side: CUDA C++ to PTX.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use warpline_ptx::{ItemKind, Module};

use crate::clang::Side;
use crate::options::{DeviceDebug, Effort};
use crate::session::Unit;
use crate::{Architecture, device_ir, dialect, directives, frame, managed};

/// Functions that a driver supplies start with one of these.
const SUPPLIED: [&str; 6] = ["vprintf", "malloc", "free", "__assertfail", "cuda", "__cuda"];

/// Where LLVM's defaults are slower on a GPU than nvcc's: loops are unrolled four times, so that their loads overlap,
/// and short conditions share one branch.
const TUNING: [&str; 3] = ["-unroll-partial-threshold=200", "-unroll-max-count=4", "-bonus-inst-threshold=8"];
const EAGER_UNROLLING: [&str; 2] = ["-unroll-threshold=2000", "-unroll-max-upperbound=32"];
const LITTLE_UNROLLING: [&str; 2] = ["-pragma-unroll-threshold=0", "-pragma-unroll-full-max-iterations=0"];

/// The PTX for one architecture.
pub struct Image {
    pub architecture: Architecture,
    pub text: String,
}

pub fn fatbin(images: &[Image]) -> Vec<u8> {
    let entries: Vec<_> = images
        .iter()
        .map(|Image { architecture, text }| warpline_fatbin::Ptx {
            architecture: architecture.number,
            version: architecture.ptx_version(),
            text,
        })
        .collect();
    warpline_fatbin::write(&entries)
}

/// Compiles for ascending architectures. One that sees the same text as the one before is left out, since the earlier
/// PTX serves it as well. Unless it is `alone`, the host side reports the same warnings.
pub fn compile(unit: &Unit, architectures: &[Architecture], alone: bool) -> Result<Vec<Image>> {
    let warns = |architecture| alone && architecture == architectures[0];
    let mut sides = unit.session.map(architectures, |&architecture| {
        Ok((architecture, unit.prepare(Side::Device(architecture), warns(architecture))?))
    })?;
    sides.dedup_by(|(later, (_, text)), (earlier, (_, earlier_text))| {
        text == earlier_text && later.suffix.is_none() && earlier.suffix.is_none()
    });
    unit.session.map(&sides, |&(architecture, (ref input, ref text))| {
        if alone && !unit.session.options.relocatable {
            unit.session.write(input, dialect::expose_statics(text))?;
        }
        let ir = optimised_ir(unit, architecture, input, warns(architecture))?;
        let ptx = directives::add(
            &managed::mark_in_ptx(&to_ptx(unit, architecture, &ir)?, &ir),
            &directives::annotations(&ir),
            unit.session.options.max_registers,
        );
        Ok(Image { architecture, text: finish(unit, ptx)? })
    })
}

/// Like nvcc, this unrolls far more where that moves an array from local memory into registers.
fn optimised_ir(unit: &Unit, architecture: Architecture, input: &Path, warn: bool) -> Result<String> {
    let (options, output) = (unit.session.options, unit.scratch(format!("{architecture}.ll")));
    let compile = |warn: bool, optimises: bool, more: &[&str]| {
        let mut command = unit.compiler(Side::Device(architecture), input, &output);
        command.args(if optimises { &[][..] } else { &["-Xclang", "-disable-llvm-passes"] });
        command.args(["-emit-llvm", "-fno-threadsafe-statics"]).args((!warn).then_some("-w"));
        // A shuffle often gets a variable that only the lane which is read has set. Clang would conclude that all have.
        command.args(["-Xclang", "-no-enable-noundef-analysis"]);
        command.args(tuning(more));
        command
            .args(options.maths.flush_to_zero.unwrap_or(options.maths.fast).then_some("-fgpu-flush-denormals-to-zero"));
        if options.device_debug == DeviceDebug::Full {
            // Otherwise a class that only the host constructs would go undescribed.
            command.args(["--cuda-noopt-device-debug", "-Xclang", "-debug-info-kind=standalone"]);
        }
        unit.compile(with_maths(unit, code_flags(unit, &mut command)), input, &output)
    };
    let ir = compile(warn, true, &[])?;
    // Array libraries let any bytes be seen as bools. Heeding that takes a second compilation, which their kernels can afford.
    let (has_bools, plain) = (options.run_time && ir.lines().any(device_ir::loads_bool), unit.scratch("bools.ll"));
    if has_bools {
        unit.session.write(&plain, device_ir::test_whole_bools(&compile(false, false, &[])?))?;
    }
    let again = |more: &[&str]| {
        if !has_bools {
            return compile(false, true, more);
        }
        let mut command = ir_compiler(unit, architecture);
        code_flags(unit, &mut command).args(tuning(more)).args(["-S", "-emit-llvm", "-x", "ir"]);
        unit.session.run(command.args([&plain, Path::new("-o"), &output]))?;
        unit.session.read_text(&output)
    };
    let ir = if has_bools { again(&[])? } else { ir };
    if device_ir::local_arrays(&ir) == 0 || options.device_debug == DeviceDebug::Full || options.effort != Effort::Full
    {
        return Ok(ir);
    }
    let unrolled = again(&EAGER_UNROLLING)?;
    Ok(if device_ir::local_arrays(&unrolled) < device_ir::local_arrays(&ir) { unrolled } else { ir })
}

/// The flags that tune LLVM's optimiser, with `more` options of its own.
pub fn tuning<'a>(more: &'a [&str]) -> impl Iterator<Item = &'a str> {
    TUNING.iter().chain(more).flat_map(|option| ["-mllvm", option])
}

/// Clang, set to take the LLVM IR of a device side.
pub fn ir_compiler(unit: &Unit, architecture: Architecture) -> Command {
    let (mut command, (major, minor)) = (Command::new(unit.session.toolkit.clang()), architecture.ptx_version());
    command.args(["--target=nvptx64-nvidia-cuda", "-nogpulib", "--cuda-path=/dev/null", "-w", "-fno-verbose-asm"]);
    command.args([format!("-march={architecture}"), format!("--cuda-feature=+ptx{major}{minor}")]);
    command
}

fn to_ptx(unit: &Unit, architecture: Architecture, ir: &str) -> Result<String> {
    let (session, mut command) = (unit.session, ir_compiler(unit, architecture));
    let [input, output] = ["ll", "ptx"].map(|ending| unit.scratch(format!("{architecture}.{ending}")));
    code_flags(unit, command.args(["-Xclang", "-disable-llvm-passes"]));
    let ir = device_ir::call_device_maths(ir);
    if matches!(ir, Cow::Owned(_)) {
        with_maths(unit, &mut command);
    }
    session.write(&input, device_ir::widen_copies(&device_ir::align_local_arrays(&ir)))?;
    session.run(command.args(["-S", "-x", "ir"]).args([&input, Path::new("-o"), &output]))?;
    Ok(frame::address_locally(&session.read_text(&output)?))
}

pub fn with_maths<'c>(unit: &Unit, command: &'c mut Command) -> &'c mut Command {
    command.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]);
    command.arg(unit.session.toolkit.path("nvvm/libdevice/libdevice.10.bc"))
}

/// Adds the flags that both the optimiser and the code generator heed.
pub fn code_flags<'c>(unit: &Unit, command: &'c mut Command) -> &'c mut Command {
    let options = unit.session.options;
    let maths = options.maths;
    command.args(match options.device_debug {
        DeviceDebug::None => &["-O3"][..],
        DeviceDebug::Lines => &["-O3", "-gline-directives-only"],
        DeviceDebug::Full if options.optimise_when_debugging => &["-O3", "-g"],
        DeviceDebug::Full => &["-O0", "-g"],
    });
    if options.effort == Effort::Least && options.device_debug != DeviceDebug::Full {
        command.args(["-O1", "-fno-unroll-loops"]).args(LITTLE_UNROLLING.iter().flat_map(|option| ["-mllvm", option]));
    }
    command.args(["-fno-math-errno", if maths.separate_rounding { "-ffp-contract=off" } else { "-ffp-contract=fast" }]);
    if !maths.precise_division.unwrap_or(!maths.fast) {
        command.args(["-mllvm", if maths.fast { "-nvptx-prec-divf32=0" } else { "-nvptx-prec-divf32=1" }]);
    }
    if !maths.precise_square_root.unwrap_or(!maths.fast) {
        command.args(["-mllvm", "-nvptx-prec-sqrtf32=0"]);
    }
    command
}

/// Checks Clang's PTX, or readies it for linking.
fn finish(unit: &Unit, ptx: String) -> Result<String> {
    let options = unit.session.options;
    if options.relocatable {
        // This table would keep what only the host uses from being discarded by NVIDIA's linker. Ours discards nothing.
        let kept: String =
            ptx.split_inclusive('\n').filter(|line| !line.contains(" __clang_gpu_used_external[")).collect();
        return Ok(join_statics(&kept));
    }
    if !options.dry_run && !options.run_time {
        let module = Module::new(ptx.as_str()).with_context(|| format!("in the PTX for {}", unit.source.display()))?;
        if let Some(name) = undefined_function(&module) {
            bail!(
                "{}: device code calls `{name}`, which this file does not define; if another file does, use -rdc=true",
                unit.source.display()
            );
        }
    }
    Ok(ptx)
}

/// A function that a module needs and no driver supplies.
pub fn undefined_function(module: &Module) -> Option<&str> {
    let undefined = module.items().filter(|(_, item)| !item.defined && item.kind == ItemKind::Function);
    undefined.map(|(_, item)| &*item.name).find(|name| !SUPPLIED.iter().any(|prefix| name.starts_with(prefix)))
}

/// Clang gives a static variable a unique name once it sees host code use it. Device code that it emitted before then
/// still uses the plain name, as if of an external variable. This makes the two one.
fn join_statics(ptx: &str) -> String {
    const POSTFIX: &str = "__static__";
    let is_name = |character: char| character.is_ascii_alphanumeric() || "_$".contains(character);
    let renamed: HashSet<_> =
        ptx.split(|character| !is_name(character)).filter_map(|word| word.split_once(POSTFIX)).collect();
    let Some(&(_, unique)) = renamed.iter().next() else { return ptx.to_owned() };
    let is_stale = |word: &str| renamed.contains(&(word, unique));

    let mut joined = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        if line.starts_with(".extern") && line.split(|character| !is_name(character)).any(is_stale) {
            continue;
        }
        for piece in line.split_inclusive(|character| !is_name(character)) {
            let (word, separator) = piece.split_at(piece.trim_end_matches(|character| !is_name(character)).len());
            joined.extend(if is_stale(word) { [word, POSTFIX, unique, separator] } else { [piece, "", "", ""] });
        }
    }
    joined
}
