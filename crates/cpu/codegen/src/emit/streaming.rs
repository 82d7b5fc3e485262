//! Stores that bypass the caches, for kernels that move more data than the caches hold.
//!
//! An ordinary store first reads the line that it overwrites, which is a third of the traffic of a copy.

use warpline_ir::{Access, Condition, End, Op, Space, Value};
use warpline_jit::protocol::{Job, Schedule, Target};

use super::text::{I32, I64, Memory, Operand};
use super::windows::Pattern;
use super::{Emitter, Module};
use crate::lanes::Lanes;
use crate::plan::Plan;

/// More than the cache that one core can reach on nearly any CPU.
const UNCACHEABLE: u64 = 48 << 20;
const CACHE_LINE: u32 = 64;

/// Whether a kernel may stream, and whether it does.
pub struct Streaming {
    /// How large each of its arrays must be for that to pay.
    threshold: Option<u64>,
    is_used: bool,
}

impl Streaming {
    /// Other cores see such stores in any order, so a kernel that orders its accesses gets none.
    pub fn new(plan: &Plan, job: &Job) -> Self {
        let insts = || plan.regions.iter().flat_map(|region| region.function.insts());
        let orders = insts().any(|inst| {
            matches!(inst.op, Op::Fence(..) | Op::Native(_)) || inst.op.access().is_some_and(Access::is_strong)
        });
        let arrays =
            insts().filter(|inst| inst.op.access().is_some_and(|access| access.space == Space::Global)).count();
        let threshold = if job.options.always_stream { 0 } else { UNCACHEABLE / arrays.clamp(1, 3) as u64 };
        // Arm's cores notice a stream of stores by themselves.
        let may_stream = plan.schedule == Schedule::Fused && !orders && job.target != Target::Neon;
        Self { threshold: may_stream.then_some(threshold), is_used: false }
    }
}

impl Module<'_> {
    /// Makes the streamed stores visible before whatever says that the blocks are done.
    pub(super) fn drain_streams(&mut self) {
        if self.streaming.is_used {
            self.body.line("call void @llvm.x86.sse.sfence()");
        }
    }
}

impl Emitter<'_, '_> {
    /// The conditions under which a store should stream, if it fills whole lines that are not also read.
    pub(super) fn may_stream(
        &mut self,
        access: Access,
        address: Value,
        pointer: &Operand,
        lanes: &Lanes,
        vectors: &[Operand],
    ) -> Option<Vec<Operand>> {
        let (threshold, bytes) = (self.module.streaming.threshold?, vectors[0].ty.bytes() * vectors.len() as u32);
        let is_run = self.width > 1 && lanes.offsets == Lanes::strided(self.width, bytes).offsets;
        let mut above = self.region.function.blocks[self.block].insts.iter();
        let is_read = above.any(|inst| matches!(inst.op, Op::Load(_)) && inst.args[0] == address);
        if access.space != Space::Global
            || !is_run
            || !bytes.is_power_of_two()
            || is_read
            || !(self.width * bytes).is_multiple_of(CACHE_LINE)
        {
            return None;
        }
        let elements = self.elements_written()?;
        let (mut conditions, body) = (self.guards(lanes), self.body());
        let place = body.cast("ptrtoint", pointer, I32.kind);
        let within = body.with("and", &place, u64::from(CACHE_LINE) - 1);
        conditions
            .splice(0..0, [body.test("sge", &elements, threshold / u64::from(bytes)), body.test("eq", &within, 0)]);
        conditions.extend(self.all_active());
        Some(conditions)
    }

    /// About how often the whole grid gets to the current block: once for each thread, or as often as
    /// the bound of a grid-stride loop says.
    fn elements_written(&mut self) -> Option<Operand> {
        let (function, tree) = (&self.region.function, &self.region.tree);
        let Some(header) = tree.loops.around(self.block).next() else {
            let dims = [0, 4, 8].map(|axis| self.module.fixed(I32, field!(grid.grid_dim) + axis));
            let (threads, body) = (I64.constant(self.module.plan.group.threads.into()), self.body());
            return Some(dims.iter().fold(threads, |product, dim| {
                let dim = body.resize(dim, 64);
                body.binary("mul", &product, &dim)
            }));
        };
        let bound = tree.subtree(header).iter().find_map(|&block| match &function.blocks[block].end {
            End::Branch(condition, [_, exit]) if !tree.loops.contains(header, exit.to) => {
                match self.definitions.parts(*condition)? {
                    (Op::Compare(Condition::SLt | Condition::ULt), &[index, bound]) => {
                        let is_fixed = self.shape(bound).is_uniform()
                            && !tree.loops.contains(header, self.definitions.block(bound));
                        (is_fixed && !self.shape(index).is_uniform()).then_some(bound)
                    }
                    _ => None,
                }
            }
            _ => None,
        })?;
        let bound = self.own(bound);
        Some(self.body().cast("sext", &bound, I64.kind))
    }

    pub(super) fn stream(&mut self, pointer: &Operand, vectors: &[Operand]) -> Vec<Operand> {
        let (ty, count) = (vectors[0].ty.times(0), vectors.len() as u32);
        let lanes = Lanes::strided(self.width, count * ty.bytes());
        self.module.streaming.is_used = true;
        for (pointer, run) in Pattern::new(&lanes, self.width, ty, count as usize).pieces(self.body(), pointer, vectors)
        {
            let align = CACHE_LINE.min(run.ty.lanes * ty.bytes());
            self.body()
                .line(format_args!("store {run}, {pointer}, align {align}, !nontemporal !103, {}", Memory::Global));
        }
        Vec::new()
    }
}
