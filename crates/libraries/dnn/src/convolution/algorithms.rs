//! The functions that list and time algorithms. Each direction has one, which is deterministic.

use std::time::Instant;

use warpline_client::sys;
use warpline_convolution::Epilogue;

use super::{Direction, Geometry};
use crate::arguments::{Array, Data};
use crate::handle::Dnn;
use crate::tensor::{Filter, Tensor};
use crate::types::*;
use crate::{Result, arithmetic, require, support};

/// The names of one direction's algorithms.
pub trait Algorithm: Copy {
    const DIRECTION: Direction;

    /// Refuses those that NVIDIA's library names and never had.
    fn check(self) -> Result;
}

/// What a program learns about an algorithm.
pub trait Report {
    type Algorithm: Algorithm;

    fn new(milliseconds: f32, math: cudnnMathType_t) -> Self;
}

macro_rules! algorithms {
    ($names:ident, $report:ident, $direction:ident, $ours:ident, $count:ident, [$($missing:ident),*]) => {
        impl Algorithm for $names {
            const DIRECTION: Direction = Direction::$direction;

            fn check(self) -> Result {
                support(self.0 < $count.0 && ![$($missing),*].contains(&self))
            }
        }

        impl Report for $report {
            type Algorithm = $names;

            fn new(time: f32, math: cudnnMathType_t) -> Self {
                Self { algo: $ours, time, determinism: CUDNN_DETERMINISTIC, mathType: math, ..Self::default() }
            }
        }
    };
}

type Forward = cudnnConvolutionFwdAlgoPerf_t;
type DataGradient = cudnnConvolutionBwdDataAlgoPerf_t;
type FilterGradient = cudnnConvolutionBwdFilterAlgoPerf_t;

#[rustfmt::skip]
algorithms!(
    cudnnConvolutionFwdAlgo_t, Forward, Forward, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
    CUDNN_CONVOLUTION_FWD_ALGO_COUNT, [CUDNN_CONVOLUTION_FWD_ALGO_DIRECT]
);
#[rustfmt::skip]
algorithms!(
    cudnnConvolutionBwdDataAlgo_t, DataGradient, DataGradient, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
    CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, []
);
#[rustfmt::skip]
algorithms!(
    cudnnConvolutionBwdFilterAlgo_t, FilterGradient, FilterGradient, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD]
);

/// A question about a convolution of x, w and y.
struct Query(Dnn, Geometry, [Tensor; 3]);

/// Where its answers go: how many there is room for, their number, and the array.
struct Answers<R>(i32, Out<i32>, Array<*mut R>);

impl Query {
    fn workspace(self, algorithm: impl Algorithm, bytes: Out<usize>) -> Result {
        self.1.of_one_type(self.2)?;
        algorithm.check().map(|()| bytes.write(0))
    }

    fn answer<R: Report>(
        self,
        Answers(room, count, reports): Answers<R>,
        time: fn(&Self, Direction) -> Result<f32>,
    ) -> Result {
        require(room >= 0)?;
        self.1.of_one_type(self.2)?;
        reports.fill(room, [R::new(time(&self, R::Algorithm::DIRECTION)?, self.1.math)]);
        count.write(room.min(1));
        Ok(())
    }

    fn list<R: Report>(self, answers: Answers<R>) -> Result {
        self.answer(answers, |_, _| Ok(-1.0))
    }

    fn find<R: Report>(self, answers: Answers<R>) -> Result {
        self.answer(answers, Self::time)
    }

    /// The milliseconds of a second run. Tensors with no address get zeros of their own.
    fn time(&self, direction: Direction) -> Result<f32> {
        let (Self(dnn, geometry, _), mut tensors, mut room) = (self, self.2, Vec::new());
        for tensor in tensors.iter_mut().filter(|tensor| tensor.address == 0) {
            tensor.address = room.push_mut(dnn.scratch(tensor.bytes())?).address();
            arithmetic::fill(0.0, *tensor, *dnn)?;
        }
        let convolution = geometry.convolution(tensors)?;
        let run = || -> Result<f32> {
            let start = Instant::now();
            direction.run(&convolution, Epilogue::blend(1.0, 0.0), *dnn)?;
            // SAFETY: the program vouches for its stream.
            unsafe { sys::cuStreamSynchronize(dnn.stream) }?;
            Ok(1e3 * start.elapsed().as_secs_f32())
        };
        run().and_then(|_| run())
    }
}

/// Exported as `cudnnGetConvolutionForwardAlgorithmMaxCount`, `cudnnGetConvolutionBackwardDataAlgorithmMaxCount` and
/// Exported as `cudnnGetConvolutionBackwardFilterAlgorithmMaxCount`.
pub fn count(_: Dnn, count: Out<i32>) -> Result {
    count.write(1);
    Ok(())
}

pub fn cudnnGetConvolutionForwardWorkspaceSize(
    dnn: Dnn,
    x: Tensor,
    w: Filter,
    geometry: Geometry,
    y: Tensor,
    algorithm: cudnnConvolutionFwdAlgo_t,
    bytes: Out<usize>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).workspace(algorithm, bytes)
}

pub fn cudnnGetConvolutionBackwardDataWorkspaceSize(
    dnn: Dnn,
    w: Filter,
    y: Tensor,
    geometry: Geometry,
    x: Tensor,
    algorithm: cudnnConvolutionBwdDataAlgo_t,
    bytes: Out<usize>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).workspace(algorithm, bytes)
}

pub fn cudnnGetConvolutionBackwardFilterWorkspaceSize(
    dnn: Dnn,
    x: Tensor,
    y: Tensor,
    geometry: Geometry,
    w: Filter,
    algorithm: cudnnConvolutionBwdFilterAlgo_t,
    bytes: Out<usize>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).workspace(algorithm, bytes)
}

pub fn cudnnGetConvolutionForwardAlgorithm_v7(
    dnn: Dnn,
    x: Tensor,
    w: Filter,
    geometry: Geometry,
    y: Tensor,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut Forward>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).list(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionForwardAlgorithm(
    dnn: Dnn,
    x: Tensor,
    w: Filter,
    geometry: Geometry,
    y: Tensor,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut Forward>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).find(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionForwardAlgorithmEx(
    dnn: Dnn,
    x: Tensor,
    x_data: Data,
    w: Filter,
    w_data: Data,
    geometry: Geometry,
    y: Tensor,
    y_data: Data,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut Forward>,
    _: Option<Data>,
    _: usize,
) -> Result {
    Query(dnn, geometry, [x.at(x_data), w.tensor.at(w_data), y.at(y_data)]).find(Answers(room, count, reports))
}

pub fn cudnnGetConvolutionBackwardDataAlgorithm_v7(
    dnn: Dnn,
    w: Filter,
    y: Tensor,
    geometry: Geometry,
    x: Tensor,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut DataGradient>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).list(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionBackwardDataAlgorithm(
    dnn: Dnn,
    w: Filter,
    y: Tensor,
    geometry: Geometry,
    x: Tensor,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut DataGradient>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).find(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionBackwardDataAlgorithmEx(
    dnn: Dnn,
    w: Filter,
    w_data: Data,
    y: Tensor,
    y_data: Data,
    geometry: Geometry,
    x: Tensor,
    x_data: Data,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut DataGradient>,
    _: Option<Data>,
    _: usize,
) -> Result {
    Query(dnn, geometry, [x.at(x_data), w.tensor.at(w_data), y.at(y_data)]).find(Answers(room, count, reports))
}

pub fn cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    dnn: Dnn,
    x: Tensor,
    y: Tensor,
    geometry: Geometry,
    w: Filter,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut FilterGradient>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).list(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionBackwardFilterAlgorithm(
    dnn: Dnn,
    x: Tensor,
    y: Tensor,
    geometry: Geometry,
    w: Filter,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut FilterGradient>,
) -> Result {
    Query(dnn, geometry, [x, w.tensor, y]).find(Answers(room, count, reports))
}

pub fn cudnnFindConvolutionBackwardFilterAlgorithmEx(
    dnn: Dnn,
    x: Tensor,
    x_data: Data,
    y: Tensor,
    y_data: Data,
    geometry: Geometry,
    w: Filter,
    w_data: Data,
    room: i32,
    count: Out<i32>,
    reports: Array<*mut FilterGradient>,
    _: Option<Data>,
    _: usize,
) -> Result {
    Query(dnn, geometry, [x.at(x_data), w.tensor.at(w_data), y.at(y_data)]).find(Answers(room, count, reports))
}
