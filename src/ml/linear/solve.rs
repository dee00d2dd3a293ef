//! Solves for the coefficients: from one triangle if the samples are tall, and from their singular
//! vectors if they are wide.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::array::DynArray;
use crate::compute::Compute;
use crate::linalg::triangle;
use crate::ml::centred::centred_triangle;
use crate::ml::fitting::holding;
use crate::ml::inputs::{Samples, computed, lazy, ranked};
use crate::types::Result;

/// The error of a factorisation, relative to the norm of a column.
const FACTORING_ERROR: f64 = 32.0 * f64::EPSILON;

pub(super) struct Problem {
    pub(super) alpha: f64,
    pub(super) is_centred: bool,
    /// The relative spacing of the values that the samples were stored as.
    pub(super) rounding: f64,
}

/// The coefficients with a column for each target, the intercepts, and the rank.
type Solution = (Array2<f64>, Array1<f64>, usize);

impl Problem {
    pub(super) fn solved(&self, samples: Samples, y: &DynArray) -> Result<Solution> {
        if samples.len > samples.features {
            self.tall(&samples, y)
        } else {
            self.wide(samples.rereadable()?, y)
        }
    }

    fn tall(&self, samples: &Samples, y: &DynArray) -> Result<Solution> {
        let (x, features) = (&samples.x, samples.features);
        // The triangle, and then at most its two sets of singular vectors and two copies of one.
        let width = features + y.shape()?[1];
        let _held = holding(5, [samples.len.min(width), width])?;
        let (whole, means): (Array2<f64>, _) = match self.is_centred {
            true => centred_triangle(&[("x", x), ("y", y)], samples.at)?,
            false => (computed(&triangle(&[x, y], samples.at)?)?, Array1::zeros(width)),
        };
        let (mut system, (x_mean, y_mean)) =
            (whole.slice_move(s![..features, ..]), means.view().split_at(Axis(0), features));
        // What rounding has done to a column is in proportion to its norm before it was centred.
        let errors = Array1::from_shape_fn(features, |feature| {
            let norm = system.column(feature).fold(0.0, |norm: f64, &it| norm.hypot(it));
            let stored = norm.hypot(x_mean[feature] * (samples.len as f64).sqrt());
            match self.alpha > 0.0 {
                true => FACTORING_ERROR * norm.hypot(self.alpha.sqrt()),
                false => FACTORING_ERROR * norm + self.rounding * stored,
            }
        });
        if self.alpha > 0.0 {
            let mut stacked = Array2::zeros((2 * features, system.ncols()));
            stacked.slice_mut(s![..features, ..]).assign(&system);
            stacked.slice_mut(s![features.., ..]).diag_mut().fill(self.alpha.sqrt());
            system = computed::<ndarray::Ix2>(&triangle(&[&lazy(&stacked)], samples.at)?)?
                .slice_move(s![..features, ..]);
        }
        // A column of zeros takes the least error, so that no other's rounding leaks into its direction.
        let least = errors.iter().copied().filter(|it| it.is_normal()).fold(1.0, f64::min);
        let (left, right) = system.view().split_at(Axis(1), features);
        let (coef, rank) =
            shortest(left, right, &errors.mapv(|it| if it.is_normal() { it } else { least }))?;
        let intercept = &y_mean - &x_mean.dot(&coef);
        Ok((coef, intercept, rank))
    }

    fn wide(&self, samples: Samples, y: &DynArray) -> Result<Solution> {
        // Moments of the features, and copies of `y`, which is no taller than `x` is wide.
        let _held = holding(3, [1 + y.shape()?[1], samples.features])?;
        let (y, (mut x_mean, variance)): (Array2<f64>, _) = (computed(y)?, samples.moments()?);
        let [spread, offset] =
            [&variance, &x_mean.pow2()].map(|it| (it.sum() * samples.len as f64).sqrt());
        let mut y_mean = y.sum_axis(Axis(0)) / samples.len as f64;
        if !self.is_centred {
            x_mean.fill(0.0);
            y_mean.fill(0.0);
        }
        let (u, values, vt) = (&samples.x - lazy(&x_mean)).svd();
        let error = match self.alpha > 0.0 {
            true => f64::EPSILON * spread.hypot(offset),
            false => self.rounding * spread.hypot(offset),
        };
        let counts = values.greater(values.max() * FACTORING_ERROR + error);
        let gains = counts.if_else((&values + self.alpha / &values).recip(), 0.0);
        let coef = (lazy(&(&y - &y_mean).t()).matmul(u) * gains).matmul(vt);
        let (coef, rank) = (coef.cast::<f64>(), counts.cast::<bool>().sum()).compute()?;
        let coef: Array2<f64> = ranked(coef)?.reversed_axes();
        let intercept = y_mean - x_mean.dot(&coef);
        Ok((coef, intercept, if self.alpha > 0.0 { samples.features } else { rank as usize }))
    }
}

/// The shortest of the least-squares solutions of a square system, and its rank. A direction counts if
/// it stands out from the `errors` of the columns, so the units of the features do not matter.
fn shortest(
    left: ArrayView2<f64>,
    right: ArrayView2<f64>,
    errors: &Array1<f64>,
) -> Result<(Array2<f64>, usize)> {
    let (u, values, vt) = decomposed(&(&left / errors))?;
    let rank = values.iter().take_while(|&&value| value > 1.0).count();
    let along =
        u.slice(s![.., ..rank]).t().dot(&right) / values.slice(s![..rank, ndarray::NewAxis]);
    let directions = (vt / errors).reversed_axes();
    let mut solution = directions.slice(s![.., ..rank]).dot(&along);
    if (1..errors.len()).contains(&rank) {
        let free = directions.slice(s![.., rank..]);
        let free =
            &free / &free.map_axis(Axis(0), |it| it.fold(0.0, |norm: f64, &it| norm.hypot(it)));
        let basis: Array2<f64> = computed(&lazy(&free).qr().0)?;
        solution -= &basis.dot(&basis.t().dot(&solution));
    }
    Ok((solution, rank))
}

fn decomposed(matrix: &Array2<f64>) -> Result<(Array2<f64>, Array1<f64>, Array2<f64>)> {
    let (u, values, vt) = lazy(matrix).cast::<f64>().svd().compute()?;
    Ok((ranked(u)?, ranked(values)?, ranked(vt)?))
}
