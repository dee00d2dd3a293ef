//! Fitted components, and the lazy arrays that follow from them.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::array::{DynArray, LazyArray};
use crate::ml::fitting::{Fields, all_finite, consistent};
use crate::ml::inputs::{lazy, per_row};
use crate::types::Origin;

/// The components that [`Pca`](super::Pca) found, by falling variance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PcaModel(#[serde(deserialize_with = "consistent")] pub(super) Components);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Components {
    pub(super) components: Array2<f64>,
    pub(super) mean: Array1<f64>,
    pub(super) explained_variance: Array1<f64>,
    pub(super) explained_variance_ratio: Array1<f64>,
    pub(super) singular_values: Array1<f64>,
    pub(super) noise_variance: f64,
    pub(super) whiten: bool,
}

impl Fields for Components {
    fn are_consistent(&self) -> bool {
        let (count, features) = self.components.dim();
        let lines =
            [&self.explained_variance, &self.explained_variance_ratio, &self.singular_values];
        lines.iter().all(|line| {
            line.len() == count && line.iter().all(|it| (0.0..f64::INFINITY).contains(it))
        }) && (1..=features).contains(&count)
            && self.mean.len() == features
            && all_finite(self.components.iter().chain(&self.mean))
    }
}

impl PcaModel {
    /// A unit vector in each row, whose largest element is positive.
    pub fn components(&self) -> &Array2<f64> {
        &self.0.components
    }

    /// The mean of each feature.
    pub fn mean(&self) -> &Array1<f64> {
        &self.0.mean
    }

    /// The variance along each component, with `ddof` 1.
    pub fn explained_variance(&self) -> &Array1<f64> {
        &self.0.explained_variance
    }

    /// Each component's share of the whole variance.
    pub fn explained_variance_ratio(&self) -> &Array1<f64> {
        &self.0.explained_variance_ratio
    }

    /// Those of the centred samples.
    pub fn singular_values(&self) -> &Array1<f64> {
        &self.0.singular_values
    }

    /// The mean variance of the components that were left out.
    pub fn noise_variance(&self) -> f64 {
        self.0.noise_variance
    }

    /// The coordinates of each row along the components.
    #[track_caller]
    pub fn transform(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        let (mean, weights) =
            (lazy(&self.0.mean), lazy(&(&self.0.components.t() / &self.scales())));
        let at = Origin::here("transform");
        per_row(x.into(), self.0.mean.len(), at, move |x| Ok((x - &mean).matmul(&weights))).cast()
    }

    /// The samples that have these coordinates, and nothing along the other directions.
    #[track_caller]
    pub fn inverse_transform(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        let (mean, weights) =
            (lazy(&self.0.mean), lazy(&(&self.0.components.t() * &self.scales()).t()));
        let (count, at) = (self.0.components.nrows(), Origin::here("inverse_transform"));
        per_row(x.into(), count, at, move |x| Ok(x.matmul(&weights) + &mean)).cast()
    }

    /// What each coordinate is divided by. It is never 0, even for a component without variance.
    fn scales(&self) -> Array1<f64> {
        let least = (self.0.explained_variance[0].sqrt() * f64::EPSILON).max(f64::MIN_POSITIVE);
        self.0.explained_variance.mapv(|it| if self.0.whiten { it.sqrt().max(least) } else { 1.0 })
    }
}
