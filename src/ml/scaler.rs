//! Scales each feature to mean 0 and variance 1.

use ndarray::{Array1, Zip};
use serde::{Deserialize, Serialize};

use super::fitting::{Fields, all_finite, consistent, fit, holding, setters};
use super::inputs::{Samples, check_features, checked, lazy};
use crate::array::{DynArray, LazyArray};
use crate::types::{DType, Origin, Result};

/// The settings of a [`StandardScalerModel`].
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::from_ndarray(ndarray::array![[1.0, 10.0], [3.0, 30.0]]);
/// let scaler = ndtile::ml::StandardScaler::new().fit(&x)?;
/// let scaled = scaler.transform(&x).compute()?;
/// assert_eq!(scaled, ndarray::array![[-1.0, -1.0], [1.0, 1.0]].into_dyn());
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StandardScaler {
    with_mean: bool,
    with_std: bool,
}

/// The mean and the scale of each feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StandardScalerModel(#[serde(deserialize_with = "consistent")] Scaling);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Scaling {
    mean: Array1<f64>,
    var: Array1<f64>,
    scale: Array1<f64>,
    with_mean: bool,
}

impl Fields for Scaling {
    fn are_consistent(&self) -> bool {
        [&self.mean, &self.var, &self.scale]
            .iter()
            .all(|it| it.len() == self.mean.len() && all_finite(*it))
            && self.scale.iter().all(|&scale| scale > 0.0)
    }
}

impl Default for StandardScaler {
    fn default() -> Self {
        Self { with_mean: true, with_std: true }
    }
}

fit! {
    /// Reads `x` once.
    StandardScaler(x) -> StandardScalerModel
}

impl StandardScaler {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Whether to subtract the mean. The default is to.
        with_mean: bool,
        /// Whether to divide by the standard deviation. The default is to.
        with_std: bool,
    }

    fn fitted(&self, x: &DynArray, at: Origin) -> Result<StandardScalerModel> {
        let samples = Samples::new(x, at)?;
        let _scales = holding(1, [1, samples.features])?;
        let (mean, var) = samples.moments()?;
        let scale = Zip::from(&mean).and(&var).map_collect(|&mean, &var| {
            if self.with_std && varies(mean, var) { var.sqrt() } else { 1.0 }
        });
        Ok(StandardScalerModel(Scaling { mean, var, scale, with_mean: self.with_mean }))
    }
}

/// Whether a feature varies by more than the rounding of its mean.
fn varies(mean: f64, variance: f64) -> bool {
    /// In units of the mean's last place.
    const ROUNDING: f64 = 16.0;
    variance.sqrt() > ROUNDING * f64::EPSILON * mean.abs()
}

impl StandardScalerModel {
    /// The mean of each feature.
    pub fn mean(&self) -> &Array1<f64> {
        &self.0.mean
    }

    /// The variance of each feature, with `ddof` 0.
    pub fn var(&self) -> &Array1<f64> {
        &self.0.var
    }

    /// What each feature is divided by. It is 1 for a constant one.
    pub fn scale(&self) -> &Array1<f64> {
        &self.0.scale
    }

    /// `(x - mean) / scale`.
    #[track_caller]
    pub fn transform(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        self.map(x.into(), Origin::here("transform"), |x, mean, scale| (x - mean) / scale)
    }

    /// `x * scale + mean`.
    #[track_caller]
    pub fn inverse_transform(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        self.map(x.into(), Origin::here("inverse_transform"), |x, mean, scale| x * scale + mean)
    }

    fn map(
        &self,
        x: DynArray,
        at: Origin,
        formula: fn(DynArray, &DynArray, &DynArray) -> DynArray,
    ) -> LazyArray<f64> {
        let mean = if self.0.with_mean { lazy(&self.0.mean) } else { 0.0.into() };
        let (scale, features) = (lazy(&self.0.scale), self.0.scale.len());
        let mapped = checked([&x], at, move |[x]| {
            check_features(x, features)?;
            x.dtype()?.real_only(at)?;
            Ok(formula(x.astype(DType::F64), &mean, &scale))
        });
        mapped.cast()
    }
}
