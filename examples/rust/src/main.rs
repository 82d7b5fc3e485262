//! Compiles a kernel with NVRTC, runs it, and sums its results with cuBLAS, all through `cudarc`.
//!
//!     warpline run -- cargo run

use std::error::Error;

use cudarc::cublas::{Asum, AsumConfig, CudaBlas};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const SOURCE: &str = r#"
extern "C" __global__ void square(double* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= x[i];
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let kernel = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?.load_function("square")?;

    let n = 1000;
    let mut x = stream.clone_htod(&(1..=n).map(f64::from).collect::<Vec<_>>())?;
    // SAFETY: these are the kernel's parameters, and it stays within `n` elements.
    unsafe { stream.launch_builder(&kernel).arg(&mut x).arg(&n).launch(LaunchConfig::for_num_elems(n as u32)) }?;

    let mut sum = 0.0;
    // SAFETY: the vector has `n` elements.
    unsafe { CudaBlas::new(stream)?.asum(AsumConfig { n, incx: 1 }, &x, &mut sum) }?;
    println!("the first {n} squares sum to {sum}");
    Ok(())
}
