//! Reads a table. Tables are part of this crate, so a mistake in one is a panic that quotes the line.

use std::iter::Peekable;

use crate::model::{ABI_12, Field, Function, Header, Item, Library, Name, Names, Parameter, Record, Signature, Type};

pub fn library(table: Name) -> Library {
    let mut lines = table.lines().filter(|line| !line.is_empty()).peekable();
    let first = lines.next().and_then(|line| line.strip_prefix("library ")).expect("a table starts with `library`");
    let (name, status) = split(first, " ");
    let mut headers: Vec<Header> = Vec::new();
    while let Some(line) = lines.next() {
        match (split(line, " "), headers.last_mut()) {
            (("header", name), _) => headers.push(Header { name, includes: Vec::new(), tail: None, items: Vec::new() }),
            (("include", name), Some(header)) => header.includes.push(name),
            (("tail", name), Some(header)) => header.tail = Some(name),
            (("former", rest), Some(header)) => header.items.push(Item::Function(former(rest, table))),
            ((keyword, rest), Some(header)) => header.items.push(item(keyword, rest, &mut lines)),
            (_, None) => panic!("`{line}` comes before any header"),
        }
    }
    Library { name, status, headers }
}

fn item(keyword: Name, rest: Name, lines: &mut Peekable<impl Iterator<Item = Name>>) -> Item {
    match keyword {
        "const" => {
            let (name, value) = split(rest, " = ");
            let (name, ty) = name.split_once(": ").map_or((name, None), |(name, text)| (name, Some(ty(text))));
            Item::Constant { name, ty, value }
        }
        "define" => {
            let (name, value) = split(rest, " = ");
            Item::Define { name, value }
        }
        "alias" => {
            let (name, text) = split(rest, " = ");
            Item::Alias { name, ty: ty(text) }
        }
        "handle" => {
            let (name, tag) = split(rest, " ");
            Item::Handle { name, tag: tag.trim_start_matches("const "), constant: tag.starts_with("const ") }
        }
        "callback" => Item::Callback { name: first_word(rest), signature: signature(rest) },
        "enum" => {
            let members = std::iter::from_fn(|| member(lines, 1));
            Item::Enum { names: names(rest), values: members.map(|line| split(line, " = ")).collect() }
        }
        "struct" | "union" => {
            let members: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' '))).collect();
            let record = |abi| {
                let kept = members.iter().filter_map(|&line| match line.split_once(" abi=") {
                    Some((field, only)) => (only == abi).then_some(field),
                    None => Some(line),
                });
                Record { keyword, align: option(rest, "align"), fields: fields(&mut kept.peekable(), 1) }
            };
            let has_changed = members.iter().any(|line| line.contains(" abi="));
            Item::Record { names: names(rest), record: record("13"), former: has_changed.then(|| record("12")) }
        }
        "fn" | "symbol" => Item::Function(function(keyword, rest)),
        _ => panic!("unknown item `{keyword} {rest}`"),
    }
}

fn function(keyword: Name, rest: Name) -> Function {
    let symbol = first_word(rest);
    Function {
        symbol,
        unversioned: unversioned(symbol),
        signature: (keyword == "fn").then(|| signature(rest)),
        since: option(rest, "since").map(|version| version.parse().expect("a version is a number")),
        per_thread_suffix: rest.split(' ').find(|word| matches!(*word, "ptsz" | "ptds")),
        declared: keyword == "fn" && !rest.ends_with(" undeclared") && !symbol.ends_with(ABI_12),
        successor: None,
    }
}

fn former(text: Name, table: Name) -> Function {
    let (name, rest) = split(text, " = ");
    let (successor, lacking) = rest.split_once(" without ").unwrap_or((rest, ""));
    let line = table.lines().filter_map(|line| line.strip_prefix("fn ")).find(|line| first_word(line) == successor);
    let mut it = function("fn", line.unwrap_or_else(|| panic!("the table has no `fn {successor}`")));
    for signature in it.signature.iter_mut() {
        signature.parameters.retain(|parameter| !lacking.split(' ').any(|name| name == parameter.name));
    }
    let symbol = format!("{name}{ABI_12}").leak();
    Function { symbol, unversioned: symbol, declared: false, successor: Some(successor), ..it }
}

fn unversioned(symbol: Name) -> Name {
    match symbol.rsplit_once("_v") {
        // Programs spell out the versions of cuDNN's functions.
        _ if symbol.starts_with("cudnn") || symbol.ends_with(ABI_12) => symbol,
        Some((base, version)) if version.ends_with("_64") => format!("{base}_64").leak(),
        Some((base, _)) => base,
        None => symbol,
    }
}

fn member(lines: &mut Peekable<impl Iterator<Item = Name>>, depth: usize) -> Option<Name> {
    lines.next_if(|line| line.len() - line.trim_start().len() == 2 * depth).map(str::trim_start)
}

fn fields(lines: &mut Peekable<impl Iterator<Item = Name>>, depth: usize) -> Vec<(Name, Field)> {
    let mut found = Vec::new();
    while let Some(line) = member(lines, depth) {
        let (name, text) = split(line, ": ");
        let field = match first_word(text) {
            keyword @ ("struct" | "union") => Field::Nested {
                tag: text.split(' ').nth(1),
                record: Record { keyword, align: None, fields: fields(lines, depth + 1) },
            },
            _ => Field::Plain(ty(text)),
        };
        found.push((name, field));
    }
    found
}

fn names(text: Name) -> Names {
    let main = first_word(text);
    let others = option(text, "also").map_or(Vec::new(), |list| list.split(',').collect());
    Names { main, tag: option(text, "tag").unwrap_or(main), others }
}

fn signature(text: Name) -> Signature {
    let (list, rest) = split(split(text, "(").1, ")");
    let parameters = list.split_terminator(", ").map(|parameter| {
        let (name, text) = split(parameter, ": ");
        let (text, default) = text.split_once(" = ").map_or((text, None), |(text, value)| (text, Some(value)));
        Parameter { name, ty: ty(text), default }
    });
    let returns = rest.strip_prefix(" -> ").map(|text| ty(text.trim_end_matches(" undeclared")));
    Signature { parameters: parameters.collect(), returns }
}

fn ty(text: Name) -> Type {
    if let Some(to) = text.strip_prefix('*') {
        let inner = to.strip_prefix("const ");
        Type::Pointer { to: Box::new(ty(inner.unwrap_or(to))), constant: inner.is_some() }
    } else if let Some((element, length)) = text.strip_prefix('[').and_then(|text| text.rsplit_once("; ")) {
        Type::Array(Box::new(ty(element)), length.trim_end_matches(']').parse().expect("a length is a number"))
    } else {
        Type::Named(text)
    }
}

fn option(text: Name, key: &str) -> Option<Name> {
    text.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn first_word(text: Name) -> Name {
    text.split([' ', '(']).next().unwrap_or(text)
}

fn split(text: Name, separator: &str) -> (Name, Name) {
    text.split_once(separator).unwrap_or_else(|| panic!("expected `{separator}` in `{text}`"))
}
