//! Scores of predictions, as lazy scalars. Shapes never broadcast, and NaN is an error.

use std::collections::BTreeMap;

use super::fitting::invalid;
use super::inputs::{checked, finite, floats, labels, mismatch};
use crate::array::{DynArray, Scalar};
use crate::compute::Compute;
use crate::types::{DType, Origin, Result, Tuple};

/// How the scores of the classes become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Average {
    /// That of the class with this label, of at most two.
    Binary(i64),
    /// That of the counts of all classes together.
    Micro,
    /// Their mean.
    Macro,
    /// Their mean, weighted by the true samples of each.
    Weighted,
}

/// The share of labels that are right.
///
/// ```
/// use ndtile::prelude::*;
///
/// let score = ndtile::ml::accuracy_score(vec![0, 1, 1, 2], vec![0, 1, 2, 2]);
/// assert_eq!(score.compute()?, 0.75);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[track_caller]
pub fn accuracy_score(y_true: impl Into<DynArray>, y_pred: impl Into<DynArray>) -> Scalar<f64> {
    let at = Origin::here("accuracy_score");
    mean_of(y_true.into(), y_pred.into(), at, move |truth, guess| {
        Ok(labels(truth, at)?.equal(labels(guess, at)?))
    })
}

/// The share of a class's predictions that are right, or 0 if it has none.
#[track_caller]
pub fn precision_score(
    y_true: impl Into<DynArray>,
    y_pred: impl Into<DynArray>,
    average: Average,
) -> Scalar<f64> {
    let at = Origin::here("precision_score");
    by_class(y_true.into(), y_pred.into(), average, at, |class| class.predicted)
}

/// The share of a class's samples that are found, or 0 if it has none.
#[track_caller]
pub fn recall_score(
    y_true: impl Into<DynArray>,
    y_pred: impl Into<DynArray>,
    average: Average,
) -> Scalar<f64> {
    let at = Origin::here("recall_score");
    by_class(y_true.into(), y_pred.into(), average, at, |class| class.actual)
}

/// The harmonic mean of a class's precision and recall.
#[track_caller]
pub fn f1_score(
    y_true: impl Into<DynArray>,
    y_pred: impl Into<DynArray>,
    average: Average,
) -> Scalar<f64> {
    let at = Origin::here("f1_score");
    by_class(y_true.into(), y_pred.into(), average, at, |it| (it.actual + it.predicted) / 2.0)
}

/// The mean of minus the logarithm of the probability that the true class was given.
///
/// `y_proba` has a column for each of `classes`, which rise, or is a line for the second of two.
/// Probabilities are clipped to the machine epsilon of their dtype.
#[track_caller]
pub fn log_loss(
    y_true: impl Into<DynArray>,
    y_proba: impl Into<DynArray>,
    classes: &[i64],
) -> Scalar<f64> {
    let (classes, at) = (classes.to_vec(), Origin::here("log_loss"));
    let losses = checked([&y_true.into(), &y_proba.into()], at, move |[truth, proba]| {
        if classes.len() < 2 || !classes.is_sorted_by(|a, b| a < b) {
            return Err(invalid("there must be at least two classes, in rising order"));
        }
        let columns = columns(&labels(truth, at)?, classes.clone(), at);
        let (len, count, given) = (columns.shape()?[0], classes.len(), probabilities(proba, at)?);
        let own = match *proba.shape()? {
            [rows] if rows == len && len > 0 && count == 2 => {
                columns.equal(1).if_else(&given, 1.0 - &given)
            }
            [rows, width] if (rows, width) == (len, count) && len > 0 => {
                let all = DynArray::arange(0, count as u64, 1, DType::I64);
                columns.insert_axis(1).equal(all).if_else(given, 0.0).sum_axis(1)
            }
            ref shape => {
                let shape = Tuple(shape);
                let cause =
                    format!("y_proba has shape {shape}, for {len} labels of {count} classes");
                return Err(mismatch(cause));
            }
        };
        let least = if proba.dtype()? == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        Ok(-own.clip(least, 1.0 - least).ln())
    });
    losses.cast::<f64>().mean()
}

/// The mean of the squared errors, over all targets.
#[track_caller]
pub fn mean_squared_error(y_true: impl Into<DynArray>, y_pred: impl Into<DynArray>) -> Scalar<f64> {
    let at = Origin::here("mean_squared_error");
    mean_of(y_true.into(), y_pred.into(), at, move |truth, guess| {
        Ok(errors(truth, guess, at)?.pow2())
    })
}

/// The mean of the absolute errors, over all targets.
#[track_caller]
pub fn mean_absolute_error(
    y_true: impl Into<DynArray>,
    y_pred: impl Into<DynArray>,
) -> Scalar<f64> {
    let at = Origin::here("mean_absolute_error");
    mean_of(y_true.into(), y_pred.into(), at, move |truth, guess| {
        Ok(errors(truth, guess, at)?.abs())
    })
}

/// The share of the variance that is explained, as a mean over the targets. A constant target scores 1
/// if it is met exactly, and otherwise 0.
#[track_caller]
pub fn r2_score(y_true: impl Into<DynArray>, y_pred: impl Into<DynArray>) -> Scalar<f64> {
    let at = Origin::here("r2_score");
    mean_of(y_true.into(), y_pred.into(), at, move |truth, guess| {
        if truth.shape()?[0] < 2 {
            return Err(mismatch("R2 needs at least two samples"));
        }
        let error = errors(truth, guess, at)?.pow2().mean_axis(0);
        let truth = floats(truth, at)?;
        let is_constant = truth.min_axis(0).equal(truth.max_axis(0));
        Ok(is_constant.if_else(error.equal(0), 1.0 - &error / truth.var_axis(0, 0.0)))
    })
}

/// The mean of what `terms` makes of two lines, or two matrices, of one shape.
fn mean_of(
    y_true: DynArray,
    y_pred: DynArray,
    at: Origin,
    terms: impl Fn(&DynArray, &DynArray) -> Result<DynArray> + Send + Sync + 'static,
) -> Scalar<f64> {
    let terms = checked([&y_true, &y_pred], at, move |[truth, guess]| {
        let (shape, other) = (truth.shape()?, guess.shape()?);
        if shape != other || !(1..=2).contains(&shape.len()) || shape.contains(&0) {
            return Err(mismatch(format!(
                "y_true and y_pred must have the same rows and not be empty, but have shapes {} and {}",
                Tuple(shape),
                Tuple(other)
            )));
        }
        terms(truth, guess)
    });
    terms.cast::<f64>().mean()
}

fn errors(truth: &DynArray, guess: &DynArray, at: Origin) -> Result<DynArray> {
    Ok(finite(truth, "y_true", at)? - finite(guess, "y_pred", at)?)
}

/// The place of each label among `classes`.
fn columns(labels: &DynArray, classes: Vec<i64>, at: Origin) -> DynArray {
    DynArray::map_strips(&[labels], DType::I64, at, move |inputs, out| {
        let out = bytemuck::cast_slice_mut::<u8, i64>(out).iter_mut();
        out.zip(bytemuck::cast_slice::<u8, i64>(inputs[0])).try_for_each(|(slot, label)| {
            let unknown = |_| invalid(format!("the label {label} is not among the classes")).at(at);
            classes.binary_search(label).map(|column| *slot = column as i64).map_err(unknown)
        })
    })
}

fn probabilities(proba: &DynArray, at: Origin) -> Result<DynArray> {
    Ok(DynArray::map_strips(&[&floats(proba, at)?], DType::F64, at, move |inputs, out| {
        out.copy_from_slice(inputs[0]);
        let mut values = bytemuck::cast_slice::<u8, f64>(inputs[0]).iter();
        let outside = values.find(|value| !(0.0..=1.0).contains(*value));
        outside.map_or(Ok(()), |value| Err(invalid(format!("{value} is no probability")).at(at)))
    }))
}

/// The samples of one class.
#[derive(Clone, Copy, Default)]
struct Counts {
    actual: f64,
    predicted: f64,
    right: f64,
}

/// The score of a class is its right predictions over `whole`.
fn by_class(
    y_true: DynArray,
    y_pred: DynArray,
    average: Average,
    at: Origin,
    whole: fn(Counts) -> f64,
) -> Scalar<f64> {
    let score =
        move |class: Counts| if class.right > 0.0 { class.right / whole(class) } else { 0.0 };
    let averaged = move |inputs: &[DynArray], _| {
        let classes = count(&inputs[0], &inputs[1])?;
        let total = |term: &dyn Fn(Counts) -> f64| classes.values().copied().map(term).sum::<f64>();
        Ok(DynArray::from(match average {
            Average::Binary(label) => match classes.get(&label) {
                _ if classes.len() > 2 => {
                    let count = classes.len();
                    return Err(invalid(format!(
                        "there are {count} classes; choose another average"
                    )));
                }
                None if classes.len() == 2 => {
                    return Err(invalid(format!(
                        "neither of the two classes has the label {label}"
                    )));
                }
                class => score(class.copied().unwrap_or_default()),
            },
            Average::Micro => total(&|it| it.right) / total(&whole),
            Average::Macro => total(&score) / classes.len() as f64,
            Average::Weighted => total(&|it| score(it) * it.actual) / total(&|it| it.actual),
        }))
    };
    mean_of(y_true, y_pred, at, move |truth, guess| {
        Ok(DynArray::deferred(
            &[&labels(truth, at)?, &labels(guess, at)?],
            DType::F64,
            &[],
            at,
            averaged,
        ))
    })
}

/// Computes either line once.
fn count(truth: &DynArray, guess: &DynArray) -> Result<BTreeMap<i64, Counts>> {
    let (truth, guess) = (truth.kept()?, guess.kept()?);
    let mut classes = BTreeMap::<i64, Counts>::new();
    let mut tally = |labels: &DynArray, field: fn(&mut Counts) -> &mut f64| -> Result<()> {
        let (labels, counts) = labels.cast::<i64>().unique_counts().compute()?;
        for (label, count) in labels.into_iter().zip(counts) {
            *field(classes.entry(label).or_default()) = count as f64;
        }
        Ok(())
    };
    tally(&truth, |class| &mut class.actual)?;
    tally(&guess, |class| &mut class.predicted)?;
    tally(&truth.compress(truth.equal(&guess), 0), |class| &mut class.right)?;
    Ok(classes)
}
