//! Why a request fails.

use std::io::ErrorKind;

/// The result of a request to the device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == ErrorKind::OutOfMemory {
            return Self::OutOfMemory;
        }
        crate::explain!("{error}");
        if error.kind() == ErrorKind::Unsupported { Self::NotSupported } else { Self::OperatingSystem }
    }
}

/// Why a request failed. The variants are the conditions that CUDA tells apart; details go to the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("an argument is invalid")]
    InvalidValue,
    #[error("out of memory")]
    OutOfMemory,
    #[error("the device is not initialised in this process")]
    NotInitialized,
    #[error("no device is visible")]
    NoDevice,
    #[error("no such device")]
    InvalidDevice,
    #[error("no valid context")]
    InvalidContext,
    #[error("the context has been destroyed")]
    ContextDestroyed,
    #[error("the handle is stale or of the wrong kind")]
    InvalidHandle,
    #[error("the module image is broken")]
    InvalidImage,
    #[error("the module image holds no PTX for this device")]
    NoBinary,
    #[error("the PTX does not compile")]
    InvalidPtx,
    #[error("the PTX is of a later version than we know")]
    UnsupportedPtxVersion,
    #[error("no such file")]
    FileNotFound,
    #[error("no such symbol")]
    NotFound,
    #[error("the work has not finished")]
    NotReady,
    #[error("not supported")]
    NotSupported,
    #[error("not permitted")]
    NotPermitted,
    #[error("the object is in the wrong state")]
    IllegalState,
    #[error("the answer would leave something out")]
    LossyQuery,
    #[error("no such limit")]
    UnsupportedLimit,
    #[error("the operating system refused")]
    OperatingSystem,
    #[error("the host memory is already registered")]
    AlreadyRegistered,
    #[error("the host memory is not registered")]
    NotRegistered,
    #[error("a device is not its own peer")]
    PeerUnsupported,
    #[error("peer access is already enabled")]
    PeerAlreadyEnabled,
    #[error("peer access is not enabled")]
    PeerNotEnabled,
    #[error("the launch needs more resources than a multiprocessor has")]
    LaunchOutOfResources,
    #[error("the grid is too large for a cooperative launch")]
    CooperativeLaunchTooLarge,
    #[error("the cluster shape is invalid")]
    InvalidClusterSize,
    #[error("a kernel accessed an illegal address")]
    IllegalAddress,
    #[error("a kernel accessed a misaligned address")]
    MisalignedAddress,
    #[error("a kernel executed an illegal instruction")]
    IllegalInstruction,
    #[error("a kernel called an invalid address")]
    InvalidProgramCounter,
    #[error("an assertion failed in a kernel")]
    Assert,
    #[error("a kernel failed")]
    LaunchFailed,
    #[error("not allowed while the stream is capturing")]
    CaptureUnsupported,
    #[error("an earlier error invalidated the capture")]
    CaptureInvalidated,
    #[error("two captures would merge")]
    CaptureMerge,
    #[error("the capture did not begin in this stream")]
    CaptureUnmatched,
    #[error("a stream forked from the capture was not joined")]
    CaptureUnjoined,
    #[error("a dependency crosses the boundary of a capture")]
    CaptureIsolation,
    #[error("the legacy stream would depend on a capturing stream")]
    CaptureImplicit,
    #[error("the event was last recorded in a capture")]
    CapturedEvent,
    #[error("the capture began in another thread")]
    CaptureWrongThread,
    #[error("the graph differs too much for an update")]
    GraphUpdateFailed,
    #[error("internal error")]
    Internal,
}

/// Fails with [`Error::InvalidValue`] unless `condition` holds.
pub fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::InvalidValue) }
}
