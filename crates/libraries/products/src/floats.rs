//! Launches products of floats.

use warpline_client::Result;
use warpline_support::{Kernels, Shape, Target, arguments};

use crate::MOST_MATRICES;
use crate::types::*;

/// The terms of a stage.
const DEPTH: i32 = 8;

/// A size of tile, with what its file gives `FLOAT_KERNELS`.
struct Tile {
    side: [u64; 2],
    threads: u32,
    /// How many blocks a multiprocessor needs to keep busy, and the relative time of an element then.
    busy: u64,
    cost: f64,
    kernels: Kernels,
}

static TILES: [Tile; 3] = [
    Tile { side: [128, 128], threads: 128, busy: 2, cost: 1.0, kernels: Kernels::new("floats_128x128.ptx") },
    Tile { side: [128, 64], threads: 128, busy: 1, cost: 1.06, kernels: Kernels::new("floats_128x64.ptx") },
    Tile { side: [64, 64], threads: 64, busy: 2, cost: 1.1, kernels: Kernels::new("floats_64x64.ptx") },
];

pub fn suits(product: &Product) -> bool {
    let Product { a, b, d, epilogue: Epilogue { c, beta, .. }, .. } = product;
    let is_in_rows = |matrix: &Matrix| matrix.element == CUDA_R_32F && matrix.strides[1] == 1;
    product.batch <= MOST_MATRICES
        && [a, b].iter().all(|factor| factor.strides[..2].contains(&1))
        && is_in_rows(d)
        && (beta.is_zero() || is_in_rows(c))
}

/// Queues a product that [`suits`].
///
/// # Safety
/// The stream is live.
pub unsafe fn launch(product: Product, target: Target, stream: CUstream) -> Result<()> {
    let tiles = |tile: &Tile| (product.m as u64).div_ceil(tile.side[0]) * (product.n as u64).div_ceil(tile.side[1]);
    let time = |tile: &Tile| {
        let rounds = (tiles(tile) * product.batch as u64).div_ceil(tile.busy * u64::from(target.multiprocessors));
        (rounds * tile.busy * tile.side[0] * tile.side[1]) as f64 * tile.cost
    };
    let tile = TILES.iter().min_by(|a, b| time(a).total_cmp(&time(b))).expect("there are tiles");
    let Product { a, b, m, n, k, .. } = product;
    let is_across = [a.strides[1] != 1, b.strides[0] != 1];
    let name = format!("of_floats_{}{}", u8::from(is_across[0]), u8::from(is_across[1]));
    // A load of four lines may pass the last of them, so it stays away from the last term.
    let overreads = is_across[0] && m % 4 != 0 || is_across[1] && n % 4 != 0;
    let is_aligned = a.is_aligned_along(usize::from(!is_across[0])) && b.is_aligned_along(usize::from(is_across[1]));
    let whole_terms = if is_aligned { (k - i32::from(overreads)) / DEPTH * DEPTH } else { 0 };
    let shape = Shape::blocks([tiles(tile), product.batch as u64, 1], [tile.threads, 1]);
    // SAFETY: the caller's promise, and these are the kernel's parameters.
    unsafe { tile.kernels.launch(&name, shape, stream, arguments![product, whole_terms]) }
}
