//! cuBLASLt's descriptors. A program may keep one in its own memory, so each is plain data that fits there.

use std::ffi::c_void;

use crate::types::*;
use crate::{Result, lacking, require};

/// What the opaque struct behind a descriptor holds.
pub trait Opaque: Default {
    type Contents: Fields;
}

/// Values that a program sets and gets by number.
pub trait Fields: Copy {
    type Attribute: std::fmt::Debug + Copy;

    /// Where an attribute is, and its size.
    fn field(attribute: Self::Attribute) -> Option<(usize, usize)>;
}

macro_rules! descriptor {
    ($name:ident in $opaque:ident by $attribute:ident { $($constant:ident => $field:ident: $ty:ty,)* }) => {
        #[derive(Clone, Copy, Default)]
        #[allow(dead_code, reason = "hints are only kept for the program to read back")]
        pub struct $name { $(pub $field: $ty),* }

        const _: () = assert!(size_of::<$name>() <= size_of::<$opaque>());

        impl Opaque for $opaque {
            type Contents = $name;
        }

        impl Fields for $name {
            type Attribute = $attribute;

            fn field(attribute: $attribute) -> Option<(usize, usize)> {
                match attribute {
                    $($constant => Some((std::mem::offset_of!(Self, $field), size_of::<$ty>())),)*
                    _ => None,
                }
            }
        }

        impl Decode<*mut $opaque, crate::Library> for $name {
            unsafe fn decode(descriptor: *mut $opaque) -> Result<Self> {
                // SAFETY: the program passes a descriptor that it has initialised.
                unsafe { descriptor.cast::<Self>().as_ref() }.copied().ok_or(CUBLAS_STATUS_INVALID_VALUE)
            }
        }
    };
}

descriptor!(Layout in cublasLtMatrixLayoutOpaque_t by cublasLtMatrixLayoutAttribute_t {
    CUBLASLT_MATRIX_LAYOUT_TYPE => element: cudaDataType,
    CUBLASLT_MATRIX_LAYOUT_ORDER => order: cublasLtOrder_t,
    CUBLASLT_MATRIX_LAYOUT_ROWS => rows: i64,
    CUBLASLT_MATRIX_LAYOUT_COLS => columns: i64,
    CUBLASLT_MATRIX_LAYOUT_LD => pitch: i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT => batch: i32,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET => stride: i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE => batch_mode: cublasLtBatchMode_t,
});

descriptor!(Product in cublasLtMatmulDescOpaque_t by cublasLtMatmulDescAttributes_t {
    CUBLASLT_MATMUL_DESC_COMPUTE_TYPE => compute: cublasComputeType_t,
    CUBLASLT_MATMUL_DESC_SCALE_TYPE => scalar: cudaDataType,
    CUBLASLT_MATMUL_DESC_POINTER_MODE => pointer_mode: cublasLtPointerMode_t,
    CUBLASLT_MATMUL_DESC_TRANSA => on_a: cublasOperation_t,
    CUBLASLT_MATMUL_DESC_TRANSB => on_b: cublasOperation_t,
    CUBLASLT_MATMUL_DESC_TRANSC => on_c: cublasOperation_t,
    CUBLASLT_MATMUL_DESC_EPILOGUE => epilogue: cublasLtEpilogue_t,
    CUBLASLT_MATMUL_DESC_BIAS_POINTER => bias: u64,
    CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE => bias_stride: i64,
    CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE => bias_element: cudaDataType,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER => auxiliary: u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD => auxiliary_pitch: i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE => auxiliary_stride: i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE => auxiliary_element: cudaDataType,
    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER => a_scale: u64,
    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER => b_scale: u64,
    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER => c_scale: u64,
    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER => d_scale: u64,
    CUBLASLT_MATMUL_DESC_A_SCALE_MODE => a_mode: cublasLtMatmulMatrixScale_t,
    CUBLASLT_MATMUL_DESC_B_SCALE_MODE => b_mode: cublasLtMatmulMatrixScale_t,
    CUBLASLT_MATMUL_DESC_C_SCALE_MODE => c_mode: cublasLtMatmulMatrixScale_t,
    CUBLASLT_MATMUL_DESC_D_SCALE_MODE => d_mode: cublasLtMatmulMatrixScale_t,
    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER => largest: u64,
    CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET => multiprocessors: i32,
    CUBLASLT_MATMUL_DESC_FAST_ACCUM => fast_sums: u8,
});

descriptor!(Preference in cublasLtMatmulPreferenceOpaque_t by cublasLtMatmulPreferenceAttributes_t {
    CUBLASLT_MATMUL_PREF_SEARCH_MODE => search: u32,
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => workspace: u64,
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK => schemes: u32,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES => a_alignment: u32,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES => b_alignment: u32,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES => c_alignment: u32,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES => d_alignment: u32,
    CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT => waves: f32,
    CUBLASLT_MATMUL_PREF_IMPL_MASK => implementations: u64,
});

/// A type of element that is left to follow from the others.
pub const INFERRED: cudaDataType = cudaDataType(u32::MAX);

fn initialise<D: Opaque>(descriptor: *mut D, size: usize, contents: D::Contents) -> Result {
    require(!descriptor.is_null() && size >= size_of::<D>())?;
    // SAFETY: the program vouches for the room, and the contents fit.
    unsafe { descriptor.cast::<D::Contents>().write(contents) };
    Ok(())
}

fn create<D: Opaque>(descriptor: Out<*mut D>, initialise: impl FnOnce(*mut D, usize) -> Result) -> Result {
    let mut room = Box::<D>::default();
    initialise(&raw mut *room, size_of::<D>()).map(|()| descriptor.write(Box::into_raw(room)))
}

pub fn cublasLtMatrixLayoutInit_internal(
    layout: cublasLtMatrixLayout_t,
    size: usize,
    element: cudaDataType,
    rows: u64,
    columns: u64,
    pitch: i64,
) -> Result {
    initialise(
        layout,
        size,
        Layout { element, rows: rows as i64, columns: columns as i64, pitch, batch: 1, ..Layout::default() },
    )
}

pub fn cublasLtMatrixLayoutCreate(
    layout: Out<cublasLtMatrixLayout_t>,
    element: cudaDataType,
    rows: u64,
    columns: u64,
    pitch: i64,
) -> Result {
    create(layout, |layout, size| cublasLtMatrixLayoutInit_internal(layout, size, element, rows, columns, pitch))
}

pub fn cublasLtMatmulDescInit_internal(
    product: cublasLtMatmulDesc_t,
    size: usize,
    compute: cublasComputeType_t,
    scalar: cudaDataType,
) -> Result {
    let (epilogue, [bias_element, auxiliary_element]) = (CUBLASLT_EPILOGUE_DEFAULT, [INFERRED; 2]);
    initialise(
        product,
        size,
        Product { compute, scalar, epilogue, bias_element, auxiliary_element, ..Product::default() },
    )
}

pub fn cublasLtMatmulDescCreate(
    product: Out<cublasLtMatmulDesc_t>,
    compute: cublasComputeType_t,
    scalar: cudaDataType,
) -> Result {
    create(product, |product, size| cublasLtMatmulDescInit_internal(product, size, compute, scalar))
}

pub fn cublasLtMatmulPreferenceInit_internal(preference: cublasLtMatmulPreference_t, size: usize) -> Result {
    let ([a_alignment, b_alignment, c_alignment, d_alignment], schemes) = ([256; 4], CUBLASLT_REDUCTION_SCHEME_MASK.0);
    initialise(
        preference,
        size,
        Preference {
            a_alignment,
            b_alignment,
            c_alignment,
            d_alignment,
            schemes,
            implementations: u64::MAX,
            ..Preference::default()
        },
    )
}

pub fn cublasLtMatmulPreferenceCreate(preference: Out<cublasLtMatmulPreference_t>) -> Result {
    create(preference, cublasLtMatmulPreferenceInit_internal)
}

/// Exported as `cublasLtMatrixLayoutDestroy`, `cublasLtMatmulDescDestroy` and `cublasLtMatmulPreferenceDestroy`.
pub fn destroy<D: Opaque>(descriptor: *mut D) -> Result {
    if !descriptor.is_null() {
        // SAFETY: the program gives back, once, what `create` gave it.
        drop(unsafe { Box::from_raw(descriptor) });
    }
    Ok(())
}

fn field<D: Opaque>(descriptor: *mut D, attribute: <D::Contents as Fields>::Attribute) -> Result<(*mut u8, usize)> {
    require(!descriptor.is_null())?;
    let (offset, size) =
        D::Contents::field(attribute).ok_or_else(|| lacking(format_args!("attribute {attribute:?}")))?;
    Ok((descriptor.cast::<u8>().wrapping_add(offset), size))
}

/// Exported as `cublasLtMatrixLayoutSetAttribute` and `cublasLtMatmulDescSetAttribute`.
/// Exported as `cublasLtMatmulPreferenceSetAttribute`.
pub fn set<D: Opaque>(
    descriptor: *mut D,
    attribute: <D::Contents as Fields>::Attribute,
    value: *const c_void,
    size: usize,
) -> Result {
    let (place, expected) = field(descriptor, attribute)?;
    require(!value.is_null() && size == expected)?;
    // SAFETY: the program vouches for both pointers, and any bits are a value of any field.
    unsafe { place.copy_from(value.cast(), size) };
    Ok(())
}

/// Exported as `cublasLtMatrixLayoutGetAttribute` and `cublasLtMatmulDescGetAttribute`.
/// Exported as `cublasLtMatmulPreferenceGetAttribute`.
pub fn get<D: Opaque>(
    descriptor: *mut D,
    attribute: <D::Contents as Fields>::Attribute,
    value: *mut c_void,
    size: usize,
    written: Option<Out<usize>>,
) -> Result {
    let (place, expected) = field(descriptor, attribute)?;
    require(if size == 0 { written.is_some() } else { !value.is_null() && size == expected })?;
    // SAFETY: the program vouches for both pointers.
    unsafe { value.cast::<u8>().copy_from(place, size) };
    written.inspect(|written| written.write(expected));
    Ok(())
}
