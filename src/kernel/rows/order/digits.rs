//! A stable sort of words by their leading digits, each taken from the range that its words span.

/// Up to this many items, inserting each beats counting them.
const FEW_ITEMS: usize = 32;
/// Up to this many stay in a near cache, where one wide digit leaves little to insert.
const NEAR_ITEMS: usize = 16 << 10;
const NEAR_BITS: u32 = 13;
/// The lines that a digit of this many bits writes to stay in the cache.
const FAR_BITS: u32 = 10;
/// Further off, a digit leaves about 2 to this power items in a bucket, or more.
const BUCKET_BITS: u32 = 8;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Item {
    pub(super) word: u64,
    pub(super) row: u32,
}

// SAFETY: it is two integers, with no padding.
unsafe impl bytemuck::Zeroable for Item {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Item {}

/// Room for the counts of all the digits of a word, among up to `items` items.
pub(super) fn counts(items: usize) -> Vec<u32> {
    // A digit has up to four counts an item. A word has six of the widest, or ten of the narrowest.
    vec![0; (10 * 4 * items).min(6 << NEAR_BITS)]
}

/// The least word and the greatest.
pub(super) fn bounds(words: impl Iterator<Item = u64>) -> (u64, u64) {
    words.fold((u64::MAX, 0), |(min, max), word| (min.min(word), max.max(word)))
}

/// Sorts `items`, and tells whether they have ended up in `spare`, which is as long.
pub(super) fn sort(items: &mut [Item], spare: &mut [Item], counts: &mut [u32]) -> bool {
    if items.len() <= FEW_ITEMS {
        insert(items);
        return false;
    }
    if items.is_sorted_by_key(|item| item.word) {
        return false;
    }
    let (min, max) = bounds(items.iter().map(|item| item.word));
    let bits = match items.len() {
        len @ ..=NEAR_ITEMS => (len.ilog2() + 2).min(NEAR_BITS),
        len => (len.ilog2() - BUCKET_BITS).clamp(BUCKET_BITS, FAR_BITS),
    };
    let shift = ((max - min).ilog2() + 1).saturating_sub(bits);
    let digit = |word: u64| ((word - min) >> shift) as usize;
    let (ends, counts) = counts.split_at_mut(digit(max) + 1);
    ends.fill(0);
    items.iter().for_each(|item| ends[digit(item.word)] += 1);
    let (mut start, mut most) = (0, 0);
    for count in &mut *ends {
        most = most.max(*count as usize);
        start += std::mem::replace(count, start);
    }
    for &item in &*items {
        let next = &mut ends[digit(item.word)];
        spare[*next as usize] = item;
        *next += 1;
    }
    if shift == 0 {
        return true;
    }

    // Neighbouring buckets of few items are put in order together.
    let (mut start, mut done) = (0, 0);
    for end in ends.iter().map(|&end| end as usize).take_while(|_| most > FEW_ITEMS) {
        if end - start > FEW_ITEMS {
            insert(&mut spare[done..start]);
            let (bucket, room) = (&mut spare[start..end], &mut items[..end - start]);
            if sort(bucket, room, counts) {
                bucket.copy_from_slice(room);
            }
            done = end;
        }
        start = end;
    }
    insert(&mut spare[done..]);
    true
}

fn insert(items: &mut [Item]) {
    for from in 1..items.len() {
        let (item, mut to) = (items[from], from);
        if items[to - 1].word > item.word {
            while to > 0 && items[to - 1].word > item.word {
                items[to] = items[to - 1];
                to -= 1;
            }
            items[to] = item;
        }
    }
}
