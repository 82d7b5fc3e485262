//! The compiler driver: nvcc's command line in, Clang jobs out. Internal to Warpline. It knows nothing of devices.
//!
//! A `.cu` file is preprocessed once for the host and once for each architecture, and [`dialect`] turns what only
//! nvcc accepts into what Clang does. The device sides become PTX while the host side becomes LLVM IR, which is given
//! the fat binary and then compiled.

mod architecture;

mod clang;
mod device;
mod device_ir;
mod device_link;
pub mod dialect;
mod directives;
mod flags;
mod frame;
mod host;
mod link;
mod managed;
pub mod nvvm;
mod options;
mod pipeline;
mod session;
mod toolkit;

use std::path::Path;

use anyhow::Context;

pub use architecture::Architecture;
pub use options::Options;
pub use pipeline::version;
pub use session::Failed;
pub use toolkit::Toolkit;

use session::Session;

/// The CUDA release whose compiler this one stands in for: major, minor and build.
const CUDA_VERSION: [u32; 3] = [13, 0, 88];

/// Does what nvcc would with these options. Warnings go to standard error; errors in the sources are [`Failed`].
pub fn run(toolkit: &Toolkit, options: &Options) -> anyhow::Result<()> {
    pipeline::run(&Session::new(toolkit, options, &|text| eprint!("{text}"))?)
}

/// Compiles the device side of one file for the first architecture, and returns the PTX. `warn` gets the warnings.
pub fn compile_to_ptx(
    toolkit: &Toolkit,
    options: &Options,
    source: &Path,
    warn: &(dyn Fn(&str) + Sync),
) -> anyhow::Result<String> {
    let session = Session::new(toolkit, options, warn)?;
    Ok(device::compile(&session.unit(0, source), &options.architectures()[..1], true)?.remove(0).text)
}

/// Checks the outline of a file of PTX, and writes it as an image that drivers load.
pub fn pass_through(toolkit: &Toolkit, input: &Path, output: &Path) -> anyhow::Result<()> {
    let options = Options::parse(&[])?;
    let session = Session::new(toolkit, &options, &|_| {})?;
    let module = warpline_ptx::Module::from_bytes(session.read(input)?).with_context(|| input.display().to_string())?;
    session.write(output, [module.text(), "\0"].concat())
}
