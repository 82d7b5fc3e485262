//! NVVM IR, which is LLVM's IR as NVIDIA's libnvvm takes it, to PTX.

mod upgrade;

use std::path::PathBuf;

use anyhow::{Result, anyhow};

pub use upgrade::{WrongVersion, upgrade};

use crate::session::{Session, Unit};
use crate::{Options, Toolkit, device, directives, frame};

/// The version of the IR that we take, then that of its debugging metadata.
pub const IR_VERSION: [i32; 4] = [2, 0, 3, 2];

/// Bare, and in a wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// A module of NVVM IR, as text or bitcode.
pub struct IrModule {
    name: String,
    source: Vec<u8>,
    is_lazy: bool,
    /// Today's bitcode for it, once it has been verified, and whether that flushes subnormals.
    verified: Option<(Vec<u8>, bool)>,
}

impl IrModule {
    /// Of a lazy module, only what the others need is compiled.
    pub fn new(name: &str, source: &[u8], is_lazy: bool) -> Self {
        Self { name: name.into(), source: source.into(), is_lazy, verified: None }
    }

    /// Whether it was added as a library.
    pub fn is_lazy(&self) -> bool {
        self.is_lazy
    }

    fn is_bitcode(&self) -> bool {
        BITCODE_MAGIC.iter().any(|magic| self.source.starts_with(magic))
    }

    /// Its bitcode. A library's is taken as it is, so that what is not needed is never read.
    fn bitcode(&mut self, unit: &Unit) -> Result<&[u8]> {
        if self.is_lazy && self.is_bitcode() {
            return Ok(&self.source);
        }
        let flushes = unit.session.options.maths.flush_to_zero == Some(true);
        let bitcode = match self.verified.take().filter(|(_, flushed)| *flushed == flushes) {
            Some((bitcode, _)) => bitcode,
            None => self.assemble(unit, flushes)?,
        };
        Ok(&self.verified.insert((bitcode, flushes)).0)
    }

    fn assemble(&self, unit: &Unit, flushes: bool) -> Result<Vec<u8>> {
        let (session, input, output) = (unit.session, unit.scratch("in"), unit.scratch("out"));
        let convert = |contents: &[u8], form| {
            session.write(&input, contents)?;
            let mut command = device::ir_compiler(unit, session.options.architectures()[0]);
            command.args([form, "-emit-llvm", "-fverify-intermediate-code", "-Xclang", "-disable-llvm-passes"]);
            let named = |error| anyhow!(format!("{error:#}").replace(&*input.to_string_lossy(), &self.name));
            session.run(command.args(["-x", "ir"]).arg(&input).arg("-o").arg(&output)).map_err(named)?;
            session.read(&output)
        };
        let text = if self.is_bitcode() { &convert(&self.source, "-S")? } else { &self.source };
        let upgraded = upgrade(String::from_utf8_lossy(text).trim_end_matches('\0'), flushes);
        convert(upgraded.map_err(|error| error.context(self.name.clone()))?.as_bytes(), "-c")
    }
}

/// Gives the bitcode of each module a file.
fn write_bitcode(session: &Session, modules: &mut [IrModule]) -> Result<Vec<PathBuf>> {
    let write = |(position, module): (usize, &mut IrModule)| {
        let unit = session.unit(position, "module".as_ref());
        session.write(&unit.scratch("bc"), module.bitcode(&unit)?).map(|()| unit.scratch("bc"))
    };
    modules.iter_mut().enumerate().map(write).collect()
}

/// Checks that each module is well formed.
pub fn verify(toolkit: &Toolkit, options: &Options, modules: &mut [IrModule]) -> Result<()> {
    write_bitcode(&Session::new(toolkit, options, &|_| {})?, modules).map(drop)
}

/// Links modules with the device maths, and compiles them for the first architecture. At least one is not lazy.
pub fn compile(toolkit: &Toolkit, options: &Options, modules: &mut [IrModule]) -> Result<String> {
    let session = Session::new(toolkit, options, &|_| {})?;
    modules.sort_by_key(IrModule::is_lazy);
    let files = write_bitcode(&session, modules)?;
    let (whole, lazy) = files.split_at(modules.partition_point(|module| !module.is_lazy));

    let unit = session.unit(0, "module".as_ref());
    let mut command = device::ir_compiler(&unit, options.architectures()[0]);
    device::code_flags(&unit, &mut command).args(device::tuning(&[]));
    if options.maths.flush_to_zero == Some(true) {
        command.args(["-Xclang", "-fdenormal-fp-math-f32=preserve-sign", "-mllvm", "-nvvm-reflect-add=__CUDA_FTZ=1"]);
    }
    if options.maths.precise_division == Some(false) {
        // Unlike nvcc's, libnvvm's imprecise division is the fastest kind.
        command.args(["-mllvm", "-nvptx-prec-divf32=0"]);
    }
    for file in whole.iter().skip(1) {
        command.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]).arg(file);
    }
    // Our maths comes first, so that results do not depend on whose libdevice a program found. Libraries may need it too.
    device::with_maths(&unit, &mut command);
    for file in lazy {
        device::with_maths(&unit, command.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(file));
    }
    let output = unit.scratch("ptx");
    session.run(command.args(["-S", "-x", "ir"]).args(whole.first()).arg("-o").arg(&output))?;
    let ptx = frame::address_locally(&session.read_text(&output)?);
    Ok(directives::add(&ptx, &Default::default(), options.max_registers))
}
