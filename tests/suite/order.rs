//! Sorts, quantiles and scans against plain loops, at any chunking, limit and thread count.

use std::collections::BTreeMap;

use ndarray::{Array1, ArrayD};
use ndtile::prelude::*;
use ndtile::{ErrorKind, Interpolation, Quantiles};

use crate::fixtures::runtime;
#[cfg(feature = "zarr")]
use crate::fixtures::stored;
use crate::oracle::draw::Draw;

/// Replaces each lane by one of `len` elements.
fn by_lane(
    x: &ArrayD<i64>,
    axis: usize,
    len: usize,
    f: impl Fn(Vec<i64>) -> Vec<i64>,
) -> ArrayD<i64> {
    let mut shape = x.shape().to_vec();
    shape[axis] = len;
    let mut out = ArrayD::zeros(shape);
    for (mut out, lane) in out.lanes_mut(Axis(axis)).into_iter().zip(x.lanes(Axis(axis))) {
        out.assign(&Array1::from(f(lane.to_vec())).slice(s![..len]));
    }
    out
}

fn positions(lane: &[i64], sign: i64) -> Vec<i64> {
    let mut order = Vec::from_iter(0..lane.len() as i64);
    order.sort_by_key(|&at| sign * lane[at as usize]);
    order
}

fn sorted(mut lane: Vec<i64>) -> Vec<i64> {
    lane.sort();
    lane
}

fn running(mut lane: Vec<i64>, join: fn(i64, i64) -> i64) -> Vec<i64> {
    (1..lane.len()).for_each(|at| lane[at] = join(lane[at - 1], lane[at]));
    lane
}

#[test]
fn lanes_agree_with_plain_loops() {
    for seed in 0..40 {
        let mut draw = Draw(seed);
        let long = [vec![30_011], vec![9_001, 3], vec![2, 7_000, 2], vec![150, 130]];
        let shape =
            if seed % 4 == 0 { long[seed as usize / 4 % 4].clone() } else { draw.tiny_shape() };
        if shape.is_empty() {
            continue;
        }
        let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]).unwrap();
        let axis = if seed % 4 == 0 { longest } else { draw.below(shape.len()) };
        let (len, spread) = (shape[axis], draw.pick(&[1, 3, 1000, 1 << 40]));
        let values = ArrayD::from_shape_simple_fn(&shape[..], || draw.below(spread) as i64 - 500);
        let x = LazyArray::from_ndarray(draw.layout(values.clone()));
        #[cfg(feature = "zarr")]
        let folder = tempfile::tempdir().unwrap();
        #[cfg(feature = "zarr")]
        let x = if draw.one_in(3) {
            x
        } else {
            stored(x, &draw.chunk(&shape, values.len() / 9), &folder)
        };
        let runtime = runtime(1 + draw.below(3), draw.pick(&["2MiB", "3MiB"]));
        let check = |name: &str, lazy: LazyArray<i64>, len, f: &dyn Fn(Vec<i64>) -> Vec<i64>| {
            let result =
                lazy.compute_on(&runtime).unwrap_or_else(|error| panic!("{seed}: {error}"));
            assert!(result == by_lane(&values, axis, len, f), "{name}, seed {seed}");
        };
        check("sort", x.sort(axis), len, &sorted);
        check("argsort", x.argsort(axis), len, &|lane| positions(&lane, 1));
        check("topk", x.topk(-3, axis), len.min(3), &sorted);
        check("argtopk", x.argtopk(4, axis), len.min(4), &|lane| positions(&lane, -1));
        check("cumsum", x.cumsum(axis), len, &|lane| running(lane, |a, b| a + b));
        check("cummin", x.cummin(axis), len, &|lane| running(lane, i64::min));
        if len > 0 {
            let lower =
                x.quantile_axis(keepdims(axis), Quantiles::with(0.75, Interpolation::Lower));
            check("quantile", lower.cast(), 1, &|lane| vec![sorted(lane)[(len - 1) * 3 / 4]]);
        }
        let mut expected = BTreeMap::new();
        values.iter().for_each(|&value| *expected.entry(value).or_insert(0) += 1);
        let (distinct, counts) = x.unique_counts().compute_on(&runtime).unwrap();
        assert!(distinct.into_iter().zip(counts).eq(expected), "unique, seed {seed}");
    }
}

#[test]
fn a_lane_that_fits_is_shared_among_threads() {
    let (mut draw, runtime) = (Draw(1), runtime(2, "2GiB"));
    for (len, spread) in [(300_007, 1 << 60), (5 << 16, 90_000), (270_001, 200)] {
        let values =
            Vec::from_iter((0..len).map(|_| draw.below(spread) as i64 - spread as i64 / 3));
        let (x, mut expected) =
            (LazyArray::from_ndarray(Array1::from(values.clone())), sorted(values.clone()));
        assert!(x.sort(0).compute_on(&runtime).unwrap().iter().eq(&expected));
        assert!(x.argsort(0).compute_on(&runtime).unwrap().iter().eq(&positions(&values, 1)));
        let counts = Vec::from_iter(expected.chunk_by(i64::eq).map(|run| run.len() as i64));
        expected.dedup();
        let found = x.unique_counts().compute_on(&runtime).unwrap();
        assert!(found.0.iter().eq(&expected) && found.1.iter().eq(&counts));
    }
}

#[test]
fn short_lanes_of_every_length_are_sorted() {
    let mut draw = Draw(2);
    for len in 1..35 {
        let values = ArrayD::from_shape_simple_fn(&[45, len][..], || draw.below(60) as i64 - 30);
        let (x, expected) =
            (LazyArray::from_ndarray(values.clone()), by_lane(&values, 1, len, sorted));
        assert_eq!(x.sort(1).compute().unwrap(), expected);
        assert_eq!(x.cast::<i8>().sort(1).cast::<i64>().compute().unwrap(), expected);
    }
}

#[test]
fn quantiles_follow_a_range_that_grows_as_it_is_read() {
    let (len, runtime) = (600_001, runtime(2, "4MiB"));
    for value in
        [|at| at * at, |at| -at / 1000, |at| (at % 3 - 1) << (at / 10_000)] as [fn(i64) -> i64; 3]
    {
        let values = Vec::from_iter((0..len).map(value));
        let x = LazyArray::from_ndarray(Array1::from(values.clone()));
        let q = Quantiles::with([0.0, 0.25, 0.5, 1.0], Interpolation::Lower);
        let found =
            DynArray::from(x).quantile_axis(0, q).cast::<i64>().compute_on(&runtime).unwrap();
        let expected = sorted(values);
        assert!(found.into_iter().eq([0, 150_000, 300_000, 600_000].map(|rank| expected[rank])));
    }
}

#[test]
fn the_median_of_small_chunks_is_exact() {
    assert_eq!(LazyArray::<i64>::arange(0, 12, 1).rechunk([2]).median().compute().unwrap(), 5.5);
}

#[test]
fn long_lanes_give_any_number_of_quantiles() {
    // Each lane is a permutation of 0..=16_384, and in the second its greatest may be NaN.
    let x = LazyArray::<i32>::from_fn([16_385, 2], |i| (i[0] * [7919, 2][i[1]] % 16_385) as i32);
    let is_lost = x.equal(16_384) & LazyArray::from_ndarray(ndarray::array![false, true]);
    let gapped = DynArray::from(is_lost).if_else(f64::NAN, &x);
    for steps in [32, 32_768] {
        let q = Vec::from_iter((0..=steps).rev().map(|step| f64::from(step) / f64::from(steps)));
        let check = |result: DynArray, greatest: [f64; 2]| {
            let result = result.cast::<f64>().compute_on(&runtime(2, "2560KiB")).unwrap();
            assert_eq!(result.shape(), [q.len(), 2]);
            for (i, found) in result.indexed_iter() {
                let expected = q[i[0]] * greatest[i[1]];
                assert!(*found == expected || found.is_nan() && expected.is_nan(), "{steps} {i:?}");
            }
        };
        check(x.quantile_axis(0, &q[..]).into(), [16_384.0; 2]);
        check(gapped.quantile_axis(0, &q[..]), [16_384.0, f64::NAN]);
        check(gapped.nanquantile_axis(0, &q[..]), [16_384.0, 16_383.0]);
    }
}

#[test]
fn only_a_running_total_that_overflows_is_an_error() {
    let (runtime, len) = (runtime(2, "2MiB"), 100_000);
    let after_zero = LazyArray::<i64>::arange(0, len, 1);
    assert_eq!(after_zero.cumprod(0).max().compute_on(&runtime).unwrap(), 0);
    assert_eq!(after_zero.cast::<f64>().cumprod(0).max().compute_on(&runtime).unwrap(), 0.0);
    let last = LazyArray::<i64>::full([len as usize], 1 << 50).cumsum(0).slice(s![-1]);
    assert_eq!(last.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Value);
}

#[test]
fn totals_of_many_blocks_are_scanned_in_blocks() {
    let totals = LazyArray::<f32>::ones([3_000, 600]).cumsum(0);
    assert_eq!(
        totals.sum().compute_on(&runtime(2, "1MiB")).unwrap(),
        (600u64 * 3_000 * 3_001 / 2) as f32
    );
}

#[test]
fn bad_arguments_are_errors() {
    let x = DynArray::zeros([3], DType::F32);
    assert_eq!(x.quantile(f64::NAN).shape().unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(x.sort(1).shape().unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(x.astype(DType::C64).median().shape().unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(x.topk(isize::MIN, 0).shape().unwrap(), [3]);
}

#[test]
fn labels_follow_the_axes() {
    let steps = |len: i32| DynArray::arange(0, len, 1, DType::I64);
    let x = DynArray::zeros([4, 3], DType::F32).with_dimensions(["time", "lat"]);
    let x = x.with_coordinate("time", steps(4)).with_coordinate("lat", steps(3));
    assert_eq!(x.sort("time").coordinate_names(), ["lat"]);
    assert_eq!(x.cumsum("time").bfill("lat", Some(1)).coordinate_names(), ["time", "lat"]);
    assert_eq!(x.median_axis("time").dimensions(), ["lat"]);
    let several = x.quantile_axis("time", [0.1, 0.9]);
    assert_eq!(several.dimensions(), ["quantile", "lat"]);
    assert_eq!(several.coordinate("quantile").shape().unwrap(), [2]);
}

#[cfg(feature = "zarr")]
#[test]
fn long_axes_are_read_as_seldom_as_promised() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), runtime(2, "8MiB"));
    let x = stored(LazyArray::<f32>::random([200_000, 3], 1), &[10_000, 3], &folder);
    let reads = |lazy: LazyArray<f32>| {
        runtime.take_stats();
        lazy.max().compute_on(&runtime).unwrap();
        let stats = runtime.take_stats();
        (stats.chunks_read.div_ceil(20), stats.bytes_spilled)
    };
    assert_eq!(reads(x.topk(5, 0)), (1, 0));
    assert_eq!(reads((&x * 9.0).floor().unique()), (1, 0));
    assert!(matches!(reads(x.cumsum(0)), (1 | 2, 0)));
    assert!(matches!(reads(x.median_axis(0)), (2 | 3, 0)));
}
