//! Writes out the functions that a table gives once for several types of element and of index.

use crate::emit;

pub fn expand(table: &str) -> String {
    let (mut letters, mut text) = (Vec::new(), String::new());
    for line in table.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["letter", letter, "=", ty, real] => letters.push((letter, ty, real)),
            ["fn", ..] => {
                let (pattern, signature) = line.split_at(line.find('(').expect("a function has parameters"));
                for (name, letter) in names(pattern) {
                    let types = letters.iter().find(|known| known.0.eq_ignore_ascii_case(letter));
                    let typed = types.map_or(signature.to_owned(), |&(_, ty, real)| {
                        substitute(&substitute(signature, "T", ty), "R", real)
                    });
                    let (narrow, wide) = (substitute(&typed, "index", "int"), substitute(&typed, "index", "i64"));
                    emit!(text, "{name}{narrow}");
                    if wide != narrow {
                        emit!(text, "{name}_64{wide}");
                    }
                }
            }
            ["symbol", pattern] => names(pattern).iter().for_each(|(name, _)| emit!(text, "symbol {name}")),
            _ => emit!(text, "{line}"),
        }
    }
    text
}

/// The names that a pattern such as `a[XY]b` stands for, each with its letter.
pub fn names(pattern: &str) -> Vec<(String, &str)> {
    match pattern.split(['[', ']']).collect::<Vec<_>>()[..] {
        [before, letters, after] => {
            letters.split_inclusive(|_| true).map(|letter| (format!("{before}{letter}{after}"), letter)).collect()
        }
        _ => vec![(pattern.to_owned(), "")],
    }
}

/// Replaces a name wherever it ends a parameter's type.
fn substitute(signature: &str, name: &str, ty: &str) -> String {
    let replace = |parameter: &str| {
        let (typed, end) = parameter.split_at(parameter.len() - 1);
        let before = typed.strip_suffix(name).filter(|before| before.ends_with([' ', '*']));
        before.map_or(parameter.to_owned(), |before| format!("{before}{ty}{end}"))
    };
    signature.split_inclusive([',', ')']).map(replace).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn letters_and_indices_multiply() {
        let table =
            "letter S = float float\nletter C = pair float\nfn I[sc]f(T: *const T, n: index, r: *R)\nfn g(a: int)";
        let expected = "fn Isf(T: *const float, n: int, r: *float)\nfn Isf_64(T: *const float, n: i64, r: *float)\n\
            fn Icf(T: *const pair, n: int, r: *float)\nfn Icf_64(T: *const pair, n: i64, r: *float)\nfn g(a: int)\n";
        assert_eq!(super::expand(table), expected);
    }
}
