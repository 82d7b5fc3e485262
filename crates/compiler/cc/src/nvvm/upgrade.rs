//! What NVVM IR has that today's LLVM does not bring up to date by itself.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex_lite::{Captures, Regex};

use super::IR_VERSION;
use crate::device_ir;

/// Definitions of the intrinsics that only libnvvm has, without `llvm.` before their names. A blank line ends each.
const INTRINSICS: &str = include_str!("intrinsics.ll");

const FLUSHING: &str = r#" "denormal-fp-math-f32"="preserve-sign,preserve-sign""#;

/// A module is of a major version that we do not take.
#[derive(Debug)]
pub struct WrongVersion(String);

impl fmt::Display for WrongVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "incompatible IR: it is of version {}, and not {}", self.0, IR_VERSION[0])
    }
}

impl std::error::Error for WrongVersion {}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The text of a module as Clang needs it. Its lines keep their numbers.
pub fn upgrade(ir: &str, flushes: bool) -> Result<String> {
    check_target(ir)?;
    let mut ir = keep_assembly_in_place(&unquote_intrinsics(ir));
    for definition in INTRINSICS.split("\n\n") {
        let Some((name, _)) = definition.split_once('@').and_then(|(_, rest)| rest.split_once('(')) else { continue };
        let (theirs, ours) = (format!("@llvm.{name}("), format!("@{name}("));
        if ir.contains(&theirs) {
            let is_declaration = |line: &str| line.trim_start().starts_with("declare") && line.contains(&theirs);
            let lines =
                ir.lines().map(|line| if is_declaration(line) { "".into() } else { line.replace(&theirs, &ours) });
            ir = lines.chain([definition.into()]).collect::<Vec<_>>().join("\n");
        }
    }
    let ir = device_ir::call_device_maths(&ir);
    Ok(if flushes { ir.split_inclusive('\n').flat_map(flushing).collect() } else { ir.into() })
}

fn check_target(ir: &str) -> Result<()> {
    let value = |key: &str| ir.lines().find_map(|line| line.trim_start().strip_prefix(key)).map(str::trim);
    let triple = value("target triple =").unwrap_or_default();
    ensure!(
        triple.is_empty() || triple.starts_with("\"nvptx64-"),
        "Invalid target triple {triple}: it must be nvptx64's"
    );
    let is_separator = |character: char| !character.is_ascii_alphanumeric();
    let words =
        |list: &'_ str| list.split(is_separator).filter(|word| !word.is_empty()).map(str::to_owned).collect::<Vec<_>>();
    let node = value("!nvvmir.version =").and_then(|nodes| value(&format!("!{} =", words(nodes).first()?)));
    match node.and_then(|node| words(node).into_iter().nth(1)) {
        Some(major) if major != IR_VERSION[0].to_string() => Err(WrongVersion(major).into()),
        _ => Ok(()),
    }
}

/// llvmlite quotes every name.
fn unquote_intrinsics(ir: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"@"(llvm\.[\w.]+)""#));
    let unquoted = |line| {
        if str::contains(line, "@\"llvm.") {
            QUOTED.replace_all(line, |found: &Captures| format!("@{}", &found[1]))
        } else {
            line.into()
        }
    };
    ir.split_inclusive('\n').map(unquoted).collect()
}

/// How much of a text goes up to the end of its first list in parentheses.
fn through_list(text: &str) -> Option<usize> {
    let (mut depth, mut is_quoted) = (0, false);
    let closes = |character| {
        is_quoted ^= character == '"';
        depth += if is_quoted { 0 } else { i32::from(character == '(') - i32::from(character == ')') };
        character == ')' && depth == 0 && !is_quoted
    };
    Some(text.find(closes)? + 1)
}

/// Keeps LLVM from merging the same assembly in two branches, whose lanes would then run it together.
fn keep_assembly_in_place(ir: &str) -> String {
    const MARK: &str = " asm sideeffect ";
    let marked =
        |part: &str| through_list(part).map_or(part.into(), |end| [&part[..end], &part[end..]].join(" convergent"));
    let mut parts = ir.split(MARK);
    parts.next().map(str::to_owned).into_iter().chain(parts.map(marked)).collect::<Vec<_>>().join(MARK)
}

/// The parts of a line, with the attribute that flushes subnormals if it starts a function.
fn flushing(line: &str) -> [&str; 3] {
    let name = line.find('@').filter(|_| line.trim_start().starts_with("define"));
    let Some(end) = name.and_then(|name| Some(name + through_list(&line[name..])?)) else { return [line, "", ""] };
    let word = [" unnamed_addr", " local_unnamed_addr"].into_iter().find(|word| line[end..].starts_with(word));
    let (head, tail) = line.split_at(end + word.map_or(0, str::len));
    [head, FLUSHING, tail]
}

#[cfg(test)]
mod tests {
    use super::{FLUSHING, WrongVersion, upgrade};

    #[test]
    fn flushing_follows_the_parameters() {
        for (head, tail) in
            [(r#"define void @"f(x)"(void (i32)* %")")"#, " !dbg !1"), ("define i8 @g() unnamed_addr", " #0 {")]
        {
            assert_eq!(upgrade(&format!("{head}{tail}"), true).unwrap(), format!("{head}{FLUSHING}{tail}"));
        }
    }

    #[test]
    fn other_targets_and_versions_are_refused() {
        assert!(upgrade(r#"target triple = "x86_64-linux""#, false).unwrap_err().to_string().contains("x86_64-linux"));
        let of_version = |major| upgrade(&format!("!nvvmir.version = !{{ !7 }}\n!7 = !{{i32 {major}, i32 0}}"), false);
        assert!(of_version(1).unwrap_err().is::<WrongVersion>() && of_version(2).is_ok());
    }
}
