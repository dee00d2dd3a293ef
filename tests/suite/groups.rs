//! Groups, moving windows and histograms against plain loops, and how often they read.

use ndarray::{Array1, ArrayD, IxDyn};
use ndtile::By;
use ndtile::prelude::*;

use crate::fixtures::runtime;
use crate::oracle::draw::Draw;

fn line<T: ndtile::Element>(values: impl IntoIterator<Item = T>) -> LazyArray<T> {
    LazyArray::from_ndarray(Array1::from_iter(values))
}

fn listed<T: ndtile::Element>(array: LazyArray<T>) -> Vec<T> {
    array.compute().unwrap().into_iter().collect()
}

fn assert_close(result: &ArrayD<f64>, expected: &ArrayD<f64>, case: &str) {
    assert_eq!(result.shape(), expected.shape(), "{case}");
    for (a, b) in result.iter().zip(expected) {
        let agree = a == b || (a - b).abs() <= 1e-9 * (1.0 + b.abs()) || a.is_nan() && b.is_nan();
        assert!(agree, "{case}: {a} is not {b}");
    }
}

/// Whole numbers, and a few NaN.
fn values(draw: &mut Draw, shape: &[usize]) -> ArrayD<f64> {
    let element = |_| if draw.one_in(40) { f64::NAN } else { draw.below(100) as f64 };
    ArrayD::from_shape_fn(IxDyn(shape), element)
}

/// The sum, the mean without NaN, the greatest without NaN or the variance without NaN.
fn statistic(which: usize, all: &[f64]) -> f64 {
    let numbers = || all.iter().copied().filter(|it| !it.is_nan());
    let count = numbers().count() as f64;
    let mean = numbers().sum::<f64>() / count;
    match which {
        0 => all.iter().sum(),
        1 => mean,
        2 => numbers().fold(f64::NAN, f64::max),
        _ => numbers().map(|it| (it - mean).powi(2)).sum::<f64>() / count,
    }
}

#[test]
fn groups_match_a_loop() {
    for seed in 0..36 {
        let draw = &mut Draw(seed);
        let shape = match seed % 6 {
            0 => vec![draw.pick(&[1, 40]), 2 + draw.below(900), draw.pick(&[1, 3, 50])],
            1 => vec![20_000 + draw.below(20_000)],
            _ => draw.tiny_shape(),
        };
        let (axes, x) = (draw.axes(shape.len()), values(draw, &shape));
        let lens = Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
        let (count, run) = (draw.pick(&[1, 3, 12, 700, 9000]), draw.pick(&[0, 1, 7, 100]));
        let count = count.min(1 + lens.iter().product::<usize>());
        let mut turn = 0;
        let labels = ArrayD::from_shape_simple_fn(lens, || {
            turn += 1;
            (usize::checked_div(turn, run).unwrap_or_else(|| draw.below(count + 1)) % (count + 1))
                as i32
                - 1
        });

        let first = axes.first().copied().unwrap_or(shape.len());
        let regrouped = |index: &[usize], group| {
            let kept = (0..index.len()).filter(|axis| !axes.contains(axis));
            let mut index = Vec::from_iter(kept.map(|axis| index[axis]));
            index.insert(first, group);
            index
        };
        let mut members = ArrayD::<Vec<f64>>::default(regrouped(&shape, count));
        for (index, &value) in x.indexed_iter() {
            let index = ndarray::Dimension::slice(&index);
            let label = labels[&Vec::from_iter(axes.iter().map(|&axis| index[axis]))[..]];
            if let Ok(group) = usize::try_from(label) {
                members[&regrouped(index, group)[..]].push(value);
            }
        }

        let by = By::new(LazyArray::from_ndarray(labels)).along(&axes[..]).count(count);
        let groups = LazyArray::from_ndarray(draw.layout(x)).groupby(by);
        let which = draw.below(4);
        let result = &[groups.sum(), groups.nanmean(), groups.nanmax(), groups.nanvar(0.0)][which];
        let limit = draw.pick(&["2MiB", "4MiB", "64MiB"]);
        let [one, three] =
            [1, 3].map(|threads| result.compute_on(&runtime(threads, limit)).unwrap());
        assert_close(&one, &members.map(|all| statistic(which, all)), &format!("seed {seed}"));
        assert_eq!(one.mapv(f64::to_bits), three.mapv(f64::to_bits), "seed {seed}");
    }
}

/// The first quartile, or with `skips_nan` the median of the numbers.
fn ranked(all: &[f64], skips_nan: bool) -> f64 {
    let mut numbers = Vec::from_iter(all.iter().copied().filter(|it| !it.is_nan()));
    if numbers.is_empty() || numbers.len() < all.len() && !skips_nan {
        return f64::NAN;
    }
    numbers.sort_by(f64::total_cmp);
    let place = (numbers.len() - 1) as f64 * if skips_nan { 0.5 } else { 0.25 };
    let (low, high) = (numbers[place as usize], numbers[place.ceil() as usize]);
    low + (high - low) * place.fract()
}

#[test]
fn quantiles_take_any_number_of_groups_and_labels() {
    let cases = [
        ([3, 4, 5, 2], 9, "4MiB"),
        ([2, 90, 80, 1], 5000, "64MiB"),
        ([1, 200, 100, 1], 5000, "4MiB"),
        ([2, 100, 170, 2], 700, "4MiB"),
        ([2, 0, 3, 1], 2, "4MiB"),
    ];
    for (seed, (shape, count, limit)) in cases.into_iter().enumerate() {
        let draw = &mut Draw(seed as u64);
        let x = values(draw, &shape) - 50.0;
        // The last group is empty, and -1 is in none.
        let labels =
            ndarray::Array2::from_shape_fn((shape[1], shape[2]), |_| draw.below(count) as i32 - 1);
        let mut members = ArrayD::<Vec<f64>>::default(vec![shape[0], count, shape[3]]);
        for (i, &value) in x.indexed_iter() {
            if let Ok(group) = usize::try_from(labels[[i[1], i[2]]]) {
                members[[i[0], group, i[3]]].push(value);
            }
        }
        let by = By::new(LazyArray::from_ndarray(labels)).along([1, 2]).count(count);
        for dtype in [DType::F32, DType::F64] {
            let groups = DynArray::from_ndarray(x.clone()).astype(dtype).groupby(by.clone());
            for (result, skips_nan) in [(groups.quantile(0.25), false), (groups.nanmedian(), true)]
            {
                let result = result.cast::<f64>().compute_on(&runtime(2, limit)).unwrap();
                let expected = members.map(|all| ranked(all, skips_nan));
                assert_close(&result, &expected, &format!("{shape:?} {dtype}"));
            }
        }
    }
}

#[cfg(feature = "zarr")]
#[test]
fn a_zonal_median_reads_each_chunk_once() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), runtime(2, "16MiB"));
    let path = folder.path().join("x.zarr");
    let maps = LazyArray::<f32>::from_fn([6, 40, 50], |i| (i[0] + i[1]) as f32);
    maps.rechunk([1, 40, 50]).save(&path).codec(Codec::BloscLz4).compute().unwrap();
    let regions = LazyArray::<i32>::from_fn([40, 50], |i| i[1] as i32);
    let medians = LazyArray::<f32>::open(path).unwrap().groupby(regions).median();
    let expected = ArrayD::from_shape_fn(vec![6, 50], |i| i[0] as f32 + 19.5);
    assert_eq!(medians.compute_on(&runtime).unwrap(), expected);
    assert_eq!(runtime.take_stats().chunks_read, 6);
}

#[test]
fn windows_match_a_loop() {
    for seed in 0..36 {
        let draw = &mut Draw(seed);
        let shape = [0; 3].map(|_| draw.pick(&[1, 2, 9, 37]));
        let shape = if seed % 10 == 0 { &[30_000][..] } else { &shape[draw.below(3)..] };
        let (x, axis, window) =
            (values(draw, shape), draw.below(shape.len()), draw.pick(&[1, 2, 4, 7, 20]));
        let (center, least, which) = (draw.one_in(2), 1 + draw.below(window), draw.below(4));
        let mut expected = x.clone();
        for (from, mut to) in x.lanes(Axis(axis)).into_iter().zip(expected.lanes_mut(Axis(axis))) {
            let from = from.to_vec();
            for (index, out) in to.iter_mut().enumerate() {
                let end = index + 1 + if center { (window - 1) / 2 } else { 0 };
                let all = &from[end.saturating_sub(window)..end.min(from.len())];
                let is_enough = all.iter().filter(|it| !it.is_nan()).count() >= least;
                *out = if is_enough { statistic(which, all) } else { f64::NAN };
            }
        }
        let windows =
            LazyArray::from_ndarray(x).rolling(axis, window).center(center).min_periods(least);
        let result =
            &[windows.sum(), windows.nanmean(), windows.nanmax(), windows.nanvar(0.0)][which];
        let result = result.compute_on(&runtime(2, draw.pick(&["2MiB", "64MiB"]))).unwrap();
        assert_close(&result, &expected, &format!("seed {seed}"));
    }
}

#[test]
fn a_grouped_deviation_does_not_cancel() {
    let x = LazyArray::<f64>::random([20_000], 1) * 0.01 + 1e6;
    for run in [1, 500] {
        let labels = LazyArray::<i32>::arange(0, 20_000, 1) / run % 3;
        let deviations = listed(x.groupby(labels).std(0.0));
        assert!(deviations.len() == 3 && deviations.iter().all(|it| (it - 0.00289).abs() < 1e-4));
    }
}

#[test]
fn grouped_sums_of_narrow_types_widen() {
    assert_eq!(listed(line([true, true, false]).groupby(line([7, 7, 7])).sum()), [2]);
    assert_eq!(listed(line([200u8, 200]).groupby(line([7, 7])).sum()), [400]);
}

#[test]
fn an_infinity_leaves_the_window() {
    let inf = f64::INFINITY;
    let sums = listed(line([1.0, 2.0, 3.0, inf, 4.0, 5.0, 6.0]).rolling(0, 2).sum());
    assert!(sums[0].is_nan());
    assert_eq!(sums[1..], [3.0, 5.0, inf, inf, 9.0, 11.0]);
    assert_eq!(listed(line([1e30, 1.0, 1.0, 1.0]).rolling(0, 2).sum())[2..], [2.0, 2.0]);
}

#[test]
fn an_element_in_no_group_gets_nan_back() {
    let groups = line([1.0f64, 2.0, 4.0, 8.0]).groupby(line([0.0, f64::NAN, -0.0, -2.5]));
    assert_eq!(listed(groups.keys().cast::<f64>()), [-2.5, 0.0]);
    let spread = listed(groups.spread(&groups.sum()));
    assert!(spread[1].is_nan() && [spread[0], spread[2], spread[3]] == [5.0, 5.0, 8.0]);
}

#[test]
fn unnamed_labels_group_one_axis_after_another() {
    let x = LazyArray::<i64>::from_fn([4, 3], |i| (10 * i[0] + i[1]) as i64);
    let rows = x.groupby(By::new(line([0, 1, 0, 1])).along(0)).sum();
    let both = rows.groupby(line([5, 5, 6])).sum();
    assert_eq!(both.dimensions(), ["group", "group_2"]);
    assert_eq!(listed(both), [42, 24, 82, 44]);
    // These labels have a name for only one of their axes.
    assert_eq!(listed(rows.groupby(rows.greater(30)).sum()), [66, 126]);
}

#[test]
fn more_bins_than_fit_are_counted() {
    let x = LazyArray::<i64>::arange(0, 90_000, 1) % 40_000;
    let counts = x.bincount(0).compute_on(&runtime(2, "2MiB")).unwrap();
    assert_eq!(counts, Array1::from_shape_fn(40_000, |bin| 2 + i64::from(bin < 10_000)).into_dyn());
}

#[test]
fn bad_arguments_are_named() {
    let x = DynArray::arange(0, 6, 1, DType::I32);
    let cases = [
        (x.groupby(line([1, 2])).sum(), "do not lie along"),
        (x.groupby(By::new(&x).count(7)).max(), "a group is empty"),
        (x.groupby(By::new(&x).count(usize::MAX)).sum(), "more than the limit"),
        (x.groupby("time.month").sum(), "no coordinate is named"),
        (x.groupby(&x).spread(line([1.0])), "6 groups"),
        (x.groupby(&x).spread(x.groupby(&x % 2).sum()), "have no group 2"),
        (x.rolling(0, 0).sum(), "the window is empty"),
        (x.rolling(0, 2).min_periods(3).sum(), "min_periods"),
        (x.coarsen([(0, 4)]).sum(), "do not fill"),
        ((&x - 1).bincount(None, 0), "negative"),
        ((&x / 0).histogram(3).counts(), "must be finite"),
    ];
    for (array, cause) in cases {
        let message = array.compute().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(listed(x.cast::<i32>().rolling(0, usize::MAX).max()).iter().all(|it| it.is_nan()));
}

#[cfg(feature = "zarr")]
mod reads {
    use ndarray::{Array2, Array3};

    use super::*;

    const DAYS: usize = 240;
    const MAP: [usize; 2] = [16, 64];

    struct Maps {
        values: Array3<f64>,
        x: LazyArray<f64>,
        chunks: u64,
        _folder: tempfile::TempDir,
    }

    /// Years of 360 days, of which every third is kept: ten maps a month.
    fn maps(chunk: [usize; 3]) -> Maps {
        let shape = [DAYS, MAP[0], MAP[1]];
        let values =
            Array3::from_shape_fn(shape, |(t, i, j)| ((t * t + 31 * i + 17 * j) % 101) as f64);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x.zarr");
        let stored = LazyArray::from_ndarray(values.clone()).rechunk(chunk);
        stored.save(&path).codec(Codec::BloscLz4).compute().unwrap();
        let time = line((0..DAYS as i64).map(|step| 3 * step))
            .with_attribute("units", "days since 2000-01-01")
            .with_attribute("calendar", "360_day");
        let x = LazyArray::open(path).unwrap().with_dimensions(["time", "lat", "lon"]);
        let chunks = (0..3).map(|axis| shape[axis].div_ceil(chunk[axis]) as u64).product();
        Maps { values, x: x.with_coordinate("time", time), chunks, _folder: folder }
    }

    fn assert_reads<C: Compute>(result: C, limit: &str, chunks: u64) -> C::Output {
        let runtime = runtime(3, limit);
        let output = result.compute_on(&runtime).unwrap();
        assert_eq!(runtime.take_stats().chunks_read, chunks);
        output
    }

    #[test]
    fn an_anomaly_reads_twice() {
        for chunk in [[1, 16, 64], [8, 16, 64], [25, 16, 64], [DAYS, 4, 16]] {
            let Maps { values, x, chunks, _folder } = maps(chunk);
            for (field, run, count) in [("time.month", 10, 12), ("time.dayofyear", 1, 120)] {
                let mut means = Array3::<f64>::zeros([count, MAP[0], MAP[1]]);
                let share = count as f64 / DAYS as f64;
                for (step, map) in values.outer_iter().enumerate() {
                    means.index_axis_mut(Axis(0), step / run % count).scaled_add(share, &map);
                }
                let normal = means
                    .select(Axis(0), &Vec::from_iter((0..DAYS).map(|step| step / run % count)));
                let expected = (&values - normal).pow2().mean_axis(Axis(0)).unwrap().into_dyn();
                let groups = x.groupby(field);
                let result = (&x - groups.spread(&groups.mean())).pow2().mean_axis("time");
                let runtime = runtime(3, "2MiB");
                assert_close(&result.compute_on(&runtime).unwrap(), &expected, field);
                // The daily means go to a temporary file, which counts as a chunk in each year.
                let (reads, spare) =
                    (runtime.take_stats().chunks_read, if run == 1 { 2 } else { 0 });
                assert!(
                    (2 * chunks..=2 * chunks + spare).contains(&reads),
                    "{field} {chunk:?}: {reads}"
                );
            }
        }
    }

    #[test]
    fn a_rolling_mean_reads_once() {
        let Maps { values, x, chunks, _folder } = maps([1, 16, 64]);
        let result = assert_reads(
            x.rolling("time", 50).mean().slice(s![49.., .., ..]).sum_axis(0),
            "2MiB",
            chunks,
        );
        let uses = |step: usize| (step + 1).min(DAYS - step).min(50) as f64 / 50.0;
        let mut expected = Array2::zeros(MAP);
        values
            .outer_iter()
            .enumerate()
            .for_each(|(step, map)| expected.scaled_add(uses(step), &map));
        assert_close(&result, &expected.into_dyn(), "rolling");
    }

    #[test]
    fn resampled_zonal_moments_read_once() {
        let Maps { values, x, chunks, _folder } = maps([3, 16, 64]);
        let eddy = &x - x.mean_axis("lon");
        let result = (&eddy * &eddy).mean_axis("lon").resample("time", "MS").mean();
        let monthly =
            values.var_axis(Axis(2), 0.0).into_shape_with_order([DAYS / 10, 10, MAP[0]]).unwrap();
        let expected = monthly.mean_axis(Axis(1)).unwrap().into_dyn();
        assert_close(&assert_reads(result, "2MiB", chunks), &expected, "eddy");
    }

    #[cfg(feature = "tables")]
    #[test]
    fn regional_means_read_once() {
        let Maps { values, x, chunks, _folder } = maps([2, 16, 64]);
        let regions = Array2::from_shape_fn(MAP, |(i, j)| (i / 4 * 8 + j / 8) as i32);
        let regions = LazyArray::from_ndarray(regions).with_name("region");
        let table = assert_reads(x.groupby(regions).mean().to_frame("mean"), "8MiB", chunks);
        let cells = values.exact_chunks([1, 4, 8]).into_iter().map(|cell| cell.mean().unwrap());
        assert_eq!(table.values::<f64>("mean").unwrap(), Vec::from_iter(cells.map(Some)));
        assert_eq!(
            table.values::<i32>("region").unwrap(),
            Vec::from_iter((0..32).cycle().take(32 * DAYS).map(Some))
        );
        assert_eq!(table.values::<i64>("time").unwrap()[31..33], [Some(0), Some(3)]);
    }
}
