//! Slicing in its two spellings, Python's and ndarray's, which differ in their bounds and in what a
//! negative step reverses. Bounds are worked out in `i128`, where no `isize` overflows.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use ndarray::SliceInfoElem;

use super::axes::wrap_index;
use super::dynamic::Built;
use crate::types::{Dims, ErrorKind, IndexMap, Origin, Result, Term, Tuple};

/// One item of a Python subscript, for [`DynArray::index`](super::DynArray::index). Integers and
/// ranges convert into it.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = DynArray::from(LazyArray::<i32>::arange(0, 6, 1).reshape([2, 3]));
/// let backwards = Index::Slice { start: None, stop: None, step: -1 };
/// let row = x.index([Index::At(-1), backwards]); // x[-1, ::-1]
/// assert_eq!(row.compute()?.into_array::<i32>()?, ndarray::array![5, 4, 3].into_dyn());
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// One position, from the end if negative. The axis goes away.
    At(isize),
    /// `start:stop:step`. Bounds past the ends are clamped, and a negative step walks down from
    /// `start`.
    Slice {
        /// The first position; by default, the end from which `step` walks.
        start: Option<isize>,
        /// The position before which to stop; by default, past the other end.
        stop: Option<isize>,
        /// The distance between positions, which must not be zero.
        step: isize,
    },
    /// `None`: a new axis of length 1.
    NewAxis,
    /// `...`: all the axes that the other items leave.
    Ellipsis,
}

macro_rules! indices {
    ($($type:ty: |$from:pat_param| $index:expr;)*) => {$(
        impl From<$type> for Index {
            fn from($from: $type) -> Self {
                $index
            }
        }
    )*};
}

indices! {
    isize: |position| Self::At(position);
    Range<isize>: |r| Self::Slice { start: Some(r.start), stop: Some(r.end), step: 1 };
    RangeFrom<isize>: |r| Self::Slice { start: Some(r.start), stop: None, step: 1 };
    RangeTo<isize>: |r| Self::Slice { start: None, stop: Some(r.end), step: 1 };
    RangeFull: |_| Self::Slice { start: None, stop: None, step: 1 };
}

/// A view that is built up from the first axis of an array to the last.
struct Selection<'a> {
    array: &'a Built,
    map: IndexMap,
    shape: Dims,
    at: Origin,
}

impl<'a> Selection<'a> {
    fn new(array: &'a Built, at: Origin) -> Self {
        Self { array, map: IndexMap::from_iter([]), shape: Dims::new(), at }
    }

    /// The length of the axis that the next item applies to.
    fn len(&self) -> usize {
        self.array.node.shape[self.map.0.len()]
    }

    fn out_of_range<T>(&self, what: &str, index: isize) -> Result<T> {
        let (axis, shape) = (self.map.0.len(), Tuple(&self.array.node.shape));
        let cause = format!("{what} {index} is out of range for axis {axis} of shape {shape}");
        Err(self.at.error(ErrorKind::Shape, cause))
    }

    fn wrong_count<T>(&self, count: usize) -> Result<T> {
        let cause = format!("{count} axes are indexed in shape {}", Tuple(&self.array.node.shape));
        Err(self.at.error(ErrorKind::Shape, cause))
    }

    fn position(&mut self, index: isize) -> Result<()> {
        let Some(position) = wrap_index(index as i128, self.len()) else {
            return self.out_of_range("index", index);
        };
        self.map.0.push(Term::fixed(position));
        Ok(())
    }

    /// Takes every `step`th of `low..high`, from the top down if `step` is negative.
    fn stride(&mut self, low: i128, high: i128, step: isize) -> Result<()> {
        if step == 0 {
            return Err(self.at.error(ErrorKind::Value, "the step of a slice is zero"));
        }
        let len = ((high - low).max(0) as usize).div_ceil(step.unsigned_abs());
        let first = if step > 0 { low } else { high - 1 };
        // A step that is never taken may be large enough to overflow later.
        let step = if len > 1 { step } else { 1 };
        let first = if len > 0 { first as usize } else { 0 };
        self.map.0.push(Term::new(first, step, self.shape.len()));
        self.shape.push(len);
        Ok(())
    }

    fn whole_axes(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.stride(0, self.len() as i128, 1))
    }

    fn finish(mut self) -> Result<(IndexMap, Dims)> {
        self.whole_axes(self.array.rank() - self.map.0.len())?;
        Ok((self.map, self.shape))
    }
}

fn from_start(bound: isize, len: i128) -> i128 {
    bound as i128 + if bound < 0 { len } else { 0 }
}

/// Where the positions of a Python slice of `len` items begin and end, in ascending order.
pub(crate) fn python_bounds(
    start: Option<isize>,
    stop: Option<isize>,
    step: isize,
    len: usize,
) -> [i128; 2] {
    let len = len as i128;
    // Walking down, `start` is the last position included and `stop` the last left out.
    let (low, high, shift) = if step < 0 { (stop, start, 1) } else { (start, stop, 0) };
    let clamp = |bound| (from_start(bound, len) + shift).clamp(0, len);
    [low.map_or(0, clamp), high.map_or(len, clamp)]
}

pub(super) fn as_python(array: &Built, items: &[Index], at: Origin) -> Result<Built> {
    python_map(array, items, at).and_then(|(map, shape)| array.view(map, &shape, at))
}

/// The map and the shape of that view.
pub(super) fn python_map(array: &Built, items: &[Index], at: Origin) -> Result<(IndexMap, Dims)> {
    let mut view = Selection::new(array, at);
    let used = items.iter().filter(|i| matches!(i, Index::At(_) | Index::Slice { .. })).count();
    if used > array.rank() {
        return view.wrong_count(used);
    }
    if items.iter().filter(|&&item| item == Index::Ellipsis).count() > 1 {
        return Err(at.error(ErrorKind::Shape, "an index can have only one ellipsis"));
    }
    for &item in items {
        match item {
            Index::At(index) => view.position(index)?,
            Index::Slice { start, stop, step } => {
                let [low, high] = python_bounds(start, stop, step, view.len());
                view.stride(low, high, step)?;
            }
            Index::NewAxis => view.shape.push(1),
            Index::Ellipsis => view.whole_axes(array.rank() - used)?,
        }
    }
    view.finish()
}

pub(super) fn as_ndarray(array: &Built, items: &[SliceInfoElem], at: Origin) -> Result<Built> {
    let mut view = Selection::new(array, at);
    let used = items.iter().filter(|item| !item.is_new_axis()).count();
    if used != array.rank() {
        return view.wrong_count(used);
    }
    for &item in items {
        match item {
            SliceInfoElem::Index(index) => view.position(index)?,
            SliceInfoElem::Slice { start, end, step } => {
                let len = view.len() as i128;
                let check = |bound| match from_start(bound, len) {
                    position if (0..=len).contains(&position) => Ok(position),
                    _ => view.out_of_range("slice bound", bound),
                };
                let (low, high) = (check(start)?, end.map_or(Ok(len), check)?);
                view.stride(low, high, step)?;
            }
            SliceInfoElem::NewAxis => view.shape.push(1),
        }
    }
    view.finish().and_then(|(map, shape)| array.view(map, &shape, at))
}
