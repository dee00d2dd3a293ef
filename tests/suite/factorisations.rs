//! Factorisations against their definitions, at any chunking, limit and thread count.

use ndarray::{Array2, ArrayD, Ix2, array};
use ndtile::prelude::*;
use ndtile::{ErrorKind, RandomizedSvd};

use crate::fixtures::{Files, runtime};
use crate::oracle::draw::Draw;

fn matrix(values: ArrayD<f64>) -> Array2<f64> {
    values.into_dimensionality::<Ix2>().unwrap()
}

fn noise(draw: &mut Draw, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || draw.below(2001) as f64 / 1000.0 - 1.0)
}

fn assert_close(found: &Array2<f64>, expected: &Array2<f64>, error: f64) {
    assert_eq!(found.shape(), expected.shape());
    let wrong = (found - expected).into_iter().find(|it| it.is_nan() || it.abs() > error);
    assert_eq!(wrong, None, "in shape {:?}", found.shape());
}

/// Columns of a Hadamard matrix, which are orthonormal without rounding if `rows` is a power of four.
fn hadamard(rows: usize, columns: usize) -> Array2<f64> {
    let sign = |bits: usize| if bits.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    Array2::from_shape_fn((rows, columns), |(i, j)| sign(i & (j * 7 % rows)) / (rows as f64).sqrt())
}

#[test]
fn factors_are_orthonormal_and_give_the_matrix_back() {
    let mut draw = Draw(7);
    for round in 0..24 {
        let (long, short) = (draw.pick(&[1, 5, 223, 225, 700, 3001]), 1 + draw.below(19));
        let rank = if draw.one_in(2) { short } else { draw.below(short) };
        let values = noise(&mut draw, long, rank).dot(&noise(&mut draw, rank, short));
        let values = if draw.one_in(3) { values.reversed_axes() } else { values };
        let files = Files::with_limit(draw.pick(&["2MiB", "5MiB", "1GiB"]));
        let chunk = draw.chunk(values.shape(), 2_000);
        let x = match round % 4 {
            0 => files.stored("x.zarr", &values.clone().into_dyn(), &chunk, Codec::BloscLz4),
            _ => LazyArray::from_ndarray(draw.layout(values.clone().into_dyn())),
        };
        let (((q, r), (u, s, vt)), alone) = files.count(((x.qr(), x.svd()), x.singular_values())).0;
        let ([q, r, u, vt], eye) = ([q, r, u, vt].map(matrix), Array2::eye(long.min(short)));
        [q.t(), u.t(), vt.view()].iter().for_each(|it| assert_close(&it.dot(&it.t()), &eye, 1e-13));
        assert_close(&q.dot(&r), &values, 1e-12);
        assert_close(&matrix(&u * &s).dot(&vt), &values, 1e-12);
        assert!(r.indexed_iter().all(|((i, j), &it)| i < j || it == 0.0 || i == j && it > 0.0));
        assert!((&s - alone).iter().all(|it| it.abs() <= 1e-14 * s[0]));
    }
}

#[test]
fn small_singular_values_are_right_at_any_thread_count() {
    let values = ndarray::Array1::geomspace(1.0, 1e-12, 16).unwrap();
    let x = LazyArray::from_ndarray((hadamard(4096, 16) * &values).dot(&hadamard(16, 16)));
    let [(u, s, vt), other] =
        [1, 4].map(|threads| x.svd().compute_on(&runtime(threads, "1MiB")).unwrap());
    assert_eq!((&u, &s, &vt), (&other.0, &other.1, &other.2));
    assert!((s - values).iter().all(|it| it.abs() < 2e-15));
    let u = matrix(u);
    assert_close(&u.t().dot(&u), &Array2::eye(16), 1e-13);
}

#[test]
fn each_chunk_is_read_as_often_as_promised() {
    let files = Files::with_limit("4MiB");
    let mut values = noise(&mut Draw(1), 20_000, 10);
    values.column_mut(3).fill(0.0);
    let b = values.dot(&ndarray::Array1::range(0.0, 10.0, 1.0)).into_dyn();
    for (chunk, chunks) in [([1_000, 5], 40), ([1_501, 10], 14)] {
        let x = files.stored(
            &format!("{chunks}.zarr"),
            &values.clone().into_dyn(),
            &chunk,
            Codec::BloscLz4,
        );
        let (u, s, vt) = x.svd();
        assert_eq!(files.count(x.qr_r()).1, chunks);
        assert_eq!(files.count(x.singular_values()).1, chunks);
        assert_eq!(files.count((&s, &vt)).1, chunks);
        assert_eq!(files.count((u.sum(), s, vt)).1, 2 * chunks);
        assert_eq!(
            files.count(u.save(files.folder.path().join(format!("{chunks}.npy")))).1,
            2 * chunks
        );
        let fit = x.lstsq(LazyArray::from_ndarray(b.clone()));
        let ((solution, residuals, rank), reads) =
            files.count((fit.solution, fit.residuals, fit.rank));
        assert_eq!((rank, reads), (9, chunks));
        let shortest = array![0.0, 1.0, 2.0, 0.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
        assert!((solution - shortest).iter().all(|it| it.abs() < 1e-12) && residuals[0] < 1e-20);
    }
}

#[test]
fn large_chunks_are_not_exchanged() {
    let (files, values) = (Files::with_limit("4MiB"), noise(&mut Draw(5), 60_000, 8).into_dyn());
    let x = files.stored("x.zarr", &values, &[4_000, 8], Codec::BloscLz4);
    x.qr().0.sum().compute_on(&files.runtime).unwrap();
    let stats = files.runtime.take_stats();
    assert_eq!((stats.chunks_read, stats.bytes_spilled), (30, 0));

    // Runs cannot divide these chunks evenly, so the tasks on either side of an edge both read one.
    let x = files.stored("odd.zarr", &values, &[4_001, 8], Codec::BloscLz4);
    x.qr().0.sum().compute_on(&files.runtime).unwrap();
    let stats = files.runtime.take_stats();
    assert!(stats.chunks_read < 40 && stats.bytes_spilled == 0, "{stats:?}");
}

#[test]
fn a_sketch_finds_a_matrix_of_low_rank() {
    let mut draw = Draw(2);
    let values = noise(&mut draw, 150, 4).dot(&noise(&mut draw, 4, 170));
    let lazy =
        LazyArray::from_ndarray(values.clone()).svd_randomized(RandomizedSvd::new(4).seed(9));
    let (u, s, vt) = lazy.compute_on(&runtime(2, "2MiB")).unwrap();
    assert_close(&matrix(u * s).dot(&matrix(vt)), &values, 1e-12);
}

#[test]
fn square_matrices_meet_their_definitions() {
    let mut draw = Draw(3);
    for side in [1, 2, 7, 40] {
        let (half, b) = (noise(&mut draw, side, 2 * side), noise(&mut draw, side, 1_500));
        let values = half.dot(&half.t());
        let a = LazyArray::from_ndarray(values.clone());
        let lazy = (a.solve(LazyArray::from_ndarray(b.clone())), a.inv(), a.cholesky(), a.eigh());
        let (x, inverse, lower, (w, v)) = lazy.compute_on(&runtime(3, "2MiB")).unwrap();
        let [x, inverse, lower, v] = [x, inverse, lower, v].map(matrix);
        assert_close(&values.dot(&x), &b, 1e-12);
        assert_close(&values.dot(&inverse), &Array2::eye(side), 1e-12);
        assert_close(&lower.dot(&lower.t()), &values, 1e-12);
        assert_close(&matrix(&v * &w).dot(&v.t()), &values, 1e-12);
    }
}

#[test]
fn large_matrices_are_factored_alike_by_any_number_of_threads() {
    let (side, mut draw) = (289, Draw(5));
    let (general, eye) = (noise(&mut draw, side, side), Array2::<f64>::eye(side));
    let positive = general.dot(&general.t()) + &eye;
    let [a, b] = [&general, &positive].map(|it| LazyArray::from_ndarray(it.clone()));
    let [found, other] = [1, 3].map(|threads| {
        let wanted = vec![a.inv(), b.cholesky(), b.eigvalsh(), a.singular_values()];
        wanted.compute_on(&runtime(threads, "1GiB")).unwrap()
    });
    assert!(found == other);
    let [inverse, factor] = [0, 1].map(|at| matrix(found[at].clone()));
    assert_close(&general.dot(&inverse), &eye, 1e-9);
    assert_close(&factor.dot(&factor.t()), &positive, 1e-11);
    assert!(
        (0..side).all(|at| (found[2][at] - 1.0 - found[3][side - 1 - at].powi(2)).abs() < 1e-11)
    );
}

#[test]
fn the_values_of_large_matrices_are_those_they_were_made_from() {
    let (turn, values) = (hadamard(256, 256), ndarray::Array1::linspace(-3.0, 60.75, 256));
    let x = LazyArray::from_ndarray((&turn * &values).dot(&turn.t()));
    assert!((x.eigvalsh().compute().unwrap() - &values).iter().all(|it| it.abs() < 1e-12));
    let mut sizes = values.abs().to_vec();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let found = x.singular_values().compute().unwrap();
    assert!(found.iter().zip(&sizes).all(|(found, size)| (found - size).abs() < 1e-12));
    let diagonal = LazyArray::from_ndarray(Array2::from_diag(&values));
    assert_eq!(diagonal.eigvalsh().compute().unwrap(), values.into_dyn());
}

#[test]
fn factors_keep_the_labels_of_their_own_axis() {
    let x = LazyArray::<f32>::random([9, 4], 1).with_dimensions(["time", "cell"]);
    let (u, _, vt) = x.with_coordinate("time", LazyArray::arange(0, 9, 1)).svd();
    assert_eq!([u.dimensions(), vt.dimensions()], [["time", ""], ["", "cell"]]);
    assert_eq!((u.coordinate_names(), vt.coordinate_names()), (vec!["time"], vec![]));
}

#[test]
fn a_matrix_of_unknown_shape_is_factored_lazily() {
    let x = LazyArray::from_ndarray(array![3.0_f64, 0.0, 4.0]);
    let (u, s, _) = x.extract(x.greater(0.0)).insert_axis(1).svd().compute().unwrap();
    assert_close(&matrix(u * s), &array![[3.0], [4.0]], 1e-14);
}

#[test]
fn faults_are_errors_that_name_the_cause() {
    let fails = |x: LazyArray<f64>, kind, words: &str| {
        let error = x.compute_on(&runtime(2, "4MiB")).unwrap_err();
        assert!(error.kind() == kind && error.cause().contains(words), "{error}");
    };
    for bad in [f64::NAN, f64::INFINITY] {
        let mut values = noise(&mut Draw(4), 900, 3);
        values[[899, 2]] = bad;
        let (x, good) = (LazyArray::from_ndarray(values), LazyArray::random([900, 3], 1));
        let (square, sketch) = (x.slice(s![897.., ..]), x.svd_randomized(RandomizedSvd::new(1)));
        let wide = good.t().lstsq(&square).solution;
        let tall = [x.qr().0, x.svd().0, x.singular_values(), good.lstsq(&x).solution, sketch.1];
        let others = [x.t().qr_r(), wide, square.inv(), square.eigvalsh(), square.cholesky()];
        tall.into_iter().chain(others).for_each(|it| fails(it, ErrorKind::Value, "NaN"));
    }
    let singular = (LazyArray::arange(1.0, 10.0, 1.0) / 10.0).reshape([3, 3]);
    fails(singular.inv(), ErrorKind::Value, "singular");
    fails(LazyArray::stack([LazyArray::eye(3), singular], 0).inv(), ErrorKind::Value, "at (1,) in");
    fails((-LazyArray::<f64>::eye(3)).cholesky(), ErrorKind::Value, "not positive definite");
    let scaled = LazyArray::from_ndarray(array![[1e-30, 0.0], [0.0, 1.0]]).inv().compute().unwrap();
    assert_eq!(scaled[[0, 0]], 1.0 / 1e-30);

    let ones = |shape: &[usize]| LazyArray::<f64>::ones(shape);
    fails(ones(&[3]).svd().1, ErrorKind::Shape, "(3,) is no matrix");
    fails(ones(&[3, 2]).inv(), ErrorKind::Shape, "no square matrix");
    fails(ones(&[2, 3, 3]).solve(ones(&[4, 3, 1])), ErrorKind::Shape, "(4, 3, 1)");
    fails(ones(&[3, 2]).lstsq(ones(&[2])).solution, ErrorKind::Shape, "of 3 rows");
    for side in [1_000, 1 << 29] {
        let x = ones(&[side, side]);
        for large in [x.inv(), x.eigvalsh(), x.cholesky(), x.qr_r(), x.qr().1, x.singular_values()]
        {
            fails(large, ErrorKind::Memory, "needs");
        }
    }
}
