//! Fitted centres, and the lazy arrays that follow from them.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::prepared;
use crate::array::{DynArray, LazyArray};
use crate::kernel::block::{Apply, ApplyKernel, Need};
use crate::kernel::linalg::clusters::{Assign, Distances};
use crate::ml::fitting::{Fields, all_finite, consistent};
use crate::ml::inputs::per_row;
use crate::types::{AxisSet, DType, Origin};

/// The centres that [`KMeans`](super::KMeans) found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KMeansModel(#[serde(deserialize_with = "consistent")] pub(super) Clustering);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Clustering {
    pub(super) cluster_centers: Array2<f64>,
    pub(super) inertia: f64,
    pub(super) n_iter: usize,
    pub(super) converged: bool,
}

impl Fields for Clustering {
    fn are_consistent(&self) -> bool {
        !self.cluster_centers.is_empty() && all_finite(&self.cluster_centers)
    }
}

impl KMeansModel {
    /// A row for each cluster.
    pub fn cluster_centers(&self) -> &Array2<f64> {
        &self.0.cluster_centers
    }

    /// The sum of the squared distances from the training samples to their centres.
    pub fn inertia(&self) -> f64 {
        self.0.inertia
    }

    /// The iterations that were run.
    pub fn n_iter(&self) -> usize {
        self.0.n_iter
    }

    /// False only with [`allow_unconverged`](super::KMeans::allow_unconverged).
    pub fn converged(&self) -> bool {
        self.0.converged
    }

    /// The nearest centre of each row. A row with NaN or infinity is an error.
    #[track_caller]
    pub fn predict(&self, x: impl Into<DynArray>) -> LazyArray<i64> {
        let kernel = |centers: &Array2<f64>| Assign(prepared(centers));
        self.apply(x.into(), kernel, DType::I64, None, Origin::here("predict")).cast()
    }

    /// The distance from each row to each centre.
    #[track_caller]
    pub fn transform(&self, x: impl Into<DynArray>) -> LazyArray<f64> {
        let kernel = |centers: &Array2<f64>| Distances(centers.iter().copied().collect());
        let columns = Some(self.0.cluster_centers.nrows());
        self.apply(x.into(), kernel, DType::F64, columns, Origin::here("transform")).cast()
    }

    fn apply<K: ApplyKernel + 'static>(
        &self,
        x: DynArray,
        kernel: fn(&Array2<f64>) -> K,
        dtype: DType,
        columns: Option<usize>,
        at: Origin,
    ) -> DynArray {
        let centers = self.0.cluster_centers.clone();
        per_row(x, centers.ncols(), at, move |x| {
            let apply = Apply {
                kernel: Box::new(kernel(&centers)),
                inputs: vec![vec![Need::same(0), Need::Whole]],
                whole: AxisSet::from_iter(columns.map(|_| 1)),
            };
            let shape = Vec::from_iter([x.shape()?[0]].into_iter().chain(columns));
            Ok(DynArray::from_apply(apply, &[x], dtype, &shape, at))
        })
    }
}
