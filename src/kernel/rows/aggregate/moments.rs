//! Covariance and correlation: two passes over a block of pairs, then Chan's merge.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};

use super::Aggregate;
use super::operand::{elements, present};
use crate::kernel::simd::Isa;
use crate::types::{DType, Result};

/// Two blocks stay in L1 for the second pass.
const BLOCK_ROWS: usize = 1024;
/// Sums that are kept apart, so that the loops are vectors and do not wait for each addition.
const LANES: usize = 8;

/// The count, the means of `x` and `y`, and the sums of products of deviations: `xx`, `yy` and `xy`.
type Moments = [f64; PLANES];
pub(super) const PLANES: usize = 6;

#[derive(Default)]
pub(super) struct Paired(Vec<Moments>);

impl Paired {
    pub(super) fn bytes(&self) -> usize {
        size_of::<Moments>() * self.0.capacity()
    }

    pub(super) fn grow(&mut self, groups: usize) {
        self.0.resize(groups, [0.0; PLANES]);
    }

    /// Adds the rows in which both plain columns have values.
    pub(super) fn update(&mut self, ids: &[u32], [x, y]: [&ArrayRef; 2]) -> Result<()> {
        let both = NullBuffer::union(present(x).as_ref(), present(y).as_ref());
        let floats = |column| elements(column, DType::F64).map(ScalarBuffer::<f64>::from);
        let (mut x, mut y) = (floats(x)?, floats(y)?);
        let [only] = &mut self.0[..] else {
            for row in (0..ids.len()).filter(|&row| both.as_ref().is_none_or(|it| it.is_valid(row)))
            {
                merge(&mut self.0[ids[row] as usize], [1.0, x[row], y[row], 0.0, 0.0, 0.0]);
            }
            return Ok(());
        };
        if let Some(both) = both {
            [x, y] = [x, y].map(|all| both.valid_indices().map(|row| all[row]).collect());
        }
        for (x, y) in x.chunks(BLOCK_ROWS).zip(y.chunks(BLOCK_ROWS)) {
            let block = Isa::best().run(
                #[inline(always)]
                || of_block(x, y),
            );
            merge(only, block);
        }
        Ok(())
    }

    /// One word of each state.
    pub(super) fn plane(&self, plane: usize, groups: Range<usize>) -> Vec<u64> {
        self.0[groups].iter().map(|moments| moments[plane].to_bits()).collect()
    }

    pub(super) fn merge(&mut self, ids: &[u32], planes: [&[u64]; PLANES]) {
        for (row, &id) in ids.iter().enumerate() {
            merge(&mut self.0[id as usize], planes.map(|plane| f64::from_bits(plane[row])));
        }
    }

    /// NaN for fewer than two pairs.
    pub(super) fn finish(&self, groups: Range<usize>, aggregate: Aggregate) -> ArrayRef {
        let result = |&[count, _, _, xx, yy, xy]: &Moments| match aggregate {
            _ if count < 2.0 => f64::NAN,
            Aggregate::Covariance => xy / (count - 1.0),
            _ => (xy / (xx.sqrt() * yy.sqrt())).clamp(-1.0, 1.0),
        };
        Arc::new(Float64Array::from_iter_values(self.0[groups].iter().map(result)))
    }
}

fn merge(into: &mut Moments, [more, next_x, next_y, next_xx, next_yy, next_xy]: Moments) {
    let [count, x, y, xx, yy, xy] = *into;
    let (part, gap_x, gap_y) = (more / (count + more).max(1.0), next_x - x, next_y - y);
    // In this order an empty side adds 0 even if the product of the gaps overflows.
    let product = |a: f64, b: f64| a * part * count * b;
    *into = [
        count + more,
        x + gap_x * part,
        y + gap_y * part,
        xx + next_xx + product(gap_x, gap_x),
        yy + next_yy + product(gap_y, gap_y),
        xy + next_xy + product(gap_x, gap_y),
    ];
}

/// Means are taken relative to the first pair, so equal values deviate by exactly 0.
#[inline(always)]
fn of_block(x: &[f64], y: &[f64]) -> Moments {
    let (count, first_x, first_y) = (x.len() as f64, x[0], y[0]);
    let mean_x = first_x + sum(x, y, |x, _| x - first_x) / count;
    let mean_y = first_y + sum(x, y, |_, y| y - first_y) / count;
    let xx = sum(x, y, |x, _| (x - mean_x) * (x - mean_x));
    let yy = sum(x, y, |_, y| (y - mean_y) * (y - mean_y));
    [count, mean_x, mean_y, xx, yy, sum(x, y, |x, y| (x - mean_x) * (y - mean_y))]
}

#[inline(always)]
fn sum(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((x, last_x), (y, last_y)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..LANES {
            sums[lane] += term(x[lane], y[lane]);
        }
    }
    sums.into_iter().chain(last_x.iter().zip(last_y).map(|(&x, &y)| term(x, y))).sum()
}
