//! A stable sort that takes some leading bits of a key at a time, and goes on only within the ties.
//!
//! An item is up to 32 such bits above a row's number. The rows of a tie always ascend.

use super::{Key, Text, Values};
use crate::kernel::rows::pack::short_lived;
use crate::types::Result;

/// A row's number, two items, and half a tie.
pub(super) const ROW_BYTES: usize = 4 + 2 * 8 + size_of::<Tie>() / 2;
/// Counts of this many bits, and the lines that a pass writes to, stay in the cache.
const DIGIT_BITS: u32 = 11;
/// Below this, clearing the counts costs more than comparing.
const RADIX_ROWS: usize = 768;
/// A word of text has this many bytes, and then how many were left, up to one more.
const WORD_TEXT_BYTES: usize = 7;

/// Rows that are equal in all keys before `key`, and in its first `depth` bytes.
#[derive(Clone, Copy)]
struct Tie {
    start: u32,
    end: u32,
    key: u32,
    depth: u32,
}

struct Sorter<'a> {
    ties: Vec<Tie>,
    /// Each has room for every row.
    items: &'a mut [u64],
    spare: &'a mut [u64],
    keys: u32,
}

pub(super) fn order(keys: &[Key], rows: usize) -> Result<Vec<u32>> {
    let mut order = Vec::from_iter(0..rows as u32);
    let bytes = 2 * rows * size_of::<u64>();
    let mut scratch = short_lived(bytes)?;
    let (items, spare) =
        bytemuck::cast_slice_mut(&mut scratch.bytes_mut()[..bytes]).split_at_mut(rows);
    let mut sorter = Sorter { ties: Vec::new(), items, spare, keys: keys.len() as u32 };
    sorter.add(Tie { start: 0, end: rows as u32, key: 0, depth: 0 });
    while let Some(tie) = sorter.ties.pop() {
        let key = &keys[tie.key as usize];
        let tie = sorter.set_nulls_aside(key, tie, &mut order);
        let rows = &mut order[tie.start as usize..tie.end as usize];
        let items = sorter.items.iter_mut().zip(&*rows);
        match &key.values {
            Values::Words(words) => {
                items.for_each(|(item, &row)| *item = words.get(row as usize));
                sorter.sort(tie, rows, &|_| tie.next_key());
            }
            Values::Text(text) => {
                let flip = if key.how.descending { u64::MAX } else { 0 };
                items.for_each(|(item, &row)| {
                    *item = text_word(text, row, tie.depth as usize) ^ flip
                });
                let deeper = Tie { depth: tie.depth + WORD_TEXT_BYTES as u32, ..tie };
                let goes_on = |row: u32| text.get(row as usize).len() > deeper.depth as usize;
                sorter.sort(tie, rows, &|row| if goes_on(row) { deeper } else { tie.next_key() });
            }
        }
    }
    Ok(order)
}

fn text_word(text: &Text, row: u32, depth: usize) -> u64 {
    let rest = &text.get(row as usize)[depth..];
    match rest.first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes) & !0xff | 8,
        None => {
            let bytes = rest.iter().zip((1..8).rev()).map(|(&it, at)| u64::from(it) << (8 * at));
            bytes.sum::<u64>() | rest.len() as u64
        }
    }
}

impl Tie {
    fn next_key(self) -> Self {
        Self { key: self.key + 1, depth: 0, ..self }
    }
}

impl Sorter<'_> {
    fn add(&mut self, tie: Tie) {
        if tie.end - tie.start > 1 && tie.key < self.keys {
            self.ties.push(tie);
        }
    }

    /// Moves the rows whose key is null to their end of `tie`, and gives the others.
    fn set_nulls_aside(&mut self, key: &Key, tie: Tie, order: &mut [u32]) -> Tie {
        let Some(nulls) = key.nulls.as_ref().filter(|_| tie.depth == 0) else { return tie };
        let rows = &mut order[tie.start as usize..tie.end as usize];
        let mut early = 0;
        for at in 0..rows.len() {
            if nulls.is_null(rows[at] as usize) == key.how.nulls_first {
                rows[early] = rows[at];
                early += 1;
            } else {
                self.spare[at - early] = rows[at].into();
            }
        }
        rows[early..].iter_mut().zip(&*self.spare).for_each(|(row, &late)| *row = late as u32);
        let middle = tie.start + early as u32;
        let (early, late) = (Tie { end: middle, ..tie }, Tie { start: middle, ..tie });
        let (null, valid) = if key.how.nulls_first { (early, late) } else { (late, early) };
        self.add(null.next_key());
        valid
    }

    /// Sorts `rows` by the leading bits of their words, which are in `items`, and notes the ties.
    /// `after` says how to go on with a row that has the same word as others.
    fn sort(&mut self, tie: Tie, rows: &mut [u32], after: &dyn Fn(u32) -> Tie) {
        let items = &mut self.items[..rows.len()];
        let bounds = |(min, max): (u64, u64), &word: &u64| (min.min(word), max.max(word));
        let (min, max) = items.iter().fold((u64::MAX, 0), bounds);
        let Some(span) = max.checked_sub(min) else { return };
        let bits = u64::BITS - span.leading_zeros();
        let dropped = bits.saturating_sub(32);
        for (item, &row) in items.iter_mut().zip(&*rows) {
            *item = (*item - min) >> dropped << 32 | u64::from(row);
        }
        if rows.len() < RADIX_ROWS {
            items.sort_unstable();
        } else if !items.is_sorted() {
            self.sort_by_digits(rows.len(), bits - dropped);
        }
        rows.iter_mut().zip(&*self.items).for_each(|(row, &item)| *row = item as u32);

        let (items, mut start) = (std::mem::take(&mut self.items), tie.start);
        for equal in items[..rows.len()].chunk_by(|a, b| a >> 32 == b >> 32) {
            let end = start + equal.len() as u32;
            if equal.len() > 1 {
                let next = if dropped > 0 { tie } else { after(equal[0] as u32) };
                self.add(Tie { start, end, ..next });
            }
            start = end;
        }
        self.items = items;
    }

    /// Sorts the first `len` items by the `bits` above their rows, least significant digit first.
    #[inline(never)]
    fn sort_by_digits(&mut self, len: usize, bits: u32) {
        const MASK: usize = (1 << DIGIT_BITS) - 1;
        let passes = bits.div_ceil(DIGIT_BITS);
        let width = bits.div_ceil(passes.max(1));
        let digit = |item: u64, pass: u32| {
            (item >> 32 >> (pass * width)) as usize & ((1 << width) - 1) & MASK
        };
        let mut counts = [[0u32; MASK + 1]; 3];
        for &item in &self.items[..len] {
            for pass in 0..passes.min(3) {
                counts[pass as usize][digit(item, pass)] += 1;
            }
        }
        for (pass, next) in (0..passes).zip(&mut counts) {
            if next[digit(self.items[0], pass)] as usize == len {
                continue;
            }
            next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            let spare = &mut self.spare[..len];
            for &item in &self.items[..len] {
                let at = &mut next[digit(item, pass)];
                spare[*at as usize] = item;
                *at += 1;
            }
            std::mem::swap(&mut self.items, &mut self.spare);
        }
    }
}
