//! One link, from its inputs to its result.

use std::ffi::CStr;
use std::fmt::Display;

use warpline_fatbin as fatbin;
use warpline_ptx::{Linker, Module};

use crate::options::Options;
use crate::types::*;

/// A status, with a line for the log.
pub struct Failure(nvJitLinkResult, String);

impl Failure {
    pub fn new(status: nvJitLinkResult, message: impl Display) -> Self {
        Self(status, message.to_string())
    }
}

#[derive(Default)]
pub struct Link {
    pub options: Options,
    pub errors: String,
    pub result: Option<String>,
    linker: Linker,
}

impl Link {
    /// Turns a failure into its status, and logs it.
    pub fn report<T>(&mut self, outcome: Result<T, Failure>) -> crate::Result<T> {
        outcome.map_err(|Failure(status, message)| {
            self.errors += &format!("error: {message}\n");
            status
        })
    }

    fn module(&self, bytes: &[u8], name: &str) -> Result<Module, Failure> {
        let fail = |status, error: &dyn Display| Failure::new(status, format!("{name}: {error}"));
        let device = self.options.architecture;
        let text = fatbin::ptx_in(bytes, device).map_err(|error| fail(NVJITLINK_ERROR_INVALID_INPUT, &error))?;
        // The size of text may count its final zero, or a whole buffer.
        let text = CStr::from_bytes_until_nul(&text).map_or(&*text, CStr::to_bytes);
        let module = Module::from_bytes(text).map_err(|error| fail(NVJITLINK_ERROR_PTX_COMPILE, &error))?;
        match module.architecture() {
            (target, _) if target > device => {
                Err(fail(NVJITLINK_ERROR_ARCH_MISMATCH, &format!("it is for sm_{target}, but -arch is sm_{device}")))
            }
            _ => Ok(module),
        }
    }

    pub fn add(&mut self, kind: nvJitLinkInputType, bytes: &[u8], name: &str) -> Result<(), Failure> {
        let refuse = |status, why| Err(Failure::new(status, format!("{name}: {why}")));
        let kind = match kind {
            NVJITLINK_INPUT_ANY if bytes.starts_with(b"!<arch>\n") => NVJITLINK_INPUT_LIBRARY,
            NVJITLINK_INPUT_ANY if fatbin::embedded(bytes).next().is_some() => NVJITLINK_INPUT_OBJECT,
            NVJITLINK_INPUT_ANY => NVJITLINK_INPUT_PTX,
            kind => kind,
        };
        match kind {
            NVJITLINK_INPUT_LTOIR if !self.options.optimises_at_link_time => {
                return refuse(NVJITLINK_ERROR_LTO_NOT_ENABLED, "link-time code needs -lto");
            }
            NVJITLINK_INPUT_LTOIR if !bytes.windows(8).any(|window| window == b".version") => {
                return refuse(NVJITLINK_ERROR_INVALID_INPUT, "NVIDIA's link-time code is not supported: give PTX");
            }
            NVJITLINK_INPUT_PTX | NVJITLINK_INPUT_CUBIN | NVJITLINK_INPUT_FATBIN | NVJITLINK_INPUT_LTOIR => {
                self.linker.add(name, self.module(bytes, name)?);
            }
            NVJITLINK_INPUT_OBJECT => {
                for part in fatbin::embedded(bytes) {
                    self.linker.add(name, self.module(part, name)?);
                }
            }
            NVJITLINK_INPUT_LIBRARY => {
                let members: Vec<_> = fatbin::embedded(bytes).filter_map(|part| self.module(part, name).ok()).collect();
                members.into_iter().for_each(|member| self.linker.add_member(name, member));
            }
            _ => return refuse(NVJITLINK_ERROR_INCORRECT_INPUT_TYPE, "this kind of input is not supported"),
        }
        Ok(())
    }

    pub fn complete(&mut self) -> Result<(), Failure> {
        self.result = Some(self.linker.link().map_err(|message| Failure(NVJITLINK_ERROR_INTERNAL, message))?);
        Ok(())
    }
}
