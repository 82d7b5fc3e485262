//! Launches products of halves, bfloat16 and bytes on Hopper's Tensor Cores.

use warpline_client::Result;
use warpline_support::{Hopper, Scratch, Shape, Target, arguments};

use crate::convolution::Images;
use crate::maps::{self, BOX_WIDTH};
use crate::tiling::{KERNEL, Tiling, steps};
use crate::types::*;

/// Whether a device has the kernels, for factors of this type.
pub fn has(element: cudaDataType, target: Target) -> bool {
    target.is_gpu && target.architecture == 90 && matches!(element, CUDA_R_16F | CUDA_R_16BF | CUDA_R_8I)
}

fn is_ready(factor: &Matrix) -> bool {
    (0..2).any(|axis| factor.is_aligned_along(axis) && factor.strides[1 - axis] > 1)
}

/// A factor as images one pixel high, whose channels are its contiguous axis, and whether that axis is its first.
fn as_images(factor: &Matrix, [rows, columns, batch]: [i32; 3]) -> (Images, bool) {
    let ([down, across, next], address) = (factor.strides, factor.address);
    let count = if next == 0 { 1 } else { batch };
    match down == 1 && across != 1 {
        true => (Images { address, sizes: [count, 1, columns, rows], strides: [next, 0, across, down] }, true),
        false => (Images { address, sizes: [count, 1, rows, columns], strides: [next, 0, down, across] }, false),
    }
}

fn factors(product: &Product) -> [(Matrix, [i32; 3]); 2] {
    let Product { a, b, m, n, k, batch, .. } = *product;
    [(a, [m, k, batch]), (b, [k, n, batch])]
}

pub fn suits(product: &Product, target: Target) -> bool {
    let can_be_ready = |(factor, size): &(Matrix, _)| is_ready(factor) || as_images(factor, *size).0.can_be_copied();
    let [a, b] = factors(product);
    let suits_bytes = || is_ready(&a.0) && is_ready(&b.0) && a.0.strides[1] == 1 && b.0.strides[0] == 1;
    has(product.a.element, target)
        && if a.0.element == CUDA_R_8I { suits_bytes() } else { [a, b].iter().all(can_be_ready) }
}

/// Queues a product that [`suits`], after aligned copies of the factors that need them.
///
/// # Safety
/// The stream is live.
pub unsafe fn multiply(product: Product, tiling: Option<Tiling>, target: Target, stream: CUstream) -> Result<()> {
    let [a, b] = factors(&product).map(|(factor, size)| -> Result<_> {
        if is_ready(&factor) {
            return Ok((factor, None));
        }
        let (images, is_transposed) = as_images(&factor, size);
        // SAFETY: the caller's promise.
        let memory = unsafe { Scratch::new(images.gathered_bytes(&images.itself()), stream) }?;
        // SAFETY: as above.
        let copy = unsafe { images.gather(&images.itself(), memory.address(), stream) }?;
        let strides = [copy.strides[2], 1, if factor.strides[2] == 0 { 0 } else { copy.strides[0] }];
        let copy = Matrix { address: copy.address, strides, ..factor };
        Ok((if is_transposed { copy.transposed() } else { copy }, Some(memory)))
    });
    let ((a, _a_memory), (b, _b_memory)) = (a?, b?);
    // SAFETY: the caller's promise.
    unsafe { launch(Product { a, b, ..product }, None, tiling, target, stream) }
}

/// Queues a product whose factors are aligned. With images, A is their windows, and B has a matrix for each tap.
///
/// # Safety
/// The stream is live.
pub unsafe fn launch(
    product: Product,
    windows: Option<(Images, Window)>,
    tiling: Option<Tiling>,
    target: Target,
    stream: CUstream,
) -> Result<()> {
    let Product { a, b, d, epilogue: Epilogue { c, beta, .. }, m, n, k, batch, .. } = product;
    let window = windows.map(|(_, window)| window).unwrap_or_default();
    let taps = (window.taps[0] * window.taps[1]).max(1);
    let tiling = tiling.unwrap_or_else(|| Tiling::likeliest(&product, taps as u32, target));
    let tiling = tiling.within(steps(&product, taps as u32));
    let (tile, sharers) = (tiling.tile(), tiling.sharers);

    let is_in_rows = |matrix: Matrix| {
        let period = i64::from(window.output[0] * window.output[1]);
        let is_one_matrix = period == 0 || period == i64::from(m) || matrix.strides[2] == period * matrix.strides[0];
        matrix.element == d.element
            && d.element != CUDA_R_32F
            && matrix.is_aligned_along(1)
            && matrix.strides[0] >= n.into()
            && is_one_matrix
    };
    // The copy engine stores whole runs of 16 bytes, even where a row ends within one.
    let stores_in_bulk = n % 8 == 0 && is_in_rows(d) && (beta.is_zero() || is_in_rows(c));
    let result =
        |matrix, is_used| if is_used { maps::of_rows(matrix, [m, n, batch], 16) } else { Ok(Default::default()) };
    let maps = [
        match windows {
            Some((images, window)) => maps::of_windows(&images, &window, tile.rows),
            None if a.strides[1] == 1 => maps::of_rows(a, [m, k, batch], tile.rows),
            None => maps::of_rows(a.transposed(), [k, m, batch], BOX_WIDTH),
        }?,
        match b.strides[0] {
            1 => maps::of_rows(b.transposed(), [n, k, batch * taps], tile.columns / sharers),
            _ => maps::of_rows(b, [k, n, batch * taps], BOX_WIDTH / sharers),
        }?,
        result(c, stores_in_bulk && !beta.is_zero())?,
        result(d, stores_in_bulk)?,
    ];
    let schedule = Schedule {
        window,
        tiles: tiling.tiles(&product).map(|count| count as i32),
        stages: tiling.stages() as i32,
        sharers: sharers as i32,
        splits: tiling.splits as i32,
        stores_in_bulk: stores_in_bulk.into(),
    };
    let shape = Shape::blocks([tiling.blocks(&product, target), 1, 1], [tile.threads(), 1]);
    let shape = Shape { shared: tiling.shared_bytes(), ..shape };
    let hopper = Hopper { cluster: tiling.cluster(), starts_early: true };
    // SAFETY: the caller's promise, and these are the kernel's parameters.
    unsafe { tile.kernel.launch_with(KERNEL, shape, hopper, stream, arguments![maps, product, schedule]) }
}
