//! Medians and quantiles by group. They have no partial states, so each group is taken by itself.

use std::ops::Range;

use crate::array::DynArray;
use crate::array::statistic::Rank;
use crate::compute::Compute;
use crate::kernel::groups::spliced;
use crate::types::{ByteSize, ErrorKind, Origin, volume};

/// Each group is a graph of its own.
const MOST_GROUPS: usize = 4096;
/// An id, and a position in the list of its group.
const ID_BYTES: usize = 20;

/// `values` are floats, and `ids` have the shape of their `axes`.
pub(super) fn ranked(
    values: &DynArray,
    ids: &DynArray,
    axes: Range<usize>,
    groups: usize,
    rank: Rank,
    at: Origin,
) -> DynArray {
    values.then(|array| {
        if groups > MOST_GROUPS {
            let cause = format!("{groups} groups are more than the limit of {MOST_GROUPS} for a quantile");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let (dtype, shape, axis) = (array.node.dtype, &array.node.shape, axes.start);
        let (count, each) = (volume(&shape[axes.clone()]), spliced(shape, &axes, &[]));
        let flat = Vec::from_iter(spliced(shape, &axes, &[count]).iter().map(|&len| len as isize));
        let inputs = [&values.reshape(flat), ids];
        let result = DynArray::deferred(&inputs, dtype, &spliced(shape, &axes, &[groups]), at, move |inputs, room| {
            let bytes = count.saturating_mul(ID_BYTES);
            if bytes > room.table_bytes() {
                let cause = format!("a quantile by group needs {} for its labels, over an eighth of the memory limit", ByteSize(bytes));
                return Err(at.error(ErrorKind::Memory, cause));
            }
            let mut members = vec![Vec::new(); groups];
            for (&id, position) in inputs[1].cast::<u32>().compute()?.iter().zip(0i64..) {
                members.get_mut(id as usize).into_iter().for_each(|own| own.push(position));
            }
            let of_group = |positions: Vec<i64>| match positions.is_empty() {
                true => DynArray::full(&each[..], f64::NAN, dtype),
                false => rank.along(&inputs[0].take(positions, axis), axis.into()),
            };
            Ok(DynArray::stack(members.into_iter().map(of_group), axis))
        });
        result.into_built()
    })
}
