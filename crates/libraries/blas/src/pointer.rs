//! Pointers that know their type of element, and the scalars behind them.

use std::ffi::c_void;

pub use warpline_dense::{bytes, working};

use crate::handle::Blas;
use crate::types::*;
use crate::{Library, Result, require};

/// A pointer to elements, or to a device's array of such pointers.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: u64,
    pub element: cudaDataType,
    pub is_indirect: bool,
}

macro_rules! decode {
    ($($ty:ty => $element:ident),*) => {$(
        decode!(*const $ty, $element, false);
        decode!(*mut $ty, $element, false);
        decode!(*const *const $ty, $element, true);
        decode!(*const *mut $ty, $element, true);
    )*};
    ($raw:ty, $element:ident, $is_indirect:literal) => {
        impl Decode<$raw, Library> for Pointer {
            unsafe fn decode(raw: $raw) -> Result<Self> {
                Ok(Self { address: raw as u64, element: $element, is_indirect: $is_indirect })
            }
        }
    };
}

// A pointer to `void` gets its type from another argument.
decode!(f32 => CUDA_R_32F, f64 => CUDA_R_64F, cuComplex => CUDA_C_32F, cuDoubleComplex => CUDA_C_64F);
decode!(__half => CUDA_R_16F, i32 => CUDA_R_32I, i64 => CUDA_R_64I, c_void => CUDA_R_8U);

/// Lets one function serve both widths of index.
impl Decode<i32, Library> for i64 {
    unsafe fn decode(raw: i32) -> Result<Self> {
        Ok(raw.into())
    }
}

pub fn is_complex(element: cudaDataType) -> bool {
    matches!(element, CUDA_C_32F | CUDA_C_64F)
}

impl Pointer {
    pub fn new(address: u64, element: cudaDataType) -> Self {
        Self { address, element, is_indirect: false }
    }

    pub fn of(self, element: cudaDataType) -> Self {
        Self { element, ..self }
    }

    /// A pointer so many elements further on.
    pub fn plus(self, count: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(count.wrapping_mul(bytes(self.element) as i64)), ..self }
    }

    /// The scalar that a kernel will find there.
    pub fn on_device(self) -> Scalar {
        Scalar { address: self.address, element: self.element, ..Scalar::default() }
    }

    /// The value that is there now.
    ///
    /// # Safety
    /// The host can read it.
    pub unsafe fn read(self) -> [f64; 2] {
        // SAFETY: the caller's promise.
        unsafe {
            match self.element {
                CUDA_C_64F => (self.address as *const [f64; 2]).read_unaligned(),
                CUDA_C_32F => (self.address as *const [f32; 2]).read_unaligned().map(f64::from),
                CUDA_R_64F => [(self.address as *const f64).read_unaligned(), 0.0],
                CUDA_R_32I => [(self.address as *const i32).read_unaligned().into(), 0.0],
                CUDA_R_16F => [(self.address as *const half::f16).read_unaligned().into(), 0.0],
                _ => [(self.address as *const f32).read_unaligned().into(), 0.0],
            }
        }
    }
}

impl Scalar {
    pub const ZERO: Self = Self::new(0.0);
    pub const ONE: Self = Self::new(1.0);

    pub const fn new(value: f64) -> Self {
        Self { value: [value, 0.0], address: 0, element: CUDA_R_64F, is_conjugate: 0 }
    }

    /// Whether it is already known to be zero.
    pub fn is_zero(&self) -> bool {
        self.address == 0 && self.value == [0.0; 2]
    }

    pub fn conjugated_if(self, wanted: bool) -> Self {
        Self { is_conjugate: self.is_conjugate ^ u8::from(wanted), ..self }
    }
}

impl Blas {
    pub fn has_scalars_on_device(&self) -> bool {
        self.pointer_mode == CUBLAS_POINTER_MODE_DEVICE
    }

    /// A scalar argument, wherever the pointer mode says it is.
    pub fn scalar(&self, pointer: Pointer) -> Result<Scalar> {
        require(pointer.address != 0)?;
        if self.has_scalars_on_device() {
            return Ok(pointer.on_device());
        }
        // SAFETY: in this mode the program has promised a pointer to the host's memory.
        Ok(Scalar { value: unsafe { pointer.read() }, ..Scalar::ZERO })
    }
}
