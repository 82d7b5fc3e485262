//! The part of UCX's tagged messages that we use. It is loaded at run time, so one process needs none.
//!
//! A worker and all that comes from it are used by one thread at a time, and it is dropped last.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Instant;

use socket2::SockAddr;

use super::network::GRACE;
use crate::types::ncclSystemError;
use crate::{Error, Result, lock};

const LIBRARY: &CStr = c"libucp.so.0";

type Handle = *mut c_void;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(i8);

const OK: Status = Status(0);
const IN_PROGRESS: Status = Status(1);
pub const TRUNCATED: Status = Status(-9);

// UCX reads only the fields that `mask` names, so these structs end with the last that we set.

#[repr(C)]
struct ContextParameters {
    mask: u64,
    features: u64,
    unused: [u64; 4],
    is_shared_by_threads: i32,
}

#[repr(C)]
struct WorkerParameters {
    mask: u64,
    thread_mode: u32,
}

#[repr(C)]
struct Socket(*const c_void, u32);

#[repr(C)]
struct EndpointParameters {
    mask: u64,
    address: *const u8,
    error_mode: u32,
    on_error: unsafe extern "C" fn(*const AtomicBool, Handle, Status),
    argument: *const AtomicBool,
    unused: u64,
    flags: u32,
    socket: Socket,
    knock: Handle,
}

#[repr(C)]
struct ListenerParameters {
    mask: u64,
    socket: Socket,
    unused: [u64; 2],
    on_knock: unsafe extern "C" fn(Handle, *const Mutex<Vec<usize>>),
    argument: *const Mutex<Vec<usize>>,
}

#[repr(C)]
#[derive(Default)]
struct RequestParameters {
    mask: u32,
    flags: u32,
    unused: [u64; 15],
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Ucx {
            context: Handle,
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Ucx {
            /// # Safety
            /// The library is UCX.
            unsafe fn find(library: Handle) -> Option<Self> {
                // SAFETY: each function has the type that UCX's headers give it.
                Some(Self { context: null_mut(), $($name: unsafe {
                    let address = libc::dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast());
                    std::mem::transmute::<Handle, Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>>(address)?
                },)* })
            }
        }
    };
}

functions! {
    ucs_status_string(Status) -> *const c_char;
    ucp_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
    ucp_config_modify(Handle, *const c_char, *const c_char) -> Status;
    ucp_config_release(Handle);
    ucp_init_version(u32, u32, &ContextParameters, Handle, *mut Handle) -> Status;
    ucp_context_print_info(Handle, *mut libc::FILE);
    ucp_cleanup(Handle);
    ucp_worker_create(Handle, &WorkerParameters, *mut Handle) -> Status;
    ucp_worker_destroy(Handle);
    ucp_worker_get_address(Handle, *mut *mut u8, *mut usize) -> Status;
    ucp_worker_release_address(Handle, *mut u8);
    ucp_worker_progress(Handle) -> u32;
    ucp_listener_create(Handle, &ListenerParameters, *mut Handle) -> Status;
    ucp_listener_destroy(Handle);
    ucp_ep_create(Handle, &EndpointParameters, *mut Handle) -> Status;
    ucp_ep_flush_nbx(Handle, &RequestParameters) -> Handle;
    ucp_ep_close_nbx(Handle, &RequestParameters) -> Handle;
    ucp_tag_send_nbx(Handle, *const u8, usize, u64, &RequestParameters) -> Handle;
    ucp_tag_recv_nbx(Handle, *mut u8, usize, u64, u64, &RequestParameters) -> Handle;
    ucp_tag_probe_nb(Handle, u64, u64, i32, *mut [u64; 2]) -> Handle;
    ucp_request_check_status(Handle) -> Status;
    ucp_request_cancel(Handle, Handle);
    ucp_request_free(Handle);
}

// SAFETY: the context is made for sharing between threads.
unsafe impl Sync for Ucx {}
// SAFETY: as above.
unsafe impl Send for Ucx {}

/// The process that loaded it.
static OWNER: LazyLock<u32> = LazyLock::new(std::process::id);
static RUNNING: RwLock<()> = RwLock::new(());

pub fn load() -> Result<&'static Ucx> {
    static LOADED: LazyLock<Result<Ucx>> = LazyLock::new(open);
    if *OWNER != std::process::id() {
        return Err(Error::new(ncclSystemError, "UCX does not survive a fork: fork before making any communicator"));
    }
    LOADED.as_ref().map_err(Error::clone)
}

/// A thread of our own holds this while it uses UCX, whose destructors run when the process exits.
pub fn until_exit() -> RwLockReadGuard<'static, ()> {
    RUNNING.read().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn stop_threads() {
    if *OWNER == std::process::id() {
        std::mem::forget(RUNNING.write());
    }
}

fn open() -> Result<Ucx> {
    // UCX takes these as it loads, but the CPU device and the program need them.
    let signals = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGHUP];
    // SAFETY: the handlers are put back as they were, and the calls follow UCX's documentation.
    unsafe {
        let handlers = signals.map(|signal| {
            let mut handler = MaybeUninit::zeroed();
            libc::sigaction(signal, null(), handler.as_mut_ptr());
            (signal, handler)
        });
        let library = libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_LAZY);
        handlers.iter().for_each(|(signal, handler)| _ = libc::sigaction(*signal, handler.as_ptr(), null_mut()));
        let mut ucx = (!library.is_null()).then(|| Ucx::find(library)).flatten().ok_or_else(|| {
            let advice = "install Debian's libucx0 or conda-forge's ucx";
            Error::new(ncclSystemError, format_args!("ranks in several processes need UCX 1.12 or later: {advice}"))
        })?;
        libc::atexit(stop_threads);
        // Without the first two, asking to hear of a peer's failure rules out shared memory, and copies between
        // processes. UCX complains, on stdout, of a setting for a transport that it is not using.
        let trial = ucx.start(&[])?;
        let resources = ucx.resources(trial);
        (ucx.ucp_cleanup)(trial);
        let has = |transport: &str| resources.contains(&format!(" {transport}/"));
        let settings = [
            (has("posix") || has("sysv")).then_some((c"MM_ERROR_HANDLING", c"y")),
            has("cma").then_some((c"MEMORY_INVALIDATE", c"y")),
            Some((c"KEEPALIVE_INTERVAL", c"1s")),
        ];
        ucx.context = ucx.start(&Vec::from_iter(settings.into_iter().flatten()))?;
        Ok(ucx)
    }
}

impl Ucx {
    /// Makes a context, with those of the settings that the user's variables leave open.
    fn start(&self, settings: &[(&CStr, &CStr)]) -> Result<Handle> {
        let (mut config, mut context) = (null_mut(), null_mut());
        let variables: Vec<_> = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
        let is_set = |name: &str| variables.iter().any(|it| it.starts_with("UCX_") && it.ends_with(name));
        let parameters = ContextParameters { mask: 1 | 1 << 5, features: 1, unused: [0; _], is_shared_by_threads: 1 };
        // SAFETY: the configuration is live until it is released, and the parameters hold what their mask says.
        unsafe {
            self.check((self.ucp_config_read)(null(), null(), &raw mut config), "read its settings")?;
            for (name, value) in settings.iter().filter(|(name, _)| !is_set(&name.to_string_lossy())) {
                (self.ucp_config_modify)(config, name.as_ptr(), value.as_ptr());
            }
            let status = (self.ucp_init_version)(1, 12, &parameters, config, &raw mut context);
            (self.ucp_config_release)(config);
            self.check(status, "start").map(|()| context)
        }
    }

    /// UCX's description of a context, which names each resource as `transport/device`.
    ///
    /// # Safety
    /// The context is live.
    unsafe fn resources(&self, context: Handle) -> String {
        let mut text = vec![0u8; 1 << 16];
        // SAFETY: the stream is closed before its memory is read.
        unsafe {
            let stream = libc::fmemopen(text.as_mut_ptr().cast(), text.len(), c"w".as_ptr());
            if !stream.is_null() {
                (self.ucp_context_print_info)(context, stream);
                libc::fclose(stream);
            }
        }
        String::from_utf8_lossy(&text).into_owned()
    }

    fn describe(&self, status: Status) -> String {
        // SAFETY: every status has a static text.
        unsafe { CStr::from_ptr((self.ucs_status_string)(status)) }.to_string_lossy().to_lowercase()
    }

    fn check(&self, status: Status, action: impl fmt::Display) -> Result {
        let failed = || Error::new(ncclSystemError, format_args!("UCX cannot {action}: {}", self.describe(status)));
        if status == OK { Ok(()) } else { Err(failed()) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&load().map_err(|_| fmt::Error)?.describe(*self))
    }
}

/// Something of UCX's, with the worker that it came from.
#[derive(Clone, Copy)]
struct Object {
    ucx: &'static Ucx,
    worker: Handle,
    handle: Handle,
}

// SAFETY: workers are made for any one thread at a time.
unsafe impl Send for Object {}

impl Object {
    fn request(self, handle: Handle) -> Request {
        Request(Self { handle, ..self })
    }

    fn progress(self) -> bool {
        // SAFETY: the worker is live.
        std::iter::from_fn(|| (unsafe { (self.ucx.ucp_worker_progress)(self.worker) } != 0).then_some(())).count() > 0
    }
}

pub struct Worker(Object);

pub enum Target<'a> {
    Worker(&'a [u8]),
    Listener(SocketAddr),
    /// One who has called our listener.
    Knock(usize),
}

impl Worker {
    pub fn new() -> Result<Self> {
        let (ucx, mut worker, serialised) = (load()?, null_mut(), WorkerParameters { mask: 1, thread_mode: 1 });
        // SAFETY: the context is never destroyed.
        ucx.check(unsafe { (ucx.ucp_worker_create)(ucx.context, &serialised, &raw mut worker) }, "make a worker")?;
        Ok(Self(Object { ucx, worker, handle: worker }))
    }

    pub fn address(&self) -> Result<Vec<u8>> {
        let (Object { ucx, worker, .. }, mut start, mut length) = (self.0, null_mut(), 0);
        // SAFETY: the address is copied before it is released.
        unsafe {
            ucx.check((ucx.ucp_worker_get_address)(worker, &raw mut start, &raw mut length), "give its address")?;
            let address = std::slice::from_raw_parts(start, length).to_vec();
            (ucx.ucp_worker_release_address)(worker, start);
            Ok(address)
        }
    }

    /// Does all that it can without waiting. Returns whether that was anything.
    pub fn progress(&self) -> bool {
        self.0.progress()
    }

    pub fn listen(&self, address: SocketAddr) -> Result<Listener> {
        unsafe extern "C" fn on_knock(knock: Handle, knocks: *const Mutex<Vec<usize>>) {
            // SAFETY: the list outlasts the listener.
            lock(unsafe { &*knocks }).push(knock as usize);
        }
        let (Object { ucx, worker, mut handle }, socket, knocks) = (self.0, SockAddr::from(address), Box::default());
        let socket = Socket(socket.as_ptr().cast(), socket.len());
        let parameters =
            ListenerParameters { mask: 1 | 1 << 2, socket, unused: [0; _], on_knock, argument: &raw const *knocks };
        // SAFETY: the parameters hold what their mask says.
        let status = unsafe { (ucx.ucp_listener_create)(worker, &parameters, &raw mut handle) };
        ucx.check(status, format_args!("listen at {}", address.ip()))?;
        Ok(Listener(Object { handle, ..self.0 }, knocks))
    }

    pub fn connect(&self, target: Target) -> Result<Endpoint> {
        unsafe extern "C" fn on_error(is_broken: *const AtomicBool, _: Handle, _: Status) {
            // SAFETY: the flag outlasts the endpoint.
            unsafe { &*is_broken }.store(true, Ordering::Relaxed);
        }
        let (Object { ucx, worker, mut handle }, is_broken) = (self.0, Box::<AtomicBool>::default());
        let mut socket = None::<SockAddr>;
        let mut it = EndpointParameters {
            mask: 1 << 1 | 1 << 2,
            address: null(),
            error_mode: 1,
            on_error,
            argument: &raw const *is_broken,
            unused: 0,
            flags: 0,
            socket: Socket(null(), 0),
            knock: null_mut(),
        };
        match target {
            Target::Worker(address) => (it.mask, it.address) = (it.mask | 1, address.as_ptr()),
            Target::Listener(address) => {
                let socket = socket.insert(address.into());
                (it.mask, it.flags, it.socket) =
                    (it.mask | 1 << 4 | 1 << 5, 1, Socket(socket.as_ptr().cast(), socket.len()));
            }
            Target::Knock(knock) => (it.mask, it.knock) = (it.mask | 1 << 6, knock as Handle),
        }
        // SAFETY: the parameters hold what their mask says.
        ucx.check(unsafe { (ucx.ucp_ep_create)(worker, &it, &raw mut handle) }, "reach another rank")?;
        Ok(Endpoint(Object { handle, ..self.0 }, is_broken))
    }

    /// # Safety
    /// The memory is UCX's until the request ends.
    pub unsafe fn receive(&self, tag: u64, to: *mut u8, bytes: usize) -> Request {
        let (Object { ucx, worker, .. }, plain) = (self.0, RequestParameters::default());
        // SAFETY: the caller's promise.
        self.0.request(unsafe { (ucx.ucp_tag_recv_nbx)(worker, to, bytes, tag, u64::MAX, &plain) })
    }

    /// Drops a message that nobody has asked for and whose tag has these bits, and returns that tag.
    pub fn discard(&self, bits: u64) -> Option<u64> {
        let mut found = [0; 2];
        // SAFETY: the output is a tag and a length, and an empty receive has no memory.
        unsafe {
            let message = (self.0.ucx.ucp_tag_probe_nb)(self.0.worker, bits, bits, 0, &raw mut found);
            (!message.is_null()).then(|| drop(self.receive(found[0], null_mut(), 0))).map(|()| found[0])
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // UCX would complain of each, on stdout.
        while self.discard(0).is_some() {}
        // SAFETY: all that came from it has gone.
        unsafe { (self.0.ucx.ucp_worker_destroy)(self.0.worker) }
    }
}

pub struct Listener(Object, Box<Mutex<Vec<usize>>>);

impl Listener {
    pub fn knocks(&self) -> Vec<Target<'static>> {
        lock(&self.1).drain(..).map(Target::Knock).collect()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // SAFETY: the listener is live.
        unsafe { (self.0.ucx.ucp_listener_destroy)(self.0.handle) }
    }
}

pub struct Endpoint(Object, Box<AtomicBool>);

impl Endpoint {
    pub fn is_broken(&self) -> bool {
        self.1.load(Ordering::Relaxed)
    }

    /// # Safety
    /// The memory is UCX's until the request ends, or the endpoint does.
    pub unsafe fn send(&self, tag: u64, from: *const u8, bytes: usize) -> Request {
        // SAFETY: the caller's promise.
        self.0.request(unsafe { (self.0.ucx.ucp_tag_send_nbx)(self.0.handle, from, bytes, tag, &Default::default()) })
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let (ucx, since) = (self.0.ucx, Instant::now());
        let finish = |request: Request| {
            while request.outcome().is_none() && !self.is_broken() && since.elapsed() < GRACE {
                if !self.0.progress() {
                    std::thread::yield_now();
                }
            }
        };
        let forced = RequestParameters { mask: 1 << 4, flags: 1, ..Default::default() };
        // SAFETY: the endpoint is live until it is closed.
        unsafe {
            if !self.is_broken() {
                finish(self.0.request((ucx.ucp_ep_flush_nbx)(self.0.handle, &Default::default())));
            }
            finish(self.0.request((ucx.ucp_ep_close_nbx)(self.0.handle, &forced)));
        }
    }
}

/// A send goes on when its request is dropped. A receive is cancelled.
pub struct Request(Object);

impl Request {
    /// A call that ends at once gives a status in place of a pointer.
    fn immediate(&self) -> Option<Status> {
        let number = self.0.handle as isize;
        (-100..=0).contains(&number).then_some(Status(number as i8))
    }

    pub fn outcome(&self) -> Option<std::result::Result<(), Status>> {
        // SAFETY: the request is live.
        match self.immediate().unwrap_or_else(|| unsafe { (self.0.ucx.ucp_request_check_status)(self.0.handle) }) {
            IN_PROGRESS => None,
            OK => Some(Ok(())),
            status => Some(Err(status)),
        }
    }

    pub fn cancel(&self) {
        if self.outcome().is_none() {
            // SAFETY: the request is live.
            unsafe { (self.0.ucx.ucp_request_cancel)(self.0.worker, self.0.handle) }
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.immediate().is_none() {
            self.cancel();
            // SAFETY: the request is live.
            unsafe { (self.0.ucx.ucp_request_free)(self.0.handle) }
        }
    }
}
