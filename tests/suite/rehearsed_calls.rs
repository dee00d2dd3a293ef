//! Delayed calls and bags in a job of several processes: their values, and who runs what.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use ndtile::arrow_array::{ArrayRef, Int64Array, RecordBatch};
use ndtile::cluster::rehearse;
use ndtile::ndarray::Array;
use ndtile::prelude::*;
use ndtile::{Error, ErrorKind, Result};

const MEMORY: &str = "8MiB";

fn alone<C: Compute>(job: impl Fn() -> Result<C>) -> Result<C::Output> {
    job()?.compute_on(&Runtime::builder().memory(MEMORY).build()?)
}

fn same<C: Compute<Output: PartialEq + Debug>>(job: impl Fn() -> Result<C> + Sync) -> C::Output {
    let found = rehearse(MEMORY, &job).unwrap();
    assert_eq!(found, alone(job).unwrap());
    found
}

fn failure<C: Compute>(job: impl Fn() -> Result<C> + Sync) -> Error {
    rehearse(MEMORY, job).err().expect("the job fails")
}

fn assert_asks_for_mark(error: &Error, operation: &str) {
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Cluster, Some(operation)), "{error}");
    assert!(error.cause().contains(".portable()"), "{error}");
}

/// Which processes ran a closure, each known by the thread of its job's function.
#[derive(Clone, Default)]
struct Runs(Arc<Mutex<Vec<ThreadId>>>);

impl Runs {
    /// To be made in the job's function, and called in a closure.
    fn note(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let (runs, process) = (self.clone(), thread::current().id());
        move || runs.0.lock().unwrap().push(process)
    }

    /// The runs since the last look: in the driver, and on workers.
    fn take(&self) -> (usize, usize) {
        let runs = std::mem::take(&mut *self.0.lock().unwrap());
        let own = runs.iter().filter(|&&it| it == thread::current().id()).count();
        (own, runs.len() - own)
    }

    /// A rehearsal runs one task of each step twice.
    fn assert_spread(&self, tasks: usize, steps: usize) {
        let (driver, workers) = self.take();
        assert!(driver == 0 && (tasks..=tasks + steps).contains(&workers), "{driver}, {workers}");
    }
}

fn noted<T: Clone + Send + Sync + 'static>(runs: &Runs, value: T) -> Delayed<T> {
    let note = runs.note();
    Delayed::call("noted", (), move |()| {
        note();
        Ok(value.clone())
    })
}

fn later_work() -> Scalar<f64> {
    LazyArray::<f64>::random([1500, 1500], 1).sum()
}

#[test]
fn portable_calls_run_on_workers_and_the_rest_in_the_driver() {
    let (leaves, last) = (Runs::default(), Runs::default());
    let total = rehearse(MEMORY, || {
        let offset = Delayed::value(1u64);
        let square = |n| (noted(&leaves, n), offset.clone());
        let square = |n: u64| Delayed::call("square", square(n), |(n, more)| Ok(n * n + more));
        let mut level = Vec::from_iter((0..32).map(|n| square(n).portable()));
        while level.len() > 1 {
            let add = |two: &[_]| Delayed::call("add", two.to_vec(), |it| Ok(it.iter().sum()));
            level = level.chunks(2).map(|two: &[Delayed<u64>]| add(two).portable()).collect();
        }
        Ok(Delayed::call("last", (level, noted(&last, 5)), |(total, more)| Ok(total[0] + more)))
    });
    assert_eq!(total.unwrap(), 31 * 32 * 63 / 6 + 32 + 5);
    leaves.assert_spread(32, 1);
    assert_eq!(last.take(), (1, 0));
}

#[test]
fn a_shared_call_runs_once_or_asks_for_a_mark() {
    let runs = Runs::default();
    let job = |mark: fn(Delayed<usize>) -> Delayed<usize>| {
        let shared = mark(noted(&runs, 1000));
        let user = |n| shared.then("fill", move |len| Ok(vec![n; len])).portable();
        Ok(Vec::from_iter((0..6u8).map(user)))
    };
    let expected = Vec::from_iter((0..6).map(|n| vec![n; 1000]));
    assert_eq!(rehearse(MEMORY, || job(Delayed::portable)).unwrap(), expected);
    assert_eq!(runs.take(), (1, 0));
    assert_asks_for_mark(&failure(|| job(|it| it)), "noted");
    assert_eq!(runs.take(), (0, 0));
}

#[test]
fn a_job_goes_on_only_from_values_that_travel() {
    let runs = Runs::default();
    same(|| Ok(later_work() + noted(&Runs::default(), 2.0).portable().compute()?));
    same(|| {
        let failed = Delayed::<f64>::call("fail", (), |()| Err("no".into())).compute();
        Ok(later_work() + failed.unwrap_or(3.0))
    });
    let error = failure(|| Ok(later_work() + noted(&runs, 2.0).compute().unwrap_or(0.0)));
    assert_asks_for_mark(&error, "noted");
    assert_eq!(runs.take(), (1, 0));
}

#[test]
fn a_call_fails_as_on_one_machine() {
    let breaks: [fn(u32) -> ndtile::CallResult<u32>; 2] = [
        |n| if n == 7 { Err(std::io::Error::other("seven").into()) } else { Ok(n) },
        |n| if n == 7 { panic!("seven") } else { Ok(n) },
    ];
    for check in breaks {
        let call = |n| Delayed::value(n).then("check", check).then("keep", Ok).portable();
        let job = || Ok(Vec::from_iter((0..20).map(call)));
        let (found, expected) = (failure(job), alone(job).unwrap_err());
        assert_eq!((found.kind(), found.to_string()), (expected.kind(), expected.to_string()));
    }
}

#[test]
fn a_value_that_serde_would_change_is_refused() {
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Lossy {
        #[serde(skip)]
        lost: u8,
    }
    let error = failure(|| Ok(noted(&Runs::default(), Lossy { lost: 1 }).portable()));
    assert!(error.operation() == Some("noted") && error.cause().contains("skips"), "{error}");
}

fn rows(runs: &Runs, scale: &Delayed<f64>) -> LazyArray<f64> {
    let row = |n| {
        let fill = |(n, scale): (f64, f64)| Ok(Array::from_elem((1, 40_000), n * scale));
        Delayed::call("row", (noted(runs, f64::from(n)), scale.clone()), fill)
    };
    LazyArray::from_delayed((0..24).map(row), [24, 40_000], [1, 40_000])
}

#[test]
fn blocks_and_array_arguments_are_computed_by_workers() {
    let (blocks, shared) = (Runs::default(), Runs::default());
    let found = rehearse(MEMORY, || {
        let total = rows(&blocks, &noted(&shared, 2.0).portable()).sum();
        let part = |n| Delayed::call("part", total.clone(), move |it| Ok(it / n)).portable();
        Ok([1.0, 2.0].map(part).to_vec())
    });
    assert_eq!(found.unwrap(), [276.0 * 80_000.0, 276.0 * 40_000.0]);
    let (driver, workers) = blocks.take();
    assert!(driver == 0 && (24..48).contains(&workers), "{driver}, {workers}");
    assert_eq!(shared.take(), (1, 0));
    assert_asks_for_mark(&failure(|| Ok(rows(&blocks, &noted(&shared, 2.0)).sum())), "noted");
}

#[test]
fn arrays_go_to_blocks_and_back() {
    let blocks = || {
        let x = LazyArray::<f64>::random([600, 600], 3).rechunk([100, 600]);
        (&x - x.mean()).rechunk([100, 600]).to_delayed()
    };
    same(|| {
        let doubled = blocks()?.into_iter().map(|it| it.then("double", |it| Ok(it * 2.0)));
        Ok(LazyArray::from_delayed(doubled, [600, 600], [100, 600]).max())
    });
    same(|| {
        let total = |it: &Delayed<Array<f64, _>>| it.then("total", |it| Ok(it.sum())).portable();
        Ok(Vec::from_iter(blocks()?.iter().map(total)))
    });
}

#[test]
fn tables_go_from_blocks_and_back() {
    let runs = Runs::default();
    let batch = |n: i64| {
        let column = Arc::new(Int64Array::from_iter_values(100 * n..100 * (n + 1))) as ArrayRef;
        RecordBatch::try_from_iter([("n", column)]).unwrap()
    };
    let frame =
        || LazyFrame::from_delayed((0..9).map(|n| noted(&runs, batch(n))), batch(0).schema());
    let table = rehearse(MEMORY, || Ok(frame())).unwrap();
    assert_eq!(table.values::<i64>("n").unwrap(), Vec::from_iter((0..900).map(Some)));
    runs.assert_spread(9, 1);
    let length = |it: &Delayed<RecordBatch>| it.then("length", |it| Ok(it.num_rows())).portable();
    let lengths =
        rehearse(MEMORY, || Ok(Vec::from_iter(frame().to_delayed(4)?.iter().map(length))));
    assert_eq!(lengths.unwrap(), [225; 4]);
    runs.assert_spread(9, 1);
}

fn text(lines: u64) -> String {
    let word = |n: u64| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 3000;
    (0..lines).map(|n| format!("w{} w{}\n", word(n), word(n * n) % 70)).collect()
}

#[test]
fn a_word_count_spreads_with_no_mark() {
    let (folder, text) = (tempfile::tempdir().unwrap(), text(60_000));
    std::fs::write(folder.path().join("a.txt"), &text).unwrap();
    let file = std::fs::File::create(folder.path().join("b.txt.gz")).unwrap();
    let mut packed = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
    packed.write_all(text.as_bytes()).and_then(|()| packed.try_finish()).unwrap();
    let mut expected = BTreeMap::new();
    text.split_whitespace().for_each(|word| *expected.entry(word.to_owned()).or_insert(0) += 2);
    let (reads, merges) = (Runs::default(), Runs::default());
    let job = || {
        let (read, merge) = (reads.note(), merges.note());
        let words = Bag::read_text(folder.path())?.flat_map(move |line| {
            read();
            Vec::from_iter(line.split(' ').map(String::from))
        });
        let counts = words.frequencies().filter(move |_| {
            merge();
            true
        });
        Ok((counts.top_k_by(5, |a, b| a.1.cmp(&b.1)), counts))
    };
    let found = rehearse(MEMORY, job).unwrap();
    assert_eq!((reads.take().0, merges.take().0), (0, 0));
    assert_eq!(found, alone(job).unwrap());
    assert_eq!(BTreeMap::from_iter(found.1), expected);
    let lines = rehearse(MEMORY, || Bag::read_text(folder.path().join("b.txt.gz")));
    assert!(lines.unwrap().iter().eq(text.lines()));
}

#[test]
fn bags_give_the_same_results_in_the_same_order() {
    let numbers = || Bag::from_sequence(0..5000u64, 9);
    let totals = same(|| {
        let inverses = numbers().map(|n| 1.0 / (n + 1) as f64);
        Ok((numbers().count(), numbers().sum(), inverses.sum(), numbers().top_k(2).portable()))
    });
    assert_eq!((totals.0, totals.1, totals.3), (5000, 12_497_500, vec![4999, 4998]));
    same(|| {
        let sums = numbers().fold_by(|n| n % 31, 0, |sum, n| *sum += n, |sum, more| *sum += more);
        Ok((numbers().group_by(|n| n % 17), numbers().map(|n| n * n % 101).distinct(), sums))
    });
    same(|| {
        let join = |all: &mut Vec<u64>, mut more| all.append(&mut more);
        let all = numbers().fold(Vec::new(), Vec::push, join).portable();
        let (all, first) = (all, numbers().take(700).portable()).compute()?;
        assert!(all.into_iter().eq(0..5000) && first.into_iter().eq(0..700));
        Ok(numbers().count())
    });
}

#[test]
fn a_result_that_cannot_travel_is_made_by_the_driver() {
    let runs = Runs::default();
    let letters = || {
        let note = runs.note();
        Bag::from_sequence(["a", "b", "a", "c"], 4).map(move |it| (note(), it).1)
    };
    let set = || letters().fold(BTreeSet::new(), |set, it| _ = set.insert(it), BTreeSet::extend);
    let found = rehearse(MEMORY, || Ok((set(), later_work()))).unwrap();
    assert_eq!((found.0, runs.take()), (BTreeSet::from(["a", "b", "c"]), (4, 0)));
    assert_asks_for_mark(&failure(|| Ok(later_work() + set().compute()?.len() as f64)), "fold");
}

#[test]
fn bags_fail_as_on_one_machine() {
    fn check<C: Compute<Output: Debug>>(job: impl Fn() -> Result<C> + Sync) {
        let (found, expected) = (failure(&job), alone(&job).unwrap_err());
        assert_eq!((found.kind(), found.to_string()), (expected.kind(), expected.to_string()));
    }
    let numbers = || Bag::from_sequence(0..100u64, 10);
    let refuse = |n: u64| if n % 40 == 39 { Err(format!("{n} is bad").into()) } else { Ok(n) };
    check(|| Ok(numbers().try_map(refuse).sum()));
    check(|| Ok(numbers().fold(0, |sum, n| *sum += n, |_, _| panic!("no merge")).portable()));
    check(|| Ok(numbers().flat_map(|n| vec![[n; 32]; 200]).collect().portable()));
}

#[test]
fn bags_are_saved_and_become_tables() {
    let (folder, runs) = (tempfile::tempdir().unwrap(), Runs::default());
    let numbers = || {
        let note = runs.note();
        Bag::from_sequence(0..12i64, 12).map(move |n| (note(), n).1)
    };
    let table = rehearse(MEMORY, || Ok(numbers().map(|n| (n,)).to_frame(["n"]))).unwrap();
    assert_eq!(table.values::<i64>("n").unwrap(), Vec::from_iter((0..12).map(Some)));
    runs.assert_spread(12, 1);
    let path = folder.path().join("numbers.txt");
    rehearse(MEMORY, || Ok(numbers().save_text(&path))).unwrap();
    let expected = String::from_iter((0..12).map(|n| format!("{n}\n")));
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
    runs.assert_spread(12, 1);
    let counts = || numbers().map(|n| n % 5).frequencies().map(|(n, count)| (n, count as i64));
    let job = || Ok(counts().to_frame(["n", "count"]));
    let [found, expected] =
        [rehearse(MEMORY, job), alone(job)].map(|it| it.unwrap().values::<i64>("n"));
    assert_eq!(found.unwrap(), expected.unwrap());
}

#[cfg(feature = "linalg")]
#[test]
fn a_job_goes_on_from_a_parameter_search() {
    use ndtile::ml::{GridSearch, Ridge};
    same(|| {
        let x = LazyArray::<f64>::random([60, 2], 1);
        let scores = GridSearch::new([100.0, 1.0].map(Ridge::new)).scores(&x, x.sum_axis(1))?;
        Ok(later_work() * scores.sum())
    });
}
