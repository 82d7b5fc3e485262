//! What a table says, once parsed.

pub type Name = &'static str;

/// Ends the name of a function or struct as CUDA 12 has it.
pub const ABI_12: &str = "_abi12";

pub struct Library {
    pub name: Name,
    pub status: Name,
    pub headers: Vec<Header>,
}

pub struct Header {
    pub name: Name,
    pub includes: Vec<Name>,
    pub tail: Option<Name>,
    pub items: Vec<Item>,
}

pub enum Item {
    Constant { name: Name, ty: Option<Type>, value: Name },
    Define { name: Name, value: Name },
    Alias { name: Name, ty: Type },
    Handle { name: Name, tag: Name, constant: bool },
    Callback { name: Name, signature: Signature },
    Enum { names: Names, values: Vec<(Name, Name)> },
    Record { names: Names, record: Record, former: Option<Record> },
    Function(Function),
}

/// The names of an enum, struct or union.
pub struct Names {
    pub main: Name,
    pub tag: Name,
    pub others: Vec<Name>,
}

#[derive(PartialEq)]
pub enum Type {
    Named(Name),
    Pointer { to: Box<Type>, constant: bool },
    Array(Box<Type>, usize),
}

pub struct Record {
    /// `struct` or `union`.
    pub keyword: Name,
    pub align: Option<Name>,
    pub fields: Vec<(Name, Field)>,
}

pub enum Field {
    Plain(Type),
    Nested { tag: Option<Name>, record: Record },
}

pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    /// The default argument in C++.
    pub default: Option<Name>,
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// Absent when a function returns its library's status, or a callback nothing.
    pub returns: Option<Type>,
}

pub struct Function {
    pub symbol: Name,
    pub unversioned: Name,
    pub signature: Option<Signature>,
    pub since: Option<u32>,
    pub per_thread_suffix: Option<Name>,
    pub declared: bool,
    /// The function that this one calls, with null for the parameters that it lacks.
    pub successor: Option<Name>,
}

impl Library {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.headers.iter().flat_map(|header| &header.items)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items().filter_map(|item| if let Item::Function(function) = item { Some(function) } else { None })
    }

    /// A function and its later versions with the same parameters, any of which can serve a call to it.
    pub fn stand_ins<'a>(&'a self, function: &Function) -> impl Iterator<Item = &'a Function> {
        self.functions().filter(|other| {
            other.base_name() == function.base_name()
                && other.since >= function.since
                && other
                    .signature
                    .as_ref()
                    .zip(function.signature.as_ref())
                    .is_some_and(|(a, b)| a.types().eq(b.types()))
        })
    }

    pub fn function(&self, symbol: &str) -> Option<&Function> {
        self.functions().find(|function| function.symbol == symbol)
    }

    /// What programs call a declared function: its name without a version, unless that is another function's.
    pub fn c_name(&self, function: &Function) -> Name {
        let taken = self.functions().any(|other| other.declared && other.symbol == function.base_name());
        if taken { function.symbol } else { function.base_name() }
    }
}

impl Function {
    /// The symbol without its `_vN`.
    pub fn base_name(&self) -> Name {
        self.unversioned
    }

    pub fn per_thread_symbol(&self) -> Option<String> {
        self.per_thread_suffix.map(|suffix| format!("{}_{suffix}", self.symbol))
    }

    pub fn symbols(&self) -> impl Iterator<Item = String> + use<> {
        [self.symbol.to_owned()].into_iter().chain(self.per_thread_symbol())
    }
}

impl Signature {
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }
}

impl Type {
    pub fn is_former(&self) -> bool {
        match self {
            Type::Named(name) => name.ends_with(ABI_12),
            Type::Pointer { to, .. } | Type::Array(to, _) => to.is_former(),
        }
    }

    pub fn is_stream(&self) -> bool {
        matches!(self, Type::Named("CUstream" | "cudaStream_t"))
    }
}

/// The table's, C's and Rust's names of each built-in type.
const PRIMITIVES: [(Name, Name, Name); 18] = [
    ("void", "void", "c_void"),
    ("char", "char", "c_char"),
    ("schar", "signed char", "i8"),
    ("uchar", "unsigned char", "u8"),
    ("short", "short", "i16"),
    ("ushort", "unsigned short", "u16"),
    ("int", "int", "i32"),
    ("uint", "unsigned int", "u32"),
    ("long", "long", "std::ffi::c_long"),
    ("ulong", "unsigned long", "std::ffi::c_ulong"),
    ("llong", "long long", "i64"),
    ("ullong", "unsigned long long", "u64"),
    ("u32", "__UINT32_TYPE__", "u32"),
    ("u64", "__UINT64_TYPE__", "u64"),
    ("i64", "__INT64_TYPE__", "i64"),
    ("size", "size_t", "usize"),
    ("float", "float", "f32"),
    ("double", "double", "f64"),
];

/// The C and Rust spellings of a type's name.
pub fn spellings(name: Name) -> (Name, Name) {
    PRIMITIVES.iter().find(|primitive| primitive.0 == name).map_or((name, name), |&(_, c, rust)| (c, rust))
}
