//! Expressions over many rows: aggregates, and columns that follow the table's order.

use super::{Expr, null};
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::function::Function;
use crate::kernel::rows::term::TermOp;
use crate::kernel::rows::window::Window;
use crate::types::{DType, Origin};

/// The number of rows, of the table or of each group.
#[track_caller]
pub fn len() -> Expr {
    Expr::new(TermOp::Aggregate(Aggregate::Len), &[], Origin::here("len")).alias("len")
}

/// The position of each row, from 0.
#[track_caller]
pub fn row_index() -> Expr {
    Expr::new(TermOp::Window(Window::RowIndex), &[], Origin::here("row_index")).alias("index")
}

/// Uniform in `[0, 1)`, from the seed and the row's position alone.
#[track_caller]
pub fn random(seed: u64) -> Expr {
    Expr::new(TermOp::Window(Window::Random { seed }), &[], Origin::here("random")).alias("random")
}

/// The extent of a rolling window. A number of rows converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Rolling {
    rows: usize,
    min_periods: usize,
}

impl Rolling {
    /// Each row and the `rows - 1` before it.
    pub fn new(rows: usize) -> Self {
        Self { rows, min_periods: rows }
    }

    /// A window with fewer values than this gives null. The default is all its rows.
    #[must_use]
    pub fn min_periods(self, min_periods: usize) -> Self {
        Self { min_periods, ..self }
    }
}

impl From<usize> for Rolling {
    fn from(rows: usize) -> Self {
        Self::new(rows)
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) => $op:expr;)*) => {
        impl Expr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, $($arg: $type),*) -> Self {
                Self::new($op, &[self], Origin::here(stringify!($name)))
            }
        )*}
    };
}

methods! {
    /// The number of values. Like every aggregate, it skips null and NaN.
    count() => TermOp::Aggregate(Aggregate::Count);
    /// The sum.
    sum() => TermOp::Aggregate(Aggregate::Sum);
    /// The product.
    product() => TermOp::Aggregate(Aggregate::Product);
    /// The mean.
    mean() => TermOp::Aggregate(Aggregate::Mean);
    /// The least value.
    min() => TermOp::Aggregate(Aggregate::Min);
    /// The greatest value.
    max() => TermOp::Aggregate(Aggregate::Max);
    /// The first value that is not missing.
    first() => TermOp::Aggregate(Aggregate::First);
    /// The last value that is not missing.
    last() => TermOp::Aggregate(Aggregate::Last);
    /// The number of distinct values.
    n_unique() => TermOp::Aggregate(Aggregate::NUnique);
    /// The exact median.
    median() => TermOp::Aggregate(Aggregate::Quantile(0.5));
    /// The variance, with the divisor `count - ddof`. pandas' default is 1.
    var(ddof: u8) => TermOp::Aggregate(Aggregate::Var(ddof.into()));
    /// The square root of [`var`](Self::var).
    std(ddof: u8) => TermOp::Aggregate(Aggregate::Std(ddof.into()));

    /// The value from `rows` earlier or, if that is negative, later. Beyond the table it is null.
    shift(rows: i64) => TermOp::Window(Window::Shift(rows));
    /// The sum so far. Null and NaN stay in their rows, and do not count.
    cum_sum() => TermOp::Window(Window::Cumulative(Aggregate::Sum));
    /// The product so far.
    cum_prod() => TermOp::Window(Window::CumulativeProduct);
    /// The least value so far.
    cum_min() => TermOp::Window(Window::Cumulative(Aggregate::Min));
    /// The greatest value so far.
    cum_max() => TermOp::Window(Window::Cumulative(Aggregate::Max));
    /// Replaces null and NaN by the last value that is neither.
    #[doc(alias = "ffill")]
    forward_fill() => TermOp::Window(Window::ForwardFill);
}

macro_rules! rolling {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) => $aggregate:expr;)*) => {
        impl Expr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, window: impl Into<Rolling>, $($arg: $type),*) -> Self {
                self.rolling($aggregate, window.into(), Origin::here(stringify!($name)))
            }
        )*}
    };
}

rolling! {
    /// The sum of each window, as `float64`. Like every rolling column, it skips null and NaN.
    rolling_sum() => Aggregate::Sum;
    /// The mean of each window.
    rolling_mean() => Aggregate::Mean;
    /// The least value of each window.
    rolling_min() => Aggregate::Min;
    /// The greatest value of each window.
    rolling_max() => Aggregate::Max;
    /// The variance of each window, with the divisor `count - ddof`.
    rolling_var(ddof: u8) => Aggregate::Var(ddof.into());
    /// The standard deviation of each window.
    rolling_std(ddof: u8) => Aggregate::Std(ddof.into());
    /// The median of each window.
    rolling_median() => Aggregate::Quantile(0.5);
}

impl Expr {
    /// The exact quantile at `q`, from 0 to 1, interpolated linearly.
    #[track_caller]
    pub fn quantile(&self, q: f64) -> Self {
        let at = Origin::here("quantile");
        if !(0.0..=1.0).contains(&q) {
            return self.refuse(format_args!("a quantile lies from 0 to 1, and {q} does not"), at);
        }
        Self::new(TermOp::Aggregate(Aggregate::Quantile(q)), &[self], at)
    }

    /// The covariance with `other`, over the rows in which both have values. The divisor is their
    /// count less 1, and fewer than two give NaN.
    #[track_caller]
    pub fn cov(&self, other: &Self) -> Self {
        self.paired(Aggregate::Covariance, other, Origin::here("cov"))
    }

    /// Pearson's correlation with `other`, over the rows in which both have values.
    #[track_caller]
    pub fn corr(&self, other: &Self) -> Self {
        self.paired(Aggregate::Correlation, other, Origin::here("corr"))
    }

    #[track_caller]
    fn paired(&self, aggregate: Aggregate, other: &Self, at: Origin) -> Self {
        Self::new(
            TermOp::Aggregate(aggregate),
            &[&self.cast(DType::F64), &other.cast(DType::F64)],
            at,
        )
    }

    /// Whether any value is true, or not zero.
    #[track_caller]
    pub fn any(&self) -> Self {
        self.truth().sum().gt(0)
    }

    /// Whether no value is false, or zero.
    #[track_caller]
    pub fn all(&self) -> Self {
        (!self.truth()).sum().eq(0)
    }

    /// The value less that from `rows` earlier. Integers give `int64`.
    #[track_caller]
    pub fn diff(&self, rows: i64) -> Self {
        self.difference(&self.shift(rows))
    }

    #[track_caller]
    pub(crate) fn difference(&self, earlier: &Self) -> Self {
        Self::call(Function::Difference, &[self, earlier], Origin::here("diff"))
    }

    #[track_caller]
    fn truth(&self) -> Self {
        self.fill_nan(null()).cast(DType::Bool)
    }

    fn rolling(&self, aggregate: Aggregate, window: Rolling, at: Origin) -> Self {
        let Rolling { rows, min_periods } = window;
        if rows == 0 {
            return self.refuse("a window has at least one row", at);
        }
        if min_periods > rows {
            let cause =
                format_args!("min_periods is {min_periods}, but the window has {rows} rows");
            return self.refuse(cause, at);
        }
        Self::new(TermOp::Window(Window::Rolling { aggregate, rows, min_periods }), &[self], at)
    }
}
