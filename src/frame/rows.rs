//! Choosing, ordering, stacking and cutting rows.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::columns::named;
use super::lift::{self, Named, Scratch};
use super::{Expr, IntoExpr, LazyFrame, random, row_index};
use crate::graph::rows::{Cut, OrderBy, RowOp, Rows};
use crate::types::{Error, ErrorKind, Origin, canonical_schema};

/// Each costs an entry in a list, and may become a file.
const MAX_PARTITIONS: usize = 1 << 20;
/// Stacks of stacks are flattened, so each stacking of a table on itself doubles the list.
const MAX_STACKED: usize = 1 << 20;

/// A key of a sort. NaN and then nulls come last in either direction.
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
/// let sorted = log.sort([SortBy::from("code"), SortBy::descending("size")]).compute()?;
/// assert_eq!(sorted.values::<i64>("size")?, [Some(30), Some(10), Some(5)]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct SortBy {
    key: Expr,
    descending: bool,
    nulls_first: bool,
}

impl SortBy {
    /// The greatest first.
    #[track_caller]
    pub fn descending(key: impl IntoExpr) -> Self {
        Self { descending: true, ..key.into() }
    }

    /// Nulls and then NaN come first.
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: true, ..self }
    }
}

/// The least first.
impl<K: IntoExpr> From<K> for SortBy {
    #[track_caller]
    fn from(key: K) -> Self {
        Self { key: key.into_expr(), descending: false, nulls_first: false }
    }
}

impl LazyFrame {
    fn cut(&self, cut: Cut, origin: Origin) -> Self {
        self.then(origin, |rows| Ok(rows.then(RowOp::Cut(cut), origin)))
    }

    /// The first `rows` rows. It stops reading once it has them.
    #[track_caller]
    pub fn head(&self, rows: usize) -> Self {
        self.cut(Cut::Head(rows), Origin::here("head"))
    }

    /// The last `rows` rows.
    #[track_caller]
    pub fn tail(&self, rows: usize) -> Self {
        self.cut(Cut::Tail(rows), Origin::here("tail"))
    }

    /// At most `rows` rows, from the one numbered `start` on.
    #[track_caller]
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        self.filter(row_index().ge(start as u64)).head(rows)
    }

    /// Each row with the probability `fraction`, decided by `seed` and the row's number alone.
    #[track_caller]
    pub fn sample(&self, fraction: f64, seed: u64) -> Self {
        if !(0.0..=1.0).contains(&fraction) {
            let cause = format!("the fraction must be from 0 to 1, not {fraction}");
            return Self(Err(Origin::here("sample").error(ErrorKind::Value, cause)));
        }
        self.filter(random(seed).lt(fraction))
    }

    /// `rows` different rows, or all if there are fewer, in a random order.
    #[track_caller]
    pub fn sample_n(&self, rows: usize, seed: u64) -> Self {
        self.sort([random(seed)]).head(rows)
    }

    /// Sorts by the first key, then by the next. Ties keep their order.
    #[track_caller]
    pub fn sort(&self, keys: impl IntoIterator<Item = impl Into<SortBy>>) -> Self {
        let (keys, origin) =
            (Vec::from_iter(keys.into_iter().map(Into::into)), Origin::here("sort"));
        self.with_schema(origin, move |frame, schema| {
            let (mut scratch, mut added) = (Scratch::default(), Named::new());
            let terms = named(keys.iter().map(|it: &SortBy| &it.key))?;
            let keys = Vec::from_iter(keys.iter().zip(&terms).map(|(key, (_, term))| OrderBy {
                column: scratch.column_for(term, &mut added),
                descending: key.descending,
                nulls_first: key.nulls_first,
            }));
            if keys.is_empty() {
                return Ok(frame.clone());
            }
            Ok(frame.then(origin, |rows| {
                let (rows, has_gained) =
                    (lift::lift(rows, &mut added, &mut scratch, origin), !added.is_empty());
                let sorted = lift::extended(&rows, added, origin)
                    .then(RowOp::Sort { keys, limit: None }, origin);
                Ok(lift::restored(sorted, has_gained, schema, origin))
            }))
        })
    }

    /// The `rows` rows with the greatest keys, the greatest first.
    #[track_caller]
    pub fn top_k(&self, rows: usize, keys: impl IntoIterator<Item = impl IntoExpr>) -> Self {
        self.sort(keys.into_iter().map(SortBy::descending)).head(rows)
    }

    /// The `rows` rows with the least keys, the least first.
    #[track_caller]
    pub fn bottom_k(&self, rows: usize, keys: impl IntoIterator<Item = impl IntoExpr>) -> Self {
        self.sort(keys).head(rows)
    }

    /// Stacks tables. Columns are matched by name, take a common type, and are null where a table lacks them.
    #[track_caller]
    pub fn concat<'a>(frames: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut inputs, origin) = (Vec::new(), Origin::here("concat"));
        for frame in frames {
            match &frame.0 {
                Ok(rows) if matches!(rows.op, RowOp::Concat) => {
                    inputs.extend_from_slice(&rows.inputs)
                }
                Ok(rows) => inputs.push(rows.clone()),
                Err(_) => return frame.clone(),
            }
            if inputs.len() > MAX_STACKED {
                let cause = format!("at most {MAX_STACKED} tables can be stacked");
                return Self(Err(origin.error(ErrorKind::Value, cause)));
            }
        }
        if inputs.is_empty() {
            return Self(Err(origin.error(ErrorKind::Value, "there is no table to stack")));
        }
        Self(Ok(Rows::new(RowOp::Concat, inputs, origin)))
    }

    /// Cuts the rows into `count` equal partitions, which [`map_partitions`](Self::map_partitions) and
    /// a save to many files then see. Other work needs no help to use every core.
    #[track_caller]
    pub fn repartition(&self, count: usize) -> Self {
        let origin = Origin::here("repartition");
        match Self::partitions(count) {
            Ok(cut) => self.cut(cut, origin),
            Err(error) => Self(Err(error.at(origin))),
        }
    }

    pub(crate) fn partitions(count: usize) -> Result<Cut, Error> {
        if !(1..=MAX_PARTITIONS).contains(&count) {
            let cause = format!("the count must be from 1 to {MAX_PARTITIONS}, not {count}");
            return Err(Error::new(ErrorKind::Value, cause));
        }
        Ok(Cut::Partitions(count))
    }

    /// Replaces each partition that has rows by what `function` makes of it, which must have the names
    /// and types of `schema`. Unless [`repartition`](Self::repartition) has set them, partitions follow
    /// the memory limit. The function may run more than once on the same rows.
    #[track_caller]
    pub fn map_partitions(
        &self,
        schema: impl Into<SchemaRef>,
        function: impl Fn(RecordBatch) -> Result<RecordBatch, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let (schema, origin) = (schema.into(), Origin::here("map_partitions"));
        let function = move |batch| function(batch).map_err(Error::of_user);
        let apply = RowOp::Apply(Arc::new(function), canonical_schema(&schema));
        self.then(origin, |rows| Ok(rows.then(apply, origin)))
    }
}
