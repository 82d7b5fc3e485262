//! Virtual memory. An allocation lasts until its handle has been released and it is mapped nowhere.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use warpline_abi::*;
use warpline_client::Result;
use warpline_share::Charge;

use super::{Share, device_at, forward};
use crate::{Call, Next};

#[derive(Default)]
pub struct Mappings {
    /// A reference for each time that the handle must be released.
    handles: HashMap<CUmemGenericAllocationHandle, Vec<Arc<Charge>>>,
    mapped: BTreeMap<CUdeviceptr, Arc<Charge>>,
}

impl Mappings {
    fn retain(&mut self, handle: CUmemGenericAllocationHandle, charge: Option<Arc<Charge>>) {
        charge.into_iter().for_each(|charge| self.handles.entry(handle).or_default().push(charge));
    }

    fn release(&mut self, handle: CUmemGenericAllocationHandle) -> Option<Arc<Charge>> {
        let mut references = self.handles.remove(&handle)?;
        let last = references.pop();
        self.handles.extend((!references.is_empty()).then_some((handle, references)));
        last
    }
}

impl Share {
    /// # Safety
    /// The call's pointers are as the program gave them.
    pub(super) unsafe fn account_mapping(&self, call: &Call, next: Next) -> Option<Result<()>> {
        let mappings = || self.ledger.mappings.lock();
        Some(match *call {
            Call::cuMemCreate { handle, size, prop, .. } => {
                // SAFETY: the caller's promise.
                let device = device_at(&unsafe { prop.as_ref() }?.location)?;
                self.charge(device, size as u64).and_then(|charge| {
                    forward(next)?;
                    charge.note_peak();
                    // SAFETY: the driver has just written it.
                    mappings().retain(unsafe { *handle }, Some(Arc::new(charge)));
                    Ok(())
                })
            }
            Call::cuMemRetainAllocationHandle { handle, addr } => forward(next).map(|()| {
                let mut mappings = mappings();
                let charge = mappings
                    .mapped
                    .range(..=addr as u64)
                    .next_back()
                    .filter(|(start, charge)| addr as u64 - **start < charge.bytes());
                let charge = charge.map(|(_, charge)| charge.clone());
                // SAFETY: the driver has just written it.
                mappings.retain(unsafe { *handle }, charge);
            }),
            Call::cuMemRelease { handle } => {
                let mut charge = mappings().release(handle);
                forward(next).inspect_err(|_| mappings().retain(handle, charge.take()))
            }
            Call::cuMemMap { ptr, handle, .. } => {
                let charge = mappings().handles.get(&handle)?.first()?.clone();
                forward(next).map(|()| _ = mappings().mapped.insert(ptr, charge))
            }
            Call::cuMemUnmap { ptr, size } => {
                let range = ptr..ptr.saturating_add(size as u64);
                let mut unmapped: BTreeMap<_, _> = mappings().mapped.extract_if(range, |_, _| true).collect();
                forward(next).inspect_err(|_| mappings().mapped.append(&mut unmapped))
            }
            _ => return None,
        })
    }
}
