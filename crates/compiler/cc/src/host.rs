//! The host side: CUDA C++ to an object file that carries the device code.
//!
//! It stops at LLVM IR halfway. That lets the front end run while the device side still compiles, and lets us change
//! what Clang has no flags for.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use crate::clang::{self, Side};
use crate::session::{Session, Unit};
use crate::{device, device_link, managed};

/// Compiles both sides of a CUDA source.
pub fn compile(unit: &Unit, object: &Path) -> Result<()> {
    let session = unit.session;
    let (ir, images) = std::thread::scope(|scope| {
        let images = scope.spawn(|| device::compile(unit, &session.options.architectures(), false));
        (front_end(unit), images.join().expect("the device side does not panic"))
    });
    let ir = managed::redirect_in_host(ir?)?;
    assemble(session, &complete(unit, &ir, &device::fatbin(&images?)), &unit.scratch("ll"), object, &[])
}

fn front_end(unit: &Unit) -> Result<String> {
    let (input, _) = unit.prepare(Side::Host, true)?;
    let output = unit.scratch("host.ll");
    // Clang registers kernels only when it is given device code. An empty file stands in until ours is ready.
    let placeholder = unit.scratch("empty.fatbin");
    unit.session.write(&placeholder, "")?;
    let mut command = unit.compiler(Side::Host, &input, &output);
    command.args(["-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"]);
    unit.compile(command.arg(placeholder), &input, &output)
}

/// Writes LLVM IR to `file` and compiles it.
pub fn assemble(session: &Session, ir: &str, file: &Path, object: &Path, flags: &[&str]) -> Result<()> {
    session.write(file, ir)?;
    session.run(clang::command(session, Side::Host, false).args(flags).args(["-c", "-x", "ir"]).args([
        file,
        Path::new("-o"),
        object,
    ]))
}

/// An array of bytes in LLVM IR, with its type.
pub fn byte_array(bytes: &[u8]) -> String {
    let mut text = format!("[{} x i8] c\"", bytes.len());
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => write!(text, "\\{byte:02X}").expect("a string grows"),
        }
    }
    text + "\""
}

fn complete(unit: &Unit, ir: &str, fatbin: &[u8]) -> String {
    let mut text = String::with_capacity(ir.len() + 2 * fatbin.len());
    for line in ir.split_inclusive('\n') {
        if !line.starts_with('@') {
            text += line;
        } else if let Some((name, section)) = fatbin_definition(line) {
            text += &format!("{name} = private constant {}, section {section}", byte_array(fatbin));
        } else {
            // Register before the constructors of global objects run, as they may launch kernels.
            text += &line.replace("i32 65535, ptr @__cuda_module_ctor,", "i32 65533, ptr @__cuda_module_ctor,");
        }
    }
    // Clang names a module after its file alone, but one file can be compiled twice into one program.
    if let Some(name) = device_link::module_name(&text) {
        let (name, unique) = (name.to_owned(), unit.identity());
        for prefix in [device_link::REGISTER, "__fatbinwrap"] {
            text = text.replace(&format!("@{prefix}{name}"), &format!("@{prefix}__nv_{unique}"));
        }
    }
    if cfg!(windows) {
        return text;
    }
    // Tells the runtime where the drivers are, in a program that was linked without a run path.
    let libraries = [unit.session.toolkit.libraries().as_os_str().as_encoded_bytes(), b"\0"].concat();
    text + &format!("@__warpline_lib64 = weak hidden constant {}\n", byte_array(&libraries))
}

/// If the line defines the fat binary: its name, and what follows `section`.
fn fatbin_definition(line: &str) -> Option<(&str, &str)> {
    let (definition, section) = line.rsplit_once(", section ")?;
    let (name, _) = definition.split_once(" = private constant [0 x i8]")?;
    (section.starts_with("\".nv_fatbin\"") || section.starts_with("\"__nv_relfatbin\"")).then_some((name, section))
}
