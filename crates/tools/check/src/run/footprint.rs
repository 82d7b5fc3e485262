//! The memory that tensor copies and warpgroup products touch, from their operands.

use std::ops::Range;

use warpline_lower::routine::{DataType, Major, TensorCopy, TensorMap, swizzle};

/// The unit that swizzling moves.
const CHUNK: u64 = 16;
/// No box has more rows than shared memory has chunks.
const MOST_ROWS: u64 = 1 << 14;

/// Sorts ranges and joins those that adjoin.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| (last.end == next.start).then(|| last.end = next.end).is_some());
    ranges
}

/// The ranges of shared and of global memory that a copy of a box touches. Those of the tensor are left out for
/// a run of pixels, and all for a map that the copy will refuse.
pub fn tensor(form: TensorCopy, map: &TensorMap, shared: u64, corner: [i64; 5]) -> Option<[Vec<Range<u64>>; 2]> {
    let element = DataType::from_number(map.data_type.into()).filter(|_| map.swizzle <= 3)?.bytes() as u64;
    let (row_bytes, step) = (u64::from(map.box_lengths[0]) * element, |axis: usize| map.steps[axis].max(1));
    let counts: Vec<_> = (1..form.rank).map(|axis| u64::from(map.box_lengths[axis].div_ceil(step(axis)))).collect();
    let rows =
        if form.im2col { map.box_lengths[1].into() } else { counts.iter().copied().fold(1, u64::saturating_mul) };
    if rows.saturating_mul(row_bytes / CHUNK) > MOST_ROWS || row_bytes == 0 {
        return None;
    }
    let pitch = row_bytes.max(CHUNK << map.swizzle);
    let chunks = (0..rows)
        .flat_map(|row| (0..row_bytes / CHUNK).map(move |chunk| shared.wrapping_add(row * pitch + chunk * CHUNK)));
    let in_shared = chunks.map(|address| swizzle(address, map.swizzle)).map(|start| start..start.saturating_add(CHUNK));

    let length = |axis: usize| i64::from(map.lengths[axis].wrapping_sub(1)) + 1;
    let [first, end] =
        [corner[0], corner[0] + i64::from(map.box_lengths[0])].map(|x| x.clamp(0, length(0)) as u64 * element);
    let in_tensor = (0..if form.im2col || first == end { 0 } else { rows }).filter_map(|mut row| {
        let mut start = map.address;
        for (axis, count) in (1..).zip(&counts) {
            let at = corner[axis] + (row % count) as i64 * i64::from(step(axis));
            start = (0..length(axis))
                .contains(&at)
                .then(|| start.wrapping_add(map.strides[axis - 1].wrapping_mul(at as u64)))?;
            row /= count;
        }
        Some(start.checked_add(first)?..start.checked_add(end)?)
    });
    Some([merged(in_shared.collect()), merged(in_tensor.collect())])
}

/// The offsets in a block's shared memory of some tiles of a matrix. A tile is 8 lines of 16 bytes; `across` counts
/// them along `m` or `n`, and there are `deep` of them along `k`.
pub fn matrix(descriptor: u64, major: Major, across: Range<u64>, deep: u64) -> Vec<Range<u64>> {
    let field = |shift: u32| (descriptor >> shift & 0x3fff) * CHUNK;
    let (mode, phase) = ([0, 3, 2, 1][(descriptor >> 62) as usize], (descriptor >> 49 & 7) << 7);
    let (leading, stride, span) = (field(16), field(32), CHUNK << mode);
    let tiles = across.flat_map(|mn| (0..deep).map(move |k| (mn, k))).map(|(mn, k)| match major {
        _ if mode == 0 => mn * stride + k * leading,
        Major::K => mn * stride + k * CHUNK,
        Major::Mn => (mn >> mode) * leading + mn * CHUNK % span + k * stride,
    });
    let lines = tiles.flat_map(|tile| (0..8).map(move |line| (field(0) + tile + line * span).wrapping_sub(phase)));
    merged(lines.map(|line| swizzle(line, mode).wrapping_add(phase)).map(|start| start..start + CHUNK).collect())
}
