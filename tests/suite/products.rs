//! Products against plain loops at any chunking and limit, what they read, and the range of norms.

use ndarray::{Array2, ArrayD, Dimension, IxDyn};
use ndtile::ErrorKind;
use ndtile::prelude::*;

use crate::fixtures::{Files, runtime};
use crate::oracle::draw::Draw;

/// Small whole numbers, whose sums are exact in any order.
fn whole(draw: &mut Draw, shape: &[usize]) -> ArrayD<f64> {
    ArrayD::from_shape_simple_fn(shape, || draw.below(7) as f64 - 3.0)
}

/// The product of two stacks of matrices of equal rank.
fn by_loops(a: &ArrayD<f64>, b: &ArrayD<f64>) -> ArrayD<f64> {
    let last = a.ndim() - 1;
    let mut shape = Vec::from_iter(a.shape().iter().zip(b.shape()).map(|(&a, &b)| a.max(b)));
    (shape[last - 1], shape[last]) = (a.shape()[last - 1], b.shape()[last]);
    ArrayD::from_shape_fn(shape, |index: IxDyn| {
        let [mut row, mut column] = [a.view(), b.view()];
        for &at in &index.slice()[..last - 1] {
            [row, column] = [row, column].map(|it| {
                let at = at % it.shape()[0];
                it.index_axis_move(Axis(0), at)
            });
        }
        let (row, column) = (row.slice(s![index[last - 1], ..]), column.slice(s![.., index[last]]));
        row.iter().zip(column).map(|(a, b)| a * b).sum()
    })
}

/// In memory in any layout, or in a file in any chunks.
fn anywhere(draw: &mut Draw, files: &Files, name: &str, values: &ArrayD<f64>) -> LazyArray<f64> {
    if draw.one_in(2) {
        return LazyArray::from_ndarray(draw.layout(values.clone()));
    }
    let (most, codec) = (draw.pick(&[1500, 4000]), draw.pick(&[Codec::None, Codec::BloscLz4]));
    files.stored(name, values, &draw.chunk(values.shape(), most), codec)
}

#[test]
fn products_match_loops() {
    let shapes: [[&[usize]; 2]; 11] = [
        [&[130, 90], &[90, 150]],
        [&[3, 20_000], &[20_000, 2]],
        [&[4000, 7], &[7, 3]],
        [&[70, 600], &[600, 1]],
        [&[1, 600], &[600, 530]],
        [&[1, 70_000], &[70_000, 1]],
        [&[9, 20], &[20, 300]],
        [&[900, 3, 4], &[900, 4, 2]],
        [&[40, 6, 8], &[40, 8, 7]],
        [&[3, 1, 20, 30], &[1, 4, 30, 10]],
        [&[2, 5, 1, 40], &[2, 1, 40, 17]],
    ];
    for (seed, shapes) in (0..).zip(shapes) {
        let mut draw = Draw(seed);
        let [a, b] = shapes.map(|shape| whole(&mut draw, shape));
        let expected = by_loops(&(&a + 1.0), &b);
        for limit in ["2MiB", "64MiB"] {
            let files = Files::with_limit(limit);
            let x = anywhere(&mut draw, &files, "a.zarr", &a) + 1.0;
            let y = anywhere(&mut draw, &files, "b.zarr", &b);
            assert_eq!(files.count(x.matmul(&y)).0, expected, "{shapes:?} in {limit}");
            let integers = files.count(x.cast::<i64>().matmul(y.cast::<i64>())).0;
            assert_eq!(integers, expected.mapv(|it| it as i64), "{shapes:?} in {limit}");
        }
    }
}

#[test]
fn symmetric_products_match_loops() {
    let shapes: [&[usize]; 5] = [&[60, 140], &[9000, 5], &[300, 61], &[6, 270], &[7, 50, 30]];
    for (seed, shape) in (0..).zip(shapes) {
        let mut draw = Draw(seed);
        let [re, im] = [0, 1].map(|_| whole(&mut draw, shape));
        let inner = |a: &ArrayD<f64>, b| {
            let mut a = a.clone();
            a.swap_axes(shape.len() - 1, shape.len() - 2);
            by_loops(&a, b)
        };
        let (squares, cross) = (inner(&re, &re), inner(&re, &im) - inner(&im, &re));
        let magnitudes = &squares + inner(&im, &im);
        for limit in ["2MiB", "64MiB"] {
            let files = Files::with_limit(limit);
            let x = anywhere(&mut draw, &files, "re.zarr", &re);
            let z = x.with_imag(anywhere(&mut draw, &files, "im.zarr", &im));
            assert_eq!(files.count(x.swap_axes(-1, -2).matmul(&x)).0, squares);
            let hermitian = z.conj().swap_axes(-1, -2).matmul(&z);
            assert_eq!(files.count(hermitian.real()).0, magnitudes, "{shape:?} in {limit}");
            assert_eq!(files.count(hermitian.imag()).0, cross, "{shape:?} in {limit}");
        }
    }
}

#[test]
fn a_large_operand_is_read_once() {
    let (files, mut draw) = (Files::with_limit("4MiB"), Draw(1));
    let values = whole(&mut draw, &[20_000, 12]);
    let x = files.stored("x.zarr", &values, &[500, 12], Codec::BloscLz4);
    let small = files.stored("w.zarr", &whole(&mut draw, &[12, 3]), &[12, 3], Codec::BloscLz4);
    let (shifted, z) = (|| (&x - 1.0) * 2.0, x.with_imag(&x * 3.0));

    assert_eq!(files.count(x.t().matmul(&x)), (by_loops(&values.t().to_owned(), &values), 40));
    assert_eq!(files.count(shifted().t().matmul(shifted())).1, 40);
    assert_eq!(files.count(((x.t() - 1.0) * 2.0).matmul(shifted())).1, 40);
    assert_eq!(files.count(z.conj().t().matmul(&z)).1, 40);
    assert_eq!(files.count(z.t().conj().matmul(&z)).1, 40);
    assert_eq!(files.count(z.t().matmul(z.conj())).1, 40);
    assert_eq!(files.count(x.vdot(&x)).1, 40);
    assert_eq!(files.count((x.norm(), x.vector_norm(1.0, 0))).1, 40);
    assert_eq!(files.count(x.matmul(&small).sum()).1, 41);
    assert_eq!(files.count(LazyArray::full([20_000], 1.0).matmul(&x)).1, 40);
    // A crop reads what it needs.
    assert!(files.count(x.matmul(&small).slice(s![..10, ..])).1 < 12);
}

#[test]
fn a_small_result_of_much_work_is_shared_among_tasks() {
    let files = Files::with_limit("64MiB");
    let x = LazyArray::<f64>::random([4096, 4096], 1);
    let save = x.matmul(LazyArray::full([4096], 1.0)).save(files.folder.path().join("y.zarr"));
    let plan = save.explain_on(&files.runtime).unwrap();
    assert!(plan.contains("256 tasks"), "{plan}");
}

#[test]
fn operands_that_only_look_alike_are_not_symmetric() {
    let values = whole(&mut Draw(2), &[30, 30]);
    let (x, turned) = (LazyArray::from_ndarray(values.clone()), values.t().to_owned());
    let flipped = values.slice(s![..;-1, ..]).to_owned().into_dyn();
    assert_eq!(x.matmul(&x).compute().unwrap(), by_loops(&values, &values));
    assert_eq!(x.t().matmul(x.flip(0)).compute().unwrap(), by_loops(&turned, &flipped));
    let expected = by_loops(&(&turned + 1.0), &(&values + 2.0));
    assert_eq!((x.t() + 1.0).matmul(&x + 2.0).compute().unwrap(), expected);
}

#[test]
fn long_sums_keep_their_digits_at_any_thread_count() {
    let (x, terms) = (LazyArray::<f32>::full([500_000, 2], 0.1), LazyArray::full([500_000], 1.0));
    for sum in terms.matmul(&x).compute().unwrap() {
        assert!((sum - 50_000.0).abs() < 0.5, "{sum}");
    }
    let x = LazyArray::<f32>::random([100_000, 3], 1);
    let [one, three] = [1, 3].map(|threads| {
        let runtime = runtime(threads, "8MiB");
        x.t().matmul(&x + 1.0).compute_on(&runtime).unwrap()
    });
    assert_eq!(one, three);
}

#[test]
fn integer_parts_wrap() {
    let x = LazyArray::<i64>::arange(0, 300_000, 1) * 0x0123_4567_89ab;
    let square = |it: i64| (it * 0x0123_4567_89ab).wrapping_pow(2);
    assert_eq!(x.vdot(&x).compute().unwrap(), (0..300_000).map(square).fold(0, i64::wrapping_add));
}

#[test]
fn axes_that_stay_keep_their_labels() {
    let x = LazyArray::<f64>::random([4, 3], 1)
        .with_dimensions(["time", "site"])
        .with_coordinate("time", LazyArray::<i32>::arange(0, 4, 1))
        .with_coordinate("site", LazyArray::<i32>::arange(0, 3, 1))
        .rechunk([2, 3]);
    let modes = LazyArray::<f64>::random([3, 2], 2).with_dimensions(["site", "mode"]);
    let scores = x.matmul(&modes);
    assert_eq!(scores.dimensions(), ["time", "mode"]);
    assert_eq!(scores.coordinate_names(), ["time"]);
    assert_eq!(scores.chunks().unwrap(), [2, 2]);
    assert_eq!(x.vector_norm(2.0, "site").dimensions(), ["time"]);
    assert!(x.t().matmul(&x).dimensions().is_empty());
    assert_eq!(x.t().matmul(&x).shape().unwrap(), [3, 3]);

    let others = modes.with_coordinate("site", LazyArray::<i32>::arange(5, 8, 1));
    for clash in [modes.with_dimensions(["level", "mode"]), others] {
        assert!(x.matmul(clash).shape().unwrap_err().to_string().contains("drop_labels"));
    }
}

#[test]
fn a_shape_that_depends_on_data_is_waited_for() {
    let x = DynArray::arange(0, 6, 1, DType::I32);
    let large = x.extract(x.greater(2));
    assert_eq!(large.vdot(&large).cast::<i32>().sum().compute().unwrap(), 50);
    assert_eq!(large.norm().cast::<f64>().sum().compute().unwrap(), 50f64.sqrt());
    assert_eq!(large.dot(&x).compute().unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn norms_span_the_range_of_floats() {
    let norm = |values: &[f64]| {
        let row = Array2::from_shape_vec((1, values.len()), values.to_vec()).unwrap();
        LazyArray::from_ndarray(row).norm().compute().unwrap()
    };
    for exponent in [-980, -664, -3, 0, 1, 664, 1021] {
        let scale = 2f64.powi(exponent);
        assert_eq!(norm(&[2.0 * scale, -3.0 * scale, 6.0 * scale]), 7.0 * scale, "{exponent}");
    }
    assert_eq!(norm(&[1e-200, 1e200]), 1e200);
    assert_eq!(norm(&[f64::MAX, f64::MAX]), f64::INFINITY);
    assert!(norm(&[f64::INFINITY, f64::NAN]).is_nan());
    assert_eq!(LazyArray::<f32>::full([4], 1e30).norm().compute().unwrap(), 2e30);
}
