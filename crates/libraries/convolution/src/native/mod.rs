//! Products and copies of floats on the CPU device.
//!
//! A matrix of patches costs a convolution with few filters more than its arithmetic does, and the kernels of GEMM
//! crates need one. These read A where it lies, through tables of offsets.

mod copy;
mod piece;
mod tile;
mod transpose;

use std::arch::is_x86_feature_detected;

use warpline_client::Result;
use warpline_support::launch_native;

use self::copy::Planes;
use self::piece::{HEIGHT, Pieces};
use self::tile::{ROWS, Vectors};
use crate::product::count;
use crate::types::*;
use crate::{Queue, div_ceil};

/// A piece has at least so many terms in all, or elements to copy, which take longer than waking a worker.
const FEWEST_TERMS: i64 = 1 << 20;
const FEWEST_ELEMENTS: i64 = 1 << 15;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

/// How many times some pieces must each be cut, at least `least`, for the workers to get like shares.
fn cuts(pieces: i64, least: i64, queue: Queue) -> i64 {
    let is_even = |cuts: &i64| pieces * cuts % queue.workers == 0 || pieces * cuts >= 8 * queue.workers;
    (least..).find(is_even).unwrap_or(least)
}

fn panels(product: &Product) -> i64 {
    div_ceil(product.columns.size, Vectors::widest().columns()) * product.batch.size
}

/// Every piece packs B for itself, so cutting the terms repeats less than cutting the rows does.
pub fn splits(product: &Product, queue: Queue) -> i64 {
    cuts(panels(product) * div_ceil(count(&product.rows), HEIGHT as i64), 1, queue)
}

pub fn multiply(product: Product, queue: Queue) -> Result<()> {
    let (rows, others) = (count(&product.rows), panels(&product) * product.splits);
    let terms = (rows * product.columns.size * product.batch.size).saturating_mul(count(&product.terms));
    let least = div_ceil(rows, HEIGHT as i64);
    let down = cuts(others, least, queue).min(terms / FEWEST_TERMS / others).max(least);
    let height = div_ceil(div_ceil(rows, down), ROWS as i64) * ROWS as i64;
    let pieces = Pieces { product, height, vectors: Vectors::widest() };
    // SAFETY: a native queue is only given tensors that are allocated, and its maker vouches for the stream.
    unsafe { launch_native(pieces, (others * div_ceil(rows, height)) as u64, queue.stream) }
}

pub fn transfer(transfer: Transfer, queue: Queue) -> Result<()> {
    let sizes = transfer.spans.map(|span| span.size);
    let planes: i64 = sizes[2..].iter().product();
    let each = div_ceil(FEWEST_ELEMENTS, sizes[0] * sizes[1]);
    // SAFETY: as for a product.
    unsafe { launch_native(Planes { transfer, each, planes }, div_ceil(planes, each) as u64, queue.stream) }
}
