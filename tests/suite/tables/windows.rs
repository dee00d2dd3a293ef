//! Shifted, cumulative and rolling columns, against plain loops.

use ndtile::prelude::*;
use ndtile::{ErrorKind, Rolling, random};

use super::{floats, frame, integers, lines, runtime, texts};

const ROWS: usize = 12_000;

fn value(row: usize) -> Option<f64> {
    (row % 11 != 3).then_some((row * 7919 % 1009) as f64)
}

/// Most parts are empty or shorter than the windows, and the last is empty.
fn sparse() -> (LazyFrame, Vec<Option<f64>>) {
    let is_kept = |&row: &usize| row < 10_000 && (row < 3_000 || row % 97 == 0);
    let all = frame([("x", floats((0..ROWS).map(value))), ("row", integers(0..ROWS as i64))]);
    let kept = all.filter(col("row").lt(10_000) & (col("row").lt(3_000) | (col("row") % 97).eq(0)));
    (kept, (0..ROWS).filter(is_kept).map(value).collect())
}

#[test]
fn windows_match_loops_at_any_partitioning() {
    let (table, values) = sparse();
    let each = |at: &dyn Fn(usize) -> Option<f64>| Vec::from_iter((0..values.len()).map(at));
    let rolling = |rows: usize, least: usize, reduce: &dyn Fn(&[f64]) -> f64| {
        each(&|row| {
            let window = &values[(row + 1).saturating_sub(rows)..=row];
            let mut window = Vec::from_iter(window.iter().flatten().copied());
            window.sort_by(f64::total_cmp);
            (window.len() >= least).then(|| reduce(&window))
        })
    };
    let sum = |it: &[f64]| it.iter().sum::<f64>();
    let variance = |it: &[f64]| {
        let mean = sum(it) / it.len() as f64;
        it.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (it.len() - 1) as f64
    };
    let median = |it: &[f64]| (it[(it.len() - 1) / 2] + it[it.len() / 2]) / 2.0;
    let (x, some) = (col("x"), |rows| Rolling::new(rows).min_periods(2));
    let cases = [
        (x.shift(500), each(&|row| values[row.checked_sub(500)?])),
        (x.shift(-700), each(&|row| *values.get(row + 700)?)),
        (x.shift(-1), each(&|row| *values.get(row + 1)?)),
        (x.cum_sum(), each(&|row| values[row].and(Some(values[..=row].iter().flatten().sum())))),
        (
            x.cum_max(),
            each(&|row| values[row].and(values[..=row].iter().flatten().copied().reduce(f64::max))),
        ),
        (x.forward_fill(), each(&|row| values[..=row].iter().rev().find_map(|&it| it))),
        (row_index() * 1.0, each(&|row| Some(row as f64))),
        (x.rolling_sum(3), rolling(3, 3, &sum)),
        (x.rolling_mean(some(300)), rolling(300, 2, &|it| sum(it) / it.len() as f64)),
        (x.rolling_min(some(17)), rolling(17, 2, &|it| it[0])),
        (x.rolling_var(some(40), 1), rolling(40, 2, &variance)),
        (x.rolling_median(some(10)), rolling(10, 2, &median)),
        (x.rolling_median(some(133)), rolling(133, 2, &median)),
        (x.rolling_median(1), rolling(1, 1, &median)),
        (x.rolling_max(some(64)), rolling(64, 2, &|it| it[it.len() - 1])),
        (x.rolling_sum(Rolling::new(1).min_periods(0)), rolling(1, 0, &sum)),
        (x.shift(70).forward_fill(), {
            each(&|row| values[..=row.checked_sub(70)?].iter().rev().find_map(|&it| it))
        }),
    ];
    let query = table.select(cases.iter().enumerate().map(|(at, it)| it.0.alias(at.to_string())));
    let results = [(1, "1MiB"), (4, "2MiB"), (2, "256MiB")]
        .map(|(threads, memory)| query.compute_on(&runtime(threads, memory)).unwrap());
    for (at, (_, expected)) in cases.iter().enumerate() {
        let [first, others @ ..] =
            results.each_ref().map(|it| it.values::<f64>(&at.to_string()).unwrap());
        assert!(others.iter().all(|it| *it == first), "case {at} depends on the parts");
        assert_eq!(first.len(), expected.len());
        for (row, (found, expected)) in first.iter().zip(expected).enumerate() {
            let is_close =
                found.zip(*expected).map_or(found == expected, |(a, b)| (a - b).abs() <= 1e-12 * b);
            assert!(is_close, "case {at}, row {row}: {found:?}, not {expected:?}");
        }
    }
}

#[test]
fn an_infinity_or_a_large_mean_leaves_no_trace() {
    let table = frame([("x", floats([1.0, 2.0, 3.0, f64::INFINITY, 4.0, 5.0, 6.0]))]);
    let sums =
        table.select([col("x").rolling_sum(2)]).compute().unwrap().values::<f64>("x").unwrap();
    assert_eq!(sums[0], None);
    assert_eq!(sums[1..], [3.0, 5.0, f64::INFINITY, f64::INFINITY, 9.0, 11.0].map(Some));

    let table = frame([("x", floats([1e15, 1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0]))]);
    let spread = table.select([col("x").rolling_var(3, 1)]).compute().unwrap();
    assert_eq!(spread.values::<f64>("x").unwrap()[3], Some(1.0));
}

#[test]
fn text_shifts_and_fills_and_integers_stay_integers() {
    let table =
        frame([("s", texts([None, Some("a"), None])), ("n", integers([Some(2), None, Some(3)]))]);
    let (s, n) = (col("s"), col("n"));
    let columns =
        [s.shift(-1), s.forward_fill().alias("filled"), s.shift(9).alias("gone"), n.cum_prod()];
    assert_eq!(lines(&table.select(columns).compute().unwrap()), ["a,,,2", ",a,,", ",a,,6"]);
}

#[test]
fn a_random_column_is_the_random_array() {
    let table = frame([("n", integers(0..ROWS as i64))]).with_columns([random(5)]);
    let column = table.compute_on(&runtime(3, "2MiB")).unwrap().values::<f64>("random").unwrap();
    let array = LazyArray::<f64>::random([ROWS], 5).compute().unwrap();
    assert!(column.into_iter().eq(array.into_iter().map(Some)));
}

#[test]
fn overflow_and_windows_that_do_not_fit_are_errors() {
    let table = frame([("n", integers([i64::MAX, 1]))]);
    let error = |expr: Expr| table.select([expr]).compute_on(&runtime(1, "4MiB")).unwrap_err();
    assert!(error(col("n").cum_sum()).cause().contains("overflows int64"));
    assert_eq!(error(col("n").cum_sum()).operation(), Some("select"));
    assert_eq!(error(col("n").rolling_sum(1 << 30)).kind(), ErrorKind::Memory);
    assert_eq!(error(col("n").shift(i64::MIN)).kind(), ErrorKind::Memory);
    assert_eq!(error(col("n").rolling_sum(0)).kind(), ErrorKind::Value);
}
