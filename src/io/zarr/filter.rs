//! The filters of numcodecs, which turn one list of numbers into another. They are undone with
//! NumPy's arithmetic, so that the values are zarr-python's to the bit.

use std::io;

use serde_json::Value as Json;

use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::invalid;
use crate::types::{DType, Number, with_element};

/// Elements that are converted at a time, on the stack.
const BLOCK: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Filter {
    inverse: Inverse,
    pub(super) decoded: Encoding,
    pub(super) stored: Encoding,
}

#[derive(Clone, Copy)]
enum Inverse {
    Cast,
    RunningSum,
    Unscale { scale: f64, offset: f64 },
}

impl Filter {
    /// `None` if the codec is no filter. It takes in `given` unless it says otherwise.
    pub(super) fn parse(
        name: &str,
        configuration: &Json,
        given: Encoding,
    ) -> Option<Result<Self, String>> {
        let (inverse, decoded, stored) = match name {
            "astype" => (Some(Inverse::Cast), "decode_dtype", "encode_dtype"),
            "bitround" | "quantize" => (Some(Inverse::Cast), "dtype", "astype"),
            "delta" => (Some(Inverse::RunningSum), "dtype", "astype"),
            "fixedscaleoffset" => {
                let both = configuration["scale"].as_f64().zip(configuration["offset"].as_f64());
                (both.map(|(scale, offset)| Inverse::Unscale { scale, offset }), "dtype", "astype")
            }
            _ => return None,
        };
        let element = |field: &str, default| match &configuration[field] {
            Json::Null => default,
            Json::String(text) => {
                Some(Encoding::named(&numpy_name(text)).ok()?.big_endian(text.starts_with('>')))
            }
            _ => None,
        };
        let filter = element(decoded, Some(given)).and_then(|decoded| {
            Some(Self { inverse: inverse?, decoded, stored: element(stored, Some(decoded))? })
        });
        let filter = filter.filter(|filter| filter.is_identity() || filter.is_computable());
        Some(filter.ok_or_else(|| format!("codec {name} is not supported as {configuration}")))
    }

    /// Whether there is nothing to undo, as after rounding.
    pub(super) fn is_identity(self) -> bool {
        matches!(self.inverse, Inverse::Cast) && self.decoded == self.stored
    }

    /// There is no arithmetic here on booleans, on complex numbers or in half precision.
    fn is_computable(self) -> bool {
        let is_full = |element: Encoding| element.size() == element.dtype.size();
        let is_bool = [self.decoded, self.stored].iter().any(|side| side.dtype == DType::Bool);
        let is_complex = self.decoded.dtype.is_complex() || self.stored.dtype.is_complex();
        !is_complex
            && is_full(self.decoded)
            && match self.inverse {
                Inverse::Cast => true,
                Inverse::RunningSum => !is_bool,
                Inverse::Unscale { .. } => is_full(self.stored),
            }
    }

    /// Decodes into the front of `out`, and gives the length there.
    pub(super) fn decode(self, encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
        let Self { inverse, decoded, stored } = self;
        let len = encoded.len() / stored.size() * decoded.size();
        if !encoded.len().is_multiple_of(stored.size()) || len > out.len() {
            return Err(invalid(format!("a filter cannot have given {} bytes", encoded.len())));
        }
        let (mut aligned, mut numbers) = ([0u64; BLOCK], [Number::Int(0); BLOCK]);
        let buffer: &mut [u8] = bytemuck::cast_slice_mut(&mut aligned);
        let mut sum = match stored.dtype.is_float() || decoded.dtype.is_float() {
            true => Number::Float(-0.0),
            false => Number::Int(0),
        };
        let blocks = encoded.chunks(BLOCK * stored.size());
        for (from, to) in blocks.zip(out[..len].chunks_mut(BLOCK * decoded.size())) {
            let numbers = &mut numbers[..from.len() / stored.size()];
            buffer[..from.len()].copy_from_slice(from);
            stored.decode(buffer, numbers.len());
            with_element!(stored.dtype, T => {
                for (number, bytes) in numbers.iter_mut().zip(buffer.chunks_exact(size_of::<T>())) {
                    *number = Number::of(bytemuck::checked::pod_read_unaligned::<T>(bytes));
                }
            });
            match inverse {
                Inverse::Cast => {}
                Inverse::RunningSum => {
                    accumulate(numbers, &mut sum, stored.dtype.promote(decoded.dtype));
                }
                Inverse::Unscale { scale, offset } => unscale(numbers, scale, offset, stored.dtype),
            }
            with_element!(decoded.dtype, T => {
                for (number, bytes) in numbers.iter().zip(buffer.chunks_exact_mut(size_of::<T>())) {
                    bytes.copy_from_slice(bytemuck::bytes_of(&number.to::<T>()));
                }
            });
            // Swapping bytes is its own inverse.
            decoded.decode(buffer, numbers.len());
            to.copy_from_slice(&buffer[..to.len()]);
        }
        Ok(len)
    }
}

fn accumulate(numbers: &mut [Number], sum: &mut Number, precision: DType) {
    for number in numbers {
        *sum = match *sum {
            Number::Float(sum) if precision == DType::F32 => {
                Number::of(sum as f32 + number.to_f64() as f32)
            }
            Number::Float(sum) => Number::Float(sum + number.to_f64()),
            sum => Number::Int(sum.to_i128().wrapping_add(number.to_i128())),
        };
        *number = *sum;
    }
}

fn unscale(numbers: &mut [Number], scale: f64, offset: f64, stored: DType) {
    for number in numbers {
        *number = match stored {
            DType::F32 => Number::of(number.to_f64() as f32 / scale as f32 + offset as f32),
            _ => Number::Float(number.to_f64() / scale + offset),
        };
    }
}
