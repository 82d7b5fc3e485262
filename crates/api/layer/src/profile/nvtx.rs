//! NVTX's ranges, marks and names.
//!
//! NVTX is a set of headers. Each program or library that has them opens the file that `NVTX_INJECTION64_PATH` names,
//! which is this one, and has it fill a table of functions.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libc::wchar_t;
use warpline_abi::{CU_STREAM_LEGACY, CUstream, contain};
use warpline_recording::{Name, Range, Record, Recorder, Thread};

use super::{PROFILER, process};

const CALLBACKS: u32 = 1;
const CORE: u32 = 1;
const DRIVER: u32 = 2;
const RUNTIME: u32 = 4;
const DOMAINS: u32 = 5;

#[repr(C)]
struct Callbacks {
    size: usize,
    table: unsafe extern "C" fn(module: u32, table: *mut *const *mut *const (), last: *mut u32) -> c_int,
}

#[repr(C)]
struct Attributes {
    before: [u64; 4],
    message_kind: i32,
    message: *const c_void,
}

/// The handle of a domain or of a registered string. It is leaked, and so serves a forked child too.
struct Kept(Vec<u8>);

/// A way to give a text.
trait Message {
    /// # Safety
    /// The pointer is null, or as NVTX documents.
    unsafe fn text(pointer: *const Self) -> Vec<u8>;
}

impl Message for c_char {
    unsafe fn text(pointer: *const Self) -> Vec<u8> {
        // SAFETY: the caller's promise.
        if pointer.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(pointer) }.to_bytes().to_vec() }
    }
}

impl Message for wchar_t {
    unsafe fn text(pointer: *const Self) -> Vec<u8> {
        // SAFETY: the caller's promise. Nothing is read past the zero.
        let units = (0..).map_while(|index| unsafe { pointer.add(index).as_ref() }.filter(|&&unit| unit != 0));
        units
            .map(|&unit| char::from_u32(u32::from_ne_bytes(unit.to_ne_bytes())).unwrap_or('\u{fffd}'))
            .collect::<String>()
            .into_bytes()
    }
}

impl Message for Kept {
    unsafe fn text(pointer: *const Self) -> Vec<u8> {
        // SAFETY: the caller's promise.
        unsafe { pointer.as_ref() }.map(|kept| kept.0.clone()).unwrap_or_default()
    }
}

impl Message for Attributes {
    unsafe fn text(pointer: *const Self) -> Vec<u8> {
        // SAFETY: the caller's promise. The kind says what the message is.
        unsafe {
            match pointer.as_ref().map(|it| (it.message_kind, it.message)) {
                Some((1, message)) => c_char::text(message.cast()),
                Some((2, message)) => wchar_t::text(message.cast()),
                Some((3, message)) => Kept::text(message.cast()),
                _ => Vec::new(),
            }
        }
    }
}

thread_local! {
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// # Safety
/// As for [`Message::text`].
unsafe fn name<M: Message>(recorder: &Recorder, message: *const M) -> Name {
    // SAFETY: the caller's promise.
    if message.is_null() { Name::default() } else { recorder.name(unsafe { M::text(message) }) }
}

/// # Safety
/// As for [`Message::text`].
unsafe fn record<M: Message>(domain: *const Kept, message: *const M, event: impl FnOnce(Name) -> Range) {
    contain(|| {
        let recorder = process::recorder()?;
        // SAFETY: the caller's promise.
        let (domain, event) = unsafe { (name(recorder, domain), event(name(recorder, message))) };
        recorder.write(&Record::Range { thread: process::thread(recorder), time: recorder.now(), domain, event });
        Some(())
    });
}

const NOTHING: *const Kept = std::ptr::null();

/// NVTX's functions. Each has the contract of [`Message::text`], and those without a domain pass on to those with one.
#[allow(unsafe_op_in_unsafe_fn)]
mod functions {
    use super::*;

    pub unsafe extern "C" fn mark_in<M: Message>(domain: *const Kept, message: *const M) {
        record(domain, message, Range::Mark);
    }

    pub unsafe extern "C" fn start_in<M: Message>(domain: *const Kept, message: *const M) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Relaxed);
        record(domain, message, |name| Range::Start(id, name));
        id
    }

    pub unsafe extern "C" fn end_in(domain: *const Kept, id: u64) {
        record(domain, NOTHING, |_| Range::End(id));
    }

    pub unsafe extern "C" fn push_in<M: Message>(domain: *const Kept, message: *const M) -> c_int {
        record(domain, message, Range::Push);
        DEPTH.replace(DEPTH.get().saturating_add(1))
    }

    pub unsafe extern "C" fn pop_in(domain: *const Kept) -> c_int {
        record(domain, NOTHING, |_| Range::Pop);
        DEPTH.replace((DEPTH.get() - 1).max(0)) - 1
    }

    pub unsafe extern "C" fn mark<M: Message>(message: *const M) {
        mark_in(NOTHING, message);
    }

    pub unsafe extern "C" fn start<M: Message>(message: *const M) -> u64 {
        start_in(NOTHING, message)
    }

    pub unsafe extern "C" fn end(id: u64) {
        end_in(NOTHING, id);
    }

    pub unsafe extern "C" fn push<M: Message>(message: *const M) -> c_int {
        push_in(NOTHING, message)
    }

    pub unsafe extern "C" fn pop() -> c_int {
        pop_in(NOTHING)
    }

    pub unsafe extern "C" fn create_domain<M: Message>(message: *const M) -> *const Kept {
        Box::leak(Box::new(Kept(M::text(message))))
    }

    pub unsafe extern "C" fn register_string<M: Message>(_: *const Kept, message: *const M) -> *const Kept {
        create_domain(message)
    }

    pub unsafe extern "C" fn name_thread<M: Message>(thread: Thread, message: *const M) {
        contain(|| {
            let recorder = process::recorder()?;
            // The system's name for the calling thread must not come later and replace this.
            process::thread(recorder);
            recorder.write(&Record::Thread(thread, name(recorder, message)));
            Some(())
        });
    }

    pub unsafe extern "C" fn name_stream<M: Message>(stream: CUstream, message: *const M) {
        contain(|| {
            let recorder = process::recorder().filter(|_| !warpline_system::process::forked())?;
            let stream = PROFILER.stream(recorder, stream.or(CU_STREAM_LEGACY))?;
            recorder.write(&Record::StreamName(stream.id, name(recorder, message)));
            Some(())
        });
    }
}

/// Each of our functions, with its module and its number there.
fn entries() -> [(u32, u32, *const ()); 26] {
    use functions::*;
    [
        (CORE, 1, mark::<Attributes> as _),
        (CORE, 2, mark::<c_char> as _),
        (CORE, 3, mark::<wchar_t> as _),
        (CORE, 4, start::<Attributes> as _),
        (CORE, 5, start::<c_char> as _),
        (CORE, 6, start::<wchar_t> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<Attributes> as _),
        (CORE, 9, push::<c_char> as _),
        (CORE, 10, push::<wchar_t> as _),
        (CORE, 11, pop as _),
        (CORE, 14, name_thread::<c_char> as _),
        (CORE, 15, name_thread::<wchar_t> as _),
        (DRIVER, 5, name_stream::<c_char> as _),
        (DRIVER, 6, name_stream::<wchar_t> as _),
        (RUNTIME, 3, name_stream::<c_char> as _),
        (RUNTIME, 4, name_stream::<wchar_t> as _),
        (DOMAINS, 1, mark_in::<Attributes> as _),
        (DOMAINS, 2, start_in::<Attributes> as _),
        (DOMAINS, 3, end_in as _),
        (DOMAINS, 4, push_in::<Attributes> as _),
        (DOMAINS, 5, pop_in as _),
        (DOMAINS, 10, register_string::<c_char> as _),
        (DOMAINS, 11, register_string::<wchar_t> as _),
        (DOMAINS, 12, create_domain::<c_char> as _),
        (DOMAINS, 13, create_domain::<wchar_t> as _),
    ]
}

/// What NVTX calls. Returns whether the table is filled.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(exports: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    // SAFETY: NVTX gives null or its callbacks, and they give a table whose entries up to `last` are null or writable.
    unsafe {
        let Some(callbacks) = exports(CALLBACKS).as_ref() else { return 0 };
        for (module, number, function) in entries() {
            let (mut table, mut last) = (std::ptr::null(), 0);
            if (callbacks.table)(module, &raw mut table, &raw mut last) != 0
                && number <= last
                && let Some(entry) = table.add(number as usize).read().as_mut()
            {
                *entry = function;
            }
        }
    }
    1
}
