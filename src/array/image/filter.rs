//! Filters. One that is separable is a chain of Applies, one an axis, and any other is one Apply.
//!
//! Kernels continue their boxes past the array's ends. Only a wrapped axis needs elements from afar,
//! so that alone is padded first and cropped afterwards.

use ndarray::{Slice, SliceInfoElem};

use super::parameters::check_window;
use super::{FilterElement, Gaussian, PerAxis};
use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::table::methods;
use crate::array::{AxisId, DynArray};
use crate::compute::Compute;
use crate::kernel::block::{Apply, ApplyKernel, Need};
use crate::kernel::filter::{
    Extent, LaneFilter, LaneOp, Median, Reach, Sliding, Taps, WindowFilter, WindowOp,
};
use crate::types::{AxisSet, Boundary, DType, ErrorKind, Origin, Result, Tuple, Value, volume};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Blurs with a Gaussian, given as its sigma or as a [`Gaussian`].
    ///
    /// ```
    /// use ndtile::{Boundary, prelude::*};
    ///
    /// let volume = LazyArray::<u16>::full([20, 30, 30], 7);
    /// let smooth = volume.gaussian_filter([1.0, 2.0, 2.0], Boundary::Symmetric);
    /// assert!((smooth.min().compute()? - 7f32).abs() < 1e-5);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn gaussian_filter<FilterElement>(gaussian: impl Into<Gaussian>, boundary: Boundary) -> T::Filtered {
        let gaussian = gaussian.into();
        x.later(move |x| {
            let dtype = float_for(x, at)?;
            let weighted = |weights: Vec<f64>| {
                (Reach::centred(weights.len()), LaneOp::Weighted(Taps::along(&weights, dtype)))
            };
            let steps = gaussian.weights(x.rank(), at)?.into_iter().map(|it| it.map(weighted));
            Ok(x.averaged(separable(&x.values(dtype, at), steps.collect(), boundary, at)?))
        })
    }
    /// The mean of the window of `size` around each element. An even window has more before it.
    fn uniform_filter<FilterElement>(size: impl Into<PerAxis<usize>>, boundary: Boundary) -> T::Filtered {
        let size = size.into();
        x.later(move |x| {
            let values = x.values(float_for(x, at)?, at);
            Ok(x.averaged(slide(&values, &size, Sliding::mean, boundary, at)?))
        })
    }
    /// The least element of each window, or NaN if it has one.
    fn minimum_filter<FilterElement>(size: impl Into<PerAxis<usize>>, boundary: Boundary) -> T {
        let size = size.into();
        x.later(move |x| x.picked(boundary, at, |x| slide(x, &size, Sliding::minimum, boundary, at)))
    }
    /// The greatest element of each window, or NaN if it has one.
    fn maximum_filter<FilterElement>(size: impl Into<PerAxis<usize>>, boundary: Boundary) -> T {
        let size = size.into();
        x.later(move |x| x.picked(boundary, at, |x| slide(x, &size, Sliding::maximum, boundary, at)))
    }
    /// The middle element of each window, or the greater of two. NaN counts as the greatest.
    fn median_filter<FilterElement>(size: impl Into<PerAxis<usize>>, boundary: Boundary) -> T {
        let size = size.into();
        x.later(move |x| x.picked(boundary, at, |x| {
            let window = size.list("size", x.ndim()?, at)?;
            check_window(volume(&window), at)?;
            if volume(&window) == 1 {
                return x.clone().into_built();
            }
            let op = WindowOp::Median(Median::new(&window, x.dtype()?));
            windowed(x, Vec::from_iter(window.into_iter().map(Reach::centred)), op, boundary, at)
        }))
    }
    /// The sum of each window times `weights`, which have as many axes as this array.
    fn correlate<FilterElement>(weights: impl Into<DynArray>, boundary: Boundary) -> T::Filtered {
        x.weighted(weights.into(), None, false, boundary, at)
    }
    /// [`correlate`](Self::correlate) with the weights reversed along every axis.
    fn convolve<FilterElement>(weights: impl Into<DynArray>, boundary: Boundary) -> T::Filtered {
        x.weighted(weights.into(), None, true, boundary, at)
    }
    /// [`correlate`](Self::correlate) along one axis, with one-dimensional weights.
    fn correlate1d<FilterElement>(weights: impl Into<DynArray>, axis: impl Into<AxisId>, boundary: Boundary) -> T::Filtered {
        x.weighted(weights.into(), Some(axis.into()), false, boundary, at)
    }
    /// [`convolve`](Self::convolve) along one axis, with one-dimensional weights.
    fn convolve1d<FilterElement>(weights: impl Into<DynArray>, axis: impl Into<AxisId>, boundary: Boundary) -> T::Filtered {
        x.weighted(weights.into(), Some(axis.into()), true, boundary, at)
    }
}}

/// The dtype of a weighted sum. Only real numbers have one.
fn float_for(x: &Built, at: Origin) -> Result<DType> {
    match x.node.dtype {
        dtype if dtype != DType::Bool && !dtype.is_integer() && !dtype.is_float() => {
            Err(at.error(ErrorKind::DType, format!("filters need real numbers, not {dtype}")))
        }
        dtype => Ok(dtype.promote(DType::F32)),
    }
}

impl Built {
    fn values(&self, dtype: DType, at: Origin) -> DynArray {
        DynArray::of_node(Ok(self.node.clone())).converted(dtype, at)
    }

    /// `result` with the grid and the labels that a mean of this array keeps.
    fn averaged(&self, result: Self) -> Self {
        let labels = self.own_labels().map(Labels::without_packing);
        Self::new(result.node, self.grid.clone()).labelled(labels)
    }

    /// A filter that gives one of the elements of each window.
    fn picked(
        &self,
        boundary: Boundary,
        at: Origin,
        filter: impl FnOnce(&DynArray) -> Result<Self>,
    ) -> Result<Self> {
        float_for(self, at)?;
        let dtype = self.node.dtype;
        if let Boundary::Constant(number) = boundary
            && !dtype.is_float()
            && Value::new(number, dtype).number().to_f64() != number.to_f64()
        {
            return Err(
                at.error(ErrorKind::Value, format!("{dtype} cannot hold the constant {number}"))
            );
        }
        Ok(self.averaged(filter(&self.values(dtype, at))?))
    }
}

impl DynArray {
    /// The position of an axis, for the filters along one.
    #[cfg(feature = "cli")]
    #[track_caller]
    pub(crate) fn filtered_axis(&self, axis: &AxisId) -> Result<usize> {
        self.built()?.axis(axis, Origin::here("filter"))
    }

    fn weighted(
        &self,
        weights: Self,
        axis: Option<AxisId>,
        is_reversed: bool,
        boundary: Boundary,
        at: Origin,
    ) -> Self {
        let build = move |x: &Built, weights: &Built| {
            let (dtype, window) = (float_for(x, at)?, &weights.node.shape);
            let axis = axis.as_ref().map(|axis| x.axis(axis, at)).transpose()?;
            let rank = axis.map_or(x.rank(), |_| 1);
            if window.len() != rank {
                let cause =
                    format!("the weights have shape {}, but need rank {rank}", Tuple(window));
                return Err(at.error(ErrorKind::Shape, cause));
            }
            check_window(volume(window), at)?;
            float_for(weights, at)?;
            let inputs = [&x.values(dtype, at), &weights.values(DType::F64, at)];
            let result = Self::deferred(&inputs, dtype, &x.node.shape, at, move |inputs, _| {
                Ok(Self::new(correlated(&inputs[0], &inputs[1], axis, is_reversed, boundary, at)))
            });
            let labels = x.own_labels().map(Labels::after_arithmetic);
            Ok(Built::new(result.node()?, x.grid.clone()).labelled(labels))
        };
        Self::lazily([self, &weights], move |[x, weights]| x.then(|x| build(x, weights.built()?)))
    }
}

/// Computes the weights.
fn correlated(
    x: &DynArray,
    weights: &DynArray,
    axis: Option<usize>,
    is_reversed: bool,
    boundary: Boundary,
    at: Origin,
) -> Result<Built> {
    if x.ndim()? == 0 {
        return (x * weights.converted(x.dtype()?, at)).into_built();
    }
    let mut reaches = Vec::from_iter(weights.shape()?.iter().map(|&len| Reach::centred(len)));
    let mut weights = Vec::from_iter(weights.cast::<f64>().compute()?);
    if is_reversed {
        weights.reverse();
        reaches.iter_mut().for_each(|reach| *reach = reach.reversed());
    }
    let Some(axis) = axis else {
        return windowed(x, reaches, WindowOp::Weighted(weights), boundary, at);
    };
    let mut steps = Vec::from_iter((0..x.ndim()?).map(|_| None));
    steps[axis] = Some((reaches[0], LaneOp::Weighted(Taps::along(&weights, x.dtype()?))));
    separable(x, steps, boundary, at)
}

fn slide(
    x: &DynArray,
    size: &PerAxis<usize>,
    op: fn(usize, DType) -> Sliding,
    boundary: Boundary,
    at: Origin,
) -> Result<Built> {
    let dtype = x.dtype()?;
    let step = |len| {
        check_window(len, at)?;
        Ok((len > 1).then(|| (Reach::centred(len), LaneOp::Sliding(op(len, dtype)))))
    };
    let steps = size.list("size", x.ndim()?, at)?.into_iter().map(step);
    separable(x, steps.collect::<Result<_>>()?, boundary, at)
}

/// Runs the steps from the first axis, along which chunks tend to be thinnest: the halo of the first
/// step is only read, while those of later steps are computed too.
fn separable(
    x: &DynArray,
    steps: Vec<Option<(Reach, LaneOp)>>,
    boundary: Boundary,
    at: Origin,
) -> Result<Built> {
    let reaches = steps.iter().map(|step| step.as_ref().map_or(Reach::default(), |it| it.0));
    continued(x, reaches.collect(), boundary, |mut x, extents| {
        for (axis, step) in steps.into_iter().enumerate() {
            let Some((_, op)) = step else { continue };
            let mut needs = Vec::from_iter((0..extents.len()).map(Need::same));
            needs[axis] = extents[axis].need(axis);
            let kernel = LaneFilter { op, axis, extent: extents[axis], dtype: x.dtype()? };
            x = applied(&x, Box::new(kernel), needs, at)?;
        }
        Ok(x)
    })
}

fn windowed(
    x: &DynArray,
    reaches: Vec<Reach>,
    op: WindowOp,
    boundary: Boundary,
    at: Origin,
) -> Result<Built> {
    continued(x, reaches, boundary, |x, extents| {
        let needs = extents.iter().enumerate().map(|(axis, extent)| extent.need(axis)).collect();
        applied(&x, Box::new(WindowFilter { op, extents, dtype: x.dtype()? }), needs, at)
    })
}

fn applied(
    x: &DynArray,
    kernel: Box<dyn ApplyKernel>,
    needs: Vec<Need>,
    at: Origin,
) -> Result<DynArray> {
    let apply = Apply { kernel, inputs: vec![needs], whole: AxisSet::default() };
    Ok(DynArray::from_apply(apply, &[x], x.dtype()?, x.shape()?, at))
}

/// Gives `filter` an array and its extents such that no window needs an element from afar.
fn continued(
    x: &DynArray,
    reaches: Vec<Reach>,
    boundary: Boundary,
    filter: impl FnOnce(DynArray, Vec<Extent>) -> Result<DynArray>,
) -> Result<Built> {
    let shape = x.shape()?;
    if shape.contains(&0) {
        return x.clone().into_built();
    }
    let (mut widths, mut extents, mut crop) = (Vec::new(), Vec::new(), Vec::new());
    for (reach, &len) in reaches.into_iter().zip(shape) {
        let (width, boundary) = match boundary {
            Boundary::Wrap if reach.farthest() < len - 1 => (reach, Boundary::Edge),
            _ => (Reach::default(), boundary),
        };
        widths.push((width.before, width.after));
        extents.push(Extent { reach, len: len + width.halo(), boundary });
        crop.push(SliceInfoElem::from(Slice::from(width.before..width.before + len)));
    }
    filter(x.pad(widths, Boundary::Wrap), extents)?.slice(crop).into_built()
}
