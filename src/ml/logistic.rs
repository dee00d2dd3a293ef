//! Logistic regression with a squared penalty, for two classes or many.

mod model;
mod objective;
mod solver;

use self::model::Classifier;
pub use self::model::LogisticModel;
use self::objective::Objective;
use super::fitting::{check_not_negative, fit, invalid, setters, supervised, unconverged};
use super::inputs::{Samples, check_rows, labels, rereadable};
use crate::array::DynArray;
use crate::types::{Origin, Result};

/// The settings of a [`LogisticModel`].
///
/// ```
/// use ndtile::ml::LogisticRegression;
/// use ndtile::prelude::*;
///
/// let x = LazyArray::from_ndarray(ndarray::array![[0.0], [1.0], [4.0], [5.0]]);
/// let model = LogisticRegression::new().fit(&x, [-7, -7, 20, 20])?;
/// assert_eq!(model.predict(&x).compute()?.as_slice(), Some(&[-7, -7, 20, 20][..]));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LogisticRegression {
    c: f64,
    fit_intercept: bool,
    max_iter: usize,
    tol: f64,
    allow_unconverged: bool,
}

impl Default for LogisticRegression {
    fn default() -> Self {
        Self { c: 1.0, fit_intercept: true, max_iter: 100, tol: 1e-4, allow_unconverged: false }
    }
}

fit! {
    /// `y` has a whole number for each row, and at least two distinct ones. `x` is read once for its
    /// scale, and about once an iteration.
    LogisticRegression(x, y) -> LogisticModel
}

supervised!(LogisticRegression -> LogisticModel, is_classifier: true);

impl LogisticRegression {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The inverse of the penalty's strength, or infinity for none. The default is 1.
        c: f64,
        /// Whether there is an intercept, which is not penalised. By default there is.
        fit_intercept: bool,
        /// The most iterations. The default is 100.
        max_iter: usize,
        /// Newton's method has converged when its step would gain at most this, squared, of the loss.
        /// L-BFGS has when no part of the gradient, for standardised features, is larger. The default
        /// is 1e-4.
        tol: f64,
        /// Whether a fit that has not converged gives its model. By default it is an error.
        allow_unconverged: bool,
    }

    fn fitted(&self, x: &DynArray, y: &DynArray, at: Origin) -> Result<LogisticModel> {
        check_not_negative("tol", self.tol)?;
        if !(self.c > 0.0 && self.c.recip().is_finite()) {
            return Err(invalid(format!("c must be positive, but is {}", self.c)));
        }
        let samples = Samples::new(x, at)?;
        check_rows(y, samples.len)?;
        let y = labels(y, at)?;
        let objective =
            Objective::new(samples.rereadable()?, rereadable(&y)?, self.c, self.fit_intercept)?;
        let (weights, n_iter, converged) = solver::minimise(&objective, self.max_iter, self.tol)?;
        if !converged && !self.allow_unconverged {
            return Err(unconverged(n_iter, "raise max_iter or tol, lower c"));
        }
        let (coef, intercept) = objective.unscaled(weights)?;
        let classes = objective.classes().to_vec();
        Ok(LogisticModel(Classifier { classes, coef, intercept, n_iter, converged }))
    }
}
