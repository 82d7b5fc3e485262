//! The ways of running a kernel that are held to the reference.

use std::sync::Arc;

use anyhow::Result;
use warpline_interpreter::Interpreter;
use warpline_ir::{Inst, Op, Program, Values, passes, verify};
use warpline_jit::{Jit, Options, Schedule};
use warpline_machine::Kernel;

/// A kernel that is ready to run, and how it will.
type Prepared = (Arc<dyn Kernel>, String);

type Prepare = dyn Fn(Program, [u32; 3], u64) -> Result<Prepared>;

/// Makes a program runnable for one block shape.
pub struct Engine {
    pub name: String,
    prepare: Box<Prepare>,
}

impl Engine {
    /// The interpreter, after a pass.
    pub fn after(name: &str, pass: impl Fn(&mut Program) + 'static) -> Self {
        let prepare = move |mut program, _, _| -> Result<Prepared> {
            pass(&mut program);
            verify(&program)?;
            Ok((Arc::new(Interpreter::new(&program)), "interpreted".into()))
        };
        Self { name: name.into(), prepare: Box::new(prepare) }
    }

    /// The interpreter, as the device uses it.
    pub fn optimized() -> Self {
        Self::after("the optimised program", passes::optimize)
    }

    /// The JIT. Some seeds leave it its own choices, and the others force one.
    pub fn jit(jit: Jit) -> Self {
        let jit = jit.with_cache(None, 0);
        let prepare = move |mut program, block, seed: u64| -> Result<Prepared> {
            passes::optimize(&mut program);
            if matches!(seed % 32, 15 | 23) {
                yield_before_stores(&mut program);
            }
            let options = match seed % 16 {
                power @ 0..6 => Options { width: Some(1 << power), ..Options::default() },
                6 => Options { schedule: Schedule::Resumable, ..Options::default() },
                7 => Options { schedule: Schedule::Splittable, ..Options::default() },
                8 | 9 => Options { always_stream: true, ..Options::default() },
                10 | 11 => Options { mask_registers: true, ..Options::default() },
                12 | 14 => Options { always_outline: true, ..Options::default() },
                13 if seed % 64 == 13 => Options { unoptimized: true, ..Options::default() },
                _ => Options::default(),
            };
            let (kernel, needs) = jit.compile_with(&program, block, options)?;
            Ok((kernel, format!("{:?}, {} lanes", needs.schedule, needs.width)))
        };
        Self { name: "the JIT".into(), prepare: Box::new(prepare) }
    }

    pub(crate) fn prepare(&self, program: Program, block: [u32; 3], seed: u64) -> Result<Prepared> {
        (self.prepare)(program, block, seed)
    }
}

/// Yields make no difference to a race-free kernel, wherever they stand.
fn yield_before_stores(program: &mut Program) {
    let step_aside = Inst { op: Op::Yield, args: Values::new(), results: Values::new(), location: 0 };
    let with_yield = |inst: Inst| matches!(inst.op, Op::Store(_)).then(|| step_aside.clone()).into_iter().chain([inst]);
    for block in program.functions.values_mut().flat_map(|function| function.blocks.values_mut()) {
        block.insts = std::mem::take(&mut block.insts).into_iter().flat_map(with_yield).collect();
    }
}
