//! Serialised items, cut by the hashes of their keys into shares that fit in memory.
//!
//! An item is a row of an exchange: its hash and its bytes. So a share that is too large is cut again
//! with nothing decoded. Items with one key stay in their order.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{BinaryArray, UInt64Array};
use arrow_buffer::OffsetBuffer;
use foldhash::quality::FixedState;

use super::pass::{Part, Pass};
use crate::compute::{BagJob, Partitions};
use crate::io::rows::{Sizes, Task};
use crate::store::{Exchange, Extent, Scatterer};
use crate::types::stored::{Stored, pack};
use crate::types::{Batch, ByteSize, Error, ErrorKind, Origin, Result};

/// What decoded items are taken to hold on the heap, for each serialised byte.
pub(super) const HEAP_RATIO: usize = 3;
/// The most shares that one is cut into at once.
const MOST_CUTS: usize = 64;
/// Unlike keys that this many cuts have not parted are as good as one.
const MOST_LEVELS: u64 = 32;
/// Half of what the offsets of a column reach, so that a run of several fits too.
const MOST_ITEM_BYTES: usize = 1 << 30;

/// What items take once they are decoded and merged.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    /// In a table, if each has a key of its own.
    pub(super) entry_bytes: usize,
    /// In a group, if groups keep their items: its size, and whether it may own more.
    pub(super) kept: Option<(usize, bool)>,
}

/// Serialises the items of one task.
pub(super) struct Packer<'a> {
    scatterer: Scatterer<'a>,
    partitions: usize,
    pub(super) sizes: Sizes,
    hashes: Vec<u64>,
    ends: Vec<i32>,
    bytes: Vec<u8>,
}

impl Packer<'_> {
    #[inline]
    pub(super) fn push(&mut self, key: &(impl Stored + Hash), value: &impl Stored) -> Result<()> {
        pack(key, &mut self.bytes)?;
        pack(value, &mut self.bytes)?;
        self.end(FixedState::default().hash_one(key))
    }

    fn end(&mut self, hash: u64) -> Result<()> {
        if self.bytes.len() > MOST_ITEM_BYTES {
            let cause = format!("an item takes more than {}", ByteSize(MOST_ITEM_BYTES));
            return Err(Error::new(ErrorKind::Memory, cause));
        }
        self.hashes.push(hash);
        self.ends.push(self.bytes.len() as i32);
        let held = self.bytes.len() + size_of_val(&*self.hashes);
        if held < self.sizes.batch_bytes { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let places = Vec::from_iter(self.hashes.iter().map(|&it| place(it, 0, self.partitions)));
        let offsets = OffsetBuffer::new(std::mem::replace(&mut self.ends, vec![0]).into());
        let items = BinaryArray::new(offsets, self.bytes.as_slice().into(), None);
        let hashes = UInt64Array::from_iter_values(self.hashes.drain(..));
        self.bytes.clear();
        let batch = Batch::new(vec![Arc::new(hashes), Arc::new(items)], places.len());
        if places.is_empty() { Ok(()) } else { self.scatterer.push(batch, &places) }
    }
}

fn place(hash: u64, level: u64, count: usize) -> u32 {
    (((FixedState::with_seed(level).hash_one(hash) >> 32) * count as u64) >> 32) as u32
}

type Fill = Box<dyn Fn(&Part, &mut Packer) -> Result<()> + Send + Sync>;

/// Gives the items of one share, some at a time.
pub(super) type Share<'a> = &'a dyn Fn(&mut dyn FnMut(&BinaryArray) -> Result<()>) -> Result<()>;

pub(super) struct Shuffled {
    exchange: Arc<Exchange>,
    sizes: Sizes,
    footprint: Footprint,
}

impl Shuffled {
    /// Runs `fill`, which holds up to `fill_bytes`, on each of `input`.
    pub(super) fn gather(
        (job, input, origin): (&BagJob, Partitions, Origin),
        footprint: Footprint,
        (fill, fill_bytes): (Fill, usize),
    ) -> Result<Partitions> {
        let (sizes, count) = (job.room.sizes, input.gathered_count());
        let exchange = Exchange::new(&job.room.spill, count);
        let shuffled = Arc::new(Self { exchange, sizes, footprint });
        let shared = Arc::clone(&shuffled);
        let work = move |part: &Part| {
            let mut packer = Packer {
                scatterer: Scatterer::new(&shared.exchange, part.task, sizes.part_bytes),
                partitions: count,
                sizes,
                hashes: Vec::new(),
                ends: vec![0],
                bytes: Vec::new(),
            };
            fill(part, &mut packer)?;
            packer.flush()?;
            packer.scatterer.finish()
        };
        let passing = Scatterer::heap_bytes(sizes.part_bytes) + 4 * sizes.batch_bytes;
        let pass = Pass::new(origin, input, Box::new(work));
        Pass { heap_bytes: fill_bytes + passing, ..pass }.run(job)?;
        let weights = (0..count).map(|at| shuffled.weigh(shuffled.exchange.extent(at)));
        let heap_bytes = match weights.max().unwrap_or(0) {
            largest if largest <= sizes.task_bytes => largest + 4 * sizes.batch_bytes,
            largest => largest.min(shuffled.most_group_bytes()).max(passing),
        };
        Ok(Partitions { count, heap_bytes, is_remote: false, data: shuffled })
    }

    fn weigh(&self, extent: Extent) -> usize {
        extent.rows * self.footprint.entry_bytes + extent.bytes * HEAP_RATIO
    }

    fn most_group_bytes(&self) -> usize {
        2 * self.sizes.task_bytes
    }

    /// Gives a partition as shares that have no key in common.
    pub(super) fn read(
        &self,
        task: Task,
        merge: &mut dyn FnMut(Share) -> Result<()>,
    ) -> Result<()> {
        self.read_share(task, (&self.exchange, task.number), 1, merge)
    }

    fn read_share(
        &self,
        task: Task,
        (exchange, partition): (&Exchange, usize),
        level: u64,
        merge: &mut dyn FnMut(Share) -> Result<()>,
    ) -> Result<()> {
        let read = |each: &mut dyn FnMut(Batch) -> Result<()>| {
            exchange.read_batches(
                0..exchange.runs(),
                partition,
                self.sizes.batch_bytes,
                &mut |it| {
                    task.control.check()?;
                    each(it)
                },
            )
        };
        let extent = exchange.extent(partition);
        let cuts = self.weigh(extent).div_ceil(self.sizes.task_bytes);
        if cuts > 1 {
            if level < MOST_LEVELS && has_many_keys(exchange, partition, self.sizes)? {
                let finer = exchange.sibling(MOST_CUTS.min(2 * cuts));
                let count = finer.partitions();
                let mut scatterer = Scatterer::new(&finer, task, self.sizes.part_bytes);
                read(&mut |batch| {
                    let places = hashes(&batch).iter().map(|&hash| place(hash, level, count));
                    let places = Vec::from_iter(places);
                    scatterer.push(batch, &places)
                })?;
                scatterer.finish()?;
                return (0..count)
                    .try_for_each(|at| self.read_share(task, (&finer, at), level + 1, merge));
            }
            self.check_group(extent)?;
        }
        merge(&|each| read(&mut |batch| each(batch.columns[1].as_binary())))
    }

    fn check_group(&self, Extent { rows, bytes }: Extent) -> Result<()> {
        let Some((item_bytes, owns_more)) = self.footprint.kept else { return Ok(()) };
        let needed = rows * item_bytes + if owns_more { bytes } else { 0 };
        if needed <= self.most_group_bytes() {
            return Ok(());
        }
        let cause = format!(
            "a group of {rows} items needs {}, and one may take {}; use fold_by, or raise the memory limit",
            ByteSize(needed),
            ByteSize(self.most_group_bytes())
        );
        Err(Error::new(ErrorKind::Memory, cause))
    }
}

fn hashes(batch: &Batch) -> &[u64] {
    batch.columns[0].as_primitive::<UInt64Type>().values()
}

/// It stops at the second.
fn has_many_keys(exchange: &Exchange, partition: usize, sizes: Sizes) -> Result<bool> {
    let mut first = None;
    let outcome =
        exchange.read_batches(0..exchange.runs(), partition, sizes.batch_bytes, &mut |it| {
            let is_alike = hashes(&it).iter().all(|&hash| hash == *first.get_or_insert(hash));
            if is_alike { Ok(()) } else { Err(Error::enough()) }
        });
    outcome.map(|()| false).or_else(|error| if error.is_enough() { Ok(true) } else { Err(error) })
}
