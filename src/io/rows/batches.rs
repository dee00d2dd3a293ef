//! A table that is already in memory.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::{Emit, Parts, RowSource, ScanRequest, Task};
use crate::journal::Spread;
use crate::types::{Batch, Result, canonical_schema, converted, positions};

pub(crate) struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Batches {
    /// Every batch has `schema`.
    pub(crate) fn new(schema: &Schema, batches: Vec<RecordBatch>) -> Self {
        Self { schema: canonical_schema(schema), batches }
    }

    fn raw(&self) -> impl Iterator<Item = Batch> {
        self.batches.iter().map(|batch| Batch::new(batch.columns().to_vec(), batch.num_rows()))
    }
}

impl RowSource for Batches {
    fn name(&self) -> String {
        "batches in memory".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.raw().map(|batch| batch.used_bytes()).sum()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let positions = positions(&self.schema, request.columns.iter().map(|it| it.name()))?;
        let (mut parts, mut filled) = (vec![Vec::new()], 0);
        for batch in self.raw().map(|batch| batch.project(&positions)) {
            let row_bytes = batch.used_bytes().div_ceil(batch.rows.max(1));
            for piece in batch.cut(request.sizes.part_bytes) {
                let bytes = piece.rows * row_bytes;
                if filled > 0 && filled + bytes > request.sizes.part_bytes {
                    parts.push(Vec::new());
                    filled = 0;
                }
                filled += bytes;
                let last = parts.len() - 1;
                parts[last].push(piece);
            }
        }
        Ok(Arc::new(Slices { parts, request: request.clone() }))
    }
}

struct Slices {
    parts: Vec<Vec<Batch>>,
    request: ScanRequest,
}

impl Parts for Slices {
    fn count(&self) -> usize {
        self.parts.len()
    }

    fn heap_bytes(&self) -> usize {
        self.request.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let mut pieces = self.parts[task.number].iter();
        pieces.try_for_each(|piece| emit_as_requested(piece, &self.request, emit))
    }
}

/// Gives rows that have the columns of `request`, in its types and in batches of its size.
pub(crate) fn emit_as_requested(rows: &Batch, request: &ScanRequest, emit: Emit) -> Result<()> {
    rows.cut(request.sizes.batch_bytes).try_for_each(|batch| {
        let columns = batch.columns.iter().zip(&request.columns);
        let columns = columns.map(|(column, field)| converted(column, field.data_type()));
        emit(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
    })
}
