//! Reshapes, continuations, diagonals and statistics, against plain loops and by their reads.

use ndarray::{Array1, ArrayD, Axis, Dimension};
use ndtile::prelude::*;
use ndtile::{ErrorKind, Result};

use crate::fixtures::{Files, runtime};
use crate::oracle::draw::Draw;

const BOUNDARIES: [Boundary; 4] =
    [Boundary::Edge, Boundary::Reflect, Boundary::Symmetric, Boundary::Wrap];

/// Each element is its row-major position.
fn counting(shape: &[usize]) -> ArrayD<f64> {
    let positions = (0..shape.iter().product()).map(|it: usize| it as f64);
    ArrayD::from_shape_vec(shape, positions.collect()).unwrap()
}

/// `values` in memory with any strides, or in a file with chunks of any shape.
fn anywhere(draw: &mut Draw, files: &Files, name: usize, values: &ArrayD<f64>) -> LazyArray<f64> {
    if draw.one_in(4) {
        return LazyArray::from_ndarray(draw.layout(values.clone()));
    }
    let most = (values.len() / draw.pick(&[1, 3, 10, 25])).min(6000);
    let (chunk, codec) = (
        draw.chunk(values.shape(), most),
        draw.pick(&[Codec::None, Codec::BloscLz4, Codec::BloscLz4]),
    );
    files.stored(&format!("{name}.zarr"), values, &chunk, codec)
}

fn assert_whole_and_cropped(
    draw: &mut Draw,
    files: &Files,
    lazy: &LazyArray<f64>,
    expected: &ArrayD<f64>,
) {
    let found = |lazy: &LazyArray<f64>| {
        let mut values = ArrayD::zeros(lazy.shape().unwrap());
        lazy.compute_into_on(&mut values, &files.runtime).unwrap();
        values
    };
    assert!(found(lazy) == *expected, "seed {}: {lazy}", draw.0);
    let mut crop = |&len: &usize| {
        let start = draw.below(len);
        ndarray::SliceInfoElem::from(start..start + 1 + draw.below(len - start))
    };
    let items = Vec::from_iter(expected.shape().iter().map(&mut crop));
    assert!(found(&lazy.slice(&items)) == expected.slice(&items[..]), "{items:?} of {lazy}");
}

/// Deals `factors` out to at most four axes.
fn dealt(draw: &mut Draw, factors: &[usize]) -> Vec<usize> {
    let mut shape = vec![1; 1 + draw.below(4)];
    let (rank, keeps_order) = (shape.len(), draw.one_in(2));
    for (at, factor) in factors.iter().enumerate() {
        shape[if keeps_order { at * rank / factors.len() } else { draw.below(rank) }] *= factor;
    }
    shape
}

#[test]
fn reshapes_keep_the_row_major_order() {
    let (mut draw, files) = (Draw(1), Files::with_limit("1MiB"));
    for case in 0..120 {
        let count = if case % 8 == 0 { 7 + draw.below(2) } else { 2 + draw.below(4) };
        let factors = Vec::from_iter((0..count).map(|_| draw.pick(&[2, 3, 3, 4, 5, 5])));
        let (from, to) = (dealt(&mut draw, &factors), dealt(&mut draw, &factors));
        let x = anywhere(&mut draw, &files, case, &counting(&from));
        let reshaped = x.reshape(Vec::from_iter(to.iter().map(|&len| len as isize)));
        assert_whole_and_cropped(&mut draw, &files, &reshaped, &counting(&to));
    }
}

/// Walks to `index` a step at a time, as the boundary's own picture does.
fn walked(boundary: Boundary, mut index: isize, len: isize) -> Option<usize> {
    while !(0..len).contains(&index) {
        index = match boundary {
            Boundary::Constant(_) => return None,
            Boundary::Wrap => index - len * index.signum(),
            Boundary::Symmetric => (if index < 0 { -1 } else { 2 * len - 1 }) - index,
            Boundary::Reflect if len > 1 => (if index < 0 { 0 } else { 2 * len - 2 }) - index,
            _ => index.clamp(0, len - 1),
        };
    }
    Some(index as usize)
}

fn window(
    values: &ArrayD<f64>,
    before: &[isize],
    shape: &[usize],
    boundary: Boundary,
) -> ArrayD<f64> {
    let mut window = values.clone();
    for (axis, (&len, &before)) in shape.iter().zip(before).enumerate() {
        let own = values.shape()[axis];
        let constant = window.slice_axis(Axis(axis), (..1).into()).mapv(|_| -1.0);
        window.append(Axis(axis), constant.view()).unwrap();
        let source = |index| walked(boundary, index as isize - before, own as isize).unwrap_or(own);
        window = window.select(Axis(axis), &Vec::from_iter((0..len).map(source)));
    }
    window
}

#[test]
fn pads_rolls_and_tiles_continue_the_array() {
    let (mut draw, files) = (Draw(2), Files::with_limit("1MiB"));
    for case in 0..120 {
        let lens: &[usize] = if case % 6 == 0 { &[90, 170] } else { &[1, 2, 3, 5, 9] };
        let from = Vec::from_iter((0..1 + draw.below(lens.len().min(3))).map(|_| draw.pick(lens)));
        let (values, axis) = (counting(&from), draw.below(from.len()));
        let x = anywhere(&mut draw, &files, case, &values);
        let (mut before, mut shape) = (vec![0; from.len()], from.clone());
        let boundary = if draw.one_in(5) { Boundary::constant(-1) } else { draw.pick(&BOUNDARIES) };
        let (lazy, boundary) = match draw.below(6) {
            kind @ (0 | 1) => {
                before[axis] = draw.below(3 * from[axis]) as isize - 2 * from[axis] as isize;
                match kind {
                    0 => (x.roll(before[axis], axis), Boundary::Wrap),
                    _ => (x.shift(before[axis], axis, -1), Boundary::constant(-1)),
                }
            }
            2 => {
                let counts = Vec::from_iter(from.iter().map(|_| 1 + draw.below(3)));
                shape.iter_mut().zip(&counts).for_each(|(len, count)| *len *= count);
                (x.tile(counts), Boundary::Wrap)
            }
            _ => {
                let mut width = |len: usize| draw.pick(&[0, 1, 2, len, len + 11]);
                let widths = Vec::from_iter(from.iter().map(|&len| (width(len), width(len))));
                before = widths.iter().map(|width| width.0 as isize).collect();
                shape.iter_mut().zip(&widths).for_each(|(len, width)| *len += width.0 + width.1);
                (x.pad(widths, boundary), boundary)
            }
        };
        assert_whole_and_cropped(
            &mut draw,
            &files,
            &lazy,
            &window(&values, &before, &shape, boundary),
        );
    }
}

#[test]
fn wrapped_planes_are_read_once() {
    let (files, values) = (Files::with_limit("8MiB"), counting(&[24, 90, 120]));
    let padded = window(&values, &[0, 1, 1], &[24, 92, 122], Boundary::Wrap);
    let [east, west, north, south] =
        [s![.., 1..-1, 2..], s![.., 1..-1, ..-2], s![.., 2.., 1..-1], s![.., ..-2, 1..-1]];
    let curl =
        (&padded.slice(east) - &padded.slice(west)) - (&padded.slice(north) - &padded.slice(south));
    for (folder, codec) in [("raw", Codec::None), ("lz4", Codec::BloscLz4)] {
        let stored =
            |name| files.stored(&format!("{folder}-{name}.zarr"), &values, &[1, 90, 120], codec);
        let [u, v] = ["u", "v"].map(stored);
        let [wide_u, wide_v] = [&u, &v].map(|it| it.pad([(0, 0), (1, 1), (1, 1)], Boundary::Wrap));
        let mixed = &wide_u * 3.0 - &wide_v * 2.0;
        assert!(files.count(mixed.sum_axis(0)) == (padded.sum_axis(Axis(0)), 48));
        assert_eq!(
            files.count(mixed.save(files.folder.path().join(format!("{folder}.zarr")))).1,
            48
        );
        let lazy =
            (wide_v.slice(east) - wide_v.slice(west)) - (wide_u.slice(north) - wide_u.slice(south));
        assert!(files.count(lazy) == (curl.clone().into_dyn(), 48));
        assert_eq!(files.count((u.roll(1, 2) + u.roll(-1, 1) - &u * 2.0).sum()), (0.0, 24));
        assert_eq!(
            files.count((u.gradient(2, 1, 2) - u.gradient(1, 120, 1)).abs().max()),
            (0.0, 24)
        );
    }
}

#[test]
fn merging_and_splitting_axes_read_each_chunk_once() {
    let (files, values) = (Files::with_limit("64MiB"), counting(&[24, 100, 120]));
    for (name, chunk, count) in [("maps.zarr", [1, 100, 120], 24), ("blocks.zarr", [6, 30, 50], 48)]
    {
        let x = files.stored(name, &values, &chunk, Codec::BloscLz4);
        for shape in
            [&[2, 12, 100, 120][..], &[24, 12_000], &[2400, 120], &[24, 25, 4, 30, 4], &[288_000]]
        {
            let reshaped = x.reshape(Vec::from_iter(shape.iter().map(|&len| len as isize)));
            let axis = usize::from(shape.len() > 1);
            let (sums, reads) = files.count(reshaped.sum_axis(axis));
            assert!(sums == counting(shape).sum_axis(Axis(axis)));
            assert_eq!(reads, count, "{name} as {shape:?}");
        }
        let back = x.ravel().reshape([5, -1, 1]).reshape([24, 100, 120]);
        assert_eq!(files.count(back.slice(s![3, 4, 5])).1, 1);
    }
}

#[test]
fn crops_and_diagonals_read_only_their_chunks() {
    let (files, values) = (Files::with_limit("64MiB"), counting(&[1000, 1000]));
    let x = files.stored("x.zarr", &values, &[200, 200], Codec::BloscLz4);
    assert_eq!(files.count(x.diagonal(0, 0, 1)), (values.diag().to_owned().into_dyn(), 5));
    assert_eq!(
        files.count(x.diagonal(-250, 0, 1)),
        (values.slice(s![250.., ..]).diag().to_owned().into_dyn(), 7)
    );
    assert_eq!(files.count(x.slice(s![250.., ..]).diagonal(0, 0, 1)).1, 7);
    let middle = s![450..460, 450..460];
    for moved in
        [x.pad([(7, 3)], Boundary::Wrap), x.roll(333, 1), x.tile([2, 3]), x.gradient(0, 1, 2)]
    {
        assert_eq!(files.count(moved.slice(middle)).1, 1, "{moved}");
    }
}

#[test]
fn the_last_two_axes_of_tall_chunks_merge_within_the_limit() {
    let (files, values) = (Files::with_limit("4MiB"), counting(&[30, 18, 4, 606]));
    let x = files.stored("x.zarr", &values, &[30, 18, 1, 60], Codec::BloscLz4);
    let path = files.folder.path().join("merged.zarr");
    let (sums, reads) = files.count(x.reshape([30, 18, -1]).sum_axis([0, 1]));
    let expected = counting(&[30, 18, 2424]);
    assert!(sums == expected.sum_axis(Axis(0)).sum_axis(Axis(0)));
    assert!(reads <= 44 * 5 / 4, "{reads}");
    x.reshape([30, 18, -1]).save(&path).compute_on(&files.runtime).unwrap();
    assert!(files.runtime.take_stats().peak_bytes <= 4 << 20);
    assert!(LazyArray::<f64>::open(path).unwrap().compute().unwrap() == expected);
}

#[test]
fn huge_results_are_planned_without_being_listed() -> Result<()> {
    let x = LazyArray::<i64>::arange(0, 3, 1);
    assert_eq!(x.tile([1 << 50]).slice(s![-4..]).compute()?.as_slice(), Some(&[2, 0, 1, 2][..]));
    let padded = x.pad([(1 << 50, 1 << 50)], Boundary::Reflect);
    assert_eq!(padded.slice(s![..4]).compute()?.as_slice(), Some(&[0, 1, 2, 1][..]));
    let flat = (LazyArray::<i64>::arange(0, 1 << 40, 1) * 2).reshape([1 << 20, -1]);
    assert_eq!(flat.slice(s![5, 7]).sum().compute()?, 2 * ((5 << 20) + 7));
    assert_eq!(x.repeat(1 << 40, 0).slice(s![-2..]).sum().compute()?, 4);
    Ok(())
}

#[test]
fn gradients_of_a_parabola_are_exact_at_any_chunking() {
    let (mut draw, files) = (Draw(3), Files::with_limit("1MiB"));
    for case in 0..24 {
        let shape = Vec::from_iter((0..1 + draw.below(3)).map(|_| draw.pick(&[3, 4, 11, 30])));
        let axis = draw.below(shape.len());
        let at = |index: usize| {
            if case % 2 == 0 { index as f64 / 2.0 } else { (index as f64).powf(1.5) }
        };
        let offset = |index: &[usize]| (index.iter().sum::<usize>() - index[axis]) as f64;
        let values = ArrayD::from_shape_fn(&shape[..], |it| {
            at(it[axis]) * (at(it[axis]) + offset(it.slice()))
        });
        let slopes =
            ArrayD::from_shape_fn(&shape[..], |it| 2.0 * at(it[axis]) + offset(it.slice()));
        let points = DynArray::from_ndarray(Array1::from_shape_fn(shape[axis], at));
        let found =
            files.count(anywhere(&mut draw, &files, case, &values).gradient(axis, points, 2)).0;
        assert!((found - slopes).iter().all(|error| error.abs() < 1e-9), "case {case}");
    }
}

#[test]
fn covariances_survive_a_large_mean_and_any_number_of_threads() -> Result<()> {
    let mut draw = Draw(4);
    for (case, (count, variables)) in [(9000, 3), (300, 70), (12, 150)].into_iter().enumerate() {
        let small = ArrayD::from_shape_simple_fn(vec![count, variables], || draw.below(64) as f64);
        let centred = &small - &small.mean_axis(Axis(0)).unwrap();
        let column = |at| centred.index_axis(Axis(1), at);
        let pair =
            |it: ndarray::IxDyn| (&column(it[0]) * &column(it[1])).sum() / (count - 1) as f64;
        let (expected, files) =
            (ArrayD::from_shape_fn(vec![variables; 2], pair), Files::with_limit("2MiB"));
        let x = anywhere(&mut draw, &files, case, &(small + 1e9));
        for lazy in [x.cov(0, 1.0), x.t().cov(1, 1.0)] {
            let found = files.count(lazy.clone()).0;
            assert!(
                (&found - &expected).iter().all(|error| error.abs() < 1e-9) && found == found.t()
            );
            assert!(found == lazy.compute_on(&runtime(1, "2MiB"))?);
        }
    }
    Ok(())
}

#[test]
fn each_index_is_repeated_by_its_count() -> Result<()> {
    let (x, counts) =
        (LazyArray::<i32>::arange(0, 40, 10), DynArray::from_ndarray(ndarray::array![2, 0, 1, 3]));
    assert_eq!(x.repeat_each(&counts, 0).compute()?.as_slice(), Some(&[0, 0, 20, 30, 30, 30][..]));
    assert_eq!(x.repeat_each(counts.minimum(0), 0).shape()?, [0]);
    assert_eq!(x.repeat_each(&counts - 1, 0).shape().unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(x.repeat_each(&counts / 2, 0).shape().unwrap_err().kind(), ErrorKind::DType);
    Ok(())
}

#[test]
fn labels_follow_the_axes_that_stay() -> Result<()> {
    let lat = DynArray::arange(0, 3, 1, DType::F64);
    let x = DynArray::ones([4, 3], DType::F32).with_dimensions(["time", "lat"]);
    let x = x.with_coordinate("lat", &lat).with_attribute("units", "K");
    assert_eq!(x.reshape([2, 2, 3]).dimensions(), ["", "", "lat"]);
    assert_eq!(x.reshape([2, 2, 3]).coordinate_names(), ["lat"]);
    assert!(x.pad([(0, 0), (1, 1)], Boundary::Edge).coordinate_names().is_empty());
    let repeated = x.repeat(2, "lat").coordinate("lat").cast::<u8>().compute()?;
    assert_eq!(repeated.as_slice(), Some(&[0, 0, 1, 1, 2, 2][..]));
    let mean = x.nanaverage_axis(x.coordinate("lat"), "time");
    assert_eq!((mean.dimensions(), mean.attributes()), (&["lat".to_owned()][..], x.attributes()));
    Ok(())
}

#[test]
fn bad_arguments_are_errors() {
    let x = DynArray::zeros([4, 3], DType::U8);
    let shapes = [
        x.reshape([5, -1]),
        x.reshape([-1, -1]),
        x.reshape([-2, -6]),
        x.reshape([isize::MAX, isize::MIN]),
        x.pad([(1, 1); 3], Boundary::Edge),
        x.pad([(usize::MAX, 1)], Boundary::Edge),
        x.slice(s![..0, ..]).pad([(1, 1)], Boundary::Wrap),
        x.tile([usize::MAX]),
        x.tile([1; 70]),
        x.repeat(usize::MAX, 0),
        x.roll(1, 2),
        x.diagonal(0, 1, -1),
        x.gradient(0, DynArray::ones([3], DType::F64), 1),
        x.slice(s![..2, ..]).gradient(0, 1, 2),
        x.insert_axis(0).cov(0, 1.0),
        x.average_axis(DynArray::ones([5], DType::F64), 0),
    ];
    shapes.iter().for_each(|it| assert_eq!(it.shape().unwrap_err().kind(), ErrorKind::Shape));
    let values =
        [x.shift(1, 0, f64::NAN), x.pad([(1, 1)], Boundary::constant(300)), x.gradient(0, 1, 3)];
    values.iter().for_each(|it| assert_eq!(it.shape().unwrap_err().kind(), ErrorKind::Value));
    for extreme in [isize::MIN, isize::MAX] {
        assert_eq!(x.diagonal(extreme, 0, 1).shape().unwrap(), [0]);
        assert!((x.roll(extreme, 0) + x.shift(extreme, 1, 1) + x.tril(extreme)).compute().is_ok());
    }
    assert_eq!(x.diff(usize::MAX, 0).shape().unwrap(), [0, 3]);
}
