//! Takes the times of a GPU's work from CUPTI, NVIDIA's tracing library, where the machine has it.
//!
//! An event holds a GPU up for microseconds, which is as long as many kernels run, and cannot see into a graph. CUPTI
//! has neither fault. But it serves one client, so we step aside for a program that wants it for itself.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use warpline_abi::{contain, warn};
use warpline_client::loader::SharedLibrary;
use warpline_recording::{Cause, Direction, Record, Recorder, Task, Work};
use warpline_system::sync::Mutex;

use super::{process, unrecorded};
use crate::common::beside_captures;

/// The releases whose records have the layouts that [`Activity`] reads.
const LIBRARIES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];

const COPY: u32 = 1;
const FILL: u32 = 2;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
const KINDS: [u32; 4] = [KERNEL, COPY, FILL, PEER_COPY];
const FORCED: u32 = 1;
const NOT_INITIALISED: c_int = 15;

/// A killed process loses the buffer that is being filled, which holds about a thousand kernels.
type Buffer = [u64; 32 << 10];

type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

/// The functions that we call. Each returns 0 on success.
struct Cupti {
    register: unsafe extern "C" fn(Request, Complete) -> c_int,
    enable: extern "C" fn(u32) -> c_int,
    disable: extern "C" fn(u32) -> c_int,
    flush: extern "C" fn(u32) -> c_int,
    next: unsafe extern "C" fn(*mut u8, usize, *mut *const u8) -> c_int,
    now: extern "C" fn(&mut u64) -> c_int,
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Held while tracing starts, stops or is flushed. True once the program has asked for CUPTI.
static IS_TAKEN: Mutex<bool> = Mutex::new(false);

/// # Safety
/// `F` is the type of a pointer to the function.
unsafe fn function<F>(library: &SharedLibrary, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    library.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl Cupti {
    /// The one that the process has, or else one that the dynamic loader finds.
    fn open() -> Option<Self> {
        let names = || LIBRARIES.iter().map(std::path::Path::new);
        let library =
            &names().find_map(SharedLibrary::loaded).or_else(|| names().find_map(|it| SharedLibrary::open(it).ok()))?;
        // SAFETY: the fields have the types that CUPTI documents.
        unsafe {
            Some(Self {
                register: function(library, c"cuptiActivityRegisterCallbacks")?,
                enable: function(library, c"cuptiActivityEnable")?,
                disable: function(library, c"cuptiActivityDisable")?,
                flush: function(library, c"cuptiActivityFlushAll")?,
                next: function(library, c"cuptiActivityGetNextRecord")?,
                now: function(library, c"cuptiGetTimestamp")?,
            })
        }
    }
}

pub fn is_tracing() -> bool {
    IS_TRACING.load(Ordering::Acquire)
}

/// Starts to trace, if CUPTI is there and accepts the driver and the GPU.
pub fn start() {
    let is_taken = IS_TAKEN.lock();
    let Some(cupti) = (!*is_taken).then(Cupti::open).flatten() else { return };
    let cupti = CUPTI.get_or_init(|| cupti);
    // SAFETY: the callbacks keep CUPTI's contract, and this library is never unloaded.
    let is_registered = unsafe { (cupti.register)(lend_buffer, read_buffer) } == 0;
    if is_registered && KINDS.into_iter().all(|kind| (cupti.enable)(kind) == 0 || kind == PEER_COPY) {
        IS_TRACING.store(true, Ordering::Release);
    } else {
        KINDS.into_iter().for_each(|kind| _ = (cupti.disable)(kind));
    }
}

/// Records the buffers whose work has all finished. It does not wait for the device.
pub fn flush() {
    let _serial = IS_TAKEN.lock();
    CUPTI.get().filter(|_| is_tracing()).map(|cupti| beside_captures(|| (cupti.flush)(0)));
}

/// As [`flush`], as long as that has cost the program no more than one part in `SHARE` of the last second.
pub fn flush_if_cheap(recorder: &Recorder) {
    const SHARE: u64 = 200;
    const SECOND: u64 = 1_000_000_000;
    static DUE: AtomicU64 = AtomicU64::new(0);
    let (start, due) = (recorder.now(), DUE.load(Ordering::Relaxed));
    if is_tracing() && start >= due {
        flush();
        DUE.store(due.max(start.saturating_sub(SECOND)) + SHARE * (recorder.now() - start), Ordering::Relaxed);
    }
}

/// Records all work that has finished, and leaves CUPTI alone from then on.
pub fn stop() {
    let mut is_taken = IS_TAKEN.lock();
    *is_taken = true;
    if let Some(cupti) = CUPTI.get().filter(|_| IS_TRACING.swap(false, Ordering::AcqRel)) {
        unrecorded(|| {
            (cupti.flush)(FORCED);
            KINDS.into_iter().for_each(|kind| _ = (cupti.disable)(kind));
        });
    }
}

unsafe extern "C" fn lend_buffer(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: the pointers are the outputs. CUPTI takes a null buffer as a refusal.
    unsafe { (*buffer, *size, *most_records) = (libc::calloc(1, size_of::<Buffer>()).cast(), size_of::<Buffer>(), 0) };
}

unsafe extern "C" fn read_buffer(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    contain(|| {
        let (cupti, recorder, mut theirs) = (CUPTI.get()?, process::recorder()?, 0);
        // Of a few readings of both clocks, the least is the one that nothing interrupted.
        let offset = |_| ((cupti.now)(&mut theirs) == 0).then(|| recorder.now() as i64 - theirs as i64);
        let (offset, mut record) = ((0..3).filter_map(offset).min()?, ptr::null());
        // SAFETY: CUPTI has filled so much of the buffer, and gives its records one by one.
        unsafe {
            while filled > 0 && (cupti.next)(buffer, filled, &raw mut record) == 0 {
                Activity(record).work(recorder, offset).inspect(|&work| recorder.write(&Record::Work(work)));
            }
        }
        Some(())
    });
    // SAFETY: it is from `lend_buffer`.
    unsafe { libc::free(buffer.cast()) };
}

/// One of CUPTI's records. Its releases add fields only after those that are read here.
struct Activity(*const u8);

impl Activity {
    /// # Safety
    /// The record has a `T` at this offset.
    unsafe fn field<T>(&self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    /// What it describes, if that finished. `offset` takes CUPTI's clock to ours.
    ///
    /// # Safety
    /// It is a whole record.
    unsafe fn work(&self, recorder: &Recorder, offset: i64) -> Option<Work> {
        // SAFETY: the kind says which layout it has.
        unsafe {
            let (task, [device, stream, order, node]) = match self.field(0) {
                KERNEL => {
                    let name: *const c_char = self.field(104);
                    let symbol = recorder.name(if name.is_null() { b"" } else { CStr::from_ptr(name).to_bytes() });
                    (Task::Kernel { symbol, grid: self.field(52), block: self.field(64) }, [40, 48, 92, 144])
                }
                COPY => (self.copy(), [32, 40, 44, 64]),
                PEER_COPY => (self.copy(), [32, 40, 60, 72]),
                FILL => (Task::Fill { bytes: self.field(8) }, [32, 40, 44, 64]),
                _ => return None,
            };
            let [device, stream, order] = [device, stream, order].map(|offset| self.field(offset));
            let cause = Cause::Traced { task, device, stream, order, in_graph: self.field::<u64>(node) != 0 };
            let [start, end]: [u64; 2] = self.field(16);
            let duration = end.checked_sub(start).filter(|_| start != 0)?;
            Some(Work { start: start.checked_add_signed(offset)?, duration, cause })
        }
    }

    /// # Safety
    /// It is the record of a copy.
    unsafe fn copy(&self) -> Task {
        const PAGEABLE: u8 = 1;
        // SAFETY: the caller's promise.
        let ([kind, from, to], bytes): ([u8; 3], _) = unsafe { (self.field(4), self.field(8)) };
        let direction = match kind {
            1 | 3 => Direction::ToDevice,
            2 | 4 => Direction::ToHost,
            9 => Direction::OnHost,
            _ => Direction::OnDevice,
        };
        Task::Copy { direction, bytes, is_pageable: from == PAGEABLE || to == PAGEABLE }
    }
}

/// Stops our tracing, and finds a function of the CUPTI that the program has loaded.
///
/// # Safety
/// As for [`function`].
unsafe fn hand_over<F>(name: &CStr) -> Option<F> {
    if !warpline_system::process::forked() {
        is_tracing().then(|| warn("the program uses CUPTI itself, so its work is timed by events from here on"));
        stop();
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let mut loaded = paths.filter(|path| path.rsplit('/').next().is_some_and(|file| file.starts_with("libcupti")));
    // SAFETY: the caller's promise.
    loaded.find_map(|path| unsafe { function(&SharedLibrary::loaded(path.as_ref())?, name) })
}

/// Defines one of the functions that a client of CUPTI calls first. The layer is preloaded, so programs get ours.
macro_rules! intercepted {
    ($name:ident = $symbol:literal ($($argument:ident),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: *const c_void),*) -> c_int {
            type Real = unsafe extern "C" fn($($argument: *const c_void),*) -> c_int;
            // SAFETY: the arguments go to the function that they were meant for.
            unsafe { contain(|| hand_over::<Real>($symbol)).map_or(NOT_INITIALISED, |real| real($($argument),*)) }
        }
    };
}

intercepted!(cuptiActivityRegisterCallbacks = c"cuptiActivityRegisterCallbacks"(request, complete));
intercepted!(cuptiActivityRegisterTimestampCallback = c"cuptiActivityRegisterTimestampCallback"(clock));
