//! Links relocatable device code.
//!
//! An object compiled with `-rdc=true` keeps its PTX in a section, and on start-up calls a function that it leaves
//! undefined. We link the PTX of all such objects, and make an object that holds the result and defines the functions.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};
use warpline_fatbin::{Fatbin, Kind};
use warpline_ptx::Module;

use crate::device::{self, Image};
use crate::host;
use crate::session::Session;

const SECTION: &str = "__nv_relfatbin";
pub const REGISTER: &str = "__cudaRegisterLinkedBinary";

/// The name that Clang gave the module in this host IR, if it is relocatable.
pub fn module_name(ir: &str) -> Option<&str> {
    let (_, rest) = ir.split_once(&format!("\ndeclare void @{REGISTER}"))?;
    rest.split('(').next()
}

/// An object file's relocatable device code.
struct Part {
    file: PathBuf,
    /// The functions that it calls to register. There are several if it was merged from several objects.
    registers: Vec<String>,
    fatbins: Vec<u8>,
    /// Such functions that it defines, being the result of an earlier device link.
    defined: Vec<String>,
}

impl Part {
    /// Whatever is no object file is left for the host's linker to judge.
    fn read(file: &Path, bytes: &[u8]) -> Option<Self> {
        let object = object::File::parse(bytes).ok()?;
        let functions = |undefined: bool| {
            let symbols = object.symbols().filter(|symbol| symbol.is_undefined() == undefined);
            symbols
                .filter_map(|symbol| symbol.name().ok())
                .filter(|name| name.starts_with(REGISTER))
                .map(Into::into)
                .collect()
        };
        let fatbins =
            object.section_by_name(SECTION).and_then(|section| section.data().ok()).unwrap_or_default().into();
        Some(Self { file: file.into(), registers: functions(true), fatbins, defined: functions(false) })
    }

    fn fatbins(&self) -> Result<Vec<Fatbin<'_>>> {
        let (mut rest, mut all) = (&self.fatbins[..], Vec::new());
        while !rest.is_empty() {
            let fatbin = Fatbin::parse(rest).with_context(|| self.file.display().to_string())?;
            rest = &rest[fatbin.size()..];
            all.push(fatbin);
        }
        Ok(all)
    }
}

/// The objects among `files` and the static libraries named with `-l` whose device code is not linked yet.
fn unlinked_parts(session: &Session, files: &[PathBuf]) -> Result<Vec<Part>> {
    let options = session.options;
    let libraries = options.libraries.iter().filter_map(|name| {
        let folders = options.library_paths.iter().map(PathBuf::from).chain([session.toolkit.libraries()]);
        folders.map(|folder| folder.join(format!("lib{name}.a"))).find(|path| path.exists())
    });
    let mut parts = Vec::new();
    for file in files.iter().cloned().chain(libraries) {
        let bytes = session.read(&file)?;
        match ArchiveFile::parse(&*bytes) {
            Ok(archive) => {
                let members = archive.members().map_while(Result::ok).filter_map(|member| member.data(&*bytes).ok());
                parts.extend(members.filter_map(|member| Part::read(&file, member)));
            }
            Err(_) => parts.extend(Part::read(&file, &bytes)),
        }
    }
    let mut seen: HashSet<_> = parts.iter().flat_map(|part| &part.defined).cloned().collect();
    parts.retain(|part| part.registers.iter().any(|name| seen.insert(name.clone())));
    Ok(parts)
}

/// Links the device code in `files`, which has one image for each architecture that any part was compiled for.
/// Returns the images and the functions that register them.
pub fn link(session: &Session, files: &[PathBuf]) -> Result<(Vec<Image>, Vec<String>)> {
    let parts = unlinked_parts(session, files)?;
    let mut fatbins = Vec::new();
    for part in &parts {
        fatbins.extend(part.fatbins()?.into_iter().map(|fatbin| (part, fatbin)));
    }
    let entries = fatbins.iter().flat_map(|(_, fatbin)| fatbin.entries()).filter(|entry| entry.kind == Kind::Ptx);
    let numbers: BTreeSet<_> = entries.map(|entry| entry.architecture).collect();

    let mut images = Vec::new();
    for number in
        numbers.into_iter().filter(|&number| fatbins.iter().all(|(_, fatbin)| fatbin.best_ptx(number).is_ok()))
    {
        let mut modules = Vec::new();
        for (part, fatbin) in &fatbins {
            let module = Module::from_bytes(fatbin.best_ptx(number)?.contents()?);
            modules.push(module.with_context(|| format!("in the PTX of {}", part.file.display()))?);
        }
        let text = warpline_ptx::link(&modules.iter().collect::<Vec<_>>()).map_err(|error| {
            let files: Vec<_> =
                error.inputs().iter().map(|&index| fatbins[index].0.file.display().to_string()).collect();
            anyhow!("{}: cannot link device code: {error}", files.join(", "))
        })?;
        let linked = Module::new(text.as_str())?;
        if let Some(name) = device::undefined_function(&linked) {
            bail!("device code calls `{name}`, which no input defines");
        }
        let (number, suffix) = linked.architecture();
        images.push(Image { architecture: crate::Architecture { number, suffix: suffix.chars().next() }, text });
    }
    if images.is_empty() && !parts.is_empty() {
        bail!("{}: its relocatable device code holds no PTX; rebuild it with `warpline cc`", parts[0].file.display());
    }
    let mut registers: Vec<_> = parts.into_iter().flat_map(|part| part.registers).collect();
    registers.sort();
    Ok((images, registers))
}

/// Makes the object that registers linked device code: the fat binary first, then each part's kernels and variables.
pub fn write_object(session: &Session, images: &[Image], registers: &[String], object: &Path) -> Result<()> {
    let mut ir = String::new();
    if !registers.is_empty() {
        ir += &format!(
            "@fatbin = private constant {}, section \".nv_fatbin\", align 8\n",
            host::byte_array(&device::fatbin(images))
        );
        ir += include_str!("register.ll");
    }
    for name in registers {
        ir += &format!("@{name} = alias void (ptr, ptr, ptr, ptr), ptr @register_part\n");
    }
    host::assemble(session, &ir, &session.scratch("device-link.ll"), object, &["-fPIC"])
}
