//! The pages of one column chunk: finding them, and reading them one at a time.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::extent;
use super::header::{Header, PageKind, RLE, parse_offset_index};
use super::lots::{Lot, Slab};
use crate::io::rows::conform::corrupt;
use crate::io::rows::file::{Reads, Window};
use crate::types::{ByteSize, Error, ErrorKind, Result};

/// Enough for a header, unless it holds long statistics.
pub(super) const HEADER_BYTES: usize = 256;
/// The limit of Arrow's C++ reader.
const MAX_HEADER_BYTES: usize = 16 << 20;
/// A local page of this size is worth a read of its own.
pub(super) const SMALL_PAGE_BYTES: usize = 4 << 10;

/// What the columns of one task use in turn, and the next task after it.
#[derive(Default)]
pub(super) struct Scratch {
    slab: Slab,
    stored: Lot,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
    /// For a page that is decoded at once.
    pub(super) passing: Lot,
    /// For the data pages of each column.
    pub(super) pages: Vec<Lot>,
}

impl Scratch {
    pub(super) fn new(slab_bytes: usize) -> Self {
        Self { slab: Slab::new(slab_bytes), ..Self::default() }
    }
}

pub(super) struct Pages<'a> {
    pub(super) chunk: &'a ColumnChunkMetaData,
    pub(super) window: Window,
    /// Where the next header begins.
    pub(super) at: u64,
    /// A larger page is refused.
    pub(super) limit_bytes: usize,
}

/// Where the sections of a data page lie in its plain bytes.
pub(super) struct Sections {
    pub(super) definition: Range<usize>,
    pub(super) values: usize,
}

impl<'a> Pages<'a> {
    pub(super) fn new(
        chunk: &'a ColumnChunkMetaData,
        reads: &Arc<Reads>,
        window_bytes: usize,
        limit_bytes: usize,
    ) -> Self {
        let Range { start, end } = extent(chunk);
        Self { chunk, window: Window::new(reads, end, window_bytes), at: start, limit_bytes }
    }

    /// The header of the next page.
    pub(super) fn peek(&mut self) -> Result<Header> {
        if self.at >= extent(self.chunk).end.min(self.window.reads.file.len()) {
            return Err(corrupt("its pages hold fewer values than the footer says"));
        }
        let most = MAX_HEADER_BYTES.min((self.window.reads.file.len() - self.at) as usize);
        let mut len = HEADER_BYTES.min(self.window.end.saturating_sub(self.at) as usize).max(1);
        loop {
            match Header::parse(self.window.get(self.at, len)?) {
                Some(header) => return Ok(header),
                None if len < most => len = most.min(len * 16),
                None => return Err(self.fault("has a malformed header")),
            }
        }
    }

    pub(super) fn pass(&mut self, header: &Header) {
        self.at += (header.len + header.stored_bytes) as u64;
    }

    /// The header of the next data page.
    pub(super) fn peek_data(&mut self) -> Result<Header> {
        loop {
            match self.peek()? {
                header if header.is_data() => return Ok(header),
                header => self.pass(&header),
            }
        }
    }

    /// Decompresses the next page, whose header this is, into `out`. It does not pass it.
    pub(super) fn read(
        &mut self,
        header: &Header,
        scratch: &mut Scratch,
        out: &mut Lot,
    ) -> Result<()> {
        let bytes = header.plain_bytes.max(header.stored_bytes);
        if bytes as u64 > (self.chunk.uncompressed_size() as u64).max(self.window.reads.file.len())
        {
            return Err(self.fault("is larger than its column"));
        }
        if bytes > self.limit_bytes {
            let cause = format_args!("a page of {} needs a higher memory limit", ByteSize(bytes));
            return Err(Error::new(ErrorKind::Memory, cause));
        }
        let len = header.len + header.stored_bytes;
        let page = if len <= SMALL_PAGE_BYTES || self.window.reads.file.is_remote() {
            self.window.get(self.at, len)?
        } else {
            scratch.slab.fit(&mut scratch.stored, len)?;
            self.window.reads.read_at(self.at, &mut scratch.stored)?;
            &scratch.stored
        };
        if header.checksum.is_some_and(|stated| stated != crc32(&page[header.len..])) {
            return Err(self.fault("fails its checksum"));
        }
        scratch.slab.fit(out, header.plain_bytes)?;
        if decompress(self.chunk, header, page, &mut scratch.zstd, out).is_none() {
            return Err(self.fault("cannot be decompressed"));
        }
        Ok(())
    }

    pub(super) fn sections(&self, header: &Header, page: &[u8]) -> Option<Sections> {
        let column = self.chunk.column_descr();
        let levels = |at: usize, max_level: i16, encoding: i64| match max_level {
            0 => Some(at..at),
            _ if encoding == RLE => {
                let len = u32::from_le_bytes(*page.get(at..)?.first_chunk()?);
                Some(at + 4..at + 4 + len as usize)
            }
            _ => Some(at..at + (header.values * (max_level.ilog2() as usize + 1)).div_ceil(8)),
        };
        let definition = match header.kind {
            PageKind::Data { repetition, definition } => {
                let at = levels(0, column.max_rep_level(), repetition)?.end;
                levels(at, column.max_def_level(), definition)?
            }
            PageKind::DataV2 { repetition, definition, .. } => repetition..repetition + definition,
            _ => 0..0,
        };
        (definition.end <= page.len()).then_some(Sections { values: definition.end, definition })
    }

    /// Shows `visit` the offset and the header of every page.
    pub(super) fn walk(mut self, mut visit: impl FnMut(u64, &Header)) -> Result<()> {
        let mut values = 0;
        while values < self.chunk.num_values() as usize {
            let header = self.peek()?;
            visit(self.at, &header);
            values += if header.is_data() { header.values } else { 0 };
            self.pass(&header);
        }
        Ok(())
    }

    fn fault(&self, cause: &str) -> Error {
        corrupt(format_args!("the page at byte {} {cause}", self.at))
    }
}

/// Whether [`locate`] works, and is cheap. The headers of a list's pages do not count rows.
pub(super) fn can_locate(chunk: &ColumnChunkMetaData, is_remote: bool) -> bool {
    chunk.offset_index_range().is_some() || !is_remote && chunk.column_descr().max_rep_level() == 0
}

/// The data pages of a chunk of `rows` rows. The first begins at row 0, and the others follow in order.
pub(super) fn locate(
    chunk: &ColumnChunkMetaData,
    rows: usize,
    reads: &Arc<Reads>,
) -> Result<Vec<PageLocation>> {
    let mut pages = Vec::new();
    if let Some(index) = chunk.offset_index_range() {
        pages = parse_offset_index(&reads.file.read_range(index)?).unwrap_or_default();
    } else {
        let mut first_row_index = 0;
        Pages::new(chunk, reads, 0, 0).walk(|offset, header| {
            if header.is_data() {
                let compressed_page_size = (header.len + header.stored_bytes) as i32;
                pages.push(PageLocation {
                    offset: offset as i64,
                    compressed_page_size,
                    first_row_index,
                });
                first_row_index += header.values as i64;
            }
        })?;
    }
    let is_inside = |page: &PageLocation| {
        extent(chunk).contains(&(page.offset as u64)) && page.first_row_index as usize <= rows
    };
    let is_sound = pages.first().is_some_and(|page| page.first_row_index == 0)
        && pages.iter().all(is_inside)
        && pages.is_sorted_by(|a, b| a.offset < b.offset && a.first_row_index <= b.first_row_index);
    is_sound.then_some(pages).ok_or_else(|| corrupt("its offset index is malformed"))
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Fills `out` from `page`, which begins with its header.
fn decompress(
    chunk: &ColumnChunkMetaData,
    header: &Header,
    page: &[u8],
    zstd: &mut Option<zstd::bulk::Decompressor<'static>>,
    out: &mut [u8],
) -> Option<()> {
    let (levels, codec) = match header.kind {
        PageKind::DataV2 { is_compressed: false, .. } => (0, Compression::UNCOMPRESSED),
        PageKind::DataV2 { repetition, definition, .. } => {
            (repetition + definition, chunk.compression())
        }
        _ => (0, chunk.compression()),
    };
    let (front, stored) = page[header.len..].split_at_checked(levels)?;
    let (out_front, out) = out.split_at_mut_checked(levels)?;
    out_front.copy_from_slice(front);
    let mut copy = |plain: &[u8]| (plain.len() == out.len()).then(|| out.copy_from_slice(plain));
    let written = match codec {
        _ if header.plain_bytes == levels => 0,
        Compression::UNCOMPRESSED => return copy(stored),
        Compression::SNAPPY => return super::snappy::decompress(stored, out),
        Compression::ZSTD(_) => {
            zstd.get_or_insert_default().decompress_to_buffer(stored, out).ok()?
        }
        // The crate's other codecs can be reached only by showing it the page as a chunk.
        _ => {
            let alone = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
                .set_compression(codec)
                .set_total_compressed_size(page.len() as i64);
            let bytes = Arc::new(Bytes::copy_from_slice(page));
            let mut reader =
                SerializedPageReader::new(bytes, &alone.build().ok()?, 0, None).ok()?;
            return copy(reader.get_next_page().ok()??.buffer().get(levels..)?);
        }
    };
    (written == out.len()).then_some(())
}
