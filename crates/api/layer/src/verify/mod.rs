//! Counts a process's kernels, copies and GPU time for `warpline verify`.
//!
//! It never waits for the device and adds nothing to a captured graph. What it cannot find out goes uncounted, so
//! trouble here can fail a verification, but neither pass one nor harm the job.

mod batch;
mod sampler;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use warpline_abi::*;
use warpline_client::{Device, output, sys};
use warpline_system::sync::Mutex;
use warpline_usage::{self as usage, Usage};

use self::batch::{Batch, Names};
use self::sampler::Sampler;
use crate::classes::{Teardown, Work, WorkKind};
use crate::common::inside;
use crate::{Call, Next, Tool};

/// A context, and the counters of its device.
#[derive(Clone, Copy)]
struct Context {
    handle: CUcontext,
    device: Device,
    counters: &'static usage::Device,
}

impl Context {
    /// Counts a span in which it had kernels to run.
    fn was_busy(&self, usage: &Usage, from: u64, to: u64) {
        self.counters.busy.add(from, to);
        if self.counters.is_gpu.get() != 0 {
            usage.busy.add(from, to);
        }
    }
}

struct Observer {
    usage: &'static Usage,
    process: OnceLock<&'static usage::Process>,
    /// Whether a launch returns only when it has finished, so that the sampler would never see one.
    blocking: OnceLock<bool>,
    contexts: Mutex<HashMap<CUcontext, Context>>,
    graphs: Mutex<HashMap<CUgraphExec, Arc<Batch>>>,
    names: Names,
    sampler: &'static Sampler,
}

pub fn tool() -> Option<Box<dyn Tool>> {
    let path = std::env::var_os(usage::VARIABLE)?;
    let unseen = |error: &std::io::Error| warn(format_args!("`warpline verify` cannot see this process: {error}"));
    let usage = Usage::open(path.as_ref()).inspect_err(unseen).ok()?;
    Some(Box::new(Observer {
        usage,
        process: OnceLock::new(),
        blocking: OnceLock::new(),
        contexts: Mutex::default(),
        graphs: Mutex::default(),
        names: Names::new(usage),
        sampler: Sampler::new(usage),
    }))
}

impl Tool for Observer {
    unsafe fn call(&self, call: &Call, next: Next) -> CUresult {
        // SAFETY: the caller's promise.
        if let Some(work) = unsafe { call.work() } {
            if work.kind == WorkKind::Fill || work.is_captured() {
                return next();
            }
            let start = self.blocking.get().is_some_and(|&blocking| blocking).then(usage::now);
            let status = next();
            if status == CUDA_SUCCESS {
                // SAFETY: as above.
                unsafe { self.count(call, work, start) };
            }
            return status;
        }
        self.before(call);
        let status = next();
        // SAFETY: as above.
        unsafe { self.after(call, status) };
        status
    }
}

impl Observer {
    /// Lets go of handles that are about to end, and whose numbers may then be given out again.
    fn before(&self, call: &Call) {
        let forget = |ends: &dyn Fn(&Context) -> bool| {
            self.sampler.forget(ends);
            self.contexts.lock().retain(|_, context| !ends(context));
            self.names.forget();
        };
        match (call.teardown(), call) {
            (Some(Teardown::Destroy(handle)), _) => forget(&|context| context.handle == handle),
            (Some(Teardown::ResetPrimary(device) | Teardown::ReleasePrimary(device)), _) => {
                forget(&|context| context.device == device);
            }
            (_, Call::cuGreenCtxDestroy { .. }) => forget(&|_| true),
            (_, Call::cuModuleUnload { .. } | Call::cuLibraryUnload { .. }) => self.names.forget(),
            (_, Call::cuGraphExecDestroy { hGraphExec }) => drop(self.graphs.lock().remove(hGraphExec)),
            _ => {}
        }
    }

    /// # Safety
    /// The call's pointers are as the program gave them.
    unsafe fn after(&self, call: &Call, status: CUresult) {
        let (executable, graph) = match *call {
            Call::cuInit { .. } => return self.started(status),
            _ if status != CUDA_SUCCESS => return,
            Call::cuGraphInstantiate { phGraphExec, hGraph, .. }
            | Call::cuGraphInstantiate_v2 { phGraphExec, hGraph, .. }
            | Call::cuGraphInstantiateWithFlags { phGraphExec, hGraph, .. }
            // SAFETY: the driver has just written it.
            | Call::cuGraphInstantiateWithParams { phGraphExec, hGraph, .. } => (unsafe { phGraphExec.read() }, hGraph),
            Call::cuGraphExecUpdate_v2 { hGraphExec, hGraph, .. } => (hGraphExec, hGraph),
            _ => return,
        };
        // SAFETY: the driver has just accepted the graph.
        let batch = unsafe { Batch::of(graph, &self.names) };
        self.graphs.lock().insert(executable, Arc::new(batch));
    }

    fn started(&self, status: CUresult) {
        let pid = std::process::id();
        let describe = |process: &usage::Process| {
            process.pid.store(pid, Relaxed);
            self.usage.set_text(&process.name, std::fs::read("/proc/self/comm").unwrap_or_default().trim_ascii_end());
        };
        if let Some(process) = self.usage.processes.entry(pid, describe) {
            process.status.store(status.0, Relaxed);
            _ = self.process.set(process);
        }
        self.blocking.get_or_init(|| std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"));
    }

    /// Counts work that the driver has accepted. A launch that blocked began at `start`.
    ///
    /// # Safety
    /// The call's pointers are as the program gave them.
    unsafe fn count(&self, call: &Call, work: Work, start: Option<u64>) -> Option<()> {
        let context = self.context_of(work.stream)?;
        let kernels = match work.kind {
            WorkKind::Kernel(function) => {
                // SAFETY: the driver has just launched it.
                unsafe { self.names.of(function) }.inspect(|kernel| kernel.launches.add(1));
                1
            }
            WorkKind::Graph(executable) => {
                context.counters.graphs.add(1);
                let batch = self.graphs.lock().get(&executable).cloned()?;
                batch.count(context.counters)
            }
            WorkKind::Copy | WorkKind::Fill => {
                // SAFETY: the caller's promise.
                unsafe { call.transfers(|transfer| batch::Directed::new(transfer).count(context.counters)) };
                0
            }
        };
        if kernels > 0 {
            context.counters.kernels.add(kernels);
            self.process.get().inspect(|process| process.kernels.add(kernels));
            start.inspect(|&start| context.was_busy(self.usage, start, usage::now()));
            self.sampler.watch(context, work.stream);
        }
        Some(())
    }

    fn context_of(&self, stream: CUstream) -> Option<Context> {
        // SAFETY: the driver has just accepted the stream.
        let handle = output(|context| unsafe { sys::cuStreamGetCtx(stream, context) }).ok()?;
        if let Some(&known) = self.contexts.lock().get(&handle) {
            return Some(known);
        }
        let device = inside(handle, Device::current)?;
        let identity = device.identity().ok()?;
        let counters = self.usage.devices.entry(identity.uuid, |counters| {
            counters.is_gpu.add(u64::from(!identity.is_cpu()));
            self.usage.set_text(&counters.name, identity.name.as_bytes());
            self.usage.set_text(&counters.uuid, identity.uuid().as_bytes());
        })?;
        Some(*self.contexts.lock().entry(handle).or_insert(Context { handle, device, counters }))
    }
}
