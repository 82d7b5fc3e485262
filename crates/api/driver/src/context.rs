//! Contexts, and each thread's stack of them.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use warpline_device::{Event, Limit, Module, PRIORITIES};
use warpline_system::sync::Mutex;

use crate::handles::object;
use crate::prelude::*;
use crate::{hints, module, primary};

object!(Context: CUcontext, InvalidContext, |context| context.id(), decode);

const NONE: CUcontext = CUcontext(0);

// Neither has a destructor, so both work while a thread or the process is ending.
thread_local! {
    static CURRENT: Cell<CUcontext> = const { Cell::new(NONE) };
    /// The rest of the stack, which holds no memory when it is empty.
    static BELOW: RefCell<ManuallyDrop<Vec<CUcontext>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn current_handle() -> CUcontext {
    CURRENT.get()
}

/// The calling thread's context, even if a kernel has failed in it.
fn current_in_any_state() -> Result<Arc<Context>> {
    match CURRENT.get() {
        NONE => Err(Error::InvalidContext),
        handle => Context::find(handle).map_err(|_| Error::ContextDestroyed),
    }
}

/// The calling thread's context, or its sticky error.
pub fn current() -> Result<Arc<Context>> {
    if warpline_device::inside_host_function() {
        return Err(Error::NotPermitted);
    }
    let context = current_in_any_state()?;
    context.check().map(|()| context)
}

/// The context with this handle, or the calling thread's if it is null.
pub fn given_or_current(handle: CUcontext) -> Result<Arc<Context>> {
    if handle == NONE { current_in_any_state() } else { Context::find(handle) }
}

fn push(handle: CUcontext) {
    let below = CURRENT.replace(handle);
    if below != NONE {
        BELOW.with_borrow_mut(|stack| stack.push(below));
    }
}

fn pop() -> CUcontext {
    let below = BELOW.with_borrow_mut(|stack| {
        let below = stack.pop();
        stack.shrink_to_fit();
        below
    });
    CURRENT.replace(below.unwrap_or(NONE))
}

/// Ends a context and everything in it.
pub fn destroy(context: &Context) -> Result<()> {
    context.reset()?;
    let _ = Context::withdraw(context.handle());
    let inside = |other: &Context| other.id() == context.id();
    Stream::withdraw_where(|stream| inside(stream.context())).iter().for_each(|stream| hints::forget(stream.id()));
    Event::withdraw_where(|event| inside(event.context()));
    warpline_device::Library::all().iter().for_each(|library| drop(library.unload(inside)));
    Module::withdraw_where(|module| inside(module.context())).iter().for_each(module::withdraw);
    crate::textures::destroy_all(context);
    crate::arrays::destroy_all(context);
    hints::forget(context.id());
    Ok(())
}

/// Checks a context's flags. The device always maps host memory.
pub fn checked_flags(flags: u32) -> Result<u32> {
    require(flags <= CU_CTX_FLAGS_MASK.0 && (flags & CU_CTX_SCHED_MASK.0).count_ones() <= 1).map(|()| flags)
}

pub fn cuCtxCreate_v2(out: Out<CUcontext>, flags: u32, device: Device) -> Result<()> {
    let context = Context::new(system()?, device.0);
    context.set_flags(checked_flags(flags)?);
    push(context.publish());
    out.write(context.handle());
    Ok(())
}

pub fn cuCtxCreate_v3(
    out: Out<CUcontext>,
    _: *mut CUexecAffinityParam,
    count: i32,
    flags: u32,
    device: Device,
) -> Result<()> {
    if count != 0 {
        warn("contexts with an execution affinity are not supported");
        return Err(Error::NotSupported);
    }
    cuCtxCreate_v2(out, flags, device)
}

pub fn cuCtxCreate_v4(
    out: Out<CUcontext>,
    extras: Option<&CUctxCreateParams>,
    flags: u32,
    device: Device,
) -> Result<()> {
    let extras = extras.copied().unwrap_or_default();
    require(extras.cigParams.is_null())?;
    cuCtxCreate_v3(out, extras.execAffinityParams, extras.numExecAffinityParams, flags, device)
}

pub fn cuCtxDestroy_v2(handle: CUcontext) -> Result<()> {
    require(handle != NONE)?;
    if primary::is_primary(handle) || crate::green::Green::behind(handle).is_some() {
        return Err(Error::InvalidContext);
    }
    destroy(&*Context::find(handle)?)?;
    if CURRENT.get() == handle {
        pop();
    }
    Ok(())
}

/// A context's handle, once for each `cuCtxAttach` that has not been undone.
static ATTACHED: Mutex<Vec<CUcontext>> = Mutex::new(Vec::new());

pub fn cuCtxAttach(out: Out<CUcontext>, flags: u32) -> Result<()> {
    require(flags == 0)?;
    let handle = current()?.handle();
    ATTACHED.lock().push(handle);
    out.write(handle);
    Ok(())
}

/// Undoes an attachment to the current context, or else its creation.
pub fn cuCtxDetach(handle: CUcontext) -> Result<()> {
    if handle != current_in_any_state()?.handle() {
        return Err(Error::InvalidContext);
    }
    let was_attached = ATTACHED.lock().extract_if(.., |attached| *attached == handle).next().is_some();
    if was_attached { Ok(()) } else { cuCtxDestroy_v2(handle) }
}

/// A primary context keeps its handle, and may be current, while it is inactive.
fn check_can_be_current(handle: CUcontext) -> Result<()> {
    Context::find(handle).map(drop).or_else(|error| primary::is_primary(handle).then_some(()).ok_or(error))
}

pub fn cuCtxPushCurrent_v2(handle: CUcontext) -> Result<()> {
    require(handle != NONE)?;
    check_can_be_current(handle).map(|()| push(handle))
}

pub fn cuCtxPopCurrent_v2(out: Option<Out<CUcontext>>) -> Result<()> {
    let popped = pop();
    write_if_wanted(out, popped);
    if popped == NONE { Err(Error::InvalidContext) } else { Ok(()) }
}

pub fn cuCtxSetCurrent(handle: CUcontext) -> Result<()> {
    if handle == NONE {
        pop();
        return Ok(());
    }
    check_can_be_current(handle).map(|()| CURRENT.set(handle))
}

pub fn cuCtxGetCurrent(out: Out<CUcontext>) -> Result<()> {
    out.write(CURRENT.get());
    Ok(())
}

pub fn cuCtxGetDevice(device: Out<CUdevice>) -> Result<()> {
    cuCtxGetDevice_v2(device, NONE)
}

pub fn cuCtxGetDevice_v2(device: Out<CUdevice>, context: CUcontext) -> Result<()> {
    device.write(given_or_current(context)?.device() as CUdevice);
    Ok(())
}

pub fn cuCtxGetFlags(flags: Out<u32>) -> Result<()> {
    flags.write(current_in_any_state()?.flags());
    Ok(())
}

pub fn cuCtxSetFlags(flags: u32) -> Result<()> {
    current()?.set_flags(checked_flags(flags)?);
    Ok(())
}

/// The legacy stream is made anew after a reset, so its identity tells the lives of a primary context apart.
pub fn cuCtxGetId(context: CUcontext, id: Out<u64>) -> Result<()> {
    id.write(given_or_current(context)?.legacy_stream().id().get());
    Ok(())
}

pub fn cuCtxGetApiVersion(context: CUcontext, version: Out<u32>) -> Result<()> {
    given_or_current(context).map(|_| version.write(3020))
}

pub fn cuCtxSynchronize() -> Result<()> {
    cuCtxSynchronize_v2(NONE)
}

pub fn cuCtxSynchronize_v2(context: CUcontext) -> Result<()> {
    given_or_current(context)?.synchronize()
}

pub fn limit(limit: CUlimit) -> Result<Limit> {
    Ok(match limit {
        CU_LIMIT_STACK_SIZE => Limit::Stack,
        CU_LIMIT_PRINTF_FIFO_SIZE => Limit::PrintfBuffer,
        CU_LIMIT_MALLOC_HEAP_SIZE => Limit::Heap,
        CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => Limit::PendingLaunches,
        CU_LIMIT_MAX_L2_FETCH_GRANULARITY => Limit::FetchGranularity,
        CU_LIMIT_PERSISTING_L2_CACHE_SIZE => Limit::PersistingCache,
        CUlimit(other) if other < CU_LIMIT_MAX.0 => return Err(Error::UnsupportedLimit),
        _ => return Err(Error::InvalidValue),
    })
}

pub fn cuCtxGetLimit(value: Out<usize>, wanted: CUlimit) -> Result<()> {
    value.write(current()?.limit(limit(wanted)?) as usize);
    Ok(())
}

pub fn cuCtxSetLimit(wanted: CUlimit, value: usize) -> Result<()> {
    current()?.set_limit(limit(wanted)?, value as u64)
}

pub fn cuCtxGetStreamPriorityRange(least: Option<Out<i32>>, greatest: Option<Out<i32>>) -> Result<()> {
    current()?;
    write_if_wanted(least, *PRIORITIES.end());
    write_if_wanted(greatest, *PRIORITIES.start());
    Ok(())
}
