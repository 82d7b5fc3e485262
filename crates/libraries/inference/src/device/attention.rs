//! Launches attention.

use warpline_support::{Hopper, Kernels, Shape, arguments};

use super::Queue;
use super::layers::{FLOATS, Portable};
use super::program::Operand;
use crate::types::{Attention, Heads};
use crate::{Element, Result};

/// For Tensor Cores, by the widest heads that they take.
static KERNELS: [(i64, Kernels); 3] = [
    (32, Kernels::new("attention_32.ptx")),
    (64, Kernels::new("attention_64.ptx")),
    (128, Kernels::new("attention_128.ptx")),
];

/// The operands are the queries, keys, values, bias and result.
///
/// # Safety
/// Each is at its address.
pub unsafe fn launch(
    queue: &Queue,
    operands: &[Operand],
    addresses: &[u64],
    scale: f64,
    masked_is_zero: bool,
) -> Result {
    let [queries, keys, values, bias, output] = std::array::from_fn(|at| Heads {
        address: addresses[at],
        strides: std::array::from_fn(|axis| operands[at].strides.get(axis).map_or(0, |&stride| stride as i32)),
    });
    let ([batch, heads, query_count, width], stored) =
        ([0, 1, 2, 3].map(|axis| operands[0].shape[axis]), operands[0].stored);
    let job = Attention {
        queries,
        keys,
        values,
        bias,
        output,
        heads: heads as i32,
        query_count: query_count as i32,
        key_count: operands[1].shape[2] as i32,
        width: width as i32,
        scale: scale as f32,
        least_sum: if masked_is_zero { f32::MIN_POSITIVE } else { 0.0 },
    };
    let shape = |queries: u32, threads| {
        Shape::blocks([(batch * heads) as u64 * (query_count as u64).div_ceil(queries.into()), 1, 1], [threads, 1])
    };
    if stored == Element::F32 {
        let lanes = Portable::for_target(queue.target).lanes;
        // SAFETY: the caller's promise, and this is the kernel's parameter.
        return Ok(unsafe { FLOATS.launch("attend", shape(lanes, lanes), queue.stream, arguments![job]) }?);
    }
    let (widest, kernels) =
        KERNELS.iter().find(|(widest, _)| width <= *widest).expect("the graph fuses no wider heads");
    let shape = Shape { shared: 4 * 64 * (2 * *widest as u32 + 16), ..shape(64, 128) };
    let hopper = Hopper { cluster: 1, starts_early: true };
    // SAFETY: as above.
    Ok(unsafe { kernels.launch_with(&format!("attend_{stored}"), shape, hopper, queue.stream, arguments![job]) }?)
}
