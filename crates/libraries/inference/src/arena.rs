//! Gives activations places in one allocation, where those that are never alive together overlap.

/// Each starts at a multiple of this.
pub const ALIGNMENT: u64 = 256;

/// Some bytes that are needed from one step to another, both included.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub bytes: u64,
    pub steps: [usize; 2],
}

/// The offset of each, and the size of the whole. They are in the order of their first steps.
///
/// Each takes the smallest gap that fits among those alive, so time grows with how many are alive at once.
pub fn place(lives: &[Life]) -> (Vec<u64>, u64) {
    // The start, end and last step of each, by their starts.
    let (mut alive, mut size) = (Vec::<(u64, u64, usize)>::new(), 0);
    let offset = |life: &Life| {
        alive.retain(|&(.., last)| last >= life.steps[0]);
        let bytes = life.bytes.next_multiple_of(ALIGNMENT);
        let after = |at: usize| at.checked_sub(1).map_or(0, |before| alive[before].1);
        let gap = |at: usize| alive.get(at).map_or(u64::MAX, |next| next.0 - after(at));
        let at = (0..=alive.len())
            .filter(|&at| gap(at) >= bytes)
            .min_by_key(|&at| gap(at))
            .expect("the last gap is endless");
        let start = after(at);
        alive.insert(at, (start, start + bytes, life.steps[1]));
        size = size.max(start + bytes);
        start
    };
    (lives.iter().map(offset).collect(), size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_alive_together_lies_apart() {
        let mut random = fastrand::Rng::with_seed(3);
        let life = |step: usize| Life { bytes: random.u64(1..5000), steps: [step / 2, step / 2 + random.usize(..6)] };
        let lives: Vec<_> = (0..400).map(life).collect();
        let (offsets, size) = place(&lives);
        for (later, earlier) in (0..400).flat_map(|later| (0..later).map(move |earlier| (later, earlier))) {
            let ends = |at: usize| offsets[at] + lives[at].bytes;
            let is_apart = ends(later) <= offsets[earlier] || ends(earlier) <= offsets[later];
            assert!(is_apart || lives[earlier].steps[1] < lives[later].steps[0]);
            assert!(ends(later) <= size);
        }
        assert!(size < 16 * 5000, "{size}");
    }
}
