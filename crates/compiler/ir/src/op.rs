//! Types and operations. Each operation's comment gives its operands, then `->` and its results.

use crate::{Func, Routine};

/// Defines an enum without fields whose variants each have one spelling in the text form.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in the text form.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    /// The type of a value. Integers have no sign; halves and smaller floats travel as integers.
    Type { I1 = "i1", I8 = "i8", I16 = "i16", I32 = "i32", I64 = "i64", F32 = "f32", F64 = "f64", }
}

impl Type {
    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is `F32` or `F64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type of the same width.
    pub const fn as_int(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }

    /// The value with every bit of this type set.
    #[inline]
    pub const fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The exponent's bits in a float type.
    pub const fn exponent(self) -> u64 {
        if matches!(self, Self::F32) { f32::INFINITY.to_bits() as u64 } else { f64::INFINITY.to_bits() }
    }

    /// Reads the low bits of `bits` as a two's complement number of this width.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        ((bits << (64 - self.bits())) as i64) >> (64 - self.bits())
    }
}

keywords! {
    /// `x -> y`, of one type.
    UnaryOp {
        /// Also on `I1`.
        Not = "not",
        Abs = "abs",
        CountOnes = "popcount",
        /// The width, for zero.
        LeadingZeros = "clz",
        ReverseBits = "reverse",
        FNeg = "fneg",
        FAbs = "fabs",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "ftrunc",
        /// To the nearest integer, ties to even.
        Nearest = "nearest",
        /// A subnormal becomes a zero of its sign.
        Flush = "flush",
    }
}

keywords! {
    /// `x, y -> z`, all of one type. Integers wrap; floats round to nearest and keep subnormals.
    BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        SMulHigh = "smulhi",
        UMulHigh = "umulhi",
        /// The four divisions give all ones for a zero divisor; `MIN / -1` wraps.
        SDiv = "sdiv",
        UDiv = "udiv",
        SRem = "srem",
        URem = "urem",
        SMin = "smin",
        UMin = "umin",
        SMax = "smax",
        UMax = "umax",
        /// These three also work on `I1`.
        And = "and",
        Or = "or",
        Xor = "xor",
        /// A shift by the width or more, read without sign, shifts every bit out.
        Shl = "shl",
        LShr = "lshr",
        AShr = "ashr",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        FDiv = "fdiv",
        /// A number wins over a NaN, and -0 is less than +0.
        FMin = "fmin",
        FMax = "fmax",
    }
}

keywords! {
    /// `x, y -> I1`. Swap the operands for "greater"; negate the result for the unordered forms.
    Condition {
        Eq = "eq",
        Ne = "ne",
        SLt = "slt",
        SLe = "sle",
        ULt = "ult",
        ULe = "ule",
        /// The float conditions but the last are false when either operand is a NaN.
        FEq = "feq",
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
        FUnordered = "funordered",
    }
}

keywords! {
    /// `x -> y`, of another type. Inexact results round to nearest, unless said otherwise.
    Conversion {
        /// To a narrower integer other than `I1`.
        Truncate = "trunc",
        /// To a wider integer, also from `I1`.
        ZeroExtend = "zext",
        SignExtend = "sext",
        /// Between an integer and a float of one width.
        Bitcast = "bitcast",
        /// From `I32` or `I64`.
        SignedToFloat = "stof",
        UnsignedToFloat = "utof",
        /// To `I32` or `I64`, towards zero, saturating; a NaN gives 0.
        FloatToSigned = "ftos",
        FloatToUnsigned = "ftou",
        /// Between `F32` and `F64`.
        FloatToFloat = "ftof",
        /// From IEEE half precision in an `I16` to `F32`, and back.
        HalfToFloat = "htof",
        FloatToHalf = "ftoh",
    }
}

keywords! {
    /// Where an address points. Engines sign-extend 32-bit addresses after adding the offset.
    Space {
        /// A host address in an `I64`. It serves PTX's global, constant and generic accesses.
        Global = "global",
        /// An `I32` offset into the shared window of the block's cluster.
        Shared = "shared",
        /// An `I32` offset into the thread's stack.
        Local = "local",
        /// An `I32` offset into the kernel's parameters, which are read-only.
        Param = "param",
    }
}

impl Space {
    /// The type of an address in this space.
    pub const fn address_type(self) -> Type {
        if matches!(self, Self::Global) { Type::I64 } else { Type::I32 }
    }
}

keywords! {
    /// How an access is ordered against those of other threads.
    Order {
        /// A load of memory that nothing writes while the kernel runs (`.const`, `.nc`).
        Invariant = "invariant",
        Weak = "weak",
        /// Relaxed, and a sign that the code may expect a warp to run in step.
        Volatile = "volatile",
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        /// Fences only.
        Sequential = "sc",
    }
}

keywords! {
    /// The threads that an ordered access or a fence is ordered against.
    Scope { Block = "block", Cluster = "cluster", Device = "device", System = "system", }
}

/// What all memory operations have in common. Their first operand is the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub order: Order,
    pub scope: Scope,
    /// Added to the address.
    pub offset: i32,
}

impl Access {
    /// An ordinary access.
    pub const fn weak(space: Space, offset: i32) -> Self {
        Self { space, order: Order::Weak, scope: Scope::System, offset }
    }

    /// Whether another thread may be changing the memory, or waiting for it to change.
    #[inline]
    pub fn is_strong(self) -> bool {
        self.order > Order::Weak
    }
}

keywords! {
    /// `address, x -> old`. Others, such as on halves, are loops around `CompareExchange`.
    AtomicOp {
        Exchange = "exchange",
        /// `address, expected, new -> old`.
        CompareExchange = "cas",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        SMin = "smin",
        UMin = "umin",
        SMax = "smax",
        UMax = "umax",
        /// `old >= x ? 0 : old + 1`.
        Increment = "inc",
        /// `old == 0 || old > x ? x : old - 1`.
        Decrement = "dec",
        FAdd = "fadd",
        /// On `F32`, flushing subnormal operands and results to zero.
        FAddFlush = "fadd_ftz",
    }
}

keywords! {
    /// `id: I32, threads: I32, ...` on one of the block's 16 barriers. Zero threads means all that
    /// have not exited.
    BarrierOp {
        Sync = "sync",
        /// Does not wait.
        Arrive = "arrive",
        /// `id, threads, I1 -> I32`: waits, and counts the threads that passed true.
        Count = "count",
    }
}

keywords! {
    /// How [`WarpOp::Reduce`] combines lanes.
    Reduction { Add = "add", SMin = "smin", UMin = "umin", SMax = "smax", UMax = "umax", And = "and", Or = "or", Xor = "xor", }
}

impl Reduction {
    /// The operation that combines two lanes, and the `I32` that it leaves others unchanged by.
    #[inline]
    pub const fn monoid(self) -> (BinaryOp, u32) {
        match self {
            Self::Add => (BinaryOp::Add, 0),
            Self::SMin => (BinaryOp::SMin, i32::MAX as u32),
            Self::UMin => (BinaryOp::UMin, u32::MAX),
            Self::SMax => (BinaryOp::SMax, i32::MIN as u32),
            Self::UMax => (BinaryOp::UMax, 0),
            Self::And => (BinaryOp::And, u32::MAX),
            Self::Or => (BinaryOp::Or, 0),
            Self::Xor => (BinaryOp::Xor, 0),
        }
    }
}

/// `members: I32, ...`: waits until each member lane has exited or waits in the same operation, at
/// this instruction or another. Lanes of one instruction may name different sets of members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `members`.
    Sync,
    /// `members, x: I32, lane: I32 -> I32`: the `x` of lane `lane & 31`, or 0 if it takes no part.
    Shuffle,
    /// `members, I1 -> I32`: the members that take part and passed true.
    Ballot,
    /// `members, x: I32 or I64 -> I32`: the members that take part and passed an equal `x`.
    Match,
    /// `members, I32 -> I32`.
    Reduce(Reduction),
}

keywords! {
    /// One of the three dimensions of a launch.
    Axis { X = "x", Y = "y", Z = "z", }
}

/// A value that is fixed for the life of a thread; an `I32` unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIndex(Axis),
    BlockDim(Axis),
    BlockIndex(Axis),
    GridDim(Axis),
    /// All 1 in a launch without clusters.
    ClusterDim(Axis),
    /// The thread's index in its block, x fastest. Its lane is this modulo 32.
    ThreadRank,
    DynamicSharedBytes,
    /// The shared address where this block's own memory starts: 0 for the first block of a cluster.
    SharedOrigin,
    Multiprocessor,
    MultiprocessorCount,
    /// How many bytes recursion may add to a thread's stack.
    StackLimit,
    /// `I64`.
    GridId,
    /// `I64`: the address of the memory that a cooperative grid synchronises in, or 0.
    GridWorkspace,
    /// `I64`: the host address of the program's n-th module variable.
    Symbol(u32),
}

impl Special {
    /// The type of the value.
    pub const fn ty(self) -> Type {
        if matches!(self, Self::GridId | Self::GridWorkspace | Self::Symbol(_)) { Type::I64 } else { Type::I32 }
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `-> x`, with these bits; those above the type's width are zero.
    Const(u64),
    Special(Special),
    /// `-> I32`: the local address of this many bytes into the function's frame.
    Frame(u32),
    /// `I32 -> I64`: the host address of a shared, local or parameter address.
    ToGeneric(Space),
    /// `I64 -> I32`: the inverse.
    FromGeneric(Space),
    /// `I64 -> I1`: whether a host address lies in the shared window, this thread's stack or the parameters.
    InSpace(Space),
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `a, b, c -> a * b + c`, rounded once.
    Fma,
    Compare(Condition),
    /// `I1, if_true, if_false -> x`.
    Select,
    Convert(Conversion),
    /// `address -> x...`: 1, 2, 4 or 8 adjacent values of one type other than `I1`, aligned to their
    /// total size. Up to 16 bytes of a strong access are read at once.
    Load(Access),
    /// `address, x...`, likewise.
    Store(Access),
    Atomic(AtomicOp, Access),
    Fence(Order, Scope),
    Barrier(BarrierOp),
    /// Gives each other warp of the block a turn. Only a kernel with a race can tell.
    Yield,
    Warp(WarpOp),
    /// `-> I32`: lanes that are executing this together.
    ActiveMask,
    /// `arguments... -> results...`.
    Call(Func),
    /// `code: I64, arguments... -> results...`: calls the function with that [`Function::code`](crate::Function::code).
    CallIndirect,
    /// `arguments... -> results...`: calls a native routine.
    Native(Routine),
}

impl Op {
    /// Whether the results depend on nothing but the operands and the thread, and nothing else happens.
    pub const fn is_pure(self) -> bool {
        matches!(
            self,
            Self::Const(_)
                | Self::Special(_)
                | Self::Frame(_)
                | Self::ToGeneric(_)
                | Self::FromGeneric(_)
                | Self::InSpace(_)
                | Self::Unary(_)
                | Self::Binary(_)
                | Self::Fma
                | Self::Compare(_)
                | Self::Select
                | Self::Convert(_)
        )
    }

    /// Whether other warps run before the next instruction.
    pub const fn suspends(self) -> bool {
        matches!(self, Self::Barrier(_) | Self::Yield)
    }

    /// The access of a memory operation.
    #[inline]
    pub const fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    /// The access of a memory operation, to change.
    pub const fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }
}
