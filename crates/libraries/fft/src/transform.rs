//! What a plan transforms, and its passes.

use crate::types::*;
use crate::{Result, require};

/// The longest line. Kernels count along a padded one in 32 bits.
const LONGEST: i64 = 1 << 30;

/// Where the elements of one side are, if the program has said.
#[derive(Clone, Copy)]
pub struct Embedding {
    pub sizes: [i64; 3],
    pub step: i64,
    pub distance: i64,
}

#[derive(Clone, Copy)]
pub struct Transform {
    /// The slowest axis comes first. Those that it lacks have size 1.
    pub sizes: [i64; 3],
    pub batch: i64,
    pub kind: cufftType,
    /// Of the input and of the output.
    pub embeddings: Option<[Embedding; 2]>,
}

impl Transform {
    pub fn checked(self) -> Result<Self> {
        require(self.kind.name().is_some(), CUFFT_INVALID_TYPE)?;
        let bytes = self.sizes.iter().try_fold(self.batch.saturating_mul(64), |bytes, &size| bytes.checked_mul(size));
        let is_sound = self.batch > 0
            && self.sizes.iter().all(|size| (1..=LONGEST).contains(size))
            && bytes.is_some_and(|bytes| bytes < i64::MAX);
        require(is_sound, CUFFT_INVALID_SIZE)?;
        require(self.embeddings.iter().flatten().all(|side| side.step > 0 && side.distance >= 0), CUFFT_INVALID_VALUE)
            .map(|()| self)
    }

    pub fn is_double(&self) -> bool {
        matches!(self.kind, CUFFT_Z2Z | CUFFT_D2Z | CUFFT_Z2D)
    }

    /// What the lines along the fastest axis hold, in the input and in the output.
    pub fn forms(&self) -> [Form; 2] {
        match self.kind {
            CUFFT_R2C | CUFFT_D2Z => [REAL, HALF],
            CUFFT_C2R | CUFFT_Z2D => [HALF, REAL],
            _ => [COMPLEX; 2],
        }
    }

    /// The distances between neighbours along each axis and then in the batch, on one side.
    pub fn strides(&self, side: usize, is_in_place: bool) -> [i64; 4] {
        let ([depth, height, width], half) = (self.sizes, self.sizes[2] / 2 + 1);
        let width = match self.forms()[side] {
            HALF => half,
            REAL if is_in_place => 2 * half,
            _ => width,
        };
        let usual = Embedding { sizes: [depth, height, width], step: 1, distance: depth * height * width };
        let Embedding { sizes: [_, height, width], step, distance } = self.embeddings.map_or(usual, |both| both[side]);
        [height.saturating_mul(width).saturating_mul(step), width.saturating_mul(step), step, distance]
    }

    /// A real output is made last, so the passes before it work in the input, as cuFFT's may.
    pub fn passes(&self, addresses: [u64; 2], is_in_place: bool, sign: i32) -> Vec<Pass> {
        let (forms, [depth, height, width]) = (self.forms(), self.sizes);
        let counts = [depth, height, if forms[0] == COMPLEX { width } else { width / 2 + 1 }, self.batch];
        let pass = |axis: usize, sides: [(usize, Form); 2]| {
            let others = [[2, 1, 3], [2, 0, 3], [1, 0, 3]][axis];
            let [from, to] = sides.map(|(side, form)| {
                let strides = self.strides(side, is_in_place);
                Lines {
                    address: addresses[side],
                    step: strides[axis],
                    strides: others.map(|other| strides[other]),
                    form,
                }
            });
            Pass {
                from,
                to,
                length: self.sizes[axis],
                counts: others.map(|other| counts[other]),
                sign,
                is_double: self.is_double().into(),
            }
        };
        let side = usize::from(forms[1] != REAL);
        let mut passes: Vec<_> =
            (0..2).filter(|&axis| self.sizes[axis] > 1).map(|axis| pass(axis, [(side, COMPLEX); 2])).collect();
        passes.insert(if forms[1] == REAL { passes.len() } else { 0 }, pass(2, [(0, forms[0]), (1, forms[1])]));
        passes
    }
}

impl Pass {
    pub fn line_count(&self) -> i64 {
        self.counts.iter().product()
    }

    /// How the names of its kernels end.
    pub fn precision(&self) -> &'static str {
        if self.is_double == 0 { "float" } else { "double" }
    }

    /// The size of an element of this form.
    pub fn bytes(&self, form: Form) -> u64 {
        4 << self.is_double << u32::from(form != REAL)
    }

    /// How many elements a line of this form has.
    pub fn stored(&self, form: Form) -> i64 {
        if form == HALF { self.length / 2 + 1 } else { self.length }
    }
}
