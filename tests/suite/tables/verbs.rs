//! The verbs of a frame, and how the planner runs them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndtile::ErrorKind;
use ndtile::arrow_array::RecordBatch;
use ndtile::prelude::*;

use super::{floats, frame, integers, lines, runtime, texts};

const ROWS: i64 = 50_000;

fn numbers() -> LazyFrame {
    frame([("n", integers(0..ROWS))])
}

fn pets() -> LazyFrame {
    frame([
        ("kind", texts([Some("cat"), Some("dog"), None, Some("cat"), Some("dog")])),
        ("age", integers([Some(3), Some(5), Some(1), None, Some(9)])),
        ("kg", floats([4.0, 20.5, 0.25, 5.0, 30.0])),
    ])
}

fn rows(frame: &LazyFrame) -> Vec<String> {
    lines(&frame.compute().unwrap())
}

fn names(frame: &LazyFrame) -> Vec<String> {
    frame.schema().unwrap().fields().iter().map(|it| it.name().clone()).collect()
}

#[test]
fn columns_are_chosen_added_renamed_and_dropped() {
    let changed = pets().with_columns([col("kg").alias("age"), (col("age") * 12).alias("months")]);
    let changed =
        changed.rename([("age", "kg"), ("kg", "age")]).drop(["kind"]).with_row_index("at");
    assert_eq!(names(&changed), ["at", "kg", "age", "months"]);
    assert_eq!(rows(&changed.slice(2, 2)), ["2,0.25,0.25,12", "3,5.0,5.0,"]);
    assert_eq!(rows(&pets().drop_nulls([""; 0]).select(["age"])), ["3", "5", "9"]);
}

#[test]
fn aggregates_are_one_row_alone_and_repeated_beside_columns() {
    let age = col("age");
    assert_eq!(rows(&pets().select([age.sum() / age.count(), len()])), ["4.5,5"]);
    assert_eq!(rows(&pets().select([&age - age.min()])), ["2", "4", "0", "", "8"]);
    assert_eq!(rows(&pets().filter(age.gt(age.mean()))), ["dog,5,20.5", "dog,9,30.0"]);
    assert_eq!(rows(&pets().select([(&age - age.mean()).abs().max()])), ["4.5"]);
    assert_eq!(rows(&pets().select([col("kg").cum_sum().shift(1).max()])), ["29.75"]);
    let unaggregated = pets().group_by(["kind"]).agg([age]).compute().unwrap_err();
    assert!(unaggregated.cause().contains("\"age\" has a value for each row"), "{unaggregated}");
}

#[test]
fn summaries_are_those_of_pandas() {
    assert_eq!(rows(&pets().unique(["kind"])), ["cat,3,4.0", "dog,5,20.5", ",1,0.25"]);
    assert_eq!(rows(&pets().value_counts(["kind"])), ["cat,2", "dog,2", ",1"]);
    let described = pets().describe().compute().unwrap().values::<f64>("age").unwrap();
    let expected = [4.0, 4.5, 3.415650255319866, 1.0, 2.5, 4.0, 6.0, 9.0];
    assert_eq!(described.len(), expected.len());
    described
        .iter()
        .zip(expected)
        .for_each(|(got, want)| assert!((got.unwrap() - want).abs() < 1e-14));
}

#[test]
fn ends_and_slices_hold_at_any_partitioning() {
    let odd = numbers().filter((col("n") % 2).eq(1));
    for runtime in [runtime(1, "1MiB"), runtime(4, "2MiB"), runtime(2, "1GiB")] {
        for count in [0, 1, 700, 20_000, 99_999] {
            let all = Vec::from_iter((1..ROWS).step_by(2).map(Some));
            let kept = count.min(all.len());
            let (head, tail) = (odd.head(count), odd.tail(count)).compute_on(&runtime).unwrap();
            assert_eq!(head.values::<i64>("n").unwrap(), all[..kept]);
            assert_eq!(tail.values::<i64>("n").unwrap(), all[all.len() - kept..]);
        }
    }
}

#[test]
fn head_stops_reading_and_results_share_a_pass() {
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    let counted = numbers().map_partitions(numbers().schema().unwrap(), move |batch| {
        counter.fetch_add(batch.num_rows(), Relaxed);
        Ok(batch)
    });
    let runtime = runtime(4, "2MiB");
    assert_eq!(lines(&counted.head(2).compute_on(&runtime).unwrap()), ["0", "1"]);
    assert!(seen.swap(0, Relaxed) < 5_000);
    let (all, count) =
        (&counted, counted.filter(col("n").lt(7)).count()).compute_on(&runtime).unwrap();
    assert_eq!((all.height(), count, seen.load(Relaxed)), (ROWS as usize, 7, ROWS as usize));
}

#[test]
fn closures_see_the_declared_partitions_and_the_first_error_wins() {
    let schema = numbers().schema().unwrap();
    let lengths = numbers().repartition(3).map_partitions(schema.clone(), |batch| {
        Ok(RecordBatch::try_from_iter([("n", integers([batch.num_rows() as i64]))])?)
    });
    assert_eq!(
        lines(&lengths.compute_on(&runtime(2, "4MiB")).unwrap()),
        ["16666", "16667", "16667"]
    );
    let failing = numbers().repartition(50).map_partitions(schema.clone(), |batch| {
        Err(format!("from {}", lines(&LazyFrame::from_batches([batch]).head(1).compute()?)[0])
            .into())
    });
    assert_eq!(failing.compute_on(&runtime(4, "64MiB")).unwrap_err().cause(), "from 0");
    let error = pets().map_partitions(schema, Ok).compute().unwrap_err();
    assert!(error.cause().contains("but declared (n: int64)"), "{error}");
}

#[test]
fn stacked_tables_match_by_name() {
    let other = frame([("age", floats([0.5])), ("tame", integers([1]))]);
    let stacked = LazyFrame::concat([&pets().head(1), &other, &other.filter(lit(false))]);
    assert_eq!(rows(&stacked), ["cat,3.0,4.0,", ",0.5,,1"]);
    assert_eq!(stacked.filter(col("tame").is_null()).count().compute().unwrap(), 1);
    let clash =
        LazyFrame::concat([&pets(), &frame([("kind", integers([1]))])]).compute().unwrap_err();
    assert_eq!(clash.kind(), ErrorKind::DType);
}

#[test]
fn joins_name_their_columns_as_pandas_does() {
    let owners = frame([("kind", texts(["dog", "eel"])), ("age", integers([40, 50]))]);
    let full =
        pets().head(2).join(&owners, Join::full(["kind"]).suffixes("_x", "_y")).sort(["kind"]);
    assert_eq!(names(&full), ["kind", "age_x", "kg", "age_y"]);
    assert_eq!(rows(&full), ["cat,3,4.0,", "dog,5,20.5,40", "eel,,,50"]);
    assert_eq!(rows(&full.filter(col("age_y").is_null())), ["cat,3,4.0,"]);
    let left = pets().join(&owners, Join::left(["kind"])).filter(col("age_right").is_null());
    assert_eq!(left.count().compute().unwrap(), 3);
}

#[test]
fn a_result_counts_against_the_limit_and_a_persisted_table_may_exceed_it() {
    let (wide, runtime) =
        (numbers().select((0..8).map(|n| (col("n") + n).alias(n.to_string()))), runtime(2, "2MiB"));
    assert_eq!(wide.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Memory);
    let total =
        wide.persist_on(&runtime).unwrap().select([col("7").sum()]).compute_on(&runtime).unwrap();
    assert_eq!(total.values::<i64>("7").unwrap(), [Some((0..ROWS).map(|n| n + 7).sum())]);
}

#[test]
fn long_programs_neither_recurse_nor_panic() {
    let long = (0..5_000).fold(pets(), |pets, _| pets.with_columns([col("age") + 1]));
    assert_eq!(rows(&long.select(["age"]).head(1)), ["5003"]);
    let nested = (0..300).fold(pets(), |pets, _| pets.with_columns([col("kg").shift(0)]));
    assert!(nested.compute().unwrap_err().cause().contains("persist"));
}

#[test]
fn a_table_prints_its_ends() {
    let expected = "kind    age       kg\nstr   int64  float64\ncat       3      4.0\ndog       5     20.5\nnull      1     0.25\n[3 rows x 3 columns]";
    assert_eq!(pets().head(3).compute().unwrap().to_string(), expected);
    let long = numbers().compute().unwrap().to_string();
    assert!(
        long.contains("    4\n  ...\n49995\n") && long.ends_with("[50000 rows x 1 column]"),
        "{long}"
    );
}
