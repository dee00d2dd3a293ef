//! Where values lie along an axis, and which of them get a label.

use crate::picture::text::grouped;

/// As many labels as fit side by side when they are dates.
pub(crate) const MOST_TICKS: usize = 8;
const MOST_NUMBERS: usize = 10;

/// A value and its label.
pub(crate) type Tick = (f64, String);

/// An axis of an array, cut into bins of consecutive positions.
pub(crate) struct Axis {
    pub(crate) title: String,
    /// Finite, and strictly ascending or descending. There is one more than there are bins.
    pub(crate) edges: Vec<f64>,
    pub(crate) middles: Vec<f64>,
    /// Whether those are values of a coordinate, and not positions.
    pub(crate) has_coordinate: bool,
    /// If there are none, round numbers are chosen.
    pub(crate) ticks: Vec<Tick>,
}

/// The finite, distinct values at the two ends of a length.
#[derive(Clone, Copy)]
pub(super) struct Scale(f64, f64);

impl Axis {
    pub(crate) fn bins(&self) -> usize {
        self.middles.len()
    }

    /// The least and the greatest edge.
    pub(crate) fn extent(&self) -> (f64, f64) {
        let (first, last) = (self.edges[0], self.edges[self.bins()]);
        (first.min(last), first.max(last))
    }

    pub(super) fn scale(&self) -> Scale {
        Scale(self.extent().0, self.extent().1)
    }

    /// The labels, each at its share of the way along `scale`.
    pub(super) fn marks(&self, scale: Scale) -> Vec<Tick> {
        let ticks = match self.ticks[..] {
            [] if self.has_coordinate => self.scale().ticks(0.0),
            [] => Vec::from_iter(
                self.scale().ticks(1.0).iter().map(|it| (it.0, grouped(it.0 as usize))),
            ),
            _ => self.ticks.clone(),
        };
        ticks.into_iter().map(|(value, label)| (scale.share(value), label)).collect()
    }

    pub(super) fn bin_of_each_pixel(&self, scale: Scale, pixels: usize) -> Vec<usize> {
        let (inner, ascends) = (&self.edges[1..self.bins()], self.edges[0] < self.edges[1]);
        let values = (0..pixels).map(|pixel| scale.value((pixel as f64 + 0.5) / pixels as f64));
        values.map(|value| inner.partition_point(|&edge| (edge <= value) == ascends)).collect()
    }
}

impl Scale {
    /// From the least to the greatest finite value, or around them if they differ by no more than
    /// `tolerance` of their size.
    pub(super) fn around(values: impl Iterator<Item = f64>, tolerance: f64) -> Self {
        let ends = values.filter(|it| it.is_finite()).map(|it| (it, it));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        if high - low > (tolerance * high.abs()).max(f64::MIN_POSITIVE) {
            return Self(low, high);
        }
        let margin = if low.abs() < 1e-300 { 1.0 } else { low.abs() / 10.0 };
        Self((low - margin).max(f64::MIN), (low + margin).min(f64::MAX))
    }

    /// With a little room at both ends.
    pub(super) fn padded(self) -> Self {
        let margin = self.1 * 0.04 - self.0 * 0.04;
        Self((self.0 - margin).max(f64::MIN), (self.1 + margin).min(f64::MAX))
    }

    pub(super) fn reversed(self) -> Self {
        Self(self.1, self.0)
    }

    /// In halves, since the whole span may overflow.
    pub(super) fn share(self, value: f64) -> f64 {
        (value / 2.0 - self.0 / 2.0) / (self.1 / 2.0 - self.0 / 2.0)
    }

    fn value(self, share: f64) -> f64 {
        self.0 * (1.0 - share) + self.1 * share
    }

    /// The multiples of a round step of at least `least_step`. The scale must ascend.
    pub(super) fn ticks(self, least_step: f64) -> Vec<Tick> {
        let size = self.0.abs().max(self.1.abs());
        let rough = self.1 / MOST_NUMBERS as f64 - self.0 / MOST_NUMBERS as f64;
        let rough = rough.max(least_step).max(size * f64::EPSILON).max(f64::MIN_POSITIVE);
        let power = rough.log10().floor();
        let steps = [(1.0, power), (2.0, power), (5.0, power), (1.0, power + 1.0)];
        let steps = steps.map(|(digit, power)| (digit * 10f64.powf(power), power));
        let (step, power) = steps.into_iter().find(|it| it.0 >= rough).unwrap_or(steps[3]);
        let label = |value: f64| match value {
            _ if (1e-4..1e7).contains(&size) => format!("{value:.*}", (-power).max(0.0) as usize),
            0.0 => "0".into(),
            _ => format!("{value:.*e}", (size.log10().floor() - power).max(0.0) as usize),
        };
        // Adding zero turns -0 into 0.
        let values = (0..=MOST_NUMBERS).map(|n| ((self.0 / step).ceil() + n as f64) * step + 0.0);
        values.filter(|&it| self.share(it) <= 1.0 + 1e-9).map(|it| (it, label(it))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> Vec<String> {
        Scale(low, high).ticks(0.0).into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round_at_any_size() {
        assert_eq!(labels(-0.25, 0.3), ["-0.2", "-0.1", "0.0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels(-0.5, 110.5), ["0", "20", "40", "60", "80", "100"]);
        assert_eq!(labels(0.0, 2.5e9), ["0", "5.0e8", "1.0e9", "1.5e9", "2.0e9", "2.5e9"]);
        assert_eq!(labels(f64::MIN, f64::MAX).len(), 7);
    }
}
