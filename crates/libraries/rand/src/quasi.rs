//! The direction vectors of Sobol's sequences, from Joe and Kuo's tables.
//!
//! A scrambled dimension has them multiplied by a random triangular matrix, and starts from a random point (Matoušek,
//! 1998). Those are fixed, but are not the ones in NVIDIA's library.

use std::sync::OnceLock;

use sobol::Sobol;
use sobol::params::JoeKuoD6;
use warpline_support::Buffer;

use crate::generator::Kind;
use crate::types::*;
use crate::{Result, require};

pub const DIMENSIONS: usize = 20000;

/// A word of a dimension's scrambling, by SplitMix64. It is spelled out so that users' sequences never change.
fn noise(dimension: usize, index: usize) -> u64 {
    let state = ((dimension * 65 + index + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

fn first_point(dimension: usize) -> u64 {
    noise(dimension, 64)
}

/// The 64 vectors of each dimension.
fn vectors(dimensions: usize, is_scrambled: bool) -> Vec<Vec<u64>> {
    let table = if dimensions <= 1000 { JoeKuoD6::standard() } else { JoeKuoD6::extended() };
    let mut all = Sobol::<u64>::init_direction_vals(dimensions, 64, &table);
    for (dimension, vectors) in all.iter_mut().enumerate().filter(|_| is_scrambled) {
        // A digit changes only those after it, so the points stay as evenly spread.
        let columns: [u64; 64] = std::array::from_fn(|bit| (noise(dimension, bit) | 1 << 63) >> (63 - bit));
        for vector in vectors {
            *vector = (0..64).fold(0, |sum, bit| sum ^ (columns[bit] * (*vector >> bit & 1)));
        }
    }
    all
}

fn narrow(word: u64) -> u32 {
    (word >> 32) as u32
}

/// Puts the vectors of the first dimensions on the device, each followed by its first point.
pub fn upload(kind: Kind, dimensions: usize, is_scrambled: bool) -> Result<Buffer> {
    let bits = if kind == Kind::Sobol32 { 32 } else { 64 };
    let words = vectors(dimensions, is_scrambled).into_iter().enumerate().flat_map(|(dimension, vectors)| {
        vectors.into_iter().take(bits).chain([if is_scrambled { first_point(dimension) } else { 0 }])
    });
    Ok(match kind {
        Kind::Sobol32 => Buffer::holding(&words.map(narrow).collect::<Vec<_>>()),
        _ => Buffer::holding(&words.collect::<Vec<_>>()),
    }?)
}

/// `set` is 0 for the plain vectors and 1 for the scrambled ones.
fn give<Word, const BITS: usize>(
    output: Out<*mut [Word; BITS]>,
    set: usize,
    tables: &[OnceLock<Vec<[Word; BITS]>>; 2],
    convert: fn(u64) -> Word,
) -> Result {
    require(set < 2, CURAND_STATUS_OUT_OF_RANGE)?;
    let one = |vectors: Vec<u64>| std::array::from_fn(|bit| convert(vectors[bit]));
    let table = tables[set].get_or_init(|| vectors(DIMENSIONS, set == 1).into_iter().map(one).collect());
    output.write(table.as_ptr().cast_mut());
    Ok(())
}

pub fn curandGetDirectionVectors32(output: Out<*mut [u32; 32]>, set: curandDirectionVectorSet_t) -> Result {
    static TABLES: [OnceLock<Vec<[u32; 32]>>; 2] = [const { OnceLock::new() }; 2];
    give(output, set.0.wrapping_sub(CURAND_DIRECTION_VECTORS_32_JOEKUO6.0) as usize, &TABLES, narrow)
}

pub fn curandGetDirectionVectors64(output: Out<*mut [u64; 64]>, set: curandDirectionVectorSet_t) -> Result {
    static TABLES: [OnceLock<Vec<[u64; 64]>>; 2] = [const { OnceLock::new() }; 2];
    give(output, set.0.wrapping_sub(CURAND_DIRECTION_VECTORS_64_JOEKUO6.0) as usize, &TABLES, u64::from)
}

pub fn curandGetScrambleConstants32(output: Out<*mut u32>) -> Result {
    static TABLE: OnceLock<Vec<u32>> = OnceLock::new();
    output.write(TABLE.get_or_init(|| (0..DIMENSIONS).map(first_point).map(narrow).collect()).as_ptr().cast_mut());
    Ok(())
}

pub fn curandGetScrambleConstants64(output: Out<*mut u64>) -> Result {
    static TABLE: OnceLock<Vec<u64>> = OnceLock::new();
    output.write(TABLE.get_or_init(|| (0..DIMENSIONS).map(first_point).collect()).as_ptr().cast_mut());
    Ok(())
}
