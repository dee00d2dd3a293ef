//! Reads a run of whole rows block by block, into batches or into a survey of their types.

use std::io::Read;
use std::sync::Arc;

use arrow_schema::DataType;

use super::column::Cells;
use super::dictionary::Dictionary;
use super::input::fill;
use super::source::{Knowledge, Lesson, Shared};
use super::{Cell, Fault, Grid, Seen, Splitter, check_utf8, parse_moment, shown};
use crate::io::rows::{Control, Emit, Sizes};
use crate::types::{Batch, ByteSize, Error, TypeName};

/// A block, its index and its columns stay in the L2 cache.
const BLOCK_BYTES: usize = 128 << 10;
/// With wide rows a block grows to hold this many, so that the cost of a batch is spread.
const BLOCK_ROWS: usize = 1 << 10;
/// The longest row at any memory limit. Offsets in a block have 32 bits.
const MAX_ROW_BYTES: usize = 256 << 20;
/// By how much the room for a row grows at each replan.
const ROW_GROWTH: usize = 8;
/// In smaller blocks, too few values repeat to pay for a dictionary.
const CODED_BLOCK_BYTES: usize = 32 << 10;
/// How many text columns get a dictionary.
const CODED_COLUMNS: usize = 32;

/// Why a part ends early.
pub(super) enum Stop {
    Failed(Error),
    /// A fault in the block at this offset.
    Faulty(u64, Fault),
    Learnt(Lesson),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What all the parts of a scan share.
pub(super) struct Scan {
    pub(super) source: Arc<Shared>,
    pub(super) known: Knowledge,
    names: Vec<String>,
    pub(super) wanted: Vec<usize>,
    /// What the wanted columns are parsed as. A survey has none.
    pub(super) types: Option<Vec<DataType>>,
    pub(super) block_bytes: usize,
    /// The longest row that this scan has room for, and that any under this limit may have.
    pub(super) row_bytes: usize,
    row_limit: usize,
    /// Which of the wanted columns get a dictionary.
    coded: Vec<usize>,
}

impl Scan {
    pub(super) fn new(
        source: Arc<Shared>,
        known: Knowledge,
        wanted: Vec<usize>,
        types: Option<Vec<DataType>>,
        sizes: Sizes,
    ) -> Self {
        let block_bytes =
            BLOCK_BYTES.max(source.layout.row_bytes * BLOCK_ROWS).min(sizes.batch_bytes);
        let row_limit = (sizes.task_bytes / 2).min(MAX_ROW_BYTES);
        let row_bytes = known.longest_row.min(row_limit).max(block_bytes);
        let names = known.columns.iter().map(|column| column.name.clone()).collect();
        let texts = types.iter().flatten().enumerate().filter(|it| *it.1 == DataType::Utf8);
        let most = if block_bytes < CODED_BLOCK_BYTES { 0 } else { CODED_COLUMNS };
        let coded = texts.map(|(at, _)| at).take(most).collect();
        Self { source, known, names, wanted, types, block_bytes, row_bytes, row_limit, coded }
    }

    /// What a [`Reader`] holds.
    pub(super) fn heap_bytes(&self) -> usize {
        /// An array and the buffers that it rounds up, or an entry in a table of names.
        const COLUMN_BYTES: usize = 512;
        // The text, its index at 4 bytes a separator, and the text's copy in a batch.
        let text = 6 * self.row_bytes;
        // A cell and a value take 8 bytes each.
        let cells = 16 * self.most_cells() + COLUMN_BYTES * self.names.len();
        text + cells + self.coded.len() * Dictionary::HEAP_BYTES
    }

    fn most_cells(&self) -> usize {
        self.block_bytes.div_ceil(2)
    }

    /// Asks for more room for the row at `offset`, if there is any.
    pub(super) fn long_row(&self, offset: u64) -> Stop {
        if self.row_bytes < self.row_limit {
            return Stop::Learnt(Lesson {
                longest_row: self.row_bytes * ROW_GROWTH,
                ..Lesson::default()
            });
        }
        let cause = format!(
            "the row has an unclosed quote, or is longer than the {} that this memory limit allows",
            ByteSize(self.row_bytes)
        );
        Stop::Faulty(offset, Fault::new(0, cause))
    }
}

/// The state of one part.
pub(super) struct Reader<'a> {
    scan: &'a Scan,
    control: &'a dyn Control,
    splitter: Box<dyn Splitter + 'a>,
    grid: Grid,
    dictionaries: Vec<Option<Dictionary>>,
    /// For each column of the grid, in a survey.
    seen: Vec<Seen>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(scan: &'a Scan, control: &'a dyn Control) -> Self {
        let splitter = scan.source.layout.format.splitter(&scan.names, &scan.wanted);
        let grid = Grid { columns: vec![Vec::new(); scan.wanted.len()], ..Grid::default() };
        let coded = (0..scan.wanted.len()).map(|at| scan.coded.contains(&at).then(Dictionary::new));
        Self { scan, control, splitter, grid, dictionaries: coded.collect(), seen: Vec::new() }
    }

    /// Reads `len` bytes of whole rows, which begin at `offset`.
    pub(super) fn read(
        &mut self,
        text: &mut dyn Read,
        mut offset: u64,
        len: u64,
        emit: Emit,
    ) -> Result<(), Stop> {
        let (scan, end) = (self.scan, offset + len);
        let (mut buffer, mut held) = (Vec::new(), 0..0);
        // It grows while it holds no whole row.
        let mut window = scan.block_bytes;
        while offset < end {
            self.control.check()?;
            let len = (end - offset).min(window as u64) as usize;
            if held.len() < len {
                buffer.copy_within(held.clone(), 0);
                buffer.reserve_exact(len.saturating_sub(buffer.len()));
                buffer.resize(len.max(buffer.len()), 0);
                let filled = fill(text, &mut buffer[held.len()..len]);
                held = 0..held.len()
                    + filled.map_err(|error| scan.source.layout.input.failed(error))?;
            }
            let is_last = offset + len as u64 == end;
            let used = self.block(&mut buffer[held.start..][..len], offset, is_last, emit)?;
            window = match used {
                0 if window == scan.row_bytes => return Err(scan.long_row(offset)),
                0 => (2 * window).min(scan.row_bytes),
                _ => scan.block_bytes,
            };
            held.start += used;
            offset += used as u64;
        }
        Ok(())
    }

    /// Takes the first rows of `text`, and gives their length.
    fn block(
        &mut self,
        text: &mut [u8],
        offset: u64,
        is_last: bool,
        emit: Emit,
    ) -> Result<usize, Stop> {
        let (scan, faulty) = (self.scan, |fault| Stop::Faulty(offset, fault));
        let used = self.splitter.split(text, is_last, scan.most_cells(), &mut self.grid);
        let text = &text[..used.map_err(faulty)?];
        check_utf8(text).map_err(faulty)?;
        match &scan.types {
            _ if self.grid.rows == 0 => {}
            None => self.survey(text),
            Some(_) if !self.grid.added.is_empty() => {
                self.survey(text);
                return Err(Stop::Learnt(self.lesson()));
            }
            Some(types) => {
                let (notation, mut columns) = (&scan.source.layout.notation, Vec::new());
                for (at, target) in types.iter().enumerate() {
                    let cells = &self.grid.columns[at];
                    let is_fixed = scan.known.columns[scan.wanted[at]].fixed.is_some();
                    let column = Cells { text, cells, notation, is_fixed };
                    match column.parse(target, &mut self.dictionaries[at]) {
                        Ok(array) => columns.push(array),
                        Err(row) => return Err(self.misfit(text, offset, at, cells[row], target)),
                    }
                }
                emit(Batch::new(columns, self.grid.rows))?;
            }
        }
        Ok(text.len())
    }

    fn survey(&mut self, text: &[u8]) {
        self.seen.resize(self.grid.columns.len(), Seen::default());
        for (seen, cells) in self.seen.iter_mut().zip(&self.grid.columns) {
            *seen = *seen | Seen::of_cells(text, cells, &self.scan.source.layout.notation);
        }
    }

    /// What the surveys so far have found.
    pub(super) fn lesson(&self) -> Lesson {
        let names = self.scan.wanted.iter().map(|&at| &self.scan.names[at]).chain(&self.grid.added);
        let columns = names.cloned().zip(self.seen.iter().copied()).collect();
        Lesson { columns, spans_lines: self.grid.spans_lines, ..Lesson::default() }
    }

    /// Widens the wanted column `at` for a value that is no `target`, if it may be widened.
    fn misfit(
        &mut self,
        text: &[u8],
        offset: u64,
        at: usize,
        cell: Cell,
        target: &DataType,
    ) -> Stop {
        self.survey(text);
        let (known, notation) = (&self.scan.known, &self.scan.source.layout.notation);
        let (column, value) = (&known.columns[self.scan.wanted[at]], cell.of(text));
        let may_widen = column.fixed.is_none() && !known.is_settled;
        let cause = if may_widen && (column.seen | self.seen[at]).data_type() != column.data_type()
        {
            return Stop::Learnt(self.lesson());
        } else if parse_moment(value.trim_ascii(), notation).is_some_and(|it| it.is_ambiguous) {
            "may have the day or the month first; give the option `day_first`".into()
        } else if may_widen {
            // The type came from another file, and would change this value.
            self.seen[at] = Seen::TEXT;
            return Stop::Learnt(self.lesson());
        } else {
            format!("is not of type {}", TypeName(target))
        };
        let cause = format!("in column {:?}, {} {cause}", column.name, shown(value));
        Stop::Faulty(offset, Fault::new(cell.start as usize, cause))
    }
}
