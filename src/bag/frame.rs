//! Bags of tuples as tables.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Schema, SchemaRef};

use super::chain::Batcher;
use super::pass::{Part, caught};
use super::{Bag, Chain};
use crate::compute::{BagJob, BagRef, Partitions, Runtime};
use crate::frame::{Cell, LazyFrame};
use crate::io::rows::batches::emit_as_requested;
use crate::io::rows::{Emit, Parts, RowSource, ScanRequest, Task};
use crate::kernel::rows::pack::concat;
use crate::schedule::{Spread, Workers};
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, ErrorKind, Origin, Result, check_distinct, field, position};

/// What a join takes a bag to hold: enough that it keeps the other side, if that is small.
const ASSUMED_BYTES: usize = 1 << 30;

/// A row of a table: a tuple of up to 12 [`Cell`]s.
pub trait Row: sealed::Columns {}

impl<T: sealed::Columns> Row for T {}

mod sealed {
    use super::*;

    pub trait Columns: Sized + 'static {
        fn types() -> Vec<DataType>;
        fn columns(rows: &mut Vec<Self>) -> Result<Vec<ArrayRef>>;
    }

    macro_rules! tuples {
        ([$($done:tt)*]) => {};
        ([$($type:ident $at:tt)*] $next:ident $next_at:tt $($rest:tt)*) => {
            tuples!(@ $($type $at)* $next $next_at);
            tuples!([$($type $at)* $next $next_at] $($rest)*);
        };
        (@ $($type:ident $at:tt)*) => {
            impl<$($type: Cell + 'static),*> Columns for ($($type,)*) {
                fn types() -> Vec<DataType> {
                    vec![$($type::data_type()),*]
                }

                fn columns(rows: &mut Vec<Self>) -> Result<Vec<ArrayRef>> {
                    let mut columns = ($(Vec::<$type>::with_capacity(rows.len()),)*);
                    for row in rows.drain(..) {
                        $(columns.$at.push(row.$at);)*
                    }
                    Ok(vec![$($type::collect(columns.$at.into_iter().map(|it| Ok(Some(it))))?),*])
                }
            }
        };
    }

    tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
}

impl<T: Row, C: Chain<Item = T>> Bag<T, C> {
    /// A table with a row for each item, and one of `names` for each field. It streams.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let words = Bag::from_sequence(["a", "bag"], 2).map(|it| (it.to_owned(), it.len() as i64));
    /// let long = words.to_frame(["word", "letters"]).filter(col("letters").gt(1));
    /// assert_eq!(long.compute()?.values::<i64>("letters")?, [Some(3)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn to_frame(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> LazyFrame {
        let origin = Origin::here("to_frame");
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        let source = self.parts().and_then(|(node, chain)| {
            let feed = move |part: &Part, emit: Emit| {
                let mut convert = |rows: &mut Vec<T>| {
                    let count = rows.len();
                    if count == 0 { Ok(()) } else { emit(Batch::new(T::columns(rows)?, count)) }
                };
                let mut batch = Batcher::new(&mut convert);
                chain.feed(part, |row| batch.push(row))?;
                batch.finish()
            };
            let schema = schema(&names, T::types(), origin)?;
            Ok(Arc::new(Source { node, schema, feed: Arc::new(feed) }) as Arc<dyn RowSource>)
        });
        LazyFrame::from_source(source, origin)
    }
}

fn schema(names: &[String], types: Vec<DataType>, origin: Origin) -> Result<SchemaRef> {
    if names.len() != types.len() {
        let cause = format!("there are {} names for {} fields", names.len(), types.len());
        return Err(origin.error(ErrorKind::Shape, cause));
    }
    let fields = names.iter().zip(types).map(|(name, data_type)| field(name, data_type));
    let schema = Schema::new(Vec::from_iter(fields));
    check_distinct(schema.fields())?;
    Ok(Arc::new(schema))
}

type Feed = dyn Fn(&Part, Emit) -> Result<()> + Send + Sync;

struct Source {
    node: BagRef,
    schema: SchemaRef,
    feed: Arc<Feed>,
}

impl RowSource for Source {
    fn name(&self) -> String {
        "a bag".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn size_hint(&self) -> usize {
        ASSUMED_BYTES
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let positions = request.columns.iter().map(|it| position(&self.schema, it.name()));
        let runtime = Runtime::current()?;
        // The rest is for the table's own stages.
        let job = BagJob::new(&runtime, runtime.budget().unpinned() / 2);
        Ok(Arc::new(Scan {
            positions: positions.collect::<Result<_>>()?,
            partitions: job.open(&self.node)?,
            feed: Arc::clone(&self.feed),
            request: request.clone(),
        }))
    }
}

struct Scan {
    positions: Vec<usize>,
    partitions: Partitions,
    feed: Arc<Feed>,
    request: ScanRequest,
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.partitions.count
    }

    fn heap_bytes(&self) -> usize {
        self.partitions.heap_bytes + 3 * self.request.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn is_remote(&self) -> bool {
        self.partitions.is_remote
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let part = Part { task, data: &*self.partitions.data };
        let share = Share { bytes: self.request.sizes.batch_bytes / 4, row_bytes: 0 };
        let mut pile = Pile::new(share);
        let mut full = |batches| {
            emit_as_requested(&concat(batches)?.project(&self.positions), &self.request, emit)
        };
        caught(&mut || (self.feed)(&part, &mut |batch| pile.push(batch, &mut full)))?;
        pile.flush(&mut full)
    }
}
