//! Reading CSV, TSV and their kin.

mod index;
mod options;
mod sniff;
mod spelling;
mod split;
mod strays;

use std::sync::Arc;

use arrow_schema::{DataType, Schema};

pub use options::CsvOptions;

use super::RowSource;
use super::file::InputFile;
use super::text::{
    Column, Fault, Format, Grid, Input, Layout, Sample, Seen, TextSource, check_utf8,
};
use crate::io::input::malformed;
use crate::types::{Error, ErrorKind, Result, TypeName, canonical, field, position};
use sniff::Head;
use split::{Csv, Dialect};

/// How much text the layout and the types are inferred from. The later sizes are for long rows.
const SAMPLE_BYTES: [usize; 3] = [128 << 10, 1 << 20, 4 << 20];
/// How much of the end of a longer file is searched for a row of totals.
const TAIL_BYTES: usize = 16 << 10;

/// Opens a file, compressed or not, or a member of a zip.
pub(crate) fn open(
    file: InputFile,
    member: Option<&str>,
    options: &CsvOptions,
) -> Result<Arc<dyn RowSource>> {
    options.check()?;
    let input = Input::open(file, member, options.encoding.as_deref())?;
    for bytes in SAMPLE_BYTES {
        let mut sample = input.sample(bytes)?;
        let origin = sample.start as u64;
        let head = sniff::head(&sample, options).map_err(|it| input.locate(origin, it, &()))?;
        match head {
            Some(head) if head.has_rows || sample.is_whole || bytes == SAMPLE_BYTES[2] => {
                return Ok(Arc::new(source(input, &mut sample, head, options)?));
            }
            None if sample.is_whole => {
                return Err(malformed(&input.name, "it is empty: there is no header"));
            }
            _ => {}
        }
    }
    Err(malformed(&input.name, "no row ends in the first 4 MiB; a quote may be unclosed"))
}

fn source(
    input: Input,
    sample: &mut Sample,
    head: Head,
    options: &CsvOptions,
) -> Result<TextSource> {
    let (origin, start) = (sample.start as u64, (sample.start + head.start) as u64);
    let faulty = |fault: Fault| input.locate(start, fault, &());
    let (text, grid) =
        first_rows(&head.csv, &mut sample.text[head.start..], sample.is_whole).map_err(faulty)?;
    check_utf8(text).map_err(faulty)?;

    let mut columns = fixed_columns(&head.names, options).map_err(|error| {
        Error::new(ErrorKind::Value, format_args!("{}: {}", input.name, error.cause()))
    })?;
    let separator = head.csv.dialect.separator;
    let notation = spelling::notation(text, &grid, &columns, separator, options).map_err(faulty)?;
    for (column, cells) in columns.iter_mut().zip(&grid.columns) {
        column.seen = Seen::of_cells(text, cells, &notation);
    }
    if options.header.is_none() && options.names.is_none() {
        let (row, line) = (head.row as u64, Fault::new);
        strays::check_header(&columns, head.has_rows, &notation)
            .map_err(|it| input.locate(origin + row, line(0, it), &()))?;
        strays::check_words(text, &grid, &notation).map_err(faulty)?;
        if sample.is_whole {
            strays::check_totals(None, (text, &grid), &notation).map_err(faulty)?;
        } else {
            let mut tail = sniff::after_line(&input.tail(TAIL_BYTES)?).to_vec();
            // It may begin within quotes. If the fault is real, a scan meets it.
            if let Ok((tail, end)) = first_rows(&head.csv, &mut tail, true) {
                strays::check_totals(Some((text, &grid)), (tail, &end), &notation).map_err(
                    |it| malformed(format_args!("{}, at its end", input.name), it.cause),
                )?;
            }
        }
    }
    let (row_bytes, expansion) =
        (text.len().div_ceil(grid.rows.max(1)).max(columns.len()), sample.expansion);
    let layout =
        Layout { input, format: Box::new(head.csv), notation, start, row_bytes, expansion };
    Ok(TextSource::new(layout, columns, grid.spans_lines))
}

/// The text and the cells of as many rows as a sample takes.
fn first_rows<'a>(csv: &Csv, text: &'a mut [u8], is_last: bool) -> Result<(&'a [u8], Grid), Fault> {
    let all = Vec::from_iter(0..csv.columns);
    let mut grid = Grid { columns: vec![Vec::new(); all.len()], ..Grid::default() };
    let used = csv.splitter(&[], &all).split(text, is_last, SAMPLE_BYTES[0], &mut grid)?;
    Ok((&text[..used], grid))
}

/// The columns, with the types that the user gave.
fn fixed_columns(names: &[String], options: &CsvOptions) -> Result<Vec<Column>> {
    let fixed = |dtype: &DataType| match canonical(dtype) {
        dtype if arrow_cast::can_cast_types(&DataType::Utf8, &dtype) && !dtype.is_nested() => {
            Ok(dtype)
        }
        dtype => Err(Error::new(
            ErrorKind::Value,
            format!("text cannot be read as {}", TypeName(&dtype)),
        )),
    };
    let others = options.other_types.as_ref().map(fixed).transpose()?;
    let column =
        |name: &String| Column { name: name.clone(), seen: Seen::default(), fixed: others.clone() };
    let mut columns = Vec::from_iter(names.iter().map(column));
    let schema = Schema::new(Vec::from_iter(names.iter().map(|name| field(name, DataType::Null))));
    for (name, dtype) in &options.types {
        columns[position(&schema, name)?].fixed = Some(fixed(dtype)?);
    }
    Ok(columns)
}
