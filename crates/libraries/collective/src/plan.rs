//! What each operation asks of one rank, as rounds of sends and merges.
//!
//! Every rank talks straight to every other. A large all-reduce is a reduce-scatter and then an all-gather, which moves
//! as few bytes as a ring does, in two rounds.

use crate::communicator::Member;
use crate::kernels::{Action, Element, Scalar};
use crate::types::*;
use crate::{Error, Result};

/// Up to this size a message is copied rather than read in place, and an all-reduce takes one round.
pub const SMALL: u64 = 16 << 10;
/// Where no rank reads another's memory, an all-reduce takes one round if a rank then sends no more than this.
const ONE_ROUND: u64 = 256 << 10;
/// A round of a collective brings a rank about this much, which bounds its scratch memory.
const ROUND: u64 = 8 << 20;
/// Enough for what such a round sends and receives.
pub const SCRATCH: u64 = 2 * ROUND + (1 << 20);
/// Pieces are whole elements of any type, and start on cache lines if their buffers do.
const GRAIN: u64 = 128;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub element: Element,
    pub operation: ncclRedOp_t,
    /// What this rank multiplies its own input by.
    pub scalar: Option<Scalar>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    AllReduce(Reduction),
    Reduce(Reduction),
    ReduceScatter(Reduction),
    Broadcast,
    AllGather,
    AllToAll,
    Gather,
    Scatter,
    Send,
    Receive,
}

#[derive(Clone, Copy)]
pub struct Operation {
    pub kind: Kind,
    pub input: u64,
    pub output: u64,
    /// The size that the call's count gives.
    pub bytes: u64,
    /// The root, or the peer.
    pub other: usize,
}

/// Some of this rank's memory, and what is done to it before anyone reads it.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub bytes: u64,
    pub scale: Option<Action>,
}

#[derive(Clone, Copy)]
pub enum Source {
    Own(Piece),
    /// The next piece that this rank sends.
    Peer(usize),
}

pub struct Merge {
    pub action: Action,
    pub to: u64,
    pub bytes: u64,
    pub sources: Vec<Source>,
}

#[derive(Default)]
pub struct Round {
    pub sends: Vec<(usize, Piece)>,
    pub merges: Vec<Merge>,
    /// Sends and receives match each other, apart from the collectives.
    pub is_point_to_point: bool,
}

fn piece(address: u64, bytes: u64) -> Piece {
    Piece { address, bytes, scale: None }
}

impl Reduction {
    fn piece(self, address: u64, bytes: u64) -> Piece {
        Piece { address, bytes, scale: self.scalar.map(|scalar| Action::Scale(self.element, scalar)) }
    }
}

/// Builds the rounds of one rank.
pub struct Planner {
    rank: usize,
    size: usize,
    /// The largest all-reduce that takes one round.
    direct: u64,
    rounds: Vec<Round>,
}

impl Planner {
    /// The collectives of a group run in order, and then its sends and receives together.
    pub fn plan(&Member { rank, size, is_spread, .. }: &Member, operations: &[Operation]) -> Result<Vec<Round>> {
        let direct = if is_spread { SMALL.max(ONE_ROUND / (size as u64 - 1)) } else { SMALL };
        let mut planner = Self { rank, size, direct, rounds: Vec::new() };
        let (pairwise, collective): (Vec<Operation>, Vec<_>) =
            operations.iter().partition(|operation| matches!(operation.kind, Kind::Send | Kind::Receive));
        for whole in collective {
            let share = (ROUND / size as u64).next_multiple_of(GRAIN);
            let step = if matches!(whole.kind, Kind::AllReduce(_) | Kind::Broadcast) { ROUND } else { share };
            for at in (0..whole.bytes).step_by(step as usize) {
                let (input, output) = (whole.input.wrapping_add(at), whole.output.wrapping_add(at));
                planner
                    .collective(Operation { input, output, bytes: step.min(whole.bytes - at), ..whole }, whole.bytes);
            }
        }
        if !pairwise.is_empty() {
            planner.point_to_point(&pairwise)?;
        }
        Ok(planner.rounds)
    }

    fn round(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("a round has begun")
    }

    fn begin(&mut self) {
        self.rounds.push(Round::default());
    }

    /// Every rank, starting after this one, so that no rank is everybody's first.
    fn everyone(&self) -> impl Iterator<Item = usize> + use<> {
        let (rank, size) = (self.rank, self.size);
        (1..=size).map(move |distance| (rank + distance) % size)
    }

    fn send(&mut self, to: usize, piece: Piece) {
        if to != self.rank && piece.bytes > 0 {
            self.round().sends.push((to, piece));
        }
    }

    /// Takes a piece like `own` from each of some ranks.
    fn merge(&mut self, action: Action, to: u64, ranks: std::ops::Range<usize>, own: Piece) {
        let source = |rank| if rank == self.rank { Source::Own(own) } else { Source::Peer(rank) };
        let sources: Vec<_> = ranks.map(source).collect();
        let is_in_place = matches!(sources[..], [Source::Own(Piece { address, scale: None, .. })] if address == to);
        if own.bytes > 0 && !is_in_place {
            self.round().merges.push(Merge { action, to, bytes: own.bytes, sources });
        }
    }

    fn copy(&mut self, to: u64, from: usize, own: Piece) {
        self.merge(Action::Copy, to, from..from + 1, own);
    }

    fn reduce(&mut self, to: u64, reduction: Reduction, own: Piece) {
        let action = if self.size == 1 { Action::Copy } else { Action::Reduce(reduction.element, reduction.operation) };
        self.merge(action, to, 0..self.size, own);
    }

    /// Where a rank's share of some bytes starts, and its size.
    fn share(&self, rank: usize, bytes: u64) -> (u64, u64) {
        let each = bytes.div_ceil(self.size as u64).next_multiple_of(GRAIN);
        let start = bytes.min(rank as u64 * each);
        (start, each.min(bytes - start))
    }

    /// Each rank has its share of `output`, and gets the others.
    fn spread(&mut self, output: u64, bytes: u64) {
        self.begin();
        let (start, length) = self.share(self.rank, bytes);
        for rank in self.everyone() {
            let (theirs, their_length) = self.share(rank, bytes);
            self.send(rank, piece(output.wrapping_add(start), length));
            self.copy(output.wrapping_add(theirs), rank, piece(output.wrapping_add(theirs), their_length));
        }
    }

    /// One slice of a collective. In a buffer with a part for each rank, those are `stride` apart.
    fn collective(&mut self, Operation { kind, input, output, bytes, other: root }: Operation, stride: u64) {
        let part = |buffer: u64, rank: usize| buffer.wrapping_add(rank as u64 * stride);
        let (me, is_root, everyone) = (self.rank, self.rank == root, self.everyone());
        let (start, length) = self.share(me, bytes);
        self.begin();
        match kind {
            Kind::AllReduce(reduction) if bytes <= self.direct => {
                everyone.for_each(|rank| self.send(rank, reduction.piece(input, bytes)));
                self.reduce(output, reduction, reduction.piece(input, bytes));
            }
            Kind::AllReduce(reduction) => {
                for rank in everyone {
                    let (start, length) = self.share(rank, bytes);
                    self.send(rank, reduction.piece(input.wrapping_add(start), length));
                }
                self.reduce(output.wrapping_add(start), reduction, reduction.piece(input.wrapping_add(start), length));
                self.spread(output, bytes);
            }
            Kind::Reduce(reduction) if is_root => self.reduce(output, reduction, reduction.piece(input, bytes)),
            Kind::Reduce(reduction) => self.send(root, reduction.piece(input, bytes)),
            Kind::ReduceScatter(reduction) => {
                everyone.for_each(|rank| self.send(rank, reduction.piece(part(input, rank), bytes)));
                self.reduce(output, reduction, reduction.piece(part(input, me), bytes));
            }
            Kind::Broadcast if bytes <= SMALL * self.size as u64 || self.size <= 3 => {
                everyone.filter(|_| is_root).for_each(|rank| self.send(rank, piece(input, bytes)));
                self.copy(output, root, piece(input, bytes));
            }
            Kind::Broadcast => {
                for rank in everyone.filter(|_| is_root) {
                    let (start, length) = self.share(rank, bytes);
                    self.send(rank, piece(input.wrapping_add(start), length));
                }
                self.copy(output.wrapping_add(start), root, piece(input.wrapping_add(start), length));
                self.spread(output, bytes);
            }
            Kind::AllGather | Kind::AllToAll => {
                for rank in everyone {
                    let theirs = piece(if matches!(kind, Kind::AllGather) { input } else { part(input, rank) }, bytes);
                    self.send(rank, theirs);
                    self.copy(part(output, rank), rank, theirs);
                }
            }
            Kind::Gather if is_root => {
                everyone.for_each(|rank| self.copy(part(output, rank), rank, piece(input, bytes)));
            }
            Kind::Gather => self.send(root, piece(input, bytes)),
            Kind::Scatter => {
                everyone.filter(|_| is_root).for_each(|rank| self.send(rank, piece(part(input, rank), bytes)));
                self.copy(output, root, piece(part(input, me), bytes));
            }
            Kind::Send | Kind::Receive => unreachable!("these are not collectives"),
        }
    }

    fn point_to_point(&mut self, operations: &[Operation]) -> Result {
        self.rounds.push(Round { is_point_to_point: true, ..Round::default() });
        let me = self.rank;
        let unmatched = || Error::new(ncclInvalidUsage, "a rank's sends to itself need receives of the same sizes");
        let mut to_self = operations.iter().filter(|it| matches!(it.kind, Kind::Send) && it.other == me);
        for &Operation { kind, input, output, bytes, other } in operations {
            match kind {
                Kind::Send => self.send(other, piece(input, bytes)),
                _ if other != me => self.copy(output, other, piece(output, bytes)),
                _ => {
                    let sent = to_self.next().filter(|sent| sent.bytes == bytes).ok_or_else(unmatched)?;
                    self.copy(output, me, piece(sent.input, bytes));
                }
            }
        }
        to_self.next().map_or(Ok(()), |_| Err(unmatched()))
    }
}
