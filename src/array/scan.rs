//! Running totals along an axis, and fills.

use super::dynamic::Built;
use super::labels::Labels;
use super::primitive::Room;
use super::table::methods;
use super::{AxisId, DynArray};
use crate::kernel::block::{Apply, Gather, Need, Reading};
use crate::kernel::order::stream::{grown, shrunk};
use crate::kernel::scan::{Carried, Running, Scan, Totals};
use crate::types::{AxisSet, Chunks, DType, Dims, Element, Origin, Result, volume};

/// A block of this many stays in L2 between its fetch and its scan.
const BLOCK_ELEMENTS: usize = 1 << 16;
/// With shorter blocks, the totals would be nearly as costly to store as the array.
const LEAST_BLOCK_LEN: usize = 16;
/// Lanes are cut into blocks, although they fit, if they are larger than this and make fewer tasks
/// than `ENOUGH_TASKS`.
const SMALL_ELEMENTS: usize = 1 << 19;
const ENOUGH_TASKS: usize = 16;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The running sum along `axis`. Integers and `bool` widen to 64 bits, and a total that overflows
    /// those is an error. `f32` accumulates in `f64`.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![1.0, f64::NAN, 3.0]);
    /// assert_eq!(x.nancumsum(0).compute()?.as_slice(), Some(&[1.0, 1.0, 4.0][..]));
    /// assert_eq!(x.ffill(0, None).cumsum(0).compute()?.as_slice(), Some(&[1.0, 2.0, 5.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn cumsum<Element>(axis: impl Into<AxisId>) -> T::Sum { x.running(Running::Sum, axis.into(), at) }
    /// The running product along `axis`, with the dtypes of [`cumsum`](Self::cumsum).
    fn cumprod<Element>(axis: impl Into<AxisId>) -> T::Sum { x.running(Running::Product, axis.into(), at) }
    /// [`cumsum`](Self::cumsum), taking NaN as 0.
    fn nancumsum<Element>(axis: impl Into<AxisId>) -> T::Sum {
        x.with_nan_as(0).running(Running::Sum, axis.into(), at)
    }
    /// [`cumprod`](Self::cumprod), taking NaN as 1.
    fn nancumprod<Element>(axis: impl Into<AxisId>) -> T::Sum {
        x.with_nan_as(1).running(Running::Product, axis.into(), at)
    }
    /// The greatest element so far along `axis`, or NaN from the first one on.
    fn cummax<Element>(axis: impl Into<AxisId>) -> T { x.running(Running::Max, axis.into(), at) }
    /// The least element so far along `axis`, or NaN from the first one on.
    fn cummin<Element>(axis: impl Into<AxisId>) -> T { x.running(Running::Min, axis.into(), at) }
    /// [`cummax`](Self::cummax), skipping NaN unless there is nothing else so far.
    fn nancummax<Element>(axis: impl Into<AxisId>) -> T { x.running(Running::NanMax, axis.into(), at) }
    /// [`cummin`](Self::cummin), skipping NaN unless there is nothing else so far.
    fn nancummin<Element>(axis: impl Into<AxisId>) -> T { x.running(Running::NanMin, axis.into(), at) }
    /// Replaces each NaN by the last number before it along `axis`, if that is at most `limit` away.
    fn ffill<Element>(axis: impl Into<AxisId>, limit: Option<usize>) -> T {
        let axis = axis.into();
        x.later(move |x| x.filled(&x.bare(), x.axis(&axis, at)?, limit, at).map(|it| x.holding(it)))
    }
    /// Replaces each NaN by the next number along `axis`, if that is at most `limit` away.
    fn bfill<Element>(axis: impl Into<AxisId>, limit: Option<usize>) -> T {
        let axis = axis.into();
        x.later(move |x| {
            let axis = x.axis(&axis, at)?;
            let backwards = DynArray::new(x.filled(&x.bare().flip(axis), axis, limit, at));
            Ok(x.holding(backwards.flip(axis).into_built()?))
        })
    }
}}

impl Built {
    /// The same grid and labels, on the values of `other`.
    fn holding(&self, other: Self) -> Self {
        Self { node: other.node, weak: None, ..self.clone() }
    }

    fn filled(&self, x: &DynArray, axis: usize, limit: Option<usize>, at: Origin) -> Result<Self> {
        let (dtype, len) = (self.node.dtype, self.node.shape[axis]);
        if !dtype.is_float() && !dtype.is_complex() {
            return x.clone().into_built();
        }
        let filled = x.running(Running::Last, axis.into(), at);
        let Some(limit) = limit.filter(|&limit| limit < len) else { return filled.into_built() };
        let later = Vec::from_iter(1..self.rank() - axis);
        let positions = DynArray::arange(0, len, 1, DType::I64).insert_axis(later);
        let last = x.is_nan().if_else(-1, &positions).running(Running::Max, axis.into(), at);
        (positions - last).less_equal(limit).if_else(filled, x).into_built()
    }
}

impl DynArray {
    fn with_nan_as(&self, identity: i32) -> Self {
        Self::lazily([self], move |[x]| match x.is(|it| it.is_float() || it.is_complex()) {
            true => x.then(|own| Ok(own.holding(x.is_nan().if_else(identity, x).into_built()?))),
            false => x.clone(),
        })
    }

    fn running(&self, running: Running, axis: AxisId, at: Origin) -> Self {
        self.later(move |x| {
            let (axis, own) = (x.axis(&axis, at)?, x.node.dtype);
            let is_total = matches!(running, Running::Sum | Running::Product);
            let dtype = match own {
                _ if own.is_complex() && (is_total || running == Running::Last) => DType::C128,
                _ if own.is_float() => own,
                _ if own == DType::U64 || own.is_unsigned() && is_total => DType::U64,
                _ => own.real_only(at).map(|_| DType::I64)?,
            };
            let scan = Scan { running, dtype, axis, rank: x.rank(), is_of_states: false };
            let wide = Self::of_node(Ok(x.node.clone())).converted(dtype, at);
            let scanned =
                Self::deferred(&[&wide], dtype, &x.node.shape, at, move |inputs, room| {
                    inputs[0].scanned(scan, room, at)
                });
            let is_widened = is_total && dtype.is_integer();
            let scanned = x
                .holding(scanned.converted(if is_widened { dtype } else { own }, at).into_built()?);
            Ok(if is_total {
                scanned.labelled(x.own_labels().map(Labels::after_arithmetic))
            } else {
                scanned
            })
        })
    }

    fn scanned(&self, scan: Scan, room: Room, at: Origin) -> Result<Self> {
        let (shape, dtype, Scan { axis, rank, .. }) = (self.shape()?, self.dtype()?, scan);
        // An element takes its place in the input and in the output, or else the state of a lane.
        let most =
            (room.block_bytes() / 2 / dtype.size() / volume(&shape[rank..])).max(LEAST_BLOCK_LEN);
        let (len, grain) = (shape[axis], self.grain(room)?);
        let grain: Dims = (0..rank).map(|it| grain[it].clamp(1, shape[it])).collect();
        let across = volume(&grain) / grain[axis];
        let (lanes, tasks) = (across * len, volume(&shape[..rank]) / (across * len));
        let suits = lanes <= most && (lanes <= SMALL_ELEMENTS || tasks >= ENOUGH_TASKS);
        // A block may be as large as a table, if that spares an exchange.
        let widest = room.table_bytes() / dtype.size() / volume(&shape[rank..]);
        let is_thin = grain[axis].max(widest / across) < LEAST_BLOCK_LEN;
        // Totals that were cut into blocks would be computed twice.
        let stays_whole = is_thin || len == grain[axis] || scan.is_of_states;
        if suits || len <= most && stays_whole || len <= LEAST_BLOCK_LEN {
            let need = |it| if it == axis || it >= rank { Need::Whole } else { Need::same(it) };
            let inputs = vec![(0..shape.len()).map(need).collect()];
            let whole = (rank..shape.len()).chain([axis]).collect();
            let apply = Apply { kernel: Box::new(scan), inputs, whole };
            return Ok(Self::from_apply(apply, &[self], dtype, shape, at));
        }

        // A tile is whole grains. A block is a tile, or a part of one that is too large.
        let mut tile = grain.clone();
        tile[axis] = LEAST_BLOCK_LEN.next_multiple_of(grain[axis]).min(len);
        let order = std::iter::once(axis).chain((0..rank).rev());
        let tile = grown(tile, shape, order, BLOCK_ELEMENTS.min(most));
        let mut block = tile.clone();
        block[axis] =
            (most / (volume(&tile) / tile[axis])).max(LEAST_BLOCK_LEN).min(tile[axis]).min(len - 1);
        let thickness = std::mem::replace(&mut block[axis], 1);
        block = shrunk(&block, widest / thickness);
        block[axis] = thickness;
        block.extend_from_slice(&shape[rank..]);
        let is_part = |&it: &usize| block[it] < tile[it] && block[it] < grain[it];
        let overlapping: AxisSet = (0..rank).filter(is_part).collect();
        let reading = || Reading { tile: block.clone(), is_scattered: false };

        let carry = scan.states(&block, 1);
        let totals = Gather {
            kernel: Box::new(Totals { scan, block: thickness }),
            chunks: Chunks::regular(&scan.states(shape, (len - 1) / thickness), &carry),
            overlapping,
            inputs: vec![reading()],
            scratch_bytes: volume(&block) * dtype.size(),
            heap_bytes: 0,
        };
        let totals = Self::from_gather(totals, &[self], DType::U64, at);
        let carries = totals.scanned(Scan { is_of_states: true, ..scan }, room, at)?;
        let carried = Gather {
            kernel: Box::new(Carried { scan, block: thickness }),
            chunks: Chunks::regular(shape, &block),
            overlapping,
            inputs: vec![reading(), Reading { tile: carry, is_scattered: true }],
            scratch_bytes: scan.state_bytes(&block),
            heap_bytes: 0,
        };
        Ok(Self::from_gather(carried, &[self, &carries], dtype, at))
    }
}
