//! The ways to cut a product into work for Tensor Cores, and an estimate of which is quickest.

use warpline_client::{Result, current_context, sys};
use warpline_support::{Kernels, Target};

use crate::types::Product;

/// The shared memory of a multiprocessor, and how much of that the driver keeps for each block.
const SHARED: u32 = 228 << 10;
const RESERVED: u32 = 1 << 10;
/// Room for the barriers, which bounds the stages.
const BARRIERS: u32 = 256;
const MOST_STAGES: u32 = 8;

/// The name of the one in each tile's file.
pub const KERNEL: &str = "on_tensor_cores";

/// A size of tile that has a kernel.
pub struct Tile {
    pub rows: u32,
    pub columns: u32,
    /// How many of its blocks the registers of a multiprocessor hold.
    most_resident: u32,
    pub kernel: Kernels,
}

macro_rules! tiles {
    ($(($rows:literal, $columns:literal, $most_resident:literal)),*) => {
        [$(Tile {
            rows: $rows,
            columns: $columns,
            most_resident: $most_resident,
            kernel: Kernels::new(concat!("tensor_", $rows, "x", $columns, ".ptx")),
        }),*]
    };
}

static TILES: [Tile; 8] = tiles![
    (64, 64, 3),
    (64, 96, 2),
    (64, 128, 2),
    (128, 64, 2),
    (128, 128, 1),
    (128, 144, 1),
    (128, 192, 1),
    (128, 256, 1)
];

/// One way to run a product on Tensor Cores. Any is right for any product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    tile: usize,
    /// The blocks that a multiprocessor runs at once.
    resident: u32,
    /// The blocks that share B, or that split a tile's terms. One of the two is 1.
    pub(crate) sharers: u32,
    pub(crate) splits: u32,
}

impl Tile {
    fn is_wide(&self) -> bool {
        self.columns > 128
    }

    pub fn threads(&self) -> u32 {
        2 * self.rows + if self.is_wide() { 128 } else { 32 }
    }

    fn shared_bytes(&self, stages: u32) -> u32 {
        let chunks = self.columns.div_ceil(64);
        let places = if chunks == 3 { 3 } else { 2 };
        128 * (places * self.rows + stages * (self.rows + 64 * chunks)) + BARRIERS
    }
}

impl Tiling {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        let clusters = [(1, 1), (2, 1), (1, 2), (1, 3), (1, 4), (1, 8)];
        TILES.iter().enumerate().flat_map(move |(index, tile)| {
            let with =
                move |resident| clusters.map(|(sharers, splits)| Self { tile: index, resident, sharers, splits });
            (1..=tile.most_resident).flat_map(with).filter(|tiling| tiling.splits == 1 || !tile.is_wide())
        })
    }

    /// Its place in [`Self::all`].
    pub fn number(self) -> usize {
        Self::all().take_while(|&other| other != self).count()
    }

    pub(crate) fn tile(self) -> &'static Tile {
        &TILES[self.tile]
    }

    pub(crate) fn stages(self) -> u32 {
        let fits = |&stages: &u32| self.resident * (self.tile().shared_bytes(stages) + RESERVED) <= SHARED;
        (1..=MOST_STAGES).rfind(fits).expect("a stage fits")
    }

    pub(crate) fn shared_bytes(self) -> u32 {
        self.tile().shared_bytes(self.stages())
    }

    pub(crate) fn cluster(self) -> u32 {
        self.sharers * self.splits
    }

    /// The clusters' tiles down and across one D.
    pub(crate) fn tiles(self, product: &Product) -> [u32; 2] {
        let Tile { rows, columns, .. } = *self.tile();
        [(product.m as u32).div_ceil(rows * self.sharers), (product.n as u32).div_ceil(columns)]
    }

    fn pieces(self, product: &Product) -> u64 {
        self.tiles(product).map(u64::from).iter().product::<u64>() * product.batch as u64 * u64::from(self.cluster())
    }

    /// Blocks that split a tile have only that one. Others stay for as many as there are.
    pub(crate) fn blocks(self, product: &Product, target: Target) -> u64 {
        let room = (target.multiprocessors * self.resident / self.sharers).max(1) * self.sharers;
        if self.splits > 1 { self.pieces(product) } else { self.pieces(product).min(room.into()) }
    }

    /// The same, without more splits than there are steps of 64 terms.
    pub(crate) fn within(self, steps: u32) -> Self {
        Self { splits: self.splits.min(steps), ..self }
    }

    /// The cycles that it is likely to take, by a model fitted to timings on an H100.
    fn cost(self, product: &Product, steps: u32, target: Target) -> f32 {
        let [rows, columns, resident] =
            [self.tile().rows, self.tile().columns, self.resident].map(|count| count as f32);
        let (pieces, multiprocessors) = (self.pieces(product) as f32, target.multiprocessors as f32);
        // A cluster must fit in one group of multiprocessors, which leaves some of them idle.
        let rounds = (pieces / multiprocessors / if self.cluster() > 2 { 0.91 } else { 1.0 }).ceil();
        let (busy, together) = (pieces / (rounds * multiprocessors), resident.min(rounds));
        // Arithmetic or shared memory bounds a step, and the cache slows it as more blocks load at once.
        let loading = busy * 0.36 * (rows + columns * if self.sharers > 1 { 0.96 } else { 1.0 });
        let step = (rows * columns / 32.0).max(2.26 * (rows + columns)) + loading + 51.0 * (resident - 1.0);
        let finishing = (420.0 + 0.33 * rows * columns + 20.0 * (columns - 192.0).max(0.0))
            * (1.0 + 0.45 * (rounds - 1.0) / together);
        let meeting = match (self.sharers, self.splits) {
            (1, 1) => 0.0,
            (_, 1) => 1700.0,
            _ => 2470.0 * rounds * (1.0 + 2.35 * busy) / together,
        };
        // With room to spare, the next kernel starts while this one ends.
        let overlap = if self.resident > 1 { 180.0 } else { 0.0 };
        rounds * steps.div_ceil(self.splits) as f32 * step + finishing + meeting - overlap
    }

    fn priced(product: &Product, taps: u32, target: Target) -> impl Iterator<Item = (f32, Self)> {
        let steps = steps(product, taps);
        // Where its columns are contiguous, B comes in whole boxes of 64.
        let wastes = move |tiling: &Self| product.b.strides[0] != 1 && !tiling.tile().columns.is_multiple_of(64);
        Self::all()
            .filter(move |tiling| tiling.splits <= steps && !wastes(tiling))
            .map(move |tiling| (tiling.cost(product, steps, target), tiling))
    }

    pub(crate) fn likeliest(product: &Product, taps: u32, target: Target) -> Self {
        Self::priced(product, taps, target).min_by(|a, b| a.0.total_cmp(&b.0)).expect("some have no splits").1
    }

    /// Those whose estimate is near the best, in its order.
    pub(crate) fn ranked(product: &Product, taps: u32, target: Target) -> Vec<Self> {
        let mut priced: Vec<_> = Self::priced(product, taps, target).collect();
        priced.sort_by(|a, b| a.0.total_cmp(&b.0));
        priced.iter().take_while(|(cost, _)| *cost <= 1.5 * priced[0].0 + 4000.0).map(|&(_, tiling)| tiling).collect()
    }
}

/// Has the driver compile the kernels of some tilings now, all at once, rather than each at its first launch.
pub fn preload(tilings: &[Tiling]) -> Result<()> {
    let context = current_context()?;
    // SAFETY: the context is the caller's, who waits for the threads.
    let load = |tile: usize| unsafe { sys::cuCtxSetCurrent(context) }.and_then(|()| TILES[tile].kernel.preload(KERNEL));
    std::thread::scope(|scope| {
        let wanted = (0..TILES.len()).filter(|&tile| tilings.iter().any(|tiling| tiling.tile == tile));
        let threads: Vec<_> = wanted.map(|tile| scope.spawn(move || load(tile))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("loading does not panic"))
    })
}

/// The steps of 64 terms in a product with so many taps.
pub fn steps(product: &Product, taps: u32) -> u32 {
    (product.k as u32).div_ceil(64) * taps
}
