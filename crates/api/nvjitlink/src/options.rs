//! nvJitLink's options.

use warpline_cc::Architecture;

use crate::link::Failure;
use crate::types::*;

/// These tune the making of machine code, which is left to the driver that loads the result.
const IGNORED: &str = "-maxrregcount -time -verbose -O0 -O1 -O2 -O3 -g -lineinfo -ftz -prec-div -prec-sqrt -fma \
    -kernels-used -variables-used -optimize-unused-variables -Xptxas -Xnvvm -split-compile -split-compile-extended \
    -jump-table-density -no-cache -device-stack-protector";

#[derive(Default)]
pub struct Options {
    /// Ten times the compute capability.
    pub architecture: u32,
    pub optimises_at_link_time: bool,
    pub makes_ptx: bool,
}

impl Options {
    pub fn parse(options: &[String]) -> Result<Self, Failure> {
        let mut parsed = Self::default();
        for option in options {
            match option.split_once('=').unwrap_or((option, "")) {
                ("-arch", name) => {
                    let unknown = |error| Failure::new(NVJITLINK_ERROR_UNRECOGNIZED_ARCH, error);
                    parsed.architecture = name.parse::<Architecture>().map_err(unknown)?.number;
                }
                ("-lto", _) => parsed.optimises_at_link_time = true,
                ("-ptx", _) => parsed.makes_ptx = true,
                (name, _) if IGNORED.split_whitespace().any(|ignored| ignored == name) => {}
                _ => return Err(Failure::new(NVJITLINK_ERROR_UNRECOGNIZED_OPTION, format!("unknown option {option}"))),
            }
        }
        match parsed {
            Self { architecture: 0, .. } => Err(Failure::new(NVJITLINK_ERROR_MISSING_ARCH, "-arch is missing")),
            Self { makes_ptx: true, optimises_at_link_time: false, .. } => {
                Err(Failure::new(NVJITLINK_ERROR_INCOMPATIBLE_OPTIONS, "-ptx needs -lto"))
            }
            _ => Ok(parsed),
        }
    }
}
