//! Plans stay small for deep and much-reused graphs, and say what they will do.

use ndarray::{Array2, ArrayD};
use ndtile::prelude::*;
use ndtile::{ErrorKind, Result};

use crate::fixtures::runtime;

macro_rules! smoothed {
    ($u:expr) => {
        (&$u.slice(s![2.., 1..-1])
            + &$u.slice(s![..-2, 1..-1])
            + &$u.slice(s![1..-1, 2..])
            + &$u.slice(s![1..-1, ..-2])
            + &$u.slice(s![1..-1, 1..-1]))
            * 0.2
    };
}

#[test]
fn a_deep_chain_neither_recurses_nor_stalls() -> Result<()> {
    let start = LazyArray::<i64>::arange(0, 10, 1);
    let chain = (1..=100_000).fold(start, |sum, n| sum + n);
    assert_eq!(chain.max().compute()?, 9 + 100_000 * 100_001 / 2);
    Ok(())
}

#[test]
fn an_iterated_stencil_has_the_bits_of_an_eager_one() -> Result<()> {
    let mut eager = Array2::from_shape_fn((700, 600), |(i, j)| ((i * j) % 97) as f64);
    let mut lazy = LazyArray::from_ndarray(eager.clone());
    for _ in 0..60 {
        (eager, lazy) = (smoothed!(eager), smoothed!(lazy));
    }
    for limit in ["6MiB", "1GiB"] {
        assert_eq!(lazy.compute_on(&runtime(2, limit))?, eager.clone().into_dyn(), "{limit}");
    }
    Ok(())
}

#[test]
fn reuse_does_not_multiply_the_plan() -> Result<()> {
    let (mut doubled, mut centred) =
        (LazyArray::<f64>::ones([300, 300]), LazyArray::<f64>::eye(512));
    let mut halved = LazyArray::<i64>::arange(0, 1 << 20, 1);
    for _ in 0..200 {
        doubled = &doubled + doubled.t();
        centred = &centred - centred.min() + 1.0;
    }
    for _ in 0..20 {
        halved = halved.slice(s![..;2]) + halved.slice(s![1..;2]);
    }
    assert_eq!(doubled.max().compute()?, 2f64.powi(200));
    assert_eq!(centred.sum().compute()?, 512.0 * 513.0);
    assert_eq!(halved.sum().compute()?, (1 << 19) * ((1 << 20) - 1));
    Ok(())
}

#[test]
fn explain_lists_stages_and_totals() -> Result<()> {
    let x = LazyArray::<f64>::random([20_000, 20_000], 1);
    let text = (&x - x.mean_axis(0)).std_axis(0, 0.0).explain_on(&runtime(2, "256MiB"))?;
    let headings = Vec::from_iter(text.lines().filter(|line| line.starts_with("stage")));
    let expected = [
        "stage 1: pass over (20000, 20000) for mean_axis",
        "stage 2: merge for mean_axis, after 1",
        "stage 3: pass over (20000, 20000) for std_axis, after 2",
        "stage 4: merge for std_axis, after 3",
    ];
    assert_eq!(headings, expected, "{text}");
    assert!(text.contains("of a limit of 256.0 MiB") && text.ends_with("spill: none\n"), "{text}");
    Ok(())
}

#[test]
fn what_cannot_fit_is_refused_with_its_size() {
    let (runtime, folder) = (runtime(2, "16MiB"), tempfile::tempdir().unwrap());
    let x = LazyArray::<f64>::random([4096, 4096], 1);
    let error = x.exp().compute_on(&runtime).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Memory, Some("exp")));
    assert!(error.cause().contains("128.0 MiB"), "{error}");

    let save = x.rechunk([4096, 2048]).save(folder.path().join("x.zarr")).codec(Codec::None);
    let error = save.compute_on(&runtime).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Memory, Some("save")));
    assert!(error.cause().starts_with("needs 64."), "{error}");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);

    let error = LazyArray::<f64>::ones([1 << 28, 1 << 28]).persist_on(&runtime).unwrap_err();
    assert!(error.cause().contains("512.0 PiB"), "{error}");
}

#[test]
fn a_persisted_array_counts_against_the_limit_or_goes_to_disk() -> Result<()> {
    let runtime = runtime(2, "16MiB");
    let ramp = LazyArray::<i64>::arange(0, 1 << 20, 1);
    let (first, second) = (ramp.persist_on(&runtime)?, (&ramp * 2).persist_on(&runtime)?);
    assert_eq!(runtime.take_stats().bytes_spilled, 8 << 20);
    assert_eq!((&second - &first).sum().compute_on(&runtime)?, (1 << 19) * ((1 << 20) - 1));
    assert_eq!(second.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Memory);
    drop(first);
    assert_eq!(
        second.compute_on(&runtime)?,
        ArrayD::from_shape_fn(&[1 << 20][..], |i| 2 * i[0] as i64)
    );
    Ok(())
}

#[test]
fn a_pass_over_many_terabytes_has_tasks_enough_for_a_cluster() {
    let tasks = |side: usize| -> usize {
        let runtime = Runtime::builder().memory("4GiB").build().unwrap();
        let plan = LazyArray::<f64>::random([side, side], 1).max().explain_on(&runtime).unwrap();
        plan.lines().nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    assert!(tasks(100_000) <= 512);
    assert!((8_192..=32_768).contains(&tasks(3_500_000)));
}
