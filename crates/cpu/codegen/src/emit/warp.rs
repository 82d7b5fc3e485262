//! Operations across the lanes of a warp.

use warpline_ir::{Inst, Reduction, Value, WARP_SIZE, WarpOp};
use warpline_jit::context::{Request, warp_ops};
use warpline_jit::protocol::Target;

use super::Emitter;
use super::text::{I32, Memory, Operand, Ty};

impl Emitter<'_, '_> {
    pub(super) fn warp(&mut self, op: WarpOp, inst: &Inst) -> Vec<Operand> {
        if self.part().is_none() {
            return self.warp_in_step(op, inst);
        }
        let named = if self.shape(inst.args[0]).is_uniform() {
            self.own(inst.args[0])
        } else {
            self.reduce(Reduction::Or, inst.args[0])
        };
        let index = warp_ops().position(|other| other == op).expect("the list is complete");
        self.meet(&named, inst, Request::Warp, index as u64, |this| this.warp_in_step(op, inst))
    }

    /// Runs `in_step` if all `named` lanes that are alive are here, and else has the runner unite them.
    pub(super) fn meet(
        &mut self,
        named: &Operand,
        inst: &Inst,
        request: Request,
        code: u64,
        in_step: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let (live, mask) = (self.module.read(I32, field!(live)), self.mask.clone());
        let absent = self.body().binary("xor", &live, &mask);
        let awaited = self.body().binary("and", &absent, named);
        let complete = self.body().test("eq", &awaited, 0);
        let is_wide = |(position, &arg): (usize, &Value)| u64::from(self.ty(arg).bits() == 64) << position.min(31);
        let wide = inst.args.iter().enumerate().map(is_wide).fold(0, |all, bit| all | bit);
        let operands =
            [code, inst.args.len() as u64, inst.results.len() as u64, wide].map(|operand| I32.constant(operand));
        let remaining = self.body().holding(&mask);
        let apart = |this: &mut Self| {
            this.pass(&inst.args);
            this.suspend(request, &operands);
            this.module.body.set(remaining, &this.mask);
            this.collect(inst, inst.args.len()..)
        };
        let results = self.either(&[complete], in_step, apart);
        self.mask = self.body().get(remaining);
        results
    }

    /// Gives a scalar for a uniform result, and a vector otherwise.
    fn warp_in_step(&mut self, op: WarpOp, inst: &Inst) -> Vec<Operand> {
        let Some(&result) = inst.results.first() else { return Vec::new() };
        let (members, x, mask) = (inst.args[0], inst.args[1], self.mask.clone());
        let is_uniform = self.shape(members).is_uniform();
        let (members, active) = if is_uniform {
            (self.own(members), mask.clone())
        } else {
            (self.vector(members), self.body().splat(&mask, WARP_SIZE as u32))
        };
        let partners = if self.is_full() { members } else { self.body().binary("and", &members, &active) };
        let outcome = match op {
            WarpOp::Shuffle => self.shuffle(x, inst.args[2], &partners),
            WarpOp::Ballot => {
                let votes = self.bits(x);
                let votes = if is_uniform { votes } else { self.body().splat(&votes, WARP_SIZE as u32) };
                self.body().binary("and", &votes, &partners)
            }
            WarpOp::Reduce(reduction) if is_uniform => {
                let outer = std::mem::replace(&mut self.mask, partners);
                let total = self.reduce(reduction, x);
                self.mask = outer;
                total
            }
            _ => self.fold_lanes(op, x, &partners),
        };
        let needs_vector = outcome.ty.lanes == 0 && !self.shape(result).is_uniform();
        vec![if needs_vector { self.body().splat(&outcome, WARP_SIZE as u32) } else { outcome }]
    }

    fn shuffle(&mut self, x: Value, lane: Value, partners: &Operand) -> Operand {
        let vector = self.vector(x);
        let is_scalar = self.shape(lane).is_uniform() && partners.ty.lanes == 0;
        let source = if is_scalar { self.own(lane) } else { self.vector(lane) };
        let source = self.body().with("and", &source, 31);
        let fetched = match self.constants(lane) {
            _ if is_scalar => self.body().extract(&vector, &source),
            Some(lanes) => self.body().shuffle(
                &vector,
                None,
                (0..WARP_SIZE).map(|lane| Some(lanes.bits(lane) as usize % WARP_SIZE)),
            ),
            None => self.permute(&vector, &source),
        };
        if *partners == self.module.all_lanes() {
            return fetched;
        }
        let body = self.body();
        let partners = if partners.ty == source.ty { partners.clone() } else { body.splat(partners, source.ty.lanes) };
        let bit = body.binary("shl", &source.ty.constant(1), &source);
        let present = body.binary("and", &partners, &bit);
        let present = body.test("ne", &present, 0);
        body.select(&present, &fetched, &fetched.ty.constant(0))
    }

    /// Picks each lane's element by a variable index: a permute of each register, blended.
    fn permute(&mut self, vector: &Operand, source: &Operand) -> Operand {
        if self.module.target == Target::Neon {
            return self.look_up(vector, source);
        }
        let lanes = self.module.target.vector_bytes() as usize / 4;
        let name = if lanes == 8 { "x86.avx2.permd" } else { "x86.avx512.permvar.si.512" };
        let body = self.body();
        let [tables, indices] = [vector, source].map(|whole| {
            (0..WARP_SIZE)
                .step_by(lanes)
                .map(|start| body.shuffle(whole, None, (start..start + lanes).map(Some)))
                .collect::<Vec<_>>()
        });
        let mut parts = Vec::new();
        for index in &indices {
            let mut choices: Vec<_> =
                tables.iter().map(|table| body.intrinsic(table.ty, name, &[table, index])).collect();
            for bit in lanes.ilog2()..WARP_SIZE.ilog2() {
                let signed = body.with("shl", index, (31 - bit).into());
                let upper = body.test("slt", &signed, 0);
                choices = choices.chunks(2).map(|pair| body.select(&upper, &pair[1], &pair[0])).collect();
            }
            parts.extend(choices);
        }
        body.concatenate(parts)
    }

    /// The same on Arm, which looks bytes up in four registers at a time.
    fn look_up(&mut self, vector: &Operand, source: &Operand) -> Operand {
        let (body, bytes) = (self.body(), Ty::int(8).times(16));
        let first = body.with("mul", source, 0x0404_0404);
        let places = body.with("add", &first, 0x0302_0100);
        let [tables, indices] = [vector, &places].map(|whole| {
            let register = |start| {
                let words = body.shuffle(whole, None, (start..start + 4).map(Some));
                body.reinterpret(&words, bytes)
            };
            (0..WARP_SIZE).step_by(4).map(register).collect::<Vec<_>>()
        });
        let (lower, upper) = tables.split_at(4);
        let mut parts = Vec::new();
        for index in &indices {
            let found = body.intrinsic(bytes, "aarch64.neon.tbl4", &Vec::from_iter(lower.iter().chain([index])));
            let later = body.with("sub", index, 64);
            let operands = Vec::from_iter([&found].into_iter().chain(upper).chain([&later]));
            let found = body.intrinsic(bytes, "aarch64.neon.tbx4", &operands);
            parts.push(body.reinterpret(&found, I32.times(4)));
        }
        body.concatenate(parts)
    }

    /// Matches or reduces by showing each active lane in turn to all those that name it.
    fn fold_lanes(&mut self, op: WarpOp, x: Value, partners: &Operand) -> Operand {
        let (vector, slot, mask) = (self.vector(x), self.module.slot(0), self.mask.clone());
        let (width, body) = (WARP_SIZE as u32, self.body());
        let partners = if partners.ty.lanes == 0 { body.splat(partners, width) } else { partners.clone() };
        let (combine, neutral) = if let WarpOp::Reduce(reduction) = op { reduction } else { Reduction::Or }.monoid();
        let neutral = partners.ty.constant(neutral.into());
        let total = body.holding(&neutral);
        body.store(&vector, &slot, Memory::Scratch);
        body.each_lane(&mask, |body, lane| {
            let place = body.index(&slot, lane, vector.ty.bytes().into());
            let (shown, bit) =
                (body.load(vector.ty.times(0), &place, Memory::Scratch), body.binary("shl", &I32.constant(1), lane));
            let (shown, bit) = (body.splat(&shown, width), body.splat(&bit, width));
            let named = body.binary("and", &partners, &bit);
            let (counts, term) = if op == WarpOp::Match {
                (body.compare("eq", &vector, &shown), named)
            } else {
                (body.test("ne", &named, 0), shown)
            };
            let (term, sum) = (body.select(&counts, &term, &neutral), body.get(total));
            let sum = body.arithmetic(combine, &sum, &term, None);
            body.set(total, &sum);
        });
        body.get(total)
    }

    /// Combines the active lanes of an integer.
    pub(super) fn reduce(&mut self, reduction: Reduction, x: Value) -> Operand {
        let ones = self.ty(x).ones();
        let neutral = match reduction {
            Reduction::SMin => ones >> 1,
            Reduction::SMax => !(ones >> 1),
            Reduction::UMin | Reduction::And => ones,
            _ => 0,
        };
        let vector = self.vector_or(x, neutral);
        self.body().intrinsic(vector.ty.times(0), &format!("vector.reduce.{}", reduction.name()), &[&vector])
    }
}
