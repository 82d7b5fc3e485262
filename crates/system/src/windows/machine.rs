//! The machine's memory and processor.
#![allow(missing_docs, reason = "Linux's module has them")]

use std::ops::Range;
use std::ptr::null_mut;

use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEMORY_BASIC_INFORMATION, VirtualQuery};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::w;

pub fn page_size() -> u64 {
    4096
}

pub fn physical_memory() -> u64 {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: `status` is valid for the write.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

pub fn address_space_limit() -> u64 {
    u64::MAX
}

pub fn is_mapped(mut range: Range<u64>) -> bool {
    while !range.is_empty() {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: it only looks the address up, and `region` is valid for the write.
        unsafe { VirtualQuery(range.start as *const _, &mut region, size_of_val(&region)) };
        if region.State != MEM_COMMIT {
            return false;
        }
        range.start = region.BaseAddress as u64 + region.RegionSize as u64;
    }
    true
}

pub fn processor_name() -> Option<String> {
    let (key, value) = (w!(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"), w!("ProcessorNameString"));
    let mut name = [0u16; 128];
    let (to, mut bytes) = (name.as_mut_ptr().cast(), size_of_val(&name) as u32);
    // SAFETY: the names are terminated, and the buffer has so many bytes.
    let status = unsafe { RegGetValueW(HKEY_LOCAL_MACHINE, key, value, RRF_RT_REG_SZ, null_mut(), to, &mut bytes) };
    (status == 0).then(|| String::from_utf16_lossy(&name).trim_matches(['\0', ' ']).to_owned())
}

// MinGW's versions of these, which `mul_add` calls, round wrongly.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
extern "C" fn fma(x: f64, y: f64, z: f64) -> f64 {
    libm::fma(x, y, z)
}

#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
extern "C" fn fmaf(x: f32, y: f32, z: f32) -> f32 {
    libm::fmaf(x, y, z)
}
