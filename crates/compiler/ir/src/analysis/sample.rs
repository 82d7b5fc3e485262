//! The addresses and conditions that follow from a thread's index alone, worked out for some threads of a block.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use super::{Cfg, Definitions, Dominators, Loops};
use crate::{BinaryOp, Block, End, Function, Inst, Op, Space, Special, UnaryOp, Value, WARP_SIZE, eval};

/// Index arithmetic is short. This keeps other chains off the stack.
const MAX_DEPTH: u32 = 48;

/// The distance between the numbers that stand for parameters: more than a block has threads.
const STAND_IN: u64 = 4096;

/// Evaluates a kernel for the first two warps of a block and the last one.
pub struct Sample<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    definitions: Definitions<'a>,
    dominators: Dominators,
    loops: Loops,
    /// Whether the loop with this header holds a barrier.
    has_barrier: SecondaryMap<Block, bool>,
    shape: [u32; 3],
    ranks: Vec<u32>,
    known: SecondaryMap<Value, Option<Option<Known>>>,
}

/// A value in each thread of the sample.
#[derive(Clone)]
struct Known {
    bits: Rc<[u64]>,
    /// Otherwise it is a sum in which arbitrary numbers stand for parameters: good for comparing addresses only.
    is_exact: bool,
}

impl<'a> Sample<'a> {
    /// Prepares to answer for blocks of this shape.
    pub fn new(function: &'a Function, cfg: &'a Cfg, shape: [u32; 3]) -> Self {
        let dominators = Dominators::new(cfg);
        let loops = Loops::new(cfg, &dominators);
        let mut has_barrier = SecondaryMap::new();
        for &block in cfg.order() {
            if function.blocks[block].insts.iter().any(|inst| matches!(inst.op, Op::Barrier(_))) {
                loops.around(block).for_each(|header| has_barrier[header] = true);
            }
        }
        let (threads, warp) = (shape.iter().product::<u32>(), WARP_SIZE as u32);
        let ranks = (0..threads).filter(|rank| *rank < 2 * warp || rank + warp >= threads).collect();
        let definitions = Definitions::new(function);
        Self { function, cfg, definitions, dominators, loops, has_barrier, shape, ranks, known: SecondaryMap::new() }
    }

    /// The rank of each thread that may run `block`, with the value that it has there. In a loop without barriers, that
    /// is on the first trip.
    pub fn values(&mut self, block: Block, value: Value) -> Option<Vec<(u32, u64)>> {
        let known = self.evaluate(value, 0)?;
        let mut runs = vec![true; self.ranks.len()];
        let mut below = block;
        while let Some(above) = self.dominators.parent(below) {
            if let (&[(_, edge)], End::Branch(condition, _)) =
                (self.cfg.incoming(below), &self.function.blocks[above].end)
                && self.loops.left(above, block).is_none()
            {
                self.require(*condition, edge == 0, &mut runs, 0);
            }
            below = above;
        }
        let threads = self.ranks.iter().copied().zip(known.bits.iter().copied());
        Some(threads.zip(runs).filter_map(|(thread, runs)| runs.then_some(thread)).collect())
    }

    /// Strikes out the threads in which a condition is known not to be as `wanted`.
    fn require(&mut self, condition: Value, wanted: bool, runs: &mut [bool], depth: u32) {
        match (self.definitions.parts(condition).filter(|_| depth < MAX_DEPTH / 4), wanted) {
            (Some((Op::Unary(UnaryOp::Not), &[inner])), _) => self.require(inner, !wanted, runs, depth + 1),
            (Some((Op::Binary(BinaryOp::And), parts)), true) | (Some((Op::Binary(BinaryOp::Or), parts)), false) => {
                parts.iter().for_each(|&part| self.require(part, wanted, runs, depth + 1));
            }
            _ => {
                let Some(known) = self.evaluate(condition, 0).filter(|known| known.is_exact) else { return };
                runs.iter_mut().zip(&*known.bits).for_each(|(runs, &bit)| *runs &= (bit != 0) == wanted);
            }
        }
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Option<Known> {
        if self.known[value].is_none() && depth < MAX_DEPTH {
            self.known[value] = Some(match self.definitions.inst(value) {
                Some(inst) => self.result(inst, value, depth + 1),
                None => self.on_first_trip(value).and_then(|initial| self.evaluate(initial, depth + 1)),
            });
        }
        self.known[value].clone().flatten()
    }

    /// Where a loop's variable starts. A loop with a barrier has no answer, as its trips may alternate between buffers.
    fn on_first_trip(&self, param: Value) -> Option<Value> {
        let header = self.definitions.block(param);
        let mut entries = self.cfg.incoming(header).iter().filter(|(from, _)| !self.loops.contains(header, *from));
        let (Some(&(from, edge)), None, false) = (entries.next(), entries.next(), self.has_barrier[header]) else {
            return None;
        };
        let index = self.function.blocks[header].params.iter().position(|&other| other == param)?;
        Some(self.function.blocks[from].end.edges()[edge].args[index])
    }

    fn result(&mut self, inst: &Inst, value: Value, depth: u32) -> Option<Known> {
        let shape = self.shape;
        let each = |is_exact, bits: &dyn Fn(u32) -> u64| {
            Some(Known { bits: self.ranks.iter().map(|&rank| bits(rank)).collect(), is_exact })
        };
        match inst.op {
            Op::Const(bits) => each(true, &|_| bits),
            Op::Special(Special::SharedOrigin) => each(true, &|_| 0),
            Op::Special(Special::ThreadRank) => each(true, &u64::from),
            Op::Special(Special::BlockDim(axis)) => each(true, &|_| shape[axis as usize].into()),
            Op::Special(Special::ThreadIndex(axis)) => {
                let stride: u32 = shape[..axis as usize].iter().product();
                each(true, &|rank| (rank / stride % shape[axis as usize]).into())
            }
            Op::Load(access) if access.space == Space::Param => {
                let offset = self.definitions.constant(inst.args[0])?.wrapping_add_signed(access.offset.into());
                let position = inst.results.iter().position(|&result| result == value)? as u64;
                each(false, &|_| (offset + position + 1).wrapping_mul(STAND_IN) & self.function.types[value].ones())
            }
            op if op.is_pure() => {
                let (from, to) = (self.function.types[*inst.args.first()?], self.function.types[value]);
                let args = inst.args.iter().map(|&arg| self.evaluate(arg, depth)).collect::<Option<Vec<_>>>()?;
                let is_exact = args.iter().all(|arg| arg.is_exact);
                let is_linear = match op {
                    Op::Binary(BinaryOp::Shl) => args[1].is_exact,
                    op => matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Convert(_)),
                };
                let thread = |index: usize| {
                    let operands = [0, 1, 2].map(|arg| args.get(arg).map_or(0, |arg| arg.bits[index]));
                    eval::constant(op, from, to, &operands[..args.len()]).filter(|_| is_exact || is_linear)
                };
                Some(Known { bits: (0..self.ranks.len()).map(thread).collect::<Option<_>>()?, is_exact })
            }
            _ => None,
        }
    }
}
