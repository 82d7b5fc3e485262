//! Links a toolkit's libraries for Linux.

use std::path::{Path, PathBuf};
use std::{fs, slice};

use anyhow::Result;
use warpline_table::ABI_12;

use crate::parts::{CUDA_12, LIBRARIES, LINKS, Library, global_symbols};
use crate::platform::Platform;
use crate::process::Run;
use crate::{files, llvm_tool, root};

/// What Rust's standard library needs from the system.
const SYSTEM_LIBRARIES: [&str; 4] = ["-lpthread", "-ldl", "-lrt", "-lm"];

pub fn link(platform: &Platform, toolkit: &Path) -> Result<()> {
    files::link(llvm_tool("clang")?, &toolkit.join("libexec/clang"))?;
    LIBRARIES.iter().try_for_each(|library| library.link(platform, toolkit))?;
    // Build systems link these by name. What they hold in NVIDIA's toolkit is part of our drivers and libraries.
    for empty in ["lib64/libcudadevrt.a", "lib64/libculibos.a"] {
        files::make(&toolkit.join(empty), &[], |partial| Ok(fs::write(partial, "!<arch>\n")?))?;
    }
    // Many programs name NVML without calling it, and must start where it is not installed.
    let script = "INPUT(AS_NEEDED(-l:libnvidia-ml.so.1))\n";
    files::make(&toolkit.join("lib64/nvml/libnvidia-ml.so"), &[], |partial| Ok(fs::write(partial, script)?))?;
    for (link, original) in LINKS {
        files::link(original, &toolkit.join(link))?;
    }
    files::copy_tree(&root().join("toolkit/bin"), &toolkit.join("bin"))?;
    files::copy_tree(&root().join("toolkit/pkgconfig"), &toolkit.join("lib64/pkgconfig"))?;
    files::copy_tree(&root().join("toolkit/systemd"), &toolkit.join("share/systemd")).map(drop)
}

/// The object that the shared library with this path is linked from.
pub fn object_of(platform: &Platform, path: &str) -> PathBuf {
    platform.scratch().join(format!("{}.o", path.replace('/', "-")))
}

impl Library {
    fn link(&self, platform: &Platform, toolkit: &Path) -> Result<()> {
        let input = self.input(platform);
        let object = object_of(platform, self.path);
        files::make(&object, slice::from_ref(&input), |partial| self.extract(platform, partial))?;
        self.link_shared(platform, &object, toolkit, self.path)?;

        for (_, path) in CUDA_12.iter().filter(|(current, _)| *current == self.path) {
            files::make(&object_of(platform, path), slice::from_ref(&object), |partial| {
                rename_for_cuda_12(platform, &object, partial)
            })?;
            self.link_shared(platform, &object_of(platform, path), toolkit, path)?;
        }

        let Some(archive) = self.archive else { return Ok(()) };
        files::make(&toolkit.join(archive), slice::from_ref(&object), |partial| {
            platform.tool("ar").arg("crsD").args([partial, &object]).run()
        })
    }

    fn link_shared(&self, platform: &Platform, object: &Path, toolkit: &Path, path: &str) -> Result<()> {
        let name = path.rsplit('/').next().unwrap_or(path);
        if name != "libcuda.so.1" {
            // `warpline run` preloads what these folders hold.
            let is_for_gpus = self.folder.starts_with("libraries/") && !path.contains("refusing");
            let folder = if is_for_gpus { "lib64/preload/maths" } else { "lib64/preload/cpu" };
            files::link(format!("../../../{path}"), &toolkit.join(folder).join(format!("warpline-{name}")))?;
        }
        files::make(&toolkit.join(path), &[object.to_owned()], |partial| {
            let script = object.with_extension("version");
            let globals: String = self.prefixes.iter().map(|prefix| format!("{prefix}*; ")).collect();
            let version = if self.versioned { name } else { "" };
            fs::write(&script, format!("{version} {{ global: {globals}local: *; }};\n"))?;
            // Without -Bsymbolic a library would hand out the functions of whichever one was loaded before it.
            // It is never unloaded, as its threads and signal handlers outlive a `dlclose`.
            platform
                .tool("gcc")
                .args(["-shared", "-Wl,-Bsymbolic,--gc-sections,--as-needed,-z,defs,-z,nodelete,-z,relro"])
                .args([
                    format!("-Wl,-soname,{name}"),
                    "-Xlinker".into(),
                    format!("--version-script={}", script.display()),
                ])
                .args([object, Path::new("-o"), partial])
                .args(SYSTEM_LIBRARIES)
                .run()
        })
    }

    /// Reduces a Rust static library to one object that holds what the exports need, and shows nothing else. Users
    /// link it quickly, and beside Rust code of their own.
    fn extract(&self, platform: &Platform, output: &Path) -> Result<()> {
        let exports = self.exports(platform)?;
        platform
            .tool("ld")
            .args(["-r", "--gc-sections", "--force-group-allocation", "--strip-debug"])
            .args(exports.iter().map(|symbol| format!("--undefined={symbol}")))
            .args([&self.input(platform), Path::new("-o"), output])
            .run()?;
        platform
            .tool("objcopy")
            .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
            .args(exports.iter().map(|symbol| format!("--keep-global-symbol={symbol}")))
            .arg(output)
            .run()
    }
}

/// Gives CUDA 12's form of each function its plain name, and today's a name that is not exported.
fn rename_for_cuda_12(platform: &Platform, object: &Path, output: &Path) -> Result<()> {
    let symbols = global_symbols(object)?;
    let renames = symbols.lines().filter(|symbol| symbol.contains(ABI_12)).flat_map(|symbol| {
        let plain = symbol.replace(ABI_12, "");
        [format!("--redefine-sym={plain}=current_{plain}"), format!("--redefine-sym={symbol}={plain}")]
    });
    platform.tool("objcopy").args(renames).args([object, output]).run()
}
