//! Minimises the objective in few reads: by Newton's method, or by L-BFGS where the Hessian is too large.

use std::collections::VecDeque;

use ndarray::{Array1, Array2};

use super::objective::{Objective, Point};
use crate::compute::{Compute, Runtime};
use crate::ml::fitting::invalid;
use crate::ml::inputs::{lazy, ranked};
use crate::types::Result;

/// Past this many weights, a Hessian costs more than the reads that it saves.
const MOST_NEWTON_WEIGHTS: usize = 512;
/// The Hessians that the memory limit must hold: those of the parts under way, and a decomposition's.
const HESSIAN_COPIES: usize = 16;
/// The steps that L-BFGS remembers, as in SciPy.
const HISTORY: usize = 10;
/// A step must gain this share of what its slope promises.
const SUFFICIENT: f64 = 1e-4;
/// The relative error of a loss.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
/// The most times that a step is shortened.
const MOST_RETREATS: usize = 30;

/// The weights, the iterations, and whether they converged.
pub(super) fn minimise(
    objective: &Objective,
    max_iter: usize,
    tol: f64,
) -> Result<(Array1<f64>, usize, bool)> {
    let (count, limit) = (objective.start.len(), Runtime::current()?.memory_limit());
    let is_newton =
        count <= MOST_NEWTON_WEIGHTS && count * count * size_of::<f64>() * HESSIAN_COPIES <= limit;
    let (mut point, mut history) =
        (objective.at(objective.start.clone(), is_newton)?, History::default());
    let is_flat = |point: &Point| !is_newton && point.gradient.iter().all(|it| it.abs() <= tol);
    for iteration in 0..max_iter {
        let step = match &point.hessian {
            Some(hessian) => {
                let (step, rank) = newton_step(hessian, &point.gradient)?;
                if iteration == 0
                    && !objective.is_penalised
                    && rank + objective.symmetries() < count
                {
                    return Err(invalid("the features are collinear, so a fit needs a finite c"));
                }
                // A Hessian that has underflowed promises no gain, far from any minimum.
                if rank > 0
                    && -step.dot(&point.gradient) <= tol * tol * point.loss
                    && point.loss.is_normal()
                {
                    return Ok((point.weights + step, iteration + 1, true));
                }
                step
            }
            None if is_flat(&point) => return Ok((point.weights, iteration, true)),
            None => history.step(&point.gradient),
        };
        let Some(next) = descend(objective, &point, &step)? else {
            return Ok((point.weights, iteration, false));
        };
        history.push(&next.weights - &point.weights, &next.gradient - &point.gradient);
        point = next;
    }
    let converged = is_flat(&point);
    Ok((point.weights, max_iter, converged))
}

/// The step to the minimum of the quadratic model, and the number of directions in which that curves.
fn newton_step(hessian: &Array2<f64>, gradient: &Array1<f64>) -> Result<(Array1<f64>, usize)> {
    // A unit diagonal keeps a weight whose curvature is small from being lost beside the others.
    let scales =
        hessian.diag().mapv(|it| if it.is_normal() { it.abs().sqrt().recip() } else { 0.0 });
    let balanced =
        Array2::from_shape_fn(hessian.dim(), |(i, j)| hessian[[i, j]] * scales[i] * scales[j]);
    let (values, vectors) = lazy(&balanced).cast::<f64>().eigh().compute()?;
    let (values, vectors): (Array1<f64>, Array2<f64>) = (ranked(values)?, ranked(vectors)?);
    let least = values[values.len() - 1] * ROUNDING;
    let inverses = values.mapv(|value| if value > least { value.recip() } else { 0.0 });
    let step = -vectors.dot(&((gradient * &scales).dot(&vectors) * &inverses)) * scales;
    Ok((step, inverses.iter().filter(|&&inverse| inverse > 0.0).count()))
}

/// The first point along `step`, from its whole length down, that gains enough.
fn descend(objective: &Objective, from: &Point, step: &Array1<f64>) -> Result<Option<Point>> {
    let (slope, mut length) = (step.dot(&from.gradient), 1.0);
    for _ in (0..MOST_RETREATS).take_while(|_| slope < 0.0) {
        let point = objective.at(&from.weights + length * step, from.hessian.is_some())?;
        let rise = point.loss - from.loss;
        if rise <= SUFFICIENT * length * slope + ROUNDING * from.loss {
            return Ok(Some(point));
        }
        // To the minimum of a parabola, within bounds.
        let share = -slope * length / (2.0 * (rise - slope * length));
        length *= if share.is_nan() { 0.1 } else { share.clamp(0.1, 0.5) };
    }
    Ok(None)
}

/// The last steps, each with the change of the gradient.
#[derive(Default)]
struct History(VecDeque<(Array1<f64>, Array1<f64>)>);

impl History {
    fn push(&mut self, step: Array1<f64>, change: Array1<f64>) {
        if step.dot(&change) > f64::EPSILON * change.dot(&change) {
            self.0.truncate(HISTORY - 1);
            self.0.push_front((step, change));
        }
    }

    /// Nocedal's two loops.
    fn step(&self, gradient: &Array1<f64>) -> Array1<f64> {
        let (mut result, mut shares) = (-gradient, Vec::new());
        for (step, change) in &self.0 {
            let share = step.dot(&result) / step.dot(change);
            result.scaled_add(-share, change);
            shares.push(share);
        }
        result *=
            self.0.front().map_or(1.0, |(step, change)| step.dot(change) / change.dot(change));
        for ((step, change), share) in self.0.iter().zip(shares).rev() {
            let excess = change.dot(&result) / step.dot(change);
            result.scaled_add(share - excess, step);
        }
        result
    }
}
