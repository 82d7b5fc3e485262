//! NVRTC's options. Most are nvcc's, with a flag and its value in one string.

use anyhow::{Result, bail, ensure};
use warpline_cc::Options;

/// NVRTC's own options that change no result here.
const IGNORED: &str = "device-int128 device-float128 minimal \
    version-ident dQ no-cache time fdevice-time-trace pch create-pch use-pch pch-dir pch-verbose pch-messages \
    instantiate-templates-in-pch fdevice-syntax-only gen-opt-lto";

/// Options whose value is one item to NVRTC, and a list to nvcc.
const SINGLE_VALUED: [&str; 5] = ["-D", "-I", "--define-macro", "--include-path", "--pre-include"];

pub struct Settings {
    pub compiler: Options,
    /// Whether functions with no qualifier are device functions.
    pub default_device: bool,
    /// Whether headers are looked for beside the file that the program is named after.
    pub search_beside_source: bool,
    /// Whether the architecture is `sm_…`, for which NVRTC gives a cubin.
    pub for_real_device: bool,
    /// Whether link-time code is wanted.
    pub for_linking: bool,
}

impl Settings {
    pub fn parse(options: &[String]) -> Result<Self> {
        let (mut default_device, mut search_beside_source, mut for_real_device) = (false, true, false);
        let (mut arguments, mut for_linking) = (Vec::new(), false);
        let mut options = options.iter().map(|option| option.trim()).filter(|option| !option.is_empty()).peekable();
        while let Some(option) = options.next() {
            ensure!(option.starts_with('-'), "`{option}` is not an option");
            let (flag, value) = match option.split_once(['=', ' ']) {
                // `-DNAME=VALUE` and `-I/a folder` have their value attached.
                Some((flag, _)) if flag.len() > 2 && (flag.starts_with("-D") || flag.starts_with("-I")) => {
                    (&option[..2], Some(&option[2..]))
                }
                Some((flag, value)) => (flag, Some(value.trim_start())),
                None => (option, options.next_if(|next| !next.starts_with('-'))),
            };
            match flag.trim_start_matches('-') {
                "default-device" | "device-as-default-execution-space" => default_device = true,
                "no-source-include" => search_beside_source = false,
                name @ ("builtin-move-forward" | "builtin-initializer-list") => {
                    let definition = format!("-D__WARPLINE_NO_{}", name.to_uppercase().replace('-', "_"));
                    arguments.extend((value == Some("false")).then_some(definition));
                }
                "dlto" | "dlink-time-opt" => for_linking = true,
                "optix-ir" => bail!("{flag} is not supported: Warpline makes only PTX"),
                name if IGNORED.split_whitespace().any(|ignored| ignored == name) => {}
                name => {
                    if matches!(name, "arch" | "gpu-architecture") {
                        for_real_device = value.is_some_and(|value| value.starts_with("sm_"));
                    }
                    let argument = value.map_or(flag.to_owned(), |value| format!("{flag}={value}"));
                    let single = SINGLE_VALUED.iter().any(|prefix| flag.starts_with(prefix));
                    arguments.push(if single { argument.replace(',', "\\,") } else { argument });
                }
            }
        }
        arguments.extend(for_linking.then(|| "-rdc=true".into()));
        let mut compiler = Options::parse(&arguments)?;
        compiler.run_time = true;
        Ok(Self { compiler, default_device, search_beside_source, for_real_device, for_linking })
    }
}

#[cfg(test)]
mod tests {
    use super::Settings;

    fn parse(options: &[&str]) -> anyhow::Result<Settings> {
        Settings::parse(&options.iter().map(|&option| option.to_owned()).collect::<Vec<_>>())
    }

    #[test]
    fn values_keep_their_spaces_and_commas() {
        let options = ["-DA=1, 2", "-D B=f(x,y)", "-I/a folder", "-I", "b,c", "--include-path=d", "-DE", "--minimal"];
        let expected = ["-D", "A=1, 2", "-D", "B=f(x,y)", "-I", "/a folder", "-I", "b,c", "-I", "d", "-D", "E"];
        assert_eq!(parse(&options).unwrap().compiler.preprocessor, expected);
    }

    #[test]
    fn only_a_real_architecture_has_a_cubin() {
        assert!(parse(&["--gpu-architecture=sm_90"]).unwrap().for_real_device);
        assert!(!parse(&["-arch", "compute_90"]).unwrap().for_real_device);
    }

    #[test]
    fn mistakes_are_named() {
        for option in ["--frobnicate", "kernel.cu", "-optix-ir", "-arch=sm_1"] {
            let error = format!("{:#}", parse(&[option]).err().unwrap());
            assert!(error.contains(option.split('=').next().unwrap()), "{error}");
        }
    }
}
