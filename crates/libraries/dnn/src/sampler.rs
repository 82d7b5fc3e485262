//! A spatial transformer's sampling of images at the points of a grid.

use std::array::from_fn;

use crate::arguments::{self, Data, Integers, Scalar, descriptor};
use crate::handle::Dnn;
use crate::tensor::{Tensor, have_one_type, require_alike};
use crate::types::*;
use crate::walk::{Temporary, over};
use crate::{Result, arithmetic, require, support};

/// The sizes of its output.
#[derive(Clone, Default)]
pub struct Sampler(Vec<i64>);

descriptor!(cudnnSpatialTransformerDescriptor_t: Sampler);

impl Sampler {
    /// The first coordinate of each point, which has the second after it.
    fn grid(&self, x: Tensor, y: Tensor) -> Result<Tensor> {
        support(self.0.len() == 4)?;
        require([x.rank, y.rank] == [4; 2] && x.sizes[..2] == y.sizes[..2] && have_one_type(&[x, y]))?;
        let points = y.collapsed(|axis| axis == 1).packed([3, 2, 0]);
        Ok(Tensor { strides: points.strides.map(|stride| 2 * stride), ..points })
    }
}

fn windows(x: Tensor, sums: Tensor, dy: Tensor) -> [Window; 3] {
    from_fn(|index| {
        let axis = [2, 3, 1][index];
        let [x_step, y_step, dy_step] = [x, sums, dy].map(|tensor| tensor.strides[axis]);
        Window { inputs: x.sizes[axis] as i32, x_step, y_step, dy_step, ..Window::default() }
    })
}

pub fn cudnnSetSpatialTransformerNdDescriptor(
    handle: cudnnSpatialTransformerDescriptor_t,
    kind: cudnnSamplerType_t,
    element: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    require(kind.name().is_some() && element.name().is_some() && (1..=CUDNN_DIM_MAX as i32).contains(&rank))?;
    arguments::write(handle, Sampler(sizes.read(rank)))
}

pub fn cudnnSpatialTfSamplerForward(
    dnn: Dnn,
    sampler: Sampler,
    alpha: Scalar,
    x: Tensor,
    from: Data,
    grid: Data,
    beta: Scalar,
    y: Tensor,
    to: Data,
) -> Result {
    let grid = sampler.grid(x, y)?.at(grid);
    let settings = Settings { windows: windows(x, y, y), ..Settings::blend(alpha, beta, y) };
    over(&[y.at(to), x.at(from).collapsed(|axis| axis > 1), grid], &[]).map("sample", settings, dnn)
}

pub fn cudnnSpatialTfSamplerBackward(
    dnn: Dnn,
    sampler: Sampler,
    alpha: Scalar,
    x: Tensor,
    x_data: Data,
    beta: Scalar,
    dx: Tensor,
    to: Data,
    grid_alpha: Scalar,
    dy: Tensor,
    dy_data: Data,
    grid: Data,
    grid_beta: Scalar,
    dgrid: Data,
) -> Result {
    let points = sampler.grid(x, dy)?;
    require_alike(&[x, dx])?;
    let sums = Temporary::like(dx, dnn)?;
    arithmetic::fill(0.0, sums.tensor, dnn)?;
    let settings = Settings { windows: windows(x, sums.tensor, dy), ..Settings::blend(grid_alpha, grid_beta, x) };
    let [images, image_sums] = [x.at(x_data), sums.tensor].map(|tensor| tensor.collapsed(|axis| axis > 0));
    over(&[points.at(dgrid), images, points.at(grid), dy.at(dy_data), image_sums], &[]).map(
        "sample_gradient",
        settings,
        dnn,
    )?;
    arithmetic::copy(sums.tensor, Settings::blend(alpha, beta, dx), dx.at(to), dnn)
}
