//! A stable sort that takes one word of the keys at a time, and goes on only within the ties.
//!
//! The rows of a tie always ascend.

use super::digits::{self, Item, bounds};
use super::{Key, Text, Values};
use crate::kernel::rows::pack::short_lived;
use crate::types::Result;

/// A row's number, two items, and half a tie.
pub(super) const ROW_BYTES: usize = 4 + 2 * size_of::<Item>() + size_of::<Tie>() / 2;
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
    items: &'a mut [Item],
    spare: &'a mut [Item],
    counts: Vec<u32>,
    keys: u32,
}

pub(super) fn order(keys: &[Key], rows: usize) -> Result<Vec<u32>> {
    let mut order = Vec::from_iter(0..rows as u32);
    let bytes = 2 * rows * size_of::<Item>();
    let mut scratch = short_lived(bytes)?;
    let (items, spare) =
        bytemuck::cast_slice_mut(&mut scratch.bytes_mut()[..bytes]).split_at_mut(rows);
    let counts = digits::counts(rows);
    let mut sorter = Sorter { ties: Vec::new(), items, spare, counts, keys: keys.len() as u32 };
    sorter.add(Tie { start: 0, end: rows as u32, key: 0, depth: 0 });
    while let Some(tie) = sorter.ties.pop() {
        let key = &keys[tie.key as usize];
        let tie = sorter.set_nulls_aside(key, tie, &mut order);
        let rows = &mut order[tie.start as usize..tie.end as usize];
        let items = sorter.items.iter_mut().zip(&*rows);
        match &key.values {
            Values::Words(words) => {
                items.for_each(|(item, &row)| *item = Item { word: words.get(row as usize), row });
                let later = if tie.key == 0 { &keys[1..] } else { &[] };
                let fused = later.iter().take_while(|it| fuse(&mut sorter.items[..rows.len()], it));
                let next = Tie { key: tie.key + fused.count() as u32, ..tie }.next_key();
                let after: &dyn Fn(u64) -> Tie = &|_| next;
                sorter.sort(tie.start, rows, (next.key < sorter.keys).then_some(after));
            }
            Values::Text(text) => {
                let flip = if key.how.descending { u64::MAX } else { 0 };
                items.for_each(|(item, &row)| {
                    *item = Item { word: text_word(text, row, tie.depth as usize) ^ flip, row }
                });
                let deeper = Tie { depth: tie.depth + WORD_TEXT_BYTES as u32, ..tie };
                let goes_on = |word: u64| usize::from((word ^ flip) as u8) > WORD_TEXT_BYTES;
                let after = |word| if goes_on(word) { deeper } else { tie.next_key() };
                sorter.sort(tie.start, rows, Some(&after));
            }
        }
    }
    Ok(order)
}

/// Appends `key` to the words of `items` if both ranges fit in one word, and tells whether they did.
fn fuse(items: &mut [Item], key: &Key) -> bool {
    let (Values::Words(words), None, false) = (&key.values, &key.nulls, items.is_empty()) else {
        return false;
    };
    let (first, last) = bounds(items.iter().map(|item| item.word));
    let (min, max) = bounds(items.iter().map(|item| words.get(item.row as usize)));
    let bits = u64::BITS - (max - min).leading_zeros();
    let fits = bits < (last - first).leading_zeros();
    for item in items.iter_mut().take_while(|_| fits) {
        item.word = (item.word - first) << bits | (words.get(item.row as usize) - min);
    }
    fits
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
                self.spare[at - early].row = rows[at];
            }
        }
        rows[early..].iter_mut().zip(&*self.spare).for_each(|(row, late)| *row = late.row);
        let middle = tie.start + early as u32;
        let (early, late) = (Tie { end: middle, ..tie }, Tie { start: middle, ..tie });
        let (null, valid) = if key.how.nulls_first { (early, late) } else { (late, early) };
        self.add(null.next_key());
        valid
    }

    /// Sorts `rows`, which begin at `start`, by their words in `items`, and notes the ties. `after`
    /// says how to go on with rows that share a word, unless that settles them.
    fn sort(&mut self, mut start: u32, rows: &mut [u32], after: Option<&dyn Fn(u64) -> Tie>) {
        let (items, spare) = (&mut self.items[..rows.len()], &mut self.spare[..rows.len()]);
        let sorted = if digits::sort(items, spare, &mut self.counts) { spare } else { items };
        rows.iter_mut().zip(&*sorted).for_each(|(row, item)| *row = item.row);
        let Some(after) = after else { return };
        for equal in sorted.chunk_by(|a, b| a.word == b.word) {
            let end = start + equal.len() as u32;
            if equal.len() > 1 {
                let next = Tie { start, end, ..after(equal[0].word) };
                self.ties.extend((next.key < self.keys).then_some(next));
            }
            start = end;
        }
    }
}
