//! Minima, maxima and their positions.
//!
//! One kernel serves both directions and both signednesses: an exclusive or *flips* the elements so
//! that the one wanted is the greatest. States hold it as a *key*, an `i64` of the same order, in
//! which NaN is the greatest of all, or the least if it is skipped.

use super::block::{Block, LANES, stored, tree};
use super::fold::Fold;
use super::narrow::Narrow;
use super::{Reducer, Steps};
use crate::kernel::reduction::ReduceKind;

const NO_ELEMENTS: &str = "the reduced axes are empty, so there is no least or greatest element";
const ONLY_NAN: &str = "a slice holds only NaN, so it has no least or greatest element";

/// A signed integer or a float.
pub(super) trait Ordered: Copy + Default + PartialOrd {
    const IS_FLOAT: bool;
    const LEAST: Self;
    /// NaN, if there is one.
    const MISSING: Self;

    /// The mask that flips elements.
    fn mask(is_min: bool, is_signed: bool) -> Self;
    fn flip(self, mask: Self) -> Self;
    fn is_nan(self) -> bool;
    fn key(self, skip_nan: bool) -> i64;
    fn from_key(key: i64) -> Self;
    /// The same value, with one sign for zero.
    fn canonical(self) -> Self;
    /// The greatest flipped item. It is NaN if any is, or with `skip_nan` if all are.
    fn greatest<const N: usize>(items: [Self; N], mask: Self, skip_nan: bool) -> Self;
    fn greatest_in(block: Block<'_, Self>, mask: Self, skip_nan: bool) -> Self;
}

macro_rules! ordered_integers {
    ($($int:ty),*) => {$(
        impl Ordered for $int {
            const IS_FLOAT: bool = false;
            const LEAST: Self = Self::MIN;
            const MISSING: Self = Self::MIN;

            fn mask(is_min: bool, is_signed: bool) -> Self {
                (if is_signed { 0 } else { Self::MIN }) ^ -Self::from(is_min)
            }

            #[inline(always)]
            fn flip(self, mask: Self) -> Self {
                self ^ mask
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                false
            }

            #[inline(always)]
            fn key(self, _: bool) -> i64 {
                self.into()
            }

            #[inline(always)]
            fn from_key(key: i64) -> Self {
                key as Self
            }

            #[inline(always)]
            fn canonical(self) -> Self {
                self
            }

            #[inline(always)]
            fn greatest<const N: usize>(items: [Self; N], mask: Self, _: bool) -> Self {
                items.iter().fold(Self::MIN, |best, item| best.max(item ^ mask))
            }

            #[inline(always)]
            fn greatest_in(block: Block<'_, Self>, mask: Self, _: bool) -> Self {
                let mut best = Self::MIN;
                for row in block.each_row() {
                    for item in row {
                        best = best.max(item ^ mask);
                    }
                }
                best
            }
        }
    )*};
}

ordered_integers!(i8, i16, i32, i64);

macro_rules! ordered_floats {
    ($($float:ty: $int:ty),*) => {$(
        impl Ordered for $float {
            const IS_FLOAT: bool = true;
            const LEAST: Self = Self::NEG_INFINITY;
            const MISSING: Self = Self::NAN;

            fn mask(is_min: bool, _: bool) -> Self {
                if is_min { -0.0 } else { 0.0 }
            }

            #[inline(always)]
            fn flip(self, mask: Self) -> Self {
                Self::from_bits(self.to_bits() ^ mask.to_bits())
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn key(self, skip_nan: bool) -> i64 {
                let nan = if skip_nan { i64::MIN } else { i64::MAX };
                if self.is_nan() { nan } else { reorder(f64::from(self).to_bits() as i64) }
            }

            /// Both keys of NaN come back as NaN.
            #[inline(always)]
            fn from_key(key: i64) -> Self {
                f64::from_bits(reorder(key) as u64) as Self
            }

            #[inline(always)]
            fn canonical(self) -> Self {
                self + 0.0
            }

            #[inline(always)]
            fn greatest<const N: usize>(items: [Self; N], mask: Self, skip_nan: bool) -> Self {
                let (mut best, mut nans) = (Self::NEG_INFINITY, 0);
                for item in items {
                    best = greater(item.flip(mask), best);
                    nans += <$int>::from(item.is_nan());
                }
                if nans >= if skip_nan { N as $int } else { 1 } { Self::NAN } else { best }
            }

            #[inline(always)]
            fn greatest_in(block: Block<'_, Self>, mask: Self, skip_nan: bool) -> Self {
                let (mut best, mut nans) = ([Self::NEG_INFINITY; LANES], [0; LANES]);
                block.sweep(
                    #[inline(always)]
                    |lane, item, fresh| {
                        best[lane] = greater(item.flip(mask), best[lane]);
                        nans[lane] += <$int>::from(fresh & item.is_nan());
                    },
                );
                let nans = tree(stored(nans), |left, right| left + right) as usize;
                let best = tree(stored(best), greater);
                if nans >= if skip_nan { block.len() } else { 1 } { Self::NAN } else { best }
            }
        }
    )*};
}

ordered_floats!(f32: i32, f64: i64);

/// `best` unless `item` is greater, which NaN never is: one instruction on x86.
#[inline(always)]
fn greater<T: PartialOrd>(item: T, best: T) -> T {
    if item > best { item } else { best }
}

/// Turns the bits of an `f64` into an integer of the same order, and back.
#[inline(always)]
fn reorder(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// `min` and `max`. The state is a key.
#[derive(Clone, Copy)]
pub(super) struct Extreme<T> {
    mask: T,
    skip_nan: bool,
}

impl<T: Ordered> Fold for Extreme<T> {
    type Item = T;
    type State = i64;
    type Output = T;

    const PLANES: usize = 1;
    const EMPTY: i64 = i64::MIN;
    const BLOCK: usize = 1 << 14;

    fn new(reducer: &Reducer) -> Self {
        let is_min = matches!(reducer.kind, ReduceKind::Min | ReduceKind::ArgMin);
        Self { mask: T::mask(is_min, reducer.dtype.is_signed()), skip_nan: reducer.skip_nan }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], _: Steps) -> i64 {
        T::greatest(items, self.mask, self.skip_nan).key(self.skip_nan)
    }

    #[inline(always)]
    fn block(self, state: i64, block: Block<'_, T>) -> i64 {
        state.max(T::greatest_in(block, self.mask, self.skip_nan).key(self.skip_nan))
    }

    #[inline(always)]
    fn merge(left: i64, right: i64) -> i64 {
        left.max(right)
    }

    #[inline(always)]
    fn finish(self, key: i64, count: usize) -> Result<T, &'static str> {
        if count == 0 { Err(NO_ELEMENTS) } else { Ok(T::from_key(key).flip(self.mask)) }
    }
}

impl<T: Ordered> Narrow for Extreme<T> {
    /// A flipped item.
    type Partial = T;

    #[inline(always)]
    fn nothing(self) -> T {
        if self.skip_nan { T::MISSING } else { T::LEAST }
    }

    #[inline(always)]
    fn add(self, best: T, item: T) -> T {
        let item = item.flip(self.mask);
        if if self.skip_nan { best } else { item }.is_nan() { item } else { greater(item, best) }
    }

    #[inline(always)]
    fn widen(self, best: T, _: usize) -> i64 {
        best.key(self.skip_nan)
    }
}

/// `argmin` and `argmax`. The state is `[key, position]`, and the least position wins a tie.
#[derive(Clone, Copy)]
pub(super) struct ArgExtreme<T>(Extreme<T>);

impl<T: Ordered> Fold for ArgExtreme<T> {
    type Item = T;
    type State = [i64; 2];
    type Output = i64;

    const PLANES: usize = 2;
    const EMPTY: [i64; 2] = [i64::MIN, i64::MAX];
    /// 8 KiB, so that the search for the position reads L1.
    const BLOCK: usize = 8192 / size_of::<T>();

    fn new(reducer: &Reducer) -> Self {
        Self(Extreme::new(reducer))
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], positions: Steps) -> [i64; 2] {
        let Extreme { mask, skip_nan } = self.0;
        let best = T::greatest(items, mask, skip_nan);
        let mut first = i64::MAX;
        for (row, item) in items.into_iter().enumerate() {
            let position = positions.at(row, 0).first as i64;
            first = first.min(if same(item.flip(mask), best) { position } else { i64::MAX });
        }
        [best.canonical().key(skip_nan), first]
    }

    #[inline(always)]
    fn block(self, mut state: [i64; 2], block: Block<'_, T>) -> [i64; 2] {
        let Extreme { mask, skip_nan } = self.0;
        let best = T::greatest_in(block, mask, skip_nan);
        let (key, wanted) = (best.canonical().key(skip_nan), best.flip(mask));
        // Where positions fall along a row, the complement of a column orders as its position does.
        let (order, earliest) = if block.positions.col < 0 { (!0, block.cols - 1) } else { (0, 0) };
        for (row, items) in block.each_row().enumerate() {
            let state_at = |col| [key, block.positions.at(row, col).first as i64];
            if !beats(state_at(earliest), state) {
                continue;
            }
            let mut found = i32::MAX;
            for (col, &item) in items.iter().enumerate() {
                found = found.min(if same(item, wanted) { col as i32 ^ order } else { i32::MAX });
            }
            if found != i32::MAX {
                state = Self::merge(state, state_at((found ^ order) as usize));
            }
        }
        state
    }

    #[inline(always)]
    fn merge(left: [i64; 2], right: [i64; 2]) -> [i64; 2] {
        [left[0].max(right[0]), if beats(right, left) { right[1] } else { left[1] }]
    }

    #[inline(always)]
    fn finish(self, [key, position]: [i64; 2], count: usize) -> Result<i64, &'static str> {
        match (count, key) {
            (0, _) => Err(NO_ELEMENTS),
            (_, i64::MIN) if T::IS_FLOAT => Err(ONLY_NAN),
            _ => Ok(position),
        }
    }
}

#[inline(always)]
fn beats([key, position]: [i64; 2], other: [i64; 2]) -> bool {
    (key > other[0]) | (key == other[0]) & (position < other[1])
}

/// Equality under which NaN equals NaN.
#[inline(always)]
fn same<T: Ordered>(left: T, right: T) -> bool {
    (left == right) | left.is_nan() & right.is_nan()
}
