//! The encoding of dictionary codes and of levels: runs that either repeat one value or pack many.
//!
//! `None` means that the bytes end early or are malformed.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::header::varint;

/// A place in a sequence of runs. Each call is given the same bytes.
#[derive(Clone, Copy)]
pub(super) struct Hybrid {
    /// Bits a value, at most 32.
    width: usize,
    /// Where the next run begins.
    next: usize,
    /// Values left in this run.
    left: usize,
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// With the bit at which its next value begins.
    Packed(usize),
}

impl Hybrid {
    pub(super) fn new(start: usize, width: u8) -> Option<Self> {
        let width = Some(width.into()).filter(|&width| width <= 32)?;
        Some(Self { width, next: start, left: 0, run: Run::Repeated(0) })
    }

    pub(super) fn read(&mut self, bytes: &[u8], mut out: &mut [u32]) -> Option<()> {
        while !out.is_empty() {
            let (run, count) = self.step(bytes, out.len())?;
            let front = out.split_off_mut(..count)?;
            match run {
                Run::Repeated(value) => front.fill(value),
                Run::Packed(bit) => unpack(bytes, bit, self.width, front),
            }
        }
        Some(())
    }

    pub(super) fn skip(&mut self, bytes: &[u8], mut count: usize) -> Option<()> {
        while count > 0 {
            count -= self.step(bytes, count)?.1;
        }
        Some(())
    }

    /// Passes up to `most` values of one run. Those that it gives lie within `bytes`.
    fn step(&mut self, bytes: &[u8], most: usize) -> Option<(Run, usize)> {
        while self.left == 0 {
            let mut rest = bytes.get(self.next..)?;
            let head = varint(&mut rest)?;
            let (count, start) =
                (u32::try_from(head >> 1).ok()? as usize, bytes.len() - rest.len());
            (self.run, self.left, self.next) = match (head & 1, self.width) {
                (0, width) => {
                    let value = rest.get(..width.div_ceil(8))?;
                    let number = value.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
                    (Run::Repeated(number), count, start + value.len())
                }
                (_, 0) => (Run::Repeated(0), count * 8, start),
                // Some writers leave out the padding of the last run.
                (_, width) => {
                    let left = (count * 8).min(rest.len() * 8 / width);
                    (Run::Packed(start * 8), left, start + count * width)
                }
            };
        }
        let (run, count) = (self.run, most.min(self.left));
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
        Some((run, count))
    }
}

/// The bitmap that `count` levels of one bit stand for, or none if one run says that all are set.
pub(super) fn validity(bytes: &[u8], count: usize) -> Option<Option<BooleanBuffer>> {
    let (mut runs, mut bits) = (Hybrid::new(0, 1)?, BooleanBufferBuilder::new(0));
    while bits.len() < count {
        match runs.step(bytes, count - bits.len())? {
            (Run::Repeated(1), len) if len == count => return Some(None),
            (Run::Repeated(level @ (0 | 1)), len) => bits.append_n(len, level == 1),
            (Run::Repeated(_), _) => return None,
            (Run::Packed(bit), len) => bits.append_packed_range(bit..bit + len, bytes),
        }
    }
    Some(Some(bits.finish()))
}

fn unpack(bytes: &[u8], mut bit: usize, width: usize, mut out: &mut [u32]) {
    while !out.is_empty() {
        let rest = &bytes[bit / 8..];
        let mut done = match bit % 8 {
            0 => UNPACKERS[width - 1](rest, out),
            _ => 0,
        };
        if done == 0 {
            let word = rest.iter().take(5).rfold(0, |high, &low| high << 8 | u64::from(low));
            out[0] = (word >> (bit % 8) & ((1 << width) - 1)) as u32;
            done = 1;
        }
        bit += done * width;
        out = &mut out[done..];
    }
}

/// Unpacks whole groups of eight while a word can be loaded at each value, and counts the values.
fn unpack_groups<const WIDTH: usize>(mut bytes: &[u8], out: &mut [u32]) -> usize {
    let mut done = 0;
    for group in out.as_chunks_mut::<8>().0 {
        let Some(source) = bytes.get(..WIDTH + 8) else { break };
        *group = std::array::from_fn(|index| {
            // Eight values of up to a byte each come from one load.
            let at = if WIDTH <= 8 { 0 } else { index * WIDTH / 8 };
            let word = u64::from_le_bytes(bytemuck::pod_read_unaligned(&source[at..at + 8]));
            (word >> (index * WIDTH - at * 8) & ((1 << WIDTH) - 1)) as u32
        });
        bytes = &bytes[WIDTH..];
        done += 8;
    }
    done
}

type Unpacker = fn(&[u8], &mut [u32]) -> usize;

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
}

const UNPACKERS: [Unpacker; 32] = unpackers!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
