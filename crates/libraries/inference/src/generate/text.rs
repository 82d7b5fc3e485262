//! Writes PTX's instructions: registers, parameters, memory and the functions of elements.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use crate::Element;
use crate::element::{Kind, Number};
use crate::graph::Function::{self, *};

/// A register, by its kind and number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(char, u32);

impl Display for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "%{}{}", self.0, self.1)
    }
}

/// The kinds of register, and the types that go in each.
const REGISTERS: [(char, &str); 4] = [('p', "pred"), ('h', "b16"), ('r', "b32"), ('w', "b64")];

/// The type that a register holds an element as. A truth is 0 or 1, and a narrow integer is always within its range.
pub fn held(element: Element) -> &'static str {
    match (element.kind(), element.bytes()) {
        (Kind::Float, 8) => "f64",
        (Kind::Float, _) => "f32",
        (Kind::Signed, 8) => "s64",
        (Kind::Signed, _) => "s32",
        (_, 8) => "u64",
        _ => "u32",
    }
}

/// Appends an instruction, or with a type first, one whose result goes to a new register, which it returns.
macro_rules! emit {
    ($text:expr, $kind:expr => $opcode:literal $(, $operands:literal)?) => {
        $text.compute($kind, format_args!($opcode), format_args!($($operands)?))
    };
    ($text:expr, $($line:tt)*) => { $text.line(format_args!($($line)*)) };
}

/// A kernel that is being written. All its sizes, numbers and addresses are parameters, so that one text serves many
/// layers and shapes.
#[derive(Default)]
pub struct Text {
    body: String,
    registers: u32,
    functions: BTreeSet<String>,
    /// The value of each parameter. The first few are for addresses.
    pub parameters: Vec<u64>,
}

impl Text {
    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        writeln!(self.body, "  {line}").expect("a string takes any text");
    }

    /// A register for a type, such as `f32`.
    pub fn register(&mut self, kind: &str) -> Register {
        self.registers += 1;
        let found = REGISTERS.iter().find(|(_, name)| name[1..] == kind[1..]).expect("it is one of PTX's types");
        Register(found.0, self.registers)
    }

    /// A name that nothing else has.
    pub fn name(&mut self, start: &str) -> String {
        self.registers += 1;
        format!("{start}_{}", self.registers)
    }

    pub fn compute(&mut self, kind: &str, opcode: fmt::Arguments<'_>, operands: fmt::Arguments<'_>) -> Register {
        let result = self.register(kind);
        emit!(self, "{opcode} {result}, {operands};");
        result
    }

    pub fn parameter(&mut self, kind: &str, number: usize) -> Register {
        let offset = 8 * number;
        emit!(self, kind => "ld.param.{kind}", "[all+{offset}]")
    }

    fn new_parameter(&mut self, kind: &str, bits: u64) -> Register {
        self.parameters.push(bits);
        self.parameter(kind, self.parameters.len() - 1)
    }

    /// A size, stride or offset, in 32 bits.
    pub fn size(&mut self, value: i64) -> Register {
        self.new_parameter("s32", value as u64)
    }

    pub fn number(&mut self, number: Number, element: Element) -> Register {
        let wide = if element.is_half() { Element::F32 } else { element };
        self.new_parameter(held(element), wide.encode(number))
    }

    /// A quotient of a number below 2³¹ by one above 1, as Granlund and Montgomery multiply for it.
    pub fn quotient(&mut self, dividend: Register, divisor: i64) -> Register {
        let shift = (divisor as u64 - 1).ilog2().min(30);
        let (factor, shift) =
            (self.size((1_u64 << (32 + shift)).div_ceil(divisor as u64) as i64), self.size(shift.into()));
        let high = emit!(self, "u32" => "mul.hi.u32", "{dividend}, {factor}");
        emit!(self, "u32" => "shr.u32", "{high}, {shift}")
    }

    fn decode(&mut self, word: Register, place: usize, stored: Element) -> Register {
        let (kind, bits) = (if stored.kind() == Kind::Signed { "s32" } else { "u32" }, 8 * stored.bytes());
        let shift = bits * place;
        let field = emit!(self, kind => "bfe.{kind}", "{word}, {shift}, {bits}");
        match stored {
            Element::F16 => {
                let half = emit!(self, "b16" => "cvt.u16.u32", "{field}");
                emit!(self, "f32" => "cvt.f32.f16", "{half}")
            }
            Element::BF16 => emit!(self, "f32" => "shl.b32", "{field}, 16"),
            Element::Bool => emit!(self, "u32" => "min.u32", "{field}, 1"),
            _ => field,
        }
    }

    /// The low bits of the result are the element.
    fn encode(&mut self, value: Register, stored: Element) -> Register {
        let half = match stored {
            Element::F16 => emit!(self, "b16" => "cvt.rn.f16.f32", "{value}"),
            Element::BF16 => emit!(self, "b16" => "cvt.rn.bf16.f32", "{value}"),
            _ => return value,
        };
        emit!(self, "u32" => "cvt.u32.u16", "{half}")
    }

    /// Moves words to or from memory, up to 16 bytes at a time. Each holds one element, or as many as fit.
    fn access(&mut self, words: &[Register], bytes: usize, write: impl Fn(&str, &str, usize) -> String) {
        let each = bytes / words.len();
        for (piece, words) in words.chunks(16 / each).enumerate() {
            let list = words.iter().map(Register::to_string).collect::<Vec<_>>().join(", ");
            let (form, list) = match words.len() {
                1 => (format!("u{}", 8 * each), list),
                count => (format!("v{count}.u{}", 8 * each), format!("{{{list}}}")),
            };
            emit!(self, "{}", write(&form, &list, 16 * piece));
        }
    }

    /// So many consecutive elements, or zeros where a guard is false.
    pub fn load(&mut self, address: Register, stored: Element, count: usize, guard: Option<Register>) -> Vec<Register> {
        let (kind, together) = (if stored.bytes() == 8 { "b64" } else { "b32" }, (4 / stored.bytes()).clamp(1, count));
        let word = |_| if guard.is_some() { emit!(self, kind => "mov.{kind}", "0") } else { self.register(kind) };
        let (words, guard) = ((0..count / together).map(word).collect::<Vec<_>>(), guarded(guard));
        self.access(&words, count * stored.bytes(), |form, list, at| {
            format!("{guard}ld.global.{form} {list}, [{address}+{at}];")
        });
        if stored.bytes() >= 4 {
            return words;
        }
        (0..count).map(|at| self.decode(words[at / together], at % together, stored)).collect()
    }

    pub fn store(&mut self, address: Register, stored: Element, values: &[Register], guard: Option<Register>) {
        let pack = |values: &[Register]| {
            let first = self.encode(values[0], stored);
            values.iter().enumerate().skip(1).fold(first, |word, (place, &value)| {
                let (field, bits) = (self.encode(value, stored), 8 * stored.bytes());
                let shift = bits * place;
                emit!(self, "b32" => "bfi.b32", "{field}, {word}, {shift}, {bits}")
            })
        };
        let (words, guard) = (values.chunks((4 / stored.bytes()).max(1)).map(pack).collect::<Vec<_>>(), guarded(guard));
        let bytes = values.len() * stored.bytes();
        self.access(&words, bytes, |form, list, at| format!("{guard}st.global.{form} [{address}+{at}], {list};"));
    }

    /// What a register's value would be after a store and a load.
    fn rounded(&mut self, value: Register, element: Element) -> Register {
        if element.bytes() >= 4 || element == Element::Bool {
            return value;
        }
        let bits = self.encode(value, element);
        self.decode(bits, 0, element)
    }

    pub fn cast(&mut self, x: Register, from: Element, to: Element) -> Register {
        let (source, kind) = (held(from), held(to));
        let rounding = match (from.is_float(), to.is_float()) {
            _ if to == Element::Bool => {
                let (zero, test) = (self.number(Number(0), from), if from.is_float() { "neu" } else { "ne" });
                let truth = emit!(self, "pred" => "setp.{test}.{source}", "{x}, {zero}");
                return emit!(self, kind => "selp.u32", "1, 0, {truth}");
            }
            _ if source == kind => return self.rounded(x, to),
            (true, false) => ".rzi",
            (false, false) => "",
            _ if source == "f32" => "",
            _ => ".rn",
        };
        let converted = emit!(self, kind => "cvt{rounding}.{kind}.{source}", "{x}");
        self.rounded(converted, to)
    }

    pub fn select(&mut self, choice: Register, [yes, no]: [Register; 2], element: Element) -> Register {
        let kind = held(element);
        emit!(self, kind => "selp.{kind}", "{yes}, {no}, {choice}")
    }

    fn call(&mut self, name: &str, operands: &[Register], kind: &str) -> Register {
        let (bits, result) = (&kind[1..], self.register(kind));
        let names = &["x", "y"][..operands.len()];
        let declared: Vec<_> = names.iter().map(|name| format!(".param .b{bits} {name}")).collect();
        self.functions.insert(format!(".extern .func (.param .b{bits} z) {name}_{kind}({});\n", declared.join(", ")));
        emit!(self, "{{ {}; .param .b{bits} z;", declared.join("; "));
        names.iter().zip(operands).for_each(|(name, operand)| emit!(self, "st.param.b{bits} [{name}], {operand};"));
        emit!(self, "call.uni (z), {name}_{kind}, ({}); ld.param.b{bits} {result}, [z]; }}", names.join(", "));
        result
    }

    /// A function of operands whose last has the type `of`, as the type `to`.
    pub fn apply(&mut self, function: Function, operands: &[Register], of: Element, to: Element) -> Register {
        let (x, y, kind, is_float) = (operands[0], operands[operands.len() - 1], held(of), of.is_float());
        let (bits, nearest) = (&kind[1..], if is_float { ".rn" } else { "" });
        let result = match function {
            _ if let Some((name, _)) = function.in_library() => self.call(name, operands, kind),
            Cast => return self.cast(x, of, to),
            Select => {
                let choice = emit!(self, "pred" => "setp.ne.u32", "{x}, 0");
                return self.select(choice, [operands[1], y], to);
            }
            Equal | Less | LessOrEqual => {
                let test = if function == Equal {
                    "eq"
                } else if function == Less {
                    "lt"
                } else {
                    "le"
                };
                let truth = emit!(self, "pred" => "setp.{test}.{kind}", "{x}, {y}");
                return emit!(self, "u32" => "selp.u32", "1, 0, {truth}");
            }
            Least | Greatest | Relu => {
                let y = if function == Relu { self.number(Number(0), of) } else { y };
                let test = if function == Least { "lt" } else { "gt" };
                let mut wins = emit!(self, "pred" => "setp.{test}.{kind}", "{x}, {y}");
                if is_float {
                    wins = emit!(self, "pred" => "setp.nan.or.{kind}", "{x}, {x}, {wins}");
                }
                return self.select(wins, [x, y], to);
            }
            Add => emit!(self, kind => "add.{kind}", "{x}, {y}"),
            Subtract => emit!(self, kind => "sub.{kind}", "{x}, {y}"),
            Multiply if is_float => emit!(self, kind => "mul.{kind}", "{x}, {y}"),
            Multiply => emit!(self, kind => "mul.lo.{kind}", "{x}, {y}"),
            Divide => emit!(self, kind => "div{nearest}.{kind}", "{x}, {y}"),
            Remainder => emit!(self, kind => "rem.{kind}", "{x}, {y}"),
            And => emit!(self, kind => "and.b{bits}", "{x}, {y}"),
            Or => emit!(self, kind => "or.b{bits}", "{x}, {y}"),
            Xor => emit!(self, kind => "xor.b{bits}", "{x}, {y}"),
            Negate if is_float => emit!(self, kind => "neg.{kind}", "{x}"),
            Negate => emit!(self, kind => "neg.s{bits}", "{x}"),
            Magnitude if of.kind() == Kind::Unsigned => x,
            Magnitude => emit!(self, kind => "abs.{kind}", "{x}"),
            Floor => emit!(self, kind => "cvt.rmi.{kind}.{kind}", "{x}"),
            Ceiling => emit!(self, kind => "cvt.rpi.{kind}.{kind}", "{x}"),
            Round => emit!(self, kind => "cvt.rni.{kind}.{kind}", "{x}"),
            SquareRoot => emit!(self, kind => "sqrt.rn.{kind}", "{x}"),
            _ => unreachable!("the library has the rest"),
        };
        if is_float { result } else { self.rounded(result, to) }
    }

    /// A module whose kernel is called `chain`. The library's functions are yet to be linked.
    pub fn finish(&self, architecture: u32) -> String {
        let functions: String = self.functions.iter().map(String::as_str).collect();
        let declare = |(letter, kind)| format!("  .reg .{kind} %{letter}<{}>;\n", self.registers + 1);
        let (registers, bytes, body) = (REGISTERS.map(declare).concat(), 8 * self.parameters.len(), &self.body);
        format!(
            ".version 8.8\n.target sm_{architecture}\n.address_size 64\n{functions}\
             .visible .entry chain(.param .align 8 .b8 all[{bytes}]) {{\n{registers}{body}END:\n  ret;\n}}\n"
        )
    }
}

/// What goes before an instruction.
pub fn guarded(guard: Option<Register>) -> String {
    guard.map(|guard| format!("@{guard} ")).unwrap_or_default()
}
