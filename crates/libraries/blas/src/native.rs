//! Hands dense products to native code, on the CPU device.

use warpline_dense::{Batch, Matrix, Product, Scalars};
use warpline_support::is_allocated;

use crate::Result;
use crate::operations::Work;
use crate::pointer::{Pointer, bytes};
use crate::types::*;

#[derive(Clone, Copy)]
struct Pair([Scalar; 2]);

impl Scalars for Pair {
    unsafe fn read(&self) -> [[f64; 2]; 2] {
        self.0.map(|scalar| {
            let pointer = Pointer::new(scalar.address, scalar.element);
            // SAFETY: the caller's promise.
            let [x, y] = if scalar.address == 0 { scalar.value } else { unsafe { pointer.read() } };
            [x, if scalar.is_conjugate == 0 { y } else { -y }]
        })
    }
}

impl Work {
    /// Queues D = alpha A B + beta C, and says whether it has. Kernels do the rest, and can report a bad pointer.
    pub fn multiply_natively(self, job: Job, d: View) -> Result<bool> {
        let Job { a, b, m, n, k, alpha, beta, .. } = job;
        let views = [a, b, if beta.is_zero() { d } else { job.c }, d];
        let is_dense = |view: &View| View { is_conjugate: 0, ..*view }.is_dense(view.element);
        let is_readable = |scalar: &Scalar| scalar.address == 0 || is_allocated(scalar.address, bytes(scalar.element));
        if self.blas.workers == 0 || !views.iter().all(is_dense) || ![alpha, beta].iter().all(is_readable) {
            return Ok(false);
        }
        // A negative stride becomes one that no allocation has room for.
        let [a, b, c, d] = views.map(|view| Matrix {
            address: view.address_of([0; 3]),
            strides: [view.strides[0] as usize, view.strides[1] as usize],
            element: view.element,
            is_conjugate: view.is_conjugate != 0,
        });
        let batch = Batch {
            first: Product { a, b, c, d, sizes: [m, n, k].map(|size| size as usize) },
            count: self.batch as usize,
            distances: views.map(|view| view.strides[2] as usize),
            scalars: Pair([alpha, beta]),
            ty: self.ty,
        };
        // SAFETY: the scalars have been checked, and the program vouches for its stream.
        Ok(unsafe { batch.launch(self.blas.workers, self.blas.stream) }?)
    }
}
