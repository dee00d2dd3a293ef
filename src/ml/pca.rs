//! Principal components, from the singular vectors of the centred samples.

mod model;

use ndarray::{Array1, Array2, s};

use self::model::Components;
pub use self::model::PcaModel;
use super::centred::centred_triangle;
use super::fitting::{fit, holding, invalid, setters};
use super::inputs::{Samples, lazy, not_finite, ranked};
use crate::array::DynArray;
use crate::compute::Compute;
use crate::linalg::RandomizedSvd;
use crate::types::{ErrorKind, Origin, Result};

/// Up to this many on the shorter side, the exact method costs little more than the random one.
const MOST_EXACT: usize = 1000;

/// How [`Pca`] decomposes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SvdSolver {
    /// Exactly if the shorter side is at most 1000 and its square fits in memory, or if 80% of the
    /// components are wanted. Otherwise at random.
    #[default]
    Auto,
    /// Exactly. The shorter side, squared, must fit in memory.
    Full,
    /// From a random sketch, for samples that are large both ways.
    Randomized,
}

/// The settings of a [`PcaModel`]. By default it keeps every component.
///
/// ```
/// use ndtile::ml::Pca;
/// use ndtile::prelude::*;
///
/// let x = LazyArray::from_ndarray(ndarray::array![[0.0_f64, 0.0], [3.0, 4.0], [6.0, 8.0]]);
/// let model = Pca::new(1).fit(&x)?;
/// assert!((model.explained_variance()[0] - 25.0).abs() < 1e-12);
/// assert!((model.transform(&x).compute()?[[2, 0]] - 5.0).abs() < 1e-12);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pca {
    n_components: Option<usize>,
    whiten: bool,
    svd_solver: SvdSolver,
    iterated_power: Option<usize>,
    n_oversamples: usize,
    random_state: u64,
}

impl Default for Pca {
    fn default() -> Self {
        Self {
            n_components: None,
            whiten: false,
            svd_solver: SvdSolver::Auto,
            iterated_power: None,
            n_oversamples: 10,
            random_state: 0,
        }
    }
}

fit! {
    /// The exact method reads a tall `x` once.
    Pca(x) -> PcaModel
}

/// Centred samples, decomposed.
struct Decomposition {
    mean: Array1<f64>,
    values: Array1<f64>,
    vt: Array2<f64>,
    /// The sum of all their squares.
    total: f64,
}

impl Pca {
    /// The default settings, for so many components.
    pub fn new(n_components: usize) -> Self {
        Self { n_components: Some(n_components), ..Self::default() }
    }

    setters! {
        /// Whether `transform` scales each component to variance 1. By default it does not.
        whiten: bool,
        /// The method.
        svd_solver: SvdSolver,
        /// The columns of a sketch beyond the components. The default is 10.
        n_oversamples: usize,
        /// The seed of a sketch. The default is 0.
        random_state: u64,
    }

    /// The power iterations of a sketch, each of two reads. The default is 7 for fewer components than
    /// a tenth of the shorter side, and otherwise 4.
    pub fn iterated_power(mut self, iterations: usize) -> Self {
        self.iterated_power = Some(iterations);
        self
    }

    fn fitted(&self, x: &DynArray, at: Origin) -> Result<PcaModel> {
        let samples = Samples::new(x, at)?;
        let (len, side) = (samples.len, samples.len.min(samples.features));
        let count = self.n_components.unwrap_or(side);
        if len < 2 {
            return Err(invalid("a variance needs at least two samples"));
        }
        if !(1..=side).contains(&count) {
            return Err(invalid(format!("n_components must be from 1 to {side}, not {count}")));
        }
        let may_sketch = self.svd_solver == SvdSolver::Auto && count < side - side / 5;
        let is_random = self.svd_solver == SvdSolver::Randomized || may_sketch && side > MOST_EXACT;
        let Decomposition { mean, values, mut vt, total } =
            match (!is_random).then(|| exact(&samples, count)) {
                Some(Err(error)) if may_sketch && error.kind() == ErrorKind::Memory => {
                    self.sketched(samples, count)
                }
                Some(outcome) => outcome,
                None => self.sketched(samples, count),
            }?;
        if !total.is_finite() {
            return Err(not_finite("x"));
        }
        if total == 0.0 {
            return Err(invalid("all samples are equal, so there are no components"));
        }
        for mut row in vt.rows_mut() {
            row *= row
                .fold(0.0, |most: f64, &it| if it.abs() > most.abs() { it } else { most })
                .signum();
        }
        let (squares, freedom) = (values.pow2(), (len - 1) as f64);
        Ok(PcaModel(Components {
            components: vt,
            mean,
            explained_variance: &squares / freedom,
            explained_variance_ratio: &squares / total,
            noise_variance: match side - count {
                0 => 0.0,
                rest => (total - squares.sum()).max(0.0) / freedom / rest as f64,
            },
            singular_values: values,
            whiten: self.whiten,
        }))
    }

    fn sketched(&self, samples: Samples, count: usize) -> Result<Decomposition> {
        let is_few = 10 * count < samples.len.min(samples.features);
        let settings = RandomizedSvd::new(count)
            .oversamples(self.n_oversamples)
            .power_iterations(self.iterated_power.unwrap_or(if is_few { 7 } else { 4 }))
            .seed(self.random_state);
        after_centring(&samples.rereadable()?, count, |x| x.svd_randomized(settings))
    }
}

fn exact(samples: &Samples, count: usize) -> Result<Decomposition> {
    if samples.len <= samples.features {
        return after_centring(samples, count, DynArray::svd);
    }
    // The triangle, its lazy copy and its squares.
    let _held = holding(3, [samples.features; 2])?;
    let (triangle, mean) = centred_triangle(&[("x", &samples.x)], samples.at)?;
    leading(lazy(&triangle).svd(), count, mean, triangle.pow2().sum())
}

/// Reads the samples for their means first.
fn after_centring(
    samples: &Samples,
    count: usize,
    decompose: impl Fn(&DynArray) -> (DynArray, DynArray, DynArray),
) -> Result<Decomposition> {
    // The moments, and a lazy copy of the means.
    let _held = holding(3, [1, samples.features])?;
    let (mean, variance) = samples.moments()?;
    let factors = decompose(&(&samples.x - lazy(&mean)));
    leading(factors, count, mean, variance.sum() * samples.len as f64)
}

fn leading(
    (_, values, vt): (DynArray, DynArray, DynArray),
    count: usize,
    mean: Array1<f64>,
    total: f64,
) -> Result<Decomposition> {
    let (values, vt) =
        (values.slice(s![..count]).cast::<f64>(), vt.slice(s![..count, ..]).cast::<f64>())
            .compute()?;
    Ok(Decomposition { mean, values: ranked(values)?, vt: ranked(vt)?, total })
}
