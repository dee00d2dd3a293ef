//! Decodes Snappy's raw format.
//!
//! Columns of numbers and short text give elements of a few bytes, each of which must wait to learn
//! where the last one ends. So that is worked out beforehand for every byte of a stretch, in vectors,
//! and the main loop treats literals and copies alike, as a move of fixed size.

use std::hint::select_unpredictable;

use crate::types::simd::Isa;

/// The most that the main loop moves for an element, and what it moves for a short one.
const LONG_MOVE: usize = 64;
const SHORT_MOVE: usize = 16;
const STRETCH_BYTES: usize = 512;
/// A literal's tag holds a length up to this, or else how many bytes do.
const LONGEST_IN_TAG: u8 = 60;

/// What a tag says of its element.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Element {
    /// A copy's offset is the next two bytes under `mask`, plus `offset`. A literal's counts as its
    /// length, and that of a rare element as 0, so that the main loop has one test for all.
    mask: u16,
    offset: u16,
    len: u16,
}

static ELEMENTS: [Element; 256] = {
    let mut all = [Element { mask: 0, offset: 0, len: 0 }; 256];
    let mut tag = 0;
    while tag < all.len() {
        let high = (tag >> 2) as u16;
        let (mask, offset, len) = match tag & 3 {
            0 if high < LONGEST_IN_TAG as u16 => (0, high + 1, high + 1),
            1 => (0xff, high >> 3 << 8, 4 + (high & 7)),
            2 => (0xffff, 0, high + 1),
            _ => (0, 0, high + 1),
        };
        all[tag] = Element { mask, offset, len };
        tag += 1;
    }
    all
};

/// Fills `out`. Gives `None` if `stored` is malformed, or stands for another length.
pub(super) fn decompress(stored: &[u8], out: &mut [u8]) -> Option<()> {
    let header = 1 + stored.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let len = stored[..header].iter().rfold(0, |len, byte| len << 7 | u64::from(byte & 0x7f));
    if len != out.len() as u64 {
        return None;
    }
    let (mut rest, mut to, mut ends) = (&stored[header..], 0, [0; STRETCH_BYTES]);
    while !rest.is_empty() {
        let ends = &mut ends[..rest.len().saturating_sub(1 + LONG_MOVE).min(STRETCH_BYTES)];
        find_ends(rest, ends);
        let mut from = 0;
        loop {
            // SAFETY: a tag and a long move follow each byte of the stretch.
            (from, to) = unsafe { common_elements(rest, ends, from, out, to) };
            if from >= ends.len().max(1) {
                break;
            }
            (from, to) = any_element(rest, from, out, to)?;
        }
        rest = &rest[from..];
    }
    (to == out.len()).then_some(())
}

/// Where an element would end if it began at each byte, unless it is rare.
fn find_ends(stored: &[u8], ends: &mut [u16]) {
    Isa::best().run(
        #[inline(always)]
        || {
            for (at, (end, tag)) in ends.iter_mut().zip(stored).enumerate() {
                let len = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
                *end = at as u16 + u16::from(len);
            }
        },
    );
}

/// Goes on through the stretch, or to an element that is rare, overlaps its source, is malformed,
/// or is near an end of `out`.
///
/// # Safety
/// `ends` is empty, or shorter than `stored` by more than a long move.
#[inline(always)]
unsafe fn common_elements(
    stored: &[u8],
    ends: &[u16],
    mut from: usize,
    out: &mut [u8],
    mut to: usize,
) -> (usize, usize) {
    let (last, output) = (out.len().saturating_sub(LONG_MOVE), out.as_mut_ptr());
    while from < ends.len() && to < last {
        // SAFETY: a long move fits after the tag and at `to`, and a copy's source starts before `to`.
        unsafe {
            let (tag, after) = (*stored.get_unchecked(from), stored.as_ptr().add(from + 1));
            let element = &ELEMENTS[usize::from(tag)];
            let word = u16::from_le_bytes(after.cast::<[u8; 2]>().read());
            let offset = usize::from(word & element.mask | element.offset);
            let len = usize::from(element.len);
            if offset < len || offset > to {
                break;
            }
            let source = select_unpredictable(tag & 3 == 0, after, output.add(to - offset));
            if len > SHORT_MOVE {
                std::hint::cold_path();
                let bytes = source.cast::<[u8; LONG_MOVE]>().read();
                output.add(to).cast::<[u8; LONG_MOVE]>().write(bytes);
            } else {
                std::ptr::copy(source, output.add(to), SHORT_MOVE);
            }
            to += len;
        }
        from = usize::from(ends[from]);
    }
    (from, to)
}

#[inline(always)]
fn any_element(stored: &[u8], from: usize, out: &mut [u8], to: usize) -> Option<(usize, usize)> {
    let (tag, element) = (stored[from], ELEMENTS[usize::from(stored[from])]);
    let extra = [((tag >> 2) + 1).saturating_sub(LONGEST_IN_TAG), 1, 2, 4][usize::from(tag & 3)];
    let after = from + 1 + usize::from(extra);
    let number =
        stored.get(from + 1..after)?.iter().rfold(0, |all, &it| all << 8 | usize::from(it));
    if tag & 3 == 0 {
        let len = if extra > 0 { number.checked_add(1)? } else { element.len.into() };
        out[to..].get_mut(..len)?.copy_from_slice(stored[after..].get(..len)?);
        return Some((after + len, to + len));
    }
    let (offset, end) = (number + usize::from(element.offset), to + usize::from(element.len));
    let start = to.checked_sub(offset).filter(|_| offset > 0 && end <= out.len())?;
    // A source that overlaps repeats itself, so what can be copied at once doubles.
    let mut done = to;
    while done < end {
        let len = (done - start).min(end - done);
        if len <= SHORT_MOVE && done + SHORT_MOVE <= out.len() {
            out.copy_within(start..start + SHORT_MOVE, done);
        } else {
            out.copy_within(start..start + len, done);
        }
        done += len;
    }
    Some((after, end))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise, runs and repeats at every distance, from a seed.
    fn sample(seed: u64, len: usize) -> Vec<u8> {
        let (mut state, mut bytes) = (seed, Vec::new());
        let mut draw = |end: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % end
        };
        while bytes.len() < len {
            let (count, reach) = (1 + draw(4 << (seed % 8)), 1 + draw(3 << (seed % 15)));
            let repeats = reach <= bytes.len() && draw(2) == 0;
            for _ in 0..count {
                bytes.push(if repeats { bytes[bytes.len() - reach] } else { draw(256) as u8 });
            }
        }
        bytes
    }

    fn decompressed(stored: &[u8], len: usize) -> Option<Vec<u8>> {
        let mut out = vec![0; len];
        decompress(stored, &mut out).map(|()| out)
    }

    #[test]
    fn it_agrees_with_the_snap_crate_on_whole_and_damaged_input() {
        for seed in 0..400 {
            let plain = sample(seed, [0, 9, 70, 1500, 90_000][seed as usize % 5]);
            let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            assert!(decompressed(&stored, plain.len()).unwrap() == plain, "seed {seed}");
            assert!(decompressed(&stored[..stored.len() - 1], plain.len()).is_none());
            assert!(decompressed(&stored, plain.len() + 1).is_none());
            for at in (3..stored.len()).step_by(1 + stored.len() / 20) {
                let mut damaged = stored.clone();
                damaged[at] ^= 1 << (at % 8);
                let expected = snap::raw::Decoder::new().decompress_vec(&damaged).ok();
                assert!(decompressed(&damaged, plain.len()) == expected, "seed {seed}, byte {at}");
            }
        }
    }

    #[test]
    fn an_offset_may_take_four_bytes() {
        let stored = [7, 1 << 2, b'a', b'b', 4 << 2 | 3, 2, 0, 0, 0];
        assert_eq!(decompressed(&stored, 7).unwrap(), b"abababa");
    }
}
