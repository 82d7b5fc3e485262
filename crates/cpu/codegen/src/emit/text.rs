//! Writes LLVM's assembly language. It knows nothing of kernels, and treats scalars and vectors alike.

use std::fmt::{self, Display, Write};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpline_ir::Type;

/// An LLVM scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int(u32),
    Float(u32),
    Pointer,
}

/// An LLVM scalar type, or a vector of one if `lanes` is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub kind: Kind,
    pub lanes: u32,
}

pub const I1: Ty = Ty::int(1);
pub const I32: Ty = Ty::int(32);
pub const I64: Ty = Ty::int(64);
pub const PTR: Ty = Ty { kind: Kind::Pointer, lanes: 0 };

impl Ty {
    pub const fn int(bits: u32) -> Self {
        Self { kind: Kind::Int(bits), lanes: 0 }
    }

    pub fn of(ty: Type) -> Self {
        Self { kind: if ty.is_float() { Kind::Float(ty.bits()) } else { Kind::Int(ty.bits()) }, lanes: 0 }
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub fn with(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The width of an element.
    pub fn bits(self) -> u32 {
        match self.kind {
            Kind::Int(bits) | Kind::Float(bits) => bits,
            Kind::Pointer => 64,
        }
    }

    /// The size of an element.
    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// These bits in every element.
    pub fn constant(self, bits: u64) -> Operand {
        let element = match self.kind {
            Kind::Int(width) => (bits & u64::MAX >> 64u32.saturating_sub(width)).to_string(),
            _ => format!("bitcast (i{} {bits} to {})", self.bits(), self.times(0)),
        };
        Operand::new(self, if self.lanes == 0 { element } else { format!("splat ({} {element})", self.times(0)) })
    }

    /// A constant vector with elements of this type.
    pub fn list(self, elements: impl IntoIterator<Item = u64>) -> Operand {
        let elements: Vec<_> = elements.into_iter().map(|bits| self.times(0).constant(bits).to_string()).collect();
        Operand::new(self.times(elements.len() as u32), format!("<{}>", elements.join(", ")))
    }

    /// Arbitrary bits. Unlike poison, they stay in the inactive lanes where they are put.
    pub fn undefined(self) -> Operand {
        Operand::new(self, "undef")
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if self.lanes > 0 => write!(f, "<{} x {}>", self.lanes, self.times(0)),
            Kind::Int(bits) => write!(f, "i{bits}"),
            Kind::Float(16) => f.write_str("half"),
            Kind::Float(32) => f.write_str("float"),
            Kind::Float(_) => f.write_str("double"),
            Kind::Pointer => f.write_str("ptr"),
        }
    }
}

/// A register or a constant. It prints with its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub ty: Ty,
    pub name: Rc<str>,
}

impl Operand {
    pub fn new(ty: Ty, name: impl Into<Rc<str>>) -> Self {
        Self { ty, name: name.into() }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// A basic block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

/// A stack cell, which LLVM turns into registers and phi nodes.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    number: u32,
    pub ty: Ty,
}

/// Kinds of memory that never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// Unchanged while the code runs.
    Invariant,
    Context,
    Saved,
    Scratch,
    Global,
    Shared,
    Local,
}

/// The metadata that says so, and that marks a branch as likely.
pub fn metadata() -> String {
    let mut text =
        "!100 = !{!\"memory\"}\n!101 = !{}\n!102 = !{!\"branch_weights\", i32 2000, i32 1}\n!103 = !{i32 1}\n"
            .to_owned();
    for kind in 0..=Memory::Local as u32 {
        let node = kind + 50;
        text += &format!("!{node} = !{{!\"kind {kind}\", !100, i64 0}}\n!{kind} = !{{!{node}, !{node}, i64 0}}\n");
    }
    text
}

impl Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "!tbaa !{}", *self as u32)
    }
}

/// The body of one function.
#[derive(Default)]
pub struct Body {
    variables: String,
    code: String,
    count: u32,
    /// Whether the current block has its terminator.
    ended: bool,
    /// What [`Self::once`] has made since the last place where control can enter.
    made: FxHashMap<i64, Operand>,
    /// Whether to keep LLVM from seeing a minimum or a maximum in a comparison of floats and a choice between them.
    pub hides_extremes: bool,
}

impl Body {
    /// The whole definition.
    pub fn finish(self, signature: impl Display) -> String {
        format!("define {signature} {{\n{}{}}}\n", self.variables, self.code)
    }

    fn number(&mut self) -> u32 {
        self.count += 1;
        self.count
    }

    /// Appends an instruction without a result.
    pub fn line(&mut self, text: impl Display) {
        writeln!(self.code, "  {text}").expect("a string takes any text");
    }

    /// Appends an instruction with a result.
    pub fn inst(&mut self, ty: Ty, text: impl Display) -> Operand {
        let result = Operand::new(ty, format!("%v{}", self.number()));
        self.line(format_args!("{} = {text}", result.name));
        result
    }

    pub fn label(&mut self) -> Label {
        Label(self.number())
    }

    /// Starts a block, which the current one falls into unless it has ended.
    pub fn start(&mut self, label: Label) {
        self.made.clear();
        self.go_on(label);
    }

    /// Starts a block that only the current one leads to.
    fn go_on(&mut self, label: Label) {
        self.jump(label);
        self.ended = false;
        writeln!(self.code, "b{}:", label.0).expect("a string takes any text");
    }

    /// Makes a value that never changes, unless the straight code above has one under this key.
    pub fn once(&mut self, key: i64, make: impl FnOnce(&mut Self) -> Operand) -> Operand {
        self.made.get(&key).cloned().unwrap_or_else(|| {
            let value = make(self);
            self.made.insert(key, value.clone());
            value
        })
    }

    /// Ends the current block, unless it has ended.
    pub fn end(&mut self, terminator: impl Display) {
        if !std::mem::replace(&mut self.ended, true) {
            self.line(terminator);
        }
    }

    pub fn jump(&mut self, to: Label) {
        self.end(format_args!("br {to}"));
    }

    pub fn branch(&mut self, condition: &Operand, if_true: Label, if_false: Label) {
        self.end(format_args!("br {condition}, {if_true}, {if_false}"));
    }

    /// Goes on in a new block if `condition` holds, as it nearly always does, and else to `otherwise`.
    pub fn expect(&mut self, condition: &Operand, otherwise: Label) {
        let next = self.label();
        self.end(format_args!("br {condition}, {next}, {otherwise}, !prof !102"));
        self.go_on(next);
    }

    /// Goes on in a new block if `condition` holds, and else to `otherwise`.
    pub fn require(&mut self, condition: &Operand, otherwise: Label) {
        let next = self.label();
        self.branch(condition, next, otherwise);
        self.go_on(next);
    }

    pub fn variable(&mut self, ty: Ty) -> Variable {
        let number = self.number();
        writeln!(self.variables, "  %v{number} = alloca {ty}").expect("a string takes any text");
        Variable { number, ty }
    }

    pub fn get(&mut self, variable: Variable) -> Operand {
        self.inst(variable.ty, format_args!("load {}, ptr %v{}", variable.ty, variable.number))
    }

    pub fn set(&mut self, variable: Variable, value: &Operand) {
        debug_assert_eq!(variable.ty, value.ty);
        self.line(format_args!("store {value}, ptr %v{}", variable.number));
    }

    /// A new variable that holds `value`.
    pub fn holding(&mut self, value: &Operand) -> Variable {
        let variable = self.variable(value.ty);
        self.set(variable, value);
        variable
    }

    /// Applies `op` to a variable and `value`.
    pub fn update(&mut self, variable: Variable, op: &str, value: &Operand) -> Operand {
        let old = self.get(variable);
        let new = self.binary(op, &old, value);
        self.set(variable, &new);
        new
    }

    pub fn load(&mut self, ty: Ty, pointer: &Operand, memory: Memory) -> Operand {
        let invariant = if memory == Memory::Invariant { ", !invariant.load !101" } else { "" };
        self.inst(ty, format_args!("load {ty}, {pointer}, align 1, {memory}{invariant}"))
    }

    pub fn store(&mut self, value: &Operand, pointer: &Operand, memory: Memory) {
        self.line(format_args!("store {value}, {pointer}, align 1, {memory}"));
    }

    /// `pointer + index * scale`, with the index sign-extended.
    pub fn index(&mut self, pointer: &Operand, index: &Operand, scale: u64) -> Operand {
        let mut index = index.clone();
        if index.ty.lanes > 0 && index.ty.bits() == 64 {
            // LLVM can move terms between a scatter's base and its wide indices for ever, unless it cannot see them.
            let floats = self.cast("bitcast", &index, Kind::Float(64));
            let hidden = self.intrinsic(floats.ty, "arithmetic.fence", &[&floats]);
            index = self.integer_bits(&hidden);
        }
        self.inst(PTR.times(index.ty.lanes), format_args!("getelementptr [{scale} x i8], {pointer}, {index}"))
    }

    pub fn offset(&mut self, pointer: &Operand, bytes: i64) -> Operand {
        if bytes == 0 { pointer.clone() } else { self.index(pointer, &I64.constant(bytes as u64), 1) }
    }

    pub fn binary(&mut self, op: &str, x: &Operand, y: &Operand) -> Operand {
        debug_assert_eq!(x.ty, y.ty);
        self.inst(x.ty, format_args!("{op} {x}, {}", y.name))
    }

    /// [`Self::binary`] with a constant.
    pub fn with(&mut self, op: &str, x: &Operand, bits: u64) -> Operand {
        self.binary(op, x, &x.ty.constant(bits))
    }

    pub fn compare(&mut self, predicate: &str, x: &Operand, y: &Operand) -> Operand {
        let op = if matches!(x.ty.kind, Kind::Float(_)) { "fcmp" } else { "icmp" };
        let is_hidden = self.hides_extremes && op == "fcmp" && predicate.contains(['l', 'g']);
        let y = if is_hidden { self.intrinsic(y.ty, "arithmetic.fence", &[y]) } else { y.clone() };
        self.inst(x.ty.with(Kind::Int(1)), format_args!("{op} {predicate} {x}, {}", y.name))
    }

    /// [`Self::compare`] with a constant.
    pub fn test(&mut self, predicate: &str, x: &Operand, bits: u64) -> Operand {
        self.compare(predicate, x, &x.ty.constant(bits))
    }

    pub fn select(&mut self, condition: &Operand, if_true: &Operand, if_false: &Operand) -> Operand {
        self.inst(if_true.ty, format_args!("select {condition}, {if_true}, {if_false}"))
    }

    /// Converts each element, unless it is of that kind already.
    pub fn cast(&mut self, op: &str, x: &Operand, kind: Kind) -> Operand {
        let ty = x.ty.with(kind);
        if ty == x.ty { x.clone() } else { self.inst(ty, format_args!("{op} {x} to {ty}")) }
    }

    /// The same bits as any type of the same size.
    pub fn reinterpret(&mut self, x: &Operand, ty: Ty) -> Operand {
        if ty == x.ty { x.clone() } else { self.inst(ty, format_args!("bitcast {x} to {ty}")) }
    }

    pub fn integer_bits(&mut self, x: &Operand) -> Operand {
        self.cast("bitcast", x, Kind::Int(x.ty.bits()))
    }

    /// Truncates or zero-extends.
    pub fn resize(&mut self, x: &Operand, bits: u32) -> Operand {
        self.cast(if bits < x.ty.bits() { "trunc" } else { "zext" }, x, Kind::Int(bits))
    }

    /// Calls an intrinsic. LLVM's parser declares it, and completes its name from the types.
    pub fn intrinsic(&mut self, ty: Ty, name: &str, args: &[&Operand]) -> Operand {
        self.inst(ty, format_args!("call {ty} @llvm.{name}({})", comma_separated(args)))
    }

    pub fn splat(&mut self, x: &Operand, lanes: u32) -> Operand {
        let single = self.insert(&x.ty.times(1).undefined(), x, 0);
        let ty = x.ty.times(lanes);
        self.inst(
            ty,
            format_args!("shufflevector {single}, {} poison, {} zeroinitializer", single.ty, I32.times(lanes)),
        )
    }

    pub fn insert(&mut self, vector: &Operand, element: &Operand, lane: usize) -> Operand {
        self.inst(vector.ty, format_args!("insertelement {vector}, {element}, i32 {lane}"))
    }

    pub fn extract(&mut self, vector: &Operand, lane: &Operand) -> Operand {
        self.inst(vector.ty.times(0), format_args!("extractelement {vector}, {lane}"))
    }

    /// Picks elements from `x` followed by `y`; `None` leaves one arbitrary.
    pub fn shuffle(
        &mut self,
        x: &Operand,
        y: Option<&Operand>,
        picks: impl IntoIterator<Item = Option<usize>>,
    ) -> Operand {
        let pick = |pick: Option<usize>| pick.map_or("i32 poison".to_owned(), |index| format!("i32 {index}"));
        let picks: Vec<_> = picks.into_iter().map(pick).collect();
        let (lanes, y) = (picks.len() as u32, y.map_or("poison", |y| &y.name));
        self.inst(
            x.ty.times(lanes),
            format_args!("shufflevector {x}, {} {y}, {} <{}>", x.ty, I32.times(lanes), picks.join(", ")),
        )
    }

    /// Joins equal vectors, and pads them to a power of two.
    pub fn concatenate(&mut self, mut parts: Vec<Operand>) -> Operand {
        parts.resize(parts.len().next_power_of_two(), parts[0].ty.undefined());
        while parts.len() > 1 {
            let picks = (0..2 * parts[0].ty.lanes as usize).map(Some);
            parts = parts.chunks(2).map(|pair| self.shuffle(&pair[0], Some(&pair[1]), picks.clone())).collect();
        }
        parts.remove(0)
    }

    /// Runs `body` for the index of each set bit of a mask that is not zero, lowest first.
    pub fn each_lane(&mut self, mask: &Operand, body: impl FnOnce(&mut Self, &Operand)) {
        let (rest, top, done) = (self.holding(mask), self.label(), self.label());
        self.start(top);
        let lanes = self.get(rest);
        let lane = self.first_lane(&lanes);
        body(self, &lane);
        let below = self.with("sub", &lanes, 1);
        let later = self.update(rest, "and", &below);
        let more = self.test("ne", &later, 0);
        self.branch(&more, top, done);
        self.start(done);
    }

    /// The index of the lowest set bit of a mask that is not zero.
    pub fn first_lane(&mut self, mask: &Operand) -> Operand {
        self.intrinsic(mask.ty, "cttz", &[mask, &I1.constant(1)])
    }
}

pub fn comma_separated(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
