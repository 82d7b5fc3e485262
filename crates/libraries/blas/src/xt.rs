//! cuBLASXt: level 3 on matrices that may be in the host's memory. They are copied whole to the first of its devices.

use warpline_client::Device;
use warpline_support::{Buffer, Handles, activate, on_device};

use crate::handle::Blas;
use crate::pointer::{Pointer, bytes};
use crate::transfers::copy_matrix;
use crate::types::*;
use crate::view::size_after;
use crate::{Library, Result, gemm, level3, require};

type Operation = cublasOperation_t;
type Half = cublasFillMode_t;
type Side = cublasSideMode_t;

static HANDLES: Handles<Xt> = Handles::empty();

#[derive(Clone, Copy)]
pub struct Xt {
    device: Option<Device>,
    // These are hints.
    tile: i32,
    pinning: cublasXtPinnedMemMode_t,
}

fn with<T>(handle: cublasXtHandle_t, using: impl FnOnce(&mut Xt) -> T) -> Result<T> {
    HANDLES.with(handle.0, using).ok_or(CUBLAS_STATUS_NOT_INITIALIZED)
}

impl Decode<cublasXtHandle_t, Library> for Xt {
    unsafe fn decode(handle: cublasXtHandle_t) -> Result<Self> {
        with(handle, |xt| *xt)
    }
}

impl Decode<usize, Library> for i64 {
    unsafe fn decode(raw: usize) -> Result<Self> {
        raw.try_into().map_err(|_| CUBLAS_STATUS_INVALID_VALUE)
    }
}

impl Xt {
    /// Runs a routine on copies of matrices with these sizes and pitches, and copies the last one back.
    fn run<const N: usize>(
        self,
        matrices: [(Pointer, [i64; 2], i64); N],
        routine: impl FnOnce(Blas, [Pointer; N]) -> Result,
    ) -> Result {
        let device = self.device.ok_or(CUBLAS_STATUS_NOT_INITIALIZED)?;
        matrices.iter().try_for_each(|&(pointer, size, pitch)| View::general(pointer, size, pitch).map(drop))?;
        on_device(device, || {
            let mut buffers = Vec::new();
            for (pointer, [rows, columns], pitch) in matrices {
                let size = bytes(pointer.element) as i64;
                let buffer = Buffer::new(pitch.saturating_mul(columns).saturating_mul(size) as usize)?;
                copy_matrix(
                    rows,
                    columns,
                    size,
                    pointer,
                    pitch,
                    Pointer { address: buffer.address(), ..pointer },
                    pitch,
                )?;
                buffers.push(buffer);
            }
            let copies =
                std::array::from_fn(|index| Pointer { address: buffers[index].address(), ..matrices[index].0 });
            routine(Blas::new(CUstream(0), CUBLAS_POINTER_MODE_HOST)?, copies)?;
            let (result, [rows, columns], pitch) = matrices[N - 1];
            copy_matrix(rows, columns, bytes(result.element) as i64, copies[N - 1], pitch, result, pitch)
        })?
    }
}

fn square(side: Side, m: i64, n: i64) -> [i64; 2] {
    [if side == CUBLAS_SIDE_LEFT { m } else { n }; 2]
}

pub fn cublasXtCreate(handle: Out<cublasXtHandle_t>) -> Result {
    activate().map_err(|_| CUBLAS_STATUS_NOT_INITIALIZED)?;
    handle.write(cublasXtHandle_t(HANDLES.insert(Xt { device: None, tile: 1024, pinning: CUBLASXT_PINNING_DISABLED })));
    Ok(())
}

pub fn cublasXtDestroy(handle: cublasXtHandle_t) -> Result {
    HANDLES.remove(handle.0).ok_or(CUBLAS_STATUS_NOT_INITIALIZED)
}

pub fn cublasXtDeviceSelect(handle: cublasXtHandle_t, count: i32, devices: *mut i32) -> Result {
    with(handle, |xt| {
        require(count > 0)?;
        // SAFETY: the program has promised so many.
        let (devices, present) = (unsafe { slice(devices, count as usize) }.unwrap_or(&[-1]), 0..Device::count()?);
        require(devices.iter().all(|device| present.contains(device))).map(|()| xt.device = Some(Device(devices[0])))
    })?
}

pub fn cublasXtSetBlockDim(handle: cublasXtHandle_t, tile: i32) -> Result {
    with(handle, |xt| require(tile > 0).map(|()| xt.tile = tile))?
}

pub fn cublasXtGetBlockDim(handle: cublasXtHandle_t, tile: Out<i32>) -> Result {
    with(handle, |xt| tile.write(xt.tile))
}

pub fn cublasXtSetPinningMemMode(handle: cublasXtHandle_t, mode: cublasXtPinnedMemMode_t) -> Result {
    with(handle, |xt| require(mode.name().is_some()).map(|()| xt.pinning = mode))?
}

pub fn cublasXtGetPinningMemMode(handle: cublasXtHandle_t, mode: Out<cublasXtPinnedMemMode_t>) -> Result {
    with(handle, |xt| mode.write(xt.pinning))
}

/// Exported as `cublasXt[SDCZ]gemm`.
pub fn gemm(
    xt: Xt,
    on_a: Operation,
    on_b: Operation,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run(
        [(a, size_after(on_a, [m, k]), lda), (b, size_after(on_b, [k, n]), ldb), (c, [m, n], ldc)],
        |blas, [a, b, c]| gemm::single(blas, on_a, on_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),
    )
}

/// Exported as `cublasXt[SDCZ]symm`.
pub fn symm(
    xt: Xt,
    side: Side,
    half: Half,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run([(a, square(side, m, n), lda), (b, [m, n], ldb), (c, [m, n], ldc)], |blas, [a, b, c]| {
        level3::symm(blas, side, half, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
    })
}

/// Exported as `cublasXt[CZ]hemm`.
pub fn hemm(
    xt: Xt,
    side: Side,
    half: Half,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run([(a, square(side, m, n), lda), (b, [m, n], ldb), (c, [m, n], ldc)], |blas, [a, b, c]| {
        level3::hemm(blas, side, half, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
    })
}

/// Exported as `cublasXt[SDCZ]syrk`.
pub fn syrk(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run([(a, size_after(operation, [n, k]), lda), (c, [n, n], ldc)], |blas, [a, c]| {
        level3::syrk(blas, half, operation, n, k, alpha, a, lda, beta, c, ldc)
    })
}

/// Exported as `cublasXt[CZ]herk`.
pub fn herk(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run([(a, size_after(operation, [n, k]), lda), (c, [n, n], ldc)], |blas, [a, c]| {
        level3::herk(blas, half, operation, n, k, alpha, a, lda, beta, c, ldc)
    })
}

/// Exported as `cublasXt[SDCZ]syr2k`.
pub fn syr2k(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run(
        [(a, size_after(operation, [n, k]), lda), (b, size_after(operation, [n, k]), ldb), (c, [n, n], ldc)],
        |blas, [a, b, c]| level3::syr2k(blas, half, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc),
    )
}

/// Exported as `cublasXt[CZ]her2k`.
pub fn her2k(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run(
        [(a, size_after(operation, [n, k]), lda), (b, size_after(operation, [n, k]), ldb), (c, [n, n], ldc)],
        |blas, [a, b, c]| level3::her2k(blas, half, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc),
    )
}

/// Exported as `cublasXt[SDCZ]syrkx`.
pub fn syrkx(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run(
        [(a, size_after(operation, [n, k]), lda), (b, size_after(operation, [n, k]), ldb), (c, [n, n], ldc)],
        |blas, [a, b, c]| level3::syrkx(blas, half, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc),
    )
}

/// Exported as `cublasXt[CZ]herkx`.
pub fn herkx(
    xt: Xt,
    half: Half,
    operation: Operation,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run(
        [(a, size_after(operation, [n, k]), lda), (b, size_after(operation, [n, k]), ldb), (c, [n, n], ldc)],
        |blas, [a, b, c]| level3::herkx(blas, half, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc),
    )
}

/// Exported as `cublasXt[SDCZ]trsm`.
pub fn trsm(
    xt: Xt,
    side: Side,
    half: Half,
    operation: Operation,
    diagonal: cublasDiagType_t,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
) -> Result {
    xt.run([(a, square(side, m, n), lda), (b, [m, n], ldb)], |blas, [a, b]| {
        level3::trsm(blas, side, half, operation, diagonal, m, n, alpha, a, lda, b, ldb)
    })
}

/// Exported as `cublasXt[SDCZ]trmm`.
pub fn trmm(
    xt: Xt,
    side: Side,
    half: Half,
    operation: Operation,
    diagonal: cublasDiagType_t,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    xt.run([(a, square(side, m, n), lda), (b, [m, n], ldb), (c, [m, n], ldc)], |blas, [a, b, c]| {
        level3::trmm(blas, side, half, operation, diagonal, m, n, alpha, a, lda, b, ldb, c, ldc)
    })
}
