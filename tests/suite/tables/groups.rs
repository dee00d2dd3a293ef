//! Aggregates, whole and grouped, against plain loops.

use std::collections::{BTreeMap, BTreeSet};

use ndtile::arrow_array::types::Int32Type;
use ndtile::arrow_array::{
    BooleanArray, Date32Array, Decimal128Array, DictionaryArray, DurationSecondArray, Float32Array,
    NullArray, TimestampNanosecondArray, UInt8Array,
};
use ndtile::arrow_schema::DataType;

use super::*;
use crate::oracle::draw::noise;

/// SplitMix64 of a row and a column.
fn draw(row: usize, column: u64) -> u64 {
    noise(row * 16 + column as usize)
}

fn sorted_lines(frame: &LazyFrame) -> Vec<String> {
    let mut lines = lines(&frame.compute().unwrap());
    lines.sort();
    lines
}

struct Row {
    key: Option<i64>,
    name: Option<String>,
    x: Option<f64>,
    n: Option<i64>,
    word: Option<String>,
}

/// `hot` rows in a hundred have one key, and the rest one of `distinct`.
fn rows(count: usize, distinct: u64, hot: u64) -> Vec<Row> {
    let row = |row| {
        let some = |column| (!draw(row, column + 8).is_multiple_of(7)).then(|| draw(row, column));
        let key = if draw(row, 5) % 100 < hot { Some(1) } else { some(0).map(|it| it % distinct) };
        let x = |bits: u64| {
            if bits.is_multiple_of(9) { f64::NAN } else { (bits >> 40) as f64 / 7e3 - 1e3 }
        };
        Row {
            key: key.map(|key| key as i64 - 2),
            name: key.map(|key| format!("{key}{}", "-".repeat(key as usize % 20))),
            x: some(1).map(x),
            n: some(2).map(|it| (it % 100) as i64 - 50),
            word: some(3).map(|it| format!("w{}", it % 5000)),
        }
    };
    (0..count).map(row).collect()
}

fn table(rows: &[Row], batch_rows: usize) -> LazyFrame {
    LazyFrame::from_batches(rows.chunks(batch_rows).map(|rows| {
        let names = || rows.iter().map(|row| row.name.as_deref());
        let columns = [
            ("key", integers(rows.iter().map(|row| row.key))),
            ("sparse", integers(rows.iter().map(|row| row.key.map(|key| key << 33)))),
            ("name", texts(names())),
            ("coded", Arc::new(DictionaryArray::<Int32Type>::from_iter(names()))),
            ("x", floats(rows.iter().map(|row| row.x))),
            ("n", integers(rows.iter().map(|row| row.n))),
            ("word", texts(rows.iter().map(|row| row.word.as_deref()))),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    }))
}

fn aggregates(is_holistic: bool) -> Vec<Expr> {
    let (x, n, word) = (col("x"), col("n"), col("word"));
    let mut all = vec![word.min(), word.last(), len(), x.count(), x.sum(), x.mean(), x.std(1)];
    all.extend([x.max(), x.first(), n.sum(), n.mean(), n.min()]);
    if is_holistic {
        all.extend([word.n_unique(), x.n_unique(), x.median(), x.quantile(0.9), n.quantile(0.25)]);
    }
    all.iter().enumerate().map(|(at, it)| it.alias(format!("a{at}"))).collect()
}

/// What [`aggregates`] should give: two texts, then numbers.
fn expected(rows: &[&Row]) -> ([Option<String>; 2], Vec<Option<f64>>) {
    let x = Vec::from_iter(rows.iter().filter_map(|row| row.x).filter(|x| !x.is_nan()));
    let n = Vec::from_iter(rows.iter().filter_map(|row| Some(row.n? as f64)));
    let words = Vec::from_iter(rows.iter().filter_map(|row| row.word.clone()));
    let count = |count: usize| Some(count as f64);
    let mean = |all: &[f64]| (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64);
    let squares = mean(&x).map(|mean| x.iter().map(|x| (x - mean).powi(2)).sum::<f64>());
    let quantile = |all: &[f64], q: f64| {
        let (mut all, place) = (all.to_vec(), all.len().checked_sub(1)? as f64 * q);
        all.sort_by(f64::total_cmp);
        let (low, high) = (all[place as usize], all[place.ceil() as usize]);
        Some(low + (high - low) * place.fract())
    };
    let numbers = vec![
        count(rows.len()),
        count(x.len()),
        Some(x.iter().sum()),
        mean(&x),
        squares.filter(|_| x.len() > 1).map(|it| (it / (x.len() - 1) as f64).sqrt()),
        quantile(&x, 1.0),
        x.first().copied(),
        Some(n.iter().sum()),
        mean(&n),
        quantile(&n, 0.0),
        count(BTreeSet::from_iter(&words).len()),
        count(BTreeSet::from_iter(x.iter().map(|x| x.to_bits())).len()),
        quantile(&x, 0.5),
        quantile(&x, 0.9),
        quantile(&n, 0.25),
    ];
    ([words.iter().min().cloned(), words.last().cloned()], numbers)
}

fn key_of(row: &Row, key: &str) -> Option<String> {
    match key {
        "key" => row.key.map(|key| key.to_string()),
        "sparse" => row.key.map(|key| (key << 33).to_string()),
        _ => row.name.clone(),
    }
}

/// Checks a group-by at two thread counts, and tells whether it spilled.
fn check(rows: &[Row], batch_rows: usize, keys: &[&str], is_holistic: bool, memory: &str) -> bool {
    let (frame, aggregates) = (table(rows, batch_rows), aggregates(is_holistic));
    let query = match keys {
        [] => frame.select(aggregates.clone()),
        _ => frame.group_by(keys.iter().copied()).agg(aggregates.clone()),
    };
    let (one, many) = (runtime(1, memory), runtime(4, memory));
    let result = query.compute_on(&one).unwrap();
    assert!(result.batches() == query.compute_on(&many).unwrap().batches(), "{keys:?} {memory}");
    #[cfg(feature = "cluster")]
    assert!(
        ndtile::cluster::rehearse(memory, || Ok(&query)).unwrap().batches() == result.batches()
    );

    let mut groups = BTreeMap::<_, Vec<&Row>>::new();
    for row in rows {
        groups
            .entry(Vec::from_iter(keys.iter().map(|key| key_of(row, key))))
            .or_default()
            .push(row);
    }
    let found_keys = Vec::from_iter(keys.iter().map(|key| result.texts(key).unwrap()));
    let found =
        Vec::from_iter((0..aggregates.len()).map(|at| result.texts(&format!("a{at}")).unwrap()));
    assert_eq!(result.height(), groups.len(), "{keys:?} {memory}");
    for at in 0..result.height() {
        let key = Vec::from_iter(found_keys.iter().map(|column| column[at].clone()));
        let (words, numbers) = expected(&groups.remove(&key).unwrap());
        assert_eq!([found[0][at].clone(), found[1][at].clone()], words, "{key:?} {memory}");
        for (number, (column, expected)) in found[2..].iter().zip(numbers).enumerate() {
            let found = column[at].as_ref().map(|text| text.parse::<f64>().unwrap());
            let is_close = match (found, expected) {
                (Some(a), Some(b)) => (a - b).abs() <= 1e-9 * (1.0 + b.abs()),
                (a, b) => a == b,
            };
            assert!(is_close, "{number} of {key:?} in {memory}: {found:?}, not {expected:?}");
        }
    }
    one.take_stats().bytes_spilled > 0
}

const KEYS: [&[&str]; 7] =
    [&[], &["key"], &["sparse"], &["name"], &["coded"], &["key", "coded"], &["sparse", "key"]];

#[test]
fn groups_in_memory_agree_with_plain_loops() {
    for (distinct, batch_rows) in [(20, 777), (1000, 6000)] {
        let rows = rows(6000, distinct, 0);
        for keys in KEYS {
            assert!(!check(&rows, batch_rows, keys, true, "1GiB"));
        }
    }
}

#[test]
fn groups_that_spill_agree_with_plain_loops() {
    let (spread, skewed) = (rows(12_000, 4000, 0), rows(30_000, 4000, 90));
    for keys in &KEYS[1..] {
        assert!(check(&spread, 4096, keys, false, "3MiB"), "{keys:?}");
    }
    for keys in [KEYS[0], KEYS[2], KEYS[5]] {
        check(&skewed, 999, keys, true, "4MiB");
    }
}

#[test]
fn nearly_distinct_rows_go_to_the_shards_as_they_are() {
    let rows = rows(40_000, 60_000, 0);
    let rows = Vec::from_iter(rows.into_iter().filter(|row| row.key.is_some()));
    for key in ["key", "coded"] {
        assert!(!check(&rows, 40_000, &[key], false, "1GiB"));
    }
}

#[test]
fn unique_keys_and_one_huge_group_finish_far_over_the_limit() {
    // Nine rows in ten have key -1.
    const ROWS: i64 = 200_000;
    let skewed = (0..ROWS).map(|row| if row % 10 == 0 { row } else { -1 });
    let frame = frame([("row", integers(0..ROWS)), ("skewed", integers(skewed))]);
    let (runtime, row) = (runtime(3, "2MiB"), col("row"));
    let run = |query: LazyFrame| lines(&query.compute_on(&runtime).unwrap());

    let unique = frame.group_by(["row"]).agg([row.sum().alias("sum"), len()]);
    let totals = unique.select([col("sum").sum(), col("len").max(), len().alias("groups")]);
    assert_eq!(run(totals), [format!("{},1,{ROWS}", ROWS * (ROWS - 1) / 2)]);

    let groups =
        frame.group_by(["skewed"]).agg([row.median().alias("m"), row.n_unique().alias("n")]);
    assert_eq!(run(groups.filter(col("m").ne(col("skewed")))), ["-1,100000.0,180000"]);
    assert_eq!(run(groups.select([len(), col("n").sum()])), ["20001,200000"]);
    assert_eq!(run(frame.select([row.median(), col("skewed").median()])), ["99999.5,-1.0"]);
    let stats = runtime.take_stats();
    assert!(stats.bytes_spilled > 0 && stats.peak_bytes <= 2 << 20, "{stats:?}");
}

#[test]
fn narrow_types_widen_and_only_a_total_overflows() {
    let frame = frame([
        ("k", integers([1, 1, 1])),
        ("flag", Arc::new(BooleanArray::from(vec![true, true, false])) as ArrayRef),
        ("byte", Arc::new(UInt8Array::from(vec![200, 200, 0]))),
        ("single", Arc::new(Float32Array::from(vec![16_777_216.0, 1.0, -16_777_216.0]))),
        ("back", integers([i64::MAX, 1, -2])),
        ("over", integers([i64::MAX, 1, 0])),
    ]);
    // A second group, so that rows reach their states one by one.
    let frame = LazyFrame::concat([&frame, &frame.with_columns([lit(2i64).alias("k")])]);
    let groups = frame.repartition(1).group_by(["k"]);
    let sums = groups.agg(["flag", "byte", "single", "back"].map(|name| col(name).sum()));
    assert_eq!(sorted_lines(&sums)[0], format!("1,2,400,1.0,{}", i64::MAX - 1));
    let ends = groups.agg([col("flag").min(), col("byte").max(), col("single").min()]);
    assert_eq!(sorted_lines(&ends)[0], "1,false,200,-16777216.0");
    let error = groups.agg([col("over").sum()]).compute().unwrap_err();
    assert!(error.cause().contains("overflows int64"), "{error}");

    let mixed =
        super::frame([("k", integers([1, 2, 1, 1])), ("x", floats([1e17, 0.0, 1.0, -1e17]))]);
    assert_eq!(sorted_lines(&mixed.group_by(["k"]).agg([col("x").sum()])), ["1,1.0", "2,0.0"]);
}

#[test]
fn variance_survives_a_large_mean_and_merges_with_nan() {
    let large = frame([
        ("k", integers([1, 1, 2, 1])),
        ("x", floats([1.0, 2.0, 0.0, 3.0].map(|x| 1e9 + x))),
    ]);
    assert_eq!(sorted_lines(&large.group_by(["k"]).agg([col("x").var(1)])), ["1,1.0", "2,"]);

    let near = (0..20_000).map(|row| 1e6 + (draw(row, 0) >> 11) as f64 / 2f64.powi(53) * 0.01);
    let near = frame([("k", integers((0..20_000).map(|row| row % 2))), ("x", floats(near))]);
    let spreads =
        near.group_by(["k"]).agg([col("x").std(1)]).compute_on(&runtime(2, "2MiB")).unwrap();
    let spreads = spreads.values::<f64>("x").unwrap();
    assert!(spreads.iter().all(|it| (it.unwrap() - 0.00289).abs() < 5e-5), "{spreads:?}");

    let parts = [f64::NAN, f64::NAN, 3.0, 2.0].map(|x| frame([("x", floats([x]))]));
    assert_eq!(sorted_lines(&LazyFrame::concat(&parts).select([col("x").var(0)])), ["0.25"]);
}

#[test]
fn zeros_are_one_key_and_so_are_nans_and_nulls() {
    let keys = [Some(0.0), Some(-0.0), Some(f64::NAN), Some(-f64::NAN), None, None];
    let frame = frame([("k", floats(keys))]);
    assert_eq!(sorted_lines(&frame.group_by(["k"]).agg([len()])), [",2", "0.0,2", "NaN,2"]);
    assert_eq!(sorted_lines(&frame.select([col("k").n_unique()])), ["1"]);
}

#[test]
fn nothing_sums_to_zero_and_has_no_mean() {
    let all = |x: Expr| {
        let all =
            [x.count(), x.n_unique(), x.sum(), x.mean(), x.min(), x.first(), x.var(1), x.median()];
        Vec::from_iter(all.iter().enumerate().map(|(at, it)| it.alias(at.to_string())))
    };
    for column in [floats([None, Some(f64::NAN)]), Arc::new(NullArray::new(2))] {
        let frame = frame([("k", integers([1, 2])), ("x", column)]);
        let groups = frame.group_by(["k"]).agg(all(col("x")));
        assert_eq!(sorted_lines(&groups), ["1,0,0,0.0,,,,,", "2,0,0,0.0,,,,,"]);
        assert_eq!(sorted_lines(&frame.select(all(col("x")))), ["0,0,0.0,,,,,"]);
        assert_eq!(sorted_lines(&frame.head(0).select(all(col("k")))), ["0,0,0,,,,,"]);
        assert!(sorted_lines(&frame.head(0).group_by(["k"]).agg(all(col("x")))).is_empty());
    }
}

#[test]
fn times_and_decimals_keep_their_meaning() {
    const LATE: i64 = 1_700_000_000_000_000_001;
    let prices = Decimal128Array::from(vec![150, -25]).with_precision_and_scale(9, 2).unwrap();
    let frame = frame([
        ("day", Arc::new(Date32Array::from(vec![2, 1])) as ArrayRef),
        ("wait", Arc::new(DurationSecondArray::from(vec![10, 30]))),
        ("time", Arc::new(TimestampNanosecondArray::from(vec![LATE, LATE + 2]))),
        ("price", Arc::new(prices)),
        ("name", texts(["b", "a"])),
    ]);
    let stored = |expr: Expr| {
        let column = frame.select([expr.alias("it")]).compute().unwrap().column("it").unwrap();
        (column.data_type().to_string(), column.to_data().buffer::<i64>(0)[0])
    };
    assert_eq!(stored(col("day").mean()), ("Timestamp(ms)".into(), 129_600_000));
    assert_eq!(stored(col("day").median()), stored(col("day").mean()));
    assert_eq!(stored(col("wait").sum()), ("Duration(s)".into(), 40));
    assert_eq!(stored(col("wait").std(0)), ("Duration(s)".into(), 10));
    assert_eq!(stored(col("time").median()), ("Timestamp(ns)".into(), LATE + 1));
    assert_eq!(stored(col("time").max()), ("Timestamp(ns)".into(), LATE + 2));
    let (price, low) = (col("price"), col("price").min().alias("low"));
    let others = frame.select([col("day").min(), price.sum(), low, col("name").max()]);
    assert_eq!(sorted_lines(&others), ["1970-01-02,1.25,-0.25,b"]);
    assert_eq!(others.schema().unwrap().field(0).data_type(), &DataType::Date32);

    let cause = |expr: Expr| frame.select([expr]).compute().unwrap_err().cause().to_owned();
    assert_eq!(cause(col("name").mean()), "mean cannot take a column of str");
    assert!(cause(price.quantile(1.5)).contains("from 0 to 1"));
}

#[test]
fn many_distinct_counts_and_medians_take_turns() {
    // Column `c` repeats `0..=2c`, in each of three groups.
    let (names, rows) = (Vec::from_iter((0..45).map(|c| format!("c{c}"))), 3 * 400);
    let value = |c: usize, row: i64| (row / 3 < 4 * (2 * c as i64 + 1)).then_some(row / 3 / 4);
    let columns = names
        .iter()
        .enumerate()
        .map(|(c, name)| (&**name, integers((0..rows).map(|row| value(c, row)))));
    let table = frame(columns.chain([("key", integers((0..rows).map(|row| row % 3)))]));
    let all = || {
        names.iter().flat_map(|it| [col(it).n_unique(), col(it).median().alias(format!("m{it}"))])
    };
    let expected = Vec::from_iter((0..45).map(|c| format!("{},{c}.0", 2 * c + 1))).join(",");
    for (threads, memory) in [(1, "4MiB"), (3, "4MiB"), (2, "1GiB")] {
        let run = |frame: LazyFrame| lines(&frame.compute_on(&runtime(threads, memory)).unwrap());
        assert_eq!(run(table.select(all())), [&*expected]);
        assert_eq!(run(table.group_by(["key"]).agg(all()).drop(["key"])), [&*expected; 3]);
        assert!(run(table.head(0).group_by(["key"]).agg(all())).is_empty());
    }
}

#[test]
fn rows_that_wait_for_a_large_table_keep_their_order() {
    const GROUPS: i64 = 150_000;
    let key = |row: i64| row * 7919 % GROUPS;
    let parts = (0..12).map(|part| {
        let rows = part * GROUPS / 3..(part + 1) * GROUPS / 3;
        frame([("key", integers(rows.clone().map(key))), ("row", integers(rows))])
    });
    let row = col("row");
    let query = LazyFrame::concat(&Vec::from_iter(parts)).group_by(["key"]).agg([
        row.first().alias("first"),
        row.last().alias("last"),
        row.sum(),
    ]);
    let found = query.compute_on(&runtime(3, "1GiB")).unwrap();
    #[cfg(feature = "cluster")]
    rehearsed::assert_agrees(
        &query,
        "1GiB",
        &query.persist_on(&runtime(1, "1GiB")).unwrap().compute_on(&runtime(1, "1GiB")).unwrap(),
    );
    let columns = ["key", "first", "last", "row"].map(|name| found.values::<i64>(name).unwrap());
    assert_eq!(found.height(), GROUPS as usize);
    for at in 0..found.height() {
        let [own, first, last, sum] = columns.each_ref().map(|column| column[at].unwrap());
        assert!(first < GROUPS && key(first) == own);
        assert_eq!((last, sum), (first + 3 * GROUPS, 4 * first + 6 * GROUPS));
    }
}

#[test]
fn the_first_rows_of_groups_keep_their_order_whether_or_not_their_keys_fit() {
    let rows = rows(20_000, 9000, 10);
    for keys in [&["key"][..], &["coded"], &["sparse", "name"]] {
        let mut seen = BTreeSet::new();
        let firsts = rows.iter().enumerate().filter(|(_, row)| seen.insert(row.key));
        let expected = Vec::from_iter(firsts.map(|(at, _)| Some(at as i64)));
        let numbered = table(&rows, 3000).with_columns([row_index()]);
        for (threads, memory) in [(3, "1MiB"), (2, "4MiB"), (3, "1GiB")] {
            let (found, _) = sorts::run(&numbered.unique(keys), threads, memory);
            assert!(found.values::<i64>("index").unwrap() == expected, "{keys:?} {memory}");
        }
    }
    assert!(sorted_lines(&table(&rows, 3000).head(0).unique(["key"])).is_empty());
}

#[test]
fn covariances_and_correlations_agree_with_two_passes() {
    let rows = rows(9001, 3, 0);
    let pairs = |key: Option<Option<i64>>| {
        let own = rows.iter().filter(move |row| key.is_none_or(|key| row.key == key));
        Vec::from_iter(own.filter_map(|row| Some((row.x.filter(|x| !x.is_nan())?, row.n? as f64))))
    };
    let expected = |pairs: Vec<(f64, f64)>| {
        let count = pairs.len() as f64;
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| pairs.iter().map(|&(x, n)| term(x, n)).sum::<f64>();
        let (a, b) = (sum(&|x, _| x) / count, sum(&|_, n| n) / count);
        let squares = sum(&|x, _| (x - a).powi(2)) * sum(&|_, n| (n - b).powi(2));
        let products = sum(&|x, n| (x - a) * (n - b));
        [products / (count - 1.0), products / squares.sqrt()]
    };
    let (table, x, n) = (table(&rows, 2500), col("x"), col("n") + 1_000_000i64);
    let both = [x.cov(&n).alias("cov"), x.corr(&n).alias("corr")];
    let whole = table.select(both.clone()).compute_on(&runtime(2, "2MiB")).unwrap();
    let groups = table.group_by(["key"]).agg(both.clone()).compute_on(&runtime(2, "2MiB")).unwrap();
    let keys = groups.values::<i64>("key").unwrap().into_iter().enumerate();
    for (found, at, key) in
        keys.map(|(at, key)| (&groups, at, Some(key))).chain([(&whole, 0, None)])
    {
        for (name, expected) in ["cov", "corr"].into_iter().zip(expected(pairs(key))) {
            let found = found.values::<f64>(name).unwrap()[at].unwrap();
            assert!(
                (found / expected - 1.0).abs() < 1e-7,
                "{name} of {key:?}: {found}, not {expected}"
            );
        }
    }
    assert_eq!(sorted_lines(&table.head(1).select(both)), ["NaN,NaN"]);
    assert_eq!(sorted_lines(&table.select([x.corr(&(&x * 0.0 + 0.1))])), ["NaN"]);
}
