//! Medians of large windows of narrow keys, by a histogram that slides with the window.

use bytemuck::cast_slice_mut;
use num_traits::AsPrimitive;

/// Keys are also counted in blocks of this many, so that the median can skip over gaps.
const BLOCK: usize = 64;

pub(super) struct Histogram {
    /// How many keys there are: a multiple of [`BLOCK`].
    pub(super) bins: usize,
    /// The window's length along the axis on which it slides.
    pub(super) len: usize,
}

impl Histogram {
    pub(super) fn scratch_bytes(&self) -> usize {
        (self.bins + self.bins / BLOCK) * size_of::<u32>()
    }

    /// As [`Median::run`](super::Median::run). `scratch` holds zeros, before and after.
    pub(super) fn run<K: AsPrimitive<usize>>(
        &self,
        keys: &[K],
        places: &[usize],
        step: usize,
        out: &mut [K],
        scratch: &mut [u8],
    ) where
        usize: AsPrimitive<K>,
    {
        let counts: &mut [u32] = cast_slice_mut(&mut scratch[..self.scratch_bytes()]);
        let (bins, blocks) = counts.split_at_mut(self.bins);
        let (middle, windows) = (places.len() as u32 / 2, out.len() / step);
        // `below` counts the window's keys that are less than `median`.
        let (mut median, mut below) = (0, 0u32);
        for lane in 0..step {
            for along in 0..windows + 2 * self.len - 1 {
                let entering = (along < windows + self.len - 1).then_some((along, 1));
                let leaving = along.checked_sub(self.len).map(|along| (along, -1));
                for (along, change) in entering.into_iter().chain(leaving) {
                    let face = &keys[lane + along * step..];
                    for &place in places.iter().step_by(self.len) {
                        let key: usize = face[place].as_();
                        bins[key] = bins[key].wrapping_add_signed(change);
                        blocks[key / BLOCK] = blocks[key / BLOCK].wrapping_add_signed(change);
                        below = below.wrapping_add_signed(change * i32::from(key < median));
                    }
                }
                let Some(window) = (along + 1).checked_sub(self.len).filter(|&it| it < windows)
                else {
                    continue;
                };
                while below > middle {
                    let skips = median % BLOCK == 0 && below - blocks[median / BLOCK - 1] > middle;
                    median -= if skips { BLOCK } else { 1 };
                    below -= if skips { blocks[median / BLOCK] } else { bins[median] };
                }
                while below + bins[median] <= middle {
                    let skips = median % BLOCK == 0 && below + blocks[median / BLOCK] <= middle;
                    below += if skips { blocks[median / BLOCK] } else { bins[median] };
                    median += if skips { BLOCK } else { 1 };
                }
                out[lane + window * step] = median.as_();
            }
        }
    }
}
