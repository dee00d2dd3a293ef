//! Arrays whose elements follow from their position alone.

mod philox;
mod random;
#[cfg(test)]
mod tests;

use bytemuck::cast_slice_mut;

use self::philox::Batch;
use self::random::Draw;
use super::reducer::Steps;
use super::simd::Isa;
use crate::types::{DType, Value};

/// Each element is a function of its row-major position in the generated array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Generator {
    /// The position itself, as `i64`.
    Position,
    /// Floats in `[0, 1)`.
    Uniform { seed: u64, dtype: DType },
    /// Floats of mean 0 and variance 1.
    Normal { seed: u64, dtype: DType },
    /// Integers from `low` to `low + last`, both included, of the dtype of `low`.
    Integers { seed: u64, low: Value, last: u64 },
}

impl Generator {
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Position => DType::I64,
            Self::Uniform { dtype, .. } | Self::Normal { dtype, .. } => dtype,
            Self::Integers { low, .. } => low.dtype(),
        }
    }

    /// Fills `out` with rows of `cols` elements, from those at `positions`.
    pub(crate) fn fill(self, isa: Isa, positions: Steps, cols: usize, out: &mut [u8]) {
        let mut batch = Batch::new();
        for (row, out) in out.chunks_mut(cols.max(1) * self.dtype().size()).enumerate() {
            let first = positions.first.wrapping_add(positions.row * row as isize);
            self.fill_row(isa, &mut batch, first as usize, positions.col, out);
        }
    }

    fn fill_row(self, isa: Isa, batch: &mut Batch, first: usize, stride: isize, out: &mut [u8]) {
        let draw = |batch, seed| Draw { batch, isa, seed, first, stride };
        match self {
            Self::Position => isa.run(
                #[inline(always)]
                move || {
                    let mut position = first as i64;
                    for item in cast_slice_mut(out) {
                        *item = position;
                        position = position.wrapping_add(stride as i64);
                    }
                },
            ),
            Self::Uniform { seed, dtype: DType::F32 } => {
                draw(batch, seed).uniform_f32(cast_slice_mut(out))
            }
            Self::Uniform { seed, .. } => draw(batch, seed).uniform_f64(cast_slice_mut(out)),
            Self::Normal { seed, dtype: DType::F32 } => {
                draw(batch, seed).normal(cast_slice_mut(out), |value| value as f32);
            }
            Self::Normal { seed, .. } => {
                draw(batch, seed).normal(cast_slice_mut(out), |value| value)
            }
            Self::Integers { seed, low, last } => {
                let (draw, base) = (draw(batch, seed), low.number().to_i128() as u64);
                let place = move |offset| base.wrapping_add(offset);
                match low.dtype().size() {
                    1 => draw.integers(last, out, |offset| place(offset) as u8),
                    2 => draw.integers(last, cast_slice_mut(out), |offset| place(offset) as u16),
                    4 => draw.integers(last, cast_slice_mut(out), |offset| place(offset) as u32),
                    _ => draw.integers(last, cast_slice_mut(out), place),
                }
            }
        }
    }
}
