//! The machine's memory and processor.

use std::ops::Range;

/// The size of a page.
pub fn page_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The memory that this process may use: the machine's, or its container's limit if that is less.
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * page_size();
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    machine.min(limit.unwrap_or(u64::MAX))
}

/// The address space that this process may map (`ulimit -v`).
pub fn address_space_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}

/// Whether every page of `range` is mapped in this process.
pub fn is_mapped(range: Range<u64>) -> bool {
    let start = range.start - range.start % page_size();
    // SAFETY: an asynchronous `msync` only looks the range up.
    unsafe { libc::msync(start as *mut _, (range.end - start) as usize, libc::MS_ASYNC) == 0 }
}

/// The processor's model name, if the system gives one.
pub fn processor_name() -> Option<String> {
    use std::io::BufRead;
    let lines = std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?).lines();
    let line = lines.map_while(std::io::Result::ok).find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
