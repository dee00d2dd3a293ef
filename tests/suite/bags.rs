//! Bags, against the standard library's iterators and maps.

mod files;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndtile::ErrorKind;
use ndtile::prelude::*;

use crate::fixtures::runtime;

/// What `value` computes to, which must be the same at any thread count.
fn repeatable<C: Compute<Output: PartialEq>>(value: C, memory: &str) -> C::Output {
    let [one, many] = [1, 4].map(|threads| value.compute_on(&runtime(threads, memory)).unwrap());
    assert!(one == many, "it depends on the threads");
    one
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[test]
fn steps_are_those_of_iterators() {
    for (len, partitions) in [(0, 3), (1, 1), (5, 9), (10_000, 7)] {
        let bag = Bag::from_sequence(0..len, partitions).map(|n: i64| n * 3).boxed();
        let bag = bag.filter(|n| n % 2 == 0).flat_map(|n| [n, -n / 2]).try_map(|n| Ok(n + 1));
        let items = (0..len).map(|n| n * 3).filter(|n| n % 2 == 0).flat_map(|n| [n, -n / 2]);
        let items = Vec::from_iter(items.map(|n| n + 1));
        let all = (&bag, bag.count(), bag.sum(), bag.top_k(4), bag.take(3000), bag.take(0));
        let top = sorted(items.clone()).into_iter().rev().take(4).collect();
        let first = items.iter().copied().take(3000).collect();
        let expected = (items.clone(), items.len(), items.iter().sum(), top, first, vec![]);
        assert_eq!(repeatable(all, "64MiB"), expected);
    }
    let lengths = Bag::from_sequence(0..10, 3).map_partitions(|items| [items.len()]);
    assert_eq!(lengths.compute().unwrap(), [4, 3, 3]);
    let ties = Bag::from_sequence(0..100, 7).top_k_by(3, |a, b| (a % 10).cmp(&(b % 10)));
    assert_eq!(repeatable(ties, "64MiB"), [9, 19, 29]);
    assert_eq!(Bag::from_sequence([1], 0).compute().unwrap_err().kind(), ErrorKind::Value);
}

#[test]
fn only_a_total_can_overflow() {
    assert_eq!(Bag::from_sequence([100i8, 100, -90], 1).sum().compute().unwrap(), 110);
    let error = Bag::from_sequence([u64::MAX, 1], 2).sum().compute().unwrap_err();
    assert_eq!(error.cause(), "the sum 18446744073709551616 overflows u64");
}

#[test]
fn a_sum_of_floats_does_not_drift() {
    let tenths = Bag::from_sequence([(); 2], 2).flat_map(|()| std::iter::repeat_n(0.1f64, 500_000));
    assert_eq!(tenths.sum().compute().unwrap(), 100_000.0);
    assert_eq!(Bag::from_sequence([1.0, f64::INFINITY], 1).sum().compute().unwrap(), f64::INFINITY);
}

#[test]
fn keys_are_gathered_in_memory_and_on_disk() {
    // Half of the items have one key, and one partition makes a share that must be cut again.
    let key = |n: &u32| format!("key {}", if n.is_multiple_of(2) { 0 } else { n % 20_011 });
    let mut groups = BTreeMap::<_, Vec<u32>>::new();
    (0..60_000).for_each(|n| groups.entry(key(&n)).or_default().push(n));
    let counts = Vec::from_iter(groups.iter().map(|(key, items)| (key.clone(), items.len())));
    let groups = Vec::from_iter(groups);
    for (partitions, memory) in [(5, "256MiB"), (1, "3MiB"), (40, "3MiB")] {
        let bag = Bag::from_sequence(0..60_000, partitions);
        let keys = bag.map(move |n| key(&n));
        let folded = bag.fold_by(key, Vec::new(), Vec::push, |all, more| all.extend(more));
        let all = (bag.group_by(key), folded, keys.frequencies(), keys.distinct());
        let (grouped, folded, frequencies, distinct) = repeatable(all, memory);
        assert!(sorted(grouped) == groups && sorted(folded) == groups);
        assert!(sorted(frequencies) == counts);
        assert!(sorted(distinct).iter().eq(counts.iter().map(|it| &it.0)));
    }
    let small = runtime(2, "2MiB");
    Bag::from_sequence(0..60_000, 9).group_by(key).count().compute_on(&small).unwrap();
    let stats = small.take_stats();
    assert!(stats.bytes_spilled > 0 && stats.peak_bytes <= 2 << 20, "{stats:?}");
    assert_eq!(Bag::from_sequence(0..0, 1).distinct().count().compute().unwrap(), 0);
}

#[test]
fn what_cannot_be_held_or_stored_is_refused() {
    let (many, small) =
        (Bag::from_sequence([()], 1).flat_map(|()| 0..300_000u64), runtime(2, "2MiB"));
    assert_eq!(many.compute_on(&small).unwrap_err().kind(), ErrorKind::Memory);
    let short = Bag::from_sequence(0..300_000u64, 600);
    assert_eq!(short.compute_on(&small).unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(short.take(299_000).compute_on(&small).unwrap_err().kind(), ErrorKind::Memory);
    let error = many.group_by(|_| 0).count().compute_on(&small).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Memory, Some("group_by")));
    let values = Bag::from_sequence([serde_json::json!({"a": 1})], 1);
    let error = values.group_by(|_| 0).count().compute().unwrap_err();
    assert!(error.operation() == Some("group_by") && error.cause().contains("postcard"), "{error}");
}

#[test]
fn a_field_that_serde_skips_is_not_lost_in_silence() {
    #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
    struct Visit {
        page: u8,
        #[serde(skip)]
        seconds: u8,
    }
    let visits = |seconds: [u8; 2]| {
        Bag::from_sequence(seconds, 1).map(|seconds| Visit { page: 1, seconds }).boxed()
    };
    let (whole, lossy) = (visits([0, 0]), visits([0, 7]));
    assert_eq!(whole.distinct().compute().unwrap(), [Visit { page: 1, seconds: 0 }]);
    let counts = [
        lossy.group_by(|it| it.page).count(),
        lossy.fold_by(|it| it.page, Vec::new(), Vec::push, |all, more| all.extend(more)).count(),
        lossy.frequencies().count(),
        lossy.distinct().count(),
    ];
    for (count, name) in counts.iter().zip(["group_by", "fold_by", "frequencies", "distinct"]) {
        let error = count.compute().unwrap_err();
        assert!(error.operation() == Some(name) && error.cause().contains("Visit"), "{error}");
    }
    let floats = Bag::from_sequence([f64::NAN], 1).group_by(|_| 0).compute().unwrap();
    assert!(floats[0].1[0].is_nan());
}

#[test]
fn a_nan_hides_no_skipped_field() {
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Sample {
        levels: std::collections::HashMap<u8, f64>,
        #[serde(skip)]
        station: u8,
    }
    let groups = |station| {
        let levels = (0..50).map(|n| (n, f64::from(n) * 0.0 / f64::from(n))).collect();
        Bag::from_sequence([Sample { levels, station }], 1).group_by(|_| 0).compute()
    };
    assert!(groups(0).unwrap()[0].1[0].levels[&0].is_nan());
    assert!(groups(7).unwrap_err().cause().contains("Sample"));
}

#[test]
fn what_collected_groups_own_counts_against_the_limit() {
    let groups =
        Bag::from_sequence(0..6000, 8).map(|n| (n, "x".repeat(1000))).group_by(|it| it.0 / 4);
    assert_eq!(groups.compute_on(&runtime(2, "8MiB")).unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(groups.count().compute_on(&runtime(2, "8MiB")).unwrap(), 1500);
    assert_eq!(groups.compute_on(&runtime(2, "16MiB")).unwrap().len(), 1500);
}

#[test]
fn a_failure_names_its_operation_and_line() {
    let (numbers, runtime) = (Bag::from_sequence(0..1000, 10), runtime(3, "64MiB"));
    let (line, bad) = (line!(), numbers.filter(|n| *n != 700 || panic!("no {n}")));
    let error = bad.map(|n| n + 1).frequencies().count().compute_on(&runtime).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Panic, Some("filter")));
    assert_eq!(error.location().unwrap().line(), line);
    assert_eq!(error.cause(), "the closure panicked: no 700");
    assert_eq!(bad.take(700).compute_on(&runtime).unwrap().len(), 700);
    assert!(bad.take(701).compute_on(&runtime).is_err());

    let odd = numbers.try_map(|n| if n < 250 { Ok(n) } else { Err(format!("at {n}").into()) });
    let error = odd.sum().compute_on(&runtime).unwrap_err();
    assert_eq!((error.operation(), error.cause()), (Some("try_map"), "at 250"));
    let merged = numbers.fold_by(|_| 0, 0, |_, _| (), |_, _| panic!("no merge")).map(|it| it.0);
    assert_eq!(merged.compute_on(&runtime).unwrap_err().operation(), Some("fold_by"));
    assert_eq!(numbers.count().compute_on(&runtime).unwrap(), 1000);
}

#[test]
fn an_endless_bag_can_be_taken_from_and_cancelled() {
    let runtime = runtime(2, "64MiB");
    let endless = Bag::from_sequence([0u64, 7], 2).flat_map(|n| n..);
    assert_eq!(endless.take(3).compute_on(&runtime).unwrap(), [0, 1, 2]);
    let stopper = runtime.clone();
    let stopped = endless.map(move |n| (n == 5000).then(|| stopper.cancel())).count();
    assert_eq!(stopped.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_chain_has_a_limit() {
    let chain = |links| {
        (0..links).fold(Bag::from_sequence([0], 1).boxed(), |bag, _| bag.map(|n| n + 1).boxed())
    };
    assert_eq!(chain(126).compute().unwrap(), [126]);
    assert!(chain(100_000).compute().unwrap_err().cause().contains("at most 256 operations"));
}

#[test]
fn results_go_beside_other_lazy_values() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let counts = Bag::from_sequence(0..10, 3).map(move |n: i64| {
        counter.fetch_add(1, Relaxed);
        n % 3
    });
    let counts = counts.frequencies();
    let arguments = (counts.count(), LazyArray::<i64>::arange(0, 5, 1).sum());
    let product = Delayed::call("product", arguments, |(keys, sum)| Ok(keys as i64 * sum));
    let both = (product, counts.top_k(1));
    let plan = both.explain().unwrap();
    assert!(plan.contains("partitions: 3\n  from_sequence of 10 items -> map -> frequencies\n"));
    assert!(plan.contains("bag pass 3, partitions: 3\n  frequencies (merge) -> count\n"), "{plan}");
    let dot = both.visualize().unwrap().dot();
    assert!(["frequencies", "top_k", "count", "bag pass 3"].iter().all(|it| dot.contains(it)));
    assert_eq!(both.compute().unwrap(), (30, vec![(2, 3)]));
    assert_eq!(calls.load(Relaxed), 10);

    let rows = counts.map(|(key, n)| (key, (key > 0).then(|| n.to_string())));
    let frame = rows.to_frame(["key", "n"]).filter(col("n").eq("3")).select([col("key").sum()]);
    let (table, keys) = (frame, rows.count()).compute().unwrap();
    assert_eq!((table.values::<i64>("key").unwrap(), keys), (vec![Some(3)], 3));
    assert_eq!(rows.to_frame(["key"]).compute().unwrap_err().kind(), ErrorKind::Shape);
    let long = Bag::from_sequence(0..50_000i64, 3).map(|n| (n,)).to_frame(["n"]);
    assert_eq!(long.count().compute().unwrap(), 50_000);
    let values = long.compute().unwrap().values::<i64>("n").unwrap();
    assert!(values.into_iter().eq((0..50_000).map(Some)));
}
