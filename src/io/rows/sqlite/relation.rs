//! What is read, its columns, and the statement that reads some of them for a range of keys.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension};

use super::connection::{connect, explain};
use super::tokens::{is_query, only_table, quoted, trimmed, view_query};
use crate::io::container::contain_panic;
use crate::types::{Error, ErrorKind, Result};

/// How many names a message lists.
const LISTED_NAMES: usize = 20;

#[derive(Clone)]
pub(crate) enum Subject {
    /// A table or a view.
    Named(String),
    Query(String),
}

/// From a key, up to but not including a key.
pub(super) type KeyRange = (Option<i64>, Option<i64>);

pub(super) struct Relation {
    pub(super) names: Vec<String>,
    /// The declared type of each column, or nothing.
    pub(super) declared: Vec<String>,
    query: String,
    /// If there is one, `query` names its table without a schema, and works on each row by itself.
    pub(super) key: Option<Key>,
}

/// A column that is never null, and by which a table is stored. Its names are quoted.
pub(super) struct Key {
    pub(super) table: String,
    pub(super) column: String,
    /// The stored order of a table without a rowid.
    order: Option<String>,
}

impl Subject {
    /// Checks `subject` against the `names` in the database `file`, or picks the only one.
    pub(super) fn resolve(subject: Option<Self>, names: Vec<String>, file: &str) -> Result<Self> {
        let cause = match (subject, &names[..]) {
            (Some(Self::Named(name)), _) => {
                match names.iter().find(|it| it.eq_ignore_ascii_case(&name)) {
                    Some(found) => return Ok(Self::Named(found.clone())),
                    None => format!("there is no table or view {name:?}"),
                }
            }
            (Some(query), _) => return Ok(query),
            (None, [only]) => return Ok(Self::Named(only.clone())),
            (None, _) => format!("name a table or view, as in {file}::NAME"),
        };
        let mut listed =
            Vec::from_iter(names.iter().take(LISTED_NAMES).map(|it| format!("{it:?}")));
        listed.extend((names.len() > LISTED_NAMES).then(|| "...".into()));
        let listed = if names.is_empty() { "none".into() } else { listed.join(", ") };
        Err(Error::new(ErrorKind::Value, format_args!("{file}: {cause}; it has {listed}")))
    }
}

impl Relation {
    pub(super) fn describe(database: &Connection, subject: &Subject, name: &str) -> Result<Self> {
        let failed = |error| explain(name, error);
        let query = match subject {
            Subject::Named(table) => format!("SELECT * FROM {}", quoted(table)),
            Subject::Query(query) => trimmed(query).into(),
        };
        let refuse = || {
            let cause = format_args!("{name}: the query must be one SELECT, with no parameters");
            Err(Error::new(ErrorKind::Value, cause))
        };
        // Some pragmas take effect as they are prepared.
        if !is_query(&query) {
            return refuse();
        }
        let statement = database.prepare(&query).map_err(failed)?;
        if !statement.readonly() || statement.parameter_count() > 0 {
            return refuse();
        }
        // rusqlite panics at a name or a type that is not UTF-8.
        let (names, declared) = contain_panic(name, || {
            let columns = statement.columns();
            Ok(columns
                .map(|it| (it.name().to_owned(), it.decl_type().unwrap_or("").to_owned()))
                .unzip())
        })?;
        let relation = Self { names, declared, query, key: None };
        if let Some((query, key)) = keyed(database, subject).map_err(failed)? {
            let (names, declared) = (relation.names.clone(), relation.declared.clone());
            let keyed = Self { names, declared, query, key: Some(key) };
            if database.prepare(&keyed.select(&[], (None, None))).is_ok() {
                return Ok(keyed);
            }
        }
        Ok(relation)
    }

    /// The statement that gives the columns at `wanted`.
    ///
    /// Columns go by their positions, since their names may repeat. A range is applied by hiding the
    /// table behind a subquery of its own name.
    pub(super) fn select(&self, wanted: &[usize], (start, end): KeyRange) -> String {
        let list = |columns: &[usize]| {
            Vec::from_iter(columns.iter().map(|at| format!("c{at}"))).join(", ")
        };
        let all = list(&Vec::from_iter(0..self.names.len()));
        let wanted = if wanted.is_empty() { "NULL".into() } else { list(wanted) };
        let range = self.key.as_ref().map_or(String::new(), |Key { table, column, order }| {
            let start = start.map_or("1".into(), |key| format!("{column} >= {key}"));
            let end = end.map_or("1".into(), |key| format!("{column} < {key}"));
            // An index that covers the wanted columns would give the rows in another order.
            let rows = match order {
                Some(order) => format!("WHERE {start} AND {end} ORDER BY {order}"),
                None => format!("NOT INDEXED WHERE {start} AND {end}"),
            };
            format!("{table} AS (SELECT * FROM main.{table} {rows}),")
        });
        let query = &self.query;
        format!(
            "WITH {range} \"ndtile rows\"({all}) AS ({query}) SELECT {wanted} FROM \"ndtile rows\""
        )
    }
}

/// The tables and views of the database at `path`.
pub(in crate::io::rows) fn list(path: &Path) -> Result<Vec<String>> {
    let absolute = std::path::absolute(path).map_err(|error| Error::io(path.display(), error))?;
    connect(&absolute, 0).and_then(|it| names(&it)).map_err(|error| explain(path.display(), error))
}

pub(super) fn names(database: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = r"SELECT name FROM sqlite_schema
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";
    database.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

/// A query for `subject` that gives the same rows when it is run on each range of a key in turn.
fn keyed(database: &Connection, subject: &Subject) -> rusqlite::Result<Option<(String, Key)>> {
    let query = match subject {
        Subject::Query(query) => trimmed(query).to_owned(),
        Subject::Named(name) => {
            let sql = "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?";
            let view: Option<String> =
                database.query_row(sql, [name], |row| row.get(0)).optional()?;
            match view {
                Some(view) => view_query(&view).unwrap_or("").to_owned(),
                None => {
                    return Ok(key(database, name)?
                        .map(|key| (format!("SELECT * FROM {}", key.table), key)));
                }
            }
        }
    };
    let Some(table) = only_table(&query) else { return Ok(None) };
    let explained = |prefix: &str, column: usize| -> rusqlite::Result<Vec<String>> {
        database
            .prepare(&format!("{prefix} {query}"))?
            .query_map([], |row| row.get(column))?
            .collect()
    };
    let aggregates =
        explained("EXPLAIN", 1)?.iter().any(|it| it.starts_with("Agg") || it == "Count");
    // A search of an index may be far less work than all the ranges.
    let scans =
        matches!(&explained("EXPLAIN QUERY PLAN", 3)?[..], [step] if step.starts_with("SCAN"));
    Ok(key(database, &table)?.filter(|_| scans && !aggregates).map(|key| (query.clone(), key)))
}

fn key(database: &Connection, name: &str) -> rusqlite::Result<Option<Key>> {
    let sql = "SELECT NOT wr FROM pragma_table_list(?) WHERE schema = 'main' AND type = 'table'";
    let Some(has_rowid) = database.query_row(sql, [name], |row| row.get(0)).optional()? else {
        return Ok(None);
    };
    let table = quoted(name);
    if has_rowid {
        let sql = "SELECT column1 FROM (VALUES ('rowid'), ('_rowid_'), ('oid'))
            WHERE column1 NOT IN (SELECT lower(name) FROM pragma_table_xinfo(?))";
        let column = database.query_row(sql, [name], |row| row.get(0)).optional()?;
        return Ok(column.map(|column| Key { table, column, order: None }));
    }
    let sql = "SELECT part.name, part.coll, part.desc, instr(upper(info.type), 'INT') > 0
        FROM pragma_index_xinfo(?1) AS part JOIN pragma_table_xinfo(?1) AS info USING (cid)
        WHERE part.key ORDER BY part.seqno";
    let mut statement = database.prepare(sql)?;
    let parts = statement.query_map([name], |row| <(String, String, bool, bool)>::try_from(row))?;
    let parts = parts.collect::<rusqlite::Result<Vec<_>>>()?;
    let Some((column, _, false, true)) = parts.first() else { return Ok(None) };
    let order = parts.iter().map(|(name, collation, descends, _)| {
        format!(
            "{} COLLATE {} {}",
            quoted(name),
            quoted(collation),
            if *descends { "DESC" } else { "" }
        )
    });
    Ok(Some(Key { table, column: quoted(column), order: Some(Vec::from_iter(order).join(", ")) }))
}
