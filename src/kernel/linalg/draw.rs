//! Single random numbers, each a function of a seed and an index: SplitMix64 (Steele et al., 2014).

/// The step between states: 2^64 over the golden ratio.
const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub(crate) struct Draws(u64);

impl Draws {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed).stream(0)
    }

    /// Draws that are independent of those of any other `index`.
    pub(crate) fn stream(self, index: usize) -> Self {
        Self(self.bits(index))
    }

    #[inline(always)]
    fn bits(self, index: usize) -> u64 {
        let bits = self.0.wrapping_add(GAMMA.wrapping_mul(index as u64 + 1));
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// Uniform in `(0, 1]`.
    #[inline(always)]
    pub(crate) fn unit(self, index: usize) -> f64 {
        ((self.bits(index) >> 11) as i64 + 1) as f64 / (1u64 << 53) as f64
    }

    /// Uniform in `0..count`.
    pub(crate) fn below(self, index: usize, count: usize) -> usize {
        ((u128::from(self.bits(index)) * count as u128) >> 64) as usize
    }
}
