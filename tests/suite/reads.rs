//! Plans read each chunk as seldom as the design promises, and give the right values meanwhile.

use ndarray::{Array2, Array3, ArrayD, Axis};
use ndtile::Result;
use ndtile::prelude::*;

use crate::fixtures::Files;

/// Small whole numbers, whose sums are exact in any order.
fn plane(rows: usize, cols: usize) -> ArrayD<f64> {
    Array2::from_shape_fn((rows, cols), |(i, j)| ((i * 31 + j * 17) % 101) as f64).into_dyn()
}

#[test]
fn mirrored_operands_share_their_chunks() {
    let (files, values) = (Files::with_limit("16MiB"), plane(1200, 1200));
    let flipped = values.slice(s![..;-1, ..;-1]).into_dyn();
    for (name, codec) in [("raw.zarr", Codec::None), ("lz4.zarr", Codec::BloscLz4)] {
        let x = files.stored(name, &values, &[300, 300], codec);
        let symmetric = &values + &values.t();
        assert_eq!(files.count((&x + x.t()).sum()), (symmetric.sum(), 16));
        assert_eq!(files.count((&x + x.t()).sum_axis(1)), (symmetric.sum_axis(Axis(1)), 16));
        assert_eq!(files.count((&x * x.flip([0, 1])).sum()), ((&values * &flipped).sum(), 16));
        let path = files.folder.path().join(format!("symmetric-{name}"));
        assert_eq!(files.count((&x + x.t()).save(&path)).1, 16);
        assert_eq!(LazyArray::<f64>::open(path).unwrap().compute().unwrap(), symmetric);
    }
}

#[test]
fn several_results_share_one_pass() {
    let (files, a) = (Files::with_limit("8MiB"), plane(1024, 1024));
    let b = a.mapv(|value| 50.0 - value);
    let [u, v] = [("u.zarr", &a), ("v.zarr", &b)]
        .map(|(name, values)| files.stored(name, values, &[64, 1024], Codec::BloscLz4));
    let products = ((&u * &u).mean(), (&v * &v).mean() * 2.0, (&u * &v).mean_axis(0));
    let expected = (
        (&a * &a).mean().unwrap(),
        (&b * &b).mean().unwrap() * 2.0,
        (&a * &b).mean_axis(Axis(0)).unwrap(),
    );
    assert_eq!(files.count(products), (expected, 2 * 16));
}

#[test]
fn an_input_around_a_reduction_is_read_once_where_memory_allows() {
    let values = plane(2048, 1024);
    let highest =
        |axis| values.fold_axis(Axis(axis), 0.0, |a: &f64, b| a.max(*b)).insert_axis(Axis(axis));
    // Along rows a task holds whole lanes. Down columns the input is kept, or else read again.
    for (limit, axis, reads) in [("16MiB", 1, 32), ("256MiB", 0, 32), ("16MiB", 0, 64)] {
        let files = Files::with_limit(limit);
        let x = files.stored("x.zarr", &values, &[64, 1024], Codec::BloscLz4);
        let total = (&x - x.max_axis(keepdims(axis))).sum();
        assert_eq!(
            files.count(total),
            ((&values - &highest(axis)).sum(), reads),
            "{limit}, axis {axis}"
        );
    }
}

#[test]
fn a_broadcast_operand_is_read_once() {
    let (files, map) = (Files::with_limit("16MiB"), plane(100, 200));
    let maps = map.broadcast(&[120, 100, 200][..]).unwrap().to_owned();
    let x = files.stored("x.zarr", &maps, &[4, 100, 200], Codec::BloscLz4);
    let weights = files.stored("weights.zarr", &map, &[100, 200], Codec::BloscLz4);
    assert_eq!(files.count((x * weights).sum()), ((&maps * &map).sum(), 30 + 1));
}

#[test]
fn crops_of_a_petabyte_read_only_their_chunks() -> Result<()> {
    let files = Files::with_limit("64MiB");
    let metadata = r#"{"zarr_format": 2, "shape": [12000000, 12000000], "chunks": [500, 500], "dtype": "<f8",
        "compressor": {"id": "zlib", "level": 1}, "fill_value": 1.5, "order": "C", "filters": null}"#;
    std::fs::write(files.folder.path().join(".zarray"), metadata).unwrap();
    let x = LazyArray::<f64>::open(files.folder.path())?;
    let y = (&x + x.t()).pow2();
    let (near, far) = (y.slice(s![10..20, 7_000_000..7_000_010]), y.slice(s![-10.., -10..]));
    assert_eq!(files.count(near.sum()), (900.0, 2));
    assert_eq!(files.count((&near + &far).sum()), (1800.0, 3));
    let columns = x.slice(s![..1000, ..]).sum_axis(0).slice(s![..;6_000_000]);
    assert_eq!(files.count(columns), (ArrayD::from_elem(&[2][..], 1500.0), 4));
    assert!(y.mean().explain_on(&files.runtime)?.contains("read: 1.0 PiB"));
    Ok(())
}

#[test]
fn maps_become_time_series_through_the_spill_folder() -> Result<()> {
    // Thirds differ in all of their 64 bits, and these whole numbers in fewer than 32.
    assert!(spilled_for_time_series(|count| count / 3.0)? > 20 << 20);
    assert!((10 << 20..17 << 20).contains(&spilled_for_time_series(|count| count + 1e7)?));
    Ok(())
}

fn spilled_for_time_series(value: fn(f64) -> f64) -> Result<u64> {
    let files = Files::with_limit("12MiB");
    let values =
        Array3::from_shape_fn((400, 90, 120), |(t, i, j)| value((t * 20_000 + i * 120 + j) as f64))
            .into_dyn();
    let maps = files.stored("maps.zarr", &values, &[2, 90, 120], Codec::BloscLz4);
    let path = files.folder.path().join("series.zarr");
    maps.rechunk([400, 16, 7]).save(&path).compute_on(&files.runtime)?;
    let stats = files.runtime.take_stats();
    assert_eq!(stats.chunks_read, 200);
    assert!(stats.peak_bytes <= 12 << 20, "{stats:?}");
    let series = LazyArray::<f64>::open(path)?;
    assert_eq!((series.chunks()?, series.compute()?), (vec![400, 16, 7], values));
    assert_eq!(std::fs::read_dir(files.folder.path()).unwrap().count(), 2);
    Ok(stats.bytes_spilled)
}

#[test]
fn a_large_output_is_whole_when_its_save_returns() -> Result<()> {
    let files = Files::with_limit("128MiB");
    let (x, path) = (LazyArray::<f64>::random([3000, 3000], 7), files.folder.path().join("x.zarr"));
    x.rechunk([110, 3000]).save(&path).compute_on(&files.runtime)?;
    assert!(files.runtime.take_stats().peak_bytes <= 128 << 20);
    assert!(LazyArray::<f64>::open(path)?.compute()? == x.compute()?);
    Ok(())
}

#[test]
fn clashing_grids_are_exchanged_rather_than_read_over_and_over() {
    let (files, values) = (Files::with_limit("8MiB"), plane(1500, 1500));
    let x = files.stored("rows.zarr", &values, &[15, 1500], Codec::BloscLz4);
    assert_eq!(files.count((&x * x.t()).sum()), ((&values * &values.t()).sum(), 2 * 100));
}

fn maps(count: usize) -> ArrayD<f64> {
    Array3::from_shape_fn((count, 100, 100), |(t, i, j)| ((t * t + i * j) % 1009) as f64).into_dyn()
}

#[test]
fn distant_slices_stream_without_holding_what_lies_between() {
    let (files, values) = (Files::with_limit("4MiB"), maps(400));
    let x = files.stored("x.zarr", &values, &[1, 100, 100], Codec::BloscLz4);
    let lagged = (x.slice(s![150.., .., ..]) - x.slice(s![..-150, .., ..])).abs().sum();
    let expected =
        (&values.slice(s![150.., .., ..]) - &values.slice(s![..-150, .., ..])).abs().sum();
    assert_eq!(files.count(&lagged), (expected, 500));
    assert!(lagged.explain_on(&files.runtime).unwrap().ends_with("spill: none\n"));

    let map = |t: usize| x.slice(s![t, .., ..]);
    let total = (1..133).fold(map(0), |total, n| total + map(3 * n));
    assert_eq!(
        files.count(&total),
        (values.slice(s![..399;3, .., ..]).sum_axis(Axis(0)).into_dyn(), 133)
    );
    assert!(total.explain_on(&files.runtime).unwrap().ends_with("spill: none\n"));
}

#[test]
fn a_transposed_npy_is_written_in_long_runs() -> Result<()> {
    for limit in ["4MiB", "1GiB"] {
        let (files, values) = (Files::with_limit(limit), maps(200));
        let x = files.stored("x.zarr", &values, &[1, 100, 100], Codec::BloscLz4);
        let path = files.folder.path().join("series.npy");
        let save = x.permuted_axes([1, 2, 0]).save(&path);
        let plan = save.explain_on(&files.runtime)?;
        let last_tiles = plan.lines().rfind(|line| line.contains("tiles of")).unwrap();
        assert!(last_tiles.ends_with(", 200)"), "{plan}");
        assert_eq!(files.count(save).1, 200);
        assert_eq!(LazyArray::<f64>::open(path)?.compute()?, values.permuted_axes(&[1, 2, 0][..]));
    }
    Ok(())
}

#[test]
fn saved_reductions_share_a_pass_however_large() -> Result<()> {
    let (files, x) = (Files::with_limit("1GiB"), LazyArray::<f32>::random([2000, 1500, 1500], 1));
    let saves = Vec::from_iter((0..3).map(|axis| x.mean_axis(axis).save(format!("{axis}.zarr"))));
    assert_eq!(
        saves.explain_on(&files.runtime)?.matches("pass over (2000, 1500, 1500)").count(),
        1
    );
    Ok(())
}

#[test]
fn a_corrupt_chunk_is_named_and_the_runtime_stays_usable() {
    let (files, values) = (Files::with_limit("16MiB"), plane(600, 600));
    let x = files.stored("x.zarr", &values, &[200, 200], Codec::BloscLz4);
    std::fs::write(files.folder.path().join("x.zarr/c/2/1"), [7; 100]).unwrap();
    let message = x.sum().compute_on(&files.runtime).unwrap_err().to_string();
    assert!(message.ends_with("x.zarr, chunk c/2/1: checksum mismatch"), "{message}");
    assert_eq!(files.count(x.slice(s![..400, ..]).sum()), (values.slice(s![..400, ..]).sum(), 6));
}
