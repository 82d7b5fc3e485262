//! What a launch consists of: the name of a kernel, or the kernels and copies of a graph.

use std::collections::HashMap;
use std::ptr;

use warpline_abi::*;
use warpline_client::{output, sys};
use warpline_system::sync::Mutex;
use warpline_usage::{Device, Kernel, Usage};

use crate::Call;
use crate::classes::Transfer;
use crate::common::kernel_name;

/// The counter of each kernel that has been seen.
pub struct Names {
    usage: &'static Usage,
    known: Mutex<HashMap<CUfunction, Option<&'static Kernel>>>,
}

impl Names {
    pub fn new(usage: &'static Usage) -> Self {
        Self { usage, known: Mutex::default() }
    }

    /// # Safety
    /// The handle is a live `CUfunction` or `CUkernel`.
    pub unsafe fn of(&self, function: CUfunction) -> Option<&'static Kernel> {
        if let Some(&known) = self.known.lock().get(&function) {
            return known;
        }
        // SAFETY: the caller's promise.
        let name = unsafe { kernel_name(function) };
        let usage = self.usage;
        let kernel = name.and_then(|name| usage.kernels.entry(name, |kernel| usage.set_text(&kernel.name, name)));
        self.known.lock().insert(function, kernel);
        kernel
    }

    pub fn forget(&self) {
        self.known.lock().clear();
    }
}

/// A copy whose two sides have been looked up.
pub struct Directed {
    from_host: bool,
    to_host: bool,
    bytes: u64,
}

impl Directed {
    pub fn new(transfer: Transfer) -> Self {
        Self { from_host: transfer.from.is_host(), to_host: transfer.to.is_host(), bytes: transfer.bytes as u64 }
    }

    pub fn count(&self, device: &Device) {
        let copies = match (self.from_host, self.to_host) {
            (true, true) => return,
            (true, false) => &device.to_device,
            (false, true) => &device.to_host,
            (false, false) => &device.on_device,
        };
        copies.count.add(1);
        copies.bytes.add(self.bytes);
    }
}

/// The contents of a graph.
#[derive(Default)]
pub struct Batch {
    kernels: u64,
    /// Each name, by the address of its counter, with how often it occurs.
    named: HashMap<usize, (&'static Kernel, u64)>,
    copies: Vec<Directed>,
}

impl Batch {
    /// # Safety
    /// The graph is live.
    pub unsafe fn of(graph: CUgraph, names: &Names) -> Self {
        let (mut batch, mut graphs) = (Self::default(), vec![graph]);
        while let Some(graph) = graphs.pop() {
            // SAFETY: the list has the room that is stated, and nodes and child graphs live as long as their graph.
            unsafe {
                let mut count = output(|count| sys::cuGraphGetNodes(graph, ptr::null_mut(), count)).unwrap_or(0);
                let mut nodes = vec![CUgraphNode::default(); count];
                if count > 0 && sys::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut count).is_ok() {
                    nodes.into_iter().take(count).for_each(|node| _ = batch.add(node, names, &mut graphs));
                }
            }
        }
        batch
    }

    /// # Safety
    /// The node is live.
    unsafe fn add(
        &mut self,
        node: CUgraphNode,
        names: &Names,
        graphs: &mut Vec<CUgraph>,
    ) -> warpline_client::Result<()> {
        // SAFETY: the caller's promise. Each call is the one for the node's type.
        unsafe {
            match output(|kind| sys::cuGraphNodeGetType(node, kind))? {
                CU_GRAPH_NODE_TYPE_KERNEL => {
                    self.kernels += 1;
                    let launch = output(|launch| sys::cuGraphKernelNodeGetParams(node, launch))?;
                    let handle = [launch.func.0, launch.kern.0].into_iter().find(|&handle| handle != 0);
                    if let Some(kernel) = handle.and_then(|handle| names.of(CUfunction(handle))) {
                        self.named.entry(ptr::from_ref(kernel).addr()).or_insert((kernel, 0)).1 += 1;
                    }
                }
                // The host never learns how often its body runs.
                CU_GRAPH_NODE_TYPE_CONDITIONAL => self.kernels += 1,
                CU_GRAPH_NODE_TYPE_GRAPH => {
                    graphs.push(output(|child| sys::cuGraphChildGraphNodeGetGraph(node, child))?)
                }
                CU_GRAPH_NODE_TYPE_MEMCPY => {
                    let copy = output(|copy| sys::cuGraphMemcpyNodeGetParams(node, copy))?;
                    Call::cuMemcpy3D_v2 { pCopy: &raw const copy, hStream: CU_STREAM_LEGACY }
                        .transfers(|transfer| self.copies.push(Directed::new(transfer)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Counts one launch, and returns how many kernels it has.
    pub fn count(&self, device: &Device) -> u64 {
        self.named.values().for_each(|(kernel, times)| kernel.launches.add(*times));
        self.copies.iter().for_each(|copy| copy.count(device));
        self.kernels
    }
}
