//! The calling thread.

use std::time::Duration;

/// The processor time that it has used.
pub fn time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Leaves asynchronous signals, such as Ctrl-C, to the application's own threads.
pub fn block_asynchronous_signals() {
    // SAFETY: the set is initialised by `sigfillset` before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigfillset(&mut set);
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGPROF] {
            libc::sigdelset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// Fills `frames` with the return addresses on its stack, innermost first, and says how many there are.
pub fn backtrace(frames: &mut [u64]) -> usize {
    // SAFETY: the slice has room for that many pointers.
    unsafe { libc::backtrace(frames.as_mut_ptr().cast(), frames.len() as i32) }.max(0) as usize
}
