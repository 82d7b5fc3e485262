//! Operators that work element by element.

use super::{Call, operators};
use crate::element::Kind;
use crate::graph::Function::{self, *};
use crate::graph::{Graph, Value};
use crate::{Element, Result};

operators! {
    "Abs" => |c| of_number(c, Magnitude),
    "Acos" => |c| of_float(c, Acos),
    "Acosh" => |c| of_float(c, Acosh),
    "Add" => |c| arithmetic(c, Add),
    "And" => |c| logic(c, And, is_truth),
    "Asin" => |c| of_float(c, Asin),
    "Asinh" => |c| of_float(c, Asinh),
    "Atan" => |c| of_float(c, Atan),
    "Atanh" => |c| of_float(c, Atanh),
    "BitwiseAnd" => |c| logic(c, And, Element::is_integer),
    "BitwiseNot" => |c| not(c, Element::is_integer),
    "BitwiseOr" => |c| logic(c, Or, Element::is_integer),
    "BitwiseXor" => |c| logic(c, Xor, Element::is_integer),
    "Cast" => |c| Ok(c.graph.cast(c.input(0)?, Element::from_onnx(c.node.integer("to", 0))?)),
    "CastLike" => |c| Ok(c.graph.cast(c.input(0)?, c[c.input(1)?].element)),
    "Ceil" => |c| of_float(c, Ceiling),
    "Celu" => |c| exponential_unit(c, [c.node.float("alpha", 1.0), 1.0, c.node.float("alpha", 1.0)]),
    "Clip" => clip,
    "Cos" => |c| of_float(c, Cos),
    "Cosh" => |c| of_float(c, Cosh),
    "Div" => |c| arithmetic(c, Divide),
    "Elu" => |c| exponential_unit(c, [c.node.float("alpha", 1.0), 1.0, 1.0]),
    "Equal" => |c| c.binary(Equal, c.input(0)?, c.input(1)?),
    "Erf" => |c| of_float(c, Erf),
    "Exp" => |c| of_float(c, Exp),
    "Expm1" => |c| of_float(c, ExpLessOne),
    "Floor" => |c| of_float(c, Floor),
    "Gelu" => gelu,
    "Greater" => |c| c.binary(Less, c.numbers(1)?, c.input(0)?),
    "GreaterOrEqual" => |c| c.binary(LessOrEqual, c.numbers(1)?, c.input(0)?),
    "HardSigmoid" => |c| Ok(hard_sigmoid(c.floats(0)?, [c.node.float("alpha", 0.2), c.node.float("beta", 0.5)], c)),
    "HardSwish" => |c| gated(c, |graph, x| hard_sigmoid(x, [1.0 / 6.0, 0.5], graph)),
    "Identity" => |c| c.input(0),
    "IsInf" => is_infinite,
    "IsNaN" => is_nan,
    "LeakyRelu" => |c| leaky(c.floats(0)?, c.graph.like(c.input(0)?, c.node.float("alpha", 0.01)), c),
    "Less" => |c| arithmetic(c, Less),
    "LessOrEqual" => |c| arithmetic(c, LessOrEqual),
    "Log" => |c| of_float(c, Log),
    "Log1p" => |c| of_float(c, LogOfOnePlus),
    "Max" => |c| of_all(c, Greatest),
    "Mean" => |c| c.floats(0).and_then(|_| of_all(c, Add)).map(|sum| c.graph.with(Divide, sum, c.inputs.len() as f64)),
    "Min" => |c| of_all(c, Least),
    "Mish" => |c| gated(c, |graph, x| { let soft = softplus(x, graph); graph.map(Tanh, &[soft]) }),
    "Mod" => modulo,
    "Mul" => |c| arithmetic(c, Multiply),
    "Neg" => |c| of_number(c, Negate),
    "Not" => |c| not(c, is_truth),
    "Or" => |c| logic(c, Or, is_truth),
    "PRelu" => |c| leaky(c.numbers(0)?, c.input(1)?, c),
    "Pow" => power,
    "Reciprocal" => |c| Ok(c.graph.from(Divide, 1.0, c.floats(0)?)),
    "Relu" => |c| of_number(c, Relu),
    "Round" => |c| of_float(c, Round),
    "Selu" => |c| exponential_unit(c, [c.node.float("alpha", 1.673_263_192_176_818_8), c.node.float("gamma", 1.050_701_022_148_132_3), 1.0]),
    "Sigmoid" => |c| Ok(sigmoid(c.floats(0)?, 1.0, c)),
    "Sign" => sign,
    "Sin" => |c| of_float(c, Sin),
    "Sinh" => |c| of_float(c, Sinh),
    "Softplus" => |c| Ok(softplus(c.floats(0)?, c)),
    "Softsign" => softsign,
    "Sqrt" => |c| of_float(c, SquareRoot),
    "Sub" => |c| arithmetic(c, Subtract),
    "Sum" => |c| of_all(c, Add),
    "Swish" => |c| { let alpha = c.node.float("alpha", 1.0); gated(c, |graph, x| sigmoid(x, alpha, graph)) },
    "Tan" => |c| of_float(c, Tan),
    "Tanh" => |c| of_float(c, Tanh),
    "ThresholdedRelu" => thresholded,
    "Where" => choose,
    "Xor" => |c| logic(c, Xor, is_truth),
    ;
    "Dropout" => dropout,
}

fn is_truth(element: Element) -> bool {
    element == Element::Bool
}

fn of_float(c: &mut Call<'_>, function: Function) -> Result<Value> {
    Ok(c.graph.map(function, &[c.floats(0)?]))
}

fn of_number(c: &mut Call<'_>, function: Function) -> Result<Value> {
    Ok(c.graph.map(function, &[c.numbers(0)?]))
}

fn arithmetic(c: &mut Call<'_>, function: Function) -> Result<Value> {
    c.binary(function, c.numbers(0)?, c.input(1)?)
}

fn logic(c: &mut Call<'_>, function: Function, test: fn(Element) -> bool) -> Result<Value> {
    c.binary(function, c.typed(0, test)?, c.input(1)?)
}

fn of_all(c: &mut Call<'_>, function: Function) -> Result<Value> {
    let first = c.numbers(0)?;
    c.every_input()?[1..].iter().try_fold(first, |so_far, &next| c.binary(function, so_far, next))
}

fn not(c: &mut Call<'_>, test: fn(Element) -> bool) -> Result<Value> {
    let x = c.typed(0, test)?;
    let ones = c.graph.splat(c[x].element.decode(u64::MAX), c[x].element, &c.shape(x));
    Ok(c.map(Xor, &[x, ones]))
}

fn choose(c: &mut Call<'_>) -> Result<Value> {
    let operands = [c.typed(0, is_truth)?, c.input(1)?, c.input(2)?];
    c.same_type(&operands[1..])?;
    let operands = c.broadcast_all(operands)?;
    Ok(c.map(Select, &operands))
}

fn gelu(c: &mut Call<'_>) -> Result<Value> {
    of_float(c, if c.node.text("approximate", "none") == "tanh" { GeluByTanh } else { Gelu })
}

fn clip(c: &mut Call<'_>) -> Result<Value> {
    let mut x = c.numbers(0)?;
    for (place, name, function) in [(1, "min", Greatest), (2, "max", Least)] {
        let attribute = c.node.attribute(name).map(|limit| c.graph.like(x, limit.float.into()));
        if let Some(limit) = attribute.or(c.optional(place)) {
            x = c.binary(function, x, limit)?;
        }
    }
    Ok(x)
}

/// x times a function of it.
fn gated(c: &mut Call<'_>, gate: impl Fn(&mut Graph, Value) -> Value) -> Result<Value> {
    let x = c.floats(0)?;
    let gate = gate(c, x);
    Ok(c.map(Multiply, &[x, gate]))
}

fn sigmoid(x: Value, slope: f64, graph: &mut Graph) -> Value {
    let exponent = graph.with(Multiply, x, -slope);
    let power = graph.map(Exp, &[exponent]);
    let divisor = graph.with(Add, power, 1.0);
    graph.from(Divide, 1.0, divisor)
}

fn hard_sigmoid(x: Value, [slope, middle]: [f64; 2], graph: &mut Graph) -> Value {
    [(Multiply, slope), (Add, middle), (Greatest, 0.0), (Least, 1.0)]
        .into_iter()
        .fold(x, |x, (function, y)| graph.with(function, x, y))
}

/// As max(x, 0) + log(1 + exp(-|x|)), which does not overflow.
fn softplus(x: Value, graph: &mut Graph) -> Value {
    let rest = [Magnitude, Negate, Exp, LogOfOnePlus].into_iter().fold(x, |x, function| graph.map(function, &[x]));
    let most = graph.map(Relu, &[x]);
    graph.map(Add, &[most, rest])
}

fn softsign(c: &mut Call<'_>) -> Result<Value> {
    let magnitude = of_float(c, Magnitude)?;
    let divisor = c.with(Add, magnitude, 1.0);
    c.binary(Divide, c.input(0)?, divisor)
}

/// x, or something else where that is negative.
fn unless_negative(x: Value, otherwise: Value, graph: &mut Graph) -> Value {
    let is_negative = graph.with(Less, x, 0.0);
    graph.map(Select, &[is_negative, otherwise, x])
}

fn leaky(x: Value, slope: Value, c: &mut Call<'_>) -> Result<Value> {
    let slope = c.fitted(slope, x)?;
    let scaled = c.map(Multiply, &[x, slope]);
    Ok(unless_negative(x, scaled, c))
}

/// `gain` times x, or below 0 times `depth (exp(x / width) - 1)`.
fn exponential_unit(c: &mut Call<'_>, [depth, gain, width]: [f64; 3]) -> Result<Value> {
    let x = c.floats(0)?;
    let exponent = c.with(Divide, x, width);
    let power = c.map(ExpLessOne, &[exponent]);
    let below = c.with(Multiply, power, depth);
    let unit = unless_negative(x, below, c);
    Ok(c.with(Multiply, unit, gain))
}

fn thresholded(c: &mut Call<'_>) -> Result<Value> {
    let x = c.floats(0)?;
    let (passes, zero) = (c.graph.from(Less, c.node.float("alpha", 1.0), x), c.like(x, 0.0));
    Ok(c.map(Select, &[passes, x, zero]))
}

fn sign(c: &mut Call<'_>) -> Result<Value> {
    let x = c.numbers(0)?;
    let tests = [(c.from(Less, 0.0, x), 1.0), (c.with(Less, x, 0.0), -1.0)];
    Ok(tests.into_iter().fold(x, |otherwise, (test, sign)| {
        let sign = c.like(x, sign);
        c.map(Select, &[test, sign, otherwise])
    }))
}

fn is_nan(c: &mut Call<'_>) -> Result<Value> {
    let is_number = c.graph.map(Equal, &[c.floats(0)?; 2]);
    Ok(c.with(Xor, is_number, 1.0))
}

fn is_infinite(c: &mut Call<'_>) -> Result<Value> {
    let x = c.floats(0)?;
    let ends = [("detect_negative", f64::NEG_INFINITY), ("detect_positive", f64::INFINITY)];
    // Nothing equals NaN.
    let tests = ends.map(|(name, end)| c.graph.with(Equal, x, if c.flag(name, true) { end } else { f64::NAN }));
    Ok(c.map(Or, &tests))
}

fn modulo(c: &mut Call<'_>) -> Result<Value> {
    let [x, y] = c.broadcast_all([c.numbers(0)?, c.input(1)?])?;
    let rest = c.binary(if c[x].element.is_float() { FloatRemainder } else { Remainder }, x, y)?;
    if c.flag("fmod", false) || c[x].element.kind() == Kind::Unsigned {
        return Ok(rest);
    }
    // The result has the divisor's sign, and so has a zero among floats.
    let (signs, is_zero, wrapped) =
        ([rest, y].map(|of| c.with(Less, of, 0.0)), c.with(Equal, rest, 0.0), c.map(Add, &[rest, y]));
    let (differs, zeros) = (c.map(Xor, &signs), [-0.0, 0.0].map(|zero| c.like(x, zero)));
    let (adjusted, zero) = (c.map(Select, &[differs, wrapped, rest]), c.map(Select, &[signs[1], zeros[0], zeros[1]]));
    Ok(c.map(Select, &[is_zero, zero, adjusted]))
}

fn power(c: &mut Call<'_>) -> Result<Value> {
    let operands = [c.numbers(0)?, c.numbers(1)?];
    let [element, other] = operands.map(|operand| c[operand].element);
    let [x, y] = operands.map(|operand| c.cast(operand, if element.is_float() { element } else { Element::F64 }));
    let mut power = c.binary(Power, x, y)?;
    if element.is_integer() && other.is_integer() {
        // A whole power may be a last digit short.
        power = c.with(Multiply, power, 1.0 + 4.0 * f64::EPSILON);
    }
    Ok(c.cast(power, element))
}

fn dropout(c: &mut Call<'_>) -> Result<Vec<Value>> {
    let is_set = |tensor: crate::Tensor| tensor.to_floats().iter().any(|&value| value != 0.0);
    ensure!(
        !(c.known(2)?.is_some_and(is_set) && c.known(1)?.is_none_or(is_set)),
        "random dropout, for training, is not supported"
    );
    let x = c.input(0)?;
    Ok(vec![x, c.graph.splat(Element::Bool.number(1.0), Element::Bool, &c.shape(x))])
}
