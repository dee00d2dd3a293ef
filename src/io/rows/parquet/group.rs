//! Reads one part of a row group.
//!
//! Where they can, parts begin where a page of the largest column does. The parts of a group share the
//! list of its pages and its dictionaries.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use parquet::basic::Type;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::page_index::offset_index::PageLocation;

use super::columns::{Columns, Decoder};
use super::flat::{Dictionary, Flat, Opening};
use super::footer::Footer;
use super::general::{Field, General, check_int96};
use super::lots::Lot;
use super::pages::{Pages, Scratch, locate};
use super::reel::{Reel, SharedPages, Sharing};
use super::scan::{Scan, decoded_bytes};
use crate::io::rows::conform::guarded;
use crate::io::rows::file::Reads;
use crate::io::rows::portions::Portion;
use crate::io::rows::sharing::Lazy;
use crate::io::rows::{Control, Emit};
use crate::types::Result;

/// The crate decodes a fixed number of rows at a time, so where their sizes vary it is kept low.
const MAX_UNEVEN_ROWS: usize = 1024;
/// The same where the footer does not say how much text a dictionary stands for.
const MAX_UNSIZED_ROWS: usize = 128;

/// How a group is cut.
struct Cuts {
    /// The data pages of each wanted field, and in it of each leaf.
    pages: Vec<Vec<Vec<PageLocation>>>,
    /// The first row of each part, and then the end.
    bounds: Vec<usize>,
    /// The first row of each part that has any.
    starts: Vec<usize>,
}

pub(super) struct Shared {
    cuts: Lazy<Arc<Cuts>>,
    fields: Vec<(Lazy<Dictionary>, SharedPages)>,
}

impl Shared {
    pub(super) fn new(fields: usize) -> Self {
        Self { cuts: Lazy::default(), fields: (0..fields).map(|_| Default::default()).collect() }
    }
}

pub(super) struct GroupReader<'a> {
    pub(super) scan: &'a Scan,
    pub(super) footer: &'a Footer,
    pub(super) group: &'a RowGroupMetaData,
    pub(super) shared: &'a Shared,
    /// For each wanted field.
    pub(super) spares: &'a [Mutex<Vec<Lot>>],
}

/// The rows that one task reads, and how.
struct Part {
    rows: Range<usize>,
    batch_rows: usize,
    reads: Arc<Reads>,
    /// `None` if the group is not cut.
    cuts: Option<Arc<Cuts>>,
}

impl GroupReader<'_> {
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
        if left > 0 {
            scratch.pages.resize_with(wanted.len(), Lot::default);
            let decoders = wanted.iter().enumerate().map(|(at, wanted)| {
                guarded(file, Some(wanted.field.name()), || self.open(at, &part, scratch))
            });
            let mut columns = Columns::new(file, wanted, decoders.collect::<Result<_>>()?);
            while left > 0 {
                control.check()?;
                let (rows, batch) = columns.next(left.min(part.batch_rows), scratch)?;
                part.reads.report(control);
                batch.map_or(Ok(()), &mut *emit)?;
                left -= rows;
            }
            scratch.pages = columns.finish()?;
        }
        part.reads.report(control);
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
            return Ok(Part { rows: portion.share(rows), batch_rows, reads, cuts: None });
        }
        let reads = Reads::new(file);
        let cut = || self.cut(portion, rows, &reads).map(Arc::new);
        let cuts = self.shared.cuts.get(file.is_remote(), cut)?;
        let rows = cuts.bounds[portion.part]..cuts.bounds[portion.part + 1];
        Ok(Part { rows, batch_rows, reads, cuts: Some(cuts) })
    }

    /// Cuts the first `rows` rows.
    fn cut(&self, portion: &Portion, rows: usize, reads: &Arc<Reads>) -> Result<Cuts> {
        let (scan, all_rows) = (self.scan, self.group.num_rows() as usize);
        let fields = scan.wanted.iter().map(|wanted| {
            let chunks = self.group.columns()[wanted.leaves.clone()].iter();
            let leaves = chunks.map(|chunk| locate(chunk, all_rows, reads));
            guarded(&reads.file, Some(wanted.field.name()), || leaves.collect())
        });
        let pages: Vec<Vec<Vec<PageLocation>>> = fields.collect::<Result<_>>()?;
        let chunks = scan.chunks(self.group).zip(pages.iter().flatten());
        let guide = chunks.max_by_key(|(chunk, _)| chunk.uncompressed_size());
        // To find its place in a shared page, a part may have to go through the values before it.
        let guide = guide.filter(|(chunk, pages)| {
            pages.len() >= portion.parts
                || chunk.uncompressed_size() as usize / pages.len() > scan.sizes.part_bytes
                || !scan.shares_pages
                || scan.wanted.iter().any(|wanted| scan.kind(self.group, wanted).is_none())
        });
        let nearest_start = |row: usize| {
            let Some((_, guide)) = guide else { return row };
            let after = page_of(guide, row) + 1;
            let start =
                |at: usize| guide.get(at).map_or(rows, |it| rows.min(it.first_row_index as usize));
            if row - start(after - 1) < start(after) - row {
                start(after - 1)
            } else {
                start(after)
            }
        };
        let bounds = (0..=portion.parts).map(|part| nearest_start(portion.start(part, rows)));
        let bounds = Vec::from_iter(bounds);
        let starts = bounds.array_windows().filter(|[a, b]| a < b).map(|&[a, _]| a).collect();
        Ok(Cuts { pages, bounds, starts })
    }

    /// A decoder of the wanted field at `at`, which gives the part's first row next.
    fn open<'a>(&'a self, at: usize, part: &'a Part, scratch: &mut Scratch) -> Result<Decoder<'a>> {
        let (scan, wanted) = (self.scan, &self.scan.wanted[at]);
        let columns = &scan.source.columns;
        let located =
            |leaf: usize| Some(&part.cuts.as_ref()?.pages[at][leaf - wanted.leaves.start]);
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
        if let Some(kind) = scan.kind(self.group, wanted) {
            let (leaf, (dictionary, shared)) = (wanted.leaves.start, &self.shared.fields[at]);
            let ends = located(leaf).map(|it| [&it[0], &it[page_of(it, part.rows.start)]]);
            let row = ends.map_or(0, |[_, page]| page.first_row_index as usize);
            let sharing = part.cuts.as_ref().filter(|_| scan.shares_pages).map(|cuts| Sharing {
                starts: &cuts.starts,
                pages: shared,
                spares: &self.spares[at],
            });
            let reel = Reel::new(pages(leaf), row, std::mem::take(&mut scratch.pages[at]), sharing);
            let opening =
                Opening { dictionary, offsets: ends.map(|it| it.map(|page| page.offset as u64)) };
            let mean_bytes = decoded_bytes(&chunks[0]).div_ceil(self.group.num_rows() as usize);
            let even_bytes = scan.sizes.batch_bytes / scan.wanted.len();
            let text_bytes = mean_bytes.saturating_mul(2 * part.batch_rows).max(even_bytes);
            let data_type = columns.schema.field(wanted.root).data_type();
            let mut flat = Flat::new(reel, opening, kind, data_type, text_bytes);
            flat.skipped = part.rows.start - row;
            return Ok(Decoder::Flat(Box::new(flat)));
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
        General::new(&field, &columns.stored, part.rows.clone(), batch_rows).map(Decoder::General)
    }
}

/// Which of `pages` holds `row`.
fn page_of(pages: &[PageLocation], row: usize) -> usize {
    pages.partition_point(|page| page.first_row_index as usize <= row).saturating_sub(1)
}
