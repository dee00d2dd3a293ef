//! Writes Arrow's IPC file format. Tasks encode their batches at once, and the footer lists them.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, write_message,
};
use arrow_ipc::{Block, CompressionType, FooterBuilder, MetadataVersion};
use arrow_schema::{Schema, SchemaRef};

use super::output::{Output, SharedFile, refuse_directory};
use super::pool::Pool;
use super::{Compression, Target, pieces};
use crate::io::rows::{Consumer, Drain, RowSink, Sizes, Task};
use crate::types::{Batch, Result};

const MAGIC: &[u8] = b"ARROW1";
/// A message of no length, which ends the stream that the file holds.
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

struct Sink {
    schema: SchemaRef,
    options: IpcWriteOptions,
    sizes: Sizes,
    file: SharedFile<Vec<Block>>,
    buffers: Pool<Vec<u8>>,
    output: Output,
}

struct Writer<'a> {
    sink: &'a Sink,
    task: Task<'a>,
    context: IpcWriteContext,
    messages: Vec<u8>,
    /// With offsets from the start of `messages`.
    blocks: Vec<Block>,
}

pub(super) fn begin(target: &Target, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
    let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
    let options = options.try_with_compression(match target.compression {
        Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
        Compression::Zstd => Some(CompressionType::ZSTD),
        _ => None,
    })?;
    let describe = |schema: &Schema| {
        let (generator, mut tracker) = (IpcDataGenerator::default(), DictionaryTracker::new(true));
        let message =
            generator.schema_to_bytes_with_dictionary_tracker(schema, &mut tracker, &options);
        (message, !tracker.dict_id().is_empty())
    };
    // A file has one dictionary a field, and those inside lists and structs vary by batch.
    if let Some(field) = schema.fields().iter().find(|&it| describe(&Schema::new([it.clone()])).1) {
        return Err(target.refuse_type(field));
    }
    let mut head = [MAGIC, &[0, 0]].concat();
    write_message(&mut head, describe(schema).0, &options)?;
    let output = Output::new(target, refuse_directory)?;
    let file = SharedFile::create(output.path.clone(), &head, output.queue_bytes(sizes))
        .map_err(|error| output.error(error))?;
    Ok(Arc::new(Sink {
        schema: schema.clone(),
        options,
        sizes,
        file,
        buffers: Pool::new(),
        output,
    }))
}

impl Drain for Sink {
    fn heap_bytes(&self) -> usize {
        // A piece is expanded, encoded and compressed before it joins a vector that doubles.
        2 * self.sizes.share_bytes() + 8 * self.sizes.batch_bytes
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let (context, messages) = (Default::default(), self.buffers.take().unwrap_or_default());
        Ok(Box::new(Writer { sink: self, task, context, messages, blocks: Vec::new() }))
    }
}

impl RowSink for Sink {
    fn held_bytes(&self) -> usize {
        self.file.long.queue_bytes
    }

    fn close(&self) -> Result<()> {
        self.buffers.clear();
        let (end, blocks) = std::mem::take(&mut *self.file.turns.after());
        // The one way to a builder without depending on its crate.
        let mut builder = IpcSchemaEncoder::new().schema_to_fb(&Schema::empty());
        builder.reset();
        let (dictionaries, batches) =
            (builder.create_vector::<Block>(&[]), builder.create_vector(&blocks));
        let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &self.schema);
        let mut footer = FooterBuilder::new(&mut builder);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        builder.finish(footer, None);
        let footer = builder.finished_data();
        let tail = [&END_OF_STREAM, footer, &(footer.len() as i32).to_le_bytes(), MAGIC];
        (self.file.write(end, |cursor| tail.iter().try_for_each(|part| cursor.write_all(part))))
            .and_then(|()| self.file.long.finish())
            .map_err(|error| self.output.error(error))
    }

    fn publish(&self) -> Result<()> {
        self.output.publish()
    }
}

impl Consumer for Writer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Sink { schema, options, sizes, .. } = self.sink;
        pieces::for_each(batch, sizes.batch_bytes, &mut |piece| {
            let (batch, tracker) =
                (piece.batch.to_record_batch(schema)?, &mut DictionaryTracker::new(true));
            let (_, message) =
                IpcDataGenerator::default().encode(&batch, tracker, options, &mut self.context)?;
            let start = self.messages.len();
            let (header, body) = write_message(&mut self.messages, message, options)?;
            self.blocks.push(Block::new(start as i64, header as i32, body as i64));
            if self.messages.len() < sizes.share_bytes() {
                return Ok(());
            }
            let offset = self.claim()?;
            self.write(offset).map_err(|error| self.sink.output.error(error))
        })
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let offset = if self.blocks.is_empty() { None } else { Some(self.claim()?) };
        self.sink.file.turns.pass(self.task);
        if let Some(offset) = offset {
            self.write(offset).map_err(|error| self.sink.output.error(error))?;
        }
        self.sink.buffers.give(self.messages);
        Ok(())
    }
}

impl Writer<'_> {
    fn claim(&mut self) -> Result<u64> {
        self.sink.file.claim(self.task, self.messages.len(), |offset, blocks| {
            self.blocks.iter_mut().for_each(|it| it.set_offset(it.offset() + offset as i64));
            blocks.append(&mut self.blocks);
        })
    }

    fn write(&mut self, offset: u64) -> io::Result<()> {
        self.sink.file.write(offset, |cursor| cursor.write_all(&self.messages))?;
        self.messages.clear();
        Ok(())
    }
}
