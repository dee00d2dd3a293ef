//! The schema of a file or stream, and where its messages lie. All of them lie within the file.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::{ArrayData, layout};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::{Message, MessageHeader, root_as_footer, root_as_message};
use arrow_schema::{DataType, Schema, SchemaRef};

use super::{FILE_MAGIC, MESSAGE_MAGIC};
use crate::io::rows::conform::{Columns, corrupt};
use crate::io::rows::file::{InputFile, REQUEST_WORTH_BYTES, Reads, Window};
use crate::types::{Error, Result};

/// Room for the schema of some hundred thousand columns.
const MAX_METADATA_BYTES: u64 = 64 << 20;

pub(super) struct Index {
    pub(super) file: InputFile,
    pub(super) columns: Arc<Columns>,
    pub(super) stored: SchemaRef,
    pub(super) fields: Vec<Shape>,
    pub(super) batches: Vec<Block>,
    pub(super) dictionaries: Vec<Block>,
    /// Whether a dictionary holds only for the batches after it, and some batch comes before one.
    pub(super) is_sequential: bool,
}

/// Where a message lies.
pub(super) struct Block {
    pub(super) start: u64,
    pub(super) body: Range<u64>,
}

/// What a field and its children take up in each record batch.
#[derive(Default)]
pub(super) struct Shape {
    pub(super) nodes: usize,
    /// But for the data buffers of views, which each batch counts.
    pub(super) buffers: usize,
    pub(super) views: usize,
    pub(super) has_dictionary: bool,
    /// The number of the field's own dictionary.
    pub(super) dictionary: Option<i64>,
}

impl Index {
    pub(super) fn read(file: &InputFile) -> Result<Self> {
        match file.head() {
            head if head.starts_with(FILE_MAGIC) => Self::of_file(file),
            head if head.starts_with(MESSAGE_MAGIC) => Self::of_stream(file),
            head if head.starts_with(b"FEA1") => Err(corrupt("Feather version 1 is not supported")),
            _ => Err(corrupt("not an Arrow IPC file or stream")),
        }
    }

    pub(super) fn count_rows(&self) -> Result<usize> {
        self.batches.iter().try_fold(0usize, |rows, block| {
            let header = self.file.read_range(block.start..block.body.start)?;
            let batch = message(&header)?.header_as_record_batch().ok_or_else(malformed_message)?;
            Ok(rows.saturating_add(batch.length() as usize))
        })
    }

    fn new(file: &InputFile, schema: Option<arrow_ipc::Schema>) -> Result<Self> {
        let schema = schema.ok_or_else(|| corrupt("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(corrupt("its byte order is not this machine's"));
        }
        let columns = Columns::new(try_fb_to_schema(schema)?.fields);
        let fields =
            columns.stored.iter().zip(schema.fields().into_iter().flatten()).map(|(field, raw)| {
                let mut shape =
                    Shape { dictionary: raw.dictionary().map(|it| it.id()), ..Shape::default() };
                shape.add(&ArrayData::new_empty(field.data_type()));
                shape
            });
        Ok(Self {
            file: file.clone(),
            stored: Arc::new(Schema::new(columns.stored.clone())),
            fields: fields.collect(),
            columns,
            batches: Vec::new(),
            dictionaries: Vec::new(),
            is_sequential: false,
        })
    }

    fn of_file(file: &InputFile) -> Result<Self> {
        let end = file.len().saturating_sub(10);
        let tail = file.read_range(end..file.len())?;
        let len = tail.strip_suffix(b"ARROW1").and_then(|len| len.try_into().ok());
        let len = len.map(|len| u64::from(u32::from_le_bytes(len)));
        let len = len.filter(|&len| len <= end.min(MAX_METADATA_BYTES));
        let bytes = file.read_range(end - len.ok_or_else(|| corrupt("truncated"))?..end)?;
        let footer = root_as_footer(&bytes).map_err(|_| corrupt("its footer is malformed"))?;
        let place = |block: &arrow_ipc::Block| {
            Block::new(
                file,
                block.offset() as u64,
                block.metaDataLength() as u64,
                block.bodyLength(),
            )
        };
        Ok(Self {
            batches: footer
                .recordBatches()
                .into_iter()
                .flatten()
                .map(place)
                .collect::<Result<_>>()?,
            dictionaries: footer
                .dictionaries()
                .into_iter()
                .flatten()
                .map(place)
                .collect::<Result<_>>()?,
            ..Self::new(file, footer.schema())?
        })
    }

    fn of_stream(file: &InputFile) -> Result<Self> {
        let window_bytes = if file.is_remote() { REQUEST_WORTH_BYTES } else { 1 << 10 };
        let mut window = Window::new(&Reads::new(file), file.len(), window_bytes);
        let (mut index, mut at) = (None::<Self>, 0);
        while at < file.len() {
            let len =
                window.get(at, 8)?.strip_prefix(MESSAGE_MAGIC).ok_or_else(malformed_message)?;
            let len = 8 + u64::from(u32::from_le_bytes(bytemuck::pod_read_unaligned(len)));
            if len == 8 {
                if at + len < file.len() {
                    return Err(corrupt("more bytes follow the end of its stream"));
                }
                break;
            }
            Block::new(file, at, len, 0)?;
            let message = message(window.get(at, len as usize)?)?;
            let block = Block::new(file, at, len, message.bodyLength())?;
            at = block.body.end;
            match (&mut index, message.header_type()) {
                (None, _) => index = Some(Self::new(file, message.header_as_schema())?),
                (Some(index), MessageHeader::RecordBatch) => index.batches.push(block),
                (Some(index), MessageHeader::DictionaryBatch) => {
                    index.is_sequential |= !index.batches.is_empty();
                    index.dictionaries.push(block);
                }
                _ => return Err(malformed_message()),
            }
        }
        index.map_or_else(|| Self::new(file, None), Ok)
    }
}

impl Block {
    fn new(file: &InputFile, start: u64, header_bytes: u64, body_bytes: i64) -> Result<Self> {
        let body = start.saturating_add(header_bytes);
        let end = body.saturating_add(body_bytes as u64);
        match end <= file.len() {
            true if header_bytes > MAX_METADATA_BYTES => Err(malformed_message()),
            true => Ok(Self { start, body: body..end }),
            false => Err(corrupt("truncated")),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        (self.body.end - self.start) as usize
    }
}

impl Shape {
    fn add(&mut self, empty: &ArrayData) {
        let layout = layout(empty.data_type());
        self.nodes += 1;
        self.buffers += usize::from(layout.can_contain_null_mask) + layout.buffers.len();
        self.views += usize::from(layout.variadic);
        match empty.data_type() {
            DataType::Dictionary(..) => self.has_dictionary = true,
            _ => empty.child_data().iter().for_each(|child| self.add(child)),
        }
    }
}

/// The message whose bytes, up to its body, are `header`.
pub(super) fn message(header: &[u8]) -> Result<Message<'_>> {
    let flatbuffer = header.strip_prefix(MESSAGE_MAGIC).unwrap_or(header).get(4..);
    flatbuffer.and_then(|bytes| root_as_message(bytes).ok()).ok_or_else(malformed_message)
}

pub(super) fn malformed_message() -> Error {
    corrupt("a message is malformed")
}
