//! Keeps the warps of a kernel that lacks a barrier as nearly in step as a GPU does.
//!
//! Many kernels read shared memory and later overwrite it with no barrier between. A GPU's warps advance together, so
//! all have read before any writes. An engine that ran one warp on to its next barrier would lose the value every time.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Sample};
use crate::{Block, Function, Inst, Op, Order, Program, Space, Values, WARP_SIZE};

/// An instruction: its block, and its index there.
type Place = (Block, usize);

/// The program with an [`Op::Yield`] before each shared store that overwrites what another thread has read since the
/// last barrier, if there is such a store in blocks of this shape.
///
/// Only a clash of addresses that are known counts, so that race-free kernels pay nothing.
pub fn yield_before_overwrites(program: &Program, shape: [u32; 3]) -> Option<Program> {
    let function = program.kernel();
    if !function.insts().any(|inst| matches!(inst.op, Op::Store(_)) && is_shared(inst)) {
        return None;
    }
    // Lanes that can tell whether they are in step always are. Others may run in groups of any width.
    let warps_are_whole = function.insts().any(|inst| match inst.op {
        Op::Native(routine) => program.routines[routine].collective,
        op => matches!(op, Op::Warp(_)) || op.access().is_some_and(|access| access.order == Order::Volatile),
    });
    let cfg = Cfg::new(function);
    let mut footprints = Footprints {
        function,
        sample: Sample::new(function, &cfg, shape),
        in_step: if warps_are_whole { WARP_SIZE as u32 } else { 1 },
        found: FxHashMap::default(),
    };
    let stores = overwrites(function, &cfg, &mut footprints);
    (!stores.is_empty()).then(|| {
        let mut program = program.clone();
        for &(block, index) in stores.iter().rev() {
            let insts = &mut program.functions[Program::KERNEL].blocks[block].insts;
            let location = insts[index].location;
            insts.insert(index, Inst { op: Op::Yield, args: Values::new(), results: Values::new(), location });
        }
        program
    })
}

fn is_shared(inst: &Inst) -> bool {
    inst.op.access().is_some_and(|access| access.space == Space::Shared && access.order <= Order::Volatile)
}

/// Follows the loads that nothing has waited for since, to the stores that clash with them.
fn overwrites(function: &Function, cfg: &Cfg, footprints: &mut Footprints) -> BTreeSet<Place> {
    let (mut stores, mut reaching) = (BTreeSet::new(), SecondaryMap::<Block, BTreeSet<Place>>::new());
    let mut pending: BTreeSet<_> = (0..cfg.order().len()).collect();
    while let Some(position) = pending.pop_first() {
        let block = cfg.order()[position];
        let mut loads = reaching[block].clone();
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let place = (block, index);
            match inst.op {
                Op::Load(_) if is_shared(inst) => loads.extend(footprints.find(place).then_some(place)),
                Op::Store(_) if is_shared(inst) && footprints.clash(place, &loads) => {
                    stores.insert(place);
                    loads.clear();
                }
                // These may wait for the readers.
                Op::Barrier(_) | Op::Call(_) | Op::CallIndirect => loads.clear(),
                Op::Load(access) if access.order > Order::Volatile => loads.clear(),
                _ => {}
            }
        }
        for next in function.blocks[block].successors() {
            if !loads.is_subset(&reaching[next]) {
                reaching[next].extend(&loads);
                pending.insert(cfg.position(next) as usize);
            }
        }
    }
    stores
}

/// The shared memory that each access reaches, where that is known.
struct Footprints<'a> {
    function: &'a Function,
    sample: Sample<'a>,
    /// How many neighbouring threads are sure to run together.
    in_step: u32,
    found: FxHashMap<Place, Option<Footprint>>,
}

struct Footprint {
    bytes: i64,
    /// Each address, in order, with a group of threads that uses it.
    uses: Vec<(i64, u32)>,
}

impl Footprints<'_> {
    /// Works out the footprint of an access, and says whether it is known.
    fn find(&mut self, place @ (block, index): Place) -> bool {
        let Self { function, sample, in_step, found } = self;
        let footprint = found.entry(place).or_insert_with(|| {
            let inst = &function.blocks[block].insts[index];
            let (offset, threads) = (inst.op.access()?.offset, sample.values(block, inst.args[0])?);
            let address = |bits: u64| i64::from((bits as i32).wrapping_add(offset));
            let mut uses: Vec<_> = threads.into_iter().map(|(rank, bits)| (address(bits), rank / *in_step)).collect();
            uses.sort_unstable();
            uses.dedup();
            let data = inst.args[1..].iter().chain(&inst.results);
            Some(Footprint { bytes: data.map(|&value| i64::from(function.types[value].bytes())).sum(), uses })
        });
        footprint.is_some()
    }

    fn clash(&mut self, store: Place, loads: &BTreeSet<Place>) -> bool {
        if loads.is_empty() || !self.find(store) {
            return false;
        }
        let footprint = |place| self.found[place].as_ref();
        footprint(&store).is_some_and(|store| loads.iter().filter_map(footprint).any(|load| load.meets(store)))
    }
}

impl Footprint {
    /// Whether some byte is in both, for different groups of threads.
    fn meets(&self, other: &Self) -> bool {
        let mut rest = &other.uses[..];
        self.uses.iter().any(|&(start, group)| {
            rest = &rest[rest.iter().take_while(|&&(address, _)| address + other.bytes <= start).count()..];
            rest.iter().take_while(|&&(address, _)| address < start + self.bytes).any(|&(_, user)| user != group)
        })
    }
}
