//! Tells when another process of this machine has exited. UCX takes it for alive until its parent has waited for it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// A number that two processes share only if they mean the same by a process id. Zero if that is unknown.
pub fn neighbourhood() -> u64 {
    let (Ok(boot), Ok(namespace)) = (fs::read("/proc/sys/kernel/random/boot_id"), fs::read_link("/proc/self/ns/pid"))
    else {
        return 0;
    };
    let mut hasher = DefaultHasher::new();
    (boot, namespace).hash(&mut hasher);
    hasher.finish()
}

pub struct Neighbour(OwnedFd);

impl Neighbour {
    pub fn find(id: u64) -> Option<Self> {
        // SAFETY: the call takes no pointer.
        let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, id, 0) };
        // SAFETY: the descriptor is new.
        (descriptor >= 0).then(|| Self(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }))
    }

    pub fn has_exited(&self) -> bool {
        let mut wanted = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry.
        unsafe { libc::poll(&raw mut wanted, 1, 0) > 0 }
    }
}
