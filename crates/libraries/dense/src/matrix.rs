//! Matrices in the host's address space, and copies between their types.

use std::mem::MaybeUninit;

use half::{bf16, f16};
use num_complex::Complex64;
use warpline_abi::*;

use crate::{bytes, cpu};

#[derive(Clone, Copy, PartialEq)]
pub struct Matrix {
    pub address: u64,
    pub strides: [usize; 2],
    pub element: cudaDataType,
    pub is_conjugate: bool,
}

impl Matrix {
    /// One whose rows and columns are so many elements apart.
    pub fn new(address: u64, element: cudaDataType, strides: [usize; 2]) -> Self {
        Self { address, strides, element, is_conjugate: false }
    }

    /// The part that starts at this row and column.
    pub fn from(self, row: usize, column: usize) -> Self {
        let offset = row.wrapping_mul(self.strides[0]).wrapping_add(column.wrapping_mul(self.strides[1]));
        Self { address: self.address.wrapping_add((offset as u64).wrapping_mul(bytes(self.element))), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn lies_by_rows(self) -> bool {
        self.strides[0] != 1 && self.strides[1] == 1
    }

    /// The address of an element, whose type is `T`.
    pub fn at<T>(self, row: usize, column: usize) -> *mut T {
        (self.address as *mut T).wrapping_add(row * self.strides[0] + column * self.strides[1])
    }
}

#[repr(align(64))]
struct Line(#[expect(dead_code)] [u8; 64]);

/// Memory for one matrix at a time.
#[derive(Default)]
pub struct Room(Box<[MaybeUninit<Line>]>);

impl Room {
    /// A matrix with undefined contents, which lasts until the next.
    pub fn matrix(&mut self, element: cudaDataType, [rows, columns]: [usize; 2], by_rows: bool) -> Matrix {
        if by_rows {
            return self.matrix(element, [columns, rows], false).transposed();
        }
        // An odd number of cache lines keeps the columns out of each other's sets.
        let size = bytes(element) as usize;
        let lines = (rows * size).div_ceil(size_of::<Line>()) | 1;
        if self.0.len() < lines * columns {
            self.0 = Box::new_uninit_slice(lines * columns);
        }
        Matrix::new(self.0.as_mut_ptr() as u64, element, [1, lines * size_of::<Line>() / size])
    }

    /// A copy in another type. Its elements mean the same, so those of a conjugate matrix stay as they are.
    ///
    /// # Safety
    /// As for [`copy`].
    pub unsafe fn copy_of(&mut self, from: Matrix, element: cudaDataType, size: [usize; 2], by_rows: bool) -> Matrix {
        let to = Matrix { is_conjugate: from.is_conjugate, ..self.matrix(element, size, by_rows) };
        // SAFETY: the caller's promise.
        unsafe { copy(from, to, size) };
        to
    }
}

/// Copies a matrix, to or from the type that its elements are computed in.
///
/// # Safety
/// Both have this size and are apart, and the CPU has the features.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
pub unsafe fn copy(from: Matrix, to: Matrix, [rows, columns]: [usize; 2]) {
    if columns > 1 && (rows == 1 || to.lies_by_rows()) {
        // SAFETY: the caller's promise.
        return unsafe { copy(from.transposed(), to.transposed(), [columns, rows]) };
    }
    /// Converts each element, and with a second function contiguous ones eight at a time.
    macro_rules! each {
        ($from:ty => $to:ty, $one:expr $(, $eight:expr)?) => {
            for column in 0..columns {
                let (source, target) = (from.at::<$from>(0, column), to.at::<$to>(0, column));
                // SAFETY: the caller's promise.
                unsafe {
                    if from.strides[0] == 1 && to.strides[0] == 1 {
                        let done = 0 $(+ (0..rows / 8).map(|at| { $eight(source.add(8 * at), target.add(8 * at)); 8 }).sum::<usize>())?;
                        (done..rows).for_each(|row| target.add(row).write($one(source.add(row).read())));
                    } else {
                        (0..rows).for_each(|row| to.at::<$to>(row, column).write($one(from.at::<$from>(row, column).read())));
                    }
                }
            }
        };
    }
    macro_rules! widen {
        ($ty:ty) => {
            each!($ty => f32, f32::from, cpu::widen_eight::<$ty>)
        };
    }
    match (from.element, to.element) {
        (CUDA_R_16F, _) => widen!(f16),
        (CUDA_R_16BF, _) => widen!(bf16),
        (CUDA_R_8I, _) => widen!(i8),
        (_, CUDA_R_16F) => each!(f32 => f16, f16::from_f32, cpu::halve_eight),
        (_, CUDA_R_16BF) => each!(f32 => bf16, bf16::from_f32),
        (CUDA_R_32I, _) => each!(i32 => f64, f64::from),
        (_, CUDA_R_32I) => each!(f64 => i32, |sum: f64| sum as i64 as i32),
        (CUDA_R_32F, _) => each!(f32 => f32, f32::from),
        (CUDA_C_64F, _) => each!(Complex64 => Complex64, Complex64::from),
        _ => each!(u64 => u64, u64::from),
    }
}
