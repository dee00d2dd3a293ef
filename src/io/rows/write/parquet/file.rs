//! Appends row groups to a Parquet file, and ends it with its footer.
//!
//! All that is known of an unfinished file is on disk: a ledger beside it holds the number of its
//! groups and rows, then their entries for the footer. So neither files nor groups cost memory.
//!
//! The parquet crate writes only the schema. Its own footers keep every group in memory, and declare
//! an order for floats that makes older readers ignore their bounds.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::Schema;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter};
use parquet::schema::types::{ColumnDescriptor, SchemaDescPtr};

use super::general::failure;
use super::group::{Chunk, Group};
use super::page::Kind;
use super::thrift::{BINARY, Fields, I32, STRUCT, write_binary, write_integer, write_struct};
use crate::io::os;
use crate::io::rows::write::Compression;
use crate::io::rows::write::cursor::Cursor;
use crate::types::{Error, ErrorKind, Result};

pub(super) const MAGIC: &[u8] = b"PAR1";
/// What follows the schema in a footer without rows: a count of 0, and the start of a list.
const AFTER_SCHEMA: [u8; 3] = [0x16, 0x00, 0x19];
/// Small chunks are joined up to this size before they are written.
const BUFFER_BYTES: usize = 32 << 10;

/// The numbers of groups and of rows.
type Counts = [u64; 2];

/// What the footers of an output's files have in common.
pub(super) struct Footer {
    leaves: SchemaDescPtr,
    /// Parquet's number for it.
    codec: usize,
    /// The fields before the number of rows, and those after the groups.
    head: Vec<u8>,
    tail: Vec<u8>,
}

/// Creates a file without groups, and its ledger.
pub(super) fn begin(path: &Path) -> io::Result<()> {
    for (path, bytes) in [(path, MAGIC), (&ledger_of(path), &[0; size_of::<Counts>()])] {
        let mut file = File::create_new(path)?;
        file.write_all(bytes).and_then(|()| os::close(file))?;
    }
    Ok(())
}

fn ledger_of(path: &Path) -> PathBuf {
    path.with_extension("ledger")
}

/// Opens the ledger of `path` after its counts.
fn open_ledger(path: &Path) -> io::Result<(File, Counts)> {
    let mut ledger = File::options().read(true).write(true).open(ledger_of(path))?;
    let mut counts = Counts::default();
    ledger.read_exact(bytemuck::bytes_of_mut(&mut counts))?;
    Ok((ledger, counts))
}

impl Footer {
    pub(super) fn new(schema: &Schema, compression: Compression) -> Result<Self> {
        let leaves = Arc::new(ArrowSchemaConverter::new().convert(schema).map_err(failure)?);
        let (empty, mut head) =
            (FileMetaData::new(1, 0, None, None, leaves.clone(), None), Vec::new());
        let empty = ParquetMetaData::new(empty, Vec::new());
        ParquetMetaDataWriter::new(&mut head, &empty).finish().map_err(failure)?;
        // The footer's length and the magic come last.
        let end = memchr::memmem::rfind(&head[..head.len() - 8], &AFTER_SCHEMA);
        head.truncate(end.ok_or_else(|| Error::new(ErrorKind::Value, "cannot encode the schema"))?);

        let mut tail = Vec::new();
        let mut fields = Fields::after(4, &mut tail);
        write_struct(fields.list(5, STRUCT, 1), |pair| {
            pair.binary(1, ARROW_SCHEMA_META_KEY.as_bytes());
            pair.binary(2, encode_arrow_schema(schema).as_bytes());
        });
        fields.binary(6, concat!("ndtile version ", env!("CARGO_PKG_VERSION")).as_bytes());
        let orders = fields.list(7, STRUCT, leaves.num_columns());
        for _ in leaves.columns() {
            // The order that the type defines.
            write_struct(orders, |order| order.nested(1, |_| ()));
        }
        tail.push(0);
        let codec = match compression {
            Compression::None => 0,
            Compression::Snappy => 1,
            Compression::Gzip => 2,
            Compression::Zstd => 6,
            Compression::Lz4 => 7,
        };
        Ok(Self { leaves, codec, head, tail })
    }

    /// `end` stands at the end of the file at `path`. Gives the new end.
    pub(super) fn append(&self, path: &Path, end: Cursor, group: &Group) -> io::Result<u64> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, end);
        let entry = self.describe_group(group, file.get_ref().offset);
        for chunk in group.chunks() {
            file.write_all(&chunk.dictionary)?;
            file.write_all(&chunk.pages)?;
        }
        let end = file.into_inner()?.close()?;
        let (ledger, [groups, rows]) = open_ledger(path)?;
        os::write_at(&ledger, &entry, ledger.metadata()?.len())?;
        os::write_at(&ledger, bytemuck::bytes_of(&[groups + 1, rows + group.rows as u64]), 0)?;
        os::close(ledger).map(|()| end)
    }

    /// Writes the footer, and removes the ledger.
    pub(super) fn finish(&self, path: &Path) -> io::Result<()> {
        let ((mut ledger, [groups, rows]), mut head) = (open_ledger(path)?, self.head.clone());
        let mut fields = Fields::after(2, &mut head);
        fields.i64(3, rows);
        fields.list(4, STRUCT, groups as usize);
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, Cursor::at_end(path)?);
        let len = io::copy(&mut head.chain(&mut ledger).chain(&*self.tail), &mut file)?;
        let len = i32::try_from(len).map_err(|_| {
            io::Error::other("too many row groups for one footer; raise the memory limit")
        })?;
        file.write_all(&len.to_le_bytes())?;
        file.write_all(MAGIC)?;
        file.into_inner()?.close()?;
        drop(ledger);
        fs::remove_file(ledger_of(path))
    }

    fn describe_group(&self, group: &Group, start: u64) -> Vec<u8> {
        let (mut entry, mut offset) = (Vec::new(), start);
        write_struct(&mut entry, |fields| {
            let chunks = fields.list(1, STRUCT, self.leaves.num_columns());
            for (chunk, leaf) in group.chunks().zip(self.leaves.columns()) {
                write_struct(chunks, |fields| {
                    fields.i64(2, 0);
                    fields.nested(3, |fields| self.describe_chunk(chunk, leaf, offset, fields));
                });
                offset += (chunk.dictionary.len() + chunk.pages.len()) as u64;
            }
            fields.i64(2, group.chunks().map(|chunk| chunk.uncompressed_bytes as u64).sum());
            fields.i64(3, group.rows as u64);
            fields.i64(5, start);
            fields.i64(6, offset - start);
        });
        entry
    }

    /// The fields of Parquet's `ColumnMetaData`.
    fn describe_chunk(
        &self,
        chunk: &Chunk,
        leaf: &ColumnDescriptor,
        start: u64,
        fields: &mut Fields,
    ) {
        fields.i32(1, leaf.physical_type() as usize);
        let encodings = fields.list(2, I32, chunk.encodings.len());
        chunk.encodings.iter().for_each(|&encoding| write_integer(encodings, encoding as u64));
        let names = fields.list(3, BINARY, leaf.path().parts().len());
        leaf.path().parts().iter().for_each(|name| write_binary(names, name.as_bytes()));
        fields.i32(4, self.codec);
        fields.i64(5, chunk.values as u64);
        fields.i64(6, chunk.uncompressed_bytes as u64);
        fields.i64(7, (chunk.dictionary.len() + chunk.pages.len()) as u64);
        fields.i64(9, start + chunk.dictionary.len() as u64);
        if !chunk.dictionary.is_empty() {
            fields.i64(11, start);
        }
        fields.nested(12, |fields| {
            if let Some(nulls) = chunk.statistics.nulls {
                fields.i64(3, nulls);
            }
            if let Some([least, most]) = &chunk.statistics.range {
                fields.binary(5, &most.bytes);
                fields.binary(6, &least.bytes);
                fields.bool(7, most.is_exact);
                fields.bool(8, least.is_exact);
            }
            if let Some(nans) = chunk.statistics.nans {
                fields.i64(9, nans);
            }
        });
        let counts =
            || Kind::ALL.into_iter().zip(chunk.page_counts).filter(|&(_, count)| count > 0);
        if counts().count() > 0 {
            let list = fields.list(13, STRUCT, counts().count());
            for (kind, count) in counts() {
                write_struct(list, |fields| {
                    fields.i32(1, kind.numbers().0);
                    fields.i32(2, kind.numbers().1);
                    fields.i32(3, count);
                });
            }
        }
        if let Some(bytes) = chunk.string_bytes {
            fields.nested(16, |sizes| sizes.i64(1, bytes as u64));
        }
    }
}
