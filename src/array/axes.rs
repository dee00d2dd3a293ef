//! The ways to name axes in a call, and their checks against an array's rank.

use std::ops::RangeFull;

use ndarray::Axis;
use smallvec::{SmallVec, smallvec};

use crate::types::{AxisSet, Dims, ErrorKind, MAX_RANK, Origin, Result};

/// One axis: an integer, which counts from the last axis if it is negative, or an [`Axis`].
#[derive(Clone, Copy, Debug)]
pub struct AxisId(i128);

/// Some axes: one [`AxisId`], an array, slice or vector of them, or `..` for all.
#[derive(Clone, Debug)]
pub struct Axes(Option<SmallVec<[AxisId; 2]>>);

/// The axes that a reduction removes: any [`Axes`], or those in [`keepdims`].
#[derive(Clone, Debug)]
pub struct ReduceAxes {
    pub(super) axes: Axes,
    pub(super) keep: bool,
}

/// Makes a reduction leave `axes` in place with length 1, so that the result broadcasts against
/// its input: `&x - x.mean_axis(keepdims(-1))`.
pub fn keepdims(axes: impl Into<Axes>) -> ReduceAxes {
    ReduceAxes { axes: axes.into(), keep: true }
}

impl AxisId {
    pub(super) fn resolve(self, rank: usize, at: Origin) -> Result<usize> {
        wrap_index(self.0, rank).ok_or_else(|| {
            at.error(ErrorKind::Shape, format!("axis {} is out of range for rank {rank}", self.0))
        })
    }
}

/// The position among `len` that `index` names, counting from the end if it is negative.
pub(super) fn wrap_index(index: i128, len: usize) -> Option<usize> {
    let position = if index < 0 { index + len as i128 } else { index };
    usize::try_from(position).ok().filter(|&position| position < len)
}

impl Axes {
    /// How many axes these are, on an array of `rank`.
    pub(super) fn count(&self, rank: usize) -> usize {
        self.0.as_ref().map_or(rank, SmallVec::len)
    }

    /// The positions in the order given. None comes twice.
    pub(super) fn list(&self, rank: usize, at: Origin) -> Result<Dims> {
        if rank > MAX_RANK {
            let cause = format!("{rank} axes are more than the limit of {MAX_RANK}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let Some(ids) = &self.0 else {
            return Ok((0..rank).collect());
        };
        let mut list = Dims::new();
        for id in ids {
            let axis = id.resolve(rank, at)?;
            if list.contains(&axis) {
                return Err(at.error(ErrorKind::Shape, format!("axis {axis} is named twice")));
            }
            list.push(axis);
        }
        Ok(list)
    }

    pub(super) fn set(&self, rank: usize, at: Origin) -> Result<AxisSet> {
        Ok(self.list(rank, at)?.into_iter().collect())
    }
}

macro_rules! single_axes {
    ($($type:ty: |$axis:ident| $position:expr;)*) => {$(
        impl From<$type> for AxisId {
            fn from($axis: $type) -> Self {
                Self($position)
            }
        }

        impl From<$type> for Axes {
            fn from(axis: $type) -> Self {
                AxisId::from(axis).into()
            }
        }
    )*};
}

single_axes! {
    i32: |axis| axis.into();
    i64: |axis| axis.into();
    isize: |axis| axis as i128;
    usize: |axis| axis as i128;
    Axis: |axis| axis.index() as i128;
}

impl From<AxisId> for Axes {
    fn from(axis: AxisId) -> Self {
        Self(Some(smallvec![axis]))
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

impl<A: Into<AxisId> + Clone> From<&[A]> for Axes {
    fn from(axes: &[A]) -> Self {
        Self(Some(axes.iter().cloned().map(A::into).collect()))
    }
}

impl<A: Into<AxisId> + Clone, const N: usize> From<[A; N]> for Axes {
    fn from(axes: [A; N]) -> Self {
        axes[..].into()
    }
}

impl<A: Into<AxisId> + Clone> From<Vec<A>> for Axes {
    fn from(axes: Vec<A>) -> Self {
        axes[..].into()
    }
}

impl<A: Into<Axes>> From<A> for ReduceAxes {
    fn from(axes: A) -> Self {
        Self { axes: axes.into(), keep: false }
    }
}
