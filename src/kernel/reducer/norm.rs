//! The square root of a sum of squares, which are scaled where they would overflow or vanish.

use super::block::{Block, total};
use super::float::kept;
use super::fold::Fold;
use super::sum::Sum;
use super::{Reducer, Steps};

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Within this factor of 1, a plain sum of squares lost nothing, and 2^63 such have a finite sum.
const PLAIN: f64 = power_of_two(800);
/// What brings the elements of any other sum into that range, from below or above.
const UP: f64 = power_of_two(600);
const DOWN: f64 = power_of_two(-600);

type Plain = Sum<f64, false, false>;

/// The state is a sum of squares, its error, and the factor by which the elements were scaled.
#[derive(Clone, Copy)]
pub(super) struct Norm;

#[inline(always)]
fn factor_for(plain_sum: f64) -> f64 {
    let factor = if plain_sum > PLAIN { DOWN } else { 1.0 };
    if plain_sum < 1.0 / PLAIN { UP } else { factor }
}

#[inline(always)]
fn square(item: f64, factor: f64) -> f64 {
    (item * factor) * (item * factor)
}

impl Fold for Norm {
    type Item = f64;
    type State = [f64; 3];
    type Output = f64;

    const PLANES: usize = 3;
    const EMPTY: [f64; 3] = [0.0, 0.0, UP];
    const BLOCK: usize = Plain::BLOCK;

    fn new(_: &Reducer) -> Self {
        Self
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [f64; N], _: Steps) -> [f64; 3] {
        let mut squares = [0.0; N];
        for row in 0..N {
            squares[row] = square(items[row], 1.0);
        }
        let factor = factor_for(total(squares));
        for row in 0..N {
            squares[row] = square(items[row], factor);
        }
        [total(squares), -0.0, factor]
    }

    #[inline(always)]
    fn block(self, state: [f64; 3], block: Block<'_, f64>) -> [f64; 3] {
        let mut sum = block.sum(|item, fresh| kept(square(item, 1.0), fresh));
        let factor = factor_for(sum);
        if factor != 1.0 {
            sum = block.sum(|item, fresh| kept(square(item, factor), fresh));
        }
        Self::merge(state, [sum, -0.0, factor])
    }

    #[inline(always)]
    fn merge(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
        let factor = if left[2] < right[2] { left[2] } else { right[2] };
        let rescaled = |[sum, error, own]: [f64; 3]| {
            // Two steps down leave nothing.
            let ratio = if own == factor { 1.0 } else { kept(DOWN, own * DOWN == factor) };
            [sum * ratio * ratio, error * ratio * ratio, 0.0]
        };
        let [sum, error, _] = Plain::merge(rescaled(left), rescaled(right));
        [sum, error, factor]
    }

    #[inline(always)]
    fn finish(self, [sum, error, factor]: [f64; 3], _: usize) -> Result<f64, &'static str> {
        // An infinite sum has NaN for its error.
        Ok((sum + kept(error, error.is_finite())).sqrt() / factor)
    }
}
