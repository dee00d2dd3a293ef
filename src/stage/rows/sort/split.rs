//! Cutting sorted runs into the parts of the result.
//!
//! A cut is a sampled row. Rows compare to it by key and then by place in the input, so equal keys are
//! split too. Rows between two cuts that are too many for a part, by chance or because the input would
//! need too many cuts, are stored again as longer runs and cut in turn.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{COPIES, Part, Plan, Sort};
use crate::io::rows::Spread;
use crate::journal::fact;
use crate::kernel::rows::order::Ranking;
use crate::kernel::rows::pack::concat;
use crate::stage::rows::Rounds;
use crate::stage::rows::partition::{Partition, for_each};
use crate::store::Exchange;
use crate::types::pile::{ARRAY_BYTES, batch_bytes};
use crate::types::{Batch, Result};

/// With this many samples a part, one of twice the size is more than five standard deviations out.
const SAMPLES_A_PART: usize = 32;
/// A result of a few parts is cut into this many, so that every core has some.
const FEW_PARTS: usize = 8;
/// 2^64 over the golden ratio. Its multiples spread evenly, however many are taken.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Rows of the runs, in sorted order.
struct Cuts {
    keys: Ranking,
    /// The run and the row of each.
    places: Vec<(usize, usize)>,
    bytes: usize,
}

impl Cuts {
    fn at(plan: &Plan, runs: &Exchange, places: Vec<(usize, usize)>) -> Result<Self> {
        let keys = places.iter().map(|&place| keys_at(plan, runs, place));
        let keys = concat(keys.collect::<Result<_>>()?)?;
        Ok(Self { keys: Ranking::new(&keys, &plan.keys)?, places, bytes: 2 * batch_bytes(&keys) })
    }
}

fn keys_at(plan: &Plan, runs: &Exchange, (run, row): (usize, usize)) -> Result<Batch> {
    runs.read_rows(run, row..row + 1, Some(&plan.key_columns))?.plain()
}

/// Adds the parts that hold the first `sort.limit` rows.
pub(super) fn split(sort: &Sort, rounds: &dyn Rounds, parts: &mut Vec<Part>) -> Result<()> {
    let Sort { plan, runs, .. } = sort;
    let weight = |partition| {
        let extent = runs.extent(partition);
        plan.share.weigh(extent.rows, extent.bytes)
    };
    let count = part_count(plan, weight(0)).min(runs.extent(0).rows);
    if count > 1 {
        let cuts = Cuts::at(plan, runs, fact(|| choose_cuts(plan, runs, count))?)?;
        let _held = plan.room.hold(cuts.bytes, "a sample of the keys of a sort")?;
        runs.divide(cuts.places.len() + 1);
        let (plan, runs) = (Arc::clone(plan), Arc::clone(runs));
        for_each(rounds, Spread::Anywhere, runs.runs(), COPIES * plan.share.bytes, move |task| {
            runs.cut(task, task.number, &starts(&plan, &runs, task.number, &cuts)?)
        })?;
    }

    let mut wanted = sort.limit;
    for partition in 0..runs.partitions() {
        let all = runs.extent(partition).rows;
        let rows = all.min(wanted);
        wanted -= rows;
        if rows == 0 {
            continue;
        }
        if all == 1 || weight(partition) <= plan.largest_part() {
            parts.push(Part { runs: Arc::clone(runs), partition, rows });
            continue;
        }
        let (columns, longer) = ((0..plan.width).collect(), runs.sibling(1));
        let again = Arc::new(Sort { plan: Arc::clone(plan), columns, limit: rows, runs: longer });
        let slices = Partition::new(runs, partition, plan.share, plan.room.sizes)?;
        rounds.run(Arc::new(slices), again.clone())?;
        split(&again, rounds, parts)?;
    }
    Ok(())
}

fn part_count(plan: &Plan, weight: usize) -> usize {
    let few = (weight / (2 * plan.room.sizes.batch_bytes)).min(FEW_PARTS);
    let count = weight.div_ceil(plan.share.bytes).max(few);
    let most = Exchange::most_partitions(plan.share.bytes, plan.width);
    // Where a second pass is certain, the first need only leave it few enough cuts.
    if count <= most { count } else { (4 * count / most).min(most) }
}

/// The places of up to `count - 1` cuts, of which at least one has a row before it. There are two
/// rows or more.
fn choose_cuts(plan: &Plan, runs: &Exchange, count: usize) -> Result<Vec<(usize, usize)>> {
    let extents = (0..runs.runs()).map(|run| runs.run_extent(run));
    let ends = Vec::from_iter(extents.scan(0, |end, extent| {
        *end += plan.share.weigh(extent.rows, extent.bytes);
        Some(*end)
    }));
    let last = ends.len() - 1;
    let spread = (1..=(count * SAMPLES_A_PART) as u64).map(|number| {
        let at = ((u128::from(number.wrapping_mul(GOLDEN)) * ends[last] as u128) >> 64) as usize;
        let run = ends.partition_point(|&end| end <= at);
        let start = run.checked_sub(1).map_or(0, |before| ends[before]);
        (run, (at - start) * runs.run_extent(run).rows / (ends[run] - start))
    });
    // One long row can draw every sample.
    let distinct = [(0, 0), (last, runs.run_extent(last).rows - 1)];

    let (mut sample, mut bytes) = (BTreeMap::new(), 0);
    for place in spread.chain(distinct) {
        let keys = keys_at(plan, runs, place)?;
        bytes += batch_bytes(&keys) + ARRAY_BYTES * keys.columns.len();
        sample.insert(place, keys);
        if bytes > plan.room.sizes.task_bytes / 2 && sample.len() > 1 {
            break;
        }
    }
    let (places, keys): (Vec<_>, Vec<Batch>) = sample.into_iter().unzip();
    let keys = concat(keys)?;
    let (order, count) = (plan.order(&keys)?, count.min(keys.rows));
    Ok((1..count).map(|cut| places[order[cut * order.len() / count] as usize]).collect())
}

/// Where each part starts in a run, and then its end.
fn starts(plan: &Plan, runs: &Exchange, run: usize, cuts: &Cuts) -> Result<Vec<usize>> {
    let rows = runs.run_extent(run).rows;
    let keys = Ranking::new(&runs.read_columns(run, &plan.key_columns)?, &plan.keys)?;
    let (mut starts, mut low) = (vec![0], 0);
    for (cut, place) in cuts.places.iter().enumerate() {
        let mut high = rows;
        while low < high {
            let row = low.midpoint(high);
            match keys.compare(row, &cuts.keys, cut).then((run, row).cmp(place)) {
                Ordering::Less => low = row + 1,
                _ => high = row,
            }
        }
        starts.push(low);
    }
    starts.push(rows);
    Ok(starts)
}
