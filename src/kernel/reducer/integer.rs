//! Exact sums, means and products of integers. Only a result that does not fit is an error: a
//! partial result may be of any size.

use num_traits::{AsPrimitive, PrimInt};

use super::block::Block;
use super::fold::Fold;
use super::narrow::Narrow;
use super::{Reducer, Steps};
use crate::kernel::reduction::ReduceKind;

/// The bits of an integer of either signedness.
pub(super) trait Bits: Default + PrimInt + AsPrimitive<u64> {}

impl<T: Default + PrimInt + AsPrimitive<u64>> Bits for T {}

/// The state is an `i128`, low word first, which holds the sum of 2^63 elements.
#[derive(Clone, Copy)]
pub(super) struct IntegerSum<T> {
    /// The sign bit of a signed dtype, else 0. Flipping it adds it, and leaves an unsigned number.
    bias: T,
    is_mean: bool,
    is_unsigned: bool,
}

impl<T: Bits> IntegerSum<T> {
    /// The state of at most `BLOCK` items, added in the narrowest lanes that hold their sum.
    #[inline(always)]
    fn sum(self, items: &[T]) -> [u64; 2] {
        let (mut narrow, mut low, mut high) = (0u32, 0u64, 0u64);
        for &item in items {
            let biased: u64 = (item ^ self.bias).as_();
            match size_of::<T>() {
                1 | 2 => narrow += biased as u32,
                _ => (low, high) = (low + (biased & 0xffff_ffff), high + (biased >> 32)),
            }
        }
        let (bias, count) = (self.bias.as_(), items.len() as u64);
        let low = (low + u64::from(narrow)) as i64 - (count * (bias & 0xffff_ffff)) as i64;
        let low = [low as u64, (low >> 63) as u64];
        if size_of::<T>() < 8 {
            return low;
        }
        let high = high as i64 - (count * (bias >> 32)) as i64;
        Self::merge(low, [(high << 32) as u64, (high >> 32) as u64])
    }
}

impl<T: Bits> Fold for IntegerSum<T> {
    type Item = T;
    type State = [u64; 2];
    type Output = u64;

    const PLANES: usize = 2;
    const EMPTY: [u64; 2] = [0; 2];
    /// So many 16-bit numbers sum within 32 bits.
    const BLOCK: usize = 1 << 16;

    fn new(reducer: &Reducer) -> Self {
        Self {
            bias: if reducer.dtype.is_signed() { T::one().rotate_right(1) } else { T::zero() },
            is_mean: reducer.kind == ReduceKind::Mean,
            is_unsigned: reducer.dtype.is_unsigned(),
        }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], _: Steps) -> [u64; 2] {
        self.sum(&items)
    }

    #[inline(always)]
    fn block(self, mut state: [u64; 2], block: Block<'_, T>) -> [u64; 2] {
        for row in block.each_row() {
            state = Self::merge(state, self.sum(row));
        }
        state
    }

    #[inline(always)]
    fn merge(left: [u64; 2], right: [u64; 2]) -> [u64; 2] {
        let low = left[0].wrapping_add(right[0]);
        // The carry from the top bits alone, since an add with carry does not vectorise.
        let carry = (left[0] & right[0] | (left[0] | right[0]) & !low) >> 63;
        [low, left[1].wrapping_add(right[1]).wrapping_add(carry)]
    }

    #[inline(always)]
    fn finish(self, [low, high]: [u64; 2], count: usize) -> Result<u64, &'static str> {
        let sum = i128::from(high as i64) << 64 | i128::from(low);
        match (self.is_mean, self.is_unsigned, i64::try_from(sum)) {
            (true, _, Ok(sum)) => Ok((sum as f64 / count as f64).to_bits()),
            (true, _, Err(_)) => Ok((wide_to_float(sum) / count as f64).to_bits()),
            (false, true, _) if high != 0 => Err("the sum overflows uint64: cast to float64 first"),
            (false, false, Err(_)) => Err("the sum overflows int64: cast to float64 first"),
            (false, ..) => Ok(low),
        }
    }
}

macro_rules! narrow_sums {
    ($($item:ty: $double:ty),+) => {$(
        impl Narrow for IntegerSum<$item> {
            /// A sum of biased items.
            type Partial = $double;

            #[inline(always)]
            fn nothing(self) -> $double {
                0
            }

            #[inline(always)]
            fn add(self, sum: $double, item: $item) -> $double {
                sum + <$double>::from(item ^ self.bias)
            }

            #[inline(always)]
            fn widen(self, sum: $double, rows: usize) -> [u64; 2] {
                let sum = sum as i64 - rows as i64 * i64::from(self.bias);
                [sum as u64, (sum >> 63) as u64]
            }
        }
    )+};
}

narrow_sums!(u8: u16, u16: u32, u32: u64);

/// Out of line, or this slow conversion is hoisted above the test that avoids it.
#[cold]
#[inline(never)]
fn wide_to_float(sum: i128) -> f64 {
    sum as f64
}

/// The state is the magnitude of the product, then its flags.
#[derive(Clone, Copy)]
pub(super) struct IntegerProduct {
    is_signed: bool,
}

const NEGATIVE: u64 = 1;
/// The magnitude has passed 64 bits, and now tells only whether a factor was 0.
const OVERFLOWED: u64 = 2;

impl IntegerProduct {
    #[inline(always)]
    fn multiply(self, mut state: [u64; 2], items: &[u64]) -> [u64; 2] {
        for &item in items {
            let negative = self.is_signed && (item as i64) < 0;
            let factor = if negative { [item.wrapping_neg(), NEGATIVE] } else { [item, 0] };
            state = Self::merge(state, factor);
        }
        state
    }
}

impl Fold for IntegerProduct {
    type Item = u64;
    type State = [u64; 2];
    type Output = u64;

    const PLANES: usize = 2;
    const EMPTY: [u64; 2] = [1, 0];
    const BLOCK: usize = 1 << 16;

    fn new(reducer: &Reducer) -> Self {
        Self { is_signed: reducer.dtype.is_signed() }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [u64; N], _: Steps) -> [u64; 2] {
        self.multiply(Self::EMPTY, &items)
    }

    #[inline(always)]
    fn block(self, state: [u64; 2], block: Block<'_, u64>) -> [u64; 2] {
        block.each_row().fold(state, |state, row| self.multiply(state, row))
    }

    #[inline(always)]
    fn merge(left: [u64; 2], right: [u64; 2]) -> [u64; 2] {
        let flags = (left[1] ^ right[1]) & NEGATIVE | (left[1] | right[1]) & OVERFLOWED;
        left[0].checked_mul(right[0]).map_or([1, flags | OVERFLOWED], |product| [product, flags])
    }

    #[inline(always)]
    fn finish(self, [magnitude, flags]: [u64; 2], _: usize) -> Result<u64, &'static str> {
        let overflowed = flags & OVERFLOWED != 0 && magnitude != 0;
        let negative = flags & NEGATIVE != 0;
        if self.is_signed && (overflowed || magnitude > i64::MAX as u64 + u64::from(negative)) {
            Err("the product overflows int64: cast to float64 first")
        } else if overflowed {
            Err("the product overflows uint64: cast to float64 first")
        } else {
            Ok(if negative { magnitude.wrapping_neg() } else { magnitude })
        }
    }
}
