//! cuBLASLt: products with epilogues.

pub mod descriptors;

use std::ffi::c_void;

use descriptors::{INFERRED, Layout, Preference, Product};
use warpline_client::sys;
use warpline_support::arguments;

use crate::gemm::scalar_type;
use crate::handle::{Blas, cublasCreate_v2, cublasDestroy_v2};
use crate::operations::Work;
use crate::pointer::{Pointer, working};
use crate::tuned::Options;
use crate::types::*;
use crate::view::size_after;
use crate::{Result, lacking, require};

pub fn cublasLtCreate(handle: Out<cublasLtHandle_t>) -> Result {
    // SAFETY: both kinds of handle are a word, and the pointer is valid.
    cublasCreate_v2(unsafe { Decode::<_, crate::Library>::decode(handle.as_ptr().cast::<cublasHandle_t>()) }?)
}

pub fn cublasLtDestroy(handle: cublasLtHandle_t) -> Result {
    cublasDestroy_v2(cublasHandle_t(handle.0))
}

impl Layout {
    /// The matrix after an operation, and its size then.
    fn view(self, pointer: Pointer, operation: cublasOperation_t) -> Result<(View, [i64; 2])> {
        let is_indirect = self.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
        let (pointer, size) = (Pointer { is_indirect, ..pointer.of(self.element) }, [self.rows, self.columns]);
        let view = match self.order {
            CUBLASLT_ORDER_COL => View::general(pointer, size, self.pitch)?,
            CUBLASLT_ORDER_ROW => View::operand(pointer, CUBLAS_OP_T, size, self.pitch)?,
            order => return Err(lacking(format_args!("{order:?}"))),
        };
        let view = view.every(if is_indirect { 0 } else { self.stride }).after(operation)?;
        Ok((view, size_after(operation, size)))
    }
}

fn is_fp8(element: cudaDataType) -> bool {
    matches!(element, CUDA_R_8F_E4M3 | CUDA_R_8F_E5M2)
}

/// The views of A, B, C and D, and the sizes m, n and k, if they make a product that we have.
fn describe(product: &Product, layouts: [Layout; 4], pointers: [Pointer; 4]) -> Result<([View; 4], [i64; 3])> {
    let modes = [product.a_mode, product.b_mode, product.c_mode, product.d_mode];
    if let Some(mode) = modes.into_iter().find(|&mode| mode != CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F) {
        return Err(lacking(format_args!("{mode:?}")));
    }
    let operations = [product.on_a, product.on_b, product.on_c, CUBLAS_OP_N];
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| layouts[index].view(pointers[index], operations[index]));
    let ((a, [m, k]), (b, [depth, n]), (c, c_size), (d, d_size)) = (a?, b?, c?, d?);
    require(
        depth == k
            && c_size == [m, n]
            && d_size == [m, n]
            && layouts.iter().all(|layout| layout.batch == layouts[0].batch),
    )?;
    let fits = if is_fp8(a.element) && is_fp8(b.element) {
        let is_wide = matches!(c.element, CUDA_R_16F | CUDA_R_16BF | CUDA_R_32F);
        product.scalar == CUDA_R_32F && is_wide && (d.element == c.element || is_fp8(d.element))
    } else {
        scalar_type(product.compute, [a.element, b.element, c.element])? == product.scalar && c.element == d.element
    };
    match product.epilogue {
        _ if !fits => Err(CUBLAS_STATUS_NOT_SUPPORTED),
        _ if product.pointer_mode.0 > CUBLASLT_POINTER_MODE_DEVICE.0 => {
            Err(lacking(format_args!("{:?}", product.pointer_mode)))
        }
        CUBLASLT_EPILOGUE_RELU_AUX
        | CUBLASLT_EPILOGUE_RELU_AUX_BIAS
        | CUBLASLT_EPILOGUE_DRELU
        | CUBLASLT_EPILOGUE_DRELU_BGRAD => Err(lacking(format_args!("{:?}", product.epilogue))),
        epilogue => require(epilogue.name().is_some()).map(|()| ([a, b, c, d], [m, n, k])),
    }
}

/// No algorithm needs a workspace.
pub fn cublasLtMatmulAlgoGetHeuristic(
    _: cublasLtHandle_t,
    product: Product,
    a: Layout,
    b: Layout,
    c: Layout,
    d: Layout,
    _: Preference,
    room: i32,
    results: Out<cublasLtMatmulHeuristicResult_t>,
    count: Out<i32>,
) -> Result {
    count.write(0);
    require(room > 0)?;
    let batch = d.batch.into();
    let ([a, b, c, d], [m, n, k]) = describe(&product, [a, b, c, d], [Pointer::new(0, INFERRED); 4])?;
    let work = Work { blas: Blas::new(CUstream(0), CUBLAS_POINTER_MODE_HOST)?, ty: working(product.scalar), batch };
    let algorithms = work.algorithms(Job { a, b, c, k, ..Job::sized([m, n]) }, d)?;
    for (index, &algorithm) in algorithms.iter().enumerate().take(room as usize) {
        let mut result = cublasLtMatmulHeuristicResult_t { wavesCount: 1.0, ..Default::default() };
        result.algo.data[0] = algorithm;
        // SAFETY: the program has room for so many.
        unsafe { results.as_ptr().add(index).write(result) };
    }
    count.write(room.min(algorithms.len() as i32));
    Ok(())
}

/// The handle may be cuBLAS's, and holds nothing that this needs.
pub fn cublasLtMatmul(
    handle: cublasLtHandle_t,
    product: Product,
    alpha: Pointer,
    a: Pointer,
    a_layout: Layout,
    b: Pointer,
    b_layout: Layout,
    beta: Pointer,
    c: Pointer,
    c_layout: Layout,
    d: Pointer,
    d_layout: Layout,
    algorithm: *const cublasLtMatmulAlgo_t,
    _: *mut c_void,
    _: usize,
    stream: CUstream,
) -> Result {
    if handle.0 == 0 {
        return Err(CUBLAS_STATUS_NOT_INITIALIZED);
    }
    let ([a, b, c, d], [m, n, k]) = describe(&product, [a_layout, b_layout, c_layout, d_layout], [a, b, c, d])?;
    let blas = Blas::new(stream, cublasPointerMode_t(product.pointer_mode.0))?;
    let work = Work { blas, ty: working(product.scalar), batch: 1 }.times(d_layout.batch.into())?;
    let (alpha, beta) = (blas.scalar(alpha.of(product.scalar))?, blas.scalar(beta.of(product.scalar))?);
    let scales = [product.a_scale, product.b_scale, product.c_scale, product.d_scale];
    let pointer = |address, element, usual| Pointer::new(address, if element == INFERRED { usual } else { element });
    let usual_bias = if is_fp8(a.element) && c.element != CUDA_R_16F { CUDA_R_16BF } else { c.element };
    let bias = View::strided(pointer(product.bias, product.bias_element, usual_bias), [1, 0, product.bias_stride]);
    if scales == [0; 4] && product.largest == 0 {
        // SAFETY: the program vouches for its pointer.
        let algorithm = unsafe { algorithm.as_ref() }.map_or(0, |algorithm| algorithm.data[0]);
        let options = Options { epilogue: Some((product.epilogue, bias)), algorithm };
        if work.multiply_tuned(Job { a, b, c, alpha, beta, k, ..Job::sized([m, n]) }, d, options)? {
            return Ok(());
        }
        let is_in_place = beta.is_zero() || c.address == d.address && c.strides == d.strides;
        if product.epilogue == CUBLASLT_EPILOGUE_DEFAULT && is_in_place {
            return work.multiply(d, [m, n, k], alpha, [a, b], beta);
        }
    }

    let auxiliary = pointer(product.auxiliary, product.auxiliary_element, c.element);
    let auxiliary = View::strided(auxiliary, [1, product.auxiliary_pitch, product.auxiliary_stride]);
    // Native code adds one matrix, which can be the bias.
    let added = match product.epilogue {
        _ if scales != [0; 4] || product.largest != 0 => None,
        CUBLASLT_EPILOGUE_DEFAULT => Some((beta, c)),
        CUBLASLT_EPILOGUE_BIAS if beta.is_zero() => Some((Scalar::ONE, bias)),
        _ => None,
    };
    if let Some((beta, c)) = added
        && work.multiply_natively(Job { a, b, c, alpha, beta, k, ..Job::sized([m, n]) }, d)?
    {
        return Ok(());
    }
    let scales =
        scales.map(|address| if address == 0 { Scalar::ONE } else { Pointer::new(address, CUDA_R_32F).on_device() });
    let (stages, largest) = (product.epilogue.0, product.largest);
    let epilogue =
        Epilogue { d: d.sealed(), bias: bias.sealed(), auxiliary: auxiliary.sealed(), scales, largest, stages };

    let sums = work.temporary([m, n])?;
    work.multiply(sums.view, [m, n, k], Scalar::ONE, [a, b], Scalar::ZERO)?;
    let job = work.sealed(Job { a: sums.view, c, alpha, beta, ..Job::sized([m, n]) });
    // SAFETY: the program vouches for its stream, and these are the kernel's parameters.
    unsafe {
        if largest != 0 {
            sys::cuMemsetD32Async(largest, 0, 1, stream)?;
        }
        work.launch("finish", work.shape([m, n]), arguments![job, epilogue])?;
    }
    let (summed, [rows, columns]) = match product.epilogue {
        CUBLASLT_EPILOGUE_BGRADA => (a, [m, k]),
        CUBLASLT_EPILOGUE_BGRADB => (b.transposed(), [n, k]),
        CUBLASLT_EPILOGUE_DGELU_BGRAD => (d, [m, n]),
        _ => return Ok(()),
    };
    work.multiply(bias, [rows, 1, columns], Scalar::ONE, [summed, View::ones(false)], Scalar::ZERO)
}
