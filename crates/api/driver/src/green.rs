//! Green contexts: a primary context under another handle, whose launches get only some of the workers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use warpline_device::Event;
use warpline_system::sync::Mutex;

use crate::handles::object;
use crate::prelude::*;
use crate::{context, primary, stream};

pub struct Green {
    id: Id,
    /// The identity behind its handle as a context.
    alias: Id,
    primary: Arc<Context>,
    multiprocessors: u32,
}

object!(Green: CUgreenCtx, InvalidContext, |green| green.id, decode);

pub struct Description {
    id: Id,
    multiprocessors: u32,
}

object!(Description: CUdevResourceDesc, InvalidValue, |description| description.id, decode);

/// Whether there has ever been one, which is cheaper to ask.
static IN_USE: AtomicBool = AtomicBool::new(false);

/// The streams that were made in one.
static STREAMS: Mutex<BTreeMap<u64, Arc<Green>>> = Mutex::new(BTreeMap::new());

impl Green {
    fn context(&self) -> CUcontext {
        CUcontext(handle_of(self.alias))
    }

    /// The one that a context's handle stands for.
    pub fn behind(handle: CUcontext) -> Option<Arc<Self>> {
        IN_USE.load(Ordering::Acquire).then(|| Self::all().into_iter().find(|green| green.context() == handle))?
    }

    /// The one that a stream is in. A default stream is in the calling thread's.
    pub fn of(stream: &Stream) -> Option<Arc<Self>> {
        match IN_USE.load(Ordering::Acquire).then(|| Stream::find(stream.handle()))? {
            Ok(_) => STREAMS.lock().get(&stream.id().get()).cloned(),
            Err(_) => Self::behind(context::current_handle()),
        }
    }

    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    pub fn adopt(self: Arc<Self>, stream: &Stream) {
        STREAMS.lock().insert(stream.id().get(), self);
    }
}

/// Follows the end of a stream.
pub fn forget(stream: &Stream) {
    STREAMS.lock().remove(&stream.id().get());
}

fn resource(multiprocessors: u32) -> CUdevResource {
    let mut it = CUdevResource { r#type: CU_DEV_RESOURCE_TYPE_SM, ..CUdevResource::default() };
    it.body.sm = CUdevSmResource { smCount: multiprocessors, minSmPartitionSize: 1, smCoscheduledAlignment: 1 };
    it
}

fn size_of(resource: &CUdevResource) -> Result<u32> {
    // SAFETY: the union holds plain numbers.
    require(resource.r#type == CU_DEV_RESOURCE_TYPE_SM).map(|()| unsafe { resource.body.sm.smCount })
}

fn report(out: &Out<CUdevResource>, kind: CUdevResourceType, green: Option<Arc<Green>>) -> Result<()> {
    require(kind == CU_DEV_RESOURCE_TYPE_SM)?;
    out.write(resource(green.map_or(system()?.multiprocessors(), |green| green.multiprocessors)));
    Ok(())
}

pub fn cuDeviceGetDevResource(_: Device, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result<()> {
    report(&out, kind, None)
}

pub fn cuCtxGetDevResource(context: CUcontext, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result<()> {
    Context::find(context).and_then(|_| report(&out, kind, Green::behind(context)))
}

pub fn cuGreenCtxGetDevResource(green: Arc<Green>, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result<()> {
    report(&out, kind, Some(green))
}

pub unsafe fn cuDevSmResourceSplitByCount(
    parts: Option<Out<CUdevResource>>,
    groups: &mut u32,
    whole: *const CUdevResource,
    remaining: Option<Out<CUdevResource>>,
    flags: u32,
    least: u32,
) -> Result<()> {
    // SAFETY: the application passes one resource. It is copied, since it may be an output too.
    let (total, each) = (size_of(unsafe { whole.as_ref() }.ok_or(Error::InvalidValue)?)?, least.max(1));
    require(flags <= 3 && each <= total)?;
    *groups = if parts.is_some() { (total / each).min(*groups) } else { total / each };
    if let Some(parts) = parts {
        // SAFETY: the application's array has room for the groups that it asked for.
        unsafe { write_array(&parts, (0..*groups).map(|_| resource(each))) };
    }
    write_if_wanted(remaining, resource(total - *groups * each));
    Ok(())
}

pub unsafe fn cuDevResourceGenerateDesc(
    out: Out<CUdevResourceDesc>,
    parts: *mut CUdevResource,
    count: u32,
) -> Result<()> {
    // SAFETY: the application's array has that length.
    let mut sizes = unsafe { array(parts, count as usize) }?.iter().map(size_of);
    let multiprocessors = sizes.try_fold(0, |sum: u32, size| size.map(|size| sum.saturating_add(size)))?;
    require((1..=system()?.multiprocessors()).contains(&multiprocessors))?;
    out.write(Arc::new(Description { id: Id::new(), multiprocessors }).publish());
    Ok(())
}

pub fn cuGreenCtxCreate(out: Out<CUgreenCtx>, description: Arc<Description>, device: Device, flags: u32) -> Result<()> {
    require(flags == CU_GREEN_CTX_DEFAULT_STREAM.0)?;
    let (primary, multiprocessors) = (primary::retain(device)?, description.multiprocessors);
    let green = Arc::new(Green { id: Id::new(), alias: Id::new(), primary, multiprocessors });
    green.primary.publish_as(green.context());
    IN_USE.store(true, Ordering::Release);
    out.write(green.publish());
    Ok(())
}

pub fn cuGreenCtxDestroy(handle: CUgreenCtx) -> Result<()> {
    let green = Green::withdraw(handle)?;
    Context::withdraw(green.context())?;
    STREAMS.lock().retain(|_, other| other.id != green.id);
    primary::cuDevicePrimaryCtxRelease_v2(Device(green.primary.device()))
}

pub fn cuCtxFromGreenCtx(out: Out<CUcontext>, green: Arc<Green>) -> Result<()> {
    out.write(green.context());
    Ok(())
}

pub fn cuGreenCtxGetId(handle: CUgreenCtx, out: Out<u64>) -> Result<()> {
    let current = || Green::behind(context::current_handle()).ok_or(Error::InvalidContext);
    out.write(if handle.0 == 0 { current() } else { Green::find(handle) }?.id.get());
    Ok(())
}

pub fn cuGreenCtxStreamCreate(out: Out<CUstream>, green: Arc<Green>, flags: u32, priority: i32) -> Result<()> {
    require(flags == CU_STREAM_NON_BLOCKING.0)?;
    stream::create(&out, &green.primary.clone(), Some(green), flags, priority)
}

pub fn cuStreamGetGreenCtx(stream: Arc<Stream>, out: Out<CUgreenCtx>) -> Result<()> {
    out.write(Green::of(&stream).map_or(CUgreenCtx(0), |green| green.handle()));
    Ok(())
}

/// The event waits for the whole primary context, which is more than it must.
pub fn cuGreenCtxRecordEvent(green: Arc<Green>, event: Arc<Event>) -> Result<()> {
    crate::event::cuCtxRecordEvent(green.context(), event)
}

pub fn cuGreenCtxWaitEvent(green: Arc<Green>, event: Arc<Event>) -> Result<()> {
    crate::event::cuCtxWaitEvent(green.context(), event)
}
