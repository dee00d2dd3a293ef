//! Medians and quantiles of a window that moves along an axis.

use super::Quantiles;
use crate::array::DynArray;
use crate::array::statistic::Rank;
use crate::kernel::block::{Apply, Need};
use crate::kernel::order::moving::MovingRanking;
use crate::types::{AxisSet, Origin, Result};

impl DynArray {
    /// Of floats, in windows that take so many elements before and after each one.
    pub(in crate::array) fn ranked_in_windows(
        &self,
        axis: usize,
        [before, after]: [usize; 2],
        rank: Rank,
        at: Origin,
    ) -> Result<Self> {
        let x = self.built()?;
        let q = rank.quantile.map_or_else(Quantiles::median, Quantiles::from);
        let ranking = q.ranking(x.node.dtype, rank.skip_nan, 1, at)?;
        let (keys, raw, last) =
            (x.keys(ranking.coding, &[axis], at), ranking.raw_dtype(), x.rank() - 1);
        let needs =
            (0..last).map(Need::same).chain([Need::Near { axis: last, step: 1, before, after }]);
        let kernel = Box::new(MovingRanking { ranking, before, after });
        let apply = Apply { kernel, inputs: vec![needs.collect()], whole: AxisSet::default() };
        let ranked = Self::from_apply(apply, &[&keys], raw, keys.shape()?, at);
        ranked.converted(x.node.dtype, at).with_last_at(axis)
    }
}
