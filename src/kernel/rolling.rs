//! Reductions of a moving window, at a cost for each element that does not depend on its length.
//!
//! The axis is cut into blocks as long as the window. A window is then the end of one block and
//! the start of the next, so nothing is ever subtracted: an infinity or a NaN leaves when its
//! element does, and nothing cancels. Blocks are placed by index, so tiles do not change the bits.

mod line;

use std::ops::Range;

use super::block::{ApplyKernel, Block, BlockMut};
use super::panel::{self, Panel};
use super::reducer::Float;
use super::reduction::{ReduceKind, Reduction};
use super::simd::Isa;
use crate::types::{DType, Dims, Result, volume};

/// The most lanes that go together: rows long enough to stream.
const WIDE: usize = 256;
/// The states of one block, at the most if rows allow it: what stays in L2.
const BLOCK_STATES: usize = 1 << 15;
/// The fewest lanes that are worth vectors.
const NARROW: usize = 8;
/// Lanes along the last axis that are transposed together.
const TURNED: usize = 32;

/// Of `f32` or `f64`.
pub(crate) struct Rolling {
    pub(crate) reduction: Reduction,
    pub(crate) dtype: DType,
    pub(crate) axis: usize,
    /// The length of the axis, which is more than both `before` and `after`.
    pub(crate) len: usize,
    pub(crate) before: usize,
    pub(crate) after: usize,
    /// The fewest numbers that give a result.
    pub(crate) min_periods: usize,
}

/// A state of `P` numbers. All zeros is that of no elements unless `EMPTY` says otherwise.
trait Summary<const P: usize>: Copy {
    const EMPTY: [f64; P] = [0.0; P];

    fn of(self, value: f64) -> [f64; P];
    fn merge(left: [f64; P], right: [f64; P]) -> [f64; P];
    /// The result and how many numbers gave it, for a window of `len` elements.
    fn finish(self, state: [f64; P], len: f64) -> (f64, f64);
}

/// A sum, and with two planes a count. With one, NaN propagates by itself.
#[derive(Clone, Copy)]
struct Total {
    is_mean: bool,
}

impl<const P: usize> Summary<P> for Total {
    #[inline(always)]
    fn of(self, value: f64) -> [f64; P] {
        let is_kept = P == 1 || !value.is_nan();
        let mut state = [if is_kept { 1.0 } else { 0.0 }; P];
        state[0] = if is_kept { value } else { 0.0 };
        state
    }

    #[inline(always)]
    fn merge(mut left: [f64; P], right: [f64; P]) -> [f64; P] {
        for plane in 0..P {
            left[plane] += right[plane];
        }
        left
    }

    #[inline(always)]
    fn finish(self, state: [f64; P], len: f64) -> (f64, f64) {
        let count = if P == 1 { len } else { state[P - 1] };
        (state[0] / if self.is_mean { count } else { 1.0 }, count)
    }
}

/// The greatest of the elements times `sign`, and a count.
#[derive(Clone, Copy)]
struct Extreme {
    sign: f64,
}

impl Summary<2> for Extreme {
    const EMPTY: [f64; 2] = [f64::NEG_INFINITY, 0.0];

    #[inline(always)]
    fn of(self, value: f64) -> [f64; 2] {
        if value.is_nan() { Self::EMPTY } else { [value * self.sign, 1.0] }
    }

    #[inline(always)]
    fn merge(left: [f64; 2], right: [f64; 2]) -> [f64; 2] {
        [if left[0] > right[0] { left[0] } else { right[0] }, left[1] + right[1]]
    }

    #[inline(always)]
    fn finish(self, [greatest, count]: [f64; 2], _: f64) -> (f64, f64) {
        (if count > 0.0 { greatest * self.sign } else { f64::NAN }, count)
    }
}

/// The count, the mean and the sum of squared deviations.
#[derive(Clone, Copy)]
struct Spread {
    ddof: f64,
    is_std: bool,
}

impl Summary<3> for Spread {
    #[inline(always)]
    fn of(self, value: f64) -> [f64; 3] {
        // An infinity has NaN for its deviation.
        if value.is_nan() { [0.0; 3] } else { [1.0, value, (value * 0.0).abs()] }
    }

    #[inline(always)]
    fn merge(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
        super::reducer::merge_moments(left, right)
    }

    #[inline(always)]
    fn finish(self, [count, _, squares]: [f64; 3], _: f64) -> (f64, f64) {
        let is_defined = (count > self.ddof) & (count > 0.0);
        let variance = if is_defined { squares / (count - self.ddof) } else { f64::NAN };
        (if self.is_std { variance.sqrt() } else { variance }, count)
    }
}

/// Rows of `cols` lanes along the axis: `from` starts at index `first`, and `to` holds `wanted`.
struct Rows<'a, T> {
    from: &'a [T],
    to: &'a mut [T],
    first: usize,
    wanted: Range<usize>,
    cols: usize,
}

impl Rolling {
    fn window(&self) -> usize {
        self.before + self.after + 1
    }

    /// How many elements the window of result `index` has.
    #[inline(always)]
    fn window_at(&self, index: usize) -> usize {
        (index + self.after + 1).min(self.len) - index.saturating_sub(self.before)
    }

    fn planes(&self) -> usize {
        match self.reduction.kind {
            ReduceKind::Var(_) | ReduceKind::Std(_) => 3,
            ReduceKind::Min | ReduceKind::Max => 2,
            _ => 1 + usize::from(self.reduction.skip_nan && self.min_periods < self.window()),
        }
    }

    /// How many of `cols` lanes go together.
    fn lanes(&self, cols: usize) -> usize {
        (BLOCK_STATES / self.window()).clamp(NARROW, WIDE).min(cols)
    }

    /// The words for the ends of one block, or for the ends and starts of a line.
    fn state_words(&self, output: &[usize]) -> usize {
        let cols = volume(output) / output[self.axis].max(1);
        let (along, wide) =
            (output[self.axis], self.window().min(output[self.axis]) * self.lanes(cols));
        let line = 2 * self.span().min(along);
        self.planes()
            * match volume(&output[self.axis + 1..]) >= NARROW || self.turns(output) {
                // A box at the edge of the array may be narrower.
                true => wide.max(line),
                false => line,
            }
    }

    /// Whether lanes along the last axis are transposed. Only a variance is slow enough to repay that.
    fn turns(&self, output: &[usize]) -> bool {
        self.planes() == 3
            && self.axis + 1 == output.len()
            && volume(&output[..self.axis]) >= NARROW
    }

    fn run_as<T: Float>(&self, input: &Block, mut output: BlockMut, scratch: &mut [u8]) {
        let (first, wanted) = (input.region.start[self.axis], output.region.range(self.axis));
        let (given, cols) =
            (input.region.len[self.axis], volume(&input.region.len[self.axis + 1..]));
        let (ends, spare) = scratch.split_at_mut(8 * self.state_words(&output.region.len));
        let ends: &mut [f64] = bytemuck::cast_slice_mut(ends);
        let (from, to) = (input.elements::<T>(), output.elements::<T>());
        if !self.turns(&input.region.len) {
            for (from, to) in from.chunks(given * cols).zip(to.chunks_mut(wanted.len() * cols)) {
                self.dispatch(Rows { from, to, first, wanted: wanted.clone(), cols }, ends);
            }
            return;
        }
        let spare: &mut [T] = bytemuck::cast_slice_mut(spare);
        for (from, to) in from.chunks(given * TURNED).zip(to.chunks_mut(wanted.len() * TURNED)) {
            let cols = from.len() / given;
            let (turned, results) = spare[..from.len() + to.len()].split_at_mut(from.len());
            transpose(from, turned, cols);
            self.dispatch(
                Rows { from: turned, to: results, first, wanted: wanted.clone(), cols },
                ends,
            );
            transpose(results, to, wanted.len());
        }
    }

    fn dispatch<T: Float>(&self, rows: Rows<T>, ends: &mut [f64]) {
        use ReduceKind::*;
        let kind = self.reduction.kind;
        let total = Total { is_mean: kind == Mean };
        match kind {
            Var(ddof) | Std(ddof) => {
                self.slide(Spread { ddof: ddof.get(), is_std: matches!(kind, Std(_)) }, rows, ends)
            }
            Min | Max => {
                self.slide(Extreme { sign: if kind == Min { -1.0 } else { 1.0 } }, rows, ends)
            }
            _ if self.planes() == 1 => self.slide::<T, _, 1>(total, rows, ends),
            _ => self.slide::<T, _, 2>(total, rows, ends),
        }
    }

    fn slide<T: Float, S: Summary<P>, const P: usize>(
        &self,
        summary: S,
        mut rows: Rows<T>,
        ends: &mut [f64],
    ) {
        let (cols, lanes) = (rows.cols, self.lanes(rows.cols));
        if cols < NARROW {
            return (0..cols).for_each(|col| self.line(summary, &mut rows, col, ends));
        }
        Isa::best().run(
            #[inline(always)]
            || {
                for col in (0..cols).step_by(lanes) {
                    self.strip(summary, &mut rows, col, lanes.min(cols - col), ends);
                }
            },
        );
    }

    /// Does `lanes` lanes from `col` on. Place `p` is index `p - before`, so that the window of
    /// result `i` is places `i..i + window`.
    #[inline(always)]
    fn strip<T: Float, S: Summary<P>, const P: usize>(
        &self,
        summary: S,
        rows: &mut Rows<T>,
        col: usize,
        lanes: usize,
        ends: &mut [f64],
    ) {
        let (window, wanted, cols) = (self.window(), rows.wanted.clone(), rows.cols);
        let (lanes, from, first) = (lanes.min(WIDE), rows.from, rows.first);
        let row = |place: usize| {
            let index = place.checked_sub(self.before).filter(|&index| index < self.len)?;
            Some(&from[(index - first) * cols + col..][..lanes])
        };
        let (mut running, mut start) = (Running([[0.0; WIDE]; P]), wanted.start);
        while start < wanted.end {
            let next = (start / window + 1) * window;
            let stop = next.min(wanted.end);
            running.clear::<S>(lanes);
            for place in (start..next).rev() {
                running.add(summary, row(place));
                if place < stop {
                    let end = &mut ends[(place - start) * P * lanes..][..P * lanes];
                    for plane in 0..P {
                        end[plane * lanes..][..lanes].copy_from_slice(&running.0[plane][..lanes]);
                    }
                }
            }
            running.clear::<S>(lanes);
            for place in next..start + window {
                running.add(summary, row(place));
            }
            for index in start..stop {
                if index > start {
                    running.add(summary, row(index + window - 1));
                }
                let len = self.window_at(index);
                let least = self.min_periods.max(if self.reduction.skip_nan { 0 } else { len });
                let end = &ends[(index - start) * P * lanes..][..P * lanes];
                let out = &mut rows.to[(index - wanted.start) * cols + col..][..lanes];
                running.finish(summary, end, (len as f64, least as f64), out);
            }
            start = stop;
        }
    }
}

/// The states of up to [`WIDE`] lanes, a plane at a time.
struct Running<const P: usize>([[f64; WIDE]; P]);

impl<const P: usize> Running<P> {
    #[inline(always)]
    fn clear<S: Summary<P>>(&mut self, lanes: usize) {
        for plane in 0..P {
            self.0[plane][..lanes].fill(S::EMPTY[plane]);
        }
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> [f64; P] {
        let mut state = [0.0; P];
        for (word, plane) in state.iter_mut().zip(&self.0) {
            *word = plane[lane];
        }
        state
    }

    #[inline(always)]
    fn add<T: Float, S: Summary<P>>(&mut self, summary: S, row: Option<&[T]>) {
        for (lane, value) in (0..WIDE).zip(row.unwrap_or(&[])) {
            let state = S::merge(self.get(lane), summary.of((*value).into()));
            for (plane, word) in self.0.iter_mut().zip(state) {
                plane[lane] = word;
            }
        }
    }

    /// Finishes the states of `end` followed by these, for windows of `len` that need `least` numbers.
    #[inline(always)]
    fn finish<T: Float, S: Summary<P>>(
        &self,
        summary: S,
        end: &[f64],
        (len, least): (f64, f64),
        out: &mut [T],
    ) {
        let lanes = out.len();
        assert_eq!(end.len(), P * lanes);
        for (lane, out) in (0..WIDE).zip(out) {
            let mut left = [0.0; P];
            for (plane, word) in left.iter_mut().enumerate() {
                // SAFETY: `end` has `P` planes of `lanes`, as asserted.
                *word = unsafe { *end.get_unchecked(plane * lanes + lane) };
            }
            let (result, count) = summary.finish(S::merge(left, self.get(lane)), len);
            *out = T::round_from(if count < least { f64::NAN } else { result });
        }
    }
}

/// `from` has `rows` rows, which become the columns of `to`.
fn transpose<T>(from: &[T], to: &mut [T], rows: usize) {
    assert_eq!(from.len(), to.len());
    let cols = from.len() / rows;
    let from =
        Panel { ptr: from.as_ptr().cast_mut().cast(), row_stride: cols as isize, col_stride: 1 };
    let to = Panel { ptr: to.as_mut_ptr().cast(), row_stride: 1, col_stride: rows as isize };
    // SAFETY: both hold `rows` by `cols` elements, and `from` is only read.
    unsafe { panel::copy(Isa::best(), size_of::<T>(), from, to, rows, cols) }
}

impl ApplyKernel for Rolling {
    fn scratch_bytes(&self, inputs: &[Dims], output: &[usize]) -> usize {
        let turned = if self.turns(output) { volume(&output[..self.axis]).min(TURNED) } else { 0 };
        let spare = (inputs[0][self.axis] + output[self.axis]).saturating_mul(turned);
        (self.state_words(output).saturating_mul(8))
            .saturating_add(spare.saturating_mul(self.dtype.size()))
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let used = self.scratch_bytes(&[inputs[0].region.len.clone()], &output.region.len);
        match self.dtype {
            DType::F32 => self.run_as::<f32>(&inputs[0], output, &mut scratch[..used]),
            _ => self.run_as::<f64>(&inputs[0], output, &mut scratch[..used]),
        }
        Ok(())
    }
}
