//! Exact quantiles: by selection where a lane fits, and otherwise by passes that narrow them down,
//! or by a sort if they are too many for that.

use std::sync::Arc;

use ndarray::{Array1, ArrayD, Slice, SliceInfoElem};

use super::{ascending, lane_bytes};
use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::table::methods;
use crate::array::{DynArray, ReduceAxes};
use crate::kernel::order::narrow::Tally;
use crate::kernel::order::quantile::{Interpolation, Ranking};
use crate::kernel::order::stream::{SIGN, Stream};
use crate::types::{DType, Dims, Element, ErrorKind, Origin, Region, Result, volume};

/// What the tally of one rank takes at the least, so that a pass learns eight bits of it.
const LEAST_RANK_BYTES: usize = 4 << 10;
/// The name that xarray gives the axis of several quantiles.
const QUANTILE_AXIS: &str = "quantile";

/// The quantiles to take: an `f64` from 0 to 1, or an array, slice or vector of them, which gives the
/// result a new first axis.
#[derive(Clone, Debug)]
pub struct Quantiles {
    fractions: Arc<[f64]>,
    is_list: bool,
    /// `None` for a median.
    method: Option<Interpolation>,
}

impl Quantiles {
    /// The same quantiles, with another rule for those that fall between two elements.
    pub fn with(quantiles: impl Into<Self>, method: Interpolation) -> Self {
        Self { method: Some(method), ..quantiles.into() }
    }

    /// Percentiles, from 0 to 100.
    pub fn percent(percentiles: impl Into<Self>) -> Self {
        let own = percentiles.into();
        Self { fractions: own.fractions.iter().map(|percent| percent / 100.0).collect(), ..own }
    }

    pub(super) fn median() -> Self {
        Self { method: None, ..0.5.into() }
    }

    /// How to take them from elements of `dtype`.
    pub(super) fn ranking(
        &self,
        dtype: DType,
        skips_nan: bool,
        lane_axes: usize,
        at: Origin,
    ) -> Result<Ranking> {
        if let Some(fraction) = self.fractions.iter().find(|it| !(0.0..=1.0).contains(*it)) {
            let cause = format!("quantile {fraction} is not from 0 to 1 (0 to 100 percent)");
            return Err(at.error(ErrorKind::Value, cause));
        }
        Ok(Ranking {
            fractions: self.fractions.clone(),
            method: self.method,
            coding: ascending(dtype, at)?,
            skips_nan,
            is_single: dtype == DType::F32 && !self.is_list,
            lane_axes,
        })
    }
}

impl From<f64> for Quantiles {
    fn from(fraction: f64) -> Self {
        Self { is_list: false, ..[fraction].into() }
    }
}

impl From<&[f64]> for Quantiles {
    fn from(fractions: &[f64]) -> Self {
        Self { fractions: fractions.into(), is_list: true, method: Some(Interpolation::Linear) }
    }
}

impl<const N: usize> From<[f64; N]> for Quantiles {
    fn from(fractions: [f64; N]) -> Self {
        fractions[..].into()
    }
}

impl From<Vec<f64>> for Quantiles {
    fn from(fractions: Vec<f64>) -> Self {
        fractions[..].into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Nan {
    Propagate,
    Skip,
}

methods! { |x, at| for LazyArray -> Scalar: {
    /// The middle element, or the mean of the middle two. It is exact at any size, and NaN if any
    /// element is or if there are none.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 12, 1);
    /// assert_eq!(x.median().compute()?, 5.5);
    /// assert_eq!(x.quantile_axis(0, [0.25, 1.0]).compute()?.as_slice(), Some(&[2.75, 11.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn median<Element>() -> T::Float { x.ranked(Quantiles::median(), Nan::Propagate, (..).into(), at) }
    /// [`median`](Self::median), skipping NaN.
    fn nanmedian<Element>() -> T::Float { x.ranked(Quantiles::median(), Nan::Skip, (..).into(), at) }
    /// The value that lies the fraction `q` of the way through the sorted elements, interpolated
    /// linearly. It is exact at any size, and NaN if any element is or if there are none.
    fn quantile<Element>(q: f64) -> T::Float { x.ranked(q.into(), Nan::Propagate, (..).into(), at) }
    /// [`quantile`](Self::quantile), skipping NaN.
    fn nanquantile<Element>(q: f64) -> T::Float { x.ranked(q.into(), Nan::Skip, (..).into(), at) }
}}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// [`median`](Self::median) along `axes`, which go away unless they are in
    /// [`keepdims`](crate::keepdims).
    fn median_axis<Element>(axes: impl Into<ReduceAxes>) -> T::Float {
        x.ranked(Quantiles::median(), Nan::Propagate, axes.into(), at)
    }
    /// [`median_axis`](Self::median_axis), skipping NaN.
    fn nanmedian_axis<Element>(axes: impl Into<ReduceAxes>) -> T::Float {
        x.ranked(Quantiles::median(), Nan::Skip, axes.into(), at)
    }
}}

/// NumPy's dtype depends on the quantiles, so the typed face converts the result.
macro_rules! along_axes {
    ($($(#[$meta:meta])* $name:ident: $nan:expr;)*) => {$(
        impl DynArray {
            $(#[$meta])*
            ///
            /// The dtype is NumPy's: the array's own if the method picks an element, `f32` for one
            /// quantile of `f32`, and otherwise `f64`.
            #[track_caller]
            pub fn $name(&self, axes: impl Into<ReduceAxes>, q: impl Into<Quantiles>) -> Self {
                self.ranked(q.into(), $nan, axes.into(), Origin::here(stringify!($name)))
            }
        }

        impl<T: Element> crate::array::LazyArray<T> {
            $(#[$meta])*
            #[track_caller]
            pub fn $name(
                &self,
                axes: impl Into<ReduceAxes>,
                q: impl Into<Quantiles>,
            ) -> crate::array::LazyArray<T::Float> {
                self.0.$name(axes, q).cast()
            }
        }
    )*};
}

along_axes! {
    /// One or several [`Quantiles`] along `axes`, which go away unless they are in
    /// [`keepdims`](crate::keepdims).
    #[doc(alias = "percentile")]
    quantile_axis: Nan::Propagate;
    /// [`quantile_axis`](Self::quantile_axis), skipping NaN.
    nanquantile_axis: Nan::Skip;
}

impl Built {
    /// The quantiles along a last axis that takes the place of `axes`.
    fn quantiles(&self, q: &Quantiles, nan: Nan, axes: &[usize], at: Origin) -> Result<DynArray> {
        let own = self.node.dtype;
        let ranking = q.ranking(own, nan == Nan::Skip, axes.len(), at)?;
        let coding = ranking.coding;
        let dtype = if ranking.picks() || ranking.is_single { own } else { DType::F64 };
        let (keys, outer) = (self.keys(coding, axes, at), self.rank() - axes.len());
        let (lanes, len) = (&keys.shape()?[..outer], volume(&keys.shape()?[outer..]));
        let shape = [lanes, &[q.fractions.len()]].concat();
        let results = volume(&shape);
        if len == 0 && !dtype.is_float() && results > 0 {
            return Err(at.error(ErrorKind::Shape, "there is no element to pick"));
        } else if len == 0 {
            return Ok(DynArray::full(shape, f64::NAN, DType::F64).converted(dtype, at));
        }
        Ok(DynArray::deferred(&[&keys], dtype, &shape, at, move |inputs, room| {
            let (keys, count) = (&inputs[0], ranking.fractions.len());
            // Passes hold the tallies of a lane at the least, and the results of all lanes.
            let are_few = count <= lane_bytes(room) / LEAST_RANK_BYTES
                && results <= room.table_bytes() / size_of::<i64>();
            let results = if len <= lane_bytes(room) / 3 / coding.dtype.size() {
                keys.over_lanes(ranking.clone(), outer, ranking.raw_dtype(), &[count], at)?
            } else if are_few {
                keys.rereadable(room)?.by_passes(&ranking, room, at)?
            } else {
                keys.in_lines(outer)?.by_sorting(&ranking, at)?
            };
            Ok(if ranking.picks() {
                results.decoded(coding, own, at)
            } else {
                results.converted(dtype, at)
            })
        }))
    }
}

impl DynArray {
    fn ranked(&self, q: Quantiles, nan: Nan, over: ReduceAxes, at: Origin) -> Self {
        self.later(move |x| {
            let axes = x.axes(&over.axes, at)?;
            let values =
                x.quantiles(&q, nan, &Dims::from_iter(axes.iter()), at)?.with_last_at(0)?;
            let each = |values: DynArray| -> Result<Built> {
                let (map, shape) = x.dropping(axes);
                let reduced = Built::new(values.node()?, x.grid.view(&map, &shape));
                let labels =
                    x.own_labels().map(|it| it.without_coordinates(axes).without_packing());
                Ok(match over.keep {
                    true => reduced.with_unit_axes(axes, at)?.labelled(labels),
                    false => reduced.labelled(labels.map(|labels| labels.view(&map, &shape, at))),
                })
            };
            if !q.is_list {
                return each(values.remove_axis(0));
            }
            // The labels and the grid are those of one quantile, with an axis before them.
            let one = each(Self::zeros(&values.shape()?[1..], DType::Bool))?;
            let added = axes.iter().filter(|_| over.keep).map(|axis| axis + 1);
            let node = values.built()?.with_unit_axes(added.collect(), at)?.node;
            let is_named = !x.dimensions().is_empty()
                && !one.dimensions().iter().any(|it| it == QUANTILE_AXIS);
            let first = if is_named { QUANTILE_AXIS.into() } else { 0.into() };
            let several = one.with_new_axis(&first, at)?.broadcast(&node.shape, at)?;
            let several = Self::new(Ok(Built { node, ..several }));
            if !is_named {
                return several.into_built();
            }
            let names =
                std::iter::once(QUANTILE_AXIS).chain(one.dimensions().iter().map(String::as_str));
            let names = names.chain(std::iter::repeat("")).take(one.rank() + 1);
            let fractions = Self::from_ndarray(Array1::from(q.fractions.to_vec()));
            several.with_dimensions(names).with_coordinate(QUANTILE_AXIS, fractions).into_built()
        })
    }

    /// Reads the keys now, as many lanes at a time as share their chunks and have room for tallies.
    fn by_passes(&self, ranking: &Ranking, room: Room, at: Origin) -> Result<Self> {
        let (outer, count) = (self.ndim()? - ranking.lane_axes, ranking.fractions.len());
        let (lanes, bytes) = (Region::whole(&self.shape()?[..outer]), lane_bytes(room));
        let stream = self.stream(outer, bytes / count / LEAST_RANK_BYTES, room)?;
        let mut results = ArrayD::from_elem([&lanes.len[..], &[count]].concat(), ranking.nan());
        lanes.split(
            |axis, start| start + stream.tile[axis],
            |some| -> Result<()> {
                let along =
                    |axis| if axis < outer { some.range(axis).into() } else { Slice::from(..) };
                let items = (0..stream.shape.len()).map(|axis| SliceInfoElem::from(along(axis)));
                let found =
                    self.slice(Vec::from_iter(items)).narrowed(ranking, &stream, bytes, at)?;
                let mut own = results.slice_each_axis_mut(|it| along(it.axis.index()));
                for (mut row, found) in own.rows_mut().into_iter().zip(found) {
                    row.iter_mut().zip(found).for_each(|(slot, bits)| *slot = bits);
                }
                Ok(())
            },
        )?;
        Ok(match ranking.picks() {
            true => Self::from_ndarray(results),
            false => Self::from_ndarray(results.mapv(|bits| f64::from_bits(bits as u64))),
        })
    }

    /// The bits of the quantiles of each lane, or none if they are NaN.
    fn narrowed(
        &self,
        ranking: &Ranking,
        stream: &Stream,
        bytes: usize,
        at: Origin,
    ) -> Result<Vec<Vec<i64>>> {
        let (lanes, len) =
            (volume(&self.shape()?[..stream.outer]), volume(&stream.shape[stream.outer..]));
        let ranks = 2 * ranking.fractions.len();
        let (room, last) = (Tally::room(bytes / lanes, ranks), ranking.coding.greatest_key());
        let greatest = last - i64::from(ranking.coding.dtype.is_float());
        let blank = Tally::new(!last as u64 ^ SIGN..=greatest as u64 ^ SIGN, len, room);
        let mut tallies = self.survey(stream, vec![blank; lanes], bytes, at)?;
        let places = |numbers| ranking.places(numbers, len);
        let counts = Vec::from_iter(tallies.iter().map(Tally::count));
        for (tally, &count) in tallies.iter_mut().zip(&counts) {
            tally.seek(places(count).flat_map(|(ranks, _)| ranks));
        }
        let mut found = vec![0; lanes * ranks];
        loop {
            let each = tallies.into_iter().zip(found.chunks_mut(ranks));
            tallies = each.map(|(tally, found)| tally.narrowed(room, found)).collect();
            if tallies.iter().all(Tally::is_done) {
                break;
            }
            tallies = self.survey(stream, tallies, bytes, at)?;
        }
        let finish = |(words, count): (&[u64], usize)| {
            let keys = words.as_chunks().0.iter().map(|pair| pair.map(|word| (word ^ SIGN) as i64));
            keys.zip(places(count)).map(|(keys, (_, part))| ranking.between(keys, part)).collect()
        };
        Ok(found.chunks(ranks).zip(counts).map(finish).collect())
    }
}
