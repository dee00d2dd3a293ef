//! Has the parquet crate encode the columns of all other types, as a file in memory of one row group.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression as Codec, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::statistics::Statistics as Found;

use super::bounds::{Bound, Statistics};
use super::group::Chunk;
use crate::io::rows::write::{Compression, GZIP_LEVEL, ZSTD_LEVEL};
use crate::types::{Error, ErrorKind, Result, plain};

pub(super) struct General {
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl General {
    pub(super) fn new(field: &FieldRef, compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::None => Codec::UNCOMPRESSED,
            Compression::Snappy => Codec::SNAPPY,
            Compression::Lz4 => Codec::LZ4_RAW,
            Compression::Zstd => Codec::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL).map_err(failure)?),
            Compression::Gzip => Codec::GZIP(GzipLevel::try_new(GZIP_LEVEL).map_err(failure)?),
        };
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_max_row_group_row_count(None)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new().with_properties(properties.build());
        let schema = Arc::new(Schema::new([field.clone()]));
        let options = options.with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options);
        Ok(Self { schema, writer: writer.map_err(failure)? })
    }

    pub(super) fn bytes(&self) -> usize {
        self.writer.in_progress_size()
    }

    pub(super) fn write(&mut self, column: &ArrayRef) -> Result<()> {
        let batch = RecordBatch::try_new(self.schema.clone(), vec![plain(column)?])?;
        self.writer.write(&batch).map_err(failure)
    }

    /// A chunk for each leaf of the column.
    pub(super) fn finish(mut self) -> Result<Vec<Chunk>> {
        let metadata = self.writer.finish().map_err(failure)?;
        let leaves = metadata.row_groups().iter().flat_map(|group| group.columns());
        Ok(leaves.map(|leaf| chunk(leaf, self.writer.inner())).collect())
    }
}

fn chunk(leaf: &ColumnChunkMetaData, file: &[u8]) -> Chunk {
    let ((start, len), data) = (leaf.byte_range(), leaf.data_page_offset() as usize);
    Chunk {
        dictionary: file[start as usize..data].into(),
        pages: file[data..(start + len) as usize].into(),
        values: leaf.num_values() as usize,
        uncompressed_bytes: leaf.uncompressed_size() as usize,
        string_bytes: leaf.unencoded_byte_array_data_bytes().map(|bytes| bytes as usize),
        encodings: leaf.encodings().map(|encoding| encoding as usize).collect(),
        page_counts: [0; 3],
        statistics: leaf.statistics().map(statistics).unwrap_or_default(),
    }
}

fn statistics(found: &Found) -> Statistics {
    let bound = |bytes: &[u8], is_exact| Bound { bytes: bytes.into(), is_exact };
    let ends = found.min_bytes_opt().zip(found.max_bytes_opt());
    let range = ends.filter(|_| found.nan_count_opt().unwrap_or(0) == 0).map(|(least, most)| {
        [bound(least, found.min_is_exact()), bound(most, found.max_is_exact())]
    });
    Statistics { nulls: found.null_count_opt(), nans: found.nan_count_opt(), range }
}

pub(super) fn failure(error: ParquetError) -> Error {
    Error::new(ErrorKind::Value, error)
}
