//! Tables have the same bits and order in a job of several processes as in one. The tests of sorts,
//! joins and groups rehearse many of their cases too.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndtile::cluster::rehearse;
use ndtile::{ErrorKind, Result};

use super::*;

/// Small enough that [`ROWS`] make some tens of parts.
const MEMORY: &str = "4MiB";
const ROWS: i64 = 60_000;

/// The rows may exceed the limit.
pub(super) fn assert_agrees(query: &LazyFrame, memory: &str, alone: &Table) {
    let job = || {
        let together = query.persist()?.compute_on(&runtime(1, "1GiB"))?;
        assert!(together.batches() == alone.batches(), "a job differs in {memory}");
        Ok(())
    };
    rehearse(memory, job).unwrap();
}

#[track_caller]
fn assert_same(job: impl Fn() -> Result<LazyFrame> + Sync) {
    let alone = job().unwrap().compute_on(&runtime(2, MEMORY)).unwrap();
    assert!(rehearse(MEMORY, job).unwrap().batches() == alone.batches());
}

/// The sum of `x` depends on the order of its terms.
fn rows() -> LazyFrame {
    frame([
        ("row", integers(0..ROWS)),
        ("key", integers((0..ROWS).map(|row| row * 7919 % 20_011))),
        ("x", floats((0..ROWS).map(|row| (row as f64).sin() * 10f64.powi(row as i32 % 37)))),
    ])
}

/// `rows` with a closure that counts the rows that pass it in the driver and in the workers.
fn counted(
    rows: LazyFrame,
    driver: std::thread::ThreadId,
    counts: &Arc<[AtomicUsize; 2]>,
) -> LazyFrame {
    let (counts, is_worker) = (Arc::clone(counts), std::thread::current().id() != driver);
    let count = col("row").map(move |row: i64| {
        counts[usize::from(is_worker)].fetch_add(1, Relaxed);
        row
    });
    rows.with_columns([count.alias("row")])
}

#[test]
fn rows_in_order_agree() {
    let rare = || rows().filter(col("key").lt(200));
    assert_same(|| Ok(rare().with_columns([(col("x") * 2.0).alias("y")])));
    for count in [0, 1, 300, 1_000_000] {
        assert_same(|| Ok(rare().head(count)));
        assert_same(|| Ok(rare().tail(count)));
    }
    assert_same(|| Ok(LazyFrame::concat([&rare(), &rows().head(9), &rare().repartition(7)])));
    assert_same(|| {
        let schema = rows().schema()?;
        Ok(rows().repartition(40).map_partitions(schema, |batch| Ok(batch.slice(1, 2))))
    });
    assert_same(|| Ok(rows().filter(col("key").lt(0)).sort(["x"])));
}

#[test]
fn windows_agree() {
    let x = col("x");
    let windows = || [x.cum_sum().alias("a"), x.shift(-3).alias("b"), x.rolling_mean(9).alias("c")];
    assert_same(|| Ok(rows().sort(["key"]).select(windows()).tail(5000)));
    assert_same(|| Ok(rows().with_row_index("at").filter(col("key").lt(200)).head(300)));
    assert_same(|| Ok(rows().sample(0.5, 1).select([x.sum(), len()])));
}

#[test]
fn groups_agree() {
    let x = col("x");
    assert_same(|| Ok(rows().unique(["key"])));
    assert_same(|| Ok(rows().describe()));
    assert_same(|| Ok(rows().head(0).select([x.sum(), len()])));
    assert_same(|| Ok(rows().group_by(["key"]).agg([x.sum()]).select([x.sum()])));
    assert_same(|| {
        let many = (0..9).map(|at| (&x + f64::from(at)).median().alias(format!("m{at}")));
        Ok(rows().head(9000).group_by([(col("key") % 50).alias("few")]).agg(many))
    });
}

#[test]
fn outer_joins_give_each_unmatched_row_once() {
    let few = |name, step: i64| {
        frame([("key", integers((0..900).map(|row| row * step))), (name, integers(0..900))])
    };
    let full = || rows().join(&few("a", 31), Join::full(["key"]));
    assert_same(|| Ok(full().filter(col("a").is_not_null())));
    assert_same(|| Ok(full().filter(col("row").is_null()).head(7)));
    assert_same(|| {
        Ok(full().join(&few("b", 47), Join::full(["key"])).select([col("x").sum(), len()]))
    });
    assert_same(|| Ok(LazyFrame::concat([&full(), &full()]).filter(col("row").is_null())));
}

#[test]
fn an_outer_join_goes_from_file_to_file() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("rows.csv");
    rows().save(&input).compute().unwrap();
    let few = frame([("key", integers((0..900).map(|row| row * 31)))]);
    let joined = || Result::<_>::Ok(LazyFrame::open(&input)?.join(&few, Join::full(["key"])));
    let alone = lines(&joined().and_then(|it| it.compute()).unwrap());
    for name in ["joined.csv", "joined.parquet"] {
        let output = folder.path().join(name);
        rehearse(MEMORY, || Ok(joined()?.save(&output))).unwrap();
        assert!(lines(&LazyFrame::open(&output).unwrap().compute().unwrap()) == alone, "{name}");
    }
}

#[test]
fn a_persisted_table_leaves_the_same_memory() {
    let sums = |stored: LazyFrame| stored.group_by(["key"]).agg([col("x").sum()]);
    for count in [20_000, ROWS as usize] {
        let (rows, one) = (rows().head(count), runtime(2, MEMORY));
        let alone = sums(rows.persist_on(&one).unwrap()).compute_on(&one).unwrap();
        let together = rehearse(MEMORY, || rows.persist().map(sums)).unwrap();
        assert!(together.batches() == alone.batches());
    }
}

#[test]
fn the_workers_do_the_work() {
    type Query = fn(&dyn Fn(LazyFrame) -> LazyFrame) -> LazyFrame;
    fn keys(count: i64) -> LazyFrame {
        frame([("key", integers(0..count))])
    }
    let queries: [Query; 9] = [
        |count| count(rows()),
        |count| count(rows()).filter(col("row").gt(ROWS - 9)).head(3),
        |count| count(rows()).top_k(5, ["row"]),
        |count| count(count(rows()).sort(["x"])),
        |count| count(rows()).select([col("row").median(), col("row").n_unique().alias("n")]),
        |count| count(count(rows()).group_by(["row"]).agg([col("x").sum()])),
        |count| count(rows().join(&keys(900), Join::full(["key"]))),
        |count| count(count(rows()).join(&keys(ROWS), Join::inner(["key"]))),
        |count| count(rows()).sort(["x"]).with_row_index("at"),
    ];
    let driver = std::thread::current().id();
    for (number, query) in queries.into_iter().enumerate() {
        let counts = Arc::default();
        rehearse(MEMORY, || Ok(query(&|rows| counted(rows, driver, &counts)))).unwrap();
        let [by_driver, by_workers] = counts.each_ref().map(|it| it.load(Relaxed) as i64);
        assert!(by_driver < ROWS / 10 && by_workers > ROWS / 2, "{number}: {counts:?}");
        assert!(by_workers < 3 * ROWS, "{number}: {counts:?}");
    }
}

#[test]
fn a_head_ends_early_and_hides_later_errors() {
    let (driver, counts) = (std::thread::current().id(), Arc::default());
    let table = rehearse(MEMORY, || {
        Ok(counted(rows(), driver, &counts).filter((col("row") % 100).eq(0)).head(30))
    });
    assert!(
        table
            .unwrap()
            .values::<i64>("row")
            .unwrap()
            .into_iter()
            .eq((0..30).map(|it| Some(100 * it)))
    );
    assert!(counts.iter().map(|it| it.load(Relaxed) as i64).sum::<i64>() < ROWS, "{counts:?}");

    let checked = || {
        let check =
            col("row").try_map(|row: i64| if row < 9000 { Ok(row) } else { Err("too late") });
        rows().filter((check % 100).eq(0))
    };
    assert_same(|| Ok(checked().head(50)));
    let error = rehearse(MEMORY, || Ok(checked().head(100))).unwrap_err();
    assert!(error.to_string().contains("too late"), "{error}");
}

#[test]
fn a_result_that_is_too_large_is_refused() {
    // The first is a little too large, and the second would take many gigabytes.
    for copies in [2, 10_000] {
        let others = || frame([("copy", integers(0..copies))]);
        let error = rehearse(MEMORY, || Ok(rows().join(&others(), Join::cross()))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
        assert!(error.cause().contains("the result needs more than"), "{error}");
    }
}
