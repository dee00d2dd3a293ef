//! Joins, against pairs of row numbers found with a map.

use std::collections::HashMap;

use ndtile::arrow_array::{NullArray, UInt64Array};
use ndtile::arrow_schema::{DataType, TimeUnit};

use super::sorts::{KINDS, batched, column, has_rows, numbers, run};
use super::*;
use crate::oracle::draw::Draw;

type Pair = (Option<i64>, Option<i64>);
/// The numbers from which each key of a side is made.
type Keys = [Vec<Option<i64>>];

const HOWS: [&str; 6] = ["inner", "left", "right", "full", "semi", "anti"];

fn join(how: &str, on: &[String]) -> Join {
    match how {
        "inner" => Join::inner(on),
        "left" => Join::left(on),
        "right" => Join::right(on),
        "full" => Join::full(on),
        "semi" => Join::semi(on),
        _ => Join::anti(on),
    }
}

fn expected(how: &str, left: &Keys, right: &Keys) -> Vec<Pair> {
    let rows = |side: &Keys| {
        let key = |row: usize| side.iter().map(|key| key[row]).collect::<Option<Vec<i64>>>();
        Vec::from_iter((0..side[0].len()).map(|row| (row as i64, key(row))))
    };
    let by_key = |side: &Keys| {
        let mut all: HashMap<Vec<i64>, Vec<i64>> = HashMap::new();
        for (row, key) in rows(side) {
            key.into_iter().for_each(|key| all.entry(key).or_default().push(row));
        }
        all
    };
    let (of_left, of_right, mut pairs) = (by_key(left), by_key(right), Vec::new());
    for (row, key) in rows(left) {
        match (how, key.and_then(|key| of_right.get(&key))) {
            ("semi", Some(_)) | ("left" | "full" | "anti", None) => pairs.push((Some(row), None)),
            ("anti", _) | (_, None) => {}
            (_, Some(matches)) => pairs.extend(matches.iter().map(|&it| (Some(row), Some(it)))),
        }
    }
    for (row, key) in rows(right) {
        if matches!(how, "right" | "full") && !key.is_some_and(|key| of_left.contains_key(&key)) {
            pairs.push((None, Some(row)));
        }
    }
    pairs.sort();
    pairs
}

/// The keys as columns of `kinds`, the row numbers as `name`, and a column of `payload` made from them.
fn side(name: &str, keys: &Keys, kinds: &[usize], payload: usize) -> Vec<(String, ArrayRef)> {
    let named = keys.iter().zip(kinds).enumerate();
    let mut columns =
        Vec::from_iter(named.map(|(at, (key, &kind))| (format!("{name}{at}"), column(kind, key))));
    let rows = 0..keys[0].len() as i64;
    let values = Vec::from_iter(rows.clone().map(|row| (row % 7 > 0).then_some(row % 30)));
    columns.extend([
        (name.into(), integers(rows)),
        (format!("{name}_value"), column(payload, &values)),
    ]);
    columns
}

/// Gives the bytes spilled.
fn check(
    how: &str,
    [left, right]: [&Keys; 2],
    kinds: &[usize],
    draw: &mut Draw,
    memory: &str,
) -> u64 {
    let sides =
        [side("l", left, kinds, draw.below(KINDS)), side("r", right, kinds, draw.below(KINDS))];
    let [ours, theirs] =
        ["l", "r"].map(|name| Vec::from_iter((0..kinds.len()).map(|at| format!("{name}{at}"))));
    let [a, b] = sides.each_ref().map(|side| batched(side, draw.pick(&[61, 1000, 100_000])));
    let (table, spilled) =
        run(&a.join(&b, join(how, &ours).right_on(theirs)), 1 + draw.below(3), memory);

    let rows =
        ["l", "r"].map(|name| table.values::<i64>(name).unwrap_or(vec![None; table.height()]));
    let mut pairs: Vec<Pair> = rows[0].iter().copied().zip(rows[1].iter().copied()).collect();
    pairs.sort();
    assert!(pairs == expected(how, left, right), "{how}, {kinds:?}, {memory}");
    let shown = if matches!(how, "semi" | "anti") { 1 } else { 2 };
    for (columns, rows) in sides.iter().zip(&rows).take(shown) {
        for (name, source) in columns {
            assert!(has_rows(&table, name, source, rows), "{how}, {kinds:?}, {memory}, {name}");
        }
    }
    spilled
}

#[test]
fn joins_of_any_keys_agree_with_a_map() {
    for seed in 0..6 * KINDS {
        let draw = &mut Draw(seed as u64);
        let mut kinds = vec![seed % KINDS];
        kinds.extend((seed % KINDS == 0 || draw.one_in(3)).then(|| 1 + draw.below(KINDS - 1)));
        let lengths = [(); 2].map(|()| draw.pick(&[0, 3, 200, 1800, 1800, 6000]));
        let spread = lengths[0].max(lengths[1]) * draw.pick(&[1, 4]) / 2 + 2;
        let [left, right] = lengths.map(|rows| {
            let (has_nulls, is_unique) = (draw.one_in(2), draw.one_in(3));
            let mut keys =
                Vec::from_iter((1..kinds.len()).map(|_| numbers(draw, rows, 2, has_nulls)));
            keys.push(match is_unique {
                true => draw.order(rows).iter().map(|&it| Some(it as i64)).collect(),
                false => numbers(draw, rows, spread, has_nulls),
            });
            keys
        });
        for memory in ["1MiB", draw.pick(&["4MiB", "1GiB"])] {
            check(HOWS[seed / KINDS], [&left, &right], &kinds, draw, memory);
        }
    }
}

#[test]
fn a_table_built_in_shards_finds_every_key() {
    let draw = &mut Draw(3);
    for (how, end) in HOWS.into_iter().flat_map(|how| [(how, 5000), (how, 1 << 40)]) {
        let right = [numbers(draw, 11_000, end, end == 5000)];
        let left = [[&right[0][..9000], &numbers(draw, 9000, end, true)].concat()];
        let [a, b] = [("l", &left), ("r", &right)].map(|(name, keys)| {
            frame([("key", integers(keys[0].clone())), (name, integers(0..keys[0].len() as i64))])
        });
        let (table, _) = run(&a.join(&b, join(how, &["key".into()])), 2, "7MiB");
        let rows =
            ["l", "r"].map(|it| table.values::<i64>(it).unwrap_or(vec![None; table.height()]));
        // Only a table in memory keeps the order of the left side.
        assert!(rows[0].iter().flatten().is_sorted(), "{how}");
        let mut pairs: Vec<Pair> = rows[0].iter().copied().zip(rows[1].iter().copied()).collect();
        pairs.sort();
        assert!(pairs == expected(how, &left, &right), "{how}");
    }
}

#[test]
fn a_key_that_has_most_of_either_side_stays_in_the_limit() {
    let draw = &mut Draw(4);
    let skewed =
        |key| [Vec::from_iter((0..30_000).map(|row| if row % 10 == 0 { Some(row) } else { key }))];
    let even = [Vec::from_iter((0..30_000).map(Some))];
    let (fives, nulls) = (skewed(Some(5)), skewed(None));
    for how in HOWS {
        for sides in
            [[&fives, &even], [&even, &fives], [&nulls, &nulls], [&fives, &skewed(Some(6))]]
        {
            assert!(check(how, sides.map(|it| &it[..]), &[1], draw, "1MiB") > 0);
        }
    }
    for how in ["semi", "anti"] {
        check(how, [&fives, &fives], &[1], draw, "1MiB");
    }
}

#[test]
fn a_key_that_fits_on_neither_side_is_joined_in_blocks() {
    let word = "w".repeat(1000);
    let side = |number: &str, text: &str, other: i64| {
        let keys = integers((0..200).map(|row| if row % 10 == 0 { other } else { 0 }));
        frame([("key", keys), (number, integers(0..200)), (text, texts([&*word; 200]))])
    };
    let joined = side("l", "a", 1).join(&side("r", "b", 2), Join::full(["key"]));
    let has_text =
        col("a").is_null().eq(col("l").is_null()) & col("b").is_null().eq(col("r").is_null());
    let (table, _) = run(&joined.filter(has_text).select(["l", "r"]), 2, "1MiB");
    let [left, right] = ["l", "r"].map(|name| table.values::<i64>(name).unwrap());
    let mut pairs: Vec<Pair> = left.into_iter().zip(right).collect();
    pairs.sort();
    let keys =
        |other| [Vec::from_iter((0..200).map(|row| Some(if row % 10 == 0 { other } else { 0 })))];
    assert!(pairs == expected("full", &keys(1), &keys(2)));
}

#[test]
fn any_number_of_partitions_gives_each_unmatched_row_once() {
    let small = frame([("key", integers([-1, 3, 3, 999, 5000])), ("l", integers(0..5))]);
    let large = frame([("key", integers(0..9000)), ("r", integers(0..9000))]);
    let large = large.filter(col("key").lt(1000));
    for count in [1, 2, 129, 257] {
        let joined = small.join(&large.repartition(count), Join::left(["key"])).sort(["l"]);
        let expected = ["-1,0,", "3,1,3", "3,2,3", "999,3,999", "5000,4,"];
        assert_eq!(lines(&run(&joined, 3, "16MiB").0), expected);
    }
}

#[test]
fn a_join_with_no_keys_gives_every_pair() {
    for (rows, memory) in [(1, "1MiB"), (40, "1MiB"), (9000, "1MiB")] {
        let left = frame([("l", integers(0..10))]);
        let joined = left.join(&frame([("r", integers(0..rows))]), Join::cross()).sort(["l", "r"]);
        let pairs = (0..10).flat_map(|l| (0..rows).map(move |r| format!("{l},{r}")));
        assert!(lines(&run(&joined, 2, memory).0).into_iter().eq(pairs));
    }
}

/// The rows of `left` and of `right` that are equal, whichever side is kept.
fn matches(left: ArrayRef, right: ArrayRef) -> Vec<String> {
    let side = |key: &str, name, keys: ArrayRef| {
        frame([(name, integers(0..keys.len() as i64)), (key, keys)])
    };
    let (left, right) = (side("a", "l", left), side("b", "r", right));
    let [forth, back] = [
        left.join(&right, Join::inner(["a"]).right_on(["b"])),
        right.join(&left, Join::inner(["b"]).right_on(["a"])),
    ]
    .map(|joined| lines(&joined.select(["l", "r"]).sort(["l", "r"]).compute().unwrap()));
    assert_eq!(forth, back);
    forth
}

#[test]
fn keys_of_different_types_match_by_exact_value() {
    let cast = |column: ArrayRef, to| arrow_cast::cast(&column, &to).unwrap();
    let unsigned = |values: [u64; 3]| Arc::new(UInt64Array::from(values.to_vec())) as ArrayRef;
    let (odd, top) = ((1 << 53) + 1, 2f64.powi(63));
    assert_eq!(matches(integers(0..10), floats((0..10).map(f64::from))).len(), 10);
    assert_eq!(matches(floats([0.0, f64::NAN]), floats([-f64::NAN, -0.0])), ["0,1", "1,0"]);
    let near = floats([odd as f64, top, -top, -0.0, 0.5, f64::NAN]);
    let whole = integers([odd, odd - 1, i64::MAX, i64::MIN, 0]);
    assert_eq!(matches(whole, near), ["1,0", "3,2", "4,3"]);
    assert_eq!(matches(unsigned([u64::MAX, 1 << 63, 0]), floats([2.0 * top, top, -1.0])), ["1,1"]);
    let signed = integers([-1, odd, i64::MIN, odd - 1]);
    assert_eq!(matches(unsigned([u64::MAX, 1 << 63, odd as u64]), signed), ["2,1"]);
    assert_eq!(matches(cast(floats([0.1, 0.5]), DataType::Float32), floats([0.1, 0.5])), ["1,1"]);
    let bytes = cast(integers([255, 1]), DataType::UInt8);
    assert_eq!(matches(bytes, cast(integers([-1, 1]), DataType::Int8)), ["1,1"]);

    let times = |values: [i64; 2], unit| cast(integers(values), DataType::Timestamp(unit, None));
    let nanoseconds = times([86_400_000_000_000, 1], TimeUnit::Nanosecond);
    assert_eq!(matches(times([1 << 55, 86_400], TimeUnit::Second), nanoseconds.clone()), ["1,0"]);
    assert_eq!(matches(cast(integers([0, 1]), DataType::Date32), nanoseconds), ["1,0"]);
    let prices = cast(floats([2.5, 3.0]), DataType::Decimal128(9, 2));
    assert_eq!(matches(prices.clone(), integers([2, 3, 300])), ["1,1"]);
    assert_eq!(matches(prices, cast(floats([2.501, 2.5]), DataType::Decimal128(20, 3))), ["0,1"]);
    assert!(matches(Arc::new(NullArray::new(2)), texts([None, Some("")])).is_empty());
}

#[test]
fn keys_that_cannot_be_compared_are_named() {
    let (left, right) = (frame([("cik", integers([1]))]), frame([("id", texts(["1"]))]));
    let error = left.join(&right, Join::inner(["cik"]).right_on(["id"])).compute().unwrap_err();
    let cause = r#"the keys "cik" (int64) and "id" (str) cannot be compared; cast one of them"#;
    assert_eq!(error.cause(), cause);
}
