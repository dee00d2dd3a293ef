//! Spills only the bits in which a blob's elements differ, where those fit a narrower word.
//!
//! Counts, codes and rounded measurements leave most of their bits alike. Every element shrinks by
//! the same amount, so any box of a blob can still be read alone.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_traits::{AsPrimitive, PrimInt};
use serde::{Deserialize, Serialize};

use crate::kernel::simd::Isa;

/// Elements handled at once, in L1.
const STRIP: usize = 1024;

/// An element is `common | stored << shift`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Narrowing {
    common: u64,
    shift: u8,
    size: u8,
    stored_size: u8,
}

trait Word: Pod + PrimInt + AsPrimitive<u64> {}
impl<T: Pod + PrimInt + AsPrimitive<u64>> Word for T {}

/// Calls a method with the types of an element and of what is stored of it.
macro_rules! with_words {
    ($narrowing:ident.$method:ident $arguments:tt) => {
        match ($narrowing.size, $narrowing.stored_size) {
            (2, _) => $narrowing.$method::<u16, u8> $arguments,
            (4, 1) => $narrowing.$method::<u32, u8> $arguments,
            (4, _) => $narrowing.$method::<u32, u16> $arguments,
            (_, 1) => $narrowing.$method::<u64, u8> $arguments,
            (_, 2) => $narrowing.$method::<u64, u16> $arguments,
            _ => $narrowing.$method::<u64, u32> $arguments,
        }
    };
}

impl Narrowing {
    /// `None` unless the aligned elements of `size` bytes fit in half of that. Most that do not show
    /// it in their first strip.
    pub(super) fn of(data: &[u8], size: usize) -> Option<Self> {
        let (first, differing) = match size {
            2 => survey::<u16>(cast_slice(data)),
            4 => survey::<u32>(cast_slice(data)),
            8 => survey::<u64>(cast_slice(data)),
            _ => None,
        }?;
        Some(Self {
            common: first & !differing,
            shift: (differing.trailing_zeros() % u64::BITS) as u8,
            size: size as u8,
            stored_size: spanned_bytes(differing).next_power_of_two() as u8,
        })
    }

    /// What is stored of `bytes` of elements.
    pub(super) fn stored_bytes(self, bytes: usize) -> usize {
        bytes / usize::from(self.size) * usize::from(self.stored_size)
    }

    /// Narrows the elements in `bytes` of `data` into its front, and gives them. Nothing after
    /// `bytes` changes.
    pub(super) fn pack(self, data: &mut [u8], bytes: Range<usize>) -> &[u8] {
        let len = self.stored_bytes(bytes.len());
        with_words!(self.pack_words(data, bytes));
        &data[..len]
    }

    /// Fills `data` with the elements that are stored in its front.
    pub(super) fn unpack(self, data: &mut [u8]) {
        with_words!(self.unpack_words(data));
    }

    fn pack_words<W: Word + AsPrimitive<N>, N: Word>(self, data: &mut [u8], bytes: Range<usize>) {
        let (elements, shift) =
            (bytes.start / size_of::<W>()..bytes.end / size_of::<W>(), self.shift);
        let mut strip = [N::zero(); STRIP];
        Isa::best().run(
            #[inline(always)]
            || {
                for start in elements.clone().step_by(STRIP) {
                    let strip = &mut strip[..STRIP.min(elements.end - start)];
                    for (stored, &word) in strip.iter_mut().zip(&cast_slice::<_, W>(data)[start..])
                    {
                        *stored = (word >> shift.into()).as_();
                    }
                    cast_slice_mut(data)[start - elements.start..][..strip.len()]
                        .copy_from_slice(strip);
                }
            },
        );
    }

    fn unpack_words<W: Word, N: Word + AsPrimitive<W>>(self, data: &mut [u8])
    where
        u64: AsPrimitive<W>,
    {
        let (count, common, shift) = (data.len() / size_of::<W>(), self.common.as_(), self.shift);
        let mut strip = [N::zero(); STRIP];
        Isa::best().run(
            #[inline(always)]
            || {
                // Backwards, so that a strip covers only what is already unpacked.
                for start in (0..count).step_by(STRIP).rev() {
                    let strip = &mut strip[..STRIP.min(count - start)];
                    strip.copy_from_slice(&cast_slice(data)[start..][..strip.len()]);
                    let words = &mut cast_slice_mut::<_, W>(data)[start..];
                    for (word, &stored) in words.iter_mut().zip(&*strip) {
                        *word = common | AsPrimitive::<W>::as_(stored) << shift.into();
                    }
                }
            },
        );
    }
}

/// The first word and the bits in which any differs from it, unless those span over half a word.
fn survey<W: Word>(words: &[W]) -> Option<(u64, u64)> {
    let (&first, mut differing) = (words.first()?, 0);
    Isa::best().run(
        #[inline(always)]
        || {
            for strip in words.chunks(STRIP) {
                let mut bits = W::zero();
                for &word in strip {
                    bits = bits | (word ^ first);
                }
                differing |= bits.as_();
                if spanned_bytes(differing) > size_of::<W>() / 2 {
                    return None;
                }
            }
            Some((first.as_(), differing))
        },
    )
}

/// The bytes that hold all from the lowest set bit to the highest.
fn spanned_bytes(bits: u64) -> usize {
    u64::BITS.saturating_sub(bits.leading_zeros() + bits.trailing_zeros()).div_ceil(8) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Elements of `size` bytes that differ in `width` bits from `shift` up, the highest of them
    /// only in the last element.
    fn elements(size: usize, width: usize, shift: usize) -> Vec<u64> {
        let count = 2 * STRIP + 56;
        let element = |index: usize| {
            let noise = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
            let varied =
                (noise % (1 << (width - 1))) | (u64::from(index == count - 1) << (width - 1));
            0xa5c3_96e1_5a3c_691e ^ varied << shift
        };
        let mut words = vec![0; count * size / 8];
        for (index, bytes) in cast_slice_mut::<_, u8>(&mut words).chunks_mut(size).enumerate() {
            bytes.copy_from_slice(&element(index).to_le_bytes()[..size]);
            if cfg!(target_endian = "big") {
                bytes.reverse();
            }
        }
        words
    }

    #[test]
    fn every_span_of_bits_comes_back() {
        for size in [2, 4, 8] {
            for (width, shift) in (1..=8 * size).flat_map(|n| [(n, 0), (n, 8 * size - n)]) {
                let mut words = elements(size, width, shift);
                let original: Vec<u8> = cast_slice(&words).to_vec();
                let data: &mut [u8] = cast_slice_mut(&mut words);
                let narrowing = Narrowing::of(data, size);
                assert_eq!(narrowing.is_some(), width <= 4 * size, "{size} {width} {shift}");
                let Some(narrowing) = narrowing else { continue };
                let mut stored = narrowing.pack(data, 0..24).to_vec();
                stored.extend(narrowing.pack(data, 24..original.len()));
                assert_eq!(stored.len(), data.len() / size * width.div_ceil(8).next_power_of_two());
                data[..stored.len()].copy_from_slice(&stored);
                narrowing.unpack(data);
                assert!(*data == original, "{size} {width} {shift}");
            }
        }
    }

    #[test]
    fn equal_elements_take_a_byte_each() {
        let mut words = [-1.5f64; 3];
        let data: &mut [u8] = cast_slice_mut(&mut words);
        let narrowing = Narrowing::of(data, 8).unwrap();
        assert_eq!(narrowing.pack(data, 0..24).len(), 3);
        narrowing.unpack(data);
        assert_eq!(words, [-1.5; 3]);
    }
}
