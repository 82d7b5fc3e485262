//! Accesses that go lane by lane. Each kind is a small function of its own, with its operands in
//! slots, so that a kernel with hundreds of them stays quick to compile.

use rustc_hash::FxHashMap;
use warpline_jit::protocol::Target;

use super::Emitter;
use super::address::Address;
use super::text::{Body, I32, I64, Memory, Operand, PTR, Ty, comma_separated};
use super::windows::Pattern;
use crate::lanes::Lanes;

/// The functions and tables that a module has asked for.
#[derive(Default)]
pub struct Helpers {
    numbers: FxHashMap<String, usize>,
    pub definitions: Vec<String>,
}

impl Helpers {
    /// The address of a constant array.
    pub fn table(&mut self, ty: Ty, numbers: impl Iterator<Item = u64>) -> Operand {
        let words: Vec<_> = numbers.map(|number| ty.constant(number)).collect();
        let array = format!("[{} x {ty}] [{}]", words.len(), comma_separated(&words));
        let number = *self.numbers.entry(array).or_insert_with_key(|array| {
            self.definitions.push(format!("@table{} = private constant {array}\n", self.definitions.len()));
            self.definitions.len() - 1
        });
        Operand::new(PTR, format!("@table{number}"))
    }
}

/// Where each lane points: `base + indices[lane] * scale`.
pub struct LaneAddresses {
    pub base: Operand,
    pub indices: Operand,
    ty: Ty,
    scale: u64,
}

impl LaneAddresses {
    /// All that [`Self::of_lane`] depends on.
    pub fn form(&self) -> String {
        format!("{} {}", self.ty, self.scale)
    }

    /// One lane's address, in a function that has been passed `base` and `indices`.
    pub fn of_lane(&self, body: &mut Body, base: &Operand, indices: &Operand, lane: &Operand) -> Operand {
        let place = body.index(indices, lane, self.ty.bytes().into());
        let index = body.load(self.ty, &place, Memory::Scratch);
        body.index(base, &index, self.scale)
    }
}

/// What the body of a lane loop has to work with.
pub struct Lane<'a> {
    pub body: &'a mut Body,
    /// Where the lane points.
    pub pointer: Operand,
    index: &'a Operand,
    slots: &'a Operand,
}

impl Lane<'_> {
    fn element(&mut self, slot: usize, ty: Ty) -> Operand {
        let start = self.body.offset(self.slots, (slot * size_of::<warpline_machine::Slot>()) as i64);
        self.body.index(&start, self.index, (ty.bytes() * ty.lanes.max(1)).into())
    }

    /// The lane's part of the n-th vector passed.
    pub fn input(&mut self, n: usize, ty: Ty) -> Operand {
        let pointer = self.element(1 + n, ty);
        self.body.load(ty, &pointer, Memory::Scratch)
    }

    /// Gives the lane's part of the n-th vector returned.
    pub fn output(&mut self, n: usize, value: &Operand) {
        let pointer = self.element(1 + n, value.ty);
        self.body.store(value, &pointer, Memory::Scratch);
    }
}

impl Body {
    /// Ends a helper with [`Self::each_lane`], which is unrolled for when all of `width` lanes are active.
    pub fn every_lane(&mut self, mask: &Operand, width: Option<u32>, lane: impl Fn(&mut Self, &Operand)) {
        if let Some(width) = width {
            let (is_full, some) = (self.test("eq", mask, (1 << width) - 1), self.label());
            self.require(&is_full, some);
            (0..width).for_each(|index| lane(self, &I32.constant(index.into())));
            self.end("ret void");
            self.start(some);
        }
        self.each_lane(mask, lane);
    }

    /// Reads adjacent elements in one access.
    pub fn load_whole(&mut self, ty: Ty, count: usize, pointer: &Operand) -> Vec<Operand> {
        let whole = self.load_at_once(ty.times(count as u32), pointer);
        (0..count as u64).map(|index| self.extract(&whole, &I32.constant(index))).collect()
    }

    /// Writes adjacent elements in one access.
    pub fn store_whole(&mut self, elements: &[Operand], pointer: &Operand) {
        let empty = elements[0].ty.times(elements.len() as u32).undefined();
        let whole =
            elements.iter().enumerate().fold(empty, |whole, (index, element)| self.insert(&whole, element, index));
        self.store_at_once(&whole, pointer);
    }

    fn load_at_once(&mut self, ty: Ty, pointer: &Operand) -> Operand {
        self.inst(ty, format_args!("load volatile {ty}, {pointer}, align 1"))
    }

    fn store_at_once(&mut self, value: &Operand, pointer: &Operand) {
        self.line(format_args!("store volatile {value}, {pointer}, align 1"));
    }
}

impl Emitter<'_, '_> {
    /// Calls the function that `key` names, defining it by `define` on first use. It preserves all
    /// registers, so that a call on a rare path costs the usual one nothing.
    pub(super) fn call_helper(&mut self, key: String, args: &[Operand], define: impl FnOnce(&mut Body, &[Operand])) {
        // On Arm, LLVM 22 saves that many at offsets that wrap round, into the helper's own variables.
        let convention = if self.module.target == Target::Neon { "preserve_mostcc" } else { "preserve_allcc" };
        let Helpers { numbers, definitions } = &mut self.module.helpers;
        let number = *numbers.entry(key).or_insert_with(|| {
            let params: Vec<_> =
                args.iter().enumerate().map(|(index, arg)| Operand::new(arg.ty, format!("%a{index}"))).collect();
            let mut body = Body::default();
            define(&mut body, &params);
            body.end("ret void");
            let signature =
                format!("internal {convention} void @helper{}({}) #1", definitions.len(), comma_separated(&params));
            definitions.push(body.finish(signature));
            definitions.len() - 1
        });
        self.body().line(format_args!("call {convention} void @helper{number}({})", comma_separated(args)));
    }

    /// Puts the lanes' indices in memory, in `slot` unless they are constant.
    pub(super) fn lane_addresses(&mut self, address: &Address, slot: usize) -> LaneAddresses {
        let width = self.width;
        match address {
            Address::Indexed { base, index, scale } => {
                let indices = self.module.slot(slot);
                self.body().store(index, &indices, Memory::Scratch);
                LaneAddresses { base: base.clone(), indices, ty: index.ty.times(0), scale: *scale }
            }
            Address::Regular(first, lanes) => {
                let offsets = (0..width as usize).map(|lane| lanes.offset(lane) as u64);
                let (table, guards) = (self.module.helpers.table(I64, offsets), self.guards(lanes));
                let wrapped = |this: &mut Self| {
                    let args = [vec![this.module.slot(slot)], this.wrapping_indices(&lanes.wraps)].concat();
                    let wraps: Vec<_> =
                        lanes.wraps.iter().map(|wrap| (wrap.signed, &wrap.offsets, wrap.scale)).collect();
                    this.call_helper(format!("offsets {:?} {wraps:?}", lanes.offsets), &args, |body, params| {
                        let offsets = body.offsets(I64.times(width), lanes, &params[1..]);
                        body.store(&offsets, &params[0], Memory::Scratch);
                    });
                    args[..1].to_vec()
                };
                let indices = self.either(&guards, |_| vec![table], wrapped).remove(0);
                LaneAddresses { base: first.clone(), indices, ty: I64, scale: 1 }
            }
        }
    }

    /// Runs `each` for the active lanes of an access, in order, with `inputs` to read and `outputs`
    /// vectors of `ty` to write. `what` must name all that `each` depends on.
    pub(super) fn for_lanes(
        &mut self,
        what: &str,
        address: &Address,
        inputs: &[Operand],
        (ty, outputs): (Ty, usize),
        each: impl Fn(Lane),
    ) -> Vec<Operand> {
        let (slots, width, lanes) = (self.module.slot(0), self.width, self.lane_addresses(address, 0));
        for (index, input) in inputs.iter().enumerate() {
            let slot = self.module.slot(1 + index);
            self.body().store(input, &slot, Memory::Scratch);
        }
        let args = [slots, lanes.base.clone(), lanes.indices.clone(), self.mask.clone()];
        // A regular access comes here only at the edges.
        let unrolled = matches!(address, Address::Indexed { .. }).then_some(width);
        let key = format!("{what} {ty} {} {outputs} {} {unrolled:?}", inputs.len(), lanes.form());
        self.call_helper(key, &args, |body, params| {
            body.every_lane(&params[3], unrolled, |body, index| {
                let pointer = lanes.of_lane(body, &params[1], &params[2], index);
                each(Lane { body, pointer, index, slots: &params[0] });
            });
        });
        let slots: Vec<_> = (1..=outputs).map(|index| self.module.slot(index)).collect();
        slots.iter().map(|slot| self.body().load(ty.times(width), slot, Memory::Scratch)).collect()
    }

    /// Each lane copies all its elements at once to the slots, where they are then a regular access.
    pub(super) fn load_each(&mut self, address: &Address, ty: Ty, count: usize) -> Vec<Operand> {
        let (pattern, record, records) = self.records(ty, count);
        self.for_lanes("load", address, &[], (record, 0), |mut lane| {
            let whole = lane.body.load_at_once(record, &lane.pointer);
            lane.output(0, &whole);
        });
        pattern.load(self.body(), &records, Memory::Scratch)
    }

    pub(super) fn store_each(&mut self, address: &Address, vectors: &[Operand]) -> Vec<Operand> {
        let (pattern, record, records) = self.records(vectors[0].ty.times(0), vectors.len());
        pattern.store(self.body(), &records, vectors, Memory::Scratch);
        self.for_lanes("store", address, &[], (record, 0), |mut lane| {
            let whole = lane.input(0, record);
            lane.body.store_at_once(&whole, &lane.pointer);
        })
    }

    /// How the slots hold `count` elements for each lane, the type of one lane's, and where they start.
    fn records(&mut self, ty: Ty, count: usize) -> (Pattern, Ty, Operand) {
        self.module.slot(count);
        let pattern = Pattern::new(&Lanes::strided(self.width, ty.bytes() * count as u32), self.width, ty, count);
        (pattern, if count == 1 { ty } else { ty.times(count as u32) }, self.module.slot(1))
    }
}
