//! Reductions, each over all elements and over chosen axes.

use super::dynamic::Built;
use super::labels::Labels;
use super::table::methods;
use super::{DynArray, ReduceAxes};
use crate::graph::Node;
use crate::kernel::reduction::ReduceKind::{
    self, ArgMax, ArgMin, Max, Mean, Min, Prod, Std, Sum, Var,
};
use crate::kernel::reduction::{Ddof, Reduction};
use crate::types::{DType, Element, Origin};

/// A row names both forms, and gives their logic once.
macro_rules! reductions {
    (|$x:ident, $axes:ident, $at:ident| $(
        $(#[$meta:meta])*
        $all:ident, $along:ident($($arg:ident: $type:ty)?) -> $element:ty = $logic:expr;
    )*) => {
        methods! { |$x, $at| for LazyArray -> Scalar: {$(
            $(#[$meta])*
            fn $all<Element>($($arg: $type)?) -> $element {
                let $axes = ReduceAxes::from(..);
                $logic
            }
        )*}}
        methods! { |$x, $at| for LazyArray -> LazyArray: {$(
            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along `axes`,")]
            /// which go away unless they are in [`keepdims`](crate::keepdims).
            fn $along<Element>($axes: impl Into<ReduceAxes> $(, $arg: $type)?) -> $element {
                let $axes: ReduceAxes = $axes.into();
                $logic
            }
        )*}}
    };
}

reductions! { |x, axes, at|
    /// The sum. Integers and `bool` widen to 64 bits, and a total that overflows those is an error.
    sum, sum_axis() -> T::Sum = x.reduce(with_nan(Sum), axes, at);
    /// The product. Integers and `bool` widen to 64 bits.
    #[doc(alias = "prod")]
    product, product_axis() -> T::Sum = x.reduce(with_nan(Prod), axes, at);
    /// The mean, which is NaN if there are no elements.
    mean, mean_axis() -> T::Float = x.reduce(with_nan(Mean), axes, at);
    /// The variance: the sum of squared deviations over `count - ddof`.
    var, var_axis(ddof: f64) -> <T::Float as Element>::Real =
        x.reduce(with_nan(Var(Ddof::new(ddof))), axes, at);
    /// The standard deviation: the square root of [`var`](Self::var).
    std, std_axis(ddof: f64) -> <T::Float as Element>::Real =
        x.reduce(with_nan(Std(Ddof::new(ddof))), axes, at);
    /// The least element, or NaN if there is one. It is an error if there are no elements.
    min, min_axis() -> T = x.reduce(with_nan(Min), axes, at);
    /// The greatest element, or NaN if there is one. It is an error if there are no elements.
    max, max_axis() -> T = x.reduce(with_nan(Max), axes, at);
    /// The row-major position of the first least element, or of the first NaN.
    argmin, argmin_axis() -> i64 = x.reduce(with_nan(ArgMin), axes, at);
    /// The row-major position of the first greatest element, or of the first NaN.
    argmax, argmax_axis() -> i64 = x.reduce(with_nan(ArgMax), axes, at);

    /// [`sum`](Self::sum), skipping NaN.
    nansum, nansum_axis() -> T::Sum = x.reduce(skip_nan(Sum), axes, at);
    /// [`product`](Self::product), skipping NaN.
    nanprod, nanprod_axis() -> T::Sum = x.reduce(skip_nan(Prod), axes, at);
    /// [`mean`](Self::mean), skipping NaN.
    nanmean, nanmean_axis() -> T::Float = x.reduce(skip_nan(Mean), axes, at);
    /// [`var`](Self::var), skipping NaN.
    nanvar, nanvar_axis(ddof: f64) -> <T::Float as Element>::Real =
        x.reduce(skip_nan(Var(Ddof::new(ddof))), axes, at);
    /// [`std`](Self::std), skipping NaN.
    nanstd, nanstd_axis(ddof: f64) -> <T::Float as Element>::Real =
        x.reduce(skip_nan(Std(Ddof::new(ddof))), axes, at);
    /// [`min`](Self::min), skipping NaN unless there is nothing else.
    nanmin, nanmin_axis() -> T = x.reduce(skip_nan(Min), axes, at);
    /// [`max`](Self::max), skipping NaN unless there is nothing else.
    nanmax, nanmax_axis() -> T = x.reduce(skip_nan(Max), axes, at);
    /// [`argmin`](Self::argmin), skipping NaN. It is an error if there is nothing else.
    nanargmin, nanargmin_axis() -> i64 = x.reduce(skip_nan(ArgMin), axes, at);
    /// [`argmax`](Self::argmax), skipping NaN. It is an error if there is nothing else.
    nanargmax, nanargmax_axis() -> i64 = x.reduce(skip_nan(ArgMax), axes, at);

    /// Whether any element is non-zero.
    any, any_axis() -> bool = x.reduce_truth(Max, Sum, axes, at);
    /// Whether every element is non-zero.
    all, all_axis() -> bool = x.reduce_truth(Min, Prod, axes, at);
    /// How many elements are non-zero.
    count_nonzero, count_nonzero_axis() -> i64 =
        x.converted(DType::Bool, at).reduce(with_nan(Sum), axes, at);
}

fn with_nan(kind: ReduceKind) -> Reduction {
    Reduction { kind, skip_nan: false }
}

fn skip_nan(kind: ReduceKind) -> Reduction {
    Reduction { kind, skip_nan: true }
}

impl DynArray {
    pub(crate) fn reduce(&self, reduction: Reduction, over: ReduceAxes, at: Origin) -> Self {
        if let Some(total) = self.masked().and_then(|it| it.total(reduction, &over, at)) {
            return total;
        }
        self.later(move |x| {
            let axes = x.axes(&over.axes, at)?;
            let (map, shape) = x.dropping(axes);
            let node = Node::reduce(&x.node, reduction, axes, at)?;
            let reduced = Built::new(node, x.grid.view(&map, &shape));
            let labels = x.own_labels().map(|labels| match reduction.kind {
                Mean | Min | Max => labels.without_coordinates(axes).without_packing(),
                _ => labels.without_coordinates(axes).after_arithmetic(),
            });
            Ok(match over.keep {
                true => reduced.with_unit_axes(axes, at)?.labelled(labels),
                false => reduced.labelled(labels.map(|labels| labels.view(&map, &shape, at))),
            })
        })
    }

    /// `extreme` has no answer for an empty array, where `if_empty` has the right one.
    fn reduce_truth(
        &self,
        extreme: ReduceKind,
        if_empty: ReduceKind,
        over: ReduceAxes,
        at: Origin,
    ) -> Self {
        Self::lazily([self], move |[x]| {
            let empty = x.shape().is_ok_and(|shape| shape.contains(&0));
            let reduction = with_nan(if empty { if_empty } else { extreme });
            let truth = x.converted(DType::Bool, at).reduce(reduction, over.clone(), at);
            truth
                .converted(DType::Bool, at)
                .then(|x| Ok(x.clone().labelled(x.own_labels().map(Labels::after_arithmetic))))
        })
    }
}
