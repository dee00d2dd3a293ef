//! Statistics of two arrays along some axes, over the places at which neither is NaN. The means come
//! first, so that only deviations are multiplied, in `f64`.

use crate::array::table::methods;
use crate::array::typed::sealed::Face;
use crate::array::{Axes, DynArray, LazyArray, keepdims};
use crate::types::{DType, Element, Origin};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The covariance with `other` along `axes`, which is xarray's `cov`. The two broadcast, and a
    /// pair with a NaN is left out.
    fn cov_with<Element>[other](axes: impl Into<Axes>, ddof: f64) -> T::Float {
        let pairs = Pairs::new(x, &other, axes.into(), at);
        let count = pairs.are_present.count_nonzero_axis(pairs.axes.clone());
        in_floats_of(&(pairs.moment(0, 1) * &count / (&count - ddof).maximum(0)), x, &other)
    }
    /// Pearson's correlation with `other` along `axes`, which is xarray's `corr`. The two broadcast,
    /// and a pair with a NaN is left out.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![[1.0, 3.0, 9.0], [4.0, 2.0, 0.0]]);
    /// let index = LazyArray::from_ndarray(ndarray::array![0.0, 2.0, f64::NAN]);
    /// assert_eq!(x.corr_with(&index, 1).compute()?.as_slice(), Some(&[1.0, -1.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn corr_with<Element>[other](axes: impl Into<Axes>) -> T::Float {
        let pairs = Pairs::new(x, &other, axes.into(), at);
        let spread = pairs.moment(0, 0).sqrt() * pairs.moment(1, 1).sqrt();
        in_floats_of(&(pairs.moment(0, 1) / spread).clip(-1, 1), x, &other)
    }
}}

impl DynArray {
    /// The slope and the intercept, as `f64`, of the least-squares line through these values against
    /// `positions` along `axes`. The two broadcast, and a pair with a NaN is left out. With fewer than
    /// two different positions both are NaN. For times, see [`elapsed`](Self::elapsed).
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![[1.0, 3.0, 5.0], [4.0, f64::NAN, 2.0]]);
    /// let (slope, intercept) = x.linear_fit(LazyArray::<i32>::arange(0, 3, 1), 1).compute()?;
    /// assert_eq!(slope.as_slice(), Some(&[2.0, -1.0][..]));
    /// assert_eq!(intercept.as_slice(), Some(&[1.0, 4.0][..]));
    ///
    /// let (slope, _) = x.linear_fit(LazyArray::from_ndarray(ndarray::array![0.1, 0.1, 0.1]), 1);
    /// assert!(slope.compute()?.iter().all(|it| it.is_nan()));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[doc(alias = "polyfit", alias = "linregress", alias = "trend")]
    #[track_caller]
    pub fn linear_fit(&self, positions: impl Into<Self>, axes: impl Into<Axes>) -> (Self, Self) {
        let pairs = Pairs::new(self, &positions.into(), axes.into(), Origin::here("linear_fit"));
        let slope = pairs.moment(0, 1) / pairs.moment(1, 1);
        let [value, position] = pairs.sides.map(|side| side.nanmean_axis(pairs.axes.clone()));
        let intercept = value - &slope * position;
        (slope, intercept)
    }
}

impl<T: Element> LazyArray<T> {
    /// The slope and the intercept of a least-squares line. See [`DynArray::linear_fit`].
    #[track_caller]
    pub fn linear_fit(
        &self,
        positions: impl Into<DynArray>,
        axes: impl Into<Axes>,
    ) -> (LazyArray<f64>, LazyArray<f64>) {
        let (slope, intercept) = self.0.linear_fit(positions, axes);
        (LazyArray::wrap(slope), LazyArray::wrap(intercept))
    }
}

struct Pairs {
    /// In one shape, each with NaN where either has.
    sides: [DynArray; 2],
    deviations: [DynArray; 2],
    are_present: DynArray,
    axes: Axes,
}

impl Pairs {
    #[track_caller]
    fn new(x: &DynArray, y: &DynArray, axes: Axes, at: Origin) -> Self {
        let [x, y] = [x, y].map(|side| side.real_only(at).astype(DType::F64));
        let are_present = !(x.is_nan() | y.is_nan());
        let (x, y) = (are_present.if_else(x, f64::NAN), are_present.if_else(y, f64::NAN));
        let kept = keepdims(axes.clone());
        // The mean of equal values may differ from them by rounding, but their variance is exactly 0.
        let deviations = [&x, &y].map(|side| {
            let varies = !side.nanvar_axis(kept.clone(), 0.0).equal(0);
            (side - side.nanmean_axis(kept.clone())) * varies
        });
        Self { sides: [x, y], deviations, are_present, axes }
    }

    /// The mean product of the deviations of two sides. An infinity makes it NaN.
    #[track_caller]
    fn moment(&self, a: usize, b: usize) -> DynArray {
        let products = self.are_present.if_else(&self.deviations[a] * &self.deviations[b], 0);
        products.sum_axis(self.axes.clone())
            / self.are_present.count_nonzero_axis(self.axes.clone())
    }
}

/// `result` as `f32` if both operands are.
fn in_floats_of(result: &DynArray, x: &DynArray, y: &DynArray) -> DynArray {
    DynArray::lazily([result, x, y], |[result, x, y]| {
        let is_narrow = |side: &DynArray| side.is(|dtype| dtype == DType::F32);
        let narrows = is_narrow(x) && (is_narrow(y) || y.weak().is_some());
        result.astype(if narrows { DType::F32 } else { DType::F64 })
    })
}
