//! Joins.
//!
//! The build side is stored first. If it fits in memory it becomes a [`table`] that the other side
//! [streams](stream) through. If not, both sides are [`partitioned`] by the hashes of their keys.

mod keys;
mod ordered;
mod partitioned;
mod probe;
mod stream;
mod table;

use std::sync::Arc;

use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Schema, SchemaRef};

use self::keys::Keys;
use self::ordered::Ordered;
use super::partition::place;
use super::{Gather, Gathered, Room, Rounds};
use crate::io::rows::{Consumer, Drain, Spread, Task};
use crate::journal::{Replicated, State};
use crate::store::{Exchange, Scatterer};
use crate::types::pile::batch_bytes;
use crate::types::{Batch, Result, field};

/// One input of a join.
pub(crate) struct Side {
    pub(crate) schema: SchemaRef,
    /// With no key every row matches every other.
    pub(crate) keys: Vec<usize>,
    /// The columns that the result has.
    pub(crate) outputs: Vec<usize>,
}

/// Which rows the result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// Matching pairs and, beside nulls, the unmatched rows of the sides marked.
    Pairs { unmatched_build: bool, unmatched_probe: bool },
    /// The probe rows that have a match, once each.
    Matched,
    /// The probe rows that have none.
    Unmatched,
    /// Every probe row in its order, beside its matches or nulls. Null matches null.
    InOrder,
}

/// Where the two sides are in an array of both.
const BUILD: usize = 0;
const PROBE: usize = 1;

/// Gathers `build`, which is probably the smaller. The result has the outputs of `probe`, then those of `build`.
pub(crate) fn gather(build: Side, probe: Side, keep: Keep, room: &Room) -> Result<Arc<dyn Gather>> {
    let plan = Plan::new(&build, &probe, keep, room)?;
    let numbered = (keep == Keep::InOrder).then(|| {
        let mut fields = probe.schema.fields().to_vec();
        let outputs = [&probe.outputs[..], &[fields.len()]].concat();
        fields.push(field("", DataType::UInt64));
        let probe = Side { schema: Arc::new(Schema::new(fields)), outputs, ..probe };
        Plan::new(&build, &probe, keep, room)
    });
    let (numbered, rows) = (numbered.transpose()?, Exchange::new(&room.spill, 1));
    Ok(Arc::new(Build { plan, numbered, rows, key_bytes: Replicated::new(Sum(0)) }))
}

struct Plan {
    sides: [Stored; 2],
    /// Those in which the keys are compared.
    types: Vec<DataType>,
    wanted: Wanted,
    matches_nulls: bool,
    room: Room,
}

impl Plan {
    fn new(build: &Side, probe: &Side, keep: Keep, room: &Room) -> Result<Arc<Self>> {
        let (types, [build_keys, probe_keys]) = Keys::of_sides(build, probe)?;
        let unmatched = |is_kept: bool| is_kept.then_some(Lone::Unmatched);
        let (pairs, lone) = match keep {
            Keep::Pairs { unmatched_build, unmatched_probe } => {
                (true, [unmatched(unmatched_build), unmatched(unmatched_probe)])
            }
            Keep::Matched => (false, [None, Some(Lone::Matched)]),
            Keep::Unmatched => (false, [None, Some(Lone::Unmatched)]),
            Keep::InOrder => (true, [None, Some(Lone::Unmatched)]),
        };
        let sides = [Stored::new(build, build_keys), Stored::new(probe, probe_keys)];
        let (wanted, matches_nulls) = (Wanted { pairs, lone }, keep == Keep::InOrder);
        Ok(Arc::new(Self { sides, types, wanted, matches_nulls, room: room.clone() }))
    }

    /// The rows that match nothing, since a key is null.
    fn unmatchable(&self, keys: &Batch) -> Option<NullBuffer> {
        let all =
            keys.columns.iter().filter(|_| !self.matches_nulls).map(|key| key.logical_nulls());
        all.fold(None, |all, next| NullBuffer::union(all.as_ref(), next.as_ref()))
    }
}

/// The rows that a join, or one of its tasks, gives.
#[derive(Clone, Copy)]
struct Wanted {
    pairs: bool,
    /// Of each side, the rows that come with no partner.
    lone: [Option<Lone>; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Lone {
    Matched,
    Unmatched,
}

/// A side, cut down to the columns that the join uses. Other positions are among those.
struct Stored {
    columns: Vec<usize>,
    keys: Keys,
    outputs: Vec<usize>,
    output_types: Vec<DataType>,
}

impl Stored {
    fn new(side: &Side, mut keys: Keys) -> Self {
        let mut columns = Vec::new();
        keys.positions.iter_mut().for_each(|at| *at = place(&mut columns, *at));
        let outputs = side.outputs.iter().map(|&at| place(&mut columns, at)).collect();
        let types = side.outputs.iter().map(|&at| side.schema.field(at).data_type().clone());
        Self { columns, keys, outputs, output_types: types.collect() }
    }
}

struct Build {
    plan: Arc<Plan>,
    /// The plan for partitions, if their rows must be brought back to their order.
    numbered: Option<Arc<Plan>>,
    rows: Arc<Exchange>,
    key_bytes: Arc<Replicated<Sum>>,
}

struct Sum(usize);

impl State for Sum {
    type Change = usize;

    fn apply(&mut self, more: usize) -> Result<()> {
        self.0 += more;
        Ok(())
    }
}

impl Drain for Build {
    fn heap_bytes(&self) -> usize {
        Scatterer::heap_bytes(self.plan.room.sizes.part_bytes)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let runs = Scatterer::new(&self.rows, task, self.plan.room.sizes.part_bytes);
        Ok(Box::new(Collector { build: self, runs, key_bytes: 0 }))
    }
}

impl Gather for Build {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let Self { plan, numbered, rows, key_bytes } = self;
        let extent = rows.extent(0);
        let bytes = table::peak_bytes(&plan.types, extent, key_bytes.lock().0);
        // Codes and the offsets of text have 32 bits.
        let has_codes = extent.rows.max(extent.bytes) < i32::MAX as usize;
        match if has_codes { plan.room.keep(bytes)? } else { None } {
            Some(kept) => stream::through(plan, rows, kept, rounds),
            None => {
                let probe = partitioned::then(numbered.as_ref().unwrap_or(plan), rows, rounds)?;
                Ok(Gathered::Then(match numbered.clone() {
                    Some(plan) => Arc::new(Ordered { plan, probe }),
                    None => probe,
                }))
            }
        }
    }
}

struct Collector<'a> {
    build: &'a Build,
    runs: Scatterer<'a>,
    key_bytes: usize,
}

impl Consumer for Collector<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let side = &self.build.plan.sides[BUILD];
        let batch = batch.project(&side.columns);
        self.key_bytes += batch_bytes(&batch.project(&side.keys.positions));
        self.runs.push(batch, &[])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.build.key_bytes.change(self.key_bytes)?;
        self.runs.finish()
    }
}
