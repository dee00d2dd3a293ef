//! A fitted classifier, and the lazy arrays that follow from it.

use ndarray::{Array1, Array2, s};
use serde::{Deserialize, Serialize};

use crate::array::{DynArray, LazyArray, Scalar, keepdims};
use crate::ml::accuracy_score;
use crate::ml::fitting::{Fields, all_finite, consistent};
use crate::ml::inputs::{finite, lazy, per_row};
use crate::types::Origin;

/// What [`LogisticRegression`](super::LogisticRegression) found. A row with NaN or infinity is an
/// error in any of its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LogisticModel(#[serde(deserialize_with = "consistent")] pub(super) Classifier);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Classifier {
    pub(super) classes: Vec<i64>,
    pub(super) coef: Array2<f64>,
    pub(super) intercept: Array1<f64>,
    pub(super) n_iter: usize,
    pub(super) converged: bool,
}

impl Fields for Classifier {
    fn are_consistent(&self) -> bool {
        let (count, rows) = (self.classes.len(), self.coef.nrows());
        (if count == 2 { rows == 1 } else { rows == count && count > 2 })
            && self.intercept.len() == rows
            && !self.coef.is_empty()
            && self.classes.iter().is_sorted_by(|a, b| a < b)
            && all_finite(self.coef.iter().chain(&self.intercept))
    }
}

impl LogisticModel {
    /// The labels, rising.
    pub fn classes(&self) -> &[i64] {
        &self.0.classes
    }

    /// A row for each class, or one for the second of two.
    pub fn coef(&self) -> &Array2<f64> {
        &self.0.coef
    }

    /// One for each row of [`coef`](Self::coef).
    pub fn intercept(&self) -> &Array1<f64> {
        &self.0.intercept
    }

    /// The iterations that were run.
    pub fn n_iter(&self) -> usize {
        self.0.n_iter
    }

    /// False only with [`allow_unconverged`](super::LogisticRegression::allow_unconverged).
    pub fn converged(&self) -> bool {
        self.0.converged
    }

    /// The logits: a column for each class, or a line for the second of two.
    #[track_caller]
    pub fn decision_function(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        self.of_logits(x.into(), Origin::here("decision_function"), |logits, _| logits).cast()
    }

    /// The probabilities, with a column for each of the [`classes`](Self::classes).
    #[track_caller]
    pub fn predict_proba(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        let proba = |logits: DynArray, classes: &[i64]| {
            if classes.len() == 2 {
                return ((logits.insert_axis(1) * DynArray::from([1.0, -1.0])).exp() + 1.0).recip();
            }
            let odds = (&logits - logits.max_axis(keepdims(1))).exp();
            &odds / odds.sum_axis(keepdims(1))
        };
        self.of_logits(x.into(), Origin::here("predict_proba"), proba).cast()
    }

    /// The likeliest label of each row.
    #[track_caller]
    pub fn predict(&self, x: impl Into<DynArray>) -> LazyArray<i64> {
        let likeliest = |logits: DynArray, classes: &[i64]| {
            let places = if classes.len() == 2 { logits.greater(0) } else { logits.argmax_axis(1) };
            let classes = classes.to_vec();
            places.cast::<i64>().mapv(move |place| classes[place as usize]).into()
        };
        self.of_logits(x.into(), Origin::here("predict"), likeliest).cast()
    }

    /// The accuracy of the predictions.
    #[track_caller]
    pub fn score(&self, x: impl Into<DynArray>, y: impl Into<DynArray>) -> Scalar<f64> {
        accuracy_score(y, self.predict(x))
    }

    fn of_logits(
        &self,
        x: DynArray,
        at: Origin,
        finish: fn(DynArray, &[i64]) -> DynArray,
    ) -> DynArray {
        let Classifier { classes, coef, intercept, .. } = &self.0;
        let weights =
            if classes.len() == 2 { lazy(coef).slice(s![0, ..]) } else { lazy(&coef.t()) };
        let (classes, intercept) = (classes.clone(), lazy(intercept));
        per_row(x, coef.ncols(), at, move |x| {
            Ok(finish(finite(&(x.matmul(&weights) + &intercept), "x", at)?, &classes))
        })
    }
}
