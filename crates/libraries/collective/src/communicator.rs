//! One rank's communicator: what a program asks of it, and how it ends.

use std::sync::{Arc, OnceLock};

use warpline_client::{Device, current_context, output, sys};
use warpline_support::Handles;
use warpline_system::sync::Mutex;

use crate::kernels::{Element, Scalar};
use crate::lane::Lane;
use crate::transport::Port;
use crate::types::*;
use crate::{Error, Library, Result};

static ALL: Handles<Arc<Communicator>> = Handles::empty();

pub struct Communicator {
    pub device: Device,
    pub context: CUcontext,
    pub is_blocking: bool,
    /// The thread that asked for it.
    pub thread: u64,
    pub port: Arc<Port>,
    /// Set by the thread that meets the other ranks.
    pub joined: OnceLock<Result<Member>>,
    pub scalars: Handles<(Element, Scalar)>,
    pub registrations: Handles<()>,
}

/// A rank that has met the others.
pub struct Member {
    pub rank: usize,
    pub size: usize,
    /// Whether there are several ranks, each in a process of its own.
    pub is_spread: bool,
    pub port: Arc<Port>,
    /// Absent once the communicator has been destroyed.
    pub lane: Mutex<Option<Lane>>,
}

impl Decode<ncclComm_t, Library> for Arc<Communicator> {
    unsafe fn decode(handle: ncclComm_t) -> Result<Self> {
        Communicator::find(handle)
    }
}

impl Communicator {
    pub fn new(device: Device, context: CUcontext, is_blocking: bool) -> Arc<Self> {
        let (scalars, registrations) = (Handles::empty(), Handles::empty());
        Arc::new(Self {
            device,
            context,
            is_blocking,
            // SAFETY: the call has no conditions.
            thread: unsafe { libc::pthread_self() },
            port: Port::new(),
            joined: OnceLock::new(),
            scalars,
            registrations,
        })
    }

    pub fn publish(self: &Arc<Self>) -> ncclComm_t {
        ncclComm_t(ALL.insert(self.clone()))
    }

    pub fn find(handle: ncclComm_t) -> Result<Arc<Self>> {
        ALL.with(handle.0, |it| it.clone()).ok_or_else(|| Error::new(ncclInvalidArgument, "no such communicator"))
    }

    /// Waits until it has been made.
    pub fn wait(&self) -> Result<&Member> {
        self.joined.wait().as_ref().map_err(Error::clone)
    }

    pub fn member(&self) -> Result<&Member> {
        self.joined.get().ok_or_else(|| Error::new(ncclInProgress, "")).and_then(|_| self.wait())
    }

    /// For a call that needs it to have been made.
    fn ready(&self) -> Result<&Member> {
        self.member().map_err(|error| match error.status {
            status if status == ncclInProgress => Error::new(ncclInvalidArgument, "the communicator is not ready"),
            _ => error,
        })
    }

    /// For a call that also needs it not to have failed.
    pub fn working(&self) -> Result<&Member> {
        self.port.failure().map_or_else(|| self.ready(), Err)
    }

    /// Does something in its context, whichever the thread has.
    pub fn within<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        if current_context()? == self.context {
            return action();
        }
        // SAFETY: a program keeps the context for as long as the communicator.
        unsafe { sys::cuCtxPushCurrent(self.context) }?;
        let outcome = action();
        // SAFETY: the only pointer is the output.
        output(|popped| unsafe { sys::cuCtxPopCurrent(popped) })?;
        outcome
    }

    fn end(handle: ncclComm_t, is_abort: bool) -> Result {
        if handle.0 == 0 {
            return Ok(());
        }
        let it = Self::find(handle)?;
        ALL.remove(handle.0);
        if is_abort {
            it.port.abort();
        }
        let lane = it.wait().ok().and_then(|member| member.lane.lock().take());
        // A context that has failed has no work left either, so its communicator can still go.
        let _ = it.within(|| lane.as_ref().map_or(Ok(()), Lane::synchronize));
        it.port.close();
        let _ = it.within(|| {
            drop(lane);
            Ok(())
        });
        Ok(())
    }
}

pub fn ncclCommFinalize(handle: ncclComm_t) -> Result {
    if handle.0 == 0 {
        return Ok(());
    }
    let it = Communicator::find(handle)?;
    it.within(|| it.ready()?.lane.lock().as_ref().map_or(Ok(()), Lane::synchronize))
}

pub fn ncclCommDestroy(handle: ncclComm_t) -> Result {
    Communicator::end(handle, false)
}

pub fn ncclCommAbort(handle: ncclComm_t) -> Result {
    Communicator::end(handle, true)
}

pub fn ncclCommGetAsyncError(it: Arc<Communicator>, status: Out<ncclResult_t>) -> Result {
    status.write(it.member().err().or_else(|| it.port.failure()).map_or(ncclSuccess, |error| error.status));
    Ok(())
}

pub fn ncclCommCount(it: Arc<Communicator>, count: Out<i32>) -> Result {
    it.ready().map(|member| count.write(member.size as i32))
}

pub fn ncclCommUserRank(it: Arc<Communicator>, rank: Out<i32>) -> Result {
    it.ready().map(|member| rank.write(member.rank as i32))
}

pub fn ncclCommCuDevice(it: Arc<Communicator>, device: Out<i32>) -> Result {
    it.ready().map(|_| device.write(it.device.0))
}
