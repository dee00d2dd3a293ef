//! Shapes, strides and sets of axes, and the limits on them.

use std::fmt;

use num_traits::PrimInt;
use smallvec::{SmallVec, smallvec};

use super::{Error, ErrorKind, Result};

/// One number an axis.
pub(crate) type Dims = SmallVec<[usize; 4]>;
/// The distance between neighbours along each axis, in elements.
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The most axes an array may have: NumPy's limit, and the width of an [`AxisSet`].
pub(crate) const MAX_RANK: usize = 64;
/// The most elements an array may have, so that its bytes can be counted in an `isize`.
pub(crate) const MAX_ELEMENTS: usize = 1 << 59;

/// Refuses a shape past the limits. Empty axes count as 1, so no product of lengths overflows later.
pub(crate) fn check_shape(shape: &[usize]) -> Result<()> {
    check_rank(shape.len())?;
    if (shape.iter()).fold(1usize, |n, &len| n.saturating_mul(len.max(1))) > MAX_ELEMENTS {
        let cause = format!("shape {} is past the limit of 2^59 elements", Tuple(shape));
        return Err(Error::new(ErrorKind::Shape, cause));
    }
    Ok(())
}

pub(crate) fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        let cause = format!("{rank} axes are more than the limit of {MAX_RANK}");
        return Err(Error::new(ErrorKind::Shape, cause));
    }
    Ok(())
}

/// Halves the longest side of `chunk` until it has at most `most` elements, which is 1 or more.
pub(crate) fn halve_longest(chunk: &mut [usize], most: usize) {
    while volume(chunk) > most
        && let Some(longest) = chunk.iter_mut().max()
    {
        *longest = longest.div_ceil(2);
    }
}

/// The number of elements in a shape.
pub(crate) fn volume(shape: &[usize]) -> usize {
    shape.iter().fold(1, |n, &len| n.saturating_mul(len))
}

/// Of either sign, if `a` or `b` is negative.
pub(crate) fn greatest_common_divisor<T: PrimInt>(a: T, b: T) -> T {
    if b.is_zero() { a } else { greatest_common_divisor(b, a % b) }
}

pub(crate) fn row_major_strides(shape: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

/// Some of an array's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AxisSet(u64);

impl AxisSet {
    pub(crate) fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = usize> {
        let end = (u64::BITS - self.0.leading_zeros()) as usize;
        (0..end).filter(move |&axis| self.contains(axis))
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().fold(0, |bits, axis| bits | 1 << axis))
    }
}

/// Prints a list as Python prints a tuple: `()`, `(5,)`, `(3, 4)`.
pub(crate) struct Tuple<'a, T>(pub(crate) &'a [T]);

impl<T: fmt::Display> fmt::Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = self.0.iter().map(T::to_string).collect();
        let comma = if items.len() == 1 { "," } else { "" };
        f.pad(&format!("({}{comma})", items.join(", ")))
    }
}
