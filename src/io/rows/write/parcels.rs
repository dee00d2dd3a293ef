//! Rows on their way from a worker to the driver's sink, already cut as that would cut them.
//!
//! A parcel is a series of [pieces](Piece), each its measure and then a stream in Arrow's IPC format.
//! The measure travels because it was taken with dictionaries, which do not.

use std::io::Read;

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, SchemaRef};

use super::pieces::{self, Piece};
use super::relay::{Post, Sender};
use crate::io::rows::{Consumer, Parcel, Task};
use crate::types::{Batch, Result};

pub(super) struct Packer {
    pub(super) schema: SchemaRef,
    /// The limit that the sink gives to [`pieces::for_each`].
    pub(super) piece_bytes: usize,
    /// A parcel is sent once it has this much.
    pub(super) parcel_bytes: usize,
}

struct Packing<'a> {
    packer: &'a Packer,
    post: Post,
    parcel: Vec<u8>,
}

impl Sender for Packer {
    fn open<'a>(&'a self, post: Post) -> Box<dyn Consumer + 'a> {
        Box::new(Packing { packer: self, post, parcel: Vec::new() })
    }
}

impl Consumer for Packing<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Packer { schema, piece_bytes, parcel_bytes } = self.packer;
        pieces::for_each(batch, *piece_bytes, &mut |piece| {
            self.parcel.extend(piece.bytes.to_ne_bytes());
            let mut stream = StreamWriter::try_new(&mut self.parcel, schema)?;
            stream.write(&piece.batch.to_record_batch(schema)?)?;
            stream.finish()?;
            drop(stream);
            if self.parcel.len() >= *parcel_bytes {
                self.post.send(&self.parcel)?;
                self.parcel.clear();
            }
            Ok(())
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if self.parcel.is_empty() { Ok(()) } else { self.post.send(&self.parcel) }
    }
}

/// Gives each piece of `parcels`.
pub(in crate::io::rows) fn unpack(
    task: Task,
    parcels: &[Parcel],
    visit: &mut dyn FnMut(Piece) -> Result<()>,
) -> Result<()> {
    for parcel in parcels {
        let parcel = parcel.to_vec()?;
        let (mut rest, mut measure) = (&parcel[..], [0; size_of::<usize>()]);
        while !rest.is_empty() {
            task.control.check()?;
            rest.read_exact(&mut measure).map_err(ArrowError::from)?;
            for rows in StreamReader::try_new(&mut rest, None)? {
                let (_, columns, rows) = rows?.into_parts();
                let bytes = usize::from_ne_bytes(measure);
                visit(Piece { batch: Batch::new(columns, rows), bytes })?;
            }
        }
    }
    Ok(())
}
