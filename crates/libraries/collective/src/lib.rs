//! `libnccl`, which moves and reduces data between devices. Internal to Warpline.
//!
//! A call becomes rounds of sends and merges (`plan`). A round becomes kernels around an exchange of messages, for
//! which the stream waits (`lane`). Messages are host memory, and `transport` delivers them.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod calls;
mod communicator;
mod creation;
mod direct;
mod error;
mod group;
mod kernels;
mod lane;
mod memory;
mod plan;
mod transport;

use error::{Error, Result, require};
use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

struct Library;

impl Api for Library {
    type Status = ncclResult_t;
    type Error = Error;

    fn invalid_value() -> Error {
        Error::new(ncclInvalidArgument, "an argument is null")
    }

    fn not_supported() -> Error {
        Error::new(ncclInvalidUsage, "not supported")
    }

    fn panicked() -> Error {
        Error::new(ncclInternalError, "a fault in Warpline")
    }

    fn finish(symbol: &'static str, outcome: Result) -> ncclResult_t {
        outcome.map_or_else(|error| error.report(symbol), |()| ncclSuccess)
    }
}

pub(crate) fn ncclGetVersion(version: Out<i32>) -> Result {
    version.write(NCCL_VERSION_CODE as i32);
    Ok(())
}
