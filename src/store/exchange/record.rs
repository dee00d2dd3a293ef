//! What the tasks of a job tell all its processes of an exchange.
//!
//! Sizes are in the head of a record. Rows stay in its body until a task reads them.

use arrow_ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::{Blob, Exchange, Extent};
use crate::journal::{Piece, Record, Replica};
use crate::types::{Error, ErrorKind, Result};

/// `shares` has the size of each partition in the run.
#[derive(Serialize, Deserialize)]
pub(super) enum Head {
    /// The body is a block of `len` bytes, which took `allocated` in memory, and then its types.
    Put {
        task: usize,
        len: usize,
        allocated: usize,
        shares: Vec<Extent>,
    },
    Cut {
        run: usize,
        shares: Vec<Extent>,
    },
}

impl Replica for Exchange {
    fn absorb(&self, record: Record) -> Result<()> {
        match record.head()? {
            Head::Put { task, len, allocated, shares } => {
                if self.types.get().is_none() {
                    let types = read_types(&record.body, len)?;
                    self.types.get_or_init(|| types);
                }
                self.blobs.spill.pass_over(allocated);
                self.add(task, Blob::Recorded(Box::new((record.body, len))), &shares, &())
            }
            Head::Cut { run, shares } => self.index(&self.ordered()[run], &shares, &()),
        }
    }
}

pub(super) fn spell_types(types: &[DataType]) -> Vec<u8> {
    let fields = Vec::from_iter(types.iter().map(|it| Field::new("", it.clone(), true)));
    let mut tracker = DictionaryTracker::new(false);
    let mut encoder = IpcSchemaEncoder::new().with_dictionary_tracker(&mut tracker);
    encoder.schema_to_fb(&Schema::new(fields)).finished_data().to_vec()
}

fn read_types(body: &Piece, start: usize) -> Result<Vec<DataType>> {
    let mut bytes = vec![0; body.len() - start];
    body.read(start, &mut bytes)?;
    let schema = arrow_ipc::root_as_schema(&bytes).map_err(|error| {
        Error::new(ErrorKind::Format, format_args!("cannot read rows from the cluster: {error}"))
    })?;
    let fields = try_fb_to_schema(schema)?.fields;
    Ok(fields.iter().map(|field| field.data_type().clone()).collect())
}
