//! Arrays give the same bits in a job of several processes as in one. The random programs cover
//! single computations; these are the ones with rounds, and the ways to fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndtile::cluster::rehearse;
use ndtile::prelude::*;
use ndtile::{ErrorKind, Result};

/// Small enough that a few hundred thousand elements need many tasks.
const MEMORY: &str = "2MiB";

pub fn assert_same<C: Compute<Output: PartialEq + std::fmt::Debug>>(
    job: impl Fn() -> Result<C> + Sync,
) {
    let runtime = Runtime::builder().memory(MEMORY).build().unwrap();
    let alone = job().and_then(|it| it.compute_on(&runtime));
    assert_eq!(rehearse(MEMORY, job).unwrap(), alone.unwrap());
}

fn field() -> LazyArray<f64> {
    LazyArray::random([600, 600], 7)
}

#[test]
fn operations_with_rounds_agree() {
    assert_same(|| Ok(field().ravel().median()));
    assert_same(|| Ok((field() * 50.0).cast::<i64>().unique_counts()));
    assert_same(|| Ok(field().ravel().sort(0).slice(s![..;1000])));
    assert_same(|| Ok(field().slice(s![.., ..40]).cov(0, 1.0)));
}

#[test]
fn a_job_may_compute_on_the_way() {
    assert_same(|| {
        let stored = (field() * 3.0).persist()?;
        let mut level = 0.0;
        for _ in 0..4 {
            level = (&stored + stored.t() - level).abs().max().compute()? / 2.0;
        }
        Ok((&stored.t() * level).max_axis(0))
    });
}

#[test]
fn outputs_of_every_format_are_whole() {
    let folder = tempfile::tempdir().unwrap();
    let expected = (field() + field().t()).compute().unwrap();
    for name in [
        "a.zarr",
        "a.npy",
        #[cfg(feature = "hdf5")]
        "a.h5",
    ] {
        let path = folder.path().join(name);
        let job = || {
            (field() + field().t()).rechunk([100, 100]).save(&path).compute()?;
            Ok(LazyArray::<f64>::open(&path)?.max())
        };
        assert_eq!(rehearse(MEMORY, job).unwrap(), expected.fold(0.0, |a: f64, &b| a.max(b)));
        assert_eq!(LazyArray::<f64>::open(&path).unwrap().compute().unwrap(), expected);
        assert!(rehearse(MEMORY, job).unwrap_err().to_string().contains("exists"));
    }
}

#[test]
fn an_error_of_a_task_keeps_its_words_and_place() {
    let job = || Ok(field().mapv(|it: f64| if it < 0.999 { it } else { panic!("too hot") }).sum());
    let (error, alone) =
        (rehearse(MEMORY, job).unwrap_err(), job().unwrap().compute().unwrap_err());
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Panic, alone.to_string()));
}

#[test]
fn a_job_that_differs_between_processes_is_refused() {
    let seed = AtomicU64::new(0);
    let job = || Ok(LazyArray::<f64>::random([2000, 2000], seed.fetch_add(1, Relaxed)).sum());
    let error = rehearse(MEMORY, job).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cluster);
    assert!(error.cause().contains("disagree on the plan of sum"), "{error}");
}

const UPDATABLE: &[&str] = &[
    "a.npy",
    #[cfg(feature = "zarr")]
    "a.zarr",
    #[cfg(feature = "hdf5")]
    "a.h5",
];

/// An append to HDF5 needs this much.
const UPDATE_MEMORY: &str = "10MiB";

/// Eight copies of `array`, which take several tasks.
fn eightfold(array: &LazyArray<f64>) -> LazyArray<f64> {
    array + LazyArray::<f64>::random([8, 600, 600], 1) * 0.0
}

#[test]
fn a_job_that_changes_its_input_is_right() {
    for name in UPDATABLE {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        LazyArray::<f64>::ones([300, 600]).rechunk([50, 100]).save(&path).compute().unwrap();
        let job = || {
            let old = LazyArray::<f64>::open(&path)?;
            let rows = old.shape()?[0] as f64;
            old.save(&path).append(0).compute()?;
            Ok(eightfold(&LazyArray::open(&path)?).mapv(move |it| it * rows).sum())
        };
        assert_eq!(rehearse(UPDATE_MEMORY, job).unwrap(), 8.0 * 600.0 * 600.0 * 300.0, "{name}");
    }
}

#[test]
fn workers_go_on_after_an_append() {
    for name in UPDATABLE {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let ones = |rows: usize| LazyArray::<f64>::ones([rows, 600]).rechunk([50, 100]);
        ones(130).save(&path).compute().unwrap();
        let (calls, makers) = (AtomicU64::new(0), Arc::new(AtomicU64::new(0)));
        let job = || {
            (ones(470) * 2.0).save(&path).append(0).compute()?;
            let (own, makers) = (1 << calls.fetch_add(1, Relaxed), Arc::clone(&makers));
            let noted = move |it: f64| {
                makers.fetch_or(own, Relaxed);
                it
            };
            let all = eightfold(&LazyArray::open(&path)?);
            // A worker is replaced meanwhile.
            (0..3).try_for_each(|_| all.max().compute().map(drop))?;
            Ok(all.mapv(noted).sum())
        };
        assert_eq!(rehearse(UPDATE_MEMORY, job).unwrap(), (130.0 + 2.0 * 470.0) * 4800.0, "{name}");
        assert!(makers.load(Relaxed) > 1, "{name}: only the driver ran the last stage");
    }
}
