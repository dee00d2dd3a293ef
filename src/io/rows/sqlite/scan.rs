//! Reads ranges of keys at the same time, or else the whole in one stream.
//!
//! The database is held from the first task to the last, and no longer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_schema::FieldRef;
use rusqlite::{Connection, Rows};

use super::connection::{Snapshot, connect, explain, watched};
use super::ranges::cuts;
use super::relation::Relation;
use super::values::{Builder, Seen, survey};
use super::{SAMPLE_ROWS, SqliteTable, Table};
use crate::io::handles::lock;
use crate::io::input::malformed;
use crate::io::rows::conform::{blame, conform};
use crate::io::rows::portions::{MIN_ROW_BYTES, row_limit};
use crate::io::rows::sharing::{Lazy, Leases};
use crate::io::rows::{Emit, Parts, RowSource, ScanRequest, Sizes, Task, Turns};
use crate::types::{Batch, Error, Result, position};

/// SQLite stores a small number in a byte or two, and a column in eight.
const DECODED_A_STORED_BYTE: usize = 2;
/// The schema, the statement and the small allocations of a connection.
const CONNECTION_BYTES: usize = 128 << 10;
/// A query's joins and sorts gain from a cache up to this size.
const MAX_CACHE_BYTES: usize = 64 << 20;
/// A range uses each page once.
const RANGE_CACHE_BYTES: usize = 32 << 10;

pub(super) struct Scan {
    table: Arc<Table>,
    columns: Vec<usize>,
    /// For each column, the field that is wanted and the kind that is built. `None` if no rows are.
    wanted: Option<Vec<(FieldRef, Seen)>>,
    most_rows: usize,
    batch_bytes: usize,
    cache_bytes: usize,
    count: usize,
    finished: AtomicUsize,
    turns: Turns<()>,
    held: Leases<Lazy<Arc<Held>>>,
}

/// The keys are picked again from the state that is read, which may have fewer than there are tasks.
struct Held {
    snapshot: Snapshot,
    relation: Relation,
    cuts: Vec<i64>,
}

impl Scan {
    pub(super) fn of_rows(source: &SqliteTable, request: &ScanRequest) -> Result<Self> {
        let schema = source.schema();
        let columns = request.columns.iter().map(|field| position(&schema, field.name()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let wanted = request.columns.iter().zip(&columns).map(|(field, &at)| {
            let kind = Seen::of_type(field.data_type())
                .or_else(|| Seen::of_type(schema.field(at).data_type()));
            (field.clone(), kind.unwrap_or_default())
        });
        let (wanted, most_rows) = (Some(wanted.collect()), row_limit(request));
        Ok(Self { columns, wanted, most_rows, ..Self::of_types(source, request.sizes)? })
    }

    pub(super) fn of_types(source: &SqliteTable, sizes: Sizes) -> Result<Self> {
        let table = source.0.clone();
        let database =
            connect(&table.path, RANGE_CACHE_BYTES).map_err(|it| explain(&table.name, it))?;
        let (count, cache_bytes) = match describe(&table, &database)?.key {
            Some(key) => {
                let most = (table.file_bytes * DECODED_A_STORED_BYTE).div_ceil(sizes.part_bytes);
                let cuts = cuts(&database, &key, most).map_err(|it| explain(&table.name, it))?;
                (cuts.len() + 1, RANGE_CACHE_BYTES)
            }
            None => (1, (sizes.task_bytes / 4).min(MAX_CACHE_BYTES)),
        };
        Ok(Self {
            columns: Vec::from_iter(0..table.names.len()),
            table,
            wanted: None,
            most_rows: usize::MAX,
            batch_bytes: sizes.batch_bytes,
            cache_bytes,
            count,
            finished: 0.into(),
            turns: Turns::default(),
            held: Leases::default(),
        })
    }

    fn hold(&self, task: Task) -> Result<Held> {
        let snapshot =
            Snapshot::new(&self.table.path, self.cache_bytes).map_err(|it| self.explain(it))?;
        let database = snapshot.lend(task.control)?;
        let relation = describe(&self.table, &database)?;
        let cuts = match &relation.key {
            Some(key) if self.count > 1 => {
                cuts(&database, key, self.count).map_err(|it| self.explain(it))?
            }
            _ => Vec::new(),
        };
        drop(database);
        Ok(Held { snapshot, relation, cuts })
    }

    fn read_rows(&self, database: &Connection, sql: &str, task: Task, emit: Emit) -> Result<()> {
        let mut statement = database.prepare(sql).map_err(|it| self.explain(it))?;
        let mut rows = statement.raw_query();
        let Some(wanted) = &self.wanted else {
            return self.record(&mut rows, vec![Seen::default(); self.columns.len()], usize::MAX);
        };
        let mut builders = Vec::from_iter(wanted.iter().map(|&(_, kind)| Builder::new(kind)));
        let mut left = self.most_rows;
        while left > 0 {
            task.control.check()?;
            let (mut count, mut bytes) = (0, 0);
            while bytes < self.batch_bytes && count < left {
                let Some(row) = rows.next().map_err(|it| self.explain(it))? else {
                    left = count;
                    break;
                };
                let mut row_bytes = 0;
                for (at, builder) in builders.iter_mut().enumerate() {
                    let value = row.get_ref(at).map_err(|it| self.explain(it))?;
                    let Some(len) = builder.push(value) else {
                        let mut seen = vec![Seen::default(); wanted.len()];
                        // Another file may have asked for a wider type than this one's own.
                        seen[at] = wanted[at].1;
                        seen[at].add(Seen::of_value(value));
                        return self.widen(&mut rows, seen);
                    };
                    row_bytes += len;
                }
                (count, bytes) = (count + 1, bytes + row_bytes.max(MIN_ROW_BYTES));
            }
            let columns = builders.iter_mut().zip(wanted).map(|(builder, (field, _))| {
                let column = builder.finish().and_then(|it| conform(it, field.data_type()));
                column.map_err(|error| blame(&self.table.name, Some(field.name()), error))
            });
            if count > 0 {
                task.control.count_read(bytes);
                emit(Batch::new(columns.collect::<Result<_>>()?, count))?;
            }
            left -= count;
        }
        Ok(())
    }

    /// Looks a little further, so that one new round serves for several columns.
    fn widen(&self, rows: &mut Rows, seen: Vec<Seen>) -> Result<()> {
        if self.table.is_settled.load(Relaxed) {
            return Err(changed(&self.table));
        }
        self.record(rows, seen, SAMPLE_ROWS)?;
        Err(Error::replan(&self.table.name))
    }

    /// Tells the table of `seen`, and of the values in up to `most` more rows.
    fn record(&self, rows: &mut Rows, mut seen: Vec<Seen>, most: usize) -> Result<()> {
        survey(rows, &mut seen, most).map_err(|it| self.explain(it))?;
        let mut known = lock(&self.table.seen);
        self.columns.iter().zip(seen).for_each(|(&at, seen)| known[at].add(seen));
        Ok(())
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        explain(&self.table.name, error)
    }
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.count
    }

    fn heap_bytes(&self) -> usize {
        // The sorter and a temporary table each take as much as the cache, and vectors double.
        CONNECTION_BYTES + 3 * self.cache_bytes + 3 * self.batch_bytes
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        drop(self.turns.wait(task)?);
        let held = self
            .held
            .take(0, self.count, Lazy::default)
            .get(false, || self.hold(task).map(Arc::new))?;
        let database = (task.number <= held.cuts.len())
            .then(|| held.snapshot.lend(task.control))
            .transpose()?;
        self.turns.pass(task);
        if let Some(database) = database {
            let cut = |at: usize| held.cuts.get(at).copied();
            let sql = held.relation.select(
                &self.columns,
                (task.number.checked_sub(1).and_then(cut), cut(task.number)),
            );
            let stop = std::cell::OnceCell::new();
            let should_stop = || task.control.check().map_err(|error| stop.set(error)).is_err();
            let outcome =
                watched(&database, &should_stop, || self.read_rows(&database, &sql, task, emit));
            stop.into_inner().map_or(outcome, Err)?;
        }
        if self.wanted.is_none() && self.finished.fetch_add(1, Relaxed) + 1 == self.count {
            self.table.is_settled.store(true, Relaxed);
        }
        Ok(())
    }
}

/// What the table is now, which must have the columns that it was opened with.
fn describe(table: &Table, database: &Connection) -> Result<Relation> {
    let relation = Relation::describe(database, &table.subject, &table.name)?;
    if relation.names == table.stored_names { Ok(relation) } else { Err(changed(table)) }
}

fn changed(table: &Table) -> Error {
    malformed(
        &table.name,
        "its columns or their types have changed since it was opened; open it again",
    )
}
