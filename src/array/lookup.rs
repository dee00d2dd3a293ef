//! Finding values among others: `searchsorted`, `digitize` and `isin`.
//!
//! Both sides become `uint64` keys that sort as the numbers do in their common dtype, so one search
//! serves every dtype.

use bytemuck::{cast_slice, cast_slice_mut};

use super::dynamic::Built;
use super::labels::Labels;
use super::primitive::Room;
use super::take::{Exchange, rise};
use super::typed::sealed::Face;
use super::{DynArray, Index, LazyArray};
use crate::kernel::block::{Gather, Reading};
use crate::kernel::indexing::search::{KeySet, SlabSearch, count_before, float_keys};
use crate::types::{
    AxisSet, Chunks, DType, Dims, Element, ErrorKind, Origin, Result, Tuple, volume,
};

/// Up to this many values, `isin` is that many comparisons in the arrays' own dtype.
const FEW_VALUES: usize = 8;
/// A table of every value of a dtype repays itself over this many times as many elements.
const TABLE_USES: usize = 4;

/// Where among equal elements [`DynArray::searchsorted`] puts a value, and which edge of its bin
/// [`DynArray::digitize`] includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before them; the lower edge. This is NumPy's default for both.
    Left,
    /// After them; the upper edge.
    Right,
}

impl DynArray {
    /// For each of `values`, the position in this sorted line at which it would keep the order. NaN
    /// comes last. The result has the shape and the labels of `values`.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let edges = LazyArray::<f64>::arange(0.0, 3.0, 1.0);
    /// let places = edges.searchsorted([1.0, 2.5], Side::Right);
    /// assert_eq!(places.compute()?.as_slice(), Some(&[2, 3][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn searchsorted(&self, values: impl Into<Self>, side: Side) -> Self {
        let at = Origin::here("searchsorted");
        looked_up(&values.into(), &line(self, at), DType::I64, at, move |x, sorted, room| {
            let dtype = x.dtype()?.promote(sorted.dtype()?);
            search(&keys(sorted, dtype, at), &keys(x, dtype, at), side, room, at)
        })
    }

    /// The number of the bin that each element falls in: 0 before the first of `edges`, which rise
    /// or fall, and their count after the last. `closed` is the edge that a bin includes.
    #[track_caller]
    pub fn digitize(&self, edges: impl Into<Self>, closed: Side) -> Self {
        let at = Origin::here("digitize");
        let side = if closed == Side::Left { Side::Right } else { Side::Left };
        looked_up(self, &line(&edges.into(), at), DType::I64, at, move |x, edges, room| {
            let dtype = x.dtype()?.promote(edges.dtype()?);
            let (edges, needles) = (keys(edges, dtype, at).kept()?, keys(x, dtype, at));
            if rise(&edges)? {
                search(&edges, &needles, side, room, at)
            } else if rise(&edges.flip(0))? {
                Ok(edges.shape()?[0] as i64 - search(&edges.flip(0), &needles, side, room, at)?)
            } else {
                Err(at.error(ErrorKind::Value, "the edges of the bins neither rise nor fall"))
            }
        })
    }

    /// Whether each element equals one of `values`, which may have any shape. NaN equals nothing.
    #[track_caller]
    pub fn isin(&self, values: impl Into<Self>) -> Self {
        let at = Origin::here("isin");
        looked_up(self, &values.into().ravel(), DType::Bool, at, move |x, values, room| {
            let (ours, theirs) = (x.dtype()?, values.dtype()?);
            match ours.promote(theirs) {
                // Neither holds the other, but a negative number equals nothing unsigned.
                DType::F64 if ours.is_signed() && theirs.is_unsigned() => {
                    Ok(is_among(x, values, DType::U64, room, at)? & x.greater_equal(0))
                }
                DType::F64 if ours.is_unsigned() && theirs.is_signed() => {
                    is_among(x, &values.extract(values.greater_equal(0)), DType::U64, room, at)
                }
                dtype => Ok(is_among(x, values, dtype, room, at)? & !x.is_nan()),
            }
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// Where each of `values` would go in this sorted line. See [`DynArray::searchsorted`].
    #[track_caller]
    pub fn searchsorted(&self, values: impl Into<DynArray>, side: Side) -> LazyArray<i64> {
        LazyArray::wrap(self.0.searchsorted(values, side))
    }

    /// The number of the bin that each element falls in. See [`DynArray::digitize`].
    #[track_caller]
    pub fn digitize(&self, edges: impl Into<DynArray>, closed: Side) -> LazyArray<i64> {
        LazyArray::wrap(self.0.digitize(edges, closed))
    }

    /// Whether each element equals one of `values`, which may have any shape. NaN equals nothing.
    #[track_caller]
    pub fn isin(&self, values: impl Into<DynArray>) -> LazyArray<bool> {
        LazyArray::wrap(self.0.isin(values))
    }
}

/// The array, or an error unless it has one axis.
fn line(array: &DynArray, at: Origin) -> DynArray {
    array.later(move |array| match array.rank() {
        1 => Ok(array.clone()),
        _ => {
            let cause = format!("shape {} is not one line to search", Tuple(&array.node.shape));
            Err(at.error(ErrorKind::Shape, cause))
        }
    })
}

/// An answer of `dtype` for each element of `x`, which is zero if `among` is empty. Narrow integers
/// are looked up in the answers for every value that they can have.
fn looked_up(
    x: &DynArray,
    among: &DynArray,
    dtype: DType,
    at: Origin,
    answer: impl Fn(&DynArray, &DynArray, Room) -> Result<DynArray> + Copy + Send + Sync + 'static,
) -> DynArray {
    let build = move |inputs: &[DynArray], room| {
        let (x, own, len) = (&inputs[0], inputs[0].dtype()?, inputs[1].shape()?[0]);
        let bits = if own.size() == 1 { DType::U8 } else { DType::U16 };
        let values = 1 << (8 * bits.size());
        if len == 0 {
            Ok(DynArray::zeros(x.shape()?, dtype))
        } else if own.size() <= 2 && len > FEW_VALUES && volume(x.shape()?) > TABLE_USES * values {
            let every = DynArray::arange(0, values, 1, DType::I64).astype(own);
            Ok(answer(&every, &inputs[1], room)?.take(x.astype(bits), 0))
        } else {
            answer(x, &inputs[1], room)
        }
    };
    DynArray::lazily([&x.real_only(at), &among.real_only(at)], move |[x, among]| {
        x.then(|built| {
            let node =
                DynArray::deferred(&[x, among], dtype, &built.node.shape, at, build).node()?;
            let labels = built.own_labels().map(Labels::after_arithmetic);
            Ok(Built::new(node, built.grid.clone()).labelled(labels))
        })
    })
}

/// The keys of `x` as numbers of `dtype`.
fn keys(x: &DynArray, dtype: DType, at: Origin) -> DynArray {
    if dtype.is_float() {
        DynArray::map_strips(&[&x.astype(DType::F64)], DType::U64, at, |inputs, out| {
            float_keys(cast_slice(inputs[0]), cast_slice_mut(out));
            Ok(())
        })
    } else if dtype.is_signed() {
        x.astype(DType::U64) ^ (1u64 << 63)
    } else {
        x.astype(DType::U64)
    }
}

fn search(
    sorted: &DynArray,
    needles: &DynArray,
    side: Side,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (len, with_equal) = (sorted.shape()?[0], side == Side::Right);
    if len * size_of::<u64>() <= room.table_bytes() {
        let sorted = sorted.held()?.1;
        return Ok(DynArray::map_strips(&[needles], DType::I64, at, move |inputs, out| {
            count_before(sorted.elements(), cast_slice(inputs[0]), with_equal, cast_slice_mut(out));
            Ok(())
        }));
    }
    // The last key of each slab says which needles belong to it, and an exchange brings them there.
    let (slab, flat) =
        ((room.block_bytes() / 4 / size_of::<u64>()).max(2), needles.ravel().kept()?);
    let lasts =
        Index::Slice { start: Some(slab as isize - 1), stop: Some(-1), step: slab as isize };
    let slabs = search(&sorted.isel(0, lasts), &flat, side, room, at)?;
    let (exchange, slabs) = Exchange::new(&slabs, 1, len.div_ceil(slab), 8, room, at)?;
    let kernel = SlabSearch { len, slab, with_equal };
    let reading = |len| Reading { tile: Dims::from_elem(len, 1), is_scattered: false };
    let gather = Gather {
        scratch_bytes: kernel.scratch_bytes(exchange.block),
        kernel: Box::new(kernel),
        chunks: Chunks::regular(flat.shape()?, &[exchange.block]),
        overlapping: AxisSet::default(),
        inputs: [slab, exchange.block, exchange.block].map(reading).into(),
        heap_bytes: 0,
    };
    let inputs = [sorted, &exchange.forward(&flat)?, &slabs];
    let found = exchange.backward(&DynArray::from_gather(gather, &inputs, DType::I64, at))?;
    Ok(found.built()?.reshaped(needles.shape()?, at)?.bare())
}

/// Whether each element equals one of `values` in `dtype`. What it says of NaN is not defined.
fn is_among(
    x: &DynArray,
    values: &DynArray,
    dtype: DType,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let len = values.shape()?[0];
    if len <= FEW_VALUES {
        let (x, values) = (x.astype(dtype), values.astype(dtype).persist()?);
        let equal = (0..len as isize).map(|value| x.equal(values.isel(0, value)));
        return Ok(equal.fold(DynArray::zeros(x.shape()?, DType::Bool), |any, next| any | next));
    }
    let (needles, sorted) = (keys(x, dtype, at), keys(values, dtype, at).sort(0).kept()?);
    if len * size_of::<u64>() > room.table_bytes() {
        let places = search(&sorted, &needles, Side::Left, room, at)?;
        return Ok(sorted.take(places.minimum(len - 1), 0).equal(needles));
    }
    let set = KeySet::new(sorted.held()?.1, room.block_bytes().min(volume(x.shape()?)));
    Ok(DynArray::map_strips(&[&needles], DType::Bool, at, move |inputs, out| {
        set.contains(cast_slice(inputs[0]), out);
        Ok(())
    }))
}
