//! Reads inner chunks of remote shards, with one request a chunk and one more a shard.
//!
//! Of the tasks that need an index, one fetches it. The others wait without a core, since the one
//! needs a core to finish.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use super::{ENTRY_BYTES, ShardIndex};
use crate::io::remote::{CANCEL_POLL, Client, Span, cancelled};
use crate::io::wait::waiting;
use crate::types::{lock, unpoisoned};

/// The indexes that one array keeps, unless a single one is larger.
const CACHE_BYTES: usize = 16 << 20;
/// What keeping an index costs besides its entries, rounded up.
const OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Cache {
    slots: Mutex<Slots>,
    settled: Condvar,
}

#[derive(Default)]
struct Slots {
    by_shard: HashMap<usize, Slot>,
    /// The shards that are ready, oldest first.
    arrivals: VecDeque<usize>,
}

enum Slot {
    Fetching,
    /// `None` for a shard that was never written.
    Ready(Option<Arc<Index>>),
}

struct Index {
    entries: Vec<u8>,
    shard_bytes: u64,
    tag: Option<String>,
}

/// The duty to fetch an index. If it is dropped undone, it passes to a task that waits.
struct Claim<'a> {
    cache: &'a Cache,
    shard: usize,
}

impl ShardIndex {
    /// Reads a chunk of the shard at `key` into the front of `buffer`, if it was written.
    pub(in crate::io::zarr) fn fetch(
        &self,
        client: &Client,
        key: &str,
        (shard, entry): (usize, usize),
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        let capacity = (CACHE_BYTES / (self.bytes() + OVERHEAD_BYTES)).max(1);
        let index = self.fetched.get(shard, capacity, || self.fetch_index(client, key))?;
        let Some(index) = index else { return Ok(None) };
        let (_, data) = self.parts(index.shard_bytes)?;
        match self.range(&index.entries[entry * ENTRY_BYTES..], data)? {
            None => Ok(None),
            Some(range) if range.is_empty() => Ok(Some(0)),
            Some(range) => match client.get(key, Span::Range(range), buffer)? {
                Some(chunk) if chunk.size == index.shard_bytes && chunk.tag == index.tag => {
                    Ok(Some(chunk.len))
                }
                _ => Err(io::Error::other("the shard changed after its index was read")),
            },
        }
    }

    fn fetch_index(&self, client: &Client, key: &str) -> io::Result<Option<Index>> {
        let mut entries = vec![0; self.bytes()];
        let len = entries.len() as u64;
        let span = if self.at_start { Span::Range(0..len) } else { Span::Tail(len) };
        let Some(fetched) = client.get(key, span, &mut entries)? else { return Ok(None) };
        if fetched.len < entries.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if self.checksum {
            self.verify(|part, at| {
                part.copy_from_slice(&entries[at..][..part.len()]);
                Ok(())
            })?;
        }
        Ok(Some(Index { entries, shard_bytes: fetched.size, tag: fetched.tag }))
    }
}

impl Cache {
    fn lock(&self) -> MutexGuard<'_, Slots> {
        lock(&self.slots)
    }

    fn get(
        &self,
        shard: usize,
        capacity: usize,
        fetch: impl FnOnce() -> io::Result<Option<Index>>,
    ) -> io::Result<Option<Arc<Index>>> {
        let _claim = loop {
            let mut slots = self.lock();
            match slots.by_shard.get(&shard) {
                Some(Slot::Ready(index)) => return Ok(index.clone()),
                Some(Slot::Fetching) => drop(slots),
                None => {
                    slots.by_shard.insert(shard, Slot::Fetching);
                    break Claim { cache: self, shard };
                }
            }
            self.await_fetch(shard)?;
        };
        let index = fetch()?.map(Arc::new);
        let mut slots = self.lock();
        if slots.arrivals.len() >= capacity
            && let Some(oldest) = slots.arrivals.pop_front()
        {
            slots.by_shard.remove(&oldest);
        }
        slots.arrivals.push_back(shard);
        slots.by_shard.insert(shard, Slot::Ready(index.clone()));
        Ok(index)
    }

    fn await_fetch(&self, shard: usize) -> io::Result<()> {
        waiting(|is_cancelled| {
            let mut slots = self.lock();
            while let Some(Slot::Fetching) = slots.by_shard.get(&shard) {
                if is_cancelled() {
                    return Err(cancelled());
                }
                slots = unpoisoned(self.settled.wait_timeout(slots, CANCEL_POLL)).0;
            }
            Ok(())
        })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut slots = self.cache.lock();
        if let Some(Slot::Fetching) = slots.by_shard.get(&self.shard) {
            slots.by_shard.remove(&self.shard);
        }
        self.cache.settled.notify_all();
    }
}
