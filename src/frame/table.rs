//! A computed table, and how it prints.

use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, SchemaRef};

use crate::kernel::rows::interval::spelled;
use crate::kernel::rows::layout::elements;
use crate::types::{DType, Element, Error, ErrorKind, Result, TypeName, converted, position};

/// A longer or wider table prints its two ends, and a longer value its start.
pub(crate) const SHOWN_ROWS: usize = 60;
const END_ROWS: usize = 5;
const SHOWN_COLUMNS: usize = 20;
const SHOWN_CHARACTERS: usize = 50;

/// A table in memory: Arrow record batches that share a schema.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("log.csv");
/// std::fs::write(&path, "page,size\nhome,10\nhelp,\n").unwrap();
/// let log = LazyFrame::read_csv(&path)?;
///
/// let table: Table = log.compute()?;
/// assert_eq!(table.values::<i64>("size")?, [Some(10), None]);
/// assert_eq!(table.texts("page")?[1].as_deref(), Some("help"));
/// assert_eq!(table.into_batches().iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    pub(super) schema: SchemaRef,
    pub(super) batches: Vec<RecordBatch>,
}

impl Table {
    /// The names and types of the columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The rows in order. A table with no rows has no batch.
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// The same as [`batches`](Self::batches), owned.
    pub fn into_batches(self) -> Vec<RecordBatch> {
        self.batches
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// One column, copied into one Arrow array.
    pub fn column(&self, name: &str) -> Result<ArrayRef> {
        let at = position(&self.schema, name)?;
        match &Vec::from_iter(self.batches.iter().map(|batch| batch.column(at).as_ref()))[..] {
            [] => Ok(new_empty_array(self.schema.field(at).data_type())),
            pieces => Ok(arrow_select::concat::concat(pieces)?),
        }
    }

    /// The values of a column of numbers or booleans, in a type that holds them all.
    pub fn values<T: Element>(&self, name: &str) -> Result<Vec<Option<T>>> {
        let column = self.column(name)?;
        let fits = |own: &DataType| {
            own.is_null() || DType::of_column(own).is_some_and(|it| T::DTYPE.holds(it))
        };
        if !fits(column.data_type()) {
            let cause =
                format!("column {name:?} is {}, not {}", TypeName(column.data_type()), T::DTYPE);
            return Err(Error::new(ErrorKind::DType, cause));
        }
        // A bool has the bits of a byte that is 0 or 1.
        let stored = if T::DTYPE == DType::Bool { DType::U8 } else { T::DTYPE };
        let data = converted(&column, &stored.into())?.to_data();
        let first = data.buffers()[0].as_ptr().cast::<T>().wrapping_add(data.offset());
        // SAFETY: the buffer has `len` aligned elements from `first`, and those that are not null are valid `T`.
        Ok((0..data.len())
            .map(|row| data.is_valid(row).then(|| unsafe { *first.add(row) }))
            .collect())
    }

    /// The values of any column as text.
    pub fn texts(&self, name: &str) -> Result<Vec<Option<String>>> {
        let column = self.column(name)?;
        (0..column.len()).map(|row| text(&column, row)).collect()
    }

    fn cell(&self, column: usize, mut row: usize) -> String {
        for batch in &self.batches {
            if row < batch.num_rows() {
                let text =
                    text(batch.column(column), row).unwrap_or_else(|error| Some(error.to_string()));
                return text.map_or_else(|| "null".into(), |text| shortened(&text));
            }
            row -= batch.num_rows();
        }
        String::new()
    }

    /// The name, type and cells of each column that is shown, and whether it holds numbers.
    pub(super) fn shown_columns(&self, is_open: bool) -> Vec<(Vec<String>, bool)> {
        let height = self.height();
        let rows = match is_open {
            true => (0..2 * END_ROWS).map(Some).chain([None]).collect(),
            false => ends(height, height > SHOWN_ROWS, END_ROWS),
        };
        let width = self.schema.fields().len();
        let columns =
            ends(width, width > SHOWN_COLUMNS, SHOWN_COLUMNS / 2).into_iter().map(|column| {
                let Some(column) = column else {
                    return (vec!["...".into(); rows.len() + 2], false);
                };
                let field = self.schema.field(column);
                let cells = rows
                    .iter()
                    .map(|row| row.map_or_else(|| "...".into(), |row| self.cell(column, row)));
                let head =
                    [shortened(field.name()), shortened(&TypeName(field.data_type()).to_string())];
                (head.into_iter().chain(cells).collect(), field.data_type().is_numeric())
            });
        columns.collect()
    }

    /// As it prints. If it `is_start` of a table whose height is not known, a long one has no end.
    pub(crate) fn show(&self, is_start: bool, f: &mut dyn fmt::Write) -> fmt::Result {
        let (height, width) = (self.height(), self.schema.fields().len());
        let is_open = is_start && height > SHOWN_ROWS;
        let columns = self.shown_columns(is_open);
        let widths = Vec::from_iter(
            columns
                .iter()
                .map(|(cells, _)| cells.iter().map(|it| it.chars().count()).max().unwrap_or(0)),
        );
        for line in 0..columns.first().map_or(0, |column| column.0.len()) {
            let cells =
                columns.iter().zip(&widths).map(|((cells, is_number), &width)| match is_number {
                    true => format!("{:>width$}", cells[line]),
                    false => format!("{:<width$}", cells[line]),
                });
            writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        let plural = |count| if count == 1 { "" } else { "s" };
        let height = if is_open { format!("over {SHOWN_ROWS}") } else { height.to_string() };
        write!(f, "[{height} row{} x {width} column{}]", plural(self.height()), plural(width))
    }
}

fn text(column: &ArrayRef, row: usize) -> Result<Option<String>> {
    if column.data_type().is_null() || column.is_null(row) {
        return Ok(None);
    }
    if let Some(texts) = column.as_string_opt::<i32>() {
        return Ok(Some(texts.value(row).into()));
    }
    if let &DataType::Duration(unit) = column.data_type() {
        return Ok(Some(spelled(elements::<i64>(column)[row], unit)));
    }
    let options =
        FormatOptions::new().with_null("null").with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));
    Ok(Some(ArrayFormatter::try_new(column, &options)?.value(row).try_to_string()?))
}

/// One line that cannot steer a terminal.
fn shortened(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    let shown: String = text.chars().take(SHOWN_CHARACTERS).map(escape).collect();
    if text.chars().nth(SHOWN_CHARACTERS).is_some() { shown + "..." } else { shown }
}

/// The positions to show, with `None` for a gap.
fn ends(len: usize, is_cut: bool, end: usize) -> Vec<Option<usize>> {
    if !is_cut || len < 2 * end {
        return (0..len).map(Some).collect();
    }
    (0..end).map(Some).chain([None]).chain((len - end..len).map(Some)).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.show(false, f)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
