//! Writes CSV and JSON Lines: one file or one a part, plain or compressed.
//!
//! A task drafts its lines, claims their place in the file, and writes them while later tasks do the
//! same. Compressed text is a series of whole gzip members or zstd frames. A worker sends
//! its text as it will be stored, and the driver only copies it.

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
use super::relay::{Post, Sender};
use super::{Compression, GZIP_LEVEL, Target, ZSTD_LEVEL};
use crate::io::rows::{Consumer, Drain, Parcel, RowSink, Sizes, Task};
use crate::types::{Batch, Error, Result};

/// The most text that is written or compressed at once: it stays in the cache until the kernel has it.
const MAX_BLOCK_BYTES: usize = 1 << 20;
/// What zstd at its level, or gzip, takes for itself besides twice the block.
const COMPRESSOR_BYTES: usize = 400 << 10;

struct Sink {
    encoder: Encoder,
    /// How each file begins.
    head: Vec<u8>,
    files: Files,
    output: Output,
}

/// Turns rows into stored text.
struct Encoder {
    /// Of the output, for messages.
    name: String,
    /// Absent if the rows are lines already.
    layout: Option<Layout>,
    cache: Cache,
    compression: Compression,
    sizes: Sizes,
    block_bytes: usize,
    buffers: Pool<Buffers>,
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
    encoder: &'a Encoder,
    end: End<'a>,
    buffers: Buffers,
}

enum End<'a> {
    /// With the task as the file counts it: the only task of a numbered file is its first.
    File(Arc<SharedFile>, Task<'a>),
    Driver(Post),
}

pub(super) fn begin(
    target: &Target,
    schema: Option<&SchemaRef>,
    sizes: Sizes,
) -> Result<Arc<dyn RowSink>> {
    let encoder = Encoder::new(target, schema, sizes)?;
    let header = encoder.layout.as_ref().map_or(&[][..], |it| &it.header);
    let output = Output::new(target, refuse_directory)?;
    let mut head = Vec::new();
    compress(target.compression, header, &mut head).map_err(|error| output.error(error))?;
    let files = match target.numbered() {
        Some((prefix, suffix)) => Files::Numbered { prefix: prefix.into(), suffix: suffix.into() },
        None => {
            let file = SharedFile::create(output.path.clone(), &head, output.queue_bytes(sizes));
            Files::One(file.map_err(|error| output.error(error))?.into())
        }
    };
    Ok(Arc::new(Sink { encoder, head, files, output }))
}

pub(super) fn sender(
    target: &Target,
    schema: Option<&SchemaRef>,
    sizes: Sizes,
) -> Result<Box<dyn Sender>> {
    Ok(Box::new(Encoder::new(target, schema, sizes)?))
}

impl Encoder {
    fn new(target: &Target, schema: Option<&SchemaRef>, sizes: Sizes) -> Result<Self> {
        Ok(Self {
            name: target.name.clone(),
            layout: schema.map(|schema| Layout::new(target, schema)).transpose()?,
            cache: Cache::new(sizes.task_bytes.min(sizes.part_bytes * 32)),
            compression: target.compression,
            sizes,
            block_bytes: (1 << (sizes.share_bytes() / 4).ilog2()).min(MAX_BLOCK_BYTES),
            buffers: Pool::new(),
        })
    }

    fn writer<'a>(&'a self, end: End<'a>) -> Box<Writer<'a>> {
        Box::new(Writer { encoder: self, end, buffers: self.buffers.take().unwrap_or_default() })
    }

    /// An error of the depot keeps its own words.
    fn error(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| Error::io(&self.name, error))
    }
}

impl Sender for Encoder {
    fn open<'a>(&'a self, post: Post) -> Box<dyn Consumer + 'a> {
        self.writer(End::Driver(post))
    }
}

impl Sink {
    /// The file of `task`, and the task as that counts it.
    fn file<'a>(&self, task: Task<'a>) -> Result<(Arc<SharedFile>, Task<'a>)> {
        Ok(match &self.files {
            Files::One(file) => (Arc::clone(file), task),
            Files::Numbered { prefix, suffix } => {
                let (number, width) = (task.number, (task.count - 1).to_string().len());
                let path = self.output.path.join(format!("{prefix}{number:0width$}{suffix}"));
                let file = SharedFile::create(path, &self.head, 0);
                (file.map_err(|error| self.output.error(error))?.into(), Task { number: 0, ..task })
            }
        })
    }
}

impl Drain for Sink {
    fn heap_bytes(&self) -> usize {
        let Encoder { compression, sizes, block_bytes, .. } = self.encoder;
        let compressor = match compression {
            Compression::None => 0,
            _ => COMPRESSOR_BYTES + 2 * block_bytes,
        };
        // Vectors double, and the last row may be as long as a batch.
        2 * (sizes.share_bytes() + block_bytes + sizes.batch_bytes) + compressor
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let (file, task) = self.file(task)?;
        Ok(self.encoder.writer(End::File(file, task)))
    }
}

impl RowSink for Sink {
    fn held_bytes(&self) -> usize {
        self.encoder.cache.limit_bytes() + self.output.queue_bytes(self.encoder.sizes)
    }

    fn receive(&self, task: Task, parcels: &[Parcel]) -> Result<()> {
        let (file, task) = self.file(task)?;
        let offset = file.claim(task, parcels.iter().map(Parcel::len).sum(), |_, ()| ())?;
        file.turns.pass(task);
        let written = file.write(offset, |cursor| {
            parcels.iter().try_for_each(|parcel| {
                let text = task.control.check().and_then(|()| parcel.to_vec());
                cursor.write_all(&text.map_err(io::Error::other)?)
            })
        });
        written.map_err(|error| self.encoder.error(error))
    }

    fn close(&self) -> Result<()> {
        self.encoder.buffers.clear();
        self.encoder.cache.clear();
        let Files::One(file) = &self.files else { return Ok(()) };
        file.long.finish().map_err(|error| self.output.error(error))
    }

    fn publish(&self) -> Result<()> {
        self.output.publish()
    }
}

impl Consumer for Writer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Encoder { layout, cache, sizes, block_bytes, compression, .. } = self.encoder;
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
        if self.encoder.compression != Compression::None && self.buffers.draft.len() > 0 {
            self.compress()?;
        }
        let offset = if self.ready_bytes() > 0 { Some(self.claim()?) } else { None };
        if let End::File(file, task) = &self.end {
            file.turns.pass(*task);
        }
        offset.map(|offset| self.write(offset)).transpose()?;
        self.encoder.buffers.give(self.buffers);
        Ok(())
    }
}

impl Writer<'_> {
    /// What the next `write` writes.
    fn ready_bytes(&self) -> usize {
        match self.encoder.compression {
            Compression::None => self.buffers.draft.len(),
            _ => self.buffers.compressed.len(),
        }
    }

    fn claim(&self) -> Result<u64> {
        match &self.end {
            End::File(file, task) => file.claim(*task, self.ready_bytes(), |_, ()| ()),
            End::Driver(_) => Ok(0),
        }
    }

    fn write(&mut self, offset: u64) -> Result<()> {
        let Self { encoder, end, buffers } = self;
        let written = match end {
            End::File(file, _) => file.write(offset, |cursor| {
                buffers.drain(encoder, offset, &mut |run| cursor.write_all(run))
            }),
            End::Driver(post) => {
                buffers.drain(encoder, offset, &mut |run| post.send(run).map_err(io::Error::other))
            }
        };
        written.map_err(|error| encoder.error(error))
    }

    fn compress(&mut self) -> Result<()> {
        let Buffers { draft, block, compressed } = &mut self.buffers;
        block.clear();
        (draft.drain(&mut |run| block.write_all(run)))
            .and_then(|()| compress(self.encoder.compression, block, compressed))
            .map_err(|error| self.encoder.error(error))
    }
}

impl Buffers {
    /// Gives the stored text that is ready, which goes at `offset`.
    fn drain(
        &mut self,
        encoder: &Encoder,
        offset: u64,
        write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { draft, block, compressed } = self;
        if encoder.compression != Compression::None {
            return write(compressed).map(|()| compressed.clear());
        }
        // Blocks end at round offsets, so that no page is sent to the disk twice.
        let size = encoder.block_bytes;
        let mut room = size - (offset % size as u64) as usize;
        block.clear();
        draft.drain(&mut |mut run| {
            while let Some((front, rest)) = run.split_at_checked(room) {
                if block.is_empty() {
                    write(front)?;
                } else {
                    block.extend_from_slice(front);
                    write(block)?;
                    block.clear();
                }
                (run, room) = (rest, size);
            }
            block.extend_from_slice(run);
            room -= run.len();
            Ok(())
        })?;
        write(block)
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
