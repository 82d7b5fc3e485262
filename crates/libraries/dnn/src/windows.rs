//! Pooling and local response normalisation, in which an output comes from a window of inputs.

use std::array::from_fn;

use crate::arguments::{self, Data, Integers, OutIntegers, Scalar, descriptor, write_each};
use crate::handle::Dnn;
use crate::tensor::{MOST_AXES, Tensor, have_one_shape, have_one_type, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, over};
use crate::{Result, require, support};

/// The windows along consecutive axes.
#[derive(Clone, Default)]
struct Windows {
    first_axis: usize,
    sizes: Vec<i64>,
    padding: Vec<i64>,
    strides: Vec<i64>,
}

impl Windows {
    /// Runs a kernel on each element of `output`, which reads x, y and dy through the windows. Going forwards, the
    /// output is y.
    fn slide(&self, kernel: &str, output: Tensor, [x, y, dy]: [Tensor; 3], mut settings: Settings, dnn: Dnn) -> Result {
        let axes = self.first_axis..self.first_axis + self.sizes.len();
        support(
            axes.len() <= 3
                && axes.clone().all(|axis| x.sizes[axis] + 2 * self.padding[axis - axes.start] <= i32::MAX.into()),
        )?;
        let mut coordinates = [ABSENT; 3];
        settings.windows = [Window { size: 1, stride: 1, inputs: 1, outputs: 1, ..Window::default() }; 3];
        for (index, axis) in axes.clone().enumerate() {
            let outputs = if y.rank == 0 { output } else { y }.sizes[axis];
            let [size, padding, stride, inputs, outputs] =
                [self.sizes[index], self.padding[index], self.strides[index], x.sizes[axis], outputs]
                    .map(|it| it as i32);
            let [x_step, y_step, dy_step] = [x, y, dy].map(|tensor| tensor.strides[axis]);
            settings.windows[index] = Window { size, padding, stride, inputs, outputs, x_step, y_step, dy_step };
            coordinates[index] = Tensor { address: 0, strides: from_fn(|other| (other == axis).into()), ..output };
        }
        let [x, y, dy] = [x, y, dy].map(|tensor| tensor.collapsed(|axis| axes.contains(&axis)));
        over(&[output, x, y, dy], &coordinates).map(kernel, settings, dnn)
    }
}

#[derive(Clone, Default)]
pub struct Pooling {
    mode: cudnnPoolingMode_t,
    nans: cudnnNanPropagation_t,
    windows: Windows,
}

descriptor!(cudnnPoolingDescriptor_t: Pooling);

impl Pooling {
    fn new(
        mode: cudnnPoolingMode_t,
        nans: cudnnNanPropagation_t,
        [sizes, padding, strides]: [Vec<i64>; 3],
    ) -> Result<Self> {
        require(mode.name().is_some() && nans.name().is_some())?;
        require(sizes.iter().chain(&strides).all(|&it| it > 0))?;
        Ok(Self { mode, nans, windows: Windows { first_axis: 2, sizes, padding, strides } })
    }

    fn output_sizes(&self, x: Tensor) -> Result<Vec<i64>> {
        let Windows { sizes, padding, strides, .. } = &self.windows;
        require(x.rank == sizes.len() + 2)?;
        let along = |axis: usize| (x.sizes[axis + 2] + 2 * padding[axis] - sizes[axis]) / strides[axis] + 1;
        Ok(x.sizes[..2].iter().copied().chain((0..sizes.len()).map(along)).collect())
    }

    /// An output may have any height and width.
    fn settings(&self, x: Tensor, y: Tensor, blend: Settings) -> Result<Settings> {
        let Windows { sizes, padding, strides, .. } = &self.windows;
        require([x.rank, y.rank] == [sizes.len() + 2; 2] && x.sizes[..2] == y.sizes[..2] && have_one_type(&[x, y]))?;
        support(sizes.iter().zip(padding).all(|(&size, zeros)| (0..size).contains(zeros)))?;
        support((0..sizes.len()).all(|axis| y.sizes[axis + 2] * strides[axis] + sizes[axis] <= i32::MAX.into()))?;
        Ok(blend.with_mode(self.mode.0, self.nans))
    }
}

pub fn cudnnSetPooling2dDescriptor(
    handle: cudnnPoolingDescriptor_t,
    mode: cudnnPoolingMode_t,
    nans: cudnnNanPropagation_t,
    height: i32,
    width: i32,
    top: i32,
    left: i32,
    down: i32,
    across: i32,
) -> Result {
    let windows = [[height, width], [top, left], [down, across]].map(|pair| pair.map(i64::from).into());
    arguments::write(handle, Pooling::new(mode, nans, windows)?)
}

pub fn cudnnSetPoolingNdDescriptor(
    handle: cudnnPoolingDescriptor_t,
    mode: cudnnPoolingMode_t,
    nans: cudnnNanPropagation_t,
    rank: i32,
    sizes: Integers,
    padding: Integers,
    strides: Integers,
) -> Result {
    require(rank > 0)?;
    support(rank <= MOST_AXES as i32 - 2)?;
    arguments::write(handle, Pooling::new(mode, nans, [sizes, padding, strides].map(|values| values.read(rank)))?)
}

pub fn cudnnGetPooling2dDescriptor(
    pooling: Pooling,
    mode: Out<cudnnPoolingMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    height: Out<i32>,
    width: Out<i32>,
    top: Out<i32>,
    left: Out<i32>,
    down: Out<i32>,
    across: Out<i32>,
) -> Result {
    require(pooling.windows.sizes.len() == 2)?;
    mode.write(pooling.mode);
    nans.write(pooling.nans);
    write_each([height, width], &pooling.windows.sizes);
    write_each([top, left], &pooling.windows.padding);
    write_each([down, across], &pooling.windows.strides);
    Ok(())
}

pub fn cudnnGetPoolingNdDescriptor(
    pooling: Pooling,
    room: i32,
    mode: Out<cudnnPoolingMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    rank: Out<i32>,
    sizes: OutIntegers,
    padding: OutIntegers,
    strides: OutIntegers,
) -> Result {
    mode.write(pooling.mode);
    nans.write(pooling.nans);
    rank.write(pooling.windows.sizes.len() as i32);
    sizes.write(room, &pooling.windows.sizes);
    padding.write(room, &pooling.windows.padding);
    strides.write(room, &pooling.windows.strides);
    Ok(())
}

pub fn cudnnGetPooling2dForwardOutputDim(
    pooling: Pooling,
    x: Tensor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    require(x.rank == 4)?;
    pooling.output_sizes(x).map(|sizes| write_each([n, c, h, w], &sizes))
}

pub fn cudnnGetPoolingNdForwardOutputDim(pooling: Pooling, x: Tensor, rank: i32, output: OutIntegers) -> Result {
    require(rank == x.rank as i32)?;
    pooling.output_sizes(x).map(|sizes| output.write(rank, &sizes))
}

pub fn cudnnPoolingForward(
    dnn: Dnn,
    pooling: Pooling,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    let settings = pooling.settings(x, y, Settings::blend(alpha, beta, y))?;
    pooling.windows.slide("pool", y.at(to), [x.at(from), ABSENT, ABSENT], settings, dnn)
}

/// Maxima are found again in x, so y is never read, and an average needs neither.
pub fn cudnnPoolingBackward(
    dnn: Dnn,
    pooling: Pooling,
    alpha: Scalar,
    y: cudnnTensorDescriptor_t,
    y_data: Option<Data>,
    dy: Tensor,
    dy_data: Data,
    x: cudnnTensorDescriptor_t,
    x_data: Option<Data>,
    beta: Scalar,
    dx: Tensor,
    to: Data,
) -> Result {
    let settings = pooling.settings(dx, dy, Settings::blend(alpha, beta, dx))?;
    let mut input = dx;
    if matches!(pooling.mode, CUDNN_POOLING_MAX | CUDNN_POOLING_MAX_DETERMINISTIC) {
        input = arguments::read(x)?.maybe_at(x_data);
        require(x_data.and(y_data).is_some() && have_one_shape(&[arguments::read(y)?, dy]))?;
        require_alike(&[input, dx])?;
    }
    pooling.windows.slide("pool_gradient", dx.at(to), [input, dy, dy.at(dy_data)], settings, dnn)
}

#[derive(Clone, Copy)]
pub struct LocalResponse {
    size: u32,
    alpha: f64,
    beta: f64,
    k: f64,
}

descriptor!(cudnnLRNDescriptor_t: LocalResponse);

impl Default for LocalResponse {
    fn default() -> Self {
        Self { size: 5, alpha: 1e-4, beta: 0.75, k: 2.0 }
    }
}

impl LocalResponse {
    fn slide(self, kernel: &str, output: Tensor, inputs: [Tensor; 3], blend: Settings, dnn: Dnn) -> Result {
        require(output.rank >= 4)?;
        let size = i64::from(self.size);
        let windows = Windows { first_axis: 1, sizes: vec![size], padding: vec![(size - 1) / 2], strides: vec![1] };
        windows.slide(kernel, output, inputs, blend.with_numbers(&[self.k, self.alpha / size as f64, self.beta]), dnn)
    }
}

pub fn cudnnSetLRNDescriptor(handle: cudnnLRNDescriptor_t, size: u32, alpha: f64, beta: f64, k: f64) -> Result {
    require((CUDNN_LRN_MIN_N..=CUDNN_LRN_MAX_N).contains(&size) && beta >= CUDNN_LRN_MIN_BETA && k >= CUDNN_LRN_MIN_K)?;
    arguments::write(handle, LocalResponse { size, alpha, beta, k })
}

pub fn cudnnGetLRNDescriptor(
    handle: cudnnLRNDescriptor_t,
    size: Option<Out<u32>>,
    alpha: Option<Out<f64>>,
    beta: Option<Out<f64>>,
    k: Option<Out<f64>>,
) -> Result {
    arguments::with(handle, |response| {
        size.inspect(|size| size.write(response.size));
        for (output, value) in [(alpha, response.alpha), (beta, response.beta), (k, response.k)] {
            output.inspect(|output| output.write(value));
        }
    })
}

pub fn cudnnLRNCrossChannelForward(
    dnn: Dnn,
    response: LocalResponse,
    _: cudnnLRNMode_t,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    require_alike(&[x, y])?;
    response.slide("local_response", y.at(to), [x.at(from), ABSENT, ABSENT], Settings::blend(alpha, beta, y), dnn)
}

pub fn cudnnLRNCrossChannelBackward(
    dnn: Dnn,
    response: LocalResponse,
    _: cudnnLRNMode_t,
    alpha: Scalar,
    y: Tensor,
    y_data: Data,
    dy: Tensor,
    dy_data: Data,
    x: Tensor,
    x_data: Data,
    beta: Scalar,
    dx: Tensor,
    to: Data,
) -> Result {
    require_alike(&[x, y, dy, dx])?;
    let inputs = [x.at(x_data), y.at(y_data), dy.at(dy_data)];
    response.slide("local_response_gradient", dx.at(to), inputs, Settings::blend(alpha, beta, dx), dnn)
}
