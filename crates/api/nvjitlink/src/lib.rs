//! `libnvJitLink`, which links device code while a program runs. Internal to Warpline.
//!
//! It links PTX and makes PTX, which is also what our other libraries give when asked for a cubin or for link-time code.
#![allow(non_snake_case)]

mod calls;
mod link;
mod options;

use types::*;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

// Programs built with NVIDIA's header call each function by a name that ends in their release.
std::arch::global_asm!(
    ".irp name, Create, Destroy, AddData, AddFile, Complete, GetLinkedCubinSize, GetLinkedCubin, GetLinkedPtxSize, \
     GetLinkedPtx, GetErrorLogSize, GetErrorLog, GetInfoLogSize, GetInfoLog",
    ".irp release, _12_0, _12_1, _12_2, _12_3, _12_4, _12_5, _12_6, _12_8, _12_9, _13_0, _13_1, _13_2",
    r".globl __nvJitLink\name\release",
    r".type __nvJitLink\name\release, %function",
    #[cfg(target_arch = "x86_64")]
    r"__nvJitLink\name\release: jmp nvJitLink\name",
    #[cfg(target_arch = "aarch64")]
    r"__nvJitLink\name\release: b nvJitLink\name",
    ".endr",
    ".endr",
);

type Result<T = ()> = std::result::Result<T, nvJitLinkResult>;

warpline_abi::statuses!(nvJitLinkResult {
    success: NVJITLINK_SUCCESS,
    invalid_value: NVJITLINK_ERROR_NULL_INPUT,
    not_supported: NVJITLINK_ERROR_INTERNAL,
    panicked: NVJITLINK_ERROR_INTERNAL,
});

pub(crate) fn nvJitLinkVersion(major: Out<u32>, minor: Out<u32>) -> Result {
    major.write(CUDA_VERSION / 1000);
    minor.write(CUDA_VERSION % 1000 / 10);
    Ok(())
}
