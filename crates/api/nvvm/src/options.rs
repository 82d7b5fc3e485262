//! libnvvm's options, as nvcc's.

use anyhow::{Result, bail};

pub fn flags(options: &[String]) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for option in options {
        let (name, value) = option.split_once('=').map_or((&**option, None), |(name, value)| (name, Some(value)));
        let switch = |flag| format!("{flag}={}", value == Some("1"));
        flags.extend(match (name, value) {
            ("-arch" | "-Ofast-compile", Some(_)) => Some(option.clone()),
            ("-ftz" | "-prec-div" | "-prec-sqrt", Some("0" | "1")) => Some(switch(name)),
            ("-fma", Some("0" | "1")) => Some(switch("-fmad")),
            ("-maxreg", Some(count)) => Some(format!("-maxrregcount={count}")),
            ("-opt", Some("0")) => Some("-G".into()),
            // A module's own metadata says how much to describe it. PTX stands in for link-time code.
            ("-g" | "-generate-line-info" | "-gen-lto", None) => None,
            ("-opt", Some("3")) | ("-split-compile" | "-jump-table-density", Some(_)) => None,
            _ => bail!("{option} is an unsupported option"),
        });
    }
    Ok(flags)
}
