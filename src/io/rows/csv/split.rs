//! From the ends of fields to cells, checking that every row has as many fields as the first.

use std::ops::Range;

use super::index::index;
use crate::io::rows::text::{Cell, Fault, Format, Grid, Splitter, shown, whole_lines};
use crate::types::simd::Isa;

/// The characters that shape a file. They are ASCII, distinct, and neither NUL nor line ends.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) quote: Option<u8>,
    pub(super) comment: Option<u8>,
    /// Whether spaces before a field are no part of it.
    pub(super) is_padded: bool,
}

/// A row, as its offset and the ends of its fields.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) start: usize,
    pub(super) ends: &'a [u32],
}

impl Row<'_> {
    pub(super) fn field(&self, at: usize) -> Range<usize> {
        at.checked_sub(1).map_or(self.start, |at| self.ends[at] as usize + 1)
            ..self.ends[at] as usize
    }

    /// The offset of its line end.
    pub(super) fn end(&self) -> usize {
        self.field(self.ends.len() - 1).end
    }

    pub(super) fn is_blank(&self, text: &[u8]) -> bool {
        self.ends.len() == 1 && text[self.field(0)].trim_ascii().is_empty()
    }
}

impl Dialect {
    #[inline(always)]
    pub(super) fn is_mark(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    /// The whole rows of an index, but for comments.
    pub(super) fn rows<'a>(self, text: &[u8], ends: &'a [u32]) -> impl Iterator<Item = Row<'a>> {
        let is_line_end = move |&end: &u32| text.get(end as usize) != Some(&self.separator);
        let whole = ends.iter().rposition(is_line_end).map_or(0, |last| last + 1);
        let rows = ends[..whole].split_inclusive(is_line_end).scan(0, |start, ends| {
            let row = Row { start: *start, ends };
            *start = row.end() + 1;
            Some(row)
        });
        rows.filter(move |row| {
            self.comment.is_none_or(|it| text[row.field(0)].trim_ascii_start().first() != Some(&it))
        })
    }

    /// A field without the comment that may end it.
    pub(super) fn uncommented(&self, text: &[u8], field: Range<usize>) -> Range<usize> {
        let Some(comment) = self.comment else { return field };
        let value = &text[field.clone()];
        let first = value.iter().find(|&&byte| !(self.is_padded && byte == b' '));
        let (quote, mut is_inside) = (self.quote.filter(|it| first == Some(it)), false);
        let len = value.iter().position(|&byte| {
            is_inside ^= Some(byte) == quote;
            !is_inside && byte == comment
        });
        field.start..len.map_or(field.end, |len| field.start + len)
    }

    pub(super) fn is_empty(&self, text: &[u8], field: Range<usize>) -> bool {
        matches!(text[self.uncommented(text, field)].trim_ascii(), b"" | b"\"\"")
    }

    /// The value of a field. If it has pairs of quotes, it is rewritten in place.
    #[inline(always)]
    pub(super) fn cell(&self, text: &mut [u8], Range { mut start, mut end }: Range<usize>) -> Cell {
        end -= usize::from(end > start && text[end - 1] == b'\r');
        while self.is_padded && start < end && text[start] == b' ' {
            start += 1;
        }
        match self.quote {
            Some(quote) if start < end && text[start] == quote => {
                let closing = text[start + 1..end].iter().rposition(|&byte| byte == quote);
                let value = &mut text[start + 1..][..closing.unwrap_or(0)];
                let len = if value.contains(&quote) { unpair(value, quote) } else { value.len() };
                Cell::new(start + 1..start + 1 + len)
            }
            _ => Cell::new(start..end),
        }
    }
}

/// Makes each pair of quotes one, and gives the new length. Spaces keep the rest valid UTF-8.
fn unpair(value: &mut [u8], quote: u8) -> usize {
    let (mut from, mut len) = (0, 0);
    while let Some(&byte) = value.get(from) {
        value[len] = byte;
        (from, len) = (from + 1 + usize::from(byte == quote), len + 1);
    }
    value[len..].fill(b' ');
    len
}

pub(super) struct Csv {
    pub(super) dialect: Dialect,
    pub(super) columns: usize,
    /// Whether rows end in a separator.
    pub(super) has_trailing: bool,
    pub(super) null_values: Vec<String>,
    pub(super) isa: Isa,
}

impl Format for Csv {
    fn whole_rows(&self, text: &[u8]) -> usize {
        if self.dialect.quote.is_none_or(|quote| memchr::memchr(quote, text).is_none()) {
            return whole_lines(text);
        }
        let found = index(self.isa, &self.dialect, text, false, None);
        // Whoever parses these rows meets the same fault.
        if found.fault.is_some() { text.len() } else { found.whole }
    }

    fn splitter<'a>(&'a self, _: &[String], wanted: &'a [usize]) -> Box<dyn Splitter + 'a> {
        Box::new(CsvSplitter { csv: self, wanted, ends: Vec::new() })
    }
}

struct CsvSplitter<'a> {
    csv: &'a Csv,
    wanted: &'a [usize],
    ends: Vec<u32>,
}

impl Splitter for CsvSplitter<'_> {
    fn split(
        &mut self,
        text: &mut [u8],
        is_last: bool,
        most_cells: usize,
        grid: &mut Grid,
    ) -> Result<usize, Fault> {
        let Csv { dialect, columns, has_trailing, isa, .. } = *self.csv;
        let found = index(isa, &dialect, text, is_last, Some(&mut self.ends));
        grid.spans_lines |= found.spans_lines;
        let most_rows = most_cells.div_ceil(self.wanted.len().max(1));
        let width = columns + usize::from(has_trailing);
        let (rows, next) = if self.is_regular(text, found.rows, width) {
            let rows = found.rows.min(most_rows);
            let ends = &self.ends[..rows * width];
            for (&at, cells) in self.wanted.iter().zip(&mut grid.columns) {
                gather(ends, width, at, cells);
                if found.has_odd_quotes || dialect.is_padded {
                    for cell in cells {
                        *cell = dialect
                            .cell(text, cell.start as usize..(cell.start + cell.len) as usize);
                    }
                    continue;
                }
                if at + 1 == width {
                    cells
                        .iter_mut()
                        .for_each(|it| it.len -= u32::from(it.of(text).ends_with(b"\r")));
                }
                if found.has_quotes {
                    for cell in cells {
                        let quotes = u32::from(cell.of(text).first().copied() == dialect.quote);
                        *cell = Cell { start: cell.start + quotes, len: cell.len - 2 * quotes };
                    }
                }
            }
            (rows, ends.last().map_or(0, |&end| end as usize + 1))
        } else {
            self.row_by_row(text, most_rows, grid)?
        };
        if let Some(fault) = found.fault {
            return Err(fault);
        }
        for value in &self.csv.null_values {
            let (cells, is_null) = (grid.columns.iter_mut().flatten(), spells(value));
            cells.filter(|it| is_null(it.of(text))).for_each(|it| *it = Cell::default());
        }
        grid.rows = rows;
        Ok(if rows < most_rows { found.whole } else { next.min(found.whole) })
    }
}

impl CsvSplitter<'_> {
    /// Whether each of the `rows` has `width` fields. It has, if every such field ends a line.
    fn is_regular(&self, text: &[u8], rows: usize, width: usize) -> bool {
        let Csv { dialect, has_trailing, .. } = *self.csv;
        let Some(ends) = self.ends.get(..rows * width) else { return false };
        let ends_line = |row: &[u32]| text.get(row[width - 1] as usize) != Some(&dialect.separator);
        let ends_empty = |row: &[u32]| {
            matches!(text[row[width - 2] as usize + 1..row[width - 1] as usize], [] | [b'\r'])
        };
        dialect.comment.is_none()
            && ends.chunks_exact(width).all(ends_line)
            && (!has_trailing || ends.chunks_exact(width).all(ends_empty))
    }

    /// Gives the count of rows, and the offset after the last.
    fn row_by_row(
        &self,
        text: &mut [u8],
        most_rows: usize,
        grid: &mut Grid,
    ) -> Result<(usize, usize), Fault> {
        let Csv { dialect, columns, has_trailing, .. } = *self.csv;
        grid.columns.iter_mut().for_each(Vec::clear);
        let (mut rows, mut next) = (0, 0);
        // With one column, a blank line is a null.
        let filled =
            dialect.rows(text, &self.ends).filter(|row| columns == 1 || !row.is_blank(text));
        for row in filled.take(most_rows) {
            let (fields, line) = (row.ends.len(), text[row.start..row.end()].trim_ascii_end());
            let is_trailing = has_trailing && fields == columns + 1;
            if is_trailing && !dialect.is_empty(text, row.field(columns)) {
                let cause = "the row has a value after the separator that ends earlier rows; \
                             give the option `names`, with a name for it";
                return Err(Fault::new(row.start, cause));
            } else if !is_trailing && fields != columns {
                let cause =
                    format!("expected {columns} fields but found {fields}, in {}", shown(line));
                return Err(Fault::new(row.start, cause));
            }
            for (&at, cells) in self.wanted.iter().zip(&mut grid.columns) {
                cells.push(Cell::new(dialect.uncommented(text, row.field(at))));
            }
            (rows, next) = (rows + 1, row.end() + 1);
        }
        for cell in grid.columns.iter_mut().flatten() {
            *cell = dialect.cell(text, cell.start as usize..(cell.start + cell.len) as usize);
        }
        Ok((rows, next))
    }
}

/// Whether a cell is `value`. A number may have spaces around it, or be another spelling of a float.
fn spells(value: &str) -> impl Fn(&[u8]) -> bool {
    let (value, number) = (value.as_bytes(), fast_float2::parse::<f64, _>(value).ok());
    let is_float = |text: &[u8]| text.iter().any(|byte| b".eE".contains(byte));
    move |cell| match (number, cell.trim_ascii()) {
        (None, _) => cell == value,
        (_, cell) if cell == value => true,
        (_, cell) => (is_float(value) || is_float(cell)) && fast_float2::parse(cell).ok() == number,
    }
}

/// The fields `at` of rows that all have `width`.
fn gather(ends: &[u32], width: usize, at: usize, cells: &mut Vec<Cell>) {
    cells.clear();
    cells.reserve_exact(ends.len() / width);
    let between = |before: u32, end: u32| Cell { start: before + 1, len: end - before - 1 };
    if at > 0 {
        cells.extend(ends.chunks_exact(width).map(|row| between(row[at - 1], row[at])));
    } else if let [first, rest @ ..] = ends {
        cells.push(Cell { start: 0, len: *first });
        let before =
            |number: usize, row: &[u32]| width.checked_sub(2).map_or(ends[number], |at| row[at]);
        let rows = rest.chunks_exact(width).enumerate();
        cells.extend(rows.map(|(number, row)| between(before(number, row), row[width - 1])));
    }
}
