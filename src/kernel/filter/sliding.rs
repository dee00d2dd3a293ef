//! The mean, minimum or maximum of each window along an axis, by doubling.
//!
//! Windows of 1, 2, 4 and so on are each made of two of the last, and those that the length has as
//! bits are joined. That is a few vector passes for any length. Unlike a running sum it never
//! subtracts, so a NaN or a huge element affects only the windows that hold it.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernel::simd::Isa;
use crate::types::DType;

/// Joins the elements of two slices into a third of the same length.
type Join = fn(&[u8], &[u8], &mut [u8]);

pub(crate) struct Sliding {
    join: Join,
    len: usize,
    /// The dtype of a mean, whose sums are still to be divided.
    mean: Option<DType>,
}

macro_rules! extremes {
    ($dtype:expr, $beats:tt) => {
        match $dtype {
            DType::I8 => extremes!(@of i8, $beats),
            DType::I16 => extremes!(@of i16, $beats),
            DType::I32 => extremes!(@of i32, $beats),
            DType::I64 => extremes!(@of i64, $beats),
            DType::U16 => extremes!(@of u16, $beats),
            DType::U32 => extremes!(@of u32, $beats),
            DType::U64 => extremes!(@of u64, $beats),
            DType::F32 => |a, b, out| join(a, b, out, |a: f32, b| if a $beats b || a.is_nan() { a } else { b }),
            DType::F64 => |a, b, out| join(a, b, out, |a: f64, b| if a $beats b || a.is_nan() { a } else { b }),
            _ => extremes!(@of u8, $beats),
        }
    };
    (@of $type:ty, $beats:tt) => {
        |a, b, out| join(a, b, out, |a: $type, b| if a $beats b { a } else { b })
    };
}

impl Sliding {
    /// `dtype` is `f32` or `f64`.
    pub(crate) fn mean(len: usize, dtype: DType) -> Self {
        let join: Join = match dtype {
            DType::F32 => |a, b, out| join(a, b, out, |a: f32, b| a + b),
            _ => |a, b, out| join(a, b, out, |a: f64, b| a + b),
        };
        Self { join, len, mean: Some(dtype) }
    }

    pub(crate) fn minimum(len: usize, dtype: DType) -> Self {
        Self { join: extremes!(dtype, <), len, mean: None }
    }

    pub(crate) fn maximum(len: usize, dtype: DType) -> Self {
        Self { join: extremes!(dtype, >), len, mean: None }
    }

    /// `panel` has rows of `width` bytes, and a window is at least two of them. `spare` has room for two panels.
    pub(super) fn run(&self, panel: &[u8], spare: &mut [u8], width: usize, out: &mut [u8]) {
        // Each row of `windows` is the result for `len` rows; a set bit adds one more from `panel`.
        let (spare, other) = spare.split_at_mut(spare.len() / 2);
        let (mut windows, mut next, mut len) = (spare, other, 1);
        for bit in (0..self.len.ilog2()).rev() {
            for added in [len, self.len >> bit & 1] {
                if added == 0 {
                    continue;
                }
                let bytes = panel.len() - (len + added - 1) * width;
                let first: &[u8] = if len == 1 { panel } else { windows };
                let second: &[u8] = if added == 1 { panel } else { windows };
                let to = if len + added == self.len { &mut *out } else { &mut next[..bytes] };
                (self.join)(&first[..bytes], &second[len * width..][..bytes], to);
                std::mem::swap(&mut windows, &mut next);
                len += added;
            }
        }
        match self.mean {
            Some(DType::F32) => {
                cast_slice_mut(out).iter_mut().for_each(|sum: &mut f32| *sum /= len as f32)
            }
            Some(_) => cast_slice_mut(out).iter_mut().for_each(|sum: &mut f64| *sum /= len as f64),
            None => {}
        }
    }
}

#[inline(always)]
fn join<T: Pod>(a: &[u8], b: &[u8], out: &mut [u8], op: impl Fn(T, T) -> T) {
    let (a, b, out): (&[T], &[T], &mut [T]) = (cast_slice(a), cast_slice(b), cast_slice_mut(out));
    Isa::best().run(
        #[inline(always)]
        || {
            for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *out = op(a, b);
            }
        },
    )
}
