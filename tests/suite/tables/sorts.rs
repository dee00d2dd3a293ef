//! Sorts, against a stable sort of the numbers from which the keys were made.

use std::cmp::Ordering;

use ndtile::arrow_array::types::{Int32Type, Int64Type};
use ndtile::arrow_array::{Array, BooleanArray, DictionaryArray, ListArray, UInt64Array};
use ndtile::arrow_schema::{DataType, TimeUnit};

use super::*;
use crate::oracle::draw::Draw;

pub(super) const KINDS: usize = 12;
/// In a column of floats, this number becomes NaN.
const NAN: i64 = 7;

/// Numbers from 0, of which about a tenth are null if `has_nulls`.
pub(super) fn numbers(
    draw: &mut Draw,
    rows: usize,
    end: usize,
    has_nulls: bool,
) -> Vec<Option<i64>> {
    (0..rows).map(|_| (!has_nulls || !draw.one_in(10)).then(|| draw.below(end) as i64)).collect()
}

/// A column that ascends with `numbers`, which are below 100,000, or 2 for kind 0.
pub(super) fn column(kind: usize, numbers: &[Option<i64>]) -> ArrayRef {
    let each = |map: fn(i64) -> i64| integers(numbers.iter().map(|it| it.map(map)));
    let cast = |column: ArrayRef, to| arrow_cast::cast(&column, &to).unwrap();
    let float = |(row, number): (usize, &Option<i64>)| {
        let sign = if row % 2 == 0 { 1.0 } else { -1.0 };
        number.map(|it| match it {
            NAN => f64::NAN.copysign(sign),
            2 => sign * 0.0,
            _ => (it - 2) as f64 / 8.0,
        })
    };
    // Each is followed by itself and a zero byte, and all but the first few share a long start.
    let words = Vec::from_iter(numbers.iter().map(|it| {
        it.map(|it| match it {
            0..10 => "\0".repeat(it as usize),
            _ => format!("é and the same start {:05}{}", it / 2, "\0".repeat(it as usize % 2)),
        })
    }));
    let words = words.iter().map(Option::as_deref);
    match kind {
        0 => Arc::new(BooleanArray::from_iter(numbers.iter().map(|it| it.map(|it| it > 0)))),
        1 => each(|it| it - 3),
        2 => each(|it| (it / 4 - 2) * (1 << 47) + it % 4),
        3 => Arc::new(UInt64Array::from_iter(
            numbers.iter().map(|it| it.map(|it| (it as u64) << 47)),
        )),
        4 => cast(each(|it| it - 3), DataType::Int32),
        5 => floats(numbers.iter().enumerate().map(float)),
        6 => cast(column(5, numbers), DataType::Float32),
        7 => texts(words),
        8 => Arc::new(DictionaryArray::<Int32Type>::from_iter(words)),
        9 => cast(each(|it| it - 3), DataType::Decimal128(30, 12)),
        10 => {
            cast(each(|it| it - 3), DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())))
        }
        _ => {
            let lists = numbers.iter().map(|it| it.map(|it| [Some(it / 9), Some(it % 9)]));
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
        }
    }
}

/// A table in batches of `rows`.
pub(super) fn batched(columns: &[(String, ArrayRef)], rows: usize) -> LazyFrame {
    let all = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
    let starts = (0..all.num_rows().max(1)).step_by(rows);
    LazyFrame::from_batches(starts.map(|at| all.slice(at, rows.min(all.num_rows() - at))))
}

/// The rows of `frame` under a limit that they may exceed, and the bytes spilled on the way.
pub(super) fn run(frame: &LazyFrame, threads: usize, memory: &str) -> (Table, u64) {
    let small = runtime(threads, memory);
    let table = frame.persist_on(&small).unwrap().compute_on(&runtime(1, "1GiB")).unwrap();
    let stats = small.take_stats();
    assert!(stats.peak_bytes <= small.memory_limit() as u64, "{stats:?}");
    #[cfg(feature = "cluster")]
    if threads == 3 {
        rehearsed::assert_agrees(frame, memory, &table);
    }
    (table, stats.bytes_spilled)
}

/// Whether column `name` of `table` has the values of `source` at `rows`.
pub(super) fn has_rows(table: &Table, name: &str, source: &ArrayRef, rows: &[Option<i64>]) -> bool {
    let found = table.column(name).unwrap();
    let expected =
        arrow_select::take::take(source, &Int64Array::from(rows.to_vec()), None).unwrap();
    found.to_data() == arrow_cast::cast(&expected, found.data_type()).unwrap().to_data()
}

struct Key {
    kind: usize,
    numbers: Vec<Option<i64>>,
    descending: bool,
    nulls_first: bool,
}

impl Key {
    fn compare(&self, a: usize, b: usize) -> Ordering {
        let place = |row: usize| {
            let (class, value) = match self.numbers[row] {
                None => (2, 0),
                Some(NAN) if matches!(self.kind, 5 | 6) => (1, 0),
                Some(number) => (0, if self.descending { -number } else { number }),
            };
            (if self.nulls_first { -class } else { class }, value)
        };
        place(a).cmp(&place(b))
    }
}

#[test]
fn sorts_of_any_keys_agree_with_a_stable_sort() {
    for seed in 0..6 * KINDS {
        let draw = &mut Draw(seed as u64);
        let rows = draw.pick(&[0, 1, 300, 4000, 4000, 20_000]);
        let keys = Vec::from_iter((0..1 + draw.below(3)).map(|at| {
            let kind = if at == 0 { seed % KINDS } else { draw.below(KINDS) };
            let end = if kind == 0 { 2 } else { draw.pick(&[1, 12, 12, 100_000]) };
            let has_nulls = draw.one_in(2);
            let numbers = numbers(draw, rows, end, has_nulls);
            Key { kind, numbers, descending: draw.one_in(2), nulls_first: draw.one_in(2) }
        }));
        let named = keys
            .iter()
            .enumerate()
            .map(|(at, key)| (format!("k{at}"), column(key.kind, &key.numbers)));
        let mut columns = Vec::from_iter(named);
        columns.push(("row".into(), integers(0..rows as i64)));
        let by = keys.iter().zip(&columns).map(|(key, (name, _))| {
            let by = if key.descending { SortBy::descending(col(name)) } else { col(name).into() };
            if key.nulls_first { by.nulls_first() } else { by }
        });
        let mut sorted = batched(&columns, draw.pick(&[37, 1000, 50_000])).sort(by);
        let limit = draw.pick(&[None, None, None, Some(1), Some(20), Some(2500)]);
        if let Some(limit) = limit {
            sorted = sorted.head(limit);
        }

        let mut order = Vec::from_iter(0..rows);
        order.sort_by(|&a, &b| {
            keys.iter().fold(Ordering::Equal, |so_far, key| so_far.then(key.compare(a, b)))
        });
        order.truncate(limit.unwrap_or(rows));
        let order = Vec::from_iter(order.iter().map(|&row| Some(row as i64)));
        for (threads, memory) in [(1 + seed % 3, "1MiB"), (2, draw.pick(&["8MiB", "1GiB"]))] {
            let (table, _) = run(&sorted, threads, memory);
            for (name, source) in &columns {
                assert!(has_rows(&table, name, source, &order), "seed {seed}, {memory}, {name}");
            }
        }
    }
}

#[test]
fn equal_ascending_and_descending_keys_far_over_the_limit_are_split() {
    let rows = 150_000;
    type OfRow = fn(i64) -> i64;
    let cases: [(OfRow, bool); 3] = [(|_| 5, false), (|row| row, false), (|row| -row, true)];
    for (key, is_reversed) in cases {
        let table = frame([("key", integers((0..rows).map(key))), ("row", integers(0..rows))]);
        let (sorted, spilled) = run(&table.sort(["key"]), 2, "1MiB");
        let expected = (0..rows).map(|row| Some(if is_reversed { rows - 1 - row } else { row }));
        assert!(sorted.values::<i64>("row").unwrap().into_iter().eq(expected));
        assert!(spilled > 2 << 20);
    }
}

#[test]
fn keys_longer_than_a_part_are_sorted() {
    let draw = &mut Draw(1);
    let word =
        |row| "x".repeat(if row % 3 == 0 { 40_000 } else { 2 }) + &draw.below(50).to_string();
    let mut words = Vec::from_iter((0..150).map(word));
    let table = frame([("word", texts(words.iter().map(String::as_str)))]);
    let (sorted, _) = run(&table.sort(["word"]), 2, "2MiB");
    words.sort();
    assert!(lines(&sorted) == words);
}

#[test]
fn the_first_few_rows_of_a_large_table_spill_nothing() {
    let table = frame([("key", integers((0..400_000).map(|row| row * 7919 % 400_000)))]);
    let (best, spilled) = run(&table.top_k(3, ["key"]), 2, "4MiB");
    assert_eq!(lines(&best), ["399999", "399998", "399997"]);
    assert!(spilled < 1 << 10, "more than the persisted result");
}
