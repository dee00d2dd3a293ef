//! Writes one table of a SQLite database.
//!
//! The rows go to a staged database, so that the destination is neither locked nor changed while it
//! may be read as an input. Publishing renames that, or copies its table over in one transaction.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, SchemaRef};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::Target;
use super::cells::{Cells, Dialect, can_spell, cells};
use super::output::refuse_directory;
use super::pieces::{self, Piece};
use crate::io::output::refusal;
use crate::io::remote::is_url;
use crate::io::rows::sqlite::quoted;
use crate::io::rows::{Consumer, Drain, RowSink, Sizes, Task, Turns};
use crate::io::staging::{Destination, Stage};
use crate::types::{Batch, Error, ErrorKind, Result, lock};

/// How long to wait for another program to let go of the database.
const PATIENCE: Duration = Duration::from_secs(30);
/// SQLite's page cache while the staged table grows, which touches only its last pages.
const CACHE_BYTES: usize = 128 << 10;
/// Rows in one `INSERT`, whose own cost is several times that of a row.
const STATEMENT_ROWS: usize = 32;
/// SQLite's limit on the parameters of a statement.
const MAX_PARAMETERS: usize = 32_766;

struct Sink {
    table: Table,
    schema: SchemaRef,
    sizes: Sizes,
    /// The staged database, until it is closed.
    connection: Turns<Option<Connection>>,
    stage: Mutex<Option<Stage>>,
}

/// The table in the destination.
struct Table {
    subject: String,
    database: PathBuf,
    name: String,
    /// The columns, as `CREATE TABLE` lists them.
    definition: String,
    overwrite: bool,
}

struct Writer<'a> {
    sink: &'a Sink,
    task: Task<'a>,
    held: Vec<Piece>,
    held_bytes: usize,
}

pub(super) fn begin(target: &Target, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
    let Some(name) = target.table.clone().filter(|name| !name.is_empty()) else {
        return Err(target.refuse("name the table, as in data.sqlite::NAME"));
    };
    if is_url(&target.path) {
        return Err(target.refuse("a SQLite database must be a local file"));
    }
    let column = |field: &Arc<Field>| match can_spell(field.data_type()) {
        true => Ok(format!("{} {}", quoted(field.name()), declared_type(field.data_type()))),
        false => Err(target.refuse_type(field)),
    };
    let definition = schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?.join(", ");
    // Absolute, since SQLite gives a meaning to names that begin with `file:` or a colon.
    let database = std::path::absolute(&target.path).map_err(|it| Error::io(&target.name, it))?;
    let (path, exists) = (target.path.clone(), database.exists());
    let stage =
        Destination { path, overwrite: exists, check_directory: refuse_directory }.stage()?;
    let (subject, overwrite) = (target.name.clone(), target.options.overwrite);
    let table = Table { subject, database, name, definition, overwrite };
    if exists {
        table.check(&table.connect()?)?;
    }
    let connection = Connection::open(stage.path()).and_then(|connection| {
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{}; BEGIN",
            CACHE_BYTES >> 10
        ))?;
        table.create(&connection).map(|()| connection)
    });
    let connection = Turns::new(Some(connection.map_err(|error| table.error(error))?));
    Ok(Arc::new(Sink {
        table,
        schema: schema.clone(),
        sizes,
        connection,
        stage: Some(stage).into(),
    }))
}

impl Table {
    fn error(&self, error: rusqlite::Error) -> Error {
        match error {
            // This one's message would repeat the whole statement.
            rusqlite::Error::SqlInputError { msg, .. } => {
                refusal(ErrorKind::Value, &self.subject, msg)
            }
            error => refusal(ErrorKind::Io, &self.subject, error),
        }
    }

    fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(&self.database).and_then(|connection| {
            connection.busy_timeout(PATIENCE)?;
            // Dropping the old table must not cascade into its siblings.
            connection.execute_batch("PRAGMA foreign_keys = OFF").map(|()| connection)
        });
        connection.map_err(|error| self.error(error))
    }

    /// Fails if the name is taken by something that may not be replaced.
    fn check(&self, connection: &Connection) -> Result<()> {
        let query = "SELECT type FROM main.sqlite_master \
                     WHERE name = ?1 COLLATE NOCASE AND type != 'trigger'";
        let kind = connection.query_row(query, [&self.name], |row| row.get::<_, String>(0));
        let cause = match kind.optional().map_err(|error| self.error(error))?.as_deref() {
            None => return Ok(()),
            Some("table") if self.overwrite => return Ok(()),
            Some("table") => crate::io::staging::already_exists().to_string(),
            Some(other) => format!("refusing to replace the {other} of that name with a table"),
        };
        Err(refusal(ErrorKind::Io, &self.subject, cause))
    }

    fn create(&self, connection: &Connection) -> rusqlite::Result<()> {
        let statement = format!("CREATE TABLE main.{} ({})", quoted(&self.name), self.definition);
        connection.execute(&statement, []).map(drop)
    }

    fn copy_from(&self, stage: &Stage) -> Result<()> {
        let (mut connection, failed) = (self.connect()?, |error| self.error(error));
        let staged = stage.path();
        let staged = ValueRef::Text(staged.as_os_str().as_encoded_bytes());
        connection.execute("ATTACH ?1 AS staged", [staged]).map_err(failed)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let (transaction, name) = (transaction.map_err(failed)?, quoted(&self.name));
        self.check(&transaction)?;
        let copy = format!("INSERT INTO main.{name} SELECT * FROM staged.{name}");
        (transaction.execute(&format!("DROP TABLE IF EXISTS main.{name}"), []))
            .and_then(|_| self.create(&transaction))
            .and_then(|()| transaction.execute(&copy, []))
            .and_then(|_| transaction.commit())
            .map_err(failed)?;
        connection.close().map_err(|(_, error)| failed(error))
    }
}

impl Sink {
    fn insert(&self, connection: &Connection, batch: &Batch) -> Result<()> {
        let stored = batch.plain()?.columns.into_iter().zip(self.schema.fields());
        let stored = stored.map(|(column, field)| self.stored(column, field));
        let stored = stored.collect::<Result<Vec<_>>>()?;
        let columns = stored.iter().map(Column::new).collect::<Result<Vec<_>>>()?;
        let (failed, mut text) = (|error| self.table.error(error), Vec::new());
        let many = STATEMENT_ROWS.min(MAX_PARAMETERS / columns.len());
        let whole = batch.rows / many * many;
        for (rows, step) in [(0..whole, many), (whole..batch.rows, 1)] {
            let values = vec![format!("({})", vec!["?"; columns.len()].join(",")); step].join(",");
            let insert = format!("INSERT INTO {} VALUES {values}", quoted(&self.table.name));
            let mut statement = connection.prepare_cached(&insert).map_err(failed)?;
            for first in rows.step_by(step) {
                let mut parameter = 0;
                for row in first..first + step {
                    for column in &columns {
                        parameter += 1;
                        let value = column.value(row, &mut text)?;
                        statement.raw_bind_parameter(parameter, value).map_err(failed)?;
                    }
                }
                statement.raw_execute().map_err(failed)?;
            }
        }
        Ok(())
    }

    /// Widens numbers and booleans to the two types that SQLite has for them.
    fn stored(&self, column: ArrayRef, field: &Field) -> Result<ArrayRef> {
        if let Some(values) = column.as_primitive_opt::<UInt64Type>()
            && let Some(value) = values.iter().flatten().find(|&it| i64::try_from(it).is_err())
        {
            let cause = format!(
                "{value} in the column {:?} is beyond SQLite's integers; cast it to text or float",
                field.name()
            );
            return Err(refusal(ErrorKind::Value, &self.table.subject, cause));
        }
        let stored = match declared_type(field.data_type()) {
            "INTEGER" | "BOOLEAN" => DataType::Int64,
            "REAL" => DataType::Float64,
            "BLOB" => DataType::Binary,
            _ => return Ok(column),
        };
        Ok(arrow_cast::cast(&column, &stored)?)
    }
}

struct Column<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Integers(&'a [i64]),
    Reals(&'a [f64]),
    Blobs(&'a arrow_array::BinaryArray),
    Texts(Cells<'a>),
}

impl<'a> Column<'a> {
    fn new(column: &'a ArrayRef) -> Result<Self> {
        let values = match column.data_type() {
            DataType::Int64 => Values::Integers(column.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Values::Reals(column.as_primitive::<Float64Type>().values()),
            DataType::Binary => Values::Blobs(column.as_binary()),
            _ => Values::Texts(cells(column, Dialect::Bare)?),
        };
        Ok(Self { nulls: column.logical_nulls(), values })
    }

    fn value<'b>(&'b self, row: usize, text: &'b mut Vec<u8>) -> Result<ValueRef<'b>> {
        Ok(match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => ValueRef::Null,
            Values::Integers(values) => ValueRef::Integer(values[row]),
            Values::Reals(values) => ValueRef::Real(values[row]),
            Values::Blobs(values) => ValueRef::Blob(values.value(row)),
            Values::Texts(cells) => {
                text.clear();
                cells(row, text)?;
                ValueRef::Text(text)
            }
        })
    }
}

impl Drain for Sink {
    fn heap_bytes(&self) -> usize {
        // Pieces may keep twice their size alive, and one at a time is expanded and widened.
        2 * self.sizes.share_bytes() + 10 * self.sizes.batch_bytes
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Writer { sink: self, task, held: Vec::new(), held_bytes: 0 }))
    }
}

impl RowSink for Sink {
    fn held_bytes(&self) -> usize {
        CACHE_BYTES
    }

    fn close(&self) -> Result<()> {
        let Some(connection) = self.connection.after().take() else { return Ok(()) };
        (connection.execute_batch("COMMIT"))
            .and_then(|()| connection.close().map_err(|(_, error)| error))
            .map_err(|error| self.table.error(error))
    }

    fn publish(&self) -> Result<()> {
        match lock(&self.stage).take() {
            Some(stage) if self.table.database.exists() => self.table.copy_from(&stage),
            stage => stage.map_or(Ok(()), Stage::publish),
        }
    }
}

impl Consumer for Writer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Sink { sizes, connection, .. } = self.sink;
        pieces::for_each(batch, sizes.batch_bytes, &mut |piece| {
            self.held_bytes += piece.bytes;
            if self.held_bytes < sizes.share_bytes() && !connection.has_come(self.task) {
                return piece.compact().map(|piece| self.held.push(piece));
            }
            self.held.push(piece);
            self.flush()
        })
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush().map(|()| self.sink.connection.pass(self.task))
    }
}

impl Writer<'_> {
    fn flush(&mut self) -> Result<()> {
        self.held_bytes = 0;
        for piece in self.held.drain(..) {
            self.task.control.check()?;
            if let Some(connection) = &*self.sink.connection.wait(self.task)? {
                self.sink.insert(connection, &piece.batch)?;
            }
        }
        Ok(())
    }
}

fn declared_type(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "BOOLEAN",
        DataType::Date32 => "DATE",
        DataType::Timestamp(..) => "TIMESTAMP",
        DataType::Binary | DataType::FixedSizeBinary(_) => "BLOB",
        number if number.is_integer() => "INTEGER",
        number if number.is_floating() => "REAL",
        _ => "TEXT",
    }
}
