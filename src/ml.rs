//! Machine learning on arrays larger than memory, with scikit-learn's names, defaults and results.
//!
//! An estimator holds settings. Its `fit` reads the data and gives a model, which is small and
//! serialises with serde. A model's `transform`, `predict` and `score` are lazy.
//!
//! ```
//! use ndtile::ml::{KMeans, StandardScaler};
//! use ndtile::prelude::*;
//!
//! let x = LazyArray::from_ndarray(ndarray::array![[0, 10], [1, 11], [8, 90], [9, 91]]);
//! let scaled = StandardScaler::new().fit(&x)?.transform(&x);
//! let labels = KMeans::new(2).fit(&scaled)?.predict(&scaled).compute()?;
//! assert!(labels[0] == labels[1] && labels[1] != labels[2] && labels[2] == labels[3]);
//! # Ok::<(), ndtile::Error>(())
//! ```
//!
//! `x` is a matrix of any real dtype, with a row for each sample. All arithmetic is in `f64`.

mod centred;
mod fitting;
mod inputs;
mod kmeans;
mod linear;
mod logistic;
mod pca;
mod scaler;
mod scores;
mod search;
mod split;

pub use kmeans::{KMeans, KMeansModel};
pub use linear::{LinearModel, LinearRegression, Ridge};
pub use logistic::{LogisticModel, LogisticRegression};
pub use pca::{Pca, PcaModel, SvdSolver};
pub use scaler::{StandardScaler, StandardScalerModel};
pub use scores::{
    Average, accuracy_score, f1_score, log_loss, mean_absolute_error, mean_squared_error,
    precision_score, r2_score, recall_score,
};
pub use search::{Estimator, GridSearch, Score, SearchResult, cross_val_score};
pub use split::{KFold, Split, train_test_split};
