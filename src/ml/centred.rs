//! The triangle of a QR factorisation of centred columns, and their means, in one read.
//!
//! A first column of ones takes the means out of the others. A typical value is subtracted from each
//! beforehand, so that data far from the origin loses no digits and a constant column is exactly zero.

use ndarray::{Array1, Array2, Axis, s};

use super::fitting::all_finite;
use super::inputs::{computed, lazy, not_finite};
use crate::array::DynArray;
use crate::linalg::triangle;
use crate::types::{DType, Origin, Result};

/// The first rows, whose median is the typical value: enough to outvote a few outliers.
const TYPICAL_ROWS: usize = 15;

/// For the named matrices of `f64` side by side, with at least two rows.
pub(super) fn centred_triangle(
    parts: &[(&str, &DynArray)],
    at: Origin,
) -> Result<(Array2<f64>, Array1<f64>)> {
    let len = parts[0].1.shape()?[0];
    let (mut shifted, mut shifts) = (vec![DynArray::ones([len, 1], DType::F64)], Vec::new());
    for &(name, part) in parts {
        let first: Array2<f64> = computed(&part.slice(s![..len.min(TYPICAL_ROWS), ..]))?;
        if !all_finite(&first) {
            return Err(not_finite(name));
        }
        let medians = first.map_axis(Axis(0), |column| {
            *column.to_vec().select_nth_unstable_by(column.len() / 2, f64::total_cmp).1
        });
        shifted.push(part - lazy(&medians));
        shifts.extend(medians);
    }
    let whole: Array2<f64> = computed(&triangle(&Vec::from_iter(&shifted), at)?)?;
    let means = Array1::from(shifts) + &whole.slice(s![0, 1..]) / whole[[0, 0]];
    Ok((whole.slice_move(s![1.., 1..]), means))
}
