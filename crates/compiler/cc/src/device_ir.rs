//! Changes to the device side's LLVM IR, on its way to PTX, that Clang has no flags for.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// The widest access of a GPU, and the longest copy that is worth making of them in line.
const VECTOR_BYTES: u64 = 16;
const MAX_COPY_BYTES: u64 = 64;

/// How many of a thread's arrays are left in local memory.
pub fn local_arrays(ir: &str) -> usize {
    ir.matches(" = alloca [").count()
}

/// Aligns those for the widest access. Programs read them as vectors, which nvcc's layout of a frame lets them do.
pub fn align_local_arrays(ir: &str) -> String {
    static ALIGNMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r", align [1248]\b").expect("a valid pattern"));
    let aligned = |line| if local_arrays(line) > 0 { ALIGNMENT.replace(line, ", align 16") } else { line.into() };
    ir.split_inclusive('\n').map(aligned).collect()
}

/// Whether a line loads a byte on Clang's promise that it is 0 or 1.
pub fn loads_bool(line: &str) -> bool {
    line.contains(" = load i8, ") && line.contains(", !range !")
}

/// Makes every byte but 0 a true `bool`, as nvcc's conditions do, in IR that is not yet optimised.
pub fn test_whole_bools(ir: &str) -> String {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*), !range !\d+(.*\n.* = )trunc (?:nuw )?i8 (\S+) to i1").expect("a valid pattern")
    });
    let (mut text, mut lines) = (String::with_capacity(ir.len()), ir.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        if loads_bool(line) {
            text += &PAIR.replace(&[line, lines.next().unwrap_or_default()].concat(), "$1${2}icmp ne i8 $3, 0");
        } else {
            text += line;
        }
    }
    text
}

/// Turns copies of aligned structures, such as `float4`, into 16-byte accesses. LLVM would move eight at a time.
pub fn widen_copies(ir: &str) -> String {
    let mut text = String::with_capacity(ir.len());
    for (number, line) in ir.split_inclusive('\n').enumerate() {
        text += widened(line, number).as_deref().unwrap_or(line);
    }
    text
}

fn widened(line: &str, number: usize) -> Option<String> {
    static COPY: LazyLock<Regex> = LazyLock::new(|| {
        let pointer =
            r"(ptr(?: addrspace\(\d\))?)[a-z ]* align (\d+)(?: dereferenceable\(\d+\))? (%\S+|@\S+|[a-z].*\))";
        Regex::new(&format!(r"^\S+\({pointer}, {pointer}, i(?:32|64) (\d+), i1 false\)")).expect("a valid pattern")
    });
    let (_, call) = line.split_once(" call void @llvm.mem").filter(|(_, call)| !call.starts_with("set"))?;
    let (_, [to_type, to_align, to, from_type, from_align, from, bytes]) = COPY.captures(call)?.extract();
    let sizes = [to_align, from_align, bytes].map(|size| size.parse::<u64>().unwrap_or(1));
    if sizes.iter().any(|size| size % VECTOR_BYTES != 0) || sizes[2] > MAX_COPY_BYTES {
        return None;
    }
    let location = line.split(", ").find(|part| part.starts_with("!dbg ")).map(|part| format!(", {}", part.trim_end()));
    let (vector, location) = (format!("<{} x i32>", sizes[2] / 4), location.unwrap_or_default());
    let mut text = format!("  %copy.{number} = load {vector}, {from_type} {from}, align {VECTOR_BYTES}{location}\n");
    writeln!(text, "  store {vector} %copy.{number}, {to_type} {to}, align {VECTOR_BYTES}{location}").ok()?;
    Some(text)
}

/// Sends built-ins such as `__builtin_expf`, which PTX has no instruction for, to the device maths. It borrows if
/// there are none.
pub fn call_device_maths(ir: &str) -> Cow<'_, str> {
    static INTRINSIC: LazyLock<Regex> = LazyLock::new(|| {
        let names = "exp|exp2|exp10|log|log2|log10|pow|a?sin|a?cos|a?tan|atan2|sinh|cosh|tanh";
        Regex::new(&format!(r"^({names})\.f(32|64)\(")).expect("a valid pattern")
    });
    const PREFIX: &str = "@llvm.";
    if !ir.split(PREFIX).skip(1).any(|rest| INTRINSIC.is_match(rest.lines().next().unwrap_or_default())) {
        return ir.into();
    }
    let routine = |found: &Captures| format!("@__nv_{}{}(", &found[1], if &found[2] == "32" { "f" } else { "" });
    let mut text = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        match line.split_once(PREFIX).and_then(|(head, rest)| Some((head, rest, INTRINSIC.captures(rest)?))) {
            Some((head, _, found)) if head.starts_with("declare") && ir.contains(&routine(&found)) => {}
            Some((head, rest, found)) => text.extend([head, &routine(&found), &rest[found[0].len()..]]),
            None => text += line,
        }
    }
    text.into()
}
