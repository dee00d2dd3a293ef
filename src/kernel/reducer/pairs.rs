//! Sums along rows of the products, sums or differences of two operands, which are never stored.
//!
//! Each term still rounds to the operands' type before it is added.

use super::block::{LANES, stored, total};
use super::float::Float;
use super::fold::{Fold, STREAMS, load, store, stream_len};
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
    let (stream, block) = (stream_len::<T>(cols), Plain::<T>::BLOCK);
    isa.run(
        #[inline(always)]
        // SAFETY: the rows and their states are the caller's.
        move || unsafe {
            for row in 0..rows {
                let states = states.at(slots.at(row, 0).first);
                let [left, right] =
                    operands.map(|panel| panel.at(size_of::<T>(), row, 0).ptr.cast::<T>());
                let mut state = load::<Plain<T>>(states, 0);
                let mut col = 0;
                while col < cols {
                    let (streams, len) = match col < stream {
                        true => (STREAMS, (block / STREAMS).min(stream - col)),
                        false => (1, block.min(cols - col)),
                    };
                    let (left, right, runs) =
                        (left.add(col), right.add(col), [streams, stream, len]);
                    let total = match op {
                        Arithmetic::Add => sum(left, right, runs, T::add),
                        Arithmetic::Sub => sum(left, right, runs, T::sub),
                        Arithmetic::Mul => sum(left, right, runs, T::mul),
                    };
                    col = if col + len == stream { STREAMS * stream } else { col + len };
                    state = Plain::<T>::merge(state, Plain::<T>::state(total, -0.0, 0.0));
                }
                store::<Plain<T>>(states, 0, state);
            }
        },
    );
}

/// # Safety
/// Each operand must have `count` runs of `len` elements, `step` apart. If there are several,
/// `len` is a multiple of [`LANES`].
#[inline(always)]
unsafe fn sum<T: Float>(
    left: *const T,
    right: *const T,
    [count, step, len]: [usize; 3],
    term: impl Fn(T, T) -> T,
) -> f64 {
    // SAFETY: the caller's promise.
    let term = |at: usize| -> f64 { unsafe { term(*left.add(at), *right.add(at)) }.into() };
    let mut sums = [0.0; LANES];
    for group in 0..len / LANES {
        for run in 0..count {
            // A loop over an iterator is not always unrolled, which leaves the lanes in memory.
            let (start, mut lane) = (run * step + group * LANES, 0);
            while lane < LANES {
                sums[lane] += term(start + lane);
                lane += 1;
            }
        }
    }
    total(stored(sums)) + (len - len % LANES..len).fold(0.0, |sum, at| sum + term(at))
}
