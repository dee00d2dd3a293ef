//! What a format of text gives: where its rows end, and where the values of some columns lie.

use std::ops::Range;

/// The most columns that a file may have.
pub(crate) const MAX_COLUMNS: usize = 1 << 16;
/// How much of a value a message shows.
const SHOWN_CHARS: usize = 60;

/// Where a value lies in a block of text, without its quotes and escapes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Cell {
    #[inline(always)]
    pub(crate) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, len: (range.end - range.start) as u32 }
    }

    #[inline(always)]
    pub(crate) fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }

    pub(crate) fn is_quoted(self, text: &[u8], quote: Option<u8>) -> bool {
        self.start > 0 && Some(text[self.start as usize - 1]) == quote
    }

    /// In a column of text.
    #[inline(always)]
    pub(crate) fn is_null(self, text: &[u8], quote: Option<u8>) -> bool {
        self.len == 0 && !self.is_quoted(text, quote)
    }
}

/// The cells of some rows.
#[derive(Default)]
pub(crate) struct Grid {
    pub(crate) rows: usize,
    /// Those asked for, then those of `added`, which lack the rows before they were met.
    pub(crate) columns: Vec<Vec<Cell>>,
    /// Columns that the splitter was not told of, in the order in which it met them.
    pub(crate) added: Vec<String>,
    /// Whether a value held a line break.
    pub(crate) spans_lines: bool,
}

/// What is wrong at some offset in a block.
pub(crate) struct Fault {
    pub(crate) at: usize,
    pub(crate) cause: String,
    /// Whether the block merely ends within a value.
    pub(crate) is_unclosed: bool,
    /// Whether the text is not UTF-8 there.
    pub(crate) is_bad_byte: bool,
}

impl Fault {
    #[cold]
    pub(crate) fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into(), is_unclosed: false, is_bad_byte: false }
    }
}

/// Any text that a format is given begins with a row. Lines end in LF, CR or both.
pub(crate) trait Format: Send + Sync {
    /// How many bytes of `text`, after which more follows, hold only whole rows.
    fn whole_rows(&self, text: &[u8]) -> usize {
        whole_lines(text)
    }

    /// Whether a row may bring a column that earlier ones lack.
    fn may_gain_columns(&self) -> bool {
        false
    }

    /// Finds the cells of the columns at `wanted`, among those that are known.
    fn splitter<'a>(&'a self, names: &[String], wanted: &'a [usize]) -> Box<dyn Splitter + 'a>;
}

pub(crate) trait Splitter {
    /// Fills `grid` from the first whole rows of `text`, and gives their length. It stops after
    /// about `most_cells`, and rewrites escaped values in place.
    fn split(
        &mut self,
        text: &mut [u8],
        is_last: bool,
        most_cells: usize,
        grid: &mut Grid,
    ) -> Result<usize, Fault>;
}

/// The length of the whole lines. A CR at the very end may be half of a line end.
pub(crate) fn whole_lines(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map_or(0, |at| at + 1)
}

pub(crate) fn check_utf8(text: &[u8]) -> Result<(), Fault> {
    if simdutf8::basic::from_utf8(text).is_ok() {
        return Ok(());
    }
    let at = str::from_utf8(text).err().map_or(0, |error| error.valid_up_to());
    let cause = format!(
        "the byte 0x{:02X} is not UTF-8; for CSV, give the option `encoding`, such as \"latin1\"",
        text[at]
    );
    Err(Fault { is_bad_byte: true, ..Fault::new(at, cause) })
}

/// A value as a message shows it.
pub(crate) fn shown(value: &[u8]) -> String {
    let value = String::from_utf8_lossy(value);
    match value.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{:?}...", &value[..end]),
        None => format!("{value:?}"),
    }
}
