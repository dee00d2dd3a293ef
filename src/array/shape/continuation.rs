//! `pad`, `roll`, `shift` and `tile`: each is a window on the array continued past its ends.

use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::table::methods;
use crate::array::{AxisId, DynArray};
use crate::graph::Node;
use crate::kernel::promotion::fit;
use crate::kernel::shape::continuation::Continuation;
use crate::types::{
    AxisSet, Boundary, Dims, Element, ErrorKind, Number, Origin, Result, Strides, Tuple,
    check_shape, volume,
};

/// A larger box is worth cutting among threads.
const SMALL_BOX_BYTES: usize = 1 << 20;
/// A window with this many elements for each of its input's is mostly repeats.
const MANY_REPEATS: usize = 4;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Adds elements before and after each axis: one pair of widths an axis, or one pair for all.
    /// A width may exceed its axis. Padded axes lose their coordinates.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let padded = LazyArray::<i32>::arange(1, 4, 1).pad([(2, 1)], Boundary::Wrap);
    /// assert_eq!(padded.compute()?.as_slice(), Some(&[2, 3, 1, 2, 3, 1][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn pad<Element>(widths: impl AsRef<[(usize, usize)]>, boundary: Boundary) -> T {
        let widths = widths.as_ref().to_vec();
        x.later(move |x| x.padded(&widths, boundary, at))
    }
    /// Moves the elements `by` places along `axis`. Those that leave one end come in at the other.
    /// Coordinates stay where they are.
    fn roll<Element>(by: isize, axis: impl Into<AxisId>) -> T {
        let axis = axis.into();
        x.later(move |x| x.rolled(x.axis(&axis, at)?, by, at))
    }
    /// [`roll`](Self::roll), with the coordinates along `axis` rolled too.
    fn roll_with_coordinates<Element>(by: isize, axis: impl Into<AxisId>) -> T {
        let axis = axis.into();
        x.later(move |x| x.with_coordinates_along(x.axis(&axis, at)?, |it, axis| it.rolled(axis, by, at)))
    }
    /// Moves the elements `by` places along `axis`, and puts `fill` in the places that they leave.
    /// Coordinates stay where they are.
    fn shift<Element>(by: isize, axis: impl Into<AxisId>, fill: impl Into<Number>) -> T {
        let (axis, boundary) = (axis.into(), Boundary::constant(fill));
        x.later(move |x| {
            let axis = x.axis(&axis, at)?;
            let len = x.node.shape[axis] as isize;
            x.moved(axis, by.clamp(-len, len), boundary, at)
        })
    }
    /// Repeats the whole array `counts` times along its last axes. More counts than axes add
    /// leading ones.
    fn tile<Element>(counts: impl AsRef<[usize]>) -> T {
        let counts = Dims::from_slice(counts.as_ref());
        x.later(move |x| x.tiled(&counts, at))
    }
}}

impl Built {
    fn padded(&self, widths: &[(usize, usize)], boundary: Boundary, at: Origin) -> Result<Self> {
        let from = &self.node.shape;
        if widths.len() != 1 && widths.len() != from.len() {
            let cause =
                format!("{} pairs of widths do not suit shape {}", widths.len(), Tuple(from));
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let each = || from.iter().zip(widths.iter().cycle());
        let shape: Dims = each()
            .map(|(len, width)| len.saturating_add(width.0).saturating_add(width.1))
            .collect();
        check_shape(&shape).map_err(|error| error.at(at))?;
        let padded = || (0..from.len()).filter(|&axis| shape[axis] != from[axis]);
        if let Some(axis) = padded().find(|&axis| from[axis] == 0)
            && !matches!(boundary, Boundary::Constant(_))
        {
            let cause = format!("axis {axis} is empty, so only a constant can pad it");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let start = each().map(|(_, width)| -(width.0 as isize)).collect();
        self.around(&self.window(start, &shape, boundary, at)?, padded().collect())
    }

    fn rolled(&self, axis: usize, by: isize, at: Origin) -> Result<Self> {
        self.moved(axis, by.rem_euclid(self.node.shape[axis].max(1) as isize), Boundary::Wrap, at)
    }

    fn moved(&self, axis: usize, by: isize, boundary: Boundary, at: Origin) -> Result<Self> {
        let mut start = Strides::from_elem(0, self.rank());
        start[axis] = -by;
        self.around(&self.window(start, &self.node.shape, boundary, at)?, AxisSet::default())
    }

    fn tiled(&self, counts: &[usize], at: Origin) -> Result<Self> {
        let mut shape = self.node.shape.clone();
        shape.insert_many(0, (self.rank()..counts.len()).map(|_| 1));
        let x = self.broadcast(&shape, at)?;
        for (len, &count) in shape.iter_mut().rev().zip(counts.iter().rev()) {
            *len = len.saturating_mul(count);
        }
        check_shape(&shape).map_err(|error| error.at(at))?;
        // A view repeats an axis of length 1.
        let lens = x.node.shape.iter().zip(&shape);
        let long: Dims = lens.map(|(&own, &len)| if own == 1 { 1 } else { len }).collect();
        let values = x.window(Strides::from_elem(0, x.rank()), &long, Boundary::Wrap, at)?;
        let tiled = (0..x.rank()).filter(|&axis| shape[axis] != x.node.shape[axis]).collect();
        x.around(&values.then(|it| it.broadcast(&shape, at)), tiled)
    }

    /// The box of `shape` from `start` on, which may reach past the ends.
    fn window(
        &self,
        start: Strides,
        shape: &[usize],
        boundary: Boundary,
        at: Origin,
    ) -> Result<DynArray> {
        let (from, dtype) = (self.node.shape.clone(), self.node.dtype);
        let constant = if let Boundary::Constant(number) = boundary { number } else { 0.into() };
        if dtype.is_integer() && !constant.to_f64().is_finite() {
            return Err(at.error(ErrorKind::Value, format!("{dtype} cannot hold {constant}")));
        }
        let fill = fit(constant, dtype, at)?;
        if volume(&from) == 0 {
            return Ok(DynArray::of_node(Node::fill(fill, shape, at)));
        }
        let declared = self.grid.chunk_shape(&from, dtype.size());
        let window = Continuation { boundary, fill, from, start, shape: shape.into() };
        if !(0..self.rank()).any(|axis| window.changes(axis)) {
            return Ok(self.bare());
        }
        Ok(DynArray::deferred(&[&self.bare()], dtype, shape, at, move |inputs, room| {
            expand(window.clone(), &inputs[0], &declared, room, at)
        }))
    }
}

/// Takes the changed axes whole where a chunk has at least half of each, and otherwise goes by chunks.
/// It does that too where the whole axes are large, and would be cheap to share among threads.
fn expand(
    window: Continuation,
    x: &DynArray,
    declared: &[usize],
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (grain, dtype, shape) = (x.grain(room)?, x.dtype()?, window.shape.clone());
    let least = |lens: &[usize]| {
        let len = |axis| if window.changes(axis) { lens[axis] } else { grain[axis] };
        volume(&(0..lens.len()).map(len).collect::<Dims>()).saturating_mul(dtype.size())
    };
    let (taken, given) = (least(&window.from), least(&shape));
    let is_small = given <= SMALL_BOX_BYTES;
    let is_nearly_whole = |axis: usize| {
        2 * grain[axis].max(if is_small { declared[axis] } else { 0 }) >= window.from[axis]
    };
    let fits = taken.saturating_add(given) <= room.block_bytes()
        && (is_small || given / MANY_REPEATS < taken);
    Ok(match fits && (0..shape.len()).all(|axis| !window.changes(axis) || is_nearly_whole(axis)) {
        true => DynArray::from_apply(window.into_apply(), &[x], dtype, &shape, at),
        false => {
            DynArray::from_gather(window.into_gather(&grain, room.block_bytes()), &[x], dtype, at)
        }
    })
}
