//! Reads a table, a view or a query of a SQLite database, and never changes its content.
//!
//! All the tasks of one scan see one state of the database. SQLite types values and not columns, so the
//! types come from a sample, and widen when a later value does not fit.

mod connection;
mod ranges;
mod relation;
mod scan;
mod tokens;
mod values;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_schema::{Fields, Schema, SchemaRef};

use self::connection::{connect, watched};
use self::relation::Relation;
pub(crate) use self::relation::Subject;
pub(super) use self::relation::list;
use self::scan::Scan;
pub(super) use self::tokens::quoted;
use self::values::Seen;
use super::conform::distinct;
use super::{Parts, RowSource, ScanRequest, Sizes};
use crate::io::input::malformed;
use crate::io::remote;
use crate::types::{Error, Result, field, lock};

const SAMPLE_ROWS: usize = 10_000;
/// A query that takes longer than this to give its sample, some seconds, is typed as it is read.
const SAMPLE_CHECKS: usize = 10_000;
const SAMPLE_CACHE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct SqliteTable(Arc<Table>);

struct Table {
    name: String,
    path: PathBuf,
    file_bytes: usize,
    subject: Subject,
    /// As SQLite spells them.
    stored_names: Vec<String>,
    names: Vec<String>,
    seen: Mutex<Vec<Seen>>,
    is_settled: AtomicBool,
}

impl SqliteTable {
    /// Without a subject, the database must hold one table or view.
    pub(super) fn open(path: &Path, subject: Option<Subject>) -> Result<Self> {
        let shown = remote::shown(path);
        if remote::is_url(path) {
            return Err(malformed(shown, "a SQLite database must be a local file"));
        }
        let failed = |error| Error::io(&shown, error);
        let path = std::path::absolute(path).map_err(failed)?;
        let metadata = path.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Err(malformed(shown, "not a regular file"));
        }
        let in_file = |error| connection::explain(&shown, error);
        let database = connect(&path, SAMPLE_CACHE_BYTES).map_err(in_file)?;
        // SQLite would read the missing end of a page as zeros, and so as nulls.
        let page = database.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0));
        if !path.metadata().map_err(failed)?.len().is_multiple_of(page.map_err(in_file)?.into()) {
            return Err(malformed(shown, "truncated: it ends within a page"));
        }
        let subject =
            Subject::resolve(subject, relation::names(&database).map_err(in_file)?, &shown)?;
        let name = match &subject {
            Subject::Named(table) => format!("{shown}::{table}"),
            Subject::Query(_) => shown,
        };
        let relation = Relation::describe(&database, &subject, &name)?;
        let mut seen = vec![Seen::default(); relation.names.len()];
        let (all, checks) = (Vec::from_iter(0..seen.len()), std::cell::Cell::new(0));
        let is_late = || checks.replace(checks.get() + 1) > SAMPLE_CHECKS;
        let sampled = watched(&database, &is_late, || {
            let mut statement = database.prepare(&relation.select(&all, (None, None)))?;
            values::survey(&mut statement.raw_query(), &mut seen, SAMPLE_ROWS)
        });
        if let Some(error) = sampled.err().filter(|_| checks.get() <= SAMPLE_CHECKS) {
            return Err(connection::explain(&name, error));
        }
        for (seen, declared) in seen.iter_mut().zip(&relation.declared) {
            *seen = seen.or_declared(declared);
        }
        Ok(Self(Arc::new(Table {
            name,
            path,
            file_bytes: metadata.len() as usize,
            subject,
            names: distinct(relation.names.clone()),
            stored_names: relation.names,
            seen: seen.into(),
            is_settled: false.into(),
        })))
    }
}

impl RowSource for SqliteTable {
    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        let seen = lock(&self.0.seen);
        let fields =
            self.0.names.iter().zip(&*seen).map(|(name, seen)| field(name, seen.data_type()));
        Arc::new(Schema::new(Fields::from_iter(fields)))
    }

    fn size_hint(&self) -> usize {
        self.0.file_bytes
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        Ok(Arc::new(Scan::of_rows(self, request)?))
    }

    fn settling(&self, sizes: Sizes) -> Result<Option<Arc<dyn Parts>>> {
        match self.0.is_settled.load(Relaxed) {
            true => Ok(None),
            false => Ok(Some(Arc::new(Scan::of_types(self, sizes)?))),
        }
    }
}
