//! The first way to launch, in which a function remembers its block and its arguments. PyCUDA still uses part of it.

use warpline_device::{Function, Launch, LaunchConfig};

use crate::prelude::*;

pub fn cuFuncSetBlockShape(function: Arc<Function>, x: i32, y: i32, z: i32) -> Result<()> {
    require(x > 0 && y > 0 && z > 0)?;
    function.draft.lock().0.block = [x, y, z].map(i32::unsigned_abs);
    Ok(())
}

pub fn cuFuncSetSharedSize(function: Arc<Function>, bytes: u32) -> Result<()> {
    function.draft.lock().0.shared = bytes;
    Ok(())
}

/// The most bytes of arguments that any kernel has.
const ROOM: usize = 32764;

/// A kernel says for itself how many bytes it takes.
pub fn cuParamSetSize(_: Arc<Function>, bytes: u32) -> Result<()> {
    require(bytes as usize <= ROOM)
}

fn set(function: &Function, offset: i32, value: &[u8]) -> Result<()> {
    let end = usize::try_from(offset).ok().map(|offset| offset + value.len()).filter(|&end| end <= ROOM);
    let (end, arguments) = (end.ok_or(Error::InvalidValue)?, &mut function.draft.lock().1);
    arguments.resize(end.max(arguments.len()), 0);
    arguments[end - value.len()..end].copy_from_slice(value);
    Ok(())
}

pub fn cuParamSeti(function: Arc<Function>, offset: i32, value: u32) -> Result<()> {
    set(&function, offset, &value.to_ne_bytes())
}

pub fn cuParamSetf(function: Arc<Function>, offset: i32, value: f32) -> Result<()> {
    set(&function, offset, &value.to_ne_bytes())
}

pub unsafe fn cuParamSetv(function: Arc<Function>, offset: i32, value: *mut c_void, bytes: u32) -> Result<()> {
    // SAFETY: the application has so many bytes there.
    set(&function, offset, unsafe { array(value.cast(), bytes as usize) }?)
}

pub unsafe fn cuLaunchGridAsync(function: Arc<Function>, width: i32, height: i32, stream: Arc<Stream>) -> Result<()> {
    stream.context().check().and(require(width > 0 && height > 0))?;
    let (config, arguments) = function.draft.lock().clone();
    let config = LaunchConfig { grid: [width, height, 1].map(i32::unsigned_abs), ..config };
    let fill = |bytes: &mut [u8]| {
        bytes.iter_mut().zip(&arguments).for_each(|(byte, given)| *byte = *given);
        Ok(())
    };
    // SAFETY: the application has asked for this kernel to run, with these arguments.
    stream.launch(unsafe { Launch::new(function, config, fill) }?)
}

pub unsafe fn cuLaunchGrid(function: Arc<Function>, width: i32, height: i32) -> Result<()> {
    // SAFETY: as above.
    unsafe { cuLaunchGridAsync(function, width, height, current()?.legacy_stream()) }
}

pub unsafe fn cuLaunch(function: Arc<Function>) -> Result<()> {
    // SAFETY: as above.
    unsafe { cuLaunchGrid(function, 1, 1) }
}
