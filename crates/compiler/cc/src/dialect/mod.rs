//! Rewrites what nvcc accepts and Clang does not. It works on preprocessed text, and moves nothing to another line,
//! so errors and debug information still point into the user's files.

mod casts;
mod lexer;
mod repair;
mod shared;
mod spaces;
mod statics;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use lexer::{Kind, Token};
pub use repair::{may_repair, repair};
pub use statics::expose_statics;

/// How many tokens a construct that we rewrite may span. It bounds the work on text with unclosed brackets.
const MAX_TOKENS: usize = 4096;

/// Translates the output of `clang -E -dD`.
pub fn translate(source: &[u8], for_host: bool) -> Vec<u8> {
    let (directives, code): (Vec<_>, Vec<_>) = lexer::tokens(source).partition(|token| token.kind == Kind::Directive);
    let mut edits = Edits::default();
    drop_macros(&directives, &mut edits);
    drop_stray_unrolls(&directives, &code, &mut edits);
    if for_host {
        spaces::discard_kernel_bodies(&code, &mut edits);
    }
    let mut shared = HashSet::new();
    for (index, token) in code.iter().enumerate() {
        let rest = &code[index..code.len().min(index + MAX_TOKENS)];
        match token.text {
            b"asm" | b"__asm" | b"__asm__" => assembly(rest, &mut edits),
            b"__shared__" => {
                shared.extend(shared::names(&code, index));
                shared::dynamic(&code, index, &mut edits)
            }
            b"*" if !shared.is_empty() => casts::to_pointer(&code, index, &shared, &mut edits),
            b"__host__" | b"__device__" => spaces::deduction_guide(&code, index, rest, &mut edits),
            b"reinterpret_cast" => casts::to_reference(rest, &mut edits),
            b"<" if index > 0 && !code[index - 1].is("operator") => spaced_chevrons(rest, &mut edits),
            _ => None,
        };
    }
    edits.apply(source)
}

#[derive(Default)]
struct Edits(Vec<(Range<usize>, Vec<u8>)>);

impl Edits {
    fn replace(&mut self, range: Range<usize>, text: impl Into<Vec<u8>>) {
        self.0.push((range, text.into()));
    }

    fn insert(&mut self, position: usize, text: impl Into<Vec<u8>>) {
        self.replace(position..position, text);
    }

    fn apply(mut self, source: &[u8]) -> Vec<u8> {
        // Each instance of a template can ask for the same edit.
        let mut seen = HashSet::new();
        self.0.retain(|edit| seen.insert(edit.clone()));
        self.0.sort_by_key(|(range, _)| range.start);
        let (mut result, mut copied) = (Vec::with_capacity(source.len()), 0);
        for (range, text) in self.0 {
            result.extend(&source[copied..range.start.max(copied)]);
            result.extend(text);
            copied = range.end.max(copied);
        }
        result.extend(&source[copied..]);
        result
    }
}

/// The preprocessor leaves the macros in `#pragma unroll N` for the compiler to expand. This keeps the definitions
/// that pragmas need, and removes the rest.
fn drop_macros(directives: &[Token], edits: &mut Edits) {
    let mut definitions: HashMap<&[u8], Vec<&Token>> = HashMap::new();
    let mut pending = Vec::new();
    for directive in directives {
        let mut words = lexer::tokens(&directive.text[1..]).map(|token| token.text);
        match (words.next(), words.next()) {
            (Some(b"define" | b"undef"), Some(name)) => definitions.entry(name).or_default().push(directive),
            (Some(b"pragma"), Some(b"unroll" | b"omp" | b"pack" | b"clang" | b"GCC")) => pending.extend(words),
            _ => {}
        }
    }
    let mut needed = HashSet::new();
    while let Some(name) = pending.pop() {
        if let Some(lines) = definitions.get(name).filter(|_| needed.insert(name)) {
            pending.extend(lines.iter().flat_map(|line| lexer::tokens(&line.text[1..])).map(|token| token.text));
        }
    }
    for line in definitions.iter().filter(|(name, _)| !needed.contains(*name)).flat_map(|(_, lines)| lines) {
        edits.replace(line.start..line.end(), "");
    }
}

/// nvcc ignores a `#pragma unroll` that no loop follows.
fn drop_stray_unrolls(directives: &[Token], code: &[Token], edits: &mut Edits) {
    for pragma in directives.iter().filter(|line| line.text.starts_with(b"#pragma unroll")) {
        let next = code.get(code.partition_point(|token| token.start < pragma.start));
        if !next.is_some_and(|token| ["for", "while", "do"].iter().any(|keyword| token.is(keyword))) {
            edits.replace(pragma.start..pragma.end(), "");
        }
    }
}

/// In inline assembly nvcc takes `%laneid` and `%%laneid` alike. Clang wants the second where there are operands,
/// and the first where there are none.
fn assembly(tokens: &[Token], edits: &mut Edits) -> Option<()> {
    let open = 1 + tokens[1..].iter().take(3).position(|token| token.is("("))?;
    let strings = tokens[open + 1..].iter().take_while(|token| token.kind == Kind::Literal);
    let has_operands = tokens.get(open + 1 + strings.clone().count())?.is(":");
    for string in strings {
        let mut index = 0;
        while let Some(offset) = string.text[index..].iter().position(|&byte| byte == b'%') {
            index += offset + 1;
            let (position, rest) = (string.start + index, &string.text[index..]);
            if rest.starts_with(b"%") {
                index += 1;
                if !has_operands {
                    edits.replace(position..position + 1, "");
                }
            } else if has_operands && names_a_register(rest) {
                edits.insert(position, "%");
            }
        }
    }
    Some(())
}

/// Whether what follows a `%` is a name, as opposed to an operand: `0`, `[name]`, or either after a modifier letter.
fn names_a_register(text: &[u8]) -> bool {
    match text {
        [b'r' | b'f', b'0'..=b'9', ..] => true,
        [_, b'0'..=b'9' | b'[', ..] => false,
        [first, ..] => first.is_ascii_alphabetic() || *first == b'_',
        [] => false,
    }
}

/// Formatters turn a launch into `kernel << <grid, block >> > (...)`.
fn spaced_chevrons(tokens: &[Token], edits: &mut Edits) -> Option<()> {
    let run = |tokens: &[Token], symbol| tokens.len() >= 3 && tokens[..3].iter().all(|token| token.is(symbol));
    if !run(tokens, "<") {
        return None;
    }
    let mut depth = 0;
    let close = (3..tokens.len().saturating_sub(3)).find(|&index| {
        depth += nesting(&tokens[index]);
        depth == 0 && run(&tokens[index..], ">") && tokens[index + 3].is("(")
    })?;
    for (start, joined) in [(0, "<<<"), (close, ">>>")] {
        for (token, text) in tokens[start..].iter().zip([joined, "", ""]) {
            edits.replace(token.start..token.end(), text);
        }
    }
    Some(())
}

fn nesting(token: &Token) -> i32 {
    match token.text {
        b"(" | b"[" | b"{" => 1,
        b")" | b"]" | b"}" => -1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(source: &str, expected: &str) {
        assert_eq!(String::from_utf8(super::translate(source.as_bytes(), true)).unwrap(), expected);
    }

    #[track_caller]
    fn unchanged(source: &str) {
        check(source, source);
    }

    #[test]
    fn percent_signs() {
        check(
            r#"asm volatile("mov %0, %laneid;" "@%p %%tid.x" : "=r"(x));"#,
            r#"asm volatile("mov %0, %%laneid;" "@%%p %%tid.x" : "=r"(x));"#,
        );
        check(r#"asm("mov a, %%clock; mov b, %smid;");"#, r#"asm("mov a, %clock; mov b, %smid;");"#);
        unchanged(r#"asm("xchg %k0, %w[x], %[y], %=" : "=r"(x)); printf("%laneid" ? a : b);"#);
    }

    #[test]
    fn dynamic_shared_objects() {
        check(
            "{ extern __shared__ P<int, 2> p[N]; }",
            "{ extern __shared__ P<int, 2> __dynamic_p[][N]; static constexpr auto& p = *__dynamic_p; }",
        );
        unchanged("extern __shared__ float a[] __attribute__((aligned(8))); __shared__ int b;");
    }

    #[test]
    fn shared_objects_with_constructors() {
        let rewritten = super::repair(
            b"static __shared__ B<1, (2 > 1)> a, *b[N]; extern __shared__ T c[];",
            "a.ii:1:33: error: initialization is not supported for __shared__ variables",
        )
        .unwrap();
        let storage = |name| {
            format!(
                " static __shared__ ::__warpline::unconstructed<__type_{name}> __shared_{name}; \
                 static constexpr auto& {name} = __shared_{name}.value;"
            )
        };
        let expected = format!(
            " typedef B<1, (2 > 1)> __type_a, *__type_b[N];{}{} extern __shared__ T c[];",
            storage("a"),
            storage("b")
        );
        assert_eq!(String::from_utf8(rewritten).unwrap(), expected);
    }

    #[test]
    fn casts_hide_declarations() {
        check(
            "__shared__ T s[8], t; (V*)&s[i]; (V*)(s + 1); reinterpret_cast<const V*>(&(t))[0];",
            "__shared__ T s[8], t; (V*)+&s[i]; (V*)+(s + 1); reinterpret_cast<const V*>(+&(t))[0];",
        );
        check("reinterpret_cast<int4&>(f(p)[1]).x", "(*reinterpret_cast<int4*>(+__builtin_addressof(f(p)[1]))).x");
        unchanged("__shared__ int s; (V*)&other; sizeof(V*) & s; f<V*>(s); reinterpret_cast<T&>(s);");
    }

    #[test]
    fn deduction_guides_lose_their_spaces() {
        check("template <auto N> __host__ explicit A(B<N>) -> A<N>;", "template <auto N>  explicit A(B<N>) -> A<N>;");
        unchanged(
            "auto __device__ f() -> int; __device__ auto g() -> int; [] __device__ (int) -> int {}; __host__ A();",
        );
    }

    #[test]
    fn the_host_skips_kernel_templates() {
        check(
            "template <int> __global__ void k() { {} }",
            "template <int> __global__ void k() { if constexpr (false) { {} }}",
        );
        unchanged("template <int> __global__ void k(); void f() {} __global__ void plain() {}");
    }

    #[test]
    fn chevrons() {
        check("k<T> << <f<g<1>>(2), 3 >> > (x);", "k<T> <<< f<g<1>>(2), 3 >>>  (x);");
        unchanged("k<<<1, 2>>>(); friend S& operator<< <A<B<C>> >(S&);");
    }

    #[test]
    fn only_macros_that_pragmas_use_remain() {
        check(
            "#define A B\n#define B 4\n#define C 5\n#pragma unroll A\nfor",
            "#define A B\n#define B 4\n\n#pragma unroll A\nfor",
        );
    }

    #[test]
    fn unrolling_needs_a_loop() {
        check(
            "#pragma unroll\nif (a)\n#pragma unroll 2\n# 9\nwhile (b);",
            "\nif (a)\n#pragma unroll 2\n# 9\nwhile (b);",
        );
    }

    #[test]
    fn literals_hide_what_is_in_them() {
        unchanged("R\"x(\n#define A 1\n)\" k << <1 >> >())x\"; int n = 1'000; char c = '\"'; \"k << <1 >> >(\"");
    }
}
