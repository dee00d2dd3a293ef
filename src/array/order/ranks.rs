//! Quantiles from sorted keys, for when they are too many to narrow down one by one.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::Slice;

use crate::array::DynArray;
use crate::kernel::order::quantile::Ranking;
use crate::kernel::order::runs::Outcome;
use crate::types::{DType, Origin, Result, volume};

impl DynArray {
    /// With the axes after the first `outer` as one.
    pub(super) fn in_lines(&self, outer: usize) -> Result<Self> {
        let (lanes, lane) = self.shape()?.split_at(outer);
        let lens = lanes.iter().copied().chain([volume(lane)]);
        Ok(self.reshape(Vec::from_iter(lens.map(|len| len as isize))))
    }

    /// The quantiles of the keys along the last axis.
    pub(super) fn by_sorting(&self, ranking: &Ranking, at: Origin) -> Result<Self> {
        let (lanes, last) = (self.shape()?, self.ndim()? - 1);
        let (lanes, len) = (&lanes[..last], lanes[last]);
        let numbers = match ranking.coding.dtype.is_float() {
            true => self.not_equal(ranking.coding.greatest_key()).sum_axis(last),
            false => Self::full(lanes, len as i64, DType::I64),
        };
        let [sizes, starts] = [len as i64, 0].map(|it| Self::full([1], it, DType::I64));
        let sorted = self.first_sorted(Outcome::Keys, len, at)?;
        let look_up = |positions| sorted.take_along_axis(positions, last);
        numbers.insert_axis(last).between_ranks(&sizes, &starts, ranking, at, look_up)
    }

    /// The quantiles of each run of sorted keys, one after another along the last axis. Run `i` has
    /// `sizes[i]` keys from `starts[i]` on, and `self[.., i]` of them are not NaN. `look_up` gives
    /// the keys at some positions of each lane.
    pub(super) fn between_ranks(
        &self,
        sizes: &Self,
        starts: &Self,
        ranking: &Ranking,
        at: Origin,
        look_up: impl FnOnce(Self) -> Self,
    ) -> Result<Self> {
        // Each run gets two slots a quantile, for the ranks on either side of it.
        let (last, slots) = (self.ndim()? - 1, 2 * ranking.fractions.len());
        let shape = [self.shape()?, &[slots]].concat();
        let spread = |x: &Self| x.insert_axis(-1).broadcast(&shape[..]);
        let (numbers, sizes) = (spread(&self.kept()?), spread(sizes));
        let slots = Self::arange(0, slots, 1, DType::I64).broadcast(&shape[..]);
        let own = ranking.clone();
        let operands = [&slots, &numbers, &sizes];
        let ranks = Self::map_strips(&operands, DType::I64, at, move |inputs, out| {
            let [slots, numbers, sizes] = [0, 1, 2].map(|it| cast_slice::<u8, i64>(inputs[it]));
            for (i, out) in cast_slice_mut::<u8, i64>(out).iter_mut().enumerate() {
                let slot = slots[i] as usize;
                let place = own.place(slot / 2, numbers[i] as usize, sizes[i] as usize);
                *out = place.map_or(0, |(ranks, _)| ranks[slot % 2] as i64);
            }
            Ok(())
        });
        let keys = look_up((ranks + spread(starts)).in_lines(last)?).converted(DType::I64, at);
        let keys = keys.kept()?.reshape(Vec::from_iter(shape.iter().map(|&len| len as isize)));

        let side = |x: &Self, side| x.ending_with(&[Slice::new(side, None, 2).into()]);
        let operands = [(&slots, 0), (&numbers, 0), (&sizes, 0), (&keys, 0), (&keys, 1)];
        let operands = operands.into_iter().map(|(x, which)| side(x, which));
        let (operands, own) = (operands.collect::<Result<Vec<_>>>()?, ranking.clone());
        let finish = move |inputs: &[&[u8]], out: &mut [u8]| {
            let [slots, numbers, sizes, lows, highs] =
                [0, 1, 2, 3, 4].map(|it| cast_slice::<u8, i64>(inputs[it]));
            for (i, out) in cast_slice_mut::<u8, i64>(out).iter_mut().enumerate() {
                let place =
                    own.place(slots[i] as usize / 2, numbers[i] as usize, sizes[i] as usize);
                *out = place.map_or(own.nan(), |(_, part)| own.between([lows[i], highs[i]], part));
            }
            Ok(())
        };
        Self::map_strips(&Vec::from_iter(&operands), ranking.raw_dtype(), at, finish).in_lines(last)
    }
}
