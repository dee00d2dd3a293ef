//! Encodes batches into a row group in memory.

use std::sync::Arc;

use arrow_array::new_null_array;
use arrow_cast::CastOptions;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};

use super::bounds::{Physical, Statistics};
use super::column::{Column, Scratch};
use super::general::General;
use super::page::Compressor;
use crate::io::rows::Sizes;
use crate::io::rows::write::{Compression, Target};
use crate::types::{Batch, Result, field, plain};

/// What the parquet crate takes for a column before it has any rows: buffers and a hash table.
const GENERAL_COLUMN_BYTES: usize = 96 << 10;
/// What zstd takes for pages of the usual size, which is the most of any codec.
const CODEC_BYTES: usize = 1 << 20;

/// What all the row groups of an output have in common.
pub(super) struct Plan {
    schema: SchemaRef,
    compression: Compression,
    /// Whether a column comes in another type than it is stored in.
    is_cast: Vec<bool>,
    sizes: Sizes,
}

/// The pages of one leaf column, and what the footer says of them.
#[derive(Default)]
pub(super) struct Chunk {
    /// A page, or nothing.
    pub(super) dictionary: Vec<u8>,
    pub(super) pages: Vec<u8>,
    pub(super) values: usize,
    pub(super) uncompressed_bytes: usize,
    pub(super) string_bytes: Option<usize>,
    pub(super) encodings: Vec<usize>,
    /// By [kind](super::page::Kind). All are 0 if they are not known.
    pub(super) page_counts: [usize; 3],
    pub(super) statistics: Statistics,
}

pub(super) struct Group {
    pub(super) rows: usize,
    /// For each column, its leaves.
    columns: Vec<Vec<Chunk>>,
}

pub(super) struct Encoder {
    columns: Vec<ColumnEncoder>,
    rows: usize,
    scratch: Scratch,
}

enum ColumnEncoder {
    Flat(Box<Column>),
    /// `None` until the group has rows.
    General(Option<Box<General>>),
}

impl Plan {
    pub(super) fn new(target: &Target, schema: &Schema, sizes: Sizes) -> Result<Self> {
        let fields = Vec::from_iter(schema.fields().iter().map(stored));
        for field in fields.iter().filter(|field| Physical::of(field.data_type()).is_none()) {
            let trial = General::new(field, target.compression)
                .and_then(|mut general| general.write(&new_null_array(field.data_type(), 1)));
            trial.map_err(|_| target.refuse_type(field))?;
        }
        let pairs = fields.iter().zip(schema.fields());
        let is_cast = pairs.map(|(ours, theirs)| ours.data_type() != theirs.data_type()).collect();
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            compression: target.compression,
            is_cast,
            sizes,
        })
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// What an encoder takes besides its pages.
    pub(super) fn idle_bytes(&self) -> usize {
        let bytes = |field: &FieldRef| match Physical::of(field.data_type()) {
            Some(_) => size_of::<Column>() + size_of::<Chunk>(),
            None => GENERAL_COLUMN_BYTES,
        };
        let codec_bytes = CODEC_BYTES.min(4 * self.sizes.share_bytes());
        self.schema.fields().iter().map(bytes).sum::<usize>() + codec_bytes
    }
}

/// Parquet has no unit of seconds, so other readers would see bare integers.
fn stored(given: &FieldRef) -> FieldRef {
    let data_type = match given.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(_) => DataType::Time32(TimeUnit::Millisecond),
        other => other.clone(),
    };
    field(given.name(), data_type)
}

impl Group {
    pub(super) fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.columns.iter().flatten()
    }

    pub(super) fn held_bytes(&self) -> usize {
        // Its small vectors take about as much again as a chunk itself.
        let bytes = |it: &Chunk| it.dictionary.len() + it.pages.len() + 2 * size_of::<Chunk>();
        self.chunks().map(bytes).sum()
    }
}

impl Encoder {
    pub(super) fn new(plan: &Plan) -> Self {
        let rows = plan.sizes.part_bytes / (size_of::<u64>() * plan.schema.fields().len().max(1));
        let column = |field: &FieldRef| match Physical::of(field.data_type()) {
            Some(physical) => ColumnEncoder::Flat(Column::new(physical, rows).into()),
            None => ColumnEncoder::General(None),
        };
        let columns = plan.schema.fields().iter().map(column).collect();
        Self { columns, rows: 0, scratch: Scratch::new(Compressor::new(plan.compression)) }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn bytes(&self) -> usize {
        let bytes = |column: &ColumnEncoder| match column {
            ColumnEncoder::Flat(column) => column.bytes(),
            ColumnEncoder::General(general) => general.as_ref().map_or(0, |it| it.bytes()),
        };
        self.columns.iter().map(bytes).sum()
    }

    /// What it keeps between groups.
    pub(super) fn capacity_bytes(&self) -> usize {
        let bytes = |column: &ColumnEncoder| match column {
            ColumnEncoder::Flat(column) => column.capacity_bytes(),
            ColumnEncoder::General(_) => 0,
        };
        self.columns.iter().map(bytes).sum::<usize>() + self.scratch.compressor.capacity_bytes()
    }

    pub(super) fn write(&mut self, plan: &Plan, batch: &Batch) -> Result<()> {
        for (at, encoder) in self.columns.iter_mut().enumerate() {
            let (field, mut column) = (&plan.schema.fields()[at], batch.columns[at].clone());
            if plan.is_cast[at] {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                column =
                    arrow_cast::cast_with_options(&plain(&column)?, field.data_type(), &strict)?;
            }
            match encoder {
                ColumnEncoder::Flat(flat) => flat.write(&column, &mut self.scratch)?,
                ColumnEncoder::General(Some(general)) => general.write(&column)?,
                ColumnEncoder::General(none) => {
                    none.insert(General::new(field, plan.compression)?.into()).write(&column)?;
                }
            }
        }
        self.rows += batch.rows;
        Ok(())
    }

    /// Ends a group that has rows, and is then ready for the next.
    pub(super) fn finish(&mut self) -> Result<Group> {
        let finish = |column: &mut ColumnEncoder| match column {
            ColumnEncoder::Flat(flat) => Ok(vec![flat.finish(&mut self.scratch.compressor)?]),
            ColumnEncoder::General(it) => it.take().map_or(Ok(Vec::new()), |it| it.finish()),
        };
        let columns = self.columns.iter_mut().map(finish).collect::<Result<_>>()?;
        Ok(Group { rows: std::mem::take(&mut self.rows), columns })
    }

    /// Takes back the buffers of a group that has been written. No other may have been begun.
    pub(super) fn recycle(&mut self, group: Group) {
        for (encoder, mut chunks) in self.columns.iter_mut().zip(group.columns) {
            if let (ColumnEncoder::Flat(flat), Some(chunk)) = (encoder, chunks.pop()) {
                flat.recycle(chunk);
            }
        }
    }
}
