//! Opens paths, patterns and directories as one table, and describes what a path holds.

mod format;
#[cfg(feature = "cli")]
mod guess;
mod paths;
#[cfg(feature = "remote")]
mod remote;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;

pub(crate) use self::format::InputFormat;
use self::format::{Kind, zip_members};
#[cfg(feature = "cli")]
pub(crate) use self::guess::is_table;
use self::paths::{Found, expand};
use super::file::InputFile;
use super::ipc::IpcFile;
use super::parquet::ParquetFile;
use super::sharing::for_each_file;
#[cfg(feature = "sqlite")]
use super::sqlite::{self, SqliteTable, Subject};
#[cfg(feature = "bags")]
use super::text::{Input, lines::LineFile};
use super::union::{Member, Partition, Union};
use super::{RowSource, csv, json};
use crate::io::input::malformed;
use crate::io::remote::{is_url, shown};
use crate::types::{Error, ErrorKind, Result};

/// What a path says of one table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableInfo {
    /// The table, view or member of a zip. It is empty if the path is one table.
    pub name: String,
    /// The columns, or why this table cannot be opened. Types that come from a sample may yet widen.
    pub schema: Result<SchemaRef>,
    /// `None` unless the metadata gives it.
    pub rows: Option<usize>,
    /// How many files it is stored in.
    pub files: usize,
}

/// Describes the table at a path, pattern or directory, or each one in a SQLite database or a zip file.
pub fn list_tables(path: impl AsRef<Path>) -> Result<Vec<TableInfo>> {
    let path = path.as_ref();
    let describe = |name: String, path: PathBuf| {
        let members = open_members(&[path], None);
        let (rows, files) = members.as_ref().map_or((None, 1), |members| {
            (members.iter().try_fold(0usize, |sum, it| sum.checked_add(it.rows?)), members.len())
        });
        let schema = members.and_then(|members| unite(name.clone(), members)).map(|it| it.schema());
        TableInfo { name, schema, rows, files }
    };
    let Some(names) = inner_names(path)? else {
        let info = describe(String::new(), path.into());
        return info.schema.clone().map(|_| vec![info]);
    };
    let inner = |name: String| {
        let mut inner = path.as_os_str().to_owned();
        inner.push(format!("::{name}"));
        describe(name, inner.into())
    };
    Ok(names.into_iter().map(inner).collect())
}

/// All of `paths` as one table. Each is a file, a pattern or a directory, and may end in `::MEMBER`.
/// Without a format, each file's comes from its content, or else from its extension.
pub(crate) fn open(paths: &[PathBuf], format: Option<&InputFormat>) -> Result<Arc<dyn RowSource>> {
    let name = match paths {
        [] => return Err(Error::new(ErrorKind::Value, "there is no path to read")),
        [only] => shown(only),
        [first, others @ ..] => format!("{} and {} more", shown(first), others.len()),
    };
    unite(name, open_members(paths, format)?)
}

/// The files of `path`, which is as for [`open`], as lines of text.
#[cfg(feature = "bags")]
pub(crate) fn open_lines(path: &Path) -> Result<Vec<LineFile>> {
    let found = expand(&[path.into()])?.0;
    if found.is_empty() {
        return Err(malformed(shown(path), "it holds no file"));
    }
    for_each_file(found.len(), is_url(path), &|at| {
        LineFile::new(Input::open(found[at].open()?, found[at].member.as_deref(), None)?)
    })
}

fn unite(name: String, mut members: Vec<Member>) -> Result<Arc<dyn RowSource>> {
    match &members[..] {
        [only] if only.partition.is_empty() => Ok(members.remove(0).source),
        _ => Ok(Arc::new(Union::new(name, members)?)),
    }
}

fn open_members(paths: &[PathBuf], format: Option<&InputFormat>) -> Result<Vec<Member>> {
    let (found, depth) = expand(paths)?;
    let is_remote = paths.iter().any(|path| is_url(path));
    let opened = for_each_file(found.len(), is_remote, &|at| {
        open_member(&found[at], format, Partition::new(found[at].directories().skip(depth)))
    })?;
    let listed =
        || found.iter().zip(&opened).filter(|it| it.0.is_listed).filter_map(|it| it.1.as_ref());
    if let (Some(text), Some(typed)) =
        (listed().find(|it| it.is_inferred), listed().find(|it| !it.is_inferred))
    {
        let cause = format_args!(
            "its format is not that of {}; choose files by a pattern",
            typed.source.name()
        );
        return Err(malformed(text.source.name(), cause));
    }
    let members = Vec::from_iter(opened.into_iter().flatten());
    match paths.first().filter(|_| members.is_empty()) {
        Some(path) => Err(malformed(shown(path), "it holds no table")),
        None => Ok(members),
    }
}

/// `None` for an empty file in a directory, such as a marker or the part of a worker that had no rows.
fn open_member(
    found: &Found,
    format: Option<&InputFormat>,
    partition: Partition,
) -> Result<Option<Member>> {
    let member = found.member.as_deref();
    #[cfg(feature = "sqlite")]
    match format {
        Some(InputFormat::Sqlite(subject)) => return open_database(found, subject, partition),
        None if is_named_as_database(&found.path) => return open_database(found, &None, partition),
        _ => {}
    }
    let file = found.open()?;
    if found.is_listed && file.len() == 0 {
        return Ok(None);
    }
    let detected;
    let format = match format {
        Some(format) => format,
        None => {
            detected = InputFormat::detect(&file, member)?;
            &detected
        }
    };
    let (is_remote, is_inferred) =
        (file.is_remote(), !matches!(format, InputFormat::Parquet | InputFormat::Ipc));
    let (source, rows): (Arc<dyn RowSource>, _) = match (format, member) {
        (InputFormat::Csv(options), _) => (csv::open(file, member, options)?, None),
        (InputFormat::JsonLines, _) => (json::open(file, member)?, None),
        #[cfg(feature = "sqlite")]
        (InputFormat::Sqlite(subject), _) => {
            drop(file);
            return open_database(found, subject, partition);
        }
        (_, Some(member)) => {
            let cause =
                format_args!("::{member} can name only a SQLite table, or text in a zip file");
            return Err(malformed(file, cause));
        }
        (InputFormat::Parquet, None) => {
            let source = ParquetFile::open(file)?;
            let rows = source.rows;
            (Arc::new(source), Some(rows))
        }
        (InputFormat::Ipc, None) => {
            let source = IpcFile::open(file)?;
            let rows = source.count_rows()?;
            (Arc::new(source), rows)
        }
    };
    Ok(Some(Member { source, is_inferred, is_remote, rows, partition }))
}

#[cfg(feature = "sqlite")]
fn open_database(
    found: &Found,
    subject: &Option<Subject>,
    partition: Partition,
) -> Result<Option<Member>> {
    if let (Some(_), Some(member)) = (subject, &found.member) {
        let cause = format_args!("{}: ::{member} names a second table", shown(&found.path));
        return Err(Error::new(ErrorKind::Value, cause));
    }
    let subject = subject.clone().or(found.member.clone().map(Subject::Named));
    let source = Arc::new(SqliteTable::open(&found.path, subject)?);
    Ok(Some(Member { source, is_inferred: true, is_remote: false, rows: None, partition }))
}

/// Such a file is left to SQLite alone: to close any descriptor of it would drop the locks that this
/// process holds on it.
fn is_named_as_database(path: &Path) -> bool {
    Kind::of_name(&shown(path), None) == Some(Kind::Sqlite)
}

/// The tables within `path`, if it is a local database or zip file.
fn inner_names(path: &Path) -> Result<Option<Vec<String>>> {
    if !path.is_file() {
        return Ok(None);
    }
    let kind = match is_named_as_database(path) {
        true => Some(Kind::Sqlite),
        false => Kind::of(&InputFile::open(path)?, None),
    };
    match kind {
        #[cfg(feature = "sqlite")]
        Some(Kind::Sqlite) => sqlite::list(path).map(Some),
        Some(Kind::Zip) => zip_members(path).map(Some),
        _ => Ok(None),
    }
}
