//! The metadata at the end of a file, checked so far that its counts and offsets are not negative.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::header::{schema_depth, without_odd_pairs};
use crate::io::rows::conform::corrupt;
use crate::io::rows::file::InputFile;
use crate::types::Result;

/// What the footers that are kept between scans may take in the whole process, outside any limit.
const KEPT_LIMIT_BYTES: usize = 12 << 20;
/// The first read from the end, which holds most footers whole.
const LOCAL_TAIL_BYTES: u64 = 8 << 10;
const REMOTE_TAIL_BYTES: u64 = 256 << 10;
/// The crate recurses on the groups of a schema. This is the limit of Arrow's C++ reader.
const MAX_SCHEMA_DEPTH: usize = 100;
/// The key under which Spark stores its schema.
const SPARK_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Footer {
    pub(super) metadata: ParquetMetaData,
    pub(super) rows: usize,
    /// Its share of [`KEPT_BYTES`].
    kept_bytes: usize,
}

impl Footer {
    pub(super) fn read(file: &InputFile) -> Result<Self> {
        let guess = if file.is_remote() { REMOTE_TAIL_BYTES } else { LOCAL_TAIL_BYTES };
        let tail = file.read_range(file.len().saturating_sub(guess)..file.len())?;
        let (before, len) = match tail.split_last_chunk() {
            Some((before, &[a, b, c, d, b'P', b'A', b'R', b'1'])) => {
                (before, u32::from_le_bytes([a, b, c, d]))
            }
            Some((_, [.., b'P', b'A', b'R', b'E'])) => {
                return Err(corrupt("encrypted Parquet is not supported"));
            }
            _ => return Err(corrupt("not a Parquet file, or a truncated one")),
        };
        let end = file.len() - 8;
        let start = end.checked_sub(len.into());
        let start = start.ok_or_else(|| corrupt("the footer is longer than the file"))?;
        let bytes = match before.len().checked_sub(len as usize) {
            Some(at) => Cow::Borrowed(&before[at..]),
            None => Cow::Owned(file.read_range(start..end)?),
        };
        if schema_depth(&bytes) > MAX_SCHEMA_DEPTH {
            return Err(corrupt(format_args!(
                "its schema nests over {MAX_SCHEMA_DEPTH} levels deep"
            )));
        }
        let decode = ParquetMetaDataReader::decode_metadata;
        let mended = || ParquetMetaDataReader::decode_metadata(&without_odd_pairs(&bytes)?).ok();
        let metadata = decode(&bytes).or_else(|error| mended().ok_or_else(|| corrupt(error)))?;
        Ok(Self { rows: checked_rows(&metadata)?, metadata, kept_bytes: 0 })
    }

    /// Whether there is room to keep it for as long as its file is open.
    pub(super) fn try_keep(&mut self) -> bool {
        let bytes = self.metadata.memory_size();
        let add = |kept: usize| Some(kept + bytes).filter(|&total| total <= KEPT_LIMIT_BYTES);
        self.kept_bytes = KEPT_BYTES.fetch_update(Relaxed, Relaxed, add).map_or(0, |_| bytes);
        self.kept_bytes > 0
    }

    /// The columns, in the types that they are decoded to.
    pub(super) fn fields(&self) -> Result<Fields> {
        let file = self.metadata.file_metadata();
        let schema = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata())
            .map_err(corrupt)?;
        Ok(match self.int96_unit() {
            TimeUnit::Nanosecond => schema.fields,
            _ => schema.fields.iter().map(in_microseconds).collect(),
        })
    }

    /// Spark counts in microseconds, and often stores dates that nanoseconds cannot reach.
    pub(super) fn int96_unit(&self) -> TimeUnit {
        let mut pairs = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let is_sparks = pairs.any(|pair| pair.key == SPARK_KEY);
        if is_sparks { TimeUnit::Microsecond } else { TimeUnit::Nanosecond }
    }

    /// The stored columns that make up the field at `root`.
    pub(super) fn leaves(&self, root: usize) -> Range<usize> {
        let schema = self.metadata.file_metadata().schema_descr();
        let first_of = |root: usize| {
            let (mut low, mut high) = (0, schema.num_columns());
            while low < high {
                let middle = low.midpoint(high);
                match schema.get_column_root_idx(middle) < root {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
            low
        };
        first_of(root)..first_of(root + 1)
    }
}

impl Drop for Footer {
    fn drop(&mut self) {
        KEPT_BYTES.fetch_sub(self.kept_bytes, Relaxed);
    }
}

/// Where the pages of `chunk` lie. Some writers give 0 as the offset of a dictionary that is absent.
pub(super) fn extent(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let data = chunk.data_page_offset();
    let start = chunk.dictionary_page_offset().filter(|at| (1..data).contains(at)).unwrap_or(data);
    start as u64..start as u64 + chunk.compressed_size() as u64
}

fn checked_rows(metadata: &ParquetMetaData) -> Result<usize> {
    let mut total = 0usize;
    for (number, group) in metadata.row_groups().iter().enumerate() {
        if group.columns().iter().any(|chunk| chunk.file_path().is_some_and(|it| !it.is_empty())) {
            return Err(corrupt("its rows are in other files; open their directory"));
        }
        let is_sound = |chunk: &ColumnChunkMetaData| {
            let numbers =
                [chunk.data_page_offset(), chunk.compressed_size(), chunk.uncompressed_size()];
            let surplus = chunk.num_values().saturating_sub(group.num_rows());
            let is_repeated = chunk.column_descr().max_rep_level() > 0;
            numbers.iter().all(|&it| it >= 0) && (surplus == 0 || surplus > 0 && is_repeated)
        };
        let rows = usize::try_from(group.num_rows()).ok();
        total = (rows.filter(|_| group.columns().iter().all(is_sound)))
            .and_then(|rows| total.checked_add(rows))
            .ok_or_else(|| corrupt(format_args!("the sizes of row group {number} disagree")))?;
    }
    Ok(total)
}

fn in_microseconds(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Timestamp(TimeUnit::Nanosecond, None) => Timestamp(TimeUnit::Microsecond, None),
        List(item) => List(in_microseconds(item)),
        Map(entry, sorted) => Map(in_microseconds(entry), *sorted),
        Struct(fields) => Struct(fields.iter().map(in_microseconds).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
