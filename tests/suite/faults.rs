//! Small inputs on which other array libraries have given wrong answers. Others are with their
//! topics: slices in `views`, emptied chunks in `indexing`, groups and windows in `groups`, the median
//! in `order`, a deep halo in `blocks` and a reshape in `shapes`.

use ndarray::array;
use ndtile::Result;
use ndtile::prelude::*;

#[test]
fn a_long_f32_mean_does_not_stall() -> Result<()> {
    // Unlike `ones`, these cannot be folded into a constant.
    let ones = LazyArray::from_ndarray(array![1f32, 1.0]).broadcast([20_000_000, 2]);
    assert_eq!(ones.mean_axis(0).compute()?, array![1.0, 1.0].into_dyn());
    Ok(())
}

#[test]
fn a_large_mean_does_not_cancel_the_spread() -> Result<()> {
    let x = 1e6 + 0.01 * LazyArray::<f64>::random([200_000], 1);
    let spread = x.std(0.0).compute()?;
    assert!((spread - 0.01 / 12f64.sqrt()).abs() < 2e-5, "{spread}");
    Ok(())
}

#[test]
fn sums_of_narrow_types_do_not_wrap() -> Result<()> {
    assert_eq!(LazyArray::from_ndarray(array![true, true, false]).sum().compute()?, 2);
    assert_eq!(LazyArray::from_ndarray(array![200u8, 200]).sum().compute()?, 400);
    Ok(())
}

#[cfg(feature = "zarr")]
#[test]
fn chunks_of_nothing_but_nan_merge() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.zarr");
    let x = LazyArray::from_ndarray(array![f64::NAN, f64::NAN, 3.0, 2.0]);
    x.rechunk([1]).save(&path).compute()?;
    let x = LazyArray::<f64>::open(&path)?;
    assert_eq!((x.nanvar(0.0), x.nanmin(), x.nanargmax()).compute()?, (0.25, 2.0, 2));
    Ok(())
}

#[cfg(feature = "zarr")]
#[test]
fn chunks_of_five_show_in_neither_a_stride_nor_a_periodic_filter() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.zarr");
    LazyArray::<i16>::arange(0, 10, 1).rechunk([5]).save(&path).compute()?;
    let x = LazyArray::<i16>::open(&path)?;
    assert_eq!(x.slice(s![..;2]).compute()?, array![0, 2, 4, 6, 8].into_dyn());
    let taps = [1.0, 2.0, 3.0, 4.0, 5.0];
    let sum = |i: usize| (0..5).map(|tap| taps[tap] * ((i + tap + 8) % 10) as f32).sum::<f32>();
    let expected = ndarray::Array1::from_shape_fn(10, sum).into_dyn();
    assert_eq!(x.correlate(taps, ndtile::Boundary::Wrap).compute()?, expected);
    assert_eq!(x.correlate1d(taps, 0, ndtile::Boundary::Wrap).compute()?, expected);
    Ok(())
}

#[test]
fn look_alikes_are_never_merged() -> Result<()> {
    let x = LazyArray::<i64>::ones([3]);
    let times = |factor: i64| x.mapv(move |n| n * factor).sum();
    assert_eq!((times(2), times(5)).compute()?, (6, 15));

    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [a, b] = [0, 1].map(|n| folders[n].path().join("x.npy"));
    (x.save(&a), (&x * 3).save(&b)).compute()?;
    assert_eq!((LazyArray::<i64>::open(b)? - LazyArray::open(a)?).sum().compute()?, 6);
    Ok(())
}

#[test]
fn random_values_ignore_length_and_chunks() -> Result<()> {
    let draws: [fn(usize) -> LazyArray<f64>; 3] = [
        |len| LazyArray::random([len], 7),
        |len| LazyArray::normal([len], 7),
        |len| LazyArray::<i32>::integers([len], -5, 1000, 7).cast(),
    ];
    for draw in draws {
        assert_eq!(draw(200).rechunk([7]).slice(s![..20]).compute()?, draw(20).compute()?);
    }
    Ok(())
}

#[test]
fn two_passes_stay_within_a_tenth_of_the_input() -> Result<()> {
    let limit = 4 << 20;
    let runtime = Runtime::builder().threads(2).memory_bytes(limit).build()?;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    LazyArray::from_fn([5120, 1024], |i| (i[0] % 2 + i[1]) as f64).save(&path).compute()?;
    let x = LazyArray::<f64>::open(&path)?;
    let deviation = (&x - x.mean_axis(0)).abs();
    assert_eq!((deviation.min(), deviation.max()).compute_on(&runtime)?, (0.5, 0.5));
    assert!(runtime.take_stats().peak_bytes <= limit as u64);
    Ok(())
}

#[test]
fn an_input_can_be_overwritten_only_on_request() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for name in crate::sources::FILE_NAMES {
        let path = folder.path().join(name);
        LazyArray::arange(1, 4, 1).rechunk([2]).save(&path).compute()?;
        let save = (LazyArray::<i32>::open(&path)?.flip(0) * 20).save(&path);
        assert!(save.compute().is_err());
        save.overwrite(true).compute()?;
        assert_eq!(LazyArray::<i32>::open(&path)?.compute()?, array![60, 40, 20].into_dyn());
    }
    Ok(())
}
