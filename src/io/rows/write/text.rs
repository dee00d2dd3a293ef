//! Writes CSV and JSON Lines: one file or one a part, plain or compressed.
//!
//! A task drafts its lines, claims their place in the file, and writes them while later tasks do the
//! same. Compressed text is a series of whole gzip members or zstd frames.

mod cache;
mod draft;
mod lines;

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;

use self::cache::Cache;
use self::draft::Draft;
use self::lines::Layout;
use super::output::{Output, SharedFile, refuse_directory};
use super::pool::Pool;
use super::{Compression, GZIP_LEVEL, Target, ZSTD_LEVEL};
use crate::io::rows::{Consumer, Drain, RowSink, Sizes, Task};
use crate::types::{Batch, Result};

/// The most text that is written or compressed at once: it stays in the cache until the kernel has it.
const MAX_BLOCK_BYTES: usize = 1 << 20;
/// What zstd at its level, or gzip, takes for itself besides twice the block.
const COMPRESSOR_BYTES: usize = 400 << 10;

struct Sink {
    /// Absent if the rows are lines already.
    layout: Option<Layout>,
    cache: Cache,
    compression: Compression,
    /// How each file begins.
    head: Vec<u8>,
    files: Files,
    sizes: Sizes,
    block_bytes: usize,
    buffers: Pool<Buffers>,
    output: Output,
}

enum Files {
    One(Arc<SharedFile>),
    Numbered { prefix: String, suffix: String },
}

#[derive(Default)]
struct Buffers {
    draft: Draft,
    block: Vec<u8>,
    compressed: Vec<u8>,
}

struct Writer<'a> {
    sink: &'a Sink,
    /// As the file counts it: the only task of a numbered file is its first.
    task: Task<'a>,
    file: Arc<SharedFile>,
    buffers: Buffers,
}

pub(super) fn begin(
    target: &Target,
    schema: Option<&SchemaRef>,
    sizes: Sizes,
) -> Result<Arc<dyn RowSink>> {
    let layout = schema.map(|schema| Layout::new(target, schema)).transpose()?;
    let (header, compression) =
        (layout.as_ref().map_or(&[][..], |it| &it.header), target.compression);
    let output = Output::new(target, refuse_directory)?;
    let mut head = Vec::new();
    compress(compression, header, &mut head).map_err(|error| output.error(error))?;
    let files = match target.numbered() {
        Some((prefix, suffix)) => Files::Numbered { prefix: prefix.into(), suffix: suffix.into() },
        None => {
            let file = SharedFile::create(output.path.clone(), &head);
            Files::One(file.map_err(|error| output.error(error))?.into())
        }
    };
    let block_bytes = (1 << (sizes.share_bytes() / 4).ilog2()).min(MAX_BLOCK_BYTES);
    let (cache, buffers) = (Cache::new(sizes.task_bytes.min(sizes.part_bytes * 32)), Pool::new());
    Ok(Arc::new(Sink {
        layout,
        cache,
        compression,
        head,
        files,
        sizes,
        block_bytes,
        buffers,
        output,
    }))
}

impl Drain for Sink {
    fn heap_bytes(&self) -> usize {
        let compressor = match self.compression {
            Compression::None => 0,
            _ => COMPRESSOR_BYTES + 2 * self.block_bytes,
        };
        // Vectors double, and the last row may be as long as a batch.
        2 * (self.sizes.share_bytes() + self.block_bytes + self.sizes.batch_bytes) + compressor
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let (file, task) = match &self.files {
            Files::One(file) => (Arc::clone(file), task),
            Files::Numbered { prefix, suffix } => {
                let (number, width) = (task.number, (task.count - 1).to_string().len());
                let path = self.output.path.join(format!("{prefix}{number:0width$}{suffix}"));
                let file = SharedFile::create(path, &self.head);
                (file.map_err(|error| self.output.error(error))?.into(), Task { number: 0, ..task })
            }
        };
        let buffers = self.buffers.take().unwrap_or_default();
        Ok(Box::new(Writer { sink: self, task, file, buffers }))
    }
}

impl RowSink for Sink {
    fn held_bytes(&self) -> usize {
        self.cache.limit_bytes()
    }

    fn close(&self) -> Result<()> {
        self.buffers.clear();
        self.cache.clear();
        Ok(())
    }

    fn publish(&self) -> Result<()> {
        self.output.publish()
    }
}

impl Consumer for Writer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Sink { layout, cache, sizes, block_bytes, compression, .. } = self.sink;
        let mut lines = layout.as_ref().map(|it| it.lines(&batch, cache)).transpose()?;
        let is_plain = *compression == Compression::None;
        for row in 0..batch.rows {
            let Buffers { draft, compressed, .. } = &mut self.buffers;
            match &mut lines {
                Some(lines) => lines.write(row, draft)?,
                None => draft.text.extend(batch.columns[0].as_binary::<i64>().value(row)),
            }
            let held = draft.held_bytes() + compressed.len();
            if !is_plain && draft.len() >= *block_bytes {
                self.compress()?;
            }
            if held >= sizes.share_bytes() {
                let offset = self.claim()?;
                self.write(offset)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.sink.compression != Compression::None && self.buffers.draft.len() > 0 {
            self.compress()?;
        }
        let offset = if self.ready_bytes() > 0 { Some(self.claim()?) } else { None };
        self.file.turns.pass(self.task);
        offset.map(|offset| self.write(offset)).transpose()?;
        self.sink.buffers.give(self.buffers);
        Ok(())
    }
}

impl Writer<'_> {
    /// What the next `write` writes.
    fn ready_bytes(&self) -> usize {
        match self.sink.compression {
            Compression::None => self.buffers.draft.len(),
            _ => self.buffers.compressed.len(),
        }
    }

    fn claim(&self) -> Result<u64> {
        self.file.claim(self.task, self.ready_bytes(), |_, ()| ())
    }

    fn write(&mut self, offset: u64) -> Result<()> {
        let Buffers { draft, block, compressed } = &mut self.buffers;
        let written = self.file.write(offset, |cursor| {
            if self.sink.compression != Compression::None {
                return cursor.write_all(compressed).map(|()| compressed.clear());
            }
            // Blocks end at round offsets, so that no page is sent to the disk twice.
            let size = self.sink.block_bytes;
            let mut room = size - (offset % size as u64) as usize;
            block.clear();
            draft.drain(&mut |mut run| {
                while let Some((front, rest)) = run.split_at_checked(room) {
                    if block.is_empty() {
                        cursor.write_all(front)?;
                    } else {
                        block.extend_from_slice(front);
                        cursor.write_all(block)?;
                        block.clear();
                    }
                    (run, room) = (rest, size);
                }
                block.extend_from_slice(run);
                room -= run.len();
                Ok(())
            })?;
            cursor.write_all(block)
        });
        written.map_err(|error| self.sink.output.error(error))
    }

    fn compress(&mut self) -> Result<()> {
        let Buffers { draft, block, compressed } = &mut self.buffers;
        block.clear();
        (draft.drain(&mut |run| block.write_all(run)))
            .and_then(|()| compress(self.sink.compression, block, compressed))
            .map_err(|error| self.sink.output.error(error))
    }
}

/// Appends `text` as one gzip member or zstd frame, or as it is.
fn compress(compression: Compression, text: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    match compression {
        Compression::Gzip => {
            let mut encoder =
                flate2::write::GzEncoder::new(out, flate2::Compression::new(GZIP_LEVEL));
            encoder.write_all(text).and_then(|()| encoder.try_finish())
        }
        Compression::Zstd => {
            let mut encoder = zstd::Encoder::new(out, ZSTD_LEVEL)?;
            encoder.set_pledged_src_size(Some(text.len() as u64))?;
            encoder.include_checksum(true)?;
            encoder.write_all(text).and_then(|()| encoder.do_finish())
        }
        _ => out.write_all(text),
    }
}
