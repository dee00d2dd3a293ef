//! The reductions of one lane, written plainly.

use crate::kernel::reduction::ReduceKind::*;
use crate::kernel::reduction::Reduction;
use crate::types::{DType, Number, Value};

/// The result, or `None` for an error.
pub(super) fn reference(reduction: Reduction, dtype: DType, lane: &[Number]) -> Option<Number> {
    let Reduction { kind, skip_nan } = reduction;
    let kept = lane.iter().copied().enumerate();
    let kept: Vec<_> = kept.filter(|(_, item)| !(skip_nan && item.to_f64().is_nan())).collect();
    let floats = || kept.iter().map(|(_, item)| item.to_f64());
    let integers = || kept.iter().map(|(_, item)| item.to_i128());
    let count = kept.len() as f64;
    let result = match kind {
        Min | Max | ArgMin | ArgMax => {
            let best = kept.iter().copied().reduce(|best, next| {
                let (low, high) =
                    if matches!(kind, Min | ArgMin) { (next, best) } else { (best, next) };
                let wins = match dtype.is_float() {
                    true => low.1.to_f64() < high.1.to_f64() || next.1.to_f64().is_nan(),
                    false => low.1.to_i128() < high.1.to_i128(),
                };
                if wins && !best.1.to_f64().is_nan() { next } else { best }
            });
            match kind {
                Min | Max => best.map_or(*lane.first()?, |(_, item)| item),
                _ => Number::Int(best?.0 as i128),
            }
        }
        Sum if dtype.is_float() => Number::Float(sum(floats())),
        Sum => Number::Int(integers().sum()),
        Mean if dtype.is_float() => Number::Float(sum(floats()) / count),
        Mean => Number::Float(integers().sum::<i128>() as f64 / count),
        Prod if dtype.is_float() => Number::Float(floats().product()),
        Prod => Number::Int(integers().fold(1, i128::saturating_mul)),
        Norm => Number::Float(sum(lane.iter().map(|item| item.to_f64().powi(2))).sqrt()),
        Var(ddof) | Std(ddof) => {
            let (mean, freedom) = (sum(floats()) / count, count - ddof.get());
            let variance = match skip_nan && freedom <= 0.0 {
                true => f64::NAN,
                false => sum(floats().map(|item| (item - mean).powi(2))) / freedom.max(0.0),
            };
            Number::Float(if matches!(kind, Std(_)) { variance.sqrt() } else { variance })
        }
    };
    let stored = Value::new(result, reduction.output(dtype)).number();
    (!matches!(result, Number::Int(_)) || stored == result).then_some(stored)
}

/// Adds in fixed point, which for terms of moderate size is exact to 2^-100 each.
fn sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let (plain, scale) = (terms.clone().sum::<f64>(), 2f64.powi(100));
    match plain.is_finite() {
        true => terms.map(|term| (term * scale) as i128).sum::<i128>() as f64 / scale,
        false => plain,
    }
}
