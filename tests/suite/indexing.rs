//! Index arrays, masks and assignment give what plain loops do, and read what they promise.

use ndarray::{Array1, Array3, ArrayD, Axis, Dimension, Slice};
use ndtile::prelude::*;
use ndtile::{ErrorKind, Index};

use crate::fixtures::Files;
use crate::oracle::draw::Draw;

fn numbered(shape: &[usize]) -> ArrayD<i32> {
    ArrayD::from_shape_vec(shape, (0..).take(shape.iter().product()).collect()).unwrap()
}

#[test]
fn random_subscripts_agree_with_loops() {
    for seed in 0..18 {
        let mut draw = Draw(seed);
        let files = Files::new(1 + draw.below(3), draw.pick(&["2MiB", "4MiB", "64MiB"]));
        let shapes =
            [&[70_000][..], &[9000, 8], &[5, 15_000], &[90, 800], &[30, 50, 40], &[4, 3, 5]];
        let values = numbered(shapes[seed as usize % shapes.len()]);
        let x = files.compressed(&values, &draw.chunk(values.shape(), values.len().div_ceil(20)));
        let axis = draw.below(values.ndim());
        let len = values.shape()[axis];

        let count = 1 + draw.pick(&[2, len / 9, len]);
        let mut rows = Vec::from_iter((0..count).map(|_| draw.below(len)));
        if draw.one_in(3) {
            rows.sort_unstable();
        }
        let signed = |&row: &usize| row as i64 - (row % 2 * len) as i64;
        let indices = DynArray::from(Vec::from_iter(rows.iter().map(signed)));
        let taken = values.select(Axis(axis), &rows);
        assert!(files.count(x.take(&indices, axis)).0 == taken, "take, seed {seed}");

        let keys = |key: Key| std::iter::repeat_n(Key::from(..), axis).chain([key]);
        let (new, mut expected) = (-numbered(taken.shape()), values.clone());
        for (number, &row) in rows.iter().enumerate() {
            expected.index_axis_mut(Axis(axis), row).assign(&new.index_axis(Axis(axis), number));
        }
        let assigned = x.assign(keys(indices.into()), LazyArray::from_ndarray(new));
        assert!(files.count(assigned).0 == expected, "put, seed {seed}");

        let (start, step) = (draw.below(len), 1 + draw.below(4));
        let (slice, mut expected) = (Slice::from(start..).step_by(step as isize), values.clone());
        expected.slice_axis_mut(Axis(axis), slice).mapv_inplace(|value| -value);
        let item = Index::Slice { start: Some(start as isize), stop: None, step: step as isize };
        let assigned = x.assign(keys(item.into()), -x.isel(axis, item));
        assert!(files.count(assigned).0 == expected, "slice, seed {seed}");

        let modulus = draw.pick(&[1, 3, 5000]);
        let kept = Array1::from_iter(values.iter().copied().filter(|value| value % modulus == 0));
        let extracted = x.extract((&x % modulus).equal(0));
        assert!(files.count(extracted).0 == kept.into_dyn(), "mask, seed {seed}");
    }
}

#[test]
fn chunks_that_a_mask_empties_do_not_disturb_reductions() {
    let files = Files::new(2, "8MiB");
    let x = files.compressed(&numbered(&[4]), &[1]);
    let kept = x.extract(&x);
    let (least, deviation) = files.count((kept.min(), kept.std(0.0))).0;
    assert_eq!(least, 1);
    assert!((deviation - (2.0f64 / 3.0).sqrt()).abs() < 1e-15);
}

#[test]
fn filtering_by_a_count_reads_again_only_the_chunks_with_a_kept_row() {
    let files = Files::new(2, "16MiB");
    let is_common = |variant: usize| variant.is_multiple_of(3) && variant / 100 % 4 == 1;
    let calls = Array3::from_shape_fn((1600, 600, 2), |(variant, sample, _)| {
        if is_common(variant) { (sample % 3) as i8 } else { i8::from(sample == variant) }
    });
    let rows = Vec::from_iter((0..1600).filter(|&variant| is_common(variant)));
    let expected = calls.select(Axis(0), &rows).into_dyn();
    let g = files.compressed(&calls.into_dyn(), &[100, 300, 2]);
    let kept = || g.compress(g.greater(0).sum_axis([1, 2]).greater(5), 0);
    let sums = expected.mapv(i64::from).sum_axis(Axis(0));
    assert_eq!(files.count(kept().sum_axis(0)), (sums.clone(), 32));
    assert_eq!(files.count(kept().cast::<i16>().sum_axis(0)), (sums, 32 + 8));
    let path = files.folder.path().join("kept.zarr");
    // The two tasks that write its rows may both read those eight.
    assert!(files.count(kept().save(&path)).1 <= 32 + 2 * 8);
    assert_eq!(LazyArray::<i8>::open(path).unwrap().compute().unwrap(), expected);
}

#[test]
fn a_total_under_a_mask_of_the_same_array_takes_one_read() {
    let files = Files::new(2, "16MiB");
    let values =
        ndarray::arr2(&[[1.0, f32::NAN, 4.0], [-2.0, 8.0, f32::INFINITY], [3.0, 5.0, 0.5]]);
    let x = files.compressed(&values.into_dyn(), &[1, 3]).with_dimensions(["row", "column"]);
    let small = x.extract(x.less(6.0));
    assert_eq!(files.count((small.sum(), small.mean())), ((11.5, 11.5 / 6.0), 3));
    assert!(x.extract(x.less(-6.0)).mean().compute().unwrap().is_nan());

    let rows = x.subscript([x.nanmax_axis("column").less(6.0)]);
    let means = rows.nanmean_axis(keepdims("row"));
    assert_eq!(means.dimensions(), ["row", "column"]);
    assert_eq!(files.count(means), (ndarray::arr2(&[[2.0, 5.0, 2.25]]).into_dyn(), 3));
    assert_eq!(rows.nansum_axis(1).compute().unwrap().as_slice(), Some(&[5.0, 8.5][..]));
}

#[test]
fn few_indices_read_only_their_chunks() {
    let (files, values) = (Files::new(2, "16MiB"), numbered(&[400, 60]));
    let x = files.compressed(&values, &[10, 30]);
    for rows in [[3, 4, 9, 390], [390, 3, 9, 3]] {
        let taken = x.take(rows.map(|row| row as u64), 0);
        assert_eq!(files.count(taken), (values.select(Axis(0), &rows), 4));
    }
}

#[test]
fn many_assignments_to_slices_read_each_chunk_once() {
    let (files, mut values) = (Files::new(2, "32MiB"), numbered(&[600, 400]));
    let mut x = files.compressed(&values, &[100, 400]);
    for row in 0..300 {
        x = match row % 10 {
            0 => x.assign([2 * row], LazyArray::from_ndarray(numbered(&[400]))),
            _ => x.assign([2 * row], -1),
        };
        let mut row_values = values.index_axis_mut(Axis(0), 2 * row as usize);
        for (index, value) in row_values.indexed_iter_mut() {
            *value = if row % 10 == 0 { index.slice()[0] as i32 } else { -1 };
        }
    }
    assert_eq!(files.count(x), (values, 6));
}

#[test]
fn updates_of_different_rows_store_nothing() {
    let (files, mut values) = (Files::new(2, "64MiB"), numbered(&[6000, 400]));
    let mut x = files.compressed(&values, &[10, 400]);
    for row in [1, 5000, 7, 800, 2, 3, 4000, 9, 1] {
        x = x.assign([row], x.isel(0, row) * 2 + 1);
        values.index_axis_mut(Axis(0), row as usize).mapv_inplace(|value| value * 2 + 1);
    }
    assert_eq!(x.sum().compute_on(&files.runtime).unwrap(), values.mapv(i64::from).sum());
    let plan = x.sum().explain_on(&files.runtime).unwrap().to_string();
    assert_eq!(plan.matches("pass over").count(), 1, "{plan}");
}

#[test]
fn labels_follow_the_rows() {
    let x = LazyArray::from_ndarray(numbered(&[3, 2]))
        .with_dimensions(["month", "x"])
        .with_coordinate("month", DynArray::from([1, 2, 3]));
    let month =
        |x: &LazyArray<i32>| Vec::from_iter(x.coordinate("month").cast::<i32>().compute().unwrap());
    assert_eq!(month(&x.isel("month", [2, 0, 0])), [3, 1, 1]);
    assert_eq!(month(&x.compress([true, false, true], "month")), [1, 3]);
    let by_time = DynArray::from([0, 0, 1, 2])
        .with_dimensions(["time"])
        .with_coordinate("time", DynArray::from([5, 6, 7, 8]));
    let spread = x.take(by_time, "month");
    assert_eq!(spread.dimensions(), ["time", "x"]);
    assert_eq!(month(&spread.sel("time", 7..=8)), [2, 3]);
}

#[test]
fn bad_indices_and_values_are_errors() {
    let x = DynArray::zeros([3, 2], DType::U8);
    let cases = [
        (x.take([0, -4], 0), ErrorKind::Shape, "index -4 is out of range for axis 0 of length 3"),
        (x.take([u64::MAX], 0), ErrorKind::Shape, "index 18446744073709551615 is out of range"),
        (x.take([0.5], 0), ErrorKind::DType, "indices are integers"),
        (x.isel(0, 0..0).take([0], 0), ErrorKind::Shape, "axis 0 is empty"),
        (x.subscript([vec![0, 0], vec![0, 2]]), ErrorKind::Shape, "axis 1 of length 2"),
        (x.subscript([vec![0, 0], vec![0; 3]]), ErrorKind::Shape, "do not broadcast"),
        (x.compress([true], 0), ErrorKind::Shape, "a mask of shape (1,)"),
        (x.assign([0], 300), ErrorKind::Value, "out of range for uint8"),
        (x.assign([0], f64::NAN), ErrorKind::Value, "does not fit in uint8"),
        (x.assign([0], [1, 2, 3]), ErrorKind::Shape, "does not broadcast to (2,)"),
        (x.assign([[3]], 1), ErrorKind::Shape, "index 3 is out of range"),
        (x.digitize([1, 3, 2], Side::Left), ErrorKind::Value, "neither rise nor fall"),
        (x.searchsorted(1, Side::Left), ErrorKind::Shape, "not one line"),
    ];
    for (array, kind, cause) in cases {
        let error = array.compute().unwrap_err();
        assert!(error.kind() == kind && error.cause().contains(cause), "{error}");
    }
}

#[test]
fn many_indices_in_no_order_are_taken_and_found() {
    let (files, mut draw, values) = (Files::new(2, "1GiB"), Draw(3), numbered(&[200_003]));
    let indices = Vec::from_iter((0..150_001).map(|_| draw.below(values.len()) as i64));
    for x in [
        LazyArray::from_ndarray(values.clone()),
        files.stored("x.zarr", &values, &[30_000], ndtile::Codec::None),
    ] {
        let taken = files.count(x.take(indices.clone(), 0)).0;
        assert!(taken.iter().map(|&it| i64::from(it)).eq(indices.iter().copied()));
        let is_listed = files.count(x.isin(indices.clone())).0;
        let mut expected = indices.clone();
        expected.sort();
        expected.dedup();
        assert!(
            files.count(LazyArray::from_ndarray(is_listed).flatnonzero()).0.iter().eq(&expected)
        );
    }
}
