//! Hands forward convolutions to the kernels that are tuned for Tensor Cores.

use warpline_client::{Device, Result};
use warpline_convolution::{Convolution, Epilogue, Tensor};
use warpline_products::{self as products, Factor, Images, Matrix, Window};
use warpline_support::{Scratch, Target};

use crate::types::CUstream;

/// The height and width of something that also has a depth.
fn flat(values: &[i64]) -> Option<[i32; 2]> {
    Some([values[values.len() - 2].try_into().ok()?, values[values.len() - 1].try_into().ok()?])
}

fn images(tensor: Tensor) -> Option<Images> {
    let ([count, channels], [height, width]) = (flat(&tensor.sizes[..2])?, flat(&tensor.sizes)?);
    let strides = [0, 3, 4, 1].map(|axis| tensor.strides[axis]);
    (tensor.sizes[2] == 1).then_some(Images {
        address: tensor.address,
        sizes: [count, height, width, channels],
        strides,
    })
}

fn describe(convolution: &Convolution, last: Epilogue) -> Option<products::Convolution> {
    let Convolution { x, w, y, padding, stride, dilation, is_flipped } = *convolution;
    let (input, filters, Images { sizes: [_, height, width, _], strides: [next, down, across, channel], .. }) =
        (images(x)?, images(w)?, images(y)?);
    let pixel = if width == 1 { down } else { across };
    let suits = !is_flipped && x.element == w.element && x.sizes[1] == w.sizes[1] && padding[0] == 0;
    if !suits || height > 1 && down != pixel * i64::from(width) {
        return None;
    }
    let (taps, output) = (flat(&w.sizes)?, [height, width]);
    let window = Window { taps, output, padding: flat(&padding)?, stride: flat(&stride)?, dilation: flat(&dilation)? };
    let d = Matrix { address: y.address, strides: [pixel, channel, next], element: y.element };
    let bias = |bias: Tensor| {
        (bias.strides[1] == 1).then_some(Matrix { address: bias.address, strides: [0; 3], element: bias.element })
    };
    let epilogue = products::Epilogue {
        alpha: Factor::new(last.alpha as f32),
        beta: Factor::new(last.beta as f32),
        c: Matrix { address: last.addend.unwrap_or(y.address), ..d },
        bias: last.bias.map_or(Some(Matrix::default()), bias)?,
        scales: 0,
        activation: if last.has_relu { products::RELU } else { products::IDENTITY },
    };
    Some(products::Convolution { element: x.element, input, filters, window, d, epilogue, filters_are_fixed: false })
}

/// Queues a convolution, or returns false if no tuned kernel suits it.
pub fn forward(convolution: &Convolution, last: Epilogue, stream: CUstream) -> Result<bool> {
    let target = Target::of(Device::current()?)?;
    let Some((tuned, bytes)) = describe(convolution, last).and_then(|tuned| Some((tuned, tuned.workspace(target)?)))
    else {
        return Ok(false);
    };
    // SAFETY: the program vouches for its stream and its tensors.
    unsafe {
        let workspace = (bytes > 0).then(|| Scratch::new(bytes, stream)).transpose()?;
        tuned.launch(workspace.as_ref().map_or(0, Scratch::address), None, target, stream).map(|()| true)
    }
}
