//! Plans a scan: which row groups are read, in how many parts, and in how much memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_schema::FieldRef;
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::flat::Kind;
use super::footer::{Footer, extent};
use super::group::{GroupReader, Shared};
use super::lots::{Lot, Slab};
use super::pages::{Pages, SMALL_PAGE_BYTES, Scratch, can_locate};
use super::{ParquetFile, prune};
use crate::io::rows::conform::guarded;
use crate::io::rows::file::{REQUEST_WORTH_BYTES, Reads, joined};
use crate::io::rows::portions::{MIN_ROW_BYTES, Portions, row_limit};
use crate::io::rows::sharing::{Lazy, Leases};
use crate::io::rows::{Emit, Parts, ScanRequest, Sizes, Task, Test};
use crate::journal::Spread;
use crate::types::{Result, lock, positions};

/// A remote part is this many times larger, since it costs a request a column.
const REMOTE_PART_FACTOR: usize = 4;
/// Larger requests are no faster.
const MAX_WINDOW_BYTES: usize = 16 << 20;
/// A local row group that is stored in less is read in one call.
const SMALL_GROUP_BYTES: usize = 32 << 10;
/// Twice the page that writers aim at. A remote one may always be this large.
const USUAL_PAGE_BYTES: usize = 2 << 20;

pub(super) struct Scan {
    pub(super) source: ParquetFile,
    pub(super) wanted: Vec<Wanted>,
    pub(super) sizes: Sizes,
    /// Whether there is memory to keep pages for other parts.
    pub(super) shares_pages: bool,
    slab_bytes: usize,
    /// The number of each row group that is read, and how many of its rows.
    groups: Vec<(usize, usize)>,
    portions: Portions,
    heap_bytes: usize,
    common: Leases<Common>,
    shared: Leases<Shared>,
}

pub(super) struct Wanted {
    pub(super) field: FieldRef,
    pub(super) root: usize,
    pub(super) leaves: Range<usize>,
    pub(super) tests: Vec<Test>,
}

/// What lives from the first task to the last.
struct Common {
    footer: Lazy<Arc<Footer>>,
    scratch: Mutex<Vec<Scratch>>,
    spares: Vec<Mutex<Vec<Lot>>>,
}

impl Scan {
    pub(super) fn new(source: &ParquetFile, request: &ScanRequest) -> Result<Self> {
        let (footer, schema) = (source.footer()?, &source.columns.schema);
        let roots = positions(schema, request.columns.iter().map(|field| field.name()))?;
        let want = |(field, root): (&FieldRef, usize)| {
            let own = request.conditions.iter().filter(|it| it.column == *field.name());
            let tests = own.map(|it| it.test.clone()).collect();
            Wanted { field: field.clone(), root, leaves: footer.leaves(root), tests }
        };
        let mut scan = Self {
            source: source.clone(),
            wanted: request.columns.iter().zip(roots).map(want).collect(),
            shares_pages: false,
            slab_bytes: 0,
            sizes: request.sizes,
            groups: Vec::new(),
            portions: Portions::new([], 0),
            heap_bytes: 0,
            common: Leases::default(),
            shared: Leases::default(),
        };
        let conditions = request.conditions.iter();
        let conditions = Vec::from_iter(
            conditions.filter_map(|it| Some((schema.index_of(&it.column).ok()?, it))),
        );
        let mut rows_left = row_limit(request);
        let (mut units, mut pages_bytes) = (Vec::new(), 0);
        for (number, group) in footer.metadata.row_groups().iter().enumerate() {
            let bounds = |root| prune::bounds(&footer, &source.columns, group, root);
            let rows = rows_left.min(group.num_rows() as usize);
            if rows > 0 && conditions.iter().all(|(root, it)| (it.may_hold)(&bounds(*root))) {
                rows_left -= rows;
                units.push(scan.unit(group, rows));
                scan.groups.push((number, rows));
                let (heap_bytes, page_bytes) = scan.group_heap_bytes(group)?;
                scan.heap_bytes = scan.heap_bytes.max(heap_bytes);
                pages_bytes = pages_bytes.max(page_bytes);
            }
        }
        // A part may keep its first and last pages for its neighbours.
        let kept_bytes =
            if units.iter().any(|it| it.0 > 1) { pages_bytes.saturating_mul(2) } else { 0 };
        let slab_bytes = Slab::cut_bytes(pages_bytes);
        let ample_bytes = scan.heap_bytes.saturating_add(slab_bytes).saturating_add(kept_bytes);
        if !source.file.is_remote() && ample_bytes <= request.sizes.task_bytes {
            (scan.heap_bytes, scan.slab_bytes, scan.shares_pages) = (ample_bytes, slab_bytes, true);
        }
        scan.portions = Portions::new(units, request.sizes.part_bytes);
        // Whether it is kept between scans differs from process to process, and a plan must not.
        let footer_bytes = footer.metadata.memory_size();
        scan.heap_bytes =
            scan.heap_bytes.saturating_add(footer_bytes + source.file.request_bytes());
        Ok(scan)
    }

    pub(super) fn chunks<'a>(
        &'a self,
        group: &'a RowGroupMetaData,
    ) -> impl Iterator<Item = &'a ColumnChunkMetaData> {
        self.wanted.iter().flat_map(|wanted| &group.columns()[wanted.leaves.clone()])
    }

    /// `None` if the parquet crate must decode this field.
    pub(super) fn kind(&self, group: &RowGroupMetaData, wanted: &Wanted) -> Option<Kind> {
        let [chunk] = &group.columns()[wanted.leaves.clone()] else { return None };
        Kind::of(chunk, self.source.columns.stored[wanted.root].data_type())
    }

    /// The mean size of a decoded row.
    pub(super) fn row_bytes(&self, group: &RowGroupMetaData) -> usize {
        let bytes = self.chunks(group).map(decoded_bytes).fold(0, usize::saturating_add);
        bytes.div_ceil(group.num_rows() as usize).max(MIN_ROW_BYTES)
    }

    /// What each chunk may take of a task's memory without a closer look.
    fn share_bytes(&self) -> usize {
        let chunks = self.wanted.iter().map(|wanted| wanted.leaves.len()).sum::<usize>();
        self.sizes.task_bytes / chunks.max(1)
    }

    /// The least that a read of one chunk takes.
    pub(super) fn window_bytes(&self) -> usize {
        match self.source.file.is_remote() {
            true => (self.share_bytes() / 2).clamp(64 << 10, MAX_WINDOW_BYTES),
            false => SMALL_PAGE_BYTES,
        }
    }

    /// The largest page that is read. Local pages were measured when the scan was planned.
    pub(super) fn page_limit_bytes(&self) -> usize {
        match self.source.file.is_remote() {
            true => (self.share_bytes() / 2).max(USUAL_PAGE_BYTES),
            false => self.heap_bytes,
        }
    }

    /// What to read at once of a row group that is not cut: all that is wanted, or nothing.
    pub(super) fn prefetch(&self, group: &RowGroupMetaData) -> Vec<Range<u64>> {
        let (gap, most) = match self.source.file.is_remote() {
            true => (REQUEST_WORTH_BYTES, self.sizes.task_bytes.min(4 * MAX_WINDOW_BYTES)),
            false => (0, SMALL_GROUP_BYTES),
        };
        let ranges = joined(self.chunks(group).map(extent).collect(), gap);
        if total_bytes(&ranges) <= most { ranges } else { Vec::new() }
    }

    /// Into how many parts the first `rows` rows of `group` are cut, and their bytes.
    fn unit(&self, group: &RowGroupMetaData, rows: usize) -> (usize, usize) {
        let is_remote = self.is_remote();
        let bytes = rows.saturating_mul(self.row_bytes(group));
        let part_bytes = self.sizes.part_bytes * if is_remote { REMOTE_PART_FACTOR } else { 1 };
        let can_cut = self.chunks(group).all(|chunk| can_locate(chunk, is_remote));
        // A page takes more than a byte, and no more parts have rows than there are pages.
        let most = self.chunks(group).map(|chunk| chunk.compressed_size() as usize).max();
        let most = most.unwrap_or(usize::MAX).min(self.source.file.len() as usize).clamp(1, rows);
        let parts = if can_cut { (bytes / part_bytes).clamp(1, most) } else { 1 };
        (parts, if is_remote { usize::MAX } else { bytes })
    }

    /// What a task holds, and how much of that is in pages.
    fn group_heap_bytes(&self, group: &RowGroupMetaData) -> Result<(usize, usize)> {
        let (file, share_bytes) = (&self.source.file, self.share_bytes());
        // One batch that is being made and one that is kept for reuse, with text at twice its mean.
        let batch_bytes = self.sizes.batch_bytes.max(self.row_bytes(group));
        let mut total =
            batch_bytes.saturating_mul(4).saturating_add(total_bytes(&self.prefetch(group)));
        let (mut scratch_bytes, mut pages_bytes) = (0, 0usize);
        for wanted in &self.wanted {
            for chunk in &group.columns()[wanted.leaves.clone()] {
                let (mut stored, mut page) =
                    (chunk.compressed_size() as usize, chunk.uncompressed_size() as usize);
                let mut dictionary = page;
                if file.is_remote() {
                    let limit = self.page_limit_bytes();
                    (stored, page, dictionary) =
                        (stored.min(limit), page.min(limit), page.min(limit));
                } else if page.max(stored) > share_bytes / 4 {
                    (stored, page, dictionary) = (0, 0, 0);
                    guarded(file, Some(wanted.field.name()), || {
                        Pages::new(chunk, &Reads::new(file), 0, 0).walk(|_, header| {
                            stored = stored.max(header.len + header.stored_bytes);
                            page = page.max(header.plain_bytes);
                            dictionary += if header.is_data() { 0 } else { header.plain_bytes };
                        })
                    })?;
                }
                let window = self.window_bytes().min(chunk.compressed_size() as usize);
                let held = match self.kind(group, wanted) {
                    Some(_) if !file.is_remote() => window + page,
                    Some(_) => window.max(stored) + page,
                    None => window.max(stored) + 2 * page + dictionary,
                };
                total = total.saturating_add(held + dictionary);
                pages_bytes = pages_bytes.saturating_add(page);
                // Some codecs work on copies.
                scratch_bytes = scratch_bytes.max(2 * stored + page + dictionary);
            }
        }
        Ok((total.saturating_add(scratch_bytes), pages_bytes.saturating_add(scratch_bytes)))
    }
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.portions.count()
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn is_remote(&self) -> bool {
        self.source.file.is_remote() && !self.wanted.is_empty()
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let portion = self.portions.of(task.number);
        let common = self.common.take(0, self.count(), || Common {
            footer: Lazy::default(),
            scratch: Mutex::default(),
            spares: self.wanted.iter().map(|_| Mutex::default()).collect(),
        });
        let mut scratch =
            lock(&common.scratch).pop().unwrap_or_else(|| Scratch::new(self.slab_bytes));
        for &(number, rows) in &self.groups[portion.units.clone()] {
            let footer =
                common.footer.get(self.source.file.is_remote(), || self.source.footer())?;
            let group = footer.metadata.row_group(number);
            let shared = self.shared.take(number, portion.parts, || Shared::new(self.wanted.len()));
            let reader = GroupReader {
                scan: self,
                footer: &footer,
                group,
                shared: &shared,
                spares: &common.spares,
            };
            // The parquet crate turns a cancelled read into an error of its own.
            (reader.read(&portion, rows, &mut scratch, task.control, emit)).or_else(|error| {
                if self.is_remote() { task.control.check().and(Err(error)) } else { Err(error) }
            })?;
        }
        lock(&common.scratch).push(scratch);
        Ok(())
    }
}

/// About what a chunk takes once it is decoded, with text written out if the footer gives its size.
pub(super) fn decoded_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let (width, text) = match chunk.column_type() {
        Type::BOOLEAN => (1, 0),
        Type::INT32 | Type::FLOAT => (4, 0),
        Type::INT64 | Type::DOUBLE | Type::INT96 => (8, 0),
        Type::FIXED_LEN_BYTE_ARRAY => (chunk.column_descr().type_length().max(16) as usize, 0),
        Type::BYTE_ARRAY => {
            (4, chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size()).max(0))
        }
    };
    (chunk.num_values() as usize).saturating_mul(width).saturating_add(text as usize)
}

fn total_bytes(ranges: &[Range<u64>]) -> usize {
    ranges.iter().map(|range| (range.end - range.start) as usize).fold(0, usize::saturating_add)
}
