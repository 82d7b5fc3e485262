//! Chooses between the interpreter and the JIT.
//!
//! Compiling costs some 100 ms, so `auto` interprets a kernel until that has cost a tenth as much, and then compiles it
//! in the background. Workers switch at their next block, in the middle of a launch if need be.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use warpline_ir::{Program, passes};
use warpline_jit::Jit;
use warpline_system::sync::RwLock;
use warpline_system::thread;

use crate::schedule::Serial;
use crate::{EngineChoice, Id, Settings, explain, inform};

/// The time in the interpreter after which a kernel is compiled in the background.
const HOT: Duration = Duration::from_millis(10);

/// The size of kernel for which those times hold. Larger ones take longer to compile.
const USUAL_INSTRUCTIONS: usize = 1000;

/// The time that one block must take in the interpreter for the next to wait for the compiler.
fn slow_block(program: &Program) -> Duration {
    let instructions: usize = program.functions.values().map(|function| function.insts().count()).sum();
    HOT * (instructions / USUAL_INSTRUCTIONS).max(1) as u32
}

/// The JIT, and the thread on which it works in the background.
pub struct Compiler {
    choice: EngineChoice,
    /// Whether a tool is watching, and should see races as they are.
    is_observed: bool,
    shuffle: Option<u64>,
    jit: Jit,
    background: Serial,
}

impl Compiler {
    pub fn new(settings: &Settings) -> Self {
        Self {
            choice: if settings.is_serial() { EngineChoice::Interpreter } else { settings.engine },
            is_observed: settings.is_serial(),
            shuffle: settings.shuffle,
            jit: Jit::new(settings.codegen.clone()),
            background: Serial::new("warpline-jit"),
        }
    }
}

/// A kernel that one engine has made ready.
pub struct Executable {
    pub id: Id,
    pub kernel: Arc<dyn warpline_machine::Kernel>,
}

/// A kernel's program, and what the engines have made of it.
pub struct Engines {
    source: Arc<Source>,
    shapes: RwLock<Vec<Arc<Shaped>>>,
}

struct Source {
    name: String,
    program: Arc<Program>,
    interpreter: OnceLock<Executable>,
    compiler: &'static Compiler,
}

impl Source {
    /// The kernel with yields, if in blocks of this shape it has a race that a GPU would hide.
    fn in_step(&self, block: [u32; 3]) -> Option<Arc<Self>> {
        if self.compiler.is_observed {
            return None;
        }
        let program = Arc::new(passes::yield_before_overwrites(&self.program, block)?);
        Some(Arc::new(Self { name: self.name.clone(), program, interpreter: OnceLock::new(), compiler: self.compiler }))
    }
}

impl Engines {
    pub fn new(name: String, program: Program, compiler: &'static Compiler) -> Self {
        let source = Source { name, program: Arc::new(program), interpreter: OnceLock::new(), compiler };
        Self { source: Arc::new(source), shapes: RwLock::default() }
    }

    /// Has `kernel` run in place of the interpreter.
    pub fn replace_interpreter(&self, kernel: Arc<dyn warpline_machine::Kernel>) {
        self.source.interpreter.get_or_init(|| Executable { id: Id::new(), kernel });
    }

    pub fn program(&self) -> &Program {
        &self.source.program
    }

    /// Gets the kernel ready for a launch with blocks of this shape. `is_large` says whether the launch is sure to
    /// repay compiling first.
    pub fn prepare(&self, block: [u32; 3], is_large: impl FnOnce() -> bool) -> Arc<Shaped> {
        let find = |shapes: &[Arc<Shaped>]| shapes.iter().find(|shaped| shaped.block == block).cloned();
        let known = find(&self.shapes.read());
        let shaped = known.unwrap_or_else(|| {
            let mut shapes = self.shapes.write();
            find(&shapes).unwrap_or_else(|| shapes.push_mut(Arc::new(Shaped::new(&self.source, block))).clone())
        });
        let choice = self.source.compiler.choice;
        if shaped.compiled.get().is_none() && (choice == EngineChoice::Jit || is_large()) {
            shaped.compile();
        }
        shaped
    }
}

/// A kernel with a block shape, on which the JIT specialises.
pub struct Shaped {
    source: Arc<Source>,
    block: [u32; 3],
    /// Holds `None` if the kernel stays in the interpreter for good.
    compiled: OnceLock<Option<Executable>>,
    interpreted_nanoseconds: AtomicU64,
    /// A block cannot change engines. Once a single one has made the kernel hot, the next waits for the compiler.
    has_slow_blocks: AtomicBool,
    announced: AtomicBool,
}

impl Shaped {
    fn new(source: &Arc<Source>, block: [u32; 3]) -> Self {
        let in_step = source.in_step(block);
        let source = in_step.as_ref().unwrap_or(source);
        let (compiled, interpreted_nanoseconds, has_slow_blocks, announced) = Default::default();
        let shaped =
            Self { source: source.clone(), block, compiled, interpreted_nanoseconds, has_slow_blocks, announced };
        if in_step.is_some() {
            inform!("{shaped}: warps take turns, as one may overwrite shared memory that another has yet to read");
        }
        if source.compiler.choice == EngineChoice::Interpreter {
            shaped.compiled.get_or_init(|| None);
        } else if let Some(kernel) = source.compiler.jit.cached(&source.program, block) {
            inform!("{shaped}: jit, from the cache");
            shaped.compiled.get_or_init(|| Some(Executable { id: Id::new(), kernel }));
        }
        shaped
    }

    /// Compiles it, or waits for whoever is doing so.
    fn compile(&self) {
        let Source { program, compiler, .. } = &*self.source;
        self.compiled.get_or_init(|| {
            let began = std::time::Instant::now();
            match compiler.jit.compile(program, self.block) {
                Ok(kernel) => {
                    inform!("{self}: jit, compiled in {} ms", began.elapsed().as_millis());
                    return Some(Executable { id: Id::new(), kernel });
                }
                // Someone who asked for the JIT should hear that they are not getting it.
                Err(reason) if compiler.choice == EngineChoice::Jit => {
                    explain!("{self}: interpreter, as the JIT declined it: {reason}");
                }
                Err(reason) => inform!("{self}: interpreter, as the JIT declined it: {reason}"),
            }
            self.announced.store(true, Ordering::Relaxed);
            None
        });
    }

    /// The fastest form that is ready.
    pub fn executable(&self) -> &Executable {
        if self.has_slow_blocks.load(Ordering::Relaxed) {
            self.compile();
        }
        if let Some(Some(compiled)) = self.compiled.get() {
            return compiled;
        }
        if !self.announced.load(Ordering::Relaxed) && !self.announced.swap(true, Ordering::Relaxed) {
            inform!("{self}: interpreter");
        }
        self.source.interpreter.get_or_init(|| {
            let interpreter = warpline_interpreter::Interpreter::new(&self.source.program);
            Executable { id: Id::new(), kernel: Arc::new(interpreter.shuffled(self.source.compiler.shuffle)) }
        })
    }

    /// Runs one stretch of a launch, and accounts for it if the JIT has yet to be tried.
    pub fn metered<T>(self: &Arc<Self>, stretch: impl FnOnce() -> T) -> T {
        // Time in which the thread did not run, on a busy machine, says nothing about the kernel.
        let began = self.compiled.get().is_none().then(thread::time);
        let outcome = stretch();
        began.inspect(|&began| self.charge(thread::time() - began));
        outcome
    }

    fn charge(self: &Arc<Self>, time: Duration) {
        if time >= HOT && time >= slow_block(&self.source.program) {
            self.has_slow_blocks.store(true, Ordering::Relaxed);
        }
        let before = self.interpreted_nanoseconds.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
        let before = Duration::from_nanos(before);
        if before < HOT && before + time >= HOT {
            let shaped = self.clone();
            self.source.compiler.background.push(move || shaped.compile());
        }
    }
}

impl std::fmt::Display for Shaped {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [x, y, z] = self.block;
        write!(formatter, "kernel {}, block {x}x{y}x{z}", self.source.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_kernel_is_waited_for_later() {
        let limit = |count| {
            let body: String = (0..count).map(|index| format!("t{index}: i32 = thread_rank\n")).collect();
            slow_block(&format!("function f0 \"k\" {{\nentry:\n{body}exit\n}}").parse().unwrap())
        };
        assert_eq!([1, 1999, 30_000].map(limit), [HOT, HOT, 30 * HOT]);
    }
}
