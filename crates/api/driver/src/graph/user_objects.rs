//! Objects of the application that live as long as the graphs that use them.

use warpline_device::graph::Graph;
use warpline_system::sync::Mutex;

use crate::handles::object;
use crate::prelude::*;

/// Has the application's destructor called when the last reference goes.
struct Resource {
    destroy: unsafe extern "C" fn(*mut c_void),
    data: usize,
    handle: CUuserObject,
}

impl Drop for Resource {
    fn drop(&mut self) {
        let Self { destroy, data, handle } = *self;
        // The last reference may go on a worker, or under a lock.
        let _ = system().map(|system| {
            system.call_later(move || {
                let _ = UserObject::withdraw(handle);
                // SAFETY: the application has asked for this call.
                unsafe { destroy(data as *mut c_void) }
            });
        });
    }
}

pub struct UserObject {
    id: Id,
    resource: std::sync::Weak<Resource>,
    /// The application's own references, which keep the resource while there are any.
    held: Mutex<(u64, Option<Arc<Resource>>)>,
}

object!(UserObject: CUuserObject, InvalidValue, |it| it.id, decode);

impl UserObject {
    fn resource(&self) -> Result<Arc<Resource>> {
        self.resource.upgrade().ok_or(Error::InvalidValue)
    }
}

fn references(count: u32) -> Result<u64> {
    require((1..=i32::MAX as u32).contains(&count)).map(|()| count.into())
}

pub fn cuUserObjectCreate(
    out: Out<CUuserObject>,
    data: *mut c_void,
    destroy: CUhostFn,
    count: u32,
    flags: u32,
) -> Result<()> {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0)?;
    let (count, destroy, id) = (references(count)?, destroy.ok_or(Error::InvalidValue)?, Id::new());
    let resource = Arc::new(Resource { destroy, data: data as usize, handle: CUuserObject(handle_of(id)) });
    let object = UserObject { id, resource: Arc::downgrade(&resource), held: Mutex::new((count, Some(resource))) };
    out.write(Arc::new(object).publish());
    Ok(())
}

pub fn cuUserObjectRetain(object: Arc<UserObject>, count: u32) -> Result<()> {
    let mut held = object.held.lock();
    *held = (held.0 + references(count)?, Some(object.resource()?));
    Ok(())
}

pub fn cuUserObjectRelease(object: Arc<UserObject>, count: u32) -> Result<()> {
    let mut held = object.held.lock();
    held.0 = held.0.checked_sub(references(count)?).ok_or(Error::InvalidValue)?;
    if held.0 == 0 {
        held.1 = None;
    }
    Ok(())
}

pub fn cuGraphRetainUserObject(graph: Arc<Graph>, object: Arc<UserObject>, count: u32, flags: u32) -> Result<()> {
    require(flags & !CU_GRAPH_USER_OBJECT_MOVE.0 == 0)?;
    graph.keep(object.id, object.resource()?, references(count)?);
    if flags != 0 { cuUserObjectRelease(object, count) } else { Ok(()) }
}

pub fn cuGraphReleaseUserObject(graph: Arc<Graph>, object: Arc<UserObject>, count: u32) -> Result<()> {
    graph.release(object.id, references(count)?)
}
