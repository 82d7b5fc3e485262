//! Arithmetic on positions: sums of multiples of variables and of quotients.
//!
//! A remainder is written with its quotient, so the pieces of a reshape cancel by themselves when they meet again.

use std::ops::{Add, Mul};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// It goes from 0 to below its size.
    Variable { number: usize, size: i64 },
    /// The dividend is never negative, and the divisor is over 1.
    Quotient(Arc<Index>, i64),
}

/// Its terms are in order, and none has a factor of 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index {
    pub terms: Vec<(Atom, i64)>,
    pub constant: i64,
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, other: i64) -> Self {
        Self { constant: self.constant.wrapping_add(other), ..self }
    }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(&atom)) {
                Ok(at) if self.terms[at].1 == factor.wrapping_neg() => drop(self.terms.remove(at)),
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self + other.constant
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, by: i64) -> Self {
        self.terms.retain_mut(|(_, factor)| {
            *factor = factor.wrapping_mul(by);
            *factor != 0
        });
        Self { constant: self.constant.wrapping_mul(by), ..self }
    }
}

impl Index {
    pub fn variable(number: usize, size: i64) -> Self {
        Self { terms: if size > 1 { vec![(Atom::Variable { number, size }, 1)] } else { Vec::new() }, constant: 0 }
    }

    /// A variable for each axis.
    pub fn variables(shape: &[i64]) -> Vec<Self> {
        shape.iter().enumerate().map(|(number, &size)| Self::variable(number, size)).collect()
    }

    /// The place of a position in memory.
    pub fn address(position: &[Self], strides: &[i64]) -> Self {
        position.iter().zip(strides).fold(Self::default(), |sum, (index, &stride)| sum + index.clone() * stride)
    }

    /// The position that has this place among the elements of a shape, by rows.
    pub fn position(&self, shape: &[i64]) -> Vec<Self> {
        let (mut position, mut rest) = (vec![Self::default(); shape.len()], self.clone());
        let outermost = shape.iter().position(|&size| size > 1).unwrap_or(shape.len());
        for (axis, &size) in shape.iter().enumerate().skip(outermost).rev().filter(|(_, size)| **size > 1) {
            let above = if axis == outermost { Self::default() } else { rest.quotient(size) };
            position[axis] = rest + above.clone() * -size;
            rest = above;
        }
        position
    }

    /// Values that it never goes below or above.
    pub fn bounds(&self) -> [i64; 2] {
        self.terms.iter().fold([self.constant; 2], |[low, high], (atom, factor)| {
            let ends = match atom {
                Atom::Variable { size, .. } => [0, size - 1],
                Atom::Quotient(dividend, divisor) => dividend.bounds().map(|end| end / divisor),
            };
            let [a, b] = ends.map(|end| end.saturating_mul(*factor));
            [low.saturating_add(a.min(b)), high.saturating_add(a.max(b))]
        })
    }

    /// What is a multiple of a number, over that number, and the rest.
    fn split(&self, by: i64) -> (Self, Self) {
        let (whole, rest): (Vec<_>, _) = self.terms.iter().cloned().partition(|(_, factor)| factor % by == 0);
        let terms = whole.into_iter().map(|(atom, factor)| (atom, factor / by)).collect();
        (
            Self { terms, constant: self.constant.div_euclid(by) },
            Self { terms: rest, constant: self.constant.rem_euclid(by) },
        )
    }

    /// Rounded down.
    pub fn quotient(&self, divisor: i64) -> Self {
        let (whole, rest) = self.split(divisor);
        let [low, high] = rest.bounds().map(|end| end.div_euclid(divisor));
        if low == high {
            return whole + low;
        }
        for common in rest.terms.iter().map(|&(_, factor)| gcd(divisor, factor)).filter(|&common| common > 1) {
            let (large, small) = rest.split(common);
            if small.bounds().iter().all(|end| (0..common).contains(end)) {
                return whole + large.quotient(divisor / common);
            }
        }
        if let [(Atom::Quotient(dividend, first), 1)] = &rest.terms[..] {
            let shifted = Self::clone(dividend) + rest.constant * first;
            return whole + shifted.quotient(first * divisor);
        }
        let low = low.min(0);
        whole + Self { terms: vec![(Atom::Quotient(Arc::new(rest + -low * divisor), divisor), 1)], constant: low }
    }

    pub fn remainder(&self, divisor: i64) -> Self {
        self.clone() + self.quotient(divisor) * -divisor
    }

    /// The same with something in place of each variable, which is given by its number and size.
    pub fn replaced(&self, by: &impl Fn(usize, i64) -> Self) -> Self {
        self.terms.iter().fold(self.constant.into(), |sum: Self, (atom, factor)| {
            let value = match atom {
                Atom::Variable { number, size } => by(*number, *size),
                Atom::Quotient(dividend, divisor) => dividend.replaced(by).quotient(*divisor),
            };
            sum + value * *factor
        })
    }

    /// Its value at a position.
    pub fn at(&self, position: &[Self]) -> Self {
        self.replaced(&|number, _| position[number].clone())
    }

    pub fn value(&self, position: &[i64]) -> i64 {
        self.terms.iter().fold(self.constant, |sum, (atom, factor)| {
            let value = match atom {
                Atom::Variable { number, .. } => position[*number],
                Atom::Quotient(dividend, divisor) => dividend.value(position) / divisor,
            };
            sum.wrapping_add(value.wrapping_mul(*factor))
        })
    }

    pub fn uses(&self, variable: usize) -> bool {
        self.terms.iter().any(|(atom, _)| match atom {
            Atom::Variable { number, .. } => *number == variable,
            Atom::Quotient(dividend, _) => dividend.uses(variable),
        })
    }

    /// How many atoms it has, those within others included.
    pub fn size(&self) -> usize {
        let size = |atom: &Atom| if let Atom::Quotient(dividend, _) = atom { 1 + dividend.size() } else { 1 };
        self.terms.iter().map(|(atom, _)| size(atom)).sum()
    }

    /// The factor of each of so many variables, unless it has a quotient.
    pub fn strides(&self, count: usize) -> Option<Vec<i64>> {
        let mut strides = vec![0; count];
        for (atom, factor) in &self.terms {
            let Atom::Variable { number, .. } = atom else { return None };
            strides[*number] = *factor;
        }
        Some(strides)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simplifying_keeps_values() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let shape = [(); 3].map(|()| random.i64(1..13));
            let position = shape.map(|size| random.i64(0..size));
            let mut made: Vec<_> = Index::variables(&shape).into_iter().zip(position).collect();
            for _ in 0..8 {
                let [(a, x), (b, y)] = [(); 2].map(|()| made[random.usize(..made.len())].clone());
                let (factor, divisor) = (random.i64(-4..13), random.i64(1..13));
                let (index, value) = match random.u8(..4) {
                    0 => (a * factor + b, x * factor + y),
                    1 => (a + factor, x + factor),
                    2 => (a.quotient(divisor), x.div_euclid(divisor)),
                    _ => (a.remainder(divisor), x.rem_euclid(divisor)),
                };
                let [low, high] = index.bounds();
                assert_eq!(index.value(&position), value, "{index:?} at {position:?}");
                assert!((low..=high).contains(&value), "{index:?} at {position:?}");
                made.push((index, value));
            }
        }
    }

    #[test]
    fn a_reshape_and_its_inverse_cancel() {
        let flat = Index::variable(0, 2 * 12 * 5 * 64);
        assert_eq!(Index::address(&flat.position(&[2, 12, 5, 64]), &[3840, 320, 64, 1]), flat);
        let axes = Index::variables(&[2, 12, 5, 64]);
        assert_eq!(Index::address(&axes, &[3840, 320, 64, 1]).position(&[2, 12, 5, 64]), axes);
    }
}
