//! Has the parquet crate decode one field of one row group, page by page.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{Array, ArrayRef};
use arrow_schema::{Fields, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::extent;
use super::lots::Lot;
use super::pages::{HEADER_BYTES, Pages, Scratch};
use super::values::{INT96_BYTES, int96, short_page};
use crate::io::rows::conform::corrupt;
use crate::io::rows::file::Window;
use crate::types::{Result, lock};

pub(super) struct General {
    reader: ParquetRecordBatchReader,
    /// Rows that are decoded and not yet taken.
    ready: Option<ArrayRef>,
    /// Rows to pass before any more are taken.
    pub(super) skipped: usize,
}

/// One field of one row group.
pub(super) struct Field<'a> {
    pub(super) metadata: &'a ParquetMetaData,
    pub(super) group: &'a RowGroupMetaData,
    pub(super) root: usize,
    /// For a leaf: a window on its chunk, and its pages if they are known.
    pub(super) open: &'a dyn Fn(usize) -> (Window, Option<Vec<PageLocation>>),
}

impl General {
    /// `stored` are all the fields of the file.
    pub(super) fn new(
        field: &Field,
        stored: &Fields,
        rows: Range<usize>,
        batch_rows: usize,
    ) -> Result<Self> {
        let schema = field.metadata.file_metadata().schema_descr();
        let mask = ProjectionMask::roots(schema, [field.root]);
        let levels = parquet_to_arrow_field_levels(schema, mask, Some(stored)).map_err(corrupt)?;
        let selection = (rows.len() < field.num_rows())
            .then(|| vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())].into());
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &levels, field, batch_rows, selection,
        );
        Ok(Self { reader: reader.map_err(corrupt)?, ready: None, skipped: 0 })
    }

    /// How many rows the next batch may have, from 1 to `rows`.
    pub(super) fn available(&mut self, rows: usize) -> Result<usize> {
        while self.skipped > 0 {
            let rows = self.decode(self.skipped)?;
            self.skipped -= self.take(rows)?.len();
        }
        self.decode(rows)
    }

    fn decode(&mut self, rows: usize) -> Result<usize> {
        if self.ready.is_none() {
            self.ready = self.reader.next().transpose()?.map(|batch| batch.column(0).clone());
        }
        let ready = self.ready.as_ref().filter(|ready| !ready.is_empty());
        Ok(rows.min(ready.ok_or_else(short_page)?.len()))
    }

    /// The next `rows` rows, which must be [`available`](Self::available).
    pub(super) fn take(&mut self, rows: usize) -> Result<ArrayRef> {
        let ready = self.ready.take().ok_or_else(short_page)?;
        self.ready = (rows < ready.len()).then(|| ready.slice(rows, ready.len() - rows));
        Ok(ready.slice(0, rows))
    }
}

/// Fails if an INT96 time of this chunk does not fit `unit`, where the crate would let it wrap.
pub(super) fn check_int96(mut pages: Pages, unit: TimeUnit, scratch: &mut Scratch) -> Result<()> {
    let (mut values, mut page) = (0, Lot::default());
    while values < pages.chunk.num_values() as usize {
        let header = pages.peek()?;
        pages.read(&header, scratch, &mut page)?;
        if !header.is_data() || header.encoding == super::header::PLAIN {
            let start = pages.sections(&header, &page).ok_or_else(short_page)?.values;
            page[start..].chunks_exact(INT96_BYTES).try_for_each(|it| int96(it, unit).map(drop))?;
        }
        pages.pass(&header);
        values += if header.is_data() { header.values } else { 0 };
    }
    Ok(())
}

impl RowGroups for Field<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let (window, pages) = (self.open)(leaf);
        let source = Arc::new(Source { window: Arc::new(window.into()), at: 0 });
        let chunk = self.group.column(leaf);
        let start = extent(chunk).start as i64;
        let dictionary = chunk.dictionary_page_offset().filter(|&at| at == start);
        let chunk = chunk.clone().into_builder().set_dictionary_page_offset(dictionary).build()?;
        let reader = SerializedPageReader::new(source, &chunk, self.num_rows(), pages)?;
        Ok(Box::new(OneChunk(Some(Box::new(reader)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// A window, as the crate reads files.
struct Source {
    window: Arc<Mutex<Window>>,
    at: u64,
}

impl Length for Source {
    fn len(&self) -> u64 {
        lock(&self.window).reads.file.len()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Self>;

    fn get_read(&self, at: u64) -> ParquetResult<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Self { window: self.window.clone(), at }))
    }

    fn get_bytes(&self, at: u64, len: usize) -> ParquetResult<Bytes> {
        let bytes = lock(&self.window).get(at, len).map(Bytes::copy_from_slice);
        bytes.map_err(|error| ParquetError::External(error.into()))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut window = lock(&self.window);
        let end = if self.at < window.end { window.end } else { window.reads.file.len() };
        let len = buffer.len().min(end.saturating_sub(self.at) as usize);
        buffer[..len].copy_from_slice(window.get(self.at, len).map_err(io::Error::other)?);
        self.at += len as u64;
        Ok(len)
    }
}
