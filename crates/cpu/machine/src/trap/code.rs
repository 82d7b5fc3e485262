//! The ranges of generated code, in a list that a signal handler can read.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use warpline_system::sync::Mutex;

/// Entries are reused but never freed, so readers need no lock. An unused one ends at 0.
struct Entry {
    start: AtomicUsize,
    end: AtomicUsize,
    next: Option<&'static Entry>,
}

static FIRST: AtomicPtr<Entry> = AtomicPtr::new(std::ptr::null_mut());
static UNUSED: Mutex<Vec<&'static Entry>> = Mutex::new(Vec::new());

fn first() -> Option<&'static Entry> {
    // SAFETY: only leaked entries are stored.
    unsafe { FIRST.load(SeqCst).as_ref() }
}

/// Keeps a range of code registered. Drop it before unmapping the code.
pub struct RegisteredCode(&'static Entry);

/// Makes faults at these instruction addresses end the running [`call_generated`](super::call_generated).
#[must_use]
pub fn register_code(range: Range<usize>) -> RegisteredCode {
    super::install();
    let mut unused = UNUSED.lock();
    let entry = unused.pop().unwrap_or_else(|| {
        let entry: &Entry = Box::leak(Box::new(Entry { start: 0.into(), end: 0.into(), next: first() }));
        FIRST.store(std::ptr::from_ref(entry).cast_mut(), SeqCst);
        entry
    });
    entry.start.store(range.start, SeqCst);
    entry.end.store(range.end, SeqCst);
    RegisteredCode(entry)
}

impl Drop for RegisteredCode {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        UNUSED.lock().push(self.0);
    }
}

pub(super) fn is_registered(address: usize) -> bool {
    std::iter::successors(first(), |entry| entry.next).any(|entry| {
        // Reading the end twice keeps apart the bounds of an old range and its replacement.
        let end = entry.end.load(SeqCst);
        (entry.start.load(SeqCst)..end).contains(&address) && entry.end.load(SeqCst) == end
    })
}
