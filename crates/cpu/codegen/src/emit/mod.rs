//! Turns a plan into LLVM assembly with explicit vectors.
//!
//! A mask is always an `i32` with a bit for each lane. It takes one scalar register, testing it
//! costs nothing, and it becomes a vector only where lanes are blended.

/// The offset of a field of the context.
macro_rules! field {
    ($($path:tt)+) => { std::mem::offset_of!(warpline_jit::context::Context, $($path)+) as i64 };
}

mod address;
mod alignment;
mod arithmetic;
mod atomics;
mod control;
mod copies;
mod fields;
mod fused;
mod guesses;
mod insts;
mod lane_loops;
mod memory;
mod natives;
mod outlining;
mod predicates;
mod prefetch;
mod resumable;
mod streaming;
mod text;
mod values;
mod versions;
mod warp;
mod windows;

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use warpline_ir::analysis::Definitions;
use warpline_ir::{Block, Op, Routines, Space, Value};
use warpline_jit::context::{Context, Request};
use warpline_jit::protocol::{Job, Needs, Schedule, Target};

use crate::lanes::Flow;
use crate::plan::{Plan, Region};
use text::{Body, I32, Label, Memory, Operand, PTR, Ty, Variable};

/// The name of the one function that the module exports.
pub const ENTRY: &str = "kernel";

/// The assembly for a plan, and what its runner must provide.
pub fn emit(plan: &Plan, routines: &Routines, job: &Job) -> (String, Needs) {
    let mut body = Body::default();
    // Arm's instructions for them give a NaN for a signalling one, where the comparison chooses the number.
    body.hides_extremes = job.target == Target::Neon;
    let (leave, misaligned) = (body.label(), body.holding(&I32.constant(0)));
    let insts = || plan.regions.iter().flat_map(|region| region.function.insts());
    let escaped =
        insts().filter_map(|inst| if let Op::ToGeneric(space) = inst.op { Some(space) } else { None }).collect();
    let (helpers, wraps, saved) = Default::default();
    let mut module = Module {
        plan,
        routines,
        target: job.target,
        mask_registers: job.target == Target::Avx512 || job.options.mask_registers,
        streaming: streaming::Streaming::new(plan, job),
        outline_from: outlining::threshold(plan, job),
        body,
        helpers,
        escaped,
        leave,
        endings: BTreeMap::new(),
        misaligned,
        wraps,
        saved,
        slots: 1,
    };
    let mut text =
        if plan.schedule == Schedule::Fused { fused::emit(&mut module) } else { resumable::emit(&mut module) };
    text.extend(module.helpers.definitions);
    text += &text::metadata();
    let state_bytes = module.saved.stride() * plan.group.count();
    let needs = Needs {
        schedule: plan.schedule,
        width: plan.group.width,
        state_bytes,
        local_bytes: plan.local_bytes,
        slots: module.slots,
    };
    (text, needs)
}

/// What the regions of a kernel share while they are emitted into one function.
struct Module<'a> {
    plan: &'a Plan,
    routines: &'a Routines,
    target: Target,
    /// Whether the target masks any access cheaply, scatters included.
    mask_registers: bool,
    streaming: streaming::Streaming,
    /// The number of pieces from which a regular access is a call.
    outline_from: usize,
    body: Body,
    helpers: lane_loops::Helpers,
    /// The spaces that host addresses may point into.
    escaped: Vec<Space>,
    /// Returns to the runner.
    leave: Label,
    /// The block that does so with each request.
    endings: BTreeMap<u64, Label>,
    /// Collects the low address bits that should have been zero. Checking it once, on the way out,
    /// keeps branches out of inner loops.
    misaligned: Variable,
    /// Lane 0 of the index that each [`Wrap`](crate::lanes::Wrap) was extended from.
    wraps: FxHashMap<Value, Variable>,
    saved: fused::Layout,
    slots: u32,
}

/// The parameter list of a function that takes the context.
fn context_parameter() -> String {
    format!("(ptr align 8 dereferenceable({}) %context)", size_of::<Context>())
}

impl Module<'_> {
    fn field(&mut self, offset: i64) -> Operand {
        self.body.offset(&Operand::new(PTR, "%context"), offset)
    }

    /// Reads a field of the context that is fixed for the launch.
    fn fixed(&mut self, ty: Ty, offset: i64) -> Operand {
        self.body.once(offset, |body| {
            let pointer = body.offset(&Operand::new(PTR, "%context"), offset);
            body.load(ty, &pointer, Memory::Invariant)
        })
    }

    /// Reads a field of the context that changes.
    fn read(&mut self, ty: Ty, offset: i64) -> Operand {
        let pointer = self.field(offset);
        self.body.load(ty, &pointer, Memory::Context)
    }

    fn write(&mut self, offset: i64, value: &Operand) {
        let pointer = self.field(offset);
        self.body.store(value, &pointer, Memory::Context);
    }

    fn reserve_slots(&mut self, count: usize) {
        self.slots = self.slots.max(count as u32);
    }

    /// The address of a slot.
    fn slot(&mut self, index: usize) -> Operand {
        self.reserve_slots(index + 1);
        let slots = self.fixed(PTR, field!(slots));
        self.body.offset(&slots, (index * size_of::<warpline_machine::Slot>()) as i64)
    }

    /// Returns to the runner, for good.
    fn finish(&mut self, request: Request) {
        self.write(field!(request), &I32.constant(request as u64));
        self.body.jump(self.leave);
    }

    /// Finishes with `request` unless `condition` holds.
    fn insist(&mut self, condition: &Operand, request: Request) {
        let failed = *self.endings.entry(request as u64).or_insert_with(|| self.body.label());
        self.body.expect(condition, failed);
    }

    /// Emits the blocks that [`Self::insist`] leads to, and starts the one that returns to the runner.
    fn start_leaving(&mut self) {
        for (request, label) in std::mem::take(&mut self.endings) {
            self.body.start(label);
            self.write(field!(request), &I32.constant(request));
            self.body.jump(self.leave);
        }
        self.body.start(self.leave);
    }

    fn check_alignment(&mut self) {
        let bits = self.body.get(self.misaligned);
        let aligned = self.body.test("eq", &bits, 0);
        self.insist(&aligned, Request::Misaligned);
        self.body.set(self.misaligned, &I32.constant(0));
    }

    fn wrap_variable(&mut self, site: Value) -> Variable {
        *self.wraps.entry(site).or_insert_with(|| self.body.variable(I32))
    }

    /// The mask with every lane of a group.
    fn all_lanes(&self) -> Operand {
        I32.constant((1 << self.plan.group.width) - 1)
    }
}

/// What surrounds a region.
enum Frame {
    Fused(fused::Phase),
    /// With the lanes that the frame runs, if it can be split.
    Resumable(Option<Variable>),
}

/// Emits one region for one group.
struct Emitter<'a, 'm> {
    module: &'m mut Module<'a>,
    frame: Frame,
    region: &'a Region,
    definitions: Definitions<'a>,
    uses: SecondaryMap<Value, u32>,
    /// The values that are used in another block than their own, or after a barrier.
    lasting: EntitySet<Value>,
    flow: Flow,
    width: u32,
    /// The rank of lane 0.
    first_thread: Operand,
    /// Lane 0 of a regular value, or else a vector; a varying predicate may also be a mask.
    values: SecondaryMap<Value, Option<Operand>>,
    params: SecondaryMap<Value, Option<Variable>>,
    blocks: SecondaryMap<Block, control::Place>,
    /// The alignments that the blocks above have checked, with the bits of any not yet recorded.
    checked: Vec<((alignment::Residue, u64), Option<Operand>)>,
    /// The general version of the current block, while it is safe to start that instead.
    restart: Option<Label>,
    operands: natives::Operands,
    /// What an outlined load has just left in the next slot of `operands`.
    landed: Option<Operand>,
    block: Block,
    /// The lanes that run the current instruction. Never none.
    mask: Operand,
}

impl<'a, 'm> Emitter<'a, 'm> {
    fn new(module: &'m mut Module<'a>, region: &'a Region, frame: Frame, first_thread: Operand, mask: Operand) -> Self {
        let mut uses = SecondaryMap::new();
        region.function.blocks.values().flat_map(|block| block.uses()).for_each(|value| uses[value] += 1);
        let (definitions, flow, width) = (Definitions::new(&region.function), region.masks(), module.plan.group.width);
        let (values, params, blocks, checked) = Default::default();
        let block = warpline_ir::Function::ENTRY;
        Self {
            module,
            frame,
            region,
            definitions,
            uses,
            lasting: values::lasting(&region.function),
            flow,
            width,
            first_thread,
            values,
            params,
            blocks,
            checked,
            restart: None,
            operands: Default::default(),
            landed: None,
            block,
            mask,
        }
    }

    fn body(&mut self) -> &mut Body {
        &mut self.module.body
    }

    /// The variable with the lanes that this frame runs, if those may be only part of the warp by now.
    fn part(&self) -> Option<Variable> {
        let Frame::Resumable(lanes) = self.frame else { return None };
        lanes.filter(|_| self.module.plan.in_parts.contains(self.block))
    }

    /// Whether every lane is known to be active.
    fn is_full(&self) -> bool {
        self.mask == self.module.all_lanes()
    }

    /// Emits `usual` for when all of `conditions` hold and `rare` for otherwise, and merges their results.
    fn either(
        &mut self,
        conditions: &[Operand],
        usual: impl FnOnce(&mut Self) -> Vec<Operand>,
        rare: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        self.choose(conditions, Body::expect, usual, rare)
    }

    /// [`Self::either`], with `test` to branch on each condition.
    fn choose(
        &mut self,
        conditions: &[Operand],
        test: fn(&mut Body, &Operand, Label),
        usual: impl FnOnce(&mut Self) -> Vec<Operand>,
        rare: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        if conditions.is_empty() {
            return usual(self);
        }
        let (otherwise, done) = (self.body().label(), self.body().label());
        conditions.iter().for_each(|condition| test(self.body(), condition, otherwise));
        let results: Vec<_> = usual(self).iter().map(|result| self.body().holding(result)).collect();
        self.body().jump(done);
        self.body().start(otherwise);
        rare(self).iter().zip(&results).for_each(|(result, &variable)| self.body().set(variable, result));
        self.body().start(done);
        results.into_iter().map(|variable| self.body().get(variable)).collect()
    }
}
