//! Outliving requests to end, so as to clean up or report first.

use std::ffi::{c_int, c_void};
use std::process::Child;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

/// Those with which users and schedulers stop or warn a job.
const SIGNALS: [c_int; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

/// The latest signal, and the process that signals are passed on to. Zero is none.
static LATEST: AtomicI32 = AtomicI32::new(0);
static RECIPIENT: AtomicI32 = AtomicI32::new(0);

fn pass_on(signal: c_int) {
    if let pid @ 1.. = RECIPIENT.load(SeqCst) {
        // SAFETY: the call takes no pointer, and may be made in a handler.
        unsafe { libc::kill(pid, signal) };
    }
}

/// Returns the action that the signal had.
fn catch(signal: c_int) -> libc::sigaction {
    extern "C" fn note(signal: c_int, details: &libc::siginfo_t, _: *mut c_void) {
        LATEST.store(signal, SeqCst);
        // A terminal sends its signals to our children as well.
        if details.si_code != libc::SI_KERNEL {
            pass_on(signal);
        }
    }
    // SAFETY: zeros are a valid action, and the handler has the type that the flag asks for.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = (std::mem::zeroed(), std::mem::zeroed());
        (action.sa_sigaction, action.sa_flags) = (note as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(signal, std::ptr::null(), &raw mut before);
        // What is ignored, as under `nohup`, must stay so for our children to inherit.
        if before.sa_sigaction != libc::SIG_IGN {
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
        before
    }
}

/// Makes this process outlive Ctrl-C.
pub fn defer() {
    catch(libc::SIGINT);
}

/// Dies of a deferred request, if one came, so that Make and shells stop too.
pub fn resume() {
    if let signal @ 1.. = LATEST.load(SeqCst) {
        // SAFETY: neither call touches memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Until this is dropped, requests to end go to a child instead of this process.
pub struct Forwarding([libc::sigaction; SIGNALS.len()]);

impl Forwarding {
    /// Comes before the child is started, so that no request is lost.
    pub fn start() -> Self {
        Self(SIGNALS.map(catch))
    }

    /// Names the child, which gets any request that has already come; or nobody, once it has been waited for.
    pub fn to(&self, child: Option<&Child>) {
        RECIPIENT.store(child.map_or(0, |child| child.id() as i32), SeqCst);
        pass_on(LATEST.load(SeqCst));
    }

    /// Whether a request has come.
    pub fn was_interrupted(&self) -> bool {
        LATEST.load(SeqCst) != 0
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.to(None);
        for (signal, before) in SIGNALS.into_iter().zip(&self.0) {
            // SAFETY: this is the action that the signal had.
            unsafe { libc::sigaction(signal, before, std::ptr::null_mut()) };
        }
        LATEST.store(0, SeqCst);
    }
}
