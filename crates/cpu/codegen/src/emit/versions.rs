//! Gives a block that usually has all its lanes a second copy that is sure to.
//!
//! In the copy, loads need no mask, and one whose guard fails just starts the other version. That
//! leaves straight code, in which LLVM folds loads into the instructions that use them.

use warpline_ir::{Block, Inst, Op, Space};

use super::Emitter;
use super::natives::Operands;
use super::text::Operand;

/// Larger kernels take long enough to compile as they are.
const MAX_INSTRUCTIONS: usize = 1000;

impl Emitter<'_, '_> {
    /// Emits the instructions of the current block.
    pub(super) fn instructions(&mut self, block: Block) {
        let data = &self.region.function.blocks[block];
        let steps = self.join_fields(&data.insts);
        let emit = |this: &mut Self| {
            let mut copying = None;
            for (index, step) in steps.iter().enumerate() {
                if index == 0 || steps[index - 1].inst.op.suspends() {
                    this.operands = Operands::new(steps[index..].iter().map(|step| &*step.inst));
                }
                let after = steps[index + 1..].iter().map(|step| &*step.inst);
                let store = this.store_of(&step.inst, after).map(|distance| index + 1 + distance);
                match store.filter(|&store| !step.is_joined && !steps[store].is_joined) {
                    Some(store) => copying = Some((store, &step.inst)),
                    None if let Some((_, load)) = copying.take_if(|(store, _)| *store == index) => {
                        this.copy(load, &step.inst)
                    }
                    None => this.inst(&step.inst, step.is_joined),
                }
                this.restart = this.restart.filter(|_| step.inst.op.is_pure() || matches!(step.inst.op, Op::Load(_)));
            }
            this.record_alignment();
        };
        let Some(is_full) = self.repays_a_copy(&data.insts).then(|| self.all_active()).flatten() else {
            return emit(self);
        };

        let (mask, checked, [general, done]) =
            (self.mask.clone(), self.checked.len(), [(); 2].map(|()| self.body().label()));
        let results = || data.insts.iter().flat_map(|inst| inst.results.iter().copied());
        self.body().require(&is_full, general);
        (self.mask, self.restart) = (self.module.all_lanes(), Some(general));
        emit(self);
        let made: Vec<_> = results().filter_map(|value| Some((value, self.values[value].take()?))).collect();
        let variables: Vec<_> = made.iter().map(|(_, operand)| self.body().holding(operand)).collect();
        self.body().jump(done);

        self.body().start(general);
        (self.mask, self.restart) = (mask, None);
        self.checked.truncate(checked);
        emit(self);
        for ((value, _), &variable) in made.iter().zip(&variables) {
            let operand = self.values[*value].clone().expect("both versions make the same values");
            self.body().set(variable, &operand);
        }
        self.body().start(done);
        made.iter()
            .zip(variables)
            .for_each(|((value, _), variable)| self.values[*value] = Some(self.body().get(variable)));
    }

    /// Whether the block has several regular accesses to global memory, and nothing that can suspend.
    fn repays_a_copy(&self, insts: &[Inst]) -> bool {
        let is_regular = |inst: &&Inst| {
            inst.op.access().is_some_and(|access| access.space == Space::Global)
                && self.shape(inst.args[0]).lanes().is_some_and(|lanes| !lanes.is_uniform())
        };
        insts.iter().filter(is_regular).count() >= 2
            && insts.iter().all(|inst| inst.op.is_pure() || inst.op.access().is_some_and(|access| !access.is_strong()))
            && self
                .module
                .plan
                .regions
                .iter()
                .flat_map(|region| region.function.insts())
                .nth(MAX_INSTRUCTIONS)
                .is_none()
    }

    /// Leaves for the general version unless `guards` hold, if nothing has been done that cannot be repeated.
    pub(super) fn restart_unless(&mut self, guards: &mut Vec<Operand>) {
        if let Some(general) = self.restart {
            guards.drain(..).for_each(|guard| self.body().expect(&guard, general));
        }
    }
}
