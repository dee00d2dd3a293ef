//! Tables that are made of delayed batches, and the rows of a table as delayed batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;

use super::Delayed;
use crate::compute::{self, DelayedBlocks, Reach, Runtime, Work};
use crate::frame::LazyFrame;
use crate::io::rows::batches::{Batches, emit_as_requested};
use crate::io::rows::{Emit, Parts, RowSource, ScanRequest, Sizes, Task};
use crate::schedule::Spread;
use crate::schedule::calls::{Effort, Label};
use crate::types::{Batch, Origin, Result, check_distinct, position};

/// What a join takes a block to hold: enough that it keeps the other side, if that is small.
const ASSUMED_BLOCK_BYTES: usize = 64 << 20;

impl LazyFrame {
    /// A table whose rows are those of `blocks`, which must have the names and types of `schema`.
    ///
    /// A block runs when a task needs it and is then freed. Rows that several rounds read are stored.
    #[track_caller]
    pub fn from_delayed(
        blocks: impl IntoIterator<Item = Delayed<RecordBatch>>,
        schema: impl Into<SchemaRef>,
    ) -> Self {
        let (schema, origin): (Arc<Schema>, _) = (schema.into(), Origin::here("from_delayed"));
        let blocks = Vec::from_iter(blocks.into_iter().map(Delayed::into_work));
        let source = check_distinct(schema.fields()).map(|()| {
            let empty = Batches::new(&schema, Vec::new());
            match blocks.is_empty() {
                true => Arc::new(empty) as Arc<dyn RowSource>,
                false => Arc::new(Stack { blocks, schema: empty.schema(), origin }),
            }
        });
        Self::from_source(source, origin)
    }

    /// A call for each of `count` equal runs of rows. Where those begin is known only from all the
    /// rows, so the table is first stored as by [`persist`](Self::persist), and each call reads its own.
    #[track_caller]
    pub fn to_delayed(&self, count: usize) -> Result<Vec<Delayed<RecordBatch>>> {
        let origin = Origin::here("to_delayed");
        let (root, cut) = (self.root()?, Self::partitions(count).map_err(|it| it.at(origin))?);
        let label = Label { origin, effort: Effort::Reads };
        let whole = Label { origin: Origin { operation: "store", ..origin }, ..label };
        let whole: Delayed<(Arc<dyn Parts>, SchemaRef)> = Delayed::new(whole, (), move |()| {
            let runtime = Runtime::current()?;
            let table = compute::persist_rows(&root, Some(cut), &runtime)?;
            let parts = table.scan(&ScanRequest {
                columns: table.schema().fields().to_vec(),
                conditions: Vec::new(),
                rows: None,
                sizes: Sizes::within(runtime.memory_limit()),
            })?;
            Ok(Arc::new((parts, table.schema())))
        });
        let whole = whole.reaching(Reach::Everywhere);
        let block = |number| {
            Delayed::new(label, whole.clone(), move |(parts, schema)| {
                let mut batches = Vec::new();
                parts.read(Task { number, count, control: &() }, &mut |batch| {
                    batches.push(batch.to_record_batch(&schema)?);
                    Ok(())
                })?;
                Ok(Arc::new(concat_batches(&schema, &batches)?))
            })
        };
        Ok((0..count).map(block).collect())
    }
}

struct Stack {
    blocks: Vec<Work>,
    schema: SchemaRef,
    origin: Origin,
}

impl RowSource for Stack {
    fn name(&self) -> String {
        format!("{} delayed blocks", self.blocks.len())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn runs_calls(&self) -> bool {
        true
    }

    fn size_hint(&self) -> usize {
        self.blocks.len().saturating_mul(ASSUMED_BLOCK_BYTES)
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let positions = request.columns.iter().map(|it| position(&self.schema, it.name()));
        Ok(Arc::new(Scan {
            blocks: DelayedBlocks::new(&self.blocks, request.sizes.task_bytes)?,
            count: self.blocks.len(),
            schema: self.schema(),
            positions: positions.collect::<Result<_>>()?,
            request: request.clone(),
            origin: self.origin,
        }))
    }
}

struct Scan {
    blocks: DelayedBlocks,
    count: usize,
    schema: SchemaRef,
    positions: Vec<usize>,
    request: ScanRequest,
    origin: Origin,
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.count
    }

    // The size of a block is not declared, so it gets a task's whole share.
    fn heap_bytes(&self) -> usize {
        self.request.sizes.task_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn is_remote(&self) -> bool {
        self.blocks.waits
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let block: RecordBatch = compute::unshared(self.blocks.value(task.number)?)?;
        let block = Batch::declared(&block, &self.schema).map_err(|error| {
            self.origin.error(error.kind(), format_args!("block {}: {error}", task.number))
        })?;
        emit_as_requested(&block.project(&self.positions), &self.request, emit)
    }
}
