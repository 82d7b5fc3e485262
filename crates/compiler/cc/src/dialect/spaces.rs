//! Where nvcc and Clang differ on execution spaces.

use super::Edits;
use super::lexer::{Kind, Token};
use super::repair::head;

/// nvcc lets a deduction guide name one execution space, and Clang does not. `rest` starts at the guide's first.
pub fn deduction_guide(code: &[Token], index: usize, rest: &[Token], edits: &mut Edits) -> Option<()> {
    let spaces = rest.iter().take_while(|token| token.is("__host__") || token.is("__device__")).count();
    let start = spaces + usize::from(rest.get(spaces)?.is("explicit"));
    let [name, open, parameters @ ..] = &rest[start..] else { return None };
    if name.kind != Kind::Word || !open.is("(") {
        return None;
    }
    let mut depth = 1;
    let close = parameters.iter().position(|token| {
        depth += super::nesting(token);
        depth == 0
    })?;
    // A function that names its result last has `auto` before its name, and a lambda has brackets.
    let is_guide = parameters.get(close + 1)?.is("-")
        && !head(code, index).iter().rev().take_while(|token| !token.is(">")).any(|it| it.is("auto") || it.is("]"));
    is_guide.then(|| rest[..spaces].iter().for_each(|space| edits.replace(space.start..space.end(), "")))
}

/// For the host, nvcc does not instantiate the bodies of kernel templates. So they may use what is declared only under
/// `__CUDA_ARCH__`, and the device functions that they call take no time to compile.
pub fn discard_kernel_bodies(code: &[Token], edits: &mut Edits) {
    // For each open brace, where it ends if it starts such a body.
    let (mut braces, mut is_in_head) = (Vec::new(), false);
    for (index, token) in code.iter().enumerate() {
        match token.text {
            b"__global__" => is_in_head = head(code, index).first().is_some_and(|first| first.is("template")),
            b";" | b"requires" => is_in_head = false,
            b"{" => {
                let follows_parameters =
                    is_in_head && [")", "void", "noexcept"].iter().any(|it| code[index - 1].is(it));
                braces.push(follows_parameters.then_some(token.end()));
                is_in_head = false;
            }
            b"}" => {
                if let Some(Some(start)) = braces.pop() {
                    edits.insert(start, " if constexpr (false) {");
                    edits.insert(token.start, "}");
                }
            }
            _ => {}
        }
    }
}
