//! Confines a process to some of a device's multiprocessors, by giving it green contexts in place of whole ones.

use std::num::NonZeroU32;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use warpline_abi::*;
use warpline_client::{Device, Result, current_context, output, sys};
use warpline_system::sync::Mutex;

use super::forward;
use crate::Next;
use crate::classes::Teardown;

#[derive(Default)]
pub struct Partitions {
    /// Whether there has ever been one, which is cheaper to ask.
    in_use: AtomicBool,
    all: Mutex<Vec<Partition>>,
}

struct Partition {
    device: Device,
    green: CUgreenCtx,
    context: CUcontext,
    multiprocessors: u32,
    /// The primary context that it stands in for, and how often the program has retained that.
    primary: Option<(CUcontext, u32)>,
}

/// The smallest part of a device with this many multiprocessors. Absent if that is all of it.
fn split(device: Device, wanted: NonZeroU32) -> Result<Option<CUdevResource>> {
    // SAFETY: all pointers are to single resources, and those of this type hold `sm`.
    unsafe {
        let whole = output(|whole| sys::cuDeviceGetDevResource(device.0, whole, CU_DEV_RESOURCE_TYPE_SM))?;
        if wanted.get() >= whole.body.sm.smCount {
            return Ok(None);
        }
        let (mut part, mut groups) = (CUdevResource::default(), 1);
        sys::cuDevSmResourceSplitByCount(&raw mut part, &raw mut groups, &whole, ptr::null_mut(), 0, wanted.get())?;
        Ok((groups == 1).then_some(part))
    }
}

fn multiprocessors(resource: &CUdevResource) -> u32 {
    // SAFETY: the union holds plain numbers.
    unsafe { resource.body.sm.smCount }
}

impl Partition {
    fn new(device: Device, wanted: NonZeroU32) -> Result<Option<Self>> {
        // SAFETY: each call gets what the one before it made.
        let make = |mut part: CUdevResource| unsafe {
            let description = output(|made| sys::cuDevResourceGenerateDesc(made, &raw mut part, 1))?;
            let green =
                output(|made| sys::cuGreenCtxCreate(made, description, device.0, CU_GREEN_CTX_DEFAULT_STREAM.0))?;
            let context = output(|made| sys::cuCtxFromGreenCtx(made, green))?;
            Ok(Self { device, green, context, multiprocessors: multiprocessors(&part), primary: None })
        };
        let explain =
            |status: &CUresult| warn(format_args!("the device gives no partition of {wanted} SMs: {status:?}"));
        split(device, wanted).and_then(|part| part.map(make).transpose()).inspect_err(explain)
    }

    /// Ends it. If it is the calling thread's context, the one below takes its place.
    fn destroy(self) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe {
            if current_context() == Ok(self.context) {
                sys::cuCtxSynchronize().ok();
                sys::cuCtxSetCurrent(CUcontext(0))?;
            }
            sys::cuGreenCtxDestroy(self.green)
        }
    }
}

impl Partitions {
    /// How many multiprocessors the process's contexts have on a device, if that is not all.
    pub fn size(&self, device: Device, wanted: NonZeroU32) -> Option<u32> {
        let made = self.all.lock().iter().find(|it| it.device == device).map(|it| it.multiprocessors);
        made.or_else(|| split(device, wanted).ok()?.as_ref().map(multiprocessors))
    }

    /// Replaces a primary context that has just been retained.
    pub fn retain(&self, device: Device, wanted: NonZeroU32, context: &mut CUcontext) -> Result<()> {
        let mut all = self.all.lock();
        if !all.iter().any(|it| it.device == device && it.primary.is_some()) {
            // SAFETY: this undoes the program's call, which is about to fail.
            let release = |_: &_| _ = unsafe { sys::cuDevicePrimaryCtxRelease(device.0) };
            let made = Partition::new(device, wanted).inspect_err(release)?;
            all.extend(made.map(|made| Partition { primary: Some((*context, 0)), ..made }));
            self.in_use.store(true, Ordering::Release);
        }
        for partition in all.iter_mut().filter(|it| it.device == device) {
            if let Some((primary, users)) = &mut partition.primary {
                (*context, *users) = (partition.context, *users + 1);
                // NVIDIA's runtime may make the primary context current first, and retain it afterwards.
                if current_context() == Ok(*primary) {
                    // SAFETY: the context is live.
                    unsafe { sys::cuCtxSetCurrent(partition.context) }?;
                }
            }
        }
        Ok(())
    }

    /// Does what `cuCtxCreate` does. Absent if the program may have the whole device.
    pub fn create(&self, device: Device, wanted: NonZeroU32) -> Result<Option<CUcontext>> {
        let Some(partition) = Partition::new(device, wanted)? else { return Ok(None) };
        let context = self.all.lock().push_mut(partition).context;
        // SAFETY: the context is live.
        unsafe { sys::cuCtxPushCurrent(context) }.map(|()| Some(context))
    }

    /// What to make current in place of a primary context. NVIDIA's runtime has private ways to learn that handle.
    pub fn stand_in(&self, context: CUcontext) -> Option<CUcontext> {
        let stands_for = |it: &&Partition| it.primary.is_some_and(|(primary, _)| primary == context);
        self.in_use.load(Ordering::Acquire).then(|| self.all.lock().iter().find(stands_for).map(|it| it.context))?
    }

    /// Makes a call that may end a context, and ends the partitions that go with it. A partition's memory is
    /// really the primary context's, so one that stands for a context of the program's own needs `free_all`.
    pub fn tear_down(&self, teardown: Teardown, free_all: impl FnOnce(CUcontext), next: Next) -> Result<()> {
        let ends = |it: &mut Partition| match (teardown, &mut it.primary) {
            (Teardown::Destroy(context), None) => context == it.context,
            (Teardown::ResetPrimary(device), Some(_)) => device == it.device,
            (Teardown::ReleasePrimary(device), Some((_, users))) if device == it.device => {
                *users -= 1;
                *users == 0
            }
            _ => false,
        };
        let ended = self.all.lock().extract_if(.., ends).next();
        match ended {
            Some(partition) if partition.primary.is_none() => {
                free_all(partition.context);
                partition.destroy()
            }
            Some(partition) => partition.destroy().and_then(|()| forward(next)),
            None => forward(next),
        }
    }
}
