//! Where the parts of a toolkit are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warpline_system::{files, library};

/// An installed toolkit.
#[derive(Clone, Debug)]
pub struct Toolkit {
    root: PathBuf,
}

impl Toolkit {
    /// The toolkit to which a program in its `bin` or a library in its `lib64` belongs.
    pub fn containing(file: &Path) -> Result<Self> {
        let file = files::resolve(file).with_context(|| format!("cannot find {}", file.display()))?;
        let root = file.ancestors().nth(2).filter(|root| root.join("include/cuda_runtime.h").exists());
        Ok(Self { root: root.with_context(|| format!("{} is not inside a Warpline toolkit", file.display()))?.into() })
    }

    /// The folder of the shared libraries.
    pub fn libraries(&self) -> PathBuf {
        self.path(library::FOLDER)
    }

    /// The stand-in for `ptxas`.
    pub fn assembler(&self) -> PathBuf {
        self.path("bin/ptxas")
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// The Clang that the toolkit holds or was built with or, on a machine without that, apt's or the one on `PATH`.
    pub(crate) fn clang(&self) -> PathBuf {
        let own = self.path("libexec/clang").with_extension(std::env::consts::EXE_EXTENSION);
        let original = own.read_link().map_or(own.clone(), |clang| own.with_file_name(clang));
        let installed = if cfg!(windows) { "clang" } else { "/usr/lib/llvm-22/bin/clang" };
        if original.exists() { original } else { installed.into() }
    }

    pub(crate) fn llvm_libraries(&self) -> PathBuf {
        self.clang().with_file_name("../lib")
    }
}
