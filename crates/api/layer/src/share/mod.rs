//! The tool that makes a process a tenant: it ties the driver's calls to `warpline_share`.

mod memory;
mod pacing;
mod partition;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use memory::Ledger;
use pacing::Pacer;
use partition::Partitions;
use warpline_abi::*;
use warpline_client::{Device, Result, current_context, sys};
use warpline_share::board::Pacing;
use warpline_share::{Claim, Folder, Member, Terms, protocol};
use warpline_system::sync::Mutex;

use crate::classes::{Teardown, Work, device_of};
use crate::common::beside_captures;
use crate::{Call, Next, Tool};

/// More devices than a machine has.
const DEVICES: usize = 64;

pub fn tool() -> Option<Box<dyn Tool>> {
    let (claim, folder) = (Claim::from_environment(), Folder::find());
    if claim == Ok(Claim::default()) && !folder.is_governed() {
        return None;
    }
    let (terms, tenancies) = (OnceLock::new(), [const { OnceLock::new() }; DEVICES]);
    let (ledger, partitions, created) = Default::default();
    Some(Box::new(Share { claim, folder, terms, tenancies, ledger, partitions, created }))
}

struct Share {
    claim: std::result::Result<Claim, String>,
    folder: Folder,
    /// What `cuInit` found that the process may have, which serves for devices that it has not used.
    terms: OnceLock<Result<Terms>>,
    tenancies: [OnceLock<Result<Tenancy>>; DEVICES],
    ledger: Ledger,
    partitions: Partitions,
    /// The contexts that own their memory. All others are, or are parts of, their device's primary context.
    created: Mutex<Vec<CUcontext>>,
}

/// The process on one device.
struct Tenancy {
    member: Member,
    pacer: Box<Pacer>,
}

/// What something ends with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Context(CUcontext),
    Primary(Device),
}

fn forward(next: Next) -> Result<()> {
    sys::check(next())
}

impl Tool for Share {
    unsafe fn call(&self, call: &Call, next: Next) -> CUresult {
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            match call.work() {
                Some(work) => self.submit(call, work, next),
                None => self.other(call, next),
            }
        };
        outcome.err().unwrap_or(CUDA_SUCCESS)
    }
}

impl Share {
    /// # Safety
    /// As for [`Tool::call`].
    #[inline]
    unsafe fn submit(&self, call: &Call, work: Work, next: Next) -> Result<()> {
        let Some(device) = Device::current().ok().or_else(|| device_of(work.stream)) else { return forward(next) };
        let Tenancy { member, pacer } = self.tenancy(device)?;
        member.seat().operations.fetch_add(1, Relaxed);
        let run = || match member.seat().pacing() {
            Pacing::None => forward(next),
            // SAFETY: the caller's promise.
            pacing => unsafe { pacer.submit(pacing, call, work, || self.owner(device), next) },
        };
        match *call {
            Call::cuGraphLaunch { hGraphExec, hStream } => self.with_graph_memory(hGraphExec, hStream, run),
            _ => run(),
        }
    }

    /// # Safety
    /// As for [`Tool::call`].
    unsafe fn other(&self, call: &Call, next: Next) -> Result<()> {
        if call.wait().is_some() {
            let outcome = forward(next);
            self.each_tenancy().for_each(|(_, tenancy)| tenancy.pacer.waited(outcome));
            self.measure_pools();
            return outcome;
        }
        if let Some(teardown) = call.teardown() {
            self.partitions.tear_down(teardown, |context| self.ledger.free_all(context), next)?;
            self.forget_ended(teardown);
            return Ok(());
        }
        // SAFETY: the caller's promise. Outputs are read only once the driver has written them.
        unsafe {
            match *call {
                Call::cuInit { .. } => (*self.terms.get_or_init(|| self.negotiate())).and_then(|_| forward(next)),
                Call::cuDevicePrimaryCtxRetain { pctx, dev } => {
                    let sms = self.admit(Device(dev))?.sms;
                    forward(next)?;
                    sms.map_or(Ok(()), |sms| self.partitions.retain(Device(dev), sms, &mut *pctx))
                }
                Call::cuCtxCreate_v2 { pctx, dev, .. }
                | Call::cuCtxCreate_v3 { pctx, dev, .. }
                | Call::cuCtxCreate_v4 { pctx, dev, .. } => {
                    let sms = self.admit(Device(dev))?.sms.filter(|_| !pctx.is_null());
                    match sms.map_or(Ok(None), |sms| self.partitions.create(Device(dev), sms))? {
                        Some(context) => pctx.write(context),
                        None => forward(next)?,
                    }
                    self.created.lock().push(*pctx);
                    Ok(())
                }
                Call::cuCtxSetCurrent { ctx } => {
                    self.partitions.stand_in(ctx).map_or_else(|| forward(next), |it| sys::cuCtxSetCurrent(it))
                }
                Call::cuCtxPushCurrent_v2 { ctx } => {
                    self.partitions.stand_in(ctx).map_or_else(|| forward(next), |it| sys::cuCtxPushCurrent(it))
                }
                Call::cuDeviceGetAttribute { pi, attrib: CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, dev } => {
                    forward(next)?;
                    let granted = self.terms(Device(dev)).sms.and_then(|sms| self.partitions.size(Device(dev), sms));
                    granted.into_iter().for_each(|count| *pi = count as i32);
                    Ok(())
                }
                _ => self.account(call, next),
            }
        }
    }

    fn negotiate(&self) -> Result<Terms> {
        let claim = self.claim.as_ref().map_err(|cause| refuse(cause, CUDA_ERROR_INVALID_VALUE))?;
        if !self.folder.is_governed() {
            return Ok(claim.terms);
        }
        let grant = protocol::check(&self.folder, claim).map_err(|error| refuse(error, CUDA_ERROR_NOT_PERMITTED))?;
        grant.reduced.iter().for_each(warn);
        Ok(grant.terms)
    }

    /// Joins the tenants of a device, the first time that the process uses it.
    #[inline]
    fn tenancy(&self, device: Device) -> Result<&Tenancy> {
        let place = self.tenancies.get(device.0 as usize).ok_or(CUDA_ERROR_INVALID_DEVICE)?;
        place.get().map_or_else(|| self.join(device, place), Ok)?.as_ref().map_err(|&status| status)
    }

    #[cold]
    fn join<'a>(&self, device: Device, place: &'a OnceLock<Result<Tenancy>>) -> Result<&'a Result<Tenancy>> {
        let gpu = warpline_share::gpu_name(&device.identity()?);
        Ok(place.get_or_init(|| {
            let claim = self.claim.as_ref().map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
            let member =
                Member::join(&self.folder, claim, gpu).map_err(|error| refuse(error, CUDA_ERROR_NOT_PERMITTED))?;
            Ok(Tenancy { member, pacer: Box::new(Pacer::new(member)) })
        }))
    }

    fn admit(&self, device: Device) -> Result<Terms> {
        Ok(self.tenancy(device)?.member.seat().terms())
    }

    /// The devices that the process has joined.
    fn each_tenancy(&self) -> impl Iterator<Item = (Device, &Tenancy)> {
        self.tenancies
            .iter()
            .zip(0..)
            .filter_map(|(place, ordinal)| Some((Device(ordinal), place.get()?.as_ref().ok()?)))
    }

    /// The terms on a device, without joining it: runtimes ask about every device.
    fn terms(&self, device: Device) -> Terms {
        let joined = self.each_tenancy().find(|(other, _)| *other == device).map(|(_, it)| it.member.seat().terms());
        joined.or_else(|| self.terms.get()?.ok()).unwrap_or_default()
    }

    /// The owner of what the calling thread makes.
    fn owner(&self, device: Device) -> Owner {
        let own = current_context().ok().filter(|context| self.created.lock().contains(context));
        own.map_or(Owner::Primary(device), Owner::Context)
    }

    fn forget_ended(&self, teardown: Teardown) {
        let is_over = |device: &Device| match teardown {
            Teardown::ResetPrimary(reset) => reset == *device,
            _ => device.primary_context_state().is_ok_and(|(_, active)| !active),
        };
        let mut ended: Vec<_> =
            self.each_tenancy().map(|(device, _)| device).filter(is_over).map(Owner::Primary).collect();
        if let Teardown::Destroy(context) = teardown {
            self.created.lock().retain(|other| *other != context);
            ended.push(Owner::Context(context));
        }
        for owner in ended {
            self.ledger.forget(owner);
            self.each_tenancy().for_each(|(_, tenancy)| tenancy.pacer.forget(owner));
        }
        self.measure_pools();
    }
}

fn refuse(cause: impl std::fmt::Display, status: CUresult) -> CUresult {
    warn(format_args!("{cause:#}"));
    status
}

/// Counts an allocation that the quota has refused.
fn deny(member: Member) -> CUresult {
    member.seat().denials.fetch_add(1, SeqCst);
    CUDA_ERROR_OUT_OF_MEMORY
}
