//! The reductions that groups, moving windows and coarse cells have in common.

use super::labels::Labels;
use super::{DynArray, ReduceAxes};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{DType, Origin};

#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Reduce(Reduction),
    Rank(Rank),
    Count,
    Any,
    All,
}

#[derive(Clone, Copy)]
pub(crate) struct Rank {
    /// `None` for the median.
    pub(super) quantile: Option<f64>,
    pub(super) skip_nan: bool,
}

impl Rank {
    pub(super) fn along(self, x: &DynArray, axes: ReduceAxes) -> DynArray {
        match (self.quantile, self.skip_nan) {
            (None, false) => x.median_axis(axes),
            (None, true) => x.nanmedian_axis(axes),
            (Some(q), false) => x.quantile_axis(axes, q),
            (Some(q), true) => x.nanquantile_axis(axes, q),
        }
    }
}

impl Statistic {
    pub(crate) fn of(kind: ReduceKind, skip_nan: bool) -> Self {
        Self::Reduce(Reduction { kind, skip_nan })
    }

    pub(crate) fn rank(quantile: Option<f64>, skip_nan: bool) -> Self {
        Self::Rank(Rank { quantile, skip_nan })
    }

    /// This statistic of `x`, from a function that does reductions and one that ranks floats.
    pub(super) fn by(
        self,
        x: &DynArray,
        at: Origin,
        reduce: impl FnOnce(&DynArray, Reduction) -> DynArray,
        rank: impl FnOnce(&DynArray, Rank) -> DynArray,
    ) -> DynArray {
        let sum = Reduction { kind: ReduceKind::Sum, skip_nan: false };
        match self {
            Self::Reduce(reduction) => reduce(&x.real_only(at), reduction),
            Self::Rank(which) => rank(&x.as_real_floats(at), which),
            Self::Count => reduce(&x.is_nan().logical_not(), sum),
            Self::Any => reduce(&x.converted(DType::Bool, at), sum).greater(0),
            Self::All => reduce(&x.logical_not(), sum).equal(0),
        }
    }

    /// What holds of the results, among the labels of the elements.
    pub(super) fn relabel(self, labels: Labels) -> Labels {
        use ReduceKind::{Max, Mean, Min};
        match self {
            Self::Reduce(Reduction { kind: Mean | Min | Max, .. }) | Self::Rank(_) => {
                labels.without_packing()
            }
            _ => labels.after_arithmetic(),
        }
    }
}

impl DynArray {
    /// In the dtype of its mean.
    pub(super) fn as_real_floats(&self, at: Origin) -> Self {
        let is_narrow = self.is(|dtype| dtype == DType::F32);
        self.real_only(at).converted(if is_narrow { DType::F32 } else { DType::F64 }, at)
    }
}

/// Gives `$owner<DynArray>` and `$owner<LazyArray<T>>` a method for each statistic, through their
/// `statistic`. Sums, extremes and counts have the element types given. `rest` adds what
/// a moving window lacks.
macro_rules! statistics {
    ($owner:ident: $total:ty, $extreme:ty, $count:ty) => { statistics! { @rows $owner
        /// The sum of each.
        sum() -> $total = of(Sum, false);
        /// The mean of each.
        mean() -> T::Float = of(Mean, false);
        /// The variance of each: the sum of squared deviations over `count - ddof`.
        var(ddof) -> T::Float = of(Var(Ddof::new(ddof)), false);
        /// The standard deviation of each.
        std(ddof) -> T::Float = of(Std(Ddof::new(ddof)), false);
        /// The least element of each.
        min() -> $extreme = of(Min, false);
        /// The greatest element of each.
        max() -> $extreme = of(Max, false);
        /// [`sum`](Self::sum), skipping NaN.
        nansum() -> $total = of(Sum, true);
        /// [`mean`](Self::mean), skipping NaN.
        nanmean() -> T::Float = of(Mean, true);
        /// [`var`](Self::var), skipping NaN.
        nanvar(ddof) -> T::Float = of(Var(Ddof::new(ddof)), true);
        /// [`std`](Self::std), skipping NaN.
        nanstd(ddof) -> T::Float = of(Std(Ddof::new(ddof)), true);
        /// [`min`](Self::min), skipping NaN.
        nanmin() -> $extreme = of(Min, true);
        /// [`max`](Self::max), skipping NaN.
        nanmax() -> $extreme = of(Max, true);
        /// The median of each.
        median() -> T::Float = rank(None, false);
        /// [`median`](Self::median), skipping NaN.
        nanmedian() -> T::Float = rank(None, true);
        /// The quantile `q` of each, from 0 to 1 and interpolated linearly.
        quantile(q) -> T::Float = rank(Some(q), false);
        /// [`quantile`](Self::quantile), skipping NaN.
        nanquantile(q) -> T::Float = rank(Some(q), true);
        /// How many elements of each are not NaN.
        count() -> $count = Count;
    }};
    ($owner:ident: rest) => { statistics! { @rows $owner
        /// The product of each.
        #[doc(alias = "prod")]
        product() -> T::Sum = of(Prod, false);
        /// [`product`](Self::product), skipping NaN.
        nanprod() -> T::Sum = of(Prod, true);
        /// Whether any element of each is non-zero.
        any() -> bool = Any;
        /// Whether every element of each is non-zero.
        all() -> bool = All;
    }};
    (@rows $owner:ident $(
        $(#[$meta:meta])* $name:ident($($arg:ident)?) -> $element:ty = $make:ident$(($($part:expr),*))?;
    )*) => {
        #[allow(unused_imports, reason = "each row names only some")]
        const _: () = {
            use $crate::array::typed::sealed::Face;
            use $crate::array::{DynArray, LazyArray, Statistic};
            use $crate::kernel::reduction::{Ddof, ReduceKind::*};
            use $crate::types::{Element, Origin};

            impl $owner<DynArray> {$(
                $(#[$meta])*
                #[track_caller]
                pub fn $name(&self $(, $arg: f64)?) -> DynArray {
                    self.statistic(Statistic::$make$(($($part),*))?, Origin::here(stringify!($name)))
                }
            )*}

            impl<T: Element> $owner<LazyArray<T>> {$(
                $(#[$meta])*
                #[track_caller]
                pub fn $name(&self $(, $arg: f64)?) -> LazyArray<$element> {
                    let at = Origin::here(stringify!($name));
                    LazyArray::wrap(self.statistic(Statistic::$make$(($($part),*))?, at))
                }
            )*}
        };
    };
}
pub(super) use statistics;
