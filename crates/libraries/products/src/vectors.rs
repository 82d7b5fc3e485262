//! Launches products whose A has one row.

use warpline_client::Result;
use warpline_support::{Hopper, Kernels, Shape, Target, arguments};

use crate::types::*;
use crate::{MOST_MATRICES, bytes};

/// For any GPU, and for Hopper, where they start early.
static KERNELS: [Kernels; 2] = [Kernels::new("vectors.ptx"), Kernels::new("vectors_hopper.ptx")];

/// The elements that a thread loads at once.
fn run(product: &Product) -> u32 {
    16 / bytes(product.b.element) as u32
}

fn is_along(product: &Product) -> bool {
    let row = Matrix { strides: [0, product.a.strides[1], product.a.strides[2]], ..product.a };
    product.b.is_aligned_along(0) && row.is_aligned_along(1)
}

pub fn suits(product: &Product) -> bool {
    let is_across = product.b.is_aligned_along(1) && (product.n as u32).is_multiple_of(run(product));
    product.m == 1 && product.epilogue.scales == 0 && product.batch <= MOST_MATRICES && (is_along(product) || is_across)
}

/// Queues a product that [`suits`].
///
/// # Safety
/// The stream is live.
pub unsafe fn launch(product: Product, target: Target, stream: CUstream) -> Result<()> {
    let ([n, k, batch], run) = ([product.n, product.k, product.batch].map(|size| size as u32), run(&product));
    let multiprocessors = u64::from(target.multiprocessors);
    let (way, shape) = if is_along(&product) {
        // More warps share a column while each has a few loads of it, and the device has room for them.
        let suits = |&threads: &u32| {
            4 * threads * run <= k && u64::from(n) * u64::from(batch * threads) <= 16384 * multiprocessors
        };
        let threads = [256, 128, 64].into_iter().find(suits).unwrap_or(32);
        ("along", Shape::blocks([n.div_ceil(256 / threads).into(), batch.into(), 1], [threads, 256 / threads]))
    } else {
        // The widest strips that leave no multiprocessor idle.
        let blocks = |lanes: u32| u64::from(n.div_ceil(lanes * run));
        let suits = |&lanes: &u32| blocks(lanes) * u64::from(batch) * 8 >= multiprocessors * 7;
        let lanes = [32, 16, 8, 4].into_iter().find(suits).unwrap_or(2);
        let threads = (lanes * (k / 4).next_power_of_two().min(1024)).clamp(256, 1024);
        let shape = Shape::blocks([blocks(lanes), batch.into(), 1], [lanes, threads / lanes]);
        ("across", Shape { shared: threads / 32 * lanes * run * 4, ..shape })
    };
    let element = match product.b.element {
        CUDA_R_16F => "halves",
        CUDA_R_16BF => "bfloats",
        _ => "floats",
    };
    // The few blocks that go across would crowd the multiprocessors that are free first.
    let hopper = Hopper { cluster: 1, starts_early: target.architecture == 90 && is_along(&product) };
    // SAFETY: the caller's promise, and this is the kernel's parameter.
    unsafe {
        KERNELS[usize::from(hopper.starts_early)].launch_with(
            &format!("{way}_{element}"),
            shape,
            hopper,
            stream,
            arguments![product],
        )
    }
}
