//! Groups, and the summaries that are made of them.

use arrow_schema::DataType;

use super::columns::{named, or_all, owned};
use super::lift;
use super::{Expr, IntoExpr, LazyFrame, SortBy, col, len, lit};
use crate::graph::rows::RowOp;
use crate::types::{ErrorKind, Origin};

/// The rows of a table, grouped by keys. Null keys form a group.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("log.csv");
/// std::fs::write(&path, "code,size\n200,10\n404,5\n200,30\n").unwrap();
/// let log = LazyFrame::read_csv(&path)?;
///
/// let totals = log.group_by(["code"]).agg([col("size").sum()]).sort(["code"]).compute()?;
/// assert_eq!(totals.values::<i64>("size")?, [Some(40), Some(5)]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "groups do nothing until aggregated"]
pub struct GroupBy {
    frame: LazyFrame,
    keys: Vec<Expr>,
}

impl GroupBy {
    /// One row a group, in no particular order: its keys, then these expressions of aggregates.
    #[track_caller]
    pub fn agg(&self, columns: impl IntoIterator<Item = Expr>) -> LazyFrame {
        let (columns, origin) = (named(columns), Origin::here("agg"));
        self.frame.then(origin, |rows| lift::grouped(rows, named(&self.keys)?, columns?, origin))
    }

    /// The first `rows` rows of each group, in the order of the table.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let hits = LazyFrame::from_arrays([("n", DynArray::arange(0, 7, 1, DType::I64))]);
    /// let top = hits.sort([SortBy::descending("n")]).group_by([col("n") % 2]).head(2);
    /// assert_eq!(top.compute()?.values::<i64>("n")?, [6, 5, 4, 3].map(Some));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn head(&self, rows: usize) -> LazyFrame {
        const PLACE: &str = "\0place";
        self.frame.counted_within(&self.keys, PLACE).filter(col(PLACE).lt(rows)).drop([PLACE])
    }
}

impl LazyFrame {
    /// Groups the rows whose keys are equal.
    #[track_caller]
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl IntoExpr>) -> GroupBy {
        GroupBy { frame: self.clone(), keys: keys.into_iter().map(IntoExpr::into_expr).collect() }
    }

    /// Groups by the interval, such as `"15m"`, `"1d"` or `"1mo"`, in which `time` falls. The key is the
    /// interval's start. An interval with no rows has no group.
    ///
    /// ```
    /// use ndtile::prelude::*;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let folder = temporary.path();
    ///
    /// let path = folder.join("log.csv");
    /// std::fs::write(&path, "at\n2024-01-05\n2024-01-31\n2024-03-01\n").unwrap();
    /// let log = LazyFrame::read_csv(&path)?;
    ///
    /// let months = log.group_by_dynamic("at", "1mo").agg([len().alias("rows")]).sort(["at"]);
    /// assert_eq!(months.compute()?.values::<i64>("rows")?, [Some(2), Some(1)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_dynamic(&self, time: impl IntoExpr, every: &str) -> GroupBy {
        self.group_by([time.into_expr().dt().truncate(every)])
    }

    /// The first row of each set that agrees in these columns or, if there are none, in all.
    #[track_caller]
    pub fn unique(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (names, origin) = (owned(names), Origin::here("unique"));
        self.with_schema(origin, move |frame, schema| {
            let sweep = RowOp::Sweep { keys: or_all(&names, schema), lags: None };
            Ok(frame.then(origin, |rows| Ok(rows.then(sweep, origin))))
        })
    }

    /// Each distinct value of `keys` with its `count`, the most frequent first and then by value.
    #[track_caller]
    pub fn value_counts(&self, keys: impl IntoIterator<Item = impl IntoExpr>) -> Self {
        let keys = Vec::from_iter(keys.into_iter().map(IntoExpr::into_expr));
        let order = keys.iter().map(|key| key.name().into());
        self.group_by(&keys)
            .agg([len().alias("count")])
            .sort([SortBy::descending("count")].into_iter().chain(order))
    }

    /// The count, mean, std, min, quartiles and max of each numeric column, a row a statistic.
    #[track_caller]
    pub fn describe(&self) -> Self {
        type Statistic = fn(Expr) -> Expr;
        const STATISTICS: [(&str, Statistic); 8] = [
            ("count", |x| x.count()),
            ("mean", |x| x.mean()),
            ("std", |x| x.std(1)),
            ("min", |x| x.min()),
            ("25%", |x| x.quantile(0.25)),
            ("50%", |x| x.quantile(0.5)),
            ("75%", |x| x.quantile(0.75)),
            ("max", |x| x.max()),
        ];
        let origin = Origin::here("describe");
        self.with_schema(origin, move |frame, schema| {
            // A column with no value so far is read too, since it may yet have numbers.
            let may_be_numeric = |it: &DataType| it.is_numeric() || it.is_null();
            let numeric = schema.fields().iter().filter(|it| may_be_numeric(it.data_type()));
            let names = Vec::from_iter(numeric.map(|it| it.name()));
            if names.is_empty() {
                return Err(origin.error(ErrorKind::DType, "no column is numeric"));
            }
            let cell = |statistic: &str, name: &str| format!("{statistic} of {name}");
            let all = STATISTICS.iter().flat_map(|(statistic, of)| {
                names.iter().map(move |name| of(col(name)).alias(cell(statistic, name)))
            });
            let totals = frame.select(all);
            let rows = STATISTICS.map(|(statistic, _)| {
                let values = names
                    .iter()
                    .map(|name| col(cell(statistic, name)).cast(DataType::Float64).alias(name));
                totals.select([lit(statistic).alias("statistic")].into_iter().chain(values))
            });
            Ok(Self::concat(&rows))
        })
    }
}
