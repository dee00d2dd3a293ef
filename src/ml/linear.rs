//! Least squares, plain or with a squared penalty. Neither forms `xᵀx`, so neither squares the
//! condition number.

mod solve;

use ndarray::{Array1, ArrayD, Axis};
use serde::{Deserialize, Serialize};

use super::fitting::{
    Fields, all_finite, check_not_negative, consistent, fit, invalid, setters, supervised,
};
use super::inputs::{Samples, check_rows, finite, lazy, mismatch, per_row};
use super::r2_score;
use crate::array::{DynArray, LazyArray, Scalar};
use crate::types::{DType, Origin, Result, Tuple};

/// The settings of ordinary least squares.
///
/// ```
/// use ndtile::ml::LinearRegression;
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<f64>::random([1000, 2], 1);
/// let model = LinearRegression::new().fit(&x, x.slice(s![.., 1]) * 3.0 + 5.0)?;
/// assert!((model.coef()[1] - 3.0).abs() < 1e-12 && (model.intercept()[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LinearRegression {
    fit_intercept: bool,
}

/// The settings of least squares with a penalty on the squared coefficients.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ridge {
    alpha: f64,
    fit_intercept: bool,
}

/// What [`LinearRegression`] or [`Ridge`] found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LinearModel(#[serde(deserialize_with = "consistent")] Coefficients);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Coefficients {
    coef: ArrayD<f64>,
    intercept: Array1<f64>,
    rank: usize,
}

impl Fields for Coefficients {
    fn are_consistent(&self) -> bool {
        let targets = match *self.coef.shape() {
            [_] => 1,
            [targets, _] => targets,
            _ => return false,
        };
        self.intercept.len() == targets
            && !self.coef.is_empty()
            && all_finite(self.coef.iter().chain(&self.intercept))
    }
}

impl Default for LinearRegression {
    fn default() -> Self {
        Self { fit_intercept: true }
    }
}

impl Default for Ridge {
    fn default() -> Self {
        Self::new(1.0)
    }
}

fit! {
    /// `y` is a line, or has a column for each target. A tall `x` is read once. Collinear features
    /// give the shortest of the best coefficients, and a lower [`rank`](LinearModel::rank).
    LinearRegression(x, y) -> LinearModel
}

fit! {
    /// `y` is a line, or has a column for each target. A tall `x` is read once.
    Ridge(x, y) -> LinearModel
}

supervised!(LinearRegression, Ridge -> LinearModel, is_classifier: false);

impl LinearRegression {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Whether there is an intercept. By default there is.
        fit_intercept: bool,
    }

    fn fitted(&self, x: &DynArray, y: &DynArray, at: Origin) -> Result<LinearModel> {
        Ridge::new(0.0).fit_intercept(self.fit_intercept).fitted(x, y, at)
    }
}

impl Ridge {
    /// Minimises the sum of the squared errors, plus `alpha` times that of the squared coefficients.
    pub fn new(alpha: f64) -> Self {
        Self { alpha, fit_intercept: true }
    }

    setters! {
        /// Whether there is an intercept, which is not penalised. By default there is.
        fit_intercept: bool,
    }

    fn fitted(&self, x: &DynArray, y: &DynArray, at: Origin) -> Result<LinearModel> {
        check_not_negative("alpha", self.alpha)?;
        let samples = Samples::new(x, at)?;
        check_rows(y, samples.len)?;
        let targets = match y.shape()? {
            [_] => finite(y, "y", at)?.insert_axis(1),
            [_, count] if *count > 0 => finite(y, "y", at)?,
            shape => {
                return Err(mismatch(format!(
                    "y must be a line or a matrix, not shape {}",
                    Tuple(shape)
                )));
            }
        };
        let rounding = if x.dtype()? == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let problem =
            solve::Problem { alpha: self.alpha, is_centred: self.fit_intercept, rounding };
        let (coef, intercept, rank) = problem.solved(samples, &targets)?;
        if !all_finite(coef.iter().chain(&intercept)) {
            return Err(invalid("the coefficients overflow"));
        }
        let coef = coef.t().as_standard_layout().into_owned().into_dyn();
        let coef = if y.ndim()? == 1 { coef.remove_axis(Axis(0)) } else { coef };
        Ok(LinearModel(Coefficients { coef, intercept, rank }))
    }
}

impl LinearModel {
    /// One for each feature. If `y` was a matrix, there is a row of them for each target.
    pub fn coef(&self) -> &ArrayD<f64> {
        &self.0.coef
    }

    /// One for each target.
    pub fn intercept(&self) -> &Array1<f64> {
        &self.0.intercept
    }

    /// How many directions of the coefficients the fit determines. It is less than the number of
    /// features if they are collinear or the samples too few, and no penalty makes up for that.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The predictions, with as many axes as `y` had.
    #[track_caller]
    pub fn predict(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        let (weights, intercept) = (self.0.coef.t(), lazy(&self.0.intercept));
        let (features, weights) = (weights.len_of(Axis(0)), lazy(&weights));
        per_row(x.into(), features, Origin::here("predict"), move |x| {
            Ok(x.matmul(&weights) + &intercept)
        })
        .cast()
    }

    /// The R² of the predictions.
    #[track_caller]
    pub fn score(&self, x: impl Into<DynArray>, y: impl Into<DynArray>) -> Scalar<f64> {
        r2_score(y, self.predict(x))
    }
}
