//! Writes tables: picks the format of an output from its name, and checks the options against it.
//!
//! Every writer keeps the order of rows, and its bytes depend on the parts, never on the threads.

mod cells;
mod cursor;
mod ipc;
mod output;
pub(super) mod parcels;
mod parquet;
mod pieces;
mod pool;
mod relay;
#[cfg(feature = "sqlite")]
mod sqlite;
mod text;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{Field, SchemaRef};

use self::parcels::Packer;
use self::relay::Sender;
use super::{RowSink, RowTarget, Sizes};
use crate::io::output::refusal;
use crate::io::remote::{is_url, shown};
use crate::io::split_dataset;
use crate::types::{Error, ErrorKind, Result, TypeName};

/// A format in which a table can be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Separated values: `.csv`, or with tabs `.tsv` and `.tab`.
    Csv,
    /// One JSON object a line: `.jsonl` or `.ndjson`.
    JsonLines,
    /// `.parquet` or `.pq`.
    Parquet,
    /// Arrow's IPC file format: `.arrow`, `.feather` or `.ipc`.
    Ipc,
    /// A table of a database: `.sqlite`, `.sqlite3` or `.db`, then `::` and the table's name.
    Sqlite,
}

/// How a saved table is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The default, except for Parquet and for text whose name ends in `.gz` or `.zst`.
    None,
    /// For Parquet, where it is the default.
    Snappy,
    /// For Parquet and Arrow IPC.
    Lz4,
    /// Zstandard, for all but SQLite.
    Zstd,
    /// For text and Parquet.
    Gzip,
}

const ZSTD_LEVEL: i32 = 3;
const GZIP_LEVEL: u32 = 5;

/// `None` leaves a choice to the format and the name.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableOptions {
    pub(crate) format: Option<TableFormat>,
    pub(crate) overwrite: bool,
    pub(crate) compression: Option<Compression>,
    pub(crate) partition_by: Vec<String>,
    pub(crate) separator: Option<char>,
    pub(crate) header: Option<bool>,
    pub(crate) defuse_formulas: bool,
}

/// An output whose options suit its format.
struct Target {
    /// The path as messages show it.
    name: String,
    path: PathBuf,
    /// What follows `::`.
    table: Option<String>,
    format: TableFormat,
    compression: Compression,
    options: TableOptions,
}

/// Describes an output. It writes nothing.
pub(crate) fn target(path: &Path, options: &TableOptions) -> Result<Arc<dyn RowTarget>> {
    Ok(Arc::new(describe(path, options)?))
}

/// Starts a file of text. Each batch has one column of `LargeBinary`, whose rows hold whole lines.
#[cfg(feature = "bags")]
pub(crate) fn begin_lines(path: &Path, overwrite: bool, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
    let options =
        TableOptions { format: Some(TableFormat::JsonLines), overwrite, ..Default::default() };
    let target = describe(path, &options)?;
    relay::begin(
        &target.path,
        || text::begin(&target, None, sizes),
        || text::sender(&target, None, sizes),
        sizes,
    )
}

fn describe(path: &Path, options: &TableOptions) -> Result<Target> {
    let (name, (path, table)) = (shown(path), split_dataset(path));
    let (extension, packing) = extensions(&path);
    if matches!(&*extension, "zip" | "bz2" | "xz" | "tar") {
        let cause = format!("a table is not written as .{extension}; text may end in .gz or .zst");
        return Err(refusal(ErrorKind::Value, name, cause));
    }
    let Some(format) = options.format.or(TableFormat::of_extension(&extension)) else {
        let cause = "the name of a table must end in .csv, .tsv, .jsonl, .parquet, .arrow or \
                     .sqlite::NAME";
        return Err(refusal(ErrorKind::Value, name, cause));
    };
    let usual =
        if format == TableFormat::Parquet { Compression::Snappy } else { Compression::None };
    let compression = options.compression.or(packing).unwrap_or(usual);
    let mut target = Target { name, path, table, format, compression, options: options.clone() };
    target.check(packing)?;
    if matches!(&*extension, "tsv" | "tab") {
        target.options.separator.get_or_insert('\t');
    }
    Ok(target)
}

impl TableFormat {
    /// The format that the name of an output stands for, if it is one for tables.
    #[cfg(feature = "cli")]
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        Self::of_extension(&extensions(&split_dataset(path).0).0)
    }

    fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "csv" | "tsv" | "tab" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "parquet" | "pq" => Some(Self::Parquet),
            "arrow" | "feather" | "ipc" => Some(Self::Ipc),
            "sqlite" | "sqlite3" | "db" => Some(Self::Sqlite),
            _ => None,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::JsonLines => "JSON Lines",
            Self::Parquet => "Parquet",
            Self::Ipc => "Arrow IPC",
            Self::Sqlite => "SQLite",
        }
    }

    fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::JsonLines)
    }

    fn offers(self, compression: Compression) -> bool {
        match compression {
            _ if self == Self::Parquet => true,
            Compression::None => true,
            Compression::Snappy => false,
            Compression::Lz4 => self == Self::Ipc,
            Compression::Zstd => self != Self::Sqlite,
            Compression::Gzip => self.is_text(),
        }
    }
}

/// The extension in lower case, and the compression that a further one names.
fn extensions(path: &Path) -> (String, Option<Compression>) {
    let name = shown(path).to_ascii_lowercase();
    let mut endings = name.trim_end_matches('/').rsplit('.').take(name.matches('.').count());
    let (extension, packing) = match endings.next() {
        Some("gz") => (endings.next(), Some(Compression::Gzip)),
        Some("zst") => (endings.next(), Some(Compression::Zstd)),
        last => (last, None),
    };
    (extension.unwrap_or_default().into(), packing)
}

impl Target {
    fn check(&self, packing: Option<Compression>) -> Result<()> {
        let Self { format, compression, ref options, .. } = *self;
        let (title, codec) = (format.title(), format!("{compression:?}").to_lowercase());
        let special = [
            (options.separator.is_some(), "a separator", TableFormat::Csv),
            (options.header.is_some(), "a header", TableFormat::Csv),
            (options.defuse_formulas, "defusing formulas", TableFormat::Csv),
            (!options.partition_by.is_empty(), "partitioning", TableFormat::Parquet),
            (self.table.is_some(), "a name after `::`", TableFormat::Sqlite),
        ];
        let misplaced = special.into_iter().find(|&(is_set, _, only)| is_set && only != format);
        let cause = if let Some((_, what, only)) = misplaced {
            format!("{what} is for {}, not {title}", only.title())
        } else if !format.is_text() && packing.is_some() {
            format!("{title} is not compressed as a whole; drop the last extension")
        } else if !format.is_text() && self.numbered().is_some() {
            format!("a `*` numbers the files of CSV and JSON Lines, not of {title}")
        } else if !format.offers(compression) {
            format!("{title} has no {codec} compression")
        } else if packing.is_some_and(|named| named != compression) {
            format!("the extension contradicts the compression {codec}")
        } else {
            return Ok(());
        };
        Err(self.refuse(cause))
    }

    /// What the names of many files have before and after their number.
    fn numbered(&self) -> Option<(&str, &str)> {
        let path = if is_url(&self.path) { Path::new(&self.name) } else { &self.path };
        path.file_name()?.to_str()?.split_once('*')
    }

    fn refuse(&self, cause: impl Display) -> Error {
        refusal(ErrorKind::Value, &self.name, cause)
    }

    fn refuse_type(&self, field: &Field) -> Error {
        let (title, kind) = (self.format.title(), TypeName(field.data_type()));
        let cause = format!("{title} cannot hold the column {:?} of type {kind}", field.name());
        refusal(ErrorKind::DType, &self.name, cause)
    }
}

impl RowTarget for Target {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn begin(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
        relay::begin(&self.path, || self.sink(schema, sizes), || self.sender(schema, sizes), sizes)
    }
}

impl Target {
    fn sender(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Box<dyn Sender>> {
        let piece_bytes = match self.format {
            TableFormat::Csv | TableFormat::JsonLines => {
                return text::sender(self, Some(schema), sizes);
            }
            TableFormat::Parquet => parquet::piece_bytes(sizes),
            TableFormat::Ipc | TableFormat::Sqlite => sizes.batch_bytes,
        };
        let parcel_bytes = sizes.share_bytes() / 4;
        Ok(Box::new(Packer { schema: schema.clone(), piece_bytes, parcel_bytes }))
    }

    fn sink(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
        if schema.fields().is_empty() {
            return Err(self.refuse("the table has no columns"));
        }
        match self.format {
            TableFormat::Csv | TableFormat::JsonLines => text::begin(self, Some(schema), sizes),
            TableFormat::Parquet => parquet::begin(self, schema, sizes),
            TableFormat::Ipc => ipc::begin(self, schema, sizes),
            #[cfg(feature = "sqlite")]
            TableFormat::Sqlite => sqlite::begin(self, schema, sizes),
            #[cfg(not(feature = "sqlite"))]
            TableFormat::Sqlite => Err(crate::io::input::compiled_out(&self.path, "sqlite")),
        }
    }
}

impl Sizes {
    /// The output that a task may gather before it must wait for its turn.
    fn share_bytes(self) -> usize {
        (self.task_bytes / 4).min(self.part_bytes * 4)
    }
}
