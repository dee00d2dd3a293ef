//! Reads one part of a row group.
//!
//! Parts begin where a page of the largest column does, so that its pages are decompressed once. The
//! parts of a group share the list of its pages and its dictionaries.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use parquet::basic::Type;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::page_index::offset_index::PageLocation;

use super::flat::{Dictionary, Flat, Kind};
use super::footer::Footer;
use super::general::{Field, General, check_int96};
use super::pages::{Pages, Scratch, locate};
use super::scan::{Scan, decoded_bytes};
use crate::io::rows::conform::{conform, guarded};
use crate::io::rows::file::Reads;
use crate::io::rows::portions::Portion;
use crate::io::rows::sharing::Lazy;
use crate::io::rows::{Control, Emit};
use crate::types::{Batch, Result};

/// The crate decodes a fixed number of rows at a time, so where their sizes vary it is kept low.
const MAX_UNEVEN_ROWS: usize = 1024;
/// The same where the footer does not say how much text a dictionary stands for.
const MAX_UNSIZED_ROWS: usize = 128;

/// The data pages of each wanted field, and in it of each leaf.
type Located = Vec<Vec<Vec<PageLocation>>>;

pub(super) struct Shared {
    pages: Lazy<Arc<Located>>,
    dictionaries: Vec<Lazy<Dictionary>>,
}

impl Shared {
    pub(super) fn new(fields: usize) -> Self {
        Self {
            pages: Lazy::default(),
            dictionaries: (0..fields).map(|_| Lazy::default()).collect(),
        }
    }
}

pub(super) struct GroupReader<'a> {
    pub(super) scan: &'a Scan,
    pub(super) footer: &'a Footer,
    pub(super) group: &'a RowGroupMetaData,
    pub(super) shared: &'a Shared,
}

/// The rows that one task reads, and how.
struct Part {
    rows: Range<usize>,
    batch_rows: usize,
    reads: Arc<Reads>,
    /// `None` if the group is not cut.
    pages: Option<Arc<Located>>,
}

enum Column<'a> {
    /// With the bytes of text that it may put in a batch.
    Flat(Box<Flat<'a>>, usize),
    General(General),
}

impl<'a> GroupReader<'a> {
    /// Reads its portion of the first `rows` rows.
    pub(super) fn read(
        &self,
        portion: &Portion,
        rows: usize,
        scratch: &mut Scratch,
        control: &dyn Control,
        emit: Emit,
    ) -> Result<()> {
        let (file, wanted) = (&self.scan.source.file, &self.scan.wanted);
        let part = self.part(portion, rows)?;
        let mut left = part.rows.len();
        let mut columns = Vec::with_capacity(wanted.len());
        for (at, wanted) in wanted.iter().enumerate().filter(|_| left > 0) {
            columns
                .push(guarded(file, Some(wanted.field.name()), || self.open(at, &part, scratch))?);
        }
        while left > 0 {
            control.check()?;
            let mut rows = left.min(part.batch_rows);
            for (column, wanted) in columns.iter_mut().zip(wanted) {
                rows =
                    guarded(file, Some(wanted.field.name()), || column.available(rows, scratch))?;
            }
            let taken = columns.iter_mut().zip(wanted).map(|(column, wanted)| {
                let field = &wanted.field;
                guarded(file, Some(field.name()), || conform(column.take(rows)?, field.data_type()))
            });
            let batch = Batch::new(taken.collect::<Result<_>>()?, rows);
            part.reads.report(control);
            emit(batch)?;
            left -= rows;
        }
        part.reads.report(control);
        for column in columns.into_iter().rev() {
            if let Column::Flat(flat, _) = column {
                scratch.pages.push(flat.page);
            }
        }
        Ok(())
    }

    fn part(&self, portion: &Portion, rows: usize) -> Result<Part> {
        let (scan, file) = (self.scan, &self.scan.source.file);
        let batch_rows = (scan.sizes.batch_bytes / scan.row_bytes(self.group)).clamp(1, rows);
        let all_rows = self.group.num_rows() as usize;
        if portion.parts == 1 || scan.wanted.is_empty() {
            let is_whole = rows == all_rows || file.len() <= scan.window_bytes() as u64;
            let ranges = if is_whole { scan.prefetch(self.group) } else { Vec::new() };
            let reads = Reads::fetching(file, &ranges)?;
            return Ok(Part { rows: portion.share(rows), batch_rows, reads, pages: None });
        }
        let reads = Reads::new(file);
        let pages = self.shared.pages.get(file.is_remote(), || {
            let fields = scan.wanted.iter().map(|wanted| {
                let chunks = self.group.columns()[wanted.leaves.clone()].iter();
                let leaves = chunks.map(|chunk| locate(chunk, all_rows, &reads));
                guarded(file, Some(wanted.field.name()), || leaves.collect())
            });
            fields.collect::<Result<Located>>().map(Arc::new)
        })?;
        let chunks = scan.chunks(self.group).zip(pages.iter().flatten());
        let guide = chunks.max_by_key(|(chunk, _)| chunk.uncompressed_size());
        let guide = guide.map_or(&[][..], |(_, pages)| pages);
        let nearest_start = |row: usize| {
            let after = page_of(guide, row) + 1;
            let start =
                |at: usize| guide.get(at).map_or(rows, |it| rows.min(it.first_row_index as usize));
            if row - start(after - 1) < start(after) - row {
                start(after - 1)
            } else {
                start(after)
            }
        };
        let even = portion.share(rows);
        let rows = nearest_start(even.start)..nearest_start(even.end);
        Ok(Part { rows, batch_rows, reads, pages: Some(pages) })
    }

    /// A reader of the wanted field at `at`, which stands at the part's first row.
    fn open(&self, at: usize, part: &Part, scratch: &mut Scratch) -> Result<Column<'a>> {
        let (scan, wanted) = (self.scan, &self.scan.wanted[at]);
        let (columns, is_remote) = (&scan.source.columns, scan.source.file.is_remote());
        let located = |leaf: usize| Some(&part.pages.as_ref()?[at][leaf - wanted.leaves.start]);
        let all_pages = |leaf: usize| {
            let chunk = self.group.column(leaf);
            Pages::new(chunk, &part.reads, scan.window_bytes(), scan.page_limit_bytes())
        };
        let pages = |leaf: usize| {
            let mut pages = all_pages(leaf);
            let next = located(leaf).and_then(|it| it.get(page_of(it, part.rows.end - 1) + 1));
            pages.window.end = pages.window.end.min(next.map_or(u64::MAX, |it| it.offset as u64));
            pages
        };
        let chunks = &self.group.columns()[wanted.leaves.clone()];
        if let [chunk] = chunks
            && let Some(kind) = Kind::of(chunk, columns.stored[wanted.root].data_type())
        {
            let (leaf, data_type) =
                (wanted.leaves.start, columns.schema.field(wanted.root).data_type());
            let mut flat =
                Flat::new(pages(leaf), kind, data_type, scratch.pages.pop().unwrap_or_default());
            let (end, mut skipped) = (flat.pages.window.end, part.rows.start);
            flat.dictionary = self.shared.dictionaries[at].get(is_remote, || {
                let first = located(leaf).map(|pages| pages[0].offset as u64);
                if first == Some(flat.pages.at) {
                    return Ok(Dictionary::Absent);
                }
                flat.pages.window.end = end.min(first.unwrap_or(end));
                flat.read_dictionary(scratch)
            })?;
            flat.pages.window.end = end;
            if let Some(page) = located(leaf).map(|it| &it[page_of(it, part.rows.start)]) {
                flat.pages.at = page.offset as u64;
                skipped -= page.first_row_index as usize;
            }
            flat.skip(skipped, scratch)?;
            let mean_bytes = decoded_bytes(chunk).div_ceil(self.group.num_rows() as usize);
            let even_bytes = scan.sizes.batch_bytes / scan.wanted.len();
            let text_bytes = mean_bytes.saturating_mul(2 * part.batch_rows).max(even_bytes);
            return Ok(Column::Flat(Box::new(flat), text_bytes));
        }
        let mut batch_rows = part.batch_rows;
        for (leaf, chunk) in wanted.leaves.clone().zip(chunks) {
            if chunk.column_type() == Type::INT96 && part.rows.start == 0 {
                check_int96(all_pages(leaf), self.footer.int96_unit(), scratch)?;
            }
            let is_text = chunk.column_type() == Type::BYTE_ARRAY;
            let may_expand = chunk.dictionary_page_offset().is_some();
            if is_text && may_expand && chunk.unencoded_byte_array_data_bytes().is_none() {
                batch_rows = batch_rows.min(MAX_UNSIZED_ROWS);
            } else if is_text || chunk.column_descr().max_rep_level() > 0 {
                batch_rows = batch_rows.min(MAX_UNEVEN_ROWS);
            }
        }
        let open = |leaf: usize| (pages(leaf).window, located(leaf).cloned());
        let field = Field {
            metadata: &self.footer.metadata,
            group: self.group,
            root: wanted.root,
            open: &open,
        };
        General::new(&field, &columns.stored, part.rows.clone(), batch_rows).map(Column::General)
    }
}

impl Column<'_> {
    fn available(&mut self, rows: usize, scratch: &mut Scratch) -> Result<usize> {
        match self {
            Self::Flat(flat, text_bytes) => flat.available(rows, *text_bytes, scratch),
            Self::General(general) => general.available(rows),
        }
    }

    fn take(&mut self, rows: usize) -> Result<ArrayRef> {
        match self {
            Self::Flat(flat, _) => flat.take(rows),
            Self::General(general) => general.take(rows),
        }
    }
}

/// Which of `pages` holds `row`.
fn page_of(pages: &[PageLocation], row: usize) -> usize {
    pages.partition_point(|page| page.first_row_index as usize <= row).saturating_sub(1)
}
