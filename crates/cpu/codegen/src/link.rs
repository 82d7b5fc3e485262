//! Flattens an ELF or COFF object into an image, so that the driver needs no loader.

use anyhow::{Context, Result, bail};
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationKind, RelocationTarget,
    SectionKind, elf, pe,
};
use rustc_hash::FxHashMap;

/// The bits of a word that a reference fills in.
#[derive(Clone, Copy)]
enum Field {
    /// All, with a distance.
    Word,
    /// Those of Arm's branches, with a distance in instructions.
    Branch,
    /// Those of `adrp`, with a distance in pages of 4 KiB.
    Page,
    /// Those of the addition or access after that, with the offset in the page.
    InPage,
}

impl Field {
    fn of(relocation: &Relocation, architecture: Architecture) -> Option<Self> {
        use RelocationFlags::{Coff, Elf};
        if relocation.size() == 32
            && matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative)
        {
            return Some(Self::Word);
        }
        Some(match Some(relocation.flags()).filter(|_| architecture == Architecture::Aarch64)? {
            Elf { r_type: elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 }
            | Coff { typ: pe::IMAGE_REL_ARM64_BRANCH26 } => Self::Branch,
            Elf { r_type: elf::R_AARCH64_ADR_PREL_PG_HI21 } | Coff { typ: pe::IMAGE_REL_ARM64_PAGEBASE_REL21 } => {
                Self::Page
            }
            Elf {
                r_type:
                    elf::R_AARCH64_ADD_ABS_LO12_NC
                    | elf::R_AARCH64_LDST8_ABS_LO12_NC
                    | elf::R_AARCH64_LDST16_ABS_LO12_NC
                    | elf::R_AARCH64_LDST32_ABS_LO12_NC
                    | elf::R_AARCH64_LDST64_ABS_LO12_NC
                    | elf::R_AARCH64_LDST128_ABS_LO12_NC,
            }
            | Coff { typ: pe::IMAGE_REL_ARM64_PAGEOFFSET_12A | pe::IMAGE_REL_ARM64_PAGEOFFSET_12L } => Self::InPage,
            _ => return None,
        })
    }

    /// Makes the word at `place` refer to `target`. COFF keeps an addend in the field, where ELF has zeros.
    fn fill(self, word: u32, place: i64, target: i64) -> Result<u32> {
        let bits = |from: u32, count: u32| word >> from & ((1 << count) - 1);
        let with = |word: u32, from: u32, count: u32, value: i64| {
            let mask = ((1 << count) - 1) << from;
            word & !mask | (value as u32) << from & mask
        };
        let distance =
            i32::try_from(target - place).ok().filter(|it| it.abs() < 1 << 27).context("the code is too long")?;
        Ok(match self {
            Self::Word => word.wrapping_add_signed(distance),
            Self::Branch => with(word, 0, 26, i64::from(distance / 4)),
            Self::Page => {
                let addend = ((bits(5, 19) << 2 | bits(29, 2)) << 11) as i32 >> 11;
                let pages = ((target + i64::from(addend)) >> 12) - (place >> 12);
                with(with(word, 29, 2, pages), 5, 19, pages >> 2)
            }
            Self::InPage => {
                // An access counts in its own size, and a vector register's is marked apart.
                let (is_access, is_vector) = (bits(27, 1) == 1, bits(26, 1) & bits(23, 1) == 1);
                let scale = if !is_access {
                    0
                } else if is_vector {
                    4
                } else {
                    bits(30, 2)
                };
                with(word, 10, 12, ((target + i64::from(bits(10, 12) << scale)) & 0xfff) >> scale)
            }
        })
    }
}

/// The code and constants of an object with its references resolved, and the offset of `entry`.
pub fn flatten(object: &[u8], entry: &str) -> Result<(Vec<u8>, u32)> {
    let file = object::File::parse(object)?;
    let is_wanted = |section: &object::Section| {
        let is_for_unwinding =
            section.name().is_ok_and(|name| name.starts_with(".pdata") || name.starts_with(".xdata"));
        matches!(section.kind(), SectionKind::Text | SectionKind::ReadOnlyData) && !is_for_unwinding
    };
    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for section in file.sections().filter(is_wanted) {
        image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.insert(section.index(), image.len() as i64);
        image.extend(section.data()?);
    }
    let position = |symbol: object::Symbol| {
        let start = symbol.section_index().and_then(|index| starts.get(&index));
        start
            .map(|start| start + symbol.address() as i64)
            .with_context(|| format!("the code needs `{}`", symbol.name().unwrap_or("?")))
    };

    for section in file.sections().filter(is_wanted) {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else {
                bail!("the code has an absolute reference")
            };
            let (symbol, place) = (file.symbol_by_index(symbol)?, starts[&section.index()] + offset as i64);
            let Some(field) = Field::of(&relocation, file.architecture()) else {
                bail!("the code has a reference to `{}` that depends on its address", symbol.name()?);
            };
            let word = image[place as usize..].first_chunk_mut().context("a reference lies outside the code")?;
            *word =
                field.fill(u32::from_le_bytes(*word), place, position(symbol)? + relocation.addend())?.to_le_bytes();
        }
    }
    Ok((image, position(file.symbol_by_name(entry).context("the code has no entry point")?)? as u32))
}
