//! Tuning hints for a GPU's caches and schedulers. They change no result, so they are only remembered.

use std::collections::BTreeMap;

use warpline_device::Function;
use warpline_system::sync::Mutex;

use crate::library::LibraryKernel;
use crate::prelude::*;

/// The launch attributes that have been set on a stream or a graph's node.
pub type Attributes = BTreeMap<u32, CUlaunchAttributeValue>;

#[derive(Clone, Default)]
struct Hints {
    cache: CUfunc_cache,
    attributes: Attributes,
}

struct All(BTreeMap<Id, Hints>);

// SAFETY: the pointers in attributes are never followed.
unsafe impl Send for All {}

static HINTS: Mutex<All> = Mutex::new(All(BTreeMap::new()));

fn of(object: Id) -> Hints {
    HINTS.lock().0.get(&object).cloned().unwrap_or_default()
}

fn change(object: Id, change: impl FnOnce(&mut Hints)) -> Result<()> {
    change(HINTS.lock().0.entry(object).or_default());
    Ok(())
}

/// Forgets the hints about an object that has gone.
pub fn forget(object: Id) {
    HINTS.lock().0.remove(&object);
}

pub fn cuCtxGetCacheConfig(config: Out<CUfunc_cache>) -> Result<()> {
    config.write(of(current()?.id()).cache);
    Ok(())
}

pub fn cuCtxSetCacheConfig(config: CUfunc_cache) -> Result<()> {
    require(config.name().is_some())?;
    change(current()?.id(), |hints| hints.cache = config)
}

pub fn cuFuncSetCacheConfig(_: Arc<Function>, config: CUfunc_cache) -> Result<()> {
    require(config.name().is_some())
}

pub fn cuKernelSetCacheConfig(_: Arc<LibraryKernel>, config: CUfunc_cache, _: Device) -> Result<()> {
    require(config.name().is_some())
}

/// Banks have had one size on every GPU since Maxwell.
pub fn cuCtxGetSharedMemConfig(config: Out<CUsharedconfig>) -> Result<()> {
    current().map(|_| config.write(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE))
}

pub fn cuCtxSetSharedMemConfig(config: CUsharedconfig) -> Result<()> {
    current().and(require(config.name().is_some()))
}

pub fn cuFuncSetSharedMemConfig(_: Arc<Function>, config: CUsharedconfig) -> Result<()> {
    require(config.name().is_some())
}

pub fn cuCtxResetPersistingL2Cache() -> Result<()> {
    current().map(drop)
}

const STREAM_ATTRIBUTES: [CUlaunchAttributeID; 5] = [
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
    CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY,
    CU_LAUNCH_ATTRIBUTE_PRIORITY,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
];

pub fn cuStreamGetAttribute(
    stream: Arc<Stream>,
    id: CUlaunchAttributeID,
    out: Out<CUlaunchAttributeValue>,
) -> Result<()> {
    require(STREAM_ATTRIBUTES.contains(&id))?;
    let mut default = CUlaunchAttributeValue::default();
    match id {
        CU_LAUNCH_ATTRIBUTE_PRIORITY => default.priority = stream.priority(),
        CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => default.syncPolicy = CU_SYNC_POLICY_AUTO,
        _ => {}
    }
    out.write(of(stream.id()).attributes.get(&id.0).copied().unwrap_or(default));
    Ok(())
}

pub fn cuStreamSetAttribute(
    stream: Arc<Stream>,
    id: CUlaunchAttributeID,
    value: &CUlaunchAttributeValue,
) -> Result<()> {
    require(STREAM_ATTRIBUTES.contains(&id))?;
    if id == CU_LAUNCH_ATTRIBUTE_PRIORITY {
        // SAFETY: the attribute says which member is set.
        stream.set_priority(unsafe { value.priority });
        return Ok(());
    }
    change(stream.id(), |hints| _ = hints.attributes.insert(id.0, *value))
}

pub fn cuStreamCopyAttributes(to: Arc<Stream>, from: Arc<Stream>) -> Result<()> {
    require(to.context().id() == from.context().id())?;
    to.set_priority(from.priority());
    let copied = of(from.id());
    change(to.id(), |hints| *hints = copied)
}
