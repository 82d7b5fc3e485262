//! The part of UCX's tagged messages that we use. It is loaded at run time, so one process needs none.
//!
//! A worker and all that comes from it are used by one thread at a time, and it is dropped last.

mod library;

use std::net::SocketAddr;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use library::*;
pub use library::{Status, TRUNCATED, load, until_exit};
use socket2::SockAddr;
use warpline_system::sync::Mutex;

use super::network::GRACE;
use crate::Result;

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
            unsafe { &*knocks }.lock().push(knock as usize);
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
        self.1.lock().drain(..).map(Target::Knock).collect()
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
