//! Checks the invariants that passes and engines rely on.
//!
//! - The kernel exists, has no parameters or results, and is never called.
//! - Each value is defined once, and its definition dominates every use that can run.
//! - Each operation has the operands and results that [`Op`] lists, of the types that it allows.
//! - Each edge leads to a block other than the entry, with an argument for each parameter.
//! - Calls and returns agree with the function's signature, and no two functions share a code.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators};
use crate::{
    Access, AtomicOp, BarrierOp, BinaryOp, Block, Condition, Conversion, End, Function, Op, Order, Program, Space,
    Type, UnaryOp, Value, WarpOp,
};

/// A broken invariant, which is a bug in whatever made the program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in {place}: {problem}")]
pub struct VerifyError {
    /// The function, and the block and instruction where there is one.
    pub place: String,
    pub problem: String,
}

/// Finds the first broken invariant.
pub fn verify(program: &Program) -> Result<(), VerifyError> {
    if program.functions.is_empty() {
        return Err(VerifyError { place: "the program".into(), problem: "it has no kernel".into() });
    }
    let mut codes = FxHashSet::default();
    let checkers = || program.functions.iter().map(|(id, function)| (id, Checker { program, function }));
    for (id, checker) in checkers() {
        let function = checker.function;
        checker.structure()?;
        if id == Program::KERNEL && !(function.params().is_empty() && function.results.is_empty()) {
            return Err(checker.error("the kernel has parameters or results"));
        }
        if function.code.is_some_and(|code| !codes.insert(code)) {
            return Err(checker.error("another function has the same code"));
        }
    }
    checkers().try_for_each(|(_, checker)| checker.dominance().and_then(|()| checker.types()))
}

type Types = SmallVec<[Type; 16]>;

fn types_of(function: &Function, values: &[Value]) -> Types {
    values.iter().map(|&value| function.types[value]).collect()
}

fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", "))
}

struct Checker<'a> {
    program: &'a Program,
    function: &'a Function,
}

impl Checker<'_> {
    fn error(&self, problem: impl Into<String>) -> VerifyError {
        VerifyError { place: format!("`{}`", self.function.name), problem: problem.into() }
    }

    /// An error at an instruction; the one after a block's last is its end.
    fn error_at(&self, block: Block, index: usize, problem: impl Into<String>) -> VerifyError {
        let data = &self.function.blocks[block];
        let text = data.insts.get(index).map_or_else(|| data.end.to_string(), |inst| format!("{inst:#}"));
        VerifyError { place: format!("`{}`, {block}, `{text}`", self.function.name), problem: problem.into() }
    }

    /// That every index is in range, so that the other checks can look them up.
    fn structure(&self) -> Result<(), VerifyError> {
        let Function { blocks, types, frame, .. } = self.function;
        if blocks.is_empty() {
            return Err(self.error("it has no blocks"));
        }
        if !(frame.align.is_power_of_two() || (frame.align, frame.bytes) == (0, 0)) {
            return Err(self.error("its frame's alignment is not a power of two"));
        }
        for (id, block) in blocks {
            if let Some(value) = block.definitions().chain(block.uses()).find(|&value| !types.is_valid(value)) {
                return Err(self.error(format!("{value}, in {id}, has no type")));
            }
            if let Some(to) = block.successors().find(|&to| to == Function::ENTRY || !blocks.is_valid(to)) {
                return Err(self.error_at(id, block.insts.len(), format!("no edge may lead to {to}")));
            }
        }
        Ok(())
    }

    fn dominance(&self) -> Result<(), VerifyError> {
        // Each value's block, and the index of the first instruction there that can use it.
        let mut definitions = SecondaryMap::<Value, Option<(Block, usize)>>::with_capacity(self.function.types.len());
        for (id, block) in &self.function.blocks {
            let groups = std::iter::once(&block.params[..]).chain(block.insts.iter().map(|inst| &inst.results[..]));
            for (index, group) in groups.enumerate() {
                if let Some(value) = group.iter().find(|&&value| definitions[value].replace((id, index)).is_some()) {
                    return Err(self.error(format!("{value} is defined again in {id}")));
                }
            }
        }
        let cfg = Cfg::new(self.function);
        let dominators = Dominators::new(&cfg);
        for &id in cfg.order() {
            let block = &self.function.blocks[id];
            let in_insts =
                block.insts.iter().enumerate().flat_map(|(at, inst)| inst.args.iter().map(move |&x| (at, x)));
            for (index, value) in in_insts.chain(block.end.uses().map(|value| (block.insts.len(), value))) {
                let available = definitions[value].is_some_and(|(home, from)| {
                    if home == id { from <= index } else { dominators.dominates(home, id) }
                });
                if !available {
                    return Err(self.error_at(id, index, format!("{value} is not defined on every path to here")));
                }
            }
        }
        Ok(())
    }

    fn types(&self) -> Result<(), VerifyError> {
        let types = |values: &[Value]| types_of(self.function, values);
        for (id, block) in &self.function.blocks {
            for (index, inst) in block.insts.iter().enumerate() {
                let (args, results) = (types(&inst.args), types(&inst.results));
                if !self.allows(inst.op, &args, &results) {
                    let problem = format!("it cannot be used as {} -> {}", list(&args), list(&results));
                    return Err(self.error_at(id, index, problem));
                }
            }
            let expect = |values: &[Value], wanted: &[Type]| match types(values) {
                given if given[..] == *wanted => Ok(()),
                given => Err(self.error_at(id, block.insts.len(), format!("{} is not {}", list(&given), list(wanted)))),
            };
            match &block.end {
                End::Branch(condition, _) => expect(&[*condition], &[Type::I1])?,
                End::Return(values) => expect(values, &self.function.results)?,
                _ => {}
            }
            for edge in block.end.edges() {
                expect(&edge.args, &types(&self.function.blocks[edge.to].params))?;
            }
        }
        Ok(())
    }

    fn allows(&self, op: Op, args: &[Type], results: &[Type]) -> bool {
        use Type::*;
        let points_into = |access: Access, address: Type| address == access.space.address_type();
        let writable = |access: Access| access.space != Space::Param && access.order != Order::Invariant;
        match (op, args, results) {
            (Op::Const(bits), [], &[ty]) => bits & !ty.ones() == 0,
            (Op::Special(special), [], &[ty]) => ty == special.ty(),
            (Op::Frame(offset), [], [I32]) => offset <= self.function.frame.bytes,
            (Op::ToGeneric(space), [I32], [I64])
            | (Op::FromGeneric(space), [I64], [I32])
            | (Op::InSpace(space), [I64], [I1]) => space != Space::Global,
            (Op::Unary(op), &[x], &[y]) => x == y && unary_takes(op, x),
            (Op::Binary(op), &[x, y], &[z]) => x == y && y == z && binary_takes(op, x),
            (Op::Fma, [F32, F32, F32], [F32]) | (Op::Fma, [F64, F64, F64], [F64]) => true,
            (Op::Compare(condition), &[x, y], [I1]) => x == y && condition_takes(condition, x),
            (Op::Select, &[I1, x, y], &[z]) => x == y && y == z,
            (Op::Convert(conversion), &[from], &[to]) => converts(conversion, from, to),
            (Op::Load(access), &[address], loaded) => points_into(access, address) && is_vector(loaded),
            (Op::Store(access), [address, stored @ ..], []) => {
                points_into(access, *address) && writable(access) && is_vector(stored)
            }
            (Op::Atomic(op, access), [address, operands @ ..], &[ty]) => {
                let count = if op == AtomicOp::CompareExchange { 2 } else { 1 };
                points_into(access, *address)
                    && writable(access)
                    && *operands == [ty; 2][..count]
                    && atomic_takes(op, ty)
            }
            (Op::Fence(..) | Op::Yield, [], [])
            | (Op::Barrier(BarrierOp::Sync | BarrierOp::Arrive), [I32, I32], [])
            | (Op::Barrier(BarrierOp::Count), [I32, I32, I1], [I32])
            | (Op::Warp(WarpOp::Sync), [I32], [])
            | (Op::Warp(WarpOp::Shuffle), [I32, I32, I32], [I32])
            | (Op::Warp(WarpOp::Ballot), [I32, I1], [I32])
            | (Op::Warp(WarpOp::Match), [I32, I32 | I64], [I32])
            | (Op::Warp(WarpOp::Reduce(_)), [I32, I32], [I32])
            | (Op::ActiveMask, [], [I32])
            | (Op::CallIndirect, [I64, ..], _) => true,
            (Op::Call(id), ..) => self.program.functions.get(id).is_some_and(|callee| {
                id != Program::KERNEL && types_of(callee, callee.params())[..] == *args && callee.results == results
            }),
            (Op::Native(routine), ..) => self.program.routines.is_valid(routine),
            _ => false,
        }
    }
}

fn is_vector(types: &[Type]) -> bool {
    matches!(types.len(), 1 | 2 | 4 | 8) && types.iter().all(|&ty| ty == types[0] && ty != Type::I1)
}

fn is_number(ty: Type) -> bool {
    !ty.is_float() && ty != Type::I1
}

/// Whether a unary operation is defined on a type.
pub fn unary_takes(op: UnaryOp, ty: Type) -> bool {
    use UnaryOp::*;
    match op {
        Not => !ty.is_float(),
        Abs | CountOnes | LeadingZeros | ReverseBits => is_number(ty),
        FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Nearest | Flush => ty.is_float(),
    }
}

/// Whether a binary operation is defined on a type.
pub fn binary_takes(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    match op {
        And | Or | Xor => !ty.is_float(),
        FAdd | FSub | FMul | FDiv | FMin | FMax => ty.is_float(),
        _ => is_number(ty),
    }
}

/// Whether a condition is defined on a type.
pub fn condition_takes(condition: Condition, ty: Type) -> bool {
    use Condition::*;
    match condition {
        Eq | Ne | SLt | SLe | ULt | ULe => is_number(ty),
        FEq | FNe | FLt | FLe | FUnordered => ty.is_float(),
    }
}

/// Whether a conversion is defined between two types.
pub fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    use {Conversion::*, Type::*};
    match conversion {
        Truncate => is_number(from) && is_number(to) && to.bits() < from.bits(),
        ZeroExtend | SignExtend => !from.is_float() && is_number(to) && to.bits() > from.bits(),
        Bitcast => from != to && from.bits() == to.bits(),
        SignedToFloat | UnsignedToFloat => matches!((from, to), (I32 | I64, F32 | F64)),
        FloatToSigned | FloatToUnsigned => matches!((from, to), (F32 | F64, I32 | I64)),
        FloatToFloat => matches!((from, to), (F32, F64) | (F64, F32)),
        HalfToFloat => (from, to) == (I16, F32),
        FloatToHalf => (from, to) == (F32, I16),
    }
}

/// Whether an atomic operation is defined on a type.
pub fn atomic_takes(op: AtomicOp, ty: Type) -> bool {
    match op {
        AtomicOp::FAdd => ty.is_float(),
        AtomicOp::FAddFlush => ty == Type::F32,
        _ => is_number(ty),
    }
}
