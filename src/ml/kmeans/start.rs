//! The first centres, by k-means|| (Bahmani et al., 2012).
//!
//! A round draws its candidates by priority, so that it needs no read for the total cost. One more
//! read replaces each candidate by the mean of its cell, and those means are clustered in memory.

use std::collections::BTreeSet;

use ndarray::{Array1, Array2, Axis, s};

use super::{Totals, prepared};
use crate::kernel::linalg::clusters::Remote;
use crate::kernel::linalg::draw::Draws;
use crate::kernel::linalg::seeding::Weighted;
use crate::ml::fitting::{all_finite, holding, invalid};
use crate::ml::inputs::{Samples, computed, mismatch, not_finite};
use crate::types::{Error, Result};

/// More are run only while there are fewer candidates than clusters.
const ROUNDS: usize = 3;
/// The candidates of a round, for each cluster.
const OVERSAMPLING: usize = 2;
/// With few clusters the read costs more than this many candidates do.
const LEAST_CANDIDATES: usize = 16;

pub(super) fn scalable(samples: &Samples, count: usize, draws: Draws) -> Result<Array2<f64>> {
    let first = draws.below(0, samples.len);
    let mut candidates: Array2<f64> = computed(&samples.x.slice(s![first..=first, ..]))?;
    if !all_finite(&candidates) {
        return Err(not_finite(&format!("row {first} of x")));
    }
    let wanted = (OVERSAMPLING * count).max(LEAST_CANDIDATES).min(samples.len);
    // The candidates, and two copies for the kernel.
    let _held = holding(3, [(1 + ROUNDS * wanted).min(samples.len), samples.features])?;
    let mut round = 0;
    while round < ROUNDS || candidates.nrows() < count {
        round += 1;
        let drawn = remote(samples, &candidates, wanted, Some(draws.stream(round)))?;
        if drawn.is_empty() {
            break;
        }
        let mut seen = BTreeSet::new();
        for sample in drawn.slice(s![.., 2..]).rows() {
            // Adding zero makes the two zeros one.
            if seen.insert(Vec::from_iter(sample.iter().map(|it| (it + 0.0).to_bits()))) {
                candidates.push_row(sample).map_err(mismatch)?;
            }
        }
    }
    if candidates.nrows() < count {
        return Err(too_few(candidates.nrows(), count));
    }
    let cells = Totals::new(samples, candidates)?;
    let filled = Vec::from_iter((0..cells.centers.nrows()).filter(|&it| cells.counts()[it] > 0.0));
    let weighted = Weighted {
        points: (&cells.centers + cells.moves()).select(Axis(0), &filled).into_iter().collect(),
        weights: filled.iter().map(|&cell| cells.counts()[cell]).collect(),
        features: samples.features,
    };
    let centers = weighted.clustered(count, draws.stream(round + 1))?;
    Array2::from_shape_vec((count, samples.features), centers).map_err(mismatch)
}

/// At most `count` rows of the table of [`Remote`], highest priority first.
pub(super) fn remote(
    samples: &Samples,
    centers: &Array2<f64>,
    count: usize,
    draws: Option<Draws>,
) -> Result<Array2<f64>> {
    let parts = samples.parts(Remote { centers: prepared(centers), count, draws }, None)?.kept()?;
    let rows = parts.reshape([-1, samples.features as isize + 2]);
    let priorities: Array1<f64> = computed(&rows.slice(s![.., 0]).topk(count as isize, 0))?;
    let taken = priorities.iter().take_while(|&&priority| priority > 0.0).count();
    if taken == 0 {
        return Ok(Array2::zeros((0, samples.features + 2)));
    }
    computed(&rows.take(rows.slice(s![.., 0]).argtopk(taken as isize, 0), 0))
}

pub(super) fn too_few(distinct: usize, clusters: usize) -> Error {
    invalid(format!("x has {distinct} distinct samples, too few for {clusters} clusters"))
}
