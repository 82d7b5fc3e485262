//! Emits one instruction.

use warpline_ir::{Inst, Op, Space, Type};
use warpline_jit::context::Request;
use warpline_machine::SHARED_WINDOW;

use super::text::{I32, I64, Kind, Operand};
use super::{Emitter, Frame};
use crate::lanes::Shape;
use crate::plan::Region;

impl Emitter<'_, '_> {
    pub(super) fn inst(&mut self, inst: &Inst, is_joined: bool) {
        if Region::is_ambient(inst, |address| self.definitions.constant(address).is_some()) {
            return;
        }
        if matches!(inst.op, Op::Barrier(_) | Op::Yield | Op::Warp(_) | Op::Native(_)) {
            self.record_alignment();
        }
        let results = match inst.op {
            Op::Load(access) => self.ordered(access, |this| this.load(access, inst, is_joined)),
            Op::Store(access) => self.ordered(access, |this| this.store(access, inst, is_joined)),
            Op::Atomic(op, access) => self.ordered(access, |this| this.atomic(op, access, inst)),
            Op::Fence(order, scope) => return self.fence(order, scope),
            Op::Barrier(op) if matches!(self.frame, Frame::Fused(_)) => self.fused_barrier(op, inst),
            Op::Barrier(op) => self.suspend_at_barrier(op, inst),
            Op::Yield => return self.suspend(Request::Yield, &[]),
            Op::Warp(op) => self.warp(op, inst),
            Op::ActiveMask => vec![self.mask.clone()],
            Op::Native(routine) => self.native(routine, inst),
            _ if self.constants(inst.results[0]).is_some() => return,
            _ => vec![self.pure(inst)],
        };
        for (&result, mut operand) in inst.results.iter().zip(results) {
            if self.landed.take().is_some_and(|landed| landed == operand) {
                self.operands.place(result);
                self.operands.release(result);
            }
            if operand.ty.lanes > 0 && self.shape(result).is_uniform() {
                let mask = self.mask.clone();
                let lane = self.body().first_lane(&mask);
                operand = self.body().extract(&operand, &lane);
            }
            self.values[result] = Some(self.kept(result, operand));
        }
    }

    fn pure(&mut self, inst: &Inst) -> Operand {
        let result = inst.results[0];
        let args: Vec<_> = match self.shape(result) {
            Shape::Lanes(_) => inst.args.iter().map(|&arg| self.own(arg)).collect(),
            Shape::Varying if let Some(mask) = self.predicate_as_mask(inst) => return mask,
            Shape::Varying => {
                let is_choice = inst.op == Op::Select && self.shape(inst.args[0]).is_uniform();
                let args = inst.args.iter().enumerate();
                args.map(|(index, &arg)| if is_choice && index == 0 { self.own(arg) } else { self.vector(arg) })
                    .collect()
            }
        };
        let site = self.region.origins[result].unwrap_or(result);
        if self.shape(result).lanes().is_some_and(|lanes| lanes.wraps.iter().any(|wrap| wrap.site == site)) {
            let variable = self.module.wrap_variable(site);
            self.body().set(variable, &args[0]);
        }

        let (ty, constant) = (self.ty(result), inst.args.get(1).and_then(|&arg| self.constant(arg)));
        let body = &mut self.module.body;
        match (inst.op, &args[..]) {
            (Op::Unary(op), [x]) => body.unary(op, x),
            (Op::Binary(op), [x, y]) => body.arithmetic(op, x, y, constant),
            (Op::Fma, [a, b, c]) => body.intrinsic(a.ty, "fma", &[a, b, c]),
            (Op::Compare(condition), [x, y]) => body.condition(condition, x, y),
            (Op::Select, [condition, x, y]) => body.select(condition, x, y),
            (Op::Convert(conversion), [x]) => body.convert(conversion, x, ty),
            (Op::ToGeneric(space), [x]) => {
                let (offset, base) = (body.cast("sext", x, Kind::Int(64)), self.base_like(space, x));
                self.body().binary("add", &base, &offset)
            }
            (Op::FromGeneric(space) | Op::InSpace(space), [x]) => {
                let base = self.base_like(space, x);
                let offset = self.body().binary("sub", x, &base);
                if ty == Type::I32 { self.body().resize(&offset, 32) } else { self.is_within(space, &offset) }
            }
            _ => unreachable!("`{:?}` is not left in a plan", inst.op),
        }
    }

    /// The host address of a space, with as many lanes as `like`.
    fn base_like(&mut self, space: Space, like: &Operand) -> Operand {
        let pointer = self.base(space);
        let address = self.body().cast("ptrtoint", &pointer, Kind::Int(64));
        self.spread(&address, like)
    }

    fn spread(&mut self, scalar: &Operand, like: &Operand) -> Operand {
        if like.ty.lanes == 0 { scalar.clone() } else { self.body().splat(scalar, like.ty.lanes) }
    }

    fn is_within(&mut self, space: Space, offset: &Operand) -> Operand {
        let size = match space {
            Space::Shared => I64.constant(SHARED_WINDOW),
            Space::Local => I64.constant(self.module.plan.local_bytes.into()),
            _ => {
                let bytes = self.module.fixed(I32, field!(grid.param_bytes));
                self.body().resize(&bytes, 64)
            }
        };
        let size = self.spread(&size, offset);
        self.body().compare("ult", offset, &size)
    }
}
