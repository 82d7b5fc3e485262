//! Memory and events that processes share.

use std::fs::File;

use warpline_device::Event;
use warpline_device::memory::{Allocation, Export, Kind, Owner};
use warpline_system::sharing;
use warpline_system::sync::Mutex;

use crate::memory::containing;
use crate::prelude::*;

/// The first bytes of a handle. The digit is the version of its layout.
const MAGIC: u64 = u64::from_le_bytes(*b"warpipc1");

/// Memory that has been opened, since opening it again in a context gives the same address.
struct Opened {
    export: Export,
    allocation: Allocation,
    times: u64,
}

static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

pub fn encode(export: Export) -> [u8; 64] {
    let words =
        [MAGIC, export.process.into(), export.descriptor as u64, export.inode, export.offset, export.size, 0, 0];
    std::array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8])
}

pub fn decode(bytes: [u8; 64]) -> Result<Export> {
    let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
    require(word(0) == MAGIC)?;
    Ok(Export { process: word(1) as u32, descriptor: word(2) as i32, inode: word(3), offset: word(4), size: word(5) })
}

pub fn is_exportable(allocation: &Allocation) -> bool {
    allocation.kind == Kind::Device && matches!(allocation.owner, Owner::Context(_))
}

/// Exports an allocation. Its pages move, so all work that could be writing them has to finish first.
pub fn export(allocation: &Allocation) -> Result<Export> {
    Context::all().iter().try_for_each(|context| context.wait())?;
    system()?.memory().export(allocation.base, allocation.size)
}

pub fn check_handle_types(types: CUmemAllocationHandleType) -> Result<()> {
    if types.0 & !CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.0 == 0 { Ok(()) } else { Err(Error::NotSupported) }
}

/// Our own descriptor for one of the application's, which it passes in place of a pointer.
pub fn duplicate(descriptor: *mut c_void, kind: CUmemAllocationHandleType) -> Result<File> {
    check_handle_types(kind).and(require(kind != CU_MEM_HANDLE_TYPE_NONE))?;
    sharing::duplicate(descriptor.addr() as i32).map_err(|_| Error::InvalidValue)
}

/// Gives a descriptor to the application.
///
/// # Safety
/// `place` has room for an `int`.
pub unsafe fn write_descriptor(place: &Out<c_void>, file: File) -> Result<()> {
    let descriptor = sharing::give_away(file)?;
    // SAFETY: the caller's promise.
    unsafe { write_as(place, descriptor) };
    Ok(())
}

pub fn cuIpcGetMemHandle(out: Out<CUipcMemHandle>, address: CUdeviceptr) -> Result<()> {
    current()?;
    let allocation = containing(address)?;
    require(is_exportable(&allocation))?;
    out.write(CUipcMemHandle { reserved: encode(export(&allocation)?).map(|byte| byte as c_char) });
    Ok(())
}

pub fn cuIpcOpenMemHandle_v2(out: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: u32) -> Result<()> {
    require(flags & !CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0 == 0)?;
    let (context, export) = (current()?, decode(handle.reserved.map(|byte| byte.to_ne_bytes()[0]))?);
    let mut opened = OPENED.lock();
    // A context that has ended has taken its memory with it.
    opened.retain(|it| context.memory().find(it.allocation.base) == Some(it.allocation));
    let known = opened.iter_mut().find(|it| it.export == export && it.allocation.owner.context() == Some(context.id()));
    if let Some(known) = known {
        known.times += 1;
        out.write(known.allocation.base);
        return Ok(());
    }
    let address = context.memory().import(&export.open()?, export, context.request(Kind::Device, 0))?;
    opened.push(Opened { export, allocation: containing(address)?, times: 1 });
    out.write(address);
    Ok(())
}

pub fn cuIpcCloseMemHandle(address: CUdeviceptr) -> Result<()> {
    let (context, allocation) = (current()?, containing(address)?);
    context.wait()?;
    let mut opened = OPENED.lock();
    let index = opened.iter().position(|it| it.allocation == allocation && allocation.base == address);
    let index = index.ok_or(Error::InvalidValue)?;
    opened[index].times -= 1;
    if opened[index].times == 0 { context.memory().free(&opened.swap_remove(index).allocation) } else { Ok(()) }
}

pub fn cuIpcGetEventHandle(out: Out<CUipcEventHandle>, event: Arc<Event>) -> Result<()> {
    out.write(CUipcEventHandle {
        reserved: encode(event.export().ok_or(Error::InvalidHandle)?).map(|byte| byte as c_char),
    });
    Ok(())
}

pub fn cuIpcOpenEventHandle(out: Out<CUevent>, handle: CUipcEventHandle) -> Result<()> {
    out.write(Event::import(&current()?, decode(handle.reserved.map(|byte| byte.to_ne_bytes()[0]))?)?.publish());
    Ok(())
}
