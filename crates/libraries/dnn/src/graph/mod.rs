//! The graph API. Its descriptors are [nodes](node) of attributes, which a [schema] lists for each kind.
//!
//! Finalising a graph turns it into a [program], which the one engine runs an operation at a time.

mod node;
mod program;
mod schema;

use std::ffi::c_void;
use std::sync::Arc;

use warpline_support::Handles;

use self::node::{Node, Value};
use self::schema::{Attribute, Kind, Type};
use crate::handle::Dnn;
use crate::types::*;
use crate::{Result, ensure, require};

/// A node that another names is shared with it, and never changes again.
static NODES: Handles<Arc<Node>> = Handles::empty();

type Handle = cudnnBackendDescriptor_t;

fn with<T>(handle: Handle, using: impl FnOnce(&mut Arc<Node>) -> Result<T>) -> Result<T> {
    NODES.with(handle.addr(), using).ok_or(CUDNN_STATUS_BAD_PARAM_NULL_POINTER)?
}

fn finalized(handle: Handle, otherwise: cudnnStatus_t) -> Result<Arc<Node>> {
    with(handle, |node| ensure(node.is_final, otherwise).map(|()| node.clone()))
}

fn change(handle: Handle, changing: impl FnOnce(&mut Node) -> Result) -> Result {
    with(handle, |node| require(!node.is_final).and_then(|()| changing(Arc::make_mut(node))))
}

/// # Safety
/// Unless it is null, `start` points to so many values.
unsafe fn array<'a, T>(start: *const c_void, length: usize) -> Result<&'a [T]> {
    // SAFETY: the caller's promise.
    unsafe { slice(start.cast(), length) }.ok_or(CUDNN_STATUS_BAD_PARAM)
}

pub fn cudnnBackendCreateDescriptor(kind: Kind, handle: Out<Handle>) -> Result {
    handle.write(std::ptr::without_provenance_mut(NODES.insert(Arc::new(Node::new(kind)?))));
    Ok(())
}

pub fn cudnnBackendDestroyDescriptor(handle: Handle) -> Result {
    require(handle.is_null() || NODES.remove(handle.addr()).is_some())
}

pub fn cudnnBackendInitialize(handle: Handle) -> Result {
    with(handle, |node| Node::new(node.kind).map(|empty| *node = Arc::new(empty)))
}

pub fn cudnnBackendFinalize(handle: Handle) -> Result {
    change(handle, Node::finalize)
}

/// # Safety
/// Unless it is null, `values` holds `count` values of the type.
pub unsafe fn cudnnBackendSetAttribute(
    handle: Handle,
    name: Attribute,
    ty: Type,
    count: i64,
    values: *const c_void,
) -> Result {
    let entry = with(handle, |node| schema::entry(node.kind, name))?;
    entry.check_type(ty)?;
    let count = entry.check_count(count)?;
    // SAFETY: the caller's promise.
    let value = unsafe {
        match ty {
            CUDNN_TYPE_BACKEND_DESCRIPTOR => {
                let nodes =
                    array::<Handle>(values, count)?.iter().map(|&handle| finalized(handle, CUDNN_STATUS_BAD_PARAM));
                Value::Nodes(
                    nodes
                        .map(|node| node.and_then(|node| entry.check_kind(node.kind).map(|()| node)))
                        .collect::<Result<_>>()?,
                )
            }
            _ => Value::decode(ty, array(values, count * node::bytes(ty))?),
        }
    };
    change(handle, |node| {
        node.set(name, value);
        Ok(())
    })
}

/// # Safety
/// Unless it is null, `values` has room for so many values of the type. Descriptors there have been created.
pub unsafe fn cudnnBackendGetAttribute(
    handle: Handle,
    name: Attribute,
    ty: Type,
    room: i64,
    count: Option<Out<i64>>,
    values: *mut c_void,
) -> Result {
    let node = finalized(handle, CUDNN_STATUS_NOT_INITIALIZED)?;
    schema::entry(node.kind, name)?.check_type(ty)?;
    let (value, room) = (node.get(name), usize::try_from(room).map_err(|_| CUDNN_STATUS_BAD_PARAM)?);
    let given = if values.is_null() { 0 } else { room.min(value.len()) };
    if let Value::Nodes(nodes) = &*value {
        // SAFETY: the caller's promise.
        for (&handle, node) in unsafe { array::<Handle>(values, given) }?.iter().zip(nodes) {
            with(handle, |target| require(target.kind == node.kind).map(|()| *target = node.clone()))?;
        }
    } else if given > 0 {
        // SAFETY: the caller's promise.
        unsafe { values.copy_from_nonoverlapping(value.encode(ty).as_ptr().cast(), given * node::bytes(ty)) };
    }
    // A program that gives no room is asking how much it needs.
    count.inspect(|count| count.write(if given == 0 { value.len() } else { given } as i64));
    Ok(())
}

pub fn cudnnBackendExecute(dnn: Dnn, plan: Handle, pack: Handle) -> Result {
    let (plan, pack) = (finalized(plan, CUDNN_STATUS_BAD_PARAM)?, finalized(pack, CUDNN_STATUS_BAD_PARAM)?);
    require(
        [plan.kind, pack.kind] == [CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR],
    )?;
    let engine = plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)?.link(CUDNN_ATTR_ENGINECFG_ENGINE)?;
    let [ids, pointers] =
        [CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].map(|name| pack.integers(name));
    let find = |id| ids.iter().zip(&pointers).find(|(given, _)| **given == id).map(|(_, &pointer)| pointer as u64);
    engine.link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)?.program.run(find, dnn)
}
