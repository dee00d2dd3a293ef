//! Plots, read back pixel by pixel.

use std::fs::{self, File};
use std::io::BufReader;

use ndtile::ErrorKind;
use ndtile::ndarray::{Array, Array2, Array3, arr1, arr2};
use ndtile::prelude::*;

use super::HOSTILE;

/// The ends of the viridis map, and the colours of what is not finite and of a line.
const LOWEST: [u8; 3] = [68, 1, 84];
const HIGHEST: [u8; 3] = [253, 231, 37];
const NAN: [u8; 3] = [221; 3];
const INFINITY: [u8; 3] = [224, 49, 49];
const LINE: [u8; 3] = [31, 111, 181];

/// The 640 by 960 pixels that hold the values.
fn drawn(array: impl Into<DynArray>, memory: &str) -> Array2<[u8; 3]> {
    let folder = tempfile::tempdir().unwrap();
    let (path, runtime) = (folder.path().join("p.png"), Runtime::builder().memory(memory).build());
    array.into().plot(&path).compute_on(&runtime.unwrap()).unwrap();
    let mut reader =
        png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut pixels = Array3::zeros((800, 1300, 3));
    reader.next_frame(pixels.as_slice_mut().unwrap()).unwrap();
    Array2::from_shape_fn((640, 960), |(y, x)| {
        [0, 1, 2].map(|part| pixels[[70 + y, 150 + x, part]])
    })
}

fn is_near(a: [u8; 3], b: [u8; 3]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.abs_diff(b) <= 2)
}

#[test]
fn rows_go_down_unless_a_coordinate_orders_them() {
    let x = LazyArray::from_ndarray(arr2(&[[0.0, f64::NAN, 5.0], [f64::INFINITY, 9.0, 5.0]]));
    let plain = drawn(&x, "1GiB");
    for (at, colour) in
        [([9, 9], LOWEST), ([9, 480], NAN), ([630, 9], INFINITY), ([630, 480], HIGHEST)]
    {
        assert!(is_near(plain[at], colour), "{at:?} is {:?}", plain[at]);
    }
    // The edges of the columns are at 11, 9, 4 and -4, so the first takes the last 2/15 of the width.
    let x = x
        .with_dimensions([HOSTILE, "x"])
        .with_coordinate(HOSTILE, LazyArray::from_ndarray(arr1(&[1, 2])));
    let placed =
        drawn(x.with_coordinate("x", LazyArray::from_ndarray(arr1(&[10.0, 8.0, 0.0]))), "1GiB");
    assert!(is_near(placed[[630, 833]], LOWEST) && placed[[630, 830]] == NAN);
    assert_eq!(placed[[9, 950]], INFINITY);
}

#[test]
fn a_large_array_is_drawn_as_its_block_means() {
    let value = |(y, x): (usize, usize)| {
        if (x + y) % 7 == 0 { f64::NAN } else { ((x * x + 3 * y) % 101) as f64 }
    };
    let values = Array::from_shape_fn((480, 960), value);
    let means = ndtile::ndarray::Zip::from(values.exact_chunks((3, 4))).map_collect(|block| {
        let known = Vec::from_iter(block.iter().copied().filter(|it| !it.is_nan()));
        known.iter().sum::<f64>() / known.len() as f64
    });
    let reduced = drawn(LazyArray::from_ndarray(values).rechunk([50, 70]), "2MiB");
    assert!(reduced == drawn(LazyArray::from_ndarray(means), "1GiB"));
}

#[test]
fn constant_and_extreme_values_are_drawn() {
    let flat = drawn(LazyArray::<f64>::ones([1000, 1001]) * 0.1, "4MiB");
    assert!(flat.iter().all(|&pixel| pixel == flat[[0, 0]]));
    let extreme = drawn(LazyArray::from_ndarray(arr2(&[[f64::MIN, f64::MAX]])), "1GiB");
    assert!(is_near(extreme[[0, 0]], LOWEST) && is_near(extreme[[0, 959]], HIGHEST));
    assert!(
        drawn(LazyArray::from_ndarray(arr2(&[[f64::NAN]])), "1GiB").iter().all(|&it| it == NAN)
    );
    assert!(
        !drawn(LazyArray::from_ndarray(arr1(&[f64::NAN; 3])), "1GiB").iter().any(|&it| it == LINE)
    );
    assert_eq!(drawn(LazyArray::from_ndarray(arr1(&[true])), "1GiB")[[319, 480]], LINE);
}

#[test]
fn a_long_line_keeps_its_one_spike_and_its_gap() {
    let value = |at| match at {
        240_100 => 1.0,
        600_000..700_000 => f32::NAN,
        _ => 0.0,
    };
    let line = drawn(LazyArray::from_ndarray(Array::from_shape_fn(960_000, value)), "2MiB");
    let inked = |row: usize| Vec::from_iter((0..960).filter(|&x| line[[row, x]] == LINE));
    assert!(!inked(40).is_empty() && inked(40).iter().all(|x| (238..=242).contains(x)));
    assert!(inked(615).contains(&500) && !inked(615).contains(&650));
}

#[test]
fn a_plot_is_refused_or_published_like_any_output() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("p.png");
    for shape in [&[][..], &[2, 2, 2], &[0, 2]] {
        let error = DynArray::zeros(shape, DType::U8).plot(&path).compute().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Shape, "{error}");
    }
    fs::write(&path, "old").unwrap();
    let x = LazyArray::<f64>::ones([3]);
    assert!(x.plot(&path).compute().unwrap_err().cause().contains("exists"));
    let failing = x.mapv(|_: f64| -> f64 { panic!("no") }).plot(&path).overwrite(true);
    assert_eq!(failing.compute().unwrap_err().kind(), ErrorKind::Panic);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    x.plot(&path).overwrite(true).compute().unwrap();
    assert!(fs::read(&path).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn the_bins_of_a_heat_map_count_against_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let plot = LazyArray::<f64>::ones([160, 240]).plot(folder.path().join("ones.png"));
    let [small, large] =
        ["512KiB", "1GiB"].map(|it| Runtime::builder().memory(it).build().unwrap());
    let error = plot.compute_on(&small).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Memory, Some("plot")));
    plot.compute_on(&large).unwrap();
    assert!(large.take_stats().peak_bytes >= 160 * 240 * 16);
}
