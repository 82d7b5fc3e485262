//! Calls to native routines.
//!
//! A call names the slots of its operands, so a value that passes from one routine to the next, as the sums of a
//! matrix product do, is not copied in between.

use rustc_hash::FxHashMap;
use warpline_ir::{Inst, Op, Routine, Value};
use warpline_jit::context::Request;

use super::Emitter;
use super::text::{I1, I32, Kind, Memory, Operand, PTR, Ty, comma_separated};

/// The slots below this are scratch for single instructions.
const FIRST_KEPT: usize = 16;

/// The slots that hold operands for the calls to come, up to the next barrier or the end of the block.
#[derive(Default)]
pub struct Operands {
    /// How often each value is still to be passed.
    uses: FxHashMap<Value, usize>,
    slots: FxHashMap<Value, usize>,
    free: Vec<usize>,
    count: usize,
}

impl Operands {
    pub fn new<'i>(insts: impl Iterator<Item = &'i Inst>) -> Self {
        let mut operands = Self::default();
        let calls = insts.take_while(|inst| !inst.op.suspends());
        for &arg in calls.filter(|inst| matches!(inst.op, Op::Native(_))).flat_map(|inst| &inst.args) {
            *operands.uses.entry(arg).or_default() += 1;
        }
        operands
    }

    /// The slot that will be allocated next, for whoever can make a value there.
    pub fn next_slot(&self) -> usize {
        self.free.last().copied().unwrap_or(FIRST_KEPT + self.count)
    }

    /// Allocates a slot for a value.
    pub fn place(&mut self, value: Value) -> usize {
        let slot = self.next_slot();
        self.count += usize::from(self.free.pop().is_none());
        self.slots.insert(value, slot);
        slot
    }

    /// Frees a value's slot, unless it is still to be passed.
    pub fn release(&mut self, value: Value) {
        if self.uses.get(&value).is_none_or(|&uses| uses == 0) {
            self.free.extend(self.slots.remove(&value));
        }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn native(&mut self, routine: Routine, inst: &Inst) -> Vec<Operand> {
        if self.part().is_none() {
            return self.call_in_place(routine, inst);
        }
        // Other warps may run, and use the slots, whenever lanes meet.
        let call = |this: &mut Self| {
            this.pass(&inst.args);
            this.call(routine, inst, (0..inst.args.len() + inst.results.len()).collect())
        };
        if !self.module.routines[routine].collective {
            return call(self);
        }
        self.meet(&self.module.all_lanes(), inst, Request::Routine, routine.as_u32().into(), call)
    }

    fn call_in_place(&mut self, routine: Routine, inst: &Inst) -> Vec<Operand> {
        let mut slots = Vec::new();
        for &arg in &inst.args {
            let slot = self.operands.slots.get(&arg).copied().unwrap_or_else(|| {
                let slot = self.operands.place(arg);
                self.put(arg, slot);
                slot
            });
            slots.push(slot);
            self.operands.uses.entry(arg).and_modify(|uses| *uses -= 1);
        }
        slots.extend(inst.results.iter().map(|&result| self.operands.place(result)));
        inst.args.iter().chain(&inst.results).for_each(|&value| self.operands.release(value));
        self.call(routine, inst, slots)
    }

    fn call(&mut self, routine: Routine, inst: &Inst, slots: Vec<usize>) -> Vec<Operand> {
        slots.iter().max().into_iter().for_each(|&last| self.module.reserve_slots(last + 1));
        let counts = [inst.args.len(), inst.results.len()];
        let table = self.module.helpers.table(I32, counts.iter().chain(&slots).map(|&number| number as u64));
        let routine = I32.constant(routine.as_u32().into());
        let args = [Operand::new(PTR, "%context"), routine, self.first_thread.clone(), self.mask.clone(), table];
        let callee = self.module.fixed(PTR, field!(call));
        let succeeded =
            self.body().inst(I1, format_args!("call zeroext i1 {}({})", callee.name, comma_separated(&args)));
        self.module.insist(&succeeded, Request::Failed);
        self.collect(inst, slots[inst.args.len()..].iter().copied())
    }

    fn put(&mut self, value: Value, slot: usize) {
        let (vector, slot) = (self.vector(value), self.module.slot(slot));
        let vector = if vector.ty.bits() < 32 { self.body().resize(&vector, 32) } else { vector };
        self.body().store(&vector, &slot, Memory::Scratch);
    }

    /// Puts arguments in the first slots.
    pub(super) fn pass(&mut self, args: &[Value]) {
        args.iter().enumerate().for_each(|(slot, &arg)| self.put(arg, slot));
    }

    /// Takes an instruction's results from slots.
    pub(super) fn collect(&mut self, inst: &Inst, slots: impl Iterator<Item = usize>) -> Vec<Operand> {
        let collect = |(&result, slot): (&Value, usize)| {
            let (ty, mut slot, mask) = (Ty::of(self.ty(result)), self.module.slot(slot), self.mask.clone());
            let mut stored = ty.with(if ty.bits() < 32 { Kind::Int(32) } else { ty.kind }).times(self.width);
            if self.shape(result).is_uniform() {
                let lane = self.body().first_lane(&mask);
                (slot, stored) = (self.body().index(&slot, &lane, stored.bytes().into()), stored.times(0));
            }
            let loaded = self.body().load(stored, &slot, Memory::Scratch);
            self.body().cast("trunc", &loaded, ty.kind)
        };
        inst.results.iter().zip(slots).map(collect).collect()
    }
}
