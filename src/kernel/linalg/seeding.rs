//! The last step of k-means||: a few weighted points, in memory, are clustered into the first centres.

use super::draw::Draws;
use super::nearest::{Centers, distance};
use crate::kernel::simd::Isa;
use crate::types::Result;

/// The most starts that are tried.
const MOST_STARTS: usize = 10;
/// Further starts are tried only while all of them measure at most about this many differences.
const MOST_WORK: usize = 1 << 28;
/// Lloyd iterations of one start. The fit goes on from there.
const MOST_ITERATIONS: usize = 20;
/// Points that are assigned at once, which bounds the scratch.
const STRIP_LEN: usize = 128;

pub(crate) struct Weighted {
    pub(crate) points: Vec<f64>,
    pub(crate) weights: Vec<f64>,
    pub(crate) features: usize,
}

impl Weighted {
    /// The best `count` centres of several starts.
    pub(crate) fn clustered(&self, count: usize, draws: Draws) -> Result<Vec<f64>> {
        // As many as scikit-learn tries.
        let trials = 2 + (count as f64).ln() as usize;
        let starts = (MOST_WORK / self.points.len() / count / trials).clamp(1, MOST_STARTS);
        let mut best = (f64::INFINITY, Vec::new());
        for start in 0..starts {
            let mut centers = self.spread(count, trials, draws.stream(start));
            let cost = self.refine(&mut centers)?;
            if start == 0 || cost < best.0 {
                best = (cost, centers);
            }
        }
        Ok(best.1)
    }

    /// Greedy k-means++: each centre is the best of `trials` points, drawn by their cost.
    fn spread(&self, count: usize, trials: usize, draws: Draws) -> Vec<f64> {
        let point = |index: usize| &self.points[index * self.features..][..self.features];
        let (mut centers, mut costs) = (Vec::new(), vec![f64::INFINITY; self.weights.len()]);
        for center in 0..count {
            let odds = if center == 0 { &self.weights } else { &costs };
            let tried = (0..trials).map(|trial| {
                let chosen = point(pick(odds, draws.unit(center * trials + trial)));
                let mut costs = costs.clone();
                Isa::best().run(
                    #[inline(always)]
                    || {
                        for (at, (cost, weight)) in costs.iter_mut().zip(&self.weights).enumerate()
                        {
                            *cost = cost.min(weight * distance(point(at), chosen));
                        }
                    },
                );
                (costs.iter().sum::<f64>(), chosen, costs)
            });
            if let Some((_, chosen, lower)) = tried.min_by(|a, b| a.0.total_cmp(&b.0)) {
                centers.extend_from_slice(chosen);
                costs = lower;
            }
        }
        centers
    }

    /// Lloyd's iterations. Gives the cost.
    fn refine(&self, centers: &mut [f64]) -> Result<f64> {
        let (features, mut cost) = (self.features, f64::INFINITY);
        for _ in 0..MOST_ITERATIONS {
            let (current, before) = (Centers::new(centers, features), std::mem::take(&mut cost));
            let mut scratch = vec![0.0; STRIP_LEN * current.scratch_per_row()];
            let mut totals = vec![0.0; current.len()];
            let strips =
                self.points.chunks(STRIP_LEN * features).zip(self.weights.chunks(STRIP_LEN));
            for (points, weights) in strips {
                let (labels, distances) = current.nearest(points, 0, &mut scratch)?;
                for (at, point) in points.chunks_exact(features).enumerate() {
                    let label = labels[at] as usize;
                    cost += weights[at] * distances[at];
                    totals[label] += weights[at];
                    // A running mean, which the first point replaces.
                    let share = weights[at] / totals[label];
                    let mean = centers[label * features..].iter_mut();
                    mean.zip(point).for_each(|(mean, x)| *mean += share * (x - *mean));
                }
            }
            if cost >= before {
                break;
            }
        }
        Ok(cost)
    }
}

/// The index at which the running sum of `odds` reaches `fraction` of their total.
fn pick(odds: &[f64], fraction: f64) -> usize {
    let (goal, mut sum) = (fraction * odds.iter().sum::<f64>(), 0.0);
    let reaches = |odds: &f64| {
        sum += odds;
        sum >= goal
    };
    odds.iter().position(reaches).unwrap_or(0)
}
