//! The loss of a logistic model over some samples, with its gradient and its Hessian.
//!
//! The design is the samples shifted and scaled, and then a column of ones if there is an intercept. The
//! weights have a row for each class, or one row for the second of two classes.

use std::sync::Arc;

use super::samples::{Strip, Summary};
use crate::kernel::product::{Matrix, add_product, add_upper};
use crate::kernel::simd::Isa;
use crate::types::{Error, ErrorKind, Result};

pub(crate) struct Design {
    pub(crate) shift: Vec<f64>,
    /// What each shifted feature is multiplied by.
    pub(crate) factors: Vec<f64>,
    pub(crate) has_intercept: bool,
    /// At least two, rising.
    pub(crate) classes: Vec<i64>,
}

impl Design {
    /// The rows and columns of the weights.
    pub(crate) fn shape(&self) -> (usize, usize) {
        let rows = if self.classes.len() == 2 { 1 } else { self.classes.len() };
        (rows, self.shift.len() + usize::from(self.has_intercept))
    }

    #[inline(always)]
    fn fill(&self, x: &[f64], design: &mut [f64]) {
        let (features, width) = (self.shift.len(), self.shape().1);
        for (x, row) in x.chunks_exact(features).zip(design.chunks_exact_mut(width)) {
            row[width - 1] = 1.0;
            for ((slot, x), (shift, factor)) in
                row.iter_mut().zip(x).zip(self.shift.iter().zip(&self.factors))
            {
                *slot = (x - shift) * factor;
            }
        }
    }
}

/// One row: the loss, the gradient and, if it is wanted, the blocks of the Hessian. Those are one for
/// each pair of rows `a >= b` of the weights, in order, and only their upper triangles count.
pub(crate) struct Loss {
    pub(crate) design: Arc<Design>,
    pub(crate) weights: Vec<f64>,
    pub(crate) wants_hessian: bool,
}

impl Summary for Loss {
    const TAKES_LABELS: bool = true;

    fn shape(&self) -> [usize; 2] {
        let (outputs, width) = self.design.shape();
        let blocks = if self.wants_hessian { outputs * (outputs + 1) / 2 } else { 0 };
        [1, 1 + outputs * width + blocks * width * width]
    }

    fn scratch_per_row(&self) -> usize {
        let (outputs, width) = self.design.shape();
        3 * outputs + width * (1 + usize::from(self.wants_hessian))
    }

    fn add(&self, strip: Strip, table: &mut [f64], scratch: &mut [f64]) -> Result<()> {
        let (rows, (outputs, width)) = (strip.y.len(), self.design.shape());
        let (design, scratch) = scratch.split_at_mut(rows * width);
        let (chances, scratch) = scratch.split_at_mut(rows * outputs);
        let (rests, scratch) = scratch.split_at_mut(rows * outputs);
        let (residuals, weighted) = scratch.split_at_mut(rows * outputs);
        Isa::best().run(
            #[inline(always)]
            || self.design.fill(strip.x, design),
        );
        let samples = Matrix::new(design, rows, width);
        chances.fill(0.0);
        add_product(chances, samples, Matrix::new(&self.weights, outputs, width).t());

        let mut loss = 0.0;
        for (row, label) in strip.y.iter().enumerate() {
            let class = (self.design.classes.binary_search(label))
                .map_err(|_| Error::new(ErrorKind::Value, "the labels changed during the fit"))?;
            let span = row * outputs..(row + 1) * outputs;
            let (chances, rests) = (&mut chances[span.clone()], &mut rests[span.clone()]);
            loss += match outputs {
                1 => logistic(&mut chances[0], &mut rests[0], class),
                _ => softmax(chances, rests, class),
            };
            for (output, residual) in residuals[span].iter_mut().enumerate() {
                let is_true = class == output + usize::from(outputs == 1);
                *residual = if is_true { -rests[output] } else { chances[output] };
            }
        }
        table[0] += loss;
        let (gradient, hessian) = table[1..].split_at_mut(outputs * width);
        add_product(gradient, Matrix::new(residuals, rows, outputs).t(), samples);

        let pairs = (0..outputs).flat_map(|a| (0..=a).map(move |b| (a, b)));
        for ((a, b), block) in pairs.zip(hessian.chunks_exact_mut(width * width)) {
            let lines = weighted.chunks_exact_mut(width).zip(design.chunks_exact(width));
            for (at, (weighted, sample)) in (0..).step_by(outputs).zip(lines) {
                let weight =
                    chances[at + a] * if a == b { rests[at + a] } else { -chances[at + b] };
                weighted.iter_mut().zip(sample).for_each(|(slot, x)| *slot = weight * x);
            }
            add_upper(block, Matrix::new(weighted, rows, width).t(), samples);
        }
        Ok(())
    }
}

/// Turns a logit into the probability of class 1, and `rest` into that of class 0. Gives the loss.
fn logistic(logit: &mut f64, rest: &mut f64, class: usize) -> f64 {
    let odds = (-logit.abs()).exp();
    let (likely, excess) = (1.0 / (1.0 + odds), if class == 1 { -*logit } else { *logit });
    (*logit, *rest) = if *logit > 0.0 { (likely, odds * likely) } else { (odds * likely, likely) };
    excess.max(0.0) + odds.ln_1p()
}

/// Turns logits into probabilities, and `rests` into 1 less each, without cancellation. Gives the loss.
fn softmax(logits: &mut [f64], rests: &mut [f64], class: usize) -> f64 {
    let top = (0..logits.len()).fold(0, |top, it| if logits[it] > logits[top] { it } else { top });
    let (most, own, mut others) = (logits[top], logits[class], 0.0);
    for (at, logit) in logits.iter_mut().enumerate() {
        *logit = (*logit - most).exp();
        others += if at == top { 0.0 } else { *logit };
    }
    let share = 1.0 / (1.0 + others);
    for (chance, rest) in logits.iter_mut().zip(rests.iter_mut()) {
        *chance *= share;
        *rest = 1.0 - *chance;
    }
    rests[top] = others * share;
    most - own + others.ln_1p()
}
