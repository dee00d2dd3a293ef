//! The nearest centre of each sample.
//!
//! Distances are always sums of squared differences. With many features a matrix product picks the
//! centre, and a sample whose best two are within its rounding error is measured against them all.
//! So the choice is right wherever the data lies. Ties go to the first centre.

use crate::kernel::product::{Matrix, add_product};
use crate::kernel::simd::Isa;
use crate::types::{Error, ErrorKind, Result};

/// Up to this many features, differences cost less than a product and its checks.
const FEW_FEATURES: usize = 12;
/// Samples, or features of one, that are worked on side by side.
const LANES: usize = 16;

pub(crate) struct Centers {
    pub(super) points: Vec<f64>,
    pub(super) features: usize,
    /// Absent with few features.
    scores: Option<Scores>,
}

/// `weights · x + offsets` is the squared distance to each centre, less that to the centres' mean.
struct Scores {
    weights: Vec<f64>,
    offsets: Vec<f64>,
    /// Two scores err together by at most `slack + slack_per_distance * distance`.
    slack: f64,
    slack_per_distance: f64,
}

/// The squared distance between two points.
#[inline(always)]
pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b));
    if a.is_empty() {
        return rest;
    }
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
        }
    }
    let sums: [f64; 4] =
        std::array::from_fn(|at| (sums[at] + sums[at + 4]) + (sums[at + 8] + sums[at + 12]));
    sums.iter().fold(rest, |total, sum| total + sum)
}

impl Scores {
    fn new(points: &[f64], features: usize) -> Self {
        let (centers, mut mean) = (points.chunks_exact(features), vec![0.0; features]);
        for center in centers.clone() {
            mean.iter_mut().zip(center).for_each(|(mean, x)| *mean += x / centers.len() as f64);
        }
        let deviations = points.iter().zip(mean.iter().cycle()).map(|(x, mean)| x - mean);
        let offset = |center: &[f64]| -> f64 {
            center.iter().zip(&mean).map(|(x, mean)| (x - mean) * (x + mean)).sum()
        };
        let radius = centers.clone().map(|it| distance(it, &mean)).fold(0.0, f64::max).sqrt();
        let reach = mean.iter().map(|it| it * it).sum::<f64>().sqrt() + radius;
        let rounding = 4.0 * (features + 4) as f64 * f64::EPSILON;
        Self {
            weights: deviations.map(|it| -2.0 * it).collect(),
            offsets: centers.map(offset).collect(),
            slack: rounding * radius * (reach + radius),
            slack_per_distance: rounding,
        }
    }
}

impl Centers {
    /// `points` has a row of `features` for each centre.
    pub(crate) fn new(points: &[f64], features: usize) -> Self {
        let scores = (features > FEW_FEATURES).then(|| Scores::new(points, features));
        Self { points: points.into(), features, scores }
    }

    pub(super) fn len(&self) -> usize {
        self.points.len() / self.features
    }

    pub(super) fn scratch_per_row(&self) -> usize {
        2 + self.scores.as_ref().map_or(0, |_| 1 + self.len())
    }

    /// The nearest centre of each row of `x`, and the squared distance to it. The first row is `first`.
    pub(super) fn nearest<'a>(
        &self,
        x: &[f64],
        first: usize,
        scratch: &'a mut [f64],
    ) -> Result<(&'a [u64], &'a [f64])> {
        let rows = x.len() / self.features;
        let (labels, rest) = scratch.split_at_mut(rows);
        let (labels, (distances, rest)) =
            (bytemuck::cast_slice_mut(labels), rest.split_at_mut(rows));
        let are_finite = Isa::best().run(
            #[inline(always)]
            || {
                match (&self.scores, self.features) {
                    (Some(scores), _) => self.by_product(scores, x, labels, distances, rest),
                    (None, 2) => self.by_differences(2, x, labels, distances),
                    (None, 3) => self.by_differences(3, x, labels, distances),
                    (None, features) => self.by_differences(features, x, labels, distances),
                }
                distances.iter().fold(true, |all, it| all & it.is_finite())
            },
        );
        if !are_finite {
            let row = first + distances.iter().take_while(|it| it.is_finite()).count();
            let cause =
                format!("row {row} of x holds NaN, infinity or a value too large to square");
            return Err(Error::new(ErrorKind::Value, cause));
        }
        Ok((labels, distances))
    }

    #[inline(always)]
    fn by_differences(&self, features: usize, x: &[f64], labels: &mut [u64], least: &mut [f64]) {
        let mut columns = [[0.0; LANES]; FEW_FEATURES];
        let outputs = labels.chunks_mut(LANES).zip(least.chunks_mut(LANES));
        for (rows, (labels, least)) in x.chunks(LANES * features).zip(outputs) {
            for (lane, row) in (0..LANES).zip(rows.chunks_exact(features)) {
                columns.iter_mut().zip(row).for_each(|(column, &x)| column[lane] = x);
            }
            let (mut best, mut nearest) = ([f64::INFINITY; LANES], [0; LANES]);
            for (label, center) in self.points.chunks_exact(features).enumerate() {
                let mut sums = [0.0; LANES];
                for (column, &c) in columns.iter().zip(center) {
                    for lane in 0..LANES {
                        sums[lane] += (column[lane] - c) * (column[lane] - c);
                    }
                }
                for lane in 0..LANES {
                    let is_nearer = sums[lane] < best[lane];
                    nearest[lane] = if is_nearer { label as u64 } else { nearest[lane] };
                    best[lane] = if is_nearer { sums[lane] } else { best[lane] };
                }
            }
            labels.copy_from_slice(&nearest[..labels.len()]);
            least.copy_from_slice(&best[..least.len()]);
        }
    }

    #[inline(always)]
    fn by_product(
        &self,
        scores: &Scores,
        x: &[f64],
        labels: &mut [u64],
        best: &mut [f64],
        scratch: &mut [f64],
    ) {
        let (rows, features) = (labels.len(), self.features);
        let (second, products) = scratch.split_at_mut(rows);
        let (best, products) = (&mut best[..rows], &mut products[..rows * self.len()]);
        for (products, &offset) in products.chunks_exact_mut(rows).zip(&scores.offsets) {
            products.fill(offset);
        }
        let weights = Matrix::new(&scores.weights, self.len(), features);
        add_product(products, weights, Matrix::new(x, rows, features).t());
        labels.fill(0);
        best.fill(f64::INFINITY);
        second.fill(f64::INFINITY);
        for (label, products) in products.chunks_exact(rows).enumerate() {
            for row in 0..rows {
                let (score, least) = (products[row], best[row]);
                let loser = if score < least { least } else { score };
                labels[row] = if score < least { label as u64 } else { labels[row] };
                best[row] = if score < least { score } else { least };
                second[row] = if loser < second[row] { loser } else { second[row] };
            }
        }
        for (row, x) in x.chunks_exact(features).enumerate() {
            let own = &self.points[labels[row] as usize * features..][..features];
            let (margin, least) = (second[row] - best[row], distance(x, own));
            best[row] = least;
            if margin > scores.slack + scores.slack_per_distance * least {
                continue;
            }
            best[row] = f64::INFINITY;
            for (label, center) in self.points.chunks_exact(features).enumerate() {
                let distance = distance(x, center);
                if distance < best[row] {
                    (labels[row], best[row]) = (label as u64, distance);
                }
            }
        }
    }
}
