//! Evenly spaced cuts along an axis, in closed form, so that no list of chunks or tiles exists.

use std::ops::Range;

/// Cuts an axis into intervals. Index `i` lies at mark `phase + step * i` of a scale that is cut at
/// every multiple of `period`, and at every `unit` within a period. A chunk grid seen through any
/// slice is therefore a ruler too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ruler {
    period: isize,
    unit: isize,
    phase: isize,
    step: isize,
}

impl Ruler {
    /// Longer than any axis, and short enough that sums of marks do not overflow.
    const ENDLESS: usize = 1 << 60;

    /// Cuts at every multiple of `len`.
    pub(crate) fn every(len: usize) -> Self {
        let period = len.clamp(1, Self::ENDLESS) as isize;
        Self { period, unit: period, phase: 0, step: 1 }
    }

    pub(crate) fn uncut() -> Self {
        Self::every(Self::ENDLESS)
    }

    /// The same cuts as seen by a view whose index `i` is this axis's `offset + step * i`.
    pub(crate) fn through(self, offset: usize, step: isize) -> Self {
        let seen = Self { phase: self.mark(offset), step: self.step * step, ..self };
        // Such a stride skips whole intervals, which would otherwise be counted.
        if seen.step.abs() >= seen.unit {
            return Self::every(1);
        }
        if seen.unit < seen.period {
            return seen;
        }
        // One spelling for equal cuts, whichever way and from wherever they are walked.
        let forward = if seen.step < 0 { !seen.phase } else { seen.phase };
        Self { phase: forward.rem_euclid(seen.period), step: seen.step.abs(), ..seen }
    }

    /// The same cuts as seen from an array that a view with `offset` and `step` looks at.
    pub(crate) fn under(self, offset: usize, step: isize) -> Self {
        let span = self.span().saturating_mul(step.unsigned_abs());
        let first = self.end(0).min(Self::ENDLESS / step.unsigned_abs()) as isize;
        let cut = offset as isize + step * first + isize::from(step < 0);
        let plain = Self::every(span);
        Self { phase: (-cut).rem_euclid(plain.period), ..plain }
    }

    /// Cuts of at most about `len` indices that keep in step with these: whole periods where `len`
    /// covers one, equal parts of a period otherwise.
    pub(crate) fn resized(self, len: usize) -> Self {
        let step = self.step.unsigned_abs();
        let marks = len.max(1).saturating_mul(step).min(Self::ENDLESS);
        let period = self.period as usize;
        if marks < period {
            let unit = period.div_ceil(period.div_ceil(marks)).max(step) as isize;
            return Self { unit, ..self };
        }
        self.repeated(marks / period)
    }

    /// Cuts that each join about `count` of these intervals.
    pub(crate) fn coarsened(self, count: usize) -> Self {
        let unit = (self.unit as usize).saturating_mul(count);
        if unit < self.period as usize {
            let unit = unit as isize;
            return Self { unit, ..self };
        }
        self.repeated((count / self.units_in_period() as usize).max(1))
    }

    /// Joins `count` periods, counted from the one that holds index 0.
    fn repeated(self, count: usize) -> Self {
        let count = count.min(Self::ENDLESS / self.period as usize).max(1) as isize;
        let period = self.period * count;
        let behind = if self.step < 0 { count - 1 } else { 0 };
        Self {
            period,
            unit: period,
            phase: self.phase.rem_euclid(self.period) + behind * self.period,
            step: self.step,
        }
    }

    /// Whether each of these intervals lies in one of `other`'s or is made of whole ones.
    pub(crate) fn keeps_step_with(self, other: Self) -> bool {
        let (short, long) = (self.period.min(other.period), self.period.max(other.period));
        let nested =
            self.step == other.step && long % short == 0 && (self.phase - other.phase) % short == 0;
        let regular =
            other.unit == other.period && (self.unit == self.period || self.period == short);
        self == other || self.span() == 1 || other.span() == 1 || nested && regular
    }

    /// The most indices in one interval.
    pub(crate) fn span(self) -> usize {
        (self.unit as usize).div_ceil(self.step.unsigned_abs())
    }

    /// How many intervals an axis of `len` has. Under a stride a few may be empty.
    pub(crate) fn count(self, len: usize) -> usize {
        len.checked_sub(1).map_or(0, |last| self.ordinal(last) + 1)
    }

    /// The number of the interval that holds `index`.
    pub(crate) fn ordinal(self, index: usize) -> usize {
        (self.cell(self.mark(index))).abs_diff(self.cell(self.phase))
    }

    /// The first index past the interval that holds `index`.
    pub(crate) fn end(self, index: usize) -> usize {
        self.start_of(self.ordinal(index) + 1)
    }

    /// The interval with this number, on an axis of `len`.
    pub(crate) fn interval(self, ordinal: usize, len: usize) -> Range<usize> {
        self.start_of(ordinal).min(len)..self.start_of(ordinal + 1).min(len)
    }

    /// The interval that holds `index`, on an axis of `len`.
    pub(crate) fn around(self, index: usize, len: usize) -> Range<usize> {
        self.interval(self.ordinal(index), len)
    }

    fn start_of(self, ordinal: usize) -> usize {
        let (first, ordinal) = (self.cell(self.phase), ordinal as isize);
        let distance = if self.step > 0 {
            self.first_mark(first + ordinal) - self.phase
        } else {
            self.phase + 1 - self.first_mark(first - ordinal + 1)
        };
        (distance.max(0) as usize).div_ceil(self.step.unsigned_abs())
    }

    fn mark(self, index: usize) -> isize {
        self.phase + self.step * index as isize
    }

    fn units_in_period(self) -> isize {
        (self.period + self.unit - 1) / self.unit
    }

    fn cell(self, mark: isize) -> isize {
        if (0..self.unit).contains(&mark) {
            return 0;
        }
        let whole = mark.div_euclid(self.period);
        if self.unit == self.period {
            return whole;
        }
        whole * self.units_in_period() + mark.rem_euclid(self.period) / self.unit
    }

    fn first_mark(self, cell: isize) -> isize {
        if self.unit == self.period {
            return cell * self.period;
        }
        let units = self.units_in_period();
        cell.div_euclid(units) * self.period + cell.rem_euclid(units) * self.unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(ruler: Ruler, len: usize) -> Vec<usize> {
        let intervals = (0..ruler.count(len)).map(|n| ruler.interval(n, len));
        let filled = intervals.filter(|interval| !interval.is_empty());
        filled.map(|interval| interval.start).collect()
    }

    #[test]
    fn a_view_sees_a_cut_wherever_its_chunk_changes() {
        for (chunk, step) in [(10, 1), (10, 3), (7, -1), (7, -2), (4, 9), (5, -5)] {
            let (offset, len) = (if step > 0 { 3 } else { 203 }, 20);
            let chunk_of = |i: usize| (offset as isize + step * i as isize) / chunk;
            let expected: Vec<usize> =
                (0..len).filter(|&i| i == 0 || chunk_of(i) != chunk_of(i - 1)).collect();
            let seen = Ruler::every(chunk as usize).through(offset, step);
            assert_eq!(starts(seen, len), expected, "chunk {chunk}, step {step}");
        }
    }

    #[test]
    fn resized_and_coarsened_cuts_keep_in_step() {
        let ruler = Ruler::every(10).through(3, 1);
        assert_eq!(starts(ruler.resized(4), 20), [0, 1, 5, 7, 11, 15, 17]);
        assert_eq!(starts(ruler.resized(25), 50), [0, 17, 37]);
        assert_eq!(starts(ruler.resized(4).coarsened(2), 20), [0, 5, 7, 15, 17]);
        assert_eq!(starts(Ruler::every(10).through(46, -1).coarsened(2), 47), [0, 17, 37]);
    }

    #[test]
    fn under_undoes_through() {
        for (offset, step) in [(5, 1), (5, 3), (90, -1), (90, -4)] {
            let ruler = Ruler::every(6).through(2, 1);
            let back = ruler.under(offset, step).through(offset, step);
            assert_eq!(starts(back, 20), starts(ruler, 20));
        }
    }
}
