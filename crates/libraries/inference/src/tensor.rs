//! Tensors in the host's memory, and the limits on shapes.

use std::hash::{Hash, Hasher};

use bytes::Bytes;
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::element::Number;
use crate::{Element, Result};

/// The most axes that a tensor may have.
pub const MOST_AXES: usize = 8;
/// The most elements that a tensor may have, since kernels count them in 32 bits.
pub const MOST_ELEMENTS: i64 = i32::MAX as i64 - (1 << 16);

/// The elements of a shape, or as many as an `i64` holds.
pub(crate) fn count(shape: &[i64]) -> i64 {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// Refuses a shape that no tensor may have.
pub(crate) fn check_shape(shape: &[i64]) -> Result {
    ensure!(shape.len() <= MOST_AXES, "a tensor has {} axes, and the limit is {MOST_AXES}", shape.len());
    ensure!(shape.iter().all(|&size| size >= 0), "the shape {shape:?} has a negative size");
    let most = shape.iter().fold(1_i64, |count, &size| count.saturating_mul(size.max(1)));
    ensure!(most <= MOST_ELEMENTS, "the shape {shape:?} is too large: the limit is {MOST_ELEMENTS} elements");
    Ok(())
}

/// A tensor in the host's memory, by rows and without gaps. Its clones share their elements.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub(crate) element: Element,
    pub(crate) shape: Vec<i64>,
    pub(crate) data: Bytes,
}

impl Tensor {
    /// One whose elements have these little-endian bytes.
    pub fn new(element: Element, shape: &[i64], data: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        Self::sharing(element, shape, Bytes::from_owner(data))
    }

    /// One of floats.
    pub fn from_floats(shape: &[i64], values: &[f32]) -> Result<Self> {
        Self::new(Element::F32, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }

    /// One of 64-bit integers.
    pub fn from_integers(shape: &[i64], values: &[i64]) -> Result<Self> {
        Self::new(Element::I64, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Its elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Its elements, converted to floats.
    pub fn to_floats(&self) -> Vec<f32> {
        match self.element {
            Element::F32 => self.data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            Element::F16 => {
                self.data.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes)).collect::<Vec<_>>().to_f32_vec()
            }
            element => self.numbers().map(|number| element.value(number) as f32).collect(),
        }
    }

    pub(crate) fn sharing(element: Element, shape: &[i64], data: Bytes) -> Result<Self> {
        check_shape(shape)?;
        let (wanted, found) = (count(shape) as usize * element.bytes(), data.len());
        ensure!(found == wanted, "{element} of shape {shape:?} takes {wanted} bytes, but there are {found}");
        Ok(Self { element, shape: shape.to_vec(), data })
    }

    /// There is a number for each element.
    pub(crate) fn collect(element: Element, shape: &[i64], numbers: impl IntoIterator<Item = Number>) -> Self {
        let mut data = Vec::with_capacity(count(shape) as usize * element.bytes() + 8);
        for number in numbers {
            data.extend_from_slice(&element.encode(number).to_le_bytes());
            data.truncate(data.len() - 8 + element.bytes());
        }
        Self { element, shape: shape.to_vec(), data: data.into() }
    }

    pub(crate) fn count(&self) -> usize {
        self.data.len() / self.element.bytes()
    }

    pub(crate) fn number(&self, at: usize) -> Number {
        self.element.decode(match self.element.bytes() {
            1 => self.data[at].into(),
            2 => u16::from_le_bytes(self.data.as_chunks().0[at]).into(),
            4 => u32::from_le_bytes(self.data.as_chunks().0[at]).into(),
            _ => u64::from_le_bytes(self.data.as_chunks().0[at]),
        })
    }

    pub(crate) fn numbers(&self) -> impl Iterator<Item = Number> {
        (0..self.count()).map(|at| self.number(at))
    }

    pub(crate) fn converted(&self, element: Element) -> Self {
        match (self.element, element) {
            (from, _) if from == element => self.clone(),
            (Element::F32, Element::F16) => {
                let mut halves = vec![f16::ZERO; self.count()];
                halves.convert_from_f32_slice(&self.to_floats());
                let data: Vec<_> = halves.into_iter().map(f16::to_le_bytes).collect();
                Self { element, shape: self.shape.clone(), data: data.into_flattened().into() }
            }
            (from, _) => {
                Self::collect(element, &self.shape, self.numbers().map(|number| element.convert(number, from)))
            }
        }
    }

    /// The tensor whose elements are so far apart in this one.
    pub(crate) fn strided(&self, offset: i64, shape: &[i64], strides: &[i64]) -> Self {
        let bytes = self.element.bytes();
        let is_dense = |axis: usize| shape[axis] == 1 || strides[axis] == count(&shape[axis + 1..]);
        let data = match bytes {
            _ if (0..shape.len()).all(is_dense) => {
                self.data.slice(offset as usize * bytes..(offset + count(shape)) as usize * bytes)
            }
            1 => gather::<1>(&self.data, offset, shape, strides),
            2 => gather::<2>(&self.data, offset, shape, strides),
            4 => gather::<4>(&self.data, offset, shape, strides),
            _ => gather::<8>(&self.data, offset, shape, strides),
        };
        Self { element: self.element, shape: shape.to_vec(), data }
    }
}

fn gather<const SIZE: usize>(from: &[u8], offset: i64, shape: &[i64], strides: &[i64]) -> Bytes {
    fn fill<T: Copy>(to: &mut [T], from: &[T], offset: i64, shape: &[i64], strides: &[i64]) {
        match (shape, strides) {
            // Sixteen rows at a time, so that a transpose uses whole lines of the cache.
            (&[_, columns], &[down, across]) => {
                for (band, to) in to.chunks_mut(16 * columns as usize).enumerate() {
                    for column in 0..columns {
                        let first = offset + 16 * band as i64 * down + column * across;
                        for (row, to) in to[column as usize..].iter_mut().step_by(columns as usize).enumerate() {
                            *to = from[(first + row as i64 * down) as usize];
                        }
                    }
                }
            }
            (&[size], &[stride]) => fill(to, from, offset, &[1, size], &[0, stride]),
            _ => {
                for (at, to) in to.chunks_mut(count(&shape[1..]) as usize).enumerate() {
                    fill(to, from, offset + at as i64 * strides[0], &shape[1..], &strides[1..]);
                }
            }
        }
    }
    let mut to = vec![[0; SIZE]; count(shape) as usize];
    fill(&mut to, from.as_chunks().0, offset, shape, strides);
    to.into_flattened().into()
}

/// A tensor as a key. Small ones are compared by their elements, and large ones by where those are.
#[derive(Clone, Debug)]
pub(crate) struct Constant(pub Tensor);

impl Constant {
    fn key(&self) -> (Element, &[i64], std::result::Result<&[u8], *const u8>) {
        let Tensor { element, shape, data } = &self.0;
        (*element, shape, if data.len() <= 512 { Ok(data) } else { Err(data.as_ptr()) })
    }
}

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Constant {}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}
