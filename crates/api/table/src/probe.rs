//! A program that prints the layouts and values that a toolkit's headers give the table's types.

use crate::emit;
use crate::model::Item;

/// Its C++ source. It prints a line for each struct, union and enum.
pub fn layout_probe() -> String {
    let mut text = String::new();
    for header in ["cstddef", "cstdio", "cuda.h", "cudaProfiler.h", "cuda_runtime_api.h", "library_types.h", "nvrtc.h"]
    {
        emit!(text, "#include <{header}>");
    }
    emit!(text, "int main() {{");
    for library in crate::libraries() {
        for item in library.items() {
            let (name, numbers): (_, Vec<_>) = match item {
                Item::Enum { names, values } => (names.main, values.iter().map(|&(name, _)| name.into()).collect()),
                Item::Record { names, record, .. } => {
                    let (name, fields) = (names.main, record.fields.iter().filter(|(field, _)| *field != "_"));
                    let offsets = fields.map(|(field, _)| format!("offsetof({name}, {field})"));
                    (name, [format!("sizeof({name})"), format!("alignof({name})")].into_iter().chain(offsets).collect())
                }
                _ => continue,
            };
            let arguments: String = numbers.iter().map(|number| format!(", (long long){number}")).collect();
            emit!(text, r#"    printf("{name}{}\n"{arguments});"#, " %lld".repeat(numbers.len()));
        }
    }
    text + "}\n"
}
