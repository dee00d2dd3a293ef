//! What scans accumulate. A state is wide enough that the totals of blocks can be taken apart from
//! what comes before them: a product that overflows may yet follow a zero.

use std::marker::PhantomData;

use bytemuck::{Pod, cast};

use crate::types::Complex;

pub(super) trait Operator {
    type Element: Pod;
    /// Whole words.
    type State: Pod;
    fn identity() -> Self::State;
    fn lift(element: Self::Element) -> Self::State;
    fn join(before: Self::State, after: Self::State) -> Self::State;
    /// The element, and whether it overflows.
    fn lower(state: Self::State) -> (Self::Element, bool);
}

/// The same operator on elements that are its states.
pub(super) struct OnStates<O>(PhantomData<O>);

/// An operator on `f64`, for elements of `f32`.
pub(super) struct OnSingles<O>(PhantomData<O>);

macro_rules! operators {
    ($($name:ty $([$($generics:tt)*])?: $element:ty, $state:ty = $identity:expr,
        |$a:ident, $b:ident| $join:expr, $lift:expr, $lower:expr;)*) => {$(
        impl$(<$($generics)*>)? Operator for $name {
            type Element = $element;
            type State = $state;

            #[inline(always)]
            fn identity() -> $state {
                $identity
            }

            #[inline(always)]
            fn lift(element: $element) -> $state {
                ($lift)(element)
            }

            #[inline(always)]
            fn join($a: $state, $b: $state) -> $state {
                $join
            }

            #[inline(always)]
            fn lower(state: $state) -> ($element, bool) {
                ($lower)(state)
            }
        }
    )*};
}

pub(super) struct Sum<T>(PhantomData<T>);
pub(super) struct Product<T>(PhantomData<T>);
pub(super) struct Greatest<T>(PhantomData<T>);
pub(super) struct Least<T>(PhantomData<T>);
pub(super) struct GreatestNumber;
pub(super) struct LeastNumber;
pub(super) struct LastNumber<T>(PhantomData<T>);

type C = Complex<f64>;
/// An `i128` that needs only the alignment of a word.
type Wide = [u64; 2];

operators! {
    OnStates<O> [O: Operator]: O::State, O::State = O::identity(), |a, b| O::join(a, b), same, fits;
    OnSingles<O> [O: Operator<Element = f64>]: f32, O::State = O::identity(), |a, b| O::join(a, b),
        |it| O::lift(f64::from(it)), |it| fits(O::lower(it).0 as f32);

    Sum<f64>: f64, f64 = -0.0, |a, b| a + b, same, fits;
    Sum<i64>: i64, Wide = widen(0), |a, b| cast(wide(a) + wide(b)), widen, signed;
    Sum<u64>: u64, Wide = widen(0), |a, b| cast(wide(a) + wide(b)), widen, unsigned;
    Sum<C>: C, C = C::new(-0.0, -0.0), |a, b| a + b, same, fits;
    Product<f64>: f64, [f64; 2] = [1.0, 0.0], |a, b| scaled([a[0] * b[0], a[1] + b[1]]),
        |it| scaled([it, 0.0]), |[it, power]: [f64; 2]| fits(unscaled(it, power));
    Product<C>: C, [f64; 3] = [1.0, 0.0, 0.0],
        |a, b| scaled([a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0], a[2] + b[2]]),
        |it: C| scaled([it.re, it.im, 0.0]),
        |[re, im, power]: [f64; 3]| fits(C::new(unscaled(re, power), unscaled(im, power)));
    Product<i64>: i64, Wide = widen(1), |a, b| cast(wide(a).saturating_mul(wide(b))), widen, signed;
    Product<u64>: u64, Wide = widen(1), |a, b| cast(wide(a).saturating_mul(wide(b))), widen, unsigned;

    Greatest<f64>: f64, f64 = f64::NEG_INFINITY, |a, b| if b > a || b.is_nan() { b } else { a }, same, fits;
    Greatest<i64>: i64, i64 = i64::MIN, |a, b| a.max(b), same, fits;
    Greatest<u64>: u64, u64 = 0, |a, b| a.max(b), same, fits;
    Least<f64>: f64, f64 = f64::INFINITY, |a, b| if b < a || b.is_nan() { b } else { a }, same, fits;
    Least<i64>: i64, i64 = i64::MAX, |a, b| a.min(b), same, fits;
    Least<u64>: u64, u64 = u64::MAX, |a, b| a.min(b), same, fits;

    GreatestNumber: f64, f64 = f64::NAN, |a, b| if b > a || a.is_nan() { b } else { a }, same, fits;
    LeastNumber: f64, f64 = f64::NAN, |a, b| if b < a || a.is_nan() { b } else { a }, same, fits;
    LastNumber<C>: C, C = C::new(f64::NAN, 0.0), |a, b| if b.is_nan() { a } else { b }, same, fits;
    LastNumber<f64>: f64, f64 = f64::NAN, |a, b| if b.is_nan() { a } else { b }, same, fits;
}

fn same<T>(element: T) -> T {
    element
}

fn fits<T>(state: T) -> (T, bool) {
    (state, false)
}

fn widen(element: impl Into<i128>) -> Wide {
    cast(element.into())
}

#[inline(always)]
fn wide(state: Wide) -> i128 {
    cast(state)
}

#[inline(always)]
fn signed(state: Wide) -> (i64, bool) {
    (wide(state) as i64, i64::try_from(wide(state)).is_err())
}

#[inline(always)]
fn unsigned(state: Wide) -> (u64, bool) {
    (wide(state) as u64, u64::try_from(wide(state)).is_err())
}

/// 2^500. The product of two floats between this and its inverse is a normal float.
const SCALE: f64 = f64::from_bits((1023 + 500) << 52);

/// Brings a number into that range. After its parts comes the power of `SCALE` that multiplies it.
#[inline(always)]
fn scaled<const N: usize>(mut state: [f64; N]) -> [f64; N] {
    loop {
        let size = state[1..N - 1].iter().fold(state[0].abs(), |size, part| size.max(part.abs()));
        let (factor, power) = match size {
            _ if size > SCALE && size.is_finite() => (1.0 / SCALE, 1.0),
            _ if size < 1.0 / SCALE && size > 0.0 => (SCALE, -1.0),
            _ => return state,
        };
        state[..N - 1].iter_mut().for_each(|part| *part *= factor);
        state[N - 1] += power;
    }
}

#[inline(always)]
fn unscaled(value: f64, power: f64) -> f64 {
    let factor = if power < 0.0 { 1.0 / SCALE } else { SCALE };
    // Four steps take any value out of the range of a float.
    (0..power.abs().min(4.0) as u32).fold(value, |value, _| value * factor)
}
