//! Runs a user's function on each partition.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;

use super::Operator;
use crate::graph::rows::PartitionFn;
use crate::io::rows::{Consumer, Sizes, Spread, Task};
use crate::types::{Batch, Error, ErrorKind, Origin, Result};

pub(crate) struct Apply {
    pub(crate) function: Arc<PartitionFn>,
    pub(crate) input: SchemaRef,
    pub(crate) output: SchemaRef,
    /// The largest partition, if the user declared them. Otherwise a large one may be cut.
    pub(crate) declared_bytes: Option<usize>,
    pub(crate) sizes: Sizes,
    pub(crate) origin: Origin,
}

impl Apply {
    fn most_bytes(&self) -> usize {
        self.declared_bytes.map_or(0, |bytes| 2 * bytes).max(2 * self.sizes.part_bytes)
    }

    fn call(&self, batches: Vec<RecordBatch>) -> Result<Batch> {
        let whole = concat_batches(&self.input, &batches)?;
        drop(batches);
        let result = catch_unwind(AssertUnwindSafe(|| (self.function)(whole)))
            .unwrap_or_else(|payload| Err(Error::panicked("the closure", &*payload)))?;
        Batch::declared(&result, &self.output)
    }
}

impl Operator for Apply {
    fn heap_bytes(&self) -> usize {
        2 * (self.most_bytes() + self.sizes.batch_bytes)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(
        &'a self,
        _: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Applying { apply: self, batches: Vec::new(), bytes: 0, next }))
    }
}

struct Applying<'a> {
    apply: &'a Apply,
    batches: Vec<RecordBatch>,
    bytes: usize,
    next: Box<dyn Consumer + 'a>,
}

impl Applying<'_> {
    fn flush(&mut self) -> Result<()> {
        if self.batches.is_empty() {
            return Ok(());
        }
        self.bytes = 0;
        let result = self.apply.call(std::mem::take(&mut self.batches));
        let result = result.map_err(|error| error.at(self.apply.origin))?;
        result.cut(self.apply.sizes.batch_bytes).try_for_each(|batch| self.next.push(batch))
    }
}

impl Consumer for Applying<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let batch = batch.plain()?;
        self.bytes += batch.used_bytes();
        self.batches.push(batch.to_record_batch(&self.apply.input)?);
        match self.apply.declared_bytes {
            _ if self.bytes <= self.apply.most_bytes() => Ok(()),
            None => self.flush(),
            Some(_) => {
                let cause = "a partition has more than doubled since it was cut; repartition just before this";
                Err(self.apply.origin.error(ErrorKind::Memory, cause))
            }
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.next.finish()
    }
}
