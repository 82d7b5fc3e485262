//! How each operation is spelt.

use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{
    Access, AtomicOp, Axis, BarrierOp, BinaryOp, Condition, Conversion, Func, Op, Order, Reduction, Routine, Scope,
    Space, Special, UnaryOp, WarpOp,
};

/// The dotted word that names an operation, without the number or name that some carry.
pub(super) struct Mnemonic(pub Op);

/// The first part of a mnemonic, and the second if that is always there.
fn stem(op: Op) -> (&'static str, &'static str) {
    match op {
        Op::Const(_) => ("const", ""),
        Op::Special(special) => match special {
            Special::ThreadIndex(axis) => ("thread_index", axis.name()),
            Special::BlockDim(axis) => ("block_dim", axis.name()),
            Special::BlockIndex(axis) => ("block_index", axis.name()),
            Special::GridDim(axis) => ("grid_dim", axis.name()),
            Special::ClusterDim(axis) => ("cluster_dim", axis.name()),
            Special::ThreadRank => ("thread_rank", ""),
            Special::DynamicSharedBytes => ("dynamic_shared_bytes", ""),
            Special::SharedOrigin => ("shared_origin", ""),
            Special::Multiprocessor => ("multiprocessor", ""),
            Special::MultiprocessorCount => ("multiprocessor_count", ""),
            Special::GridId => ("grid_id", ""),
            Special::StackLimit => ("stack_limit", ""),
            Special::GridWorkspace => ("grid_workspace", ""),
            Special::Symbol(_) => ("symbol", ""),
        },
        Op::Frame(_) => ("frame", ""),
        Op::ToGeneric(space) => ("to_generic", space.name()),
        Op::FromGeneric(space) => ("from_generic", space.name()),
        Op::InSpace(space) => ("in_space", space.name()),
        Op::Unary(op) => (op.name(), ""),
        Op::Binary(op) => (op.name(), ""),
        Op::Fma => ("fma", ""),
        Op::Compare(condition) => (condition.name(), ""),
        Op::Select => ("select", ""),
        Op::Convert(conversion) => (conversion.name(), ""),
        Op::Load(_) => ("load", ""),
        Op::Store(_) => ("store", ""),
        Op::Atomic(op, _) => ("atomic", op.name()),
        Op::Fence(..) => ("fence", ""),
        Op::Barrier(op) => ("barrier", op.name()),
        Op::Yield => ("yield", ""),
        Op::Warp(WarpOp::Sync) => ("warp", "sync"),
        Op::Warp(WarpOp::Shuffle) => ("warp", "shuffle"),
        Op::Warp(WarpOp::Ballot) => ("warp", "ballot"),
        Op::Warp(WarpOp::Match) => ("warp", "match"),
        Op::Warp(WarpOp::Reduce(reduction)) => ("reduce", reduction.name()),
        Op::ActiveMask => ("active_mask", ""),
        Op::Call(_) => ("call", ""),
        Op::CallIndirect => ("call_indirect", ""),
        Op::Native(_) => ("native", ""),
    }
}

impl Display for Mnemonic {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (first, second) = stem(self.0);
        let (space, order, scope) = match (self.0, self.0.access()) {
            (Op::Fence(order, scope), _) => ("", order, scope),
            (_, Some(access)) => (access.space.name(), access.order, access.scope),
            _ => ("", Order::Weak, Scope::System),
        };
        let order = if order == Order::Weak { "" } else { order.name() };
        let scope = if scope == Scope::System { "" } else { scope.name() };
        f.write_str(first)?;
        let mut parts = [second, space, order, scope].into_iter().filter(|part| !part.is_empty());
        parts.try_for_each(|part| f.write_str(".").and_then(|()| f.write_str(part)))
    }
}

/// One operation for each stem.
fn representatives() -> impl Iterator<Item = Op> {
    fn each<T: Copy, U>(all: &'static [T], make: impl Fn(T) -> U) -> impl Iterator<Item = U> {
        all.iter().copied().map(make)
    }
    use Special::*;
    let access = Access::weak(Space::Global, 0);
    let specials = [ThreadRank, DynamicSharedBytes, SharedOrigin, Multiprocessor, MultiprocessorCount, GridId];
    let by_axis = [ThreadIndex, BlockDim, BlockIndex, GridDim, ClusterDim].map(|make| each(Axis::ALL, make));
    let by_space = [Op::ToGeneric, Op::FromGeneric, Op::InSpace].map(|make| each(Space::ALL, make));
    let specials =
        specials.into_iter().chain([StackLimit, GridWorkspace, Symbol(0)]).chain(by_axis.into_iter().flatten());
    [Op::Const(0), Op::Frame(0), Op::Fma, Op::Select, Op::Load(access), Op::Store(access), Op::ActiveMask]
        .into_iter()
        .chain([Op::Fence(Order::Weak, Scope::System), Op::Yield, Op::CallIndirect])
        .chain([Op::Call(Func::from_u32(0)), Op::Native(Routine::from_u32(0))])
        .chain([WarpOp::Sync, WarpOp::Shuffle, WarpOp::Ballot, WarpOp::Match].map(Op::Warp))
        .chain(specials.map(Op::Special))
        .chain(by_space.into_iter().flatten())
        .chain(each(UnaryOp::ALL, Op::Unary))
        .chain(each(BinaryOp::ALL, Op::Binary))
        .chain(each(Condition::ALL, Op::Compare))
        .chain(each(Conversion::ALL, Op::Convert))
        .chain(each(AtomicOp::ALL, move |op| Op::Atomic(op, access)))
        .chain(each(BarrierOp::ALL, Op::Barrier))
        .chain(each(Reduction::ALL, |reduction| Op::Warp(WarpOp::Reduce(reduction))))
}

/// The keyword with this spelling.
pub(super) fn keyword<T: Copy>(all: &[T], name: fn(T) -> &'static str, word: &str) -> Option<T> {
    all.iter().copied().find(|&candidate| name(candidate) == word)
}

/// The operation that a mnemonic names, with zero for any number that it carries.
pub(super) fn operation(mnemonic: &str) -> Option<Op> {
    static STEMS: LazyLock<FxHashMap<(&str, &str), Op>> =
        LazyLock::new(|| representatives().map(|op| (stem(op), op)).collect());

    let mut parts = mnemonic.split('.').peekable();
    let first = parts.next()?;
    let mut op = *STEMS.get(&(first, "")).or_else(|| STEMS.get(&(first, parts.next()?)))?;
    if let Some(access) = op.access_mut() {
        access.space = keyword(Space::ALL, Space::name, parts.next()?)?;
    }
    let (order, scope) = match &mut op {
        Op::Fence(order, scope) => (order, scope),
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => (&mut access.order, &mut access.scope),
        _ => return parts.next().is_none().then_some(op),
    };
    for part in parts {
        match keyword(Order::ALL, Order::name, part) {
            Some(named) => *order = named,
            None => *scope = keyword(Scope::ALL, Scope::name, part)?,
        }
    }
    Some(op)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_has_a_spelling_of_its_own() {
        let strong = Access { space: Space::Shared, order: Order::Acquire, scope: Scope::Cluster, offset: 0 };
        let qualified =
            [Op::Atomic(AtomicOp::Add, strong), Op::Load(strong), Op::Fence(Order::Sequential, Scope::Block)];
        for op in representatives().chain(qualified) {
            assert_eq!(operation(&Mnemonic(op).to_string()), Some(op));
        }
    }
}
