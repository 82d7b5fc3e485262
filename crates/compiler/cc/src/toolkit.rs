//! Where the parts of a toolkit are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// An installed toolkit.
#[derive(Clone, Debug)]
pub struct Toolkit {
    root: PathBuf,
}

impl Toolkit {
    /// The toolkit to which a program in its `bin` or a library in its `lib64` belongs.
    pub fn containing(file: &Path) -> Result<Self> {
        let file = file.canonicalize().with_context(|| format!("cannot find {}", file.display()))?;
        let root = file.ancestors().nth(2).filter(|root| root.join("include/cuda_runtime.h").exists());
        Ok(Self { root: root.with_context(|| format!("{} is not inside a Warpline toolkit", file.display()))?.into() })
    }

    /// The folder of the C libraries.
    pub fn libraries(&self) -> PathBuf {
        self.path("lib64")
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

    /// The Clang that the toolkit holds or was built with or, on a machine without that, apt's.
    pub(crate) fn clang(&self) -> PathBuf {
        let link = self.path("libexec/clang");
        let original = link.read_link().ok().map(|clang| link.with_file_name(clang)).filter(|clang| clang.exists());
        original.unwrap_or_else(|| "/usr/lib/llvm-22/bin/clang".into())
    }

    pub(crate) fn llvm_libraries(&self) -> PathBuf {
        self.clang().with_file_name("../lib")
    }
}
