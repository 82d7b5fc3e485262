//! The calls that make communicators. Each rank meets the others on a thread of its own, and learns their cards.

use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warpline_client::{Device, current_context, output, sys};
use warpline_support::{activate, native_workers};
use warpline_system::sync::Mutex;

use crate::communicator::{Communicator, Member};
use crate::group::{self, Group};
use crate::lane::{Lane, Route};
use crate::transport::{Card, Invitation, MOST_RANKS};
use crate::types::*;
use crate::{Error, Library, Result, require};

/// A rank, and every rank's card.
type Met = Result<(usize, Vec<Card>)>;

/// Whether a configuration asks for calls that block. Its other settings tune what we do not have.
unsafe fn is_blocking(config: *const ncclConfig_t, otherwise: bool) -> Result<bool> {
    if config.is_null() {
        return Ok(otherwise);
    }
    // SAFETY: every version of the struct starts with these fields.
    let (magic, blocking) = unsafe { ((*config).magic, (*config).blocking) };
    require(magic == 0xcafe_beef, "the configuration was not set to NCCL_CONFIG_INITIALIZER")?;
    require(matches!(blocking, i32::MIN | 0 | 1), "`blocking` is neither 0 nor 1")?;
    // SAFETY: the struct's size says whether it has these.
    unsafe {
        if (*config).size > offset_of!(ncclConfig_t, maxCTAs) {
            let (least, most) = ((*config).minCTAs, (*config).maxCTAs);
            let is_valid = [least, most].iter().all(|&count| count == i32::MIN || count > 0) && least <= most;
            require(is_valid, "`minCTAs` and `maxCTAs` are not a range")?;
        }
    }
    Ok(blocking != 0)
}

impl Communicator {
    fn card(&self, may_have_remote_peers: bool) -> Result<Card> {
        let mut card = self.port.card(may_have_remote_peers)?;
        (card.context, card.thread, card.device) = (self.context.0 as u64, self.thread, self.device.0);
        Ok(card)
    }

    /// Both ends of a pair come to the same answer.
    fn route(&self, peer: &Card) -> Result<Route> {
        let is_shared = peer.is_local() && peer.context == self.context.0 as u64;
        if is_shared && peer.thread != self.thread && !self.device.identity()?.is_cpu() {
            // One's call can wait for the whole GPU, where the other's stream is waiting for it.
            return Err(Error::new(ncclInvalidUsage, "ranks that share a GPU in one process must share a thread"));
        }
        if !peer.is_local() || std::env::var_os("NCCL_P2P_DISABLE").is_some_and(|value| value == "1") {
            return Ok(Route::Carried);
        }
        if self.device.identity()?.is_cpu() {
            // A checker cannot see that the transport orders one rank's reads after another's writes.
            return Ok(if native_workers(self.device)? > 0 { Route::Read } else { Route::Carried });
        }
        if is_shared {
            return Ok(Route::Read);
        }
        // SAFETY: the only pointer is the output.
        let reaches = |from, to| output(|can| unsafe { sys::cuDeviceCanAccessPeer(can, from, to) }).map(|can| can != 0);
        if !(reaches(self.device.0, peer.device)? && reaches(peer.device, self.device.0)?) {
            return Ok(Route::Carried);
        }
        // SAFETY: the peer's context lasts as long as its communicator.
        match unsafe { sys::cuCtxEnablePeerAccess(CUcontext(peer.context as usize), 0) } {
            Err(status) if status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Err(status.into()),
            _ => Ok(Route::ReadAcross),
        }
    }

    fn join(&self, rank: usize, cards: &[Card]) -> Result<Member> {
        let routes = cards.iter().map(|card| self.route(card)).collect::<Result<_>>()?;
        let lane = Mutex::new(Some(Lane::new(self.port.clone(), routes, self.device)?));
        self.port.connect(rank, cards)?;
        Ok(Member { rank, size: cards.len(), is_spread: Card::are_spread(cards), port: self.port.clone(), lane })
    }

    fn start(self: &Arc<Self>, group: &mut Group, meet: impl FnOnce(&Self) -> Met + Send + 'static) -> Result {
        let it = self.clone();
        std::thread::Builder::new().name("nccl-join".into()).spawn(move || {
            let join = || it.within(|| meet(&it).and_then(|(rank, cards)| it.join(rank, &cards)));
            let joined = catch_unwind(AssertUnwindSafe(join)).unwrap_or_else(|_| Err(Library::panicked()));
            it.joined.get_or_init(|| joined.inspect_err(|_| it.port.close()));
        })?;
        group.awaited.push(self.clone());
        Ok(())
    }
}

pub fn ncclGetUniqueId(id: Out<ncclUniqueId>) -> Result {
    Invitation::new().map(|invitation| id.write(invitation.to_id()))
}

pub unsafe fn ncclCommInitRank(handle: *mut ncclComm_t, size: i32, id: ncclUniqueId, rank: i32) -> Result {
    // SAFETY: the program's pointer.
    unsafe { ncclCommInitRankConfig(handle, size, id, rank, std::ptr::null_mut()) }
}

/// One meeting place serves any number of ranks, so the first id does for all.
pub unsafe fn ncclCommInitRankScalable(
    handle: *mut ncclComm_t,
    size: i32,
    rank: i32,
    count: i32,
    first: &ncclUniqueId,
    config: *mut ncclConfig_t,
) -> Result {
    require((1..=size).contains(&count), format_args!("{count} ids do not suit {size} ranks"))?;
    // SAFETY: the program's pointers.
    unsafe { ncclCommInitRankConfig(handle, size, *first, rank, config) }
}

pub unsafe fn ncclCommInitRankConfig(
    handle: *mut ncclComm_t,
    size: i32,
    id: ncclUniqueId,
    rank: i32,
    config: *mut ncclConfig_t,
) -> Result {
    group::call(|group| {
        // SAFETY: the program's pointers.
        let (handle, is_blocking): (Out<_>, _) =
            unsafe { (Decode::<_, Library>::decode(handle)?, is_blocking(config, true)?) };
        handle.write(ncclComm_t(0));
        require((0..size).contains(&rank), format_args!("there is no rank {rank} among {size}"))?;
        let (invitation, rank, size) = (Invitation::from_id(&id)?, rank as usize, size as usize);
        require(size <= MOST_RANKS, format_args!("a communicator has at most {MOST_RANKS} ranks"))?;
        let it = Communicator::new(activate()?, current_context()?, is_blocking);
        it.start(group, move |it| Ok((rank, invitation.attend(rank, size, it.card(size > 1)?, &it.port)?)))?;
        handle.write(it.publish());
        Ok(())
    })
}

pub unsafe fn ncclCommInitAll(handles: Out<ncclComm_t>, count: i32, listed: *const i32) -> Result {
    activate()?;
    let available = Device::count()?;
    require(count >= 0, "the number of devices is negative")?;
    let mut devices = Vec::new();
    for index in 0..count {
        // SAFETY: the program's list has that length.
        let device = if listed.is_null() { index } else { unsafe { *listed.add(index as usize) } };
        if !(0..available).contains(&device) {
            let status = if listed.is_null() { ncclUnhandledCudaError } else { ncclInvalidArgument };
            return Err(Error::new(status, format_args!("there is no device {device} among {available}")));
        }
        if devices.contains(&Device(device)) {
            return Err(Error::new(ncclInvalidUsage, format_args!("device {device} is listed twice")));
        }
        devices.push(Device(device));
    }
    let make = |device: Device| Ok(Communicator::new(device, device.retain_primary_context()?, true));
    let all = devices.into_iter().map(make).collect::<Result<Vec<_>>>()?;
    let cards = all.iter().map(|it| it.card(false)).collect::<Result<Vec<_>>>()?;
    group::call(|group| {
        all.iter().enumerate().try_for_each(|(rank, it)| {
            let cards = cards.clone();
            it.start(group, move |_| Ok((rank, cards)))?;
            // SAFETY: the program has room for a handle for each device.
            unsafe { handles.as_ptr().add(rank).write(it.publish()) };
            Ok(())
        })
    })
}

impl Communicator {
    /// Some of its ranks each show the others a card. Those of one colour make a communicator, ordered by their keys.
    fn divide(
        self: Arc<Self>,
        ranks: Vec<usize>,
        [colour, key]: [i32; 2],
        is_blocking: bool,
        handle: &Out<ncclComm_t>,
    ) -> Result {
        let child = Self::new(self.device, self.context, is_blocking);
        let mut card = child.card(colour != NCCL_SPLIT_NOCOLOR && self.port.has_remote_peers())?;
        (card.colour, card.key) = (colour, key);
        // Posted at once, so that splits match in the order of their calls.
        let gathering = self.port.gather(&ranks, card);
        handle.write(if colour == NCCL_SPLIT_NOCOLOR { ncclComm_t(0) } else { child.publish() });
        group::call(|group| {
            child.start(group, move |child| {
                let mut cards = gathering.wait(&child.port)?;
                cards.retain(
                    |other| if colour == NCCL_SPLIT_NOCOLOR { other.is(&card) } else { other.colour == colour },
                );
                cards.sort_by_key(|other| other.key);
                Ok((cards.iter().position(|other| other.is(&card)).expect("a rank has its own card"), cards))
            })
        })
    }
}

pub unsafe fn ncclCommSplit(
    parent: Arc<Communicator>,
    colour: i32,
    key: i32,
    handle: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
) -> Result {
    // SAFETY: the program's pointer.
    let (size, is_blocking) = (parent.working()?.size, unsafe { is_blocking(config, parent.is_blocking) }?);
    parent.divide((0..size).collect(), [colour, key], is_blocking, &handle)
}

pub unsafe fn ncclCommShrink(
    parent: Arc<Communicator>,
    excluded: *mut i32,
    count: i32,
    handle: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
    flags: i32,
) -> Result {
    // SAFETY: the program's pointers, and its list has that length.
    let (excluded, is_blocking) =
        unsafe { (slice(excluded, count as usize), is_blocking(config, parent.is_blocking)?) };
    let (excluded, &Member { rank, size, .. }) = (excluded.unwrap_or_default(), parent.wait()?);
    let is_valid = |&other: &i32| (other as usize) < size && other as usize != rank;
    require(!excluded.is_empty() && excluded.iter().all(is_valid), "the excluded ranks must be other ranks")?;
    if flags as u32 & NCCL_SHRINK_ABORT != 0 {
        parent.port.abort();
    }
    let remaining = (0..size).filter(|&other| !excluded.contains(&(other as i32))).collect();
    parent.divide(remaining, [0, 0], is_blocking, &handle)
}
