//! Bulk copies and reductions, of plain ranges and of boxes in tensors.

use half::{bf16, f16};
use warpline_ir::{AtomicOp, BinaryOp, Type, eval};
use warpline_lower::routine::{DataType, Reduce, TensorCopy, TensorMap, swizzle};
use warpline_machine::{Fault, memory};

/// The unit that swizzling moves.
const CHUNK: usize = 16;
/// The longest row of a box: 256 elements of 8 bytes.
const MAX_ROW: usize = 2048;
/// No box is larger than a block's shared memory.
const MAX_BOX: usize = 256 << 10;

fn combine(op: Reduce, ty: DataType, old: u64, x: u64) -> u64 {
    let signed = matches!(ty, DataType::S32 | DataType::S64);
    let float = |a: f32, b: f32| {
        let op = match op {
            Reduce::Min => BinaryOp::FMin,
            Reduce::Max => BinaryOp::FMax,
            _ => BinaryOp::FAdd,
        };
        f32::from_bits(eval::binary(op, Type::F32, a.to_bits().into(), b.to_bits().into()) as u32)
    };
    let op = match (op, ty) {
        (_, DataType::F16) => {
            return f16::from_f32(float(f16::from_bits(old as u16).into(), f16::from_bits(x as u16).into()))
                .to_bits()
                .into();
        }
        (_, DataType::Bf16) => {
            return bf16::from_f32(float(bf16::from_bits(old as u16).into(), bf16::from_bits(x as u16).into()))
                .to_bits()
                .into();
        }
        (Reduce::Add, DataType::F32 | DataType::Tf32) => return eval::binary(BinaryOp::FAdd, Type::F32, old, x),
        (Reduce::Add, DataType::F32Ftz | DataType::Tf32Ftz) => {
            return eval::atomic(AtomicOp::FAddFlush, Type::F32, old, [x, 0]);
        }
        (Reduce::Add, DataType::F64) => return eval::binary(BinaryOp::FAdd, Type::F64, old, x),
        (Reduce::Add, _) => AtomicOp::Add,
        (Reduce::Min, _) if signed => AtomicOp::SMin,
        (Reduce::Min, _) => AtomicOp::UMin,
        (Reduce::Max, _) if signed => AtomicOp::SMax,
        (Reduce::Max, _) => AtomicOp::UMax,
        (Reduce::Inc, _) => AtomicOp::Increment,
        (Reduce::Dec, _) => AtomicOp::Decrement,
        (Reduce::And, _) => AtomicOp::And,
        (Reduce::Or, _) => AtomicOp::Or,
        (Reduce::Xor, _) => AtomicOp::Xor,
    };
    eval::atomic(op, if ty.bytes() == 8 { Type::I64 } else { Type::I32 }, old, [x, 0])
}

/// Writes bytes to device memory, or combines them with it.
///
/// # Safety
/// This writes wherever the kernel's pointer leads.
unsafe fn deliver(to: u64, bytes: &[u8], reduce: Option<(Reduce, DataType)>) -> Result<(), Fault> {
    // SAFETY: the caller's promise.
    let Some((op, ty)) = reduce else { return unsafe { memory::write(to, bytes) } };
    for (n, element) in bytes.chunks_exact(ty.bytes()).enumerate() {
        let x = element.iter().rev().fold(0, |x, &byte| x << 8 | u64::from(byte));
        // SAFETY: the caller's promise.
        unsafe {
            memory::update(to.wrapping_add((n * ty.bytes()) as u64), ty.bytes(), |old| {
                combine(op, ty, old as u64, x).into()
            })
        }?;
    }
    Ok(())
}

/// Copies a range, or combines it with the destination.
///
/// # Safety
/// This writes wherever the kernel's pointer leads.
pub unsafe fn copy(to: u64, from: u64, bytes: usize, reduce: Option<(Reduce, DataType)>) -> Result<(), Fault> {
    if reduce.is_none() {
        // SAFETY: the caller's promise.
        return unsafe { memory::copy(to, from, bytes) };
    }
    let mut buffer = [0; MAX_ROW];
    (0..bytes).step_by(MAX_ROW).try_for_each(|done| {
        let piece = &mut buffer[..MAX_ROW.min(bytes - done)];
        memory::read(from.wrapping_add(done as u64), piece)?;
        // SAFETY: the caller's promise.
        unsafe { deliver(to.wrapping_add(done as u64), piece, reduce) }
    })
}

/// The rows of a box, each as its coordinates in the tensor.
struct Rows {
    count: usize,
    /// The next row's coordinates, before offsets.
    position: [i64; 5],
    /// In each dimension, the coordinates that are visited before the next dimension steps.
    spans: [[i64; 2]; 5],
    steps: [i64; 5],
    offsets: [i64; 5],
}

fn length(map: &TensorMap, dimension: usize) -> i64 {
    i64::from(map.lengths[dimension].wrapping_sub(1)) + 1
}

impl Rows {
    fn new(form: TensorCopy, map: &TensorMap, indices: [i64; 8]) -> Self {
        let (position, steps) = (std::array::from_fn(|n| indices[n]), map.steps.map(|step| i64::from(step.max(1))));
        let mut rows = Self { count: 1, position, spans: [[0, i64::MAX]; 5], steps, offsets: [0; 5] };
        if form.im2col {
            (rows.count, rows.steps[form.rank - 1]) = (map.box_lengths[1] as usize, 1);
            for n in 1..form.rank - 1 {
                rows.spans[n] = [map.lower_corner[n - 1].into(), length(map, n) + i64::from(map.upper_corner[n - 1])];
                rows.offsets[n] = indices[form.rank + n - 1];
            }
        } else {
            for n in 1..form.rank {
                rows.spans[n] = [position[n], position[n] + i64::from(map.box_lengths[n])];
                rows.count = rows.count.saturating_mul(map.box_lengths[n].div_ceil(steps[n] as u32) as usize);
            }
        }
        rows
    }

    fn next(&mut self) -> [i64; 5] {
        let row = std::array::from_fn(|n| self.position[n] + self.offsets[n]);
        for n in 1..5 {
            self.position[n] += self.steps[n];
            if self.position[n] < self.spans[n][1] {
                break;
            }
            self.position[n] = self.spans[n][0];
        }
        row
    }
}

/// Rounds to nearest, as a tensor of `tf32` does when it is loaded.
fn round_to_tf32(bytes: &mut [u8]) {
    for element in bytes.as_chunks_mut::<4>().0 {
        let bits = u32::from_le_bytes(*element);
        let rounded = match f32::from_bits(bits) {
            x if x.is_nan() => 0x7fff_ffff,

            _ => bits + 0xfff + (bits >> 13 & 1),
        };
        *element = (rounded & !0x1fff).to_le_bytes();
    }
}

/// Copies a box between a tensor and shared memory, and returns its size. `indices` are coordinates, then offsets.
///
/// # Safety
/// This writes wherever the kernel's pointers lead.
pub unsafe fn copy_tensor(form: TensorCopy, shared: u64, map: u64, indices: [i64; 8]) -> Result<u32, Fault> {
    let map: TensorMap = memory::read_value(map)?;
    let ty = DataType::from_number(map.data_type.into()).ok_or(Fault::IllegalInstruction)?;
    let (mut rows, row_bytes) = (Rows::new(form, &map, indices), map.box_lengths[0] as usize * ty.bytes());
    let sound = usize::from(map.last_dimension) + 1 == form.rank && map.swizzle <= 3 && row_bytes.is_multiple_of(CHUNK);
    if !sound || !(1..=MAX_ROW).contains(&row_bytes) || rows.count.saturating_mul(row_bytes) > MAX_BOX {
        return Err(Fault::IllegalInstruction);
    }
    memory::aligned(shared, 128)?;

    // The bytes of every row that lie within the tensor's innermost dimension.
    let clip = |x: i64| ((x - indices[0]) * ty.bytes() as i64).clamp(0, row_bytes as i64) as usize;
    let (within, pitch) = (clip(0)..clip(length(&map, 0)), row_bytes.max(CHUNK << map.swizzle));
    let mut buffer = [0_u16; MAX_ROW / 2];
    for n in 0..rows.count {
        let row = rows.next();
        let inside = !within.is_empty() && (1..form.rank).all(|n| (0..length(&map, n)).contains(&row[n]));
        let first = map.address.wrapping_add_signed(row[0].max(0) * ty.bytes() as i64);
        let global =
            (1..form.rank).fold(first, |at, n| at.wrapping_add(map.strides[n - 1].wrapping_mul(row[n] as u64)));
        let run = if map.swizzle == 0 { row_bytes } else { CHUNK };
        let places =
            (0..row_bytes).step_by(run).map(|at| swizzle(shared.wrapping_add((n * pitch + at) as u64), map.swizzle));
        if form.load && !(inside && within.len() == row_bytes) {
            buffer[..row_bytes / 2].fill(if map.fill_with_nan == 0 { 0 } else { TensorMap::OUTSIDE });
        }
        let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(&mut buffer)[..row_bytes];
        if form.load {
            if inside {
                memory::read(global, &mut bytes[within.clone()])?;
                if let DataType::Tf32 | DataType::Tf32Ftz = ty {
                    round_to_tf32(&mut bytes[within.clone()]);
                }
            }
            // SAFETY: the caller's promise.
            places.zip(bytes.chunks(run)).try_for_each(|(place, piece)| unsafe { memory::write(place, piece) })?;
        } else if inside {
            places.zip(bytes.chunks_mut(run)).try_for_each(|(place, piece)| memory::read(place, piece))?;
            // The hardware stores whole chunks, also where the last reaches past the end of a row.
            let stored = within.start..within.end.next_multiple_of(CHUNK);
            // SAFETY: the caller's promise.
            unsafe { deliver(global, &bytes[stored], form.reduce.map(|op| (op, ty))) }?;
        }
    }
    Ok((rows.count * row_bytes) as u32)
}
