//! Generates Rust types, and calls into a loaded driver.

use std::collections::HashMap;

use crate::emit;
use crate::model::{
    ABI_12, Field, Function, Item, Library, Name, Names, Parameter, Record, Signature, Type, spellings,
};

pub fn types(libraries: &[Library]) -> String {
    let mut text = String::new();
    let mut handles: HashMap<Name, Name> = HashMap::new();
    let mut record_tags = Vec::new();
    for item in libraries.iter().flat_map(Library::items) {
        match item {
            Item::Constant { name, ty: None, value } => emit!(text, "pub const {name}: u32 = {value};"),
            Item::Constant { name, ty: Some(declared), value } => {
                let value = match declared {
                    Type::Pointer { .. } => format!("std::ptr::without_provenance_mut({value})"),
                    _ if declared.is_stream() => format!("CUstream({value})"),
                    _ => (*value).to_owned(),
                };
                emit!(text, "pub const {name}: {} = {value};", ty(declared));
            }
            Item::Alias { name, ty: target } => emit!(text, "pub type {name} = {};", ty(target)),
            Item::Handle { name, tag, .. } => match *handles.entry(tag).or_insert(name) {
                first if first == *name => emit!(text, "{NEWTYPE} #[derive(Debug)] pub struct {name}(pub usize);"),
                first => emit!(text, "pub use self::{first} as {name};"),
            },
            Item::Callback { name, signature } => {
                emit!(text, "pub type {name} = Option<{}>;", pointer_type(signature, "void"));
            }
            Item::Enum { names, values } => text += &(enumeration(names.main, values) + &aliases(names)),
            Item::Record { names, record, former } => {
                if let Some(former) = former {
                    let name = format!("{}{ABI_12}", names.main);
                    text += &(structure(&name, former) + &conversions(names.main, record, &name, former));
                }
                if !record_tags.contains(&names.tag) {
                    record_tags.push(names.tag);
                    text += &structure(names.main, record);
                }
                text += &aliases(names);
            }
            Item::Define { .. } | Item::Function(_) => {}
        }
    }
    text
}

const NEWTYPE: &str = "#[repr(transparent)] #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]";

fn aliases(names: &Names) -> String {
    names.others.iter().map(|other| format!("pub use self::{} as {other};\n", names.main)).collect()
}

fn enumeration(name: Name, values: &[(Name, Name)]) -> String {
    let integer = if values.iter().any(|(_, value)| value.starts_with('-')) { "i32" } else { "u32" };
    let mut text = format!("{NEWTYPE} pub struct {name}(pub {integer});\n");
    let mut table = String::new();
    for (constant, value) in values {
        emit!(text, "pub const {constant}: {name} = {name}({value});");
        table += &format!("({value}, c\"{constant}\"),");
    }
    text + &format!("enumeration!({name}, {integer}, [{table}]);\n")
}

/// A nested type is named after its parent and its field, and an anonymous field is called `body`.
fn structure(name: &str, record: &Record) -> String {
    let mut text = String::new();
    let mut fields = String::new();
    for (field_name, field) in &record.fields {
        let field_name = if *field_name == "_" { "body" } else { field_name };
        let field_type = match field {
            Field::Plain(plain) => ty(plain),
            Field::Nested { record, .. } => {
                let nested = format!("{name}_{field_name}");
                text += &structure(&nested, record);
                nested
            }
        };
        emit!(fields, "    pub {}: {field_type},", identifier(field_name));
    }
    let align = record.align.map_or(String::new(), |bytes| format!(", align({bytes})"));
    emit!(text, "#[repr(C{align})] #[derive(Clone, Copy)] pub {} {name} {{\n{fields}}}", record.keyword);
    emit!(text, "zero_by_default!({name});");
    text
}

/// Converts each of two forms of a struct to the other, by the fields that both have.
fn conversions(name: &str, record: &Record, other_name: &str, other: &Record) -> String {
    let shared = record.fields.iter().filter(|(field, _)| other.fields.iter().any(|(other, _)| other == field));
    let list = shared.map(|(field, _)| identifier(field)).collect::<Vec<_>>().join(" ");
    format!("conversion!({name} => {other_name}: {list});\nconversion!({other_name} => {name}: {list});\n")
}

/// One function for each that the driver's headers declare, under the name that C programs use. A blocking copy or
/// fill takes the default stream as an extra argument. The including module supplies `slot!`, `find` and `check`.
pub fn calls(library: &Library) -> String {
    let mut text = String::new();
    for function in library.functions() {
        let Function { symbol, signature: Some(signature), declared: true, .. } = function else { continue };
        let (name, pointer) = (library.c_name(function), pointer_type(signature, library.status));
        let mut list = parameters(signature);
        let mut slot = format!("slot!(c\"{symbol}\")");
        if function.per_thread_suffix == Some("ptds") {
            list += ", default_stream: CUstream";
            slot =
                format!("if default_stream == CU_STREAM_PER_THREAD {{ slot!(c\"{symbol}_ptds\") }} else {{ {slot} }}");
        }
        emit!(text, "#[inline] pub unsafe fn {name}({list}) -> Result<()> {{ let slot = {slot};");
        emit!(text, "    check(unsafe {{ slot.get::<{pointer}>(find)?({}) }})\n}}", arguments(signature));
    }
    text
}

/// An export for each of the driver's symbols that calls the function that `find` gives for it. `wrap` gets the
/// function, the symbol and the expression that makes that call, and returns the export's body.
pub fn forwarders(library: &Library, wrap: impl Fn(&Function, &str, String) -> String) -> String {
    // The interfaces that have no signature in the table take at most this many arguments, all integers or pointers.
    let words = ["a", "b", "c", "d", "e", "f"].map(|name| Parameter { name, ty: Type::Named("size"), default: None });
    let words = Signature { parameters: words.into(), returns: None };
    let mut text = String::new();
    for function in library.functions() {
        let signature = function.signature.as_ref().unwrap_or(&words);
        let (list, pointer) = (parameters(signature), pointer_type(signature, library.status));
        for symbol in function.symbols() {
            emit!(text, "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {symbol}({list}) -> CUresult {{");
            emit!(text, "    static SLOT: Slot = Slot::new(c\"{symbol}\");");
            let arms = format!("Ok(entry_point) => entry_point({}), Err(status) => status", arguments(signature));
            let forward = format!("unsafe {{ match SLOT.get::<{pointer}>(find) {{ {arms} }} }}");
            emit!(text, "    {}\n}}", wrap(function, &symbol, forward));
        }
    }
    text
}

fn arguments(signature: &Signature) -> String {
    signature.parameters.iter().map(|parameter| identifier(parameter.name)).collect::<Vec<_>>().join(", ")
}

pub fn parameters(signature: &Signature) -> String {
    let each = signature.parameters.iter().map(|each| format!("{}: {}", identifier(each.name), ty(&each.ty)));
    each.collect::<Vec<_>>().join(", ")
}

pub fn result(signature: &Signature, usual: Name) -> String {
    match signature.returns.as_ref().unwrap_or(&Type::Named(usual)) {
        Type::Named("void") => "()".to_owned(),
        other => ty(other),
    }
}

fn pointer_type(signature: &Signature, usual_result: Name) -> String {
    format!("unsafe extern \"C\" fn({}) -> {}", parameters(signature), result(signature, usual_result))
}

pub fn ty(spelled: &Type) -> String {
    match spelled {
        Type::Named(name) => spellings(name).1.to_owned(),
        Type::Pointer { to, constant } => format!("*{} {}", if *constant { "const" } else { "mut" }, ty(to)),
        Type::Array(element, length) => format!("[{}; {length}]", ty(element)),
    }
}

pub fn identifier(name: &str) -> String {
    if matches!(name, "type" | "fn" | "mod") { format!("r#{name}") } else { name.to_owned() }
}
