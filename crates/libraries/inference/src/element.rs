//! The types of tensors' elements, and single numbers of those types.

use std::fmt;

use half::{bf16, f16};

macro_rules! elements {
    ($($variant:ident $name:literal $onnx:literal $bytes:literal $kind:ident,)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Element {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        const TABLE: &[(Element, &str, i32, usize, Kind)] = &[$((Element::$variant, $name, $onnx, $bytes, Kind::$kind),)*];
    };
}

// With each one's name, number in ONNX, size and kind.
elements! {
    Bool "bool" 9 1 Truth,
    U8 "uint8" 2 1 Unsigned,
    I8 "int8" 3 1 Signed,
    U16 "uint16" 4 2 Unsigned,
    I16 "int16" 5 2 Signed,
    U32 "uint32" 12 4 Unsigned,
    I32 "int32" 6 4 Signed,
    U64 "uint64" 13 8 Unsigned,
    I64 "int64" 7 8 Signed,
    F16 "float16" 10 2 Float,
    BF16 "bfloat16" 16 2 Float,
    F32 "float32" 1 4 Float,
    F64 "float64" 11 8 Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Truth,
    Unsigned,
    Signed,
    Float,
}

/// The bits of an `f64` if its type is a float, and otherwise of an `i64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Number(pub i64);

impl Number {
    pub fn from_float(value: f64) -> Self {
        Self(value.to_bits() as i64)
    }

    pub fn float(self) -> f64 {
        f64::from_bits(self.0 as u64)
    }
}

impl Element {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.0)
    }

    /// Its name in NumPy.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// The size of one.
    pub fn bytes(self) -> usize {
        TABLE[self as usize].3
    }

    pub(crate) fn onnx(self) -> i32 {
        TABLE[self as usize].2
    }

    pub(crate) fn from_onnx(number: i64) -> crate::Result<Self> {
        let name = match number {
            0 => "an undefined type",
            8 => "string",
            14 | 15 => "complex",
            17..=20 | 24 => "float8",
            21..=23 | 25 | 26 => "a type of under 8 bits",
            _ => "an unknown type",
        };
        let found = Self::all().find(|element| i64::from(element.onnx()) == number);
        found.ok_or_else(|| error!("{name} (ONNX's type {number}) is not supported"))
    }

    pub(crate) fn kind(self) -> Kind {
        TABLE[self as usize].4
    }

    pub(crate) fn is_float(self) -> bool {
        self.kind() == Kind::Float
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    pub(crate) fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The number of this type for a value. Floats are not rounded.
    pub(crate) fn number(self, value: f64) -> Number {
        match self.kind() {
            Kind::Float => Number::from_float(value),
            Kind::Truth => Number((value != 0.0).into()),
            _ if self == Self::U64 => Number(value as u64 as i64),
            _ => self.rounded(Number(value as i64)),
        }
    }

    /// The value of a number of this type.
    pub(crate) fn value(self, number: Number) -> f64 {
        match self {
            Self::U64 => number.0 as u64 as f64,
            _ if self.is_float() => number.float(),
            _ => number.0 as f64,
        }
    }

    /// The least and the greatest.
    pub(crate) fn limits(self) -> [Number; 2] {
        let spare = 64 - 8 * self.bytes();
        match self.kind() {
            Kind::Float => [f64::NEG_INFINITY, f64::INFINITY].map(Number::from_float),
            Kind::Truth => [0, 1].map(Number),
            Kind::Unsigned => [0, (u64::MAX >> spare) as i64].map(Number),
            Kind::Signed => [i64::MIN >> spare, i64::MAX >> spare].map(Number),
        }
    }

    /// What a number becomes when it is stored.
    pub(crate) fn rounded(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }

    /// A number of another type, as this one.
    pub(crate) fn convert(self, number: Number, from: Self) -> Number {
        self.rounded(if from.is_integer() && self.is_integer() { number } else { self.number(from.value(number)) })
    }

    /// A number as it lies in memory, in the low bits.
    pub(crate) fn encode(self, number: Number) -> u64 {
        match self {
            Self::F16 => f16::from_f32(number.float() as f32).to_bits().into(),
            Self::BF16 => bf16::from_f32(number.float() as f32).to_bits().into(),
            Self::F32 => (number.float() as f32).to_bits().into(),
            _ => number.0 as u64,
        }
    }

    pub(crate) fn decode(self, bits: u64) -> Number {
        let spare = 64 - 8 * self.bytes();
        match self {
            Self::F16 => Number::from_float(f16::from_bits(bits as u16).to_f32().into()),
            Self::BF16 => Number::from_float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::from_float(f32::from_bits(bits as u32).into()),
            Self::Bool => Number((bits as u8 != 0).into()),
            _ if self.kind() == Kind::Signed => Number((bits << spare) as i64 >> spare),
            _ => Number((bits << spare >> spare) as i64),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
