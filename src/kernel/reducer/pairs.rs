//! Sums along rows of the products, sums or differences of two operands, which are never stored.
//!
//! Each term still rounds to the operands' type before it is added.

use super::block::{LANES, stored, total};
use super::float::Float;
use super::fold::{Fold, load, store};
use super::sum::Sum;
use super::{States, Steps};
use crate::kernel::elementwise::merged::Arithmetic;
use crate::kernel::panel::Panel;
use crate::kernel::simd::Isa;

type Plain<T> = Sum<T, false, false>;

/// # Safety
/// That of [`Reducer::update_with_pairs`](super::Reducer::update_with_pairs).
pub(super) unsafe fn fold_rows<T: Float + num_traits::Num>(
    isa: Isa,
    states: States,
    slots: Steps,
    (op, operands): (Arithmetic, [Panel; 2]),
    rows: usize,
    cols: usize,
) {
    isa.run(
        #[inline(always)]
        // SAFETY: the rows and their states are the caller's.
        move || unsafe {
            for row in 0..rows {
                let states = states.at(slots.at(row, 0).first);
                let [left, right] = operands.map(|panel| {
                    std::slice::from_raw_parts(
                        panel.at(size_of::<T>(), row, 0).ptr.cast::<T>(),
                        cols,
                    )
                });
                let mut state = load::<Plain<T>>(states, 0);
                for (left, right) in
                    left.chunks(Plain::<T>::BLOCK).zip(right.chunks(Plain::<T>::BLOCK))
                {
                    let total = match op {
                        Arithmetic::Add => sum(left, right, T::add),
                        Arithmetic::Sub => sum(left, right, T::sub),
                        Arithmetic::Mul => sum(left, right, T::mul),
                    };
                    state = Plain::<T>::merge(state, Plain::<T>::state(total, -0.0, 0.0));
                }
                store::<Plain<T>>(states, 0, state);
            }
        },
    );
}

#[inline(always)]
fn sum<T: Float>(left: &[T], right: &[T], term: impl Fn(T, T) -> T) -> f64 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        // A loop over an iterator is not always unrolled, which leaves the lanes in memory.
        let mut lane = 0;
        while lane < LANES {
            sums[lane] += term(left[lane], right[lane]).into();
            lane += 1;
        }
    }
    let rest = left_rest.iter().zip(right_rest).fold(0.0, |sum, (&a, &b)| sum + term(a, b).into());
    total(stored(sums)) + rest
}
