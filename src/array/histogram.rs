//! Histograms and `bincount`: a group for each bin.

use super::group::fold::{checked_count, reduced, tallied};
use super::typed::sealed::Face;
use super::{DynArray, IntegerElement, LazyArray};
use crate::compute::Compute;
use crate::kernel::groups::NO_GROUP;
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{DType, Element, ErrorKind, Origin, Result, Tuple};

/// The bins of a histogram. Each holds its lower edge, and the last its upper edge too. A number
/// of bins converts into it.
#[derive(Clone, Debug)]
pub enum Bins {
    /// This many equal bins, from the least element to the greatest.
    Count(usize),
    /// This many equal bins, from one number to another.
    Range(usize, f64, f64),
    /// The bins between these edges, which do not descend.
    Edges(DynArray),
}

impl From<usize> for Bins {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

/// Elements in bins, from [`histogram`](DynArray::histogram).
#[derive(Clone, Debug)]
#[must_use]
pub struct Histogram {
    /// For each axis of the result, the elements and the edges.
    axes: Vec<(DynArray, DynArray)>,
    weights: Option<DynArray>,
}

impl DynArray {
    /// Sorts all elements into bins, as NumPy does. Those outside the bins are left out, as is NaN.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let histogram = LazyArray::<f64>::arange(0.0, 5.0, 1.0).histogram(2);
    /// assert_eq!(histogram.counts().cast::<i64>().compute()?.as_slice(), Some(&[2, 3][..]));
    /// assert_eq!(histogram.edges()[0].cast::<f64>().compute()?.as_slice(), Some(&[0.0, 2.0, 4.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram(&self, bins: impl Into<Bins>) -> Histogram {
        Histogram { axes: Vec::new(), weights: None }.against(self, bins)
    }

    /// How often each of 0, 1, 2 and so on occurs, up to the greatest element and for at least
    /// `minlength`. With `weights` it is their sums, as `float64`. A negative element is an error.
    #[track_caller]
    pub fn bincount(&self, weights: Option<&Self>, minlength: usize) -> Self {
        let at = Origin::here("bincount");
        let inputs = [Some(self), weights].into_iter().flatten().cloned().collect();
        Self::pending(inputs, move |inputs| {
            inputs[0].then(|_| bincount(inputs, minlength, at)?.into_built())
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// Sorts all elements into bins. See [`DynArray::histogram`].
    #[track_caller]
    pub fn histogram(&self, bins: impl Into<Bins>) -> Histogram {
        self.0.histogram(bins)
    }
}

impl<T: IntegerElement> LazyArray<T> {
    /// How often each of 0, 1, 2 and so on occurs. [`DynArray::bincount`] takes weights too.
    #[track_caller]
    pub fn bincount(&self, minlength: usize) -> LazyArray<i64> {
        LazyArray::wrap(self.0.bincount(None, minlength))
    }
}

impl Histogram {
    /// Adds an axis, for the bins of another array of the same shape. This is NumPy's `histogram2d`.
    #[track_caller]
    pub fn against(mut self, other: impl Into<DynArray>, bins: impl Into<Bins>) -> Self {
        let at = Origin::here("histogram");
        let x = other.into().real_only(at).later(|x| x.bare().into_built());
        let edges = match bins.into() {
            Bins::Count(count) => equal_edges(&x, count, None, at),
            Bins::Range(count, low, high) => equal_edges(&x, count, Some((low, high)), at),
            Bins::Edges(edges) => {
                edges.real_only(at).later(move |edges| match edges.node.shape[..] {
                    [len] if len > 0 => edges.bare().into_built(),
                    _ => Err(
                        at.error(ErrorKind::Shape, "edges lie along one axis, which is not empty")
                    ),
                })
            }
        };
        self.axes.push((x, edges));
        self
    }

    /// What each element counts for, in an array of the same shape.
    pub fn weights(self, weights: impl Into<DynArray>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// The edges of the bins, for each axis.
    pub fn edges(&self) -> Vec<DynArray> {
        self.axes.iter().map(|(_, edges)| edges.clone()).collect()
    }

    /// The number of elements in each bin as `int64`, or the sum of their weights.
    #[track_caller]
    pub fn counts(&self) -> DynArray {
        let (at, rank) = (Origin::here("histogram"), self.axes.len());
        let arrays = self.axes.iter().flat_map(|(x, edges)| [x, edges]).chain(&self.weights);
        DynArray::lazily_all(arrays.cloned().collect(), move |arrays| {
            arrays[0].then(|_| counts(&arrays[..2 * rank], arrays.get(2 * rank), at)?.into_built())
        })
    }

    /// [`counts`](Self::counts) over their total and the size of each bin, as `float64`.
    #[track_caller]
    pub fn density(&self) -> DynArray {
        let counts = self.counts().astype(DType::F64);
        let arrays = std::iter::once(counts).chain(self.edges()).collect();
        DynArray::lazily_all(arrays, |arrays| {
            let (counts, edges) = (&arrays[0], &arrays[1..]);
            let per_size = edges.iter().enumerate().fold(counts.clone(), |counts, (axis, own)| {
                let own =
                    if own.is(DType::is_float) { own.clone() } else { own.astype(DType::F64) };
                let widths = own.isel(0, 1..) - own.isel(0, ..-1);
                counts / widths.insert_axis(Vec::from_iter(1..edges.len() - axis))
            });
            per_size / counts.sum_axis(..)
        })
    }
}

fn same_shape(x: &DynArray, other: &DynArray, at: Origin) -> Result<()> {
    let (ours, theirs) = (x.shape()?, other.shape()?);
    let cause = || format!("shapes {} and {} differ", Tuple(ours), Tuple(theirs));
    if ours == theirs { Ok(()) } else { Err(at.error(ErrorKind::Shape, cause())) }
}

/// The tally of `ids`, or the sums of `weights` by them.
fn totals(
    ids: &DynArray,
    weights: Option<&DynArray>,
    groups: usize,
    at: Origin,
) -> Result<DynArray> {
    let Some(weights) = weights else { return Ok(tallied(ids, groups, at)) };
    same_shape(ids, weights, at)?;
    let sum = Reduction { kind: ReduceKind::Sum, skip_nan: false };
    Ok(reduced(&weights.real_only(at), ids, 0..ids.ndim()?, groups, sum, false, at))
}

fn bincount(inputs: &[DynArray], minlength: usize, at: Origin) -> Result<DynArray> {
    let (x, dtype) = (inputs[0].drop_labels(), inputs[0].dtype()?);
    let is_empty = x.shape()?.contains(&0);
    if !dtype.is_integer() && dtype != DType::Bool && !is_empty {
        return Err(at.error(ErrorKind::DType, format!("it counts integers, not {dtype}")));
    }
    let mut len = minlength as i128;
    if !is_empty {
        let ends = vec![x.min_axis(..), x.max_axis(..)].compute()?;
        let end = |which: usize| ends[which].get(&[]).map_or(0, |it| it.to_i128());
        if end(0) < 0 {
            return Err(at.error(ErrorKind::Value, format!("the element {} is negative", end(0))));
        }
        len = len.max(end(1) + 1);
    }
    let weights = inputs.get(1).map(|weights| weights.real_only(at).converted(DType::F64, at));
    totals(&x.converted(DType::U32, at), weights.as_ref(), checked_count(len, at)?, at)
}

/// NumPy's edges, which are `float32` for elements of that dtype.
fn equal_edges(x: &DynArray, count: usize, range: Option<(f64, f64)>, at: Origin) -> DynArray {
    x.later(move |array| {
        let refuse = move |cause: String| Err(at.error(ErrorKind::Value, cause));
        if checked_count(count as i128, at)? == 0 {
            return Err(at.error(ErrorKind::Value, "there must be at least one bin"));
        }
        let dtype = array.bare().as_real_floats(at).dtype()?;
        let build = move |x: &[DynArray], _| {
            // Ends that come from the elements bring their precision to the arithmetic.
            let ((low, high), precision) = match range {
                Some(range) => (range, DType::F64),
                None if x[0].shape()?.contains(&0) => ((0.0, 1.0), DType::F64),
                None => ((x[0].cast::<f64>().min(), x[0].cast::<f64>().max()).compute()?, dtype),
            };
            if !(low.is_finite() && high.is_finite() && low <= high) {
                return refuse(format!("the range from {low} to {high} must be finite and ascend"));
            }
            let margin = if low == high { 0.5 } else { 0.0 };
            let [low, high] =
                [low - margin, high + margin].map(|end| DynArray::full((), end, precision));
            let places = DynArray::arange(0, count + 1, 1, DType::I64);
            let inner = places.astype(precision) * ((&high - &low) / count) + &low;
            let edges = places.equal(count).if_else(high, inner).astype(dtype);
            match edges.isel(0, ..-1).less(edges.isel(0, 1..)).cast::<bool>().all().compute()? {
                true => Ok(edges),
                false => refuse(format!(
                    "the range is too narrow or too wide for {count} bins of {dtype}"
                )),
            }
        };
        DynArray::deferred(&[&array.bare()], dtype, &[count + 1], at, build).into_built()
    })
}

/// `pairs` are the elements and then the edges of each axis.
fn counts(pairs: &[DynArray], weights: Option<&DynArray>, at: Origin) -> Result<DynArray> {
    let (mut shape, mut groups) = (Vec::new(), 1);
    for [x, edges] in pairs.as_chunks().0 {
        same_shape(&pairs[0], x, at)?;
        let bins = edges.shape()?[0] - 1;
        groups = checked_count(groups as i128 * bins as i128, at)?;
        shape.push(bins as isize);
    }
    let inputs = Vec::from_iter(pairs);
    let ids = DynArray::deferred(&inputs, DType::U32, pairs[0].shape()?, at, move |pairs, _| {
        let (mut elements, mut rulers) = (Vec::new(), Vec::new());
        for [x, edges] in pairs.as_chunks().0 {
            elements.push(x.converted(DType::F64, at));
            rulers.push(Edges::new(edges.cast::<f64>().compute()?.into_iter().collect(), at)?);
        }
        Ok(DynArray::map_strips(&Vec::from_iter(&elements), DType::U32, at, move |inputs, out| {
            let ids: &mut [u32] = bytemuck::cast_slice_mut(out);
            ids.fill(0);
            rulers
                .iter()
                .zip(inputs)
                .for_each(|(edges, x)| edges.refine(bytemuck::cast_slice(x), ids));
            Ok(())
        }))
    });
    let totals = totals(&ids, weights, groups, at)?;
    Ok(if shape.len() == 1 { totals } else { totals.reshape(shape) })
}

/// At least one edge. None is NaN, and none less than the one before.
struct Edges(Vec<f64>);

impl Edges {
    fn new(edges: Vec<f64>, at: Origin) -> Result<Self> {
        match edges.is_sorted() {
            true => Ok(Self(edges)),
            false => Err(at.error(ErrorKind::Value, "the edges must not descend or be NaN")),
        }
    }

    /// Splits each of `ids` by the bin of its element.
    fn refine(&self, elements: &[f64], ids: &mut [u32]) {
        let (edges, bins) = (&self.0[..], self.0.len() - 1);
        let (low, high, last) = (edges[0], edges[bins], bins.saturating_sub(1) as u32);
        let scale = bins as f64 / (high - low);
        for (&x, id) in elements.iter().zip(ids) {
            if !(low <= x && x <= high && *id != NO_GROUP && bins > 0) {
                *id = NO_GROUP;
                continue;
            }
            // The guess is right for equal bins, except beside an edge.
            let mut bin = (((x - low) * scale) as u32).min(last);
            if !((edges[bin as usize] <= x) & (x < edges[bin as usize + 1])) {
                bin = edges[1..bins].partition_point(|&edge| edge <= x) as u32;
            }
            *id = *id * bins as u32 + bin;
        }
    }
}
