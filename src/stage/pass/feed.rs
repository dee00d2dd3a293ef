//! Inputs that are not in memory in one piece, and a task's cache of what it has read of them.
//!
//! A feed that must decode whole chunks caches chunks, and reads one when a cell first needs it. A
//! feed that can read any box caches windows: exactly what one tile needs, read when the tile begins.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Computed, Task};
use crate::io::{Access, Source};
use crate::kernel::strided::Strided;
use crate::memory::{Layout, Span};
use crate::schedule::Needs;
use crate::store::Pieces;
use crate::types::{Cuts, Region, Result, Strides, row_major_strides, volume};

pub(crate) struct Feed {
    pub(crate) supply: Supply,
    pub(crate) size: usize,
    /// The cache: `slots` buffers of `slot_bytes`, enough for all that one cell needs.
    pub(crate) cache: Span,
    pub(crate) slots: usize,
    pub(crate) slot_bytes: usize,
    /// What a computed supply keeps from chunk to chunk.
    pub(crate) state: Span,
}

#[derive(Clone)]
pub(crate) enum Supply {
    Source(Arc<dyn Source>, Cuts),
    Pieces(Arc<Pieces>),
    Computed(Arc<Computed>),
}

impl Supply {
    /// Whether a chunk may take long however small it is.
    pub(crate) fn is_slow(&self) -> bool {
        matches!(self, Self::Computed(computed) if computed.is_slow())
    }

    pub(crate) fn source(source: &Arc<dyn Source>) -> Self {
        Self::Source(Arc::clone(source), Cuts::regular(&source.info().shape, &source.info().chunk))
    }

    pub(crate) fn access(&self) -> Access {
        match self {
            Self::Source(source, _) => source.info().access,
            Self::Pieces(_) => Access::Ranges { column_major: false },
            Self::Computed(_) => Access::Chunks,
        }
    }

    /// What one read needs, with its scratch as the workspace.
    pub(crate) fn needs(&self) -> Needs {
        match self {
            Self::Source(source, _) => {
                let info = source.info();
                Needs {
                    workspace: info.scratch_bytes,
                    heap: info.heap_bytes,
                    waits: info.is_remote,
                }
            }
            Self::Pieces(_) => Needs::default(),
            Self::Computed(computed) => computed.needs,
        }
    }

    pub(crate) fn state_bytes(&self) -> usize {
        if let Self::Computed(computed) = self { computed.state_bytes } else { 0 }
    }

    /// The elements that reading one chunk takes room for.
    pub(crate) fn chunk_volume(&self) -> usize {
        match self {
            Self::Source(source, _) => volume(&source.info().chunk),
            _ => volume(&self.chunks().spans()),
        }
    }

    /// Adds the stored inputs that it reads, up to `most`.
    pub(crate) fn sources<'a>(&'a self, names: &mut Vec<&'a str>, most: usize) {
        match self {
            _ if names.len() >= most => {}
            Self::Source(source, _) => names.push(&source.info().name),
            Self::Pieces(_) => {}
            Self::Computed(computed) => computed
                .passes()
                .flat_map(|pass| &pass.feeds)
                .for_each(|feed| feed.supply.sources(names, most)),
        }
    }

    /// The grid in which it was written.
    pub(crate) fn chunks(&self) -> &Cuts {
        match self {
            Self::Source(_, chunks) => chunks,
            Self::Pieces(pieces) => &pieces.tiles,
            Self::Computed(computed) => &computed.chunks.cuts,
        }
    }

    /// The indices around `index` along `axis` that lie in one strided array.
    pub(super) fn part(&self, axis: usize, index: usize) -> std::ops::Range<usize> {
        if let Self::Computed(computed) = self {
            return computed.chunks.around(axis, index);
        }
        let around = |cuts: &Cuts| cuts.rulers[axis].around(index, cuts.shape[axis]);
        let chunk = around(self.chunks());
        let Self::Pieces(pieces) = self else { return chunk };
        let read = around(&pieces.readers);
        chunk.start.max(read.start)..chunk.end.min(read.end)
    }
}

/// Regions that were read, with the least recently used one next to go.
#[derive(Default)]
pub(super) struct Cache {
    entries: HashMap<Region, Cached>,
    by_last_use: BTreeMap<u64, Region>,
    clock: u64,
}

struct Cached {
    slot: usize,
    last_use: u64,
    strides: Strides,
}

impl Cache {
    /// Memory that one entry takes besides its slot, with the slack of the tables.
    const ENTRY_BYTES: usize = 3 * (2 * size_of::<Region>() + size_of::<Cached>());

    /// The slot of `region` and its strides. `read` fills a slot when the region is not there.
    fn get(
        &mut self,
        region: &Region,
        slots: usize,
        read: impl FnOnce(usize) -> Result<Strides>,
    ) -> Result<(usize, Strides)> {
        self.clock += 1;
        let cached = match self.entries.remove(region) {
            Some(cached) => {
                self.by_last_use.remove(&cached.last_use);
                Cached { last_use: self.clock, ..cached }
            }
            None => {
                let oldest =
                    (self.entries.len() == slots).then(|| self.by_last_use.pop_first()).flatten();
                let evicted = oldest.and_then(|(_, region)| self.entries.remove(&region));
                let slot = evicted.map_or(self.entries.len(), |cached| cached.slot);
                Cached { slot, last_use: self.clock, strides: read(slot)? }
            }
        };
        let found = (cached.slot, cached.strides.clone());
        self.by_last_use.insert(self.clock, region.clone());
        self.entries.insert(region.clone(), cached);
        Ok(found)
    }
}

impl Feed {
    /// The workspace and the heap that one slot for `bytes` costs.
    pub(crate) fn slot_cost(bytes: usize) -> usize {
        Layout::padded(bytes).saturating_add(Cache::ENTRY_BYTES)
    }

    fn slot(&self, slot: usize) -> Span {
        Span { offset: self.cache.offset + slot * self.slot_bytes, len: self.slot_bytes }
    }
}

impl Task<'_> {
    /// Reads what the tile needs of each feed that reads ranges, one part after another.
    pub(super) fn load_windows(&mut self) -> Result<()> {
        for (window, (number, footprint)) in self.pass.windows.iter().enumerate() {
            let feed = &self.pass.feeds[*number];
            if feed.supply.access() == Access::Chunks {
                continue;
            }
            let region = footprint.region(&self.tile);
            let mut cache = std::mem::take(&mut self.caches[*number]);
            let (slot, _) = cache.get(&region, feed.slots, |slot| {
                // SAFETY: the slot was evicted or never used, and no cell is running.
                let buffer = unsafe { self.workspace.bytes(feed.slot(slot)) };
                let read_part = |part: &Region| {
                    let out = &mut buffer[region.offset_of(part) * feed.size..]
                        [..part.volume() * feed.size];
                    match &feed.supply {
                        Supply::Pieces(pieces) => pieces.read_if_spilled(part, out),
                        Supply::Computed(_) => unreachable!("what is computed is read by chunk"),
                        Supply::Source(source, chunks) => {
                            // A chunk counts when the first of its elements that the pass needs is read.
                            let needed = footprint.region(&Region::whole(&self.pass.tiles.shape));
                            let first = chunks.around(&part.start).intersection(&needed).start;
                            self.read(&**source, part, out, first == part.start).map(drop)
                        }
                    }
                };
                region.split(|axis, index| feed.supply.part(axis, index).end, read_part)?;
                Ok(Strides::new())
            })?;
            self.caches[*number] = cache;
            self.loaded[window] = Some((region, self.workspace.ptr(feed.slot(slot))));
        }
        Ok(())
    }

    /// The part of a window's feed that holds `index`.
    pub(super) fn locate(&mut self, window: usize, index: &[usize]) -> Result<Strided> {
        let number = self.pass.windows[window].0;
        let feed = &self.pass.feeds[number];
        let part: Region =
            (0..index.len()).map(|axis| feed.supply.part(axis, index[axis])).collect();
        match (&feed.supply, &self.loaded[window]) {
            (Supply::Pieces(pieces), _) if let Some(first) = pieces.resident(&part) => {
                Ok(Strided::row_major(first, &part, feed.size))
            }
            (supply, Some((region, buffer))) => {
                let part = part.intersection(region);
                let first = buffer.wrapping_add(region.offset_of(&part) * feed.size);
                let strides = match supply.access() {
                    Access::Ranges { column_major: true } => column_major_strides(&part.len),
                    _ => row_major_strides(&part.len),
                };
                Ok(Strided::new(first, &part, strides, feed.size))
            }
            (supply, None) => {
                let mut cache = std::mem::take(&mut self.caches[number]);
                let (slot, strides) = cache.get(&part, feed.slots, |slot| {
                    // SAFETY: the slot is the least recently used, so this cell has no view of it.
                    let out = unsafe { self.workspace.bytes(feed.slot(slot)) };
                    match supply {
                        Supply::Source(source, _) => self.read(&**source, &part, out, true),
                        Supply::Computed(computed) => {
                            let out = Strided::row_major(out.as_mut_ptr(), &part, feed.size);
                            // SAFETY: the slot has room for a chunk.
                            unsafe { self.compute_chunk(number, computed, &part, out)? };
                            Ok(row_major_strides(&part.len))
                        }
                        Supply::Pieces(_) => {
                            unreachable!("windows on pieces are loaded with the tile")
                        }
                    }
                })?;
                self.caches[number] = cache;
                Ok(Strided::new(self.workspace.ptr(feed.slot(slot)), &part, strides, feed.size))
            }
        }
    }

    fn read(
        &self,
        source: &dyn Source,
        region: &Region,
        out: &mut [u8],
        counts: bool,
    ) -> Result<Strides> {
        self.context.check()?;
        // SAFETY: one read or write runs at a time.
        let scratch = unsafe { self.workspace.bytes(self.pass.io_scratch) };
        let loaded = source.read(region, out, &mut scratch[..source.info().scratch_bytes])?;
        self.context.count_read(counts.into(), loaded.bytes_read);
        Ok(loaded.strides)
    }
}

fn column_major_strides(shape: &[usize]) -> Strides {
    let running =
        |stride: &mut isize, &len: &usize| Some(std::mem::replace(stride, *stride * len as isize));
    shape.iter().scan(1, running).collect()
}
