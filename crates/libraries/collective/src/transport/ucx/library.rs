//! UCX's C interface, which is loaded and started when it is first needed.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, RwLockReadGuard};

use warpline_system::sync::{Mutex, RwLock};

use crate::types::ncclSystemError;
use crate::{Error, Result};

const LIBRARY: &CStr = c"libucp.so.0";

pub type Handle = *mut c_void;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i8);

pub const OK: Status = Status(0);
pub const IN_PROGRESS: Status = Status(1);
pub const TRUNCATED: Status = Status(-9);

// UCX reads only the fields that `mask` names, so these structs end with the last that we set.

#[repr(C)]
pub struct ContextParameters {
    pub mask: u64,
    pub features: u64,
    pub unused: [u64; 4],
    pub is_shared_by_threads: i32,
}

#[repr(C)]
pub struct WorkerParameters {
    pub mask: u64,
    pub thread_mode: u32,
}

#[repr(C)]
pub struct Socket(pub *const c_void, pub u32);

#[repr(C)]
pub struct EndpointParameters {
    pub mask: u64,
    pub address: *const u8,
    pub error_mode: u32,
    pub on_error: unsafe extern "C" fn(*const AtomicBool, Handle, Status),
    pub argument: *const AtomicBool,
    pub unused: u64,
    pub flags: u32,
    pub socket: Socket,
    pub knock: Handle,
}

#[repr(C)]
pub struct ListenerParameters {
    pub mask: u64,
    pub socket: Socket,
    pub unused: [u64; 2],
    pub on_knock: unsafe extern "C" fn(Handle, *const Mutex<Vec<usize>>),
    pub argument: *const Mutex<Vec<usize>>,
}

#[repr(C)]
#[derive(Default)]
pub struct RequestParameters {
    pub mask: u32,
    pub flags: u32,
    pub unused: [u64; 15],
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Ucx {
            pub context: Handle,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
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
    RUNNING.read()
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
            // Without RDMA, copying such a message takes less time than a handshake and the kernel's copy.
            (!resources.contains("_verbs/")).then_some((c"RNDV_THRESH", c"256k")),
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

    pub fn check(&self, status: Status, action: impl fmt::Display) -> Result {
        let failed = || Error::new(ncclSystemError, format_args!("UCX cannot {action}: {}", self.describe(status)));
        if status == OK { Ok(()) } else { Err(failed()) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&load().map_err(|_| fmt::Error)?.describe(*self))
    }
}
