//! A rank's links to the ranks in other processes, and what it knows of their health.

use std::time::{Duration, Instant};

use super::neighbour::{Neighbour, neighbourhood};
use super::ucx::{self, Endpoint, Request, Target, Worker};
use super::{Card, Channel, Health, Message, lost, timeout};
use crate::types::*;
use crate::{Error, Result};

/// How long what a rank sent before it went may take to arrive.
pub const GRACE: Duration = Duration::from_millis(500);
/// How often a rank tells the others that it is alive.
const BEAT: Duration = Duration::from_millis(250);

/// A tag is the sender's rank under a channel, or under this bit and its health.
const NOTICE: u64 = 1 << 63;

pub struct Network {
    rank: u64,
    links: Vec<Option<Link>>,
    /// How many beats a peer may miss. They are our own beats, so a job that is suspended as a whole survives.
    patience: u32,
    beaten: Instant,
    /// After the links, which need it.
    worker: Worker,
}

struct Link {
    endpoint: Endpoint,
    neighbour: Option<Neighbour>,
    health: Health,
    /// When that last got worse, and how.
    change: (Instant, &'static str),
    missed: u32,
}

impl Link {
    fn worsen(&mut self, health: Health, how: &'static str) {
        if health > self.health {
            (self.health, self.change) = (health, (Instant::now(), how));
        }
    }
}

impl Network {
    /// Writes its address on a card.
    pub fn new(card: &mut Card) -> Result<Self> {
        let worker = Worker::new()?;
        let address = worker.address()?;
        let crowded = || Error::new(ncclSystemError, "UCX has too many devices: choose some with UCX_NET_DEVICES");
        card.address.get_mut(..address.len()).ok_or_else(crowded)?.copy_from_slice(&address);
        (card.address_bytes, card.neighbourhood) = (address.len() as u32, neighbourhood());
        let patience = timeout()?.div_duration_f64(BEAT) as u32;
        Ok(Self { rank: 0, links: Vec::new(), patience, beaten: Instant::now(), worker })
    }

    pub fn connect(&mut self, rank: usize, cards: &[Card]) -> Result {
        let link = |(peer, card): (usize, &Card)| {
            if card.is_local() {
                return Ok(None);
            }
            let address = card.address.get(..card.address_bytes as usize).filter(|address| !address.is_empty());
            let endpoint = self.worker.connect(Target::Worker(address.ok_or_else(|| lost(peer, "has no UCX"))?))?;
            let is_near = card.neighbourhood != 0 && card.neighbourhood == cards[rank].neighbourhood;
            let neighbour = is_near.then(|| Neighbour::find(card.process[1])).flatten();
            Ok(Some(Link { endpoint, neighbour, health: Health::Working, change: (Instant::now(), ""), missed: 0 }))
        };
        (self.rank, self.links) = (rank as u64, cards.iter().enumerate().map(link).collect::<Result<_>>()?);
        Ok(())
    }

    fn link(&self, peer: usize) -> &Link {
        self.links[peer].as_ref().expect("a remote peer has a link")
    }

    /// # Safety
    /// The message's memory lasts until the request ends.
    pub unsafe fn send(&mut self, channel: Channel, message: &Message) -> Request {
        let tag = (channel as u64) << 32 | self.rank;
        // SAFETY: the caller's promise.
        unsafe { self.link(message.peer).endpoint.send(tag, message.address as _, message.bytes as usize) }
    }

    /// # Safety
    /// Likewise.
    pub unsafe fn receive(&mut self, channel: Channel, message: &Message) -> Request {
        let tag = (channel as u64) << 32 | message.peer as u64;
        // SAFETY: the caller's promise.
        unsafe { self.worker.receive(tag, message.address as _, message.bytes as usize) }
    }

    pub fn progress(&mut self) -> bool {
        self.worker.progress()
    }

    /// Fails if a request that was made `since` then never will finish.
    pub fn is_finished(&self, peer: usize, request: &Request, channel: Channel, since: Instant) -> Result<bool> {
        let &Link { health, change: (when, how), .. } = self.link(peer);
        match request.outcome() {
            Some(Ok(())) => Ok(true),
            Some(Err(ucx::TRUNCATED)) => Err(Error::new(ncclInvalidUsage, format_args!("rank {peer} sent too much"))),
            Some(Err(status)) => Err(lost(peer, format_args!("cannot be reached: {status}"))),
            None if health.serves(channel) || when.max(since).elapsed() < GRACE => Ok(false),
            None => Err(lost(peer, how)),
        }
    }

    pub fn announce(&mut self, health: Health) {
        for link in self.links.iter().flatten().filter(|link| link.health != Health::Gone) {
            // SAFETY: the message has no memory.
            drop(unsafe { link.endpoint.send(NOTICE | (health as u64) << 32 | self.rank, std::ptr::null(), 0) });
        }
    }

    /// Reads the peers' notices, and gives ours when it is due.
    pub fn keep_alive(&mut self) {
        self.worker.progress();
        while let Some(tag) = self.worker.discard(NOTICE) {
            let Some(Some(link)) = self.links.get_mut(tag as u32 as usize) else { continue };
            link.missed = 0;
            match (tag >> 32) as u8 {
                0 => {}
                1 => link.worsen(Health::Failed, "has failed, or has aborted its communicator"),
                _ => link.worsen(Health::Gone, "has destroyed its communicator"),
            }
        }
        if self.beaten.elapsed() < BEAT {
            return;
        }
        self.beaten = Instant::now();
        for link in self.links.iter_mut().flatten() {
            link.missed = link.missed.saturating_add(1);
            if link.endpoint.is_broken() || link.neighbour.as_ref().is_some_and(Neighbour::has_exited) {
                link.worsen(Health::Gone, "has exited, or the connection to it has broken");
            } else if link.missed > self.patience {
                link.worsen(Health::Gone, "has been silent for longer than WARPLINE_NCCL_TIMEOUT");
            }
        }
        self.announce(Health::Working);
    }
}
