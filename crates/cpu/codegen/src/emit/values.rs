//! Gives a value in the form that its user needs: a scalar, a vector or a mask.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;
use warpline_ir::{Function, Op, Special, Type, Value};

use super::text::{Body, I1, I32, I64, Kind, Memory, Operand, PTR, Ty};
use super::{Emitter, Frame};
use crate::lanes::{Lanes, Shape, Wrap};

/// The values that are used in another block than their own, or after a barrier.
pub fn lasting(function: &Function) -> EntitySet<Value> {
    let (mut lasting, mut recent) = (EntitySet::new(), FxHashSet::<Value>::default());
    for block in function.blocks.values() {
        recent.clear();
        for inst in &block.insts {
            lasting.extend(inst.args.iter().copied().filter(|arg| !recent.contains(arg)));
            if inst.op.suspends() {
                recent.clear();
            }
            recent.extend(&inst.results);
        }
        lasting.extend(block.end.uses().filter(|arg| !recent.contains(arg)));
    }
    lasting
}

impl<'a> Emitter<'a, '_> {
    /// A new value in the form that is cheapest to keep. Between blocks LLVM would pack a predicate into bytes, and
    /// after each suspension it would compute a vector again from the start, however long the way.
    pub(super) fn kept(&mut self, value: Value, operand: Operand) -> Operand {
        match self.frame {
            _ if operand.ty.lanes == 0 || !self.lasting.contains(value) => operand,
            Frame::Resumable(_) => {
                let operand = if self.ty(value) == Type::I1 { self.mask_of(&operand) } else { operand };
                self.body().inst(operand.ty, format_args!("freeze {operand}"))
            }
            Frame::Fused(_) if self.ty(value) == Type::I1 => self.mask_of(&operand),
            Frame::Fused(_) => operand,
        }
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.region.function.types[value]
    }

    pub(super) fn shape(&self, value: Value) -> &'a Shape {
        &self.region.divergence.shapes[value]
    }

    /// The lanes of a value that is wholly known.
    pub(super) fn constants(&self, value: Value) -> Option<&'a Lanes> {
        self.shape(value).lanes().filter(|lanes| lanes.is_constant(self.ty(value)))
    }

    /// What every lane holds, if that is known.
    pub(super) fn constant(&self, value: Value) -> Option<u64> {
        self.constants(value).filter(|lanes| lanes.is_uniform()).map(|lanes| lanes.low)
    }

    /// The type that a value of some shape is kept in.
    pub(super) fn storage(&self, ty: Type, shape: &Shape) -> Ty {
        match shape {
            Shape::Lanes(_) => Ty::of(ty),
            Shape::Varying if ty == Type::I1 => I32,
            Shape::Varying => Ty::of(ty).times(self.width),
        }
    }

    /// A value in the form that [`Self::storage`] gives for `shape`, which its own must fit.
    pub(super) fn stored(&mut self, value: Value, shape: &Shape) -> Operand {
        match shape {
            Shape::Lanes(_) => self.own(value),
            Shape::Varying if self.ty(value) == Type::I1 => self.bits(value),
            Shape::Varying => self.vector(value),
        }
    }

    /// Lane 0 of a regular value, or a varying one as it is. What is cheap to fetch is fetched at
    /// each use, so that it holds no register in between.
    pub(super) fn own(&mut self, value: Value) -> Operand {
        let ty = Ty::of(self.ty(value));
        if let Some(lanes) = self.constants(value) {
            return ty.constant(lanes.low);
        }
        match (&self.values[value], self.definitions.parts(value)) {
            (Some(operand), _) => operand.clone(),
            (_, Some((Op::Special(special), _))) => self.special(special),
            (_, Some((Op::Load(access), &[address]))) => {
                let pointer = self.pointer(access, address);
                self.body().load(ty, &pointer, Memory::Invariant)
            }
            _ => self.restore(value),
        }
    }

    fn special(&mut self, special: Special) -> Operand {
        let (ty, module) = (Ty::of(special.ty()), &mut *self.module);
        let offset = match special {
            Special::ThreadRank => return self.first_thread.clone(),
            Special::BlockIndex(axis) => return module.read(ty, field!(block) + 4 * axis as i64),
            Special::Symbol(index) => {
                let symbols = module.fixed(PTR, field!(grid.symbols));
                let pointer = module.body.offset(&symbols, 8 * i64::from(index));
                return module.body.load(ty, &pointer, Memory::Invariant);
            }
            Special::GridDim(axis) => field!(grid.grid_dim) + 4 * axis as i64,
            Special::ClusterDim(axis) => field!(grid.cluster_dim) + 4 * axis as i64,
            Special::DynamicSharedBytes => field!(grid.dynamic_shared_bytes),
            Special::SharedOrigin => field!(place.shared_origin),
            Special::Multiprocessor => field!(place.multiprocessor),
            Special::MultiprocessorCount => field!(grid.multiprocessor_count),
            Special::StackLimit => field!(grid.stack_bytes),
            Special::GridId => field!(grid.id),
            Special::GridWorkspace => field!(grid.workspace),
            Special::ThreadIndex(_) | Special::BlockDim(_) => unreachable!("the block's shape is built in"),
        };
        module.fixed(ty, offset)
    }

    /// All lanes of a value.
    pub(super) fn vector(&mut self, value: Value) -> Operand {
        let (ty, width) = (Ty::of(self.ty(value)).times(self.width), self.width as usize);
        if let Some(lanes) = self.constants(value) {
            return if lanes.is_uniform() {
                ty.constant(lanes.low)
            } else {
                ty.list((0..width).map(|lane| lanes.bits(lane)))
            };
        }
        let own = self.own(value);
        let Shape::Lanes(lanes) = self.shape(value) else {
            return if own.ty == ty { own } else { self.lanes_of(&own) };
        };
        let first = self.body().splat(&own, ty.lanes);
        if lanes.is_uniform() {
            return first;
        }
        let indices = self.wrapping_indices(&lanes.wraps);
        let offsets = self.body().offsets(ty, lanes, &indices);
        self.body().binary("add", &first, &offsets)
    }

    /// Lane 0 of each index.
    pub(super) fn wrapping_indices(&mut self, wraps: &[Wrap]) -> Vec<Operand> {
        let variables: Vec<_> = wraps.iter().map(|wrap| self.module.wrap_variable(wrap.site)).collect();
        variables.into_iter().map(|variable| self.body().get(variable)).collect()
    }

    /// The lanes where a predicate is true, active or not.
    pub(super) fn bits(&mut self, predicate: Value) -> Operand {
        if let Some(lanes) = self.constants(predicate) {
            return I32.constant((0..self.width as usize).map(|lane| lanes.bits(lane) << lane).sum());
        }
        let (own, all) = (self.own(predicate), self.module.all_lanes());
        match own.ty {
            I32 => own,
            I1 => self.body().select(&own, &all, &I32.constant(0)),
            _ => self.mask_of(&own),
        }
    }

    pub(super) fn mask_of(&mut self, lanes: &Operand) -> Operand {
        let bits = self.body().reinterpret(lanes, Ty::int(lanes.ty.lanes));
        self.body().resize(&bits, 32)
    }

    /// A mask as a vector.
    pub(super) fn lanes_of(&mut self, mask: &Operand) -> Operand {
        self.pick_lanes(mask, &(0..self.width as usize).collect::<Vec<_>>())
    }

    /// Some bits of a mask, in any order, as a vector.
    pub(super) fn pick_lanes(&mut self, mask: &Operand, lanes: &[usize]) -> Operand {
        let (count, body) = (lanes.len() as u32, &mut self.module.body);
        if self.module.mask_registers && lanes.iter().copied().eq(0..lanes.len()) {
            let bits = body.resize(mask, count);
            return body.reinterpret(&bits, I1.times(count));
        }
        // AVX2 reads a mask from sign bits, and LLVM would build them one lane at a time.
        let copies = body.splat(mask, count);
        let signs = body.binary("shl", &copies, &I32.list(lanes.iter().map(|&lane| 31 - lane as u64)));
        body.test("slt", &signs, 0)
    }

    /// The active lanes as a vector.
    pub(super) fn active(&mut self) -> Operand {
        if self.is_full() { I1.times(self.width).constant(1) } else { self.lanes_of(&self.mask.clone()) }
    }

    /// A value in the active lanes, and `neutral` in the others.
    pub(super) fn vector_or(&mut self, value: Value, neutral: u64) -> Operand {
        let (active, vector) = (self.active(), self.vector(value));
        self.body().select(&active, &vector, &vector.ty.constant(neutral))
    }

    /// A value in the last active lane.
    pub(super) fn in_last_lane(&mut self, value: Value) -> Operand {
        if self.shape(value).is_uniform() {
            return self.own(value);
        }
        let (vector, mask) = (self.vector(value), self.mask.clone());
        let above = self.body().intrinsic(I32, "ctlz", &[&mask, &I1.constant(1)]);
        let lane = self.body().with("xor", &above, 31);
        self.body().extract(&vector, &lane)
    }
}

impl Body {
    /// Each lane minus lane 0, exactly, given lane 0 of each index that may wrap.
    pub fn offsets(&mut self, ty: Ty, lanes: &Lanes, indices: &[Operand]) -> Operand {
        let mut sum = ty.list((0..ty.lanes as usize).map(|lane| lanes.offset(lane) as u64));
        for (wrap, first) in lanes.wraps.iter().zip(indices) {
            let steps = wrap.offsets.iter().map(|&offset| offset as u64);
            let first = self.splat(first, ty.lanes);
            let index = self.binary("add", &first, &I32.list(steps.clone()));
            let [actual, first] =
                [index, first].map(|x| self.cast(if wrap.signed { "sext" } else { "zext" }, &x, Kind::Int(64)));
            let assumed = self.binary("add", &first, &I64.list(steps));
            let error = self.binary("sub", &actual, &assumed);
            let scaled = self.with("mul", &error, wrap.scale as u64);
            sum = self.binary("add", &sum, &scaled);
        }
        sum
    }

    /// Whether no lane of an index wraps, given its lane 0.
    pub fn does_not_wrap(&mut self, wrap: &Wrap, first: &Operand) -> Operand {
        let (least, most) =
            wrap.offsets.iter().fold((0, 0), |(least, most), &offset| (offset.min(least), offset.max(most)));
        let lowest = self.with("add", first, (least as u64).wrapping_add(if wrap.signed { 1 << 31 } else { 0 }));
        self.test("ule", &lowest, (i64::from(u32::MAX) - (most - least)) as u64)
    }
}
