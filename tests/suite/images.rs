//! Filters and labels against plain loops, over random shapes, chunks, limits and thread counts.

use ndarray::{ArrayD, Dimension, IxDyn, array, indices};
use ndtile::prelude::*;
use ndtile::{Boundary, ErrorKind, Gaussian};

use crate::fixtures::runtime;
use crate::oracle::draw::Draw;

const CONSTANT: f64 = 3.0;

fn any_runtime(draw: &mut Draw) -> Runtime {
    let (threads, limit) = (1 + draw.below(3), draw.pick(&["2MiB", "64MiB"]));
    runtime(threads, limit)
}

/// Folds `index` back one reflection or period at a time.
fn source(mut index: isize, len: isize, boundary: Boundary) -> Option<usize> {
    while !(0..len).contains(&index) {
        index = match (boundary, index < 0) {
            (Boundary::Constant(_), _) => return None,
            (Boundary::Edge, _) => index.clamp(0, len - 1),
            (Boundary::Reflect, _) if len == 1 => 0,
            (Boundary::Reflect, true) => -index,
            (Boundary::Reflect, false) => 2 * len - 2 - index,
            (Boundary::Symmetric, true) => -1 - index,
            (Boundary::Symmetric, false) => 2 * len - 1 - index,
            (Boundary::Wrap, _) => index - index.signum() * len,
        };
    }
    Some(index as usize)
}

/// The elements of each window, in row-major order.
fn windows(values: &ArrayD<f64>, size: &[usize], boundary: Boundary) -> ArrayD<Vec<f64>> {
    ArrayD::from_shape_fn(values.shape(), |centre| {
        let element = |place: IxDyn| {
            let mut index = centre.clone();
            for axis in 0..size.len() {
                let wanted = (centre[axis] + place[axis]) as isize - (size[axis] / 2) as isize;
                index[axis] = source(wanted, values.shape()[axis] as isize, boundary)?;
            }
            Some(values[index])
        };
        indices(size).into_iter().map(|place| element(place).unwrap_or(CONSTANT)).collect()
    })
}

#[test]
fn filters_agree_with_plain_loops() {
    use Boundary::*;
    for seed in 0..150 {
        let draw = &mut Draw(seed);
        let shape = draw.pick(&[
            vec![2, 5],
            vec![150],
            vec![13, 70],
            vec![5, 9, 3],
            vec![1, 4, 1],
            vec![3, 2, 4, 5],
        ]);
        let size =
            Vec::from_iter(shape.iter().map(|_| 1 + draw.below([0, 90, 8, 6, 4][shape.len()])));
        let boundary = draw.pick(&[Boundary::constant(CONSTANT), Edge, Reflect, Symmetric, Wrap]);
        let values = ArrayD::from_shape_simple_fn(&shape[..], || draw.below(200) as f64 - 100.0);
        let weights = ArrayD::from_shape_simple_fn(&size[..], || draw.below(9) as f64 - 4.0);
        let dtype = draw.pick(&[DType::I8, DType::I16, DType::I64, DType::F32, DType::F64]);
        let x = DynArray::from_ndarray(draw.layout(values.clone())).astype(dtype);
        let (windows, runtime) = (windows(&values, &size, boundary), any_runtime(draw));
        let check = |name: &str, result: DynArray, expected: &dyn Fn(Vec<f64>) -> f64| {
            let result = result.cast::<f64>().compute_on(&runtime).unwrap();
            let agrees =
                |(got, window): (&f64, &Vec<f64>)| (got - expected(window.clone())).abs() < 1e-4;
            assert!(result.iter().zip(&windows).all(agrees), "{name}, seed {seed}");
        };
        let sorted = |mut window: Vec<f64>| {
            window.sort_by(f64::total_cmp);
            window
        };
        let (size, count) = (&size[..], weights.len());
        check("minimum", x.minimum_filter(size, boundary), &|it| sorted(it)[0]);
        check("maximum", x.maximum_filter(size, boundary), &|it| sorted(it)[count - 1]);
        check("median", x.median_filter(size, boundary), &|it| sorted(it)[count / 2]);
        check("uniform", x.uniform_filter(size, boundary), &|it| {
            it.iter().sum::<f64>() / count as f64
        });
        let correlated = x.correlate(DynArray::from_ndarray(weights.clone()), boundary);
        check("correlate", correlated, &|it| it.iter().zip(&weights).map(|(a, b)| a * b).sum());
    }
}

#[test]
fn a_nan_reaches_only_its_own_windows() {
    let x = LazyArray::from_ndarray(array![1.0, -f64::NAN, 3.0, 4.0, 8.0, 6.0]);
    let shown = |result: LazyArray<f64>| format!("{}", result.compute().unwrap());
    assert_eq!(shown(x.uniform_filter(2, Boundary::Edge)), "[1, NaN, NaN, 3.5, 6, 7]");
    assert_eq!(shown(x.minimum_filter(2, Boundary::Edge)), "[1, NaN, NaN, 3, 4, 6]");
    assert_eq!(shown(x.maximum_filter(2, Boundary::Edge)), "[1, NaN, NaN, 4, 8, 8]");
    assert_eq!(shown(x.median_filter(3, Boundary::Edge)), "[1, 3, 4, 4, 6, 6]");
}

#[test]
fn bad_arguments_are_errors() {
    let (x, edge) = (DynArray::zeros([4, 4], DType::U8), Boundary::Edge);
    let results = [
        (x.gaussian_filter([1.0], edge), "1 numbers for 2 axes"),
        (x.gaussian_filter(f64::NAN, edge), "finite"),
        (x.gaussian_filter(1e300, edge), "limit"),
        (x.gaussian_filter(Gaussian::new(1.0).order(99), edge), "limit"),
        (x.uniform_filter(0, edge), "empty"),
        (x.median_filter(usize::MAX, edge), "limit"),
        (x.minimum_filter(3, Boundary::constant(-1)), "cannot hold"),
        (x.convolve(DynArray::zeros([3], DType::F64), edge), "rank 2"),
        (x.astype(DType::C64).median_filter(3, edge), "real numbers"),
        (x.label(0).0, "at least 1"),
        (x.label_with(&array![[true, false, false], [false; 3], [false; 3]]).0, "symmetric"),
    ];
    for (result, words) in results {
        let error = result.shape().unwrap_err();
        assert!(error.cause().contains(words), "{error}");
    }
}

fn flood(mask: &ArrayD<bool>, connectivity: usize) -> (ArrayD<i32>, i64) {
    let (mut labels, mut count) = (ArrayD::zeros(mask.shape()), 0);
    let is_near = |step: &IxDyn| step.slice().iter().filter(|&&it| it != 1).count() <= connectivity;
    let steps = Vec::from_iter(indices(vec![3; mask.ndim()]).into_iter().filter(is_near));
    for start in indices(mask.shape()) {
        if !mask[&start] || labels[&start] != 0 {
            continue;
        }
        count += 1;
        let mut open = vec![start];
        while let Some(index) = open.pop() {
            if mask.get(&index) == Some(&true) && labels[&index] == 0 {
                labels[&index] = count;
                open.extend(steps.iter().map(|step| {
                    let mut next = index.clone() + step.clone();
                    next.slice_mut().iter_mut().for_each(|it| *it = it.wrapping_sub(1));
                    next
                }));
            }
        }
    }
    (labels, count.into())
}

#[test]
fn labels_agree_with_a_flood_fill() {
    for seed in 0..24 {
        let draw = &mut Draw(seed);
        let shapes = [
            vec![30_001],
            vec![170, 171],
            vec![5, 8193],
            vec![9001, 3],
            vec![33, 30, 29],
            vec![9, 10, 11, 17],
        ];
        let shape = &shapes[seed as usize % shapes.len()];
        let connectivity = 1 + draw.below(shape.len());
        let percent = 130 / shape.len().pow(connectivity as u32).max(2) + draw.below(5);
        let mask = ArrayD::from_shape_simple_fn(&shape[..], || draw.below(100) < percent);
        let (labels, count) =
            LazyArray::from_ndarray(draw.layout(mask.clone())).label(connectivity);
        let runtime = runtime(1 + draw.below(3), "1MiB");
        let (crop, labels) = (labels.index([Index::from(3..)]).cast::<i32>(), labels.cast::<i32>());
        let expected = flood(&mask, connectivity);
        assert!((labels, count).compute_on(&runtime).unwrap() == expected, "seed {seed}");
        assert!(crop.compute_on(&runtime).unwrap() == expected.0.slice_axis(Axis(0), (3..).into()));
    }
}

#[test]
fn too_many_objects_on_faces_are_an_error() {
    let runtime = Runtime::builder().memory("1MiB").build().unwrap();
    let (_, count) = LazyArray::<f64>::random([120, 120, 120], 1).less(0.2).label(1);
    assert_eq!(count.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Memory);
}

#[cfg(feature = "zarr")]
mod stored {
    use super::*;

    fn stored(x: LazyArray<f32>, chunk: &[usize]) -> (tempfile::TempDir, LazyArray<f32>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x.zarr");
        x.rechunk(chunk).save(&path).codec(Codec::BloscLz4).compute().unwrap();
        (folder, LazyArray::open(path).unwrap())
    }

    fn reading<C: Compute>(value: C, limit: &str) -> (C::Output, u64) {
        let runtime = runtime(2, limit);
        (value.compute_on(&runtime).unwrap(), runtime.take_stats().chunks_read)
    }

    #[test]
    fn a_periodic_filter_over_chunks_as_short_as_it() {
        let (_folder, x) = stored(LazyArray::arange(0.0, 10.0, 1.0), &[5]);
        let sums = x.convolve(LazyArray::<f64>::ones([5]), Boundary::Wrap).compute().unwrap();
        assert_eq!(
            sums,
            array![20.0, 15.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 30.0, 25.0].into_dyn()
        );
    }

    #[test]
    fn a_crop_of_a_blur_reads_only_what_is_under_its_halo() {
        let values = LazyArray::<f32>::random([40, 128, 128], 3);
        let (_folder, x) = stored(values.clone(), &[2, 32, 32]);
        let whole = values.gaussian_filter(2.0, Boundary::Symmetric).compute().unwrap();
        let blurred = x.gaussian_filter(2.0, Boundary::Symmetric);
        // Planes 12 to 28, rows 32 to 57 and columns 52 to 77.
        let crop = s![20, 40..50, 60..70];
        assert_eq!(
            reading(blurred.slice(crop), "64MiB"),
            (whole.slice(crop).to_owned().into_dyn(), 9 * 2)
        );
        assert!(reading(blurred, "4MiB").0 == whole);
    }

    #[test]
    fn labels_and_their_count_read_the_input_once() {
        let (_folder, x) = stored(LazyArray::random([10, 64, 256], 3), &[2, 16, 64]);
        let (labels, count) = x.greater(0.8).label(1);
        let expected = flood(&x.greater(0.8).compute().unwrap(), 1);
        assert_eq!(reading(count.clone(), "4MiB"), (expected.1, 80));
        assert!(reading((labels.cast::<i32>(), count), "4MiB") == (expected, 80));
    }
}
