//! Quantiles by group: within each lane where one fits, and otherwise from a sort by group and key.

use std::ops::Range;

use super::{Quantiles, lane_bytes};
use crate::array::DynArray;
use crate::array::group::fold::{reduced, tallied};
use crate::array::statistic::Rank;
use crate::compute::Compute;
use crate::kernel::groups::spliced;
use crate::kernel::order::quantile::{GroupRanking, Ranking};
use crate::kernel::order::runs::Outcome;
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{DType, ErrorKind, Origin, Result, volume};

impl DynArray {
    /// Of floats. `ids` have the shape of `axes`, whose place the groups take.
    pub(in crate::array) fn ranked_by_group(
        &self,
        ids: &Self,
        axes: Range<usize>,
        groups: usize,
        rank: Rank,
        at: Origin,
    ) -> Self {
        self.then(|x| {
            let (dtype, shape) = (x.node.dtype, spliced(&x.node.shape, &axes, &[groups]));
            let q = rank.quantile.map_or_else(Quantiles::median, Quantiles::from);
            let ranking = q.ranking(dtype, rank.skip_nan, axes.len(), at)?;
            let (len, axis) = (volume(&x.node.shape[axes.clone()]), axes.start);
            if len == 0 {
                return Self::full(&shape[..], f64::NAN, dtype).into_built();
            }
            let keys = x.keys(ranking.coding, &Vec::from_iter(axes.clone()), at);
            let outer = x.rank() - axes.len();
            let build = move |inputs: &[Self], room| {
                let (keys, ids) = (&inputs[0], &inputs[1]);
                let most = lane_bytes(room) / 4;
                let results = if len <= most / dtype.size() && groups <= most / size_of::<f64>() {
                    let ids = Vec::from_iter(ids.cast::<u32>().compute()?);
                    let kernel = GroupRanking::new(ranking.clone(), &ids, groups);
                    keys.over_lanes(kernel, outer, DType::F64, &[groups], at)?
                } else {
                    keys.in_lines(outer)?.by_sorting_groups(&ids.ravel(), groups, &ranking, at)?
                };
                results.converted(dtype, at).with_last_at(axis)
            };
            Self::deferred(&[&keys, ids], dtype, &shape, at, build).into_built()
        })
    }

    /// Sorts words that hold an id and then a code, which ascends as the key does. The code is the
    /// key itself if that is narrow, and otherwise its rank in the lane.
    fn by_sorting_groups(
        &self,
        ids: &Self,
        groups: usize,
        ranking: &Ranking,
        at: Origin,
    ) -> Result<Self> {
        let last = self.ndim()? - 1;
        let len = self.shape()?[last];
        let order = match self.dtype()? {
            DType::I32 => None,
            _ => Some(self.first_sorted(Outcome::Positions, len, at)?.kept()?),
        };
        let least = i64::from(i32::MIN);
        let (codes, span) = match &order {
            None => (self.converted(DType::I64, at) - least, 1i64 << 32),
            Some(order) => (order.first_sorted(Outcome::Positions, len, at)?, len as i64),
        };
        if span.checked_mul(groups as i64 + 1).is_none() {
            let cause = format!("{groups} groups of {len} elements are too many for a quantile");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let words = ids.converted(DType::I64, at).minimum(groups as i64) * span + codes;
        let sorted = words.first_sorted(Outcome::Keys, len, at)?;

        let sum = Reduction { kind: ReduceKind::Sum, skip_nan: false };
        let are_numbers = self.not_equal(ranking.coding.greatest_key());
        let numbers = reduced(&are_numbers, ids, last..last + 1, groups, sum, false, at);
        let sizes = tallied(ids, groups, at).kept()?;
        let starts = sizes.cumsum(0) - &sizes;
        numbers.between_ranks(&sizes, &starts, ranking, at, |positions| {
            let codes = sorted.take_along_axis(positions.minimum(len as i64 - 1), last) % span;
            match &order {
                None => codes + least,
                Some(order) => self.take_along_axis(order.take_along_axis(codes, last), last),
            }
        })
    }
}
