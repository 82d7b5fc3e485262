//! Delivers messages of host memory between ranks: directly within a process, and through UCX beyond it.
//!
//! Nothing here calls CUDA, so host functions may use it.

mod meeting;
mod neighbour;
mod network;
mod port;
mod ucx;

use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
pub use meeting::Invitation;
pub use port::Port;

use crate::types::*;
use crate::{Error, Result};

/// Every rank holds every rank's card.
pub const MOST_RANKS: usize = 1 << 14;

/// How long ranks wait for one that has not come, or that has fallen silent.
fn timeout() -> Result<Duration> {
    const VARIABLE: &str = "WARPLINE_NCCL_TIMEOUT";
    let Some(text) = std::env::var_os(VARIABLE) else { return Ok(Duration::from_secs(600)) };
    let seconds = text.to_string_lossy().trim().parse::<u32>().ok().filter(|&seconds| seconds > 0);
    let invalid = || Error::new(ncclInvalidUsage, format_args!("{VARIABLE} is {text:?}, not a number of seconds"));
    seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(invalid)
}

/// A number that no other process has, a forked child included.
fn this_process() -> [u64; 2] {
    static RANDOM: LazyLock<u64> = LazyLock::new(|| getrandom::u64().expect("the system has random numbers"));
    [*RANDOM, std::process::id().into()]
}

/// What a rank tells the others about itself.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Card {
    process: [u64; 2],
    neighbourhood: u64,
    port: u64,
    pub context: u64,
    pub thread: u64,
    pub device: i32,
    pub colour: i32,
    pub key: i32,
    address_bytes: u32,
    /// Its UCX worker's.
    address: [u8; 4032],
}

impl Card {
    pub fn is_local(&self) -> bool {
        self.process == this_process()
    }

    pub fn are_spread(cards: &[Self]) -> bool {
        cards.len() > 1 && cards.iter().map(|card| card.process).collect::<HashSet<_>>().len() == cards.len()
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.process, self.port) == (other.process, other.port)
    }
}

/// Messages between two ranks arrive in order within a channel.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Channel {
    #[default]
    Collectives,
    Pairs,
    /// For making communicators. It outlives a failure, so that the survivors can make another.
    Control,
}

#[derive(Clone, Copy)]
pub struct Message {
    pub peer: usize,
    pub address: u64,
    pub bytes: u64,
    /// Within a process: only the sender's address travels, and is written at the receiver's.
    pub by_reference: bool,
}

impl Message {
    pub fn empty(peer: usize) -> Self {
        Self { peer, address: 1, bytes: 0, by_reference: false }
    }
}

/// Messages that all make progress together.
#[derive(Default)]
pub struct Exchange {
    pub channel: Channel,
    pub sends: Vec<Message>,
    pub receives: Vec<Message>,
    /// Words to write at `table_address` first.
    pub table: Vec<u64>,
    pub table_address: u64,
    /// The address of the [`Signal`] that tells of its end.
    pub signal: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct Signal {
    pub done: AtomicU32,
    pub failed: AtomicU32,
}

impl Signal {
    fn raise(&self, has_failed: bool) {
        self.failed.fetch_or(has_failed.into(), Ordering::Relaxed);
        self.done.store(1, Ordering::Release);
    }
}

/// How far a rank is from well.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    #[default]
    Working,
    /// It only answers on the control channel.
    Failed,
    Gone,
}

impl Health {
    fn serves(self, channel: Channel) -> bool {
        self == Self::Working || self == Self::Failed && channel == Channel::Control
    }
}

fn lost(peer: usize, how: impl std::fmt::Display) -> Error {
    Error::new(ncclRemoteError, format_args!("rank {peer} {how}"))
}

fn aborted() -> Error {
    Error::new(ncclInvalidUsage, "the communicator was aborted")
}
