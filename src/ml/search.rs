//! Cross-validation, and the search for the best of several settings.
//!
//! Each fit and its score are one delayed call. Small fits run side by side, each within a fixed share
//! of the limit, and large ones in turn. So no plan depends on the threads, or on what another fit holds.

use std::sync::{Arc, Mutex};

use ndarray::{Array1, Array2, Axis};

use super::fitting::{invalid, setters};
use super::inputs::{mismatch, rereadable};
use super::split::{KFold, Split};
use crate::array::DynArray;
use crate::compute::{Compute, Runtime};
use crate::delayed::{Delayed, failure};
use crate::journal;
use crate::schedule::Workers;
use crate::schedule::calls::Effort;
use crate::types::{CallResult, ErrorKind, Origin, Result, lock, volume};

/// A share holds the samples and targets this many times, so that it is enough for an exact PCA.
const SHARE_TO_DATA: usize = 32;
/// Enough for the largest logistic fit that takes Newton's method.
const LEAST_SHARE_BYTES: usize = 32 << 20;

/// Settings that can be fitted to samples and their targets. Implement it for an estimator or a
/// pipeline of your own to search over it. Whatever it computes runs on the search's runtime.
pub trait Estimator: Send + Sync + 'static {
    /// What fitting gives.
    type Model: Score;

    /// Whether the targets are class labels, by which a search's default folds are stratified.
    const IS_CLASSIFIER: bool = false;

    /// Fits a model.
    fn fit(&self, x: &DynArray, y: &DynArray) -> CallResult<Self::Model>;
}

/// A model that can be judged.
pub trait Score {
    /// How well it predicts `y` from `x`. Higher is better.
    fn score(&self, x: &DynArray, y: &DynArray) -> CallResult<f64>;
}

type Scoring<M> = dyn Fn(&M, &DynArray, &DynArray) -> CallResult<f64> + Send + Sync;

/// Cross-validates each of some candidates, and fits the best one to all the samples.
///
/// ```
/// use ndtile::ml::{GridSearch, Ridge};
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<f64>::random([60, 2], 1);
/// let found = GridSearch::new([100.0, 1e-3, 1.0].map(Ridge::new)).fit(&x, x.sum_axis(1))?;
/// assert_eq!(found.best_index, 1);
/// assert!(found.best_model.score(&x, x.sum_axis(1)).compute()? > 0.999);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[must_use]
pub struct GridSearch<E: Estimator> {
    candidates: Arc<[E]>,
    cv: KFold,
    scoring: Arc<Scoring<E::Model>>,
}

/// What a [`GridSearch`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchResult<M> {
    /// A row for each candidate, and a column for each fold.
    pub test_scores: Array2<f64>,
    /// The mean of each row of those.
    pub mean_test_score: Array1<f64>,
    /// The first candidate with the highest mean.
    pub best_index: usize,
    /// Its mean score.
    pub best_score: f64,
    /// Its model, fitted to all the samples.
    pub best_model: M,
}

/// The score of `estimator` on each fold, when it is fitted to the others.
#[track_caller]
pub fn cross_val_score<E: Estimator>(
    estimator: E,
    x: impl Into<DynArray>,
    y: impl Into<DynArray>,
    cv: KFold,
) -> Result<Array1<f64>> {
    let scores = GridSearch::new([estimator]).cv(cv).scores(x, y)?;
    Ok(scores.index_axis_move(Axis(0), 0))
}

impl<E: Estimator> GridSearch<E> {
    /// A search over `candidates`, with the model's own [`Score`] and five folds, which for a
    /// classifier are [stratified](KFold::stratify).
    pub fn new(candidates: impl IntoIterator<Item = E>) -> Self {
        let scoring = Arc::new(|model: &E::Model, x: &DynArray, y: &DynArray| model.score(x, y));
        let cv = KFold::default().stratify(E::IS_CLASSIFIER);
        Self { candidates: candidates.into_iter().collect(), cv, scoring }
    }

    setters! {
        /// The folds.
        cv: KFold,
    }

    /// Judges a model on a test set by `scoring`. Higher is better.
    pub fn scoring(
        mut self,
        scoring: impl Fn(&E::Model, &DynArray, &DynArray) -> CallResult<f64> + Send + Sync + 'static,
    ) -> Self {
        self.scoring = Arc::new(scoring);
        self
    }

    /// Runs the search. A fit that fails, or a score that is NaN, fails it.
    #[track_caller]
    pub fn fit(
        &self,
        x: impl Into<DynArray>,
        y: impl Into<DynArray>,
    ) -> Result<SearchResult<E::Model>> {
        self.fit_on(x, y, &Runtime::current()?)
    }

    /// [`fit`](Self::fit) on `runtime`.
    #[track_caller]
    pub fn fit_on(
        &self,
        x: impl Into<DynArray>,
        y: impl Into<DynArray>,
        runtime: &Runtime,
    ) -> Result<SearchResult<E::Model>> {
        let at = Origin::here("GridSearch::fit");
        runtime.as_current(|| {
            let (x, y) = (rereadable(&x.into())?, rereadable(&y.into())?);
            let test_scores = self.scored(&x, &y, at)?;
            let mean_test_score = test_scores.sum_axis(Axis(1)) / test_scores.ncols() as f64;
            let better =
                |best, it| if mean_test_score[it] > mean_test_score[best] { it } else { best };
            let best_index: usize = (0..mean_test_score.len()).fold(0, better);
            let best_model =
                self.candidates[best_index].fit(&x, &y).map_err(|it| failure(&*it).at(at))?;
            let best_score = mean_test_score[best_index];
            Ok(SearchResult { test_scores, mean_test_score, best_index, best_score, best_model })
        })
    }

    /// The score of each candidate on each fold, without the last fit.
    #[track_caller]
    pub fn scores(&self, x: impl Into<DynArray>, y: impl Into<DynArray>) -> Result<Array2<f64>> {
        self.scores_on(x, y, &Runtime::current()?)
    }

    /// [`scores`](Self::scores) on `runtime`.
    #[track_caller]
    pub fn scores_on(
        &self,
        x: impl Into<DynArray>,
        y: impl Into<DynArray>,
        runtime: &Runtime,
    ) -> Result<Array2<f64>> {
        let at = Origin::here("GridSearch::scores");
        runtime.as_current(|| self.scored(&rereadable(&x.into())?, &rereadable(&y.into())?, at))
    }

    fn scored(&self, x: &DynArray, y: &DynArray, at: Origin) -> Result<Array2<f64>> {
        if self.candidates.is_empty() {
            return Err(invalid("there are no candidates").at(at));
        }
        let splits: Arc<[Split]> = self.cv.splits(x, y, at)?.into();
        let shape = (self.candidates.len(), splits.len());
        let (runtime, turn) = (Runtime::current()?, Arc::new(Mutex::new(())));
        let call = |index: usize, share: Option<usize>| {
            let (candidates, scoring, splits) =
                (self.candidates.clone(), self.scoring.clone(), splits.clone());
            let (candidate, fold) = (index / shape.1, index % shape.1);
            let own = share.map_or_else(|| runtime.clone(), |bytes| runtime.share(bytes));
            let turn = share.is_none().then(|| turn.clone());
            let effort = if turn.is_some() { Effort::Waits } else { Effort::Computes };
            Delayed::blaming(Origin { operation: "fit and score", ..at }, effort, move || {
                let _turn = turn.as_deref().map(lock);
                let Split { x_train, x_test, y_train, y_test } = &splits[fold];
                let score =
                    || scoring(&candidates[candidate].fit(x_train, y_train)?, x_test, y_test);
                let error = match own.as_current(score) {
                    Ok(score) if !score.is_nan() => return Ok(Some(score)),
                    Ok(_) => invalid("the score is NaN"),
                    Err(error) => failure(&*error),
                };
                match error.kind() == ErrorKind::Memory && share.is_some() {
                    true => Ok(None),
                    false => {
                        Err(error.noting(format!("that was candidate {candidate} on fold {fold}")))
                    }
                }
            })
            .portable()
        };
        let mut scores = vec![None; shape.0 * shape.1];
        let elements = volume(x.shape()?).saturating_add(volume(y.shape()?));
        let share =
            elements.saturating_mul(SHARE_TO_DATA * size_of::<f64>()).max(LEAST_SHARE_BYTES);
        // The other half is for a fit that computes on the search's runtime by name.
        let abreast = (runtime.budget().unpinned() / 2 / share).min(scores.len());
        if abreast > 1
            && let Ok(_shares) = runtime.set_aside(abreast * share, "the search")
        {
            for (first, wave) in (0..).step_by(abreast).zip(scores.chunks_mut(abreast)) {
                let calls = (first..first + wave.len()).map(|index| call(index, Some(share)));
                wave.copy_from_slice(&Vec::from_iter(calls).compute()?);
            }
        }
        let rest = Vec::from_iter((0..scores.len()).filter(|&index| scores[index].is_none()));
        // A job deals them to its workers, where they take turns.
        for batch in rest.chunks(if journal::role().is_some() { usize::MAX } else { 1 }) {
            let found = Vec::from_iter(batch.iter().map(|&index| call(index, None))).compute()?;
            batch.iter().zip(found).for_each(|(&index, score)| scores[index] = score);
        }
        let scores = scores.into_iter().flatten().collect();
        Array2::from_shape_vec(shape, scores).map_err(mismatch)
    }
}
