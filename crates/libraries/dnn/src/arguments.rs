//! What C arguments decode to: descriptors, device pointers, scaling factors and arrays.

use std::ffi::c_void;

use warpline_support::Handles;

use crate::types::*;
use crate::{Library, Result, require};

/// The C name of a kind of descriptor.
pub trait Kind: Copy + 'static {
    type Value: Default + 'static;

    fn table() -> &'static Handles<Self::Value>;
    fn new(number: usize) -> Self;
    fn number(self) -> usize;
}

/// Makes `$handle` name a `$value`. A parameter of that type then gets a copy of what its descriptor holds.
macro_rules! descriptor {
    ($handle:ident: $value:ty) => {
        impl $crate::arguments::Kind for $handle {
            type Value = $value;

            fn table() -> &'static warpline_support::Handles<$value> {
                static TABLE: warpline_support::Handles<$value> = warpline_support::Handles::empty();
                &TABLE
            }

            fn new(number: usize) -> Self {
                Self(number)
            }

            fn number(self) -> usize {
                self.0
            }
        }

        impl Decode<$handle, $crate::Library> for $value {
            unsafe fn decode(handle: $handle) -> Result<Self> {
                $crate::arguments::read(handle)
            }
        }
    };
}
pub(crate) use descriptor;

/// Changes what a descriptor holds, or looks at it.
pub fn with<H: Kind, T>(handle: H, using: impl FnOnce(&mut H::Value) -> T) -> Result<T> {
    H::table().with(handle.number(), using).ok_or(CUDNN_STATUS_BAD_PARAM)
}

pub fn read<H: Kind<Value: Clone>>(handle: H) -> Result<H::Value> {
    with(handle, |value| value.clone())
}

pub fn write<H: Kind>(handle: H, new: H::Value) -> Result {
    with(handle, |value| *value = new)
}

/// Exported as `cudnnCreateTensorDescriptor`, `cudnnCreateFilterDescriptor`, `cudnnCreateConvolutionDescriptor`,
/// Exported as `cudnnCreateOpTensorDescriptor`, `cudnnCreateReduceTensorDescriptor`, `cudnnCreateLRNDescriptor`,
/// Exported as `cudnnCreateDropoutDescriptor`, `cudnnCreateRNNDescriptor`, `cudnnCreateRNNDataDescriptor`,
/// Exported as `cudnnCreateSpatialTransformerDescriptor`,
/// Exported as `cudnnCreateActivationDescriptor` and `cudnnCreatePoolingDescriptor`.
pub fn create<H: Kind>(handle: Out<H>) -> Result {
    handle.write(H::new(H::table().insert(H::Value::default())));
    Ok(())
}

/// A descriptor of any kind, or null.
pub struct Any<H>(H);

impl<H: Kind> Decode<H, Library> for Any<H> {
    unsafe fn decode(handle: H) -> Result<Self> {
        Ok(Self(handle))
    }
}

/// Exported as `cudnnDestroyTensorDescriptor`, `cudnnDestroyFilterDescriptor`, `cudnnDestroyConvolutionDescriptor`,
/// Exported as `cudnnDestroyOpTensorDescriptor`, `cudnnDestroyReduceTensorDescriptor`, `cudnnDestroyLRNDescriptor`,
/// Exported as `cudnnDestroyDropoutDescriptor`, `cudnnDestroyRNNDescriptor`, `cudnnDestroyRNNDataDescriptor`,
/// Exported as `cudnnDestroySpatialTransformerDescriptor`,
/// Exported as `cudnnDestroyActivationDescriptor` and `cudnnDestroyPoolingDescriptor`.
pub fn destroy<H: Kind>(Any(handle): Any<H>) -> Result {
    require(handle.number() == 0 || H::table().remove(handle.number()).is_some())
}

/// A device pointer that is not null.
#[derive(Clone, Copy)]
pub struct Data(pub u64);

macro_rules! decode_data {
    ($($raw:ty),*) => {$(
        impl Decode<$raw, Library> for Option<Data> {
            unsafe fn decode(pointer: $raw) -> Result<Self> {
                Ok((!pointer.is_null()).then_some(Data(pointer as u64)))
            }
        }

        impl Decode<$raw, Library> for Data {
            unsafe fn decode(pointer: $raw) -> Result<Self> {
                require(!pointer.is_null()).map(|()| Self(pointer as u64))
            }
        }
    )*};
}

decode_data!(*const c_void, *mut c_void);

/// A number on the host, whose type follows from the tensors beside it.
#[derive(Clone, Copy)]
pub struct Scalar(*const c_void);

impl Decode<*const c_void, Library> for Scalar {
    unsafe fn decode(pointer: *const c_void) -> Result<Self> {
        require(!pointer.is_null()).map(|()| Self(pointer))
    }
}

impl Decode<*mut c_void, Library> for Option<Scalar> {
    unsafe fn decode(pointer: *mut c_void) -> Result<Self> {
        Ok((!pointer.is_null()).then_some(Scalar(pointer)))
    }
}

impl Scalar {
    /// A value of a real type.
    pub fn of_type(self, element: cudnnDataType_t) -> f64 {
        // SAFETY: `decode` was promised what the function documents.
        unsafe {
            match element {
                CUDNN_DATA_DOUBLE => self.0.cast::<f64>().read_unaligned(),
                CUDNN_DATA_FLOAT => self.0.cast::<f32>().read_unaligned().into(),
                CUDNN_DATA_BFLOAT16 => self.0.cast::<half::bf16>().read_unaligned().into(),
                _ => self.0.cast::<half::f16>().read_unaligned().into(),
            }
        }
    }

    /// A scaling factor for tensors of a type.
    pub fn beside(self, element: cudnnDataType_t) -> f64 {
        self.of_type(working_type(element))
    }
}

/// The type in which such elements are computed.
pub fn working_type(element: cudnnDataType_t) -> cudnnDataType_t {
    if element == CUDNN_DATA_DOUBLE { element } else { CUDNN_DATA_FLOAT }
}

/// An array on the host that is not null. Other arguments give its length.
#[derive(Clone, Copy)]
pub struct Array<P>(P);

impl<T> Decode<*const T, Library> for Array<*const T> {
    unsafe fn decode(pointer: *const T) -> Result<Self> {
        require(!pointer.is_null()).map(|()| Self(pointer))
    }
}

impl<T> Decode<*mut T, Library> for Array<*mut T> {
    unsafe fn decode(pointer: *mut T) -> Result<Self> {
        require(!pointer.is_null()).map(|()| Self(pointer))
    }
}

pub type Integers = Array<*const i32>;
pub type OutIntegers = Array<*mut i32>;

impl Integers {
    pub fn read(self, length: i32) -> Vec<i64> {
        // SAFETY: `decode` was promised what the function documents.
        (0..length as isize).map(|index| unsafe { self.0.offset(index).read() }.into()).collect()
    }
}

impl<T> Array<*mut T> {
    /// Stores as many values as there is room for.
    pub fn fill(self, room: i32, values: impl IntoIterator<Item = T>) {
        // SAFETY: `decode` was promised what the function documents.
        (0..room as isize).zip(values).for_each(|(index, value)| unsafe { self.0.offset(index).write(value) });
    }
}

impl OutIntegers {
    pub fn write(self, room: i32, values: &[i64]) {
        self.fill(room, values.iter().map(|&value| value as i32));
    }
}

/// Stores a value in each of some outputs.
pub fn write_each<const N: usize>(outputs: [Out<i32>; N], values: &[i64]) {
    outputs.iter().zip(values).for_each(|(output, &value)| output.write(value as i32));
}
