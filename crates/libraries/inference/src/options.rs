//! What the user chooses for a build, and the shapes that follow for each input.

use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use crate::onnx::Model;
use crate::tensor::{MOST_ELEMENTS, check_shape};
use crate::{Element, Error, Result};

/// The type of a plan's weights, and of its activations on Tensor Cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// The model's own types.
    #[default]
    Fp32,
    /// Halves.
    Fp16,
    /// bfloat16.
    Bf16,
    /// Bytes where the model dequantises a layer's input and weights, and halves elsewhere.
    Int8,
}

const PRECISIONS: [(Precision, &str, Option<Element>); 4] = [
    (Precision::Fp32, "fp32", None),
    (Precision::Fp16, "fp16", Some(Element::F16)),
    (Precision::Bf16, "bf16", Some(Element::BF16)),
    (Precision::Int8, "int8", Some(Element::F16)),
];

impl Precision {
    pub(crate) fn half(self) -> Option<Element> {
        PRECISIONS[self as usize].2
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(PRECISIONS[*self as usize].1)
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = PRECISIONS.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(text));
        found.map(|row| row.0).ok_or_else(|| error!("`{text}` is not a precision: they are fp32, fp16, bf16 and int8"))
    }
}

/// The least, usual and greatest sizes of a named dimension, or shapes of an input.
///
/// It is parsed from `NAME=MIN:OPT:MAX` or `NAME=SIZE`, as in `batch=1:8:32` and `tokens=1x1:8x128:32x512`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeRange {
    name: String,
    shapes: [Vec<i64>; 3],
}

fn is_ordered([least, usual, most]: &[Vec<i64>; 3]) -> bool {
    [least.len(), most.len()] == [usual.len(); 2]
        && (0..usual.len()).all(|at| (least[at]..=most[at]).contains(&usual[at]))
}

impl FromStr for ShapeRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let complaint = || error!("`{text}` is not like batch=1:8:32 or tokens=1x1:8x128:32x512");
        let (name, shapes) = text.rsplit_once('=').ok_or_else(complaint)?;
        let shape =
            |text: &str| text.split(['x', 'X']).map(|size| size.trim().parse().ok()).collect::<Option<Vec<i64>>>();
        let shapes: Vec<_> = shapes.split(':').map(shape).collect::<Option<_>>().ok_or_else(complaint)?;
        shapes.iter().try_for_each(|shape| check_shape(shape))?;
        let shapes = if shapes.len() == 1 { vec![shapes[0].clone(); 3] } else { shapes };
        let shapes = shapes.try_into().map_err(|_| complaint())?;
        ensure!(is_ordered(&shapes), "`{text}` does not go from the least to the greatest along the same axes");
        Ok(Self { name: name.into(), shapes })
    }
}

/// How to build a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The type of its weights and activations.
    pub precision: Precision,
    /// A dimension that neither these nor the model fix may have any size, and is tuned for 1.
    pub shapes: Vec<ShapeRange>,
}

/// One of a plan's inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// As in the model.
    pub name: String,
    /// The type that it must have.
    pub element: Element,
    /// Its least shape, the one that the plan is tuned for, and its greatest. A free dimension goes up to [`MOST_ELEMENTS`].
    pub shapes: [Vec<i64>; 3],
}

impl Port {
    /// Refuses a description that no build could have made.
    pub(crate) fn checked(self) -> Result<Self> {
        let check = || {
            ensure!(is_ordered(&self.shapes), "its shapes are out of order");
            check_shape(&self.shapes[1])
        };
        check().map_err(|error: Error| error.within(format_args!("input `{}`", self.name))).map(|()| self)
    }

    /// Its least or greatest shape, with the usual size for any free dimension.
    pub(crate) fn extreme(&self, which: usize) -> Vec<i64> {
        let size = |axis: usize| self.shapes[if self.shapes[2][axis] == MOST_ELEMENTS { 1 } else { which }][axis];
        (0..self.shapes[1].len()).map(size).collect()
    }

    pub(crate) fn accept(&self, element: Element, shape: &[i64]) -> Result {
        let fits = is_ordered(&[self.shapes[0].clone(), shape.to_vec(), self.shapes[2].clone()]);
        ensure!(
            element == self.element && fits,
            "input `{}` is {element} {shape:?}, but the plan takes {self}",
            self.name
        );
        Ok(())
    }
}

/// Its type and sizes, as in `int64 [1..32, 128]`.
impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.shapes[0].iter().zip(&self.shapes[2]).map(|(least, &most)| match most {
            MOST_ELEMENTS => "any".into(),
            _ if most == *least => most.to_string(),
            _ => format!("{least}..{most}"),
        });
        write!(formatter, "{} [{}]", self.element, sizes.collect::<Vec<_>>().join(", "))
    }
}

/// The inputs of a plan for a model. A range for an input is also one for the dimensions that it names.
pub(crate) fn ports(model: &Model, ranges: &[ShapeRange]) -> Result<Vec<Port>> {
    let described =
        model.inputs.iter().map(|input| Ok((&input.name, input.described()?))).collect::<Result<Vec<_>>>()?;
    let names = || {
        described.iter().flat_map(|(_, (_, axes))| *axes).map(|axis| axis.name.as_str()).filter(|name| !name.is_empty())
    };
    let (mut by_name, mut by_axis) = (FxHashMap::default(), FxHashMap::default());
    for ShapeRange { name, shapes } in ranges {
        let sizes = |axis: usize| shapes.each_ref().map(|shape| shape[axis]);
        if let Some((_, (_, axes))) = described.iter().find(|(input, _)| *input == name) {
            ensure!(
                axes.len() == shapes[0].len(),
                "input `{name}` has {} axes, and its range has {}",
                axes.len(),
                shapes[0].len()
            );
            for (at, axis) in axes.iter().enumerate() {
                let size = axis.size.filter(|&size| size >= 0 && sizes(at) != [size; 3]);
                size.map_or(Ok(()), |size| Err(error!("the model fixes axis {at} of input `{name}` at {size}")))?;
                by_axis.insert((name, at), sizes(at));
                by_name.extend((!axis.name.is_empty()).then(|| (axis.name.as_str(), sizes(at))));
            }
        } else if names().any(|known| known == name) {
            ensure!(shapes[0].len() == 1, "`{name}` is a dimension, so its range has single sizes");
            by_name.insert(name, sizes(0));
        } else {
            let known: std::collections::BTreeSet<_> =
                described.iter().map(|(name, _)| name.as_str()).chain(names()).collect();
            bail!("the model has no input or dimension `{name}`, only {}", Vec::from_iter(known).join(", "));
        }
    }
    let port = |&(name, (element, axes)): &(&String, (Element, &[crate::onnx::messages::Dimension]))| {
        let sizes = |at: usize| {
            let given = by_axis.get(&(name, at)).or(by_name.get(axes[at].name.as_str())).copied();
            axes[at].size.filter(|&size| size >= 0).map(|size| [size; 3]).or(given).unwrap_or([0, 1, MOST_ELEMENTS])
        };
        let shapes = [0, 1, 2].map(|which| (0..axes.len()).map(|at| sizes(at)[which]).collect());
        Port { name: name.clone(), element, shapes }.checked()
    };
    described.iter().map(port).collect()
}
