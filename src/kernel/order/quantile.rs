//! Quantiles from the keys of the two ranks between which each lies, rounded as NumPy rounds them.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use num_traits::Float;

use super::keys::{Coding, Key, with_key};
use super::quick::arrange;
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::kernel::simd::Isa;
use crate::types::{DType, Dims, Result, volume};

/// What a quantile is when it falls between two elements. NumPy calls it `method`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The point that far along the line between them.
    #[default]
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// The nearer, or the one of even rank.
    Nearest,
    /// The point halfway.
    Midpoint,
}

/// The point `part` of the way across the `gap` from `low` to `high`. It is NumPy's, but for infinite
/// ends, where that gives NaN.
pub(crate) fn interpolate<F: Float>(low: F, high: F, gap: F, part: f64) -> F {
    let round = |value: f64| F::from(value).unwrap_or_else(F::nan);
    match part {
        _ if low == high => low,
        _ if gap.is_infinite() => low * round(1.0 - part) + high * round(part),
        ..0.5 => low + gap * round(part),
        _ => high - gap * round(1.0 - part),
    }
}

/// Turns `(.., lane axes)` into `(.., fractions)`: `i64` keys if it picks elements, and else `f64`.
#[derive(Clone)]
pub(crate) struct Ranking {
    pub(crate) fractions: Arc<[f64]>,
    /// `None` is the mean of the two, which a median is.
    pub(crate) method: Option<Interpolation>,
    pub(crate) coding: Coding,
    pub(crate) skips_nan: bool,
    /// Whether the arithmetic is that of `f32`.
    pub(crate) is_single: bool,
    pub(crate) lane_axes: usize,
}

impl Ranking {
    pub(crate) fn picks(&self) -> bool {
        use Interpolation::{Higher, Lower, Nearest};
        matches!(self.method, Some(Lower | Higher | Nearest))
    }

    pub(crate) fn raw_dtype(&self) -> DType {
        if self.picks() { DType::I64 } else { DType::F64 }
    }

    /// The ranks between which the quantile `which` lies, and how far from the first. `None` if the
    /// quantiles of `len` elements, of which `numbers` are not NaN, are NaN.
    pub(crate) fn place(
        &self,
        which: usize,
        numbers: usize,
        len: usize,
    ) -> Option<([usize; 2], f64)> {
        if numbers == 0 || numbers < len && !self.skips_nan {
            return None;
        }
        let place = self.fractions[which] * (numbers - 1) as f64;
        let (ranks, part) = match self.method {
            Some(Interpolation::Linear) => ([place, place.ceil()], place.fract()),
            Some(Interpolation::Lower) => ([place; 2], 0.0),
            Some(Interpolation::Higher) => ([place.ceil(); 2], 0.0),
            Some(Interpolation::Nearest) => ([place.round_ties_even(); 2], 0.0),
            Some(Interpolation::Midpoint) | None => ([place, place.ceil()], 0.5),
        };
        Some((ranks.map(|rank| (rank as usize).min(numbers - 1)), part))
    }

    /// The [`place`](Self::place) of each quantile.
    pub(crate) fn places(
        &self,
        numbers: usize,
        len: usize,
    ) -> impl Iterator<Item = ([usize; 2], f64)> {
        (0..self.fractions.len()).map_while(move |which| self.place(which, numbers, len))
    }

    /// The bits of the result that is NaN.
    pub(crate) fn nan(&self) -> i64 {
        if self.picks() { self.coding.greatest_key() } else { f64::NAN.to_bits() as i64 }
    }

    /// The bits of the result that lies `part` of the way between two keys.
    pub(crate) fn between(&self, keys: [i64; 2], part: f64) -> i64 {
        if self.picks() {
            return keys[0];
        }
        let narrow = keys.map(|key| self.coding.bits(key as i32));
        let wide = keys.map(|key| self.coding.bits(key));
        let singles = narrow.map(|bits| f32::from_bits(bits as u32));
        let [low, high] = match self.coding.dtype {
            DType::F32 => singles.map(f64::from),
            DType::F64 => wide.map(|bits| f64::from_bits(bits as u64)),
            DType::U32 => narrow.map(|bits| f64::from(bits as u32)),
            DType::U64 => wide.map(|bits| bits as u64 as f64),
            _ => keys.map(|key| key as f64),
        };
        let gap = match self.coding.dtype {
            DType::F32 => f64::from(singles[1] - singles[0]),
            DType::F64 => high - low,
            _ => keys[1].abs_diff(keys[0]) as f64,
        };
        let value = match self.method {
            None => low.midpoint(high),
            _ if self.is_single => interpolate(singles[0], singles[1], gap as f32, part).into(),
            _ => interpolate(low, high, gap, part),
        };
        value.to_bits() as i64
    }

    /// `scratch` has twice the room of the longest of `lanes`.
    fn of_lanes<K: Key>(
        &self,
        lanes: &mut dyn Iterator<Item = &[K]>,
        out: &mut [i64],
        scratch: &mut [K],
    ) {
        let (mut places, mut wanted, mut placed_for) =
            (Vec::new(), Vec::<Range<usize>>::new(), None);
        for (lane, out) in lanes.zip(out.chunks_mut(self.fractions.len())) {
            let len = lane.len();
            let (keys, spare) = scratch[..2 * len].split_at_mut(len);
            let numbers = if self.coding.dtype.is_float() { count_numbers(lane) } else { len };
            if placed_for.replace((numbers, len)) != Some((numbers, len)) {
                places.clear();
                places.extend(self.places(numbers, len));
                wanted.clear();
                wanted.extend(places.iter().map(|&([low, high], _)| low..high + 1));
                wanted.sort_unstable_by_key(|ranks| (ranks.start, ranks.end));
            }
            out.fill(self.nan());
            keys.copy_from_slice(lane);
            arrange(keys, spare, &wanted);
            for (slot, &(ranks, part)) in out.iter_mut().zip(&places) {
                *slot = self.between(ranks.map(|rank| keys[rank].into()), part);
            }
        }
    }

    fn lane_len(&self, shape: &[usize]) -> usize {
        volume(&shape[shape.len() - self.lane_axes..])
    }
}

/// A lane that is held whole is shorter than 2^32.
fn count_numbers<K: Key>(lane: &[K]) -> usize {
    Isa::best().run(
        #[inline(always)]
        || lane.iter().fold(0u32, |count, &key| count + u32::from(key != K::MAX)) as usize,
    )
}

impl ApplyKernel for Ranking {
    fn scratch_bytes(&self, inputs: &[Dims], _: &[usize]) -> usize {
        2 * self.lane_len(&inputs[0]) * self.coding.dtype.size()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let len = self.lane_len(&inputs[0].region.len);
        with_key!(inputs[0].dtype, K => {
            let scratch = cast_slice_mut(&mut scratch[..2 * len * size_of::<K>()]);
            self.of_lanes(&mut inputs[0].elements::<K>().chunks(len), output.elements(), scratch)
        });
        Ok(())
    }
}

/// Turns `(.., lane axes)` into `(.., groups)`, for one quantile.
pub(crate) struct GroupRanking {
    ranking: Ranking,
    /// The positions in a lane, group after group.
    members: Vec<u32>,
    /// Where each group starts among those, and where the last ends.
    bounds: Vec<u32>,
}

impl GroupRanking {
    /// `ids` are those of a lane. One that is not below `groups` is in none.
    pub(crate) fn new(ranking: Ranking, ids: &[u32], groups: usize) -> Self {
        let id = |&position: &u32| ids[position as usize] as usize;
        let mut members = Vec::from_iter((0..ids.len() as u32).filter(|it| id(it) < groups));
        members.sort_by_key(id);
        let bounds = (0..=groups).map(|group| members.partition_point(|it| id(it) < group) as u32);
        Self { ranking, bounds: bounds.collect(), members }
    }

    fn of_lanes<K: Key>(&self, input: &Block, out: &mut [i64], scratch: &mut [u8]) {
        let (len, count) = (self.ranking.lane_len(&input.region.len), self.members.len());
        let (keys, scratch) =
            cast_slice_mut::<u8, K>(&mut scratch[..3 * count * size_of::<K>()]).split_at_mut(count);
        let lanes = input.elements::<K>().chunks(len);
        for (lane, out) in lanes.zip(out.chunks_mut(self.bounds.len() - 1)) {
            keys.iter_mut().zip(&self.members).for_each(|(key, &at)| *key = lane[at as usize]);
            let mut groups = self.bounds.windows(2).map(|it| &keys[it[0] as usize..it[1] as usize]);
            self.ranking.of_lanes(&mut groups, out, scratch);
        }
    }
}

impl ApplyKernel for GroupRanking {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        3 * self.members.len() * self.ranking.coding.dtype.size()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        with_key!(inputs[0].dtype, K => self.of_lanes::<K>(&inputs[0], output.elements(), scratch));
        Ok(())
    }
}
