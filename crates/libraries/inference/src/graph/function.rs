//! The functions of single elements, and what they give on the host.

use crate::Element;
use crate::element::Number;

macro_rules! functions {
    (simple: $($simple:ident)*; library: $($variant:ident $name:literal $host:expr,)*) => {
        /// Operands have one type, except the first of `Select`, which is a truth. Comparisons give truths.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($simple,)*
            $($variant,)*
        }

        impl Function {
            /// For those of floats that `kernels/inference_maths.cu` has: their name there, and the same on the host.
            pub fn in_library(self) -> Option<(&'static str, fn(f64, f64) -> f64)> {
                match self {
                    $(Self::$variant => Some(($name, $host)),)*
                    _ => None,
                }
            }
        }
    };
}

functions! {
    simple: Cast Select Add Subtract Multiply Divide Remainder Least Greatest Equal Less LessOrEqual And Or Xor Negate
        Magnitude Floor Ceiling Round SquareRoot Relu;
    library:
    Exp "exp" |x, _| x.exp(),
    ExpLessOne "expm1" |x, _| x.exp_m1(),
    Log "log" |x, _| x.ln(),
    LogOfOnePlus "log1p" |x, _| x.ln_1p(),
    Power "pow" f64::powf,
    FloatRemainder "fmod" |x, y| x % y,
    Erf "erf" |x, _| libm::erf(x),
    Sin "sin" |x, _| x.sin(),
    Cos "cos" |x, _| x.cos(),
    Tan "tan" |x, _| x.tan(),
    Asin "asin" |x, _| x.asin(),
    Acos "acos" |x, _| x.acos(),
    Atan "atan" |x, _| x.atan(),
    Sinh "sinh" |x, _| x.sinh(),
    Cosh "cosh" |x, _| x.cosh(),
    Tanh "tanh" |x, _| x.tanh(),
    Asinh "asinh" |x, _| x.asinh(),
    Acosh "acosh" |x, _| x.acosh(),
    Atanh "atanh" |x, _| x.atanh(),
    Gelu "gelu" |x, _| x * libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0,
    GeluByTanh "gelu_by_tanh" |x, _| x * (1.0 + (0.797_884_560_802_865_4 * (x + 0.044715 * x * x * x)).tanh()) / 2.0,
}

impl Function {
    pub fn compares(self) -> bool {
        matches!(self, Self::Equal | Self::Less | Self::LessOrEqual)
    }

    /// Its value for operands whose last has the type `of`, as the type `to`. Integers divided by 0 give 0.
    pub fn apply(self, operands: &[Number], of: Element, to: Element) -> Number {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        match self {
            Self::Cast => to.convert(first, of),
            Self::Select => operands[if first.0 != 0 { 1 } else { 2 }],
            _ if of.is_float() => to.number(self.of_floats(first.float(), last.float())),
            _ => {
                let wide = |x: Number| if of == Element::U64 { (x.0 as u64).into() } else { i128::from(x.0) };
                to.rounded(Number(self.of_integers(wide(first), wide(last)) as i64))
            }
        }
    }

    pub fn of_floats(self, x: f64, y: f64) -> f64 {
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            Self::Least | Self::Greatest if x.is_nan() || y.is_nan() => f64::NAN,
            Self::Least => x.min(y),
            Self::Greatest => x.max(y),
            Self::Equal => (x == y).into(),
            Self::Less => (x < y).into(),
            Self::LessOrEqual => (x <= y).into(),
            Self::Negate => -x,
            Self::Magnitude => x.abs(),
            Self::Floor => x.floor(),
            Self::Ceiling => x.ceil(),
            Self::Round => x.round_ties_even(),
            Self::SquareRoot => x.sqrt(),
            Self::Relu => Self::Greatest.of_floats(x, 0.0),
            _ => self.in_library().expect("operators check their types").1(x, y),
        }
    }

    fn of_integers(self, x: i128, y: i128) -> i128 {
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x.wrapping_mul(y),
            Self::Divide => x.checked_div(y).unwrap_or(0),
            Self::Remainder => x.checked_rem(y).unwrap_or(0),
            Self::Least => x.min(y),
            Self::Greatest => x.max(y),
            Self::Equal => (x == y).into(),
            Self::Less => (x < y).into(),
            Self::LessOrEqual => (x <= y).into(),
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::Negate => -x,
            Self::Magnitude => x.abs(),
            Self::Relu => x.max(0),
            _ => unreachable!("operators check their types"),
        }
    }

    /// What a reduction by it starts from.
    pub fn identity(self, element: Element) -> Number {
        match self {
            Self::Least => element.limits()[1],
            Self::Greatest => element.limits()[0],
            _ => element.number((self == Self::Multiply).into()),
        }
    }
}
