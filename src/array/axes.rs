//! The ways to name axes in a call, and their checks against an array's rank.

use std::ops::RangeFull;
use std::sync::Arc;

use ndarray::Axis;
use smallvec::{SmallVec, smallvec};

use super::dynamic::Built;
use crate::types::{AxisSet, Dims, ErrorKind, Origin, Result, Tuple, check_rank};

/// One axis: an integer, which counts from the last axis if it is negative, an [`Axis`], or the
/// name of a dimension.
#[derive(Clone, Debug)]
pub struct AxisId(Id);

#[derive(Clone, Debug)]
enum Id {
    Position(i128),
    Name(Arc<str>),
}

/// Some axes: one [`AxisId`], an array, slice or vector of them, or `..` for all.
#[derive(Clone, Debug)]
pub struct Axes(Option<SmallVec<[AxisId; 2]>>);

/// The axes that a reduction removes: any [`Axes`], or those in [`keepdims`].
#[derive(Clone, Debug)]
pub struct ReduceAxes {
    pub(crate) axes: Axes,
    pub(crate) keep: bool,
}

/// Makes a reduction leave `axes` in place with length 1, so that the result broadcasts against
/// its input: `&x - x.mean_axis(keepdims(-1))`.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<i32>::arange(0, 6, 1).reshape([2, 3]);
/// let above_least = &x - x.min_axis(keepdims(-1));
/// assert_eq!(above_least.compute()?, ndarray::array![[0, 1, 2], [0, 1, 2]].into_dyn());
/// # Ok::<(), ndtile::Error>(())
/// ```
pub fn keepdims(axes: impl Into<Axes>) -> ReduceAxes {
    ReduceAxes { axes: axes.into(), keep: true }
}

impl AxisId {
    /// The position among `rank` axes, of which the first have `names`.
    pub(super) fn resolve(&self, rank: usize, names: &[String], at: Origin) -> Result<usize> {
        let position = match &self.0 {
            Id::Position(index) => wrap_index(*index, rank),
            Id::Name(name) => {
                names.iter().take(rank).position(|it| **it == **name && !it.is_empty())
            }
        };
        position.ok_or_else(|| {
            let cause = match &self.0 {
                Id::Position(index) => format!("axis {index} is out of range for rank {rank}"),
                Id::Name(name) => {
                    format!("no axis is named {name:?}; the names are {}", Tuple(names))
                }
            };
            at.error(ErrorKind::Shape, cause)
        })
    }

    /// Where it goes as a new axis among `rank` others. A named one goes first.
    pub(super) fn new_position(&self, rank: usize, at: Origin) -> Result<usize> {
        if self.name().is_some() { Ok(0) } else { self.resolve(rank + 1, &[], at) }
    }

    pub(super) fn name(&self) -> Option<&str> {
        match &self.0 {
            Id::Position(_) => None,
            Id::Name(name) => Some(name),
        }
    }
}

impl Built {
    pub(super) fn axis(&self, axis: &AxisId, at: Origin) -> Result<usize> {
        axis.resolve(self.rank(), self.dimensions(), at)
    }

    pub(crate) fn axes(&self, axes: &Axes, at: Origin) -> Result<AxisSet> {
        axes.set(self.rank(), self.dimensions(), at)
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

    /// The one axis that these are, if it is given by name.
    pub(super) fn only_named(&self) -> Option<&AxisId> {
        self.0.as_ref().filter(|ids| ids.len() == 1)?.first().filter(|id| id.name().is_some())
    }

    /// The positions in the order given. None comes twice.
    pub(crate) fn list(&self, rank: usize, names: &[String], at: Origin) -> Result<Dims> {
        check_rank(rank).map_err(|error| error.at(at))?;
        let Some(ids) = &self.0 else {
            return Ok((0..rank).collect());
        };
        let mut list = Dims::new();
        for id in ids {
            let axis = id.resolve(rank, names, at)?;
            if list.contains(&axis) {
                return Err(at.error(ErrorKind::Shape, format!("axis {axis} is named twice")));
            }
            list.push(axis);
        }
        Ok(list)
    }

    pub(super) fn set(&self, rank: usize, names: &[String], at: Origin) -> Result<AxisSet> {
        Ok(self.list(rank, names, at)?.into_iter().collect())
    }
}

macro_rules! single_axes {
    ($($type:ty: |$axis:ident| $id:expr;)*) => {$(
        impl From<$type> for AxisId {
            fn from($axis: $type) -> Self {
                Self($id)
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
    i32: |axis| Id::Position(axis.into());
    i64: |axis| Id::Position(axis.into());
    isize: |axis| Id::Position(axis as i128);
    usize: |axis| Id::Position(axis as i128);
    Axis: |axis| Id::Position(axis.index() as i128);
    &str: |name| Id::Name(name.into());
    String: |name| Id::Name(name.into());
    &String: |name| Id::Name(name.as_str().into());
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
