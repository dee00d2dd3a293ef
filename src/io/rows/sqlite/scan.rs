//! Reads ranges of keys at the same time, or else the whole in one stream.
//!
//! The database is held from the first task to the last, and no longer. Processes cannot share that
//! hold, so in a job each task takes its own, and fails if the file has changed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use arrow_schema::FieldRef;
use rusqlite::{Connection, Rows};

use super::connection::{Snapshot, connect, explain, watched};
use super::ranges::cuts;
use super::relation::Relation;
use super::values::{Builder, Seen, survey};
use super::{SAMPLE_ROWS, SqliteTable, Table};
use crate::io::input::malformed;
use crate::io::rows::conform::{blame, conform};
use crate::io::rows::portions::{MIN_ROW_BYTES, row_limit};
use crate::io::rows::sharing::{Lazy, Leases};
use crate::io::rows::{Emit, Parts, RowSource, ScanRequest, Sizes, Task, Turns};
use crate::journal::{self, Replicated, Spread, State};
use crate::types::{Batch, Error, Result, lock, position};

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
    /// Present if its tasks may run anywhere.
    agreed: Option<(Stamp, Vec<i64>)>,
    findings: Arc<Replicated<Findings>>,
    turns: Turns<()>,
    held: Leases<Lazy<Arc<Held>>>,
}

/// The length of a file, and the time of its last change.
type Stamp = (u64, Option<SystemTime>);

/// What some tasks saw in each column, with their numbers.
#[derive(Default)]
struct Findings(Vec<(usize, Vec<Seen>)>);

impl State for Findings {
    type Change = (usize, Vec<Seen>);

    fn apply(&mut self, finding: Self::Change) -> Result<()> {
        self.0.push(finding);
        Ok(())
    }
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
        let (is_job, failed) = (journal::role().is_some(), |it| explain(&table.name, it));
        let (count, cache_bytes, agreed) = journal::fact(|| {
            let database = connect(&table.path, RANGE_CACHE_BYTES).map_err(failed)?;
            let Some(key) = describe(&table, &database)?.key else {
                return Ok((1, (sizes.task_bytes / 4).min(MAX_CACHE_BYTES), None));
            };
            let most = (table.file_bytes * DECODED_A_STORED_BYTE).div_ceil(sizes.part_bytes);
            let count = cuts(&database, &key, most).map_err(failed)?.len() + 1;
            // Readers of a write-ahead log must share memory, and so a machine.
            let mode =
                || database.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0));
            let agreed = match is_job && count > 1 && mode().map_err(failed)? != "wal" {
                true => Some((stamp(&table)?, cuts(&database, &key, count).map_err(failed)?)),
                false => None,
            };
            Ok((count, RANGE_CACHE_BYTES, agreed))
        })?;
        Ok(Self {
            columns: Vec::from_iter(0..table.names.len()),
            table,
            wanted: None,
            most_rows: usize::MAX,
            batch_bytes: sizes.batch_bytes,
            cache_bytes,
            count,
            agreed,
            findings: Replicated::new(Findings::default()),
            turns: Turns::default(),
            held: Leases::default(),
        })
    }

    fn hold(&self, task: Task) -> Result<Held> {
        let snapshot =
            Snapshot::new(&self.table.path, self.cache_bytes).map_err(|it| self.explain(it))?;
        let database = snapshot.lend(task.control)?;
        let relation = describe(&self.table, &database)?;
        let cuts = match (&self.agreed, &relation.key) {
            (Some((planned, cuts)), _) if *planned == stamp(&self.table)? => cuts.clone(),
            (Some(_), _) => {
                return Err(malformed(&self.table.name, "it has changed during the job"));
            }
            (None, Some(key)) if self.count > 1 => {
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
            return self.record(
                task,
                &mut rows,
                vec![Seen::default(); self.columns.len()],
                usize::MAX,
            );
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
                        return self.widen(task, &mut rows, seen);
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
    fn widen(&self, task: Task, rows: &mut Rows, seen: Vec<Seen>) -> Result<()> {
        if self.table.is_settled.load(Relaxed) {
            return Err(changed(&self.table));
        }
        self.record(task, rows, seen, SAMPLE_ROWS)?;
        Err(Error::replan(&self.table.name))
    }

    /// Notes `seen`, and the values in up to `most` more rows.
    fn record(&self, task: Task, rows: &mut Rows, mut seen: Vec<Seen>, most: usize) -> Result<()> {
        survey(rows, &mut seen, most).map_err(|it| self.explain(it))?;
        self.findings.change((task.number, seen))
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

    fn spread(&self) -> Spread {
        if self.agreed.is_some() { Spread::Anywhere } else { Spread::Driver }
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let (hold, takes_turns) = (|| self.hold(task).map(Arc::new), self.agreed.is_none());
        let held = if takes_turns {
            drop(self.turns.wait(task)?);
            self.held.take(0, self.count, Lazy::default).get(false, hold)?
        } else {
            hold()?
        };
        let database = (task.number <= held.cuts.len())
            .then(|| held.snapshot.lend(task.control))
            .transpose()?;
        if takes_turns {
            self.turns.pass(task);
        }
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
        } else if self.wanted.is_none() {
            self.findings.change((task.number, Vec::new()))?;
        }
        Ok(())
    }

    fn verify(&self, last: usize) -> Result<()> {
        let mut findings = std::mem::take(&mut self.findings.lock().0);
        findings.retain(|(part, _)| *part <= last);
        let mut known = lock(&self.table.seen);
        for (_, seen) in &findings {
            self.columns.iter().zip(seen).for_each(|(&at, &seen)| known[at].add(seen));
        }
        if self.wanted.is_some() && !findings.is_empty() {
            return Err(Error::replan(&self.table.name));
        }
        self.table.is_settled.fetch_or(findings.len() == self.count, Relaxed);
        Ok(())
    }
}

fn stamp(table: &Table) -> Result<Stamp> {
    let metadata = table.path.metadata().map_err(|error| Error::io(&table.name, error))?;
    Ok((metadata.len(), metadata.modified().ok()))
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
