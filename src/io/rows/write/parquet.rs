//! Writes Parquet: one file, or a directory with a file for each value of the partition columns.
//!
//! A task with enough rows encodes its own row group as they come. Fewer rows, and all that must be
//! partitioned, are gathered in order; the task that completes a gathering encodes it. Either way,
//! encoding runs outside the turns, and a second round of turns appends the bytes.

mod bounds;
mod column;
mod dictionary;
mod file;
mod general;
mod group;
mod hive;
mod page;
mod thrift;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_schema::SchemaRef;

use self::file::Footer;
use self::group::{Encoder, Group, Plan};
use self::hive::Partitioning;
use super::Target;
use super::cursor::{Cursor, LongFile};
use super::output::Output;
use super::parcels::unpack;
use super::pieces::{self, Piece};
use super::pool::Pool;
use crate::io::rows::{Consumer, Drain, Parcel, RowSink, Sizes, Task, Turns};
use crate::types::{Batch, Result};

/// A row group ends once it has this many rows, so that readers can prune and share out the work.
const GROUP_ROWS: usize = 1 << 20;

struct Sink {
    plan: Plan,
    footer: Footer,
    partitioning: Option<Partitioning>,
    sizes: Sizes,
    /// How much is gathered before it is encoded.
    gathered_bytes: usize,
    gathering: Turns<Rows>,
    appending: Turns<()>,
    encoders: Pool<Encoder>,
    /// With its length, unless the output is partitioned.
    file: LongFile,
    end: AtomicU64,
    output: Output,
}

#[derive(Default)]
struct Rows {
    batches: Vec<Batch>,
    bytes: usize,
}

struct Writer<'a> {
    sink: &'a Sink,
    task: Task<'a>,
    held: Rows,
    /// Whether the task has enough rows for groups of its own.
    is_large: bool,
    encoder: Encoder,
}

pub(super) fn begin(target: &Target, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
    let partitioning = Partitioning::new(target, schema)?;
    let stored = partitioning.as_ref().map_or(schema, Partitioning::stored_schema);
    let plan = Plan::new(target, stored, sizes)?;
    let whole = Plan::new(target, schema, sizes)?;
    let footer = Footer::new(plan.schema(), target.compression)?;
    let output = Output::new(target, hive::check_directory)?;
    // What an output without rows consists of.
    match partitioning {
        Some(_) => hive::begin(&output.path, &Footer::new(whole.schema(), target.compression)?),
        None => file::begin(&output.path),
    }
    .map_err(|error| output.error(error))?;
    let queue_bytes = if partitioning.is_some() { 0 } else { output.queue_bytes(sizes) };
    Ok(Arc::new(Sink {
        file: LongFile::new(output.path.clone(), queue_bytes),
        end: (file::MAGIC.len() as u64).into(),
        gathered_bytes: if partitioning.is_some() { sizes.share_bytes() } else { sizes.part_bytes },
        plan,
        footer,
        partitioning,
        sizes,
        gathering: Turns::default(),
        appending: Turns::default(),
        encoders: Pool::new(),
        output,
    }))
}

pub(super) fn piece_bytes(sizes: Sizes) -> usize {
    2 * sizes.batch_bytes
}

impl Sink {
    fn writer<'a>(&'a self, task: Task<'a>) -> Box<Writer<'a>> {
        let (held, encoder) = (Rows::default(), self.encoder());
        Box::new(Writer { sink: self, task, held, is_large: false, encoder })
    }

    fn encoder(&self) -> Encoder {
        self.encoders.take().unwrap_or_else(|| Encoder::new(&self.plan))
    }

    fn is_full(&self, encoder: &Encoder) -> bool {
        encoder.rows() >= GROUP_ROWS || encoder.bytes() >= self.sizes.share_bytes()
    }

    /// Encodes gathered rows, and appends them when `await_turn` allows: at the end, or if need be sooner.
    fn write(
        &self,
        rows: Rows,
        encoder: &mut Encoder,
        await_turn: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut bytes) = (Vec::new(), 0);
        let mut encode = |path: PathBuf, batches: &mut dyn Iterator<Item = Result<Batch>>| {
            for batch in batches {
                encoder.write(&self.plan, &batch?)?;
            }
            let group = encoder.finish()?;
            bytes += group.held_bytes() + path.as_os_str().len();
            groups.push((path, group));
            if bytes >= self.sizes.share_bytes() {
                await_turn()?;
                groups.drain(..).try_for_each(|(path, group)| self.append(path, &group))?;
                bytes = 0;
            }
            Ok(())
        };
        match &self.partitioning {
            _ if rows.batches.is_empty() => return Ok(()),
            Some(partitioning) => {
                partitioning.split(rows.batches, &self.output.path, &mut encode)?
            }
            None => encode(self.output.path.clone(), &mut rows.batches.into_iter().map(Ok))?,
        }
        await_turn()?;
        groups.into_iter().try_for_each(|(path, group)| self.append(path, &group))
    }

    fn append(&self, path: PathBuf, group: &Group) -> Result<()> {
        let cursor = match self.partitioning {
            None => self.file.cursor(self.end.load(Relaxed)),
            Some(_) if path.exists() => Cursor::at_end(&path),
            Some(_) => hive::begin_file(&path).and_then(|()| Cursor::at_end(&path)),
        };
        (cursor.and_then(|cursor| self.footer.append(&path, cursor, group)))
            .map(|end| self.end.store(end, Relaxed))
            .map_err(|error| self.output.error(error))
    }
}

impl Drain for Sink {
    fn heap_bytes(&self) -> usize {
        // An encoder whose vectors double, and rows that keep up to twice their size alive.
        let Self { sizes, gathered_bytes, plan, .. } = self;
        2 * sizes.share_bytes() + 4 * gathered_bytes + 2 * sizes.batch_bytes + plan.idle_bytes()
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(self.writer(task))
    }
}

impl RowSink for Sink {
    fn held_bytes(&self) -> usize {
        2 * self.gathered_bytes + self.file.queue_bytes
    }

    fn receive(&self, task: Task, parcels: &[Parcel]) -> Result<()> {
        let mut writer = self.writer(task);
        unpack(task, parcels, &mut |piece| writer.take(piece))?;
        writer.finish()
    }

    fn close(&self) -> Result<()> {
        let rows = std::mem::take(&mut *self.gathering.after());
        self.write(rows, &mut self.encoder(), &|| Ok(()))?;
        self.encoders.clear();
        match self.partitioning {
            Some(_) => hive::finish(&self.output.path, &self.footer),
            None => self.file.finish().and_then(|()| self.footer.finish(&self.output.path)),
        }
        .map_err(|error| self.output.error(error))
    }

    fn publish(&self) -> Result<()> {
        self.output.publish()
    }
}

impl Consumer for Writer<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        pieces::for_each(batch, piece_bytes(self.sink.sizes), &mut |piece| self.take(piece))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let Self { sink, task, .. } = *self;
        self.hand_over(&|| sink.gathering.pass(task))?;
        sink.appending.pass(task);
        if self.encoder.capacity_bytes() <= 2 * sink.sizes.share_bytes() {
            sink.encoders.give(self.encoder);
        }
        Ok(())
    }
}

impl Writer<'_> {
    fn take(&mut self, piece: Piece) -> Result<()> {
        let Sink { plan, partitioning, gathered_bytes, .. } = self.sink;
        let is_full = if partitioning.is_some() {
            self.held.bytes += piece.bytes + piece.batch.rows * hive::ROW_BYTES;
            self.held.batches.push(piece.compact()?.batch.plain()?);
            self.held.bytes >= gathered_bytes / 2
        } else if !self.is_large && self.held.bytes + piece.bytes < gathered_bytes / 4 {
            self.held.bytes += piece.bytes;
            self.held.batches.push(piece.compact()?.batch);
            false
        } else {
            self.is_large = true;
            for batch in std::mem::take(&mut self.held).batches.into_iter().chain([piece.batch]) {
                self.encoder.write(plan, &batch)?;
            }
            self.sink.is_full(&self.encoder)
        };
        if is_full { self.hand_over(&|| ()) } else { Ok(()) }
    }

    /// Gives up all the task's rows so far. `leave` is called once it is done with the gathering.
    fn hand_over(&mut self, leave: &dyn Fn()) -> Result<()> {
        let Self { sink, task, ref mut encoder, .. } = *self;
        let own = if encoder.rows() > 0 { Some(encoder.finish()?) } else { None };
        let mut due = Rows::default();
        if own.is_some() || !self.held.batches.is_empty() {
            let gathered = &mut *sink.gathering.wait(task)?;
            gathered.batches.append(&mut self.held.batches);
            gathered.bytes += std::mem::take(&mut self.held.bytes);
            if own.is_some() || gathered.bytes >= sink.gathered_bytes {
                due = std::mem::take(gathered);
            }
        }
        leave();
        let await_turn = || sink.appending.wait(task).map(drop);
        sink.write(due, encoder, &await_turn)?;
        if let Some(group) = own {
            await_turn()?;
            sink.append(sink.output.path.clone(), &group)?;
            encoder.recycle(group);
        }
        Ok(())
    }
}
