//! What lies past the ends of an axis.

use super::Number;

/// How an array is continued past its ends, for padding, filters and overlaps. The names are those
/// of NumPy's `pad`; the examples continue `a b c`.
#[derive(Clone, Copy, Debug)]
pub enum Boundary {
    /// `k k | a b c | k k`.
    Constant(Number),
    /// `a a | a b c | c c`. SciPy's `nearest`.
    Edge,
    /// `c b | a b c | b a`. SciPy's `mirror`.
    Reflect,
    /// `b a | a b c | c b`. SciPy's `reflect`.
    Symmetric,
    /// `b c | a b c | a b`.
    Wrap,
}

impl Boundary {
    /// [`Constant`](Self::Constant) of any number.
    pub fn constant(value: impl Into<Number>) -> Self {
        Self::Constant(value.into())
    }

    /// The index whose element stands at `index` of an axis of `len`, or `None` for the constant.
    /// The axis is not empty.
    pub(crate) fn source(self, index: isize, len: usize) -> Option<usize> {
        let last = len as isize - 1;
        let source = match self {
            _ if (0..=last).contains(&index) => index,
            Self::Constant(_) => return None,
            Self::Edge => index.clamp(0, last),
            Self::Reflect => {
                let phase = index.rem_euclid((2 * last).max(1));
                phase.min(2 * last - phase)
            }
            Self::Symmetric => {
                let phase = index.rem_euclid(2 * last + 2);
                phase.min(2 * last + 1 - phase)
            }
            Self::Wrap => index.rem_euclid(last + 1),
        };
        Some(source as usize)
    }
}
