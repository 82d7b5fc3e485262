//! Each device's primary context, which its users share and count.

use std::collections::BTreeMap;

use warpline_system::sync::Mutex;

use crate::context;
use crate::prelude::*;

/// It is active while its context's handle is published.
struct Primary {
    context: Arc<Context>,
    users: u64,
}

static PRIMARIES: Mutex<BTreeMap<usize, Primary>> = Mutex::new(BTreeMap::new());

fn with<T>(device: Device, work: impl FnOnce(&mut Primary) -> Result<T>) -> Result<T> {
    let system = system()?;
    let new = || Primary { context: Context::new(system, device.0), users: 0 };
    work(PRIMARIES.lock().entry(device.0).or_insert_with(new))
}

/// A device's primary context, active or not.
pub fn context(device: Device) -> Result<Arc<Context>> {
    with(device, |primary| Ok(primary.context.clone()))
}

pub fn is_primary(handle: CUcontext) -> bool {
    PRIMARIES.lock().values().any(|primary| primary.context.handle() == handle)
}

fn deactivate(context: &Context) -> Result<()> {
    context::destroy(context).map(|()| context.set_flags(0))
}

pub fn retain(device: Device) -> Result<Arc<Context>> {
    with(device, |primary| {
        primary.users += 1;
        primary.context.publish();
        Ok(primary.context.clone())
    })
}

pub fn cuDevicePrimaryCtxRetain(out: Out<CUcontext>, device: Device) -> Result<()> {
    retain(device).map(|context| out.write(context.handle()))
}

pub fn cuDevicePrimaryCtxRelease_v2(device: Device) -> Result<()> {
    with(device, |primary| {
        primary.users = primary.users.checked_sub(1).ok_or(Error::InvalidContext)?;
        if primary.users == 0 { deactivate(&primary.context) } else { Ok(()) }
    })
}

pub fn cuDevicePrimaryCtxReset_v2(device: Device) -> Result<()> {
    with(device, |primary| deactivate(&primary.context))
}

pub fn cuDevicePrimaryCtxSetFlags_v2(device: Device, flags: u32) -> Result<()> {
    with(device, |primary| context::checked_flags(flags).map(|flags| primary.context.set_flags(flags)))
}

pub fn cuDevicePrimaryCtxGetState(device: Device, flags: Out<u32>, active: Out<i32>) -> Result<()> {
    with(device, |primary| {
        flags.write(primary.context.flags());
        active.write(Context::find(primary.context.handle()).is_ok().into());
        Ok(())
    })
}
