//! Taking rows along an axis by an array of indices: the checks, the shape and the labels.
//!
//! Indices are what the user gives. Positions are `int64`, in range and unlabelled.

mod along;
mod exchange;
mod method;

use std::sync::Arc;

pub(super) use self::exchange::Exchange;
pub(super) use self::method::{chunk_for, rise};
use super::ancillary::Bounds;
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::labels::Labels;
use super::typed::sealed::Face;
use super::{AxisId, DynArray, LazyArray, promote};
use crate::kernel::map_op::{Closure, MapOp};
use crate::kernel::simd::Isa;
use crate::types::{DType, Dims, Element, ErrorKind, IndexMap, Origin, Result, Term, volume};

/// What is known of positions without reading them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Rising,
    Unknown,
}

impl DynArray {
    /// The rows at `indices` along `axis`, whose place the axes of `indices` take. Negative indices
    /// count from the end, and one out of range is an error. Coordinates are taken too.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 50, 10);
    /// assert_eq!(x.take([3, -1, 3], 0).compute()?.as_slice(), Some(&[30, 40, 30][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[doc(alias = "select")]
    #[track_caller]
    pub fn take(&self, indices: impl Into<Self>, axis: impl Into<AxisId>) -> Self {
        let (axis, at) = (axis.into(), Origin::here("take"));
        Self::lazily([self, &indices.into()], move |[x, indices]| {
            x.then(|x| {
                let (axis, indices) = (x.axis(&axis, at)?, indices.built()?);
                let positions = indices.positions(axis, x.node.shape[axis], at)?;
                x.taken(&positions, indices.labels.as_deref(), axis, Order::Unknown, at)
            })
        })
    }

    /// A fused function of strips of `operands`, which have one shape. It has no labels.
    pub(crate) fn map_strips(
        operands: &[&Self],
        output: DType,
        at: Origin,
        function: impl Fn(&[&[u8]], &mut [u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let bare = operands.iter().map(|it| Ok(Built { labels: None, ..it.built()?.clone() }));
        Self::new(bare.collect::<Result<Vec<_>>>().and_then(|bare| {
            let typed = Vec::from_iter(bare.iter().map(|it| (it, it.node.dtype)));
            promote::map(
                MapOp::Closure(Closure { output, function: Arc::new(function) }),
                &typed,
                at,
            )
        }))
    }
}

impl<T: Element> LazyArray<T> {
    /// The rows at `indices` along `axis`. See [`DynArray::take`].
    #[track_caller]
    pub fn take(&self, indices: impl Into<DynArray>, axis: impl Into<AxisId>) -> Self {
        Self::wrap(self.0.take(indices, axis))
    }
}

/// A one-dimensional array, such as a list of indices.
impl<T: Element> From<Vec<T>> for DynArray {
    #[track_caller]
    fn from(elements: Vec<T>) -> Self {
        Self::from_ndarray(ndarray::Array1::from(elements))
    }
}

/// A one-dimensional array, such as a list of indices.
impl<T: Element, const N: usize> From<[T; N]> for DynArray {
    #[track_caller]
    fn from(elements: [T; N]) -> Self {
        Vec::from(elements).into()
    }
}

impl Built {
    /// These indices as positions along an `axis` of length `len`. They are checked as they are read.
    pub(super) fn positions(&self, axis: usize, len: usize, at: Origin) -> Result<DynArray> {
        let (dtype, is_empty) = (self.node.dtype, volume(&self.node.shape) == 0);
        if !dtype.is_integer() && !is_empty {
            return Err(at.error(ErrorKind::DType, format!("indices are integers, not {dtype}")));
        }
        if len == 0 && !is_empty {
            return Err(
                at.error(ErrorKind::Shape, format!("axis {axis} is empty, so no index fits"))
            );
        }
        // The bits of a huge `uint64` would otherwise count from the end.
        let wrap = if dtype == DType::U64 { 0 } else { len as i64 };
        let indices = self.bare().converted(DType::I64, at);
        Ok(DynArray::map_strips(&[&indices], DType::I64, at, move |inputs, out| {
            let indices: &[i64] = bytemuck::cast_slice(inputs[0]);
            let position = |index: i64| index + (index >> 63 & wrap);
            let is_outside = |index: i64| position(index) as u64 >= len as u64;
            let any_outside = Isa::best().run(
                #[inline(always)]
                || {
                    let out = bytemuck::cast_slice_mut::<u8, i64>(out).iter_mut();
                    out.zip(indices).fold(false, |any, (slot, &index)| {
                        *slot = position(index);
                        any | is_outside(index)
                    })
                },
            );
            let outside = any_outside.then(|| indices.iter().find(|&&index| is_outside(index)));
            outside.flatten().map_or(Ok(()), |&index| {
                let index = if wrap == 0 { (index as u64).into() } else { i128::from(index) };
                let cause =
                    format!("index {index} is out of range for axis {axis} of length {len}");
                Err(at.error(ErrorKind::Shape, cause))
            })
        }))
    }

    /// The rows at `positions`, whose axes take their names and coordinates from `theirs`.
    pub(super) fn taken(
        &self,
        positions: &DynArray,
        theirs: Option<&Labels>,
        axis: usize,
        order: Order,
        at: Origin,
    ) -> Result<Self> {
        let (new, dtype) = (positions.built()?, self.node.dtype);
        let mut shape = self.node.shape.clone();
        shape.remove(axis);
        shape.insert_from_slice(axis, &new.node.shape);
        let values = DynArray::deferred(&[&self.bare(), positions], dtype, &shape, at, {
            move |inputs, room| method::take(&inputs[0], &inputs[1], axis, order, room, at)
        });
        let node = values.node()?;

        let grid = match new.rank() {
            1 => self.grid.clone().resized(axis, shape[axis]),
            _ => self.grid.view(&IndexMap::around(self.rank(), axis, new.rank()), &shape),
        };
        let placed: IndexMap = (0..new.rank()).map(|own| Term::new(0, 1, axis + own)).collect();
        let grid = grid.or(&new.grid.view(&placed, &shape));
        if self.labels.is_none() && theirs.is_none() {
            return Ok(Self::new(node, grid));
        }
        let take = |stored: &DynArray, own: usize| {
            stored.then(|stored| stored.taken(positions, None, own, order, at))
        };
        let labels = self.labels_or_blank().taken(theirs, axis, new.rank(), take);
        Ok(Self::new(node, grid).labelled(labels))
    }
}

impl Labels {
    /// With `rank` axes in place of `axis`. `take` takes along an axis of a coordinate.
    fn taken(
        mut self,
        theirs: Option<&Self>,
        axis: usize,
        rank: usize,
        take: impl Fn(&DynArray, usize) -> DynArray,
    ) -> Self {
        let old_name = self.dimensions.remove(axis);
        let is_new = |name: &String| !name.is_empty() && !self.dimensions.contains(name);
        let theirs = theirs.filter(|theirs| theirs.dimensions.iter().all(is_new));
        let names = match theirs {
            Some(theirs) => theirs.dimensions.clone(),
            None if rank == 1 => vec![old_name],
            None => vec![String::new(); rank],
        };
        let are_named = names.iter().all(|name| !name.is_empty());
        self.dimensions.splice(axis..axis, names);

        let moved = |&old: &usize| match old.cmp(&axis) {
            std::cmp::Ordering::Less => old..old + 1,
            std::cmp::Ordering::Equal => axis..axis + rank,
            std::cmp::Ordering::Greater => old + rank - 1..old + rank,
        };
        self.coordinates.retain(|it| are_named || !it.axes.contains(&axis));
        for coordinate in &mut self.coordinates {
            if let Some(own) = coordinate.axes.iter().position(|&it| it == axis) {
                coordinate.stored = take(&coordinate.stored, own);
                let bounds = coordinate.bounds.take();
                coordinate.bounds = bounds.map(|it| Bounds { stored: take(&it.stored, own), ..it });
            }
            coordinate.axes = coordinate.axes.iter().flat_map(moved).collect();
        }
        for coordinate in theirs.map_or(&[][..], |theirs| &theirs.coordinates) {
            if self.coordinate(&coordinate.name).is_none() {
                let axes: Dims = coordinate.axes.iter().map(|own| own + axis).collect();
                self.coordinates.push(Coordinate { axes, ..coordinate.clone() });
            }
        }
        self
    }
}
