//! The handle on a lazy table, and the values that it computes to.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::SchemaRef;

use super::{Table, len};
use crate::compute::{self, Compute, Requests, Results, Runtime};
use crate::graph::rows::{RowOp, Rows, RowsRef};
use crate::io::rows::batches::Batches;
use crate::io::rows::{RowSource, RowTarget};
use crate::types::{Error, ErrorKind, Origin, Result, TypeName};

/// A lazy table, which computes to a [`Table`] of Arrow batches.
///
/// It has no index. Its operations keep the order of rows, except joins, groups and sorts.
///
/// ```
/// use ndtile::prelude::*;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("log.csv");
/// # std::fs::write(&path, "cik,code,size\n7,200,10\n7,200,30\n9,404,5\n").unwrap();
///
/// let log = LazyFrame::read_csv(&path)?;
/// let sizes = log.filter(col("code").eq(200)).group_by(["cik"]).agg([col("size").mean()]);
/// assert_eq!(sizes.compute()?.values::<f64>("size")?, [Some(20.0)]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "tables are lazy and do nothing until computed"]
pub struct LazyFrame(pub(super) Result<RowsRef>);

/// The number of rows of a lazy table.
#[derive(Clone, Debug)]
#[must_use = "nothing is counted until this is computed"]
pub struct RowCount(LazyFrame);

/// A root that writes, and has no result.
pub(crate) struct Written(LazyFrame);

impl LazyFrame {
    pub(crate) fn from_source(source: Result<Arc<dyn RowSource>>, origin: Origin) -> Self {
        let source = source.map_err(|error| error.at(origin));
        Self(source.map(|source| Rows::new(RowOp::Read(source), Vec::new(), origin)))
    }

    /// A table of `batches`, which are not copied. There is at least one, and all have the same names and types.
    #[track_caller]
    pub fn from_batches(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        let (batches, origin) = (Vec::from_iter(batches), Origin::here("from_batches"));
        let Some(schema) = batches.first().map(RecordBatch::schema) else {
            return Self(Err(
                origin.error(ErrorKind::Value, "there is no batch to take a schema from")
            ));
        };
        let columns = |schema: &SchemaRef| {
            Vec::from_iter(
                schema.fields().iter().map(|it| (it.name().clone(), it.data_type().clone())),
            )
        };
        if let Some(odd) =
            batches.iter().position(|it| columns(it.schema_ref()) != columns(&schema))
        {
            let cause = format!("batch {odd} has other columns than the first");
            return Self(Err(origin.error(ErrorKind::DType, cause)));
        }
        if let Err(error) = crate::types::check_distinct(schema.fields()) {
            return Self(Err(error.at(origin)));
        }
        Self::from_source(Ok(Arc::new(Batches::new(&schema, batches))), origin)
    }

    pub(crate) fn root(&self) -> Result<RowsRef> {
        self.0.clone()
    }

    pub(crate) fn written(&self, target: Result<Arc<dyn RowTarget>>, origin: Origin) -> Written {
        Written(self.then(origin, |rows| Ok(rows.then(RowOp::Write(target?), origin))))
    }

    /// Builds on this table, or passes its error on.
    pub(super) fn then(
        &self,
        origin: Origin,
        build: impl FnOnce(&RowsRef) -> Result<RowsRef>,
    ) -> Self {
        Self(self.0.clone().and_then(|rows| build(&rows).map_err(|error| error.at(origin))))
    }

    /// Builds on this table once its schema is known, and again whenever that widens.
    pub(crate) fn with_schema(
        &self,
        origin: Origin,
        build: impl Fn(&Self, &SchemaRef) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let expand = move |inputs: &[RowsRef], schemas: &[SchemaRef]| {
            build(&Self(Ok(inputs[0].clone())), &schemas[0])?.0
        };
        self.then(origin, |rows| Ok(rows.then(RowOp::Expand(Arc::new(expand)), origin)))
    }

    /// The names and types of the columns, or the error that building met. Types that were inferred
    /// from the start of a file may widen once the rest is read.
    pub fn schema(&self) -> Result<SchemaRef> {
        compute::schema_of(&self.0.clone()?)
    }

    /// The number of rows.
    #[track_caller]
    pub fn count(&self) -> RowCount {
        RowCount(self.select([len()]))
    }

    /// Evaluates now, and gives a table that reads the stored rows instead of computing them.
    #[track_caller]
    pub fn persist(&self) -> Result<Self> {
        self.persist_on(&Runtime::current()?)
    }

    /// [`persist`](Self::persist) on `runtime`.
    #[track_caller]
    pub fn persist_on(&self, runtime: &Runtime) -> Result<Self> {
        let source = runtime.as_current(|| compute::persist_rows(&self.root()?, None, runtime))?;
        Ok(Self::from_source(Ok(source), Origin::here("persist")))
    }
}

impl Compute for LazyFrame {
    type Output = Table;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        requests.push_table(self.0.clone()?);
        Ok(())
    }

    fn take_output(&self, results: &mut Results) -> Result<Table> {
        results.take_table().map(|table| Table { schema: table.schema, batches: table.batches })
    }
}

impl Compute for Written {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.request(requests)
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl Compute for RowCount {
    type Output = usize;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.request(requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<usize> {
        let table = self.0.take_output(results)?;
        let count =
            table.batches.first().and_then(|it| it.column(0).as_primitive_opt::<Int64Type>());
        count
            .map(|count| count.value(0) as usize)
            .ok_or_else(|| Error::new(ErrorKind::Value, "the count has no row"))
    }
}

impl From<Table> for LazyFrame {
    #[track_caller]
    fn from(table: Table) -> Self {
        Self::from_source(
            Ok(Arc::new(Batches::new(&table.schema, table.batches))),
            Origin::here("from"),
        )
    }
}

impl fmt::Display for LazyFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.schema() {
            Ok(schema) => {
                let columns = schema
                    .fields()
                    .iter()
                    .map(|it| format!("{}: {}", it.name(), TypeName(it.data_type())));
                write!(f, "LazyFrame({})", Vec::from_iter(columns).join(", "))
            }
            Err(error) => write!(f, "LazyFrame(error: {error})"),
        }
    }
}

impl fmt::Debug for LazyFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
