//! The mean loss and the penalty, as a function of weights for standardised features.
//!
//! Standardising changes the coordinates and not the model: each weight's penalty follows its scale.

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, s};

use crate::array::DynArray;
use crate::compute::Compute;
use crate::kernel::linalg::logistic::{Design, Loss};
use crate::memory::Reservation;
use crate::ml::fitting::{holding, invalid};
use crate::ml::inputs::{Samples, computed, mismatch};
use crate::types::Result;

/// The greatest second derivative of the logistic loss.
const CURVATURE: f64 = 0.25;
/// The history of L-BFGS is 20, and the design, the points and the step are the rest.
const WEIGHT_COPIES: usize = 32;

pub(super) struct Objective {
    samples: Samples,
    labels: DynArray,
    design: Arc<Design>,
    /// The second derivative of the penalty, for each weight.
    penalties: Array1<f64>,
    /// The best weights that ignore the features.
    pub(super) start: Array1<f64>,
    pub(super) is_penalised: bool,
    _held: Reservation,
}

/// The objective at some weights.
pub(super) struct Point {
    pub(super) weights: Array1<f64>,
    pub(super) loss: f64,
    pub(super) gradient: Array1<f64>,
    pub(super) hessian: Option<Array2<f64>>,
}

impl Objective {
    pub(super) fn new(
        samples: Samples,
        labels: DynArray,
        c: f64,
        has_intercept: bool,
    ) -> Result<Self> {
        let (classes, counts) = labels.cast::<i64>().unique_counts().compute()?;
        if classes.len() == 1 {
            return Err(invalid(format!(
                "y has only the class {}, but two are needed",
                classes[0]
            )));
        }
        let outputs = if classes.len() == 2 { 1 } else { classes.len() };
        let _held = holding(WEIGHT_COPIES, [outputs, samples.features + 1])?;
        let (mean, variance) = samples.moments()?;
        let shift = if has_intercept { mean.clone() } else { Array1::zeros(mean.len()) };
        let penalty = 1.0 / c / samples.len as f64;
        let factors = (variance + (mean - &shift).pow2() + penalty / CURVATURE)
            .mapv(|square| if square > 0.0 { square.sqrt().recip() } else { 1.0 });
        let classes = classes.into_iter().collect();
        let design =
            Design { shift: shift.to_vec(), factors: factors.to_vec(), has_intercept, classes };

        let (mut penalties, mut start) =
            (Array2::zeros(design.shape()), Array2::zeros(design.shape()));
        penalties.slice_mut(s![.., ..factors.len()]).assign(&(penalty * &factors * &factors));
        if has_intercept {
            let logs = Array1::from_iter(counts.iter().map(|&count| (count as f64).ln()));
            let odds = match logs.len() {
                2 => &logs.slice(s![1..]) - logs[0],
                count => &logs - logs.sum() / count as f64,
            };
            start.column_mut(factors.len()).assign(&odds);
        }
        let (penalties, start) = (penalties.into_flat(), start.into_flat());
        Ok(Self {
            samples,
            labels,
            design: Arc::new(design),
            penalties,
            start,
            is_penalised: penalty > 0.0,
            _held,
        })
    }

    pub(super) fn classes(&self) -> &[i64] {
        &self.design.classes
    }

    /// The directions in which a softmax is flat whatever the data: adding the same to every class.
    pub(super) fn symmetries(&self) -> usize {
        let (outputs, width) = self.design.shape();
        if outputs > 1 { width } else { 0 }
    }

    /// Reads the samples once.
    pub(super) fn at(&self, weights: Array1<f64>, wants_hessian: bool) -> Result<Point> {
        let loss = Loss { design: self.design.clone(), weights: weights.to_vec(), wants_hessian };
        let sums = self.samples.parts(loss, Some(&self.labels))?.sum_axis(0).remove_axis(0);
        let means: Array1<f64> = computed(&sums)? / self.samples.len as f64;
        let (count, width, pull) =
            (weights.len(), self.design.shape().1, &self.penalties * &weights);
        let element = |(i, j): (usize, usize)| {
            let (a, b, own) = (i.max(j) / width, i.min(j) / width, [i % width, j % width]);
            let block = 1 + count + (a * (a + 1) / 2 + b) * width * width;
            let penalty = if i == j { self.penalties[i] } else { 0.0 };
            means[block + own[0].min(own[1]) * width + own[0].max(own[1])] + penalty
        };
        Ok(Point {
            loss: means[0] + pull.dot(&weights) / 2.0,
            gradient: pull + means.slice(s![1..=count]),
            hessian: wants_hessian.then(|| Array2::from_shape_fn((count, count), element)),
            weights,
        })
    }

    /// The coefficients and intercepts for the features as they were given.
    pub(super) fn unscaled(&self, weights: Array1<f64>) -> Result<(Array2<f64>, Array1<f64>)> {
        let Design { shift, factors, has_intercept, .. } = &*self.design;
        let mut weights = weights.into_shape_with_order(self.design.shape()).map_err(mismatch)?;
        if let Some(common) = weights.mean_axis(Axis(0)).filter(|_| self.symmetries() > 0) {
            weights -= &common;
        }
        let coef = &weights.slice(s![.., ..factors.len()]) * &ndarray::aview1(factors);
        let intercept = match has_intercept {
            true => &weights.column(factors.len()) - &coef.dot(&ndarray::aview1(shift)),
            false => Array1::zeros(coef.nrows()),
        };
        Ok((coef, intercept))
    }
}
