//! Graphs' allocation nodes. They take memory when a graph is uploaded or launched, from a reserve that the driver
//! keeps for each device until it is trimmed.

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use warpline_abi::*;
use warpline_client::{Device, Result, output, sys};
use warpline_share::Charge;
use warpline_system::sync::Mutex;

use super::{Share, deny, device_at, forward};
use crate::common::beside_captures;
use crate::{Call, Next};

#[derive(Default)]
pub struct Graphs {
    /// Whether the program has ever made an allocation node.
    in_use: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    executables: HashMap<CUgraphExec, Executable>,
    reserves: HashMap<CUdevice, Charge>,
}

struct Executable {
    /// The memory that it needs on each device.
    needs: HashMap<CUdevice, u64>,
    /// The stream in which it has that memory. Only graphs in one stream can take turns with the same.
    backed_in: Option<CUstream>,
}

/// Adds the device and addresses of each allocation node.
///
/// # Safety
/// The graph is live.
unsafe fn allocations(graph: CUgraph, found: &mut Vec<(CUdevice, CUdeviceptr, CUdeviceptr)>) -> Result<()> {
    // SAFETY: the caller's promise. The list has the stated length.
    unsafe {
        let mut count = output(|count| sys::cuGraphGetNodes(graph, ptr::null_mut(), count))?;
        let mut nodes = vec![CUgraphNode(0); count];
        if count > 0 {
            sys::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut count)?;
        }
        for node in nodes {
            match output(|kind| sys::cuGraphNodeGetType(node, kind))? {
                CU_GRAPH_NODE_TYPE_GRAPH => {
                    allocations(output(|child| sys::cuGraphChildGraphNodeGetGraph(node, child))?, found)?
                }
                CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                    let it = output(|parameters| sys::cuGraphMemAllocNodeGetParams(node, parameters))?;
                    let device = device_at(&it.poolProps.location);
                    found.extend(device.map(|device| (device.0, it.dptr, it.dptr + it.bytesize as u64)));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Allocations that are never live together get the same addresses, so what a graph needs is their union.
fn union(mut ranges: Vec<(CUdevice, CUdeviceptr, CUdeviceptr)>) -> HashMap<CUdevice, u64> {
    ranges.sort_unstable_by_key(|&(_, start, _)| start);
    let (mut needs, mut covered) = (HashMap::new(), 0);
    for (device, start, end) in ranges {
        *needs.entry(device).or_default() += end.saturating_sub(start.max(covered));
        covered = covered.max(end);
    }
    needs
}

impl Share {
    /// # Safety
    /// The call's pointers and handles are as the program gave them.
    pub(super) unsafe fn account_graph(&self, call: &Call, next: Next) -> Option<Result<()>> {
        let node = |properties: &CUmemPoolProps, bytes: usize| {
            let device = device_at(&properties.location)?;
            Some(self.admit_graph_allocation(device, bytes as u64).and_then(|()| forward(next)))
        };
        // SAFETY: the caller's promise. Outputs are read only once the driver has written them.
        unsafe {
            match *call {
                Call::cuGraphAddMemAllocNode { nodeParams, .. } => {
                    nodeParams.as_ref().and_then(|it| node(&it.poolProps, it.bytesize))
                }
                Call::cuGraphAddNode { nodeParams, .. } | Call::cuGraphAddNode_v2 { nodeParams, .. } => {
                    let it = nodeParams.as_ref().filter(|it| it.r#type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)?;
                    node(&it.body.alloc.poolProps, it.body.alloc.bytesize)
                }
                _ if !self.ledger.graphs.in_use.load(Ordering::Acquire) => None,
                Call::cuGraphInstantiate_v2 { phGraphExec, hGraph, .. }
                | Call::cuGraphInstantiateWithFlags { phGraphExec, hGraph, .. }
                | Call::cuGraphInstantiateWithParams { phGraphExec, hGraph, .. } => {
                    Some(self.instantiate(hGraph, || forward(next).map(|()| *phGraphExec)))
                }
                Call::cuGraphExecUpdate { hGraphExec, hGraph, .. }
                | Call::cuGraphExecUpdate_v2 { hGraphExec, hGraph, .. } => {
                    Some(self.instantiate(hGraph, || forward(next).map(|()| hGraphExec)))
                }
                Call::cuGraphUpload { hGraphExec, hStream } => {
                    let outcome = self.with_graph_memory(hGraphExec, hStream, || forward(next));
                    self.unback(|executable| executable == hGraphExec);
                    Some(outcome)
                }
                Call::cuGraphExecDestroy { hGraphExec } => {
                    self.ledger.graphs.state.lock().executables.remove(&hGraphExec);
                    Some(forward(next).map(|()| self.measure_graphs()))
                }
                Call::cuDeviceGraphMemTrim { .. } => Some(forward(next).map(|()| self.measure_graphs())),
                _ => None,
            }
        }
    }

    /// Refuses at once what could never be launched.
    pub(super) fn admit_graph_allocation(&self, device: Device, bytes: u64) -> Result<()> {
        self.ledger.graphs.in_use.store(true, Ordering::Release);
        let member = self.tenancy(device)?.member;
        if member.seat().terms().memory.is_some_and(|quota| bytes > quota.0) { Err(deny(member)) } else { Ok(()) }
    }

    /// # Safety
    /// The graph is as the program gave it.
    unsafe fn instantiate(&self, graph: CUgraph, make: impl FnOnce() -> Result<CUgraphExec>) -> Result<()> {
        let mut ranges = Vec::new();
        // SAFETY: the caller's promise. If the graph is invalid, the program's own call says so.
        _ = unsafe { allocations(graph, &mut ranges) };
        let needs = union(ranges);
        needs.iter().try_for_each(|(&device, &bytes)| self.admit_graph_allocation(Device(device), bytes))?;
        let made = make()?;
        let executables = &mut self.ledger.graphs.state.lock().executables;
        executables.remove(&made);
        executables.extend((!needs.is_empty()).then_some((made, Executable { needs, backed_in: None })));
        Ok(())
    }

    /// Makes a call that gives a graph its memory.
    #[inline]
    pub(in crate::share) fn with_graph_memory(
        &self,
        graph: CUgraphExec,
        stream: CUstream,
        call: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.ledger.graphs.in_use.load(Ordering::Acquire) {
            return call();
        }
        let state = || self.ledger.graphs.state.lock();
        let wanted = state().executables.get(&graph).map(|it| (it.backed_in != Some(stream)).then(|| it.needs.clone()));
        let Some(needs) = wanted else { return call() };
        let charges = needs.into_iter().flatten().map(|(device, bytes)| {
            let mut charge = Charge::new(self.tenancy(Device(device))?.member);
            self.with_room_after(stream, Device(device), || charge.grow_to(bytes))?;
            state().reserves.entry(device).or_insert_with(|| Charge::new(charge.member()));
            Ok(charge)
        });
        let charges = charges.collect::<Result<Vec<_>>>()?;
        call()?;
        drop(charges);
        self.measure_graphs();
        state().executables.entry(graph).and_modify(|it| it.backed_in = Some(stream));
        Ok(())
    }

    fn measure_graphs(&self) {
        let mut shrunk = false;
        for (&device, charge) in &mut self.ledger.graphs.state.lock().reserves {
            // SAFETY: the attribute has this type.
            let ask = |bytes: *mut u64| unsafe {
                sys::cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, bytes.cast())
            };
            let reserved = beside_captures(|| output(ask)).unwrap_or(charge.bytes());
            shrunk |= reserved < charge.bytes();
            charge.set(reserved);
        }
        if shrunk {
            self.unback(|_| true);
        }
    }

    fn unback(&self, chosen: impl Fn(CUgraphExec) -> bool) {
        let executables = &mut self.ledger.graphs.state.lock().executables;
        executables.iter_mut().filter(|(graph, _)| chosen(**graph)).for_each(|(_, it)| it.backed_in = None);
    }

    pub(super) fn trim_graphs(&self, device: Device) {
        if self.ledger.graphs.state.lock().reserves.get(&device.0).is_some_and(|charge| charge.bytes() > 0) {
            // SAFETY: the call takes no pointer.
            _ = beside_captures(|| unsafe { sys::cuDeviceGraphMemTrim(device.0) });
            self.measure_graphs();
        }
    }
}
