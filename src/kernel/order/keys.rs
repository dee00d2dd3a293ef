//! Elements as keys, and back.

use std::ops::{Add, BitAnd, BitXor, Not, Shr};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernel::simd::Isa;
use crate::types::DType;

/// `i32` or `i64`.
pub(crate) trait Key:
    Pod
    + Ord
    + From<i32>
    + Into<i64>
    + Add<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shr<usize, Output = Self>
{
    const MIN: Self;
    const MAX: Self;
    /// The bits of infinity in the float of this width.
    const INFINITY: Self;
    fn wrapping(wide: i64) -> Self;
}

macro_rules! keys {
    ($($key:ty: $float:ty),*) => {$(
        impl Key for $key {
            const MIN: Self = <$key>::MIN;
            const MAX: Self = <$key>::MAX;
            const INFINITY: Self = <$float>::INFINITY.to_bits() as Self;

            #[inline(always)]
            fn wrapping(wide: i64) -> Self {
                wide as Self
            }
        }
    )*};
}

keys!(i32: f32, i64: f64);

/// Evaluates `$body` with `$K` naming the key of the width of `$dtype`.
macro_rules! with_key {
    ($dtype:expr, $K:ident => $body:expr) => {
        if $dtype.size() == 4 {
            type $K = i32;
            $body
        } else {
            type $K = i64;
            $body
        }
    };
}
pub(crate) use with_key;

/// How elements of 4 or 8 bytes become keys. Every NaN has the last key of an ascending order.
#[derive(Clone, Copy)]
pub(crate) struct Coding {
    pub(crate) dtype: DType,
    pub(crate) is_descending: bool,
    /// Whether -0.0 gets the key of 0.0, rather than the one before it.
    pub(crate) joins_zeros: bool,
}

/// Turns the bits of a float into its key, and its key into its bits.
#[inline(always)]
fn mirrored<K: Key>(bits: K) -> K {
    bits ^ (bits >> (8 * size_of::<K>() - 1) & K::MAX)
}

impl Coding {
    pub(crate) fn key_dtype(self) -> DType {
        with_key!(self.dtype, K => <K as crate::types::Element>::DTYPE)
    }

    pub(crate) fn greatest_key(self) -> i64 {
        if self.dtype.size() == 4 { i32::MAX.into() } else { i64::MAX }
    }

    fn flipped_bits<K: Key>(self) -> K {
        let sign = if self.dtype.is_unsigned() { K::MIN } else { K::from(0) };
        if self.is_descending { !sign } else { sign }
    }

    pub(crate) fn encode(self, elements: &[u8], keys: &mut [u8]) {
        with_key!(self.dtype, K => {
            let (flip, is_float) = (self.flipped_bits::<K>(), self.dtype.is_float());
            let zero = if self.joins_zeros { 0 } else { -1 };
            map(elements, keys, #[inline(always)] |bits: K| {
                let key = if bits == K::MIN { zero } else { mirrored(bits) };
                let key = if bits & K::MAX > K::INFINITY { K::MAX } else { key };
                flip ^ if is_float { key } else { bits }
            })
        })
    }

    pub(crate) fn decode(self, keys: &[u8], elements: &mut [u8]) {
        with_key!(self.dtype, K => map(keys, elements, #[inline(always)] |key: K| self.bits(key)))
    }

    /// The bits of the element that has `key`.
    #[inline(always)]
    pub(super) fn bits<K: Key>(self, key: K) -> K {
        let key = key ^ self.flipped_bits();
        // The NaN that arithmetic gives has one bit set after its exponent.
        let nan = K::INFINITY ^ (K::INFINITY >> 1 & !K::INFINITY);
        match self.dtype.is_float() {
            true if key == K::MAX => nan,
            true => mirrored(key),
            false => key,
        }
    }
}

fn map<K: Key>(from: &[u8], to: &mut [u8], change: impl Fn(K) -> K) {
    let (from, to) = (cast_slice::<u8, K>(from), cast_slice_mut::<u8, K>(to));
    Isa::best().run(
        #[inline(always)]
        || {
            for (slot, &bits) in to.iter_mut().zip(from) {
                *slot = change(bits);
            }
        },
    );
}
