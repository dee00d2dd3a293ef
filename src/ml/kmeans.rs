//! K-means by Lloyd's iterations, each of which is one read.

mod model;
mod start;

use ndarray::{Array2, Axis, s};

use self::model::Clustering;
pub use self::model::KMeansModel;
use super::fitting::{all_finite, check_not_negative, fit, holding, invalid, setters, unconverged};
use super::inputs::{Samples, computed, mismatch, not_finite};
use crate::array::DynArray;
use crate::compute::Runtime;
use crate::kernel::linalg::clusters::Clusters;
use crate::kernel::linalg::draw::Draws;
use crate::kernel::linalg::nearest::Centers;
use crate::memory::Reservation;
use crate::types::{Origin, Result, Tuple};

/// Centres that move by less than this share of the data's spread have only been rounded.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// Beside a read: the best centres, the last with their table, the next, and two for the kernel.
const CENTER_COPIES: usize = 6;

/// The settings of a [`KMeansModel`].
///
/// ```
/// use ndtile::ml::KMeans;
/// use ndtile::prelude::*;
///
/// let x = LazyArray::from_ndarray(ndarray::array![[0.0], [2.0], [10.0], [12.0]]);
/// let model = KMeans::new(2).init(ndarray::array![[0.0], [2.0]]).fit(&x)?;
/// assert_eq!(model.cluster_centers(), ndarray::array![[1.0], [11.0]]);
/// assert_eq!(model.inertia(), 4.0);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KMeans {
    n_clusters: usize,
    init: Option<Array2<f64>>,
    n_init: usize,
    max_iter: usize,
    tol: f64,
    random_state: u64,
    allow_unconverged: bool,
}

impl Default for KMeans {
    fn default() -> Self {
        Self::new(8)
    }
}

fit! {
    /// Reads `x` four times for the start, once an iteration, and once for the inertia. It is an error
    /// if there are fewer distinct samples than clusters.
    KMeans(x) -> KMeansModel
}

impl KMeans {
    /// The default settings, for so many clusters.
    pub fn new(n_clusters: usize) -> Self {
        Self {
            n_clusters,
            init: None,
            n_init: 1,
            max_iter: 300,
            tol: 1e-4,
            random_state: 0,
            allow_unconverged: false,
        }
    }

    /// Starts from these centres, one a row, rather than by k-means||.
    pub fn init(mut self, centers: Array2<f64>) -> Self {
        self.init = Some(centers);
        self
    }

    setters! {
        /// How many random starts are run, of which the one with the least inertia wins. The default is 1.
        n_init: usize,
        /// The most iterations of a start. The default is 300.
        max_iter: usize,
        /// The fit has converged when the squared moves of the centres add up to at most this share of
        /// the features' mean variance. The default is 1e-4.
        tol: f64,
        /// The seed of the start. The default is 0.
        random_state: u64,
        /// Whether a fit that has not converged gives its model. By default it is an error.
        allow_unconverged: bool,
    }

    /// The centres after one iteration from the start. From [given](Self::init) ones that takes one
    /// read, and another if a cluster is empty.
    #[track_caller]
    pub fn step(&self, x: impl Into<DynArray>) -> Result<Array2<f64>> {
        self.step_on(x, &Runtime::current()?)
    }

    /// [`step`](Self::step) on `runtime`.
    #[track_caller]
    pub fn step_on(&self, x: impl Into<DynArray>, runtime: &Runtime) -> Result<Array2<f64>> {
        let at = Origin::here("KMeans::step");
        let step = || {
            let samples = Samples::new(&x.into(), at)?;
            let (start, _held) = self.start(&samples, 0)?;
            Totals::new(&samples, start)?.next(&samples)
        };
        runtime.as_current(step).map_err(|error| error.at(at))
    }

    fn fitted(&self, x: &DynArray, at: Origin) -> Result<KMeansModel> {
        check_not_negative("tol", self.tol)?;
        if self.n_init == 0 || self.max_iter == 0 {
            return Err(invalid("n_init and max_iter must be at least 1"));
        }
        let samples = Samples::new(x, at)?.rereadable()?;
        let mut best = self.run(&samples, 0)?;
        for attempt in (1..self.n_init).take_while(|_| self.init.is_none()) {
            let other = self.run(&samples, attempt)?;
            if other.inertia < best.inertia {
                best = other;
            }
        }
        if !best.converged && !self.allow_unconverged {
            return Err(unconverged(best.n_iter, "raise max_iter or tol"));
        }
        Ok(KMeansModel(best))
    }

    /// The first centres, and the memory for iterating on them.
    fn start(&self, samples: &Samples, attempt: usize) -> Result<(Array2<f64>, Reservation)> {
        let (count, len) = (self.n_clusters, samples.len);
        if !(1..=len).contains(&count) {
            return Err(invalid(format!(
                "n_clusters must be from 1 to the {len} samples, not {count}"
            )));
        }
        let held = holding(CENTER_COPIES, [count, samples.features])?;
        let centers = match &self.init {
            None => start::scalable(samples, count, Draws::new(self.random_state).stream(attempt)),
            Some(centers) if centers.dim() != (count, samples.features) => Err(mismatch(format!(
                "init has shape {}, but there are {count} clusters and {} features",
                Tuple(centers.shape()),
                samples.features
            ))),
            Some(centers) if !all_finite(centers) => Err(not_finite("init")),
            Some(centers) => Ok(centers.clone()),
        };
        Ok((centers?, held))
    }

    fn run(&self, samples: &Samples, attempt: usize) -> Result<Clustering> {
        let (start, _held) = self.start(samples, attempt)?;
        let mut totals = Totals::new(samples, start)?;
        let (mut n_iter, mut converged) = (0, false);
        while !converged && n_iter < self.max_iter {
            let (next, was_full) = (totals.next(samples)?, totals.empty().is_empty());
            let (shift, variance) = ((&next - &totals.centers).pow2().sum(), totals.variance());
            let stands = was_full && shift <= ROUNDING * ROUNDING * variance;
            if !stands {
                totals = Totals::new(samples, next)?;
            }
            let is_close = shift <= self.tol * variance / samples.features as f64;
            converged = stands || was_full && is_close && totals.empty().is_empty();
            n_iter += 1;
        }
        let inertia = totals.inertia();
        Ok(Clustering { cluster_centers: totals.centers, inertia, n_iter, converged })
    }
}

fn prepared(centers: &Array2<f64>) -> Centers {
    Centers::new(&Vec::from_iter(centers.iter().copied()), centers.ncols())
}

/// Centres, and what one read tells of their clusters.
struct Totals {
    centers: Array2<f64>,
    /// The table of [`Clusters`].
    table: Array2<f64>,
}

impl Totals {
    fn new(samples: &Samples, centers: Array2<f64>) -> Result<Self> {
        let table = computed(&samples.parts(Clusters(prepared(&centers)), None)?.sum_axis(0))?;
        let totals = Self { centers, table };
        if totals.inertia().is_finite() { Ok(totals) } else { Err(not_finite("x")) }
    }

    fn counts(&self) -> ndarray::ArrayView1<'_, f64> {
        self.table.column(self.centers.ncols())
    }

    fn inertia(&self) -> f64 {
        self.table.column(self.centers.ncols() + 1).sum()
    }

    fn empty(&self) -> Vec<usize> {
        (0..self.centers.nrows()).filter(|&cluster| self.counts()[cluster] == 0.0).collect()
    }

    /// From each centre to the mean of its cluster.
    fn moves(&self) -> Array2<f64> {
        &self.table.slice(s![.., ..-2]) / &self.counts().mapv(|it| it.max(1.0)).insert_axis(Axis(1))
    }

    /// The sum of the features' variances: that within the clusters, and that between them.
    fn variance(&self) -> f64 {
        let (moves, shares) = (self.moves(), &self.counts() / self.counts().sum());
        let spread = |points: &Array2<f64>| shares.dot(&points.pow2()).sum();
        let means = &self.centers + &moves;
        let within = self.inertia() / self.counts().sum() - spread(&moves);
        within.max(0.0) + spread(&(&means - &shares.dot(&means)))
    }

    /// The means of the clusters, after each empty one has taken one of the farthest samples.
    fn next(&self, samples: &Samples) -> Result<Array2<f64>> {
        let (empty, features) = (self.empty(), samples.features);
        if empty.is_empty() {
            return Ok(&self.centers + self.moves());
        }
        let farthest = start::remote(samples, &self.centers, empty.len(), None)?;
        if farthest.is_empty() {
            let clusters = self.centers.nrows();
            return Err(start::too_few(clusters - empty.len(), clusters));
        }
        let mut rest = Self { centers: self.centers.clone(), table: self.table.clone() };
        for (&cluster, row) in empty.iter().zip(farthest.rows()) {
            let (from, sample) = (row[1] as usize, row.slice(s![2..]));
            rest.centers.row_mut(cluster).assign(&sample);
            rest.table
                .slice_mut(s![from, ..-2])
                .scaled_add(-1.0, &(&sample - &self.centers.row(from)));
            rest.table[[from, features]] -= 1.0;
        }
        Ok(&rest.centers + rest.moves())
    }
}
