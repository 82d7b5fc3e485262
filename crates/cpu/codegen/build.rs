//! Links the LLVM that `LLVM_CONFIG` names, which `./dev` sets.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let config = std::env::var_os("LLVM_CONFIG").unwrap_or_else(|| "llvm-config-22".into());
    let ask = |args: &[&str]| {
        let output = Command::new(&config)
            .args(args)
            .output()
            .unwrap_or_else(|error| panic!("cannot run {config:?}, which ./dev installs: {error}"));
        String::from_utf8(output.stdout).expect("llvm-config prints text").trim().to_owned()
    };
    let folder = ask(&["--libdir"]);
    println!("cargo::rustc-link-search=native={folder}");
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
    println!("cargo::rustc-link-lib={}", ask(&["--link-shared", "--libs"]).trim_start_matches("-l"));
}
