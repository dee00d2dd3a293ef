//! A window that moves along one lane, with the same arithmetic as along many.
//!
//! The ends and the starts of blocks are summed in one loop, as neither waits for the other. They
//! are then joined and finished as vectors.

use super::{Float, Rolling, Rows, Summary};
use crate::kernel::simd::Isa;

/// The fewest results that are finished together: enough for a loop, and few enough for L1.
const LEAST_SPAN: usize = 512;

impl Rolling {
    /// How many results are finished together: whole blocks.
    pub(super) fn span(&self) -> usize {
        LEAST_SPAN.next_multiple_of(self.window())
    }

    /// Does lane `col`. `words` has room for two states for each result of a span.
    pub(super) fn line<T: Float, S: Summary<P>, const P: usize>(
        &self,
        summary: S,
        rows: &mut Rows<T>,
        col: usize,
        words: &mut [f64],
    ) {
        let (window, span, wanted) = (self.window(), self.span(), rows.wanted.clone());
        let (from, cols, first) = (&rows.from[col..], rows.cols, rows.first + self.before);
        // What is needed and not given lies outside the axis.
        let add = |state, place: usize| match from.get(place.wrapping_sub(first).wrapping_mul(cols))
        {
            Some(value) => S::merge(state, summary.of((*value).into())),
            None => state,
        };
        let (states, _) = words.as_chunks_mut::<P>();
        let mut start = wanted.start;
        while start < wanted.end {
            let mut next = (start / window + 1) * window;
            let results = start..(next - window + span).min(wanted.end);
            let (ends, starts) = states[..2 * results.len()].split_at_mut(results.len());
            while start < results.end {
                let stop = next.min(results.end);
                let block = start - results.start..stop - results.start;
                let (mut end, mut begun) = (S::EMPTY, S::EMPTY);
                (stop..next).rev().for_each(|place| end = add(end, place));
                (next..start + window).for_each(|place| begun = add(begun, place));
                let pairs = ends[block.clone()].iter_mut().rev().zip(&mut starts[block]);
                for (step, (own_end, own_start)) in pairs.enumerate() {
                    end = add(end, stop - 1 - step);
                    (*own_end, *own_start) = (end, begun);
                    begun = add(begun, start + window + step);
                }
                (start, next) = (stop, next + window);
            }
            let out = &mut rows.to[(results.start - wanted.start) * cols + col..];
            Isa::best().run(
                #[inline(always)]
                || {
                    self.join(summary, ends, starts, results.start);
                    let round = |(out, end): (&mut T, &[f64; P])| *out = T::round_from(end[0]);
                    match cols {
                        1 => out.iter_mut().zip(&*ends).for_each(round),
                        _ => out.iter_mut().step_by(cols).zip(&*ends).for_each(round),
                    }
                },
            );
        }
    }

    /// Leaves the results from index `first` on in the first words of `ends`.
    #[inline(always)]
    fn join<S: Summary<P>, const P: usize>(
        &self,
        summary: S,
        ends: &mut [[f64; P]],
        starts: &[[f64; P]],
        first: usize,
    ) {
        let (least, skips) = (self.min_periods as f64, self.reduction.skip_nan);
        let finish = |end: &mut [f64; P], start: [f64; P], len: f64| {
            let (result, count) = summary.finish(S::merge(*end, start), len);
            end[0] = if (count < least) | !skips & (count < len) { f64::NAN } else { result };
        };
        // Windows are shorter at the edges of the axis.
        let offset = |index: usize| index.saturating_sub(first).min(starts.len());
        let whole = offset(self.before)..offset((self.len - self.after).max(self.before));
        for at in (0..whole.start).chain(whole.end..starts.len()) {
            finish(&mut ends[at], starts[at], self.window_at(first + at) as f64);
        }
        let len = self.window() as f64;
        for (end, &start) in ends[whole.clone()].iter_mut().zip(&starts[whole]) {
            finish(end, start, len);
        }
    }
}
