//! A batch of sequences, as a program lays it out.

use std::ops::Range;

use crate::arguments::{self, Data, Integers, Scalar, descriptor};
use crate::arithmetic::{copy, fill};
use crate::handle::Dnn;
use crate::tensor::Tensor;
use crate::types::*;
use crate::{Result, require, support};

#[derive(Clone, Default)]
pub struct Sequences {
    pub element: cudnnDataType_t,
    layout: cudnnRNNDataLayout_t,
    pub steps: i64,
    pub features: i64,
    pub lengths: Vec<i64>,
    padding: Option<f64>,
}

descriptor!(cudnnRNNDataDescriptor_t: Sequences);

impl Sequences {
    pub fn batch(&self) -> i64 {
        self.lengths.len() as i64
    }

    /// The rows of their matrix.
    pub fn rows(&self) -> i64 {
        self.steps * self.batch()
    }

    /// The runs of members that have a step, and their rows.
    pub fn runs(&self, step: i64) -> Vec<[Range<i64>; 2]> {
        let (mut runs, mut first, row) = (Vec::new(), 0, step * self.batch());
        for run in self.lengths.chunk_by(|a, b| (*a > step) == (*b > step)) {
            let end = first + run.len() as i64;
            runs.extend((run[0] > step).then_some([first..end, row + first..row + end]));
            first = end;
        }
        runs
    }

    /// The program's matrix, in which consecutive members of one step are so many rows apart.
    fn matrix(&self, data: Data, first: i64, rows: i64, apart: i64) -> Result<Tensor> {
        let all = Tensor::new(self.element, &[self.rows(), self.features], &[self.features, 1])?.at(data);
        let mut part = all.rows(first..first + rows);
        part.strides[0] *= apart;
        Ok(part)
    }

    fn is_full(&self) -> bool {
        self.lengths.iter().all(|&length| length == self.steps)
    }

    /// Each part of the program's data that is not padding, and its rows in ours.
    fn parts(&self, data: Data) -> Result<Vec<(Tensor, Range<i64>)>> {
        if self.is_full() && self.layout != CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED {
            return Ok(vec![(self.matrix(data, 0, self.rows(), 1)?, 0..self.rows())]);
        }
        let (mut parts, mut packed) = (Vec::new(), 0);
        for step in 0..self.steps {
            for [members, rows] in self.runs(step) {
                let (first, apart) = match self.layout {
                    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED => (packed, 1),
                    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => (rows.start, 1),
                    _ => (members.start * self.steps + step, self.steps),
                };
                packed += rows.end - rows.start;
                parts.push((self.matrix(data, first, rows.end - rows.start, apart)?, rows));
            }
        }
        Ok(parts)
    }

    /// Copies the program's data to a matrix, whose padding stays as it is.
    pub fn read(&self, data: Data, ours: Tensor, dnn: Dnn) -> Result {
        self.parts(data)?.into_iter().try_for_each(|(part, rows)| copy(part, Settings::plain(), ours.rows(rows), dnn))
    }

    pub fn write(&self, ours: Tensor, data: Data, dnn: Dnn) -> Result {
        if let Some(value) =
            self.padding.filter(|_| !self.is_full() && self.layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED)
        {
            fill(value, self.matrix(data, 0, self.rows(), 1)?, dnn)?;
        }
        self.parts(data)?.into_iter().try_for_each(|(part, rows)| copy(ours.rows(rows), Settings::plain(), part, dnn))
    }
}

pub fn cudnnSetRNNDataDescriptor(
    handle: cudnnRNNDataDescriptor_t,
    element: cudnnDataType_t,
    layout: cudnnRNNDataLayout_t,
    steps: i32,
    batch: i32,
    features: i32,
    lengths: Integers,
    padding: Option<Scalar>,
) -> Result {
    require(layout.name().is_some() && steps > 0 && batch > 0 && features > 0)?;
    Tensor::new(element, &[1], &[1])?.real_type()?;
    support(steps.checked_mul(batch).is_some_and(|rows| rows <= 1 << 26))?;
    let (steps, lengths) = (i64::from(steps), lengths.read(batch));
    require(lengths.iter().all(|length| (0..=steps).contains(length)))?;
    require(layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED || lengths.is_sorted_by(|a, b| a >= b))?;
    let padding = padding.map(|value| value.of_type(element));
    arguments::write(handle, Sequences { element, layout, steps, features: features.into(), lengths, padding })
}
