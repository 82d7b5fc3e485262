//! The platforms that Warpline runs on, and building for one from another.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Run, command};
use crate::{files, from_dev, target};

pub struct Platform {
    pub name: &'static str,
    /// Rust's name for it.
    triple: &'static str,
    /// What the names of GCC and binutils for it start with, elsewhere.
    prefix: &'static str,
}

const PLATFORMS: [Platform; 4] = [
    Platform { name: "x86_64-linux", triple: "x86_64-unknown-linux-gnu", prefix: "x86_64-linux-gnu-" },
    Platform { name: "aarch64-linux", triple: "aarch64-unknown-linux-gnu", prefix: "aarch64-linux-gnu-" },
    Platform { name: "x86_64-windows", triple: "x86_64-pc-windows-gnu", prefix: "x86_64-w64-mingw32-" },
    Platform { name: "aarch64-windows", triple: "aarch64-pc-windows-gnullvm", prefix: "aarch64-w64-mingw32-" },
];

impl Platform {
    pub fn named(name: &str) -> Result<&'static Self> {
        let known = PLATFORMS.map(|platform| platform.name).join(", ");
        PLATFORMS
            .iter()
            .find(|platform| platform.name == name)
            .with_context(|| format!("`{name}` is not one of {known}"))
    }

    pub fn native() -> &'static Self {
        Self::named(&format!("{ARCH}-{OS}")).expect("warpline-system compiles for no other")
    }

    pub fn is_native(&self) -> bool {
        self.name == Self::native().name
    }

    pub fn is_windows(&self) -> bool {
        self.name.ends_with("windows")
    }

    /// The folder for what is made on the way.
    pub fn scratch(&self) -> PathBuf {
        target(if self.is_native() { "" } else { self.name }).join("scratch")
    }

    /// One of Cargo's results.
    pub fn built(&self, name: &str) -> PathBuf {
        if self.is_native() { target("release") } else { target("cross").join(self.triple).join("release") }.join(name)
    }

    /// `gcc`, or one of binutils.
    pub fn tool(&self, name: &str) -> Command {
        match self.is_native() {
            true => command(if name == "gcc" { "cc" } else { name }),
            false => command(format!("{}{name}", self.prefix)),
        }
    }

    /// Cargo, with a subcommand.
    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let mut cargo = command("cargo");
        if self.is_native() {
            cargo.arg(subcommand);
            return Ok(cargo);
        }
        let rust = from_dev("WARPLINE_TOOLS")?.join("rust");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([rust.join("bin")].into_iter().chain(std::env::split_paths(&path)))?;
        let variable = |name| format!("CARGO_TARGET_{}_{name}", self.triple.to_uppercase().replace('-', "_"));
        cargo.args([subcommand, "-Zbuild-std=std,panic_unwind", "--target", self.triple]);
        cargo.env("PATH", path).env("RUSTC_BOOTSTRAP", "1").env("CARGO_TARGET_DIR", target("cross"));
        // `cargo run` has left these pointing at its own Rust.
        cargo.env_remove("CARGO").env_remove("RUSTUP_TOOLCHAIN").env_remove("LD_LIBRARY_PATH");
        cargo.env(variable("LINKER"), format!("{}gcc", self.prefix));
        if self.is_windows() && subcommand == "build" {
            // Cargo does not build the two objects between which a program for MinGW is linked.
            for name in ["rsbegin", "rsend"] {
                files::make(&self.scratch().join(name).with_extension("o"), &[], |partial| {
                    let source = rust.join(format!("lib/rustlib/src/rust/library/rtstartup/{name}.rs"));
                    let mut rustc = command(rust.join("bin/rustc"));
                    rustc.env("RUSTC_BOOTSTRAP", "1").env_remove("LD_LIBRARY_PATH").args([
                        "--emit=obj",
                        "--target",
                        self.triple,
                        "-o",
                    ]);
                    rustc.args([partial, &source]).run()
                })?;
            }
            cargo.env(variable("RUSTFLAGS"), format!("-Lnative=target/{}/scratch", self.name));
        }
        Ok(cargo)
    }
}
